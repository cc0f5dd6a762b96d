"""Calibrate one of our own files of format 1."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import onnx

from ...audit.arguments import as_path, optional_path
from ...audit.guard.examples import sample_of
from ...models.model import Model
from ...support.errors import PaletteAuditError
from ...support.parallel import Progress, quietly, threads_unless
from ...thermal.site import Site
from .. import MAX_CHANGED
from ..modelfile import check_budget, check_new_file, write_calibrated
from .reference import Reference, reference_entries

_FEWEST_FITTING = 0.8
"""The share of the reference that the model's profile must take for frames like its own."""


def calibrate(
    source: str | Path,
    out: str | Path,
    *,
    reference: str | Path,
    labels: str | Path | None = None,
    subject_pattern: str | None = None,
    site: Site | None = None,
    max_changed: float = MAX_CHANGED,
    progress: Progress = quietly,
    remark: Callable[[str], None] = lambda text: None,
) -> Path:
    """Write a model file of format 1 again, with a calibration. Its network and its recipe stay as they are.

    Args:
        source: The file of format 1.
        out: The file to write. It must not exist.
        reference: A folder of frames that the model was trained on.
        labels: A labels file, which picks those frames and names their subjects.
        subject_pattern: A regular expression that finds the subject in a path.
        site: How the frames are read.
        max_changed: The share of a condition's images that may be answered differently.
        progress: Is told the stage, how much of it is done, and how much there is.
        remark: Is told of frames that were left out.

    Example:
        >>> calibrate("old.onnx", "new.onnx", reference="training_frames")  # doctest: +SKIP
        PosixPath('new.onnx')
    """
    source, out, folder = as_path(source, "source"), as_path(out, "out"), as_path(reference, "reference")
    check_budget(max_changed)
    check_new_file(out)
    metadata, site = Model.load(source, device="cpu").metadata, site or Site()
    if metadata.calibration:
        raise PaletteAuditError(
            f"{source} is calibrated already. Use it as it is, or export its source again."
        )
    recipe, scaling = metadata.recipe, metadata.recipe.scaling
    entries = reference_entries(folder, optional_path(labels, "labels"), subject_pattern, metadata.classes)
    with threads_unless(None) as executor:
        frames = Reference.of(
            entries, recipe.palette, scaling.range or "own", scaling.background, site, executor
        )
        frames = replace(frames, scaling=scaling)
        examples = frames.examples(folder, executor, progress, remark)
    # A calibration on other frames would teach the guard to vouch for them.
    objections = (metadata.profile.objection(e.scene, bool(scaling.range), bool(e.palette)) for e in examples)
    if len(odd := list(filter(None, objections))) > (1 - _FEWEST_FITTING) * len(examples):
        raise PaletteAuditError(
            f"{len(odd)} of the {len(examples)} frames in {folder} are unlike the model's training data. "
            f"In the first of them, {odd[0].clause}. Give its training frames as --reference."
        )
    # The reference may hold frames that it was not trained on, and those are no leak.
    known = metadata.training_frames
    if known and (seen := [example.scene for example in examples if known.holds(example.scene)]):
        metadata = metadata.model_copy(update={"training_frames": known.with_sketches(seen)})
    write_calibrated(onnx.load(source, "protobuf"), metadata, sample_of(examples), out, max_changed, progress)
    return out
