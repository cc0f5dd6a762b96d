"""Models exported in other people's ways give the same answers once adopted."""

import json
import shlex
import warnings

import numpy as np
import onnx
import pytest
import timm
import torch
import torchvision
from commands import assert_refused
from exports import plain_phantoms, run, run_without_torch, settled
from onnx import TensorProto, helper, numpy_helper
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import BinaryClassifierOutputTarget, ClassifierOutputTarget
from safetensors.torch import save_file
from torch import nn

from palette_audit.audit.site.run import audit_site
from palette_audit.models.attention import enlarged
from palette_audit.models.model import DEMO_MODEL, Model
from palette_audit.models.runtime import ort
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.phantoms import write_labelled_set
from palette_audit.thermal.readers import read
from palette_audit.thermal.recipe import Recipe

pytestmark = pytest.mark.usefixtures("short_calibration")

SIZE = (64, 96)
REFERENCE, HELD_OUT = plain_phantoms(20, seed=3), plain_phantoms(10, seed=4)
RECIPE = Recipe(palette=get_palette("ironbow"), size=SIZE)
IMAGES = np.stack([RECIPE.tensor(RECIPE.scaling.levels(each.celsius)) for each in HELD_OUT[:3]])
UNIT = torch.tensor(IMAGES) / 255
IMAGENET = torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))(UNIT)
RGB = ("--channels", "rgb", "--normalize", "0:1")
OURS = ("--resize", "pillow-bilinear")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adopt")
    for name, made in (("reference", REFERENCE), ("held_out", HELD_OUT)):
        write_labelled_set(folder / name, made)
    return folder


@pytest.fixture
def adopt(sets, tmp_path):
    """A later option overrides these."""

    def adopted(source, *options, command=run):
        (tmp_path / "m.onnx").unlink(missing_ok=True)
        usual = ("--palette", "ironbow", "--classes", "healthy,inflamed", "--reference", sets / "reference")
        return command("export", source, *usual, *OURS, "--out", tmp_path / "m.onnx", *options)

    return adopted


@pytest.fixture
def theirs(tmp_path):
    """Exports a network for a fixed `batch`, or for any."""

    def saved(network, example, batch=None, axes=None, opset=17):
        example = example[:1].repeat(batch or 2, 1, 1, 1)
        names = {"input_names": ["image"], "output_names": ["probabilities"]}  # Ours, to provoke a clash.
        free = None if batch else {"image": axes or {0: "batch"}}
        with warnings.catch_warnings(action="ignore"):
            path = tmp_path / "their model.onnx"
            torch.onnx.export(
                network.eval(),
                (example,),
                path,
                dynamic_axes=free,
                opset_version=opset,
                dynamo=False,
                **names,
            )
        return path

    return saved


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def small(*head, channels=3):
    body = nn.Sequential(nn.Conv2d(channels, 8, 5, 4), nn.ReLU(), nn.Conv2d(8, 16, 3, 2), nn.ReLU())
    network = nn.Sequential(body, *head or (nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 2)))
    for weights in network.parameters():
        weights.data *= 3
    return network.eval()


def outputs(done, images=IMAGES):
    """From plain ONNX Runtime, for several images at once."""
    assert done.returncode == 0, done.stderr
    path = done.stdout.strip()
    onnx.checker.check_model(path, full_check=True)
    session = ort.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_outputs() if each.name in ("probabilities", "attention")]
    return session.run(names, {"image": images})


def assert_same(probabilities, expected):
    expected = expected.detach().numpy()
    assert np.ptp(expected, axis=0).max() > 1e-3
    np.testing.assert_allclose(probabilities, expected, atol=1e-4, rtol=0)


def assert_grad_cam(attention, network, layer, inputs, target):
    with GradCAM(network, [layer]) as cam:
        maps = cam(inputs, [target] * len(inputs))
    assert maps.max() > 0.99
    np.testing.assert_allclose([enlarged(each, SIZE) for each in attention], maps, atol=1e-3, rtol=0)


