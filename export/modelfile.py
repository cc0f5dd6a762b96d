"""The last steps for any graph: check it, measure what repair costs it, and write it with its metadata."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from ..audit.trials import repair_cost
from ..models.metadata import Metadata
from ..models.model import Model
from ..thermal.atomic import write_atomically
from ..thermal.errors import PaletteAuditError
from ..thermal.parallel import threads_unless
from ..thermal.recipe import Levels

TOLERANCE = 1e-4
CHECKED_FRAMES = 8
_COST_FRAMES = 40


def serialised(graph: onnx.ModelProto, metadata: Metadata) -> bytes:
    onnx.helper.set_model_props(graph, metadata.properties())
    return graph.SerializeToString()


def check_against(model: Model, tensors: Sequence[NDArray[np.uint8]], expected: NDArray[np.floating]) -> None:
    """`expected` are the positive class's probabilities from whatever the model was made from."""
    gap = np.abs([each.probability for each in model.predict(tensors)] - expected).max()
    if not gap <= TOLERANCE:
        raise PaletteAuditError(
            f"{model.path} was not written: its probabilities are {gap:.1g} from the original's. "
            "Use another network, or report this as a fault."
        )


def write_model(graph: onnx.ModelProto, model: Model, frames: Sequence[Levels], path: Path) -> None:
    """`model` is `graph`, loaded and checked."""
    with threads_unless(None) as executor:
        cost = repair_cost(model, frames[:_COST_FRAMES], executor)
    write_atomically(path, serialised(graph, model.metadata.model_copy(update={"repair_cost": cost})))
