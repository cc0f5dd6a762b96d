"""Real `dask scheduler` and `dask worker` processes, all bound to loopback."""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from commands import path_of
from distributed import Client
from servers import eventually

LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")


@dataclass
class Cluster:
    address: str
    scheduler: subprocess.Popen
    workers: list[subprocess.Popen]


@contextmanager
def dask(folder, *arguments, installed=True):
    """Unless `installed`, the process fails to import palette-audit."""
    env = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)}
    if not installed:
        (folder / "bare").mkdir(exist_ok=True)
        (folder / "bare/palette_audit.py").write_text("raise ModuleNotFoundError('no palette_audit')")
        env["PYTHONPATH"] = str(folder / "bare")
    line = [path_of("dask"), *map(str, arguments), *LOOPBACK]
    with (
        (folder / "dask.log").open("a") as log,
        subprocess.Popen(line, cwd=folder, env=env, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def worker(folder, address, installed=True):
    return dask(folder, "worker", address, "--nthreads", 1, "--no-nanny", installed=installed)


@contextmanager
def cluster(folder, workers):
    """It runs in another folder than the client, and its scheduler has no palette-audit."""
    file = folder / "scheduler.json"
    with ExitStack() as stack:
        options = ("--port", 0, "--scheduler-file", file)
        scheduler = stack.enter_context(dask(folder, "scheduler", *options, installed=False))
        eventually(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        started = [stack.enter_context(worker(folder, address)) for _ in range(workers)]
        wait_for_workers(address, workers)
        yield Cluster(address, scheduler, started)


def wait_for_workers(address, count):
    with Client(address, set_as_default=False) as client:
        eventually(lambda: len(client.nthreads()) == count)
