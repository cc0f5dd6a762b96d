"""Morphology on boolean masks and 8-bit images, with square windows, which OpenCV runs fastest."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Box = tuple[slice, slice]
"""A rectangle's rows and columns."""


def window(radius: int) -> NDArray[np.uint8]:
    return np.ones((2 * radius + 1, 2 * radius + 1), dtype=np.uint8)


def grown(mask: Mask, radius: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), window(radius)).view(bool)


def shrunk(mask: Mask, radius: int) -> Mask:
    """The frame's edge does not count as outside."""
    return cv2.erode(mask.view(np.uint8), window(radius)).view(bool)


def pieces(mask: Mask) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """A number for each connected piece, from 1, and each one's left, top, width, height and area."""
    _, numbers, boxes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    return np.asarray(numbers, dtype=np.int32), np.asarray(boxes, dtype=np.int32)


def outlines(mask: Mask) -> Sequence[NDArray]:
    """The corners of each piece's outer edge."""
    return cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]


def hull(mask: Mask) -> Mask:
    """The smallest convex shape that holds the mask."""
    shape = np.zeros(mask.shape, dtype=np.uint8)
    if corners := outlines(mask):
        cv2.fillConvexPoly(shape, cv2.convexHull(np.concatenate(corners)), [1])
    return shape.view(bool)


def bounds(mask: Mask) -> Box:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return slice(top, top + height), slice(left, left + width)


def mean_size(values: NDArray, mask: Mask) -> float:
    """The mean absolute value under the mask, or 0. OpenCV's norm is ten times as fast as its masked mean."""
    return cv2.norm(values, cv2.NORM_L1, mask.view(np.uint8)) / max(np.count_nonzero(mask), 1)


def histogram(levels: NDArray[np.uint8], mask: Mask | None = None) -> NDArray[np.float64]:
    where = None if mask is None else mask.view(np.uint8)
    return cv2.calcHist([levels], [0], where, [256], [0, 256]).ravel().astype(float)
