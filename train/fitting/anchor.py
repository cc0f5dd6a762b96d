"""What keeps a pretrained network's features while fine-tuning makes it invariant to cameras.

Left free on a few hundred frames, a network trades those features for the grain of its training camera.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ...export.calibration.linear import spread_of
from ...models.networks import Network
from ..folds import Indices
from .heads import USUAL_PRIOR, HeadFitter

GENTLER = 0.1
"""Of the learning rate. The head starts out fitted, and the other layers have only a little way to go."""
LEAST_EPOCHS = 8
"""Validation is on clean frames, so it cannot see the invariance that these first epochs bring."""


@dataclass(frozen=True, eq=False)
class Anchor:
    """The pretrained features of the clean frames, which frames and their copies are both drawn toward."""

    features: Tensor
    """`[views, frames, features]`"""
    spread: Tensor

    @classmethod
    @torch.no_grad()
    def drop(cls, network: Network, batches: Iterable[Tensor], labels: Indices, views: int) -> Self:
        """Also gives the network the invariant head of `--frozen`, at the usual penalty.

        `batches` hold every frame in each of the views, and then in each of the copies.
        """
        with features_in(network.eval()) as seen:
            for batch in batches:
                network(batch)
        features = torch.cat(seen).unflatten(0, (-1, len(labels)))
        clean, copies = np.split(features.cpu().numpy(), [views])
        fitter = HeadFitter(clean, labels, np.arange(len(labels)), copies)
        fitter.fit(USUAL_PRIOR / clean.shape[2]).give_to(network)
        return cls(features[:views], torch.tensor(spread_of(np.concatenate(clean)), device=features.device))

    def distance(self, features: Tensor, views: Tensor, frames: Tensor) -> Tensor:
        """The mean square, in standard scores. A copy is held to the first view, which it is a copy of."""
        targets = self.features[views * (views < len(self.features)), frames]
        return ((features.float() - targets) / self.spread).square().mean()


@contextmanager
def features_in(network: Network) -> Iterator[list[Tensor]]:
    """A list that gains what the head is given, at each run of the network."""
    seen: list[Tensor] = []
    with network.head.register_forward_pre_hook(lambda _, given: seen.append(given[0])):
        yield seen
