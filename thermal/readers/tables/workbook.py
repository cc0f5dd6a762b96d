"""Excel workbooks. Each sheet is written out as lines and goes to the parser of text matrices."""

import html
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from pydantic_core import to_json

from ....support.errors import UnreadableError, UnrelatedFileError
from ..frame import MAX_FILE_BYTES, MIN_SIDE, BadFrame, Frame, Given, check_bytes, check_size, each_frame
from ..quiet import quietly_decoded
from .matrix import read_lines

XLSX, XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
MAGIC = (XLSX, XLS)
CONTENTS = "xl/workbook.xml"

_UNIT_FORMAT = re.compile(r"[°º˚]\W*([CF])|[℃℉]")
# calamine allocates the rectangle around a sheet's cells, and ends the process if it cannot. So it gets only
# sheets whose every cell states its place, within about 2,000 rows and columns.
_FAR_OR_UNPLACED = re.compile(
    rb'<c(?! r="(?:[A-Z]{1,2}+|[AB][A-Z]{2})1?\d{1,3}+"(?: s="\d++")?+(?: t="\w++")?+ ?/?>)[\s>/]'
)
_CELL_IN_A_NAMESPACE = re.compile(rb":c[\s>/]")
_VAST_COUNT = re.compile(rb"Count\s*=\s*.\d{8}")


def read_workbook(data: bytes, given: Given) -> Iterator[Frame]:
    """The frames of each sheet that holds a matrix."""
    is_plain = data.startswith(XLSX) and _is_plain(data)
    frames = _frames(_plain_sheets(data), given) if is_plain else []
    # calamine does not see empty rows and columns at the end, which belong to a masked frame.
    if not is_plain or any(not frame.error and np.isnan(np.asarray(frame.celsius)).any() for frame in frames):
        frames = _frames(map(_lines, sheets(data)), given)
    if not frames:
        raise UnrelatedFileError("no sheet holds a matrix of numbers. Export the frame's temperatures.")
    return each_frame((partial(_sound, frame) for frame in frames), len(frames))


def sheets(data: bytes) -> Iterator[list[list[str]]]:
    """The cells of each visible sheet as text, with what their formats add to them."""
    return quietly_decoded(_xls_sheets(data) if data.startswith(XLS) else _xlsx_sheets(data))


def open_archive(data: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    check_bytes(sum(member.file_size for member in archive.infolist()))
    return archive


def _frames(sheets_as_lines: Iterable[list[bytes]], given: Given) -> list[Frame]:
    frames: list[Frame] = []
    for lines in sheets_as_lines:
        width = lines[0].count(b";") + 1 if lines else 0
        if width < MIN_SIDE or (len(lines) < MIN_SIDE and width < MIN_SIDE**2):
            continue  # A summary beside the matrix. A log may be as short, but is far wider.
        try:
            frames += read_lines(lines, given)
        except UnrelatedFileError:
            continue
        except UnreadableError as error:
            frames.append(BadFrame(len(frames), error))
    return frames


def _sound(frame: Frame) -> Frame:
    if frame.error:
        raise frame.error
    return frame


def _lines(rows: list[list[str]]) -> list[bytes]:
    width = max(map(len, rows), default=0)
    return [_line(row + [""] * (width - len(row))) for row in rows]


def _line(row: list[Any]) -> bytes:
    if isinstance(row[0] if row else None, float):
        numbers = to_json(row, serialize_unknown=True)  # Several times as fast as str() on each.
        if b'"' not in numbers:
            return numbers[1:-1].replace(b",", b";")
    texts = (str(getattr(cell, "value", cell)) for cell in row)  # An error's value is its text.
    return ";".join(" ".join(text.replace(";", " ").split()) for text in texts).encode(errors="replace")


def _is_plain(data: bytes) -> bool:
    """Whether calamine, which is many times as fast as openpyxl and sees no formats, can be given it."""
    archive = open_archive(data)
    parts = {name: archive.read(name) for name in archive.namelist()}
    strings, styles = (
        b"".join(xml for name, xml in parts.items() if word in name.lower())
        for word in ("sharedstrings", "styles")
    )
    if _UNIT_FORMAT.search(html.unescape(styles.decode(errors="replace"))) or _VAST_COUNT.search(strings):
        return False
    # calamine copies a shared string into each cell that uses it.
    longest = max(map(len, strings.split(b"<si>")))
    return not any(
        _FAR_OR_UNPLACED.search(xml)
        or _CELL_IN_A_NAMESPACE.search(xml)
        or (longest and longest * xml.count(b't="s"') > MAX_FILE_BYTES)
        for xml in parts.values()
        if b"sheetData" in xml
    )


def _plain_sheets(data: bytes) -> Iterator[list[bytes]]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    for sheet in book.sheets_metadata:
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet:
            cells = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            if cells.start:
                margin = b";" * cells.start[1]
                yield [margin + _line(row) for row in cells.iter_rows(preserve_errors=True)]


def _xlsx_sheets(data: bytes) -> Iterator[list[list[str]]]:
    from openpyxl import load_workbook

    open_archive(data)
    book: Any = load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # Other programs write wrong ones.
            yield _within_limits([_text(c.value, c.number_format) for c in row] for row in sheet.iter_rows())


def _xls_sheets(data: bytes) -> Iterator[list[list[str]]]:
    import xlrd

    if not any(stream.encode("utf-16-le") in data for stream in ("Workbook", "WORKBOOK", "Book")):
        raise UnrelatedFileError("it is an Office file, but no workbook. Export the frame's temperatures.")
    book: Any = xlrd.open_workbook(
        file_contents=data, formatting_info=True, on_demand=True, ragged_rows=True, logfile=io.StringIO()
    )
    styles = [getattr(book.format_map.get(style.format_key), "format_str", "") for style in book.xf_list]

    def text(cell: Any) -> str:
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        is_whole = isinstance(cell.value, float) and cell.value.is_integer()
        return _text(int(cell.value) if is_whole else cell.value, styles[cell.xf_index])

    for number in range(book.nsheets):
        if not (sheet := book.sheet_by_index(number)).visibility:
            yield _within_limits(list(map(text, row)) for row in sheet.get_rows())
        book.unload_sheet(number)


def _within_limits(rows: Iterable[list[str]]) -> list[list[str]]:
    kept, width, characters = [], MIN_SIDE, 0
    for row in rows:
        kept.append(row)
        width = max(width, len(row))
        check_size(max(len(kept), MIN_SIDE), width)
        check_bytes(characters := characters + sum(map(len, row)))
    return kept


def _text(value: object, style: str | None) -> str:
    """A cell's format may hold what people see of it: the unit of 75.2 °F, or the zeros of subject 007."""
    if value is None or isinstance(value, str):
        return value or ""
    text, style = str(value), style or ""
    if unit := _UNIT_FORMAT.search(style):
        return text + (f"°{unit[1]}" if unit[1] else unit[0])
    return text if style.strip("0") else text.zfill(len(style))
