"""What surrounds the scene in a picture: a plot's margins, and the flat colour of a masked background."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ..masks import Mask, grown, pieces, shrunk, window
from ..recipe import Rgb
from .colour import largest_channel

_RINGING = 14
"""How far JPEG moves a flat colour beside an edge, in RGB units."""


@dataclass(frozen=True, eq=False)
class Cutout:
    """A subject on a flat colour."""

    colour: NDArray[np.uint8]
    subject: Mask
    crisp: bool
    """Whether the outline is exact, and not blurred by compression or resampling."""


def without_margins(rgb: Rgb) -> Rgb:
    """The scene alone, where it is a rectangle on a flat colour; otherwise the same array."""
    colour, share = _border_colour(rgb)
    if share < 0.15:
        return rgb
    step = max(1, min(rgb.shape[:2]) // 80)
    content = _distance(np.ascontiguousarray(rgb[::step, ::step]), colour) > _RINGING // 2
    numbers, boxes = pieces(content)
    if len(boxes) < 2:
        return rgb
    largest = 1 + boxes[1:, 4].argmax()
    left, top, width, height, _ = boxes[largest]
    inside = numbers[top : top + height, left : left + width] == largest
    if not 0.25 <= inside.size / content.size <= 0.96 or min(width, height) < 8:
        return rgb
    if min(inside[:, [1, -2]].mean(), inside[[1, -2]].mean()) < 0.93:  # Not a rectangle.
        return rgb
    # The coarse grid found it; the exact edges are the outermost lines that are mostly scene.
    rows = slice(max(0, (top - 1) * step), (top + height) * step + 1)
    near = rgb[rows, max(0, (left - 1) * step) : (left + width) * step + 1]
    distance = _distance(np.ascontiguousarray(near), colour)
    content = distance > _RINGING // 2
    down, across = (np.flatnonzero(_is_scene(content.mean(axis=a), distance.mean(axis=a))) for a in (1, 0))
    if min(len(down), len(across)) < 16:
        return rgb
    scene = near[down[0] : down[-1] + 1, across[0] : across[-1] + 1]
    if distance[~content].any():  # Compression has run the margin's colour into the outermost lines.
        return np.pad(scene[2:-2, 2:-2], ((2, 2), (2, 2), (0, 0)), mode="edge")
    return np.ascontiguousarray(scene)


def _is_scene(share: NDArray[np.floating], distance: NDArray[np.floating]) -> Mask:
    """For each line: whether it mostly differs from the margin, and by more than an echo of its neighbour."""
    return (share > 0.5) & (distance > cv2.dilate(distance[:, None], window(1)).ravel() / 3)


def is_cut_out(rgb: Rgb) -> bool:
    """Whether a picture has a masked background: a room is never so exactly one colour."""
    colour, share = _border_colour(rgb)
    return share >= 0.2 and bool((_distance(rgb, colour) == 0).mean() >= 0.1)


def cut_out(rgb: Rgb) -> Cutout | None:
    """The subject of a picture whose background was masked, or None if it was not."""
    colour, share = _border_colour(rgb)
    if share < 0.2:
        return None
    distance = _distance(rgb, colour)
    peak = cv2.dilate(distance, window(1))
    beside = (peak > 60) & (distance <= 2 * _RINGING)
    crisp = np.count_nonzero(beside & (distance == 0)) >= 0.85 * np.count_nonzero(beside)
    if crisp:
        subject = distance > 0
    else:
        # A blurred edge lies at half its height. Ringing is faint, and beside something strong.
        peak = cv2.dilate(peak, window(1))
        subject = (distance > _RINGING) & (distance > peak // 2) | shrunk(distance > _RINGING, 2)
    return Cutout(colour, _without_false_holes(subject, distance), bool(crisp))


def _without_false_holes(subject: Mask, distance: NDArray[np.uint8]) -> Mask:
    """Skin at one end of the palette can have the background's colour. A true hole has a steep edge."""
    background = ~subject
    count, numbers = cv2.connectedComponents(background.view(np.uint8), connectivity=4)
    if count <= 2:
        return subject
    edge = np.flatnonzero(background & grown(subject, 1))
    owners, steepness = (np.take(each, edge) for each in (numbers, cv2.dilate(distance, window(1))))
    lengths = np.bincount(owners, minlength=count)
    gentle = np.bincount(owners, steepness, count) < 40 * lengths
    gentle[lengths.argmax()] = False
    return subject | gentle.take(np.asarray(numbers, np.int32)) if gentle.any() else subject


def _border_colour(rgb: Rgb) -> tuple[NDArray[np.uint8], float]:
    """The commonest colour along the picture's edges, and the share of them that is close to it."""
    border = np.concatenate([rgb[0], rgb[-1], rgb[:, 0], rgb[:, -1]])
    _, first, counts = np.unique(border @ np.array([1, 2**8, 2**16]), return_index=True, return_counts=True)
    colour = border[first[counts.argmax()]]
    return colour, float((_distance(border[None], colour) <= 4).mean())


def _distance(rgb: Rgb, colour: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return largest_channel(cv2.absdiff(rgb, np.tile(colour, (1, rgb.shape[1], 1)).repeat(len(rgb), axis=0)))
