"""Audits, gates and studies give on a cluster what they give on one machine."""

import json
import shutil

import numpy as np
import pytest
from clusters import cluster
from commands import command
from servers import picture
from site_habits import toned
from studies import TINY, small_set, study, train_palette

from palette_audit import audit_site
from palette_audit.audit.gate.cameras import CAMERA_TRIALS
from palette_audit.cli.shared import cluster_executor
from palette_audit.models.model import DEMO_MODEL
from palette_audit.thermal.phantoms import as_csv, write_labelled_set


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("cluster"), workers=2) as started:
        yield started.address


@pytest.fixture
def site(tmp_path, monkeypatch, unseen):
    """Given by a relative path, as users do."""
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "site").mkdir()
    for number, phantom in enumerate(unseen):
        (folder / f"{number}.csv").write_bytes(as_csv(phantom.celsius))
    (folder / "jet.png").write_bytes(picture("jet"))
    (folder / "cut.png").write_bytes(picture()[:200])
    return folder.name


def undated(report):
    return json.loads(report) | {"made_at": None}


def test_a_gate_on_two_workers_equals_the_local_one(address, tmp_path, monkeypatch, unseen):
    monkeypatch.chdir(tmp_path)
    write_labelled_set(tmp_path / "held_out", unseen[:8])
    shutil.copy(DEMO_MODEL, "model.onnx")
    line = ("gate-palette", "model.onnx", "held_out", "--labels", "held_out/labels.csv")
    local = command(*line, "--baseline", "model.onnx", "--out", "here")
    spread = command(*line, "--baseline", "model.onnx", "--out", "there", "--cluster", address)
    assert (spread.returncode, spread.stdout) == (local.returncode, local.stdout), spread.stderr
    here, there = (undated((tmp_path / name / "gate.json").read_text()) for name in ("here", "there"))
    assert there == here
    assert there["test_set"]["images"] == 8
    assert all(trial.name in spread.stdout for trial in CAMERA_TRIALS)


def test_an_audit_on_two_workers_equals_the_local_one(address, site, tmp_path):
    local, spread = (
        command("audit-palette", site, "--model", DEMO_MODEL, "--json", *options)
        for options in (("--repaired", "here"), ("--repaired", "there", "--cluster", address))
    )
    assert spread.returncode == 1, spread.stderr
    assert undated(spread.stdout) == undated(local.stdout)
    assert json.loads(spread.stdout)["site"]["verdicts"]["ok"] >= 55
    assert (tmp_path / "there/jet.png").read_bytes() == (tmp_path / "here/jet.png").read_bytes()


def test_learning_and_judging_on_two_workers_equal_the_local_ones(address):
    local, spread = (
        command("audit-palette", "--demo", "--json", *more) for more in ((), ("--cluster", address))
    )
    assert undated(spread.stdout) == (report := undated(local.stdout)), spread.stderr
    assert report["learned"] and report["subjects"]
    assert {"scene", "uncertain"} <= {finding["reason"] for finding in report["findings"]}


def test_a_sites_shift_on_two_workers_equals_the_local_one(address, tmp_path, unseen):
    for number, phantom in enumerate(unseen):
        (tmp_path / f"{number}.png").write_bytes(toned(phantom.celsius, np.square))
    with cluster_executor(address) as executor:
        local, spread = (audit_site(tmp_path, DEMO_MODEL, palettes=[], executor=e) for e in (None, executor))
    assert spread.report.shifts == local.report.shifts != []


def test_a_worker_killed_midway_changes_nothing(site, tmp_path_factory):
    local = audit_site(site, DEMO_MODEL).report
    with cluster(tmp_path_factory.mktemp("cluster"), workers=2) as started:

        def kill_one(stage, done, total):
            if stage == "Auditing" and done == 10:
                started.workers[0].kill()

        with cluster_executor(started.address) as executor:
            spread = audit_site(site, DEMO_MODEL, executor=executor, progress=kill_one)
        assert started.workers[0].wait(10) == -9
    assert undated(spread.report.model_dump_json()) == undated(local.model_dump_json())


@pytest.mark.parametrize("frozen", [True, False])
def test_a_study_on_two_workers_equals_the_local_one(address, tmp_path, monkeypatch, frozen):
    monkeypatch.chdir(tmp_path)
    small_set(tmp_path / "data")
    local = study(tmp_path / "data", tmp_path / "local", frozen=frozen, epochs=2)
    options = ["--arch", *TINY["archs"], "--palettes", "ironbow", "--weights", "random", "--size", 32]
    options += ["--folds", 2, "--epochs", 2, "--cluster", address, *["--frozen"] * frozen]
    assert train_palette("data", "--labels", "data/labels.csv", "--out", "spread", *options) == 0
    spread = json.loads((tmp_path / "spread/study.json").read_text())
    assert spread["cells"] == json.loads(local.model_dump_json())["cells"]
