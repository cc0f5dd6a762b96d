"""What another camera's optics and sensor would have recorded of the same scene."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from .fill import fill

Values = NDArray[np.float32]
"""Temperatures or levels, `[rows, columns]`, with NaN on a masked background."""

_FEWEST_PIXELS = 8
"""On a side. The readers refuse anything smaller."""
_CHECKERS = np.array([1, -2, 1], np.float32) / 6**0.5
"""Applied along both axes, it cancels a smooth scene and leaves white noise at its own strength."""
_MEDIAN_TO_SIGMA = 1.483


@dataclass(frozen=True)
class Sensor:
    """The defaults change nothing."""

    side: float = 1.0
    """Its pixels along a side, as a share of the frame's."""
    defocus: float = 0.0
    """The standard deviation of a Gaussian blur, in the frame's pixels."""
    noise: float = 0.0
    """The standard deviation that it adds, as a share of the span of the frame's values."""
    keeps_grain: bool = False
    """Whether it has the frame's own noise. A lens blurs before the noise arises, and software after."""
    averages: bool = True
    """Whether a coarser pixel averages all that it covers, or samples one point."""

    def record(self, values: Values, rng: np.random.Generator) -> Values:
        if self == Sensor():
            return values
        span = float(np.fmax.reduce(values, axis=None) - np.fmin.reduce(values, axis=None))
        sigma = np.hypot(self.noise * span, _grain(values) if self.keeps_grain else 0)
        if self.defocus:
            outside = np.isnan(values)
            blurred = cv2.GaussianBlur(_continued(values, outside), (0, 0), self.defocus)
            values = np.where(outside, np.float32(np.nan), blurred)
        if self.side != 1:
            shrinking = cv2.INTER_AREA if self.averages else cv2.INTER_NEAREST_EXACT
            values = resampled(values, self.side, cv2.INTER_CUBIC if self.side > 1 else shrinking)
        noise = float(sigma) * rng.standard_normal(values.shape, np.float32) if sigma else 0
        return np.asarray(values + noise, np.float32)


def resampled(values: Values, factor: float, interpolation: int) -> Values:
    """With each side multiplied by `factor`. A masked background stays out of the subject's pixels."""
    size = [max(_FEWEST_PIXELS, round(side * factor)) for side in values.shape[::-1]]
    outside = np.isnan(values)
    scaled = np.asarray(
        cv2.resize(_continued(values, outside), size, interpolation=interpolation), np.float32
    )
    if outside.any():
        cover = cv2.resize(outside.astype(np.float32), size, interpolation=interpolation)
        scaled[cover > 0.5] = np.nan
    return scaled


def _continued(values: Values, outside: NDArray[np.bool_]) -> Values:
    return fill(values, outside) if outside.any() else values


def _grain(values: Values) -> float:
    """The standard deviation of the frame's own white noise."""
    residue = np.abs(cv2.sepFilter2D(values, -1, _CHECKERS, _CHECKERS)[::3, ::3])
    residue = residue[~np.isnan(residue)]
    return _MEDIAN_TO_SIGMA * float(np.median(residue)) if residue.size else 0.0
