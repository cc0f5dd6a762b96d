"""Find the matrices in lines of text: the separator, the rows, and the remarks around them."""

import re
from bisect import bisect
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, groupby, islice, pairwise

import numpy as np

from ....support.errors import UnreadableError, UnrelatedFileError
from ...units import Unit, parse_unit
from ..frame import MIN_SIDE
from .numbers import NO_VALUE, split

_SUFFIX = "(?: |\u00a0)?(?:(?:°|º) ?[CFK]|[CFK]|℃|℉)".encode()
_NUMBER = re.compile(rb'[ "]*[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?(%b)?[ "]*' % _SUFFIX)
_UNKNOWN_SUFFIX = re.compile(rb"\d ?([A-Za-z\x80-\xff]{1,12}+)(?:[ \t,;|\"]++-?[\d.,]++ ?\1){7}")
_FILLER = b' \t,;|"'
_COMMENT = re.compile(rb"#[\s\d]")  # Not #DIV/0!, which stands where a number should.
_WORD = re.compile(rb'["# ]*[A-Za-z\x80-\xff]')
_FRAME_TITLE = re.compile(rb'["# ]*(?:frame|time|(?:[^\d,;\t|]{2,30})\d)', re.IGNORECASE)
_GLANCE = 12
"""Cells that are enough to tell what a line is. The parser checks all the others."""
_MOST_REMARKS = 2000


@dataclass(frozen=True)
class Cells:
    """Lines, and how they are parted into cells."""

    lines: list[bytes]
    sample: bytes
    """One of them that is a row, if any is."""
    separator: bytes
    unit: Unit | None
    """The one that stood after each number, and was taken out of the lines."""


@dataclass(frozen=True)
class Layout:
    """Where the numbers are."""

    separator: bytes
    columns: int
    remarks: list[str]
    """The lines above and below the matrix."""
    frames: list[list[bytes]]
    """The rows of each."""
    masked: bool
    """Whether empty cells are the background, and not a spreadsheet's margin."""


def is_number(cell: bytes) -> bool:
    return len(cell) < 64 and _NUMBER.fullmatch(cell) is not None


def is_value(cell: bytes) -> bool:
    """A number, or one of the ways to write that there is none."""
    word = cell.strip(b' "').lstrip(b"+-")
    return not word or word in NO_VALUE or is_number(cell)


def find_cells(lines: list[bytes]) -> Cells:
    sample = _sample(lines)
    if b'",' in sample and re.search(rb'"-?\d+,\d[^",]*",', sample[:20_000]):
        lines, sample = [_unquote(line) for line in lines], _unquote(sample)
    separator = _separator(sample)
    if separator == b" ":
        lines, sample = [line.replace(b"\t", b" ") for line in lines], sample.replace(b"\t", b" ")
    suffixes = re.findall(rb"\d(%b)(?![A-Za-z\d])" % _SUFFIX, sample.strip(_FILLER)[:200])
    suffix = suffixes[-1] if len(suffixes) >= 4 else b""
    if suffix:
        unit = suffix.replace(b" ", b"") if separator == b" " else suffix + b" "
        lines, sample = [line.translate(None, unit) for line in lines], sample.translate(None, unit)
    return Cells(lines, sample, separator, parse_unit(suffix.decode()) if suffix else None)


def as_remark(line: bytes) -> str:
    return line[:300].strip(_FILLER).decode(errors="replace")


def find_layout(cells: Cells) -> Layout:
    lines, sample, separator = cells.lines, cells.sample, cells.separator
    columns = _columns(lines, sample, separator)
    first, end = _extent(lines, separator, columns)
    _refuse_table(lines[:first], lines[first], separator, columns)
    masked = _is_masked(lines[first:end], separator)
    if masked:  # Rows of nothing but background belong to the frame.
        while first and _is_blank(lines[first - 1]) and separator in lines[first - 1]:
            first -= 1
        while end < len(lines) and _is_blank(lines[end]) and separator in lines[end]:
            end += 1
    around = (*lines[:first], lines[first].partition(separator)[0], *lines[end:])
    frames = _frames(lines[first:end], separator, columns, masked)
    return Layout(separator, columns, list(map(as_remark, around)), frames, masked)


def _no_matrix(what: str = "it holds no matrix of numbers") -> UnrelatedFileError:
    return UnrelatedFileError(f"{what}. Export the frame's temperatures, one row of pixels a line.")


