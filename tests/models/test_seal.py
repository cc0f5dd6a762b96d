"""A model file finds damage to itself."""

import hashlib

import onnx
import pytest
from model_files import edited

from palette_audit import Model, PaletteAuditError
from palette_audit.models.model import DEMO_MODEL


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return edited(DEMO_MODEL, tmp_path_factory.mktemp("sealed") / "m.onnx", lambda *_: None)


def test_a_whole_file_loads_and_its_digest_is_that_of_its_bytes(file, tmp_path):
    onnx.save(onnx.load(file), tmp_path / "saved_again.onnx")
    model = Model.load(tmp_path / "saved_again.onnx")
    assert model.sealed
    assert model.digest == hashlib.sha256(file.read_bytes()).hexdigest()


def test_zeroed_weights_are_refused(file):
    content = file.read_bytes()
    weights = max((each.raw_data for each in onnx.load(file).graph.initializer), key=len)
    at = content.index(weights)
    with pytest.raises(PaletteAuditError, match="onnx was damaged or changed"):
        Model(content[:at] + bytes(4096) + content[at + 4096 :], "m.onnx")


def test_a_changed_threshold_is_refused(file):
    with pytest.raises(PaletteAuditError, match="damaged or changed"):
        Model(file.read_bytes().replace(b'"threshold": 0.5', b'"threshold": 0.7'), "m.onnx")


def test_no_flipped_bit_goes_unnoticed(file):
    content = file.read_bytes()
    for at in range(3, len(content), len(content) // 25):
        with pytest.raises(PaletteAuditError):
            Model(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :], "m.onnx")
