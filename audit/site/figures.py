"""From an audit's records to its figures."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...models.metadata import Metadata
from ..guard.result import Result
from ..statistics.estimates import Estimate, Sample, changed_decisions
from .records import Audited
from .schema import Counts, Folder, MaskOverlap, PaletteFigures, Radiometric, SiteFigures, Way


class Group:
    """Some of an audit's images."""

    def __init__(self, records: Sequence[Audited], metadata: Metadata | None) -> None:
        self.records, self.metadata = records, metadata
        self.results = [record.result for record in records]
        self.subjects = [record.entry.subject for record in records]
        self.threshold = metadata.threshold if metadata else 0.5

    def where(self, keep: Sequence[object]) -> "Group":
        return Group([record for record, kept in zip(self.records, keep, strict=True) if kept], self.metadata)

    @property
    def counts(self) -> dict[str, Any]:
        return {
            "images": len(self.records),
            "subjects": None if None in self.subjects else len(set(self.subjects)),
        }

    @cached_property
    def sample(self) -> Sample:
        return Sample(len(self.records), self.subjects)

    @cached_property
    def has_label(self) -> NDArray[np.bool_]:
        return np.array([record.entry.label is not None for record in self.records], dtype=bool)

    @cached_property
    def labelled(self) -> "Group":
        return self if self.has_label.all() else self.where(self.has_label.tolist())

    @cached_property
    def truth(self) -> list[bool]:
        positive = self.metadata.positive if self.metadata else self.records and self.records[0].entry.label
        return [record.entry.label == positive for record in self.records]

    @cached_property
    def by_class(self) -> dict[str, "Group"]:
        labels = [record.entry.label for record in self.records]
        return {
            name: self.where([label == name for label in labels])
            for name in sorted(filter(None, set(labels)))
        }

    def metrics(self, probabilities: Sequence[float | None]) -> dict[str, Estimate]:
        """Of the labelled images, given a probability or None for each image."""
        if not self.has_label.any():
            return {}
        scores = np.array(probabilities, dtype=float)[self.has_label]
        return self.labelled.sample.metrics(self.labelled.truth, scores, self.threshold)

    def performance(self, metrics: dict[str, Estimate]) -> dict[str, Any]:
        return _fields(metrics) | {
            "labelled": {name: Counts(**g.counts) for name, g in self.by_class.items()}
        }

    def auroc(self, probabilities: Sequence[float | None]) -> float | None:
        return (
            self.metrics(probabilities)["auroc"].value if len(self.by_class) == 2 and self.metadata else None
        )

    def changed(self, before: Sequence[float | None], after: Sequence[float | None]) -> Estimate:
        return self.sample.mean(
            changed_decisions(np.array(before, float), np.array(after, float), self.threshold)
        )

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
    rendered = [result.by_palette or {} for result in group.results]
    scores = {name: [each[name] for each in rendered] for name in rendered[0]}
    metrics = {name: group.metrics(values) for name, values in scores.items()}
    own = group.metadata.recipe.palette.name
    figures = {}
    for name, values in scores.items():
        estimates = {
            "flip_rate": group.changed(scores[own], values),
            "attention_iou": group.sample.mean(
                np.array([r.overlaps.get(name) for r in group.records], float)
            ),
            **{
                f"{metric}_drop": metrics[own][metric] - estimate
                for metric, estimate in metrics[name].items()
            },
        }
        fields = _fields(estimates)
        if name == own:  # Held against itself, it differs by nothing, and that is certain.
            fields |= {f"{key}_ci": (fields[key],) * 2 for key in estimates if fields[f"{key}_ci"]}
        figures[name] = PaletteFigures(**group.counts, **group.performance(metrics[name]), **fields)
    return figures


def site_figures(group: Group) -> SiteFigures:
    repaired = [result.probability for result in group.results]
    ways = {
        "as_received": [_as_received(result) for result in group.results],
        "repaired": repaired,
        "withheld": [result.probability if result.verdict == "ok" else None for result in group.results],
    }
    folders = defaultdict(list)
    for record in group.records:
        folders[str(PurePath(record.result.path).parent)].append(record)
    masked = group.where([record.mask_overlap is not None for record in group.records])
    return SiteFigures(
        **group.counts,
        verdicts=group.verdicts,
        palettes_found=group.palettes,
        ways={  # type: ignore[arg-type]
            name: Way(
                **group.performance(group.metrics(values)),
                predicted=sum(value is not None for value in values),
                changed=group.changed(repaired, values).value,
            )
            for name, values in ways.items()
            if group.metadata
        },
        folders={name: _folder(Group(records, group.metadata)) for name, records in folders.items()},
        radiometric=_radiometric(group),
        mask_overlap={
            name: MaskOverlap(
                **g.counts, **_fields({"iou": g.sample.mean(np.array([r.mask_overlap for r in g.records]))})
            )
            for name, g in masked.by_class.items()
        },
    )


def _fields(estimates: dict[str, Estimate]) -> dict[str, Any]:
    return {
        key: value for n, e in estimates.items() for key, value in ((n, e.value), (f"{n}_ci", e.interval))
    }


def _as_received(result: Result) -> float | None:
    return result.probability_as_received if result.source == "rendering" else result.probability


def _folder(group: Group) -> Folder:
    return Folder(
        **group.counts,
        verdicts=group.verdicts,
        palettes=group.palettes,
        auroc_as_received=group.auroc([_as_received(result) for result in group.results]),
        auroc_repaired=group.auroc([result.probability for result in group.results]),
    )


def _radiometric(everything: Group) -> Radiometric | None:
    both = everything.where([r.celsius and r.probability_as_received is not None for r in everything.results])
    if not both.records or not both.metadata:
        return None
    judged = both.where([result.probability is not None for result in both.results])
    temperatures = [result.probability for result in judged.results]
    pictures = [result.probability_as_received for result in judged.results]
    return Radiometric(
        images=len(both.records),
        other_palette=sum(result.palette not in both.metadata.accepted_palettes for result in both.results),
        changed=judged.changed(temperatures, pictures).value,
        auroc_of_temperatures=judged.auroc(temperatures),
        auroc_of_pictures=judged.auroc(pictures),
    )
