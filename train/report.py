"""A study's report.html, and its tables and out-of-fold predictions as CSV."""

from collections.abc import Sequence

import numpy as np

from ..audit.frames import Example
from ..audit.output import attention_over_grey, embedded, overlap_panels, render_page
from ..audit.statistics import METRICS
from ..thermal.atomic import write_atomically
from ..thermal.masks import Mask
from ..thermal.recipe import paint
from ..thermal.text import csv_text
from .fitting import ATTENTION, Job
from .run import Arrays
from .settings import Cell
from .tables import Study

Masks = dict[tuple[int, int], list[Mask | None]]
"""Each example's marked region, at each input size of the study."""


def write_reports(
    job: Job, study: Study, cells: Sequence[Cell], examples: Sequence[Example], masks: Masks
) -> None:
    results = {cell: job.run.load(cell.name) for cell in cells}
    files = {f"tables/{name}.csv": text for name, text in _tables(study).items()}
    files["predictions.csv"] = _predictions(job, results, examples)
    files["report.html"] = render_page(
        str(__package__),
        "study.html",
        study=study,
        archs=list(dict.fromkeys(cell.arch for cell in cells)),
        palettes=list(dict.fromkeys(cell.palette for cell in cells)),
        cells={(figures.arch, figures.palette): figures for figures in study.cells},
        **_pictures(job, results, masks),
    )
    for name, text in files.items():
        write_atomically(job.run.folder / name, text)


def _tables(study: Study) -> dict[str, str]:
    columns = [name + part for name in METRICS for part in ("", "_sd")]
    references = {"white_hot_model": "iou_with_white_hot_model", "mask": "iou_with_masks"}
    return {
        "performance": csv_text(
            ["arch", "palette", *columns],
            ([c.arch, c.palette, *(getattr(c, n) for n in columns)] for c in study.cells),
        ),
        "wilcoxon": csv_text(
            ["arch", "palette", "metric", "best", "p", "p_holm"],
            (
                [c.arch, c.palette, m, t.best, t.p, t.p_holm]
                for c in study.cells
                for m, t in c.against_best.items()
            ),
        ),
        "cross_palette": csv_text(
            ["arch", "trained_on", "tested_on", "auroc", "auprc", "decisions_changed"],
            (
                [c.arch, c.palette, name, auroc, c.cross_palette_auprc[name], c.cross_palette_changed[name]]
                for c in study.cells
                for name, auroc in c.cross_palette.items()
            ),
        ),
        "attention": csv_text(
            ["arch", "palette", "against", "class", "iou", "iou_sd", "images"],
            (
                [c.arch, c.palette, reference, label, overlap.mean, overlap.sd, overlap.images]
                for c in study.cells
                for reference, field in references.items()
                for label, overlap in getattr(c, field).items()
            ),
        ),
    }


def _predictions(job: Job, results: dict[Cell, Arrays], examples: Sequence[Example]) -> str:
    fold_of = {int(index): number for number, fold in enumerate(job.folds) for index in fold.test}
    header = ["path", "frame", "subject", "label", "fold", "arch", "trained_on", "tested_on", "probability"]
    rows = (
        [
            e.entry.file.relative,
            e.frame,
            e.entry.subject,
            e.entry.label,
            fold_of[n],
            c.arch,
            c.palette,
            view.name,
            p,
        ]
        for c, arrays in results.items()
        for view in c.tested_on
        for n, (e, p) in enumerate(zip(examples, arrays[f"in_{view.name}"].tolist(), strict=True))
    )
    return csv_text(header, rows)


def _pictures(job: Job, results: dict[Cell, Arrays], masks: Masks) -> dict[str, object]:
    """Of one positive frame, chosen by the data's order alone, and with a mask if any has one."""
    marked = [mask is not None and mask.any() for mask in next(iter(masks.values()))]
    shown = int(np.argmax(job.frames.truth * (1 + np.array(marked))))
    levels = job.frames.levels[shown]
    attention = {
        (cell.arch, cell.palette): (
            embedded(attention_over_grey(levels, arrays[ATTENTION][shown])),
            float(arrays[f"in_{cell.own.name}"][shown]),
        )
        for cell, arrays in results.items()
    }
    first = next(iter(results)).arch
    mask = masks[job.size(first)][shown]
    return {
        "scene": {cell.own.name: embedded(paint(levels, cell.own.palette)) for cell in results},
        "attention": attention,
        "overlaps": {
            f"{cell.arch}, {cell.palette}": overlap_panels(levels, mask, arrays[ATTENTION][shown])
            for cell, arrays in results.items()
            if mask is not None and cell.arch == first
        },
    }
