"""Whether a grey picture is a colour thermogram that was turned grey, which folds or bends its levels."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import cycle, islice
from typing import Literal, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..masks import Mask, histogram, shrunk
from ..palettes.tables import Palette, built_in, get_palette
from ..recipe import Levels, scale
from ..repair.clean import Cleaned
from .fitted import Fitted, by_subject, mahalanobis, precision_of
from .scene import LUMA, Scene, sampled

_FOLDING = {
    **dict.fromkeys(("rainbow", "jet", "turbo", "flir_rainbow", "flir_rainbow_hc", "arctic", "hsv"), 0.0),
    **dict.fromkeys(("flir_arctic", "flir_lava"), -3.0),
}
"""Palettes whose brightness rises and falls, with their log odds. A true grey often mimics a shallow fold."""
BENDING = {
    **dict.fromkeys(("ironbow", "inferno", "hot", "viridis"), 0.0),
    **dict.fromkeys(("opencv_pink", "opencv_deepgreen", "opencv_ocean"), -3.0),
}
"""Palettes whose grey is White Hot in another tone, with their log odds. Few thermograms are in the last."""
_LUMAS = LUMA, np.array([0.2126, 0.7152, 0.0722])
"""The second is ITU-R BT.709, by which scikit-image and ImageMagick turn a picture grey."""
_UNFOLDED = 4
"""The kinds of true grey: White Hot and Black Hot, over the scene's own span and over a wider one."""
_BLACK_HOT, _ON_WHITE = 1, 3.0
"""Its place among them, and the log odds that it gains on a white background, which is its cold end."""
_FORMS, _MOST_FORMS = 3, 256
"""Of each training scene, and of all. Each form has another tone, so that the folds fall elsewhere."""
_TONES = 0.3
"""The standard deviation of the logarithm of such a tone's gamma."""
_UNUSED = (0.45, 0.3)
"""The largest shares of the palette that a wider span leaves unused, at its cold end and at its hot one."""
_RINGING = 2
"""In pixels: how far in from an outline a JPEG overshoots."""
_GREY_BINS, _TONE_BINS = 32, 128
"""The parts of a histogram in which a fold is looked for, and a bend."""
_TRULY_GREY = 0.98
"""The share of truly grey training scenes that the limit aims to let through."""
_LIMITS = (-3.0, -1.0)
"""In log odds. A false alarm costs a site one option, and a miss is a wrong answer, so doubt withholds."""
_AT_A_PEAK, _PAST_A_PEAK = 2, 5
"""In grey levels: what rounding does to a palette's brightest grey, and a JPEG's smoothed overshoot."""
_NEARLY_WHITE = 240
"""In grey levels: the least that a true grey reaches over its own span. To end there tells nothing."""
_PEAK_ODDS = 13.0
"""In log odds: for a palette whose brightest grey a picture ends at, and against one that it outshines."""
_CLEARLY_BENT = 4.0
"""In log odds. No more than about 2% of true White Hot pictures seem so bent."""
_KNOWN = 0.995
"""The share of greyed training scenes that count as the model's kind of scene."""


