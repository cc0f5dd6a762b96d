"""Take in a request's body: in memory only, and within limits while it streams."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass

from python_multipart import FormParser
from python_multipart.multipart import Field, File, parse_options_header
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from ...thermal.readers import Source
from ..schema import ImageQuery
from .limits import MB, Limits, overloaded

_UNNAMED = "upload"
_LONGEST_NAME = 1024
_OTHER_PARTS = 16
"""In a form, beside its files."""

# Its warnings quote the bytes that it stumbled on.
logging.getLogger("python_multipart").setLevel(logging.CRITICAL)


class Intake:
    """Bodies arrive here before they take a place in the queue, so a slow client keeps no one waiting."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._arriving: dict[asyncio.Timeout, int] = {}
        """The bytes held of each unfinished body, by its deadline."""
        self._held = 0

    async def receive(self, request: Request) -> bytes:
        if request.headers.get("content-encoding", "identity").lower() != "identity":
            raise HTTPException(415, "The body is compressed. Send it without Content-Encoding.")
        self._check_size(int(request.headers.get("content-length", 0)))
        body, deadline = bytearray(), asyncio.timeout(self._limits.timeout)
        self._arriving[deadline] = 0
        try:
            async with deadline:
                async for chunk in request.stream():
                    self._check_size(len(body) + len(chunk))
                    body += chunk
                    self._hold(deadline, len(chunk))
        except TimeoutError:
            if deadline not in self._arriving:
                raise overloaded() from None
            raise HTTPException(
                408, f"The body did not arrive within {self._limits.timeout:g} s. Send it again."
            ) from None
        except ClientDisconnect:
            raise HTTPException(400, "The body was cut short. Send it again.") from None
        finally:
            self._held -= self._arriving.pop(deadline, 0)
        return bytes(body)

    def _check_size(self, size: int) -> None:
        if size > self._limits.upload:
            raise HTTPException(
                413,
                f"The body is past this server's limit of {self._limits.upload / MB:g} MB. "
                "Send a smaller file, or raise --max-upload.",
            )

    def _hold(self, deadline: asyncio.Timeout, size: int) -> None:
        if deadline in self._arriving:
            self._arriving[deadline] += size
            self._held += size
        # The oldest give way. Were the newest refused, a few stalled uploads could lock everyone out.
        while self._held > self._limits.held:
            oldest = next(each for each, held in self._arriving.items() if held)
            self._held -= self._arriving.pop(oldest)
            if not oldest.expired():
                oldest.reschedule(0)


@dataclass(frozen=True)
class Upload:
    name: str
    content: Source


def unwrap(body: bytes, content_type: str | None, most: int = 1) -> list[Upload]:
    """Up to `most` multipart fields `file`, or else the whole body. Starlette's parser would use the disk."""
    kind, options = parse_options_header(content_type)
    if kind != b"multipart/form-data":
        return [Upload(_UNNAMED, body)]
    parts = _parts(body, options.get(b"boundary"), most + _OTHER_PARTS)
    # Passed over in silence, an option such as `units` would change the result.
    if misplaced := [
        name for name in ImageQuery.model_fields if name.encode() in (p.field_name for p in parts)
    ]:
        raise HTTPException(400, f"{misplaced[0]} is a field of the form. Give it in the query.")
    uploads = [_upload(part) for part in parts if part.field_name == b"file"]
    astray = any(isinstance(part, File) and part.field_name != b"file" for part in parts)
    if not uploads or (astray and most > 1):
        raise HTTPException(400, "The form must hold each file whole, in a field `file`. Send it again.")
    if len(uploads) > most:
        raise _too_many("files", most)
    return uploads


def _parts(body: bytes, boundary: bytes | None, most: int) -> list[Field | File]:
    parts: list[Field | File] = []
    ended = []

    def keep(part: Field | File) -> None:
        parts.append(part)
        if len(parts) > most:
            raise _too_many("parts", most - _OTHER_PARTS)

    in_memory = {"MAX_MEMORY_FILE_SIZE": None}
    with suppress(ValueError):
        FormParser(
            "multipart/form-data", keep, keep, lambda: ended.append(True), boundary, config=in_memory
        ).write(body)
    # A visit that lacks its last file must not be answered as if it were whole.
    if not ended:
        raise HTTPException(400, "The multipart body is malformed or cut short. Send it again.")
    return parts


def _too_many(what: str, files: int) -> HTTPException:
    if files > 1:
        return HTTPException(413, f"The form has too many {what}. Send at most {files} files.")
    return HTTPException(400, f"The form has too many {what}. Send one file, or a whole visit to /subject.")


def _upload(part: Field | File) -> Upload:
    if isinstance(part, Field):
        return Upload(_UNNAMED, part.value or b"")
    part.file_object.seek(0)
    name = (part.file_name or b"")[:_LONGEST_NAME].decode(errors="replace")
    return Upload(name or _UNNAMED, part.file_object.read())
