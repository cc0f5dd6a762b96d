"""Wrap a classifier's graph in our input and outputs."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from ..models.convention import Convention

_THEIRS = "core/"


def wrap(core: onnx.ModelProto, convention: Convention, size: tuple[int, int]) -> onnx.ModelProto:
    """uint8 `image` in; `probabilities` out, and `attention` where it can be exact."""
    model = onnx.compose.add_prefix(core, _THEIRS, inplace=True)
    graph = model.graph
    first, logits = graph.input[0].name, graph.output[0].name

    def constant(name: str, values: object, dtype: type = np.float32) -> str:
        graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype=dtype), name))
        return name

    mean, std = (np.reshape(values, (3, 1, 1)) * 255 for values in (convention.mean, convention.std))
    order = [2, 1, 0] if convention.channels == "bgr" else [0, 1, 2]
    before = [
        helper.make_node("Gather", ["image", constant("channels", order, np.int64)], ["ordered"], axis=1),
        helper.make_node("Cast", ["ordered"], ["pixels"], to=TensorProto.FLOAT),
        helper.make_node("Sub", ["pixels", constant("mean", mean)], ["centred"]),
        helper.make_node("Mul", ["centred", constant("per_std", 1 / std)], [first]),
    ]
    after = [helper.make_node("Softmax", [logits], ["probabilities"], axis=1)]
    outputs = [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["N", 2])]
    if head := _pooled_head(graph, logits):
        maps, weights = head
        axes = constant("space", [2, 3], np.int64)
        after += [
            helper.make_node("Conv", [maps, constant("class_weights", weights[..., None, None])], ["cam"]),
            helper.make_node("Relu", ["cam"], ["evidence"]),
            helper.make_node("ReduceMin", ["evidence", axes], ["least"]),
            helper.make_node("Sub", ["evidence", "least"], ["raised"]),
            helper.make_node("ReduceMax", ["raised", axes], ["most"]),
            helper.make_node("Add", ["most", constant("epsilon", 1e-7)], ["range"]),
            helper.make_node("Div", ["raised", "range"], ["attention"]),
        ]
        outputs.append(helper.make_tensor_value_info("attention", TensorProto.FLOAT, ["N", 2, "h", "w"]))

    nodes = [*before, *graph.node, *after]
    for field in ("node", "input", "output"):
        graph.ClearField(field)
    graph.node.extend(nodes)
    graph.input.append(helper.make_tensor_value_info("image", TensorProto.UINT8, ["N", 3, *size]))
    graph.input[0].type.denotation = "IMAGE"
    graph.output.extend(outputs)
    return model


def _pooled_head(graph: onnx.GraphProto, logits: str) -> tuple[str, np.ndarray] | None:
    """The last feature map and the `[classes, channels]` weights, if only pooling lies between them.

    The gradient of a logit is then its weights at every position, so Grad-CAM needs no backward pass.
    """
    maker = {output: node for node in graph.node for output in node.output}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    linear = maker[logits]
    if linear.op_type != "Gemm" or linear.input[1] not in constants:
        return None
    node = maker.get(linear.input[0])
    while node and node.op_type in ("Flatten", "Reshape", "Identity", "Dropout"):
        node = maker.get(node.input[0])
    if not node or node.op_type != "GlobalAveragePool":
        return None
    weights = numpy_helper.to_array(constants[linear.input[1]])
    transposed = any(attribute.name == "transB" and attribute.i for attribute in linear.attribute)
    return node.input[0], weights if transposed else weights.T
