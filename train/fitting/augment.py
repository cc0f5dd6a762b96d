"""Copies of the training frames that have been through what sites do to pictures."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from ...audit.guard.repairer import Repairer
from ...support.parallel import Progress, in_order, quietly
from ...thermal.fill import fill
from ...thermal.palettes.tables import get_palette
from ...thermal.recipe import Levels, Recipe, Scaling, scale
from ...thermal.repair.invert import invert
from ...thermal.simulate import Drawing
from ...thermal.site import Site

COPIES = 3

_SITE_PALETTES = ("flir_iron", "flir_rainbow", "flir_rainbow_hc", "jet", "white_hot")


def degraded_copies(
    frames: Sequence[Levels], scaling: Scaling, seed: int, executor: Executor, progress: Progress = quietly
) -> list[list[Levels]]:
    """`COPIES` lists like `frames`, each frame recovered from a resampled JPEG in some camera's palette."""
    by_frame = []
    for copies in in_order(executor, partial(_copies, scaling, seed), enumerate(frames)):
        by_frame.append(copies)
        progress("Augmenting", len(by_frame), len(frames))
    return [list(copy) for copy in zip(*by_frame, strict=True)]


def _copies(scaling: Scaling, seed: int, numbered: tuple[int, Levels]) -> list[Levels]:
    number, levels = numbered
    rng = np.random.default_rng([seed, number])
    palettes = (get_palette(str(name)) for name in rng.choice(_SITE_PALETTES, COPIES))
    drawings = [Drawing(p, quality=int(rng.integers(60, 96)), blur=rng.uniform(1, 2.5)) for p in palettes]
    copies = [_over_a_wider_span(levels, scaling, drawing, rng) for drawing in drawings]
    # One copy takes the guard's own path, outline and all, unless the guard would withhold it.
    palette = drawings[0].palette
    guard = Repairer(Recipe(palette=palette, scaling=scaling), site=Site(palette, scaling.range))
    repaired = guard.of_picture(drawings[0](levels, scaling.masked)).levels
    return copies if repaired is None else [repaired, *copies[1:]]


def _over_a_wider_span(
    levels: Levels, scaling: Scaling, drawing: Drawing, rng: np.random.Generator
) -> Levels:
    """Drawn on a part of the palette, so that stretching it again enlarges the damage, and then cut out."""
    width = rng.uniform(0.2, 1)
    start, subject = rng.uniform(0, 1 - width), levels >= scaling.masked
    whole = np.rint(fill(levels, ~subject)).astype(np.uint8)
    picture = Image.fromarray(replace(drawing, stretch=(start, start + width))(whole, masked=False))
    values = invert(
        np.asarray(picture.resize(levels.shape[::-1], Image.Resampling.BILINEAR)), drawing.palette
    )[0]
    span = (255 * start, 255 * (start + width))
    if not scaling.range and subject.any():
        # Another hand draws another outline, and the coldest pixels lie on it.
        span = (float(np.quantile(values[subject], 0.03 * rng.random() ** 2)), float(values[subject].max()))
    return scale(values, subject if scaling.masked else None, span)
