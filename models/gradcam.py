"""Grad-CAM of a torch network."""

import math
from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from .networks import Network

_SIDE = 28


def weighted_maps(maps: NDArray[np.floating], weights: NDArray[np.floating]) -> NDArray[np.float32]:
    """Grad-CAM for a pooled linear head, where it equals the feature maps weighted by one class's row.

    `weights` has such a row for each image.
    """
    return np.maximum(np.einsum("nchw,nc->nhw", maps.astype(np.float32), weights.astype(np.float32)), 0)


class _Tapped(nn.Module):
    """The network with its last feature map passing through a layer that can be hooked."""

    def __init__(self, core: Any, whole: bool) -> None:
        super().__init__()
        self.core, self.whole, self.tap = core, whole, nn.Identity()

    def forward(self, images: Tensor) -> Tensor:
        # Unless an earlier layer is hooked, the backward pass need go no further than the head.
        with torch.set_grad_enabled(self.whole):
            features = self.core.forward_features(images)
        return self.core.forward_head(self.tap(features.requires_grad_().clone()))


def by_gradients(network: Network, images: Tensor, classes: Iterable[int]) -> NDArray[np.float32]:
    """For any other head, by pytorch-grad-cam. Each image has one of `classes`."""
    from pytorch_grad_cam import GradCAM
    from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

    core = network.core
    prefix = getattr(core, "num_prefix_tokens", 0)
    # A class token ignores the last block's patches, so a ViT is tapped before that block's attention.
    inner = getattr(core.blocks[-1], "norm1", None) if prefix else None
    tapped = _Tapped(core, whole=inner is not None).eval()

    def as_maps(features: Tensor) -> Tensor:
        if features.ndim == 3:
            side = math.isqrt(features.shape[1] - prefix)
            features = features[:, -side * side :].unflatten(1, (side, side))
        elif features.shape[1] == core.num_features:
            return features
        return features.permute(0, 3, 1, 2)

    targets: Any = [ClassifierOutputTarget(int(number)) for number in classes]
    cam = GradCAM(tapped, [inner or tapped.tap], reshape_transform=as_maps)
    try:
        with torch.enable_grad():
            maps = cam(network.normalised(images), targets)
    finally:
        cam.activations_and_grads.release()
    return np.stack(
        [cv2.resize(each, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) for each in maps], dtype=np.float32
    )