def assert_audits_and_gates(done, sets, expected):
    path, data = done.stdout.strip(), sets / "held_out"
    report = audit_site([data], path, labels=data / "labels.csv").report
    by_subject = sorted(report.images, key=lambda result: result.path.rsplit("/")[-1])
    # The files hold temperatures to 0.01 °C, which moves a few levels.
    np.testing.assert_allclose([r.probability for r in by_subject[:3]], expected.detach(), atol=0.02)
    out = sets / "gate"
    gated = run("gate", path, data, "--labels", data / "labels.csv", "--out", out)
    assert gated.returncode in (0, 1), gated.stderr  # The weights are random.
    checks = json.loads((out / "gate.json").read_text(encoding="utf-8"))["checks"]
    assert "error" not in [check["status"] for check in checks]
    assert {c["name"] for c in checks if c["status"] == "failed"} <= {
        "AUROC",
        "sensitivity",
        "specificity",
        "AUROC drop after repair",
        "withheld",
    }
    assert "Not checked: frames seen in training, subjects seen in training." in gated.stdout


def test_torchvision_with_logits(adopt, theirs, sets):
    network = settled(torchvision.models.mobilenet_v2(num_classes=2, width_mult=0.25), IMAGENET)
    done = adopt(theirs(network, IMAGENET), "--channels", "rgb", "--normalize", "imagenet")
    probabilities, attention = outputs(done)
    assert_same(probabilities, network(IMAGENET).softmax(1))
    assert_grad_cam(attention[:, 1], network, network.features, IMAGENET, ClassifierOutputTarget(1))
    assert_audits_and_gates(done, sets, network(IMAGENET).softmax(1)[:, 1])


def test_nhwc_and_bgr_with_a_sigmoid_and_external_data(adopt, sets, tmp_path):
    """Built as converters from Keras build it: pooled with the channels last, then MatMul and Add."""
    logit = small(Apply(lambda maps: maps.mean((2, 3))), nn.Linear(16, 1))
    logit[0][0].weight.data /= 100
    arrays = dict(
        zip(("w1", "b1", "w2", "b2", "w", "b"), (p.detach().numpy() for p in logit.parameters()), strict=True)
    )
    arrays["w"] = arrays["w"].T
    nodes = [
        helper.make_node("Transpose", ["in"], ["a"], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", ["a", "w1", "b1"], ["c"], strides=[4, 4]),
        helper.make_node("Relu", ["c"], ["d"]),
        helper.make_node("Conv", ["d", "w2", "b2"], ["e"], strides=[2, 2]),
        helper.make_node("Relu", ["e"], ["f"]),
        helper.make_node("Transpose", ["f"], ["g"], perm=[0, 2, 3, 1]),
        helper.make_node("ReduceMean", ["g"], ["h"], axes=[1, 2], keepdims=0),
        helper.make_node("MatMul", ["h", "w"], ["i"]),
        helper.make_node("Add", ["i", "b"], ["j"]),
        helper.make_node("Sigmoid", ["j"], ["out"]),
    ]
    ends = [
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, s)]
        for n, s in (("in", [None, *SIZE, 3]), ("out", [None, 1]))
    ]
    graph = helper.make_graph(
        nodes, "keras", *ends, [numpy_helper.from_array(v, n) for n, v in arrays.items()]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=6)
    helper.set_model_props(model, {"licence": "theirs"})
    onnx.save(model, tmp_path / "k.onnx", save_as_external_data=True, location="k.data", size_threshold=0)

    options = ("--channels", "bgr", "--normalize", "caffe")
    done = adopt(tmp_path / "k.onnx", *options)
    (tmp_path / "k.data").unlink()
    probabilities, attention = outputs(done)
    caffe = UNIT.flip(1) * 255 - torch.tensor([103.939, 116.779, 123.68]).view(3, 1, 1)
    sigmoid = logit(caffe).sigmoid()
    assert_same(probabilities, torch.hstack([1 - sigmoid, sigmoid]))
    target = int(attention[:, 1].max() > 0)
    assert_grad_cam(attention[:, target], logit, logit[0], caffe, BinaryClassifierOutputTarget(target))
    assert "licence" in [entry.key for entry in onnx.load(tmp_path / "m.onnx").metadata_props]
    assert_audits_and_gates(done, sets, sigmoid[:, 0])
    assert_refused(adopt(tmp_path / "k.onnx", *options), "external data")


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("loops", [False, True])
def test_a_fixed_batch_size(adopt, theirs, sets, batch, loops):
    """A reshape to the batch can be freed. Any other use of its size needs a loop."""
    network = small(nn.AdaptiveAvgPool2d(1), Apply(lambda x: x.reshape(batch, -1)), nn.Linear(16, 2))
    rigid = Apply(lambda x: x.transpose(0, 1).reshape(3, batch, *SIZE).transpose(0, 1) if loops else x)
    done = adopt(theirs(nn.Sequential(rigid, network, nn.Softmax(1)), UNIT, batch), *RGB)
    network[2] = nn.Flatten()
    probabilities, attention = outputs(done)
    assert_same(probabilities, network(UNIT).softmax(1))
    target = int(attention[:, 1].max() > 0)
    assert_grad_cam(attention[:, target], network, network[0], UNIT, ClassifierOutputTarget(target))
    assert ("Scan" in [node.op_type for node in onnx.load(done.stdout.strip()).graph.node]) == loops
    if batch == 1:
        assert_audits_and_gates(done, sets, network(UNIT).softmax(1)[:, 1])


