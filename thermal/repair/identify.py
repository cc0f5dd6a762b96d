"""Name a picture's palette from its pixels. A palette and its reverse look alike here: see `profile`.

Distances are those of `colour.nearest`, which are about RGB units.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from ..palettes.tables import Palette, built_in
from ..recipe import Rgb
from .colour import CELLS, cell_of, centre_of, largest_channel, nearest

_SAMPLES = 5000
"""In pixels: enough to meet every stretch of a palette that a picture shows."""
_PLAIN = 12
"""In RGB units: this near black or white is what backgrounds and text are drawn in, whatever the palette."""
_TRUSTED_CONTRAST, _TELLING_CONTRAST = 16, 30
"""In RGB units between neighbours: where a pixel counts half, and where a colour does."""
_NOISE = 2.0
"""The distance that rounding and mild compression leave where a picture is smooth."""
_NOISE_PER_CONTRAST = 0.07
"""Resampling and chroma subsampling mix neighbours, so colours stray further where they change fast."""
_STRAY = 3.0
"""In units of noise: a colour further off than this does not belong to the palette."""
_FAR = 8.0
"""In units of noise: every colour beyond this counts the same, so that a logo cannot outvote the scene."""
_CLOSE = 5.0
"""The distance within which a colour shows that its stretch of the palette is in use."""
_STRETCHES = 32
"""How many stretches a palette is cut into, to count how much of it a picture shows."""
_COVERAGE_BONUS = 0.8
"""In loss: of two palettes that hold the same colours, the one used from end to end is the likelier."""
_HANDICAPS = {"hsv": 0.12}
"""In loss: hsv is gist_rainbow with a few more hues at its hot end. Until they show, both give one order."""
_MOST_LOSS = 1.5
"""The loss of colours that are all about twice their noise from the palette."""
_MOST_STRAYS = 0.1
"""The share of colours that overlays may take, and as much again where the whole palette shows."""
_WHOLE = 0.8
"""The share of a colour palette that no photograph holds by chance."""
_MOST_STRAYS_AROUND_INSET, _MOST_STRAYS_AROUND_DULL = 0.65, 0.2
"""The share of colours in a photograph around a thermogram. Any photograph holds a dull palette's."""
_DULL = 48
"""In RGB units: no colour of a dull palette has channels further apart."""
_TIE, _TIE_WHEN_SHORT = 0.04, 0.35
"""In loss: the lead that names a palette, and how much more it takes as less than half of it shows."""


@dataclass(frozen=True)
class Identification:
    palette: Palette | None
    """The table that fits best, if one fits and no other palette fits about as well."""
    candidates: tuple[str, ...] = ()
    """The palettes that fit about equally well, best first."""


@dataclass(frozen=True, eq=False)
class Sample:
    """The distinct colours on a grid of points."""

    cells: NDArray[np.int32]
    weights: NDArray[np.float32]
    """They add up to 1."""
    noise: NDArray[np.float32]
    """The distance from its palette to expect of each."""

    @classmethod
    def of(cls, rgb: Rgb) -> Self:
        colours, contrast = grid_points(rgb, _SAMPLES)
        telling = (largest_channel(colours) >= _PLAIN) & (largest_channel(~colours) >= _PLAIN)
        cells, which = np.unique(cell_of(colours)[telling], return_inverse=True)
        contrast = contrast[telling].astype(np.float32)
        trust = 1 / (1 + (contrast / _TRUSTED_CONTRAST) ** 2)
        count = np.bincount(which, trust)
        contrast = np.bincount(which, trust * contrast) / count
        # The root keeps one flat area, such as a wall or a margin, from outweighing the rest.
        weights = np.minimum(count, count**0.25) / (1 + (contrast / _TELLING_CONTRAST) ** 2)
        noise = _NOISE + _NOISE_PER_CONTRAST * contrast
        return cls(cells, (weights / (weights.sum() or 1)).astype(np.float32), noise.astype(np.float32))


