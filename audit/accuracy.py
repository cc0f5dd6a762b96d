"""How right a model is by image and by subject: its confusion matrix, predictive values and calibration."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ..models.decision import Decision
from ..support.text import counted
from ..thermal.datasets.sets import Entry
from .guard.result import Record, Result
from .guard.subjects import Combined, combine
from .output import figure
from .statistics.estimates import Interval, Sample

_BINS = 5
"""Of equal width. A few hundred subjects fill no more."""
_TITLES = {
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "brier": "Brier score",
}


class Subject(Combined):
    """One subject's answer."""

    subject: str
    images: int


class Bin(Record):
    """The answers whose probability is over `low`, and at most `high`."""

    low: float
    high: float
    count: int
    probability: float = Field(description="Their mean.")
    positive: float = Field(description="The share of them that are labelled positive.")


class Accuracy(Record):
    """Of labelled images, or subjects. Each `_ci` is a 95% interval by subject.

    Up to `specificity`, one without a prediction ranks as 0.5 and counts as wrong. The rest leave it out.
    """

    count: int
    answered: int
    auroc: float | None
    auroc_ci: Interval | None
    auprc: float | None
    auprc_ci: Interval | None
    sensitivity: float | None
    sensitivity_ci: Interval | None
    specificity: float | None
    specificity_ci: Interval | None
    ppv: float | None = Field(description="The share of those called positive that are.")
    ppv_ci: Interval | None
    npv: float | None = Field(description="The share of those called negative that are.")
    npv_ci: Interval | None
    brier: float | None = Field(description="The mean squared error of the probability.")
    brier_ci: Interval | None
    calibration: list[Bin] = Field(description="Empty bins are left out.")
    confusion: dict[str, dict[str, int]] = Field(description="By label, and then by prediction.")
    withheld: dict[str, int] = Field(description="By label.")


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


class Accuracies(Record):
    by_image: Accuracy
    by_subject: Accuracy | None = Field(description="Null where no labelled subject is known.")
    mixed_subjects: int = Field(
        description="Those whose images differ in label. `by_subject` leaves them out."
    )

    def overview(self) -> Table:
        levels = self._levels().values()
        rows = [[title, *(_with_interval(each, name) for each in levels)] for name, title in _TITLES.items()]
        answered = ["Answered", *(f"{each.answered} of {each.count}" for each in levels)]
        return Table(["Figure", *(f"By {name}" for name in self._levels())], [answered, *rows])

    def tables(self) -> list[Table]:
        """The overview, each confusion matrix, and each calibration."""
        levels = self._levels().items()
        return [self.overview(), *(make(*level) for make in (_confusion, _calibration) for level in levels)]

    @property
    def caption(self) -> str:
        mixed = f" Left out for images that differ in label: {counted(self.mixed_subjects, 'subject')}."
        return (
            "A subject's probability is the mean over their answered images. Predictive values hold only "
            f"where positives are as common as here.{mixed if self.mixed_subjects else ''}"
        )

    def _levels(self) -> dict[str, Accuracy]:
        return {"image": self.by_image} | ({"subject": self.by_subject} if self.by_subject else {})


class _Case(NamedTuple):
    subject: str | None
    label: str
    answer: Result | Subject


def subject_answers(entries: Sequence[Entry], results: Sequence[Result], decision: Decision) -> list[Subject]:
    """There is an entry for each result. Images without a subject are left out."""
    by_subject = defaultdict(list)
    for entry, result in zip(entries, results, strict=True):
        if entry.subject is not None:
            by_subject[entry.subject].append(result)
    return [
        Subject(subject=name, images=len(own), **dict(combine(own, _as_applied(decision, own[0]))))
        for name, own in by_subject.items()
    ]


def _as_applied(decision: Decision, result: Result) -> Decision:
    """In a study, each fold's subjects have a threshold of their own."""
    return replace(decision, threshold=result.threshold or decision.threshold)


def accuracies(entries: Sequence[Entry], results: Sequence[Result], decision: Decision) -> Accuracies | None:
    """There is an entry for each result. None where no image has a label."""
    images = [
        _Case(e.subject, e.label, result) for e, result in zip(entries, results, strict=True) if e.label
    ]
    if not images:
        return None
    labels = defaultdict(set)
    for image in images:
        labels[image.subject].add(image.label)
    answers = subject_answers(entries, results, decision)
    subjects = [_Case(a.subject, min(labels[a.subject]), a) for a in answers if len(labels[a.subject]) == 1]
    return Accuracies(
        by_image=_accuracy(images, decision),
        by_subject=_accuracy(subjects, decision) if subjects else None,
        mixed_subjects=sum(len(labels[answer.subject]) > 1 for answer in answers),
    )


def _accuracy(cases: Sequence[_Case], decision: Decision) -> Accuracy:
    classes, positives = decision.classes, decision.positives
    sample = Sample(len(cases), [case.subject for case in cases])
    truth = np.array([case.label in positives for case in cases])
    called = np.array([case.answer.prediction in positives for case in cases])
    scores = np.array([case.answer.probability for case in cases], dtype=float)
    answered, ranking = ~np.isnan(scores), sample.metrics(truth, scores)
    cleared = answered & ~called
    estimates = {
        "auroc": ranking["auroc"],
        "auprc": ranking["auprc"],
        "sensitivity": sample.mean(called, truth),
        "specificity": sample.mean(cleared, ~truth),
        "ppv": sample.mean(truth, called),
        "npv": sample.mean(~truth, cleared),
        "brier": sample.mean((scores - truth) ** 2),
    }
    pairs = Counter((case.label, case.answer.prediction) for case in cases)
    return Accuracy.model_validate(
        {name: estimate.value for name, estimate in estimates.items()}
        | {f"{name}_ci": estimate.interval for name, estimate in estimates.items()}
        | {
            "count": len(cases),
            "answered": int(answered.sum()),
            "calibration": _bins(truth[answered], scores[answered]),
            "confusion": {label: {name: pairs[label, name] for name in classes} for label in classes},
            "withheld": {label: pairs[label, None] for label in classes},
        }
    )


def _bins(truth: NDArray[np.bool_], scores: NDArray[np.float64]) -> list[Bin]:
    places = (np.arange(1, _BINS) / _BINS).searchsorted(scores)
    return [
        Bin(
            low=place / _BINS,
            high=(place + 1) / _BINS,
            count=count,
            probability=scores[places == place].mean(),
            positive=truth[places == place].mean(),
        )
        for place, count in sorted(Counter(places.tolist()).items())
    ]


def _with_interval(accuracy: Accuracy, name: str) -> str:
    interval = getattr(accuracy, f"{name}_ci")
    around = f" ({figure(interval[0], 2)} to {figure(interval[1], 2)})" if interval else ""
    return figure(getattr(accuracy, name)) + around


def _confusion(level: str, accuracy: Accuracy) -> Table:
    return Table(
        [f"{level.capitalize()}s labelled", *(f"Called {name}" for name in accuracy.confusion), "Withheld"],
        [
            [label, *map(str, row.values()), str(accuracy.withheld[label])]
            for label, row in accuracy.confusion.items()
        ],
    )


def _calibration(level: str, accuracy: Accuracy) -> Table:
    return Table(
        ["Probability", f"{level.capitalize()}s", "Mean probability", "Share that are positive"],
        [
            [
                f"{each.low:g} to {each.high:g}",
                str(each.count),
                figure(each.probability),
                figure(each.positive),
            ]
            for each in accuracy.calibration
        ],
    )
