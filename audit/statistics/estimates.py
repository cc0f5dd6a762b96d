"""Metrics with 95% intervals that treat the subject as the unit.

The variance is a jackknife's: each metric is computed again with one subject left out, and a
difference between two palettes with the same subject left out of both. NumPy alone does it, because
importing scikit-learn takes longer than a small audit; the tests hold the results to scikit-learn's.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Interval = tuple[float, float]

METRICS = ("auroc", "auprc", "sensitivity", "specificity", "f1")

# Beyond this many subjects they are left out in groups, which keeps the time linear in the images.
_MOST_GROUPS = 200
_FEWEST_SUBJECTS = 3
_NORMAL = 1.96


@dataclass(frozen=True, eq=False)
class Estimate:
    """A figure, and the same figure with each subject left out in turn. NaN marks what has no value."""

    replicates: NDArray[np.float64]
    strata: NDArray[np.integer]
    """The class of each subject left out. The classes' sizes are taken as given."""
    subjects: int
    """Those that bound what can be known: for a ranking, the smaller class's."""
    is_rate: bool = True

    @property
    def value(self) -> float | None:
        return None if np.isnan(self.replicates[0]) else float(self.replicates[0])

    def __sub__(self, other: Estimate) -> Difference:
        subjects = min(self.subjects, other.subjects)
        return Difference(self.replicates - other.replicates, self.strata, subjects, self.is_rate)

    def _spread(self) -> tuple[float, float] | None:
        """The variance and the t quantile, or None where there are too few subjects for either."""
        left_out = self.replicates[1:]
        if self.subjects < _FEWEST_SUBJECTS or len(left_out) < 2 or np.isnan(self.replicates).any():
            return None
        from scipy.special import stdtrit

        parts = [left_out[self.strata == stratum] for stratum in np.unique(self.strata)]
        if min(map(len, parts)) < 2:
            parts = [left_out]
        freedom = np.array([len(part) - 1 for part in parts])
        variances = np.array([part.var() for part in parts]) * freedom + 1e-30
        welch = variances.sum() ** 2 / (variances**2 / freedom).sum()
        return float(variances.sum()), float(stdtrit(welch, 0.975))

    @property
    def interval(self) -> Interval | None:
        if not (spread := self._spread()):
            return None
        (variance, t), p = spread, float(self.replicates[0])
        if variance < 1e-15 or not 0 < p < 1:
            # No subject differs, which says little: bound it as that many independent trials would.
            return _wilson(p, self.subjects, _NORMAL)
        if self.is_rate:
            return _wilson(p, p * (1 - p) / variance, t)
        odds, factor = p / (1 - p), float(np.exp(min(t * variance**0.5 / (p * (1 - p)), 30)))
        return odds / (odds + factor), odds * factor / (1 + odds * factor)


class Difference(Estimate):
    """One estimate less another on the same images."""

    @property
    def interval(self) -> Interval | None:
        if not (spread := self._spread()):
            return None
        (variance, t), value = spread, float(self.replicates[0])
        half = t * variance**0.5
        if self.is_rate:
            # A rate moves in steps, and few subjects may show none of them: allow half a step.
            half = (half**2 + (0.5 / self.subjects) ** 2) ** 0.5
        return max(value - half, -1.0), min(value + half, 1.0)


