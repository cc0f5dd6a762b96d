"""Rows of text to numbers.

Parsing is most of the cost of reading a matrix. Nearly all exports spell their numbers as JSON does, and
simdjson parses those three times as fast as NumPy, which takes the other spellings: `+1`, `.5`, `007`.
"""

import re

import numpy as np
import simdjson
from numpy.typing import NDArray

from ....support.errors import UnreadableError

NO_VALUE = frozenset(b"nan NaN NAN Nan NA N/A n/a #N/A #NV null NULL inf Inf INF -".split())
"""Words for a missing reading, which may follow a sign. A cell without digits is one too."""

_NOTHING = rb"[-+]?(?:%b|[.,]|)" % b"|".join(map(re.escape, sorted(NO_VALUE)))
_CELL = re.compile(rb"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?|" + _NOTHING)
_CELL_OF_NOTHING = re.compile(rb",(?![-+]?\d)%b(?=,)" % _NOTHING.replace(b"[.,]", rb"\."))
_NONE = b"9e99"
"""Stands for a missing reading, since JSON has no NaN. No number that float32 holds comes near it."""
# Small enough for the processor's cache, and to bound the memory that a huge file takes.
_BATCH_BYTES = 2**18


def parse_rows(
    rows: list[bytes], separator: bytes, columns: int
) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    """Every cell's value, or NaN, and how many cells each row has, which should be about `columns`."""
    step = max(1, _BATCH_BYTES * len(rows) // (sum(map(len, rows)) + len(rows)))
    values, widths = [], []
    for first in range(0, len(rows), step):
        batch = [_with_commas(row, separator) for row in rows[first : first + step]]
        try:
            cells = _numbers(b",".join(batch))
        except ValueError:
            raise _bad_cell(rows[first : first + step], first, separator) from None
        with np.errstate(over="ignore"):
            values.append(cells.astype(np.float32))
        widths += [row.count(b",") + 1 for row in batch]
        if max(widths[first:]) > 2 * columns:
            break  # Such a row is refused, and what follows may be far too much to hold.
    return np.concatenate(values), np.array(widths)


def split(line: bytes, separator: bytes, most: int = -1) -> list[bytes]:
    """A run of spaces is one separator. Two of any other have an empty cell between them."""
    return line.split(None if separator == b" " else separator, most)


def _with_commas(row: bytes, separator: bytes) -> bytes:
    """With commas between its cells, and points before its decimals."""
    if separator == b",":
        return row
    if separator == b" ":
        row = b" ".join(row.split()) if b"  " in row else row.strip()
    return row.translate(bytes.maketrans(b"," + separator, b".,"))


def _numbers(cells: bytes) -> NDArray[np.float64]:
    """Raises `ValueError` if a cell is neither a number nor a way to write that there is none."""
    if (values := _as_json(cells)) is not None:
        return values
    cells = b",%b," % cells
    if nothing := _CELL_OF_NOTHING.search(cells):
        # A file spells its background one way. It is replaced twice, since neighbours share a comma.
        spelled, marked = nothing[0] + b",", b",%b," % _NONE
        cells = cells.replace(spelled, marked).replace(spelled, marked)
    if (values := _as_json(cells[1:-1])) is None:
        cells = _CELL_OF_NOTHING.sub(b"," + _NONE, cells) if nothing else cells
        values = np.loadtxt([cells[1:-1]], delimiter=",", comments=None, ndmin=1, encoding="ascii")
    return np.where(values == float(_NONE), np.nan, values)


def _as_json(cells: bytes) -> NDArray[np.float64] | None:
    if not cells or b"[" in cells:  # JSON would take a list within the list.
        return None
    try:
        return np.frombuffer(simdjson.Parser().parse(b"[%b]" % cells).as_buffer(of_type="d"))  # type: ignore[union-attr]
    except ValueError, TypeError, RuntimeError:
        return None


def _bad_cell(rows: list[bytes], first: int, separator: bytes) -> UnreadableError:
    where = "one of its cells is"
    for r, row in enumerate(rows, first + 1):
        cells = enumerate(split(row, separator), 1)
        if bad := next(((c, cell) for c, cell in cells if not _CELL.fullmatch(cell)), None):
            where = f"row {r}, column {bad[0]} holds {bad[1][:20].decode(errors='replace')!r},"
            break
    return UnreadableError(f"{where} not a number. Mend it, or export the file again.")
