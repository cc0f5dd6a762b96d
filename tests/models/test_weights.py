"""Networks and other people's weights, against torchvision and pytorch-grad-cam."""

import cv2
import numpy as np
import pytest
import timm
import torch
import torchvision
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from safetensors.torch import save_file
from studies import small_set, train_palette
from torch import nn

from palette_audit.models.checkpoint import Checkpoint
from palette_audit.models.gradcam import by_gradients
from palette_audit.models.networks import arch_name, build, native_size
from palette_audit.support.errors import PaletteAuditError


def images(side):
    return torch.randint(
        256, (2, 3, side, side), dtype=torch.uint8, generator=torch.Generator().manual_seed(0)
    )


def settled(module):
    """With batch statistics of its own, as trained weights have."""
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        module.train()(torch.randn(2, 3, 96, 96))
    return module.eval()


def assert_same_maps(network, theirs, prepare):
    with torch.no_grad():
        expected = theirs(prepare(images(96) / 255))
        found = network.eval().core.forward_features(network.normalised(images(96)))
    assert expected.std() > 0.01
    assert (found - expected).abs().max() < 0.01 * expected.abs().max()


@pytest.fixture
def state():
    return timm.create_model("test_resnet").state_dict()


def test_the_papers_names_and_sizes():
    names = [arch_name(typed) for typed in ("ResNet50", "mobilenet_v2", "Inception-V3", "TinyViT")]
    assert names == ["resnet50", "mobilenetv2", "inceptionv3", "tinyvit"]
    assert [native_size(name) for name in names] == [(224, 224), (224, 224), (299, 299), (224, 224)]


@pytest.mark.parametrize(
    ("arch", "make", "layers"),
    [
        ("resnet50", torchvision.models.resnet50, 8),
        ("inceptionv3", lambda: torchvision.models.inception_v3(aux_logits=False, init_weights=False), 18),
    ],
)
def test_radimagenets_layout_gets_bgr_from_minus_one_to_one(tmp_path, arch, make, layers):
    backbone = settled(nn.Sequential(*list(make().children())[:layers]))
    torch.save(nn.ModuleDict({"backbone": backbone}).state_dict(), tmp_path / "w.pt")
    assert_same_maps(build(arch, str(tmp_path / "w.pt")), backbone, lambda rgb: rgb.flip(1) * 2 - 1)


def test_torchvisions_mobilenetv2(tmp_path):
    theirs = settled(torchvision.models.mobilenet_v2())
    save_file(theirs.state_dict(), tmp_path / "w.safetensors")
    imagenet = torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    assert_same_maps(build("mobilenetv2", str(tmp_path / "w.safetensors")), theirs.features, imagenet)


def test_a_training_scripts_wrappers_and_head_are_dropped(tmp_path, state):
    torch.save({"epoch": 3, "state_dict": {f"module.{k}": v for k, v in state.items()}}, tmp_path / "w.pt")
    loaded = build("test_resnet", str(tmp_path / "w.pt")).core.state_dict()
    assert all(torch.equal(loaded[key], state[key]) for key in state if not key.startswith("fc."))
    assert len(loaded["fc.weight"]) == 2


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda state: state.pop("bn1.running_var"), "does not fit test_resnet at bn1.running_var"),
        (lambda state: state.update({"layer5.weight": torch.ones(3)}), "at layer5.weight"),
        (lambda state: state.update({"bn1.weight": torch.ones(3)}), "at bn1.weight"),
        (lambda state: state["bn1.bias"].fill_(torch.nan), "NaN or infinity in bn1.bias"),
        (lambda state: state.clear(), "holds no state dict"),
    ],
)
def test_every_backbone_tensor_must_fit(tmp_path, state, change, words):
    change(state)
    torch.save(state, tmp_path / "w.pt")
    with pytest.raises(PaletteAuditError, match=words):
        build("test_resnet", str(tmp_path / "w.pt"))


def test_a_pickled_object_is_refused_and_not_run(tmp_path):
    class Touching:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"state_dict": Touching()}, tmp_path / "w.pt")
    with pytest.raises(PaletteAuditError, match="holds code"):
        build("test_resnet", str(tmp_path / "w.pt"))
    assert not (tmp_path / "ran").exists()


def test_the_weights_and_their_input_reach_the_checkpoint_and_leave_it_again(tmp_path, state):
    small_set(tmp_path)
    torch.save(state, tmp_path / "w.pt")
    options = (
        "--arch test_resnet --size 32 --folds 2 --palettes ironbow --frozen --channels bgr --normalize 0:1"
    )
    paths = ["--labels", tmp_path / "labels.csv", "--weights", tmp_path / "w.pt", "--out", tmp_path / "run"]
    assert train_palette(tmp_path, *paths, *options.split()) == 0
    path = tmp_path / "run/checkpoints/ironbow_test_resnet.pt"
    for network in (Checkpoint.load(path).network, build("test_resnet", str(path))):
        assert torch.equal(network.core.bn1.running_var, state["bn1.running_var"])
        assert torch.equal(network.core.conv1[0].weight, state["conv1.0.weight"])
        torch.testing.assert_close(network.normalised(images(32)), images(32).flip(1) / 255)


@pytest.mark.parametrize(
    ("arch", "side", "layer", "as_maps"),
    [
        ("tinyvit", 224, lambda core: core.stages[-1], None),
        ("test_vit", 160, lambda core: core.blocks[-1].norm1, lambda t: t[:, 1:].mT.unflatten(2, (10, 10))),
    ],
)
def test_attention_of_transformers_is_pytorch_grad_cams(arch, side, layer, as_maps):
    torch.manual_seed(0)
    network = build(arch, "random").eval()
    assert not network.has_pooled_head((side, side))
    with torch.no_grad():
        ours = by_gradients(network, images(side), [1] * len(images(side)))
    with GradCAM(network.core, [layer(network.core)], reshape_transform=as_maps) as cam:
        theirs = cam(network.normalised(images(side)), [ClassifierOutputTarget(1)] * 2)
    assert theirs.max() > 0.99
    small = [cv2.resize(each, ours.shape[1:], interpolation=cv2.INTER_AREA) for each in theirs]
    assert np.abs(ours - small).max() < 1e-3