class GreyedTest(Fitted):
    """Tells a grey thermogram from a colour one that was turned grey."""

    weights: tuple[tuple[float, ...], ...]
    """A linear score, constant last, for each kind of true grey and then each folding palette's grey."""
    limit: float
    caught: float
    """The share of greyed training scenes that it caught, out of fold."""
    means: tuple[tuple[float, ...], ...] = ()
    """The average signs of each folding palette's grey. Format 1 lacks this and all that follows."""
    precision: tuple[tuple[float, ...], ...] = ()
    furthest: float = 0.0
    """The Mahalanobis distance from those within which greyed training scenes lie."""
    bends: tuple[tuple[float, ...], ...] = ()
    """A linear score of the tone, for White Hot over either span and then each bending palette's grey."""

    @classmethod
    def fit(cls, scenes: Sequence[Scene], subjects: ArrayLike) -> Self:
        rng, count = np.random.default_rng(0), min(_FORMS * len(scenes), _MOST_FORMS)
        kinds = np.array([_in_every_grey(scene, rng) for scene in islice(cycle(scenes), count)])
        folded = kinds[:, _UNFOLDED:]
        margins, distances = np.zeros(kinds.shape[:2]), np.zeros(folded.shape[:2])
        odds = [0.0] * _UNFOLDED + list(_FOLDING.values())
        for held in by_subject(np.resize(subjects, count)):
            margins[held] = _greyness(kinds[held], _discriminants(kinds[~held], odds), _UNFOLDED)
            distances[held] = _distance(folded[held], *_spread(folded[~held]))
        limit = float(np.quantile(margins[:, :_UNFOLDED], _TRULY_GREY).clip(*_LIMITS))
        means, precision = _spread(folded)
        tones = np.array([_in_every_bend(scene, rng) for scene in scenes])
        return cls(
            weights=_discriminants(kinds, odds).round(5).tolist(),
            limit=limit,
            caught=float((margins[:, _UNFOLDED:] > limit).mean()),
            means=means.round(4).tolist(),
            precision=precision.round(3).tolist(),
            furthest=float(np.quantile(distances, _KNOWN)),
            bends=_discriminants(tones, [0.0, 0.0, *BENDING.values()]).round(3).tolist(),
        )

    def objection(self, scene: Scene, cleaned: Cleaned, grey: Palette) -> Literal["greyed", "scene"] | None:
        """`scene` is that of a picture which was `cleaned` in a grey palette.

        The test knows only the model's own scenes. Any other may set it off, and is then called that.
        """
        if grey.colours[0, 0] > grey.colours[-1, 0]:
            scene, cleaned, grey = scene.reversed(), cleaned.reversed(), grey.reversed()
        weights, greys = np.array(self.weights), grey.colours[:, 0]
        if not self.means:  # Format 1 reads the scene's texture alone, and knows two kinds of true grey.
            return "greyed" if _greyness(scene.texture, weights, 2) > self.limit else None
        signs = _signs(greys.take(cleaned.levels), cleaned.subject, scene.masked)
        # A cut-out's crest may lie wholly in its rim, which the signs leave out. Its end shows it.
        crisp = cleaned.exact and cleaned.subject is not None
        weights[_UNFOLDED:, -1] += _peak_odds(255 * signs[-1], greys[cleaned.ends[1]] if crisp else None)
        weights[_BLACK_HOT, -1] += _ON_WHITE * (cleaned.background_end == -1)
        if _greyness(signs, weights, _UNFOLDED) <= self.limit:
            return None
        known = _distance(signs, np.array(self.means), np.array(self.precision)) <= self.furthest
        return "greyed" if known else "scene"

    def likeliest_bend(self, cleaned: Cleaned, clearly: bool) -> str | None:
        """The palette of `BENDING` whose grey fits a picture better than the White Hot it passed for.

        Subjects differ in tone too, so this is often wrong. It is a reason for a margin, and not to withhold.
        """
        if not self.bends:
            return None
        tone = _tone(histogram(*_smoothed(cleaned.levels, cleaned.subject)))
        true, bent = np.split(np.array(self.bends) @ np.append(tone, 1), [2])
        return list(BENDING)[bent.argmax()] if bent.max() - true.max() > clearly * _CLEARLY_BENT else None


def _smoothed(greys: Levels, subject: Mask | None) -> tuple[Levels, Mask]:
    """The greys and the part of the subject that compression hardly moves."""
    smooth = np.asarray(cv2.blur(cv2.medianBlur(sampled(greys), 3), (3, 3)), np.uint8)
    inside = np.ones(smooth.shape, bool) if subject is None else sampled(subject)
    return smooth, core if (core := shrunk(inside, _RINGING)).any() else inside


def _tone(counts: NDArray[np.float64], bins: int = _TONE_BINS) -> NDArray[np.float64]:
    """The greys that a picture uses, and last the brightest."""
    shares = counts.reshape(bins, -1).sum(axis=1) / max(counts.sum(), 1)
    return np.append(np.sqrt(shares), np.flatnonzero(counts).max(initial=0) / 255)


