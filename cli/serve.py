"""serve-palette"""

import os
import signal
import sys
import warnings
from pathlib import Path
from typing import Annotated, Literal

import typer

from . import shared


def serve_palette(
    models: Annotated[
        list[Path],
        typer.Argument(
            metavar="M.onnx...", help="The models to serve. The first gets each image that suits no other."
        ),
    ],
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, max=65535, help="The port to listen on. With 0, a free one is taken."
        ),
    ] = 8000,
    on_mismatch: Annotated[
        Literal["repair", "reject"],
        typer.Option(
            help="Whether a mismatched image is repaired, or rejected with status 422 and no prediction."
        ),
    ] = "repair",
    site_palette: shared.SitePalette = None,
    site_range: shared.SiteRange = None,
    units: shared.Units = None,
    shape: shared.Shape = None,
    device: shared.Device = "auto",
    workers: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="How many requests are worked on at once. By default it is one for each core.",
        ),
    ] = None,
    queue: Annotated[
        int, typer.Option(metavar="N", min=0, help="How many requests may wait. The rest get status 503.")
    ] = 64,
    max_upload: Annotated[
        int, typer.Option(metavar="MB", min=1, help="The largest request body. A larger one gets status 413.")
    ] = 32,
    timeout: Annotated[
        int,
        typer.Option(
            metavar="SECONDS",
            min=1,
            help="The time that a request may take for each of its headers, its body and its work.",
        ),
    ] = 60,
    max_wait: Annotated[
        int,
        typer.Option(
            metavar="SECONDS",
            min=1,
            help="The longest wait for a worker. After it, a request gets status 503.",
        ),
    ] = 3,
    allow_anonymous: Annotated[
        bool, typer.Option("--allow-anonymous", help="Listen beyond loopback without a token.")
    ] = False,
) -> int:
    """Serve predictions over HTTP, with a warning where an image does not match the model.

    Where PALETTE_AUDIT_TOKEN is set, requests must bring it as a bearer token.
    """
    from ..audit.guard.wording import lacking_checks
    from ..serve.app import create_app
    from ..serve.http.access import TOKEN_VARIABLE, listen
    from ..serve.http.limits import MB, Limits
    from ..serve.http.server import http_server
    from ..serve.service import Service
    from ..support.parallel import usable_cores
    from ..thermal.site import Site

    # The decoders' warnings quote cells and tags of the files that they read.
    warnings.simplefilter("ignore")
    # uvicorn passes the signal on once it has finished its requests, and that is a clean end.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(shared.ALL_WELL))
    site, token = (
        Site.parse(site_palette, site_range, units, shape),
        os.environ.get(TOKEN_VARIABLE, "").strip(),
    )
    limits = Limits(max_upload * MB, timeout, queue, workers or usable_cores(), max_wait)
    with listen(host, port, beyond_loopback=bool(token) or allow_anonymous) as listener:
        service = Service.load(models, site=site, on_mismatch=on_mismatch, limits=limits, device=device)
        roster, app = service.roster, create_app(service, token)
        for served in roster.models:
            facts = served.model.metadata
            demo = ", synthetic: for demonstration only" if facts.synthetic else ""
            shared.say(f"{served.name}: {facts.recipe.palette.name}, on {served.model.device}{demo}")
            if lacking := lacking_checks(served.model, served.name):
                shared.say(f"Warning: {lacking}")
        if not roster.can_pick:
            shared.say("The models have different classes, so each request must name one.")
        address, port = listener.getsockname()[:2]
        shared.say(f"Ready at http://{f'[{address}]' if ':' in address else address}:{port}")
        http_server(app, limits).run([listener])
    return shared.ALL_WELL


def main() -> None:
    shared.run(serve_palette)
