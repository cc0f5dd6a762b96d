"""How much work a request may do on one of the server's own threads, which nothing can stop from outside."""

import time
from collections.abc import Callable, Sequence

from ..http.limits import MB

_FRAME_PIXELS = 2_000_000
"""In one frame. It is more than any clinical camera records, and is repaired within about a second."""
_VIEW_PIXELS, _VIEWS = 640 * 480, 16
"""A whole visit is light. A smaller frame counts as one view too, since the network costs the same."""
_BYTES = 12 * MB
"""In one file, or unpacked from it. A workbook of one 640×480 frame unpacks to about 10."""
_READING_SECONDS = 0.5
"""Of CPU time. A slow reader holds the interpreter, and so slows every other request."""


class Outgrown(BaseException):
    """The work must leave its thread. It is no `Exception`, which a reader would take for a damaged file."""


class Allowance:
    """Of one request. Make it on the thread that does the work."""

    def __init__(self, is_dropped: Callable[[], bool]) -> None:
        self._is_dropped = is_dropped
        self._read_by = time.thread_time() + _READING_SECONDS

    def reading(self, pixels: int, size: int) -> None:
        """As the readers' `watcher`."""
        self._go_on(pixels <= _FRAME_PIXELS and size <= _BYTES and time.thread_time() <= self._read_by)

    def examining(self, pixels: Sequence[int]) -> None:
        """Given the pixels of each frame of the request."""
        self._go_on(sum(max(each, _VIEW_PIXELS) for each in pixels) <= _VIEWS * _VIEW_PIXELS)

    def _go_on(self, is_light: bool) -> None:
        if not is_light or self._is_dropped():
            raise Outgrown
