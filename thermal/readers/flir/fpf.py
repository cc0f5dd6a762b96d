"""FLIR's Public Format (.fpf): a header, then temperatures in kelvin."""

import struct
from collections.abc import Iterator

import numpy as np

from ....support.errors import UnreadableError
from ...units import KELVIN, to_celsius
from ..frame import Frame, Given, check_size, damaged

_TEMPERATURE_IMAGE = 0
_FLOAT_FORMATS = {2: "f4", 3: "f8"}
_INTEGER_FORMATS = {0: "i2", 1: "i4"}


def read_fpf(data: bytes, given: Given) -> Iterator[Frame]:
    order = "<" if any(data[32:34]) else ">"  # The version is a small number.
    offset, kind, pixel_format, columns, rows = struct.unpack_from(f"{order}I4H", data, 36)
    check_size(rows, columns)
    if kind != _TEMPERATURE_IMAGE:
        raise UnreadableError("it holds signals or differences, not temperatures. Export temperatures.")
    if pixel_format not in _FLOAT_FORMATS | _INTEGER_FORMATS:
        raise damaged("its header is damaged")
    dtype = np.dtype(order + (_FLOAT_FORMATS | _INTEGER_FORMATS)[pixel_format])
    if offset + rows * columns * dtype.itemsize != len(data):
        raise damaged("it is cut short, or not of the size that it declares")
    values = np.frombuffer(data, dtype, offset=offset).reshape(rows, columns)
    yield Frame(to_celsius(values, KELVIN if pixel_format in _FLOAT_FORMATS else given.units))
