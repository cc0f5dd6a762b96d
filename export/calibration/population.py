"""From the runs of a calibration to what an audit needs to know of the training subjects as a whole."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from ...models.calibration import Array, HabitEffect, Population
from ...models.decision.contests import winners
from ...thermal.conditions import CONDITIONS
from ...thermal.profile.habits import HABITS
from .linear import Matrix, folds, principal_axes, spread_of
from .margins import Harm
from .runs import Run, Runs, subjects_of

_IGNORED = 5.0
"""A variance, in units of a difference that must not count, such as that between the classes."""
_SHRINKAGE = 0.05
"""Of a trait's variance. It keeps a direction from resting on traits that happen to agree in this sample."""
_LEAST_SPREAD = 0.01
"""Of a trait, most of which are shares. Frames that are all framed alike must not make 1% a finding."""
_AXES, _SUBJECTS_AN_AXIS = 16, 4
"""The most axes, and the subjects that each takes, so that none is one person's."""
_CAMERA_AXES = 6
"""The directions in which cameras move the features. Each image's condition is judged by itself."""
_FEWEST_SUBJECTS = 3

_Reading = Callable[[Run], Matrix]


def fit_population(runs: Runs, textures: int) -> Population:
    """`textures` are the features, from the first, that tell of texture."""
    traits = np.array([run.traits for run in runs.frames])
    logits = np.array([run.logits for run in runs.frames])
    subjects = subjects_of(runs.frames)
    moves = np.array([_mean_move(pairs, lambda run: run.traits) for pairs in runs.habits])
    cameras = _camera_moves(runs, lambda run: run.traits)
    unseen = np.zeros((len(traits), len(HABITS)))
    for held in folds(subjects):
        weights = _strengths(traits[~held], logits[~held], moves, cameras)
        unseen[held] = (traits[held] - traits[~held].mean(axis=0)) @ weights
    harm = Harm(runs.variants)
    habits = (
        HabitEffect(
            name=habit.name,
            aspect=habit.aspect,
            either_way=habit.either_way,
            changed=round(float(harm.changed(np.array([b.logits - a.logits for a, b in pairs])).mean()), 4),
            spread=float(spread),
        )
        for habit, pairs, spread in zip(HABITS, runs.habits, unseen.std(axis=0), strict=True)
    )
    features = np.array([run.features[textures:] for run in runs.frames])
    rank = min(_AXES, len(set(subjects)) // _SUBJECTS_AN_AXIS, features.shape[1] // _SUBJECTS_AN_AXIS)
    axes = _axes(features, logits, _camera_moves(runs, lambda run: run.features[textures:]), max(rank, 1))
    called = (set(subjects[winners(logits) == number]) for number in range(logits.shape[1] + 1))
    return Population(
        subjects=tuple(max(len(each), _FEWEST_SUBJECTS) for each in called),
        habits=tuple(habits),
        usual_traits=Array.of(traits.mean(axis=0), "<f4"),
        strengths=Array.of(_strengths(traits, logits, moves, cameras), "<f4"),
        usual_features=Array.of(features.mean(axis=0), "<f4"),
        axes=Array.of(axes, "<f4"),
    )


def _strengths(traits: Matrix, logits: Matrix, moves: Matrix, cameras: Matrix) -> Matrix:
    """A discriminant for each habit, deaf to the class, to cameras and to the habits of the other aspect."""
    spread = np.maximum(traits.std(axis=0), _LEAST_SPREAD)
    scores = (traits - traits.mean(axis=0)) / spread
    usual = scores.T @ scores / len(scores) + _SHRINKAGE * np.eye(len(spread))
    columns = []
    for habit, move in zip(HABITS, moves / spread, strict=True):
        others = moves[[other.aspect != habit.aspect for other in HABITS]]
        ignored = np.vstack([_between_classes(traits, logits), others, cameras]) / spread
        weights = np.linalg.solve(usual + _IGNORED * ignored.T @ ignored, move)
        columns.append(weights / max(weights @ move, 1e-6) / spread)
    return np.transpose(columns)


def _axes(features: Matrix, logits: Matrix, cameras: Matrix, rank: int) -> Matrix:
    spread = spread_of(features)
    scores = (features - features.mean(axis=0)) / spread
    by_cameras = principal_axes(cameras / spread, min(_CAMERA_AXES, rank))[0]
    ignored = np.linalg.qr(np.column_stack([*_between_classes(scores, logits), by_cameras]))[0]
    axes, variances = principal_axes(scores - scores @ ignored @ ignored.T, rank)
    return axes / np.sqrt(np.maximum(variances, 1e-3)) / spread[:, None]


def _between_classes(rows: Matrix, logits: Matrix) -> Matrix:
    """How rows differ between the decisions, and along each logit, over two of its standard deviations."""
    covariates = np.vstack([np.eye(logits.shape[1] + 1)[1:, winners(logits)], logits.T])
    covariates -= covariates.mean(axis=1, keepdims=True)
    return 2 * (covariates / (covariates.std(axis=1, keepdims=True) + 1e-9)) @ rows / len(rows)


def _camera_moves(runs: Runs, read: _Reading) -> Matrix:
    """For each condition that leaves tone and framing alone."""
    originals, pairs = {(run.subject, *run.logits): run for run in runs.originals}, defaultdict(list)
    for copy in runs.copies:
        condition = CONDITIONS[copy.condition]
        if "framing" not in condition.differences and not (condition.saved and condition.saved.equalised):
            pairs[copy.condition].append((originals[copy.subject, *copy.clean_logits], copy))
    return np.array([_mean_move(each, read) for each in pairs.values()])


def _mean_move(pairs: Sequence[tuple[Run, Run]], read: _Reading) -> Matrix:
    return np.mean([read(after) - read(before) for before, after in pairs], axis=0)
