"""Wrap a classifier's graph in our input and outputs.

The operators used here mean the same in every opset from 13 on, so that a graph can keep its own.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper

from ...models.convention import Convention
from .builder import OURS, Builder
from .core import Core
from .edit import copy_of, declare, dtype_of, rename, replace_all
from .head import PooledHead, pooled_head


def wrap(core: Core) -> onnx.ModelProto:
    """`image` in; `probabilities` out, and `attention` where it can be exact."""
    model, batch = copy_of(core.proto), core.batch
    graph, shapes = model.graph, {"probabilities": [core.classes], "attention": [core.classes, "h", "w"]}
    rename(graph, {name: f"{OURS}their_{name}" for name in ("image", *shapes)})
    head, add = pooled_head(model), Builder(graph)
    _normalise(add, core, graph.input[0])
    add.nodes += graph.node
    _probabilities(add, core.convention, graph.output[0].name, core.width)
    if head:
        _attention(add, head)
    outputs = dict(list(shapes.items())[: 2 if head else 1])

    replace_all(graph.node, add.nodes)
    del graph.value_info[:]
    _declare_ends(graph, batch or "N", core, outputs)
    if batch:
        _one_at_a_time(graph, batch, core, outputs)
    graph.input[0].type.denotation = "IMAGE"
    return model


def _normalise(add: Builder, core: Core, theirs: onnx.ValueInfoProto) -> None:
    convention, channels, last = core.convention, core.channels, core.convention.layout == "nhwc"
    order = ([2, 1, 0] if convention.channels == "bgr" else [0, 1, 2])[:channels]
    mean, std = (np.reshape(each, (3, 1, 1))[:channels] * 255 for each in (convention.mean, convention.std))
    pixels = add.cast(add("Gather", "image", np.array(order, np.int64), axis=1))
    pixels = add("Div", add("Sub", pixels, mean.astype(np.float32)), std.astype(np.float32))
    add.cast(add("Transpose", pixels, perm=[0, 2, 3, 1]) if last else pixels, dtype_of(theirs), theirs.name)


def _probabilities(add: Builder, convention: Convention, theirs: str, width: int) -> None:
    scores = add("Reshape", add.cast(theirs), np.array([-1, width], np.int64))
    if convention.output == "logits":
        scores = add("Softmax", scores, axis=1) if width > 1 else add("Sigmoid", scores)
    both = [scores] if width > 1 else [add("Sub", np.float32(1), scores), scores]
    add("Concat", *both, out="probabilities", axis=1)


def _attention(add: Builder, head: PooledHead) -> None:
    """Grad-CAM for each class, from 0 to 1. What lowers a single logit is evidence for the first class."""
    weights = head.weights if len(head.weights) > 1 else np.concatenate([-head.weights, head.weights])
    maps = add.cast(head.maps)
    maps = add("Transpose", maps, perm=[0, 3, 1, 2]) if head.channels_last else maps
    evidence = add("Relu", add("Conv", maps, weights[..., None, None].astype(np.float32)))
    raised = add("Add", evidence, add("GlobalMaxPool", add("Neg", evidence)))
    add("Div", raised, add("Add", add("GlobalMaxPool", raised), np.float32(1e-7)), out="attention")


def _declare_ends(graph: onnx.GraphProto, batch: int | str, core: Core, outputs: dict) -> None:
    declared = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [batch, *s]) for n, s in outputs.items())
    pixels = helper.np_dtype_to_tensor_dtype(core.pixels)
    replace_all(graph.input, [helper.make_tensor_value_info("image", pixels, [batch, 3, *core.size])])
    replace_all(graph.output, list(declared))


def _one_at_a_time(graph: onnx.GraphProto, batch: int, core: Core, outputs: dict) -> None:
    """Put a graph that takes exactly `batch` images in a loop, where each image fills a batch by itself."""
    body = onnx.GraphProto()
    body.CopyFrom(graph)
    graph.Clear()
    graph.name = body.name
    _declare_ends(graph, "N", core, outputs)

    inside = {name: f"{OURS}batch_{name}" for name in ("image", *outputs)}
    rename(body, inside)
    add, whole = Builder(body, list(body.node)), len(body.node)
    body.input[0].name = f"{OURS}one_image"
    declare(body.input[0], [3, *core.size])
    alone = add("Reshape", body.input[0].name, np.array([1, 3, *core.size], np.int64))
    add("Concat", *[alone] * batch, out=inside["image"], axis=0)
    add.nodes = add.nodes[whole:] + add.nodes[:whole]
    for value, shape in zip(body.output, outputs.values(), strict=True):
        value.name = add("Gather", value.name, np.int64(0), axis=0)
        declare(value, shape)
    replace_all(body.node, add.nodes)
    graph.node.append(
        helper.make_node("Scan", ["image"], list(outputs), f"{OURS}Scan", body=body, num_scan_inputs=1)
    )
