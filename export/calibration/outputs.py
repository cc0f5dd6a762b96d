"""The outputs that a calibration adds to a model's graph: `features`, `unfamiliar` and `off_palette`."""

from collections.abc import Sequence

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper

from ..graph.builder import OURS, Builder
from ..graph.edit import copy_of, rename, shape_of
from .colours import CELL, STEP, ColourTest
from .familiarity import Familiarity

_ADDED = ("features", "unfamiliar", "off_palette")
_STAGES = 4
"""The last sizes of feature map. The early ones show an image's texture, and the last its scene."""
_FEWEST_FEATURES = 64
"""A network that offers fewer says too little of a scene, so its input is used as well."""
_GRID = 8
"""The cells a side in which the input's colour and roughness are averaged."""


def with_features(model: onnx.ModelProto) -> tuple[onnx.ModelProto, int]:
    """A copy with the output `features`, and how many of those, from the first, tell of texture."""
    model = copy_of(model)
    rename(model.graph, {name: f"{OURS}their_{name}" for name in _ADDED})
    add, maps = Builder(model.graph, part="features/"), _feature_maps(model)
    parts = [(add("GlobalAveragePool", add.cast(name)), channels) for name, channels in maps[-_STAGES:]]
    textures = sum(width for _, width in parts[:-1])
    if sum(width for _, width in parts) < _FEWEST_FEATURES or len(parts) < 2:
        parts = [*_of_the_input(add, model.graph.input[0]), *parts]
        textures += parts[0][1]
    add("Concat", *(add("Flatten", name) for name, _ in parts), axis=1, out="features")
    _finish(model, add, {"features": [sum(width for _, width in parts)]})
    return model, textures


def with_checks(
    model: onnx.ModelProto, scenes: Sequence[Familiarity], colours: ColourTest
) -> onnx.ModelProto:
    """A copy of a model that has `features`, with the two outputs that guard a bare file."""
    model = copy_of(model)
    add = Builder(model.graph, part="checks/")
    _largest(add, add("Concat", *(_unfamiliarities(add, each) for each in scenes), axis=1), out="unfamiliar")
    add("Reshape", add("Min", *_palette_distances(add, colours)), np.array([-1], np.int64), out="off_palette")
    _finish(model, add, {"off_palette": [], "unfamiliar": []})
    return model


def _feature_maps(model: onnx.ModelProto) -> list[tuple[str, int]]:
    """The name and the channels of the last map of each size that a convolution or a pooling reads."""
    inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph.value_info
    shapes = {value.name: shape_of(value) for value in inferred}
    by_size = {}
    for node in model.graph.node:
        if node.op_type in ("Conv", "GlobalAveragePool") and len(shape := shapes.get(node.input[0], [])) == 4:
            _, channels, rows, columns = shape
            # Three channels are the input itself, and a single cell is a gate of some attention layer.
            if channels and channels > 3 and rows and columns and rows * columns > 1:
                by_size[rows, columns] = node.input[0], channels
    return list(by_size.values())


def _of_the_input(add: Builder, image: onnx.ValueInfoProto) -> list[tuple[str, int]]:
    """Its roughness, and its colour, on a coarse grid."""
    size = [side or _GRID for side in shape_of(image)[2:]]
    cell = [max(1, side // _GRID) for side in size]
    width = 3 * (size[0] // cell[0]) * (size[1] // cell[1])
    pixels = add.cast(image.name)
    bends = add("Abs", add("Sub", pixels, add("AveragePool", pixels, kernel_shape=[3, 3], pads=[1] * 4)))
    return [
        (add("AveragePool", each, kernel_shape=cell, strides=cell), width)
        for each in (add("Sqrt", bends), pixels)
    ]


def _unfamiliarities(add: Builder, familiarity: Familiarity) -> str:
    """`[N, 1 + strangers]`, as `Familiarity.of` gives them."""
    scores = add("Div", add("Sub", "features", _float(familiarity.mean)), _float(familiarity.spread))
    along = add("MatMul", scores, _float(familiarity.discounts))
    whole, explained = (add("ReduceSum", add("Mul", x, x), np.array([1], np.int64)) for x in (scores, along))
    distance = add(
        "Div", add("Sqrt", add("Relu", add("Sub", whole, explained))), np.float32(familiarity.limit)
    )
    return add("Concat", distance, add("MatMul", scores, _float(familiarity.contrasts)), axis=1)


def _largest(add: Builder, rows: str, out: str) -> None:
    """ReduceMax takes its axes in another way from opset 18 on, and pooling does not."""
    largest = add("GlobalMaxPool", add("Reshape", rows, np.array([0, 1, 1, -1], np.int64)))
    add("Reshape", largest, np.array([-1], np.int64), out=out)


def _palette_distances(add: Builder, colours: ColourTest) -> list[str]:
    """For each accepted palette `[N, 1, 1, 1]`, as `ColourTest.of` gives their least."""
    starts, ends, axes, steps = np.array([[0, 0], [2**30, 2**30], [2, 3], [STEP, STEP]], np.int64)
    pixels = add.cast(add("Slice", "image", starts, ends, axes, steps))
    coarse = add("Floor", add("Div", add("Clip", pixels, np.float32(0), np.float32(255)), np.float32(CELL)))
    places = _float((256 // CELL) ** np.arange(2, -1, -1)).reshape(3, 1, 1)
    cells = add.cast(add("ReduceSum", add("Mul", coarse, places), np.array([1], np.int64)), np.int64)
    means = (add("GlobalAveragePool", add.cast(add("Gather", table, cells))) for table in colours.tables)
    return [add("Div", mean, np.float32(colours.limit)) for mean in means]


def _finish(model: onnx.ModelProto, add: Builder, outputs: dict[str, list[int]]) -> None:
    model.graph.node.extend(add.nodes)
    model.graph.output.extend(
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["N", *shape])
        for name, shape in outputs.items()
    )


def _float(values: NDArray) -> NDArray[np.float32]:
    return np.asarray(values, np.float32)
