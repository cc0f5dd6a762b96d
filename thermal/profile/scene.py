"""A frame on its own scale, and the numbers that describe it to the reference profile."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from ..masks import bounds, histogram, shrunk, window
from ..palettes.tables import Palette
from ..recipe import Levels, Range, Scaling

# A stored profile was fitted to the features that these numbers give, so none of them may change.
_SAMPLED_SIDE = 160
"""In pixels: a larger frame is thinned out to about this, which is all the detail that the features use."""
_SIDE = 48
"""In pixels: the side of the thumbnail."""
_RINGS = 6
"""The bands from the subject's edge to its middle."""
_GRID = 4
"""The cells a side of the coarse map of warmth."""
_NEIGHBOURHOODS = (3, 7, 15)
"""In pixels of the thumbnail: the widths at which a spot is held against what surrounds it."""
_RIM_RADII = (1, 3, 6)
"""In pixels of the thumbnail: half the widths of the bright and dark rims that folding makes."""
_TONE_BINS = 16
"""The parts of the histogram."""
_TAIL = 0.1
"""The share of the subject at each end that a foreign object may take up."""
LUMA = np.array([0.299, 0.587, 0.114])
"""ITU-R BT.601, by which Pillow and OpenCV turn a picture grey."""
_EQUALISED = 0.05
"""In shares of the subject: the unevenness that JPEG and resampling leave in an equalised picture."""


