"""Figures by the other columns of a labels file, such as site, camera, date, sex or age."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import partial
from typing import NamedTuple

import numpy as np
from pydantic import Field

from ..models.decision import Answers
from ..support.text import counted, folded
from ..thermal.datasets.labels import class_key
from ..thermal.datasets.sets import Entry
from .guard.result import Record
from .output import figure, percent
from .policy import Policy
from .statistics.estimates import Interval, Sample, gives_label_away

GROUP_COLUMNS = ("Images", "Subjects", "Answered", "Called positive", "AUROC", "Sensitivity", "Specificity")

_NOT_GIVEN = "(not given)"
_MISSING = {"", "-", "?", "na", "n/a", "nan", "null", "unknown"}
_MOST_VALUES, _RANGES = 8, 4
"""Numbers or dates with more values than the first are cut into as many ranges as the second."""
_MOST_GROUPS = 50
"""Text with more values is no grouping: it is names, notes or ids."""
_NEARLY_ALL = 0.9
"""Of a column's values. A few typing errors do not make text of numbers."""
_FEWEST_IN_A_CROWD = 5
_TELLING_AUROC = 0.7
"""From here on, a column alone does as well as the gate asks of a model."""
_DATE_FORMATS = ("%Y-%m-%d", "%Y-%m", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%d-%b-%Y", "%d-%b-%y")


class GroupFigures(Record):
    """An image without a prediction ranks as 0.5, and counts as a wrong decision."""

    images: int
    subjects: int | None
    answered: int
    called_positive: float | None = Field(description="The share of those answered.")
    auroc: float | None
    auroc_ci: Interval | None
    sensitivity: float | None
    sensitivity_ci: Interval | None
    specificity: float | None
    specificity_ci: Interval | None

    def cells(self) -> list[str]:
        """Under `GROUP_COLUMNS`."""
        counts = (str(count or "–") for count in (self.images, self.subjects))
        accuracy = map(figure, (self.auroc, self.sensitivity, self.specificity))
        return [*counts, str(self.answered), percent(self.called_positive), *accuracy]


Groups = dict[str, dict[str, GroupFigures]]
"""By column, and then by its value or range."""


class _Ordered(NamedTuple):
    place: float
    text: str


def group_figures(entries: Sequence[Entry], answers: Answers, positives: Collection[str]) -> Groups:
    """There is an entry and an answer for each image."""
    groups = {}
    for column, cells in _columns(entries).items():
        if members := _grouped(cells, entries):
            groups[column] = {
                name: _figures([entries[n] for n in numbers], answers[numbers], positives)
                for name, numbers in members.items()
            }
    return groups


def confounders(entries: Sequence[Entry], positives: Collection[str]) -> Iterator[str]:
    """A warning for each column that predicts the label, beyond chance among the subjects."""
    entries = [entry for entry in entries if entry.label]
    truth, subjects = [entry.label in positives for entry in entries], [entry.subject for entry in entries]
    for column, cells in _columns(entries).items():
        ranges = {n: name for name, numbers in _grouped(cells, entries).items() for n in numbers}
        by_value, by_range = list(map(class_key, cells)), [ranges.get(n) for n in range(len(cells))]
        auroc = _auroc_alone(cells, truth, subjects)
        if auroc or any(gives_label_away(kinds, truth, subjects) for kinds in (by_value, by_range)):
            alone = f" (alone, it scores an AUROC of {auroc:.2f})" if auroc else ""
            yield (
                f"Warning: the column {column} goes with the label{alone}, so a model may score by that "
                "instead of the condition."
            )


def weak_groups(groups: Groups, policy: Policy) -> Iterator[str]:
    """A warning for each group that surely misses a limit, which the whole may meet."""
    for column, members in groups.items():
        for name, group in members.items():
            for metric, value, interval, limit in (
                ("AUROC", group.auroc, group.auroc_ci, policy.min_auroc),
                ("sensitivity", group.sensitivity, group.sensitivity_ci, policy.min_sensitivity),
                ("specificity", group.specificity, group.specificity_ci, policy.min_specificity),
            ):
                if interval and interval[1] < limit and is_a_crowd(group):
                    yield (
                        f"Warning: where {column} is {name} ({counted(group.subjects or 0, 'subject')}), "
                        f"{metric} is only {figure(value, 2)}."
                    )


def is_a_crowd(group: GroupFigures) -> bool:
    """Whether its name is shared by enough people to identify none of them."""
    return (group.subjects or 0) >= _FEWEST_IN_A_CROWD


def _columns(entries: Sequence[Entry]) -> dict[str, list[str]]:
    names = dict.fromkeys(name for entry in entries for name in entry.others)
    columns = {name: [entry.others.get(name, "") for entry in entries] for name in names}
    return {name: ["" if c.lower() in _MISSING else c for c in cells] for name, cells in columns.items()}


def _grouped(cells: Sequence[str], entries: Sequence[Entry]) -> dict[str, list[int]]:
    """The numbers of each group's images. Empty for a column that makes no groups."""
    ordered = _ordered(cells)
    if len({each.place for each in ordered.values()}) > _MOST_VALUES:
        names = _ranges(cells, ordered)
    elif ordered:
        texts = {each.place: each.text for each in sorted(ordered.values(), reverse=True)}
        names = {cell: texts[ordered[cell].place] for cell in sorted(ordered, key=ordered.__getitem__)}
    else:
        spellings = {class_key(cell): cell for cell, _ in reversed(Counter(cells).most_common())}
        names = {cell: spellings[class_key(cell)] for cell in sorted(set(cells) - {""}, key=class_key)}
    members: dict[str, list[int]] = {name: [] for name in names.values()}
    people = len({entry.subject or number for number, entry in enumerate(entries)})
    if not 2 <= len(members) <= min(_MOST_GROUPS, people / 2):
        return {}
    for number, cell in enumerate(cells):
        members.setdefault(names.get(cell, _NOT_GIVEN), []).append(number)
    return members


def _ranges(cells: Sequence[str], ordered: dict[str, _Ordered]) -> dict[str, str]:
    """The name of each cell's range, in order. Each range has about as many images."""
    places = [ordered[cell].place for cell in cells if cell in ordered]
    ends = np.quantile(places, np.arange(1, _RANGES) / _RANGES)
    parts: dict[int, list[str]] = {}
    for cell in sorted(ordered, key=ordered.__getitem__):
        parts.setdefault(int(np.searchsorted(ends, ordered[cell].place)), []).append(cell)
    return {
        cell: " to ".join(dict.fromkeys([ordered[part[0]].text, ordered[part[-1]].text]))
        for part in parts.values()
        for cell in part
    }


def _ordered(cells: Sequence[str]) -> dict[str, _Ordered]:
    """Empty unless nearly all that are given are numbers, or dates. The rest then count as not given."""
    given = set(cells) - {""}

    def read[T](parse: Callable[[str], T]) -> dict[str, T]:
        values = {}
        for cell in given:
            with suppress(ValueError):
                values[cell] = parse(folded(cell))
        return values if len(values) >= _NEARLY_ALL * len(given) else {}

    if numbers := read(lambda cell: float(cell.replace(",", "."))):
        return {cell: _Ordered(number, cell) for cell, number in numbers.items() if math.isfinite(number)}
    readings = [read(partial(_date, pattern=pattern)) for pattern in _DATE_FORMATS]
    days = max(readings, key=len)
    # As with 01/02/2024, only the year may be sure.
    if any(len(other) == len(days) and other != days for other in readings):
        return {cell: _Ordered(day.year, str(day.year)) for cell, day in days.items()}
    return {cell: _Ordered(day.toordinal(), day.isoformat()) for cell, day in days.items()}


def _date(cell: str, pattern: str) -> date:
    """Without its time of day."""
    day = re.split(r"(?<=\d)[t ](?=\d+:)", cell)[0]
    return datetime.strptime(day.translate(str.maketrans("/. ", "---")), pattern).date()


def _auroc_alone(cells: Sequence[str], truth: Sequence[bool], subjects: Sequence[str | None]) -> float | None:
    """Of a column of numbers or dates, whichever way round, if that is telling."""
    ordered = _ordered(cells)
    given = [number for number, cell in enumerate(cells) if cell in ordered]
    sample = Sample(len(given), [subjects[n] or f"image {n}" for n in given])
    estimate = sample.metrics([truth[n] for n in given], [ordered[cells[n]].place for n in given])["auroc"]
    if estimate.value is None or not (interval := estimate.interval) or interval[0] <= 0.5 <= interval[1]:
        return None
    auroc = max(estimate.value, 1 - estimate.value)
    return auroc if auroc >= _TELLING_AUROC else None


def _figures(entries: Sequence[Entry], answers: Answers, positives: Collection[str]) -> GroupFigures:
    answered, subjects = answers.called[answers.given], {entry.subject for entry in entries}
    labelled = [number for number, entry in enumerate(entries) if entry.label]
    sample = Sample(len(labelled), [entries[n].subject for n in labelled])
    truth = [entries[n].label in positives for n in labelled]
    metrics = sample.metrics(truth, answers.probability[labelled], answers.called[labelled])
    return GroupFigures(
        images=len(entries),
        subjects=None if None in subjects else len(subjects),
        answered=len(answered),
        called_positive=float(answered.mean()) if len(answered) else None,
        auroc=metrics["auroc"].value,
        auroc_ci=metrics["auroc"].interval,
        sensitivity=metrics["sensitivity"].value,
        sensitivity_ci=metrics["sensitivity"].interval,
        specificity=metrics["specificity"].value,
        specificity_ci=metrics["specificity"].interval,
    )
