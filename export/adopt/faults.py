"""What exporters leave in a graph that keeps it from giving one answer an image."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...support.errors import PaletteAuditError, some
from ..graph.edit import Wiring, attributes, replace_all

_RANDOM = {
    *("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
    *("StatelessRandomUniformV2", "StatelessRandomNormalV2", "StatelessRandomUniformIntV2"),
}
_BATCH_AXES = ({0, 1, 2}, {0, 2, 3})
"""All but the channels. Keras spells batch normalisation out, and in training it averages over these."""
_EXPORT_AGAIN = "Export it after model.eval() in torch, or without training=True in Keras."


def refuse_faults(graph: onnx.GraphProto, file: Path) -> None:
    wiring = Wiring(graph)
    if any(_normalises_by_batch(node, wiring) for node in graph.node):
        raise PaletteAuditError(
            f"{file} has batch normalisation left in training mode, so its answer for an image depends on "
            f"the others in the batch. {_EXPORT_AGAIN}"
        )
    if any(_draws_at_random(node, wiring) for node in graph.node):
        raise PaletteAuditError(
            f"{file} has dropout or augmentation left in training mode, so its answers are random. "
            f"{_EXPORT_AGAIN}"
        )
    standard = (node.op_type for node in graph.node if node.domain in ("", "ai.onnx"))
    # ONNX Runtime adds operators of its own to the standard domain, in files that it has optimised.
    if unknown := sorted(
        {name for name in standard if not onnx.defs.has(name)} - {"SimplifiedLayerNormalization"}
    ):
        raise PaletteAuditError(
            f"{file} has operators that ONNX lacks: {some(unknown)}. Export it without the layers that use "
            "them."
        )


def mend_operators(graph: onnx.GraphProto) -> None:
    """Keras's GELU comes out with TensorFlow's `Erfc`, which is 1 − `Erf`."""
    if all(node.op_type != "Erfc" for node in graph.node):
        return
    graph.initializer.append(one := numpy_helper.from_array(np.array(1, np.float32), "palette_audit/one"))
    nodes = []
    for node in graph.node:
        if node.op_type == "Erfc":
            erf = helper.make_node("Erf", node.input, [f"{node.output[0]}/erf"])
            nodes += [erf, helper.make_node("Sub", [one.name, *erf.output], node.output)]
        else:
            nodes.append(node)
    replace_all(graph.node, nodes)


def _normalises_by_batch(node: onnx.NodeProto, wiring: Wiring) -> bool:
    if node.op_type == "BatchNormalization":
        return len(node.output) > 1 or bool(attributes(node).get("training_mode"))
    return node.op_type == "ReduceMean" and wiring.axes(node) in _BATCH_AXES


def _draws_at_random(node: onnx.NodeProto, wiring: Wiring) -> bool:
    if node.op_type == "Dropout" and len(node.input) == 3:
        return all(bool(wiring.constant(name)) for name in node.input[1:])  # Its ratio, and its mode.
    return node.op_type in _RANDOM
