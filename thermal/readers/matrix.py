"""Matrices of temperatures as text, in the layouts that camera software and spreadsheets write."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import UnreadableError
from ..text import decode
from ..units import Unit, to_celsius
from .frame import MAX_SIDE, MIN_SIDE, Frame, check_size, damaged
from .layout import NO_VALUE, Layout, cells, find_layout, is_number, is_value, stated_size, stated_unit

# No camera records this, so it can mark where each row ends.
_END_OF_ROW = np.float32(-7e37)
_MAX_LINES = 4 * MAX_SIDE


def read_matrix(data: bytes, units: Unit | None) -> Iterator[Frame]:
    text = decode(data)
    if "\0" in text[:4096]:
        raise UnreadableError("it is of no kind that we read. Save it as CSV, PNG or JPEG.")
    data = text.encode(errors="replace")
    if len(data) > 2**23 and max(data.count(b"\n"), data.count(b"\r")) > _MAX_LINES:
        raise UnreadableError(f"it is past the limit of {MAX_SIDE:,} rows. Save each frame as its own file.")
    lines = data.split(b"\n") if b"\r" not in data else data.splitlines()
    frame = parse_lines(lines, units)
    if not data.endswith((b"\n", b"\r")) and _last_cell_is_cut(lines[-1]):
        raise damaged("its last value is cut short")
    yield frame


def parse_lines(lines: list[bytes], units: Unit | None) -> Frame:
    """The frame in these lines of UTF-8."""
    check_size(MIN_SIDE, max(MIN_SIDE, max(map(len, lines), default=0) // 32))
    layout = find_layout(lines)
    unit = stated_unit(layout)
    check_size(len(layout.rows), layout.columns)
    values = _without_numbering(_parse(_trimmed(layout), layout.separator))
    check_size(*values.shape)
    if (declared := stated_size(layout)) and declared != values.shape:
        raise damaged(f"it has {values.shape} rows and columns, but its header says {declared}")
    if layout.separator == b"," and b"." not in layout.rows[len(layout.rows) // 2] and _alternates(values):
        raise UnreadableError(
            "commas seem to mark both columns and decimals. Export it with semicolons or decimal points."
        )
    return Frame(to_celsius(values, unit or units))


def _trimmed(layout: Layout) -> list[bytes]:
    """The rows without a first column of names, and without a separator at the end of each."""
    rows, separator = layout.rows, layout.separator
    if separator == b" ":
        return rows
    firsts = [row.partition(separator)[0] for row in (rows[0], rows[1], rows[len(rows) // 2], rows[-1])]
    if not all(map(is_value, firsts)) and all(not cell.strip(b' "') or not is_value(cell) for cell in firsts):
        later = next((n for n, row in enumerate(rows[1:], 2) if row.lstrip(b'"')[:5].lower() == b"frame"), 0)
        if later:
            raise UnreadableError(f"another frame starts at row {later}. Save each as a file of its own.")
        rows = [row.partition(separator)[2] for row in rows]
    if all(row.rstrip(b" ").endswith(separator) for row in rows[1:-1]):
        rows = [row.rstrip(b" ").removesuffix(separator) for row in rows]
    return rows


def _parse(rows: list[bytes], separator: bytes) -> NDArray[np.float32]:
    """Put every cell on a line of its own: Arrow reads one long column much faster than many short ones."""
    import pyarrow as pa
    from pyarrow import csv

    column = f"\n{_END_OF_ROW:g}\n".encode().join([*rows, b""])
    if b"\xe2" in column:
        column = column.replace("−".encode(), b"-")
    points = bytes.maketrans(separator + b",", b"\n.") if separator != b"," else bytes.maketrans(b",", b"\n")
    try:
        table = csv.read_csv(
            pa.BufferReader(column.translate(points, b'"') if b'"' in column else column.translate(points)),
            csv.ReadOptions(column_names=["value"], use_threads=False),
            csv.ParseOptions(delimiter="\x01", quote_char=False, ignore_empty_lines=separator == b" "),
            csv.ConvertOptions(column_types={"value": pa.float32()}, null_values=[*NO_VALUE, " "]),
        )
    except pa.ArrowInvalid:
        raise _bad_cell(rows, separator) from None
    values = np.concatenate([_floats(chunk) for chunk in table.column(0).chunks])
    widths = np.diff(np.flatnonzero(values == _END_OF_ROW), prepend=-1) - 1
    usual = int(np.median(widths))
    if widths[0] == usual - 1 and _counts_up(values[: usual - 1]):
        values, widths = values[usual:], widths[1:]  # Column numbers with no corner cell, as R writes them.
    if (odd := np.flatnonzero(widths != usual)).size:
        raise damaged(f"row {odd[0] + 1} has {widths[odd[0]]} values, the other rows have {usual}")
    return values.reshape(len(widths), usual + 1)[:, :-1]


def _floats(chunk: Any) -> NDArray[np.float32]:
    """An Arrow array as NumPy. Its own `to_numpy` imports pandas, which takes longer than a whole audit."""
    present, data = chunk.buffers()
    values = np.frombuffer(data, np.float32, len(chunk))
    if not chunk.null_count:
        return values
    valid = np.unpackbits(np.frombuffer(present, np.uint8), count=len(values), bitorder="little")
    return np.where(valid, values, np.float32(np.nan))


def _bad_cell(rows: list[bytes], separator: bytes) -> UnreadableError:
    for r, row in enumerate(rows, 1):
        for c, cell in enumerate(cells(row, separator), 1):
            if not is_value(cell) or (is_number(cell) and cell.rstrip(b' "')[-1] not in b".,0123456789"):
                shown = cell[:20].decode(errors="replace")
                return UnreadableError(
                    f"row {r}, column {c} holds {shown!r}, not a number. Mend it, or export the file again."
                )
    return damaged("one of its cells is not a number")


def _without_numbering(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Drop row and column numbers, and the empty columns that spreadsheets leave."""
    if np.isnan(values[len(values) // 2]).any():
        empty = np.isnan(values).all(axis=0)
        if not np.isnan(values[1:, ~empty][:, [0, -1]] if not empty.all() else values).any():
            values = values[:, ~empty]
    if _counts_up(values[0, 1:]):
        values = values[1:]
    return np.ascontiguousarray(values[:, 1:] if _counts_up(values[:, 0]) else values)


def _counts_up(line: NDArray[np.float32]) -> bool:
    return len(line) > 2 and line[0] in (0, 1, 2) and bool((np.diff(line) == 1).all())


def _alternates(values: NDArray[np.float32]) -> bool:
    """Whether every other column is smooth, as when each number was split at its decimal comma."""
    whole = values[:, ::2]
    return bool(np.abs(np.diff(whole)).mean() * 4 < np.abs(np.diff(values)).mean())


def _last_cell_is_cut(line: bytes) -> bool:
    """Whether the last value has fewer decimals than all those before it, which have the same number."""
    *before, last = re.findall(rb"\d+(\.\d*)?", line) or [b""]
    decimals = {len(part) for part in before}
    return (
        len(before) >= 16 and len(decimals) == 1 and line[-1:] in b".0123456789" and len(last) < min(decimals)
    )
