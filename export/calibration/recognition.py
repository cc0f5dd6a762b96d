"""Tell from one image whether it is like the training frames, and else which condition it is in."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from ...models.calibration import Array, Likeness, Standard, leading
from ...models.decision.contests import softmax
from .linear import Indices, Matrix, fit_perceptron, fit_softmax, folds, principal_axes, spread_of
from .runs import Run, subjects_of

_FALSE_ALARMS = 0.004
"""The share of clean frames of unseen subjects that each test may take for degraded ones."""
_CLEARLY_UNLIKE = 0.1
"""The highest limit on a probability. A test that is less sure is one whose limit no sample can settle."""
_LEAST_SPREAD = 0.05
"""Of a measure or a logit. One that hardly varies among the copies is not blown up."""
_TEXTURE_AXES = 40
"""The directions of the early features that help to tell the conditions apart. More would overfit."""


class _Priors(NamedTuple):
    """The prior spread of a weight on a whitened measure, on a whitened feature, and on 1."""

    measures: float
    textures: float
    constant: float


_OF_KINDS = _Priors(1.5, 0.4, 10)
_OF_LIKENESSES = (_Priors(0.15, 0, 1), _Priors(0.15, 0.07, 1))
"""The measures alone see defocus best. With the textures they see a cut frame, and blur under grain."""


@dataclass(frozen=True, eq=False)
class Table:
    """Runs as rows of standard scores: the measures, the logits, the features, and a 1."""

    standard: Standard
    measures: int
    logits: int
    textures: int
    """The features, from the first, that tell of texture."""

    @classmethod
    def of(cls, copies: Sequence[Run], textures: int) -> Self:
        joined, measures = np.array([run.joined for run in copies]), len(copies[0].measured.vector)
        logits = len(copies[0].logits)
        known, features = np.hsplit(joined, [measures + logits])
        spread = np.concatenate([np.maximum(known.std(axis=0), _LEAST_SPREAD), spread_of(features)])
        standard = Standard(mean=Array.of(joined.mean(axis=0), "<f4"), spread=Array.of(spread, "<f4"))
        return cls(standard, measures, logits, textures)

    def rows(self, runs: Sequence[Run]) -> Matrix:
        return self.standard.rows(np.array([run.joined for run in runs]))

    def basis(self, rows: Matrix, priors: _Priors) -> Matrix:
        """From rows to a classifier's inputs: whitened measures, whitened textures, and the constant."""
        parts = [priors.measures * _whitening(rows, slice(self.measures), self.measures)]
        if priors.textures:
            first = self.measures + self.logits
            parts.append(
                priors.textures * _whitening(rows, slice(first, first + self.textures), _TEXTURE_AXES)
            )
        return np.hstack([*parts, priors.constant * np.eye(rows.shape[1], 1, 1 - rows.shape[1], np.float32)])


def fit_kinds(table: Table, copies: Sequence[Run], kinds: Indices) -> tuple[Matrix, Matrix]:
    """A classifier's weights, and each copy's probabilities with its subject left out."""
    rows, count = table.rows(copies), int(kinds.max()) + 1
    basis = table.basis(rows, _OF_KINDS)
    inputs, chances = rows @ basis, np.zeros((len(copies), count), np.float32)
    for held in folds(subjects_of(copies)):
        chances[held] = softmax(inputs[held] @ fit_softmax(inputs[~held], kinds[~held], count))
    return basis @ fit_softmax(inputs, kinds, count), chances


def fit_likenesses(
    table: Table, clean: Sequence[Run], alike: Sequence[Run]
) -> tuple[list[Likeness], set[Run]]:
    """Tests of clean frames against the copies that no fact gives away, and the copies that pass them all.

    Training frames often come from several cameras, and no one plane parts them all from their copies.
    """
    runs, likenesses, passing = [*clean, *alike], [], set(alike)
    conditions, kinds = np.unique([run.condition for run in runs], return_inverse=True)
    for priors in _OF_LIKENESSES:
        rows = leading(
            table.rows(runs), table.measures + bool(priors.textures) * (table.logits + table.textures)
        )
        basis, chances = table.basis(rows, priors), np.zeros(len(runs))
        inputs = rows @ basis
        for held in folds(subjects_of(runs)):
            layers = fit_perceptron(inputs[~held], kinds[~held], len(conditions))
            chances[held] = Likeness.chance(inputs[held], *layers)
        first, second = fit_perceptron(inputs, kinds, len(conditions))
        least = min(float(np.quantile(chances[: len(clean)], _FALSE_ALARMS)), _CLEARLY_UNLIKE)
        likenesses.append(
            Likeness(first=Array.of(basis @ first, "<f4"), second=Array.of(second), least=least)
        )
        passing -= set(compress(runs, chances < least))
    return likenesses, passing


def _whitening(rows: Matrix, columns: slice, rank: int) -> Matrix:
    """From whole rows, which end in a 1, to the centred and whitened scores of some of their columns."""
    mean = rows[:, columns].mean(axis=0)
    axes, variances = principal_axes(rows[:, columns] - mean, rank)
    whitening = np.zeros((rows.shape[1], len(variances)), np.float32)
    whitening[columns] = axes / np.sqrt(variances + 0.01)
    whitening[-1] = -mean @ whitening[columns]
    return whitening
