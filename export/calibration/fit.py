"""From the runs of a calibration to what the guard reads an image against."""

from collections.abc import Sequence

import numpy as np

from ...models.calibration import RELATIVE_SIZES, Array, Calibration, Effect, within
from ...models.decision.contests import leads
from ...thermal.conditions import CONDITIONS, Condition
from ...thermal.profile.condition import Resolution
from ...thermal.profile.outline import Outline
from ...thermal.recipe import Range
from .corrections import Regressions
from .linear import Matrix
from .margins import Harm, errors_of
from .recognition import Table, fit_kinds, fit_likenesses
from .runs import BENT_BY, Run, Runs, subjects_of

_HARMLESS = 0.75
"""Of the budget. A condition that seems to use more of it gets a margin, since that figure is an estimate."""
_FEWEST_COPIES = 3
"""A condition with fewer is one that repair withholds before the judge sees it."""
_TOLERANCE = 0.03
"""In the units of a fact: 3% of a ratio, or the root of 0.1% of the pixels."""
_PAST = 0.15
"""How far past the worst calibrated severity an image may be, as a share of the range that was seen."""


def fit_calibration(runs: Runs, resolution: Resolution, textures: int, max_changed: float) -> Calibration:
    counts = np.bincount([run.condition for run in runs.copies], minlength=len(CONDITIONS))
    copies = [run for run in runs.copies if counts[run.condition] >= _FEWEST_COPIES]
    conditions, kinds = np.unique([run.condition for run in copies], return_inverse=True)
    clean, table, harm = [*runs.frames, *runs.variants], Table.of(copies, textures), Harm(runs.variants)
    kind_weights, chances = fit_kinds(table, copies, kinds)
    regressions = Regressions(table, copies, kinds, chances, table.rows(runs.originals).mean(axis=0))
    shifts, residuals = regressions.shifts()

    before, bare = np.array([run.clean_logits for run in copies]), np.array([run.logits for run in copies])
    corrected = before - residuals
    sizes = np.column_stack(
        [harm.of_copies(before, bare), np.abs(leads(residuals, ranked_by=corrected)[:, 0])]
    )
    (size_weights, expected), usual_sizes = regressions.sizes(sizes), regressions.means(sizes)
    largest = float(usual_sizes[:, 1].max()) * RELATIVE_SIZES[1] + 1e-9
    margins = harm.margins(before, corrected, expected[:, 1], largest, max_changed)

    usual = _usual(runs.frames)
    likenesses, passing = fit_likenesses(table, clean, [run for run in copies if within(usual, run.measured)])
    unseen = np.bincount(kinds, sizes[:, 0] * [run in passing for run in copies]) / counts[conditions]
    effects = (
        _effect(CONDITIONS[condition], figures, margins, harm)
        for condition, figures in zip(conditions, np.column_stack([usual_sizes, unseen]), strict=True)
    )
    repainting, redrawing = (
        harm.of_repainting(painted, max_changed) if len(painted) >= _FEWEST_COPIES else None
        for painted in (runs.repainted, runs.redrawn)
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
        likenesses=tuple(likenesses),
        kinds=Array.of(kind_weights),
        shifts=Array.of(shifts),
        sizes=Array.of(size_weights),
        margins=tuple(map(tuple, margins.T.tolist())),
        bending=_mean_error(runs.bent) / BENT_BY,
        greying={name: _mean_error(greyed) for name, greyed in runs.greyed.items()},
        outline=_outline(runs),
        repainting=repainting,
        redrawing=redrawing,
    )


def _effect(condition: Condition, figures: Matrix, margins: Matrix, harm: Harm) -> Effect:
    changed, error, unseen = figures.tolist()
    margin = float(np.interp(error, margins[0], margins[1]))
    return Effect(
        name=condition.name,
        differences=condition.differences,
        picture=bool(condition.saved),
        changed=round(changed, 4),
        unseen=round(unseen, 4),
        error=error,
        margin=round(margin, 3),
        answered=round(harm.answered(margin), 3),
    )


def _mean_error(copies: Sequence[Run]) -> float:
    return float(errors_of(copies)[:, 0].mean())


def _outline(runs: Runs) -> Outline:
    """A site's habits of tone and framing make no other scene. An audit names them for what they are."""
    sound = [*runs.sound, *(after for pairs in runs.habits for _, after in pairs)]
    return Outline.fit(np.array([run.measured.edges for run in sound]), subjects_of(sound))


def _usual(frames: Sequence[Run]) -> dict[str, Range]:
    facts, subjects = [run.measured.facts for run in frames], len(set(subjects_of(frames)))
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
