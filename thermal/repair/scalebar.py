"""Find a scale bar: a straight strip that runs through the palette, the same from side to side."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from ..masks import Box, Mask
from ..recipe import Levels

_ROWS = 96
"""The picture is thinned to about this many rows, so that a bar rises by a few levels in each."""
_SHORTEST = 0.2
"""The least share of the picture's height that an upright bar takes."""
_FEWEST_ROWS, _FEWEST_COLUMNS = 8, 16
"""In pixels: a shorter bar cannot be told from chance, and a narrower picture has no room for one."""
_STEP = 30
"""In levels: a larger change between neighbours is an edge."""
_EDGE_REACH = 2
"""In pixels: how far inside its side a bar is free of the outline's colour."""
_ALONG_EDGE, _STEADY = 70, 75
"""In percent of a bar's rows: those beside an edge, and those that rise. The scene or a tick hides others."""
_TRIES = 8
"""How many columns are followed up. A bar's own come first."""
_RISE = (-6, 1.5 * _STEP)
"""In levels a row: a bar falls by no more than noise, and rises by no more than a stepped palette does."""
_LEAST_RANGE = 190
"""In levels: a bar shows most of its palette, though compression wears both ends."""
_AT_END = 2
"""In levels: this near its extreme, a ramp has ended."""
_SAME_RAMP, _SAME_RAMP_INSIDE = 12, 5
"""In levels, on average: how far a bar's outer columns are from its ramp, and how far its inner ones."""
_NARROWEST, _WIDEST = 3, 0.25
"""In pixels, and as a share of the picture's width. A wider ramp is a gradient in the scene."""
_OUTLINE, _OUTLINE_SHARE = 2, 1 / 200
"""In pixels, plus a share of the picture's side: the room for a bar's outline and its ringing."""


def find_scale_bar(levels: Levels) -> Box | None:
    """The bar's rows and columns, with room for an outline."""
    if upright := _upright_bar(levels):
        return upright
    lying = _upright_bar(levels.T)
    return (lying[1], lying[0]) if lying else None


def _upright_bar(levels: Levels) -> Box | None:
    step = max(1, len(levels) // _ROWS)
    coarse = np.ascontiguousarray(levels[::step])
    for row, column in likely_points(coarse):
        if (rows := ramp_through(coarse[:, column], row)) and (
            columns := strip_through(coarse[rows], column)
        ):
            pad = _OUTLINE + int(max(levels.shape) * _OUTLINE_SHARE)
            return (
                slice(max(0, (rows.start - 1) * step - pad), (rows.stop + 1) * step + pad),
                slice(max(0, columns.start - pad), columns.stop + pad),
            )
    return None


def likely_points(levels: Levels) -> Iterator[tuple[int, int]]:
    """Rows and columns where a steady slope runs beside a long straight edge, likeliest first."""
    length = round(_SHORTEST * len(levels))
    if length < _FEWEST_ROWS or levels.shape[1] < _FEWEST_COLUMNS:
        return

    def share(mask: Mask) -> NDArray[np.uint8]:
        """In percent, of the `length` rows around each pixel."""
        return np.asarray(cv2.blur(mask.view(np.uint8) * np.uint8(100), (1, length)), dtype=np.uint8)

    edge = cv2.absdiff(levels[2:, 2:], levels[2:, :-2]) > _STEP
    beside_edge = cv2.dilate(share(edge), np.ones((1, 2 * _EDGE_REACH + 1), np.uint8)) >= _ALONG_EDGE
    if not beside_edge.any():
        return
    slope = levels[2:, 1:-1] - levels[:-2, 1:-1]  # Wraps round, so a fall is a large number.
    rising, falling = slope - np.uint8(2) < 2 * _STEP, ~slope - np.uint8(1) < 2 * _STEP
    likely = beside_edge & (np.maximum(share(rising), share(falling)) >= _STEADY)
    counts = likely.sum(axis=0)
    for column in np.argsort(-counts, kind="stable")[: min(_TRIES, np.count_nonzero(counts))]:
        rows = np.flatnonzero(likely[:, column])
        yield int(rows[len(rows) // 2]) + 1, int(column) + 1


def ramp_through(column: Levels, row: int) -> slice | None:
    """The rows around `row` over which a column runs through the palette, either way."""
    ramp = cv2.medianBlur(np.ascontiguousarray(column[:, None]), 3).ravel().astype(int)
    reach = _FEWEST_ROWS // 2
    if ramp[min(row + reach, len(ramp) - 1)] < ramp[max(row - reach, 0)]:
        ramp = 255 - ramp
    change = np.diff(ramp)
    run = _run_through((change >= _RISE[0]) & (change <= _RISE[1]), min(row, len(change) - 1))
    values = ramp[run.start : run.stop + 1]
    if np.ptp(values) < _LEAST_RANGE:
        return None
    # The ramp may run on into a flat background of its own end's colour.
    top = run.start + int(np.flatnonzero(values <= values.min() + _AT_END)[-1])
    bottom = run.start + int(np.flatnonzero(values >= values.max() - _AT_END)[0]) + 1
    return slice(top, bottom) if bottom - top >= _SHORTEST * len(column) else None


def strip_through(rows: Levels, column: int) -> slice | None:
    """The columns that repeat `column`, if they make a narrow strip with two sharp sides."""
    gaps = np.abs(rows.astype(np.int16) - rows[:, column : column + 1]).mean(axis=0)
    strip, beyond = _run_through(gaps < _SAME_RAMP, column), _EDGE_REACH + 1
    sides = gaps[max(0, strip.start - beyond) : strip.start], gaps[strip.stop :][:beyond]
    narrow = _NARROWEST <= strip.stop - strip.start <= _WIDEST * rows.shape[1]
    even = narrow and np.sort(gaps[strip])[_NARROWEST - 1] < _SAME_RAMP_INSIDE
    return strip if even and all(not len(side) or side.max() > _STEP for side in sides) else None


def _run_through(true: Mask, at: int) -> slice:
    """The run of true values that holds `at`."""
    before, after = np.flatnonzero(~true[:at]), np.flatnonzero(~true[at:])
    return slice(int(before[-1]) + 1 if before.size else 0, at + int(after[0]) if after.size else len(true))
