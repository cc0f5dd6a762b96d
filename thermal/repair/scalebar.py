"""Find a scale bar: a straight strip that runs through the palette, the same from side to side."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ..recipe import Levels

_ROWS = 96
_SHORTEST = 0.2
"""Of the picture's height, for an upright bar."""
_STEP = 30
"""A change of more levels than this between neighbours is an edge."""


def find_scale_bar(levels: Levels) -> tuple[slice, slice] | None:
    """The bar's rows and columns, with room for an outline."""
    if upright := _upright_bar(levels):
        return upright
    lying = _upright_bar(levels.T)
    return (lying[1], lying[0]) if lying else None


def _upright_bar(levels: Levels) -> tuple[slice, slice] | None:
    step = max(1, len(levels) // _ROWS)
    coarse = np.ascontiguousarray(levels[::step])
    length = round(_SHORTEST * len(coarse))
    if length < 8 or coarse.shape[1] < 16:
        return None

    def share(mask: NDArray[np.bool_]) -> NDArray[np.uint8]:
        """In percent, of the `length` rows around each pixel."""
        return np.asarray(cv2.blur(mask.view(np.uint8) * np.uint8(100), (1, length)), dtype=np.uint8)

    # Cheaply first: where does a steady slope run beside a long straight edge?
    edge = cv2.absdiff(coarse[2:, 2:], coarse[2:, :-2]) > _STEP
    beside_edge = cv2.dilate(share(edge), np.ones((1, 5), np.uint8)) >= 70
    if not beside_edge.any():
        return None
    slope = coarse[2:, 1:-1] - coarse[:-2, 1:-1]  # Wraps round, so a fall is a large number.
    steady = np.maximum(share(slope - np.uint8(2) < 2 * _STEP), share(~slope - np.uint8(1) < 2 * _STEP)) >= 75
    likely = beside_edge & steady
    counts = likely.sum(axis=0)
    for column in np.argsort(-counts, kind="stable")[: min(8, np.count_nonzero(counts))]:
        rows = np.flatnonzero(likely[:, column])
        if bar := _bar_through(coarse, int(rows[len(rows) // 2]) + 1, int(column) + 1):
            (top, bottom), (left, right) = bar
            pad = 2 + max(levels.shape) // 200
            return (
                slice(max(0, (top - 1) * step - pad), (bottom + 1) * step + pad),
                slice(max(0, left - pad), right + pad),
            )
    return None


def _bar_through(levels: Levels, row: int, column: int) -> tuple[tuple[int, int], tuple[int, int]] | None:
    ramp = cv2.medianBlur(np.ascontiguousarray(levels[:, column : column + 1]), 3).ravel().astype(int)
    if ramp[min(row + 4, len(ramp) - 1)] < ramp[max(row - 4, 0)]:
        ramp = 255 - ramp
    change = np.diff(ramp)
    top, bottom = _run_through((change >= -6) & (change <= 1.5 * _STEP), min(row, len(change) - 1))
    # The ramp may run on into a flat background of its own end's colour.
    values = ramp[top : bottom + 1]
    if np.ptp(values) < 190:
        return None
    top, bottom = (
        top + int(np.flatnonzero(values <= values.min() + 2)[-1]),
        top + int(np.flatnonzero(values >= values.max() - 2)[0]) + 1,
    )
    if bottom - top < _SHORTEST * len(levels):
        return None
    gaps = np.abs(levels[top:bottom].astype(np.int16) - levels[top:bottom, column : column + 1]).mean(axis=0)
    left, right = _run_through(gaps < 12, column)
    ends_sharply = [
        not len(side) or side.max() > _STEP for side in (gaps[max(0, left - 3) : left], gaps[right:][:3])
    ]
    narrow = 3 <= right - left <= 0.25 * levels.shape[1] and np.sort(gaps[left:right])[2] < 5
    return ((top, bottom), (left, right)) if narrow and all(ends_sharply) else None


def _run_through(true: NDArray[np.bool_], at: int) -> tuple[int, int]:
    """The start and the end of the run of true values that holds `at`."""
    before, after = np.flatnonzero(~true[:at]), np.flatnonzero(~true[at:])
    return int(before[-1]) + 1 if before.size else 0, at + int(after[0]) if after.size else len(true)