@dataclass(frozen=True)
class Fit:
    """How well one palette explains a picture's colours."""

    palette: Palette
    loss: float
    """The mean of log(1 + d²), with each distance d in units of its noise."""
    strays: float
    """The share of the colours that do not belong to it."""
    coverage: float
    """The share of its length that the picture shows."""

    @property
    def explains_it(self) -> bool:
        return self.loss < _MOST_LOSS and self.strays <= _MOST_STRAYS * (1 + self.coverage)

    @property
    def is_inset(self) -> bool:
        """Cameras inset a thermogram in a photograph."""
        dull = np.ptp(self.palette.colours, axis=1).max() < _DULL
        most = _MOST_STRAYS_AROUND_DULL if dull else _MOST_STRAYS_AROUND_INSET
        return self.coverage >= _WHOLE and self.strays <= most

    @property
    def lead_needed(self) -> float:
        """A short stretch of one palette passes for a stretch of many others, so it must win by more."""
        return _TIE + _TIE_WHEN_SHORT * max(0.0, 1 - 2 * self.coverage)


def identify(rgb: Rgb, also: tuple[Palette, ...] = (), expected: Palette | None = None) -> Identification:
    """Choose among the built-in palettes, those in `also`, and `expected`, which also wins a tie."""
    given = (expected, *also) if expected else also
    tied = contenders(fits(Sample.of(rgb), _registry(given)), given)
    if expected and (stated := tied.get(_family(expected))):
        return Identification(stated, (stated.name,))
    palettes = list(tied.values())
    return Identification(palettes[0] if len(tied) == 1 else None, tuple(each.name for each in palettes))


def fits(sample: Sample, palettes: tuple[Palette, ...]) -> list[Fit]:
    """One for each palette, or none for a picture that is all black and white."""
    if not sample.cells.size:
        return []
    levels, distances = _distances(palettes).of(sample.cells)
    relative = distances / sample.noise[:, None]
    loss = np.einsum("n,nk->k", sample.weights, np.log1p(np.minimum(relative, _FAR) ** 2))
    strays = np.einsum("n,nk->k", sample.weights, relative > _STRAY)
    coverage = _coverage(levels, distances < _CLOSE)
    return list(map(Fit, palettes, loss.tolist(), strays.tolist(), coverage.tolist()))


def contenders(found: list[Fit], given: tuple[Palette, ...]) -> dict[str, Palette]:
    """By family, best first: the palettes that fit about as well as the best, if that one fits."""
    handicaps = _HANDICAPS | {palette.name: 0 for palette in given}

    def score(fit: Fit) -> float:
        return fit.loss - _COVERAGE_BONUS * fit.coverage + handicaps.get(fit.palette.name, 0)

    ranked, tied = sorted(found, key=score), {}
    if ranked and ((best := ranked[0]).explains_it or best.is_inset):
        for fit in ranked:
            if score(fit) <= score(best) + best.lead_needed:
                tied.setdefault(_family(fit.palette), fit.palette)
    return tied


def grid_points(rgb: Rgb, count: int) -> tuple[Rgb, NDArray[np.uint8]]:
    """About `count` pixels on a grid, and how far each is from those two pixels away, in RGB units."""
    rows, columns = rgb.shape[:2]
    step = max(1, round((rows * columns / count) ** 0.5))

    def grid(down: int, right: int) -> Rgb:
        return np.ascontiguousarray(
            rgb[2 + down : rows - 2 + down : step, 2 + right : columns - 2 + right : step]
        )

    centre = grid(0, 0)
    changes = [cv2.absdiff(grid(*to), centre) for to in ((-2, -1), (2, 1), (1, -2), (-1, 2))]
    return centre, largest_channel(np.maximum.reduce(changes))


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


def _family(palette: Palette) -> str:
    return min(palette.name, palette.reversed().name, key=lambda name: (len(name), name))


@lru_cache(maxsize=64)
def _registry(also: tuple[Palette, ...]) -> tuple[Palette, ...]:
    """The built-in tables and the others, each set of colours once, whichever way it runs."""
    palettes: dict[bytes, Palette] = {}
    for palette in (*built_in(), *also):
        palettes.setdefault(min(palette.raw, palette.colours[::-1].tobytes()), palette)
    return tuple(palettes.values())


def _coverage(levels: NDArray[np.uint8], close: NDArray[np.bool_]) -> NDArray[np.float64]:
    count = levels.shape[1]
    stretches = levels // (256 // _STRETCHES) + _STRETCHES * np.arange(count)
    return (np.bincount(stretches[close], minlength=_STRETCHES * count) > 0).reshape(count, -1).mean(axis=1)
