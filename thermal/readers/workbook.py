"""Excel workbooks. Each sheet is written out as lines and goes to the parser of text matrices."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..errors import UnrelatedFileError
from ..units import Unit
from .frame import Frame, check_bytes, check_size
from .matrix import parse_lines


def read_workbook(data: bytes, units: Unit | None) -> Iterator[Frame]:
    """One frame for each sheet that holds a matrix."""
    from openpyxl import load_workbook

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))
        if "xl/workbook.xml" not in archive.namelist():
            raise UnrelatedFileError("it is an archive, not a workbook. Unpack it first.")
    frames = []
    for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False).worksheets:
        try:
            frames.append(parse_lines(_lines(sheet), units))
        except UnrelatedFileError:
            continue
    if not frames:
        raise UnrelatedFileError("no sheet holds a matrix of numbers. Export the frame's temperatures.")
    for index, frame in enumerate(frames):
        yield replace(frame, index=index if len(frames) > 1 else None)


def _lines(sheet: Any) -> list[bytes]:
    sheet.reset_dimensions()  # Other programs write wrong ones.
    rows, width = [], 0
    for row in sheet.iter_rows(values_only=True):
        rows.append(["" if cell is None else " ".join(str(cell).replace(";", " ").split()) for cell in row])
        width = max(width, len(row))
        check_size(max(len(rows), 8), max(width, 8))
    return [";".join(row + [""] * (width - len(row))).encode() for row in rows]
