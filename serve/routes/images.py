"""`/predict` and `/audit` take one file, and `/subject` all the files of one visit."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from statistics import mean
from typing import Annotated, Any, get_args
from urllib.parse import quote

import numpy as np
from fastapi import APIRouter, Query, Request, Response

from ...audit.guard.comparison import compared
from ...audit.guard.examine import Examination
from ...audit.guard.result import Record, Result, Verdict
from ...audit.guard.subjects import combine
from ...audit.output import attention_over_grey, colour_bar, embedded
from ...models.decision import Decision
from ...thermal.palettes.tables import get_palette
from ...thermal.recipe import Scaling, paint
from ..http.limits import MAX_IMAGES
from ..http.uploads import unwrap
from ..roster import Roster
from ..schema import Answer, ImageAnswer, ImageQuery, Pictures, SiteOptions, SubjectAnswer, problems
from ..service import Service
from ..work.bench import Bench, Finish, Reply

# The routes read the body themselves, so FastAPI cannot work its schema out.
_BINARY = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}
_HEADERS = {
    "X-Model": {"description": "The model that answered, percent-encoded.", "schema": {"type": "string"}},
    "X-Palette-Mismatch": {"description": "On a mismatch, the palette seen.", "schema": {"type": "string"}},
}


def image_routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["Images"])

    async def answer(request: Request, query: ImageQuery, work: Callable[..., Reply]) -> Response:
        # What is wrong in the query is said before the body is taken in.
        service.roster.named(query.model)
        service.bench.site(query)
        return await service.handle(request, partial(work, query, request.headers.get("content-type")))

    @router.post(
        "/predict",
        responses=_responses(
            Answer, "A prediction, for `ok` or a repaired `mismatch`.", "A result with no prediction."
        ),
        openapi_extra=_body(_BINARY, "One file"),
    )
    async def predict(request: Request, query: Annotated[ImageQuery, Query()]) -> Response:
        """Check one file against the model's recipe, repair it if need be, and predict."""
        return await answer(request, query, _predict)

    @router.post(
        "/audit",
        responses=_responses(
            Answer, "The result of a file that could be read.", "The result of an unreadable file or frame."
        ),
        openapi_extra=_body(_BINARY, "One file"),
    )
    async def audit(request: Request, query: Annotated[ImageQuery, Query()]) -> Response:
        """The result as audit-palette gives it, with the probability as received and in each palette."""
        return await answer(request, query, _audit)

    @router.post(
        "/subject",
        responses=_responses(SubjectAnswer, "The visit's prediction.", "The visit has no prediction."),
        openapi_extra=_body({"type": "array", "items": _BINARY}, "One subject's files"),
    )
    async def subject(request: Request, query: Annotated[ImageQuery, Query()]) -> Response:
        """One answer for all the files of a visit. There is none where withheld images could turn it."""
        return await answer(request, query, _subject)

    return router


def _body(file: dict[str, Any], what: str) -> dict[str, Any]:
    form = {"type": "object", "properties": {"file": file}, "required": ["file"]}
    content = {"multipart/form-data": {"schema": form}, "application/octet-stream": {"schema": _BINARY}}
    description = f"{what}, of any kind that audit-palette reads."
    return {"requestBody": {"required": True, "description": description, "content": content}}


def _responses(model: type[Record], given: str, withheld: str) -> dict[int | str, dict[str, Any]]:
    return problems(400, 401, 404, 408, 413, 415, 503) | {
        status: {"model": model, "description": meaning, "headers": _HEADERS}
        for status, meaning in ((200, given), (422, withheld))
    }


def _predict(query: ImageQuery, content_type: str | None, bench: Bench, body: bytes) -> Reply:
    answer, results = _of_file(query, content_type, bench, body, bench.predicted)
    return _reply(answer, answer.prediction is not None, results, query, bench.roster)


def _audit(query: ImageQuery, content_type: str | None, bench: Bench, body: bytes) -> Reply:
    answer, results = _of_file(query, content_type, bench, body, compared)
    return _reply(answer, answer.verdict != "unreadable", results, query, bench.roster)


def _subject(query: ImageQuery, content_type: str | None, bench: Bench, body: bytes) -> Reply:
    site, uploads = bench.site(query), unwrap(body, content_type, MAX_IMAGES)
    examinations = bench.examine(query.model, site, uploads, bench.predicted)
    results = [each.result for each in examinations]
    deciding = _deciding(results, bench.roster)
    answer = SubjectAnswer(
        **dict(combine(results, deciding)),
        threshold=deciding.stated_threshold,
        options=SiteOptions.of(site),
        images=[_image_answer(each, query.attention, query.pictures) for each in examinations],
    )
    return _reply(answer, answer.prediction is not None, results, query, bench.roster)


def _of_file(
    query: ImageQuery, content_type: str | None, bench: Bench, body: bytes, finish: Finish
) -> tuple[Answer, list[Result]]:
    examinations = bench.examine(query.model, bench.site(query), unwrap(body, content_type), finish)
    results, shown = (
        [each.result for each in examinations],
        max(examinations, key=lambda e: gravity(e.result)),
    )
    fields = dict(_image_answer(shown, query.attention, query.pictures))
    if shown.result.frame is not None:
        combined = combine(results, _deciding(results, bench.roster))
        frames = [_image_answer(each, query.attention, pictures=False) for each in examinations]
        fields |= {"frames": frames, "combined": combined}
        if combined.answered == len(results):
            fields |= combined.model_dump(include={"probability", "probabilities", "prediction"})
    return Answer(**fields), results


def _reply(
    answer: Record, is_given: bool, results: Sequence[Result], query: ImageQuery, roster: Roster
) -> Reply:
    headers = {"X-Model": quote(roster.by_digest(max(results, key=gravity).model_digest).name)}
    if mismatches := [result for result in results if result.verdict == "mismatch"]:
        headers["X-Palette-Mismatch"] = quote(max(mismatches, key=gravity).palette or "")
    content = answer.model_dump_json().encode()
    return Reply(content, 200 if is_given else 422, headers, results=results, site=query.site)


def gravity(result: Result) -> tuple[int, float]:
    """The worse verdict is the graver, and then the higher probability."""
    return get_args(Verdict).index(result.verdict), result.probability or 0.0


def _deciding(results: Sequence[Result], roster: Roster) -> Decision:
    """Where several models answered, their thresholds are averaged as their probabilities are."""
    answered = [result for result in results if result.prediction is not None] or results
    facts = [roster.by_digest(result.model_digest).model.metadata for result in answered]
    return replace(facts[0].decision, threshold=mean(each.threshold for each in facts))


def _image_answer(examination: Examination, attention: bool, pictures: bool) -> ImageAnswer:
    found = attention_of(examination) if attention else None
    return ImageAnswer(
        **dict(examination.result),
        attention=None if found is None else found.tolist(),
        pictures=_pictures(examination) if pictures and examination.frame else None,
    )


def attention_of(examination: Examination) -> np.ndarray | None:
    """In the model's own palette, which the guard always predicts in first."""
    return next((each.attention for each in examination.predictions.values()), None)


def _pictures(examination: Examination) -> Pictures:
    assert examination.repair and examination.frame and examination.model
    own = examination.model.metadata.recipe.palette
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
        repaired=None if (picture := examination.picture) is None else embedded(picture),
        model_palette=colour_bar(own),
        attention=None
        if levels is None or attention is None
        else embedded(attention_over_grey(levels, attention)),
    )
