"""Trials: draw frames in ways that a site might, and see what the guard and the model make of them."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

from ..models.metadata import Metadata, RepairCost
from ..models.model import Model
from ..thermal.palettes import PAPER_PALETTES, get_palette
from ..thermal.parallel import Progress, in_order, quietly
from ..thermal.readers.pictures import from_rgb
from ..thermal.recipe import Levels
from ..thermal.simulate import Drawing
from ..thermal.site import Site
from .guard import Guard
from .result import Result
from .statistics import changed_decisions

JPEG_QUALITY = 85
_WIDER = (0.2, 0.8)


@dataclass(frozen=True)
class Trial:
    name: str
    drawing: Drawing
    site: Site
    """The options that this model needs for such a picture, and no others."""


def trials_for(metadata: Metadata) -> list[Trial]:
    """The five and Black Hot as PNG and as JPEG; the model's own palette with an overlay, and on a wider span."""
    own, fixed = metadata.recipe.palette, metadata.recipe.scaling.range
    formats = {"png": None, "jpeg": JPEG_QUALITY}
    names = (*PAPER_PALETTES, "black_hot")
    drawings = {
        f"{n} {kind}": Drawing(get_palette(n), quality) for n in names for kind, quality in formats.items()
    }
    drawings |= {"overlay": Drawing(own, overlay=True), "span": Drawing(own, stretch=_WIDER)}

    def site(drawing: Drawing) -> Site:
        undecided = drawing.palette.is_grey and not metadata.profile.direction.decisive
        span = None
        if fixed:
            start, end = drawing.stretch
            whole = (fixed[1] - fixed[0]) / (end - start)
            span = (
                fixed
                if drawing.stretch == (0, 1)
                else (fixed[0] - start * whole, fixed[1] + (1 - end) * whole)
            )
        return Site(drawing.palette if undecided else None, span)

    return [Trial(name, drawing, site(drawing)) for name, drawing in drawings.items()]


def run_trials(
    model: Model,
    frames: Sequence[Levels],
    trials: Sequence[Trial],
    executor: Executor,
    progress: Progress = quietly,
) -> dict[str, list[Result]]:
    """For each trial, the guard's result for each frame."""
    results: dict[str, list[Result]] = {trial.name: [] for trial in trials}
    for done, found in enumerate(in_order(executor, partial(_try_all, model, trials), frames), 1):
        for trial, result in zip(trials, found, strict=True):
            results[trial.name].append(result)
        progress("Drawing and repairing", done, len(frames))
    return results


def repair_cost(model: Model, frames: Sequence[Levels], executor: Executor) -> RepairCost:
    recipe, threshold = model.metadata.recipe, model.metadata.threshold
    clean = list(
        in_order(executor, lambda levels: model.predict([recipe.tensor(levels)])[0].probability, frames)
    )
    changed = {
        name: float(changed_decisions(clean, [r.probability for r in results], threshold).mean())  # type: ignore
        for name, results in run_trials(model, frames, trials_for(model.metadata), executor).items()
    }
    return RepairCost(images=len(frames), changed=changed)


def _try_all(model: Model, trials: Sequence[Trial], levels: Levels) -> list[Result]:
    masked = model.metadata.recipe.scaling.masked
    return [Guard(model, t.site).examine(from_rgb(t.drawing(levels, masked)), t.name).result for t in trials]
