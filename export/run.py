"""Export each checkpoint of a training run."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import onnx
import torch

from ..models.checkpoint import CHECKPOINTS, FRAMES, Checkpoint, load_frames
from ..models.model import Model
from ..models.networks import to_onnx
from ..support.errors import PaletteAuditError
from ..support.parallel import Progress, quietly
from ..thermal.profile.scene import Scene
from ..thermal.recipe import Levels
from .graph.core import Core
from .modelfile import Int8, checked_tensors, file_digest, write_model


def export_run(
    run: str | Path, out: str | Path, progress: Progress = quietly, int8: Int8 | None = None
) -> list[Path]:
    """Add one model file a checkpoint to the folder `out`. A file that is there already is never replaced.

    A checkpoint that is refused does not keep the others from being written.
    """
    run, out = Path(run), Path(out)
    checkpoints = sorted((run / CHECKPOINTS).glob("*.pt"))
    if not checkpoints:
        raise PaletteAuditError(f"{run} has no checkpoints. Give the --out folder of train-palette.")
    if out.suffix == ".onnx" or out.is_file():
        raise PaletteAuditError(f"A run becomes one file a checkpoint. Give a folder as --out, not {out}.")
    try:
        frames = load_frames(run)
    except (ValueError, EOFError, BadZipFile) as error:
        raise PaletteAuditError(f"{run / FRAMES} is damaged. Copy the whole run again.") from error
    targets = {each: out / f"{each.stem}{'.int8' if int8 else ''}.onnx" for each in checkpoints}
    for checkpoint, target in targets.items():
        if target.exists() and _source_of(target) != file_digest(checkpoint):
            raise PaletteAuditError(f"{target} is another model. Remove it, or give another --out.")
    refusals = []
    for done, (checkpoint, target) in enumerate(targets.items()):
        progress("Exporting", done, len(targets))
        try:
            if not target.exists():
                export_checkpoint(Checkpoint.load(checkpoint), file_digest(checkpoint), frames, target, int8)
        except PaletteAuditError as error:
            refusals.append(error)
    if refusals:
        written = len(targets) - len(refusals)
        tally = f" {written} of {len(targets)} models are in {out}." if len(targets) > 1 else ""
        raise PaletteAuditError(f"{refusals[0]}{tally}") from refusals[0]
    return list(targets.values())


def export_checkpoint(
    checkpoint: Checkpoint, digest: str | None, frames: list[Levels], path: Path, int8: Int8 | None = None
) -> None:
    network, size = checkpoint.network, checkpoint.metadata.recipe.size
    known = checkpoint.metadata.training_frames
    if known and not known.sketches:  # A run of format 1 has none, but it kept frames to make them from.
        masked = checkpoint.metadata.recipe.scaling.masked
        known = known.with_sketches([Scene(levels, masked) for levels in frames])
    metadata = checkpoint.metadata.model_copy(update={"source_digest": digest, "training_frames": known})
    core = Core(onnx.load_from_string(to_onnx(network.core, size)), network.convention, size)
    with torch.no_grad():
        expected = network(torch.from_numpy(np.stack(checked_tensors(frames, metadata)))).softmax(dim=1)
    write_model(core, metadata, frames, expected.numpy(), path, int8)


def _source_of(model: Path) -> str | None:
    try:
        return Model.load(model, device="cpu").metadata.source_digest
    except PaletteAuditError:
        return None
