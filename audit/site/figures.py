"""From an audit's records to its figures."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray

from ...models.decision import Answer, Answers, Decision
from ...models.metadata import Metadata
from ..checks import metrics_of
from ..guard.result import Result
from ..statistics.estimates import Estimate, Interval, Sample
from .records import Audited
from .schema import (
    Counts,
    Folder,
    MaskOverlap,
    PaletteFigures,
    Performance,
    Radiometric,
    SiteFigures,
    Way,
    WayName,
)


class Group:
    """Some of an audit's images."""

    def __init__(self, records: Sequence[Audited], metadata: Metadata | None) -> None:
        self.records, self.metadata = records, metadata
        self.results = [record.result for record in records]
        self.entries = [record.entry for record in records]
        self.subjects = [record.entry.subject for record in records]

    def where(self, keep: Sequence[object]) -> Group:
        return Group([record for record, kept in zip(self.records, keep, strict=True) if kept], self.metadata)

    @property
    def counts(self) -> Counts:
        return Counts(images=len(self.records), subjects=None if None in self.subjects else self.people)

    @property
    def people(self) -> int:
        """Its subjects, with each file that has none counted as one."""
        return len({entry.subject or entry.file.path for entry in self.entries})

    @cached_property
    def sample(self) -> Sample:
        return Sample(len(self.records), self.subjects)

    @cached_property
    def has_label(self) -> NDArray[np.bool_]:
        return np.array([record.entry.label is not None for record in self.records], dtype=bool)

    @cached_property
    def labelled(self) -> Group:
        return self if self.has_label.all() else self.where(self.has_label.tolist())

    @cached_property
    def decision(self) -> Decision:
        """Without a model, any one class serves as positive, to see what goes with the label."""
        classes = tuple(self.by_class) or ("",)
        return self.metadata.decision if self.metadata else Decision(classes, classes[:1])

    @cached_property
    def answers(self) -> Answers:
        """Those behind the guard."""
        return self.answers_of(result.answer for result in self.results)

    def answers_of(self, answers: Iterable[Answer]) -> Answers:
        return self.decision.gathered(answers)

    @cached_property
    def as_received(self) -> Answers:
        """Those of the bare model to each picture. Temperatures have only the one."""
        return self.answers_of(_of_picture(r) if r.source == "rendering" else r.answer for r in self.results)

    @cached_property
    def truth(self) -> list[bool]:
        return [entry.label in self.decision.positives for entry in self.entries]

    @cached_property
    def by_class(self) -> dict[str, Group]:
        labels = [record.entry.label for record in self.records]
        return {
            name: self.where([label == name for label in labels])
            for name in sorted(filter(None, set(labels)))
        }

    def metrics(self, answers: Answers) -> dict[str, Estimate]:
        """Of the labelled images, given an answer for each image."""
        labels = [entry.label for entry in self.labelled.entries]
        return metrics_of(self.labelled.sample, labels, answers[self.has_label], self.decision)

    def performance(self, metrics: dict[str, Estimate]) -> Performance:
        return Performance(
            labelled={name: group.counts for name, group in self.by_class.items()},
            auroc=metrics["auroc"].value,
            auroc_ci=metrics["auroc"].interval,
            auprc=metrics["auprc"].value,
            auprc_ci=metrics["auprc"].interval,
            sensitivity=metrics["sensitivity"].value,
            sensitivity_ci=metrics["sensitivity"].interval,
            specificity=metrics["specificity"].value,
            specificity_ci=metrics["specificity"].interval,
            f1=metrics["f1"].value,
            f1_ci=metrics["f1"].interval,
        )

    def auroc(self, answers: Answers) -> float | None:
        return self.metrics(answers)["auroc"].value if len(self.by_class) > 1 and self.metadata else None

    def changed(self, before: Answers, after: Answers) -> Estimate:
        return self.sample.mean(after.changed_from(before))

    @property
    def verdicts(self) -> Counter:
        return Counter(result.verdict for result in self.results)

    @property
    def palettes(self) -> dict[str, int]:
        return dict(Counter(result.palette for result in self.results if result.palette).most_common())


