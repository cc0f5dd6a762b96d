"""Name a picture's palette from its pixels. A palette and its reverse look alike here: see `profile`.

Distances are those of `colour.nearest`, which are about RGB units.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product, takewhile
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from ..palettes.tables import DULL, Palette, among, built_in
from ..recipe import Rgb
from .colour import CELLS, cell_of, centre_of, largest_channel, nearest

_SAMPLES, _SAMPLES_IN_A_TIE = 5000, 80_000
"""In pixels: enough to meet every stretch of a palette that shows, and enough to meet every spot."""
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
TWINS = frozenset({"hsv", "gist_rainbow"})
"""One camera's pictures may get either name, without a tie."""
_MOST_LOSS, _MOST_LOSS_OF_DULL = 1.5, 1.0
"""The loss of colours that are all twice their noise from the palette. JPEG does less to a faint hue."""
_MOST_STRAYS = 0.1
"""The share of colours that overlays may take, twice that if the whole palette shows or it is the site's."""
_WHOLE = 0.8
"""The share of a colour palette that no photograph holds by chance."""
_MOST_STRAYS_AROUND_INSET, _MOST_STRAYS_AROUND_DULL = 0.65, 0.2
"""The share of colours in a photograph around a thermogram. Any photograph holds a dull palette's."""
_TIE, _TIE_WHEN_SHORT = 0.04, 0.35
"""In loss: the lead that names a palette, and how much more it takes as less than half of it shows."""
_AS_CLOSE, _AS_LIKELY = 0.1, 0.2
"""In loss, without and with the coverage: what a site's own palette may fall short of the best by."""
_TINT, _MOSTLY_NEUTRAL = 4, 0.7
"""In RGB units between channels, and as a share of pixels: JPEG adds no hue to grey but at an overlay."""
_EVERY = 7
"""One point in this many is enough to tell that."""
_SWAPPED, _SWAPPED_LEAD = 0.7, 0.2
"""The share of a palette that must show, and its lead in loss, to say that its red and blue are swapped."""
_FEW_STRAYS = 0.02
"""The share of stray colours that compression alone leaves."""
_FORK_STRAYS = 0.07
"""The share of stray colours below which a near miss cannot be told from a blurred outline."""
_UNSHOWN = 3
"""In stretches: a gap this long is no accident of the sample."""
_FIRM = 5
"""In units of the noise that contrast adds: no mixture of neighbours is this far off."""
_SHELLS, _FORK_COLOURS = (6, 14, 22, 30), 5
"""Colours that turn off a palette fill each of these bands of distance, with this many at least."""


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
    is_neutral: bool
    """Whether most of the picture is grey."""

    @classmethod
    def of(cls, rgb: Rgb, points: int = _SAMPLES) -> Self:
        colours, contrast = grid_points(rgb, points)
        telling = (largest_channel(colours) >= _PLAIN) & (largest_channel(~colours) >= _PLAIN)
        cells, which = np.unique(cell_of(colours)[telling], return_inverse=True)
        contrast = contrast[telling].astype(np.float32)
        trust = 1 / (1 + (contrast / _TRUSTED_CONTRAST) ** 2)
        count = np.bincount(which, trust)
        contrast = np.bincount(which, trust * contrast) / count
        # The root keeps one flat area, such as a wall or a margin, from outweighing the rest.
        weights = np.minimum(count, count**0.25) / (1 + (contrast / _TELLING_CONTRAST) ** 2)
        noise = _NOISE + _NOISE_PER_CONTRAST * contrast
        shares = weights / (weights.sum() or 1)
        return cls(cells, shares.astype(np.float32), noise.astype(np.float32), is_neutral(colours[telling]))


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
    is_the_sites: bool = False

    @property
    def score(self) -> float:
        """Lower is better."""
        return self.loss - _COVERAGE_BONUS * self.coverage

    @property
    def explains_it(self) -> bool:
        most = _MOST_LOSS_OF_DULL if self.palette.is_dull and not self.palette.is_grey else _MOST_LOSS
        return self.loss < most and self.strays <= _MOST_STRAYS * (1 + max(self.coverage, self.is_the_sites))

    @property
    def is_clear(self) -> bool:
        """Whether it leaves so little unexplained that no other need be looked for."""
        return self.explains_it and (self.strays < _FEW_STRAYS or self.coverage >= _WHOLE)

    @property
    def is_inset(self) -> bool:
        """Cameras inset a thermogram in a photograph. A few steps, or a learned table, prove too little."""
        most = _MOST_STRAYS_AROUND_DULL if self.palette.is_dull else _MOST_STRAYS_AROUND_INSET
        return (
            self.coverage >= _WHOLE and self.strays <= most and not (self.palette.doubt or self.palette.steps)
        )

    @property
    def lead_needed(self) -> float:
        """A short stretch of one palette passes for a stretch of many others, so it must win by more."""
        return _TIE + _TIE_WHEN_SHORT * max(0.0, 1 - 2 * self.coverage)


