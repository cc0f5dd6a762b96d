"""From the runs of a calibration to each condition's correction and margin."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...models.calibration import Array, Calibration, Effect, Standard, softmax, within
from ...models.decision.contests import crossings, leads
from ...thermal.conditions import CONDITIONS
from ...thermal.profile.condition import Resolution
from ...thermal.recipe import Range
from .linear import Indices, Matrix, fit_softmax, folds, kernel_ridge, principal_axes, spread_of
from .runs import Run, Runs

_NEW_SUBJECTS = 0.88
"""A ratio of errors. A training frame's copy also loses what the network had memorised of it."""
_NEAR_THE_THRESHOLD = 0.3
"""The share of logits that are added again, moved toward the threshold. New subjects do lie there."""
_HARMLESS = 0.75
"""Of the budget. A condition that seems to use more of it gets a margin, since that figure is an estimate."""
_FALSE_ALARMS = 0.008
"""The share of clean frames of unseen subjects that may be taken for degraded ones."""
_FEWEST_COPIES = 3
"""A condition with fewer is one that repair withholds before the judge sees it."""
_TEXTURE_AXES = 40
"""The directions of the early features that help to tell the conditions apart. More would overfit."""
_MEASURE_WEIGHT, _TEXTURE_WEIGHT, _CONSTANT_WEIGHT = 1.5, 0.4, 10.0
"""In log odds: the prior spread of a classifier's weight on a whitened measure, on a feature, and on 1."""
_OWN, _SHARED = 1.0, 1.5
"""The prior variances of a condition's own correction, and of the one that all conditions share."""
_REPAINTING_AIM = 0.7
"""Of the budget. The rest is for the condition that a repainted image is in as well."""
_PAINTERS = 2**0.5
"""A ratio of errors. A site's picture was painted by its camera and then by us, and ours only by us."""
_TOLERANCE = 0.03
"""In the units of a fact: 3% of a ratio, or the root of 0.1% of the pixels."""
_PAST = 0.15
"""How far past the worst calibrated severity an image may be, as a share of the range that was seen."""


@dataclass(frozen=True, eq=False)
class _Table:
    """Runs as rows of standard scores: the measures, the logits, the features, and a 1."""

    standard: Standard
    measures: int
    logits: int
    textures: int
    """The features, from the first, that tell of texture."""

    def rows(self, runs: Sequence[Run]) -> Matrix:
        return self.standard.rows(np.array([run.joined for run in runs]))

    def classifier(self, runs: Sequence[Run], kinds: Indices) -> tuple[Matrix, Matrix]:
        """Its weights, and each run's probabilities with its subject left out."""
        rows, count = self.rows(runs), int(kinds.max()) + 1
        basis = self._basis(rows)
        inputs, chances = rows @ basis, np.zeros((len(runs), count))
        for held in folds(_subjects(runs)):
            chances[held] = softmax(inputs[held] @ fit_softmax(inputs[~held], kinds[~held], count))
        return basis @ fit_softmax(inputs, kinds, count), chances

    def _basis(self, rows: Matrix) -> Matrix:
        """From rows to a classifier's inputs: whitened measures, whitened textures, and the constant."""
        first = self.measures + self.logits
        blocks = [
            (slice(self.measures), self.measures, _MEASURE_WEIGHT),
            (slice(first, first + self.textures), _TEXTURE_AXES, _TEXTURE_WEIGHT),
        ]
        parts = []
        for columns, rank, weight in blocks:
            mean = rows[:, columns].mean(axis=0)
            axes, variances = principal_axes(rows[:, columns] - mean, rank)
            part = np.zeros((rows.shape[1], len(variances)), np.float32)
            part[columns] = weight * axes / np.sqrt(variances + 0.01)
            part[-1] = -mean @ part[columns]
            parts.append(part)
        constant = np.zeros((rows.shape[1], 1), np.float32)
        constant[-1] = _CONSTANT_WEIGHT
        return np.hstack([*parts, constant])

    def corrections(self, runs: Sequence[Run], chances: Matrix) -> tuple[Matrix, Matrix]:
        """The weights of each condition's shifts, and each run's errors with its subject left out."""
        rows = self.rows(runs)
        # Each block gets one prior variance, which its columns share.
        features = rows.shape[1] - self.measures - self.logits - 1
        blocks = [self.measures, self.logits, features, 1]
        priors = np.repeat([0.3 / self.measures, 0.5 / self.logits, 1 / features, 0.5], blocks)
        weighted, gates = rows * priors.astype(np.float32), chances.astype(np.float32)
        kernel = (weighted @ rows.T) * (np.float32(_OWN) * (gates @ gates.T) + np.float32(_SHARED))
        shifts = np.array([run.clean_logits - run.logits for run in runs], np.float32)
        dual, errors = kernel_ridge(kernel, shifts, _subjects(runs))
        return np.hstack([weighted.T @ (each[:, None] * (_OWN * gates + _SHARED)) for each in dual.T]), errors


