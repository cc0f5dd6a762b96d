"""Matrices of temperatures as text, in the layouts that camera software and spreadsheets write."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from statistics import mode

import numpy as np
from numpy.typing import NDArray

from ....support.errors import UnreadableError
from ....support.text import decode
from ..frame import MAX_SIDE, MIN_SIDE, Frame, Given, check_size, damaged, each_frame
from ..sensors import stacked_frames
from . import logs
from .layout import Layout, find_cells, find_layout, is_number, is_value
from .numbers import parse_rows, split
from .remarks import Header, with_plain_units

_MAX_LINES = 200_000
_MAX_LINE_BYTES = 32 * MAX_SIDE
_TEXT_START = 64
"""In bytes. A binary format has a zero byte sooner; text that has one later was damaged."""


def read_matrix(data: bytes, given: Given) -> Iterator[Frame]:
    data = _utf8(data)
    lines = data.split(b"\n" if b"\n" in data else b"\r", _MAX_LINES)
    if len(lines) > _MAX_LINES or max(map(len, lines)) > _MAX_LINE_BYTES:
        raise UnreadableError(
            f"it is past the limit of {_MAX_LINES:,} lines or {MAX_SIDE:,} columns. "
            "Save each frame as a file of its own, one row of pixels a line."
        )
    is_cut = not data.endswith((b"\n", b"\r")) and _last_cell_is_cut(lines[-20:])
    for frame, is_last in _marking_last(read_lines([line.rstrip(b" \r\x1a") for line in lines], given)):
        if is_cut and is_last:
            raise damaged("its last value is cut short")
        yield frame


def read_lines(lines: list[bytes], given: Given) -> Iterator[Frame]:
    """The frames in these lines of UTF-8."""
    cells = find_cells(lines)
    if given.shape and logs.is_log(cells, given.shape):
        return logs.read_log(cells, given.shape, given.units)
    logs.refuse_log(cells)
    layout = find_layout(cells)
    header = Header.of(layout.remarks, cells.unit, given.units)
    if len(layout.frames) > 1:
        height = mode(map(len, layout.frames))
        return each_frame(
            (partial(_frame, rows, height, layout, header) for rows in layout.frames), len(layout.frames)
        )
    frames = stacked_frames(_values(layout.frames[0], layout), given.shape)
    return each_frame((partial(header.frame, values) for values in frames), len(frames))


def _utf8(data: bytes) -> bytes:
    data = data.removeprefix(codecs.BOM_UTF8)
    is_like_text = data.find(b"\0") > _TEXT_START
    if not data.isascii() or b"\0" in data:
        data = decode(with_plain_units(data)).removesuffix("\0").encode(errors="replace")
    if not data.strip(b"\0") or (is_like_text and b"\0" in data):
        raise damaged("it is damaged, or of no kind that we read")
    if b"\0" in data:
        raise UnreadableError("it is of no kind that we read. Export it as CSV, TIFF, PNG or JPEG.")
    return data.replace("−".encode(), b"-") if b"\xe2" in data else data


def _marking_last(frames: Iterator[Frame]) -> Iterator[tuple[Frame, bool]]:
    frame = next(frames)
    for following in frames:
        yield frame, False
        frame = following
    yield frame, True


def _frame(rows: list[bytes], height: int, layout: Layout, header: Header) -> Frame:
    if len(rows) != height:
        raise damaged(f"it has {len(rows)} rows, and the other frames have {height}")
    return header.frame(_values(rows, layout))


def _values(rows: list[bytes], layout: Layout) -> NDArray[np.float32]:
    """The pixels alone, without what names or numbers their rows and columns."""
    check_size(len(rows), layout.columns)
    separator = layout.separator
    padding = b'"' if separator == b" " else b'" '
    rows = [row.translate(None, padding) if padding[0] in row or padding[-1] in row else row for row in rows]
    numbered = _numbers_columns(rows[0], rows[1], separator)
    rows = rows[numbered : len(rows) - _numbers_columns(rows[-1], rows[-2], separator)]
    rows = _without_margins(rows, layout)
    cells, widths = parse_rows(rows, separator, layout.columns)
    usual = int(np.sort(widths)[len(widths) // 2]) if len(widths) == len(rows) else layout.columns
    if (odd := np.flatnonzero(widths != usual)).size:
        raise damaged(f"row {odd[0] + 1} has {widths[odd[0]]} values, the other rows have {usual}")
    check_size(len(rows), usual)
    values = cells.reshape(len(rows), usual)
    if not layout.masked and separator != b" " and np.isnan(values[1]).any() and separator * 2 in rows[1]:
        values = values[:, ~np.isnan(values).all(axis=0)]
        check_size(*values.shape)
    if separator == b"," and b"." not in rows[len(rows) // 2] and _alternates(values):
        raise UnreadableError(
            "commas seem to mark both columns and decimals. Export it with semicolons or decimal points."
        )
    left, right = (_is_numbering(values[:, at], values[:, to], numbered) for at, to in ((0, 1), (-1, -2)))
    return np.ascontiguousarray(values[:, int(left) : values.shape[1] - right])


def _without_margins(rows: list[bytes], layout: Layout) -> list[bytes]:
    """Without the columns at the left that are empty or hold names, and the empty ones at the right."""
    separator = layout.separator
    middle = split(rows[len(rows) // 2], separator)
    names = next((n for n, cell in enumerate(middle) if cell and is_value(cell)), 0)
    if layout.masked:
        names = int(not is_value(split(rows[0], separator, 1)[0]))
    while names:
        parts = [split(row, separator, names) for row in rows]
        if all(len(part) > names and not is_number(part[names - 1]) for part in parts):
            rows = [part[-1] for part in parts]
            break
        names = names - 1 if not middle[names - 1] else 0
    if not layout.masked and rows[1].endswith(separator):
        margin = separator * min(len(row) - len(row.rstrip(separator)) for row in rows[1:-1])
        rows = [row.removesuffix(margin) for row in rows]
    return rows


def _numbers_columns(row: bytes, neighbour: bytes, separator: bytes) -> bool:
    """Whether the row holds the columns' numbers or positions. Its outer cells may be corners."""

    def inner(line: bytes) -> NDArray[np.floating]:
        cells = split(line.strip(separator), separator, 32)[1:-1]
        return np.array([_float(cell) for cell in cells])

    corner = split(row, separator, 1)[0]
    beside = split(neighbour, separator, 1)[0]
    return _is_numbering(inner(row), inner(neighbour), is_number(beside) and not is_number(corner))


