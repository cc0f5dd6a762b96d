"""A site against the training data, by subject and without labels: its camera, tone, framing and features."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...models.calibration import HabitEffect, Population
from ...thermal.profile.habits import Aspect
from ..guard.reasons import FINDINGS, REMEDIES, Reason
from .figures import Group
from .records import Audited, Standing
from .schema import Shift

FEWEST_SUBJECTS = 5
"""Fewer say too little of a site's habits."""

_HABIT_BY_CHANCE, _FEATURES_BY_CHANCE = 0.02, 0.005
"""How often a site like the training data may seem to have any habit, and how often to differ in features."""
_OVERLOOKED = 0.05
"""How often a habit may be stronger than the most that is said of it."""
_HARMFUL_CAMERA = 3.5
"""Times the model's budget: the decisions that a camera may be expected to change, before any margin.

The calibration errs high. Cameras that changed under 2% were mostly expected to change up to 6%, and those
that changed 10% over 7%.
"""
_LEAST_DISTANCE = 0.1
"""A variance. A mean that lies within a third of a standard deviation on each axis is no shift."""
_CAMERA_SHOWS = 0.25
"""The share of a site's subjects whose images must differ, for a harmless difference to be worth a line."""


@dataclass(frozen=True, eq=False)
class _Comparison:
    """The site's mean scores, which are 0 for the training subjects."""

    population: Population
    strengths: NDArray
    places: NDArray
    variance: float
    """Of a difference between two means of scores that vary by 1: the site's, and the training data's."""
    freedom: int

    @classmethod
    def of(cls, group: Group) -> Self | None:
        """None where the model file or the site has too little to compare."""
        calibration, count = group.metadata and group.metadata.calibration, subjects_compared(group)
        if not (calibration and (population := calibration.population)) or count < FEWEST_SUBJECTS:
            return None
        subjects = _by_subject(group.records)
        mean = np.mean([np.mean([each.scores for each in own], axis=0) for own in subjects], axis=0)
        strengths, places = np.split(mean, [len(population.habits)])
        called = [each.winner for own in subjects for each in own]
        shares = np.bincount(called, minlength=len(population.subjects)) / len(called)
        variance = 1 / count + float(np.sum(np.square(shares) / population.subjects))
        return cls(population, strengths, places, variance, count + min(population.subjects))

    def habits(self, chance: float) -> Iterator[tuple[HabitEffect, float, float]]:
        """Each with its strength, and how far luck takes that from the truth with no more than `chance`."""
        from scipy.special import stdtrit

        reach = stdtrit(self.freedom, 1 - chance) * self.variance**0.5
        for habit, signed in zip(self.population.habits, self.strengths.tolist(), strict=True):
            yield habit, abs(signed) if habit.either_way else signed, reach * habit.spread


def site_shifts(group: Group) -> list[Shift]:
    """Of the camera, of each aspect of habit, or else one in the features that nothing explains."""
    if not (calibration := group.metadata and group.metadata.calibration):
        return []
    shifts = list(_camera(_by_subject(group.records), calibration.max_changed))
    if comparison := _Comparison.of(group):
        shifts += _habits(comparison, calibration.max_changed)
        if not any(shift.harmful for shift in shifts):
            shifts += _unexplained(comparison.places, comparison.variance)
    return shifts


def habit_not_ruled_out(group: Group) -> tuple[Aspect, float] | None:
    """The worst that the site may have, for all that its subjects show, and the decisions that it changes."""
    if not (comparison := _Comparison.of(group)):
        return None
    bounds = ((habit, strength + reach) for habit, strength, reach in comparison.habits(_OVERLOOKED))
    return max(((habit.aspect, habit.changed * bound) for habit, bound in bounds), key=lambda pair: pair[1])


def subjects_compared(group: Group) -> int:
    """Files without a subject are taken to have as many images a subject as the training data had."""
    compared = group.where([record.standing for record in group.records])
    known, trained = len(set(compared.subjects) - {None}), group.metadata and group.metadata.cross_validation
    return known + round((compared.people - known) * (trained.subjects / trained.images if trained else 1))


def _camera(subjects: Sequence[Sequence[Standing]], budget: float) -> Iterator[Shift]:
    """The guard has assessed each image. Here that is averaged, with each subject counted once."""
    changed, differing, causes = 0.0, 0.0, defaultdict[Reason, float](float)
    for own in subjects:
        weight = 1 / len(own) / len(subjects)
        for assessment in (each.assessment for each in own):
            changed += weight * assessment.changed
            if assessment.differences:
                differing += weight
                causes[assessment.differences[0]] += weight * assessment.changed
    harmful = changed > _HARMFUL_CAMERA * budget
    if causes and (harmful or differing >= _CAMERA_SHOWS):
        cause = max(causes, key=causes.__getitem__)
        what = f"The site's images are {FINDINGS[cause]}."
        yield Shift(cause=cause, what=what, changed=changed, harmful=harmful, remedy=REMEDIES[cause])


def _unexplained(places: NDArray, variance: float) -> Iterator[Shift]:
    from scipy.special import chdtri

    by_chance = variance * chdtri(len(places), _FEATURES_BY_CHANCE) / len(places)
    if np.mean(places**2) > max(by_chance, _LEAST_DISTANCE):
        what = "To the network, the site's scenes differ from the training scenes, and we cannot tell why."
        remedy = "Label them to check accuracy, or train on this site too."
        yield Shift(cause="unexplained", what=what, changed=None, harmful=True, remedy=remedy)


def _habits(comparison: _Comparison, budget: float) -> Iterator[Shift]:
    """No margin guards against a habit, so all that it changes is answered differently."""
    found = defaultdict(list)
    for habit, strength, reach in comparison.habits(_HABIT_BY_CHANCE / len(comparison.strengths)):
        if strength > reach:
            found[habit.aspect].append((strength / habit.spread, strength, habit))
    for aspect, candidates in found.items():
        _, strength, habit = max(candidates, key=lambda candidate: candidate[0])
        changed = min(habit.changed * strength, 0.5)
        what = f"The site's {aspect} differs: its images look {habit.name}."
        yield Shift(
            cause=aspect, what=what, changed=changed, harmful=changed > budget, remedy=REMEDIES[aspect]
        )


def _by_subject(records: Sequence[Audited]) -> list[list[Standing]]:
    subjects = defaultdict(list)
    for record in records:
        if record.standing:
            subjects[record.entry.subject or record.entry.file.path].append(record.standing)
    return list(subjects.values())
