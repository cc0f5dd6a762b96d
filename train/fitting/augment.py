"""Copies of the training frames from simulated cameras, as the guard would hand them to the network."""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from ...audit.guard.simulation import Simulator
from ...support.parallel import Progress, in_order, quietly
from ...thermal.conditions import CONDITIONS
from ...thermal.profile.condition import Resolution, Specimen
from ...thermal.recipe import Levels

COPIES = 12
"""Of each frame. With half as many, a head learns too few of the ways in which cameras differ."""


def degraded_copies(
    specimens: Sequence[Specimen],
    simulator: Simulator,
    seed: int,
    executor: Executor,
    progress: Progress = quietly,
) -> list[list[Levels]]:
    """`COPIES` lists of frames. Each copy of a frame is in another condition."""
    resolution = Resolution.of([specimen.levels for specimen in specimens])
    masked = simulator.recipe.scaling.masked

    def copies_of(number: int) -> list[Levels]:
        specimen, rng = specimens[number], np.random.default_rng([seed, number])
        conditions = (CONDITIONS[index] for index in rng.permutation(len(CONDITIONS)))
        # Temperatures are never withheld here, and more than `COPIES` conditions give temperatures.
        copies = filter(None, (simulator.copy(specimen, condition, rng) for condition in conditions))
        return [resolution.mended(next(copies).levels, masked) for _ in range(COPIES)]

    by_frame = []
    for copies in in_order(executor, copies_of, range(len(specimens))):
        by_frame.append(copies)
        progress("Augmenting", len(by_frame), len(specimens))
    return [list(copy) for copy in zip(*by_frame, strict=True)]
