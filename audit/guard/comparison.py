"""What an audit adds to a result: the bare model's answers to the picture, and in other palettes."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ...models.decision import Answer
from ...models.model import Prediction
from ...thermal.palettes import PAPER_PALETTES
from ...thermal.palettes.tables import Palette, canonical, get_palette
from .examine import Examination
from .result import Result


def compared(examination: Examination, palettes: Iterable[Palette] | None = None) -> Examination:
    """With `probability_as_received` and `by_palette`.

    By default the palettes are the paper's five and the one that the picture shows.
    """
    if not examination.repair:
        return examination
    wanted = default_palettes([examination.repair.palette]) if palettes is None else palettes
    predictions = examination.in_palettes(wanted)
    probability, prediction = _as_received(examination)
    received = {"probability_as_received": probability, "prediction_as_received": prediction}
    result = with_palettes(examination.result.model_copy(update=received), predictions)
    return replace(examination, result=result, predictions=predictions)


def with_palettes(result: Result, predictions: dict[str, Prediction]) -> Result:
    """With these added to those that it has."""
    answers = {name: each.answer for name, each in predictions.items()}
    probabilities = (result.by_palette or {}) | {name: each.probability for name, each in answers.items()}
    classes = (result.prediction_by_palette or {}) | {name: each.prediction for name, each in answers.items()}
    return result.model_copy(
        update={"by_palette": probabilities or None, "prediction_by_palette": classes or None}
    )


def default_palettes(found: Iterable[Palette | None]) -> tuple[Palette, ...]:
    """The paper's five and those found, each name with one table whichever camera's copy was seen."""
    seen = sorted({palette for palette in found if palette}, key=lambda palette: palette.name)
    return (*map(get_palette, PAPER_PALETTES), *map(canonical, seen))


def _as_received(examination: Examination) -> Answer:
    model, frame, levels = examination.model, examination.frame, examination.levels
    if not model or not frame or frame.picture is None:
        return Answer()
    recipe, result = model.metadata.recipe, examination.result
    if result.verdict == "ok" and examination.repair and examination.repair.untouched:
        return result.answer
    received = recipe.as_is(frame.picture)
    untouched = result.verdict == "ok" and frame.celsius is None
    if untouched and levels is not None and np.array_equal(received, recipe.tensor(levels)):
        return result.answer
    return model.predict([received])[0].answer
