"""Space a table's colours so that its pictures have the training scenes' tone, as far as they can tell."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from ...masks import histogram
from ...palettes.tables import FLAT_RUN, Palette
from ..clean import Cleaned
from ..span import span_of
from .curve import Curve

_KNOTS = np.linspace(0, 255, 25)
"""The levels between which a table is stretched evenly."""
_UNEVEN, _ABRUPT = 0.7, 0.25
"""In natural logarithms: how far a palette's stretches usually are from even, and from their neighbours."""
_ANOTHER_SITE = 1 / 30
"""A site's patients differ from the training data's as the mean of 30 does, however many it sends."""
_TONE_NOISE = 1.5
"""In levels: what compression and overlays do to a quantile."""
_BLEND = 4
"""In levels: the ramp between two steps, on which the blends along their edges find a place."""


def evenly_spaced(curve: Curve) -> Palette:
    count = len(curve.colours)
    if not curve.stepped or 256 / count < FLAT_RUN + 1:
        return Palette.from_colours("learned", curve.colours)
    edges, gap = np.linspace(-0.5, 255.5, count + 1), min(_BLEND, 256 / count - FLAT_RUN - 1) / 2 + 0.01
    levels = np.column_stack([edges[:-1] + gap, edges[1:] - gap]).ravel()
    return Palette.from_colours("learned", curve.colours.repeat(2, axis=0), levels)


def matched(cleaned: Sequence[Cleaned], tone: Sequence[float]) -> NDArray[np.float64]:
    """The level that each of the table's present levels should have. `tone` is at evenly spaced quantiles.

    A dozen pictures tell the fine spacing well and its overall bend badly, since scenes differ in just that.
    So misses are weighed by how the scenes vary, and where they tell little the table stays as it is.
    """
    shares = np.linspace(0, 1, len(tone))[1:-1]
    quantiles = np.array([_quantiles(each, shares) for each in cleaned])
    spans = np.array([span_of(each) for each in cleaned])

    def tones(stretches: NDArray[np.float64]) -> NDArray[np.float64]:
        placed, ends = (np.interp(levels, _KNOTS, _places(stretches)) for levels in (quantiles, spans))
        return 255 * (placed - ends[:, :1]) / np.maximum(np.diff(ends), 1)

    def misses(stretches: NDArray[np.float64], weigh: NDArray[np.floating]) -> NDArray[np.float64]:
        off = weigh @ (tones(stretches).mean(axis=0) - tone[1:-1])
        return np.concatenate([off, stretches / _UNEVEN, np.diff(stretches) / _ABRUPT])

    stretches = np.zeros(len(_KNOTS) - 1)
    for _ in range(2):  # How the scenes vary is better known once the spacing is.
        variance = np.cov(tones(stretches).T) * (1 / len(cleaned) + _ANOTHER_SITE)
        weigh = np.linalg.inv(np.linalg.cholesky(variance + _TONE_NOISE**2 * np.eye(len(shares))))
        stretches = least_squares(misses, stretches, args=(weigh,), max_nfev=10).x
    return np.interp(np.arange(256), _KNOTS, _places(stretches))


def respaced(palette: Palette, levels: NDArray[np.float64]) -> Palette:
    return Palette.from_colours(palette.name, palette.colours, levels)


def _places(stretches: NDArray[np.float64]) -> NDArray[np.float64]:
    lengths = np.r_[0, np.exp(stretches).cumsum()]
    return 255 * lengths / lengths[-1]


def _quantiles(cleaned: Cleaned, shares: NDArray[np.float64]) -> NDArray[np.float64]:
    below = np.r_[0, histogram(cleaned.levels, cleaned.subject).cumsum()]
    return np.interp(shares * below[-1], below, np.arange(257) - 0.5)
