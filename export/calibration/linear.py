"""The linear algebra of a calibration. It needs no scikit-learn, so that adoption needs no extra."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from ...models.decision.contests import softmax
from ...thermal.profile.fitted import by_subject

Matrix = NDArray[np.floating]
Indices = NDArray[np.intp]

_FOLDS = 4
"""Fewer than the profile has, since here each one costs a slow fit."""
_HIDDEN = 32
"""The units of a perceptron's hidden layer."""
_QUIET = 0.1
"""Of the features' mean spread. One that is all but silent here may not be elsewhere, and is not blown up."""


def spread_of(features: Matrix) -> Matrix:
    spread = features.std(axis=0)
    return np.maximum(spread, _QUIET * spread.mean()) + np.float32(1e-6)


def folds(subjects: Indices) -> Iterator[NDArray[np.bool_]]:
    return by_subject(subjects, _FOLDS)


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
    rows = rows.astype(np.float32)

    def loss(weights: Matrix) -> tuple[float, list[Matrix]]:
        surprise, slope = _cross_entropy(rows @ weights, kinds)
        return surprise, [rows.T @ slope]

    return _most_probable(loss, [np.zeros((rows.shape[1], count))], steps=80)[0]


def fit_perceptron(rows: Matrix, kinds: Indices, count: int) -> list[Matrix]:
    """Two layers of weights, under the same prior, whose scores are `relu(rows @ first) @ second`."""
    rows, rng = rows.astype(np.float32), np.random.default_rng(0)

    def loss(first: Matrix, second: Matrix) -> tuple[float, list[Matrix]]:
        hidden = (rows @ first).clip(min=0)
        surprise, slope = _cross_entropy(hidden @ second, kinds)
        return surprise, [rows.T @ (slope @ second.T * (hidden > 0)), hidden.T @ slope]

    shapes = (rows.shape[1], _HIDDEN), (_HIDDEN, count)
    return _most_probable(loss, [rng.normal(0, shape[0] ** -0.5, shape) for shape in shapes], steps=200)


def _cross_entropy(scores: Matrix, kinds: Indices) -> tuple[float, Matrix]:
    """Its sum over the rows, and its slope along each score."""
    chances, right = softmax(scores), (np.arange(len(kinds)), kinds)
    surprise = -np.log(chances[right] + 1e-30).sum(dtype=float)
    chances[right] -= 1
    return surprise, chances


def _most_probable(
    loss: Callable[..., tuple[float, list[Matrix]]], start: list[Matrix], steps: int
) -> list[Matrix]:
    """The weights with the least loss, under a standard normal prior. `loss` also gives its slopes."""
    ends = np.cumsum([each.size for each in start])

    def layers(flat: Matrix) -> list[Matrix]:
        parts = np.split(flat.astype(np.float32), ends[:-1])
        return [part.reshape(each.shape) for part, each in zip(parts, start, strict=True)]

    def with_prior(flat: Matrix) -> tuple[float, Matrix]:
        surprise, slopes = loss(*layers(flat))
        return surprise + float(flat @ flat) / 2, np.concatenate(slopes, axis=None) + flat

    flat = np.concatenate(start, axis=None)
    return layers(minimize(with_prior, flat, jac=True, method="L-BFGS-B", options={"maxiter": steps}).x)


def kernel_ridge(kernel: Matrix, targets: Matrix, noise: Matrix, subjects: Indices) -> tuple[Matrix, Matrix]:
    """Each row's dual weight, and its residual when all the rows of its subject are left out.

    `noise` is the variance of each row's targets.
    """
    inverse = np.linalg.inv(kernel + np.diag(noise).astype(kernel.dtype))
    dual, residuals = inverse @ targets, np.zeros(targets.shape)
    for subject in np.unique(subjects):
        own = np.flatnonzero(subjects == subject)
        residuals[own] = np.linalg.solve(inverse[np.ix_(own, own)], dual[own])
    return dual, residuals
