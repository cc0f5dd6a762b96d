"""A study's figures: the contents of study.json."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict
from scipy.stats import PermutationMethod, wilcoxon

from ..audit.statistics import METRICS, Sample, changed_decisions
from ..models.attention import iou, region
from ..thermal.masks import Mask
from ..thermal.recipe import Scaling
from .fitting import ATTENTION, CHOSEN, Job
from .run import Arrays
from .settings import Cell, Settings

BASELINE = "white_hot"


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
    cross_palette: dict[str, float]
    cross_palette_auprc: dict[str, float]
    cross_palette_changed: dict[str, float]
    against_best: dict[str, Comparison] = {}
    """For `auroc` and `auprc`, within the architecture. The best palette has no entry."""
    iou_with_white_hot_model: dict[str, Overlap] = {}
    """Of two separately trained models, each on its own palette: for `all` images and for each class."""
    iou_with_masks: dict[str, Overlap] = {}


class Study(_Model):
    format: int = 1
    cells: list[CellFigures]
    settings: Settings
    scaling: Scaling
    classes: tuple[str, str]
    """Negative, then positive."""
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
    def by_fold(palette: str) -> dict[str, list[float]]:
        truth, scores = job.frames.truth, results[f"in_{palette}"]
        folds = [Sample(len(f.test)).metrics(truth[f.test], scores[f.test]) for f in job.folds]
        return {name: [float(fold[name].replicates[0]) for fold in folds] for name in METRICS}

    tested = {view.name: by_fold(view.name) for view in cell.tested_on}
    own, own_scores = tested[cell.own.name], results[f"in_{cell.own.name}"]
    return CellFigures.model_validate(
        {name: np.mean(values) for name, values in own.items()}
        | {f"{name}_sd": np.std(values, ddof=1) for name, values in own.items()}
        | {
            "arch": cell.arch,
            "palette": cell.palette,
            "by_fold": own,
            "chosen": results[CHOSEN].tolist(),
            "cross_palette": {name: np.mean(found["auroc"]) for name, found in tested.items()},
            "cross_palette_auprc": {name: np.mean(found["auprc"]) for name, found in tested.items()},
            "cross_palette_changed": {
                name: changed_decisions(own_scores, results[f"in_{name}"], 0.5).mean() for name in tested
            },
        }
    )


def compare_palettes(figures: Sequence[CellFigures]) -> None:
    """Fill in `against_best` for the cells of one architecture."""
    for metric in ("auroc", "auprc"):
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
    return float(wilcoxon(differences, alternative="greater", method=method).pvalue)  # type: ignore


def holm(ps: Sequence[float]) -> list[float]:
    order = np.argsort(ps)
    stepped = np.maximum.accumulate(np.array(ps)[order] * np.arange(len(ps), 0, -1)).clip(max=1)
    return stepped[np.argsort(order)].tolist()


def regions(results: Arrays, size: tuple[int, int]) -> list[Mask]:
    return [region(attention, size) for attention in results[ATTENTION]]


def overlaps(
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
