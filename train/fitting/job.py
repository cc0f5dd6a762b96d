"""What the two ways of fitting, frozen and fine-tuned, are given and what they return."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

from ...models.decision import Answers, Decision
from ...models.networks import Network, build, native_size
from ...models.runtime import Device
from ...support.parallel import Progress, staged
from ...thermal.recipe import Levels, Recipe, Scaling
from ..folds import Fold, Indices
from ..run import Arrays, Run
from ..settings import Settings, View
from .threshold import threshold_for

ATTENTION, CHOSEN, DEVICE, THRESHOLD = "attention", "chosen", "device", "threshold"


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All that fitting needs of the data. It holds no names, so that it can go to a cluster's workers."""

    copies: list[list[Levels]]
    """The frames, then under `--augment` each degraded copy of them."""
    labels: Indices
    """The number of each frame's class."""
    scaling: Scaling

    def tensors(self, view: View, size: tuple[int, int], indices: Indices) -> NDArray[np.uint8]:
        """The network's input, `[N, 3, rows, columns]`."""
        recipe = Recipe(palette=view.palette, scaling=self.scaling, size=size)
        return np.stack([recipe.tensor(self.copies[view.copy][index]) for index in indices])

    def only(self, indices: Indices) -> Self:
        return type(self)(
            [[copy[n] for n in indices] for copy in self.copies], self.labels[indices], self.scaling
        )

    @property
    def everyone(self) -> Indices:
        return np.arange(len(self.labels))


@dataclass(frozen=True, eq=False)
class Job:
    """A study's data and settings. It can be sent to a cluster's workers."""

    settings: Settings
    frames: TrainingSet
    folds: list[Fold]
    run: Run
    device: Device
    decision: Decision
    """With the usual threshold."""

    @property
    def truth(self) -> NDArray[np.bool_]:
        """Which frames are of a positive class."""
        return self.decision.is_positive[self.frames.labels]

    def threshold(self, indices: Indices, probabilities: NDArray[np.floating]) -> float:
        """That which `--sensitivity` asks for, from a model's probabilities for unseen frames."""
        if self.settings.sensitivity is None:
            return self.decision.threshold
        return threshold_for(
            self.settings.sensitivity, self.truth[indices], self.decision.probability(probabilities)
        )

    def answers(self, results: Arrays, view: View) -> Answers:
        """Out of fold, each at the threshold that its fold's validation subjects chose."""
        return self.decision.answers(results[view.key], results[THRESHOLD])

    def size(self, arch: str) -> tuple[int, int]:
        return (self.settings.size, self.settings.size) if self.settings.size else native_size(arch)

    def network(self, arch: str) -> Network:
        """The same starting point for every palette and fold."""
        torch.manual_seed(self.settings.seed)
        return build(arch, self.settings.weights, self.settings.convention, len(self.decision.classes))

    def out_of_fold(self, by_fold: list[Arrays]) -> Arrays:
        """Join the folds' arrays.

        `ATTENTION`, `THRESHOLD` and each view's `key`, for the probabilities of every class, come in the
        frames' order. `CHOSEN` (the epoch or the penalty) and `DEVICE` have one value a fold.
        """
        order = np.argsort(np.concatenate([fold.test for fold in self.folds]))
        joined = {key: np.concatenate([arrays[key] for arrays in by_fold]) for key in by_fold[0]}
        return {key: values if key in (CHOSEN, DEVICE) else values[order] for key, values in joined.items()}


@dataclass(frozen=True)
class Execution:
    """Where a study's pieces run, and who is told of it."""

    cluster: Executor | None
    progress: Progress

    def on(self, topic: str) -> Execution:
        return Execution(self.cluster, staged(self.progress, topic))
