"""The work of an audit on one file. It runs on a thread, or on a cluster's worker."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...models.attention import iou, region
from ...models.calibration import Assessment
from ...models.decision.contests import winners
from ...models.model import Prediction
from ...support.atomic import write_atomically
from ...support.errors import PaletteAuditError, UnrelatedFileError
from ...support.text import display_path
from ...thermal.datasets.folders import Skipped
from ...thermal.datasets.regions import read_region
from ...thermal.datasets.sets import Entry
from ...thermal.palettes.tables import Palette, canonical
from ...thermal.profile.habits import traits_of
from ..guard.comparison import compared, with_palettes
from ..guard.examine import Examination, Guard
from ..guard.result import Result
from .repaired import frame_path


@dataclass(frozen=True, eq=False)
class Standing:
    """Where an image stands against the training data, even if its answer is withheld as uncertain."""

    assessment: Assessment
    scores: NDArray[np.float32]
    """Those of `Population.scores`."""
    winner: int
    """The bare network's class, as `winners` numbers them."""
    calibrated: bool
    """False for a condition past all that was calibrated."""


@dataclass(frozen=True, eq=False)
class Audited:
    """What is kept of one image. It holds no pixels, so that memory stays flat."""

    result: Result
    entry: Entry
    palette: Palette | None = None
    attention: NDArray[np.float32] | None = None
    """In the model's own palette."""
    overlaps: dict[str, float | None] = field(default_factory=dict)
    """The IoU of the attention in each palette with that in the model's own."""
    mask_overlap: float | None = None
    trained_on: bool = False
    standing: Standing | None = None


def audit_file(
    guard: Guard, palettes: tuple[Palette, ...] | None, task: tuple[Entry, Path | None]
) -> list[Audited] | Skipped:
    """`task` is the file, and where to save it if it is a picture that can be repaired."""
    entry, repaired = task
    path = display_path(entry.file.path)
    records = []
    try:
        for examined in guard.examine_file(entry.file.location, path, skip_unrelated=True):
            each = compared(examined, palettes)
            records.append(_record(guard, entry, each))
            if repaired and each.result.source == "rendering":
                _save_repaired(each, repaired)
    except UnrelatedFileError as error:
        if not entry.file.may_be_passed_over:
            return [Audited(guard.unreadable(path, error).result, entry)]
        return Skipped(path=path, reason=str(error).partition(". ")[0])
    return records


def add_palettes(guard: Guard, palettes: Sequence[Palette], records: list[Audited]) -> list[Audited]:
    """One file's records, re-rendered in the palettes that other files turned out to show."""
    entry, completed = records[0].entry, []
    for record, again in zip(records, guard.examine_file(entry.file.location, ""), strict=False):
        if known := record.result.by_palette:
            if not (more := again.in_palettes(palette for palette in palettes if palette.name not in known)):
                raise PaletteAuditError(f"{record.result.path} changed during the audit. Run it again.")
            record = replace(
                record,
                result=with_palettes(record.result, more),
                overlaps=record.overlaps | _overlaps(guard, record.attention, more),
            )
        completed.append(record)
    return completed + records[len(completed) :]


def _record(guard: Guard, entry: Entry, examination: Examination) -> Audited:
    palette = examination.repair and examination.repair.palette
    record = Audited(
        examination.result, entry, palette and canonical(palette), standing=_standing(examination)
    )
    if not guard.model or not examination.predictions:
        return record
    recipe = guard.model.metadata.recipe
    attention = examination.predictions[recipe.palette.name].attention
    record = replace(
        record,
        attention=attention,
        overlaps=_overlaps(guard, attention, examination.predictions),
        trained_on=examination.was_trained_on,
    )
    if entry.mask and attention is not None:
        return replace(
            record, mask_overlap=iou(region(attention, recipe.size), read_region(entry.mask, recipe.size))
        )
    return record


def _standing(examination: Examination) -> Standing | None:
    model, judgement = examination.model, examination.judgement
    population = model and model.metadata.calibration and model.metadata.calibration.population
    if not (model and population and judgement and judgement.measured and (bare := judgement.bare)):
        return None
    assert bare.features is not None
    traits = traits_of(judgement.measured.levels, model.metadata.recipe.scaling.masked)
    return Standing(
        judgement.assessment,
        population.scores(traits, bare.features),
        int(winners(bare.from_threshold)),
        not judgement.uncalibrated,
    )


def _overlaps(
    guard: Guard, own: NDArray | None, predictions: dict[str, Prediction]
) -> dict[str, float | None]:
    if own is None or not guard.model:
        return {}
    size = guard.model.metadata.recipe.size
    attended = region(own, size)
    return {
        name: iou(attended, attended if each.attention is own else region(each.attention, size))
        for name, each in predictions.items()
        if each.attention is not None
    }


def _save_repaired(examination: Examination, path: Path) -> None:
    if (picture := examination.picture) is not None:
        file, frame = io.BytesIO(), examination.result.frame
        Image.fromarray(picture).save(file, "PNG", compress_level=1)
        write_atomically(frame_path(path, frame), file.getvalue())
