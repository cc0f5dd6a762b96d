"""The linear algebra of a calibration. It needs no scikit-learn, so that adoption needs no extra."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from ...models.calibration import softmax

Matrix = NDArray[np.floating]
Indices = NDArray[np.intp]

_FOLDS = 4
_QUIET = 0.1
"""Of the features' mean spread. One that is all but silent here may not be elsewhere, and is not blown up."""


def spread_of(features: Matrix) -> Matrix:
    spread = features.std(axis=0)
    return np.maximum(spread, _QUIET * spread.mean()) + np.float32(1e-6)


def folds(subjects: Indices) -> Iterator[NDArray[np.bool_]]:
    """The rows that each fold holds out, which are all those of some subjects."""
    part = np.unique(subjects, return_inverse=True)[1] % _FOLDS
    return (part == number for number in np.unique(part))


def principal_axes(centred: Matrix, rank: int) -> tuple[Matrix, Matrix]:
    """The leading directions as columns, and the variance along each, by subspace iteration."""
    rank = min(rank, *centred.shape)
    basis = np.random.default_rng(0).standard_normal((centred.shape[1], rank + 16), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    projected = (centred @ basis).astype(float)
    variances, rotation = np.linalg.eigh(projected.T @ projected / len(centred))
    return (basis @ rotation[:, ::-1][:, :rank]).astype(np.float32), variances[::-1][:rank].clip(min=0)


def fit_softmax(rows: Matrix, kinds: Indices, count: int) -> Matrix:
    """Multinomial logistic regression, `[columns, count]`, with a standard normal prior on each weight."""
    wanted, rows = np.eye(count, dtype=np.float32)[kinds], rows.astype(np.float32)

    def loss(flat: Matrix) -> tuple[float, Matrix]:
        weights = flat.reshape(-1, count)
        chances = softmax(rows @ weights.astype(np.float32))
        surprise = -np.log(chances[np.arange(len(kinds)), kinds] + 1e-30).sum(dtype=float)
        return surprise + flat @ flat / 2, (rows.T @ (chances - wanted) + weights).ravel()

    start = np.zeros(rows.shape[1] * count)
    return minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 80}).x.reshape(-1, count)


def kernel_ridge(kernel: Matrix, targets: Matrix, subjects: Indices) -> tuple[Matrix, Matrix]:
    """Each row's dual weight, and its residual when all the rows of its subject are left out."""
    inverse = np.linalg.inv(kernel + np.eye(len(kernel), dtype=kernel.dtype))
    dual, residuals = inverse @ targets, np.zeros(targets.shape)
    for subject in np.unique(subjects):
        own = np.flatnonzero(subjects == subject)
        residuals[own] = np.linalg.solve(inverse[np.ix_(own, own)], dual[own])
    return dual, residuals
