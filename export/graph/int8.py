"""Quantise a network's convolutions to int8, and measure how far that moved it."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from ...models.metadata import Drift, Metadata
from ...models.model import Model
from ...models.runtime import open_session
from ...support.errors import PaletteAuditError
from ...support.parallel import in_order, usable_cores
from ...thermal.recipe import Levels
from .core import Core, Tensors
from .edit import Wiring, copy_of, dtype_of
from .head import pooled_head

_CALIBRATION_FRAMES, _DRIFT_FRAMES = 64, 200
_QUANTISED = ("Conv", "Add", "Relu", "Clip", "MaxPool", "AveragePool", "Concat")
# CPUs without VNNI add two products of uint8 and int8 in 16 bits, which saturate unless weights stay within
# 64. Depthwise convolutions do not take that path, and need all their precision.
_DENSE_STEPS, _DEPTHWISE_STEPS = 64, 127


def split_frames(frames: Sequence[Levels], metadata: Metadata) -> tuple[Tensors, Tensors]:
    """Inputs to calibrate on, and others to measure on. The frames take its palettes in turn."""
    recipe, count = metadata.recipe, min(_CALIBRATION_FRAMES, len(frames) // 2)
    tensors = list(map(recipe.tensor, frames[: count + _DRIFT_FRAMES], cycle(metadata.accepted)))
    return tensors[:count], tensors[count:]


def quantised(core: Core, calibration: Tensors) -> Core:
    """In ONNX's QDQ form, with weights scaled by channel."""
    # Imported after the runtime module, which turns ONNX Runtime's telemetry off.
    from onnxruntime import quantization

    if dtype_of(core.proto.graph.input[0]) in (np.float16, np.float64):
        raise PaletteAuditError("--int8 needs a float32 network. Give that, or leave --int8 out.")
    feeds = map(core.feed_one, calibration)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> dict:
            return next(feeds, {})

    with tempfile.TemporaryDirectory() as scratch:
        given, folded, result = (Path(scratch, f"{name}.onnx") for name in ("given", "folded", "result"))
        onnx.save(core.proto, given)
        quantization.quant_pre_process(given, folded, skip_symbolic_shape=True)
        model = onnx.load(folded)
        body = _body(model)
        depthwise = _round_weights(replace(core, proto=model), body, calibration)
        full_range = [{"reduce_range": False, "axis": 0, "quant_type": quantization.QuantType.QInt8}]
        quantization.quantize_static(
            model,
            result,
            Reader(),
            nodes_to_quantize=[node.name for node in body],
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"TensorQuantOverrides": dict.fromkeys(depthwise, full_range)},
        )
        return replace(core, proto=onnx.load(result))


def drift_of(int8: Model, fp32: Model, tensors: Tensors, executor: Executor) -> Drift:
    def both(tensor: NDArray[np.uint8]) -> list[NDArray]:
        return [model.predict([tensor])[0].probabilities for model in (fp32, int8)]

    before, after = np.stack(list(in_order(executor, both, tensors)), axis=1)
    shifts, decision = np.abs(after - before).max(axis=1), fp32.metadata.decision
    return Drift(
        images=len(tensors),
        changed=float(decision.answers(after).changed_from(decision.answers(before)).mean()),
        mean_shift=shifts.mean(),
        largest_shift=shifts.max(),
    )


def _body(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    """The nodes to quantise: from the second convolution up to the last feature map.

    The first layer sees a palette's fine steps of colour, and rounding there doubles the error. Pooling its
    output in uint8, before the runtime has moved the channels last, is thirty times as slow as in fp32.
    """
    nodes, wiring = list(model.graph.node), Wiring(model.graph)
    for number, node in enumerate(nodes):
        node.name = f"{node.op_type}_{number}"
    convolutions = [n for n, node in enumerate(nodes) if node.op_type == "Conv"]
    head = pooled_head(model)
    last = nodes.index(wiring.maker[head.maps]) if head else max(convolutions, default=0)
    body = [
        node
        for node in nodes[min(convolutions[1:], default=last + 1) : last + 1]
        if node.op_type in _QUANTISED and (node.op_type != "Conv" or _has_float_weights(node, wiring))
    ]
    if not any(node.op_type == "Conv" for node in body):
        raise PaletteAuditError(
            "--int8 speeds up float convolutions, and this network has too few. Leave it out."
        )
    return body


def _has_float_weights(node: onnx.NodeProto, wiring: Wiring) -> bool:
    constants = (wiring.constant(name) for name in node.input[1:] if name)
    return all(each is not None and each.dtype == np.float32 for each in constants)


def _round_weights(core: Core, body: Sequence[onnx.NodeProto], calibration: Tensors) -> list[str]:
    """Put weights on the steps that int8 will give them, and take the average error of that out of the bias.

    Returns the names of the depthwise weights.
    """
    graph, wiring = core.proto.graph, Wiring(core.proto.graph)
    convolutions = [node for node in body if node.op_type == "Conv"]
    means = _channel_means(core, [node.input[0] for node in convolutions], calibration)
    depthwise = []
    for node, mean in zip(convolutions, means, strict=True):
        weights, bias = (wiring.constant(name) for name in [*node.input, ""][1:3])
        assert weights is not None
        outputs, inputs = weights.shape[:2]
        is_depthwise = inputs == 1 and outputs == len(mean)
        rows = weights.reshape(outputs, inputs, -1)
        largest = np.abs(rows).max(axis=(1, 2), keepdims=True).clip(min=1e-20)
        step = largest / (_DEPTHWISE_STEPS if is_depthwise else _DENSE_STEPS)
        rounded = np.rint(rows / step) * step
        by_group = mean.reshape(-1, inputs)
        errors = (rounded - rows).sum(axis=2).reshape(len(by_group), -1, inputs)
        corrected = (0 if bias is None else bias) - np.einsum("goi,gi->go", errors, by_group).ravel()
        node.input[1:] = [f"{node.name}/weights", f"{node.name}/bias"]
        for name, values in zip(node.input[1:], (rounded.reshape(weights.shape), corrected), strict=True):
            graph.initializer.append(numpy_helper.from_array(values.astype(np.float32), name))
        depthwise += [node.input[1]] * is_depthwise
    return depthwise


def _channel_means(core: Core, names: Sequence[str], calibration: Tensors) -> list[NDArray]:
    probe = copy_of(core.proto)
    outputs = [f"palette_audit/mean_{number}" for number in range(len(names))]
    for name, output in zip(names, outputs, strict=True):
        probe.graph.node.append(helper.make_node("GlobalAveragePool", [name], [output]))
        probe.graph.output.append(helper.make_empty_tensor_value_info(output))
    session = open_session(probe.SerializeToString(), usable_cores())
    seen = (session.run(outputs, core.feed_one(tensor)) for tensor in calibration)
    return [np.concatenate(each).mean(axis=0).ravel() for each in zip(*seen, strict=True)]
