"""The arithmetic of torch's and TensorFlow's filters, so that neither is needed to resize as they do.

Each filter works on one axis at a time. A function here takes that axis's length before and after, and
returns which pixels make each new one, and with what weights.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

Taps = tuple[NDArray[np.intp], NDArray[np.floating]]
"""Indices and weights, both `[after, taps]`. An index past an edge stands for the pixel at that edge."""

Weights = Callable[[int, int], Taps]
Kernel = Callable[[NDArray], NDArray]

_TENSORFLOW_STEPS = 1024
"""Its bicubic filter looks its weights up in a table, with this many steps to a pixel."""


def triangle(distance: NDArray) -> NDArray:
    return np.maximum(1 - np.abs(distance), 0)


def cubic(distance: NDArray, a: float = -0.5) -> NDArray:
    """Keys's kernel."""
    x = np.abs(distance)
    return np.where(x < 1, ((a + 2) * x - (a + 3)) * x * x + 1, (((x - 5) * x + 8) * x - 4) * a * (x < 2))


def nearest(before: int, after: int, shift: float) -> Taps:
    """`shift` is 0 to sample at a pixel's corner and 0.5 at its centre. float32 decides the ties."""
    at = (np.arange(after, dtype=np.float32) + np.float32(shift)) * _step(before, after)
    return at.astype(np.intp)[:, None], np.ones((after, 1))


def interpolated(before: int, after: int, kernel: Kernel, radius: int) -> Taps:
    """The kernel keeps its width, so shrinking aliases."""
    centres = _centres(before, after)
    indices = _around(centres, radius)
    return indices, kernel(indices - centres)


def antialiased(before: int, after: int, kernel: Kernel, radius: int) -> Taps:
    """The kernel widens as much as the picture shrinks."""
    centres, width = (np.arange(after)[:, None] + 0.5) * before / after - 0.5, max(before / after, 1)
    indices = _around(centres, int(np.ceil(radius * width)))
    return _within(before, indices, kernel((indices - centres) / width))


def tensorflow_cubic(before: int, after: int) -> Taps:
    centres = np.rint(_centres(before, after) * _TENSORFLOW_STEPS) / _TENSORFLOW_STEPS
    indices = _around(centres, 2)
    return _within(before, indices, cubic(indices - centres))


def area(before: int, after: int, whole_pixels: bool) -> Taps:
    """The mean of what a new pixel covers. torch counts a pixel that is partly covered in full."""
    start = np.arange(after)[:, None] * before
    indices = start // after + np.arange(before // after + 2)
    covered = (np.minimum((indices + 1) * after, start + before) - np.maximum(indices * after, start)).clip(0)
    return _within(before, indices, covered > 0 if whole_pixels else covered)


linear = partial(interpolated, kernel=triangle, radius=1)
torch_cubic = partial(interpolated, kernel=partial(cubic, a=-0.75), radius=2)
smooth_linear = partial(antialiased, kernel=triangle, radius=1)
smooth_cubic = partial(antialiased, kernel=cubic, radius=2)


def in_floats(weights: Weights, picture: NDArray, size: tuple[int, int]) -> NDArray[np.float32]:
    for axis in (1, 0):
        indices, shares = weights(picture.shape[axis], size[axis])
        picture = _summed(picture, axis, indices, shares.astype(np.float32))
    return picture


def rounded(weights: Weights, picture: NDArray, size: tuple[int, int]) -> NDArray[np.uint8]:
    return np.rint(in_floats(weights, picture, size)).clip(0, 255).astype(np.uint8)


def in_integers(weights: Weights, picture: NDArray, size: tuple[int, int]) -> NDArray[np.uint8]:
    """As torch resizes uint8: with weights as fine as int16 allows, and rounded after each axis."""
    for axis in (1, 0):
        indices, shares = weights(picture.shape[axis], size[axis])
        bits = next((n for n in range(22) if int(0.5 + shares.max() * 2 ** (n + 1)) >= 2**15), 22)
        whole = np.trunc(shares * 2**bits + np.copysign(0.5, shares)).astype(np.int32)
        sums = _summed(picture, axis, indices, whole) + 2 ** (bits - 1)
        picture = (sums >> bits).clip(0, 255).astype(np.uint8)
    return picture


def _summed(picture: NDArray, axis: int, indices: NDArray[np.intp], weights: NDArray) -> NDArray:
    lines = np.ascontiguousarray(picture.swapaxes(0, axis))
    total = np.zeros((len(indices), lines[0].size), weights.dtype)
    for tap, weight in zip(indices.T, weights.T, strict=True):
        total += lines.take(tap, axis=0, mode="clip").reshape(total.shape) * weight[:, None]
    return total.reshape(len(indices), *lines.shape[1:]).swapaxes(0, axis)


def _step(before: int, after: int) -> np.float32:
    return np.float32(before) / np.float32(after)


def _centres(before: int, after: int) -> NDArray[np.float32]:
    return (np.arange(after, dtype=np.float32)[:, None] + 0.5) * _step(before, after) - 0.5


def _around(centres: NDArray, radius: int) -> NDArray[np.intp]:
    return np.floor(centres).astype(np.intp) + np.arange(1 - radius, radius + 1)


def _within(length: int, indices: NDArray[np.intp], weights: NDArray) -> Taps:
    """Without the pixels past the edges, and adding up to 1."""
    weights = weights * ((indices >= 0) & (indices < length))
    return indices, weights / weights.sum(axis=1, keepdims=True)
