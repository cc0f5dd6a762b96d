"""One answer for a subject, from all of their images.

The subject's probability is the mean of the answered images'. Each withheld image stands for the range that
its probability could have had. If the mean over all images is decided otherwise at either end of those
ranges, the withheld images could have turned the answer, and there is none.
"""

from collections.abc import Callable, Sequence
from statistics import fmean

from pydantic import Field

from .judge import Judgement
from .result import Bounds, Record, Result

Decide = Callable[[float], str]
"""From a probability to a class, as a model's `class_of`."""

_ANYTHING: Bounds = (0.0, 1.0)
_MARGINS = 2.0
"""How far from an uncertain answer its clean frame's may lie. One margin holds 4 in 5, and two nearly all."""


class Combined(Record):
    """The answer for one subject, or for all the frames of one file."""

    probability: float | None = Field(description="The mean over the answered images. Null with no answer.")
    prediction: str | None
    answered: int = Field(description="The images that have a prediction of their own.")
    warning: str | None = Field(default=None, description="What the withheld images mean for the answer.")


def could_be(judgement: Judgement) -> Bounds | None:
    """For an image that is withheld only for lying too near the threshold. Of others nothing is known."""
    if judgement.prediction or not judgement.bare or judgement.uncalibrated:
        return None
    shift, reach = judgement.assessment.shift, _MARGINS * judgement.assessment.margin
    low, high = (judgement.bare.shifted(shift + way * reach).probability for way in (-1, 1))
    return low, high


def combine(results: Sequence[Result], decide: Decide) -> Combined:
    """Of one subject's results. Each image counts once, and so does each frame of a sequence."""
    answered = [result.probability for result in results if result.probability is not None]
    withheld = [result.could_be or _ANYTHING for result in results if result.probability is None]
    probability = subject_probability(answered, withheld, decide)
    return Combined(
        probability=probability,
        prediction=None if probability is None else decide(probability),
        answered=len(answered),
        warning=_warning(len(answered), len(withheld), probability is not None),
    )


def subject_probability(
    answered: Sequence[float], withheld: Sequence[Bounds], decide: Decide
) -> float | None:
    """The rule itself. None where no image was answered, or the withheld ones could turn the answer."""
    if not answered:
        return None
    probability = fmean(answered)
    extremes = (fmean([*answered, *ends]) for ends in zip(*withheld, strict=True))
    return probability if all(decide(each) == decide(probability) for each in extremes) else None


def _warning(answered: int, withheld: int, holds: bool) -> str | None:
    if not answered:
        return "No prediction, because no image got one. Each image's warning says why."
    if not withheld:
        return None
    count = f"{withheld} of the {answered + withheld} images got no prediction"
    if holds:
        return f"{count}, which could not have turned this answer."
    return f"{count}, which could have turned the answer, so there is none. Each image's warning says why."
