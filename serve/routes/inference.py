"""The Open Inference Protocol over REST, as KServe and Triton speak it."""

from importlib import metadata
from typing import get_args

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException

from ...audit.guard.examine import Examination
from ...audit.guard.result import Result, Verdict
from ..roster import AUTO, Roster
from ..schema import SiteOptions, problems
from ..service import Service, check_amount
from .images import attention_of
from .tensors import (
    INPUTS,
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

_OUTPUTS = {
    "probabilities": ("FP32", [-1, 2]),
    "probability": ("FP32", [-1]),
    "prediction": ("BYTES", [-1]),
    "attention": ("FP32", [-1, -1, -1]),
    **dict.fromkeys(("verdict", "palette", "warning", "result"), ("BYTES", [-1])),
}
_PREDICTED = {"probabilities", "probability", "prediction", "attention"}
_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {"schema": {"$ref": f"#/components/schemas/{InferRequest.__name__}"}}
        },
    }
}


def inference_routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["Open Inference Protocol"])

    @router.get("/v2", responses=problems(401))
    async def server_metadata() -> ServerMetadata:
        names = [AUTO] * service.roster.can_pick + [served.name for served in service.roster.models]
        return ServerMetadata(
            name="palette-audit", version=metadata.version("palette-audit"), extensions=[], models=names
        )

    @router.get("/v2/models/{name}", responses=problems(400, 401, 404))
    async def model_metadata(name: str) -> ModelMetadata:
        """`auto` stands for whichever model was trained on a picture's palette."""
        return _metadata(name, service.roster.named(name))

    @router.get("/v2/models/{name}/ready", responses=problems(400, 401, 404))
    async def model_ready(name: str) -> ModelState:
        service.roster.named(name)
        return ModelState(name=name, ready=True)

    @router.post(
        "/v2/models/{name}/infer",
        response_model=InferResponse,
        responses=problems(400, 401, 404, 408, 413, 415, 422, 503),
        openapi_extra=_BODY,
    )
    async def infer(name: str, request: Request) -> Response:
        """A tensor has no null, so a request for a prediction that is withheld fails as a whole.

        Ask only for `result`, `verdict`, `palette` or `warning` to get an answer for every image.
        """
        roster = service.roster.named(name)
        if "inference-header-content-length" in request.headers:
            raise HTTPException(
                400, "This server takes JSON tensors only. Pass binary_data=False to set_data_from_numpy()."
            )
        content = await service.handle(
            request, lambda body: _infer(service, roster, name, InferRequest.parse(body)).model_dump_json()
        )
        return Response(content, media_type="application/json")

    return router


def _metadata(name: str, roster: Roster) -> ModelMetadata:
    model = roster.models[0].model
    facts, attends = model.metadata, all(served.model.has_attention for served in roster.models)
    parameters: dict[str, str | bool | float] = {
        "class_0": facts.classes[0],
        "class_1": facts.classes[1],
        "positive": facts.positive,
    }
    if name != AUTO:
        parameters |= {
            "palette": facts.recipe.palette.name,
            "threshold": facts.threshold,
            "digest": model.digest,
            "synthetic": facts.synthetic,
        }
    outputs = [
        TensorMetadata(name=output, datatype=datatype, shape=shape)
        for output, (datatype, shape) in _OUTPUTS.items()
        if output != "attention" or attends
    ]
    return ModelMetadata(
        name=name, platform="onnxruntime_onnx", inputs=list(INPUTS), outputs=outputs, parameters=parameters
    )


def _infer(service: Service, roster: Roster, name: str, request: InferRequest) -> InferResponse:
    (tensor,) = request.inputs
    site, sources = service.site(request.parameters or SiteOptions()), tensor.sources()
    if tensor.name == "file" and len(sources) > 1:
        check_amount(sources, site)
    examinations = []
    for number, source in enumerate(sources):
        first, *more = service.examine(roster, site, source, f"{tensor.name}[{number}]", service.predicted)
        if more:
            raise HTTPException(400, f"{first.result.path} is a sequence of frames. Send it to /predict.")
        examinations.append(first)

    results = [each.result for each in examinations]
    wanted: list[OutputName] = [output.name for output in request.outputs or ()]
    wanted = wanted or [output for output in get_args(OutputName) if output != "attention"]
    withheld = next((result for result in results if result.probability is None), None)
    if withheld and _PREDICTED.intersection(wanted):
        raise HTTPException(422, f"{withheld.path} is {withheld.verdict}. {withheld.warning}")
    outputs = [_output(output, examinations, roster) for output in wanted]
    return InferResponse(model_name=name, id=request.id, parameters=_summary(results), outputs=outputs)


def _summary(results: list[Result]) -> Summary:
    gravest = max(results, key=lambda result: get_args(Verdict).index(result.verdict))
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
            facts = roster.models[0].model.metadata
            shape += [2]
            positive = [result.probability for result in results if result.probability is not None]
            data = [p if each == facts.positive else 1 - p for p in positive for each in facts.classes]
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