def _signs(greys: Levels, subject: Mask | None, masked: bool) -> NDArray[np.float64]:
    """A picture's texture and its tone."""
    smooth, inside = _smoothed(greys, subject)
    counts = histogram(smooth, inside)
    used = np.flatnonzero(counts) if counts.any() else [0]
    scene = Scene(scale(smooth, inside if masked else None, (used[0], used[-1])), masked)
    return np.concatenate([scene.texture, _tone(counts, _GREY_BINS)])


def _in_every_grey(scene: Scene, rng: np.random.Generator) -> list[NDArray[np.float64]]:
    """Its signs in each kind of true grey, and then in each folding palette's."""
    own = 255 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, _TONES))
    wider = _over_a_wider_span(own, rng)
    folded = (np.interp(own, range(256), rng.choice(each)) for each in _folds())
    tables = [own, 255 - own, wider, 255 - wider, *folded]
    return [_signs(greys, subject, scene.masked) for greys, subject in _drawn(scene, tables)]


def _in_every_bend(scene: Scene, rng: np.random.Generator) -> list[NDArray[np.float64]]:
    """Its tone in White Hot over either span, and then in each bending palette's grey."""
    own = np.arange(256.0)
    tables = [own, _over_a_wider_span(own, rng), *(get_palette(name).colours @ LUMA for name in BENDING)]
    return [_tone(histogram(*_smoothed(greys, subject))) for greys, subject in _drawn(scene, tables)]


def _over_a_wider_span(table: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
    cold, hot = rng.uniform(0, _UNUSED)
    return 255 * cold + (1 - cold - hot) * table


def _drawn(scene: Scene, tables: Sequence[NDArray[np.float64]]) -> Iterator[tuple[Levels, Mask | None]]:
    """Its greys in each table, with its subject."""
    levels = sampled(scene.levels)
    subject = levels > 0 if scene.masked else None
    return ((np.rint(table).astype(np.uint8).take(levels), subject) for table in tables)


def _peak_odds(brightest: float, end: float | None) -> list[float]:
    """For each folding palette, from a picture's brightest grey. `end` is that grey, if it is sure."""
    odds = []
    for peaks in (each.max(axis=1) for each in _folds()):
        ends_at_one = end is not None and end < _NEARLY_WHITE and np.abs(peaks - end).min() <= _AT_A_PEAK
        odds.append(-_PEAK_ODDS if brightest > peaks.max() + _PAST_A_PEAK else _PEAK_ODDS * ends_at_one)
    return odds


@cache
def _folds() -> list[NDArray[np.float64]]:
    """For each folding palette, the grey of each level in each of its tables and by each formula."""
    return [
        np.array([each.colours @ luma for each in built_in() if each.name == name for luma in _LUMAS], float)
        for name in _FOLDING
    ]


def _spread(kinds: NDArray) -> tuple[NDArray, NDArray]:
    """Each kind's mean in `[scenes, kinds, features]`, and the precision that they share."""
    means = kinds.mean(axis=0)
    return means, precision_of((kinds - means).reshape(-1, kinds.shape[2]))


def _distance(signs: NDArray, means: NDArray, precision: NDArray) -> NDArray:
    """From the nearest of the means."""
    return mahalanobis(signs[..., None, :] - means, precision).min(axis=-1)


def _discriminants(kinds: NDArray, odds: Sequence[float]) -> NDArray:
    """Linear discriminant analysis of `[scenes, kinds, features]`. `odds` are each kind's, as logarithms."""
    means, precision = _spread(kinds)
    weights = means @ precision
    return np.column_stack([weights, np.subtract(odds, (weights * means).sum(axis=1) / 2)])


def _greyness(signs: NDArray, weights: NDArray, unfolded: int) -> NDArray:
    """The log odds of the likeliest fold against the likeliest of the first kinds, which are true greys."""
    scores = signs @ weights[:, :-1].T + weights[:, -1]
    return scores[..., unfolded:].max(axis=-1) - scores[..., :unfolded].max(axis=-1)
