"""What happens round every request, whichever route it takes."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..metrics import Metrics
from ..service import Service
from .limits import overloaded, refusal

_LINGER = 2.0
# Answers are about patients, so nothing on the way may keep a copy.
_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]


@dataclass
class Recorded:
    """Counts each answer by its route's pattern, never by the path that was asked for."""

    app: ASGIApp
    metrics: Metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
                route = getattr(scope.get("route"), "path", "other")
                self.metrics.count_request(route, message["status"], time.perf_counter() - started)
            await send(message)

        await self.app(scope, receive, sending)


@dataclass
class Shedding:
    """Refuses uploads ahead of FastAPI while the queue is full, since routing costs more than refusing."""

    app: ASGIApp
    service: Service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST" and self.service.lanes.is_full:
            size = int(Headers(scope=scope).get("content-length", 0))
            # One that is too large, or may be, should hear that and not be asked to come again.
            if 0 < size <= self.service.limits.upload:
                await _discard_body(receive)
                return await refusal(overloaded())(scope, receive, send)
        return await self.app(scope, receive, send)


@dataclass
class Lingering:
    """Ends a connection that is answered before its body is in, but not at once.

    Closing on unread bytes resets the connection, and a client that is still sending would lose the answer.
    """

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers = Headers(scope=scope)
        unread = headers.get("content-length", "0") != "0" or "transfer-encoding" in headers

        async def receiving() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def sending(message: Message) -> None:
            if unread and message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"connection", b"close")]
            elif unread and not message.get("more_body"):
                await send({**message, "more_body": True})
                await _discard_body(receive)
                message = {"type": "http.response.body"}
            await send(message)

        return await self.app(scope, receiving, sending)


async def _discard_body(receive: Receive) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_LINGER):
            while (await receive()).get("more_body"):
                pass