def _float(cell: bytes) -> float:
    try:
        return float(cell[:20].replace(b",", b"."))
    except ValueError:
        return np.nan


def _is_numbering(line: NDArray[np.floating], neighbour: NDArray[np.floating], any_step: bool) -> bool:
    """Whether it counts up or down while its neighbour does not, as in a smooth ramp it would."""

    def steps_by(values: NDArray[np.floating], step: float) -> bool:
        error = np.abs(np.diff(values) - step)
        return len(error) > 0 and bool((error < abs(step) * (0.2 if any_step else 1e-3)).all())

    if len(line) < MIN_SIDE - 2:
        return False
    with np.errstate(all="ignore"):
        step = float(line[-1] - line[0]) / (len(line) - 1)
        # Positions start near zero, and temperatures of a scene near those of their neighbours.
        apart = not (np.abs(line - np.resize(neighbour, len(line))) < 2).all()
        return (
            (abs(step) == 1 or (any_step and apart))
            and steps_by(line, step)
            and not steps_by(neighbour, step)
        )


def _alternates(values: NDArray[np.float32]) -> bool:
    """Whether every other column is smooth, as when each number was split at its decimal comma."""
    with np.errstate(all="ignore"):
        whole, both = (np.nansum(np.abs(np.diff(v))) / v.size for v in (values[:, ::2], values))
        return bool(whole * 4 < both)


def _last_cell_is_cut(lines: list[bytes]) -> bool:
    """Whether the last value is missing, or has fewer decimals than those before it all have."""
    *above, ending = (line.rstrip()[-1:] for line in lines)
    if ending in (b",", b";") and ending not in above and lines[-1].rstrip()[-2:-1].isdigit():
        return True
    tail = b" ".join(re.sub(rb"^[^,;\t ]+[,;\t ]\d*[^,;\t ]*", b"", line) for line in lines)[
        -2000:
    ]  # No row numbers.
    point = rb"\." if b"." in tail else b","
    *before, last = re.findall(rb"\d+(%b\d*(?:[eE][-+]\d+)?)?" % point, tail)[1:] or [b""]
    decimals = {len(part) for part in before}
    return (
        len(before) >= 60 and len(decimals) == 1 and ending in b".,0123456789" and len(last) < min(decimals)
    )
