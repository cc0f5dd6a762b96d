"""The ASGI application: its routes, its errors and its OpenAPI document."""

import base64
import hashlib
import re
from importlib import metadata, resources

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, PlainTextResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException

from .http.access import token_check
from .http.limits import Limits, refusal
from .http.middleware import Lingering, Recorded, Shedding
from .routes.images import image_routes
from .routes.inference import inference_routes
from .routes.tensors import InferRequest, Liveness
from .schema import Health, first_fault
from .service import Service

__all__ = ["Limits", "Service", "create_app"]


def create_app(service: Service, token: str | None = None) -> FastAPI:
    """The application that `serve-palette` runs, for an ASGI server of your own.

    Args:
        service: The models, the site's defaults and the limits.
        token: The bearer token. With one, only the health checks and the pages are open to all.

    Raises:
        PaletteAuditError: If the token could not be sent in a header.

    Example:
        >>> app = create_app(Service.load(["models/demo.onnx"]))
        >>> "/subject" in app.openapi()["paths"]
        True
    """
    app = FastAPIOffline(
        title="palette-audit",
        version=metadata.version("palette-audit"),
        summary="Predictions for thermal images, with a warning where an image does not match the model.",
        description="A research tool, not a medical device.",
        # ReDoc fetches its logo from its makers, and Swagger UI would send them the schema's address.
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: _refusal, RequestValidationError: _invalid},
    )
    for router in (image_routes(service), inference_routes(service), _metrics_route(service)):
        app.include_router(router, dependencies=[Depends(token_check(token))] if token else [])
    app.include_router(_open_routes())
    app.add_middleware(Shedding, service=service)
    app.add_middleware(Recorded, metrics=service.metrics)
    app.add_middleware(Lingering)

    # The body of `infer` is parsed on a worker, out of FastAPI's sight.
    body = InferRequest.model_json_schema(ref_template="#/components/schemas/{model}")
    document = app.openapi()
    document["components"]["schemas"] |= body.pop("$defs") | {InferRequest.__name__: body}
    app.openapi = lambda: document
    return app


async def _refusal(request: Request, error: HTTPException) -> Response:
    return refusal(error)


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    """400, because a 422 always carries a result."""
    return refusal(HTTPException(400, f"{first_fault(error.errors())} See /docs for the options."))


def _metrics_route(service: Service) -> APIRouter:
    router = APIRouter(tags=["Operations"])

    @router.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router


def _open_routes() -> APIRouter:
    router = APIRouter(tags=["Operations"])
    html = resources.files(str(__package__)).joinpath("page.html").read_text(encoding="utf-8")
    (script,) = re.findall(r"<script>(.*)</script>", html, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )

    @router.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(html, headers={"Content-Security-Policy": policy})

    @router.get("/healthz", name="health")
    @router.get("/v2/health/ready")
    async def ready() -> Health:
        """The server answers nothing before its models are loaded and warm."""
        return Health(ready=True)

    @router.get("/v2/health/live")
    async def live() -> Liveness:
        return Liveness(live=True)

    return router
