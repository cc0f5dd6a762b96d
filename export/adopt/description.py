"""What the owner of a model must say of it, because its file cannot."""

import re
from dataclasses import dataclass

from ...models.convention import Channels, Layout, Output
from ...support.errors import PaletteAuditError

QUESTIONS = {
    "channels": "--channels rgb or bgr",
    "normalize": "--normalize imagenet, 0:1, -1:1, 0:255, caffe or MEAN/STD",
    "size": "--size ROWSxCOLUMNS, as in training",
    "layout": "--layout nchw or nhwc",
    "output": "--output logits or probabilities",
    "arch": "--arch with its torchvision or timm name",
}


@dataclass(frozen=True)
class Description:
    """Each field is the option of `export-palette` with the same name."""

    channels: Channels | None = None
    normalize: str | None = None
    size: tuple[int, int] | None = None
    layout: Layout | None = None
    output: Output | None = None
    output_name: str | None = None
    output_class: str | None = None
    arch: str | None = None
    transform_input: bool | None = None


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
