"""Trials: draw frames in ways that a site might, and see what the guard and the model make of them."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...models.metadata import TRIED_PALETTES, Metadata, RepairCost
from ...models.model import Model
from ...support.parallel import in_order
from ...thermal.palettes.tables import Palette, among, get_palette
from ...thermal.readers.pictures import from_rgb
from ...thermal.recipe import Levels
from ...thermal.simulate import Drawing
from ...thermal.site import Site
from .examine import Guard
from .reasons import Reason
from .result import Result
from .simulation import drawn_over

JPEG_QUALITY = 85
_WIDER = (0.2, 0.8)


@dataclass(frozen=True)
class Trial:
    name: str
    reason: Reason
    """What the guard should find amiss, unless the model accepts the palette."""
    drawing: Drawing
    site: Site
    """The options that this model needs for such a picture, and no others."""

    def run(self, model: Model, levels: Levels) -> Result:
        picture = self.drawing(levels, model.metadata.recipe.scaling.masked)
        return Guard(model, self.site).examine(from_rgb(picture), self.name).result


def trials_for(metadata: Metadata, site_palette: Palette | None = None) -> list[Trial]:
    """The five, Black Hot and the site's as PNG and JPEG; its own with an overlay, and on a wider span."""
    own, fixed = metadata.recipe.palette, metadata.recipe.scaling.range
    palettes = {name: get_palette(name) for name in TRIED_PALETTES}
    if site_palette:
        site_palette = among(site_palette, [own], "site")
        palettes[site_palette.name] = site_palette

    def trial(name: str, reason: Reason, drawing: Drawing) -> Trial:
        undecided = drawing.palette.is_grey and not metadata.profile.direction.decisive
        stated = drawing.palette if undecided or drawing.palette == site_palette else None
        return Trial(name, reason, drawing, Site(stated, fixed and drawn_over(fixed, drawing.stretch)))

    trials = [
        *(
            trial(RepairCost.trial_name(name, lossless=not quality), "palette", Drawing(palette, quality))
            for name, palette in palettes.items()
            for quality in (None, JPEG_QUALITY)
        ),
        trial("overlay", "overlay", Drawing(own, overlay=True)),
        trial("span", "span", Drawing(own, stretch=_WIDER)),
    ]
    return [each for each in trials if each.reason not in untried(metadata)]


def untried(metadata: Metadata) -> dict[Reason, str]:
    """The trials that have no right answer for this model, each with why."""
    look, reasons = metadata.profile.look, {}
    if look and look.has_overlays:
        reasons["overlay"] = "Its training pictures had overlays, so one is no mismatch."
    if metadata.recipe.scaling.lacks_degrees:
        reasons["span"] = "Its training pictures shared a span that it was not told, so no other is repaired."
    return reasons


def repair_cost(model: Model, frames: Sequence[Levels], executor: Executor) -> RepairCost:
    metadata, trials = model.metadata, trials_for(model.metadata)

    def changed(levels: Levels) -> NDArray[np.bool_]:
        clean = model.predict([metadata.recipe.tensor(levels)])[0].answer.prediction
        return np.array([trial.run(model, levels).prediction != clean for trial in trials])

    shares = np.mean(list(in_order(executor, changed, frames)), axis=0)
    return RepairCost(
        images=len(frames), changed={trial.name: share for trial, share in zip(trials, shares, strict=True)}
    )
