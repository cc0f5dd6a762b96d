"""Find the matrix in a text file: its separator, the lines above and below it, and the unit it states."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import pairwise

from ..errors import PaletteAuditError, UnreadableError, UnrelatedFileError
from ..units import Unit, parse_unit
from .frame import MIN_SIDE

NO_VALUE = ["", "nan", "NaN", "NAN", "-nan", "NA", "N/A", "n/a", "#N/A", "null", "NULL"]

_DIGITS = rb"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
_SUFFIX = "(?: |\u00a0)?(?:(?:°|º) ?[CFK]|[CFK]|℃|℉)".encode()
_NUMBER = re.compile(rb'[ "]*(?:\xe2\x88\x92)?' + _DIGITS + rb"(" + _SUFFIX + rb')?[ "]*')
_EMPTY = frozenset(word.encode() for word in NO_VALUE)
_FILLER = b' \t,;|"\x1a'

_UNIT_WORD = (
    r"(?:°|º|deg(?:rees?)?\.?)?\s*(?:[cm]?K|C|F|celsius|fahrenheit|(?:centi|milli)?kelvin|0[.,]\d+\s*K)"
)
_UNIT_KEY = re.compile(
    r'\W*(?:temp\w*[ _.]?)?(?:units?|einheit|unité|unidade?)\b[\s"]*[=:,;\t][\s",;]*(.*)', re.I
)
_UNIT_ALONE = re.compile(rf"(?:^|[(\[]|\bin\s)\s*({_UNIT_WORD})\s*(?:$|[)\]])", re.I)
# Settings such as "Reflected temperature (°C)" describe something else than the matrix.
_SETTING = re.compile(r"refl|atm|amb|air|room|optic|window|min|max|range|scale", re.I)
_NOT_TEMPERATURE = re.compile(r"count|signal|\bDL\b|radiance|amplitude|phase|differen|\braw\b", re.I)


@dataclass(frozen=True)
class Layout:
    """Where the numbers are and how they are written."""

    separator: bytes
    suffix: bytes
    """The unit after each number, as it is written."""
    header: list[str]
    rows: list[bytes]

    @property
    def columns(self) -> int:
        return len(cells(self.rows[len(self.rows) // 2], self.separator))


def cells(line: bytes, separator: bytes) -> list[bytes]:
    return line.split() if separator == b" " else line.split(separator)


def is_number(cell: bytes) -> bool:
    return len(cell) < 64 and _NUMBER.fullmatch(cell) is not None


def is_value(cell: bytes) -> bool:
    """A number, or one of the ways to write that there is none."""
    return is_number(cell) or cell.strip(b' "') in _EMPTY


def find_layout(lines: list[bytes]) -> Layout:
    """Judge from a few lines; the parser then holds every line to the result."""
    lines = lines[: _last(lines) + 1]
    sample = max((lines[len(lines) * tenth // 10] for tenth in (3, 5, 7, 9)), key=len) if lines else b""
    if sample.count(b'",') >= MIN_SIDE - 1 and re.search(rb'"[^",]*\d,\d[^",]*"', sample):
        # The commas between quoted cells separate; those inside are decimal.
        lines = [_unquote(line) for line in lines]
        sample = _unquote(sample)
    separator = _separator(sample)
    sampled = cells(sample[:4000], separator)
    numbers = [cell for cell in sampled[:-1] or sampled if is_number(cell)]
    if separator == b" " and (spaced := re.search(rb"\d(" + _SUFFIX + rb")\s", sample[:200])):
        suffix = spaced[1]
    else:
        suffix = (numbers and _NUMBER.fullmatch(numbers[-1])[1]) or b""  # type: ignore[index]
    if len(numbers) < 2 or sum(map(is_value, sampled)) < 0.45 * len(sampled):
        raise UnrelatedFileError("it holds no matrix of numbers. Export the frame's temperatures.")
    if suffix:
        lines = [line.replace(suffix, b"") if line.count(suffix) >= 4 else line for line in lines]
        sample = sample.replace(suffix, b"")
    width = len(cells(sample, separator))

    def in_matrix(line: bytes) -> bool:
        found = cells(line, separator)
        head = found[:24]
        filled = [cell for cell in head if cell.strip(b' "')]
        if len(found) < width / 2 or sum(map(is_value, filled)) < 0.7 * len(filled):
            return False
        # A title that a spreadsheet padded to the matrix's width has a word first, and next to nothing after.
        return not filled or is_value(filled[0]) or len(filled) > len(head) / 2

    first = next((n for n, line in enumerate(lines) if line.strip(_FILLER) and in_matrix(line)), None)
    if first is None or (width < MIN_SIDE and len(numbers) < len(sampled) - 1):
        raise UnrelatedFileError("it holds no matrix of numbers. Export the frame's temperatures.")
    end = len(lines)
    # A last line that starts with a number is a row, however short: the file may have been cut there.
    while not (in_matrix(last := lines[end - 1]) and last.strip(_FILLER)) and not re.match(rb"\W*\d", last):
        end -= 1
    masked_by_blanks = separator * 4 in sample
    if masked_by_blanks:  # Rows of nothing but background belong to the frame.
        end = len(lines)
    header = [line.decode(errors="replace") for line in lines[:first]]
    return Layout(separator, suffix, header, _rows(lines[first:end], masked_by_blanks))


def stated_unit(layout: Layout) -> Unit | None:
    """The unit in the cells or the header. A file that says it holds something else is refused."""
    if layout.suffix:
        return parse_unit(layout.suffix.decode())
    found: set[Unit] = set()
    for line in layout.header:
        line = line[:400].strip(_FILLER.decode())
        line = unicodedata.normalize("NFKC", line.replace("º", "°"))
        if (content := re.match(r"content\W+(.*)", line, re.I)) and _NOT_TEMPERATURE.search(content[1]):
            raise _not_temperatures(content[1])
        if key := _UNIT_KEY.match(line):
            if word := _UNIT_ALONE.search(key[1]):
                found.add(parse_unit(word[1]))
            elif _NOT_TEMPERATURE.search(key[1]):
                raise _not_temperatures(key[1])
        elif not _SETTING.search(line):
            words = (_UNIT_ALONE.search(part.strip(' "#')) for part in re.split(r"[,;\t]", line))
            # A bare letter may as well be a patient's sex or a column's name.
            hints = [w[1] for w in words if w and (len(w[1].strip()) > 1 or "temp" in w.string.lower())]
            found.update(_known_units(hints))
    if len(found) > 1:
        names = " and ".join(sorted(unit.name for unit in found))
        raise UnreadableError(f"its header states two units, {names}. Remove the wrong one.")
    return found.pop() if found else None


def stated_size(layout: Layout) -> tuple[int, int] | None:
    """Rows and columns, where the header gives them."""
    text = "\n".join(layout.header)
    rows, columns = (re.search(rf"^Image{side}=(\d{{1,6}})\s*$", text, re.M) for side in ("Height", "Width"))
    return (int(rows[1]), int(columns[1])) if rows and columns else None


def _known_units(words: list[str]) -> list[Unit]:
    try:
        return [parse_unit(word) for word in words]
    except PaletteAuditError:
        return []


def _not_temperatures(what: str) -> UnreadableError:
    return UnreadableError(
        f"its header says that it holds {what.lower()[:40]!r}, not temperatures. "
        "Export temperatures; no --units can convert these values."
    )


def _last(lines: list[bytes]) -> int:
    return next((n for n in reversed(range(len(lines))) if lines[n].strip(b" \x1a")), -1)


def _unquote(line: bytes) -> bytes:
    if line.count(b'"') == 2 * line.count(b'","') + 2 and line.startswith(b'"') and line.endswith(b'"'):
        return line.replace(b'","', b";")
    parts = line.split(b'"')
    parts[::2] = [part.replace(b",", b";") for part in parts[::2]]
    return b"".join(parts)


def _separator(sample: bytes) -> bytes:
    for separator in (b";", b"\t", b"|"):
        if separator in sample.strip():
            return separator
    words = re.sub(_SUFFIX, b"", sample[:400]).split()[1:-1]
    spaced = sum(is_number(word) and not word.endswith(b",") and not word.startswith(b",") for word in words)
    return b" " if b"," not in sample or spaced > len(words) / 2 else b","


def _rows(lines: list[bytes], keep_blank_cells: bool) -> list[bytes]:
    """Without empty lines, unless they part the file into several frames."""
    filler = b" " if keep_blank_cells else _FILLER
    gaps = [n for n, line in enumerate(lines) if not line[:40].strip(filler) and not line.strip(filler)]
    if not gaps:
        return lines
    heights = [
        after - before - 1 for before, after in pairwise([-1, *gaps, len(lines)]) if after > before + 1
    ]
    if len(heights) > 1 and len(set(heights)) == 1 and heights[0] >= 2 * MIN_SIDE:
        raise UnreadableError(
            f"empty lines part it into {len(heights)} matrices. Save each frame as a file of its own."
        )
    return [line for line in lines if line.strip(filler)]
