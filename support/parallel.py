"""Spread work over an executor: threads on this machine, or the workers of a cluster."""

import math
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

Progress = Callable[[str, float, float], None]
"""Told what is being done, how much of it is done, and how much there is."""

_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def quietly(stage: str, done: float, total: float) -> None:
    """The `Progress` that shows nothing."""


def staged(progress: Progress, topic: str) -> Progress:
    """With `topic` before the name of each stage."""
    return lambda stage, done, total: progress(f"{topic}, {stage[:1].lower()}{stage[1:]}", done, total)


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may use, within its container's quota."""
    cores = os.process_cpu_count() or 1
    for names in _QUOTA_FILES:
        if (cgroup / names[0]).is_file():
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            if quota.isdigit():
                return min(cores, math.ceil(int(quota) / int(period)))
    return cores


@contextmanager
def threads_unless(executor: Executor | None) -> Generator[Executor]:
    """The caller's executor, or one thread a core for the length of the block."""
    if executor:
        yield executor
    else:
        with ThreadPoolExecutor(usable_cores()) as pool:
            yield pool


def in_order[T, R](
    executor: Executor, work: Callable[[T], R], items: Iterable[T], ahead: int = 256
) -> Iterator[R]:
    """The results in the order of `items`, with only `ahead` of them waiting, so that memory stays flat."""
    # Dask's executor has a `map` of its own, which takes no `buffersize`.
    yield from Executor.map(executor, work, items, buffersize=ahead)
