"""One image's result: the same object from the audit, the gate, the server and the Python API."""

from html import escape
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from ...models.decision import Answer, Probabilities
from .reasons import Reason

Verdict = Literal["ok", "mismatch", "unknown", "unreadable"]
"""From the mildest to the gravest."""
Bounds = tuple[float, float]


class Record(BaseModel):
    """Every field is always written, as null where it has no value, and never as NaN."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, json_schema_serialization_defaults_required=True
    )


class Celsius(Record):
    min: float
    mean: float
    max: float

    @classmethod
    def of(cls, celsius: NDArray[np.float32]) -> Self:
        values = celsius[~np.isnan(celsius)] if np.isnan(celsius.min()) else celsius
        low, mean, high = (round(float(v), 4) for v in (values.min(), values.mean(), values.max()))
        return cls(min=low, mean=mean, max=high)


class Result(Record):
    """What the guard made of one image."""

    path: str = Field(description="As given, or the upload's name.")
    frame: int | None = Field(default=None, description="The index in a sequence.")
    source: Literal["temperatures", "rendering"] | None = Field(
        default=None, description="Null if unreadable."
    )
    verdict: Verdict
    reasons: list[Reason] = []
    warning: str | None = Field(default=None, description="For a person, with the remedy. Null for ok.")
    notes: list[str] = Field(default=[], description="How the file was read, where that is unusual.")
    palette: str | None = Field(default=None, description="The palette that the picture shows.")
    candidates: list[str] = Field(default=[], description="The palettes that fit about equally well.")
    unrecovered: float | None = Field(
        default=None, description="The share of pixels whose level was guessed."
    )
    shape: tuple[int, int] | None = Field(default=None, description="Rows and columns.")
    celsius: Celsius | None = None
    probability: float | None = Field(default=None, description="Of the positive classes, after any repair.")
    probabilities: Probabilities | None = Field(default=None, description="Of each class.")
    prediction: str | None = None
    could_be: dict[str, Bounds] | None = Field(
        default=None, description="Where it is withheld as too near another answer: each class's bounds."
    )
    probability_as_received: float | None = Field(
        default=None, description="Audit only: the picture untouched."
    )
    prediction_as_received: str | None = None
    threshold: float | None = Field(default=None, description="Null over two classes: the likeliest wins.")
    model_digest: str | None = Field(default=None, description="SHA-256 of the model file.")
    by_palette: dict[str, float] | None = Field(default=None, description="Audit only: re-rendered in each.")
    prediction_by_palette: dict[str, str] | None = None

    @property
    def answer(self) -> Answer:
        return Answer(self.probability, self.prediction)

    def _repr_html_(self) -> str:
        fields = self.model_dump(exclude_none=True, exclude_defaults=True, exclude={"model_digest"})
        rows = (
            f'<tr><th>{name}</th><td style="text-align:left">{escape(_plain(value))}</td></tr>'
            for name, value in fields.items()
        )
        return f"<table>{''.join(rows)}</table>"


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_plain(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_plain, value))
    return f"{value:.3f}" if isinstance(value, float) else str(value)
