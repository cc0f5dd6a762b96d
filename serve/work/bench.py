"""What a request's work has at hand, on a thread of the server or in a process of its own."""

import logging
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

from starlette.exceptions import HTTPException

from ...audit.guard.examine import Examination, Guard
from ...audit.guard.result import Result
from ...audit.guard.wording import rejection
from ...support.errors import PaletteAuditError, UnreadableError
from ...thermal.palettes.tables import Palette, get_palette
from ...thermal.readers import Frame, parse_shape
from ...thermal.readers.frame import watcher
from ...thermal.recipe import parse_range
from ...thermal.site import Site
from ...thermal.units import parse_unit
from ..http.limits import MAX_IMAGES, MAX_REQUEST_PIXELS, refusal
from ..http.uploads import Upload
from ..roster import Roster
from ..schema import SiteOptions
from .allowance import Allowance

OnMismatch = Literal["repair", "reject"]
Finish = Callable[[Examination], Examination]
"""What a route does to each examination before it answers with it."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reply:
    content: bytes
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    media_type: str = "application/json"
    results: Sequence[Result] = ()
    """For the metrics, which count them under `site`."""
    site: str | None = None

    @classmethod
    def refusing(cls, error: HTTPException) -> Self:
        return cls(bytes(refusal(error).body), error.status_code, error.headers or {})


Job = Callable[["Bench", bytes], Reply]
"""A route's work on a body. It may be pickled and begun again, so it must change nothing."""


@dataclass(frozen=True)
class Bench:
    roster: Roster
    defaults: Site
    on_mismatch: OnMismatch
    alone: bool = False
    """Whether no other request is being worked on."""
    allowance: Allowance | None = None

    def do(self, job: Job, body: bytes) -> Reply:
        """An error's message may quote the upload, so the log gets only its type and its place."""
        try:
            return job(self, body)
        except HTTPException as error:
            return Reply.refusing(error)
        except Exception as error:
            place = "".join(traceback.format_tb(error.__traceback__))
            _log.error("A request failed with %s at:\n%s", type(error).__name__, place)
            return Reply.refusing(
                HTTPException(500, "The server failed on this request. Its log says where.")
            )

    @cached_property
    def palettes(self) -> dict[str, Palette]:
        """The models' and the site's, which a request may name beside the built-in ones."""
        own = (*(s.model.metadata.recipe.palette for s in self.roster.models), self.defaults.palette)
        return {palette.name: palette for palette in own if palette}

    def site(self, options: SiteOptions) -> Site:
        """Not by `Site.parse`, which would take a palette's name for a path on this machine."""

        def chosen[T](text: str | None, parse: Callable[[str], T], default: T | None) -> T | None:
            return default if text is None else parse(text) if text else None

        try:
            return Site(
                chosen(options.site_palette, self._palette, self.defaults.palette),
                chosen(options.site_range, parse_range, self.defaults.range),
                chosen(options.units, parse_unit, self.defaults.units),
                chosen(options.shape, parse_shape, self.defaults.shape),
            )
        except PaletteAuditError as error:
            raise HTTPException(400, str(error)) from None

    def _palette(self, name: str) -> Palette:
        return self.palettes.get(name) or get_palette(name)

    def predicted(self, examination: Examination) -> Examination:
        """As `/predict` answers: under `reject`, nothing is taken from an image that differs."""
        result, model = examination.result, examination.model
        if self.on_mismatch == "repair" or result.verdict == "ok" or not model:
            return examination
        withheld: dict[str, str | None] = dict.fromkeys(
            ("probability", "probabilities", "prediction", "could_be")
        )
        if result.verdict == "mismatch":
            withheld["warning"] = rejection(result, model.metadata)
        return replace(examination, result=result.model_copy(update=withheld), predictions={})

    def examine(
        self, model: str | None, site: Site, uploads: Sequence[Upload], finish: Finish
    ) -> list[Examination]:
        """Every frame of every file, in order."""
        guard = self.roster.named(model).guard(site, self.alone)
        read = copy_context().run(self._read, uploads, site)
        pixels, examinations = [_pixels(frame) for _, frame in read], []
        for name, frame in read:
            if self.allowance:
                self.allowance.examining(pixels)
            examinations.append(_examined(guard, name, frame, finish))
        return examinations

    def _read(self, uploads: Sequence[Upload], site: Site) -> list[tuple[str, Frame | UnreadableError]]:
        """All frames are read first, so that too many are refused before any is examined."""
        if self.allowance:
            watcher.set(self.allowance.reading)
        read, pixels = [], 0
        for upload in uploads:
            for frame in _frames(upload, site):
                read.append((upload.name, frame))
                pixels += _pixels(frame)
                if len(read) > MAX_IMAGES or pixels > MAX_REQUEST_PIXELS:
                    raise HTTPException(
                        413,
                        f"One request may hold {MAX_IMAGES} frames, of {MAX_REQUEST_PIXELS:,} pixels in all. "
                        "Send fewer at a time, or use audit-palette.",
                    )
        return read


def _frames(upload: Upload, site: Site) -> Iterator[Frame | UnreadableError]:
    try:
        yield from site.frames(upload.content)
    except UnreadableError as error:
        yield error


def _pixels(frame: Frame | UnreadableError) -> int:
    if isinstance(frame, Frame):
        with suppress(UnreadableError):
            return frame.shape[0] * frame.shape[1]
    return 0


def _examined(guard: Guard, name: str, frame: Frame | UnreadableError, finish: Finish) -> Examination:
    if isinstance(frame, UnreadableError):
        return guard.unreadable(name, frame)
    try:
        return finish(guard.examine(frame, name))
    except UnreadableError as error:  # Some of a file is decoded only when it is asked for.
        return guard.unreadable(name, error, frame.index)
