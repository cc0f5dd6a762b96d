"""The linear head of a frozen network. Features come as `[views, frames, features]`."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from threadpoolctl import ThreadpoolController

from ..folds import Fold, Indices

_PRIORS = (2, 6, 20, 60, 200)
"""The logit's prior variance: scikit-learn's C times the number of features. Each fold chooses one."""

# One thread is faster at this size, and gives the same result on any number of cores.
_on_one_thread = ThreadpoolController().wrap(limits=1)


@_on_one_thread
def best_strength(stack: NDArray, truth: NDArray[np.bool_], fold: Fold) -> float:
    """Each of the fold's validation sets has a say: one alone is too small to choose well."""
    rows, frames = _rows(stack, fold.training)[0], np.tile(fold.training, len(stack))
    strengths = [prior / stack.shape[2] for prior in _PRIORS]
    if len(rows) < rows.shape[1]:
        # The fit depends only on the rows' inner products, which fewer columns can hold.
        products = rows.astype(float) @ rows.T.astype(float)
        rows = np.linalg.cholesky(products + 1e-4 * np.eye(len(rows))).astype(np.float32)
    answers, losses = truth[frames], np.zeros(len(strengths))
    for validation in fold.validations:
        held = np.isin(frames, validation)
        logits = np.array(list(_fits(rows[~held], answers[~held], len(stack), strengths))) @ rows[held].T
        losses += np.logaddexp(0, np.where(answers[held], -logits, logits)).sum(axis=1)
    return strengths[int(losses.argmin())]


@_on_one_thread
def fit_head(
    stack: NDArray, truth: NDArray[np.bool_], indices: Indices, strength: float
) -> tuple[NDArray[np.float64], float]:
    """Logistic regression, as weights and a bias for the raw features."""
    rows, spread = _rows(stack, indices)
    (fitted,) = _fits(rows, np.tile(truth[indices], len(stack)), len(stack), [strength])
    return fitted[:-1] / spread, float(fitted[-1])


def _rows(stack: NDArray, indices: Indices) -> tuple[NDArray, NDArray]:
    """Every view's features at unit spread, with a 1 for the bias; and the spread that they had.

    The features are not centred, and the bias is penalised like a weight. Grad-CAM leaves the bias out, so a
    large one would sink the whole map below zero even where the model is sure of the positive class.
    """
    rows = np.concatenate(stack[:, indices])
    spread = rows.std(axis=0)
    # A feature that is all but silent here may not be elsewhere, and must not be blown up.
    spread = np.maximum(spread, 0.1 * spread.mean()) + np.float32(1e-12)
    return np.pad(rows / spread, [(0, 0), (0, 1)], constant_values=1), spread


def _fits(rows: NDArray, answers: NDArray, views: int, strengths: Sequence[float]) -> Iterator[NDArray]:
    regression = LogisticRegression(fit_intercept=False, max_iter=2000, warm_start=True)
    for strength in strengths:
        # More views of the same frames are no more evidence.
        yield np.array(regression.set_params(C=strength / views).fit(rows, answers).coef_, dtype=float)[0]
