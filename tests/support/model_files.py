"""Copies of a model file that differ in what they say of themselves."""

import json

import onnx

from palette_audit.models.metadata import KEY
from palette_audit.models.seal import sealed


def edited(model, path, change):
    """A copy whose properties, and ours among them parsed, went through `change`. It is sealed again."""
    proto = onnx.load(model)
    properties = {entry.key: entry.value for entry in proto.metadata_props}
    ours = json.loads(properties[KEY])
    change(properties, ours)
    if KEY in properties:
        properties[KEY] = json.dumps(ours)
    path.write_bytes(sealed(proto, properties))
    return path
