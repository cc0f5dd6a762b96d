"""Find what a camera drew over the scene: text, logos, markers, boxes and the scale bar.

A scene has sharp, thin lines too, so sharpness alone proves nothing. A mark is sure if it has a colour that
neither the palette nor a mixture of its neighbours has, or the shape of writing. Faint ones count beside it.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from ..masks import Mask, bounds, grown, outlines, pieces, shrunk, window
from ..recipe import Levels, Rgb
from .colour import largest_channel
from .cutout import Cutout
from .invert import STRAY, Misfit
from .lettering import INK, boldest_stroke, is_long_word, is_writing, relief, shaped
from .scalebar import find_scale_bar

_Grey = NDArray[np.uint8]

_PALE, _BLACK = 150, 25
"""In RGB units: thin white ink keeps this much in its darkest channel, and black at most this in any."""
_WHITE = 215
"""In RGB units: somewhere in a white word every channel is beyond this, even in a JPEG."""
_PURE_WHITE, _PURE_BLACK = 240, 12
"""In RGB units: the inside of a bold letter or of a label's box, where compression changes little."""
_DARK = 60
"""In RGB units: a colour is dark if no channel is above this, and washed out if none is below."""
_PALE_INK, _BOLD_INK = 45, 120
"""In RGB units: how abruptly a stroke stands out on a pale scene, and at a word's strongest."""
_FAINT_RELIEF = 25
"""In levels: the same for the soft edges of letters."""
_FOREIGN_EDGE = 0.2
"""The share of a stroke and its edge that is off the palette, if it is ink."""
_UNMIXED = 0.55
"""Misfit over the range of colours nearby. A mixture of two colours is at most half way off."""
_LEAST_INK, _LEAST_INK_SHARE = 12, 1 / 4000
"""In pixels, and as a share of the picture: about one digit. Dead pixels and glints are fewer."""
_BUSY = 0.012
"""The share of a picture in pale strokes that are neither white nor foreign. Letters' edges take less."""
_RIM = 4
"""In pixels: how far a masked background shows in the colours of toes and heels."""
_MARKER_MISFIT = 20
"""In RGB units beyond the usual misfit: a marker is near the palette by chance, and not on it."""
_TINT, _TINT_REACH = 10, 3
"""In RGB units beyond the usual misfit, and in strokes: a see-through box, and its reach beyond its text."""
_LEAST_BOX, _LARGEST_BOX = 100, 1 / 5
"""In pixels, and as a share of the picture: a label's box holds a digit, and is no part of the scene."""
_STRAIGHT_SIDE = 0.6
"""The share of each side of its bounding rectangle that a box fills. Letters may touch the sides."""


