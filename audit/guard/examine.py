"""The guard: one image in, one result out. The audit, the gate and the server all go through it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...models.model import Model, Prediction
from ...support.errors import UnreadableError, UnrelatedFileError
from ...thermal.palettes.tables import Palette
from ...thermal.profile.condition import turned
from ...thermal.profile.scene import Scene
from ...thermal.readers import Frame, Source
from ...thermal.recipe import Levels, Rgb
from ...thermal.site import Site
from .judge import Judgement, judge
from .repairer import Repair, Repairer
from .result import Celsius, Result
from .subjects import could_be
from .wording import warning


@dataclass(frozen=True, eq=False)
class Examination:
    """A result, and what led to it."""

    result: Result
    model: Model | None = None
    frame: Frame | None = None
    repair: Repair | None = None
    judgement: Judgement | None = None
    predictions: dict[str, Prediction] = field(default_factory=dict)
    """By the palette that the levels were rendered in. The model's own comes first."""

    @property
    def levels(self) -> Levels | None:
        """Those that the prediction was made from. None where there is no prediction."""
        return self.judgement.levels if self.judgement and self.predictions else None

    @property
    def repaired(self) -> Levels | None:
        """The same at the image's own size."""
        if self.levels is None or not self.judgement or not self.repair or self.repair.levels is None:
            return None
        return np.ascontiguousarray(np.rot90(self.repair.levels, self.judgement.turns))

    @property
    def picture(self) -> Rgb | None:
        """The repair as it is shown and saved: in the model's palette, and at the image's own size."""
        if (levels := self.repaired) is None or not self.model or not self.repair or not self.judgement:
            return None
        drawn = turned(self.repair.picture, self.judgement.turns)
        return self.model.metadata.recipe.picture(levels) if drawn is None else drawn

    def in_palettes(self, palettes: Iterable[Palette]) -> dict[str, Prediction]:
        """Its predictions, with one in each of `palettes` too. All get the same correction."""
        if self.levels is None or not self.judgement:
            return {}
        others = [palette for palette in palettes if palette.name not in self.predictions]
        bare, shift = Guard(self.model).predict(self.levels, others), self.judgement.assessment.shift
        return self.predictions | {name: each.shifted(shift) for name, each in bare.items()}

    @property
    def was_trained_on(self) -> bool:
        """Whether it is one of the model's training frames, even if the guard withheld it."""
        if not self.model or not (known := self.model.metadata.training_frames):
            return False
        scene = self.repair and self.repair.scene
        if not scene and self.frame and self.frame.celsius is not None:
            scene = Scene.of(self.frame.celsius, self.model.metadata.recipe.scaling)
        return bool(scene and known.holds(scene))


@dataclass(frozen=True)
class Guard:
    """Without a model it reads and identifies, and predicts nothing."""

    model: Model | None = None
    site: Site = field(default_factory=Site)

    @cached_property
    def repairer(self) -> Repairer:
        if not self.model:
            return Repairer(site=self.site)
        metadata = self.model.metadata
        return Repairer(metadata.recipe, metadata.profile, metadata.accepted_palettes, self.site)

    def examine_file(self, source: Source, path: str, skip_unrelated: bool = False) -> Iterator[Examination]:
        """Each frame of a file. Damage gives an `unreadable` result, and never raises.

        With `skip_unrelated`, a file that holds no image at all does raise `UnrelatedFileError`.
        """
        try:
            for frame in self.site.frames(source):
                yield self.examine(frame, path)
        except UnreadableError as error:
            if skip_unrelated and isinstance(error, UnrelatedFileError):
                raise
            yield self.unreadable(path, error)

    def examine(self, frame: Frame, path: str) -> Examination:
        if frame.error:
            return self.unreadable(path, frame.error, frame.index)
        repair, model = self.repairer(frame), self.model
        judgement = judge(model, repair) if model else Judgement(repair.reasons, repair.levels)
        prediction = judgement.prediction
        said = warning(repair, judgement, model and model.metadata)
        result = Result(
            path=path,
            frame=frame.index,
            source="rendering" if frame.celsius is None or repair.drawn else "temperatures",
            verdict="unknown" if judgement.levels is None else "mismatch" if judgement.reasons else "ok",
            reasons=list(judgement.reasons),
            warning=said and " ".join([said, *frame.notes]),
            notes=list(frame.notes),
            palette=repair.palette and repair.palette.name,
            candidates=list(repair.candidates),
            unrecovered=repair.unrecovered,
            shape=frame.shape,
            celsius=None if frame.celsius is None else Celsius.of(frame.celsius),
            probability=prediction and prediction.probability,
            probabilities=prediction and prediction.decision.named(prediction.probabilities),
            prediction=prediction and prediction.answer.prediction,
            could_be=could_be(judgement),
            threshold=model and model.metadata.decision.stated_threshold,
            model_digest=model and model.digest,
        )
        predictions = {model.metadata.recipe.palette.name: prediction} if model and prediction else {}
        return Examination(result, model, frame, repair, judgement, predictions)

    def predict(self, levels: Levels, palettes: Iterable[Palette]) -> dict[str, Prediction]:
        """With the levels rendered in each palette. Of two with one name, the first counts."""
        assert self.model
        distinct: dict[str, Palette] = {}
        for palette in palettes:
            distinct.setdefault(palette.name, palette)
        recipe = self.model.metadata.recipe
        given = self.model.predict([recipe.tensor(levels, palette) for palette in distinct.values()])
        return {name: each.over(recipe, levels.shape) for name, each in zip(distinct, given, strict=True)}

    def unreadable(self, path: str, error: Exception, frame: int | None = None) -> Examination:
        result = Result(
            path=path,
            frame=frame,
            verdict="unreadable",
            warning=f"Not read, because {error}",
            threshold=self.model and self.model.metadata.decision.stated_threshold,
            model_digest=self.model and self.model.digest,
        )
        return Examination(result, self.model)
