"""Fitting, its variations, and the command."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np
import pytest
import torch
from cameras import defocused
from commands import command
from sklearn.metrics import roc_auc_score
from studies import SHAPE, easy_set, rows_of, small_set, study, train_palette

from palette_audit.audit.guard.examine import Guard
from palette_audit.audit.guard.simulation import Simulator
from palette_audit.export.run import export_run
from palette_audit.models.checkpoint import Checkpoint
from palette_audit.models.model import Model
from palette_audit.models.networks import Network, build
from palette_audit.models.sample import TrainingSample
from palette_audit.support.errors import PaletteAuditError
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.phantoms import phantoms
from palette_audit.thermal.profile.condition import Specimen
from palette_audit.thermal.profile.reference import Profile
from palette_audit.thermal.profile.scene import Scene
from palette_audit.thermal.readers import read
from palette_audit.thermal.recipe import Recipe, Scaling
from palette_audit.train.fitting import trainer
from palette_audit.train.fitting.augment import degraded_copies
from palette_audit.train.folds import make_folds
from palette_audit.train.settings import Settings, cells_of

pytestmark = pytest.mark.usefixtures("short_calibration")

TINY = ["--arch", "test_resnet", "--weights", "random", "--size", "32", "--folds", "2"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("easy")
    easy_set(folder)
    return folder


@pytest.fixture
def fed(monkeypatch):
    """Each batch that a network is given in torch, and whether it was training."""
    batches, forward = [], Network.forward

    def watched(network, images):
        if not torch.jit.is_tracing():
            batches.append((network.training, [image.numpy().tobytes() for image in images]))
        return forward(network, images)

    monkeypatch.setattr(Network, "forward", watched)
    return batches


def refit_auroc(run, data):
    checkpoint, rows = Checkpoint.load(next((run / "checkpoints").iterdir())), rows_of(data / "labels.csv")
    recipe = checkpoint.metadata.recipe
    tensors = np.stack([recipe.tensor(recipe.scaling.levels(read(data / r["path"]).celsius)) for r in rows])
    scores = checkpoint.network(torch.tensor(tensors)).softmax(1)[:, 1].detach()
    return roc_auc_score([row["label"] == checkpoint.metadata.positive for row in rows], scores)


def test_the_defaults_are_the_papers():
    settings = Settings()
    assert (settings.learning_rate, settings.batch_size, settings.epochs, settings.patience) == (
        1e-3,
        32,
        100,
        20,
    )
    assert (settings.folds, settings.frozen, settings.holdout, len(cells_of(settings))) == (5, False, 0, 15)


def test_fine_tuning_learns_stops_early_and_refits_for_the_median_epoch(data, tmp_path, fed):
    (cell,) = study(data, tmp_path, folds=3, epochs=12, patience=2, batch_size=4).cells
    assert cell.auroc > 0.9
    assert refit_auroc(tmp_path, data) > 0.9
    rows = rows_of(data / "labels.csv")
    truth, subjects = (
        np.array([r["label"] == "inflamed" for r in rows]),
        np.array([r["subject"] for r in rows]),
    )
    folds = make_folds(truth, subjects, 3, seed=0)
    in_folds = sum(len(fold.fit) * min(best + 2, 12) for fold, best in zip(folds, cell.chosen, strict=True))
    assert min(cell.chosen) + 2 < 12
    assert sum(len(images) for training, images in fed if training) == in_folds + 40 * np.median(cell.chosen)


def test_fine_tuning_in_mixed_precision(data, tmp_path, monkeypatch):
    """As on a GPU. The CPU emulates it."""
    monkeypatch.setattr(trainer, "_half_precision", lambda device: torch.bfloat16)
    assert study(data, tmp_path, epochs=4, batch_size=4).cells[0].auroc > 0.8


@pytest.mark.parametrize("span", [None, (20, 40)])
def test_training_and_the_guard_feed_the_model_the_same_bytes(data, tmp_path, fed, monkeypatch, span):
    study(data, tmp_path / "run", epochs=1, range=span, holdout=0.2)
    trained_on = {image for training, images in fed if training for image in images}
    (path,) = export_run(tmp_path / "run", tmp_path / "models")
    model, given, predict = Model.load(path), [], Model.predict
    monkeypatch.setattr(Model, "predict", lambda m, tensors: given.extend(tensors) or predict(m, tensors))
    held = {row["path"] for row in rows_of(tmp_path / "run/holdout.csv")}
    for row in rows_of(data / "labels.csv"):
        if row["path"] not in held:
            Guard(model).examine(read(data / row["path"]), row["path"])
    assert model.metadata.recipe.scaling.range == span
    assert len(trained_on) == 32
    assert {tensor.tobytes() for tensor in given} == trained_on


@pytest.mark.parametrize("frozen", [True, False])
def test_nothing_of_a_test_fold_reaches_its_model(tmp_path, frozen):
    """Wreck most of a test fold's frames: its epoch or penalty, and its other predictions, must not move."""
    small_set(tmp_path)
    (before,) = study(tmp_path, tmp_path / "before", frozen=frozen, epochs=3).cells
    old = [row for row in rows_of(tmp_path / "before/predictions.csv") if row["fold"] == "0"]
    kept = old[0]["path"]
    for path in {row["path"] for row in old} - {kept}:
        np.savetxt(tmp_path / path, 55 - read(tmp_path / path).celsius, "%.2f", ",")
    (after,) = study(tmp_path, tmp_path / "after", frozen=frozen, epochs=3).cells
    new = [row for row in rows_of(tmp_path / "after/predictions.csv") if row["fold"] == "0"]
    assert after.chosen[0] == before.chosen[0]
    assert [a == b for a, b in zip(old, new, strict=True)] == [row["path"] == kept for row in old]


