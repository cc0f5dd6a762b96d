"""The guard: one image in, one result out. The audit, the gate and the server all go through it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...models.model import Model, Prediction
from ...support.errors import UnreadableError, UnrelatedFileError
from ...thermal.palettes.tables import PAPER_PALETTES, Palette, canonical, get_palette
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
    repair: Repair | None = None
    predictions: dict[str, Prediction] = field(default_factory=dict)
    """By the palette that the levels were rendered in."""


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

    def examine_file(
        self,
        source: Source,
        path: str,
        audit: bool = False,
        palettes: tuple[Palette, ...] | None = None,
        skip_unrelated: bool = False,
    ) -> Iterator[Examination]:
        """Each frame of a file. Damage ends it with an `unreadable` result, and never raises.

        With `skip_unrelated`, a file that holds no image at all does raise `UnrelatedFileError`.
        """
        next_frame = None
        try:
            for frame in read_frames(source, self.site.units):
                yield self.examine(frame, path, audit, palettes)
                next_frame = None if frame.index is None else frame.index + 1
        except UnreadableError as error:
            if skip_unrelated and isinstance(error, UnrelatedFileError):
                raise
            yield Examination(self.unreadable(path, error, next_frame))

    def repairs(self, source: Source) -> Iterator[Repair]:
        """Each frame's repair alone, up to any damage."""
        with suppress(UnreadableError):
            yield from map(self.repairer, read_frames(source, self.site.units))

    def examine(
        self, frame: Frame, path: str, audit: bool = False, palettes: tuple[Palette, ...] | None = None
    ) -> Examination:
        """An `audit` also predicts from the picture untouched, and from the levels in each of `palettes`.

        By default those are the paper's five and the one that the picture shows.
        """
        repair = self.repairer(frame)
        metadata = self.model.metadata if self.model else None
        said = warning(repair, metadata)
        fields = {
            "frame": frame.index,
            "source": "rendering" if frame.celsius is None else "temperatures",
            "verdict": "unknown" if repair.levels is None else "mismatch" if repair.reasons else "ok",
            "reasons": repair.reasons,
            "warning": said and " ".join([said, *frame.notes]),
            "notes": frame.notes,
            "palette": repair.palette and repair.palette.name,
            "candidates": repair.candidates,
            "unrecovered": repair.unrecovered,
            "shape": frame.shape,
            "celsius": None if frame.celsius is None else _summary(frame.celsius),
        }
        predictions: dict[str, Prediction] = {}
        if self.model and metadata:
            own = metadata.recipe.palette
            if repair.levels is not None:
                others = (
                    (default_palettes([repair.palette]) if palettes is None else palettes) if audit else ()
                )
                predictions = self.predict(repair.for_network, (own, *others))
                probability = predictions[own.name].probability
                called = metadata.positive if probability >= metadata.threshold else metadata.negative
                fields |= {"probability": probability, "prediction": called}
                if audit:
                    fields["by_palette"] = {name: each.probability for name, each in predictions.items()}
            if audit and frame.picture is not None:
                received = metadata.recipe.as_is(frame.picture)
                untouched = not repair.reasons and repair.levels is not None and frame.celsius is None
                if untouched and np.array_equal(received, metadata.recipe.tensor(repair.for_network)):
                    fields["probability_as_received"] = fields["probability"]
                else:
                    fields["probability_as_received"] = self.model.predict([received])[0].probability
        return Examination(self._result(path, fields), repair, predictions)

    def predict(self, levels: Levels, palettes: Iterable[Palette]) -> dict[str, Prediction]:
        """With the levels rendered in each palette. Of two with one name, the first counts."""
        assert self.model
        distinct: dict[str, Palette] = {}
        for palette in palettes:
            distinct.setdefault(palette.name, palette)
        tensors = [self.model.metadata.recipe.tensor(levels, palette) for palette in distinct.values()]
        return dict(zip(distinct, self.model.predict(tensors), strict=True))

    def unreadable(self, path: str, error: Exception, frame: int | None = None) -> Result:
        said = f"Not read, because {error}"
        return self._result(path, {"frame": frame, "verdict": "unreadable", "warning": said})

    def _result(self, path: str, fields: dict[str, object]) -> Result:
        model = (
            {"threshold": self.model.metadata.threshold, "model_digest": self.model.digest}
            if self.model
            else {}
        )
        return Result.model_validate({"path": path} | fields | model)


def default_palettes(found: Iterable[Palette | None]) -> tuple[Palette, ...]:
    """The paper's five and those found, each name with one table whichever camera's copy was seen."""
    seen = sorted({palette for palette in found if palette}, key=lambda palette: palette.name)
    return (*map(get_palette, PAPER_PALETTES), *map(canonical, seen))


def _summary(celsius: NDArray[np.float32]) -> Celsius:
    values = celsius[~np.isnan(celsius)] if np.isnan(celsius.min()) else celsius
    low, mean, high = (round(float(v), 4) for v in (values.min(), values.mean(), values.max()))
    return Celsius(min=low, mean=mean, max=high)
