"""Splits by subject. No subject is ever on two sides of one."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold

from ..thermal.errors import PaletteAuditError

Indices = NDArray[np.intp]

_VALIDATION_PARTS = 5


@dataclass(frozen=True, eq=False)
class Fold:
    fit: Indices
    validation: Indices
    """Carved from the training subjects. It alone chooses the epoch or the penalty."""
    test: Indices

    @property
    def training(self) -> Indices:
        return np.sort(np.concatenate([self.fit, self.validation]))


def make_folds(truth: NDArray[np.bool_], subjects: NDArray[np.str_], count: int, seed: int) -> list[Fold]:
    """Stratified, with both classes in every part of every fold."""
    fewest = min(len(set(subjects[truth == side])) for side in (False, True))
    folds = []
    for training, test in _splits(truth, subjects, count, seed) if fewest >= count else ():
        inner = min(_VALIDATION_PARTS, *(len(set(subjects[training][truth[training] == s])) for s in (0, 1)))
        if inner >= 2 and (split := next(_splits(truth[training], subjects[training], inner, seed), None)):
            folds.append(Fold(training[split[0]], training[split[1]], test))
    if len(folds) < count:
        raise PaletteAuditError(
            f"The smaller class has {fewest} subjects, too few for {count} folds with both classes in each, "
            "and in each validation set. Add subjects, or lower --folds or --holdout."
        )
    return folds


def held_out(
    truth: NDArray[np.bool_], subjects: NDArray[np.str_], share: float, seed: int
) -> NDArray[np.bool_]:
    """Which images belong to a `share` of the subjects of each class."""
    names, which = np.unique(subjects, return_inverse=True)
    mostly_positive = np.bincount(which, truth) >= np.bincount(which) / 2
    rng = np.random.default_rng(seed)
    classes = (names[mostly_positive == side] for side in (False, True))
    chosen = [rng.permutation(members)[: max(1, round(share * len(members)))] for members in classes]
    return np.isin(subjects, np.concatenate(chosen)) & (share > 0)


def _splits(truth: NDArray, subjects: NDArray, count: int, seed: int) -> Iterator[tuple[Indices, Indices]]:
    """Those splits that have both classes on both sides."""
    with warnings.catch_warnings(action="ignore"):  # Of small classes, which the caller reports.
        splits = list(
            StratifiedGroupKFold(count, shuffle=True, random_state=seed).split(truth, truth, subjects)
        )
    return (split for split in splits if all(len(set(truth[side])) == 2 for side in split))
