"""The last steps for any network: wrap it, check it, measure it, and write it with its metadata."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from ..audit.guard.trials import repair_cost
from ..models.metadata import Metadata
from ..models.model import Model
from ..models.seal import sealed
from ..support.atomic import write_atomically
from ..support.errors import PaletteAuditError
from ..support.parallel import threads_unless
from ..thermal.recipe import Levels
from .graph.core import Core, Tensors
from .graph.int8 import drift_of, quantised, split_frames
from .graph.wrap import wrap

TOLERANCE = 1e-4
_CHECKED_FRAMES, _COST_FRAMES = 8, 40


@dataclass(frozen=True)
class Int8:
    max_drift: float = 0.05
    """For both the share of decisions changed and the mean shift in probability."""


def checked_tensors(frames: Sequence[Levels], metadata: Metadata) -> Tensors:
    """The inputs on which a model file is held against what it was made from."""
    return [metadata.recipe.tensor(levels) for levels in frames[:_CHECKED_FRAMES]]


def write_model(
    core: Core,
    metadata: Metadata,
    frames: Sequence[Levels],
    expected: NDArray[np.floating],
    path: Path,
    int8: Int8 | None = None,
) -> None:
    """`expected` are the original's probabilities of both classes for `checked_tensors`."""
    graph, model = _loaded(core, metadata, path)
    given = [each.probability for each in model.predict(checked_tensors(frames, metadata))]
    gap = np.abs(given - expected[:, metadata.classes.index(metadata.positive)]).max()
    if not gap <= TOLERANCE:
        raise PaletteAuditError(
            f"{path} was not written: its probabilities are {gap:.1g} from the original's. "
            "Use another network, or report this as a fault."
        )
    with threads_unless(None) as executor:
        if int8:
            calibration, unseen = split_frames(frames, metadata)
            fp32, (graph, model) = model, _loaded(quantised(core, calibration), metadata, path)
            drift = drift_of(model, fp32, unseen, executor)
            if max(drift.changed, drift.mean_shift) > int8.max_drift:
                raise PaletteAuditError(
                    f"{path} was not written: {drift}, past the limit of {int8.max_drift:g}. "
                    "Leave --int8 out, or raise --max-drift."
                )
            metadata = metadata.model_copy(update={"precision": "int8", "drift": drift})
        cost = repair_cost(model, frames[:_COST_FRAMES], executor)
    write_atomically(path, _serialised(graph, metadata.model_copy(update={"repair_cost": cost})))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _loaded(core: Core, metadata: Metadata, path: Path) -> tuple[onnx.ModelProto, Model]:
    graph = wrap(core)
    return graph, Model(_serialised(graph, metadata), str(path), device="cpu")


def _serialised(graph: onnx.ModelProto, metadata: Metadata) -> bytes:
    """Properties that an adopted model came with, such as its licence, are kept."""
    theirs = {entry.key: entry.value for entry in graph.metadata_props}
    return sealed(graph, theirs | metadata.properties())
