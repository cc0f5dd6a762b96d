"""Killed runs, and folders that are taken."""

import multiprocessing
import shutil
import signal
from datetime import UTC, datetime

import numpy as np
import pytest
import torch
from studies import rows_of, small_set, study, study_killed_at, write_rows

from palette_audit.models.checkpoint import Checkpoint
from palette_audit.support.errors import PaletteAuditError


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    small_set(folder)
    return folder


def interrupt(stage, done, total):
    if "features" in stage:
        raise KeyboardInterrupt


@pytest.fixture
def unfinished(data, tmp_path):
    shutil.copytree(data, tmp_path / "data")
    with pytest.raises(KeyboardInterrupt):
        study(tmp_path / "data", tmp_path / "run", {"progress": interrupt}, frozen=True)
    return tmp_path / "data", tmp_path / "run"


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
@pytest.mark.parametrize(
    ("frozen", "kills"),
    [(True, [("features", 4), ("heads", 2)]), (False, [("fine-tuning", 5), ("fine-tuning", 13)])],
)
def test_a_run_killed_twice_ends_as_an_unbroken_one(data, tmp_path, monkeypatch, frozen, kills):
    monkeypatch.setattr("palette_audit.train.report.now", lambda: datetime(2027, 1, 1, tzinfo=UTC))
    settings = {"palettes": ("white_hot", "ironbow"), "frozen": frozen, "epochs": 2, "augment": frozen}
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["palette_audit.train.study"])
    for stage, call in kills:
        child = processes.Process(target=study_killed_at, args=(stage, call, data, broken, settings))
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        assert not (broken / "study.json").exists()
    first = broken / "checkpoints/white_hot_test_resnet.pt"
    written = first.stat().st_mtime_ns
    steps = {whole: [], broken: []}
    for out, stages in steps.items():
        study(data, out, {"progress": lambda stage, *_, stages=stages: stages.append(stage)}, **settings)

    assert first.stat().st_mtime_ns == written
    assert sum("test_resnet" in s for s in steps[broken]) < sum("test_resnet" in s for s in steps[whole]) / 3
    files = [sorted(path.relative_to(out) for path in out.rglob("*")) for out in steps]
    assert files[0] == files[1]
    for name in ("study.json", "predictions.csv", "report.html"):
        assert (broken / name).read_bytes() == (whole / name).read_bytes()
    for name in ("white_hot", "ironbow"):
        states = (
            Checkpoint.load(out / f"checkpoints/{name}_test_resnet.pt").network.state_dict() for out in steps
        )
        torch.testing.assert_close(*states, rtol=0, atol=0)


@pytest.mark.parametrize("change", [{"seed": 1}, {"palettes": ("jet",)}, {"range": (20, 36)}])
def test_other_settings_are_not_mixed_in(unfinished, change):
    with pytest.raises(PaletteAuditError, match=f"unfinished run that differs in {next(iter(change))}"):
        study(*unfinished, frozen=True, **change)


@pytest.mark.parametrize("what", ["frame", "label", "subject"])
def test_other_data_is_not_mixed_in(unfinished, what):
    data, rows = unfinished[0], rows_of(unfinished[0] / "labels.csv")
    if what == "frame":
        np.savetxt(
            data / rows[0]["path"], np.loadtxt(data / rows[0]["path"], delimiter=",")[::-1], "%.2f", ","
        )
    else:
        write_rows(data / "labels.csv", [rows[0] | {what: rows[2][what]}, *rows[1:]])
    with pytest.raises(PaletteAuditError, match=r"differs in data\."):
        study(*unfinished, frozen=True)


def test_a_run_in_progress_is_not_joined_and_a_finished_one_is_kept(data, tmp_path):
    refusals = []

    def join(stage, done, total):
        if "heads" in stage:
            with pytest.raises(PaletteAuditError) as refused:
                study(data, tmp_path, frozen=True)
            refusals.append(refused)

    study(data, tmp_path, {"progress": join}, frozen=True)
    (refusal,) = refusals
    assert refusal.match("another process")
    with pytest.raises(PaletteAuditError, match="holds a finished run"):
        study(data, tmp_path, frozen=True)


@pytest.mark.parametrize(("name", "words"), [("notes.txt", "is not a run"), ("run.json", "is damaged")])
def test_a_folder_of_other_files_is_left_alone(data, tmp_path, name, words):
    (tmp_path / name).write_text("mine")
    with pytest.raises(PaletteAuditError, match=words):
        study(data, tmp_path, frozen=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]
