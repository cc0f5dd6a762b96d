"""The last steps for any network: wrap it, check it, calibrate it, and write it with its metadata."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from ..audit.guard.trials import repair_cost
from ..models.metadata import FORMAT, Metadata
from ..models.model import Model
from ..models.sample import TrainingSample
from ..models.seal import sealed
from ..support.atomic import write_atomically
from ..support.errors import PaletteAuditError
from ..support.parallel import Progress, quietly, threads_unless
from ..thermal.profile.greyed import GreyedTest
from ..thermal.profile.scene import Scene
from ..thermal.recipe import Levels
from . import MAX_CHANGED
from .calibration.run import calibrated
from .graph.core import Core, Tensors
from .graph.int8 import drift_of, quantised, split_frames
from .graph.wrap import wrap

TOLERANCE = 1e-4
_CHECKED_FRAMES, _COST_FRAMES = 8, 40


@dataclass(frozen=True)
class Int8:
    """Asks for a network in int8, which is about twice as fast on a CPU.

    Args:
        max_drift: The most that int8 may change, as both a share of decisions and a mean probability.

    Example:
        >>> Int8(max_drift=0.02).max_drift
        0.02
    """

    max_drift: float = 0.05


def checked_tensors(frames: Sequence[Levels], metadata: Metadata) -> Tensors:
    """The inputs on which a model file is held against what it was made from."""
    return [metadata.recipe.tensor(levels) for levels in frames[:_CHECKED_FRAMES]]


def write_model(
    core: Core,
    metadata: Metadata,
    sample: TrainingSample,
    expected: NDArray[np.floating],
    path: Path,
    int8: Int8 | None = None,
    max_changed: float = MAX_CHANGED,
    progress: Progress = quietly,
) -> None:
    """`expected` are the original's probabilities of every class for `checked_tensors`."""
    model = _loaded(graph := wrap(core), metadata, path)
    given = [each.probabilities for each in model.predict(checked_tensors(sample.frames, metadata))]
    gap = np.abs(given - expected).max()
    if not gap <= TOLERANCE:
        raise PaletteAuditError(
            f"{path} was not written: its probabilities are {gap:.1g} from the original's. "
            "Use another network, or report this as a fault."
        )
    with threads_unless(None) as executor:
        if int8:
            ranging, unseen = split_frames(sample.frames, metadata)
            fp32, model = model, _loaded(graph := wrap(quantised(core, ranging)), metadata, path)
            drift = drift_of(model, fp32, unseen, executor)
            if max(drift.changed, drift.mean_shift) > int8.max_drift:
                raise PaletteAuditError(
                    f"{path} was not written: {drift}, past the limit of {int8.max_drift:g}. "
                    "Leave --int8 out, or raise --max-drift."
                )
            metadata = metadata.model_copy(update={"precision": "int8", "drift": drift})
        cost = repair_cost(model, sample.frames[:_COST_FRAMES], executor)
    write_calibrated(
        graph, metadata.model_copy(update={"repair_cost": cost}), sample, path, max_changed, progress
    )


def write_calibrated(
    graph: onnx.ModelProto,
    metadata: Metadata,
    sample: TrainingSample,
    path: Path,
    max_changed: float,
    progress: Progress,
) -> None:
    """`graph` has our input and outputs already, and no calibration."""
    metadata = _with_todays_greyed_test(metadata, sample)
    with threads_unless(None) as executor:
        load = partial(_loaded, metadata=metadata, path=path)
        graph, calibration = calibrated(graph, load, sample, max_changed, executor, progress)
    metadata = metadata.model_copy(update={"format": FORMAT, "calibration": calibration})
    write_atomically(path, _serialised(graph, metadata))


def _with_todays_greyed_test(metadata: Metadata, sample: TrainingSample) -> Metadata:
    """That of format 1 misses many JPEGs."""
    if metadata.profile.greyed.means:
        return metadata
    masked = metadata.recipe.scaling.masked
    scenes = [Scene(levels, masked).mapped(np.arange(256)) for levels in sample.frames]
    profile = metadata.profile.model_copy(update={"greyed": GreyedTest.fit(scenes, sample.subjects)})
    return metadata.model_copy(update={"profile": profile})


def check_budget(max_changed: float) -> None:
    if not 0 < max_changed <= 1:
        raise PaletteAuditError(f"--max-changed cannot be {max_changed}. Give a share over 0, such as 0.02.")


def check_new_file(out: Path) -> None:
    if out.exists():
        raise PaletteAuditError(f"{out} is there already. Give a new file as --out.")
    if out.suffix != ".onnx":
        raise PaletteAuditError(f"This writes one model file. Give --out as in {out / 'model.onnx'}.")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _loaded(graph: onnx.ModelProto, metadata: Metadata, path: Path) -> Model:
    return Model(_serialised(graph, metadata), str(path), device="cpu")


def _serialised(graph: onnx.ModelProto, metadata: Metadata) -> bytes:
    """Properties that an adopted model came with, such as its licence, are kept."""
    theirs = {entry.key: entry.value for entry in graph.metadata_props}
    return sealed(graph, theirs | metadata.properties())
