"""Add our own nodes to a graph."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

OURS = "palette_audit/"
"""The start of the name of each value that we add."""


@dataclass
class Builder:
    """Adds nodes to a graph. An input that is not a name becomes a constant."""

    graph: onnx.GraphProto
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    part: str = ""
    """Keeps its names apart from those of an earlier builder."""

    def __call__(self, operator: str, *inputs: Any, out: str | None = None, **options: Any) -> str:
        name = f"{OURS}{self.part}{operator}_{len(self.nodes)}"
        names = [x if isinstance(x, str) else self._constant(f"{name}_{n}", x) for n, x in enumerate(inputs)]
        self.nodes.append(helper.make_node(operator, names, [out or name], name, **options))
        return out or name

    def _constant(self, name: str, values: ArrayLike) -> str:
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def cast(self, value: str, dtype: DTypeLike = np.float32, out: str | None = None) -> str:
        return self("Cast", value, out=out, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
