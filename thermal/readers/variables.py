"""Files of named arrays: NumPy's .npz and MATLAB's .mat. One of the arrays is the image."""

import math
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...support.errors import UnreadableError, UnrelatedFileError, some
from . import matlab
from .arrays import from_array, npy_array, npy_header
from .frame import MIN_SIDE, Frame, Given, Shape
from .tables.remarks import stated_unit

_TEMPERATURES = re.compile(r"temp|therm|celsius|fahrenheit|kelvin|^(?:t|ir)(?:_|$)", re.IGNORECASE)
_UNIT = re.compile(r"(?:temp\w*_)?units?", re.IGNORECASE)
_SLIMMEST = 2
"""The greatest ratio of the sides of a camera's frame."""


def read_npz(archive: zipfile.ZipFile, given: Given) -> Iterator[Frame]:
    arrays = {}
    for name in archive.namelist():
        with archive.open(name) as member:
            if npy_header(member)[2].hasobject:
                continue  # Settings are often kept beside the image as a pickled dict.
        arrays[name.removesuffix(".npy")] = npy_array(archive.read(name))
    return from_array(*_image(arrays, given))


def read_mat(data: bytes, given: Given) -> Iterator[Frame]:
    array, given = _image(dict(matlab.variables(data)), given)
    if array.ndim == 4 and array.shape[2] in (1, 3):
        array = np.moveaxis(array, 3, 0)
    elif array.ndim == 3 and _has_frames_last(array.shape, given.shape):
        array = np.moveaxis(array, 2, 0)
    return from_array(array, given)


def _image(arrays: dict[str, np.ndarray], given: Given) -> tuple[np.ndarray, Given]:
    """The array that is the image, with the unit that its name or another variable states."""
    names = [name for name, array in arrays.items() if _could_be_image(array, given.shape)]
    if not names:
        raise UnrelatedFileError(
            "none of its variables is a plain matrix of numbers. Save the temperatures as one."
        )
    chosen = names if len(names) == 1 else list(filter(_TEMPERATURES.search, names))
    if len(chosen) != 1:
        raise UnreadableError(
            f"several of its variables could be the image: {some([repr(name[:30]) for name in names])}. "
            "Save one alone, or name it temperatures."
        )
    remarks = [chosen[0].replace("_", " ")] + [
        f"unit: {array.item()}"[:100]
        for name, array in arrays.items()
        if _UNIT.fullmatch(name) and array.dtype.kind == "U" and array.size == 1
    ]
    return arrays[chosen[0]], replace(given, units=stated_unit(remarks, given.units))


def _could_be_image(array: np.ndarray, shape: Shape | None) -> bool:
    is_flat_frame = shape is not None and math.prod(shape) in array.shape
    return array.dtype.kind in "fiu" and (is_flat_frame or sum(side >= MIN_SIDE for side in array.shape) >= 2)


def _has_frames_last(sides: tuple[int, ...], shape: Shape | None) -> bool:
    """That is MATLAB's habit, but a file that Python wrote has them first."""
    if shape in (sides[:2], sides[1:]):
        return shape == sides[:2]
    leading, trailing = (
        min(pair) >= MIN_SIDE and max(pair) <= _SLIMMEST * min(pair) for pair in (sides[:2], sides[1:])
    )
    return sides[2] not in (3, 4) and sides[0] >= MIN_SIDE and (leading or not trailing)
