"""Rows of text to numbers, all cells at once.

Parsing is most of the cost of reading a matrix. So the first eight characters of each cell are loaded as one
64-bit word, and NumPy turns all words into numbers with a few shifts and products, outside the GIL. That is
seven digits and a point, about what float32 holds. Later digits are checked, and dropped.
"""

import re

import cv2
import numpy as np
from numpy.typing import NDArray

from ....support.errors import UnreadableError

NO_VALUE = frozenset(b"nan NaN NAN Nan NA N/A n/a #N/A #NV null NULL inf Inf INF -".split())
"""Words for a missing reading, which may follow a sign. A cell without digits is one too."""

_CELL = re.compile(
    rb"[-+]?(?:(?:\d{1,8}|\d{0,7}[.,]\d*)(?:[eE][-+]?\d{1,4})?|%b|)" % b"|".join(map(re.escape, NO_VALUE))
)
_ZEROS = np.uint64(int.from_bytes(b"0" * 8))
_NO_VALUE_WORDS = np.array([int.from_bytes(w.rjust(8, b"0"), "little") for w in NO_VALUE], np.uint64) ^ _ZEROS
# For no point, and for one in each place of the word; padded to the length that OpenCV looks up in.
_DIVISORS = np.resize(np.array([1, *10 ** np.arange(7, -1, -1)], dtype=np.float32), 256)
_MAX_EXPONENT = 99
_POWERS = 10.0 ** np.arange(-_MAX_EXPONENT, _MAX_EXPONENT + 1)
# Small enough for the processor's cache, and to bound the memory that a huge file takes.
_BATCH_BYTES = 2**18

_Places = NDArray[np.intp]


