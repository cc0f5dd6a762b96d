"""A classifier's own graph, before it has our input and outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from scipy.special import expit, softmax

from ...models.convention import Convention
from ...models.runtime import open_session
from ...thermal.resizing.filters import Pixels
from .edit import Wiring, copy_of, declare, dtype_of, shape_of

Tensors = Sequence[Pixels]
"""Inputs as the recipe makes them."""


@dataclass(frozen=True, eq=False)
class Core:
    proto: onnx.ModelProto
    """With one input, whose shape is declared but perhaps for the batch, and one output."""
    convention: Convention
    size: tuple[int, int]
    width: int = 2
    """The numbers that it gives for an image. A single one is for the second class."""
    pixels: np.dtype = np.dtype(np.uint8)  # noqa: RUF009
    """The type of the recipe's tensors, and so of our input."""

    @property
    def classes(self) -> int:
        return max(self.width, 2)

    @property
    def batch(self) -> int | None:
        """How many images it must be given at once, if that is fixed."""
        return shape_of(self.proto.graph.input[0])[0]

    @property
    def channels(self) -> int | None:
        return shape_of(self.proto.graph.input[0])[3 if self.convention.layout == "nhwc" else 1]

    @property
    def takes_bytes(self) -> bool:
        return dtype_of(self.proto.graph.input[0]) == np.uint8

    def feed(self, tensors: Tensors) -> dict[str, NDArray]:
        """The input as its makers would prepare it. The wrapper, which does so in ONNX, is held to this."""
        convention, declared = self.convention, self.proto.graph.input[0]
        pictures = np.stack(tensors).transpose(0, 2, 3, 1)[..., :: -1 if convention.channels == "bgr" else 1]
        values = ((pictures / 255 - convention.mean) / convention.std)[..., : self.channels]
        values = values.transpose(0, 3, 1, 2) if convention.layout == "nchw" else values
        dtype = dtype_of(declared)
        return {declared.name: np.ascontiguousarray(values if dtype.kind == "f" else values.round(), dtype)}

    def feed_one(self, tensor: Pixels) -> dict[str, NDArray]:
        return self.feed([tensor] * (self.batch or 1))

    def scores(self, tensors: Tensors) -> NDArray[np.float64]:
        """Its output for each image alone, `[N, width]`."""
        return self.scores_in(open_session(self.proto.SerializeToString(), 1), tensors)

    def scores_in(self, session: Any, tensors: Tensors) -> NDArray[np.float64]:
        """The same from a session of the graph that is open already."""
        outputs = (session.run(None, self.feed_one(tensor))[0] for tensor in tensors)
        return np.array([output.reshape(self.batch or 1, -1)[0] for output in outputs], dtype=float)

    def probabilities(self, scores: NDArray[np.floating]) -> NDArray[np.floating]:
        """`[N, classes]`"""
        if self.convention.output == "logits":
            scores = softmax(scores, axis=1) if self.width > 1 else expit(scores)
        return scores if self.width > 1 else np.hstack([1 - scores, scores])

    def for_any_batch(self, tensors: Tensors, scores: NDArray[np.floating]) -> Core:
        """Freed of its batch size if it then still gives `scores`, or else declared with a fixed one.

        Exporters write the size of their example batch into reshapes, whatever the input declares.
        """
        batch, freed = self.batch or 1, copy_of(self.proto)
        graph, wiring = freed.graph, Wiring(freed.graph)
        declare(graph.input[0], ["N", *shape_of(graph.input[0])[1:]])
        for number, node in enumerate(graph.node):
            shape = wiring.constant(node.input[1]) if node.op_type == "Reshape" else None
            if shape is not None and shape.size and shape[0] == batch:
                node.input[1] = f"palette_audit/any_batch_{number}"
                graph.initializer.append(onnx.numpy_helper.from_array(np.r_[0, shape[1:]], node.input[1]))
                del node.attribute[:]  # Without `allowzero`, 0 keeps the length that the axis has.
        for proto in (self.proto, freed) if self.batch is None else (freed,):
            if (candidate := replace(self, proto=proto))._takes_any_batch(tensors, scores):
                return candidate
        fixed = copy_of(self.proto)
        declare(fixed.graph.input[0], [batch, *shape_of(fixed.graph.input[0])[1:]])
        return replace(self, proto=fixed)

    def _takes_any_batch(self, tensors: Tensors, scores: NDArray[np.floating]) -> bool:
        try:
            session = open_session(self.proto.SerializeToString(), 1)
            given = (session.run(None, self.feed(tensors[:n]))[0].reshape(n, self.width) for n in (1, 2, 5))
            return all(np.allclose(each, scores[: len(each)], rtol=1e-4, atol=1e-5) for each in given)
        except Exception:  # ONNX Runtime's errors share no base class.
            return False
