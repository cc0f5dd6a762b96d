"""What surrounds the scene in a picture: a plot's margins, and the flat colour of a masked background."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ..masks import Box, Mask, grown, pieces, shrunk, window
from ..recipe import Rgb
from .colour import largest_channel

_Distance = NDArray[np.uint8]
"""How far each pixel is from the border's colour, in RGB units of the worst channel."""

_FLAT = 4
"""In RGB units: how far JPEG moves a flat colour far from any edge."""
_RINGING = 14
"""In RGB units: how far JPEG moves a flat colour beside an edge."""
_MARGIN_BORDER = 0.15
"""The share of the border in one colour that may be a margin: less than one short side."""
_BACKGROUND_BORDER = 0.2
"""The same for a masked background. A subject that is cropped to its outline leaves the corners at least."""
_BACKGROUND_AREA = 0.1
"""The share of a picture in exactly one colour, which no room has."""
_GRID = 80
"""How many points along the shorter side are enough to find a margin."""
_SCENE_AREA = (0.25, 0.96)
"""Shares of the picture. A smaller rectangle is a label or a bar, and a larger one leaves no margin."""
_LEAST_ON_GRID, _LEAST_SIDE = 8, 16
"""In points of the grid, and in pixels: anything narrower is no scene."""
_STRAIGHT = 0.93
"""The share of the lines just inside a rectangle that it fills. A rounded subject fills less."""
_ECHO = 1 / 3
"""A line with less than this share of its neighbour's contrast is that neighbour's ringing."""
_BLEED = 2
"""In pixels: how far compression runs a margin's colour into the scene."""
_STRONG_EDGE = 60
"""In RGB units: an edge this high always rings if it was compressed."""
_CRISP = 0.85
"""The share of the background beside strong edges that has exactly its colour, in a lossless picture."""
_STEEP = 40
"""In RGB units: the subject beside a true hole differs from the background by this much, on average."""


@dataclass(frozen=True, eq=False)
class Cutout:
    """A subject on a flat colour."""

    colour: NDArray[np.uint8]
    subject: Mask
    crisp: bool
    """Whether the outline is exact, and not blurred by compression or resampling."""


def without_margins(rgb: Rgb) -> tuple[Rgb, Box | None]:
    """The scene alone and where it lay, if it is a rectangle on a flat colour; otherwise the same array."""
    colour, share = border_colour(rgb)
    roughly = rough_rectangle(rgb, colour) if share >= _MARGIN_BORDER else None
    if not roughly:
        return rgb, None
    distance = _distance(np.ascontiguousarray(rgb[roughly]), colour)
    exactly = exact_rectangle(distance)
    if not exactly:
        return rgb, None
    rows, columns = (
        slice(r.start + e.start, r.start + e.stop) for r, e in zip(roughly, exactly, strict=True)
    )
    scene = rgb[rows, columns]
    if distance[~_is_content(distance)].any():  # The margin is not quite flat, so it was compressed.
        inner, padding = slice(_BLEED, -_BLEED), (_BLEED, _BLEED)
        scene = np.pad(scene[inner, inner], (padding, padding, (0, 0)), mode="edge")
    return np.ascontiguousarray(scene), (rows, columns)


