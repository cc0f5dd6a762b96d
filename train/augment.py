"""Copies of the training frames that have been through what sites do to pictures."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np

from ..thermal.palettes import get_palette
from ..thermal.parallel import Progress, in_order, quietly
from ..thermal.recipe import Levels, Recipe, Scaling
from ..thermal.repair import Repairer
from ..thermal.simulate import Drawing
from ..thermal.site import Site

_SITE_PALETTES = ("flir_iron", "flir_rainbow", "flir_rainbow_hc", "jet", "white_hot")


def degraded_copies(
    frames: Sequence[Levels], scaling: Scaling, seed: int, executor: Executor, progress: Progress = quietly
) -> list[Levels]:
    """Each frame as the guard would get it back from a resampled JPEG of it in a camera's palette."""
    copies = []
    for copy in in_order(executor, partial(_degraded, scaling, seed), enumerate(frames)):
        copies.append(copy)
        progress("Augmenting", len(copies), len(frames))
    return copies


def _degraded(scaling: Scaling, seed: int, numbered: tuple[int, Levels]) -> Levels:
    number, levels = numbered
    rng = np.random.default_rng([seed, number])
    palette = get_palette(str(rng.choice(_SITE_PALETTES)))
    drawing = Drawing(palette, quality=int(rng.integers(60, 96)), blur=rng.uniform(1, 2.5))
    repairer = Repairer(Recipe(palette=palette, scaling=scaling), site=Site(palette, scaling.range))
    repaired = repairer.of_picture(drawing(levels, scaling.masked)).levels
    # What the guard withholds never reaches a model, so there is nothing to learn from it.
    return levels if repaired is None else repaired
