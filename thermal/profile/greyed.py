"""Whether a grey picture is a colour thermogram that was turned grey, which folds its levels."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..palettes.tables import get_palette
from .fitted import Fitted, precision_of
from .scene import Scene

_FOLDING = ("rainbow", "jet", "turbo", "flir_rainbow", "flir_rainbow_hc", "arctic")
"""Palettes whose brightness rises and falls."""
_LEAST_LIMIT = 3.0
"""In log odds: the least evidence on which a picture is withheld."""
_TRULY_GREY = 0.995
"""The share of White Hot and Black Hot training scenes that the limit lets through."""


class GreyedTest(Fitted):
    """Tells a grey thermogram from a colour one that was turned grey."""

    weights: tuple[tuple[float, ...], ...]
    """A linear score, constant last, for: the scene, its reverse, and each folding palette's grey."""
    limit: float
    caught: float
    """The share of greyed training scenes that it caught, out of fold."""

    @classmethod
    def fit(cls, scenes: Sequence[Scene], parts: NDArray[np.intp]) -> Self:
        palettes = [get_palette(name) for name in _FOLDING]
        kinds = np.array([[k.texture for k in (s, s.reversed(), *map(s.greyed, palettes))] for s in scenes])
        margins = np.zeros(kinds.shape[:2])
        for part in np.unique(parts):
            margins[parts == part] = _greyness(kinds[parts == part], _discriminants(kinds[parts != part]))
        limit = max(_LEAST_LIMIT, float(np.quantile(margins[:, :2], _TRULY_GREY)))
        caught = float((margins[:, 2:] > limit).mean())
        return cls(weights=_discriminants(kinds).round(5).tolist(), limit=limit, caught=caught)

    def fires(self, scene: Scene) -> bool:
        return bool(_greyness(scene.texture, np.array(self.weights)) > self.limit)


def _discriminants(kinds: NDArray) -> NDArray:
    """Linear discriminant analysis of `[scenes, kinds, features]`."""
    means = kinds.mean(axis=0)
    weights = means @ precision_of((kinds - means).reshape(-1, kinds.shape[2]))
    return np.column_stack([weights, -(weights * means).sum(axis=1) / 2])


def _greyness(textures: NDArray, weights: NDArray) -> NDArray:
    scores = textures @ weights[:, :-1].T + weights[:, -1]
    return scores[..., 2:].max(axis=-1) - scores[..., :2].max(axis=-1)
