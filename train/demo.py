"""Rebuild the demo model from generated phantoms: `python -m palette_audit.train.demo [OUT.onnx]`."""

import sys
import tempfile
from pathlib import Path

from ..export.run import export_checkpoint
from ..models.checkpoint import CHECKPOINTS, Checkpoint
from ..models.model import DEMO_MODEL
from ..models.sample import TrainingSample
from ..thermal.phantoms import phantoms, write_labelled_set
from .settings import Settings
from .study import train

SETTINGS = Settings(
    archs=("test_resnet",), palettes=("ironbow",), weights="random", size=96, folds=3, epochs=12
)
SUBJECTS, SEED = 300, 1


def build_demo_model(out: Path, settings: Settings = SETTINGS, subjects: int = SUBJECTS) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        data, run = Path(scratch, "data"), Path(scratch, "run")
        train(data, run, settings, labels=write_labelled_set(data, phantoms(subjects, SEED)))
        trained = Checkpoint.load(next((run / CHECKPOINTS).glob("*.pt")))
        marked = Checkpoint(trained.network, trained.metadata.model_copy(update={"synthetic": True}))
        export_checkpoint(marked, None, TrainingSample.load(run), out)


if __name__ == "__main__":
    build_demo_model(Path(sys.argv[1]) if len(sys.argv) > 1 else DEMO_MODEL)
