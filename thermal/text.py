"""Text to and from the files that people and spreadsheets write."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from charset_normalizer import from_bytes

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
_FORMULA = r"(?=\s*[=+\-@]|[\t\r])"


def decode(data: bytes) -> str:
    return str(from_bytes(data, steps=1, threshold=1.0, cp_isolation=_ENCODINGS).best() or "")


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""
    file = io.StringIO()
    guarded = (
        [re.sub(f"^{_FORMULA}", "'", c) if isinstance(c, str) else c for c in row] for row in (header, *rows)
    )
    csv.writer(file).writerows(guarded)
    return file.getvalue()


def unguarded(cell: str) -> str:
    """A cell of `csv_text` as it was."""
    return re.sub(f"^'{_FORMULA}", "", cell)


def printable(text: str) -> str:
    """With control characters spelled out, so that a file's name cannot steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
