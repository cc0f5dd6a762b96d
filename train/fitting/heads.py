"""The linear head of a frozen network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from threadpoolctl import ThreadpoolController

from ...export.calibration.linear import principal_axes, spread_of
from ...models.decision.contests import softmax
from ...models.networks import Network
from ..folds import Indices

USUAL_PRIOR = 20
_PRIORS = (2, 6, USUAL_PRIOR, 60, 200)
"""The logit's prior variance: the number of features over scikit-learn's alpha. Each fold chooses one."""
_DIRECTIONS = 1024
"""The directions of the features that are shrunk for invariance. Cameras hardly move them in any other."""

# One thread is faster at this size, and gives the same result on any number of cores.
_on_one_thread = ThreadpoolController().wrap(limits=1)


class Head(NamedTuple):
    weights: NDArray[np.float64]
    """`[classes, features]`"""
    biases: NDArray[np.float64]

    def probabilities(self, features: NDArray) -> NDArray[np.floating]:
        return softmax(features @ self.weights.T + self.biases)

    def give_to(self, network: Network) -> None:
        weights, biases = (
            torch.tensor(each, dtype=torch.float32, device=network.mean.device) for each in self
        )
        network.head.weight.data, network.head.bias = weights, torch.nn.Parameter(biases)


@dataclass(frozen=True, eq=False)
class HeadFitter:
    """Fits a head to some of the frames, and reads nothing of the others."""

    stack: NDArray
    """The features, `[views, frames, features]`."""
    labels: Indices
    indices: Indices
    copies: NDArray | None = None
    """Those of degraded copies of the first view, to which the head is made invariant."""

    @_on_one_thread
    def best_strength(self, validations: Sequence[Indices]) -> float:
        """Each of the validation sets has a say: one alone is too small to choose well."""
        rows, frames = self._rows, np.tile(self.indices, len(self.stack))
        strengths = [prior / self.stack.shape[2] for prior in _PRIORS]
        if len(rows) < rows.shape[1]:
            # The fit depends only on the rows' inner products, which fewer columns can hold.
            products = rows.astype(float) @ rows.T.astype(float)
            rows = np.linalg.cholesky(products + 1e-4 * np.eye(len(rows))).astype(np.float32)
        answers, losses = self.labels[frames], np.zeros(len(strengths))
        for validation in validations:
            held = np.isin(frames, validation)
            scores = np.array(list(self._fits(rows[~held], answers[~held], strengths))) @ rows[held].T
            right = scores[:, answers[held].astype(int), np.arange(held.sum())]
            losses += (np.logaddexp.reduce(scores, axis=1) - right).sum(axis=1)
        return strengths[int(losses.argmin())]

    @_on_one_thread
    def fit(self, strength: float) -> Head:
        """Logistic regression, for the raw features."""
        (fitted,) = self._fits(self._rows, np.tile(self.labels[self.indices], len(self.stack)), [strength])
        return Head(self._invariant(fitted[:, :-1]) / self._spread, fitted[:, -1])

    def held_out(self, validations: Sequence[Indices], strength: float) -> NDArray[np.floating]:
        """Each validation set's probabilities in the first view, from a head that was fitted without it."""
        heads = (
            replace(self, indices=np.setdiff1d(self.indices, held)).fit(strength) for held in validations
        )
        return np.concatenate(
            [head.probabilities(self.stack[0, held]) for head, held in zip(heads, validations, strict=True)]
        )

    @cached_property
    def _features(self) -> NDArray:
        return np.concatenate(self.stack[:, self.indices])

    @cached_property
    def _spread(self) -> NDArray:
        return spread_of(self._features)

    @cached_property
    def _rows(self) -> NDArray:
        """Every view's features at unit spread, with a 1 for the bias.

        The features are not centred, and the bias is penalised like a weight. Grad-CAM leaves the bias out,
        so a large one would sink the whole map below zero even where the model is sure of the positive class.
        """
        return np.pad(self._invariant(self._features / self._spread), [(0, 0), (0, 1)], constant_values=1)

    @cached_property
    def _moves(self) -> tuple[NDArray, NDArray]:
        """The directions in which cameras move the features, and the share of each that is taken out."""
        assert self.copies is not None
        moves = np.concatenate(self.copies[:, self.indices] - self.stack[0, self.indices]) / self._spread
        axes, variances = principal_axes(moves, _DIRECTIONS)
        return axes, (1 - (1 + variances) ** -0.5).astype(np.float32)

    def _invariant(self, rows: NDArray) -> NDArray:
        """The map is symmetric, so it also takes a head's weights back to the features as they were."""
        if self.copies is None:
            return rows
        axes, shares = self._moves
        return rows - (rows @ axes * shares) @ axes.T

    def _fits(self, rows: NDArray, answers: NDArray, strengths: Sequence[float]) -> Iterator[NDArray]:
        regression = LogisticRegression(fit_intercept=False, max_iter=2000, warm_start=True)
        for strength in strengths:
            # More views of the same frames are no more evidence.
            fitted = regression.set_params(alpha=len(self.stack) / strength).fit(rows, answers)
            weights = np.array(fitted.coef_, dtype=float)
            # Softmax over the two halves of a logit is its sigmoid, and each class gets a map of its own.
            yield weights if len(weights) > 1 else np.vstack([-weights, weights]) / 2
