"""Whether a grey picture is a colour thermogram that was turned grey, which folds its levels."""

from collections.abc import Sequence
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..palettes.tables import get_palette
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

    def fires(self, scene: Scene, brightest: int) -> bool:
        """`brightest` is the picture's own brightest grey. Format 1 takes no note of it."""
        at_a_peak = bool(self.means) and any(abs(brightest - peak) <= _AT_A_PEAK for peak in _peaks())
        return bool(_greyness(scene.texture, np.array(self.weights)) + _PEAK_ODDS * at_a_peak > self.limit)

    def knows(self, scene: Scene) -> bool:
        """Whether it is like a greyed training scene. If not, `fires` tells nothing of it."""
        return not self.means or bool(
            _distance(scene.texture, np.array(self.means), np.array(self.precision)) <= self.furthest
        )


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
