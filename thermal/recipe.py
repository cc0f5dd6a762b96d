"""The recipe: how temperatures become a model's input. Training, export, audit and serving all use it."""

import math
from typing import Literal, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, model_validator

from ..support.errors import PaletteAuditError
from .background import background_mask
from .fill import fill
from .palettes.tables import Palette
from .resizing.filters import FILTERS, OURS, Pixels, Size
from .resizing.fit import Fit, Placement

Levels = NDArray[np.uint8]
"""Positions along a palette, `[rows, columns]`."""

Rgb = NDArray[np.uint8]
"""A picture, `[rows, columns, 3]`."""

Range = tuple[float, float]
Span = Range | Literal["own"]
"""What a model's frames are scaled over: a range in °C, or each frame's own."""

Colour = tuple[int, int, int]

_NOMINAL_SPAN = (20.0, 36.0)
"""In °C. It stands in for a shared span that no one has stated, when cameras are simulated."""


class Scaling(BaseModel):
    """How temperatures become levels."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")

    range: Range | None = None
    """The °C at the palette's two ends, or None for each image's own minimum and maximum."""
    background: float | None = None
    """The value that stands for a masked background, which then has level 0 to itself."""
    as_drawn: bool = False
    """Whether the training pictures shared one span, so that a picture's levels are kept as it drew them."""

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.range and not self.range[0] < self.range[1]:
            raise ValueError("the range must rise")
        return self

    @property
    def masked(self) -> bool:
        return self.background is not None

    @property
    def fixed(self) -> Range | None:
        """The span of every frame, if they share one. Only a `range` is known to be the true one."""
        return self.range or (_NOMINAL_SPAN if self.as_drawn else None)

    @property
    def lacks_degrees(self) -> bool:
        """Whether the frames share a span that is not known, so that no other can be brought to it."""
        return self.as_drawn and not self.range

    def levels(self, celsius: NDArray[np.floating]) -> Levels:
        """Scale one frame."""
        return self.apply(celsius)[0]

    def apply(self, celsius: NDArray[np.floating]) -> tuple[Levels, Range]:
        """One frame's levels, and the °C at their two ends."""
        subject = None if self.background is None else ~background_mask(celsius, self.background)
        if subject is None and np.isnan(celsius.min()):
            celsius = fill(celsius, np.isnan(celsius))
        inside = celsius if subject is None or self.fixed else celsius[subject]
        span = self.fixed or ((float(inside.min()), float(inside.max())) if inside.size else (0.0, 0.0))
        return scale(celsius, subject, span), span


class Recipe(BaseModel):
    """Scaling, palette, size and resizing: all that stands between temperatures and the network."""

    model_config = ConfigDict(frozen=True)

    palette: Palette
    scaling: Scaling = Scaling()
    size: Size = (224, 224)
    """Rows and columns of the network's input."""
    resize: str = OURS
    """The name of the filter."""
    fit: Fit = Fit()
    backdrop: Colour | None = None
    """The colour of a masked background, where it is not the palette's cold end."""

    @model_validator(mode="after")
    def _can_resize(self) -> Self:
        if self.resize not in FILTERS:
            raise ValueError("the resize filter is unknown")
        return self

    @property
    def dtype(self) -> np.dtype:
        """That of the network's input: float32 where the filter does not round, and else uint8."""
        return FILTERS[self.resize].dtype

    def tensor(self, levels: Levels, palette: Palette | None = None) -> Pixels:
        """The network's input, `[3, rows, columns]`: painted in our palette or another, then resized."""
        palette = palette or self.palette
        if self.backdrop and palette == self.palette:
            return self.as_is(self.picture(levels))
        if palette.raw[::3] == palette.raw[1::3] == palette.raw[2::3]:  # One channel is half the work.
            return np.stack([self._resized(cv2.LUT(levels, palette.colours[:, 0]))] * 3)
        return self.as_is(paint(levels, palette))

    def picture(self, levels: Levels) -> Rgb:
        """The levels at their own size, as the model's training pictures were painted."""
        painted = paint(levels, self.palette)
        if self.backdrop:
            painted[levels == 0] = self.backdrop
        return painted

    def as_is(self, picture: Rgb) -> Pixels:
        """The network's input from a picture that is only resized."""
        return self._resized(picture).transpose(2, 0, 1)

    def placement(self, shape: Size) -> Placement:
        """Where a picture of that shape lies in the network's input."""
        return self.fit.placement(shape, self.size, FILTERS[self.resize].library)

    def _resized(self, picture: NDArray) -> Pixels:
        return self.placement(picture.shape[:2]).apply(picture, FILTERS[self.resize])


def scale(values: NDArray[np.number], subject: NDArray[np.bool_] | None, span: Range) -> Levels:
    """Spread `span` over the levels. Scaling levels again changes nothing.

    With a `subject`, the rest of the frame gets level 0 and the subject spans 1 to 255.
    """
    first = 0 if subject is None else 1
    # Equal bins, the top one closed, as matplotlib has them.
    position = values.astype(np.float32) - np.float32(span[0])
    position *= np.float32((256 - first) / ((span[1] - span[0]) or 1.0))
    if subject is not None:
        position = np.where(subject, position, np.float32(0))
    levels = np.clip(position, 0, 255 - first, out=position).astype(np.uint8)
    return levels if subject is None else levels + subject


def paint(levels: Levels, palette: Palette) -> Rgb:
    """The picture of `levels` at their own size."""
    return np.asarray(cv2.applyColorMap(levels, palette.colours[:, None]), np.uint8)


def parse_span(text: str) -> Span:
    """`LO:HI` in °C, or `own`."""
    return "own" if text.strip().lower() == "own" else parse_range(text)


def parse_range(text: str) -> Range:
    """`LO:HI` in °C."""
    try:
        low, high = (float(part) for part in text.replace(",", ".").split(":"))
    except ValueError:
        low = high = math.nan
    if not -273.15 <= low < high <= 5000 or high - low < 0.01:
        raise PaletteAuditError(f"{text!r} is not a range. Give LO:HI in °C with LO below HI, as in 20:36.")
    return low, high
