"""Read someone else's ONNX file, and work out from its graph what it can tell."""

import math
from pathlib import Path

import onnx
from onnx import TensorProto, inliner, version_converter

from ...models.convention import Convention, Layout, Output, parse_input
from ...models.metadata import KEY
from ...support.errors import PaletteAuditError, brief, some
from ..graph.core import Core
from ..graph.edit import Shape, Wiring, declare, opset_of, replace_all, shape_of
from .description import Description, ask, questions_for
from .faults import mend_operators, refuse_faults

_FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE)
_OLDEST_OPSET = 13  # The first with int8 scales by channel.
_OUTPUT_OF: dict[str, Output] = {
    **dict.fromkeys(("Softmax", "Sigmoid"), "probabilities"),
    **dict.fromkeys(("LogSoftmax", "Gemm", "MatMul", "Conv"), "logits"),
}
# One protobuf file holds 2 GB, and our metadata needs some of that.
_MOST_BYTES = 2**31 - 2**26


def read_onnx(path: Path) -> onnx.ModelProto:
    """With its external data taken in, and in the plain form that the other steps count on."""
    try:
        model = onnx.load(path, "protobuf", load_external_data=False)
        opset = opset_of(model)
    except Exception as error:  # Protobuf's errors share no base class with the others.
        raise PaletteAuditError(f"{path} is not a whole ONNX model. Export it again.") from error
    if any(entry.key == KEY for entry in model.metadata_props):
        raise PaletteAuditError(f"{path} has its palette already. Use it as it is, or adopt its original.")
    sizes = (
        math.prod(t.dims) * onnx.helper.tensor_dtype_to_np_dtype(t.data_type).itemsize
        for t in model.graph.initializer
    )
    if sum(sizes) > _MOST_BYTES:
        raise PaletteAuditError(f"{path} is past the limit of 2 GB for a model file. Use a smaller model.")
    try:
        onnx.load_external_data_for_model(model, str(path.parent))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise PaletteAuditError(
            f"The external data of {path} cannot be read ({brief(error)}). Keep its files beside it."
        ) from error
    try:
        model = inliner.inline_local_functions(model) if model.functions else model
        mend_operators(model.graph)
        refuse_faults(model.graph, path)
        model = version_converter.convert_version(model, _OLDEST_OPSET) if opset < _OLDEST_OPSET else model
    except RuntimeError as error:
        raise PaletteAuditError(
            f"{path} cannot be updated ({brief(error)}). Export it at opset {_OLDEST_OPSET} or later."
        ) from error
    # Old exporters list the weights as inputs too.
    weights = {tensor.name for tensor in model.graph.initializer}
    replace_all(model.graph.input, [value for value in model.graph.input if value.name not in weights])
    model.ir_version = max(model.ir_version, 7)
    return model


def core_of(model: onnx.ModelProto, said: Description, searching: bool, classes: int, file: Path) -> Core:
    """Asks for whatever neither the graph nor `said` tells, and refuses what the graph contradicts.

    The core takes RGB of 0 to 255, until it is given a pipeline.
    """
    graph = model.graph
    shape = _input_shape(graph, file)
    output = _class_output(graph, said.output_name, classes, file)
    layout = _agreed("--layout", said.layout, _layout_of(shape), file)
    channels, rows, columns = [shape[3], *shape[1:3]] if layout == "nhwc" else shape[1:]
    size = _agreed("--size", said.size, (rows, columns) if layout and rows and columns else None, file)
    kind = _agreed("--output", said.output, _output_kind(graph, output.name), file)
    whole_numbers = graph.input[0].type.tensor_type.elem_type == TensorProto.UINT8
    normalize = _agreed("--normalize", said.normalize, "0:255" if whole_numbers else None, file)
    order = said.channels or ("rgb" if channels == 1 else None)
    known = {"size": size, "layout": layout, "output": kind}
    known |= {"channels": order, "normalize": normalize, "resize": said.resize}
    ask(file, questions_for(known, searching))
    assert size

    batch, channels = shape[0] or "N", channels or 3
    declare(graph.input[0], [batch, *size, channels] if layout == "nhwc" else [batch, channels, *size])
    replace_all(graph.output, [output])
    # Both would pin the batch size, and are worked out again where they are needed.
    declare(graph.output[0], None)
    del graph.value_info[:]
    convention = parse_input("rgb", "0:255").model_dump() | {"layout": layout, "output": kind}
    return Core(model, Convention.model_validate(convention), size)


def _agreed[T](option: str, said: T | None, told: T | None, file: Path) -> T | None:
    if said and told and said != told:
        shown = "x".join(map(str, told)) if isinstance(told, tuple) else told
        raise PaletteAuditError(f"The graph of {file} shows {option} {shown}. Give that, or leave it out.")
    return told or said


def _input_shape(graph: onnx.GraphProto, file: Path) -> Shape:
    if len(graph.input) != 1:
        names = some([value.name for value in graph.input])
        raise PaletteAuditError(
            f"{file} takes {len(graph.input)} inputs ({names}). Export it with the image alone."
        )
    declared = graph.input[0].type.tensor_type
    shape: Shape = shape_of(graph.input[0]) if declared.HasField("shape") else [None] * 4
    if (
        len(shape) != 4
        or not {shape[1], shape[3]} & {1, 3, None}
        or declared.elem_type not in (*_FLOATS, TensorProto.UINT8)
    ):
        raise PaletteAuditError(
            f"{file} takes {onnx.helper.printable_type(graph.input[0].type)} of shape {shape}. "
            "Export it for a batch of float or uint8 images with three channels or one."
        )
    return shape


def _layout_of(shape: Shape) -> Layout | None:
    first, last = shape[1] in (1, 3), shape[3] in (1, 3)
    return None if first == last else "nchw" if first else "nhwc"


def _class_output(graph: onnx.GraphProto, name: str | None, classes: int, file: Path) -> onnx.ValueInfoProto:
    """Features and predicted labels may stand beside it."""
    fitting = [
        value
        for value in graph.output
        if value.type.tensor_type.elem_type in _FLOATS
        and math.prod(n or 1 for n in shape_of(value)[1:]) <= classes
    ]
    chosen = [value for value in graph.output if value.name == name] if name else fitting or graph.output
    if len(chosen) != 1:
        ask(file, [f"--output-name, as one of {some([value.name for value in graph.output], 8)}"])
    if chosen[0].type.tensor_type.elem_type not in _FLOATS:
        raise PaletteAuditError(
            f"{file} gives a label as {chosen[0].name}. Export its logits or probabilities."
        )
    return chosen[0]


def _output_kind(graph: onnx.GraphProto, name: str) -> Output | None:
    wiring = Wiring(graph)
    node = wiring.source(name)
    if node and node.op_type == "Add":  # A linear layer's bias.
        layers = [layer.op_type for each in node.input if (layer := wiring.source(each))]
        return "logits" if "MatMul" in layers else None
    return node and _OUTPUT_OF.get(node.op_type)
