"""Sort pictures by palette before any is known: two in one palette hold each other's colours."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter
from scipy.sparse.csgraph import connected_components

from ..colour import CELLS
from .swatch import Swatch

_PRESENT = 1.0
"""In trusted pixels: a colour that weighs this much is one of the picture's own."""
_LINKED, _ALIKE = 0.55, 0.85
"""The share of a picture's colours that another holds, if they overlap on one palette, and if they agree."""


def overlaps(swatches: Sequence[Swatch]) -> NDArray[np.float64]:
    """For each two, the larger share of one's colours that the other holds."""
    held = np.zeros((len(swatches), len(swatches)))
    clouds = [swatch.cloud for swatch in swatches]
    own = [
        (cloud.cells[cloud.weights >= _PRESENT], cloud.weights[cloud.weights >= _PRESENT] ** 0.5)
        for cloud in clouds
    ]
    for row, (cells, _) in zip(held, own, strict=True):
        present = np.zeros(CELLS, bool)
        present[cells] = True
        near = np.ravel(maximum_filter(present.reshape(64, 64, 64), 3))
        row[:] = [weights @ near.take(others) / (weights.sum() or 1) for others, weights in own]
    return np.maximum(held, held.T)


def likely_groups(overlap: NDArray[np.float64], left: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """Two guesses at the commonest palette among the pictures that are `left`.

    First a chain of overlapping pictures, since each may show only a stretch. Then, in case the chain joins
    two related palettes, only those that agree with one picture.
    """
    among = overlap[left][:, left]
    chains = np.asarray(connected_components(among >= _LINKED)[1], np.intp)
    chain, alike = left[np.flatnonzero(chains == np.bincount(chains).argmax())], among >= _ALIKE
    star = left[np.flatnonzero(alike[alike.sum(axis=1).argmax()])]
    return [chain] if np.array_equal(chain, star) else [chain, star]
