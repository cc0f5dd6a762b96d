"""Find what a camera drew over the scene: text, logos, crosshairs, boxes and the scale bar.

A body's outline is sharp too, so sharpness alone proves nothing. Evidence is a scale bar, a patch of a
foreign colour, or thin strokes of pure white or black. Once there is evidence, fainter marks beside it count.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from ..masks import Mask, grown, outlines, shrunk, window
from ..recipe import Levels, Rgb
from .colour import largest_channel
from .cutout import Cutout
from .scalebar import find_scale_bar

_STROKES_ACROSS = 90
"""The picture's longer side over the half-width of the boldest stroke: cameras scale their lettering."""
_WHITE, _BLACK = 215, 25
"""In RGB units: every channel of white or black ink is beyond this, even in a JPEG."""
_PURE_WHITE, _PURE_BLACK = 240, 12
"""In RGB units: the inside of a bold letter or of a label's box, where compression changes little."""
_PALE = 150
"""In RGB units: white ink one pixel thin, mixed with the scene, keeps this much in its darkest channel."""
_DARK = 60
"""In RGB units: a colour is dark if no channel is above this, and washed out if none is below."""
_INK_RELIEF, _INK_STEEPNESS = 110, 90
"""In levels: ink that has a colour of the palette stands out by this much, and this abruptly."""
_PALE_RELIEF = 45
"""In levels: the same for thin white ink."""
_FAINT_RELIEF = 25
"""In levels: the same for the soft edges of letters."""
_LEAST_INK, _LEAST_INK_SHARE = 12, 1 / 4000
"""In pixels, and as a share of the picture: about one digit. Dead pixels and glints are fewer."""
_PATCH_FOR_INK = 4
"""How many pixels of a foreign patch weigh as much as one of ink: JPEG makes small ones at steep edges."""
_LEAST_BOX, _LARGEST_BOX = 100, 1 / 5
"""In pixels, and as a share of the picture: a label's box holds a digit, and is no part of the scene."""
_STRAIGHT_SIDE = 0.6
"""The share of each side of its bounding rectangle that a box fills. Letters may touch the sides."""


@dataclass(frozen=True, eq=False)
class Marks:
    """The measures by which a drawn pixel stands out."""

    stroke: int
    """The half-width of the boldest stroke, in pixels."""
    darkest: NDArray[np.uint8]
    """Each pixel's darkest channel."""
    lightest: NDArray[np.uint8]
    ridge: NDArray[np.uint8]
    """How many levels a pixel is above what lies a stroke away on both sides."""
    relief: NDArray[np.uint8]
    """The same, above or below."""
    steepness: NDArray[np.uint8]
    """The range of levels among a pixel's neighbours."""

    @classmethod
    def of(cls, rgb: Rgb, levels: Levels) -> Self:
        stroke = max(2, round(max(levels.shape) / _STROKES_ACROSS))
        ridge, valley, steepness = (
            np.asarray(cv2.morphologyEx(levels, kind, window(radius)), np.uint8)
            for kind, radius in (
                (cv2.MORPH_TOPHAT, stroke),
                (cv2.MORPH_BLACKHAT, stroke),
                (cv2.MORPH_GRADIENT, 1),
            )
        )
        darkest, lightest = ~largest_channel(~rgb), largest_channel(rgb)
        return cls(stroke, darkest, lightest, ridge, np.maximum(ridge, valley), steepness)


def find_overlays(
    rgb: Rgb, levels: Levels, stray: Mask, cutout: Cutout | None, steps: int | None = None
) -> Mask | None:
    """The pixels that are drawn over, or None for a clean picture. `stray` are those off the palette."""
    marks = Marks.of(rgb, levels)
    ink, patches, bar = find_ink(marks, stray, cutout), find_patches(stray), find_scale_bar(levels, steps)
    if not bar and not is_evidence(ink, patches):
        return None
    ink |= _within(cutout, find_pale_ink(marks))
    drawn = with_surroundings(ink | patches, _within(cutout, find_faint_marks(marks, stray)), marks)
    if not cutout:
        drawn |= find_boxes(marks.lightest < _PURE_BLACK, ink)
    drawn = grown(drawn, 1 + marks.stroke // 4)
    if bar:
        drawn[bar] = True
    return drawn


def find_ink(marks: Marks, stray: Mask, cutout: Cutout | None) -> Mask:
    """White or black that is off the palette, or that lies in thin, abrupt strokes."""
    plain = marks.darkest > _WHITE
    # On a dark background, the gaps between toes are thin strokes of black.
    if not cutout or cutout.colour.max() > _DARK:
        plain |= marks.lightest < _BLACK
    return _within(
        cutout, plain & (stray | (marks.relief > _INK_RELIEF) & (marks.steepness > _INK_STEEPNESS))
    )


def find_patches(stray: Mask) -> Mask:
    """Foreign colours at least three pixels wide. Thinner ones are mixtures along the scene's own edges."""
    return grown(shrunk(stray, 1), 1)


def is_evidence(ink: Mask, patches: Mask) -> bool:
    least = max(_LEAST_INK, int(ink.size * _LEAST_INK_SHARE))
    return bool(np.count_nonzero(ink) >= least or np.count_nonzero(patches) >= _PATCH_FOR_INK * least)


def find_pale_ink(marks: Marks) -> Mask:
    return (marks.darkest > _PALE) & (marks.ridge > _PALE_RELIEF) & (marks.steepness > _PALE_RELIEF)


def find_faint_marks(marks: Marks, stray: Mask) -> Mask:
    """What may be the soft edge of a letter, if there is a letter beside it."""
    colourless = (marks.darkest > _DARK) | (marks.lightest < _DARK)
    return stray | (marks.relief > _FAINT_RELIEF) & (marks.steepness > _FAINT_RELIEF) & colourless


def with_surroundings(sure: Mask, faint: Mask, marks: Marks) -> Mask:
    """The sure marks, the faint ones within a stroke of them, and the pure white or black beside either."""
    drawn = sure | faint & grown(sure, marks.stroke)
    pure = (marks.darkest > _PURE_WHITE) | (marks.lightest < _PURE_BLACK)
    return drawn | pure & grown(drawn, marks.stroke + 1)


def find_boxes(black: Mask, ink: Mask) -> Mask:
    """Black rectangles with text in them."""
    boxes = np.zeros_like(black)
    for outline in outlines(black):
        left, top, width, height = cv2.boundingRect(outline)
        if _LEAST_BOX < width * height < _LARGEST_BOX * black.size:
            box = slice(top, top + height), slice(left, left + width)
            sides = (black[box][0], black[box][-1], black[box][:, 0], black[box][:, -1])
            boxes[box] |= min(side.mean() for side in sides) > _STRAIGHT_SIDE and ink[box].any()
    return boxes


def _within(cutout: Cutout | None, mask: Mask) -> Mask:
    return mask & cutout.subject if cutout else mask
