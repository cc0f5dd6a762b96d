"""A cluster that fails ends the command with one line and status 2."""

import os
import signal
import socket
import subprocess
from contextlib import contextmanager

import pytest
from clusters import cluster, wait_for_workers, worker
from commands import assert_refused, command, path_of
from servers import PATIENCE, eventually, picture

from palette_audit.models.model import DEMO_MODEL
from palette_audit.support.cluster import connected


def waiting(seconds):
    return os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": f"{seconds}s"}


@pytest.fixture
def site(tmp_path):
    """Enough pictures that an audit is still running when its first repaired one appears."""
    (folder := tmp_path / "site").mkdir()
    content = picture("jet")
    for number in range(600):
        (folder / f"{number}.png").write_bytes(content)
    return folder


def audit(site, address, seconds=2):
    return command("audit-palette", site, "--cluster", address, env=waiting(seconds), timeout=PATIENCE)


def interrupted_audit(site, address, interrupt):
    repaired = site.with_name("repaired")
    line = [
        path_of("audit-palette"),
        site,
        "--model",
        DEMO_MODEL,
        "--repaired",
        repaired,
        "--cluster",
        address,
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(line, env=waiting(3), **pipes) as process, killed_at_the_end(process):
        eventually(lambda: any(repaired.glob("*.png")))
        interrupt()
        output, errors = process.communicate(timeout=PATIENCE)
    rest = [each for each in errors.splitlines() if "Auditing" not in each]  # A slow run tells its progress.
    return subprocess.CompletedProcess(line, process.returncode, output, "\n".join(rest))


@contextmanager
def killed_at_the_end(process):
    try:
        yield
    finally:
        process.kill()


def test_an_address_that_is_none(site):
    assert_refused(audit(site, "nonsense://here"), "No Dask scheduler", "nonsense://here")


def test_an_address_where_nothing_listens(site):
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{taken.getsockname()[1]}"
        assert_refused(audit(site, address, seconds=1), "No Dask scheduler", address)


def test_no_workers_and_then_one_without_the_package(site, tmp_path):
    with cluster(tmp_path, workers=0) as started:
        assert_refused(audit(site, started.address), started.address, "has no workers")
        with worker(tmp_path, started.address, installed=False):
            wait_for_workers(started.address, 1)
            assert_refused(audit(site, started.address), "Install this version of palette-audit")


def test_the_last_worker_is_killed(site, tmp_path):
    with cluster(tmp_path, workers=1) as started:
        done = interrupted_audit(site, started.address, started.workers[0].kill)
    assert_refused(done, started.address, "lost its last worker")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_scheduler_is_lost(site, tmp_path, how):
    with cluster(tmp_path, workers=1) as started:
        done = interrupted_audit(site, started.address, lambda: started.scheduler.send_signal(how))
    assert_refused(done, started.address, "no longer answers")


def test_a_late_worker_is_waited_for_and_a_tasks_error_stays_out_of_dasks_log(tmp_path):
    with cluster(tmp_path, workers=0) as started, connected(started.address) as executor:
        fine, faulty = executor.submit(int, "7"), executor.submit(int, "Jane Doe")
        with worker(tmp_path, started.address):
            assert fine.result(PATIENCE) == 7
            with pytest.raises(ValueError, match="Jane Doe"):
                faulty.result(PATIENCE)
    assert "Jane" not in (tmp_path / "dask.log").read_text()
