"""The Open Inference Protocol over REST, as KServe and Triton speak it."""

import base64
from dataclasses import replace
from functools import partial
from importlib import metadata
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from starlette.exceptions import HTTPException

from ...audit.guard.examine import Examination
from ...audit.guard.result import Result
from ...thermal.palettes.tables import Palette
from ...thermal.phantoms import phantoms
from ...thermal.recipe import Scaling
from ...thermal.simulate import Drawing
from ..http.uploads import Upload
from ..roster import AUTO, Roster
from ..schema import SiteQuery, problems
from ..service import Service
from ..work.bench import Bench, Reply
from .images import attention_of, gravity
from .tensors import (
    INPUTS,
    JSON_LENGTH,
    InferRequest,
    InferResponse,
    ModelMetadata,
    ModelState,
    OutputName,
    OutputTensor,
    ServerMetadata,
    Summary,
    TensorMetadata,
)

_VERSION = "1"
"""The only one. A model's digest says which file it is."""
_OUTPUTS = {
    "probabilities": ("FP32", [-1, -1]),
    "probability": ("FP32", [-1]),
    "prediction": ("BYTES", [-1]),
    "attention": ("FP32", [-1, -1, -1]),
    **dict.fromkeys(("verdict", "palette", "warning", "result"), ("BYTES", [-1])),
}
_PREDICTED = {"probabilities", "probability", "prediction", "attention"}
_JsonLength = Annotated[
    int | None,
    Header(alias=JSON_LENGTH, ge=0, description="With binary tensors: the bytes of JSON before them."),
]


def _suggesting(value: str) -> Any:
    """A part of the path that /docs fills in."""
    return Path(openapi_examples={value: {"value": value}})


def inference_routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["Open Inference Protocol"])

    @router.get("/v2", responses=problems(401))
    async def server_metadata() -> ServerMetadata:
        names = [AUTO] * service.roster.can_pick + [served.name for served in service.roster.models]
        return ServerMetadata(
            name="palette-audit",
            version=metadata.version("palette-audit"),
            extensions=["binary_tensor_data"],
            models=names,
        )

    versioned = APIRouter(
        prefix="/v2/models/{name}/versions/{version}",
        dependencies=[Depends(_check_version)],
        generate_unique_id_function=lambda route: f"{route.name}_of_version",
    )
    for each in (APIRouter(prefix="/v2/models/{name}"), versioned):
        _add_model_routes(each, service)
        router.include_router(each)
    return router


async def _check_version(version: Annotated[str, _suggesting(_VERSION)]) -> None:
    if version != _VERSION:
        raise HTTPException(404, f"There is no version {version!r}. Each model has only version {_VERSION}.")


def _add_model_routes(router: APIRouter, service: Service) -> None:
    first = service.roster.models[0]

    @router.get("", responses=problems(400, 401, 404))
    async def model_metadata(name: Annotated[str, _suggesting(first.name)]) -> ModelMetadata:
        """`auto` stands for whichever model was trained on a picture's palette."""
        return _metadata(name, service.roster.named(name))

    @router.get("/ready", responses=problems(400, 401, 404))
    async def model_ready(name: Annotated[str, _suggesting(first.name)]) -> ModelState:
        service.roster.named(name)
        return ModelState(name=name, ready=True)

    @router.post(
        "/infer",
        response_model=InferResponse,
        responses=problems(400, 401, 404, 408, 413, 415, 422, 503),
        openapi_extra=_body(first.model.metadata.recipe.palette),
    )
    async def infer(
        name: Annotated[str, _suggesting(first.name)],
        request: Request,
        query: Annotated[SiteQuery, Query()],
        json_length: _JsonLength = None,
    ) -> Response:
        """A tensor has no null, so a request for a prediction that is withheld fails as a whole.

        Ask only for `result`, `verdict`, `palette` or `warning` to get an answer for every image.
        """
        service.roster.named(name)
        return await service.handle(request, partial(_infer, name, query, json_length))


def _body(palette: Palette) -> dict[str, Any]:
    """Its example is a generated scene, and asks for outputs that any model gives for it."""
    picture = Drawing(palette).encoded(Scaling().levels(phantoms(1, seed=7, views=1)[0].celsius), False)
    tensor = {"name": "file", "datatype": "BYTES", "shape": [1], "data": [base64.b64encode(picture).decode()]}
    content = {
        "schema": {"$ref": f"#/components/schemas/{InferRequest.__name__}"},
        "example": {"outputs": [{"name": "verdict"}, {"name": "result"}], "inputs": [tensor]},
    }
    return {"requestBody": {"required": True, "content": {"application/json": content}}}