def fit_calibration(runs: Runs, resolution: Resolution, textures: int, max_changed: float) -> Calibration:
    counts = np.bincount([run.condition for run in runs.copies], minlength=len(CONDITIONS))
    copies = [run for run in runs.copies if counts[run.condition] >= _FEWEST_COPIES]
    conditions, kinds = np.unique([run.condition for run in copies], return_inverse=True)
    clean, table = [*runs.frames, *runs.variants], _table(copies, textures)
    usual = _usual(runs.frames)
    likeness, least_likeness = _likeness(table, clean, [run for run in copies if within(usual, run.measured)])
    kind_weights, chances = table.classifier(copies, kinds)
    shifts, errors = table.corrections(copies, chances)

    before, bare = np.array([run.clean_logits for run in copies]), np.array([run.logits for run in copies])
    # A copy counts toward its own condition, and toward those that it would be taken for.
    members = (np.eye(len(conditions))[kinds] + chances).T / 2
    harm = _Harm(before, bare, before - errors, members)
    effects = (
        Effect(
            name=CONDITIONS[condition].name,
            differences=CONDITIONS[condition].differences,
            picture=bool(CONDITIONS[condition].saved),
            changed=round(harm.changed(number), 4),
            margin=round(margin, 3),
            answered=round(answered, 3),
        )
        for number, condition in enumerate(conditions)
        for margin, answered in [harm.margin(number, max_changed)]
    )
    everything = [*clean, *copies]
    aspects = [run.measured.aspect for run in everything]
    return Calibration(
        frames=len(runs.frames),
        copies=len(copies),
        max_changed=max_changed,
        harmless=_HARMLESS * max_changed,
        resolution=resolution,
        usual=usual,
        worst=_worst(everything),
        aspects=(min(usual["aspect"][0], *aspects), max(usual["aspect"][1], *aspects)),
        effects=tuple(effects),
        standard=table.standard,
        likeness=Array.of(likeness),
        least_likeness=least_likeness,
        kinds=Array.of(kind_weights),
        shifts=Array.of(shifts),
        repainting=_repainting(runs.repainted, runs.variants, max_changed),
        redrawing=_repainting(runs.redrawn, runs.variants, max_changed),
    )


class _Harm:
    """What each condition does near the threshold, or between the likeliest class and each of its rivals.

    Few copies of any one condition cross the threshold, so counting them would be a lottery. Instead each
    condition gives only the size of its errors, and all of them together the shape.
    """

    def __init__(self, clean: Matrix, bare: Matrix, corrected: Matrix, members: Matrix) -> None:
        self._members, own = members, members.argmax(axis=0)
        nearer = _with_borderline(clean)
        self._crossed, self._tried = crossings(nearer, bare - clean), len(nearer)
        answers, errors = leads(corrected), _NEW_SUBJECTS * leads(clean - corrected, ranked_by=corrected)
        self._sizes, self._reaches = _spreads(errors, members), _spreads(answers[:, :1], members)
        self._errors = np.abs(errors / self._sizes[own])
        self._answers = _with_borderline(answers / self._reaches[own])

    def changed(self, condition: int) -> float:
        """The share that would cross, were each of its moves made from each clean image."""
        return float(np.average(self._crossed, weights=self._members[condition])) / self._tried

    def margin(self, condition: int, budget: float) -> tuple[float, float]:
        """The least that keeps to the budget, and the share of images that then get an answer."""
        return _margin(
            self._answers * self._reaches[condition], self._errors * self._sizes[condition], budget
        )


