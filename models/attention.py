"""Attention maps at an image's size, and how much two regions overlap."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ..thermal.masks import Mask
from ..thermal.recipe import Recipe

THRESHOLD = 0.5
_CELLS = 56
"""Along each side of a map that covers more, or less, than the network saw."""


def over_the_frame(
    attention: NDArray[np.float32], recipe: Recipe, shape: tuple[int, int]
) -> NDArray[np.float32]:
    """A map of the network's input as one of the whole frame: 0 where it was cropped, and with no padding."""
    if recipe.fit.kind == "stretch":
        return attention
    placement, centres = recipe.placement(shape), (np.arange(_CELLS) + 0.5) / _CELLS
    down, across = np.meshgrid(*(placement.in_input(shape, axis, centres) for axis in (0, 1)), indexing="ij")
    at = np.dstack([across * attention.shape[1], down * attention.shape[0]]).astype(np.float32) - 0.5
    moved = cv2.remap(attention, at[..., 0], at[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    seen = (np.minimum(down, across) >= 0) & (np.maximum(down, across) <= 1)
    return (moved * seen).astype(np.float32)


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
