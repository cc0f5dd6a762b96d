"""A process for heavy requests. Unlike a thread it can be killed, and it holds no lock of the server's.

It is started as a module, since `multiprocessing` would run the host program's own script again.
"""

import os
import pickle
import signal
import subprocess
import sys
import warnings
import weakref
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from ...models.model import Model
from ...thermal.site import Site
from ..roster import Roster, Served
from .bench import Bench, Job, OnMismatch, Reply


@dataclass(frozen=True)
class Kit:
    """What a process needs for a bench like the server's."""

    models: dict[str, bytes]
    """By name. Their files may be replaced or gone by the time that a process starts."""
    defaults: Site
    on_mismatch: OnMismatch

    @classmethod
    def of(cls, bench: Bench) -> Self:
        models = {served.name: served.model.path.read_bytes() for served in bench.roster.models}
        return cls(models, bench.defaults, bench.on_mismatch)

    def bench(self) -> Bench:
        models = {name: Model(content, name, device="cpu") for name, content in self.models.items()}
        roster = Roster(tuple(Served(name, model, model) for name, model in models.items()))
        return Bench(roster, self.defaults, self.on_mismatch)


class Process:
    """It does one job at a time, and is kept for the next. It ends with this object."""

    def __init__(self, kit: Kit) -> None:
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for the server, which lets the work finish.
        )
        self._unsent: list[object] = [kit]
        weakref.finalize(self, _end, self._child)

    @property
    def is_alive(self) -> bool:
        return self._child.poll() is None

    def do(self, job: Job, body: bytes) -> Reply | None:
        """None if the process ended first."""
        assert self._child.stdin and self._child.stdout
        messages, self._unsent = [*self._unsent, (job, body)], []
        try:
            for message in messages:
                pickle.dump(message, self._child.stdin)
            self._child.stdin.flush()
            return pickle.load(self._child.stdout)
        except OSError, EOFError, pickle.UnpicklingError:
            return None

    def kill(self) -> None:
        self._child.kill()


def _end(child: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), child:
        child.kill()


def _serve() -> None:
    # A service manager sends SIGTERM to the server's children too.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # The decoders' warnings quote cells and tags of the files that they read.
    warnings.simplefilter("ignore")
    jobs, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not land among the replies.
    with suppress(EOFError, BrokenPipeError):
        bench = pickle.load(jobs).bench()
        while True:
            pickle.dump(bench.do(*pickle.load(jobs)), replies)
            replies.flush()


if __name__ == "__main__":
    _serve()
