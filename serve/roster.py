"""The models of one server, and which of them gets an image."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from starlette.exceptions import HTTPException

from ..audit.guard.examine import Examination, Guard
from ..models.model import Model
from ..models.runtime import Device
from ..support.errors import PaletteAuditError
from ..thermal.palettes.tables import Palette, get_palette
from ..thermal.readers import Frame
from ..thermal.repair.identify import identify
from ..thermal.site import Site

AUTO = "auto"
"""As a model's name, it leaves the choice to the server."""

_MOST_THREADS = 8


@dataclass(frozen=True)
class Served:
    """One model, loaded twice: requests side by side are fastest on a core each, and a lone one on all."""

    name: str
    model: Model
    alone: Model


@dataclass(frozen=True)
class Roster:
    models: tuple[Served, ...]
    """In the order given, which is the order of preference."""

    @classmethod
    def load(cls, paths: Sequence[str | os.PathLike[str]], cores: int, device: Device = "auto") -> Self:
        """Each model is named as its file, without `.onnx`."""
        if not paths:
            raise PaletteAuditError("A server needs a model. Give at least one model file.")
        models: dict[str, Served] = {}
        for path in paths:
            name = Path(path).name.removesuffix(".onnx")
            if name in (*models, AUTO):
                raise PaletteAuditError(f"The model name {name} is taken. Rename {path}.")
            model = alone = Model.load(path, 1, device)
            if cores > 1 and model.device == "cpu":
                alone = Model.load(path, min(cores, _MOST_THREADS), "cpu")
            models[name] = Served(name, model, alone)
        return cls(tuple(models.values()))

    @property
    def can_pick(self) -> bool:
        """Whether a probability means the same from every model."""
        decisions = [served.model.metadata.decision for served in self.models]
        return len({(frozenset(each.positives), frozenset(each.negatives)) for each in decisions}) == 1

    def named(self, name: str | None) -> Roster:
        """The models that may answer a request which gives this name, or none."""
        names = ", ".join(served.name for served in self.models)
        if not name or name == AUTO:
            if self.can_pick:
                return self
            raise HTTPException(400, f"The models have different classes. Name one of {names}.")
        if found := tuple(served for served in self.models if served.name == name):
            return Roster(found)
        raise HTTPException(404, f"There is no model {name!r}. Name one of {names}.")

    def by_digest(self, digest: str | None) -> Served:
        return next(served for served in self.models if served.model.digest == digest)

    def guard(self, site: Site, alone: bool) -> Guard:
        first, *others = (served.alone if alone else served.model for served in self.models)
        return _PickingGuard(first, site, (first, *others)) if others else Guard(first, site)


@dataclass(frozen=True)
class _PickingGuard(Guard):
    """Hands a picture to the model that was trained on its palette, and all else to the first."""

    models: tuple[Model, ...] = ()

    def examine(self, frame: Frame, path: str) -> Examination:
        def by(model: Model) -> Examination:
            return Guard(model, self.site).examine(frame, path)

        if frame.error or frame.celsius is not None or frame.picture is None:
            return by(self.models[0])
        own = tuple(model.metadata.recipe.palette for model in self.models)
        seen = identify(frame.picture, own, self.site.palette).palette
        likely = seen and (self._trained_on(seen) or self._trained_on(seen.reversed()))
        examination = by(model := likely or self.models[0])
        # Colours do not tell a palette from its reverse. Only a model's profile does.
        if shown := examination.repair and examination.repair.palette:
            right = self._trained_on(shown) or self.models[0]
            return examination if right is model else by(right)
        return examination

    def _trained_on(self, palette: Palette) -> Model | None:
        """A model of that palette alone comes before a mixed one."""
        trained = [model for model in self.models if _was_trained_on(model, palette)]
        return min(trained, key=lambda model: len(model.metadata.accepted_palettes), default=None)


def _was_trained_on(model: Model, palette: Palette) -> bool:
    """By its table, since two models may each have another one called `lut`."""
    own = model.metadata.recipe.palette
    others = (get_palette(name) for name in model.metadata.accepted_palettes if name != own.name)
    return any(map(palette.same_as, (own, *others)))