def _metadata(name: str, roster: Roster) -> ModelMetadata:
    model = roster.models[0].model
    facts, attends = model.metadata, all(served.model.has_attention for served in roster.models)
    parameters: dict[str, str | bool | float] = {
        **{f"class_{number}": each for number, each in enumerate(facts.classes)},
        **{f"positive_{number}": each for number, each in enumerate(facts.decision.positives)},
        "positive": facts.decision.positive,
    }
    if name != AUTO:
        parameters |= {
            "palette": facts.recipe.palette.name,
            "digest": model.digest,
            "synthetic": facts.synthetic,
        }
        if threshold := facts.decision.stated_threshold:
            parameters["threshold"] = threshold
    known = _OUTPUTS | {"probabilities": ("FP32", [-1, len(facts.classes)])}
    outputs = [
        TensorMetadata(name=output, datatype=datatype, shape=shape)
        for output, (datatype, shape) in known.items()
        if output != "attention" or attends
    ]
    return ModelMetadata(
        name=name,
        versions=[_VERSION],
        platform="onnx_onnxv1",
        inputs=list(INPUTS),
        outputs=outputs,
        parameters=parameters,
    )


def _infer(name: str, query: SiteQuery, json_length: int | None, bench: Bench, body: bytes) -> Reply:
    request = InferRequest.parse(body[:json_length])
    given = request.parameters.model_dump(exclude_none=True) if request.parameters else {}
    options, (tensor,) = query.model_copy(update=given), request.inputs
    sources = tensor.sources(b"" if json_length is None else body[json_length:])
    uploads = [Upload(f"{tensor.name}[{number}]", source) for number, source in enumerate(sources)]
    examinations = bench.examine(name, bench.site(options), uploads, bench.predicted)
    results = [each.result for each in examinations]
    try:
        outputs = _outputs(request, examinations, bench.roster.named(name))
    except HTTPException as error:
        reply = Reply.refusing(error)
    else:
        response = InferResponse(
            model_name=name,
            model_version=_VERSION,
            id=request.id,
            parameters=_summary(results),
            outputs=outputs,
        )
        # Triton's client asks for binary outputs unbidden, and then gives its caller bytes in place of text.
        reply = _encoded(response, [tensor.data is None and request.wants_binary(o.name) for o in outputs])
    return replace(reply, results=results, site=options.site)


def _outputs(request: InferRequest, examinations: list[Examination], roster: Roster) -> list[OutputTensor]:
    results = [each.result for each in examinations]
    if later := next((result for result in results if result.frame), None):
        raise HTTPException(400, f"{later.path} is a sequence of frames. Send it to /predict.")
    wanted: list[OutputName] = [output.name for output in request.outputs or ()]
    wanted = wanted or [output for output in get_args(OutputName) if output != "attention"]
    withheld = next((result for result in results if result.probability is None), None)
    if withheld and _PREDICTED.intersection(wanted):
        raise HTTPException(422, f"{withheld.path} is {withheld.verdict}. {withheld.warning}")
    return [_output(output, examinations, roster) for output in wanted]


def _encoded(response: InferResponse, binary: list[bool]) -> Reply:
    """`binary` says of each output whether it follows the JSON."""
    if not any(binary):
        return Reply(response.model_dump_json().encode())
    parts = [
        each.as_binary() if wanted else (each, b"")
        for each, wanted in zip(response.outputs, binary, strict=True)
    ]
    start = response.model_copy(update={"outputs": [left for left, _ in parts]}).model_dump_json().encode()
    content = b"".join([start, *(tail for _, tail in parts)])
    return Reply(content, headers={JSON_LENGTH: str(len(start))}, media_type="application/octet-stream")


def _summary(results: list[Result]) -> Summary:
    gravest = max(results, key=gravity)
    return Summary(
        verdict=gravest.verdict,
        reasons=",".join(gravest.reasons),
        palette=gravest.palette or "",
        warning=gravest.warning or "",
        palette_mismatch=any(result.verdict == "mismatch" for result in results),
    )


def _output(name: OutputName, examinations: list[Examination], roster: Roster) -> OutputTensor:
    results, shape = [each.result for each in examinations], [len(examinations)]
    match name:
        case "probabilities":
            classes = roster.models[0].model.metadata.classes
            shape += [len(classes)]
            data = [
                result.probabilities[each] for result in results if result.probabilities for each in classes
            ]
        case "attention":
            maps = [found for found in map(attention_of, examinations) if found is not None]
            if len(maps) < len(results) or len({each.shape for each in maps}) > 1:
                raise HTTPException(
                    400, "There is no attention of one size. Name a model that has attention."
                )
            shape += maps[0].shape
            data = [value for each in maps for value in each.ravel().tolist()]
        case "probability":
            data = [result.probability for result in results if result.probability is not None]
        case "result":
            data = [result.model_dump_json() for result in results]
        case _:
            data = [str(getattr(result, name) or "") for result in results]
    return OutputTensor(name=name, datatype=_OUTPUTS[name][0], shape=shape, data=data)
