"""A check: one figure held to one limit. An audit and a gate pass only if none of theirs blocks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from ..models.decision import Answers, Decision
from ..models.model import Model
from .guard.result import Record
from .policy import Policy
from .statistics.estimates import Estimate, Interval, Sample

Status = Literal["passed", "failed", "error", "not_checked"]

PAST_THE_BUDGET = 2
"""Times a model's budget, which holds on average: what any one camera or habit may answer differently."""

# A value that equals its limit but for rounding has met it.
_ROUNDING = 1e-9


class Check(Record):
    group: str
    name: str
    status: Status = Field(description="`error` could not be computed, and fails as `failed` does.")
    value: int | float | None = None
    interval: Interval | None = Field(default=None, description="95%, by subject.")
    at_least: int | float | None = None
    at_most: int | float | None = None
    counts: dict[str, int] = Field(default={})
    message: str | None = Field(default=None, description="Unless it passed: the cause, then the remedy.")

    @property
    def blocks(self) -> bool:
        return self.status in ("failed", "error")


class AccuracyLimit(NamedTuple):
    name: str
    estimate: Estimate
    classes: Sequence[str]
    """Those whose images it is computed from."""
    at_least: float
    cause: str


def metrics_of(
    sample: Sample, labels: Sequence[str | None], answers: Answers, decision: Decision
) -> dict[str, Estimate]:
    """The positive classes against the others. Over two classes, also the share of each that is found."""
    metrics = sample.metrics(
        [label in decision.positives for label in labels], answers.probability, answers.called
    )
    for number, name in enumerate(decision.classes if len(decision.classes) > 2 else ()):
        own = np.array([label == name for label in labels], dtype=bool)
        metrics[_sensitivity_for(name)] = sample.mean(answers.decided == number, own)
    return metrics


def accuracy_limits(
    metrics: Mapping[str, Estimate], decision: Decision, policy: Policy
) -> Iterator[AccuracyLimit]:
    """The same for a release and for a site."""
    end = f" at the threshold of {decision.threshold:g}." if decision.stated_threshold else "."
    apart = "The model hardly tells the classes apart. Check the labels and the order of the classes."
    missed, alarms = f"Too many cases are missed{end}", f"Too many false alarms{end}"
    yield AccuracyLimit("AUROC", metrics["auroc"], decision.classes, policy.min_auroc, apart)
    yield AccuracyLimit(
        "sensitivity", metrics["sensitivity"], decision.positives, policy.min_sensitivity, missed
    )
    yield AccuracyLimit(
        "specificity", metrics["specificity"], decision.negatives, policy.min_specificity, alarms
    )
    # None of those sees one positive class taken for another, or one negative class for another.
    for side, least in (
        (decision.positives, policy.min_sensitivity),
        (decision.negatives, policy.min_specificity),
    ):
        for name in side if len(side) > 1 else ():
            metric, cause = _sensitivity_for(name), f"Too many images of {name} are taken for another class."
            yield AccuracyLimit(metric, metrics[metric], [name], least, cause)


def _sensitivity_for(name: str) -> str:
    return f"sensitivity for {name}"


def held_to_limit(
    group: str,
    name: str,
    estimate: Estimate,
    failure: str,
    counts: dict[str, int],
    policy: Policy,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
) -> Check:
    """`failure` is the message where the estimate misses its limit."""
    value, interval = estimate.value, estimate.interval
    status: Status = "passed"
    message = None

    def within(low: float, high: float) -> bool:
        return low >= at_least - _ROUNDING if at_least is not None else high <= (at_most or 0) + _ROUNDING

    if value is None:
        status, message = "error", "It cannot be computed. Give readable images of both classes."
    elif not within(value, value):
        status, message = "failed", failure
    elif policy.judge == "bound" and interval is None:
        status, message = "error", "There are too few subjects for an interval. Give more."
    elif policy.judge == "bound" and interval and not within(*interval):
        status, message = (
            "failed",
            "The estimate meets the limit, but its bound does not. Give more subjects.",
        )
    return Check(
        group=group,
        name=name,
        status=status,
        value=value,
        interval=interval,
        at_least=at_least,
        at_most=at_most,
        counts=counts,
        message=message,
    )


def none_of(group: str, name: str, found: int, counts: dict[str, int], message: str) -> Check:
    return Check(
        group=group,
        name=name,
        status="failed" if found else "passed",
        value=found,
        at_most=0,
        counts=counts,
        message=message if found else None,
    )


def not_checked(group: str, name: str, why: str) -> Check:
    return Check(group=group, name=name, status="not_checked", message=why)


def unsealed(model: Model) -> Iterator[Check]:
    """A sealed file was checked as it loaded."""
    if not model.sealed:
        why = "It has no SHA-256 of itself, so damage to its weights would go unseen. Export it again."
        yield not_checked("model", "damage to the model file", why)


def left_out(checks: Iterable[Check]) -> str:
    """The end of a headline, which says what a pass does not cover."""
    names = [check.name for check in checks if check.status == "not_checked"]
    return f" Not checked: {', '.join(names)}." if names else ""
