"""How much detail a frame holds at each scale. Noise, defocus and a coarse sensor each leave a mark."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from ..masks import Mask, mean_size, shrunk
from ..recipe import Levels

_OCTAVES = 4
"""Down to an eighth of the frame's side, which is the coarsest sensor that is calibrated."""
_FEWEST_PIXELS = 16
_BEND = np.array([1, -2, 1], np.float32)
_FLOOR = 0.05
"""In levels, far below their rounding. It keeps the logarithm of a flat frame finite."""


@dataclass(frozen=True, eq=False)
class Detail:
    """Logarithms of strengths in levels, over the subject. A stored calibration depends on each."""

    contrast: float
    octaves: NDArray[np.float64]
    """For each halving of the frame, from none: its grain, its typical bend, and its edges."""

    @classmethod
    def of(cls, levels: Levels, masked: bool) -> Self:
        values, subject = levels.astype(np.float32), levels >= masked
        contrast = cv2.meanStdDev(levels, mask=subject.view(np.uint8))[1][0, 0]
        octaves = [(0.0, 0.0, 0.0)]
        for _ in range(_OCTAVES):
            inner = shrunk(subject, 1)
            # A subject that has shrunk to nothing repeats its last octave.
            enough = np.count_nonzero(inner) >= _FEWEST_PIXELS
            octaves.append(_strengths(values, inner) if enough else octaves[-1])
            values, subject = _halved(values), _halved(subject.view(np.uint8) * np.uint8(255)) == 255
        return cls(float(np.log(contrast + _FLOOR)), np.log(np.array(octaves[1:]) + _FLOOR))

    @property
    def grain(self) -> float:
        return float(self.octaves[0, 0])

    @property
    def edges(self) -> float:
        """At a quarter of the side, where noise has averaged out."""
        return float(self.octaves[2, 2])


def _strengths(values: NDArray[np.float32], where: Mask) -> tuple[float, float, float]:
    """The typical grain, which is noise; the typical bend; and the strongest bends, which are edges."""
    grain, bend = np.abs(cv2.sepFilter2D(values, -1, _BEND, _BEND)), np.abs(cv2.Laplacian(values, -1))
    typical_grain, typical_bend = (mean_size(np.sqrt(each), where) ** 2 for each in (grain, bend))
    return typical_grain, typical_bend, mean_size(np.square(np.square(bend)), where) ** 0.25


def _halved(image: NDArray) -> NDArray:
    rows, columns = (max(1, side // 2) for side in image.shape)
    return cv2.resize(image[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
