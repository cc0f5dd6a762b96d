"""Which way a picture's palette runs. Its reverse holds the same colours, so only the scene can tell."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .fitted import Fitted, by_subject, mahalanobis, precision_of
from .scene import Scene

Direction = Literal["forward", "reversed", "unsure"]

_TO_KEEP, _TO_FLIP = 3.0, 4.0
"""In log odds. Flipping a picture wrongly is the worst outcome, so it takes the most evidence."""
_LEEWAY = 1.35
"""A ratio: how much further from the training data a scene may be when the prior agrees with it."""
_FAMILIAR = 0.98
"""The share of training scenes that lie within the furthest distance."""
_LEAST_SPREAD = 0.1
"""Of the mean score. Scenes that are all but alike must not make the test certain of everything."""
_MOST_WRONG, _MOST_UNSURE = 0.01, 0.25
"""Shares of the training scenes. Past either, it is better to ask the site than to guess."""


class DirectionTest(Fitted):
    """Tells a scene from its reverse by where it is warm."""

    mean: tuple[float, ...]
    precision: tuple[tuple[float, ...], ...]
    odds: float
    """Turns the discriminant into log odds, by how it spread out of fold."""
    furthest: float
    """The Mahalanobis distance beyond which a scene is unlike the training data."""
    wrong: float = 0.0
    """The share of training scenes that it would have turned the wrong way, out of fold."""
    unsure: float = 0.0

    @classmethod
    def fit(cls, patterns: NDArray, subjects: ArrayLike) -> Self:
        scores, distances = np.zeros(len(patterns)), np.zeros((len(patterns), 2))
        for held in by_subject(subjects):
            rest = patterns[~held]
            scores[held], distances[held] = _measure(patterns[held], rest.mean(axis=0), precision_of(rest))
        odds = 2 * max(scores.mean(), 0) / max(scores.var(), (_LEAST_SPREAD * scores.mean()) ** 2, 1e-9)
        furthest = float(np.quantile(distances[:, 0], _FAMILIAR))
        as_is = [_direction(odds * s, 0, d, furthest) for s, d in zip(scores, distances, strict=True)]
        return cls(
            mean=patterns.mean(axis=0).round(5).tolist(),
            precision=precision_of(patterns).round(5).tolist(),
            odds=odds,
            furthest=furthest,
            wrong=as_is.count("reversed") / len(as_is),
            unsure=as_is.count("unsure") / len(as_is),
        )

    @property
    def decisive(self) -> bool:
        """Whether these scenes can decide the direction at all."""
        return self.wrong <= _MOST_WRONG and self.unsure <= _MOST_UNSURE

    def of(self, scene: Scene, prior: float) -> Direction:
        """`prior` is the log odds of `forward` from all that is known but the scene."""
        if not self.decisive:
            return "unsure"
        (score,), (distances,) = _measure(scene.pattern[None], np.array(self.mean), np.array(self.precision))
        return _direction(self.odds * score, prior, distances, self.furthest)


def _measure(patterns: NDArray, mean: NDArray, precision: NDArray) -> tuple[NDArray, NDArray]:
    """Each pattern's discriminant, and its distance from the mean as it is and reversed."""
    offsets = np.stack([patterns - mean, -patterns - mean], axis=1)
    return patterns @ precision @ mean, mahalanobis(offsets, precision)


def _direction(evidence: float, prior: float, distances: NDArray, furthest: float) -> Direction:
    """Unless the prior agrees, a scene is turned over only if it is then well within the training data."""
    if evidence + prior >= _TO_KEEP and distances[0] <= furthest * (_LEEWAY if prior >= 0 else 1):
        return "forward"
    if evidence + prior <= -_TO_FLIP and distances[1] <= furthest * (_LEEWAY if prior < 0 else 1):
        return "reversed"
    return "unsure"
