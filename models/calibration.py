"""How far each condition moves a model's answer, and the reading of one image against that."""

import base64
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from ..thermal.conditions import Difference
from ..thermal.profile.condition import Measured, Resolution
from ..thermal.profile.habits import Aspect
from ..thermal.recipe import Range
from .decision import Floats

_LIKELY = 0.3
"""A probability. A difference that is at least this likely is named as a reason."""
_RULED_OUT = 100.0
"""In log odds: against a condition that the facts exclude."""
_FURTHEST = 6.0
"""In standard deviations. Beyond it a linear model would only extrapolate."""


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Array(_Frozen):
    """Numbers in base64, little-endian and row by row. As JSON numbers they would take megabytes."""

    shape: tuple[int, ...]
    dtype: Literal["<f2", "<f4"]
    data: str = Field(repr=False)

    @classmethod
    def of(cls, values: NDArray[np.floating], dtype: Literal["<f2", "<f4"] = "<f2") -> Self:
        data = base64.b64encode(values.astype(dtype).tobytes()).decode()
        return cls(shape=values.shape, dtype=dtype, data=data)

    @property
    def values(self) -> NDArray[np.float32]:
        return _decoded(self.data, self.dtype).reshape(self.shape)


@lru_cache(maxsize=256)
def _decoded(data: str, dtype: str) -> NDArray[np.float32]:
    return np.frombuffer(base64.b64decode(data), dtype).astype(np.float32)


