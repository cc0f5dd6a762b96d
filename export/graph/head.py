"""Find a head that is average pooling and linear layers, for which Grad-CAM needs no backward pass.

The gradient of a logit is then the same at every position of the last feature map: it is the head's weights.
"""

from dataclasses import dataclass

import numpy as np
import onnx
from numpy.typing import NDArray

from .edit import Shape, Wiring, attributes, shape_of


@dataclass(frozen=True, eq=False)
class PooledHead:
    maps: str
    """The name of the last feature map."""
    channels_last: bool
    weights: NDArray[np.floating]
    """`[outputs, channels]`"""


def pooled_head(core: onnx.ModelProto) -> PooledHead | None:
    """None unless every step from the map to the output is one that we know to be linear."""
    wiring = Wiring(core.graph)
    node = wiring.source(core.graph.output[0].name)
    if node and node.op_type in ("Softmax", "LogSoftmax", "Sigmoid"):
        node = wiring.source(node.input[0])
    weights = None
    while node and (step := _linear_step(node, wiring)):
        source, matrix = step
        if matrix is not None:
            if weights is not None and weights.shape[1] != len(matrix):
                return None
            weights = matrix if weights is None else weights @ matrix
        node = wiring.source(source)
    if not node or weights is None or not node.input:
        return None
    inferred = onnx.shape_inference.infer_shapes(core, data_prop=True).graph.value_info
    shape = next((shape_of(value) for value in inferred if value.name == node.input[0]), [])
    axis = _channel_axis(node, wiring, shape) if len(shape) == 4 else None
    if axis is None or shape[axis] != weights.shape[1]:
        return None
    return PooledHead(node.input[0], axis == 3, weights)


def _linear_step(node: onnx.NodeProto, wiring: Wiring) -> tuple[str, NDArray | None] | None:
    """A linear node's variable input and its `[outputs, inputs]` matrix, which a bias does not have."""
    constants = [wiring.constant(name) for name in node.input]
    variables = [name for name, value in zip(node.input, constants, strict=True) if name and value is None]
    if len(variables) != 1:
        return None
    if node.op_type == "Add":
        return variables[0], None
    if variables[0] != node.input[0] or len(constants) < 2 or constants[1] is None:
        return None
    given, options = constants[1].astype(np.float64), attributes(node)
    if node.op_type in ("Gemm", "MatMul") and given.ndim == 2 and not options.get("transA"):
        return variables[0], options.get("alpha", 1) * (given if options.get("transB") else given.T)
    if node.op_type == "Conv" and given.shape[2:] == (1, 1) and options.get("group", 1) == 1:
        return variables[0], given[..., 0, 0]
    if node.op_type == "BatchNormalization" and (variance := constants[4]) is not None:
        return variables[0], np.diag(given / np.sqrt(variance + options.get("epsilon", 1e-5)))
    return None


def _channel_axis(node: onnx.NodeProto, wiring: Wiring, shape: Shape) -> int | None:
    """That of the node's input, if the node averages over all its positions."""
    options = attributes(node)
    if node.op_type == "GlobalAveragePool":
        return 1
    if node.op_type == "AveragePool":
        padded = any(options.get("pads", ())) or options.get("auto_pad", b"").startswith(b"SAME")
        return 1 if options["kernel_shape"] == shape[2:] and not padded else None
    if node.op_type == "ReduceMean":
        averaged = wiring.axes(node)
        return 1 if averaged == {2, 3} else 3 if averaged == {1, 2} else None
    return None
