"""Export each checkpoint of a training run."""

import hashlib
from pathlib import Path

import numpy as np
import onnx
import torch

from ..models.checkpoint import CHECKPOINTS, Checkpoint, load_frames
from ..models.model import Model
from ..models.networks import to_onnx
from ..thermal.errors import PaletteAuditError
from ..thermal.parallel import Progress, quietly
from ..thermal.recipe import Levels
from .graph import wrap
from .modelfile import CHECKED_FRAMES, check_against, serialised, write_model


def export_run(run: str | Path, out: str | Path, progress: Progress = quietly) -> list[Path]:
    """Add one model file a checkpoint to the folder `out`. A file that is there already is never replaced."""
    run, out = Path(run), Path(out)
    checkpoints = sorted((run / CHECKPOINTS).glob("*.pt"))
    if not checkpoints:
        raise PaletteAuditError(f"{run} has no checkpoints. Give the --out folder of train-palette.")
    frames = load_frames(run)
    targets = {checkpoint: out / f"{checkpoint.stem}.onnx" for checkpoint in checkpoints}
    for checkpoint, target in targets.items():
        if target.exists() and Model.load(target, device="cpu").metadata.source_digest != _digest(checkpoint):
            raise PaletteAuditError(f"{target} is another model. Remove it, or give another --out.")
    for done, (checkpoint, target) in enumerate(targets.items()):
        progress("Exporting", done, len(targets))
        if not target.exists():
            export_checkpoint(Checkpoint.load(checkpoint), _digest(checkpoint), frames, target)
    return list(targets.values())


def export_checkpoint(checkpoint: Checkpoint, digest: str | None, frames: list[Levels], path: Path) -> None:
    network, recipe = checkpoint.network, checkpoint.metadata.recipe
    metadata = checkpoint.metadata.model_copy(update={"source_digest": digest})
    graph = wrap(onnx.load_from_string(to_onnx(network.core, recipe.size)), network.convention, recipe.size)
    model = Model(serialised(graph, metadata), str(path), device="cpu")
    tensors = [recipe.tensor(levels) for levels in frames[:CHECKED_FRAMES]]
    with torch.no_grad():
        expected = network(torch.from_numpy(np.stack(tensors))).softmax(dim=1).numpy()
    check_against(model, tensors, expected[:, metadata.classes.index(metadata.positive)])
    write_model(graph, model, frames, path)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
