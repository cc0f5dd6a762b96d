"""How a network wants its input, and what its output means."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveFloat

from ..support.errors import PaletteAuditError

Channels = Literal["rgb", "bgr"]
Layout = Literal["nchw", "nhwc"]
Output = Literal["logits", "probabilities"]


class Convention(BaseModel):
    """The network is given (value / 255 - mean) / std, with both in the order of its own channels."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    channels: Channels = "rgb"
    layout: Layout = "nchw"
    output: Output = "logits"


_NAMED = {
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "0:1": ((0.0,) * 3, (1.0,) * 3),
    "-1:1": ((0.5,) * 3, (0.5,) * 3),
    "0:255": ((0.0,) * 3, (1 / 255,) * 3),
    "caffe": ((123.68 / 255, 116.779 / 255, 103.939 / 255), (1 / 255,) * 3),
}


def parse_input(channels: Channels, normalize: str) -> Convention:
    """`normalize` is a name, or `MEAN/STD` with one or three numbers each, for values of 0 to 1."""
    if named := _NAMED.get(normalize.lower()):
        mean, std = (values[::-1] if channels == "bgr" else values for values in named)
        return Convention.model_validate({"mean": mean, "std": std, "channels": channels})
    try:
        mean, std = ([float(n) for n in part.split(",")] for part in normalize.split("/"))
        fields = {"mean": mean * (3 // len(mean)), "std": std * (3 // len(std)), "channels": channels}
        return Convention.model_validate(fields)
    except ValueError:
        raise PaletteAuditError(
            f"{normalize!r} is not a normalisation. Give {', '.join(_NAMED)}, or MEAN/STD as in 0.5/0.25."
        ) from None
