"""What one server takes on, and how it refuses the rest."""

from dataclasses import dataclass, field, replace
from typing import Self

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from ...support.parallel import usable_cores
from ...thermal.readers.frame import MAX_PIXELS

MB = 2**20
MAX_IMAGES = 100
"""In one request: the frames of all its files, or a batch of tensors."""
MAX_REQUEST_PIXELS = 2 * MAX_PIXELS
"""Over all those images, because a small compressed file can hold many huge frames."""


@dataclass(frozen=True)
class Limits:
    """What one server takes on.

    Args:
        upload: The bytes in one request's body.
        timeout: The seconds for a request's body to arrive, and again for the work on it. `serve-palette`
            holds the headers to it too.
        queue: The requests that may wait for a worker.
        workers: The requests that are worked on at once. By default there is one for each core.
        wait: The seconds that a request may wait for a worker.

    Example:
        >>> Limits(upload=8 * 2**20, workers=4).queue
        64
    """

    upload: int = 32 * MB
    timeout: float = 60.0
    queue: int = 64
    workers: int = field(default_factory=usable_cores)
    wait: float = 3.0

    @property
    def heavy(self) -> Self:
        """Those of heavy requests, which leave half of the cores to all others."""
        return replace(self, workers=max(self.workers // 2, 1), queue=self.queue // 8, wait=self.timeout)

    @property
    def held(self) -> int:
        """Bytes of the bodies that are still arriving, and again of those that are in each queue."""
        return 8 * self.upload


def overloaded() -> HTTPException:
    return HTTPException(503, "The server is busy. Send the request again shortly.", {"Retry-After": "1"})


def refusal(error: HTTPException) -> JSONResponse:
    """In the shape that the Open Inference Protocol asks for, on every route."""
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)
