"""A Dask cluster as an executor that ends with one clear error when the cluster fails.

A task travels as bytes that only a worker opens, and so does its outcome. The scheduler therefore needs
nothing of ours, and Dask never sees an error of ours, which it would log with the task's arguments.
"""

import asyncio
import logging
import pickle
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Generator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.config
from dask.utils import parse_timedelta
from distributed import Client, KilledWorker
from distributed.comm.addressing import get_address_host_port

from .errors import PaletteAuditError, brief

_PATIENCE = "distributed.comm.timeouts.connect"
"""Dask's own setting, 30 s by default: how long we wait for a scheduler's answer, or for a worker to join."""
_DASKS_LOGGERS = ("distributed", "distributed.client", "tornado", "tornado.application", "asyncio")
_LOOK_EVERY = 0.5
"""In seconds."""
_CLOSING = 2
"""The seconds that a client gets to take its leave, since its scheduler may be gone."""


@contextmanager
def connected(address: str) -> Generator[Executor]:
    """For a command, since it also keeps Dask's log and warnings off the terminal."""
    for name in _DASKS_LOGGERS:
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    warnings.filterwarnings("ignore", module="distributed")
    patience = float(parse_timedelta(dask.config.get(_PATIENCE)))
    try:
        get_address_host_port(address)  # A client that fails on a malformed address hangs as it closes.
        client = Client(address, timeout=patience, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise PaletteAuditError(
            f"No Dask scheduler answers at {address} ({brief(error)}). Check the address, and that it runs."
        ) from error
    try:
        with _Cluster(client, address, patience) as cluster:
            yield cluster
    finally:
        with suppress(OSError):
            client.close(timeout=_CLOSING)


class _Cluster(Executor):
    """Dask waits for workers without end, so a thread watches over the tasks and fails them in time."""

    def __init__(self, client: Client, address: str, patience: float) -> None:
        self._client, self._address, self._patience = client, address, patience
        self._pending: set[Future] = set()
        self._failure: str | None = None
        self._lock, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def submit(self, fn: Callable, /, *args: Any, **kwargs: Any) -> Future:
        task = pickle.dumps(_Task(pickle.dumps(partial(fn, *args, **kwargs))))
        future: Future = Future()
        future.set_running_or_notify_cancel()  # It cannot be cancelled, other than by closing the client.
        with self._lock:
            if self._failure:
                future.set_exception(PaletteAuditError(self._failure))
                return future
            self._pending.add(future)
        assert self._client.loop
        self._client.loop.add_callback(self._run, task, future)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._closed.set()

    async def _run(self, task: bytes, future: Future) -> None:
        """On the client's event loop. Dask's own executor never ends a task whose result gets lost."""
        try:
            result, raised = pickle.loads(await self._client.submit(pickle.loads, task, pure=False))
        except (Exception, asyncio.CancelledError) as error:  # A lost scheduler raises several kinds.
            self._fail(self._explained(error))
            return
        with self._lock:
            if future not in self._pending:
                return
            self._pending.remove(future)
        if raised is None:
            future.set_result(result)
        else:
            future.set_exception(raised)

    def _fail(self, message: str) -> None:
        """The first failure is the one that every task reports."""
        with self._lock:
            self._failure = self._failure or message
            pending, self._pending = self._pending, set()
        for future in pending:
            future.set_exception(PaletteAuditError(self._failure))

    def _watch(self) -> None:
        last_seen, ever_seen = time.monotonic(), False
        while not self._closed.wait(_LOOK_EVERY):
            try:
                workers = self._client.nthreads(callback_timeout=self._patience)
            except Exception as error:
                self._fail(self._explained(error))
                return
            # While nothing waits for a worker, a cluster that scales with its load may well have none.
            if workers or not self._pending:
                last_seen, ever_seen = time.monotonic(), ever_seen or bool(workers)
            elif time.monotonic() - last_seen > self._patience:
                state = "lost its last worker" if ever_seen else "has no workers"
                self._fail(
                    f"The Dask cluster at {self._address} {state}, and none joined in {self._patience:g} s. "
                    "Start one, and run the command again."
                )
                return

    def _explained(self, error: BaseException) -> str:
        """For an error of the cluster's own, as opposed to one that a task raised."""
        if isinstance(error, KilledWorker):
            return "One task killed several Dask workers in a row. See their logs, and give them more memory."
        if isinstance(error, ImportError):
            return (
                f"A Dask worker cannot load its task ({brief(error)}). "
                "Install this version of palette-audit on every worker, with the same extras."
            )
        return (
            f"The Dask scheduler at {self._address} no longer answers. Start it, and run the command again."
        )


@dataclass(frozen=True)
class _Task:
    """To unpickle it is to run it, so the only function that Dask sees is `pickle.loads`."""

    call: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return _outcome_of, (self.call,)


def _outcome_of(call: bytes) -> bytes:
    """Runs on a worker. Its result, or what it raised."""
    try:
        return pickle.dumps((pickle.loads(call)(), None))
    except ImportError:
        raise  # It is the worker's installation that is at fault, and not the client's.
    except Exception as error:
        error.add_note(f"On a Dask worker:\n{traceback.format_exc()}")
        return pickle.dumps((None, error))
