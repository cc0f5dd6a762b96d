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
    labels: Indices,
    subjects: NDArray[np.str_],
    count: int,
    seed: int,
    units: NDArray[np.str_] | None = None,
) -> list[Fold]:
    """Stratified, with every class in every part of every fold.

    `units`, such as sites, stay whole between training and test. Validation is always by subject.
    """
    units = subjects if units is None else units
    fewest = _fewest(labels, units)
    # Balancing the images may leave a class short of subjects, when some have many more images than others.
    for by_subject in (False, True) if fewest >= count else ():
        folds = []
        for training, test in _splits(labels, units, count, seed, by_subject):
            parts = min(_VALIDATION_PARTS, _fewest(labels[training], subjects[training]))
            inner = _splits(labels[training], subjects[training], parts, seed, by_subject)
            if parts >= 2 and (validations := [training[held] for _, held in inner]):
                folds.append(Fold(training, validations, test))
        if len(folds) == count:
            return folds
    if not np.array_equal(units, subjects):
        raise PaletteAuditError(
            f"Only {counted(fewest, 'group')} of --split-by hold the smallest class, too few for {count} "
            "folds with every class in each. Lower --folds or --holdout, or split by another column."
        )
    raise PaletteAuditError(
        f"The smallest class has {counted(fewest, 'subject')}, too few for {count} folds with every "
        "class in each, and in each validation set. Add subjects, or lower --folds or --holdout."
    )


def held_out(labels: Indices, subjects: NDArray[np.str_], share: float, seed: int) -> NDArray[np.bool_]:
    """Which images belong to a `share` of the subjects of each class."""
    names, which = np.unique(subjects, return_inverse=True)
    counts = np.array([np.bincount(which, labels == number) for number in np.unique(labels)])
    # A subject belongs to the class of most of their images, and to the later one in a tie.
    mostly = len(counts) - 1 - counts[::-1].argmax(axis=0)
    rng = np.random.default_rng(seed)
    classes = (names[mostly == number] for number in range(len(counts)))
    chosen = [rng.permutation(members)[: max(1, round(share * len(members)))] for members in classes]
    return np.isin(subjects, np.concatenate(chosen)) & (share > 0)


def _fewest(labels: Indices, subjects: NDArray[np.str_]) -> int:
    return min(len(set(subjects[labels == number])) for number in np.unique(labels))


def _splits(
    labels: NDArray, subjects: NDArray, count: int, seed: int, by_subject: bool
) -> Iterator[tuple[Indices, Indices]]:
    """Those splits that have every class on both sides. `by_subject` counts a subject once in a class."""
    among = np.arange(len(labels))
    if by_subject:
        among = np.unique(np.rec.fromarrays([subjects, labels]), return_index=True)[1]
    counted_labels, groups = labels[among], subjects[among]
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    for _, test in splitter.split(counted_labels, counted_labels, groups):
        tested = np.isin(subjects, groups[test])
        if len(set(labels[tested])) == len(set(labels[~tested])) == len(set(labels)):
            yield np.flatnonzero(~tested), np.flatnonzero(tested)
