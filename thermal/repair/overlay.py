"""Find what a camera drew over the scene: text, logos, crosshairs, boxes and the scale bar."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ..masks import Mask, grown, outlines, shrunk, window
from ..recipe import Levels, Rgb
from .colour import largest_channel
from .cutout import Cutout
from .scalebar import find_scale_bar


def find_overlays(rgb: Rgb, levels: Levels, stray: Mask, cutout: Cutout | None) -> Mask | None:
    """The pixels that are drawn over, or None for a clean picture.

    A body's outline is sharp too, so sharpness alone proves nothing. Evidence is a scale bar, a patch
    of a foreign colour, or thin strokes of pure white or black.
    """
    stroke = max(2, round(max(levels.shape) / 90))
    darkest, lightest = ~largest_channel(~rgb), largest_channel(rgb)
    ridge = cv2.morphologyEx(levels, cv2.MORPH_TOPHAT, window(stroke))
    valley = cv2.morphologyEx(levels, cv2.MORPH_BLACKHAT, window(stroke))
    relief = np.maximum(ridge, valley)
    sharp = cv2.morphologyEx(levels, cv2.MORPH_GRADIENT, window(1))
    white, black = darkest > 215, lightest < 25
    if cutout:  # Gaps between toes are thin strokes of the background's colour.
        white &= cutout.subject
        black = black & cutout.subject if cutout.colour.max() > 60 else np.zeros_like(black)
    ink = (white | black) & (stray | (relief > 110) & (sharp > 90))
    patches = grown(shrunk(stray, 1), 1)
    bar = find_scale_bar(levels)
    least = max(12, levels.size // 4000)
    if not bar and np.count_nonzero(ink) < least and np.count_nonzero(patches) < 4 * least:
        return None

    # Now that the picture is known to be drawn on, fainter strokes near the sure ones count too.
    faint = stray | (relief > 25) & (sharp > 25) & ((darkest > 60) | (lightest < 60))
    ink |= (darkest > 150) & (ridge > 45) & (sharp > 45)
    if cutout:
        faint &= cutout.subject
        ink &= cutout.subject
    drawn = ink | patches | faint & grown(ink | patches, stroke)
    near = grown(drawn, stroke + 1)
    drawn |= near & ((darkest > 240) | (lightest < 12))
    if not cutout:
        drawn |= _boxes(lightest < 12, ink)
    drawn = grown(drawn, 1 + stroke // 4)
    if bar:
        drawn[bar] = True
    return drawn


def _boxes(black: Mask, ink: Mask) -> NDArray[np.bool_]:
    """Black rectangles with text in them."""
    boxes = np.zeros_like(black)
    for outline in outlines(black):
        left, top, width, height = cv2.boundingRect(outline)
        if 100 < width * height < black.size / 5:
            box = slice(top, top + height), slice(left, left + width)
            sides = (black[box][0], black[box][-1], black[box][:, 0], black[box][:, -1])
            boxes[box] |= min(side.mean() for side in sides) > 0.6 and ink[box].any()
    return boxes
