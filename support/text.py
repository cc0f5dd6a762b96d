"""Text to and from the files that people and spreadsheets write."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence

_FORMULA = r"(?=\s*[=+\-@]|[\t\r])"
# A matrix has too few letters to choose among more: given every encoding, the detector takes °F for Thai.
_ENCODINGS = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "gb18030",
    "cp932",
)


def decode(data: bytes) -> str:
    """Unicode in any of its encodings, or Windows' Western, Simplified Chinese or Japanese one."""
    import chardet

    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)
    return data.decode(found["encoding"] or "utf-8", errors="replace")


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


def display_path(path: str | os.PathLike[str]) -> str:
    """A path as valid text, whatever bytes its name holds."""
    return os.fsencode(path).decode(errors="replace")


def folded(text: str) -> str:
    """What two spellings of a name have in common, whatever their case, accents' encoding and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def in_words(names: Iterable[str]) -> str:
    """As in `a, b and c`."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