def rough_rectangle(rgb: Rgb, colour: NDArray[np.uint8]) -> Box | None:
    """A little more than the largest thing that is not in `colour`, if that is a scene's rectangle."""
    step = max(1, min(rgb.shape[:2]) // _GRID)
    numbers, boxes = pieces(_is_content(_distance(np.ascontiguousarray(rgb[::step, ::step]), colour)))
    if len(boxes) < 2:
        return None
    largest = 1 + boxes[1:, cv2.CC_STAT_AREA].argmax()
    left, top, width, height, _ = boxes[largest]
    inside = numbers[top : top + height, left : left + width] == largest
    if (
        not _SCENE_AREA[0] <= inside.size / numbers.size <= _SCENE_AREA[1]
        or min(inside.shape) < _LEAST_ON_GRID
    ):
        return None
    if min(inside[:, [1, -2]].mean(), inside[[1, -2]].mean()) < _STRAIGHT:
        return None
    return (
        slice(max(0, (top - 1) * step), (top + height) * step + 1),
        slice(max(0, (left - 1) * step), (left + width) * step + 1),
    )


def exact_rectangle(distance: _Distance) -> Box | None:
    """Between the outermost lines that mostly differ from the margin, and by more than an echo."""
    content, lines = _is_content(distance), []
    for axis in (1, 0):
        contrast = distance.mean(axis=axis)
        strongest_near = cv2.dilate(contrast[:, None], window(1)).ravel()
        lines.append(np.flatnonzero((content.mean(axis=axis) > 0.5) & (contrast > _ECHO * strongest_near)))
    down, across = lines
    if min(len(down), len(across)) < _LEAST_SIDE:
        return None
    return slice(down[0], down[-1] + 1), slice(across[0], across[-1] + 1)


def is_cut_out(rgb: Rgb) -> bool:
    """Whether a picture has a masked background: a room is never so exactly one colour."""
    colour, share = border_colour(rgb)
    return share >= _BACKGROUND_BORDER and bool((_distance(rgb, colour) == 0).mean() >= _BACKGROUND_AREA)


def cut_out(rgb: Rgb) -> Cutout | None:
    """The subject of a picture whose background was masked, or None if it was not."""
    colour, share = border_colour(rgb)
    if share < _BACKGROUND_BORDER:
        return None
    distance = _distance(rgb, colour)
    crisp = is_crisp(distance)
    subject = distance > 0 if crisp else blurred_subject(distance)
    return Cutout(colour, without_false_holes(subject, distance), crisp)


def is_crisp(distance: _Distance) -> bool:
    beside = (cv2.dilate(distance, window(1)) > _STRONG_EDGE) & (distance <= 2 * _RINGING)
    return bool(np.count_nonzero(beside & (distance == 0)) >= _CRISP * np.count_nonzero(beside))


def blurred_subject(distance: _Distance) -> Mask:
    """A blurred edge lies at half its height. Ringing is faint, and beside something strong."""
    distinct = distance > _RINGING
    return distinct & (distance > cv2.dilate(distance, window(2)) // 2) | shrunk(distinct, 2)


def without_false_holes(subject: Mask, distance: _Distance) -> Mask:
    """Skin at one end of the palette can have the background's colour. A true hole has a steep edge."""
    background = ~subject
    count, numbers = cv2.connectedComponents(background.view(np.uint8), connectivity=4)
    if count <= 2:
        return subject
    edge = np.flatnonzero(background & grown(subject, 1))
    numbers = np.asarray(numbers, np.int32)
    owners, steepness = numbers.take(edge), cv2.dilate(distance, window(1)).take(edge)
    lengths = np.bincount(owners, minlength=count)
    gentle = np.bincount(owners, steepness, count) < _STEEP * lengths
    gentle[lengths.argmax()] = False
    return subject | gentle.take(numbers) if gentle.any() else subject


def border_colour(rgb: Rgb) -> tuple[NDArray[np.uint8], float]:
    """The commonest colour along the picture's edges, and the share of them that is close to it."""
    border = np.concatenate([rgb[0], rgb[-1], rgb[:, 0], rgb[:, -1]])
    _, first, counts = np.unique(border @ np.array([1, 2**8, 2**16]), return_index=True, return_counts=True)
    colour = border[first[counts.argmax()]]
    return colour, float((_distance(border[None], colour) <= _FLAT).mean())


def _is_content(distance: _Distance) -> Mask:
    return distance > _RINGING // 2


def _distance(rgb: Rgb, colour: NDArray[np.uint8]) -> _Distance:
    return largest_channel(cv2.absdiff(rgb, np.tile(colour, (1, rgb.shape[1], 1)).repeat(len(rgb), axis=0)))
