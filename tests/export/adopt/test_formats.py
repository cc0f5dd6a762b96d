"""Files of Keras, Lightning and YOLO are adopted, or told what to do."""

import argparse
import sys
import types
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
import timm
import torch
from commands import assert_refused
from exports import run, settled
from onnx import helper
from owners import SIZE, Owner, stretched, write_pictures
from torch import nn

import palette_audit as pa

pytestmark = pytest.mark.usefixtures("short_calibration")

SAID = ("--resize", "pillow-bilinear", "--channels", "rgb", "--normalize", "0:1")


@pytest.fixture
def owner(tmp_path):
    return Owner(tmp_path, write_pictures(tmp_path / "reference", 10, seed=3))


def assert_adopted(owner, *options):
    done = owner.adopt(*SAID, *options)
    assert done.returncode == 0, done.stderr
    model = pa.Model.load(done.stdout.strip())
    given = model.predict([model.metadata.recipe.as_is(pa.read(path).picture) for path in owner.paths])
    expected = [owner.probability(path) for path in owner.paths]
    assert np.ptp(expected) > 1e-3
    np.testing.assert_allclose([each.probability for each in given], expected, atol=1e-4)


def before_the_input(owner, *nodes):
    """The nodes take `x` and give `y`."""
    model = onnx.load(owner.model)
    model.graph.input[0].name, model.graph.node[0].input[0] = "x", "y"
    for node in reversed(nodes):
        model.graph.node.insert(0, node)
    onnx.save(model, owner.model)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("my model.h5", "format='onnx')\" '"),
        ("m.KERAS", "keras.saving.load_model"),
        ("m.tflite", "tf2onnx.convert --tflite"),
        ("saved_model.pb", "tf2onnx.convert --saved-model"),
        ("m.pkl", "torch.onnx.export"),
    ],
)
def test_another_format_is_told_its_export_before_any_option_is_asked_for(name, words, tmp_path):
    (tmp_path / name).write_bytes(b"")
    assert_refused(run("export", tmp_path / name, "--out", tmp_path / "m.onnx"), words)


def test_a_pickled_model_is_told_its_export(owner, monkeypatch):
    owner.model = owner.folder / "best.pt"
    torch.save(owner.network, owner.model)
    assert_refused(owner.adopt(), "whole pickled model", "torch.onnx.export(")
    module = types.ModuleType("ultralytics")
    module.Classifier = type("Classifier", (nn.Module,), {"__module__": "ultralytics"})
    monkeypatch.setitem(sys.modules, "ultralytics", module)
    torch.save({"epoch": -1, "model": module.Classifier()}, owner.model)
    assert_refused(owner.adopt(), f"yolo export model={owner.model} format=onnx")


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_lightning_checkpoint_is_read_without_running_its_settings(owner):
    images = torch.stack([stretched(path) for path in owner.paths])
    owner.network = settled(timm.create_model("test_resnet", num_classes=2), images).requires_grad_(False)
    module = nn.ModuleDict({"backbone": owner.network, "loss": nn.CrossEntropyLoss(torch.ones(2))})
    settings = {
        "options": argparse.Namespace(rate=0.1),
        "root": Path("data"),
        "hook": Touch(owner.folder / "ran"),
    }
    owner.model = owner.folder / "last.ckpt"
    torch.save({"state_dict": module.state_dict(), "hyper_parameters": settings}, owner.model)
    assert_adopted(owner, "--arch", "test_resnet", "--size", 48)
    assert not (owner.folder / "ran").exists()

    module["head"] = nn.Linear(2, 2)
    torch.save({"state_dict": module.state_dict()}, owner.model)
    assert_refused(
        owner.adopt(*SAID, "--arch", "test_resnet", "--size", 48), "does not fit", "model.to_onnx("
    )


@pytest.mark.parametrize(
    ("layer", "words"),
    [(nn.BatchNorm2d(3), "batch normalisation"), (nn.Dropout(), "dropout or augmentation")],
)
def test_a_layer_left_in_training_mode_is_named(owner, layer, words):
    network, training = nn.Sequential(layer, owner.network), torch.onnx.TrainingMode.TRAINING
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (torch.rand(2, 3, *SIZE),), owner.model, training=training, dynamo=False)
    assert_refused(owner.adopt(*SAID), words, "training mode", "model.eval()")


def test_keras_spells_its_training_mode_out(owner):
    mean = helper.make_node("ReduceMean", ["x"], ["mean"], axes=[0, 2, 3])
    before_the_input(owner, mean, helper.make_node("Sub", ["x", "mean"], ["y"]))
    assert_refused(owner.adopt(*SAID), "batch normalisation", "training=True")


def test_an_operator_of_tensorflows_is_named(owner):
    before_the_input(owner, helper.make_node("AdjustHue", ["x"], ["y"]))
    assert_refused(owner.adopt(*SAID), "ONNX lacks: AdjustHue")


def test_the_erfc_of_kerass_gelu_is_mended(owner):
    before_the_input(owner, helper.make_node("Erfc", ["x"], ["y"]))
    owner.load = lambda path: stretched(path).erfc()
    assert_adopted(owner)
