"""The linear head of a frozen network. Features come as `[views, frames, features]`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from .folds import Indices

_STRENGTHS = (0.001, 0.01, 0.1, 1.0)
"""scikit-learn's C, of which each fold's validation subjects choose one."""


def best_strength(stack: NDArray, truth: NDArray[np.bool_], fit: Indices, validation: Indices) -> float:
    held, answers = np.concatenate(stack[:, validation]), np.tile(truth[validation], len(stack))
    losses = [log_loss(answers, expit(held @ w + b)) for w, b in fit_heads(stack, truth, fit, _STRENGTHS)]
    return _STRENGTHS[int(np.argmin(losses))]


def fit_heads(
    stack: NDArray, truth: NDArray[np.bool_], indices: Indices, strengths: Sequence[float]
) -> list[tuple[NDArray[np.float64], float]]:
    """Logistic regression on features of unit spread, as weights and a bias for the raw features.

    The features are not centred, and the bias is penalised like a weight. Grad-CAM leaves the bias out, so a
    large one would sink the whole map below zero even where the model is sure of the positive class.
    """
    rows, answers = np.concatenate(stack[:, indices]), np.tile(truth[indices], len(stack))
    spread = rows.std(axis=0)
    # A feature that is all but silent here may not be elsewhere, and must not be blown up.
    spread = np.maximum(spread, 0.1 * spread.mean()) + np.float32(1e-12)
    rows = np.pad(rows / spread, [(0, 0), (0, 1)], constant_values=1)
    heads, regression = [], LogisticRegression(fit_intercept=False, max_iter=2000, warm_start=True)
    with threadpool_limits(1):  # Faster at this size, and the same result on any number of cores.
        for strength in strengths:
            # More views of the same frames are no more evidence.
            regression.set_params(C=strength / len(stack)).fit(rows, answers)
            fitted = np.asarray(regression.coef_, dtype=float)[0]
            heads.append((fitted[:-1] / spread, float(fitted[-1])))
    return heads
