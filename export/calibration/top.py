"""Learn which way up the training scenes are from their thumbnails.

The network's pooled features say little of where things lie, so a few upside-down frames are familiar to it.
"""

import numpy as np

from ...models.calibration import Array, Top
from ...models.sample import TrainingSample
from ...thermal.profile.outline import edges_of
from .linear import Matrix, folds

_SECOND_LOOKS = 0.005
"""The share of upright frames of unseen subjects that may cost a second run of the network."""
_SHRINKAGE = 0.3
"""Of the cells' mean variance. It keeps the weights off cells that happen to agree in this sample."""


def fit_top(sample: TrainingSample) -> Top:
    rows, subjects = (
        np.array([Top.lopsidedness(edges_of(levels)) for levels in sample.frames]),
        np.array(sample.subjects),
    )
    scores = np.zeros(len(rows))
    for held in folds(subjects):
        scores[held] = rows[held] @ _discriminant(rows[~held])
    least = min(float(np.quantile(scores, _SECOND_LOOKS)), 0.0)
    return Top(weights=Array.of(_discriminant(rows), "<f4"), least=least)


def _discriminant(rows: Matrix) -> Matrix:
    """Of the rows against their negatives, which are those of the same frames upside down."""
    covariance = np.cov(rows.T, bias=True)
    ridge = _SHRINKAGE * covariance.diagonal().mean() + 1e-6
    return np.linalg.solve(covariance + ridge * np.eye(len(covariance)), rows.mean(axis=0))
