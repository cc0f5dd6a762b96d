"""Fill holes in an image smoothly from what surrounds them."""

import cv2
import numpy as np
from numpy.typing import NDArray


def fill(values: NDArray[np.number], holes: NDArray[np.bool_]) -> NDArray[np.float32]:
    """`values` with each hole given the average of the nearest known pixels, in linear time."""
    filled = values.astype(np.float32)
    np.copyto(filled, 0, where=holes)
    if not holes.all():
        np.copyto(filled, _spread(filled, (~holes).astype(np.float32)), where=holes)
    return filled


def _spread(weighted: NDArray, weights: NDArray) -> NDArray:
    """Halve the image until no hole is left, then hand each size's averages up to the next."""
    rows, columns = weights.shape
    half = ((columns + 1) // 2, (rows + 1) // 2)
    weighted, weights = (cv2.resize(a, half, interpolation=cv2.INTER_AREA) for a in (weighted, weights))
    average = weighted / np.maximum(weights, np.float32(1e-12))
    if (empty := weights == 0).any():
        np.copyto(average, _spread(weighted, weights), where=empty)
    return cv2.resize(average, (columns, rows), interpolation=cv2.INTER_LINEAR)
