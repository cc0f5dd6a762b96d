"""The resize filters by name. Two libraries' filters of one name differ by enough to change predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...support.errors import PaletteAuditError
from . import weights

Size = tuple[int, int]
"""Rows and columns."""

Pixels = NDArray[Any]
"""Values of 0 to 255: uint8, or float32 where the filter does not round them."""

Library = Literal["pillow", "opencv", "torch", "tensorflow"]


@dataclass(frozen=True)
class Filter:
    library: Library
    method: str
    resize: Callable[[NDArray[np.uint8], Size], Pixels]
    dtype: np.dtype = np.dtype(np.uint8)  # noqa: RUF009

    @property
    def name(self) -> str:
        return f"{self.library}-{self.method}"


def _pillow(method: str, resampling: Image.Resampling) -> Filter:
    def resize(picture: NDArray[np.uint8], size: Size) -> Pixels:
        return np.asarray(Image.fromarray(picture).resize((size[1], size[0]), resampling))

    return Filter("pillow", method, resize)


def _opencv(method: str, flag: int) -> Filter:
    def resize(picture: NDArray[np.uint8], size: Size) -> Pixels:
        return np.asarray(cv2.resize(picture, size[::-1], interpolation=flag), np.uint8)

    return Filter("opencv", method, resize)


def _unrounded(library: Library, method: str, taps: weights.Weights) -> Filter:
    return Filter(library, method, partial(weights.in_floats, taps), np.dtype(np.float32))


# Where two filters give the same pixels, a search names the earlier one.
FILTERS = {
    each.name: each
    for each in (
        _pillow("bilinear", Image.Resampling.BILINEAR),
        _pillow("nearest", Image.Resampling.NEAREST),
        _pillow("bicubic", Image.Resampling.BICUBIC),
        _pillow("lanczos", Image.Resampling.LANCZOS),
        _pillow("box", Image.Resampling.BOX),
        _pillow("hamming", Image.Resampling.HAMMING),
        _opencv("bilinear", cv2.INTER_LINEAR),
        _opencv("nearest", cv2.INTER_NEAREST),
        _opencv("bicubic", cv2.INTER_CUBIC),
        _opencv("lanczos", cv2.INTER_LANCZOS4),
        _opencv("area", cv2.INTER_AREA),
        _unrounded("tensorflow", "bilinear", weights.linear),
        Filter("tensorflow", "nearest", partial(weights.rounded, partial(weights.nearest, shift=0.5))),
        _unrounded("tensorflow", "bicubic", weights.tensorflow_cubic),
        _unrounded("tensorflow", "area", partial(weights.area, whole_pixels=False)),
        _unrounded("torch", "bilinear", weights.linear),
        Filter("torch", "nearest", partial(weights.rounded, partial(weights.nearest, shift=0))),
        _unrounded("torch", "bicubic", weights.torch_cubic),
        _unrounded("torch", "area", partial(weights.area, whole_pixels=True)),
        _unrounded("torch", "bilinear-antialias", weights.smooth_linear),
        _unrounded("torch", "bicubic-antialias", weights.smooth_cubic),
        Filter("torch", "bilinear-uint8", partial(weights.in_integers, weights.smooth_linear)),
        Filter("torch", "bicubic-uint8", partial(weights.in_integers, weights.smooth_cubic)),
        Filter("torch", "bilinear-rounded", partial(weights.rounded, weights.smooth_linear)),
    )
}
OURS = "pillow-bilinear"
"""The filter of the models that we train."""


def get_filter(name: str) -> Filter:
    key = name.strip().lower().replace("_", "-")
    if key not in FILTERS:
        alike = [known for known, each in FILTERS.items() if key in (each.method, each.library)]
        raise PaletteAuditError(
            f"{name!r} is not a resize filter. Give one of {', '.join(alike or FILTERS)}."
        )
    return FILTERS[key]