def test_a_mixed_and_augmented_model_trains_on_every_view(data, tmp_path, fed):
    study(data, tmp_path, palettes=("mixed",), augment=True, epochs=2)
    recipe = Checkpoint.load(tmp_path / "checkpoints/mixed_test_resnet.pt").metadata.recipe
    clean = {
        recipe.tensor(levels, palette).tobytes(): palette.name
        for palette in cells_of(Settings())[0].others
        for levels in TrainingSample.load(tmp_path).frames
    }
    seen = [clean.get(image, "degraded") for training, images in fed if training for image in images]
    assert len(set(seen)) == 6
    assert seen.count("degraded") / len(seen) == pytest.approx(1 / 2, abs=0.05)
    # Validation and tests are on clean frames. The first batch only tries the input's size.
    assert all(image in clean for training, images in fed[1:] if not training for image in images)


def test_augmented_fine_tuning_keeps_what_was_pretrained_and_is_steadier_than_its_start(data, tmp_path):
    torch.manual_seed(0)
    torch.save(start := build("test_resnet", "random").core.state_dict(), tmp_path / "start.pt")
    settings = {"weights": str(tmp_path / "start.pt"), "augment": True, "epochs": 9, "patience": 1}
    (cell,) = study(data, tmp_path / "tuned", batch_size=16, **settings).cells
    study(data, tmp_path / "frozen", frozen=True, **settings)
    assert cell.auroc > 0.9
    assert min(cell.chosen) >= 8
    tuned, frozen = (Checkpoint.load(next(tmp_path.glob(f"{run}/*/*.pt"))) for run in ("tuned", "frozen"))
    kept = {name for name, each in tuned.network.core.state_dict().items() if each.equal(start[name])}
    assert {name for name in start if "running" in name} <= kept
    assert "conv1.0.weight" in start.keys() - kept

    def unsteadiness(checkpoint):
        """How far defocus moves the logit of unseen scenes."""
        recipe, scenes = checkpoint.metadata.recipe, [p.celsius for p in phantoms(30, seed=9, shape=SHAPE)]
        tensors = [recipe.tensor(recipe.scaling.levels(c)) for s in scenes for c in (s, defocused(s, 2))]
        logits = checkpoint.network(torch.tensor(np.stack(tensors))).diff().detach().reshape(-1, 2)
        return logits.diff().abs().mean()

    assert unsteadiness(tuned) < unsteadiness(frozen)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("span", [None, (18, 40)])
def test_a_degraded_copy_is_the_same_scene_with_less_detail(tmp_path, masked, span):
    scaling = Scaling(range=span, background=0 if masked else None)
    scenes = [p.celsius * (p.celsius > 28 * masked) for p in small_set(tmp_path, 3)]
    frames, recipe = (
        list(map(scaling.levels, scenes)),
        Recipe(palette=get_palette("white_hot"), scaling=scaling, size=(24, 32)),
    )
    simulator = Simulator(recipe, Profile.fit([Scene.of(each, scaling) for each in scenes], list("aabbcc")))
    with ThreadPoolExecutor(2) as threads:
        copies, again = (
            degraded_copies(list(map(Specimen, frames)), simulator, 0, threads) for _ in range(2)
        )
    assert len(copies) == 12
    likenesses = []
    for frame, copy, same in zip(frames * 12, chain(*copies), chain(*again), strict=True):
        before, after = (recipe.tensor(levels).ravel().astype(int) for levels in (frame, copy))
        assert np.array_equal(copy, same)
        assert copy.size == pytest.approx(frame.size, rel=0.3)
        likenesses.append(np.corrcoef(before, after)[0, 1])
    assert min(likenesses) > 0.6
    assert 0.95 < np.median(likenesses) < 1