def _risks(answers: Matrix, errors: Matrix) -> Matrix:
    """Each answer's part in the share that change. Both are sizes of leads, with a column for each rival."""
    smaller = (np.sort(sizes).searchsorted(lead) for lead, sizes in zip(answers.T, errors.T, strict=True))
    # Half of the errors that are large enough lead toward the rival.
    return np.sum([1 - count / len(errors) for count in smaller], axis=0) / 2 / len(answers)


def _margin(answers: Matrix, errors: Matrix, budget: float) -> tuple[float, float]:
    answers = answers[answers[:, 0].argsort()]
    withheld = int(np.count_nonzero(_risks(answers, errors)[::-1].cumsum() > budget))
    return float(answers[withheld - 1, 0]) if withheld else 0.0, 1 - withheld / len(answers)


def _repainting(painted: Sequence[Run], variants: Sequence[Run], max_changed: float) -> Effect | None:
    """It gets no correction: which way it moves a logit depends on who painted the site's picture."""
    if len(painted) < _FEWEST_COPIES:
        return None
    errors = _PAINTERS * np.abs(
        [leads(run.logits - run.clean_logits, ranked_by=run.logits) for run in painted]
    )
    answers = np.array([leads(run.logits) for run in variants])
    margin, answered = _margin(answers, errors, _REPAINTING_AIM * max_changed)
    return Effect(
        name="repainted",
        differences=("look",),
        changed=round(float(_risks(answers, errors).sum()), 4),
        margin=round(margin, 3),
        answered=round(answered, 3),
    )


def _with_borderline(logits: Matrix) -> Matrix:
    """A network is sure of all its own frames, which would make any condition look harmless."""
    rng = np.random.default_rng(0)
    some = rng.permutation(logits)[: round(_NEAR_THE_THRESHOLD * len(logits))]
    return np.concatenate([logits, some * rng.random((len(some), 1))])


def _spreads(values: Matrix, weights: Matrix) -> Matrix:
    """Each column's root mean square under each row of weights. One more, usual value steadies it."""
    squares = values**2
    return (
        np.sqrt((weights @ squares + squares.mean(axis=0)) / (weights.sum(axis=1, keepdims=True) + 1)) + 1e-9
    )


def _table(copies: Sequence[Run], textures: int) -> _Table:
    joined, measures = np.array([run.joined for run in copies]), len(copies[0].measured.vector)
    logits = len(copies[0].logits)
    known, features = np.hsplit(joined, [measures + logits])
    spread = np.concatenate([np.maximum(known.std(axis=0), 0.05), spread_of(features)])
    standard = Standard(mean=Array.of(joined.mean(axis=0), "<f4"), spread=Array.of(spread, "<f4"))
    return _Table(standard, measures, logits, textures)


def _likeness(table: _Table, clean: Sequence[Run], alike: Sequence[Run]) -> tuple[Matrix, float]:
    """A classifier of clean frames against the copies that no fact gives away, and its limit."""
    runs = [*clean, *alike]
    weights, chances = table.classifier(
        runs, np.unique([run.condition for run in runs], return_inverse=True)[1]
    )
    return weights, min(float(np.quantile(chances[: len(clean), 0], _FALSE_ALARMS)), 0.5)


def _usual(frames: Sequence[Run]) -> dict[str, Range]:
    facts, subjects = [run.measured.facts for run in frames], len(set(_subjects(frames)))
    ranges = {}
    for name in dict.fromkeys(name for each in facts for name in each):
        low, high = np.quantile([each[name] for each in facts if name in each], [0, 1]).tolist()
        # A small sample has not seen its rare cases yet.
        room = _TOLERANCE + (high - low) * 3 / subjects
        ranges[name] = (low - room, high + room)
    return ranges


def _worst(runs: Sequence[Run]) -> dict[str, float]:
    severities = [run.measured.severities for run in runs]
    seen = {name: [each[name] for each in severities] for name in severities[0]}
    return {name: float(max(values) + _PAST * np.ptp(values) + _TOLERANCE) for name, values in seen.items()}


def _subjects(runs: Sequence[Run]) -> NDArray[np.intp]:
    return np.array([run.subject for run in runs])
