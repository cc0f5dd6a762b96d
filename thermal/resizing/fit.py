"""How a picture of any shape is fitted to a network's input: stretched, cropped or padded."""

import re
from dataclasses import dataclass
from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from ...support.errors import PaletteAuditError
from .filters import Filter, Library, Pixels, Size

Kind = Literal["stretch", "crop", "trim", "letterbox", "pad"]

Rounding = Literal["torchvision", "pillow", "opencv", "tensorflow", "down"]
"""Whose way of rounding a length and an offset. One pixel's shift is enough to change a prediction."""

_LONGEST_SIDE = 8192
_NARROWEST = 16
"""Past this ratio of its sides, the whole of a picture would take far more memory than the part in use."""
_TEXT = re.compile(
    rf"(?:crop:(?P<rows>\d+)(?:[x×](?P<columns>\d+))?|(?:letterbox|pad)(?::(?P<fill>\d+))?|stretch|trim)"
    rf"(?:,(?P<rounding>{'|'.join(get_args(Rounding))}))?"
)


@dataclass(frozen=True)
class Window:
    """A part of a picture. It may reach past the edges."""

    size: Size
    corner: tuple[int, int] = (0, 0)

    def of(self, picture: NDArray, fill: int) -> NDArray:
        if self == Window(picture.shape[:2]):
            return picture
        spans = list(zip(self.corner, self.size, picture.shape, strict=False))
        inside = picture[tuple(slice(max(start, 0), start + length) for start, length, _ in spans)]
        beyond = [(max(-start, 0), max(start + length - whole, 0)) for start, length, whole in spans]
        return np.pad(inside, beyond + [(0, 0)] * (picture.ndim - 2), constant_values=fill)


@dataclass(frozen=True)
class Placement:
    """A fit, worked out for one shape of picture: take a window, resize it, and take a window of that."""

    taken: Window
    resized: Size
    kept: Window
    fill: int = 0

    def apply(self, picture: NDArray[np.uint8], resize: Filter) -> Pixels:
        return self.kept.of(resize.resize(self.taken.of(picture, self.fill), self.resized), self.fill)

    def in_input(self, shape: Size, axis: int, shares: NDArray) -> NDArray:
        """Where points of the picture land in the input. Both are given as shares of their whole axis."""
        in_window = (shares * shape[axis] - self.taken.corner[axis]) / self.taken.size[axis]
        return (in_window * self.resized[axis] - self.kept.corner[axis]) / self.kept.size[axis]


class Fit(BaseModel):
    """`crop` and `letterbox` resize first. `trim` and `pad` first give the picture the input's shape."""

    model_config = ConfigDict(frozen=True)

    kind: Kind = "stretch"
    sides: tuple[int, ...] = ()
    """Before a crop: the length of the shorter side, or rows and columns to stretch to."""
    fill: int = Field(default=0, ge=0, le=255)
    """The grey of the padding."""
    rounding: Rounding | None = None
    """None for the one that is usual with the filter's library."""

    @model_validator(mode="after")
    def _a_crop_has_sides(self) -> Self:
        counts = (1, 2) if self.kind == "crop" else (0,)
        if len(self.sides) not in counts or not all(0 < side <= _LONGEST_SIDE for side in self.sides):
            raise ValueError("a crop, and no other fit, has one or two sides")
        return self

    @classmethod
    def parse(cls, text: str) -> Self:
        """From the text of `--fit`, which `str` gives back."""
        try:
            if not (found := _TEXT.fullmatch(text.strip().lower())):
                raise ValueError(text)
            sides = [side for side in found.group("rows", "columns") if side]
            fields = {"sides": sides, "fill": found["fill"] or 0, "rounding": found["rounding"]}
            return cls.model_validate({"kind": re.split("[:,]", found[0])[0], **fields})
        except ValueError:
            raise PaletteAuditError(
                f"{text!r} is not a fit. Give stretch, crop:SIDE, trim, letterbox[:GREY] or pad[:GREY], "
                "as in crop:256 or letterbox:114."
            ) from None

    def __str__(self) -> str:
        value = "x".join(map(str, self.sides)) or self.fill
        return self.kind + (f":{value}" if value else "") + (f",{self.rounding}" if self.rounding else "")

    def placement(self, shape: Size, size: Size, library: Library) -> Placement:
        """For a picture of `shape` and an input of `size`."""
        kind, rounding = self.kind, self.rounding or self._usual_rounding(library)
        if max(shape) > _NARROWEST * min(shape) and len(self.sides) < 2:
            kind = {"crop": "trim", "pad": "letterbox"}.get(kind, kind)
        if kind in ("trim", "pad"):
            rows, columns = shape[1] * size[0] // size[1], shape[0] * size[1] // size[0]
            choose = min if kind == "trim" else max
            taken = (max(choose(shape[0], rows), 1), max(choose(shape[1], columns), 1))
            return Placement(_centred(taken, shape, rounding), size, Window(size), self.fill)
        if kind == "stretch":
            return Placement(Window(shape), size, Window(size))
        if len(self.sides) == 2:
            exact = self.sides
        elif kind == "crop":
            exact = _scaled(shape, min(shape), max(self.sides), rounding)
        else:
            longer = int(shape[1] * size[0] > shape[0] * size[1])
            exact = _scaled(shape, shape[longer], size[longer], rounding)
        rows, columns = (max(round(n) if rounding in ("pillow", "opencv") else int(n), 1) for n in exact)
        # TensorFlow centres the length that it had before rounding.
        within = exact if rounding == "tensorflow" and kind == "letterbox" else (rows, columns)
        return Placement(Window(shape), (rows, columns), _centred(size, within, rounding), self.fill)

    def _usual_rounding(self, library: Library) -> Rounding:
        if self.kind in ("trim", "pad"):
            return "down"
        if library in ("pillow", "torch"):
            return "torchvision" if self.kind == "crop" else "pillow"
        return library


def _scaled(shape: Size, before: int, after: int, rounding: Rounding) -> tuple[float, ...]:
    """The order of the arithmetic decides whether a length falls just short of a whole number."""
    if rounding == "torchvision":
        return tuple(after * side / before for side in shape)
    if rounding == "tensorflow":
        return tuple(float(np.float32(side) / (np.float32(before) / np.float32(after))) for side in shape)
    return tuple(side * (after / before) for side in shape)


def _centred(size: Size, within: tuple[float, ...], rounding: Rounding) -> Window:
    halves = ((whole - part) / 2 for whole, part in zip(within, size, strict=True))
    top, left = (round(half) if rounding in ("torchvision", "pillow") else int(half) for half in halves)
    return Window(size, (top, left))
