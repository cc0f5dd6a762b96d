"""From the probabilities of a model's classes to its answer.

Of two classes, the positive one is predicted from a threshold on. Of more, the likeliest is.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating]
Probabilities = dict[str, float]
"""By class, in the order of the model's outputs."""

WITHHELD = -1
"""In place of a class's number."""

_LEAST_PROBABILITY = 1e-7
"""What float32 can tell from 1. It bounds a logit at about 16."""


class Answer(NamedTuple):
    """A model's answer to one image. The default is a withheld one."""

    probability: float | None = None
    prediction: str | None = None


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

    def changed_from(self, before: Answers) -> NDArray[np.bool_]:
        """Where the class differs. One that either withheld counts as changed."""
        return (self.decided != before.decided) | ~self.given


@dataclass(frozen=True)
class Decision:
    """A model's rule. Arrays of probabilities have the classes along their last axis."""

    classes: tuple[str, ...]
    positives: tuple[str, ...]
    threshold: float = 0.5
    """Over two classes it is always 0.5, which favours none."""

    @property
    def positive(self) -> str:
        """The positive classes as one name, for people."""
        return " or ".join(self.positives)

    @property
    def stored_positive(self) -> str | tuple[str, ...]:
        """As a model file has them: one name, or a list of several."""
        return self.positives[0] if len(self.positives) == 1 else self.positives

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

    @property
    def is_positive(self) -> NDArray[np.bool_]:
        return np.array([name in self.positives for name in self.classes])

    @property
    def _against(self) -> int:
        return self.classes.index(self.negatives[0])

    def named(self, probabilities: Floats) -> Probabilities:
        return dict(zip(self.classes, probabilities.tolist(), strict=True))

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
        return self._answers(probability, np.where(np.isnan(probability), WITHHELD, decided))

    def gathered(self, answers: Iterable[Answer]) -> Answers:
        """Those that were decided already."""
        numbers = {None: WITHHELD} | {name: number for number, name in enumerate(self.classes)}
        listed = list(answers)
        decided = np.array([numbers[each.prediction] for each in listed], dtype=np.intp)
        return self._answers(np.array([each.probability for each in listed], dtype=float), decided)

    def answer(self, probabilities: Floats) -> Answer:
        """For one image, or one subject."""
        found = self.answers(probabilities)
        return Answer(float(found.probability), self.classes[int(found.decided)])

    def _answers(self, probability: Floats, decided: NDArray[np.intp]) -> Answers:
        return Answers(probability, decided, (decided != WITHHELD) & self.is_positive[decided])

    def logits(self, probabilities: Floats) -> Floats:
        """The log odds of each other class against the first negative one: a single one for two classes."""
        logs = np.log(probabilities.astype(float).clip(min=_LEAST_PROBABILITY))
        return np.delete(logs, self._against) - logs[self._against]

    def scores(self, logits: Floats) -> Floats:
        """The same for every class, in their order."""
        return np.insert(logits, self._against, 0.0)