class Standard(_Frozen):
    """Puts what is known of an image on one scale: its condition, its logits, and the network's features."""

    mean: Array
    spread: Array

    @staticmethod
    def joined(measured: Measured, logits: Floats, features: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.concatenate([measured.vector, logits, features], dtype=np.float32)

    def rows(self, joined: NDArray[np.float32]) -> NDArray[np.float32]:
        """Standard scores, with a 1 after the last for the models' constants."""
        scores = ((joined - self.mean.values) / self.spread.values).clip(-_FURTHEST, _FURTHEST)
        return np.concatenate([scores, np.ones_like(scores[..., :1])], axis=-1)


class Effect(_Frozen):
    """What one of the simulated conditions does to the model."""

    name: str
    differences: tuple[Difference, ...]
    picture: bool = False
    """Whether such a camera saves pictures."""
    changed: float
    """The share of decisions that it changes, were there no margin and no correction."""
    margin: float
    """In logits: the lead that a corrected answer must have, over the threshold or the next class."""
    answered: float
    """The share of images that clear the margin."""


@dataclass(frozen=True)
class Assessment:
    """What an image's condition means for its answer. The defaults are for one that means nothing."""

    differences: tuple[Difference, ...] = ()
    """How it differs from the training frames, likeliest first."""
    shift: tuple[float, ...] = ()
    """What to add to each of the network's logits, to get the likeliest answer for a clean frame."""
    margin: float = 0.0
    changed: float = 0.0
    """The share of decisions that such a condition changes."""
    condition: str | None = None
    """The name of the likeliest condition. None for a frame like the training frames."""


class HabitEffect(_Frozen):
    """What one of the simulated habits does to the model, and how well it can be seen."""

    name: str
    aspect: Aspect
    either_way: bool
    changed: float
    """The share of decisions that it changes at the simulated strength, which is 1."""
    spread: float
    """The standard deviation of its strength among clean frames, each with its subject left out."""


class Population(_Frozen):
    """The training subjects as a whole, for a site's audit. No score moves with the share of sick ones."""

    subjects: tuple[int, ...]
    """Those called each class, as `winners` numbers them. They bound how well any mix's means are known."""
    habits: tuple[HabitEffect, ...]
    usual_traits: Array
    strengths: Array
    """`[traits, habits]`: from a frame's traits to the strength of each habit."""
    usual_features: Array
    """Of the last of the network's features, which tell of the scene and not of its texture."""
    axes: Array
    """`[features, axes]`: the main ways in which training scenes differ, each scaled to a variance of 1."""

    def scores(self, traits: NDArray[np.float32], features: NDArray[np.float32]) -> NDArray[np.float32]:
        """The strength of each habit, and then the place along each axis. All are 0 for the usual frame."""
        usual = self.usual_features.values
        strengths = (traits - self.usual_traits.values) @ self.strengths.values
        return np.concatenate(
            [strengths, (features[-len(usual) :] - usual) @ self.axes.values], dtype=np.float32
        )


class Calibration(_Frozen):
    """Made at export from the model's own frames. It holds only statistics over all of them."""

    frames: int
    copies: int
    """The simulated images that it was fitted to."""
    max_changed: float
    """The budget: the share of a condition's images that may be answered differently."""
    harmless: float
    """A condition that changes no more than this share of decisions needs no margin."""
    resolution: Resolution
    usual: dict[str, Range]
    """The range of the training frames in each of `Measured.facts`."""
    worst: dict[str, float]
    """The most that was calibrated of each of `Measured.severities`."""
    aspects: Range
    """Between which the aspect lay in any simulated image."""
    effects: tuple[Effect, ...]
    standard: Standard
    likeness: Array
    """Scores whose softmax gives, first, the probability that a frame is like the training frames."""
    least_likeness: float
    kinds: Array
    """Scores whose softmax gives the probability of each of `effects`."""
    shifts: Array
    """The shift of the first logit in each of `effects`, then that of the next."""
    has_a_top: bool = True
    """False where the training scenes look alike upside down, so that none may be turned over."""
    population: Population | None = None
    repainting: Effect | None = None
    """For a model trained on pictures: what it does to give the network their levels, painted again."""
    redrawing: Effect | None = None
    """The same with their overlays and margins put back."""

    def with_repainting(self, assessment: Assessment, measured: Measured, repaired: bool) -> Assessment:
        """That of an image whose levels were painted, for a model that was trained on pictures."""
        effect = (measured.picture is not None and self.redrawing) or self.repainting
        if not effect or effect.changed <= self.harmless:
            return assessment
        return replace(
            assessment,
            differences=assessment.differences or (() if repaired else effect.differences),
            # The two errors are independent.
            margin=float(np.hypot(assessment.margin, effect.margin)),
            changed=max(assessment.changed, effect.changed),
        )

    def beyond(self, measured: Measured) -> list[str]:
        """Those of its severities that are past all that was calibrated."""
        return [name for name, value in measured.severities.items() if value > self.worst[name]]

    def assess(
        self, measured: Measured, logits: Floats, features: NDArray[np.float32], repaired: bool
    ) -> Assessment:
        """`repaired` says that repair has found something amiss already."""
        row = self.standard.rows(Standard.joined(measured, logits, features))
        if within(self.usual, measured) and softmax(row @ self.likeness.values)[0] >= self.least_likeness:
            return Assessment()
        chances = softmax(row @ self.kinds.values - _RULED_OUT * self._ruled_out(measured))
        changed = float(chances @ [effect.changed for effect in self.effects])
        condition = self.effects[int(chances.argmax())].name
        if changed <= self.harmless:
            return Assessment(changed=changed, condition=condition)
        return Assessment(
            differences=self._differences(chances, measured, repaired),
            shift=tuple(float(each @ chances) for each in np.split(row @ self.shifts.values, len(logits))),
            # In doubt between two conditions, the one with the wider margin counts for more.
            margin=float(np.sqrt(chances @ [effect.margin**2 for effect in self.effects])),
            changed=changed,
            condition=condition,
        )

    def _ruled_out(self, measured: Measured) -> NDArray[np.bool_]:
        """For each of `effects`. What has lost more than the training frames did came as a picture."""
        worn = any(value > self.usual[name][1] for name, value in measured.wear._asdict().items())
        return np.array([worn and not effect.picture for effect in self.effects])

    def _differences(
        self, chances: NDArray[np.floating], measured: Measured, repaired: bool
    ) -> tuple[Difference, ...]:
        odds: dict[Difference, float] = {"resolution": float(measured.resized < 0)}
        for chance, effect in zip(chances, self.effects, strict=True):
            for difference in effect.differences:
                odds[difference] = odds.get(difference, 0.0) + chance
        likeliest, *others = sorted(odds, key=odds.__getitem__, reverse=True)
        # Where repair found nothing amiss, there must be something to tell the site.
        named = odds[likeliest] >= _LIKELY or not repaired
        return (likeliest, *(name for name in others if odds[name] >= _LIKELY)) if named else ()


def within(ranges: dict[str, Range], measured: Measured) -> bool:
    facts = measured.facts
    return all(low <= facts[name] <= high for name, (low, high) in ranges.items() if name in facts)


def softmax(scores: NDArray[np.floating]) -> NDArray[np.floating]:
    """Along the last axis. SciPy's would add its import to every command's start."""
    raised = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return raised / raised.sum(axis=-1, keepdims=True)
