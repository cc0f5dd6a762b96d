"""A study's figures: the contents of study.json."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field
from scipy.stats import PermutationMethod, wilcoxon

from ..audit.accuracy import Accuracies, accuracies
from ..audit.groups import Groups
from ..audit.guard.result import Result
from ..audit.statistics.estimates import METRICS, Sample
from ..models.attention import iou, region
from ..models.convention import Convention
from ..thermal.datasets.sets import Entry
from ..thermal.masks import Mask
from ..thermal.recipe import Scaling
from .fitting.job import ATTENTION, CHOSEN, THRESHOLD, Job
from .run import Arrays
from .settings import MIXED, Cell, Settings, View

BASELINE = "white_hot"

Masks = dict[tuple[int, int], list[Mask | None]]
"""Each frame's marked region, at each input size of the study."""


class _Model(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings")


class Overlap(_Model):
    """Grad-CAM IoU over the images where it is defined."""

    mean: float
    sd: float | None
    images: int


class Comparison(_Model):
    """The exact one-sided Wilcoxon signed-rank test that the best palette beats this one, over the folds."""

    best: str
    p: float
    p_holm: float


class CellFigures(_Model):
    """Each metric is the mean over the test folds, and each `_sd` their sample standard deviation."""

    arch: str
    palette: str
    auroc: float
    auroc_sd: float
    auprc: float
    auprc_sd: float
    sensitivity: float
    sensitivity_sd: float
    specificity: float
    specificity_sd: float
    f1: float
    f1_sd: float
    by_fold: dict[str, list[float]]
    chosen: list[float]
    """Each fold's best epoch or, for a frozen network, its inverse penalty C."""
    threshold: float | None = 0.5
    """The checkpoint's, which `--sensitivity` takes from all out-of-fold answers. None over two classes."""
    thresholds: list[float] = []
    """Under `--sensitivity`, each fold's own. Its validation subjects chose it, and the figures are at it."""
    cross_palette: dict[str, float]
    cross_palette_auprc: dict[str, float]
    cross_palette_changed: dict[str, float]
    against_best: dict[str, Comparison] = {}
    """For `auroc` and `auprc`, within the architecture. The best palette and `mixed` have no entry."""
    iou_with_white_hot_model: dict[str, Overlap] = {}
    """Of two separately trained models, each on its own palette: for `all` images and for each class."""
    iou_with_masks: dict[str, Overlap] = {}
    accuracy: Accuracies | None = None
    """By image and by subject, over the test folds' predictions together."""
    groups: Groups = {}
    """By the other columns of the labels file, over the test folds' predictions together."""


class Averages(_Model):
    """Of each metric."""

    by_palette: dict[str, dict[str, float]]
    """Over the networks."""
    by_arch: dict[str, dict[str, float]]
    """Over the single-palette models, each on its own palette."""


class Study(_Model):
    format: int = 1
    cells: list[CellFigures]
    averages: Averages
    settings: Settings
    inputs: dict[str, Convention]
    """How each network's input is normalised."""
    scaling: Scaling
    classes: tuple[str, ...]
    """Negative, then positive."""
    positives: tuple[str, ...] = Field(default_factory=lambda study: study["classes"][1:])
    subjects: dict[str, int]
    images: dict[str, int]
    held_out_subjects: int
    remarks: list[str]
    direction_wrong: float
    """Out of fold, the share of scenes that the profile would take for their reverse."""
    direction_unsure: float
    device: str
    versions: dict[str, str]


def cell_figures(job: Job, cell: Cell, results: Arrays) -> CellFigures:
    def by_fold(view: View) -> dict[str, list[float]]:
        truth, given = job.truth, job.answers(results, view)
        tests = (fold.test for fold in job.folds)
        folds = [Sample(len(t)).metrics(truth[t], given.probability[t], given.called[t]) for t in tests]
        return {name: [float(fold[name].replicates[0]) for fold in folds] for name in METRICS}

    tested = {view.name: by_fold(view) for view in cell.tested_on}
    own, own_answers = tested[cell.own.name], job.answers(results, cell.own)
    threshold = job.threshold(job.frames.everyone, results[cell.own.key])
    return CellFigures.model_validate(
        {name: np.mean(values) for name, values in own.items()}
        | {f"{name}_sd": np.std(values, ddof=1) for name, values in own.items()}
        | {
            "arch": cell.arch,
            "palette": cell.palette,
            "by_fold": own,
            "chosen": results[CHOSEN].tolist(),
            "threshold": job.decision.stated_threshold and threshold,
            "thresholds": [results[THRESHOLD][f.test[0]] for f in job.folds if job.settings.sensitivity],
            "cross_palette": {name: np.mean(found["auroc"]) for name, found in tested.items()},
            "cross_palette_auprc": {name: np.mean(found["auprc"]) for name, found in tested.items()},
            "cross_palette_changed": {
                view.name: job.answers(results, view).changed_from(own_answers).mean()
                for view in cell.tested_on
            },
        }
    )


def grid_figures(
    job: Job, results: dict[Cell, Arrays], labels: NDArray[np.str_], masks: Masks
) -> list[CellFigures]:
    """Each cell's figures, with those that compare it to the other palettes of its architecture."""
    everything = []
    for arch in job.settings.archs:
        size, same_arch = job.size(arch), {c: arrays for c, arrays in results.items() if c.arch == arch}
        baseline = next((_regions(r, size) for c, r in same_arch.items() if c.palette == BASELINE), None)
        for cell, arrays in same_arch.items():
            figures, attended = cell_figures(job, cell, arrays), _regions(arrays, size)
            figures.iou_with_masks = _overlaps(attended, masks[size], labels)
            if baseline and cell.palette != BASELINE:
                figures.iou_with_white_hot_model = _overlaps(attended, baseline, labels)
            everything.append(figures)
        _compare_palettes([cell for cell in everything if cell.arch == arch and cell.palette != MIXED])
    return everything


def out_of_fold_accuracy(
    job: Job, entries: Sequence[Entry], results: Arrays, view: View
) -> Accuracies | None:
    def result(probabilities: NDArray[np.floating], threshold: float) -> Result:
        decision = replace(job.decision, threshold=threshold)
        answer, named = decision.answer(probabilities)._asdict(), decision.named(probabilities)
        return Result(path="", verdict="ok", probabilities=named, threshold=threshold, **answer)

    answered = list(map(result, results[view.key], results[THRESHOLD], strict=True))
    return accuracies(entries, answered, job.decision)


def averages(figures: Sequence[CellFigures]) -> Averages:
    def over(cells: Sequence[CellFigures], field: str) -> dict[str, dict[str, float]]:
        groups = defaultdict(list)
        for cell in cells:
            groups[getattr(cell, field)].append(cell)
        return {
            name: {metric: fmean(getattr(cell, metric) for cell in group) for metric in METRICS}
            for name, group in groups.items()
        }

    single = [cell for cell in figures if cell.palette != MIXED]
    return Averages(by_palette=over(figures, "palette"), by_arch=over(single, "arch"))


def _compare_palettes(figures: Sequence[CellFigures]) -> None:
    """Fill in `against_best`."""
    for metric in ("auroc", "auprc") if figures else ():
        best = max(figures, key=lambda cell: getattr(cell, metric))
        others = [cell for cell in figures if cell is not best]
        ps = [signed_rank_p(best.by_fold[metric], cell.by_fold[metric]) for cell in others]
        for cell, p, corrected in zip(others, ps, holm(ps), strict=True):
            cell.against_best = cell.against_best | {
                metric: Comparison(best=best.palette, p=p, p_holm=corrected)
            }


def signed_rank_p(better: Sequence[float], worse: Sequence[float]) -> float:
    """Exact, ties included: every assignment of signs is counted, up to 16 folds."""
    differences = np.round(np.subtract(better, worse), 12)
    differences = differences[differences != 0]
    if len(differences) < 2:
        return 0.5 if differences.sum() > 0 else 1.0
    method = PermutationMethod(n_resamples=2**16, rng=0)
    return float(wilcoxon(differences, alternative="greater", method=method).pvalue)


def holm(ps: Sequence[float]) -> list[float]:
    order = np.argsort(ps)
    stepped = np.maximum.accumulate(np.array(ps)[order] * np.arange(len(ps), 0, -1)).clip(max=1)
    return stepped[np.argsort(order)].tolist()


def _regions(results: Arrays, size: tuple[int, int]) -> list[Mask]:
    return [region(attention, size) for attention in results[ATTENTION]]


def _overlaps(
    ours: Sequence[Mask], theirs: Sequence[Mask | None], labels: NDArray[np.str_]
) -> dict[str, Overlap]:
    pairs = zip(ours, theirs, strict=True)
    values = np.array([None if other is None else iou(own, other) for own, other in pairs], dtype=float)
    groups = {"all": values} | {str(name): values[labels == name] for name in np.unique(labels)}
    known = {name: group[~np.isnan(group)] for name, group in groups.items()}
    return {
        name: Overlap(mean=group.mean(), sd=group.std(ddof=1) if len(group) > 1 else None, images=len(group))
        for name, group in known.items()
        if len(group)
    }