@dataclass(frozen=True, eq=False)
class Marks:
    """A picture, and the measures by which a drawn pixel stands out. Each is taken only if it is needed."""

    rgb: Rgb
    levels: Levels
    misfit: Misfit

    @property
    def stroke(self) -> int:
        return boldest_stroke(self.levels)

    @cached_property
    def darkest(self) -> _Grey:
        """Each pixel's darkest channel."""
        return ~largest_channel(~self.rgb)

    @cached_property
    def lightest(self) -> _Grey:
        return largest_channel(self.rgb)

    @cached_property
    def whiteness(self) -> _Grey:
        """How far a pale pixel stands out."""
        return relief(self.darkest) * (self.darkest > _PALE)

    @cached_property
    def level_relief(self) -> _Grey:
        """How far a pixel's level stands out, up or down."""
        return np.maximum(relief(self.levels), relief(~self.levels))

    @cached_property
    def is_busy(self) -> bool:
        """Whether the scene has many thin, pale lines of its own, so that some look drawn by chance."""
        strokes = self.whiteness > _PALE_INK
        on_the_palette = strokes & ~grown(self.misfit > STRAY // 2, 1) & (self.darkest <= _WHITE)
        return bool(np.count_nonzero(on_the_palette) > _BUSY * strokes.size)

    @cached_property
    def usual_misfit(self) -> float:
        return float(np.median(self.misfit[::8, ::8]))


def find_overlays(marks: Marks, stray: Mask, cutout: Cutout | None, steps: int | None = None) -> Mask | None:
    """The pixels that are drawn over, or None for a clean picture. `stray` are those off the palette."""
    words, foreign = find_words(marks, cutout), find_foreign(marks, stray, cutout)
    bar = find_scale_bar(marks.levels, steps)
    if not bar and not is_evidence(words | foreign):
        return None
    ink = words | _within(cutout, find_bold_ink(marks, stray, cutout) | find_markers(marks))
    sure = ink | stray & grown(foreign, marks.stroke)
    drawn = with_surroundings(sure, _within(cutout, find_faint_marks(marks, stray)), marks)
    drawn |= _within(cutout, find_tints(marks, words))
    if not cutout:
        drawn |= find_boxes(marks.lightest < _PURE_BLACK, ink)
    drawn = grown(drawn, 1 + marks.stroke // 4)
    if bar:
        drawn[bar] = True
    return drawn


def find_words(marks: Marks, cutout: Cutout | None) -> Mask:
    """White strokes in the shape of writing. Other writing is in a white box, or in a foreign colour."""
    strokes = _within(cutout, marks.whiteness > INK)
    words = np.zeros_like(strokes)
    if is_evidence(strokes):
        for box in shaped(strokes, 2 * marks.stroke, is_long_word if marks.is_busy else is_writing):
            bold = (marks.whiteness[box] > _BOLD_INK) & (marks.darkest[box] > _WHITE)
            # Near a palette's white end, a warm crease is as bold. But it is on it, and near in level.
            apart = (marks.level_relief[box] > _PALE_INK) | (marks.misfit[box] > STRAY // 2)
            words[box] |= strokes[box] & bold.any() & apart.any()
    return words


def find_foreign(marks: Marks, stray: Mask, cutout: Cutout | None) -> Mask:
    """Colours off the palette that no mixture along the scene's own edges explains."""
    if not is_evidence(stray):
        return np.zeros_like(stray)
    # Only the colours around stray pixels matter, and most of a picture lies far from any.
    around, foreign = bounds(grown(stray, 2)), stray & _plain(marks, cutout)
    nearby = largest_channel(cv2.morphologyEx(marks.rgb[around], cv2.MORPH_GRADIENT, window(2)))
    foreign[around] |= grown(shrunk(stray[around], 1), 1) & (marks.misfit[around] > _UNMIXED * nearby)
    # A subject that was resampled on its background is darkened or paled well inside its outline.
    return (
        foreign
        if is_evidence(foreign & shrunk(cutout.subject, _RIM) if cutout else foreign)
        else stray & False
    )


def is_evidence(marked: Mask) -> bool:
    return bool(np.count_nonzero(marked) >= max(_LEAST_INK, _LEAST_INK_SHARE * marked.size))


def find_bold_ink(marks: Marks, stray: Mask, cutout: Cutout | None) -> Mask:
    """Abrupt strokes of white or black, and fainter ones with edges off the palette or a telling shape.

    Spectacles and collars are thin and pale too, but heat passes through the palette on its way to them.
    """
    strokes = marks.whiteness > _PALE_INK
    coloured = strokes | (relief(marks.lightest) > _BOLD_INK)
    numbers, boxes = pieces(grown(coloured, 1))
    off = np.bincount(numbers[stray], minlength=len(boxes)) >= _FOREIGN_EDGE * boxes[:, cv2.CC_STAT_AREA]
    ink = coloured & off.take(numbers)
    if marks.is_busy:
        return ink
    ink |= _plain(marks, cutout) & (np.maximum(marks.whiteness, relief(~marks.lightest)) > _BOLD_INK)
    for box in shaped(strokes, 2 * marks.stroke, is_writing):
        ink[box] |= strokes[box]
    return ink


def find_markers(marks: Marks) -> Mask:
    """Thin strokes in a screen's own red, green or blue, which a palette may come near."""
    vivid = (marks.lightest > _WHITE) & (marks.darkest < _BLACK)
    off = marks.misfit > marks.usual_misfit + _MARKER_MISFIT
    primary = sum(channel.astype(np.int16) for channel in cv2.split(marks.rgb)) - marks.lightest < _PURE_BLACK
    return vivid & off & (primary | (marks.level_relief > _PALE_INK))


def find_faint_marks(marks: Marks, stray: Mask) -> Mask:
    """What may be the soft edge of a letter or the rest of a marker, if there is one beside it."""
    colourless = (marks.darkest > _DARK) | (marks.lightest < _DARK)
    return stray | (marks.level_relief > _FAINT_RELIEF) & colourless | (marks.whiteness > _PALE_INK)


def with_surroundings(sure: Mask, faint: Mask, marks: Marks) -> Mask:
    """The sure marks, the faint ones within a stroke of them, and the pure white or black beside either."""
    drawn = sure | faint & grown(sure, marks.stroke)
    pure = (marks.darkest > _PURE_WHITE) | (marks.lightest < _PURE_BLACK)
    return drawn | pure & grown(drawn, marks.stroke + 1)


def find_tints(marks: Marks, words: Mask) -> Mask:
    """See-through boxes behind words. They move the scene a little off the palette, and change its levels."""
    tinted = marks.misfit > marks.usual_misfit + _TINT
    return grown(shrunk(tinted | grown(words, 1), 2), 2) & grown(words, _TINT_REACH * marks.stroke)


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


def _plain(marks: Marks, cutout: Cutout | None) -> Mask:
    """White, and black too unless the background is: the gaps between toes are thin strokes of that."""
    white = marks.darkest > _WHITE
    return white if cutout and cutout.colour.max() <= _DARK else white | (marks.lightest < _BLACK)
