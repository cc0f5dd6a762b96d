"""Logs of small sensors: one frame a line, with or without its time."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ....support.errors import UnreadableError
from ...units import Unit
from ..frame import Frame, Shape, damaged, each_frame
from ..sensors import (
    MOST_EXTRA_COLUMNS,
    SAMPLE_LINES,
    holds_frame,
    pixel_columns,
    refuse_flattened,
    sensor_of,
)
from .layout import Cells, as_remark, is_number, is_value
from .numbers import parse_rows, split
from .remarks import Header

_GLANCE = 16
"""Cells that are enough to tell what a line is."""
_TIME_OF_DAY = re.compile(rb"\d\d:\d\d")


def is_log(cells: Cells, shape: Shape) -> bool:
    return holds_frame(len(_split(cells.sample, cells.separator)), shape)


def refuse_log(cells: Cells) -> None:
    """Without `--shape` a log would pass for one long image."""
    width = len(_split(cells.sample, cells.separator))
    if not (sensor := sensor_of(width)):
        return
    lines = [line for line in cells.lines if len(line) > width]
    inner = slice(MOST_EXTRA_COLUMNS, width - MOST_EXTRA_COLUMNS)
    if len(sample := _sample(lines, cells.separator, width, inner)):
        refuse_flattened(sample, len(lines), sensor)


def read_log(cells: Cells, shape: Shape, units: Unit | None) -> Iterator[Frame]:
    separator = cells.separator
    model = _split(cells.sample, separator)
    lines, remarks = _frames_and_remarks(cells)
    # Dates and names can only stand at the ends.
    numeric = [at for at, cell in enumerate(model) if is_value(cell)] or [0]
    numbers = slice(numeric[0], numeric[-1] + 1)
    pixels = pixel_columns(_sample(lines, separator, len(model), numbers), shape)
    header = Header.of(remarks, cells.unit, units)

    def frame(line: bytes) -> Frame:
        return header.frame(_values(line, separator, len(model), numbers)[pixels].reshape(shape))

    return each_frame((partial(frame, line) for line in lines), len(lines))


def _split(line: bytes, separator: bytes) -> list[bytes]:
    """Programs print a frame as a list, in brackets or quotes, and often end it with a separator."""
    bare = line.translate(None, b'[]()"' if separator == b" " else b'[]()" ')
    return split(bare.removesuffix(separator), separator)


def _frames_and_remarks(cells: Cells) -> tuple[list[bytes], list[str]]:
    """A line between two frames is a frame too, so that one that was garbled is reported."""
    lines = [line for line in cells.lines if line.strip(cells.separator + b" ")]
    first, end = 0, len(lines)
    while first < end and not _starts_as_frame(lines[first], cells.separator):
        first += 1
    while first < end and not _starts_as_frame(lines[end - 1], cells.separator):
        end -= 1
    return lines[first:end], [as_remark(line) for line in (*lines[:first], *lines[end:])]


def _starts_as_frame(line: bytes, separator: bytes) -> bool:
    """However short it is. A line of the columns' numbers does not."""
    cells = _split(line[:200], separator)[:_GLANCE]
    inner = cells[MOST_EXTRA_COLUMNS:-1]
    if len(inner) > MOST_EXTRA_COLUMNS:
        counts_up = all(map(bytes.isdigit, inner)) and (np.diff(list(map(int, inner))) == 1).all()
        return not counts_up and sum(map(is_number, inner)) > len(inner) / 2
    return bool(cells) and (is_number(cells[0]) or (line[:1].isdigit() and bool(_TIME_OF_DAY.search(line))))


def _values(line: bytes, separator: bytes, width: int, columns: slice) -> NDArray[np.float32]:
    cells = _split(line, separator)
    if len(cells) != width:
        raise damaged(f"its line has {len(cells)} values, and the other lines have {width}")
    return parse_rows([separator.join(cells[columns])], separator, width)[0]


def _sample(lines: list[bytes], separator: bytes, width: int, columns: slice) -> NDArray[np.float32]:
    """These columns of some sound lines from all over the file."""
    rows = []
    for line in lines[:: len(lines) // SAMPLE_LINES + 1]:
        with suppress(UnreadableError):
            rows += [_values(line, separator, width, columns)] if _starts_as_frame(line, separator) else []
    return np.array(rows)
