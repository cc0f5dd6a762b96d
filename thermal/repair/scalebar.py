"""Find a scale bar: a straight strip that runs through the palette, the same from side to side."""

from collections.abc import Iterator
from dataclasses import dataclass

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
"""In levels a row: a bar falls by no more than noise, and rises by little more than an edge."""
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


@dataclass(frozen=True)
class Bar:
    along: slice
    """Its rows if it is upright, and else its columns."""
    across: slice
    upright: bool

    def box(self, pad: int) -> Box:
        along, across = (
            slice(max(0, each.start - pad), each.stop + pad) for each in (self.along, self.across)
        )
        return (along, across) if self.upright else (across, along)


def find_scale_bar(levels: Levels, steps: int | None = None) -> Box | None:
    """The bar's rows and columns, with room for an outline. `steps` are those of a stepped palette."""
    bar = find_bar(levels, steps)
    return bar and bar.box(_OUTLINE + int(max(levels.shape) * _OUTLINE_SHARE))


def find_bar(levels: Levels, steps: int | None = None) -> Bar | None:
    for upright, turned in ((True, levels), (False, levels.T)):
        thinning = max(1, len(turned) // _ROWS)
        coarse = np.ascontiguousarray(turned[::thinning])
        for row, column in likely_points(as_ramps(coarse, steps)):
            rows = ramp_through(coarse[:, column], row, steps)
            if rows and (columns := strip_through(coarse[rows], column)):
                rows = with_flat_ends(coarse, rows, columns)
                along = slice(max(0, rows.start - 1) * thinning, (rows.stop + 1) * thinning)
                return Bar(along, columns, upright)
    return None


def as_ramps(levels: Levels, steps: int | None) -> Levels:
    """Averaged down its columns over a bar's step, so that a stepped bar rises in each row too."""
    return np.asarray(cv2.blur(levels, (1, 1 + len(levels) // steps)), np.uint8) if steps else levels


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


def ramp_through(column: Levels, row: int, steps: int | None = None) -> slice | None:
    """The rows around `row` over which a column runs through the palette, either way."""
    ramp = cv2.medianBlur(np.ascontiguousarray(column[:, None]), 3).ravel().astype(int)
    reach, most = _FEWEST_ROWS // 2, _RISE[1]
    if steps:
        reach, most = max(reach, len(ramp) // steps), most + 255 // steps
    if ramp[min(row + reach, len(ramp) - 1)] < ramp[max(row - reach, 0)]:
        ramp = 255 - ramp
    change = np.diff(ramp)
    run = _run_through((change >= _RISE[0]) & (change <= most), min(row, len(change) - 1))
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


def with_flat_ends(levels: Levels, rows: slice, columns: slice) -> slice:
    """A bar goes on in one level where its palette has a step, or ends early, for as long as it has sides."""
    beyond, middle = _EDGE_REACH + 2, levels[:, (columns.start + columns.stop) // 2].astype(int)
    sides = levels[:, [max(0, columns.start - beyond), min(columns.stop + beyond, levels.shape[1]) - 1]]
    stands_out = (np.abs(sides - middle[:, None]) > _SAME_RAMP).any(axis=1)
    up, down = (
        _run_through(
            stands_out & (np.abs(middle - middle[end]) < _SAME_RAMP) | (np.arange(len(middle)) == end), end
        )
        for end in (rows.start, rows.stop - 1)
    )
    most = (rows.stop - rows.start) // 2
    return slice(max(up.start, rows.start - most), min(down.stop, rows.stop + most))


def _run_through(true: Mask, at: int) -> slice:
    """The run of true values that holds `at`."""
    before, after = np.flatnonzero(~true[:at]), np.flatnonzero(~true[at:])
    return slice(int(before[-1]) + 1 if before.size else 0, at + int(after[0]) if after.size else len(true))
