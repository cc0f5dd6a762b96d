"""Labels files, as people type them and spreadsheets save them."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

from ...support.errors import PaletteAuditError, brief
from ...support.text import csv_text, decode, folded, unguarded
from ..readers import SUFFIXES
from ..readers.tables import workbook

MAX_LABELS_BYTES = 64 * 2**20

_HEADINGS = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image", "imagefile", "imagename"),
    "label": ("label", "labels", "class", "diagnosis"),
    "subject": ("subject", "subjectid", "patient", "patientid", "participant", "participantid"),
    "mask": ("mask", "maskpath", "maskfile"),
}


@dataclass(frozen=True)
class Row:
    """One line of a labels file. A cell that is empty or absent is an empty string."""

    line: int
    path: str
    label: str
    subject: str
    mask: str
    others: dict[str, str]
    """The cells of its other columns, by their headings."""


def read_labels(file: Path, required: tuple[str, ...]) -> list[Row]:
    """The rows below the first line that names every `required` column."""
    try:
        if file.stat().st_size > MAX_LABELS_BYTES:
            raise PaletteAuditError(f"{file} is past the limit of 64 MB for a labels file. Split it.")
        data = file.read_bytes()
    except OSError as error:
        raise PaletteAuditError(f"{file} cannot be opened ({brief(error)}). Check its path.") from error
    text = _first_sheet(file, data) if data.startswith(workbook.MAGIC) else decode(data)
    for delimiter in ",;\t| ":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        try:
            for cells in reader:
                keys = _keys(cells)
                columns = _columns(keys)
                if all(name in columns for name in required):
                    if twice := [name for name, at in columns.items() if keys.count(keys[at]) > 1]:
                        raise PaletteAuditError(f"{file} has two columns named {twice[0]}. Remove one.")
                    table = _Table(file, delimiter, cells, columns)
                    lines = ((reader.line_num, row) for row in reader if "".join(row).strip())
                    return [table.row(number, row) for number, row in lines if not _remark(row)]
                if reader.line_num > 50:
                    break
        except csv.Error as error:
            raise PaletteAuditError(f"{file}, line {reader.line_num}: {error}. Save it as CSV.") from error
    raise PaletteAuditError(f"{file} has no line that names the columns {', '.join(required)}. Add it.")


def class_key(label: str) -> str:
    """What makes two labels one class, or two subjects one. A spreadsheet may turn 1 into 1.0."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", folded(label))


def likely_subject(subject: str) -> tuple[str, ...]:
    """What two files' spellings of one subject share, even after zeros and punctuation were dropped."""
    parts = re.findall(r"\d+|[^\W\d_]+", class_key(subject))
    return tuple(part.lstrip("0") for part in parts) or (subject,)


def _first_sheet(file: Path, data: bytes) -> str:
    try:
        return csv_text([], next(workbook.sheets(data))).lstrip("\r\n")
    except Exception as error:
        raise PaletteAuditError(f"{file} is no workbook that we can read. Save it as CSV.") from error


def _keys(cells: list[str]) -> list[str]:
    return [re.sub(r"[\W_]+", "", folded(cell)) for cell in cells]


def _columns(keys: list[str]) -> dict[str, int]:
    places = {name: [keys.index(w) for w in words if w in keys] for name, words in _HEADINGS.items()}
    return {name: found[0] for name, found in places.items() if found}


def _remark(cells: list[str]) -> bool:
    return cells[0].startswith(("#", "```")) and not "".join(cells[1:]).strip()


@dataclass(frozen=True)
class _Table:
    file: Path
    delimiter: str
    headings: list[str]
    columns: dict[str, int]
    """Where each of `_HEADINGS` stands."""

    def row(self, line: int, cells: list[str]) -> Row:
        if "".join(cells[len(self.headings) :]).strip():
            raise PaletteAuditError(
                f"{self.file}, line {line} has more cells than the header. "
                "Put quotes round a name with a separator."
            )
        if any(self._is_a_row(text) for cell in cells for text in cell.split("\n")[1:]):
            raise PaletteAuditError(
                f"{self.file} has a quote that is not closed, at or above line {line}. Close it."
            )
        texts = [_one_line(cell) for cell in cells] + [""] * len(self.headings)
        path, label, subject, mask = (texts[self.columns.get(name, -1)] for name in _HEADINGS)
        others = {
            _one_line(heading): texts[at]
            for at, heading in enumerate(self.headings)
            if heading.strip() and at not in self.columns.values()
        }
        return Row(line, path.replace("\\", "/"), label, subject, mask.replace("\\", "/"), others)

    def _is_a_row(self, text: str) -> bool:
        """Whether a further line of a cell is really a row, which a stray quote has swallowed."""
        cells = text.split(self.delimiter)
        if "path" in self.columns:
            return len(cells) > 1 and any(Path(cell.strip(' "')).suffix.lower() in SUFFIXES for cell in cells)
        return bool(text) and len(cells) == len(self.headings)


def _one_line(cell: str) -> str:
    """Fixed-width exports pad a cell with NULs."""
    return unguarded(re.sub(r"\s*\n\s*", " ", cell.strip("\0").strip()))
