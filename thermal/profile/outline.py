"""Where a scene's edges lie. That tells its kind and its way up without the network, whatever the camera."""

from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..recipe import Levels
from .fitted import Fitted, by_subject, mahalanobis, precision_of

Edges = NDArray[np.float32]
"""The strength of a frame's edges, on a grid of 8×8."""

_SMALL, _GRID = (32, 32), (8, 8)
"""In cells: where only a subject's outline is an edge, and where it may have moved a little."""
_COARSE = (4, 4)
"""In cells: where subjects of one kind differ little. A finer grid would learn each one's pose."""
_SOUND = 0.985
"""The share of clean and degraded frames of unseen subjects that the distance is measured by."""
_ROOM = 1.25
"""A ratio. The network's own tests are the fine ones, and this one should add few false alarms to theirs."""


def edges_of(levels: Levels) -> Edges:
    """Edges lie alike in warm and in cold subjects. Their roots are taken, so that faint ones count too."""
    down, across = np.gradient(cv2.resize(levels, _SMALL, interpolation=cv2.INTER_AREA).astype(np.float32))
    return np.asarray(cv2.resize(np.sqrt(np.hypot(down, across)), _GRID, interpolation=cv2.INTER_AREA), "f4")


class Outline(Fitted):
    """That of the training scenes. Fine-tuning can blind a network to other scenes, but not this."""

    mean: tuple[float, ...]
    precision: tuple[tuple[float, ...], ...]
    limit: float

    @classmethod
    def fit(cls, edges: Edges, subjects: ArrayLike) -> Self:
        """`edges` are those of many sound frames."""
        cells = np.array([_cells(each) for each in edges])
        distances = [
            mahalanobis(cells[held] - cells[~held].mean(axis=0), precision_of(cells[~held]))
            for held in by_subject(subjects)
        ]
        return cls(
            mean=cells.mean(axis=0).round(5).tolist(),
            precision=precision_of(cells).round(5).tolist(),
            limit=_ROOM * float(np.quantile(np.concatenate(distances), _SOUND)),
        )

    def fits(self, edges: Edges) -> bool:
        return bool(mahalanobis(_cells(edges) - self.mean, np.array(self.precision)) <= self.limit)


def _cells(edges: Edges) -> NDArray[np.float64]:
    return cv2.resize(edges, _COARSE, interpolation=cv2.INTER_AREA).ravel().astype(float)
