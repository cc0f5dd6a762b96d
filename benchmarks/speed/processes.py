"""Time a command as a user meets it: a process of its own with all the cores, imports included."""

import os
import subprocess
import sysconfig
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Timing:
    output: str
    seconds: float
    cpu_seconds: float


def installed(name):
    return Path(sysconfig.get_path("scripts")) / name


def timed(*command, statuses=(0,)):
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in statuses:
        raise subprocess.CalledProcessError(process.returncode, command, output)
    return Timing(output, time.perf_counter() - start, usage.ru_utime + usage.ru_stime)


def best_of(runs, *command, **options):
    return min((timed(*command, **options) for _ in range(runs)), key=lambda timing: timing.seconds)
