"""Read and change the parts of an ONNX graph."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Shape = list[int | None]
"""None for an axis of any length."""


class Wiring:
    """A graph, by the names of its values."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.maker = {output: node for node in graph.node for output in node.output}
        self._stored = {tensor.name: tensor for tensor in graph.initializer}

    def constant(self, name: str) -> NDArray | None:
        if name in self._stored:
            return numpy_helper.to_array(self._stored[name])
        node = self.maker.get(name)
        if node and node.op_type == "Identity":
            return self.constant(node.input[0])
        if node and node.op_type == "Constant":
            (value,) = attributes(node).values()
            return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.array(value)
        return None

    def axes(self, node: onnx.NodeProto) -> set[int]:
        """Those of a batch of feature maps that a reduction names."""
        axes = self.constant(node.input[1]) if len(node.input) > 1 else attributes(node).get("axes")
        return set() if axes is None else {int(axis) % 4 for axis in np.ravel(axes)}

    def source(self, name: str) -> onnx.NodeProto | None:
        """The last node that changed the numbers of a value, and not only their arrangement."""
        node = self.maker.get(name)
        while node and node.op_type in _REARRANGING:
            node = self.maker.get(node.input[0])
        return node


_REARRANGING = ("Identity", "Dropout", "Cast", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Transpose")


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def shape_of(value: onnx.ValueInfoProto) -> Shape:
    return [dim.dim_value if dim.dim_value > 0 else None for dim in value.type.tensor_type.shape.dim]


def dtype_of(value: onnx.ValueInfoProto) -> np.dtype:
    return helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)


def declare(value: onnx.ValueInfoProto, shape: Sequence[int | str | None] | None) -> None:
    value.CopyFrom(helper.make_tensor_value_info(value.name, value.type.tensor_type.elem_type, shape))


def opset_of(model: onnx.ModelProto) -> int:
    return next(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))


def copy_of(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy


def replace_all(field: Any, items: Sequence[Any]) -> None:
    """Of a repeated field. `items` may come from the field itself."""
    del field[:]
    field.extend(items)


def rename(graph: onnx.GraphProto, names: Mapping[str, str]) -> None:
    for each in _with_subgraphs(graph):
        for value in (*each.input, *each.output, *each.value_info, *each.initializer):
            value.name = names.get(value.name, value.name)
        for node in each.node:
            for field in (node.input, node.output):
                field[:] = [names.get(name, name) for name in field]


def _with_subgraphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                yield from _with_subgraphs(attribute.g)
