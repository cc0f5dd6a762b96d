"""The test behind `unfamiliar`: how far a scene's features are from those of the training scenes.

Distance from a Gaussian finds other scenes. It misses a frame that is merely turned or cut, since that is
made of familiar parts, so each such fault also gets a direction of its own to be measured along.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .linear import Indices, Matrix, folds, principal_axes, spread_of

_RANK = 96
"""The directions in which training scenes may vary freely. The rest share one small variance."""
_CLEAN, _DEGRADED = 0.995, 0.985
"""The shares of clean and of degraded frames of unseen subjects that the distance's limit lets through."""
_ROOM = 1.1
"""A ratio. The limit is measured with a quarter of the subjects left out, and new ones vary a little more."""
_UPRIGHT = 0.999
"""The share of sound frames that the limit along each fault's direction lets through."""
_CLEAN_SPREADS = 3.5
"""In standard deviations: how far that limit is from clean frames at least. Each fault adds its alarms."""


@dataclass(frozen=True, eq=False)
class Familiarity:
    mean: Matrix
    spread: Matrix
    discounts: Matrix
    """`[features, rank]`: what is taken off a squared distance, along the directions of usual variation."""
    contrasts: Matrix
    """`[features, faults]`: 0 at the training scenes, and 1 at the limit."""
    limit: float = 1.0

    @classmethod
    def fit(
        cls, sound: Matrix, clean: Indices, subjects: Indices, faulty: Matrix, of_subjects: Indices
    ) -> Self:
        """`sound` are features of clean and degraded frames, and `clean` says which rows are clean.

        `faulty` is `[frames, faults, features]`. Every limit comes from subjects that were left out.
        """
        scores, reached = np.zeros((len(sound), 1 + faulty.shape[1])), np.zeros(faulty.shape[:2])
        for held in folds(subjects):
            unseen = np.isin(of_subjects, subjects[held])
            test = cls._unlimited(sound[~held], faulty if unseen.all() else faulty[~unseen])
            scores[held] = test.of(sound[held])
            reached[unseen] = np.einsum(
                "nkf,fk->nk", (faulty[unseen] - test.mean) / test.spread, test.contrasts
            )
        distance = max(np.quantile(scores[clean, 0], _CLEAN), np.quantile(scores[:, 0], _DEGRADED))
        whole = cls._unlimited(sound, faulty)
        gains = _gains(scores[:, 1:], scores[clean, 1:], np.median(reached, axis=0))
        return replace(whole, contrasts=whole.contrasts * gains, limit=_ROOM * float(distance))

    @classmethod
    def _unlimited(cls, sound: Matrix, faulty: Matrix) -> Self:
        """Its distance is in the small variance's units, and each contrast is 1 at the fault's mean."""
        mean, spread = sound.mean(axis=0), spread_of(sound)
        scores = (sound - mean) / spread
        axes, variances = principal_axes(scores, min(_RANK, min(scores.shape) // 4))
        rest = max((scores.var(axis=0).sum() - variances.sum()) / (len(mean) - len(variances)), 1e-6)
        discounts = axes * np.sqrt(1 - rest / np.maximum(variances, rest)).astype(np.float32)
        offsets = ((faulty.mean(axis=0) - mean) / spread).T
        directions = offsets - discounts @ (discounts.T @ offsets)
        contrasts = directions / np.maximum((directions * offsets).sum(axis=0), 1e-6)
        return cls(mean, spread, discounts, contrasts)

    def distance_among(self, features: int) -> Self:
        """Its distance alone, for rows of so many features, of which its own are the first."""
        rest = [(0, features - len(self.mean)), (0, 0)]
        return replace(
            self,
            mean=np.pad(self.mean, rest[0]),
            spread=np.pad(self.spread, rest[0], constant_values=np.inf),
            discounts=np.pad(self.discounts, rest),
            contrasts=np.zeros((features, 1)),
        )

    def sees(self, fault: int) -> bool:
        """Whether that fault has a limit."""
        return bool(self.contrasts[:, fault].any())

    def of(self, features: Matrix) -> Matrix:
        """For each row: its distance, and how far it has gone toward each fault. Over 1 is unfamiliar."""
        scores = (features - self.mean) / self.spread
        squared = (scores**2).sum(axis=1) - ((scores @ self.discounts) ** 2).sum(axis=1)
        return np.column_stack([np.sqrt(squared.clip(min=0)) / self.limit, scores @ self.contrasts])


def _gains(sound: Matrix, clean: Matrix, faulty: Matrix) -> Matrix:
    """For each fault, one over its limit: halfway to the typical `faulty` frame, or past the sound ones.

    Scenes that look alike either way up cannot show that they were turned. Such a fault gets no limit at
    all, since it could only raise false alarms.
    """
    furthest = np.maximum(
        np.quantile(sound, _UPRIGHT, axis=0), clean.mean(axis=0) + _CLEAN_SPREADS * clean.std(axis=0)
    )
    return (faulty > furthest) / np.maximum(furthest, faulty / 2).clip(min=1e-6)
