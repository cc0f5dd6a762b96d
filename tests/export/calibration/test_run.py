"""Files of format 2: their outputs in plain ONNX Runtime, their budget, and the way from format 1."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from commands import assert_refused, command
from exports import exported, plain_phantoms, run, run_without_torch
from scenes import draw, saved
from servers import serving_command

import palette_audit as pa
from palette_audit.export.calibration.colours import ColourTest
from palette_audit.models.model import DEMO_MODEL
from palette_audit.models.runtime import ort
from palette_audit.models.sample import TrainingSample
from palette_audit.thermal.phantoms import phantoms, write_labelled_set

RELEASED = Path(__file__).parents[2] / "release/format_1"
OLD = RELEASED / "model.onnx"
NEW_SUBJECTS = plain_phantoms(30, seed=4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibration")
    exported(folder, plain_phantoms(60, seed=3), ("ironbow", "mixed"))
    assert run("export", folder / "run", "--out", folder, "--int8", "--max-drift", 1).returncode == 0
    return folder


def bare(path, output, pictures):
    recipe = pa.Model.load(path).metadata.recipe
    session = ort.InferenceSession(path, providers=["CPUExecutionProvider"])
    return session.run([output], {"image": np.stack([recipe.as_is(np.asarray(each)) for each in pictures])})[
        0
    ]


def drawn(palette, quality=None):
    return [pa.read(saved(draw(each.celsius, palette), quality)).picture for each in NEW_SUBJECTS]


@pytest.mark.parametrize("precision", ["", ".int8"])
def test_the_bare_file_flags_other_palettes_and_not_its_own(folder, precision):
    path = folder / f"ironbow_test_resnet{precision}.onnx"
    onnx.checker.check_model(path, full_check=True)
    for palette in ("rainbow", "arctic", "inferno", "white_hot"):
        assert (bare(path, "off_palette", drawn(palette)) > 1).all(), palette
    for output in ("off_palette", "unfamiliar"):
        given = bare(path, output, [*drawn("ironbow"), *drawn("ironbow", 70)])
        assert (given.dtype, given.shape) == (np.float32, (60,))
        assert (given > 1).mean() <= 0.05


@pytest.mark.parametrize("precision", ["", ".int8"])
def test_the_bare_file_flags_another_scene_in_its_own_palette(folder, precision):
    rng = np.random.default_rng(0)
    stripes = [
        draw(np.sin(np.arange(80) / rng.uniform(1, 6)) + np.zeros((60, 1)), "ironbow") for _ in range(9)
    ]
    assert (bare(folder / f"ironbow_test_resnet{precision}.onnx", "unfamiliar", stripes) > 1).all()


def test_a_mixed_model_is_on_each_of_its_palettes(folder):
    path = folder / "mixed_test_resnet.onnx"
    assert bare(path, "off_palette", [*drawn("rainbow"), *drawn("white_hot")]).max() < 1
    assert bare(path, "off_palette", drawn("viridis")).min() > 1


def test_the_graph_measures_colours_as_numpy_does(folder):
    path = folder / "mixed_test_resnet.onnx"
    metadata, pictures = pa.Model.load(path).metadata, drawn("turbo")[:4]
    test = ColourTest.fit(metadata, TrainingSample.load(folder / "run"))
    expected = [test.of(metadata.recipe.as_is(picture)) for picture in pictures]
    assert bare(path, "off_palette", pictures) == pytest.approx(expected, 1e-4)


def test_a_smaller_budget_buys_wider_margins(folder, tmp_path):
    copy = shutil.copytree(folder / "run", tmp_path / "run")
    (copy / "checkpoints/mixed_test_resnet.pt").unlink()
    done = run("export", copy, "--out", tmp_path, "--max-changed", 0.002)
    assert "should get an answer" in done.stderr
    usual, strict = (
        pa.Model.load(f / "ironbow_test_resnet.onnx").metadata.calibration for f in (folder, tmp_path)
    )
    assert (usual.max_changed, strict.max_changed) == (0.02, 0.002)
    gains = [new.margin - old.margin for old, new in zip(usual.effects, strict.effects, strict=True)]
    assert min(gains) >= 0
    assert np.mean(gains) > 0
    assert_refused(run("export", copy, "--out", tmp_path, "--max-changed", 0), "--max-changed")


def test_a_run_of_format_1_gets_its_subjects_back():
    sample = TrainingSample.load(RELEASED / "run")
    made = {
        pa.render(p.celsius, "white_hot")[..., 0].tobytes(): p.subject
        for p in phantoms(24, 3, shape=(48, 64))
    }
    pairs = {
        (made[levels.tobytes()], number)
        for levels, number in zip(sample.frames, sample.subjects, strict=True)
    }
    assert len(pairs) == len(set(sample.subjects)) == len(sample.frames) / 2


class TestFormat1:
    def test_every_command_says_which_checks_it_lacks(self, unseen_set):
        labels = ("--labels", unseen_set / "labels.csv")
        audited = command("audit-palette", unseen_set, "--model", OLD, "--palettes", "jet").stdout
        for said in (audited, run("gate", OLD, unseen_set, *labels).stdout):
            assert "format 1" in said
            assert "export-palette OLD.onnx --reference" in " ".join(said.split())
        with serving_command(OLD) as server:
            assert "format 1" in server.said
        assert "format 1" not in command("audit-palette", unseen_set, "--model", DEMO_MODEL).stdout

    def test_one_command_calibrates_it_without_torch(self, tmp_path, unseen):
        write_labelled_set(tmp_path / "training", phantoms(16, seed=1))
        done = run_without_torch(
            "export", OLD, "--reference", tmp_path / "training", "--out", tmp_path / "new.onnx"
        )
        assert done.returncode == 0, done.stderr
        old, new = pa.Model.load(OLD), pa.Model.load(tmp_path / "new.onnx")
        assert (old.metadata.format, new.metadata.format) == (1, 2)
        kept = {"recipe", "profile", "classes", "threshold", "cross_validation", "source_digest"}
        parts = {"include": kept, "exclude": {"profile": {"greyed"}}}
        assert new.metadata.model_dump(**parts) == old.metadata.model_dump(**parts)
        assert new.metadata.profile.greyed.means and not old.metadata.profile.greyed.means
        pairs = [(pa.guard(each.celsius, old), pa.guard(each.celsius, new)) for each in unseen]
        same = [
            a.probability == pytest.approx(b.probability, abs=1e-5) for a, b in pairs if b.verdict == "ok"
        ]
        assert all(same)
        assert len(same) >= 0.9 * len(pairs)
        cut = unseen[0].celsius[:60]
        assert (pa.guard(cut, old).verdict, pa.guard(cut, new).reasons) == ("ok", ["scene"])

    def test_it_is_not_calibrated_on_other_frames_nor_twice(self, tmp_path, unseen):
        for number, each in enumerate(unseen[:12]):
            np.save(tmp_path / f"{number}.npy", each.celsius + 30)
        options = ("--reference", tmp_path, "--out", tmp_path / "new.onnx")
        assert_refused(run("export", OLD, *options), "unlike the model's training data")
        assert_refused(run("export", DEMO_MODEL, *options), "calibrated already")