def test_a_graph_that_mixes_the_images_of_a_batch_gets_them_one_at_a_time(adopt, theirs):
    network = nn.Sequential(Apply(lambda x: x / x.mean()), small())
    probabilities, _ = outputs(adopt(theirs(network, UNIT), *RGB))
    assert_same(probabilities, torch.cat([network(image[None]) for image in UNIT]).softmax(1))


POOL = (nn.AdaptiveAvgPool2d(1), nn.Flatten())
HEADS = {
    "two linear layers": (True, lambda: (*POOL, nn.Linear(16, 5), nn.Dropout(), nn.Linear(5, 2))),
    "batch norm": (True, lambda: (*POOL, nn.BatchNorm1d(16), nn.Linear(16, 2))),
    "a convolution": (True, lambda: (nn.AvgPool2d((7, 11)), nn.Conv2d(16, 2, 1))),
    "a hidden layer": (False, lambda: (*POOL, nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 2))),
    "max pooling": (False, lambda: (nn.MaxPool2d((7, 11)), nn.Flatten(), nn.Linear(16, 2))),
    "pooling of a part": (False, lambda: (nn.AvgPool2d(6), nn.Flatten(), nn.Linear(16, 2))),
}


@pytest.mark.parametrize("name", HEADS)
def test_attention_is_exact_or_left_out(adopt, theirs, name):
    exact, head = HEADS[name]
    network = small(*head())
    if name == "batch norm":
        network[3].running_var.uniform_(0.2, 2)
    done = adopt(theirs(network, UNIT), *RGB)
    probabilities, *attention = outputs(done)
    assert_same(probabilities, network(UNIT).flatten(1).softmax(1))
    assert bool(attention) == exact == ("has no attention" not in done.stderr)
    if exact:
        target = int(attention[0][:, 1].max() > 0)
        flat = nn.Sequential(network, nn.Flatten())
        assert_grad_cam(attention[0][:, target], flat, network[0], UNIT, ClassifierOutputTarget(target))


def test_uint8_input_and_one_grey_channel(adopt, theirs):
    network = nn.Sequential(Apply(lambda x: x.float() / 255), small(channels=1))
    grey = torch.tensor(IMAGES[:, :1])
    assert_refused(adopt(theirs(network, grey)), "one channel", "--palette")
    done = adopt(theirs(network, grey), "--palette", "white_hot")
    assert_same(outputs(done, IMAGES[:, [0, 0, 0]])[0], network(grey).softmax(1))


def test_what_the_graph_cannot_tell_is_asked_for_in_one_line(adopt, theirs):
    network = nn.Sequential(small(), Apply(lambda logits: logits / 2))
    path = theirs(network, UNIT, axes={0: "n", 1: "c", 2: "h", 3: "w"})
    assert_refused(adopt(path), "--channels", "--normalize", "--size", "--layout", "--output")
    said = (*RGB, "--size", "64x96", "--layout", "nchw", "--output")
    assert_refused(adopt(path, *said, "probabilities"), "not the probabilities")
    assert_refused(adopt(path, *said, "logits", "--layout", "nhwc"), "does not run")
    assert_same(outputs(adopt(path, *said, "logits"))[0], network(UNIT).softmax(1))


