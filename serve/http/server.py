"""uvicorn, with the limits that it lacks on connections that never finish their headers."""

import asyncio
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from .limits import Limits

_MOST_HEADER_BYTES = 64 * 2**10
_GRACE = 0.8
"""The share of the timeout that requests get after SIGTERM. The rest is for the server to end in."""


def http_server(app: FastAPI, limits: Limits) -> uvicorn.Server:
    """On SIGTERM it takes no more connections, and finishes the requests in flight or refuses them."""

    class Protocol(_Impatient):
        patience = limits.timeout

    config = uvicorn.Config(
        app,
        http=Protocol,
        # uvloop accepts one connection a turn, so under a flood a health check waits for many seconds.
        loop="asyncio",
        ws="none",
        lifespan="off",
        # A URL may hold whatever a client put there, a patient's id included.
        access_log=False,
        log_level="error",
        server_header=False,
        # Longer than clients keep a connection idle, or it would close under a request on its way.
        timeout_keep_alive=round(limits.timeout),
        timeout_graceful_shutdown=int(_GRACE * limits.timeout),
    )
    return uvicorn.Server(config)


class _Impatient(HttpToolsProtocol):
    """Between requests, a connection has so many seconds and so many bytes to send the next one's headers."""

    patience: float
    _timer: asyncio.TimerHandle | None = None
    _header_bytes = 0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._await_headers()

    def data_received(self, data: Any) -> None:
        waiting = self._timer
        super().data_received(data)
        if waiting and waiting is self._timer:
            self._header_bytes += len(data)
            if self._header_bytes > _MOST_HEADER_BYTES:
                self.transport.abort()

    def on_headers_complete(self) -> None:
        self._stop_waiting()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._await_headers()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def _await_headers(self) -> None:
        self._stop_waiting()
        self._timer, self._header_bytes = self.loop.call_later(self.patience, self.transport.abort), 0

    def _stop_waiting(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