def identify(
    rgb: Rgb,
    also: tuple[Palette, ...] = (),
    expected: Palette | None = None,
    found: tuple[Palette, ...] = (),
) -> Identification:
    """Choose among the built-in palettes, those in `also`, and the site's own, which win a tie.

    Those are `expected`, which the site has stated, and then `found`, which its other pictures have shown.
    """
    tied = _candidates(Sample.of(rgb), also, expected, found)
    if len(tied) > 1:  # What tells them apart may be one small spot.
        tied = _candidates(Sample.of(rgb, _SAMPLES_IN_A_TIE), also, expected, found) or tied
    given = (*also, *filter(None, [expected]), *found)
    ways = [way for palette in given for way in (palette, palette.reversed())]
    named = [_called(fit.palette, ways) for fit in tied]
    return Identification(named[0] if len(named) == 1 else None, tuple(palette.name for palette in named))


def _called(palette: Palette, given: list[Palette]) -> Palette:
    """As the model calls it, or else the site. Where they give two tables one name, the model's keeps it."""
    first = next((number for number, each in enumerate(given) if each.same_as(palette)), None)
    if first is None:
        return among(palette, given, "built_in")
    return among(palette.called(given[first].name), given[:first], "site")


def _candidates(
    sample: Sample, also: tuple[Palette, ...], expected: Palette | None, found: tuple[Palette, ...]
) -> list[Fit]:
    own = (expected, *found) if expected else found
    palettes = _registry((*own, *also))
    fitted = [
        fit for fit in fits(sample, palettes) if sample.is_neutral or not _only_if_neutral(fit, expected)
    ]
    fitted = [
        replace(fit, is_the_sites=True) if any(map(fit.palette.same_colours_as, own)) else fit
        for fit in fitted
    ]
    tied = contenders(fitted, (*own, *also))
    for palette in own:
        if fit := _as_good(palette, fitted, tied):
            tied = [fit]
            break
    if not (tied and tied[0].is_clear):
        swapped = _with_red_and_blue_swapped(sample, palettes)
        if swapped and all(swapped.score + _SWAPPED_LEAD < fit.score for fit in fitted):
            return [swapped]
    return [] if tied and forks(sample, tied[0]) else tied


def holders(rgb: Rgb, palettes: tuple[Palette, ...]) -> list[Palette]:
    """Those that hold the picture's colours about as closely as the best of them, used in full or not."""
    fitted = fits(Sample.of(rgb), palettes)
    return [fit.palette for fit in fitted if fit.loss <= min(each.loss for each in fitted) + _AS_CLOSE]


def fits(sample: Sample, palettes: tuple[Palette, ...]) -> list[Fit]:
    """One for each palette, or none for a picture that is all black and white."""
    if not sample.cells.size:
        return []
    levels, distances = _distances(palettes).of(sample.cells)
    relative = distances / sample.noise[:, None]
    loss = np.einsum("n,nk->k", sample.weights, np.log1p(np.minimum(relative, _FAR) ** 2))
    strays = np.einsum("n,nk->k", sample.weights, relative > _STRAY)
    # A stepped palette can show in only as many stretches as it has steps.
    most = np.array([min(palette.steps or _STRETCHES, _STRETCHES) for palette in palettes]) / _STRETCHES
    coverage = np.minimum(_coverage(levels, distances < _CLOSE) / most, 1)
    return list(map(Fit, palettes, loss.tolist(), strays.tolist(), coverage.tolist(), strict=True))


