"""The guard: one image in, one result out. The audit, the gate and the server all go through it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from ...models.model import Model, Prediction
from ...support.errors import UnreadableError, UnrelatedFileError
from ...thermal.palettes.tables import Palette
from ...thermal.profile.scene import Scene
from ...thermal.readers import Frame, Source, read_frames
from ...thermal.recipe import Levels
from ...thermal.site import Site
from .repairer import Repair, Repairer
from .result import Celsius, Result
from .wording import warning


@dataclass(frozen=True, eq=False)
class Examination:
    """A result, and what led to it."""

    result: Result
    model: Model | None = None
    frame: Frame | None = None
    repair: Repair | None = None
    levels: Levels | None = None
    """Those that the prediction was made from. None where there is no prediction."""
    predictions: dict[str, Prediction] = field(default_factory=dict)
    """By the palette that the levels were rendered in. The model's own comes first."""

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
        """Each frame of a file. Damage ends it with an `unreadable` result, and never raises.

        With `skip_unrelated`, a file that holds no image at all does raise `UnrelatedFileError`.
        """
        next_frame = None
        try:
            for frame in read_frames(source, self.site.units):
                yield self.examine(frame, path)
                next_frame = None if frame.index is None else frame.index + 1
        except UnreadableError as error:
            if skip_unrelated and isinstance(error, UnrelatedFileError):
                raise
            yield self.unreadable(path, error, next_frame)

    def repairs(self, source: Source) -> Iterator[Repair]:
        """Each frame's repair alone, up to any damage."""
        with suppress(UnreadableError):
            yield from map(self.repairer, read_frames(source, self.site.units))

    def examine(self, frame: Frame, path: str) -> Examination:
        repair, model = self.repairer(frame), self.model
        levels, predictions, probability = None, {}, None
        if model and repair.levels is not None:
            levels, own = repair.for_network, model.metadata.recipe.palette
            predictions = self.predict(levels, [own])
            probability = predictions[own.name].probability
        said = warning(repair, model and model.metadata)
        result = Result(
            path=path,
            frame=frame.index,
            source="rendering" if frame.celsius is None else "temperatures",
            verdict="unknown" if repair.levels is None else "mismatch" if repair.reasons else "ok",
            reasons=list(repair.reasons),
            warning=said and " ".join([said, *frame.notes]),
            notes=list(frame.notes),
            palette=repair.palette and repair.palette.name,
            candidates=list(repair.candidates),
            unrecovered=repair.unrecovered,
            shape=frame.shape,
            celsius=None if frame.celsius is None else Celsius.of(frame.celsius),
            probability=probability,
            prediction=model.metadata.class_of(probability) if model and probability is not None else None,
            threshold=model and model.metadata.threshold,
            model_digest=model and model.digest,
        )
        return Examination(result, model, frame, repair, levels, predictions)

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
            threshold=self.model and self.model.metadata.threshold,
            model_digest=self.model and self.model.digest,
        )
        return Examination(result, self.model)
