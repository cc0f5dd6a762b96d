"""Splits by subject. No subject is ever on two sides of one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold

from ..support.errors import PaletteAuditError
from ..support.text import counted

Indices = NDArray[np.intp]

_VALIDATION_PARTS = 5


@dataclass(frozen=True, eq=False)
class Fold:
    training: Indices
    validations: list[Indices]
    """Parts of the training subjects. They alone choose a head's penalty, and the first the epoch."""
    test: Indices

    @property
    def validation(self) -> Indices:
        return self.validations[0]

    @property
    def fit(self) -> Indices:
        return np.setdiff1d(self.training, self.validation)


def make_folds(
    truth: NDArray[np.bool_],
    subjects: NDArray[np.str_],
    count: int,
    seed: int,
    units: NDArray[np.str_] | None = None,
) -> list[Fold]:
    """Stratified, with both classes in every part of every fold.

    `units`, such as sites, stay whole between training and test. Validation is always by subject.
    """
    units = subjects if units is None else units
    fewest = _fewest(truth, units)
    # Balancing the images may leave a class short of subjects, when some have many more images than others.
    for by_subject in (False, True) if fewest >= count else ():
        folds = []
        for training, test in _splits(truth, units, count, seed, by_subject):
            parts = min(_VALIDATION_PARTS, _fewest(truth[training], subjects[training]))
            inner = _splits(truth[training], subjects[training], parts, seed, by_subject)
            if parts >= 2 and (validations := [training[held] for _, held in inner]):
                folds.append(Fold(training, validations, test))
        if len(folds) == count:
            return folds
    if not np.array_equal(units, subjects):
        raise PaletteAuditError(
            f"Only {counted(fewest, 'group')} of --split-by hold the smaller class, too few for {count} "
            "folds with both classes in each. Lower --folds or --holdout, or split by another column."
        )
    raise PaletteAuditError(
        f"The smaller class has {counted(fewest, 'subject')}, too few for {count} folds with both "
        "classes in each, and in each validation set. Add subjects, or lower --folds or --holdout."
    )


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


def _fewest(truth: NDArray[np.bool_], subjects: NDArray[np.str_]) -> int:
    return min(len(set(subjects[truth == side])) for side in (False, True))


def _splits(
    truth: NDArray, subjects: NDArray, count: int, seed: int, by_subject: bool
) -> Iterator[tuple[Indices, Indices]]:
    """Those splits that have both classes on both sides. `by_subject` counts a subject once in a class."""
    among = np.arange(len(truth))
    if by_subject:
        among = np.unique(np.rec.fromarrays([subjects, truth]), return_index=True)[1]
    labels, groups = truth[among], subjects[among]
    for _, test in StratifiedGroupKFold(count, shuffle=True, random_state=seed).split(labels, labels, groups):
        tested = np.isin(subjects, groups[test])
        if len(set(truth[tested])) == len(set(truth[~tested])) == 2:
            yield np.flatnonzero(~tested), np.flatnonzero(tested)
