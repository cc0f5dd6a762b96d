"""Files that we cannot adopt as they are, each with the line that exports it to ONNX."""

import shlex
from pathlib import Path

from ...support.errors import PaletteAuditError

_KERAS = (
    'python -c "import keras, sys; m = keras.saving.load_model(sys.argv[1], compile=False); '
    "m(keras.ops.zeros([n or 1 for n in m.input_shape])); m.export(sys.argv[2], format='onnx')\" {source} "
    "{out}"
)
_TF2ONNX = "python -m tf2onnx.convert --%s {source} --output {out}"
_BY_SUFFIX = {
    **dict.fromkeys((".h5", ".hdf5", ".keras"), ("a Keras model", _KERAS)),
    ".tflite": ("a TensorFlow Lite model", _TF2ONNX % "tflite"),
}
_TORCH = "torch.onnx.export(model.eval(), (torch.zeros(1, 3, ROWS, COLUMNS),), 'model.onnx')"
_SAVED_MODEL = "saved_model.pb"
_PICKLES = (".pkl", ".pickle", ".joblib")

STATE_DICT_SUFFIXES = (".pt", ".pth", ".bin", ".ckpt", ".safetensors", ".tar")


def refuse_other_formats(source: Path) -> None:
    suffix = source.suffix.lower()
    if suffix in _BY_SUFFIX:
        raise _to_export(source, *_BY_SUFFIX[suffix])
    folder = source.parent if source.name == _SAVED_MODEL else source
    if (folder / _SAVED_MODEL).exists():
        raise _to_export(folder, "a TensorFlow SavedModel", _TF2ONNX % "saved-model")
    if suffix in _PICKLES:
        raise whole_model(source, [])


def whole_model(source: Path, classes: list[str]) -> PaletteAuditError:
    """For a pickle that names those `classes`. Loading it would run its code."""
    if any(name.partition(".")[0] == "ultralytics" for name in classes):
        return _to_export(source, "a YOLO model", "yolo export model={source} format=onnx")
    return PaletteAuditError(
        f"{source} is a whole pickled model, and loading it would run its code. Save its state_dict(), or "
        f"load it yourself and adopt the file that this writes: {_TORCH}"
    )


def _to_export(source: Path, kind: str, line: str) -> PaletteAuditError:
    names = {"source": shlex.quote(str(source)), "out": shlex.quote(f"{source.with_suffix('')}.onnx")}
    return PaletteAuditError(
        f"{source} is {kind}. Adopt the ONNX file that this writes: {line.format(**names)}"
    )
