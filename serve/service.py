"""What the routes share: the models, the site's defaults, the policy on mismatch, and the queue."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Literal, Self, TypeVar

from starlette.exceptions import HTTPException
from starlette.requests import Request

from ..audit.guard.examine import Examination, Guard
from ..audit.guard.wording import rejection
from ..models.runtime import Device
from ..support.errors import PaletteAuditError, UnreadableError
from ..thermal.palettes import PAPER_PALETTES
from ..thermal.palettes.tables import Palette, get_palette
from ..thermal.phantoms import as_csv, phantoms
from ..thermal.readers import Frame, Source, parse_shape
from ..thermal.recipe import Scaling, parse_range
from ..thermal.simulate import Drawing
from ..thermal.site import Site
from ..thermal.units import parse_unit
from .http.limits import MAX_IMAGES, MAX_REQUEST_PIXELS, Limits
from .http.queue import WorkQueue
from .http.uploads import Intake
from .metrics import Metrics
from .roster import Roster
from .schema import SiteOptions

T = TypeVar("T")

OnMismatch = Literal["repair", "reject"]
Finish = Callable[[Examination], Examination]
"""What a route does to each examination before it answers with it."""


class Service:
    """It is warm by the time that it exists, so a server that answers at all is ready."""

    def __init__(self, roster: Roster, site: Site, on_mismatch: OnMismatch, limits: Limits) -> None:
        self.roster, self.limits = roster, limits
        self._site, self._on_mismatch = site, on_mismatch
        own = (*(served.model.metadata.recipe.palette for served in roster.models), site.palette)
        self._palettes = {palette.name: palette for palette in own if palette}
        self._intake, self.queue = Intake(limits), WorkQueue(limits)
        self.metrics = Metrics(roster, self._palettes, lambda: self.queue.in_flight)
        self._warm_up()

    @classmethod
    def load(
        cls,
        models: Iterable[str | os.PathLike[str]],
        *,
        site: Site | None = None,
        on_mismatch: OnMismatch = "repair",
        limits: Limits | None = None,
        device: Device = "auto",
    ) -> Self:
        """Load and warm the models of one server.

        Args:
            models: The model files, in the order of preference. Each is named as its file.
            site: The site options of requests that give none.
            on_mismatch: Whether an image that differs from the recipe is repaired or rejected.
            limits: The size of an upload, the timeout, and the numbers of waiting and running requests.
            device: `auto`, `cpu` or `cuda`.

        Example:
            >>> Service.load(["models/demo.onnx"]).roster.models[0].name
            'demo'
        """
        limits = limits or Limits()
        return cls(Roster.load(list(models), limits.workers, device), site or Site(), on_mismatch, limits)

    async def handle(self, request: Request, work: Callable[[bytes], T]) -> T:
        """Take in the body, and wait for a worker to do `work` on it."""
        body = await self._intake.receive(request)
        return await self.queue.run(lambda: work(body), len(body))

    def site(self, options: SiteOptions) -> Site:
        """Not by `Site.parse`, which would take a palette's name for a path on this machine."""

        def chosen(text: str | None, parse: Callable[[str], T], default: T | None) -> T | None:
            return default if text is None else parse(text) if text else None

        try:
            return Site(
                chosen(options.site_palette, self._palette, self._site.palette),
                chosen(options.site_range, parse_range, self._site.range),
                chosen(options.units, parse_unit, self._site.units),
                chosen(options.shape, parse_shape, self._site.shape),
            )
        except PaletteAuditError as error:
            raise HTTPException(400, str(error)) from None

    def _palette(self, name: str) -> Palette:
        return self._palettes.get(name) or get_palette(name)

    def predicted(self, examination: Examination) -> Examination:
        """As `/predict` answers: under `reject`, a mismatch loses its prediction."""
        result, model = examination.result, examination.model
        if self._on_mismatch == "repair" or result.verdict != "mismatch" or not model:
            return examination
        withheld = {"probability": None, "prediction": None, "warning": rejection(result, model.metadata)}
        return replace(examination, result=result.model_copy(update=withheld), predictions={})

    def examine(
        self, roster: Roster, site: Site, source: Source, name: str, finish: Finish
    ) -> list[Examination]:
        """Every frame of one file, on a worker."""
        guard = roster.guard(site, alone=self.queue.in_flight <= 1)
        frames = guard.examine_file(source, name)
        first = next(frames)
        if first.result.frame is not None:
            check_amount([source], site)
        examinations = []
        for each in map(finish, chain([first], frames)):
            self.metrics.count_image(each.result, roster.by_digest(each.result.model_digest).name)
            # Only the first frame that was read is ever shown, so the others' pixels need not be held.
            examinations.append(replace(each, frame=None) if any(e.frame for e in examinations) else each)
        return examinations

    def _warm_up(self) -> None:
        """Pay for lazy imports, colour tables and the runtime's first runs before any request does."""
        celsius = phantoms(1, seed=0, views=1)[0].celsius
        levels = Scaling().levels(celsius)
        palettes = {*map(get_palette, (*PAPER_PALETTES, "viridis")), *self._palettes.values()}
        files = [as_csv(celsius), *(Drawing(p, 90, overlay=True).encoded(levels, False) for p in palettes)]
        for served in self.roster.models:
            for model in {served.model, served.alone}:
                model.predict([model.metadata.recipe.tensor(levels)])
            for file in files:
                list(Guard(served.model, self._site).examine_file(file, "warm-up"))


def check_amount(sources: Iterable[Source], site: Site) -> None:
    """Refuse too many frames at the price of reading them, which is far below that of examining them."""
    pixels = 0
    for count, frame in enumerate(chain.from_iterable(_readable(each, site) for each in sources), 1):
        pixels += 0 if frame.error else frame.shape[0] * frame.shape[1]
        if count > MAX_IMAGES or pixels > MAX_REQUEST_PIXELS:
            raise HTTPException(
                413,
                f"One request may hold {MAX_IMAGES} frames, of {MAX_REQUEST_PIXELS:,} pixels in all. "
                "Send fewer at a time, or use audit-palette.",
            )


def _readable(source: Source, site: Site) -> Iterable[Frame]:
    with suppress(UnreadableError):
        yield from site.frames(source)
