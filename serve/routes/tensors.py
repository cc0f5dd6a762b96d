"""The messages of the Open Inference Protocol, and the images in their tensors, as JSON or binary."""

import base64
import math
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException

from ...audit.guard.result import Record
from ...thermal.readers import Source
from ..http.limits import MAX_IMAGES
from ..schema import SiteQuery, first_fault, if_set

JSON_LENGTH = "Inference-Header-Content-Length"
"""The header that says where a message's JSON ends and its binary tensors begin."""
_DTYPES = {"UINT8": "u1", "FP32": "<f4"}
_PREFIX = 4
"""The bytes of the length that comes before each element of a binary BYTES tensor."""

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


class _Strict(BaseModel):
    # A misspelt or misplaced option must not be passed over.
    model_config = ConfigDict(extra="forbid")


class TensorParameters(_Strict):
    binary_data_size: int | None = Field(default=None, ge=0, description="The bytes that follow the JSON.")


class InputTensor(_Strict):
    name: InputName
    datatype: Literal["UINT8", "FP32", "BYTES"]
    shape: list[Annotated[int, Field(gt=0, le=MAX_VALUES)]] = Field(min_length=1, max_length=4)
    parameters: TensorParameters | None = None
    data: list[Any] | None = Field(
        default=None, description="Row-major, flat or nested. For `file`, each file in base64."
    )

    def sources(self, binary: bytes) -> list[Source]:
        """One for each image of the batch. `binary` is what follows the request's JSON."""
        size = self.parameters and self.parameters.binary_data_size
        if (size or 0) != len(binary) or (self.data is None) == (size is None):
            raise HTTPException(
                400,
                "Give the input either data, or a binary_data_size of all that follows the JSON.",
            )
        form = next(each for each in INPUTS if each.name == self.name)
        fits = len(self.shape) == len(form.shape) and all(
            wanted in (-1, size) for wanted, size in zip(form.shape, self.shape, strict=True)
        )
        if self.datatype != form.datatype or not fits:
            raise HTTPException(400, f"The input {self.name} must be {form.datatype} of shape {form.shape}.")
        if self.shape[0] > MAX_IMAGES:
            raise HTTPException(413, f"A batch may hold {MAX_IMAGES} images. Send fewer at a time.")
        if self.name == "file":
            return self._binary_files(binary) if self.data is None else self._files(self.data)
        values = self._binary_numbers(binary) if self.data is None else self._numbers()
        if self.name == "temperatures":
            return list(values)
        if values.dtype != np.uint8 and not (values == np.rint(values).clip(0, 255)).all():
            raise HTTPException(
                400, "The input image must hold whole numbers from 0 to 255, not normalised ones."
            )
        return list(values.astype(np.uint8).transpose(0, 2, 3, 1))

    def _binary_files(self, binary: bytes) -> list[Source]:
        files, start = [], 0
        for _ in range(self.shape[0]):
            end = start + _PREFIX + int.from_bytes(binary[start : start + _PREFIX], "little")
            file, start = binary[start + _PREFIX : end], end
            # A tensor that was made for JSON means the same in binary. No file that we read is base64 itself.
            with suppress(ValueError):
                file = base64.b64decode(file, validate=True)
            files.append(file)
        if start != len(binary):
            raise HTTPException(400, f"The binary data is not {self.shape[0]} files, each after its length.")
        return files

    def _binary_numbers(self, binary: bytes) -> np.ndarray:
        dtype = np.dtype(_DTYPES[self.datatype])
        self._check_count(len(binary) / dtype.itemsize)
        return np.frombuffer(binary, dtype).reshape(self.shape).copy()

    def _files(self, data: list[Any]) -> list[Source]:
        self._check_count(len(data))
        try:
            return [base64.b64decode("".join(str.split(text)), validate=True) for text in data]
        except TypeError, ValueError:
            raise HTTPException(400, "The input file must hold each file as a base64 string.") from None

    def _numbers(self) -> np.ndarray:
        try:
            values = np.array(self.data, dtype=float)
        except TypeError, ValueError, OverflowError:
            raise HTTPException(
                400, f"The input {self.name} must hold numbers, in rows of one length."
            ) from None
        self._check_count(values.size)
        if values.ndim > 1 and list(values.shape) != self.shape:
            raise HTTPException(
                400, f"The data is nested as {list(values.shape)}. Nest it as its shape says."
            )
        return values.reshape(self.shape)

    def _check_count(self, count: float) -> None:
        if count != math.prod(self.shape):
            raise HTTPException(
                400, f"The shape {self.shape} does not fit the {count:.12g} values of the data."
            )


class OutputParameters(_Strict):
    binary_data: bool | None = None


class RequestedOutput(_Strict):
    name: OutputName
    parameters: OutputParameters | None = None


class InferParameters(SiteQuery):
    binary_data_output: bool = Field(default=False, description="For outputs that do not say so themselves.")
    priority: int | None = Field(default=None, description="Triton's client may send it. It has no effect.")
    timeout: int | None = Field(default=None, description="Triton's client may send it. It has no effect.")


class InferRequest(_Strict):
    id: str | None = None
    model_name: str | None = Field(default=None, description="KServe's client sends it. The path's counts.")
    parameters: InferParameters | None = None
    inputs: list[InputTensor] = Field(
        min_length=1, max_length=1, description="Any one of the model's inputs."
    )
    outputs: list[RequestedOutput] | None = Field(
        default=None, max_length=16, description="By default all but `attention`."
    )

    def wants_binary(self, name: str) -> bool:
        own = (output.parameters for output in self.outputs or () if output.name == name)
        said = next((each.binary_data for each in own if each and each.binary_data is not None), None)
        return bool(self.parameters and self.parameters.binary_data_output) if said is None else said

    @classmethod
    def parse(cls, body: bytes) -> Self:
        if body.count(b",") + body.count(b"[") + body.count(b"{") > MAX_VALUES:
            raise HTTPException(
                413, f"A request may hold {MAX_VALUES:,} values. Send fewer images, or binary tensors."
            )
        try:
            return cls.model_validate_json(body)
        except ValidationError as error:
            fault = first_fault(error.errors(include_input=False))
            raise HTTPException(
                400, f"{fault} The model's metadata lists its tensors, and /docs the parameters."
            ) from None


class OutputTensor(TensorMetadata):
    data: list[float] | list[str] | None = if_set("Row-major and flat.")
    parameters: TensorParameters | None = if_set("In place of `data`, for a binary tensor.")

    def as_binary(self) -> tuple[Self, bytes]:
        """What is left of it in the JSON, and what follows that."""
        if self.datatype == "BYTES":
            texts = [str(each).encode() for each in self.data or ()]
            binary = b"".join(len(text).to_bytes(_PREFIX, "little") + text for text in texts)
        else:
            binary = np.array(self.data, _DTYPES[self.datatype]).tobytes()
        size = TensorParameters(binary_data_size=len(binary))
        return self.model_copy(update={"data": None, "parameters": size}), binary


class Summary(Record):
    """Of the gravest image in the batch."""

    verdict: str
    reasons: str = Field(description="Separated by commas.")
    palette: str
    warning: str
    palette_mismatch: bool = Field(description="Whether any image's verdict is `mismatch`.")


class InferResponse(Record):
    model_name: str
    model_version: str
    id: str | None = if_set("The request's.")
    parameters: Summary
    outputs: list[OutputTensor]


class ModelMetadata(Record):
    name: str
    versions: list[str]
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
