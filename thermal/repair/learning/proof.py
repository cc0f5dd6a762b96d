"""Whether a picture bears out a learned curve: its colours lie on it, and its levels are a thermogram's."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ...masks import Mask, shrunk
from ...palettes.tables import DULL, Palette
from ...recipe import Levels
from ..colour import CELLS, centre_of, largest_channel, weighted
from .swatch import Swatch

_ON = 12
"""The distance within which a smooth pixel is on the curve, even at JPEG 60."""
_MOST_OFF = 0.15
"""The share of a picture's smooth colours that logos and labels may take."""
_SIMILAR, _TEAR = 16, 48
"""In RGB units and in levels: neighbours so alike in colour and so far apart in level show a wrong order."""
_MOST_TORN = 0.2
"""Torn neighbours, over those along one contour of the scene. A wrong join tears a whole contour."""
_ROUGHEST = 0.2
"""A pixel's usual distance from its neighbours' mean, over the spread of all. Texture is rougher."""
_ABRUPT = 40
"""In RGB units between neighbours: the side of a pasted rectangle. Heat has no edge so sharp."""
_THIN = 3
"""In pixels: this far from such a side the colours have settled. A body's outline is wider."""
_WORD = 12
"""In pixels: a shorter edge may be a letter's."""
_INSET_SIDE, _AROUND_INSET = 0.25, 0.2
"""The least share of a picture's side for an inset's edge, and of its area for the photograph."""


@dataclass(frozen=True)
class Proof:
    off: float
    """The share of its smooth colours that are not on the curve."""
    torn: float
    rough: float
    inset: bool

    @classmethod
    def of(cls, swatch: Swatch, palette: Palette) -> Self:
        levels, distance = placed(swatch, palette)
        on, cloud = (distance <= _ON) & swatch.scene, swatch.cloud
        far = KDTree(weighted(palette.colours)).query(cloud.points)[0] > _ON
        # A colour that is seen only on edges counts for little, and a flat one for less than its area.
        weights = np.minimum(cloud.weights, cloud.weights**0.75) * (cloud.weights / cloud.pixels)
        off = weights[far].sum() / weights.sum() if weights.size else 1.0
        return cls(float(off), torn(swatch, levels, on), roughness(levels, swatch.scene), is_inset(swatch))

    @property
    def is_on_it(self) -> bool:
        return self.off <= _MOST_OFF

    @property
    def holds(self) -> bool:
        return self.is_on_it and self.torn <= _MOST_TORN and self.rough <= _ROUGHEST and not self.inset


def placed(swatch: Swatch, palette: Palette) -> tuple[Levels, NDArray[np.float32]]:
    """Each pixel's nearest level, and its distance. For one picture this is quicker than `invert`'s table."""
    seen = np.flatnonzero(np.bincount(swatch.cells.ravel(), minlength=CELLS))
    levels, distances = np.zeros(CELLS, np.uint8), np.zeros(CELLS, np.float32)
    distances[seen], levels[seen] = KDTree(weighted(palette.colours)).query(weighted(centre_of(seen)))
    return levels.take(swatch.cells), distances.take(swatch.cells)


def torn(swatch: Swatch, levels: Levels, on: Mask) -> float:
    tears = crossings = 0.0
    for one, other in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        similar = largest_channel(cv2.absdiff(swatch.rgb[one], swatch.rgb[other])) <= _SIMILAR
        change = cv2.absdiff(levels[one], levels[other]) * (on[one] & on[other])
        tears += np.count_nonzero(similar & (change > _TEAR))
        crossings += change.sum()
    return tears / max(crossings / 255, 1)


def roughness(levels: Levels, scene: Mask) -> float:
    inside, values = shrunk(scene, 2), levels.astype(np.float32)
    if not inside.any():
        return 1.0
    detail = np.abs(values - cv2.blur(values, (5, 5)))[inside]
    return float(np.median(detail) / (values[inside].std() + 1))


def is_inset(swatch: Swatch) -> bool:
    """Whether it has four straight edges and much grey. A photograph would join the curve."""
    hue = largest_channel(swatch.rgb) - ~largest_channel(~swatch.rgb)
    if np.count_nonzero((hue < DULL) & swatch.scene) < _AROUND_INSET * hue.size:
        return False
    for rgb in (swatch.rgb, np.ascontiguousarray(swatch.rgb.transpose(1, 0, 2))):
        abrupt = largest_channel(cv2.absdiff(rgb[2:], rgb[:-2])) > _ABRUPT
        abrupt = abrupt[_THIN:-_THIN] & ~abrupt[: -2 * _THIN] & ~abrupt[2 * _THIN :]
        abrupt = cv2.morphologyEx(abrupt.view(np.uint8), cv2.MORPH_OPEN, np.ones((1, _WORD), np.uint8))
        sides = np.flatnonzero(abrupt.mean(axis=1) >= _INSET_SIDE)
        if not sides.size or np.ptp(sides) < _INSET_SIDE * len(rgb):
            return False
    return True
