"""Grad-CAM of a torch network."""

import math
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from .networks import Network

_SIDE = 28


def weighted_maps(maps: NDArray[np.floating], weights: NDArray[np.floating]) -> NDArray[np.float32]:
    """Grad-CAM for a pooled linear head, where it equals the feature maps weighted by one class's row."""
    return np.maximum(np.einsum("nchw,c->nhw", maps.astype(np.float32), weights.astype(np.float32)), 0)


class _Tapped(nn.Module):
    """The network with its last feature map passing through a layer that can be hooked."""

    def __init__(self, core: Any) -> None:
        super().__init__()
        self.core, self.tap = core, nn.Identity()

    def forward(self, images: Tensor) -> Tensor:
        return self.core.forward_head(self.tap(self.core.forward_features(images)))


def by_gradients(network: Network, images: Tensor, positive: int) -> NDArray[np.float32]:
    """For any other head, by pytorch-grad-cam."""
    from pytorch_grad_cam import GradCAM
    from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

    tapped, core = _Tapped(network.core).eval(), network.core
    prefix = getattr(core, "num_prefix_tokens", None)

    def as_maps(features: Tensor) -> Tensor:
        if features.ndim == 3:
            side = math.isqrt(features.shape[1] - (prefix or 0))
            features = features[:, -side * side :].unflatten(1, (side, side))
        elif features.shape[1] == core.num_features:
            return features
        return features.permute(0, 3, 1, 2)

    # A class token ignores the last block's patches, so a ViT is tapped before that block's attention.
    layer = getattr(core.blocks[-1], "norm1", tapped.tap) if prefix else tapped.tap
    targets: Any = [ClassifierOutputTarget(positive)] * len(images)
    cam = GradCAM(tapped, [layer], reshape_transform=as_maps)
    try:
        with torch.enable_grad():
            maps = cam(network.normalised(images), targets)
    finally:
        cam.activations_and_grads.release()
    return np.stack(
        [cv2.resize(each, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) for each in maps], dtype=np.float32
    )
