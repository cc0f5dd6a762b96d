"""Attention maps at an image's size, and how much two regions overlap."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ..thermal.masks import Mask

THRESHOLD = 0.5


def enlarged(attention: NDArray[np.floating], size: tuple[int, int]) -> NDArray[np.float32]:
    """Bilinear to `size` (rows, columns), then 0 to 1 again, as pytorch-grad-cam finishes a map."""
    large = cv2.resize(attention.astype(np.float32), size[::-1], interpolation=cv2.INTER_LINEAR)
    large -= large.min()
    return (large / (large.max() + np.float32(1e-7))).astype(np.float32, copy=False)


def region(attention: NDArray[np.floating], size: tuple[int, int]) -> Mask:
    return enlarged(attention, size) >= THRESHOLD


def iou(first: Mask, second: Mask) -> float | None:
    """None where both regions are empty: the model found no evidence for the positive class."""
    union = np.count_nonzero(first | second)
    return int(np.count_nonzero(first & second)) / int(union) if union else None
