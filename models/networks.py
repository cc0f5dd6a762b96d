"""The networks, in torch. Only training and export import this."""

import io
import warnings
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import constants as hub
from torch import Tensor, nn

from ..support.errors import PaletteAuditError, brief
from .convention import Convention
from .weights import load_backbone

ARCHITECTURES = {
    "resnet50": "resnet50.tv_in1k",
    "mobilenetv2": "mobilenetv2_100.ra_in1k",
    "inceptionv3": "inception_v3.tv_in1k",
    "tinyvit": "tiny_vit_5m_224.dist_in22k_ft_in1k",
}
PRETRAINED, RANDOM = "imagenet", "random"
OPSET = 18
_LONGEST_WAIT = 86_400
"""Seconds for the hub to answer. Sites with a mirror set years, which overflows the timer of its client."""


class Network(nn.Module):
    """A classifier that takes the recipe's uint8 RGB and returns logits."""

    def __init__(self, core: Any, convention: Convention) -> None:
        super().__init__()
        self.core = core
        self.convention = convention
        self.mean = nn.Buffer(torch.tensor(convention.mean).view(3, 1, 1) * 255, persistent=False)
        self.std = nn.Buffer(torch.tensor(convention.std).view(3, 1, 1) * 255, persistent=False)

    def normalised(self, images: Tensor) -> Tensor:
        ordered = images.flip(1) if self.convention.channels == "bgr" else images
        return (ordered.float() - self.mean) / self.std

    def forward(self, images: Tensor) -> Tensor:
        return self.core(self.normalised(images))

    @property
    def has_linear_head(self) -> bool:
        return isinstance(self.core.get_classifier(), nn.Linear)

    @property
    def head(self) -> nn.Linear:
        if not self.has_linear_head:
            raise PaletteAuditError(
                "This network does not end in one linear layer. Train it without --frozen."
            )
        return self.core.get_classifier()

    def check_size(self, size: tuple[int, int]) -> None:
        try:
            with torch.no_grad():
                self.eval()(torch.zeros(1, 3, *size))
        except (RuntimeError, AssertionError) as error:
            raise PaletteAuditError(
                f"This network cannot take {size[0]}×{size[1]} pixels ({brief(error)}). Leave out --size."
            ) from error

    def has_pooled_head(self, size: tuple[int, int]) -> bool:
        """Whether average pooling and one linear layer are all that follows the last feature map."""
        with torch.no_grad():
            maps = self.eval().core.forward_features(torch.zeros(1, 3, *size, device=self.mean.device))
            if not self.has_linear_head or maps.ndim != 4 or maps.shape[1] != self.head.in_features:
                return False
            maps = torch.rand_like(maps)
            return torch.allclose(self.core.forward_head(maps, pre_logits=True), maps.mean((2, 3)), atol=1e-5)


def arch_name(arch: str) -> str:
    """Our spelling of one of `ARCHITECTURES`, however it was typed, or else a name that timm knows."""
    ours = arch.lower().replace("_", "").replace("-", "")
    if ours in ARCHITECTURES:
        return ours
    if not timm.is_model(arch):
        raise PaletteAuditError(
            f"There is no network {arch!r}. Use {', '.join(ARCHITECTURES)} or a timm name."
        )
    try:
        timm.get_pretrained_cfg(arch)
    except RuntimeError as error:
        raise PaletteAuditError(
            f"timm has no {arch!r} ({brief(error)}). Check the part after the dot."
        ) from error
    return arch


def timm_name(arch: str) -> str:
    return ARCHITECTURES.get(arch_name(arch), arch)


def native_size(arch: str) -> tuple[int, int]:
    config: Any = timm.get_pretrained_cfg(timm_name(arch))
    return config.input_size[1:]


def build(
    arch: str, weights: str = PRETRAINED, convention: Convention | None = None, classes: int = 2
) -> Network:
    """With a new head. `weights` is `imagenet`, `random` or a file's path."""
    name = timm_name(arch)
    hub.HF_HUB_ETAG_TIMEOUT = min(hub.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    try:
        core: Any = timm.create_model(name, pretrained=weights == PRETRAINED, num_classes=classes)
    except Exception as error:  # The hub's errors share no base class.
        raise PaletteAuditError(
            f"The weights of {name} could not be fetched ({brief(error)}). Go online, or give --weights FILE."
        ) from error
    usual = Convention(mean=core.pretrained_cfg["mean"], std=core.pretrained_cfg["std"])
    if weights not in (PRETRAINED, RANDOM):
        usual = load_backbone(core, Path(weights)) or usual
    return Network(core, convention or usual)


def to_onnx(core: nn.Module, size: tuple[int, int]) -> bytes:
    """A graph from normalised float `[N, 3, rows, columns]` to whatever `core` returns."""
    file: Any = io.BytesIO()
    with warnings.catch_warnings():
        # Tracing warns of every Python condition. The result is checked against torch instead.
        warnings.simplefilter("ignore")
        try:
            torch.onnx.export(
                core.eval(),
                (torch.zeros(2, 3, *size),),
                file,
                input_names=["input"],
                dynamic_axes={"input": {0: "N"}},
                opset_version=OPSET,
                dynamo=False,  # Some thirty times as fast, for the same graph.
            )
        except RuntimeError as error:
            raise PaletteAuditError(
                f"This network has no ONNX form ({brief(error)}). Use another."
            ) from error
    return file.getvalue()
