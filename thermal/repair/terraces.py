"""A stepped palette draws a slope as terraces, whose edges a network takes for the scene's own."""

import cv2
import numpy as np

from ..masks import Mask
from ..recipe import Levels

_REACHES = (24, 24, 48, 48, 96, 192)
"""The picture's longer side over the width of each smoothing: from a terrace's width down to a pixel."""


def sloped(levels: Levels, steps: int, subject: Mask) -> Levels:
    """As smooth as can be, with each pixel still within its own step."""
    width, terraced = 256 / steps, levels.astype(np.float32)
    middle = terraced.clip(width / 2, 255 - width / 2)
    weight, smooth = subject.astype(np.float32), middle
    for reach in _REACHES:
        box = (max(levels.shape) // reach | 1,) * 2
        smooth = cv2.blur(smooth * weight, box) / np.maximum(cv2.blur(weight, box), np.float32(1e-6))
        smooth = smooth.clip(middle - width / 2, middle + width / 2)
    return np.where(subject, np.rint(smooth).astype(np.uint8), levels)
