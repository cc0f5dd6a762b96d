"""Threads that do the work off the event loop, behind a bounded queue."""

import asyncio
import logging
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from starlette.exceptions import HTTPException

from .limits import Limits, overloaded

T = TypeVar("T")

_log = logging.getLogger(__name__)


class WorkQueue:
    """One thread takes a request from its bytes to its answer. Call `run` from the event loop only."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._pool = ThreadPoolExecutor(limits.workers, thread_name_prefix="guard")
        self._held = 0
        self.in_flight = 0
        """Requests being worked on, or waiting."""

    @property
    def is_full(self) -> bool:
        return self.in_flight >= self._limits.workers + self._limits.queue

    async def run(self, work: Callable[[], T], size: int) -> T:
        """`size` is the bytes that `work` holds while it waits."""
        if self.is_full or self._held + size > self._limits.held:
            raise overloaded()
        self.in_flight += 1
        self._held += size
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pool, _discreetly, work)
        finally:
            self.in_flight -= 1
            self._held -= size


def _discreetly(work: Callable[[], T]) -> T:
    """An error's message may quote the upload, so the log gets only its type and its place."""
    try:
        return work()
    except HTTPException:
        raise
    except Exception as error:
        place = "".join(traceback.format_tb(error.__traceback__))
        _log.error("A request failed with %s at:\n%s", type(error).__name__, place)
        raise HTTPException(500, "The server failed on this request. Its log says where.") from None
