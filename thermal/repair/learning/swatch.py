"""What learning keeps of pictures: their colours, and how far each can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from ...masks import Mask, grown, window
from ...recipe import Rgb
from ..colour import CELLS, cell_of, centre_of, largest_channel, weighted
from ..cutout import cut_out, without_margins
from ..lettering import INK, boldest_stroke, is_writing, relief, shaped

_SIDE = 320
"""In pixels: a larger picture is averaged down, which takes off noise and no colour that the sensor saw."""
_SMOOTH = 20
"""In RGB units between neighbours: here a pixel counts a quarter, since it may mix two colours."""
_RIM = 2
"""In pixels: how far compression runs a masked background into the subject."""
_WHITE, _BLACK = 170, 40
"""In RGB units: thin lettering and its box are beyond these in every channel."""
_LETTER = 2
"""In pixels: white and black this close together are lettering, and so are the greys around them."""
_EDGE = 24
"""In RGB units: the side of a colour bar differs by this much from its outline, or from the scene."""
_SHORTEST_BAR, _WIDEST_BAR = 0.3, 0.07
"""As shares of the picture's side, along the bar and across it."""
_TRACE = 0.05
"""In trusted pixels: a colour that weighs less was only ever seen on an edge."""


@dataclass(frozen=True, eq=False)
class Swatch:
    """One picture."""

    whole: Rgb
    rgb: Rgb
    """Without margins, and at about a sensor's size."""
    scene: Mask
    """All of `rgb` but lettering, colour bars, and a masked background with its rim."""
    is_cut_out: bool = False

    @classmethod
    def of(cls, whole: Rgb, masked: bool) -> Self:
        rgb = without_margins(whole)[0]
        if (factor := int(max(rgb.shape) / _SIDE + 0.5)) > 1:
            size = [max(1, side // factor) for side in rgb.shape[1::-1]]
            rgb = np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)
        scene = ~(lettering(rgb) | strips(rgb))
        if cutout := cut_out(rgb) if masked else None:
            scene &= cutout.subject if cutout.crisp else ~grown(~cutout.subject, _RIM)
        return cls(whole, rgb, scene, cutout is not None)

    @cached_property
    def cells(self) -> NDArray[np.int32]:
        return cell_of(self.rgb)

    @cached_property
    def trust(self) -> NDArray[np.floating]:
        """1 where the picture is flat, and toward 0 on an edge."""
        # A sensor's noise mixes no colours, and a blur takes it off. A blur also widens a step's edge.
        sharp, calm = (
            largest_channel(cv2.morphologyEx(rgb, cv2.MORPH_GRADIENT, window(1)))
            for rgb in (self.rgb, cv2.blur(self.rgb, (3, 3)))
        )
        contrast = np.minimum(sharp, calm)
        return ((1 + (np.arange(256, dtype=np.float32) / _SMOOTH) ** 2) ** -2).take(contrast) * self.scene

    @cached_property
    def cloud(self) -> Cloud:
        return Cloud.of([self])


@dataclass(frozen=True, eq=False)
class Cloud:
    """The distinct colours of some pictures."""

    cells: NDArray[np.intp]
    points: NDArray[np.float32]
    """Where each lies, in the space of `colour.weighted`."""
    weights: NDArray[np.float64]
    """How many trusted pixels have it."""
    pixels: NDArray[np.intp]
    """How many have it at all."""

    @classmethod
    def of(cls, swatches: Sequence[Swatch]) -> Self:
        seen = np.concatenate([swatch.cells[swatch.scene] for swatch in swatches])
        weights = np.bincount(seen, np.concatenate([s.trust[s.scene] for s in swatches]), CELLS).astype(float)
        cells = np.flatnonzero(weights > _TRACE)
        return cls(
            cells, weighted(centre_of(cells)), weights[cells], np.bincount(seen, minlength=CELLS)[cells]
        )


def lettering(rgb: Rgb) -> Mask:
    """Its blends with what lies under it would join white to any colour of the palette."""
    darkest = ~largest_channel(~rgb)
    found = grown(darkest > _WHITE, _LETTER) & grown(largest_channel(rgb) < _BLACK, _LETTER)
    for box in shaped(relief(darkest) > INK, 2 * boldest_stroke(darkest), is_writing):
        found[box] = True
    return grown(found, _LETTER)


def strips(rgb: Rgb) -> Mask:
    """What lies between two long, straight edges. A bar's colours may differ from the scene's."""
    found = []
    for turned in (rgb, np.ascontiguousarray(rgb.transpose(1, 0, 2))):
        rows, columns = turned.shape[:2]
        edges = (
            largest_channel(cv2.morphologyEx(turned, cv2.MORPH_GRADIENT, np.ones((1, 3), np.uint8))) > _EDGE
        )
        long, wide = (
            np.ones(shape, np.uint8)
            for shape in ((round(_SHORTEST_BAR * rows) | 1, 1), (1, round(_WIDEST_BAR * columns) | 1))
        )
        sides = cv2.morphologyEx(edges.view(np.uint8), cv2.MORPH_OPEN, long)
        found.append(cv2.morphologyEx(sides, cv2.MORPH_CLOSE, wide).view(bool))
    return found[0] | found[1].T
