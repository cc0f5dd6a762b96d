"""The reference profile: averages and limits over the training scenes, to hold a new scene against."""

from collections.abc import Sequence
from typing import Literal, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from ..palettes.tables import get_palette
from ..recipe import Levels, Range
from .scene import Scene

Direction = Literal["forward", "reversed", "unsure"]

# Palettes whose brightness rises and falls, so that a grey copy of them folds the levels.
_FOLDING = ("rainbow", "jet", "turbo", "flir_rainbow", "flir_rainbow_hc", "arctic")
_QUANTILES = np.linspace(0, 1, 33)
_MOST_SCENES = 600
_PARTS = 5
_FINER = 1.5
_EVENER = 0.7
"""Of the least unevenness among the training scenes: below it, an even histogram is no accident."""
# Log odds. Flipping a picture wrongly is the worst outcome, so it takes the most evidence.
_TO_KEEP, _TO_FLIP = 3.0, 4.0
# How much further from the training data a scene may be when the prior agrees with it.
_LEEWAY = 1.35
# In levels. A picture's are coarser than those of temperatures, so it gets this much more room.
_PICTURE_SLACK = 32
# The least room between a measure's training values and its limit, in levels, °C or percent.
_ROOM = {
    "grain": 40,
    "hot_gap": 8,
    "cold_gap": 16,
    "hot_tail": 16,
    "cold_tail": 16,
    "hot_degrees": 1,
    "cold_degrees": 3,
}


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class DirectionTest(_Frozen):
    """Tells a scene from its reverse by where it is warm."""

    mean: tuple[float, ...]
    precision: tuple[tuple[float, ...], ...]
    odds: float
    """Turns the discriminant into log odds, by how it spread out of fold."""
    furthest: float
    """The Mahalanobis distance beyond which a scene is unlike the training data."""
    wrong: float = 0.0
    """The share of training scenes that it would have turned the wrong way, out of fold."""
    unsure: float = 0.0

    @classmethod
    def fit(cls, patterns: NDArray, parts: NDArray[np.intp]) -> Self:
        scores, distances = np.zeros(len(parts)), np.zeros((len(parts), 2))
        for part in np.unique(parts):
            rest, held = patterns[parts != part], parts == part
            scores[held], distances[held] = _measure(patterns[held], rest.mean(axis=0), _precision(rest))
        odds = 2 * max(scores.mean(), 0) / max(scores.var(), (0.1 * scores.mean()) ** 2, 1e-9)
        furthest = float(np.quantile(distances[:, 0], 0.98))
        as_is = [_direction(odds * s, 0, d, furthest) for s, d in zip(scores, distances, strict=True)]
        return cls(
            mean=patterns.mean(axis=0).round(5).tolist(),
            precision=_precision(patterns).round(5).tolist(),
            odds=odds,
            furthest=furthest,
            wrong=as_is.count("reversed") / len(as_is),
            unsure=as_is.count("unsure") / len(as_is),
        )

    @property
    def decisive(self) -> bool:
        """Whether these scenes can decide the direction at all."""
        return self.wrong <= 0.01 and self.unsure <= 0.25

    def of(self, scene: Scene, prior: float) -> Direction:
        """`prior` is the log odds of `forward` from all that is known but the scene."""
        if not self.decisive:
            return "unsure"
        (score,), (distances,) = _measure(scene.pattern[None], np.array(self.mean), np.array(self.precision))
        return _direction(self.odds * score, prior, distances, self.furthest)


class GreyedTest(_Frozen):
    """Tells a grey thermogram from a colour one that was turned grey."""

    weights: tuple[tuple[float, ...], ...]
    """A linear score, constant last, for: the scene, its reverse, and each folding palette's grey."""
    limit: float
    caught: float
    """The share of greyed training scenes that it caught, out of fold."""

    @classmethod
    def fit(cls, scenes: Sequence[Scene], parts: NDArray[np.intp]) -> Self:
        greys = [get_palette(name).colours @ [0.299, 0.587, 0.114] for name in _FOLDING]
        kinds = np.array([[k.texture for k in (s, s.reversed(), *map(s.mapped, greys))] for s in scenes])
        margins = np.zeros(kinds.shape[:2])
        for part in np.unique(parts):
            margins[parts == part] = _greyness(kinds[parts == part], _discriminants(kinds[parts != part]))
        limit = max(3.0, float(np.quantile(margins[:, :2], 0.995)))
        caught = float((margins[:, 2:] > limit).mean())
        return cls(weights=_discriminants(kinds).round(5).tolist(), limit=limit, caught=caught)

    def fires(self, scene: Scene) -> bool:
        return bool(_greyness(scene.texture, np.array(self.weights)) > self.limit)


