"""Trials of other cameras: the conditions of the calibration, gathered by what they do to an image."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from ...models.model import Model
from ...thermal.conditions import CONDITIONS, Condition
from ...thermal.profile.condition import Specimen
from ...thermal.simulate import Drawing
from ..guard.examine import Guard
from ..guard.result import Result
from ..guard.simulation import captured, temperatures_of


@dataclass(frozen=True)
class CameraTrial:
    name: str
    conditions: tuple[Condition, ...]

    def run(self, model: Model, specimen: Specimen, rng: np.random.Generator) -> Result:
        """Through a camera of one of its conditions, whose name becomes the result's path."""
        recipe, condition = model.metadata.recipe, self.conditions[rng.integers(len(self.conditions))]
        camera = condition.camera(specimen.levels.shape, recipe.palette, rng)
        scaling = recipe.scaling
        if scaling.lacks_degrees:  # Its sites can send only pictures, and only over the training span.
            drawing = camera.drawing or Drawing(recipe.palette)
            camera = replace(camera, drawing=replace(drawing, stretch=(0.0, 1.0)))
        frame, site = captured(camera, temperatures_of(specimen, scaling), scaling, rng)
        return Guard(model, site).examine(frame, condition.name).result


def _by_kind() -> list[CameraTrial]:
    """One for each kind of difference, one for several at once, and one for what only needs repair."""
    kinds = defaultdict(list)
    for condition in CONDITIONS:
        several = "several faults" if condition.differences else "drawing"
        kinds[condition.differences[0] if len(condition.differences) == 1 else several].append(condition)
    return [CameraTrial(f"camera, {kind}", tuple(conditions)) for kind, conditions in kinds.items()]


CAMERA_TRIALS = _by_kind()
