"""Whether a grey picture is a colour thermogram that was turned grey, which folds its levels."""

from collections.abc import Sequence
from functools import cache
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from ..masks import shrunk
from ..palettes.tables import Palette, get_palette
from ..repair.clean import Cleaned
from .fitted import Fitted, precision_of
from .scene import LUMA, Scene

_FOLDING = ("rainbow", "jet", "turbo", "flir_rainbow", "flir_rainbow_hc", "arctic")
"""Palettes whose brightness rises and falls."""
_LEAST_LIMIT = 3.0
"""In log odds: the least evidence on which a picture is withheld."""
_TRULY_GREY = 0.995
"""The share of White Hot and Black Hot training scenes that the limit lets through."""
_AT_A_PEAK, _NEARLY_WHITE = 3, 240
"""In grey levels: what rounding and JPEG do to a brightest grey, and the least that White Hot reaches."""
_PAST_ANY_PEAK = 248
"""In levels: more than a JPEG makes of any such grey."""
_RINGING = 2
"""In pixels: how far around a crest a JPEG's overshoot averages out."""
_CREST = 0.015
"""The least share of a subject at a fold's crest. A true extreme is a smaller spot."""
_PEAK_ODDS = 13.0
"""In log odds. A greyed picture always ends at its palette's brightest grey, and a true grey one seldom."""
_KNOWN = 0.995
"""The share of greyed training scenes that count as the model's kind of scene."""


class GreyedTest(Fitted):
    """Tells a grey thermogram from a colour one that was turned grey."""

    weights: tuple[tuple[float, ...], ...]
    """A linear score, constant last, for: the scene, its reverse, and each folding palette's grey."""
    limit: float
    caught: float
    """The share of greyed training scenes that it caught, out of fold."""
    means: tuple[tuple[float, ...], ...] = ()
    """The average texture of each folding palette's grey. Format 1 lacks this and the next two."""
    precision: tuple[tuple[float, ...], ...] = ()
    furthest: float = 0.0
    """The Mahalanobis distance from those within which greyed training scenes lie."""

    @classmethod
    def fit(cls, scenes: Sequence[Scene], parts: NDArray[np.intp]) -> Self:
        palettes = [get_palette(name) for name in _FOLDING]
        kinds = np.array([[k.texture for k in (s, s.reversed(), *map(s.greyed, palettes))] for s in scenes])
        margins, distances = np.zeros(kinds.shape[:2]), np.zeros(kinds[:, 2:].shape[:2])
        for part in np.unique(parts):
            margins[parts == part] = _greyness(kinds[parts == part], _discriminants(kinds[parts != part]))
            distances[parts == part] = _distance(kinds[parts == part, 2:], *_spread(kinds[parts != part, 2:]))
        limit = max(_LEAST_LIMIT, float(np.quantile(margins[:, :2], _TRULY_GREY)))
        caught = float((margins[:, 2:] > limit).mean())
        means, precision = _spread(kinds[:, 2:])
        return cls(
            weights=_discriminants(kinds).round(5).tolist(),
            limit=limit,
            caught=caught,
            means=means.round(4).tolist(),
            precision=precision.round(3).tolist(),
            furthest=float(np.quantile(distances, _KNOWN)),
        )

    def fires(self, scene: Scene, cleaned: Cleaned, grey: Palette) -> bool:
        """`scene` is that of a picture which was `cleaned` in a grey palette."""
        if grey.colours[0, 0] > grey.colours[-1, 0]:
            scene, cleaned, grey = scene.reversed(), cleaned.reversed(), grey.reversed()
        weights, (least, most), is_crest = np.array(self.weights), *_brightest(cleaned, grey)
        # Format 1 takes no note of the brightest grey.
        if self.means and any(least - _AT_A_PEAK <= peak <= most + _AT_A_PEAK for peak in _peaks()):
            # A lossy Black Hot cut-out has lost its own, which were in its rim, and may end anywhere.
            may_be_black_hot = cleaned.background_end == -1 and not is_crest
            weights[:2, -1] -= _PEAK_ODDS, _PEAK_ODDS * (not may_be_black_hot)
        return bool(_greyness(scene.texture, weights) > self.limit)

    def knows(self, scene: Scene) -> bool:
        """Whether it is like a greyed training scene. If not, `fires` tells nothing of it."""
        return not self.means or bool(
            _distance(scene.texture, np.array(self.means), np.array(self.precision)) <= self.furthest
        )


def _brightest(cleaned: Cleaned, grey: Palette) -> tuple[list[int], bool]:
    """Two greys between which its brightest lies, and whether it is sure or as common as a fold's crest.

    A JPEG overshoots a crest, and an average blunts it.
    """
    low = high = cleaned.ends[1]
    if cleaned.exact or high > _PAST_ANY_PEAK:
        return grey.colours[[low, high], 0].tolist(), True
    smooth = cv2.blur(cleaned.levels, (2 * _RINGING + 1,) * 2)
    inside = smooth if cleaned.subject is None else smooth[shrunk(cleaned.subject, _RINGING)]
    low = int(inside.max(initial=0))
    is_crest = np.count_nonzero(inside >= max(low - _AT_A_PEAK, 0)) >= _CREST * inside.size
    return grey.colours[sorted([low, high]), 0].tolist(), bool(is_crest)


@cache
def _peaks() -> list[float]:
    """The brightest grey of each folding palette, where that is clearly short of white."""
    peaks = (float(get_palette(name).colours.dot(LUMA).max()) for name in _FOLDING)
    return [peak for peak in peaks if peak < _NEARLY_WHITE]


def _spread(kinds: NDArray) -> tuple[NDArray, NDArray]:
    """Each kind's mean in `[scenes, kinds, features]`, and the precision that they share."""
    means = kinds.mean(axis=0)
    return means, precision_of((kinds - means).reshape(-1, kinds.shape[2]))


def _distance(textures: NDArray, means: NDArray, precision: NDArray) -> NDArray:
    """From the nearest of the means."""
    offsets = textures[..., None, :] - means
    return np.sqrt(((offsets @ precision) * offsets).sum(axis=-1).min(axis=-1))


def _discriminants(kinds: NDArray) -> NDArray:
    """Linear discriminant analysis of `[scenes, kinds, features]`."""
    means, precision = _spread(kinds)
    weights = means @ precision
    return np.column_stack([weights, -(weights * means).sum(axis=1) / 2])


def _greyness(textures: NDArray, weights: NDArray) -> NDArray:
    scores = textures @ weights[:, :-1].T + weights[:, -1]
    return scores[..., 2:].max(axis=-1) - scores[..., :2].max(axis=-1)