def _sample(lines: list[bytes]) -> bytes:
    """A line that is a row if any is: most of a file's bytes are in its rows."""
    ends = list(accumulate(map(len, lines)))
    if not ends or not ends[-1]:
        raise _no_matrix()
    spread = [lines[bisect(ends, ends[-1] * part // 16)] for part in (3, 6, 8, 10, 13, 15)]
    return max(spread, key=lambda line: len(line) - len(line.translate(None, b"0123456789")))


def _unquote(line: bytes) -> bytes:
    """Commas between quoted cells separate, and become semicolons. Those inside are decimal."""
    chars = np.frombuffer(line, np.uint8)
    between = (chars == ord(",")) & ~np.logical_xor.accumulate(chars == ord('"'))
    return (chars + between * np.uint8(ord(";") - ord(","))).tobytes()


def _separator(sample: bytes) -> bytes:
    for separator in (b";", b"\t", b"|"):
        if sample.count(separator) >= 4:
            return separator
    words = re.sub(_SUFFIX, b"", sample[:400]).split()[1:-1]
    spaced = sum(is_number(word) and not word.endswith(b",") and not word.startswith(b",") for word in words)
    return b" " if b"," not in sample or spaced > len(words) / 2 else b","


def _columns(lines: list[bytes], sample: bytes, separator: bytes) -> int:
    """The sample's width, unless it is one overlong row between two that agree."""
    at = lines.index(sample)
    above, own, below = (len(split(lines[n % len(lines)], separator)) for n in (at - 1, at, at + 1))
    return above if above == below >= MIN_SIDE else own


def _is_blank(line: bytes) -> bool:
    return not line[:1].isdigit() and not line.lstrip(_FILLER)


def _filled(line: bytes, separator: bytes) -> list[bytes]:
    """The first few cells that hold anything."""
    cells = re.finditer(rb'[^%b" ][^%b]*' % (separator, separator), line)
    return [cell[0] for cell in islice(cells, _GLANCE)]


def _is_row(line: bytes, separator: bytes, columns: int) -> bool:
    filled = _filled(line, separator)
    if not filled or len(split(line, separator, columns // 2)) <= columns // 2:
        return False
    if _COMMENT.match(line):
        return False
    if not is_value(filled[0]):
        # A row's name, or a key and its value on a line that a spreadsheet padded to the matrix's width.
        return len(filled) >= MIN_SIDE - 1 and sum(map(is_value, filled[1:])) >= 0.7 * (len(filled) - 1)
    return sum(map(is_value, filled)) >= 0.7 * len(filled)


def _starts_as_row(line: bytes, separator: bytes) -> bool:
    """However short it is: a row that was cut must not pass for a remark."""
    filled = _filled(line, separator)
    return any(map(is_number, filled)) and all(map(is_value, filled[:2]))


def _extent(lines: list[bytes], separator: bytes, columns: int) -> tuple[int, int]:
    """The first row, and the line after the last."""
    places = range(len(lines))
    first, last = (
        next((n for n in order[:_MOST_REMARKS] if _is_row(lines[n], separator, columns)), None)
        for order in (places, places[::-1])
    )
    if first is None or last is None:
        if marked := _UNKNOWN_SUFFIX.search(lines[len(lines) // 2][:400]):
            raise UnreadableError(
                f"its numbers end in {marked[1].decode(errors='replace')!r}, which is no unit that we know. "
                "Export them in °C, or with no unit."
            )
        if re.search(rb"(?:\d++[.,]\d++\D{1,8}+){16}", lines[len(lines) // 2][:400]):
            raise UnreadableError(
                "its rows of numbers are damaged, or in a layout that we do not know. Save it as CSV."
            )
        raise _no_matrix()
    if separator != b" " and not _is_masked(lines[first : last + 1], separator):
        # A few numbers on a padded line are a remark, such as the frame's size.
        while first < last and len(_filled(lines[first], separator)) < min(4, columns // 2):
            first += 1
        while first < last and not _is_row(lines[first], separator, columns):
            first += 1
    if first and _starts_as_row(above := lines[first - 1], separator):
        first -= len(_filled(above, separator)) >= MIN_SIDE
    named = not is_value(split(lines[last], separator, 1)[0])
    while last + 1 < len(lines) and _starts_as_row(lines[last + 1].split(separator, named)[-1], separator):
        last += 1
    return first, last + 1


def _refuse_table(above: list[bytes], first_row: bytes, separator: bytes, columns: int) -> None:
    """A list of patients or of readings is no image, even if all its cells are numbers."""
    heading = next((line for line in reversed(above) if not _is_blank(line)), b"")
    cells = split(heading, separator)
    names = {name for cell in cells if len(name := re.sub(rb"[\W\d_]", b"", cell)) > 2}
    if columns < MIN_SIDE and (heading or not _starts_as_row(first_row, separator)):
        raise _no_matrix()
    if len(names) >= 3 and abs(len(cells) - columns) <= 1 and all(cells[1:-1]) and separator != b" ":
        raise _no_matrix("it is a table with named columns, not an image")


def _is_masked(lines: list[bytes], separator: bytes) -> bool:
    """A margin leaves as many cells empty in every row. A subject's outline does not."""
    if separator == b" ":
        return False
    rows = [line.translate(None, b' "') for line in lines[:: len(lines) // 16 + 1] if not _is_blank(line)]
    empty = sorted(row.split(separator).count(b"") if separator * 2 in row else 0 for row in rows)
    return len(empty) > 2 and empty[-2] - empty[1] > 2


def _frames(lines: list[bytes], separator: bytes, columns: int, masked: bool) -> list[list[bytes]]:
    """Without empty lines, and parted where a title or a name in the first column starts another frame."""
    kept = [bool(line) if masked else not _is_blank(line) for line in lines]
    heights = [len(list(run)) for is_kept, run in groupby(kept) if is_kept]
    rows = [line for line, is_kept in zip(lines, kept, strict=True) if is_kept]
    worded = [n for n, row in enumerate(rows) if _WORD.match(row)]
    # Frames are numbered or timed. A stray word in the middle of a matrix starts none.
    if len(worded) <= len(rows) / 2 and any(_FRAME_TITLE.match(rows[n]) for n in worded):
        worded = [n for n in worded if not is_value(split(rows[n], separator, 1)[0])]
        titles = {n for n in worded if not _is_row(rows[n], separator, columns)}
        parts = [
            [rows[n] for n in range(start, end) if n not in titles]
            for start, end in pairwise([0, *worded, len(rows)])
        ]
        frames = [part for part in parts if part]
        usual, agreeing = Counter(map(len, frames)).most_common(1)[0] if frames else (0, 0)
        if usual >= MIN_SIDE and agreeing > max(1, len(frames) / 2):
            return frames
    if len(heights) > 1 and len(set(heights)) == 1 and heights[0] >= 2 * MIN_SIDE:
        raise UnreadableError(
            f"empty lines part it into {len(heights)} matrices, which may or may not be frames. "
            "Remove them, or save each frame as a file of its own."
        )
    return [rows]