def parse_rows(rows: list[bytes], separator: bytes, columns: int) -> tuple[NDArray[np.float32], _Places]:
    """Every cell's value, or NaN, and how many cells each row has, which should be about `columns`."""
    step = max(1, _BATCH_BYTES * len(rows) // (sum(map(len, rows)) + len(rows)))
    values, widths = [], []
    for first in range(0, len(rows), step):
        batch = rows[first : first + step]
        text = separator.join([b"", *batch, b"0" * 8])  # The padding lets the last cell fill a word.
        parsed = _cells(text, separator)
        if parsed is None:
            raise _bad_cell(batch, first, separator)
        row_ends = np.cumsum([len(row) + 1 for row in batch])
        values.append(parsed[0])
        widths.append(np.diff(parsed[1].searchsorted(row_ends, side="right"), prepend=0))
        if widths[-1].max() > 2 * columns:
            break  # Such a row is refused, and what follows may be far too much to hold.
    return np.concatenate(values), np.concatenate(widths)


def split(line: bytes, separator: bytes, most: int = -1) -> list[bytes]:
    """A run of spaces is one separator. Two of any other have an empty cell between them."""
    return line.split(None if separator == b" " else separator, most)


def _cells(text: bytes, separator: bytes) -> tuple[NDArray[np.float32], _Places] | None:
    """Each cell's value and where it ends, or None if one is not a number."""
    chars = np.frombuffer(text, np.uint8)[:-8]
    gaps = chars == separator[0]
    scientific = b"e" in text or b"E" in text
    if scientific:  # An exponent is parsed as a cell of its own.
        gaps |= (chars | 0x20) == ord("e")
    count, pitch = np.count_nonzero(gaps), text.find(separator, 1)
    if pitch > 1 and count == len(gaps[::pitch]) and gaps[::pitch].all():  # All cells are of one width.
        starts, ends = np.arange(1, len(chars), pitch), np.arange(pitch, len(chars), pitch)
    elif separator == b" " and (gaps[1:] & gaps[:-1]).any():
        edges = np.flatnonzero(gaps[1:] != gaps[:-1]) + 1
        starts, ends = edges[::2], edges[1::2]
    else:
        edges = np.flatnonzero(gaps)
        starts, ends = edges[:-1] + 1, edges[1:]
    others = np.count_nonzero(chars - ord("0") > 9) - count
    values = _decimals(text, starts, ends, int(others))
    if values is None:
        return None
    if not scientific:
        return values, ends
    is_exponent = chars.take(starts - 1) != separator[0]
    exponents, cells = np.flatnonzero(is_exponent), np.flatnonzero(~is_exponent)
    mantissas, powers = values.take(exponents - 1), values.take(exponents)
    if (
        len(exponents) != count - np.count_nonzero(chars == separator[0])
        or (chars.take(ends.take(exponents)) != separator[0]).any()
        or (chars.take(starts.take(exponents) - 2) == separator[0]).any()
        or np.isnan(mantissas).any()
        or (powers != np.rint(powers)).any()
    ):
        return None
    with np.errstate(over="ignore"):
        values[exponents - 1] = mantissas * _POWERS.take(powers.astype(np.intp) + _MAX_EXPONENT, mode="clip")
    return values.take(cells), ends.take(cells)


def _decimals(text: bytes, starts: _Places, ends: _Places, others: int) -> NDArray[np.float32] | None:
    """The cells' values, if signs, points and `NO_VALUE` explain all `others`: the characters but digits."""
    signs = None
    if b"-" in text or b"+" in text:
        first = np.frombuffer(text, np.uint8).take(starts)
        signs = (first == ord("-")).view(np.int8) * np.int8(-2) + np.int8(1)
        signed = (first == ord("-")) | (first == ord("+"))
        starts = starts + signed
        others -= int(np.count_nonzero(signed))
    lengths = ends - starts
    longest = lengths.max(initial=0)
    kept = (np.minimum(lengths, 8) if longest > 8 else lengths).astype(np.uint8)

    # The first character is the lowest byte. The shift drops what follows the cell, and adds leading zeros.
    windows = np.ndarray(len(text) - 7, "<u8", text, strides=1)
    if len(starts) and ends[-1] + 1 - starts[0] == len(starts) * (longest + 1) and lengths.min() == longest:
        words = windows[starts[0] : starts[-1] + 1 : longest + 1].copy()  # Ten times as fast as a gather.
    else:
        words = windows[starts]
    words ^= _ZEROS
    words <<= 64 - 8 * kept
    points = ((words.view(np.uint8) | 2) == ord(".") ^ ord("0")).view(np.uint64)  # A comma too.
    count = np.bitwise_count(points)
    missing = kept == count
    others -= int(np.count_nonzero(count))
    if others:
        worded = np.isin(words, _NO_VALUE_WORDS) & (np.frombuffer(text, np.uint8).take(starts) != ord("0"))
        others -= lengths[worded].sum()
        missing |= worded
    if others or count.max(initial=0) > 1 or (longest > 8 and not count[lengths > 8].all()):
        return None

    # Close the gap that the point leaves, by moving up the digits before it.
    before = points - count
    divisors = cv2.LUT(((np.bitwise_count(before) // 8) + count)[None], _DIVISORS)
    points *= 0xFF
    words &= np.invert(points, out=points)
    before &= words
    before *= 0xFF  # Adding 255 times a part moves it up by a byte.
    words += before

    # Each product joins neighbours: digits to pairs, pairs to fours, fours to the whole.
    for dtype, bits, base in ((np.uint16, 8, 10), (np.uint32, 16, 100), (np.uint64, 32, 10_000)):
        lanes = words.view(dtype)
        lanes *= dtype((base << bits) + 1)
        lanes >>= bits
    values = words.view(np.int64).astype(np.float32)
    values /= np.ravel(divisors)
    if signs is not None:
        values *= signs
    if missing.any():
        values[missing] = np.nan
    return values


def _bad_cell(rows: list[bytes], first: int, separator: bytes) -> UnreadableError:
    where = "one of its cells is"
    for r, row in enumerate(rows, first + 1):
        cells = enumerate(split(row, separator), 1)
        if bad := next(((c, cell) for c, cell in cells if not _CELL.fullmatch(cell)), None):
            where = f"row {r}, column {bad[0]} holds {bad[1][:20].decode(errors='replace')!r},"
            break
    return UnreadableError(f"{where} not a number. Mend it, or export the file again.")
