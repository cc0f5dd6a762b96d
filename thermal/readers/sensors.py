"""What small sensors and their loggers do to a frame: add rows of telemetry, or write it as one line."""

import re

import numpy as np

from ...support.errors import PaletteAuditError, UnreadableError
from .frame import MAX_PIXELS, MAX_SIDE, MIN_SIDE, Shape

MOST_EXTRA_COLUMNS = 4
"""Beside its pixels, a log's line may hold a date, a time, a counter and the like."""

_MOST_EXTRA_SHARE = 0.1
"""Of its pixels: how many more words, such as its registers, a sensor may send with a frame."""
SAMPLE_LINES = 12
"""Enough, from all over a log, to tell what its columns are."""

_TELEMETRY_ROWS = {(122, 160): 2, (63, 80): 3}
"""FLIR's Lepton 3 and Lepton 2 send these many more rows, above or below the image."""
_FOREIGN_SHARE = 0.25
"""Most words of telemetry are zero or counters. No row of a scene has this share far outside the rest."""

_SENSORS = ((8, 8), (12, 16), (24, 32), (32, 32), (40, 60), (60, 80), (62, 80), (64, 80), (120, 160))
"""The sizes of thermopile arrays and small cores: Grid-EYE, MLX9064x, HTPA, MI48 and Lepton."""
_PERIODIC = 0.7
"""In an image, values differ more the further apart they are. In a flattened one, those a whole row apart
are neighbours, and differ by less than this share of what those half a row apart do."""
_SLIMMEST_IMAGE, _SLIMMEST_CROP, _WIDEST_CROP = 3, 8, 256
"""The greatest ratio of an image's sides; that of a limb cut out of one; and its width in pixels."""
_CLOCK_APART = 5
"""In the file's unit: how far from every pixel a clock gets at some time, and a corner pixel does not."""


def parse_shape(text: str) -> Shape:
    """`ROWSxCOLUMNS`, as in `24x32`."""
    if match := re.fullmatch(r"\s*([0-9]{1,5})\s*[xX×]\s*([0-9]{1,5})\s*", text):
        rows, columns = int(match[1]), int(match[2])
        if MIN_SIDE <= min(rows, columns) <= max(rows, columns) <= MAX_SIDE and rows * columns <= MAX_PIXELS:
            return rows, columns
    raise PaletteAuditError(
        f"{text!r} is not a frame's shape. Give ROWSxCOLUMNS, each at least {MIN_SIDE}, as in 24x32."
    )


def image_rows(values: np.ndarray) -> slice:
    """All rows, less a Lepton's telemetry."""
    if extra := _TELEMETRY_ROWS.get(values.shape):
        for image, rest in ((slice(-extra), values[-extra:]), (slice(extra, None), values[:extra])):
            with np.errstate(all="ignore"):
                low, high = np.percentile(np.nan_to_num(values[image].astype(float)), [1, 99])
                foreign = (rest < low - (high - low)) | (rest > high + (high - low))
            if foreign.mean() > _FOREIGN_SHARE and rest.min() < rest.max():
                return image
    return slice(None)


def stacked_frames(values: np.ndarray, shape: Shape | None) -> np.ndarray:
    """`[frames, rows, columns]`: several where the matrix is whole frames of `shape`, one below the other."""
    if shape and values.shape[1] == shape[1] and len(values) and len(values) % shape[0] == 0:
        return values.reshape(-1, *shape)
    return values[None]


def holds_frame(width: int, shape: Shape) -> bool:
    """Whether a line of this many values is one frame. An empty last cell may not have been counted."""
    pixels = shape[0] * shape[1]
    return -1 <= width - pixels <= max(MOST_EXTRA_COLUMNS, _MOST_EXTRA_SHARE * pixels)


def sensor_of(width: int) -> Shape | None:
    """The sensor whose frames would make lines of about this many values."""
    return next((s for s in _SENSORS if holds_frame(width, s)), None)


def refuse_flattened(sample: np.ndarray, count: int, sensor: Shape) -> None:
    """Refuse `count` lines, of which `sample` holds some, if each is a frame and not a row of pixels."""
    rows, columns = sensor
    width = rows * columns
    slimmest = _SLIMMEST_CROP if width <= _WIDEST_CROP else _SLIMMEST_IMAGE
    with np.errstate(all="ignore"):
        values = sample.astype(float)
        whole, half = (np.abs(values[:, lag:] - values[:, :-lag]) for lag in (columns, columns // 2))
        periodic = np.nansum(whole) / whole.size < _PERIODIC * np.nansum(half) / half.size
    if periodic or max(count / width, width / count) > slimmest:
        raise UnreadableError(
            f"each of its lines seems to be a whole frame of {width:,} pixels, and not a row of one. "
            f"Give the sensor's rows and columns, as in --shape {rows}x{columns}."
        )


def pixel_columns(sample: np.ndarray, shape: Shape) -> slice:
    """Of a log's lines in their order, the columns that are left without the clocks and counters."""
    pixels = shape[0] * shape[1]
    if not len(sample) or sample.shape[1] < pixels:
        raise UnreadableError(f"none of its lines holds {pixels:,} numbers. Check the file, and --shape.")
    first, end = 0, sample.shape[1]
    while end - first > pixels and _is_clock(sample, first):
        first += 1
    while end - first > pixels and _is_clock(sample, end - 1):
        end -= 1
    if end - first > pixels:
        raise UnreadableError(
            f"its lines have {end - first - pixels} more than the {pixels:,} values of a frame, and we "
            "cannot tell at which end. Remove the columns that are neither pixels nor the time."
        )
    return slice(first, end)


def _is_clock(sample: np.ndarray, column: int) -> bool:
    """Whether it runs forwards, unless it is reset, and is unlike the pixels of its lines."""
    with np.errstate(all="ignore"):
        times = sample[:, column].astype(float)
        pixels = sample[:, MOST_EXTRA_COLUMNS:-MOST_EXTRA_COLUMNS]
        low, high = (float(extreme.reduce(pixels, None)) for extreme in (np.fmin, np.fmax))
        unlike = (times < low - _CLOCK_APART) | (times > high + _CLOCK_APART)
        return bool(unlike.any() and np.count_nonzero(np.diff(times) < 0) <= len(times) // 6)
