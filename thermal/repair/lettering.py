"""Tell writing and crosshairs from a scene's own thin lines, by their shape.

Where the palette holds white, as grey does, colour cannot tell them from masts, railings or spectacles.
"""

from collections.abc import Callable, Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from ..masks import Box, Mask, pieces, window

INK = 70
"""In RGB units: how abruptly the strokes of a word stand out."""
_STROKES_ACROSS = 90
"""The picture's longer side over the half-width of the boldest stroke: cameras scale their lettering."""
_LOWEST, _TALLEST = 5, 0.14
"""In pixels, and as a share of the picture's longer side: the height of a line of writing."""
_WIDE = 1.1
"""Width over height: two digits side by side have this much."""
_INKED = (0.15, 0.8)
"""The share of its box that writing fills. A slanting line fills less, and a lit window more."""
_LONG, _DENSE = 2, 0.25
"""Width over height, and the share inked, of a word that chance does not write: four letters or more."""
_LEVEL = 0.5
"""The share of a word's width along which its top, and its bottom, are reached: letters share both lines."""
_FEWEST_STROKES = 2.2
"""How many strokes a row of pixels meets in a word, on average."""
_CLEAR = 0.06
"""The share of the pixels just around writing that may be strokes too. A scene's come in thickets."""
_ON_THE_ARMS = 0.85
"""The share of a crosshair that lies on its middle row and column."""
_SHORTEST_ARM = 4
"""In pixels from a crosshair's middle."""
_MOST_PIECES = 300
"""A picture with more groups of strokes than this is texture, and only its largest are looked at."""


def boldest_stroke(grey: NDArray[np.uint8]) -> int:
    """Its half-width in a picture of this size, in pixels."""
    return max(2, round(max(grey.shape) / _STROKES_ACROSS))


def relief(grey: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """How far each pixel is above what lies a stroke away on both sides, if it rises to that abruptly."""
    ridge = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, window(boldest_stroke(grey)))
    return np.asarray(cv2.min(ridge, cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, window(1))), np.uint8)


def shaped(strokes: Mask, gap: int, has_shape: Callable[[Mask], bool]) -> Iterator[Box]:
    """The box of each group that has the shape. `gap` is the widest space between two letters, in pixels."""
    joined = cv2.dilate(strokes.view(np.uint8), np.ones((1, 2 * (gap // 2) + 1), np.uint8))
    boxes = pieces(cv2.dilate(joined, np.ones((3, 1), np.uint8)).view(bool))[1][1:]
    for left, top, width, height, _ in boxes[np.argsort(-boxes[:, cv2.CC_STAT_AREA])[:_MOST_PIECES]]:
        x, y, width, height = cv2.boundingRect(
            strokes[top : top + height, left : left + width].view(np.uint8)
        )
        box = np.s_[top + y : top + y + height, left + x : left + x + width]
        if _LOWEST <= height <= _TALLEST * max(strokes.shape) and (
            has_shape(strokes[box]) and stands_clear(strokes, box)
        ):
            yield box


def is_writing(ink: Mask) -> bool:
    return is_word(ink) or is_crosshair(ink)


def is_word(ink: Mask) -> bool:
    height, width = ink.shape
    if width < _WIDE * height or not _INKED[0] <= ink.mean() <= _INKED[1]:
        return False
    starts = np.count_nonzero(ink[:, 1:] & ~ink[:, :-1]) + np.count_nonzero(ink[:, 0])
    # The body of the line: letters with tails or accents reach beyond it, and a full stop falls short.
    near = np.ones((1, height // 2 * 2 + 1), np.uint8)
    thirds = (ink[: -(-height // 3)], ink[-height // 3 :])
    reached = min(
        cv2.dilate(third.view(np.uint8).max(axis=0, keepdims=True), near).mean() for third in thirds
    )
    return bool(starts >= _FEWEST_STROKES * height and reached >= _LEVEL)


def is_long_word(ink: Mask) -> bool:
    return bool(ink.shape[1] >= _LONG * len(ink) and ink.mean() >= _DENSE and is_word(ink))


def is_crosshair(ink: Mask) -> bool:
    rows, columns = (np.abs(np.arange(side) - (side - 1) / 2) <= 1 + side / 16 for side in ink.shape)
    square = min(ink.shape) > 2 * _SHORTEST_ARM and max(ink.shape) <= _WIDE * min(ink.shape) + 1
    return bool(square and (ink & (rows[:, None] | columns)).sum() >= _ON_THE_ARMS * ink.sum())


def stands_clear(strokes: Mask, box: Box) -> bool:
    room = max(2, (box[0].stop - box[0].start) // 3)
    around = strokes[tuple(slice(max(0, side.start - room), side.stop + room) for side in box)]
    return bool(around.sum() - strokes[box].sum() <= _CLEAR * (around.size - strokes[box].size))
