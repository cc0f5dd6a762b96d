"""The reference profile: averages and limits over the training scenes, to hold a new scene against."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import cv2
import numpy as np

from ..recipe import Levels, Range
from .direction import DirectionTest
from .fitted import Fitted
from .greyed import GreyedTest
from .look import Look
from .scene import Scene

_QUANTILES = np.linspace(0, 1, 33)
_MOST_SCENES = 600
"""Enough for the tests' forty features. More would only take longer."""
_RARE = 0.01
"""The share of training scenes at each end that may be flawed themselves, and set no limit."""
_FINER = 1.5
"""A ratio of pixels: beyond it a picture was enlarged, and is not just a large frame."""
_EVENER = 0.7
"""Of the least unevenness among the training scenes: below it, an even histogram is no accident."""
_FEWEST_LEVELS = 8
"""With fewer in use, one object has pressed all the rest of the scene into them."""
_UNMASKED = 0.1
"""Of the least share of background among the training scenes: less than that is no mask."""
_COOLER_CLINIC, _SAME_DEGREES = 10, 2
"""In °C: how far a median may be from the training data's, if scaling removes that and if it does not."""
_RARE_ROOM, _SMALL_SAMPLE = 0.2, 10
"""A limit's room, in steps from the median to the rare value: a share, and a number over the subjects."""
_PICTURE_SLACK = 32
"""In levels. A picture's are coarser than those of temperatures, so its hot end gets this much more room."""


class Objection(NamedTuple):
    reason: Literal["temperature", "scene"]
    clause: str


class _Extreme(NamedTuple):
    """One of `Scene.extremes`."""

    room: float
    """The least between its training values and its limit, in levels, °C or percent."""
    in_pictures: float
    """How much more room a picture gets. Its cold end may be lost in the background altogether."""
    objection: Objection


_HOT, _COLD = (
    Objection(
        "temperature", f"something in it is much {side} than the rest, more so than in the training data"
    )
    for side in ("hotter", "colder")
)
_EXTREMES = {
    "grain": _Extreme(40, 0, Objection("scene", "it is mostly noise, or its pixels are out of order")),
    "hot_gap": _Extreme(8, _PICTURE_SLACK, _HOT),
    "cold_gap": _Extreme(16, np.inf, _COLD),
    "hot_tail": _Extreme(16, _PICTURE_SLACK, _HOT),
    "cold_tail": _Extreme(16, np.inf, _COLD),
    "hot_degrees": _Extreme(1, 0, _HOT),
    "cold_degrees": _Extreme(3, np.inf, _COLD),
}


class Profile(Fitted):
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
    look: Look | None = None
    """How the training pictures were drawn. None if the frames came as temperatures."""

    @classmethod
    def fit(cls, scenes: Sequence[Scene], subjects: Sequence[str], look: Look | None = None) -> Self:
        """Errors are measured with each scene's subject left out."""
        chosen = np.random.default_rng(0).permutation(len(scenes))[:_MOST_SCENES]
        whose = np.array(subjects)[chosen]
        sample = [scenes[index] for index in chosen]
        extremes = [scene.extremes() for scene in scenes]
        limits = {}
        for name in sorted(set.intersection(*map(set, extremes))):
            usual, high = np.quantile([found[name] for found in extremes], [0.5, 1 - _RARE])
            # A small sample has not seen its rare cases yet.
            room = max(_EXTREMES[name].room, _RARE_ROOM * (high - usual))
            room += (high - usual) * _SMALL_SAMPLE / len(set(subjects))
            limits[name] = round(float(high + room), 1)
        medians = [median for scene in scenes if (median := scene.median_celsius) is not None]
        low, high = np.quantile(medians or [0], [_RARE, 1 - _RARE]).round()
        pixels = np.quantile([scene.levels.size for scene in scenes], [0.5, 1 - _RARE])
        return cls(
            direction=DirectionTest.fit(np.array([scene.pattern for scene in sample]), whose),
            greyed=GreyedTest.fit(sample, whose),
            limits=limits,
            median_celsius=(low, high) if medians else None,
            tone=np.mean([scene.quantiles(_QUANTILES) for scene in sample], axis=0).round(1).tolist(),
            least_unevenness=round(float(np.quantile([scene.unevenness for scene in scenes], _RARE / 2)), 3),
            least_extent=round(float(np.quantile([scene.extent for scene in sample], _RARE)), 2),
            least_background=round(float(np.quantile([s.background_share for s in scenes], _RARE)), 3),
            usual_pixels=round(pixels[0]),
            most_pixels=round(pixels[1]),
            look=look,
        )

    def objection(self, scene: Scene, fixed_range: bool, picture: bool = False) -> Objection | None:
        """Why the scene is unlike the training data, or None if it is not."""
        if np.count_nonzero(scene.shares) < _FEWEST_LEVELS:
            clause = "it shows next to no detail, or one object far hotter or colder than all the rest"
            return Objection("temperature", clause)
        if scene.background_share < _UNMASKED * self.least_background:
            return Objection("scene", "its background is not masked, as that of the training data is")
        if self.median_celsius and (median := scene.median_celsius) is not None:
            (low, high), room = self.median_celsius, _SAME_DEGREES if fixed_range else _COOLER_CLINIC
            if not low - room <= median <= high + room:
                clause = (
                    f"its median is {median:.1f} °C, and the training data's lay from {low:g} to {high:g} °C"
                )
                return Objection("temperature", clause)
        for name, value in scene.extremes().items():
            if value > self.limits.get(name, np.inf) + (_EXTREMES[name].in_pictures if picture else 0):
                return _EXTREMES[name].objection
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
