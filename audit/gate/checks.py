"""The gate's checks of how well the model does: in its own palette, in others, and against its baseline."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...thermal.datasets.labels import class_key
from ...thermal.palettes import PAPER_PALETTES
from ..checks import Check, accuracy_limits, held_to_limit
from ..guard.reasons import FINDINGS, REMEDIES, Reason
from ..guard.result import Result
from ..guard.trials import Trial
from ..policy import Policy
from ..statistics.estimates import Estimate, changed_decisions
from .evidence import Evidence
from .schema import Unguarded


@dataclass(frozen=True)
class Judge:
    evidence: Evidence
    policy: Policy

    def checks(self) -> Iterator[Check]:
        yield from self._own_palette()
        for trial in self.evidence.observer.trials:
            yield from self._trial(trial)
        if (limit := self.policy.max_auroc_drop) is not None:
            for name, (drop, _) in self._unguarded.items():
                remedy = f"The bare model loses too much in {name}. {_train_on(name)}."
                yield self._check("unguarded", f"AUROC drop in {name}", drop, remedy, at_most=limit)
        if self.evidence.observer.baseline:
            yield self._baseline()

    @cached_property
    def _unguarded(self) -> dict[str, tuple[Estimate, Unguarded]]:
        evidence, metadata = self.evidence, self.evidence.metadata
        own = evidence.values(lambda frame: frame.unguarded.get(metadata.recipe.palette.name))
        figures = {}
        for name in (palette.name for palette in evidence.observer.other_palettes):
            other = evidence.values(lambda frame, name=name: frame.unguarded.get(name))
            auroc = evidence.metrics(other)["auroc"]
            drop = evidence.metrics(own)["auroc"] - auroc
            changed = evidence.sample.mean(changed_decisions(own, other, metadata.threshold))
            row = Unguarded(
                auroc=auroc.value, auroc_drop=drop.value, auroc_drop_ci=drop.interval, flip_rate=changed.value
            )
            figures[name] = drop, row
        return figures

    def unguarded(self) -> dict[str, Unguarded]:
        return {name: row for name, (_, row) in self._unguarded.items()}

    def _own_palette(self) -> Iterator[Check]:
        evidence, policy = self.evidence, self.policy
        for limit in accuracy_limits(evidence.own, evidence.metadata, policy):
            results = [frame.own.result for frame in evidence.frames if frame.entry.label in limit.classes]
            withheld = sum(result.probability is None for result in results)
            cause = f"{limit.cause} It may take a better model."
            if withheld > policy.max_withheld * len(results):
                cause = f"Withheld images count against it. {_why_withheld(results)} {cause}"
            counts = evidence.counts(*limit.classes) | {"withheld": withheld}
            yield self._check(
                "own palette", limit.name, limit.estimate, cause, counts, at_least=limit.at_least
            )

    def _trial(self, trial: Trial) -> Iterator[Check]:
        evidence, policy = self.evidence, self.policy
        results = [frame.trials.get(trial.name) for frame in evidence.frames]
        repaired = np.array([result and result.probability for result in results], dtype=float)
        flagged = np.array([not result or result.verdict != "ok" for result in results], dtype=bool)
        withheld = np.isnan(repaired) & ~np.array([r and "uncertain" in r.reasons for r in results], bool)
        if trial.reason != "palette":
            remedy = REMEDIES[trial.reason]
            lossy = f"{remedy} Or train with --augment."
        else:
            remedy = f"{_train_on(trial.drawing.palette.name)}, or have sites send temperatures."
            lossy = f"{remedy} Training with --augment also helps." if trial.drawing.quality else remedy
        why_withheld = _why_withheld([result for result in results if result]) or remedy
        yield self._check(
            trial.name,
            "flagged",
            evidence.sample.mean(flagged),
            f"Such pictures pass the guard as ok. {remedy}",
            evidence.counts() | {"flagged": int(flagged.sum())},
            at_least=policy.min_flagged,
        )
        yield self._check(
            trial.name,
            "withheld",
            evidence.sample.mean(withheld),
            f"Too many such pictures get no prediction. {why_withheld}",
            evidence.counts() | {"withheld": int(withheld.sum())},
            at_most=policy.max_withheld,
        )
        yield self._check(
            trial.name,
            "AUROC drop after repair",
            evidence.own["auroc"] - evidence.metrics(repaired)["auroc"],
            f"Repair does not win back enough. {lossy}",
            at_most=policy.max_repaired_auroc_drop,
        )

    def _baseline(self) -> Check:
        evidence, baseline = self.evidence, self.evidence.observer.baseline
        assert baseline
        outcomes = [frame.baseline for frame in evidence.frames if frame.baseline]
        old = np.array([outcome.result.probability for outcome in outcomes], dtype=float)
        withheld, seen = int(np.isnan(old).sum()), sum(outcome.trained_on for outcome in outcomes)
        same_way = class_key(baseline.metadata.positive) == class_key(evidence.metadata.positive)
        cause = "The model is worse than its baseline. Keep the baseline, or train a better model."
        if seen:
            cause = (
                f"The baseline was trained on {seen} of these frames. Test on frames that neither model saw."
            )
        check = self._check(
            "baseline",
            "AUROC drop",
            evidence.metrics(old if same_way else 1 - old)["auroc"] - evidence.own["auroc"],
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


def _train_on(palette: str) -> str:
    return f"Train with --palettes {'mixed' if palette in PAPER_PALETTES else palette}"


def _why_withheld(results: Sequence[Result]) -> str:
    """The commonest reason, and its remedy."""
    reasons = Counter[Reason](result.reasons[0] for result in results if result.verdict == "unknown")
    return "".join(
        f"The guard takes {count} to be {FINDINGS[reason]}. {REMEDIES[reason]}"
        for reason, count in reasons.most_common(1)
    )
