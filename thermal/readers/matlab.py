"""The matrices and strings of a MAT-file of level 5, which MATLAB writes up to its option -v7.

SciPy's reader is not used: one wrong byte in a file makes it crash the process.
"""

import struct
import zlib
from collections.abc import Iterator
from itertools import islice

import numpy as np

from .frame import MAX_FILE_BYTES, check_bytes, damaged

MAGIC = b"MATLAB 5.0"

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_STORED = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
    16: "u1",
    17: "u2",
}
"""How an element's numbers are stored, which may be in less room than their class takes."""
_CLASSES = dict(enumerate(["f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], start=6))
_STRUCT, _TEXT = 2, 4
_COMPLEX_OR_LOGICAL = 0x0A00
_MOST_ELEMENTS = 1000
_UTF_16 = {"<": "utf-16-le", ">": "utf-16-be"}

_Element = tuple[int, memoryview]


def variables(data: bytes) -> Iterator[tuple[str, np.ndarray]]:
    """Each real matrix and each string by its name, with those that are fields of a struct."""
    order = "<" if data[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">"
    unpacked = held = 0
    for kind, content in _elements(memoryview(data)[_HEADER_BYTES:], order):
        if kind == _COMPRESSED:
            inflater = zlib.decompressobj()
            inflated = inflater.decompress(content, MAX_FILE_BYTES + 1 - unpacked)
            check_bytes(unpacked := unpacked + len(inflated))
            if not inflater.eof:
                raise damaged("it is damaged or cut short")
            ((kind, content),) = _elements(memoryview(inflated), order)
        if kind != _MATRIX:
            raise damaged("it is damaged")
        for name, stored, dtype in _arrays(content, order, None):
            check_bytes(held := held + stored.size * np.dtype(dtype).itemsize)
            yield name, stored.astype(dtype, copy=False)


def _elements(data: memoryview, order: str) -> Iterator[_Element]:
    """The type and the content of each. One of up to four bytes shares its tag's eight."""
    at = 0
    for _ in range(_MOST_ELEMENTS):
        if at >= len(data):
            return
        kind, size = struct.unpack_from(f"{order}2I", data, at)
        if small := kind >> 16:
            yield kind & 0xFFFF, data[at + 4 : at + 4 + small]
            at += 8
            continue
        if at + 8 + size > len(data):
            raise damaged("it is damaged or cut short")
        yield kind, data[at + 8 : at + 8 + size]
        at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)
    raise damaged(f"it is past the limit of {_MOST_ELEMENTS:,} variables, or damaged")


def _arrays(matrix: memoryview, order: str, field: str | None) -> Iterator[tuple[str, np.ndarray, np.dtype]]:
    """A variable's name, its values as they are stored, and the type that they stand for."""
    if not matrix:
        return
    parts = _elements(matrix, order)
    flags = struct.unpack_from(f"{order}I", next(parts)[1])[0]
    kind = flags & 0xFF
    if flags & _COMPLEX_OR_LOGICAL or kind not in (*_CLASSES, _TEXT, _STRUCT):
        return
    (_, sides), (_, own_name) = islice(parts, 2)
    shape, name = np.frombuffer(sides, f"{order}i4").tolist(), field or _name(own_name)
    if kind == _STRUCT:
        if field is None and shape == [1, 1]:
            yield from _fields(parts, order)
        return
    stored, content = next(parts)
    values = np.frombuffer(content, order + _STORED[stored])
    if kind == _TEXT:
        text = np.array(
            bytes(content[:200]).decode("utf-8" if values.itemsize == 1 else _UTF_16[order], "replace")
        )
        yield name, text, text.dtype
    else:
        yield name, values.reshape(shape, order="F"), np.dtype(_CLASSES[kind])


def _fields(parts: Iterator[_Element], order: str) -> Iterator[tuple[str, np.ndarray, np.dtype]]:
    (_, stated_length), (_, names) = islice(parts, 2)
    (length,) = struct.unpack(f"{order}i", stated_length)
    for number, (_, matrix) in enumerate(parts):
        yield from _arrays(matrix, order, _name(names[number * length : (number + 1) * length]))


def _name(stored: memoryview) -> str:
    return bytes(stored[:64]).split(b"\0")[0].decode("latin-1")
