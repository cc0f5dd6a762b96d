"""The gate's checks of how well the model does: in its own palette, in others, and against its baseline."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ...thermal.datasets.labels import class_key
from ...thermal.palettes import PAPER_PALETTES
from ..checks import PAST_THE_BUDGET, Check, accuracy_limits, held_to_limit, not_checked
from ..guard.reasons import FINDINGS, REMEDIES, Reason
from ..guard.result import Result
from ..guard.trials import Trial
from ..guard.wording import lacking_checks
from ..output import percent
from ..policy import Policy
from ..statistics.estimates import Estimate
from .cameras import CAMERA_TRIALS
from .evidence import Evidence
from .outcomes import Outcomes
from .schema import TrialFigures, Unguarded

_WIDER_MARGIN = "Train with --augment, or export with a lower --max-changed."


@dataclass(frozen=True)
class Judge:
    evidence: Evidence
    policy: Policy

    def checks(self) -> Iterator[Check]:
        yield from self._own_palette()
        for trial in self.evidence.observer.trials:
            yield from self._palette_trial(trial)
        yield from self._cameras()
        if (limit := self.policy.max_auroc_drop) is not None:
            for name, (drop, _) in self._unguarded.items():
                remedy = f"The bare model loses too much in {name}. {_train_on(name)}."
                yield self._check("unguarded", f"AUROC drop in {name}", drop, remedy, at_most=limit)
        if self.evidence.observer.baseline:
            yield self._baseline()

    @cached_property
    def _unguarded(self) -> dict[str, tuple[Estimate, Unguarded]]:
        evidence, metadata = self.evidence, self.evidence.metadata
        own = evidence.answers(lambda frame: frame.unguarded.get(metadata.recipe.palette.name))
        figures = {}
        for name in (palette.name for palette in evidence.observer.other_palettes):
            other = evidence.answers(lambda frame, name=name: frame.unguarded.get(name))
            auroc = evidence.metrics(other)["auroc"]
            drop = evidence.metrics(own)["auroc"] - auroc
            changed = evidence.sample.mean(other.changed_from(own))
            row = Unguarded(
                auroc=auroc.value, auroc_drop=drop.value, auroc_drop_ci=drop.interval, flip_rate=changed.value
            )
            figures[name] = drop, row
        return figures

    def unguarded(self) -> dict[str, Unguarded]:
        return {name: row for name, (_, row) in self._unguarded.items()}

    def _own_palette(self) -> Iterator[Check]:
        evidence, policy = self.evidence, self.policy
        for limit in accuracy_limits(evidence.own, evidence.metadata.decision, policy):
            results = [frame.own.result for frame in evidence.frames if frame.entry.label in limit.classes]
            withheld = sum(result.probability is None for result in results)
            cause = f"{limit.cause} It may take a better model."
            if withheld > policy.max_withheld * len(results):
                cause = f"Withheld images count against it. {_why_withheld(results)} {cause}"
            counts = evidence.counts(*limit.classes) | {"withheld": withheld}
            yield self._check(
                "own palette", limit.name, limit.estimate, cause, counts, at_least=limit.at_least
            )

    @cached_property
    def _outcomes(self) -> dict[str, Outcomes]:
        trials = (*self.evidence.observer.trials, *CAMERA_TRIALS)
        return {trial.name: Outcomes(self.evidence, trial.name) for trial in trials}

    def trials(self) -> dict[str, TrialFigures]:
        return {name: outcomes.figures() for name, outcomes in self._outcomes.items()}

    def _share(self, trial: str, name: str, where: NDArray[np.bool_], failure: str, **limit: float) -> Check:
        counts = self.evidence.counts() | {name: int(where.sum())}
        return self._check(trial, name, self.evidence.sample.mean(where), failure, counts, **limit)

    def _answers(self, trial: str, remedy: str) -> Iterator[Check]:
        """The checks that every trial has."""
        outcomes, policy = self._outcomes[trial], self.policy
        failure = f"Too many such images get another prediction than the frame itself. {remedy}"
        changed = self._share(
            trial, "answered differently", outcomes.changed, failure, at_most=policy.max_changed
        )
        yield self._within_the_budget(changed, remedy)
        if policy.max_uncertain is not None:
            failure = f"Too many such images are uncertain. {REMEDIES['uncertain']}"
            yield self._share(trial, "uncertain", outcomes.uncertain, failure, at_most=policy.max_uncertain)

    def _within_the_budget(self, changed: Check, remedy: str) -> Check:
        """`max_changed` leaves room for a small test set's luck. A larger set is held to what it can show."""
        calibration = self.evidence.metadata.calibration
        if changed.blocks or not (self.policy.hold_to_budget and calibration and changed.interval):
            return changed
        if changed.interval[0] <= (limit := PAST_THE_BUDGET * calibration.max_changed):
            return changed
        message = (
            f"Beyond chance, over {percent(limit)} of such images get another prediction than the frame "
            f"itself, and the model's budget is {percent(calibration.max_changed)}. {remedy}"
        )
        return changed.model_copy(update={"status": "failed", "at_most": limit, "message": message})

    def _cameras(self) -> Iterator[Check]:
        """A file of format 1 promises nothing about cameras, so its figures are only reported."""
        if self.evidence.metadata.calibration:
            for camera in CAMERA_TRIALS:
                yield from self._answers(camera.name, _WIDER_MARGIN)
        else:
            worst = max(int(self._outcomes[camera.name].changed.sum()) for camera in CAMERA_TRIALS)
            found = f"In one trial {worst} of {len(self.evidence.frames)} images were answered differently."
            yield not_checked(
                "model", "other cameras", f"{lacking_checks(self.evidence.observer.model)} {found}"
            )

    def _palette_trial(self, trial: Trial) -> Iterator[Check]:
        outcomes, policy = self._outcomes[trial.name], self.policy
        if trial.reason != "palette":
            remedy = REMEDIES[trial.reason]
            lossy = f"{remedy} Or train with --augment."
        else:
            remedy = f"{_train_on(trial.drawing.palette.name)}, or have sites send temperatures."
            lossy = f"{remedy} Training with --augment also helps." if trial.drawing.quality else remedy
        failure = f"Such pictures pass the guard as ok. {remedy}"
        yield self._share(trial.name, "flagged", outcomes.flagged, failure, at_least=policy.min_flagged)
        why = _why_withheld([r for r in compress(outcomes.results, outcomes.withheld) if r]) or remedy
        failure = f"Too many such pictures get no prediction. {why}"
        yield self._share(trial.name, "withheld", outcomes.withheld, failure, at_most=policy.max_withheld)
        yield from self._answers(trial.name, lossy)
        yield self._check(
            trial.name,
            "AUROC drop after repair",
            outcomes.auroc_drop,
            f"Repair does not win back enough. {lossy}",
            at_most=policy.max_repaired_auroc_drop,
        )

    def _baseline(self) -> Check:
        evidence, baseline = self.evidence, self.evidence.observer.baseline
        assert baseline
        outcomes = [frame.baseline for frame in evidence.frames if frame.baseline]
        positives = set(map(class_key, evidence.metadata.decision.positives))
        old = np.array([_probability_of(positives, outcome.result) for outcome in outcomes])
        withheld, seen = int(np.isnan(old).sum()), sum(outcome.trained_on for outcome in outcomes)
        cause = "The model is worse than its baseline. Keep the baseline, or train a better model."
        if seen:
            cause = (
                f"The baseline was trained on {seen} of these frames. Test on frames that neither model saw."
            )
        check = self._check(
            "baseline",
            "AUROC drop",
            evidence.auroc(old) - evidence.own["auroc"],
            cause,
            evidence.counts() | {"withheld by the baseline": withheld},
            at_most=self.policy.max_baseline_auroc_drop,
        )
        if withheld > len(old) / 4 and not check.blocks:  # Any model would beat a baseline that is silent.
            why = _why_withheld([outcome.result for outcome in outcomes])
            message = f"The baseline withholds too many of these images to be compared. {why}"
            return check.model_copy(update={"status": "error", "message": message})
        return check

    def _check(
        self,
        group: str,
        name: str,
        estimate: Estimate,
        failure: str,
        counts: dict[str, int] | None = None,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> Check:
        counts = counts or self.evidence.counts()
        return held_to_limit(
            group, name, estimate, failure, counts, self.policy, at_least=at_least, at_most=at_most
        )


def _probability_of(keys: set[str], result: Result) -> float:
    """A baseline may spell its classes otherwise, and take others as positive."""
    given = result.probabilities
    return sum(given[name] for name in given if class_key(name) in keys) if given else np.nan


def _train_on(palette: str) -> str:
    return f"Train with --palettes {'mixed' if palette in PAPER_PALETTES else palette}"


def _why_withheld(results: Sequence[Result]) -> str:
    """The commonest reason, and its remedy."""
    reasons = Counter[Reason](result.reasons[0] for result in results if result.verdict == "unknown")
    return "".join(
        f"The guard takes {count} to be {FINDINGS[reason]}. {REMEDIES[reason]}"
        for reason, count in reasons.most_common(1)
    )