def sampled[Value: np.generic](image: NDArray[Value]) -> NDArray[Value]:
    """Thinned out to the detail that the features use. Doing it again changes nothing."""
    step = max(1, max(image.shape) // _SAMPLED_SIDE)
    return np.ascontiguousarray(image[::step, ::step])


@dataclass(frozen=True, eq=False)
class Scene:
    """Levels spread over the subject's own minimum and maximum."""

    levels: Levels
    masked: bool
    """Whether level 0 is the background."""
    span: Range | None = None
    """The °C at the two ends, where they are known."""

    @classmethod
    def of(cls, celsius: NDArray[np.floating], scaling: Scaling) -> Self:
        levels, span = Scaling(background=scaling.background).apply(celsius)
        return cls(levels, scaling.masked, span)

    def reversed(self) -> Scene:
        return self.mapped(np.arange(255, -1, -1))

    def greyed(self, palette: Palette) -> Scene:
        """As its picture in `palette` would be read, once that was turned grey."""
        return self.mapped(palette.colours @ LUMA)

    def mapped(self, table: NDArray[np.number]) -> Scene:
        """With each level replaced by its entry in `table`, and spread out again."""
        first, present = int(self.masked), table[(self.shares > 0) | (not self.shares.any())]
        spread = (table - present.min()) / (float(np.ptp(present)) or 1.0) * (255 - first) + first
        spread = np.rint(spread).clip(first, 255).astype(np.uint8)
        spread[:first] = 0
        return Scene(spread.take(self.levels), self.masked)

    @cached_property
    def _counts(self) -> NDArray[np.float64]:
        return histogram(self.levels)

    @property
    def background_share(self) -> float:
        return float(self._counts[0] / self.levels.size) if self.masked else 0.0

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """The share of the subject at each level."""
        counts = self._counts * (np.arange(256) >= self.masked)
        return counts / max(counts.sum(), 1)

    def quantiles(self, at: NDArray[np.floating] | list[float]) -> NDArray[np.intp]:
        return np.searchsorted(self.shares.cumsum(), np.clip(at, 1e-9, 1 - 1e-9))

    @property
    def unevenness(self) -> float:
        """How far the levels are from being used equally often: 0 after histogram equalisation."""
        return float(np.abs(self.shares.cumsum() - np.linspace(0, 1, 256)).max())

    @property
    def is_equalised(self) -> bool:
        return self.unevenness < _EQUALISED

    @property
    def extent(self) -> float:
        """How much of the frame's height or width, whichever is less, the subject spans."""
        rows, columns = bounds(self.levels >= self.masked)
        return min(
            (rows.stop - rows.start) / len(self.levels), (columns.stop - columns.start) / self.levels.shape[1]
        )

    def extremes(self) -> dict[str, float]:
        """Measures that noise or a foreign object, hot or cold, drives up. Those in °C need the span."""
        low, median, high = (int(level) for level in self.quantiles([_TAIL, 0.5, 1 - _TAIL]))
        used = np.flatnonzero(self.shares)
        gaps, above = np.diff(used), used[1:] > median
        found = {
            "hot_gap": float(gaps[above].max(initial=0)),
            "cold_gap": float(gaps[~above].max(initial=0)),
            "hot_tail": 255.0 - high,
            "cold_tail": float(low),
            "grain": self._grain,
        }
        if self.span:
            width = self.span[1] - self.span[0]
            found |= {"hot_degrees": width * (1 - median / 255), "cold_degrees": width * median / 255}
        return found

    @property
    def median_celsius(self) -> float | None:
        return (
            self.span and self.span[0] + (self.span[1] - self.span[0]) * int(self.quantiles([0.5])[0]) / 255
        )

    @cached_property
    def _sampled(self) -> Levels:
        return sampled(self.levels)

    @property
    def _grain(self) -> float:
        """The share of the subject's variance that lies between neighbours, in percent: 100 for noise."""
        left, right = self._sampled[:, :-1], self._sampled[:, 1:]
        both = np.minimum(left, right) >= self.masked
        left, right = left[both].astype(np.float32), right[both]
        return float(50 * np.mean((left - right) ** 2) / (left.var() + 1)) if left.size else 0.0

    @cached_property
    def _thumbnail(self) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """The subject in standard scores on a small square, without its outline, which resampling blurs."""
        levels = self._sampled
        subject = levels >= self.masked
        if (core := shrunk(subject, 1)).any():
            subject = core
        box = bounds(subject) if subject.any() else (slice(None), slice(None))
        total, weight = (
            cv2.resize(part[box].astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
            for part in (levels * subject, subject)
        )
        inside = weight > min(0.5, weight.max() / 2) if subject.any() else weight == 0
        values = total / np.maximum(weight, np.float32(1e-6))
        scores = (values - values[inside].mean()) / (values[inside].std() + 1e-3)
        return np.where(inside, scores, 0).astype(np.float32), inside

    @cached_property
    def pattern(self) -> NDArray[np.float64]:
        """Where the subject is warm: by rings from its edge, on a coarse grid, and its skew.

        Reversing the levels negates every number.
        """
        scores, inside = self._thumbnail
        depth = cv2.distanceTransform(np.pad(inside, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1][inside]
        ring = (np.sqrt((depth - depth.min()) / (np.ptp(depth) + 1e-3)) * _RINGS).astype(int)
        sizes = np.maximum(np.bincount(ring, minlength=_RINGS), 1)

        def by_ring(values: NDArray) -> NDArray:
            return np.bincount(ring, values, _RINGS) / sizes

        grid = cv2.resize(scores, (_GRID, _GRID), interpolation=cv2.INTER_AREA)
        # Against its own neighbourhood a rim is cool and a crease is warm, however the whole is tilted.
        weight, local = inside.astype(np.float32), []
        for width in _NEIGHBOURHOODS:
            around = cv2.blur(scores, (width, width))[inside] / cv2.blur(weight, (width, width))[inside]
            detail = scores[inside] - around
            local.append(by_ring(2 * np.tanh(detail / (detail.std() + 1e-6)))[[0, 1, -2]])
        skew = np.tanh((scores[inside] ** 3).mean() / 2)
        return np.concatenate([by_ring(scores[inside]), grid.ravel(), *local, [skew]])

    @cached_property
    def texture(self) -> NDArray[np.float64]:
        """The pattern, with what folding the levels changes: their histogram, and bright or dark rims."""
        scores, inside = self._thumbnail
        rims = [
            np.log(cv2.morphologyEx(scores, kind, window(radius))[inside].mean() + 0.01)
            for kind in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT)
            for radius in _RIM_RADII
        ]
        return np.concatenate([self.pattern, rims, np.sqrt(self.shares.reshape(_TONE_BINS, -1).sum(axis=1))])
