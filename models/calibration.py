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
from ..thermal.profile.outline import Edges, Outline
from ..thermal.recipe import Range
from .decision import Floats
from .decision.contests import softmax

_LIKELY = 0.3
"""A probability. A difference that is at least this likely is named as a reason."""
_RULED_OUT = 100.0
"""In log odds: against a condition that the facts exclude."""
_FURTHEST = 6.0
"""In standard deviations. Beyond it a linear model would only extrapolate."""
_UNTRIED_COLOURS = 1.1
"""A ratio of errors. The calibration tried compression and overlays in other palettes than a doubtful one."""
_ONE_WAY = 1.3
"""A ratio of errors. Margins are for errors either way, and another tone moves most answers the same way."""
RELATIVE_SIZES = (0.4, 3.0)
"""Multiples of its condition's mean, between which the harm and the error of one image are expected."""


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


class Likeness(_Frozen):
    """A perceptron on a row's first columns and its 1. The first score is for being like training frames."""

    first: Array
    second: Array
    least: float
    """The probability below which an image is unlike them."""

    @staticmethod
    def chance(rows: Floats, first: Floats, second: Floats) -> Floats:
        return softmax((leading(rows, len(first) - 1) @ first).clip(min=0) @ second)[..., 0]

    def passes(self, row: Floats) -> bool:
        return bool(self.chance(row, self.first.values, self.second.values) >= self.least)


class Top(_Frozen):
    """Which way up the training scenes are, at a glance that costs no run of the network."""

    weights: Array
    least: float
    """The score below which a frame looks upside down."""

    @staticmethod
    def lopsidedness(edges: Edges) -> NDArray[np.float32]:
        """A frame's edges, less themselves upside down."""
        lopsided = (edges - edges[::-1, ::-1]).ravel()
        return np.float32(1 / (np.linalg.norm(lopsided) + 1e-6)) * lopsided

    def is_below(self, edges: Edges) -> bool:
        return bool(self.lopsidedness(edges) @ self.weights.values < self.least)


class Effect(_Frozen):
    """What one of the simulated conditions does to the model."""

    name: str
    differences: tuple[Difference, ...]
    picture: bool = False
    """Whether such a camera saves pictures."""
    changed: float
    """The share of decisions that it changes, were there no margin and no correction."""
    unseen: float = 0.0
    """The part of that share in images that pass for training frames, which no margin can guard."""
    error: float
    """In logits: the mean error of a corrected answer's lead, over the threshold or the next class."""
    margin: float
    """The lead that such an answer must have. A harsher image of this kind needs more, and a milder less."""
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
    error: float = 0.0
    """In logits: the mean error of a corrected lead, which the margin is for."""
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
    likenesses: tuple[Likeness, ...]
    """A frame like the training frames passes each."""
    kinds: Array
    """Scores whose softmax gives the probability of each of `effects`."""
    shifts: Array
    """`[logits, columns of a row, effects]`: the weights of each logit's shift."""
    sizes: Array
    """The same on the measures alone, for how far an image exceeds its effect's `changed` and `error`."""
    margins: tuple[tuple[float, float], ...]
    """Sizes of error, each with the margin that keeps to the budget."""
    bending: float
    """The error of a lead for each level by which a learned table misplaces its colours."""
    greying: dict[str, float]
    """For each palette whose brightness only rises: the error of a lead if its grey is read as White Hot."""
    outline: Outline
    top: Top | None = None
    """None where the training scenes look alike upside down, so that none may be turned over."""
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

    def with_doubt(self, assessment: Assessment, doubt: float) -> Assessment:
        """That of a picture whose table was learned, and may misplace its colours by `doubt` levels."""
        return self._with_error(assessment, doubt * self.bending)

    def with_greying(self, assessment: Assessment, palette: str) -> Assessment:
        """That of a grey picture whose tone suggests that it was in `palette` once."""
        return self._with_error(assessment, _ONE_WAY * self.greying[palette])

    def _with_error(self, assessment: Assessment, of_colours: float) -> Assessment:
        error = float(_UNTRIED_COLOURS * np.hypot(assessment.error, of_colours))
        return replace(assessment, error=error, margin=self._margin(error))

    def _margin(self, error: float) -> float:
        sizes, margins = np.transpose(self.margins)
        return float(np.interp(error, sizes, margins)) * max(1, error / sizes[-1])

    def beyond(self, measured: Measured) -> list[str]:
        """Those of its severities that are past all that was calibrated."""
        return [name for name, value in measured.severities.items() if value > self.worst[name]]

    def assess(
        self, measured: Measured, logits: Floats, features: NDArray[np.float32], repaired: bool
    ) -> Assessment:
        """`repaired` says that repair has found something amiss already."""
        row = self.standard.rows(Standard.joined(measured, logits, features))
        if within(self.usual, measured) and all(each.passes(row) for each in self.likenesses):
            return Assessment()
        chances = softmax(row @ self.kinds.values - _RULED_OUT * self._ruled_out(measured))
        usual = chances @ [(effect.changed, effect.error) for effect in self.effects]
        excess = leading(row, len(measured.vector)) @ self.sizes.values @ chances
        changed, error = (usual * (1 + excess).clip(*RELATIVE_SIZES)).tolist()
        condition = self.effects[int(chances.argmax())].name
        # That estimate may be low. An image that cannot be `ok` anyway loses little by a margin.
        if (harmless := changed <= self.harmless) and not repaired:
            return Assessment(changed=changed, condition=condition)
        return Assessment(
            differences=() if harmless else self._differences(chances, measured, repaired),
            shift=tuple((row @ self.shifts.values @ chances).tolist()),
            margin=self._margin(error),
            error=error,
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


def leading(rows: Floats, columns: int) -> Floats:
    """So many of their first columns, and their 1."""
    return np.concatenate([rows[..., :columns], rows[..., -1:]], axis=-1)


def within(ranges: dict[str, Range], measured: Measured) -> bool:
    facts = measured.facts
    return all(low <= facts[name] <= high for name, (low, high) in ranges.items() if name in facts)