def palette_figures(everything: Group) -> dict[str, PaletteFigures]:
    group = everything.where([result.by_palette for result in everything.results])
    if not group.records or not group.metadata:
        return {}
    scores = {
        name: group.answers_of(_in_palette(result, name) for result in group.results)
        for name in group.results[0].by_palette or {}
    }
    metrics = {name: group.metrics(values) for name, values in scores.items()}
    own = group.metadata.recipe.palette.name

    def figures(name: str) -> PaletteFigures:
        def interval(estimate: Estimate) -> Interval | None:
            """Held against itself, the model's own palette differs by nothing, and that is certain."""
            value, found = estimate.value, estimate.interval
            return (value, value) if name == own and found and value is not None else found

        flips = group.changed(scores[own], scores[name])
        overlap = group.sample.mean(np.array([record.overlaps.get(name) for record in group.records], float))
        drop = {metric: metrics[own][metric] - estimate for metric, estimate in metrics[name].items()}
        return PaletteFigures(
            **dict(group.counts),
            **dict(group.performance(metrics[name])),
            flip_rate=flips.value,
            flip_rate_ci=interval(flips),
            attention_iou=overlap.value,
            attention_iou_ci=interval(overlap),
            auroc_drop=drop["auroc"].value,
            auroc_drop_ci=interval(drop["auroc"]),
            auprc_drop=drop["auprc"].value,
            auprc_drop_ci=interval(drop["auprc"]),
            sensitivity_drop=drop["sensitivity"].value,
            sensitivity_drop_ci=interval(drop["sensitivity"]),
            specificity_drop=drop["specificity"].value,
            specificity_drop_ci=interval(drop["specificity"]),
            f1_drop=drop["f1"].value,
            f1_drop_ci=interval(drop["f1"]),
        )

    return {name: figures(name) for name in scores}


def site_figures(group: Group) -> SiteFigures:
    ways: dict[WayName, Way] = {
        "as_received": _way(group, group.as_received),
        "repaired": _way(group, group.answers),
        "withheld": _way(
            group, group.answers_of(r.answer if r.verdict == "ok" else Answer() for r in group.results)
        ),
    }
    folders = defaultdict(list)
    for record in group.records:
        folders[str(PurePath(record.result.path).parent)].append(record)
    masked = group.where([record.mask_overlap is not None for record in group.records])
    return SiteFigures(
        **dict(group.counts),
        verdicts=group.verdicts,
        palettes_found=group.palettes,
        ways=ways if group.metadata else {},
        folders={name: _folder(Group(records, group.metadata)) for name, records in folders.items()},
        radiometric=_radiometric(group),
        mask_overlap={name: _mask_overlap(part) for name, part in masked.by_class.items()},
    )


def _way(group: Group, answers: Answers) -> Way:
    called = group.sample.mean(answers.called, answers.given)
    return Way(
        **dict(group.performance(group.metrics(answers))),
        predicted=int(answers.given.sum()),
        changed=group.changed(group.answers, answers).value,
        called_positive=called.value,
        called_positive_ci=called.interval,
    )


def _mask_overlap(group: Group) -> MaskOverlap:
    overlap = group.sample.mean(np.array([record.mask_overlap for record in group.records], float))
    return MaskOverlap(**dict(group.counts), iou=overlap.value, iou_ci=overlap.interval)


def _of_picture(result: Result) -> Answer:
    return Answer(result.probability_as_received, result.prediction_as_received)


def _in_palette(result: Result, name: str) -> Answer:
    assert result.by_palette and result.prediction_by_palette
    return Answer(result.by_palette[name], result.prediction_by_palette[name])


def _folder(group: Group) -> Folder:
    return Folder(
        **dict(group.counts),
        verdicts=group.verdicts,
        palettes=group.palettes,
        auroc_as_received=group.auroc(group.as_received),
        auroc_repaired=group.auroc(group.answers),
    )


def _radiometric(everything: Group) -> Radiometric | None:
    both = everything.where([r.celsius and r.probability_as_received is not None for r in everything.results])
    if not both.records or not both.metadata:
        return None
    judged = both.where([result.probability is not None for result in both.results])
    temperatures, pictures = judged.answers, judged.answers_of(map(_of_picture, judged.results))
    return Radiometric(
        images=len(both.records),
        other_palette=sum(result.palette not in both.metadata.accepted_palettes for result in both.results),
        compared=len(judged.records),
        changed=judged.changed(temperatures, pictures).value,
        auroc_of_temperatures=judged.auroc(temperatures),
        auroc_of_pictures=judged.auroc(pictures),
    )
