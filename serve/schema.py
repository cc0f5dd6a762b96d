"""What the server's own routes take and give."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field

from ..audit.guard.result import Record, Result
from ..audit.guard.subjects import Combined
from ..thermal.site import Site

_Option = Annotated[str | None, Field(max_length=64)]


def if_set(description: str) -> Any:
    """A field that is left out, and not written as null, where it has no value."""
    return Field(default=None, description=description, exclude_if=lambda value: value is None)


class SiteOptions(BaseModel):
    """Each overrides the server's option of that name. An empty one sets it aside."""

    site_palette: _Option = Field(default=None, description="The name of the site's palette.")
    site_range: _Option = Field(default=None, description="LO:HI, the °C that its pictures are drawn over.")
    units: _Option = Field(
        default=None, description="The unit of files that do not state one: C, F, K, or as in 0.01K or 0.1C."
    )
    shape: _Option = Field(default=None, description="ROWSxCOLUMNS, for logs that hold one frame a line.")

    @classmethod
    def of(cls, site: Site) -> Self:
        return cls.model_construct(
            site_palette=site.palette and site.palette.name,
            site_range=site.range and "{:g}:{:g}".format(*site.range),
            units=site.units and site.units.name,
            shape=site.shape and "{}x{}".format(*site.shape),
        )


class SiteQuery(SiteOptions):
    # A misspelt option must not be passed over.
    model_config = ConfigDict(extra="forbid")

    site: str | None = Field(
        default=None,
        pattern=r"^[\w.-]{0,32}$",
        description="A short name of the site, which becomes the label `site` in /metrics.",
    )


class ImageQuery(SiteQuery):
    model: str | None = Field(
        default=None, description="By default the one trained on the picture's palette."
    )
    attention: bool = Field(default=False, description="Add the attention map.")
    pictures: bool = Field(default=False, description="Add small pictures of each step.")


class Pictures(Record):
    """PNG thumbnails as data URIs. Each is null where there is nothing to show."""

    received: str | None = Field(description="The file's picture, or else its temperatures in grey.")
    received_palette: str | None = Field(
        description="The bar of the palette that it shows, cold at the left."
    )
    repaired: str | None = Field(description="As the model's recipe renders it.")
    model_palette: str | None = Field(description="The bar of the model's palette.")
    attention: str | None = Field(description="The attention map over the image in grey.")


class ImageAnswer(Result):
    """One image's result, with what else was asked for."""

    attention: list[list[float]] | None = if_set(
        "Grad-CAM for the likeliest positive class, 0 to 1, as rows of a coarse grid over the repaired image."
    )
    pictures: Pictures | None = if_set("Small pictures of each step.")


class Answer(ImageAnswer):
    """The result of a file's image.

    For a sequence it is that of the gravest frame. Where all frames have a prediction, `probability`,
    `probabilities` and `prediction` are those of them all together.
    """

    frames: list[ImageAnswer] | None = if_set("For a sequence, every frame's result.")
    combined: Combined | None = if_set("For a sequence, the answer that /subject would give.")


class SubjectAnswer(Combined):
    """One answer for all the images of a visit."""

    threshold: float | None
    options: SiteOptions = Field(description="The site options that were in force.")
    images: list[ImageAnswer] = Field(description="The result of each file, or of each of its frames.")


class Problem(Record):
    error: str = Field(description="The cause, then the remedy.")


class Health(Record):
    ready: bool


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's OpenAPI `responses`."""
    meanings = {
        400: "The request is malformed, or must name a model.",
        401: "The bearer token is missing or wrong.",
        404: "There is no such model.",
        408: "The body did not arrive in time.",
        413: "The body is too large, holds too many images, or takes too long to work on.",
        415: "The body is compressed.",
        422: "A prediction was asked for, and is withheld.",
        503: "The server is busy. Send the request again after `Retry-After` seconds.",
    }
    # With a 4XX, FastAPI adds no 422 of its own, whose shape we never send.
    listed = {status: meanings[status] for status in statuses} | {"4XX": "Any other refusal."}
    return {status: {"model": Problem, "description": meaning} for status, meaning in listed.items()}


def first_fault(errors: Sequence[Mapping[str, Any]]) -> str:
    """One line from pydantic's list, without the values that were sent."""
    place = ".".join(map(str, errors[0]["loc"])) or "body"
    return f"{place}: {errors[0]['msg']}."
