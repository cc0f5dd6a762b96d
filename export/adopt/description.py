"""What the owner of a model must say of it, because its file cannot."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ...models.convention import Channels, Layout, Output
from ...support.errors import PaletteAuditError

_QUESTIONS = {
    "resize": "--resize with its filter, as in pillow-bilinear",
    "channels": "--channels rgb or bgr",
    "normalize": "--normalize imagenet, 0:1, -1:1, 0:255, caffe or MEAN/STD",
    "size": "--size ROWSxCOLUMNS, as in training",
    "layout": "--layout nchw or nhwc",
    "output": "--output logits or probabilities",
    "arch": "--arch with its torchvision or timm name",
}
_SEARCHED = ("resize", "channels", "normalize")


@dataclass(frozen=True)
class Description:
    """What the owner says of a model. Each field is the option of `export-palette` with the same name.

    Args:
        channels: `rgb` or `bgr`, the order that the network takes.
        normalize: `imagenet`, `0:1`, `-1:1`, `0:255`, `caffe`, or `MEAN/STD` for values of 0 to 1.
        size: Rows and columns of its input, where the graph does not fix them.
        layout: `nchw` or `nhwc`, where the graph does not show it.
        output: `logits` or `probabilities`, where the graph does not show it.
        output_name: Which of several outputs gives the class.
        output_class: The class that a single output is high for.
        arch: The torchvision or timm name of a state dict's network.
        transform_input: torchvision's setting for InceptionV3 and GoogLeNet, which a state dict lacks.
        resize: The filter that its pictures were resized with, as in `opencv-bilinear`.
        fit: `stretch`, `crop:SIDE`, `trim`, `letterbox[:GREY]` or `pad[:GREY]`.

    Example:
        >>> Description("rgb", "imagenet", resize="pillow-bilinear", fit="crop:256").fit
        'crop:256'
    """

    channels: Channels | None = None
    normalize: str | None = None
    size: tuple[int, int] | None = None
    layout: Layout | None = None
    output: Output | None = None
    output_name: str | None = None
    output_class: str | None = None
    arch: str | None = None
    transform_input: bool | None = None
    resize: str | None = None
    fit: str | None = None


def parse_size(text: str) -> tuple[int, int]:
    """`SIDE` or `ROWSxCOLUMNS`."""
    sides = [int(side) for side in re.findall(r"\d+", text)]
    if not re.fullmatch(r"\d+([x×,]\d+)?", text.strip().lower()) or not all(8 <= n <= 4096 for n in sides):
        raise PaletteAuditError(f"{text!r} is not a size. Give SIDE or ROWSxCOLUMNS, each from 8 to 4096.")
    return sides[0], sides[-1]


def ask(file: object, questions: list[str]) -> None:
    """All at once, so that one more try is enough."""
    if questions:
        raise PaletteAuditError(f"{file} does not tell all that is needed. Give {'; '.join(questions)}.")


def questions_for(known: Mapping[str, object], searching: bool) -> list[str]:
    """For what is not `known`, less what a search finds by itself."""
    missing = [name for name, value in known.items() if not value and not (searching and name in _SEARCHED)]
    questions = [_QUESTIONS[name] for name in missing]
    if findable := [f"--{name}" for name in missing if name in _SEARCHED]:
        questions.append(f"or, in place of {', '.join(findable)}, its own probabilities as --expect")
    return questions
