"""Two bounded queues. Every request begins on a thread, and one that proves heavy begins again in a process.

So heavy uploads wait only for each other, and their work ends at once when the client leaves or time is up.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from queue import Empty, SimpleQueue

from starlette.exceptions import HTTPException

from ..http.limits import Limits, overloaded
from .allowance import Allowance, Outgrown
from .bench import Bench, Job, Reply
from .process import Kit, Process

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Turn:
    """One request's time in one lane."""

    job: Job
    body: bytes
    begun: float | None = None
    dropped: bool = False
    process: Process | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    def drop(self) -> None:
        """Nobody waits for it any more."""
        with self.lock:
            self.dropped, self.body = True, b""
            if self.process:
                self.process.kill()


@dataclass
class _Lane:
    limits: Limits
    work: Callable[[_Turn], Reply | None]
    in_flight: int = 0
    _held: int = 0

    def __post_init__(self) -> None:
        self._pool = ThreadPoolExecutor(self.limits.workers, thread_name_prefix="guard")

    @property
    def is_full(self) -> bool:
        return self.in_flight >= self.limits.workers + self.limits.queue

    async def run(self, job: Job, body: bytes, gone: asyncio.Future[None]) -> Reply | None:
        if self.is_full or self._held + len(body) > self.limits.held:
            raise overloaded()
        turn = _Turn(job, body)
        self.in_flight += 1
        self._held += len(body)
        done = asyncio.get_running_loop().run_in_executor(self._pool, self._begin, turn)
        try:
            return await self._outcome(turn, done, gone)
        finally:
            done.cancel()
            turn.drop()
            self.in_flight -= 1
            self._held -= len(body)

    async def _outcome(
        self, turn: _Turn, done: asyncio.Future[Reply | None], gone: asyncio.Future[None]
    ) -> Reply | None:
        timeout = self.limits.timeout

        async def ends_within(seconds: float) -> bool:
            await asyncio.wait([done, gone], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if gone.done():
                raise HTTPException(499, "The client has left.")
            return done.done()

        if not await ends_within(min(self.limits.wait, timeout)):
            if turn.begun is None:
                raise overloaded()
            if not await ends_within(turn.begun + timeout - time.monotonic()):
                raise HTTPException(
                    413,
                    f"The work on this request took over {timeout:g} s. "
                    "Send smaller files or fewer, or raise --timeout.",
                )
        return done.result()

    def _begin(self, turn: _Turn) -> Reply | None:
        turn.begun = time.monotonic()
        return None if turn.dropped else self.work(turn)


class Lanes:
    """Call `run` from the event loop only."""

    def __init__(self, bench: Bench, limits: Limits) -> None:
        self._bench, self._kit = bench, Kit.of(bench)
        self._idle: SimpleQueue[Process] = SimpleQueue()
        self._light, self._heavy = _Lane(limits, self._on_thread), _Lane(limits.heavy, self._in_process)

    @property
    def in_flight(self) -> int:
        """Requests being worked on, or waiting."""
        return self._light.in_flight + self._heavy.in_flight

    @property
    def is_full(self) -> bool:
        return self._light.is_full

    async def run(self, job: Job, body: bytes, leaving: Awaitable[None]) -> Reply:
        """`leaving` ends when the client has gone."""
        gone = asyncio.ensure_future(leaving)
        try:
            reply = await self._light.run(job, body, gone) or await self._heavy.run(job, body, gone)
        finally:
            gone.cancel()
        if not reply:
            _log.error("A worker process ended in the middle of a request. It may have run out of memory.")
            raise HTTPException(500, "The worker ended during this request. Send smaller files or fewer.")
        return reply

    def _on_thread(self, turn: _Turn) -> Reply | None:
        bench = replace(self._bench, alone=self.in_flight <= 1, allowance=Allowance(lambda: turn.dropped))
        try:
            return bench.do(turn.job, turn.body)
        except Outgrown:
            return None

    def _in_process(self, turn: _Turn) -> Reply | None:
        process = self._process()
        with turn.lock:
            turn.process = process
        reply = None if turn.dropped else process.do(turn.job, turn.body)
        with turn.lock:
            turn.process = None
        if reply and not turn.dropped:
            self._idle.put(process)
        return reply

    def _process(self) -> Process:
        try:
            while not (process := self._idle.get_nowait()).is_alive:
                pass
        except Empty:
            return Process(self._kit)
        return process