def contenders(fitted: list[Fit], given: tuple[Palette, ...]) -> list[Fit]:
    """The palettes that fit about as well as the best, if that one fits. Best first, and each once."""
    handicaps = _HANDICAPS | {palette.name: 0 for palette in given}

    def score(fit: Fit) -> float:
        return fit.score + handicaps.get(fit.palette.name, 0)

    ranked, tied = sorted(fitted, key=score), []
    if ranked and ((best := ranked[0]).explains_it or best.is_inset):
        for fit in takewhile(lambda fit: score(fit) <= score(best) + best.lead_needed, ranked):
            if not any(fit.palette.same_colours_as(other.palette) for other in tied):
                tied.append(fit)
    return tied


def forks(sample: Sample, fit: Fit) -> bool:
    """Whether the picture's colours turn off the palette, at a place beyond which it no longer shows.

    That marks a near miss. An overlay's colours lie apart from the palette, or beside a stretch that goes on.
    """
    if fit.strays < _FORK_STRAYS:
        return False
    colours = centre_of(sample.cells)
    levels, distances = (each[:, 0] for each in nearest(colours, fit.palette.colours[None]))
    stretches = levels.astype(int) * _STRETCHES // 256
    shown = set(stretches[distances < _CLOSE].tolist())
    # Greys may be a photograph's or a label's, and a colour on an edge may be a mixture.
    firm = (np.ptp(colours, axis=1) > DULL) & (distances > _FIRM * (sample.noise - _NOISE))
    for last, way in product(shown, (1, -1)):
        # At the palette's own ends lie the soft edges of white and black lettering.
        if 0 <= last + 2 * way < _STRETCHES and shown.isdisjoint(last + way * np.arange(1, _UNSHOWN + 1)):
            leaving = distances[firm & (np.abs(stretches - last - way) < _UNSHOWN)]
            if np.histogram(leaving, _SHELLS)[0].min() >= _FORK_COLOURS:
                return True
    return False


def _only_if_neutral(fit: Fit, expected: Palette | None) -> bool:
    """Grey, unless the site says that its pictures are: a dull photograph is nearly grey."""
    return fit.palette.is_grey and not (expected and expected.is_grey)


def _as_good(palette: Palette, fitted: list[Fit], tied: list[Fit]) -> Fit | None:
    """Its fit, if that is among the tied or holds the colours as closely. It may be used less fully."""
    if not tied:
        return None
    own = [fit for fit in fitted if fit.palette.same_colours_as(palette)]
    best = min(own, key=lambda fit: fit.loss, default=None)
    is_tied = any(fit in tied for fit in own)
    as_close = best and best.loss <= tied[0].loss + _AS_CLOSE and best.score <= tied[0].score + _AS_LIKELY
    return best if is_tied or as_close else None


def _with_red_and_blue_swapped(sample: Sample, palettes: tuple[Palette, ...]) -> Fit | None:
    """This doubles the palettes that a foreign one may pass for, so it takes a clear case."""
    cells = sample.cells
    swapped = replace(sample, cells=cells >> 12 | cells & 63 << 6 | (cells & 63) << 12)
    tied = contenders([fit for fit in fits(swapped, palettes) if not fit.palette.is_dull], ())
    if (
        len(tied) == 1
        and tied[0].explains_it
        and tied[0].coverage >= _SWAPPED
        and not forks(swapped, tied[0])
    ):
        return replace(tied[0], palette=tied[0].palette.swapped())
    return None


def is_neutral(colours: Rgb) -> bool:
    """Whether most of these rows have one hue, and next to none. Video may tint a whole picture alike."""
    hues = colours[::_EVERY, ::2].astype(np.int16) - colours[::_EVERY, 1:2]
    if not hues.size or np.abs(tint := np.median(hues, axis=0)).max() > _TINT:
        return False
    return bool((np.abs(hues - tint).max(axis=1) <= 1).mean() >= _MOSTLY_NEUTRAL)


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
