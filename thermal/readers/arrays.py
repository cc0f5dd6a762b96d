"""Arrays of numbers, in memory and in .npy files."""

import io
import math
from collections.abc import Iterator
from functools import partial
from typing import IO

import numpy as np
from numpy.lib import format as npy
from PIL import Image

from ...support.errors import UnreadableError
from ..units import Unit
from . import pictures, sensors
from .frame import Frame, Given, Shape, check_size, damaged, each_frame

_CHANNELS = (3, 4)


def from_array(array: np.ndarray, given: Given) -> Iterator[Frame]:
    """uint8 is a picture, grey or RGB(A). Other numbers are temperatures. Either may be a stack of frames."""
    if array.dtype.kind not in "fiu":
        raise UnreadableError(f"it holds {array.dtype} values, not numbers. Save a matrix of temperatures.")
    if isinstance(array, np.ma.MaskedArray):
        array = np.ma.filled(array.astype(np.float32), np.nan)
    stack = _as_stack(array.squeeze() if array.ndim > 2 else array, given)
    if stack.ndim not in (3, 4) or not len(stack) or (stack.ndim == 4 and stack.shape[3] not in _CHANNELS):
        raise _no_image(array)
    check_size(*stack.shape[1:3])
    return each_frame((partial(from_pixels, pixels, given.units) for pixels in stack), len(stack))


def from_pixels(pixels: np.ndarray, units: Unit | None) -> Frame:
    """One frame, `[rows, columns]` or `[rows, columns, channels]`."""
    if pixels.dtype == np.uint8 and (pixels.ndim == 3 or units is None):
        return pictures.from_image(Image.fromarray(pixels), units)
    if pixels.ndim == 2:
        return pictures.from_numbers(pixels, units)
    if _is_in_shares(pixels):
        return from_pixels(np.rint(pixels * 255).astype(np.uint8), units)
    if (channel := pictures.only_channel(pixels)) is not None:
        return pictures.from_numbers(channel, units)
    raise _no_image(pixels)


def npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether it is stored by columns, and the type."""
    read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    return read(stream)


def npy_array(data: bytes) -> np.ndarray:
    stream = io.BytesIO(data)
    shape, by_columns, dtype = npy_header(stream)
    if dtype.hasobject:
        raise UnreadableError("it holds pickled objects, which are unsafe to load. Save a plain array.")
    if math.prod(shape) * dtype.itemsize != len(data) - stream.tell():
        raise damaged("it is cut short, or not of the size that it declares")
    return np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape, order="F" if by_columns else "C")


def read_npy(data: bytes, given: Given) -> Iterator[Frame]:
    return from_array(npy_array(data), given)


def _as_stack(array: np.ndarray, given: Given) -> np.ndarray:
    """`[frames, rows, columns]`, and then the channels if there are any."""
    if array.ndim == 1 and given.shape and array.size % math.prod(given.shape) == 0:
        return array.reshape(-1, *given.shape)
    if array.ndim == 2 and array.size:
        return array[None] if array.dtype == np.uint8 and not given.units else _of_matrix(array, given.shape)
    if array.ndim == 3 and array.size:
        if array.shape[2] in _CHANNELS:
            return array[None]
        if _has_channels_first(array, given.units):
            return np.moveaxis(array, 0, 2)[None]
        if array.shape[2] * 4 < min(array.shape[:2]) and len(array) / 2 < array.shape[1] < len(array) * 2:
            raise UnreadableError(
                f"its shape {array.shape} does not tell which axis counts the frames. Save one frame a file."
            )
    if array.ndim == 4 and array.shape[1] in _CHANNELS:
        return np.moveaxis(array, 1, 3)
    return array


def _of_matrix(values: np.ndarray, shape: Shape | None) -> np.ndarray:
    """A matrix is one frame, unless it is a log with a frame in each row."""
    sample = values[:: len(values) // sensors.SAMPLE_LINES + 1]
    if shape and sensors.holds_frame(values.shape[1], shape):
        return values[:, sensors.pixel_columns(sample, shape)].reshape(-1, *shape)
    if sensor := sensors.sensor_of(values.shape[1]):
        inner = sample[:, sensors.MOST_EXTRA_COLUMNS : -sensors.MOST_EXTRA_COLUMNS]
        sensors.refuse_flattened(inner, len(values), sensor)
    return sensors.stacked_frames(values, shape)


def _has_channels_first(array: np.ndarray, units: Unit | None) -> bool:
    """As torch keeps a picture. Three or four planes of other numbers are frames."""
    if array.dtype == np.uint8 and units is None:
        return len(array) == 3 or (len(array) == 4 and bool(np.isin(array[3], (0, 255)).all()))
    return len(array) == 3 and (
        _is_in_shares(array) or pictures.only_channel(np.moveaxis(array, 0, 2)) is not None
    )


def _is_in_shares(channels: np.ndarray) -> bool:
    """Whether they are colours from 0 to 1, as matplotlib and torch give them."""
    return channels.dtype.kind == "f" and bool(channels.min() >= 0 and channels.max() <= 1)


def _no_image(array: np.ndarray) -> UnreadableError:
    return UnreadableError(
        f"a {array.dtype} array of shape {array.shape} is no image. Save [rows, columns] temperatures "
        f"or [rows, columns, 3] uint8 colours{', or give --shape' * (array.ndim == 1)}."
    )
