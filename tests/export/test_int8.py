"""int8 export: how it is calibrated, what it reports, and when it is refused."""

import numpy as np
import onnx
import pytest
from commands import assert_refused
from exports import exported, plain_phantoms, run
from onnx import TensorProto, helper, numpy_helper

from palette_audit.export.graph.core import Core
from palette_audit.export.graph.int8 import quantised, split_frames
from palette_audit.models.convention import parse_input
from palette_audit.models.model import Model
from palette_audit.models.runtime import ort
from palette_audit.models.sample import TrainingSample
from palette_audit.support.errors import PaletteAuditError
from palette_audit.thermal.palettes import PAPER_PALETTES
from palette_audit.thermal.palettes.tables import get_palette

pytestmark = pytest.mark.usefixtures("short_calibration")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("int8")
    exported(folder, plain_phantoms(40, seed=3), ("mixed",))
    done = run("export", folder / "run", "--out", folder, "--int8", "--max-drift", 0.2)
    assert done.stdout.split() == [str(folder / "mixed_test_resnet.int8.onnx")], done.stderr
    assert "of decisions" in done.stderr
    return folder


@pytest.fixture(scope="module")
def models(folder):
    return [Model.load(folder / f"mixed_test_resnet{kind}.onnx") for kind in ("", ".int8")]


def test_the_reported_drift_is_that_of_the_two_files(folder, models):
    fp32, int8 = models
    _, unseen = split_frames(TrainingSample.load(folder / "run").frames, fp32.metadata)
    before, after = (np.array([each.probability for each in model.predict(unseen)]) for model in models)
    drift = int8.metadata.drift
    assert (fp32.metadata.drift, int8.metadata.precision, int8.has_attention) == (None, "int8", True)
    assert drift.images == len(unseen) == 20
    assert drift.changed == ((before >= 0.5) != (after >= 0.5)).mean()
    assert 0 < drift.mean_shift == pytest.approx(np.abs(after - before).mean())
    assert drift.mean_shift < 0.05


def test_calibration_covers_every_accepted_palette_and_no_frame_that_drift_is_measured_on(folder, models):
    frames, metadata = TrainingSample.load(folder / "run").frames, models[0].metadata
    origin = {
        metadata.recipe.tensor(levels, get_palette(name)).tobytes(): (number, name)
        for number, levels in enumerate(frames)
        for name in PAPER_PALETTES
    }
    calibration, unseen = (dict(origin[t.tobytes()] for t in part) for part in split_frames(frames, metadata))
    assert set(calibration.values()) == set(unseen.values()) == set(PAPER_PALETTES)
    assert not calibration.keys() & unseen.keys()


def test_all_convolutions_but_the_first_really_run_in_int8(models, tmp_path):
    options = ort.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    ort.InferenceSession(models[1].path, options, ["CPUExecutionProvider"])
    fp32, int8 = (
        [n.op_type for n in onnx.load(p).graph.node] for p in (models[0].path, tmp_path / "fused.onnx")
    )
    assert int8.count("QLinearConv") == fp32.count("Conv") - 2  # The other is attention's.


def test_past_the_limit_nothing_is_written(folder, tmp_path):
    done = run("export", folder / "run", "--out", tmp_path, "--int8", "--max-drift", 1e-6)
    assert_refused(done, "was not written", "of decisions", "--max-drift")
    assert not list(tmp_path.iterdir())


def two_convolutions(weights, groups=1):
    """The first copies the image's red to 32 channels, and `weights` are the second's."""
    stem = np.zeros((32, 3, 1, 1))
    stem[:, 0] = 1
    arrays = {"stem": stem, "weights": weights, "head": np.eye(2, len(weights))}
    nodes = [
        helper.make_node("Conv", ["x", "stem"], ["copies"]),
        helper.make_node("Conv", ["copies", "weights"], ["maps"], group=groups),
        helper.make_node("GlobalAveragePool", ["maps"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["flat"]),
        helper.make_node("Gemm", ["flat", "head"], ["y"], transB=1),
    ]
    graph = helper.make_graph(
        nodes,
        "two",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", 3, 8, 8])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["N", 2])],
        [numpy_helper.from_array(values.astype(np.float32), name) for name, values in arrays.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    return Core(model, parse_input("rgb", "0:1"), (8, 8))


@pytest.mark.parametrize(("shape", "groups"), [((16, 32, 1, 1), 1), ((32, 32, 3, 3), 1), ((32, 1, 3, 3), 32)])
def test_the_largest_products_do_not_saturate(shape, groups):
    core, images = (
        two_convolutions(np.ones(shape), groups),
        [np.full((3, 8, 8), n, np.uint8) for n in (0, 255)],
    )
    int8 = quantised(core, images)
    np.testing.assert_allclose(int8.scores(images), core.scores(images), rtol=0.005)
    # This CPU may have VNNI, which never saturates, so the bound that keeps others safe is checked too.
    (stored,) = (
        t for t in int8.proto.graph.initializer if t.data_type == TensorProto.INT8 and len(t.dims) == 4
    )
    assert numpy_helper.to_array(stored).max() == (64 if groups == 1 else 127)


def test_the_average_error_of_rounding_is_taken_out():
    weights = np.full((2, 32, 1, 1), 0.45 / 64)  # Each rounds to nothing, and together they are a fifth.
    weights[:, 0] = 1
    core, images = two_convolutions(weights), [np.full((3, 8, 8), 200, np.uint8)]
    np.testing.assert_allclose(quantised(core, images).scores(images), core.scores(images), rtol=0.005)


def test_a_network_with_nothing_to_quantise_is_refused():
    core = two_convolutions(np.ones((32, 32, 1, 1)))
    core.proto.graph.node[1].CopyFrom(helper.make_node("Relu", ["copies"], ["maps"]))
    with pytest.raises(PaletteAuditError, match="too few"):
        quantised(core, [np.zeros((3, 8, 8), np.uint8)])