def test_what_the_graph_contradicts_is_refused(adopt, theirs):
    path = theirs(nn.Sequential(small(), nn.Softmax(1)), UNIT)
    assert_refused(adopt(path, *RGB, "--output", "logits"), "--output probabilities")
    assert_refused(adopt(path, *RGB, "--size", "224"), "--size 64x96")
    assert_refused(adopt(path, *RGB, "--layout", "nhwc"), "--layout nchw")


def test_the_order_of_the_classes_is_kept_and_a_wrong_one_is_noticed(adopt, theirs):
    path, warned = theirs(small(), UNIT), []
    for classes in ("healthy,inflamed", "inflamed,healthy"):
        done = adopt(path, *RGB, "--classes", classes, "--threshold", 0.3, "--range", "18:42")
        model = Model.load(done.stdout.strip())
        expected = outputs(done)[0][:, classes.split(",").index("inflamed")]
        np.testing.assert_allclose([each.probability for each in model.predict(IMAGES)], expected, atol=1e-6)
        assert (model.metadata.threshold, model.metadata.recipe.scaling.range) == (0.3, (18, 42))
        warned.append("check the order of --classes" in done.stderr)
    assert any(warned)


def test_the_class_of_a_single_output_is_asked_for_where_it_is_in_doubt(adopt, theirs):
    network = small(*POOL, nn.Linear(16, 1), nn.Flatten(0))
    options = (theirs(network, UNIT), *RGB, "--classes", "inflamed,healthy")
    assert_refused(adopt(*options), "--output-class")
    for name, sign in (("inflamed", 1), ("healthy", -1)):
        model = Model.load(adopt(*options, "--output-class", name).stdout.strip())
        assert_same([each.probability for each in model.predict(IMAGES)], (sign * network(UNIT)).sigmoid())


def test_of_several_outputs_the_one_for_the_class_is_taken(adopt, theirs):
    network = small()
    beside_features = nn.Sequential(network, Apply(lambda logits: (logits.repeat(1, 5), logits)))
    assert_same(outputs(adopt(theirs(beside_features, UNIT, 1), *RGB))[0], network(UNIT).softmax(1))
    path = theirs(nn.Sequential(network, Apply(lambda logits: (logits.softmax(1), logits))), UNIT)
    assert_refused(adopt(path, *RGB), "--output-name", "probabilities")
    assert_same(outputs(adopt(path, *RGB, "--output-name", "probabilities"))[0], network(UNIT).softmax(1))


def test_adoption_and_int8_need_no_torch(adopt, theirs):
    network = small()
    done = adopt(
        theirs(network, UNIT, 1, opset=11), *RGB, "--int8", "--max-drift", 0.2, command=run_without_torch
    )
    np.testing.assert_allclose(outputs(done)[0], network(UNIT).softmax(1).detach(), atol=0.02)
    assert Model.load(done.stdout.strip()).metadata.precision == "int8"


def test_the_gate_knows_the_reference_frames(adopt, theirs, sets):
    def leak_check(data, *options):
        path = adopt(theirs(small(), UNIT), *RGB, *options).stdout.strip()
        lines = run("gate", path, sets / data, "--labels", sets / data / "labels.csv").stdout.splitlines()
        return next(line for line in lines if "frames seen in training" in line).split()[0]

    assert leak_check("reference") == "FAIL"
    assert leak_check("held_out", "--reference-is-complete") == "pass"


