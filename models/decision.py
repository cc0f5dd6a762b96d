"""From the probabilities of a model's classes to its answer.

Of two classes, the positive one is predicted from a threshold on. Of more, the likeliest is. Both are the
class of the highest score, where a score is the log odds against the first negative class, less the
threshold's. Those log odds are the `logits`: one for each other class, and so a single one for two classes.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating]
Probabilities = dict[str, float]
"""By class, in the order of the model's outputs."""

WITHHELD = -1
"""In place of a class's number."""

_LEAST_PROBABILITY = 1e-7
"""What float32 can tell from 1. It bounds a logit at about 16."""


@dataclass(frozen=True, eq=False)
class Answers:
    """A model's answers to some images, with one value an image in each array."""

    probability: Floats
    """Of the positive classes together. NaN where the answer is withheld."""
    decided: NDArray[np.intp]
    """The number of the predicted class, or `WITHHELD`."""
    called: NDArray[np.bool_]
    """Whether that class is a positive one."""

    def __getitem__(self, which: list[int] | NDArray) -> Self:
        return type(self)(self.probability[which], self.decided[which], self.called[which])

    @property
    def given(self) -> NDArray[np.bool_]:
        return self.decided != WITHHELD

    def changed_from(self, before: "Answers") -> NDArray[np.bool_]:
        """Where the class differs. One that either withheld counts as changed."""
        return (self.decided != before.decided) | ~self.given


@dataclass(frozen=True)
class Decision:
    """Arrays of probabilities have the classes along their last axis."""

    classes: tuple[str, ...]
    positives: tuple[str, ...]
    threshold: float = 0.5
    """Over two classes it is always 0.5, which favours none."""

    @property
    def positive(self) -> str:
        """The positive classes as one name, for people."""
        return " or ".join(self.positives)

    @property
    def negatives(self) -> tuple[str, ...]:
        return tuple(name for name in self.classes if name not in self.positives)

    @property
    def stated_threshold(self) -> float | None:
        """None where the likeliest class is the prediction."""
        return self.threshold if len(self.classes) == 2 else None

    @property
    def threshold_logit(self) -> float:
        return math.log(self.threshold / (1 - self.threshold))

    @cached_property
    def is_positive(self) -> NDArray[np.bool_]:
        return np.array([name in self.positives for name in self.classes])

    @cached_property
    def _against(self) -> int:
        return self.classes.index(self.negatives[0])

    def named(self, probabilities: Floats) -> Probabilities:
        return dict(zip(self.classes, probabilities.tolist(), strict=True))

    def rows(self, named: Iterable[Mapping[str, float] | None]) -> Floats:
        """`[images, classes]`, with NaN for None."""
        rows = [[each[name] if each else np.nan for name in self.classes] for each in named]
        return np.array(rows, dtype=float).reshape(-1, len(self.classes))

    def probability(self, probabilities: Floats) -> Floats:
        """Of the positive classes together."""
        return np.minimum(probabilities[..., self.is_positive].sum(axis=-1, dtype=float), 1)

    def likeliest_positive(self, probabilities: Floats) -> NDArray[np.intp]:
        """The class whose attention is shown."""
        return np.where(self.is_positive, probabilities, -1).argmax(axis=-1)

    def answers(self, probabilities: Floats, thresholds: ArrayLike | None = None) -> Answers:
        """A study gives `thresholds`, since each of its folds has its own."""
        probability = self.probability(probabilities)
        if self.stated_threshold is None:
            decided = probabilities.argmax(axis=-1)
        else:
            reached = probability >= np.asarray(self.threshold if thresholds is None else thresholds)
            decided = np.where(reached, 1 - self._against, self._against)
        given = ~np.isnan(probability)
        return Answers(probability, np.where(given, decided, WITHHELD), given & self.is_positive[decided])

    def of(self, named: Iterable[Mapping[str, float] | None]) -> Answers:
        """From each result's `probabilities`."""
        return self.answers(self.rows(named))

    def class_of(self, probabilities: Floats) -> str:
        return self.classes[int(self.answers(probabilities).decided)]

    def logits(self, probabilities: Floats) -> Floats:
        logs = np.log(probabilities.astype(float).clip(min=_LEAST_PROBABILITY))
        return np.delete(logs, self._against) - logs[self._against]

    def scores(self, logits: Floats) -> Floats:
        """The log odds of every class, in their order."""
        return np.insert(logits, self._against, 0.0)


def softmax_of(scores: Floats) -> Floats:
    """Along the last axis, in the form that for two classes is the sigmoid of their difference."""
    with np.errstate(over="ignore"):
        return 1 / np.exp(scores[..., None, :] - scores[..., None]).sum(axis=-1)


def with_zero(logits: Floats) -> Floats:
    """The score of every class, from logits that are counted from the threshold. The negative one is first."""
    return np.concatenate([np.zeros_like(logits[..., :1]), logits], axis=-1)


def winners(logits: Floats) -> NDArray[np.intp]:
    """The place in `with_zero` of the highest score. A tie goes to the later class, as at a threshold."""
    return logits.shape[-1] - with_zero(logits)[..., ::-1].argmax(axis=-1)


def lead(logits: Floats) -> Floats:
    """Of the highest score in `with_zero` over the next. For two classes it is the way to the threshold."""
    scores = np.sort(with_zero(logits), axis=-1)
    return scores[..., -1] - scores[..., -2]
