"""Name a picture's palette from its pixels. A palette and its reverse look alike here: see `profile`."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from ..palettes.tables import Palette, built_in
from ..recipe import Rgb
from .colour import CELLS, cell_of, centre_of, largest_channel, nearest

_SAMPLES = 5000
_NOISE = 2.0
"""The distance that rounding and mild compression leave where a picture is smooth."""
_NOISE_PER_CONTRAST = 0.07
"""Resampling and chroma subsampling mix neighbours, so colours stray further where they change fast."""
_STRAY = 3.0
"""In units of noise: a colour further off than this does not belong to the palette."""
_FAR = 8.0
"""In units of noise: every colour beyond this counts the same, so that a logo cannot outvote the scene."""
_CLOSE = 5.0
_STRETCHES = 32
_COVERAGE_BONUS = 0.8
_HANDICAPS = {"hsv": 0.12}
"""hsv is gist_rainbow with a few more hues at its hot end. Until they show, both give the same levels."""


@dataclass(frozen=True)
class Identification:
    palette: Palette | None
    """The table that fits best, if one fits and no other palette fits about as well."""
    candidates: tuple[str, ...] = ()
    """The palettes that fit about equally well, best first."""


class _Distances:
    """The nearest level in each palette, and its distance, for each colour met so far."""

    def __init__(self, palettes: tuple[Palette, ...]) -> None:
        self.tables = np.stack([palette.colours for palette in palettes])
        self.known = np.zeros(CELLS, dtype=bool)
        self.levels = np.zeros((CELLS, len(palettes)), dtype=np.uint8)
        self.quarters = np.zeros((CELLS, len(palettes)), dtype=np.uint8)

    def of(self, cells: NDArray[np.int32]) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
        # Threads may fill in the same cell twice, with the same values, so this needs no lock.
        if (new := cells[~self.known[cells]]).size:
            levels, distances = nearest(centre_of(new), self.tables)
            self.levels[new], self.quarters[new] = levels, np.minimum(distances * 4, 255)
            self.known[new] = True
        return self.levels.take(cells, axis=0), self.quarters.take(cells, axis=0) * np.float32(0.25)


_distances = lru_cache(maxsize=8)(_Distances)


def identify(rgb: Rgb, also: tuple[Palette, ...] = (), expected: Palette | None = None) -> Identification:
    """Choose among the built-in palettes, those in `also`, and `expected`, which also wins a tie."""
    given = (expected, *also) if expected else also
    palettes = _registry(given)
    cells, weights, noise = _sample(rgb)
    if not cells.size:
        return Identification(None)
    levels, distances = _distances(palettes).of(cells)
    relative = distances / noise[:, None]
    loss = np.einsum("n,nk->k", weights, np.log1p(np.minimum(relative, _FAR) ** 2))
    strays = np.einsum("n,nk->k", weights, relative > _STRAY)
    coverage = _coverage(levels, distances < _CLOSE)

    # Of two palettes that hold the same colours, the one that is used from end to end is the likelier.
    handicaps = _HANDICAPS | {palette.name: 0 for palette in given}
    score = loss - _COVERAGE_BONUS * coverage + [handicaps.get(palette.name, 0) for palette in palettes]
    order = score.argsort()
    best = order[0]
    explains_it = loss[best] < 1.5 and strays[best] <= 0.1 + 0.1 * coverage[best]
    # Cameras inset a thermogram in a photograph. No photograph holds a whole colour palette by chance.
    holds_it = coverage[best] >= 0.8 and strays[best] <= (0.2 if _is_dull(palettes[best]) else 0.65)
    if not (explains_it or holds_it):
        return Identification(None)

    # A short stretch of one palette passes for a stretch of many others, so it must win by more.
    margin = 0.04 + 0.35 * max(0.0, 1 - 2 * coverage[best])
    tied: dict[str, Palette] = {}
    for index in order[score[order] <= score[best] + margin]:
        tied.setdefault(_family(palettes[index]), palettes[index])
    if expected and _family(expected) in tied:
        return Identification(tied[_family(expected)], (tied[_family(expected)].name,))
    names = tuple(palette.name for palette in tied.values())
    return Identification(palettes[best] if len(tied) == 1 else None, names)


def _family(palette: Palette) -> str:
    return min(palette.name, palette.reversed().name, key=lambda name: (len(name), name))


def _is_dull(palette: Palette) -> bool:
    return bool(np.ptp(palette.colours, axis=1).max() < 48)


@lru_cache(maxsize=64)
def _registry(also: tuple[Palette, ...]) -> tuple[Palette, ...]:
    """The built-in tables and the others, each set of colours once, whichever way it runs."""
    palettes: dict[bytes, Palette] = {}
    for palette in (*built_in(), *also):
        palettes.setdefault(min(palette.raw, palette.colours[::-1].tobytes()), palette)
    return tuple(palettes.values())


def _coverage(levels: NDArray[np.uint8], close: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The share of each palette's length that the picture shows."""
    count = levels.shape[1]
    stretches = levels // (256 // _STRETCHES) + _STRETCHES * np.arange(count)
    return (np.bincount(stretches[close], minlength=_STRETCHES * count) > 0).reshape(count, -1).mean(axis=1)


def _sample(rgb: Rgb) -> tuple[NDArray[np.int32], NDArray[np.float32], NDArray[np.float32]]:
    """The distinct colours on a grid of points, with the weight of each and the noise to expect of it."""
    rows, columns = rgb.shape[:2]
    step = max(1, round((rows * columns / _SAMPLES) ** 0.5))

    def grid(down: int, right: int) -> Rgb:
        return np.ascontiguousarray(
            rgb[2 + down : rows - 2 + down : step, 2 + right : columns - 2 + right : step]
        )

    centre = grid(0, 0)
    changes = [cv2.absdiff(grid(*to), centre) for to in ((-2, -1), (2, 1), (1, -2), (-1, 2))]
    contrast = largest_channel(np.maximum.reduce(changes))
    # Black and white are what backgrounds and text are drawn in, whatever the palette.
    telling = (largest_channel(centre) >= 12) & (largest_channel(~centre) >= 12)
    cells, which = np.unique(cell_of(centre)[telling], return_inverse=True)
    contrast = contrast[telling].astype(np.float32)
    trust = 1 / (1 + (contrast / 16) ** 2)
    count = np.bincount(which, trust)
    contrast = np.bincount(which, trust * contrast) / count
    # The root keeps one flat area, such as a wall or a margin, from outweighing the rest.
    weights = np.minimum(count, count**0.25) / (1 + (contrast / 30) ** 2)
    noise = _NOISE + _NOISE_PER_CONTRAST * contrast
    return cells, (weights / (weights.sum() or 1)).astype(np.float32), noise.astype(np.float32)