def test_a_torchvision_state_dict_with_its_own_head(adopt, tmp_path):
    network = torchvision.models.shufflenet_v2_x0_5()
    network.fc = nn.Sequential(nn.Dropout(), nn.Linear(1024, 1))
    settled(network, IMAGENET)
    torch.save({"epoch": 3, "state_dict": nn.DataParallel(network).state_dict()}, tmp_path / "w.pth")
    assert_refused(adopt(tmp_path / "w.pth"), "--arch", "--channels", "--normalize", "--size")
    said = (tmp_path / "w.pth", "--channels", "rgb", "--normalize", "imagenet", "--size", "64x96", "--arch")
    assert_refused(adopt(*said, "test_resnet"), "does not fit")
    assert_refused(adopt(*said, "no_such_net"), "no network")
    assert_refused(adopt(*said, "inceptionv3"), "--transform-input")
    assert_same(outputs(adopt(*said, "shufflenet_v2_x0_5"))[0][:, 1:], network(IMAGENET).sigmoid())


def test_a_timm_state_dict(adopt, tmp_path):
    inputs = (UNIT.flip(1) - torch.tensor([0.1, 0.2, 0.3]).view(3, 1, 1)) / 0.5
    network = settled(timm.create_model("test_resnet", num_classes=2), inputs)
    save_file(network.state_dict(), tmp_path / "w.safetensors")
    said = ("--arch", "test_resnet", "--size", "64x96", "--channels", "bgr", "--normalize", "0.1,0.2,0.3/0.5")
    assert_same(outputs(adopt(tmp_path / "w.safetensors", *said))[0], network(inputs).softmax(1))


def test_the_other_commands_print_the_command_that_adopts(theirs, sets, tmp_path):
    network = small()
    path, data = theirs(network, UNIT), sets / "held_out"
    lines = ["path,probability"]
    for file in sorted(data.glob("*/*.csv")):
        tensor = RECIPE.tensor(RECIPE.scaling.levels(read(file).celsius))
        lines.append(
            f"{file.relative_to(data)},{network(torch.tensor(tensor[None]) / 255).softmax(1)[0, 1]:.8f}"
        )
    (tmp_path / "p.csv").write_text("\n".join(lines))
    done = run("gate", path, data, "--labels", data / "labels.csv")
    assert_refused(done, "export-palette")
    answers = {
        "NAME": "ironbow",
        "A,B": "healthy,inflamed",
        "DIR": data,
        "PREDICTIONS.csv": tmp_path / "p.csv",
        "M.onnx": tmp_path / "m.onnx",
    }
    words = shlex.split(done.stderr.split("export-palette")[1])
    assert run("export", *(answers.get(word, word) for word in words)).returncode == 0


def test_bad_input_is_refused(adopt, theirs, tmp_path):
    assert_refused(
        adopt(theirs(small(*POOL, nn.Linear(16, 3)), UNIT), *RGB), "3 numbers", "--classes names 2"
    )
    assert_refused(adopt(theirs(nn.Sequential(small(), nn.Sigmoid()), UNIT), *RGB), "add up to 1")
    label = nn.Sequential(small(), Apply(lambda logits: logits.argmax(1)))
    assert_refused(adopt(theirs(label, UNIT), *RGB), "gives a label")
    assert_refused(adopt(DEMO_MODEL, *RGB), "already")
    path = theirs(small(), UNIT)
    for content in (b"", b"text", path.read_bytes()[:999]):
        (tmp_path / "bad.onnx").write_bytes(content)
        assert_refused(adopt(tmp_path / "bad.onnx", *RGB), "not a whole ONNX model")
    torch.save(small(), tmp_path / "whole.pt")
    assert_refused(adopt(tmp_path / "whole.pt"), "state_dict()")
    assert_refused(run("export", path, "--out", tmp_path / "m.onnx"), "--palette, --classes, --reference")
    few = write_labelled_set(tmp_path / "few", REFERENCE[:4]).parent
    for options, word in (
        (("--reference", few), "too few"),
        (("--reference", tmp_path / "nowhere"), "nowhere"),
        (("--classes", "a"), "Two classes"),
        (("--classes", "a,A"), "twice"),
        (("--classes", "left,right"), "--positive"),
        (("--threshold", 1), "threshold"),
        (("--size", "big"), "not a size"),
        (("--out", path), "there already"),
    ):
        assert_refused(adopt(path, *RGB, *options), word)
    assert not (tmp_path / "m.onnx").exists()