class Sample:
    """A set of images, and who is in each. Without subjects there are estimates but no intervals."""

    def __init__(self, size: int, subjects: Sequence[str | None] | None = None) -> None:
        self._known = bool(subjects) and None not in subjects
        self._subjects = (
            np.unique(np.array(subjects), return_inverse=True)[1] if self._known else np.arange(size)
        )
        groups = min(int(self._subjects.max(initial=-1)) + 1, _MOST_GROUPS) if self._known else 0
        # Row 0 keeps every image, and each other row leaves one group out.
        self._kept = self._subjects % _MOST_GROUPS != np.arange(-1, groups)[:, None]

    def _count(self, where: NDArray[np.bool_]) -> int:
        return len(np.unique(self._subjects[where]))

    def _holds(self, where: NDArray[np.bool_]) -> NDArray[np.integer]:
        """For each group, 1 if it has any of these images."""
        return (~self._kept[1:, where]).any(axis=1).astype(int)

    def mean(self, values: ArrayLike, where: NDArray[np.bool_] | None = None) -> Estimate:
        """Of values between 0 and 1, such as whether each decision changed. NaN values are left out."""
        values = np.asarray(values, dtype=float)
        where = ~np.isnan(values) if where is None else where
        kept = self._kept[:, where]
        total = np.einsum("gn,n->g", kept, values[where])
        return Estimate(_ratio(total, kept.sum(axis=1)), self._holds(where), self._count(where))

    def metrics(
        self, truth: ArrayLike, probabilities: ArrayLike, called: ArrayLike | None = None
    ) -> dict[str, Estimate]:
        """Each of `METRICS`. A withheld image, given as NaN, ranks as 0.5 and is decided wrongly.

        `called` tells which images were predicted to be positive: by default, those from 0.5 on.
        """
        truth, scores = np.asarray(truth, dtype=bool), np.asarray(probabilities, dtype=float)
        called = np.where(np.isnan(scores), ~truth, scores >= 0.5 if called is None else called)
        hits, calls, positives = (self._kept[:, w].sum(axis=1) for w in (truth & called, called, truth))
        smaller = min(self._count(truth), self._count(~truth))
        strata = self._holds(truth) + 2 * self._holds(~truth)
        auroc, auprc = self._ranking(truth, np.nan_to_num(scores, nan=0.5))
        return {
            "auroc": Estimate(auroc, strata, smaller, is_rate=False),
            # AUPRC depends much on the classes' sizes, so for it they are not taken as given.
            "auprc": Estimate(auprc, np.zeros_like(strata), smaller, is_rate=False),
            "sensitivity": self.mean(called, truth),
            "specificity": self.mean(~called, ~truth),
            "f1": Estimate(
                _ratio(2 * hits, (calls + positives) * (positives > 0)), strata, self._count(truth)
            ),
        }

    def _ranking(self, truth: NDArray[np.bool_], scores: NDArray) -> tuple[NDArray, NDArray]:
        if not truth.size:
            return np.full(1, np.nan), np.full(1, np.nan)
        order = np.argsort(-scores, kind="stable")
        ends = np.flatnonzero(np.diff(scores[order], append=np.inf))  # The last image of each run of ties.
        kept = self._kept[:, order]
        true, false = ((kept & w[order]).cumsum(axis=1, dtype=np.int32)[:, ends] for w in (truth, ~truth))
        new_true, new_false = (np.diff(count, prepend=0, axis=1) for count in (true, false))
        pairs = true[:, -1].astype(float) * false[:, -1]
        auroc = _ratio(np.einsum("gn,gn->g", new_false, 2 * true - new_true, dtype=float) / 2, pairs)
        precision = true / np.maximum(true + false, 1)
        return auroc, _ratio(np.einsum("gn,gn->g", new_true, precision), true[:, -1] * (pairs > 0))


def gives_label_away(kinds: Sequence[object], truth: Sequence[bool], subjects: Sequence[str | None]) -> bool:
    """Whether an image's kind (its palette, say) predicts the class, beyond chance among the subjects."""
    rows = {
        (subject or n, str(kind), bool(y))
        for n, (subject, kind, y) in enumerate(zip(subjects, kinds, truth, strict=True))
    }
    names, which = np.unique([kind for _, kind, _ in rows], return_inverse=True)
    counts = np.zeros((len(names), 2))
    np.add.at(counts, (which, np.array([y for *_, y in rows], dtype=int)), 1)
    if len(names) < 2 or not counts.sum(axis=0).all():
        return False
    from scipy.special import chdtrc

    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    chi2 = float(((counts - expected) ** 2 / expected).sum())
    return bool(chdtrc(len(names) - 1, chi2) < 0.01 and chi2 / counts.sum() > 0.3**2)


def _ratio(top: NDArray, bottom: NDArray) -> NDArray[np.float64]:
    return np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom > 0)


def _wilson(p: float, n: float, z: float) -> Interval:
    centre, half = p + z**2 / (2 * n), z * (p * (1 - p) / n + z**2 / (4 * n**2)) ** 0.5
    return max(0.0, min(p, (centre - half) / (1 + z**2 / n))), min(
        1.0, max(p, (centre + half) / (1 + z**2 / n))
    )
