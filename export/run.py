"""Export each checkpoint of a training run."""

from pathlib import Path

import numpy as np
import onnx
import torch

from ..audit.arguments import as_path
from ..models.checkpoint import CHECKPOINTS, Checkpoint
from ..models.model import Model
from ..models.networks import to_onnx
from ..models.sample import TrainingSample
from ..support.errors import PaletteAuditError
from ..support.parallel import Progress, quietly, staged
from ..thermal.profile.scene import Scene
from . import MAX_CHANGED
from .graph.core import Core
from .modelfile import Int8, check_budget, checked_tensors, file_digest, write_model

__all__ = ["Int8", "export_run"]


def export_run(
    run: str | Path,
    out: str | Path,
    progress: Progress = quietly,
    int8: Int8 | None = None,
    max_changed: float = MAX_CHANGED,
) -> list[Path]:
    """Write one calibrated model file for each checkpoint of a run, and return their paths.

    A file that is there already is never replaced. A checkpoint that is refused does not keep the others
    from being written.

    Args:
        run: The folder that `train` wrote.
        out: The folder for the model files.
        progress: Is told the stage, how much of it is done, and how much there is.
        int8: Quantises the networks.
        max_changed: The share of a condition's images that may be answered differently.

    Example:
        >>> export_run("run", "models", int8=Int8())  # doctest: +SKIP
        [PosixPath('models/ironbow_resnet50.int8.onnx')]
    """
    check_budget(max_changed)
    run, out = as_path(run, "run"), as_path(out, "out")
    checkpoints = sorted((run / CHECKPOINTS).glob("*.pt"))
    if not checkpoints:
        raise PaletteAuditError(f"{run} has no checkpoints. Give the --out folder of train-palette.")
    if out.suffix == ".onnx" or out.is_file():
        raise PaletteAuditError(f"A run becomes one file a checkpoint. Give a folder as --out, not {out}.")
    sample = TrainingSample.load(run)
    targets = {each: out / f"{each.stem}{'.int8' if int8 else ''}.onnx" for each in checkpoints}
    for checkpoint, target in targets.items():
        if target.exists() and _source_of(target) != file_digest(checkpoint):
            raise PaletteAuditError(f"{target} is another model. Remove it, or give another --out.")
    refusals = []
    for done, (checkpoint, target) in enumerate(targets.items()):
        told = staged(progress, f"{target.stem} ({done + 1} of {len(targets)})")
        try:
            if not target.exists():
                loaded, digest = Checkpoint.load(checkpoint), file_digest(checkpoint)
                export_checkpoint(loaded, digest, sample, target, int8, max_changed, told)
        except PaletteAuditError as error:
            refusals.append(error)
    if refusals:
        written = len(targets) - len(refusals)
        tally = f" {written} of {len(targets)} models are in {out}." if len(targets) > 1 else ""
        raise PaletteAuditError(f"{refusals[0]}{tally}") from refusals[0]
    return list(targets.values())


def export_checkpoint(
    checkpoint: Checkpoint,
    digest: str | None,
    sample: TrainingSample,
    path: Path,
    int8: Int8 | None = None,
    max_changed: float = MAX_CHANGED,
    progress: Progress = quietly,
) -> None:
    network, size, frames = checkpoint.network, checkpoint.metadata.recipe.size, sample.frames
    known = checkpoint.metadata.training_frames
    if known and not known.sketches:  # A run of format 1 has none, but it kept frames to make them from.
        masked = checkpoint.metadata.recipe.scaling.masked
        known = known.with_sketches([Scene(levels, masked) for levels in frames])
    metadata = checkpoint.metadata.model_copy(update={"source_digest": digest, "training_frames": known})
    core = Core(
        onnx.load_from_string(to_onnx(network.core, size)), network.convention, size, len(metadata.classes)
    )
    with torch.no_grad():
        expected = network(torch.from_numpy(np.stack(checked_tensors(frames, metadata)))).softmax(dim=1)
    write_model(core, metadata, sample, expected.numpy(), path, int8, max_changed, progress)


def _source_of(model: Path) -> str | None:
    try:
        return Model.load(model, device="cpu").metadata.source_digest
    except PaletteAuditError:
        return None
