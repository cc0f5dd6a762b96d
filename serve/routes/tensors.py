"""The messages of the Open Inference Protocol, and the images in their JSON tensors."""

import base64
import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException

from ...audit.guard.result import Record
from ...thermal.readers import Source
from ..http.limits import MAX_IMAGES
from ..schema import SiteOptions, first_fault, if_set

MAX_VALUES = 3_000_000
"""The JSON parser keeps every other thread waiting, so one body must not take it long."""

InputName = Literal["image", "temperatures", "file"]
OutputName = Literal[
    "probabilities", "probability", "prediction", "attention", "verdict", "palette", "warning", "result"
]


class TensorMetadata(Record):
    name: str
    datatype: str
    shape: list[int]


INPUTS = (
    TensorMetadata(name="image", datatype="UINT8", shape=[-1, 3, -1, -1]),
    TensorMetadata(name="temperatures", datatype="FP32", shape=[-1, -1, -1]),
    TensorMetadata(name="file", datatype="BYTES", shape=[-1]),
)


class InputTensor(BaseModel):
    name: InputName
    datatype: Literal["UINT8", "FP32", "BYTES"]
    shape: list[Annotated[int, Field(gt=0, le=MAX_VALUES)]] = Field(min_length=1, max_length=4)
    data: list[Any] = Field(description="Row-major, flat or nested. For `file`, each file in base64.")

    def sources(self) -> list[Source]:
        """One for each image of the batch."""
        form = next(each for each in INPUTS if each.name == self.name)
        fits = len(self.shape) == len(form.shape) and all(
            wanted in (-1, size) for wanted, size in zip(form.shape, self.shape, strict=True)
        )
        if self.datatype != form.datatype or not fits:
            raise HTTPException(400, f"The input {self.name} must be {form.datatype} of shape {form.shape}.")
        if self.shape[0] > MAX_IMAGES:
            raise HTTPException(413, f"A batch may hold {MAX_IMAGES} images. Send fewer at a time.")
        if self.name == "file":
            return self._files()
        values = self._numbers()
        if self.name == "temperatures":
            return list(values)
        if not ((values >= 0) & (values <= 255) & (values == np.rint(values))).all():
            raise HTTPException(
                400, "The input image must hold whole numbers from 0 to 255, not normalised ones."
            )
        return list(values.astype(np.uint8).transpose(0, 2, 3, 1))

    def _files(self) -> list[Source]:
        self._check_count(len(self.data))
        try:
            return [base64.b64decode("".join(str.split(text)), validate=True) for text in self.data]
        except (TypeError, ValueError):
            raise HTTPException(400, "The input file must hold each file as a base64 string.") from None

    def _numbers(self) -> np.ndarray:
        try:
            values = np.array(self.data, dtype=float)
        except (TypeError, ValueError, OverflowError):
            raise HTTPException(
                400, f"The input {self.name} must hold numbers, in rows of one length."
            ) from None
        self._check_count(values.size)
        if values.ndim > 1 and list(values.shape) != self.shape:
            raise HTTPException(
                400, f"The data is nested as {list(values.shape)}. Nest it as its shape says."
            )
        return values.reshape(self.shape)

    def _check_count(self, count: int) -> None:
        if count != math.prod(self.shape):
            raise HTTPException(400, f"The shape {self.shape} does not fit the {count} values of the data.")


class RequestedOutput(BaseModel):
    name: OutputName


class InferRequest(BaseModel):
    id: str | None = None
    parameters: SiteOptions | None = None
    inputs: list[InputTensor] = Field(
        min_length=1, max_length=1, description="Any one of the model's inputs."
    )
    outputs: list[RequestedOutput] | None = Field(
        default=None, max_length=16, description="By default all but `attention`."
    )

    @classmethod
    def parse(cls, body: bytes) -> Self:
        if body.count(b",") + body.count(b"[") + body.count(b"{") > MAX_VALUES:
            raise HTTPException(
                413, f"A request may hold {MAX_VALUES:,} values. Send fewer images, or the input file."
            )
        try:
            return cls.model_validate_json(body)
        except ValidationError as error:
            fault = first_fault(error.errors(include_input=False))
            raise HTTPException(400, f"{fault} The model's metadata lists its tensors.") from None


class OutputTensor(TensorMetadata):
    data: list[float] | list[str]


class Summary(Record):
    """Of the gravest image in the batch."""

    verdict: str
    reasons: str = Field(description="Separated by commas.")
    palette: str
    warning: str
    palette_mismatch: bool = Field(description="Whether any image's verdict is `mismatch`.")


class InferResponse(Record):
    model_name: str
    id: str | None = if_set("The request's.")
    parameters: Summary
    outputs: list[OutputTensor]


class ModelMetadata(Record):
    name: str
    platform: str
    inputs: list[TensorMetadata] = Field(description="A request gives any one of them.")
    outputs: list[TensorMetadata]
    parameters: dict[str, str | bool | float] = Field(
        description="Its classes and, unless it is `auto`, its recipe."
    )


class ModelState(Record):
    name: str
    ready: bool


class ServerMetadata(Record):
    name: str
    version: str
    extensions: list[str]
    models: list[str] = Field(description="The names that a request may give. Not part of the protocol.")


class Liveness(Record):
    live: bool
