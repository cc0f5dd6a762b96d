"""What the two ways of fitting, frozen and fine-tuned, are given and what they return."""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import torch

from ..models.networks import Network, build, native_size
from ..models.runtime import Device
from ..thermal.parallel import Progress
from .data import Frames
from .folds import Fold
from .run import Arrays, Run
from .settings import Settings

POSITIVE = 1
"""The positive class's output in the networks that we train."""

ATTENTION = "attention"
CHOSEN = "chosen"


@dataclass(frozen=True, eq=False)
class Job:
    """A study's data and settings. It can be sent to a cluster's workers."""

    settings: Settings
    frames: Frames
    folds: list[Fold]
    run: Run
    device: Device

    def size(self, arch: str) -> tuple[int, int]:
        return (self.settings.size,) * 2 if self.settings.size else native_size(arch)

    def network(self, arch: str) -> Network:
        """The same starting point for every palette and fold."""
        torch.manual_seed(self.settings.seed)
        return build(arch, self.settings.weights, self.settings.convention)

    def out_of_fold(self, by_fold: list[Arrays]) -> Arrays:
        """Join the folds' arrays into the frames' order.

        The keys are `ATTENTION`, `CHOSEN` (each fold's epoch or penalty), and `in_NAME` for the
        probabilities in each palette.
        """
        order = np.argsort(np.concatenate([fold.test for fold in self.folds]))
        joined = {key: np.concatenate([arrays[key] for arrays in by_fold]) for key in by_fold[0]}
        return {key: values if key == CHOSEN else values[order] for key, values in joined.items()}


@dataclass(frozen=True)
class Workers:
    """Where a study's pieces run, and who is told of it."""

    cluster: Executor | None
    progress: Progress