@pytest.mark.parametrize("frozen", [True, False])
def test_a_head_that_is_not_pooled_and_linear_gets_attention_too(data, tmp_path, frozen):
    found = study(
        data,
        tmp_path,
        archs=("test_convnext",),
        palettes=("white_hot", "ironbow"),
        frozen=frozen,
        epochs=1,
        size=64,
    )
    assert 0 < found.cells[1].iou_with_white_hot_model["all"].mean < 1


def test_a_palette_file_is_painted_with_its_own_table(tmp_path):
    table = get_palette("ironbow").colours.clip(2, 253)
    np.savetxt(tmp_path / "ours.csv", table, "%d", ",")
    own, mixed = cells_of(Settings(archs=("resnet50",), palettes=(str(tmp_path / "ours.csv"), "mixed")))
    assert own.name == "ironbow_resnet50"
    assert np.array_equal(own.own.palette.colours, table)
    assert own.own == mixed.own
    assert own.own in own.tested_on
    with pytest.raises(PaletteAuditError, match="as another palette is"):
        cells_of(Settings(palettes=("ironbow", str(tmp_path / "ours.csv"))))


class Pickling(ThreadPoolExecutor):
    """Sends each task and result as bytes, as a cluster does."""

    def submit(self, *task):
        work, *arguments = pickle.loads(pickle.dumps(task))
        return super().submit(lambda: pickle.loads(pickle.dumps(work(*arguments))))


@pytest.mark.parametrize("frozen", [True, False])
def test_an_executor_gives_the_same_figures(data, tmp_path, frozen):
    with Pickling(2) as executor:
        there = study(data, tmp_path / "there", {"executor": executor}, frozen=frozen, epochs=2)
    assert there == study(data, tmp_path / "here", frozen=frozen, epochs=2)
    assert rows_of(tmp_path / "there/predictions.csv") == rows_of(tmp_path / "here/predictions.csv")


def test_the_command_from_class_folders(data, tmp_path):
    options = ["--palettes", "White Hot,gray", "--frozen", "--holdout", "0.3", "--positive", "healthy"]
    done = command("train-palette", data, "--out", tmp_path, "--subject-pattern", r"P3-\d+", *TINY, *options)
    assert done.returncode == 0, done.stderr
    found = json.loads((tmp_path / "study.json").read_text())
    (cell,) = found["cells"]
    assert f"{cell['auroc']:.3f} ± {cell['auroc_sd']:.3f}" in done.stdout
    assert (found["classes"], found["held_out_subjects"], found["device"]) == (
        ["inflamed", "healthy"],
        6,
        "cpu",
    )
    held, used = (
        {r["subject"] for r in rows_of(tmp_path / name)} for name in ("holdout.csv", "predictions.csv")
    )
    assert (len(held), len(used), len(held | used), len(TrainingSample.load(tmp_path).frames)) == (
        6,
        14,
        20,
        28,
    )
    assert refit_auroc(tmp_path, data) > 0.9


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--folds", "11"], "has 10 subjects, too few for 11 folds"),
        (["--arch", "resnet51"], "no network 'resnet51'"),
        (["--arch", "resnet50.nonesuch"], "after the dot"),
        (["--arch", "vit_tiny_patch16_224"], "cannot take 32×32 pixels"),
        (["--arch", "dla46_c", "--frozen"], "does not end in one linear layer"),
        (["--palettes", "ironbough"], "no palette 'ironbough'"),
        (["--palettes", ","], "cannot be empty"),
        (["--range", "36:20"], "not a range"),
        (["--holdout", "nan"], "--holdout"),
        (["--learning-rate", "inf"], "--learning-rate"),
        (["--weights", "nonesuch.pt"], "There is no file"),
        (["--channels", "bgr"], "Give --normalize too"),
        (["--positive", "sick"], "--positive healthy or --positive inflamed"),
        (["--labels", "nonesuch.csv"], "cannot be opened"),
    ],
)
def test_bad_options_get_one_line_and_leave_nothing(data, tmp_path, capsys, options, words):
    assert (
        train_palette(data, "--labels", data / "labels.csv", "--out", tmp_path / "run", *TINY, *options) == 2
    )
    out, err = capsys.readouterr()
    assert (out, len(err.splitlines())) == ("", 1)
    assert words in err
    assert not (tmp_path / "run").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA is there")
def test_cuda_that_is_not_there_is_refused(data, tmp_path):
    with pytest.raises(PaletteAuditError, match="no CUDA device"):
        study(data, tmp_path, {"device": "cuda"})


def test_divergence_is_refused(data, tmp_path):
    with pytest.raises(PaletteAuditError, match="diverged"):
        study(data, tmp_path, learning_rate=1e30, epochs=2, batch_size=4)
    assert not (tmp_path / "checkpoints").exists()
