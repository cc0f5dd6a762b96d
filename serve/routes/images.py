"""`/predict` and `/audit`: one file in, its result out."""

from collections.abc import Callable
from typing import Annotated, Any
from urllib.parse import quote

import numpy as np
from fastapi import APIRouter, Query, Request, Response

from ...audit.guard.comparison import compared
from ...audit.guard.examine import Examination
from ...audit.guard.result import Result
from ...audit.output import attention_over_grey, colour_bar, embedded
from ...thermal.palettes.tables import Palette, get_palette
from ...thermal.recipe import Scaling, paint
from ..http.uploads import unwrap
from ..schema import Answer, ImageAnswer, ImageQuery, Pictures, problems
from ..service import Finish, Service

# The routes read the body themselves, so FastAPI cannot work its schema out.
_BINARY = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}
_FORM = {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
_BODY = {
    "requestBody": {
        "required": True,
        "description": "One file of any kind that audit-palette reads.",
        "content": {
            "multipart/form-data": {"schema": _FORM},
            "application/octet-stream": {"schema": _BINARY},
        },
    }
}
_HEADERS = {
    "X-Model": {"description": "The model that answered, percent-encoded.", "schema": {"type": "string"}},
    "X-Palette-Mismatch": {"description": "On a mismatch, the palette seen.", "schema": {"type": "string"}},
}


def image_routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["Images"])

    async def answer(
        request: Request, query: ImageQuery, finish: Finish, is_refused: Callable[[Result], bool]
    ) -> Response:
        roster, site = service.roster.named(query.model), service.site(query)

        def work(body: bytes) -> Response:
            upload = unwrap(body, request.headers.get("content-type"))
            examinations = service.examine(roster, site, upload.content, upload.name, finish)
            frames = [
                _with_attention(each) if query.attention else dict(each.result) for each in examinations
            ]
            shown = next((at for at, each in enumerate(examinations) if each.frame), 0)
            first = examinations[shown].result
            served, more = roster.by_digest(first.model_digest), {}
            if first.frame is not None:
                more["frames"] = [ImageAnswer(**frame) for frame in frames]
            if query.pictures and first.verdict != "unreadable":
                more["pictures"] = _pictures(examinations[shown], served.model.metadata.recipe.palette)
            headers = {"X-Model": quote(served.name)}
            if first.verdict == "mismatch":
                headers["X-Palette-Mismatch"] = quote(first.palette or "")
            content = Answer(**frames[shown], **more).model_dump_json()
            return Response(content, 422 if is_refused(first) else 200, headers, "application/json")

        return await service.handle(request, work)

    @router.post(
        "/predict",
        responses=_responses(
            "A prediction, for `ok` or a repaired `mismatch`.", "A result with no prediction."
        ),
        openapi_extra=_BODY,
    )
    async def predict(request: Request, query: Annotated[ImageQuery, Query()]) -> Response:
        """Check one file against the model's recipe, repair it if need be, and predict."""
        return await answer(request, query, service.predicted, lambda result: result.probability is None)

    @router.post(
        "/audit",
        responses=_responses("The result of a file that could be read.", "The result of an unreadable file."),
        openapi_extra=_BODY,
    )
    async def audit(request: Request, query: Annotated[ImageQuery, Query()]) -> Response:
        """The result as audit-palette gives it, with the probability as received and in each palette."""
        return await answer(request, query, compared, lambda result: result.verdict == "unreadable")

    return router


def _responses(given: str, withheld: str) -> dict[int | str, dict[str, Any]]:
    return problems(400, 401, 404, 408, 413, 415, 503) | {
        status: {"model": Answer, "description": meaning, "headers": _HEADERS}
        for status, meaning in ((200, given), (422, withheld))
    }


def _with_attention(examination: Examination) -> dict[str, Any]:
    attention = attention_of(examination)
    return dict(examination.result, attention=None if attention is None else attention.tolist())


def attention_of(examination: Examination) -> np.ndarray | None:
    """In the model's own palette, which the guard always predicts in first."""
    return next((each.attention for each in examination.predictions.values()), None)


def _pictures(examination: Examination, own: Palette) -> Pictures:
    assert examination.repair and examination.frame
    frame, seen = examination.frame, examination.repair.palette
    received = frame.picture
    if received is None:
        assert frame.celsius is not None
        received = paint(Scaling().levels(frame.celsius), get_palette("white_hot"))
    levels = examination.repaired
    attention = attention_of(examination)
    return Pictures(
        received=embedded(received),
        received_palette=seen and colour_bar(seen),
        repaired=None if levels is None else embedded(paint(levels, own)),
        model_palette=colour_bar(own),
        attention=None
        if levels is None or attention is None
        else embedded(attention_over_grey(levels, attention)),
    )
