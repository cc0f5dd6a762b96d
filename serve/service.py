"""What the routes share: the models, the limits, the queues and the metrics."""

import asyncio
import os
from collections.abc import Iterable
from typing import Self

from starlette.requests import Request
from starlette.responses import Response

from ..audit.guard.examine import Guard
from ..models.runtime import Device
from ..thermal.palettes import PAPER_PALETTES
from ..thermal.palettes.tables import get_palette
from ..thermal.phantoms import as_csv, phantoms
from ..thermal.recipe import Scaling
from ..thermal.simulate import Drawing
from ..thermal.site import Site
from .http.limits import Limits, overloaded
from .http.uploads import Intake
from .metrics import Metrics
from .roster import Roster
from .work.bench import Bench, Job, OnMismatch
from .work.lanes import Lanes


class Service:
    """It is warm by the time that it exists, so a server that answers at all is ready."""

    def __init__(self, roster: Roster, site: Site, on_mismatch: OnMismatch, limits: Limits) -> None:
        self.roster, self.limits, self.bench = roster, limits, Bench(roster, site, on_mismatch)
        self._intake, self.lanes = Intake(limits), Lanes(self.bench, limits)
        self.metrics = Metrics(roster, self.bench.palettes, lambda: self.lanes.in_flight)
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
            limits: The size of an upload, the timeouts, and the numbers of waiting and running requests.
            device: `auto`, `cpu` or `cuda`.

        Example:
            >>> Service.load(["models/demo.onnx"]).roster.models[0].name
            'demo'
        """
        limits = limits or Limits()
        return cls(Roster.load(list(models), limits.workers, device), site or Site(), on_mismatch, limits)

    async def handle(self, request: Request, job: Job) -> Response:
        """Take in the body, and wait for a worker to do `job` on it."""
        try:
            body = await self._intake.receive(request)
            reply = await self.lanes.run(job, body, _leaving(request))
        except asyncio.CancelledError:  # The server is ending, and its time is up.
            raise overloaded() from None
        for result in reply.results:
            self.metrics.count_image(result, self.roster.by_digest(result.model_digest).name, reply.site)
        return Response(reply.content, reply.status, reply.headers, reply.media_type)

    def _warm_up(self) -> None:
        """Pay for lazy imports, colour tables and the runtime's first runs before any request does."""
        celsius = phantoms(1, seed=0, views=1)[0].celsius
        levels = Scaling().levels(celsius)
        palettes = {*map(get_palette, (*PAPER_PALETTES, "viridis")), *self.bench.palettes.values()}
        files = [as_csv(celsius), *(Drawing(p, 90, overlay=True).encoded(levels, False) for p in palettes)]
        for served in self.roster.models:
            for model in {served.model, served.alone}:
                model.predict([model.metadata.recipe.tensor(levels)])
            for file in files:
                list(Guard(served.model, self.bench.defaults).examine_file(file, "warm-up"))


async def _leaving(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
