"""Excel workbooks. Each sheet is written out as lines and goes to the parser of text matrices."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ....support.errors import UnrelatedFileError
from ...units import Unit
from ..frame import MIN_SIDE, Frame, check_bytes, check_size
from ..quiet import quietly_decoded
from .matrix import read_lines

MAGIC = b"PK\x03\x04"


def read_workbook(data: bytes, units: Unit | None) -> Iterator[Frame]:
    """The frames of each sheet that holds a matrix."""
    frames: list[Frame] = []
    for rows in sheets(data):
        width = max(map(len, rows), default=0)
        if min(len(rows), width) < MIN_SIDE:
            continue  # A summary beside the matrix.
        cells = ([" ".join(cell.replace(";", " ").split()) for cell in row] for row in rows)
        try:
            frames += read_lines([";".join(row + [""] * (width - len(row))).encode() for row in cells], units)
        except UnrelatedFileError:
            continue
    if not frames:
        raise UnrelatedFileError("no sheet holds a matrix of numbers. Export the frame's temperatures.")
    for index, frame in enumerate(frames):
        yield replace(frame, index=index if len(frames) > 1 else None)


def sheets(data: bytes) -> Iterator[list[list[str]]]:
    """The cells of each visible sheet, as text."""
    return quietly_decoded(_sheets(data))


def _sheets(data: bytes) -> Iterator[list[list[str]]]:
    from openpyxl import load_workbook

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise UnrelatedFileError("it is an archive, not a workbook. Unpack it first.")
        check_bytes(sum(member.file_size for member in archive.infolist()))
    book: Any = load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            yield _rows(sheet)


def _rows(sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # Other programs write wrong ones.
    rows, width = [], MIN_SIDE
    for row in sheet.iter_rows():
        rows.append([_text(cell) for cell in row])
        width = max(width, len(row))
        check_size(max(len(rows), MIN_SIDE), width)
    return rows


def _text(cell: Any) -> str:
    """A cell's format may hold what people see of it: the unit of 75.2 °F, or the zeros of subject 007."""
    if cell.value is None or isinstance(cell.value, str):
        return cell.value or ""
    text, style = str(cell.value), cell.number_format
    if unit := re.search(r"°\W*([CF])|[℃℉]", style):
        return text + (f"°{unit[1]}" if unit[1] else unit[0])
    return text if style.strip("0") else text.zfill(len(style))
