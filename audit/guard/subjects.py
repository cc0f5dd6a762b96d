"""One answer for a subject, from all of their images.

The subject's probabilities are the means of the answered images'. Each withheld image stands for the range
that each class's probability could have had. If the mean over all images is decided otherwise with any one
class at the top of those ranges and the rest at the bottom, the withheld images could have turned the answer,
and there is none.
"""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np
from pydantic import Field

from ...models.decision import Answer, Decision, Floats, Probabilities
from ...models.decision.contests import softmax
from .judge import Judgement
from .result import Bounds, Record, Result

_ANYTHING: Bounds = (0.0, 1.0)
_MARGINS = 2.0
"""How far from an uncertain answer its clean frame's may lie. One margin holds 4 in 5, and two nearly all."""


class Combined(Record):
    """The answer for one subject, or for all the frames of one file."""

    probability: float | None = Field(description="The mean over the answered images. Null with no answer.")
    probabilities: Probabilities | None = Field(default=None, description="The same for each class.")
    prediction: str | None
    answered: int = Field(description="The images that have a prediction of their own.")
    warning: str | None = Field(default=None, description="What the withheld images mean for the answer.")


def could_be(judgement: Judgement) -> dict[str, Bounds] | None:
    """For an image that is withheld only for lying too near another answer. Of others nothing is known."""
    if judgement.prediction or not judgement.bare or judgement.uncalibrated:
        return None
    decision, corrected = judgement.bare.decision, judgement.bare.shifted(judgement.assessment.shift)
    reaches = _MARGINS * judgement.assessment.margin * np.eye(len(decision.classes))
    low, high = (softmax(decision.scores(corrected.logits) + way * reaches).diagonal() for way in (-1, 1))
    return dict(zip(decision.classes, zip(low.tolist(), high.tolist(), strict=True), strict=True))


def combine(results: Sequence[Result], decision: Decision) -> Combined:
    """Of one subject's results. Each image counts once, and so does each frame of a sequence."""
    answered = [result.probabilities for result in results if result.probabilities]
    withheld = [result.could_be or {} for result in results if not result.probabilities]
    mean = _subject_probabilities(answered, withheld, decision)
    probability, prediction = Answer() if mean is None else decision.answer(mean)
    return Combined(
        probability=probability,
        probabilities=None if mean is None else decision.named(mean),
        prediction=prediction,
        answered=len(answered),
        warning=_warning(len(answered), len(withheld), mean is not None),
    )


def _subject_probabilities(
    answered: Sequence[Probabilities], withheld: Sequence[dict[str, Bounds]], decision: Decision
) -> Floats | None:
    """The rule itself. None where no image was answered, or the withheld ones could turn the answer."""

    def mean(images: Sequence[Probabilities]) -> Floats:
        return np.array([fmean(each[name] for each in images) for name in decision.classes])

    def favouring(rival: str) -> Iterator[Probabilities]:
        for bounds in withheld:
            yield {name: bounds.get(name, _ANYTHING)[name == rival] for name in decision.classes}

    if not answered:
        return None
    extremes = (mean([*answered, *favouring(rival)]) for rival in decision.classes if withheld)
    outcomes = {decision.answer(each).prediction for each in (mean(answered), *extremes)}
    return mean(answered) if len(outcomes) == 1 else None


def _warning(answered: int, withheld: int, holds: bool) -> str | None:
    if not answered:
        return "No prediction, because no image got one. Each image's warning says why."
    if not withheld:
        return None
    count = f"{withheld} of the {answered + withheld} images got no prediction"
    if holds:
        return f"{count}, which could not have turned this answer."
    return f"{count}, which could have turned the answer, so there is none. Each image's warning says why."
