"""A model file against torch and pytorch-grad-cam, and what export refuses."""

import shutil

import numpy as np
import onnx
import pytest
import torch
from commands import assert_refused
from exports import plain_phantoms, run, settled, trained
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

from palette_audit.export import run as export_run
from palette_audit.export.graph.core import Core
from palette_audit.export.graph.wrap import wrap
from palette_audit.models.attention import enlarged
from palette_audit.models.model import DEMO_MODEL, Model
from palette_audit.models.networks import build, to_onnx
from palette_audit.models.runtime import ort
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.recipe import Recipe

pytestmark = pytest.mark.usefixtures("short_calibration")

PHANTOMS = plain_phantoms(12, seed=3)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("export"), PHANTOMS, ("ironbow", "white_hot"), size=32)


@pytest.mark.parametrize(
    ("arch", "layer", "size"),
    [
        ("resnet50", "layer4", (96, 128)),
        ("mobilenetv2", "bn2", (96, 128)),
        ("inceptionv3", "Mixed_7c", (139, 171)),
    ],
)
def test_probabilities_match_torch_and_attention_matches_grad_cam(arch, layer, size):
    torch.manual_seed(0)
    recipe, network = Recipe(palette=get_palette("ironbow"), size=size), build(arch, "random")
    images = torch.tensor(np.stack([recipe.tensor(recipe.scaling.levels(p.celsius)) for p in PHANTOMS[:3]]))
    settled(network, images)
    torch.nn.init.normal_(network.head.weight, std=0.05)
    model = wrap(Core(onnx.load_from_string(to_onnx(network.core, size)), network.convention, size))
    session = ort.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    probabilities, attention = session.run(["probabilities", "attention"], {"image": images.numpy()})

    expected = network(images).softmax(dim=1).detach().numpy()
    assert np.ptp(expected[:, 1]) > 0.01
    np.testing.assert_allclose(probabilities, expected, atol=1e-4, rtol=0)
    network.requires_grad_(False)
    last = network.core.get_submodule(layer).requires_grad_()
    with GradCAM(network.core, [last]) as cam:
        for target in (0, 1):
            maps = cam(network.normalised(images), [ClassifierOutputTarget(target)] * len(images))
            assert maps.max() > 0.99
            np.testing.assert_allclose(
                [enlarged(a, size) for a in attention[:, target]], maps, atol=1e-3, rtol=0
            )


def test_a_run_becomes_valid_files_that_name_no_subject(finished, tmp_path):
    done = run("export", finished, "--out", tmp_path)
    paths = [tmp_path / f"{name}_test_resnet.onnx" for name in ("ironbow", "white_hot")]
    assert (done.returncode, done.stdout.split()) == (0, list(map(str, paths)))
    assert sorted(tmp_path.iterdir()) == paths
    onnx.checker.check_model(paths[1], full_check=True)
    properties = {entry.key: entry.value for entry in onnx.load(paths[1]).metadata_props}
    assert (properties["palette"], properties["Image.BitmapPixelFormat"]) == ("white_hot", "Rgb8")
    assert Model.load(paths[1]).metadata.cross_validation.subjects == len(PHANTOMS)
    content = paths[1].read_bytes()
    assert not [word for word in (str(finished), *(p.subject for p in PHANTOMS)) if word.encode() in content]

    paths[0].unlink()
    written = paths[1].stat().st_mtime_ns
    assert run("export", finished, "--out", tmp_path).returncode == 0
    assert paths[0].exists()
    assert paths[1].stat().st_mtime_ns == written


@pytest.mark.parametrize("content", [DEMO_MODEL.read_bytes(), b"notes"], ids=["a model", "no model"])
def test_another_file_is_never_replaced(finished, tmp_path, content):
    (tmp_path / "white_hot_test_resnet.onnx").write_bytes(content)
    assert_refused(run("export", finished, "--out", tmp_path), "is another model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


def test_a_graph_that_differs_from_its_checkpoint_is_not_written(finished, tmp_path, monkeypatch):
    other = to_onnx(build("test_resnet", "random").core, (32, 32))
    monkeypatch.setattr(export_run, "to_onnx", lambda *_: other)
    assert_refused(run("export", finished, "--out", tmp_path), "was not written", "0 of 2")
    assert not list(tmp_path.iterdir())


def test_a_damaged_checkpoint_does_not_stop_the_others(finished, tmp_path):
    copy = shutil.copytree(finished, tmp_path / "run")
    (copy / "checkpoints/ironbow_test_resnet.pt").write_bytes(b"half")
    assert_refused(run("export", copy, "--out", tmp_path / "models"), "ironbow_test_resnet.pt", "1 of 2")
    assert [path.name for path in (tmp_path / "models").iterdir()] == ["white_hot_test_resnet.onnx"]


def test_bad_input_is_refused(finished, tmp_path):
    out = ("--out", tmp_path / "models")
    assert_refused(run("export", tmp_path / "nowhere", *out), "no file or folder")
    assert_refused(run("export", tmp_path, *out), "no checkpoints")
    assert_refused(run("export", finished), "--out")
    assert_refused(run("export", finished, "--out", tmp_path / "m.onnx"), "Give a folder")
    assert_refused(run("export", finished, *out, "--threshold", 0.3), "--threshold")
    assert_refused(run("export", finished, *out, "--max-drift", 0.1), "--int8")
    copy = shutil.copytree(finished, tmp_path / "run")
    (copy / "frames.npz").write_bytes(b"half")
    assert_refused(run("export", copy, *out), "frames.npz")
    (copy / "frames.npz").unlink()
    assert_refused(run("export", copy, *out), "frames.npz")
    assert not out[1].exists()
