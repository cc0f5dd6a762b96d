"""Audits and studies on real `dask scheduler` and `dask worker` processes, all bound to loopback."""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from commands import assert_refused, command, path_of
from servers import eventually, picture
from studies import TINY, small_set, study, train_palette

from palette_audit import audit_site
from palette_audit.cli.shared import cluster_executor
from palette_audit.models.model import DEMO_MODEL
from palette_audit.thermal.phantoms import as_csv

LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")


@contextmanager
def dask(folder, *arguments):
    with subprocess.Popen(
        [path_of("dask"), *map(str, arguments), *LOOPBACK],
        cwd=folder,
        env=os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder), "OMP_NUM_THREADS": "1"},
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def two_workers(folder):
    """The scheduler's address, and the workers' processes. They run in another folder than the client."""
    file = folder / "scheduler.json"
    with ExitStack() as stack:
        stack.enter_context(dask(folder, "scheduler", "--port", 0, "--scheduler-file", file))
        eventually(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        worker = ("worker", address, "--nthreads", 1, "--no-nanny")
        workers = [stack.enter_context(dask(folder, *worker)) for _ in range(2)]
        with cluster_executor(address) as executor:
            executor._client.wait_for_workers(2, timeout=60)
        yield address, workers


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with two_workers(tmp_path_factory.mktemp("cluster")) as (found, _):
        yield found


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


def test_an_audit_on_two_workers_equals_the_local_one(address, site, tmp_path):
    local, spread = (
        command("audit-palette", site, "--model", DEMO_MODEL, "--json", *options)
        for options in (("--repaired", "here"), ("--repaired", "there", "--cluster", address))
    )
    assert (spread.returncode, spread.stderr) == (1, "")
    assert json.loads(spread.stdout) == json.loads(local.stdout)
    assert json.loads(spread.stdout)["site"]["verdicts"]["ok"] >= 55
    assert (tmp_path / "there/jet.png").read_bytes() == (tmp_path / "here/jet.png").read_bytes()


def test_a_worker_killed_midway_changes_nothing(site, tmp_path_factory):
    with two_workers(tmp_path_factory.mktemp("cluster")) as (address, workers):

        def kill_one(stage, done, total):
            if stage == "Auditing" and done == 10:
                workers[0].kill()

        with cluster_executor(address) as executor:
            spread = audit_site(site, DEMO_MODEL, executor=executor, progress=kill_one)
        assert workers[0].wait(10) == -9
    assert spread.report == audit_site(site, DEMO_MODEL).report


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


def test_an_address_that_is_none_is_refused_in_one_line(site):
    assert_refused(command("audit-palette", site, "--cluster", "nonsense://here"), "Dask", "nonsense://here")