class Profile(_Frozen):
    """What the training scenes have in common. It holds no one's picture."""

    direction: DirectionTest
    greyed: GreyedTest
    limits: dict[str, float]
    """For each of `Scene.extremes`."""
    median_celsius: Range | None
    """Between which the training scenes' medians lay. None if they came as pictures."""
    tone: tuple[float, ...]
    """The average level at evenly spaced quantiles."""
    least_unevenness: float
    least_extent: float
    least_background: float
    usual_pixels: int
    most_pixels: int

    @classmethod
    def fit(cls, scenes: Sequence[Scene], subjects: Sequence[str]) -> Self:
        """Errors are measured with each scene's subject left out."""
        chosen = np.random.default_rng(0).permutation(len(scenes))[:_MOST_SCENES]
        parts = np.unique(np.array(subjects)[chosen], return_inverse=True)[1] % _PARTS
        sample = [scenes[index] for index in chosen]
        extremes = [scene.extremes() for scene in scenes]
        limits = {}
        for name in sorted(set.intersection(*map(set, extremes))):
            usual, high = np.quantile([found[name] for found in extremes], [0.5, 0.99])
            # A small sample has not seen its rare cases yet.
            room = max(_ROOM[name], 0.2 * (high - usual)) + (high - usual) * 10 / len(set(subjects))
            limits[name] = round(float(high + room), 1)
        medians = [median for scene in scenes if (median := scene.median_celsius) is not None]
        low, high = np.quantile(medians or [0], [0.01, 0.99]).round()
        pixels = np.quantile([scene.levels.size for scene in scenes], [0.5, 0.99])
        return cls(
            direction=DirectionTest.fit(np.array([scene.pattern for scene in sample]), parts),
            greyed=GreyedTest.fit(sample, parts),
            limits=limits,
            median_celsius=(low, high) if medians else None,
            tone=np.mean([scene.quantiles(_QUANTILES) for scene in sample], axis=0).round(1).tolist(),
            least_unevenness=round(float(np.quantile([scene.unevenness for scene in scenes], 0.005)), 3),
            least_extent=round(float(np.quantile([scene.extent for scene in sample], 0.01)), 2),
            least_background=round(float(np.quantile([s.background_share for s in scenes], 0.01)), 3),
            usual_pixels=round(pixels[0]),
            most_pixels=round(pixels[1]),
        )

    def objection(self, scene: Scene, fixed_range: bool, picture: bool = False) -> str | None:
        """Why the scene is unlike the training data, as a clause; None if it is not."""
        if np.count_nonzero(scene.shares) < 8:
            return "it shows next to no detail, or one object far hotter or colder than all the rest"
        if scene.background_share < self.least_background / 10:
            return "its background is not masked, as that of the training data is"
        if self.median_celsius and (median := scene.median_celsius) is not None:
            # Per-image scaling removes a cooler room. Only another unit or another kind of subject matters.
            low, high = self.median_celsius
            room = 2 if fixed_range else 10
            if not low - room <= median <= high + room:
                return (
                    f"its median is {median:.1f} °C, and the training data's lay from {low:g} to {high:g} °C"
                )
        for name, value in scene.extremes().items():
            if picture and name.startswith("cold"):
                continue  # Its cold end may be lost in the background.
            slack = _PICTURE_SLACK if picture and name in ("hot_gap", "hot_tail") else 0
            if value > self.limits.get(name, np.inf) + slack:
                if name == "grain":
                    return "it is mostly noise, or its pixels are out of order"
                side = "hotter" if name.startswith("hot") else "colder"
                return f"something in it is much {side} than the rest, more so than in the training data"
        return None

    def is_equalised(self, scene: Scene) -> bool:
        """Unless the training scenes are about as even themselves."""
        return scene.is_equalised and scene.unevenness < _EVENER * self.least_unevenness

    def at_usual_resolution(self, levels: Levels, masked: bool) -> Levels:
        """Averaged down to the training frames' size, if it is clearly finer than all of them."""
        if levels.size <= _FINER * self.most_pixels:
            return levels
        factor = (self.usual_pixels / levels.size) ** 0.5
        size = [max(1, round(side * factor)) for side in levels.shape[::-1]]
        average = cv2.resize(levels, size, interpolation=cv2.INTER_AREA)
        if not masked:
            return np.asarray(average, np.uint8)
        # The background has no part in a pixel on the outline.
        cover = cv2.resize((levels > 0).view(np.uint8) * np.uint8(255), size, interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.divide(average, cover, scale=255).clip(min=1) * (cover > 127), np.uint8)

    def with_usual_tone(self, scene: Scene) -> Scene:
        """The same order of levels, in the training data's average histogram."""
        ranks = scene.shares.cumsum() - scene.shares / 2
        present = ranks[scene.shares > 0]
        return scene.mapped(np.interp((ranks - present[0]) / np.ptp(present), _QUANTILES, self.tone))


def _precision(samples: NDArray) -> NDArray:
    """The inverse covariance, shrunk toward a sphere, the more so the fewer the samples."""
    centred = samples - samples.mean(axis=0)
    covariance = centred.T @ centred / len(samples)
    size = len(covariance)
    shrink = min(1.0, 0.05 + size / len(samples) / 2)
    sphere = (np.trace(covariance) / size + 1e-3) * np.eye(size)
    return np.linalg.inv((1 - shrink) * covariance + shrink * sphere)


def _measure(patterns: NDArray, mean: NDArray, precision: NDArray) -> tuple[NDArray, NDArray]:
    """Each pattern's discriminant, and its distance from the mean as it is and reversed."""
    offsets = np.stack([patterns - mean, -patterns - mean], axis=1)
    return patterns @ precision @ mean, np.sqrt(((offsets @ precision) * offsets).sum(axis=2))


def _direction(evidence: float, prior: float, distances: NDArray, furthest: float) -> Direction:
    """Unless the prior agrees, a scene is turned over only if it is then well within the training data."""
    if evidence + prior >= _TO_KEEP and distances[0] <= furthest * (_LEEWAY if prior >= 0 else 1):
        return "forward"
    if evidence + prior <= -_TO_FLIP and distances[1] <= furthest * (_LEEWAY if prior < 0 else 1):
        return "reversed"
    return "unsure"


def _discriminants(kinds: NDArray) -> NDArray:
    """Linear discriminant analysis of `[scenes, kinds, features]`."""
    means = kinds.mean(axis=0)
    weights = means @ _precision((kinds - means).reshape(-1, kinds.shape[2]))
    return np.column_stack([weights, -(weights * means).sum(axis=1) / 2])


def _greyness(textures: NDArray, weights: NDArray) -> NDArray:
    scores = textures @ weights[:, :-1].T + weights[:, -1]
    return scores[..., 2:].max(axis=-1) - scores[..., :2].max(axis=-1)
