"""What an owner's code does to a picture before the network, and the ways that a search tries."""

from dataclasses import dataclass, replace
from itertools import product
from typing import get_args

from ...models.convention import Channels, parse_input
from ...support.errors import PaletteAuditError
from ...thermal.resizing.filters import FILTERS, Filter, Size, get_filter
from ...thermal.resizing.fit import Fit, Rounding
from ..graph.core import Core
from .description import Description

_NORMALISATIONS: list[tuple[Channels, str]] = [
    *product(get_args(Channels), ("imagenet", "0:1", "-1:1", "0:255", "caffe")),
    # OpenCV reads BGR, and code that forgets it applies each channel's numbers to another.
    ("bgr", "0.485,0.456,0.406/0.229,0.224,0.225"),
    ("rgb", f"{103.939 / 255:.8f},{116.779 / 255:.8f},{123.68 / 255:.8f}/{1 / 255:.10f}"),
    # CLIP's.
    ("rgb", "0.48145466,0.4578275,0.40821073/0.26862954,0.26130258,0.27577711"),
]
_COMMON_FILTERS = ("pillow-bilinear", "pillow-nearest", "pillow-bicubic", "opencv-bilinear")
_CROP_SHARES = (0.875, 1.0, 0.9, 0.95)
"""Of the shorter side, as timm gives them."""
_CROP_BORDERS = (32, 8, 12, 16)
"""In pixels, as in torchvision's sides of 256 and 232 for an input of 224."""
_FILLS = (0, 114, 128, 255)
"""Black, YOLO's grey, the middle grey and white."""


@dataclass(frozen=True)
class Geometry:
    resize: Filter
    fit: Fit


@dataclass(frozen=True)
class Colours:
    channels: Channels
    normalize: str
    shown: bool = False
    """Whether it takes the picture in a radiometric file, and not its temperatures."""

    def given_to(self, core: Core) -> Core:
        fields = parse_input(self.channels, self.normalize).model_dump(include={"mean", "std", "channels"})
        return replace(core, convention=core.convention.model_copy(update=fields))


@dataclass(frozen=True)
class Pipeline:
    geometry: Geometry
    colours: Colours
    swapped: bool = False
    """Whether its classes are in the other order than was said."""

    def given_to(self, core: Core) -> Core:
        return replace(self.colours.given_to(core), pixels=self.geometry.resize.dtype)

    def __str__(self) -> str:
        """As the options that give it."""
        geometry, colours = self.geometry, self.colours
        return (
            f"--resize {geometry.resize.name} --fit {geometry.fit} "
            f"--channels {colours.channels} --normalize {colours.normalize}"
        )


def likeliest_pipeline(said: Description, core: Core) -> Pipeline:
    """The one that was said, where all of it was. The fit is a stretch unless said."""
    return Pipeline(geometries(said, core)[0], colourings(said, core, [False])[0])


def geometries(said: Description, core: Core, common: bool = False) -> list[Geometry]:
    """Those that fit what was said, the likeliest first. With `common`, only a few of every kind."""
    names = [said.resize] if said.resize else _COMMON_FILTERS if common else FILTERS
    filters = [each for each in map(get_filter, names) if not (core.takes_bytes and each.dtype.kind == "f")]
    if not filters:
        raise PaletteAuditError(f"The graph takes uint8, and {said.resize} gives floats. Check --resize.")
    fits = [_checked(Fit.parse(said.fit), core.size)] if said.fit else _fits(core.size, common)
    roundings = [] if common else get_args(Rounding)
    open_to_rounding = [fit for fit in fits if not fit.rounding and fit.kind != "stretch"]
    fits += [fit.model_copy(update={"rounding": each}) for fit, each in product(open_to_rounding, roundings)]
    return [Geometry(resize, fit) for fit, resize in product(fits, filters)]


def colourings(said: Description, core: Core, shown: list[bool]) -> list[Colours]:
    """Those that fit what was said and what the graph takes, the likeliest first."""
    order = said.channels or ("rgb" if core.channels == 1 else None)
    normalize = said.normalize or ("0:255" if core.takes_bytes else None)
    pairs: list[tuple[Channels, str]] = [
        (c, normalize or n) for c, n in _NORMALISATIONS if order in (None, c)
    ]
    return [Colours(*pair, each) for each in shown for pair in dict.fromkeys(pairs)]


def _fits(size: Size, common: bool) -> list[Fit]:
    side, most = max(size), 2 if common else None
    crops = [int(side / share) for share in _CROP_SHARES[:most]]
    fits = [Fit(), *(Fit(kind="letterbox", fill=fill) for fill in _FILLS[:most])]
    fits += [Fit(kind="crop", sides=(int(size[0] / _CROP_SHARES[0]), int(size[1] / _CROP_SHARES[0])))]
    if not common:
        crops += [round(side / _CROP_SHARES[0]), *(side + border for border in _CROP_BORDERS)]
    fits += [Fit(kind="crop", sides=(each,)) for each in dict.fromkeys(crops)]
    return fits if common else [*fits, Fit(kind="trim"), *(Fit(kind="pad", fill=fill) for fill in _FILLS)]


def _checked(fit: Fit, size: Size) -> Fit:
    if fit.sides and min(fit.sides) < min(size):
        raise PaletteAuditError(
            f"--fit {fit} is smaller than the input of {size[0]}×{size[1]}. "
            "Give the side that a picture is resized to before the crop."
        )
    return fit
