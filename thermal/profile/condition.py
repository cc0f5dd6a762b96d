"""An image's condition, as numbers: its size, its detail, and what a picture of it has lost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from ..recipe import Levels, Range, Recipe, Rgb
from ..resizing.filters import Pixels
from ..sensor import resampled
from .detail import Detail
from .outline import Edges, edges_of

_SIZE_TOLERANCE = 1.1
"""A ratio of sides. Sensors this alike, such as 320×240 and 336×256, show a network the same detail."""


class Wear(NamedTuple):
    """What repair knows that a picture has lost. Temperatures have lost nothing.

    Shares are given as their roots, since the first pixels that are lost do the most harm.
    """

    lossy: float = 0.0
    """1 for a picture that was compressed or resampled."""
    misfit: float = 0.0
    """The logarithm of one more than its colours' mean distance from the palette, in RGB units."""
    hidden: float = 0.0
    """The root of the share that was filled in."""
    flat: float = 0.0
    """The root of the share whose colour stands for many levels."""
    overlaid: float = 0.0
    narrowed: float = 0.0
    """The logarithm of the factor by which its levels had to be stretched."""
    equalised: float = 0.0

    def and_then(self, later: Wear) -> Wear:
        return Wear(*map(max, self, later, strict=True))


@dataclass(frozen=True, eq=False)
class Specimen:
    """A frame as the recipe scales it, with what is known of how it was recorded."""

    levels: Levels
    span: Range | None = None
    """The °C at the two ends of the levels, where the file gave temperatures."""
    wear: Wear = Wear()  # noqa: RUF009 - a named tuple cannot change
    picture: Rgb | None = None
    """What the network is given in place of the painted levels, for a model that was trained on pictures."""

    def turned(self, quarters: int) -> Self:
        """Anticlockwise."""
        levels = np.ascontiguousarray(np.rot90(self.levels, quarters))
        return replace(self, levels=levels, picture=turned(self.picture, quarters))


def turned(picture: Rgb | None, quarters: int) -> Rgb | None:
    return None if picture is None else np.ascontiguousarray(np.rot90(picture, quarters))


@dataclass(frozen=True, eq=False)
class Measured:
    """A specimen at the training frames' resolution, and its condition."""

    levels: Levels
    resolution: float
    """The logarithm of its own side over the training frames' usual one."""
    resized: int
    """1 if it was finer than the training frames, -1 if it was coarser, and else 0."""
    aspect: float
    """The logarithm of its height over its width."""
    detail: Detail
    edges: Edges
    wear: Wear
    degrees: float | None
    """The kelvins of one level, where they are known."""
    picture: Rgb | None = None
    """The specimen's, unless its resolution had to be mended."""

    def tensor(self, recipe: Recipe) -> Pixels:
        return recipe.tensor(self.levels) if self.picture is None else recipe.as_is(self.picture)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of what the network is given, before it is resized."""
        return (self.levels if self.picture is None else self.picture).shape[:2]

    @property
    def facts(self) -> dict[str, float]:
        """What is known beyond doubt, to hold against the range of the training frames."""
        known = {"resized": self.resized, "aspect": self.aspect, **self.wear._asdict()}
        return known | (
            {"kelvins of grain": self.detail.grain + np.log(self.degrees)} if self.degrees else {}
        )

    @property
    def severities(self) -> dict[str, float]:
        """Each grows as an image gets worse, to hold against the worst that was calibrated."""
        return {
            "coarseness": -self.resolution,
            "graininess": self.detail.grain - self.detail.contrast,
            "softness": self.detail.contrast - self.detail.edges,
            "misfit": self.wear.misfit,
            "hidden": self.wear.hidden,
            "narrowed": self.wear.narrowed,
        }

    @property
    def vector(self) -> NDArray[np.float64]:
        """All of it, for the calibration's linear models. A stored calibration depends on this order."""
        coarser = min(self.resolution, 0) * (self.resized < 0)
        size = [min(self.resolution, 1), coarser, self.resized > 0, self.resized < 0, self.aspect]
        return np.array([*size, *self.wear, self.detail.contrast, *self.detail.octaves.ravel()], dtype=float)


class Resolution(BaseModel):
    """That of the training frames. A frame's side is the root of its number of pixels."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    least: float
    usual: float
    most: float

    @classmethod
    def of(cls, frames: Sequence[Levels]) -> Self:
        least, usual, most = np.quantile([levels.size**0.5 for levels in frames], [0.005, 0.5, 0.995])
        return cls(least=least / _SIZE_TOLERANCE, usual=usual, most=most * _SIZE_TOLERANCE)

    def mended(self, levels: Levels, masked: bool) -> Levels:
        """A finer frame averaged down to the usual size, or a coarser one enlarged with a smooth outline."""
        side = levels.size**0.5
        if self.least <= side <= self.most:
            return levels
        values = np.where(levels >= masked, levels, np.float32(np.nan))
        values = resampled(values, self.usual / side, cv2.INTER_AREA if side > self.most else cv2.INTER_CUBIC)
        return np.nan_to_num(np.rint(values).clip(masked, 255)).astype(np.uint8)

    def measure(self, specimen: Specimen, masked: bool) -> Measured:
        (rows, columns), span = specimen.levels.shape, specimen.span
        side, levels = (rows * columns) ** 0.5, self.mended(specimen.levels, masked)
        return Measured(
            levels=levels,
            resolution=float(np.log(side / self.usual)),
            resized=(side > self.most) - (side < self.least),
            aspect=float(np.log(rows / columns)),
            detail=Detail.of(levels, masked),
            edges=edges_of(levels),
            wear=specimen.wear,
            degrees=span and (span[1] - span[0]) / 255,
            picture=specimen.picture if levels is specimen.levels else None,
        )
