"""A study's report.html, and its tables and out-of-fold predictions as CSV."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..audit.guard.examples import Example
from ..audit.output import attention_over_grey, embedded, now, overlap_panels, render_page
from ..audit.statistics.estimates import METRICS
from ..support.atomic import write_together
from ..support.text import csv_text
from ..thermal.recipe import paint
from .fitting.job import ATTENTION, Job
from .run import Arrays
from .settings import MIXED, Cell, View
from .tables import Masks, Study


def write_reports(
    job: Job,
    study: Study,
    results: dict[Cell, Arrays],
    examples: Sequence[Example],
    masks: Masks,
    pictures: bool,
) -> None:
    files = {f"tables/{name}.csv": text for name, text in _tables(study).items()}
    files["predictions.csv"] = _predictions(job, results, examples)
    files["report.html"] = render_page(
        str(__package__),
        "study.html",
        now(),
        study=study,
        tested_on=[palette.name for palette in next(iter(results)).others],
        archs=list(study.settings.archs),
        palettes=list(study.averages.by_palette),
        mixed=MIXED,
        decision=job.decision,
        cells={(figures.arch, figures.palette): figures for figures in study.cells},
        **(
            _pictures(job, study, results, masks)
            if pictures
            else {"scene": {}, "attention": {}, "overlaps": {}}
        ),
    )
    write_together({job.run.folder / name: text for name, text in files.items()})


def _tables(study: Study) -> dict[str, str]:
    columns = [name + part for name in METRICS for part in ("", "_sd")]
    references = {"white_hot_model": "iou_with_white_hot_model", "mask": "iou_with_masks"}
    by_group = ("images", "subjects", "called_positive", "auroc", "sensitivity", "specificity")
    performance = [
        *((cell.arch, cell.palette, dict(cell)) for cell in study.cells),
        *(("average", palette, figures) for palette, figures in study.averages.by_palette.items()),
        *((arch, "average", figures) for arch, figures in study.averages.by_arch.items()),
    ]
    return {
        "performance": csv_text(
            ["arch", "palette", *columns],
            ([arch, palette, *map(figures.get, columns)] for arch, palette, figures in performance),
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
        "groups": csv_text(
            ["arch", "palette", "column", "group", *by_group],
            (
                [c.arch, c.palette, column, name, *(getattr(group, field) for field in by_group)]
                for c in study.cells
                for column, members in c.groups.items()
                for name, group in members.items()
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
    classes = job.decision.classes
    # Of two classes, `probability` says all.
    detailed = classes if len(classes) > 2 else ()
    frames = [
        [e.entry.file.relative, e.frame, e.entry.subject, e.entry.label, fold_of[n]]
        for n, e in enumerate(examples)
    ]

    def rows(cell: Cell, view: View) -> Iterator[list[object]]:
        answers, each_class = job.answers(results[cell], view), results[cell][view.key][:, : len(detailed)]
        given = zip(answers.probability.tolist(), answers.decided, each_class.tolist(), strict=True)
        for frame, (probability, decided, each) in zip(frames, given, strict=True):
            yield [*frame, cell.arch, cell.palette, view.name, probability, classes[decided], *each]

    return csv_text(
        [*header, "prediction", *(f"probability_of_{name}" for name in detailed)],
        (row for cell in results for view in cell.tested_on for row in rows(cell, view)),
    )


def _pictures(job: Job, study: Study, results: dict[Cell, Arrays], masks: Masks) -> dict[str, object]:
    """Of one positive frame, chosen by the data's order alone, and with a mask if any has one."""
    marked = [mask is not None and mask.any() for mask in next(iter(masks.values()))]
    shown = int(np.argmax(job.truth * (1 + np.array(marked))))
    levels = job.frames.copies[0][shown]
    attention = {
        (cell.arch, cell.palette): (
            embedded(attention_over_grey(levels, arrays[ATTENTION][shown])),
            float(job.decision.probability(arrays[cell.own.key][shown])),
        )
        for cell, arrays in results.items()
    }
    best = max(study.cells, key=lambda cell: cell.auroc).arch
    mask = masks[job.size(best)][shown]
    return {
        "scene": {palette.name: embedded(paint(levels, palette)) for palette in next(iter(results)).others},
        "attention": attention,
        "overlaps": {
            f"{cell.arch}, {cell.palette}": overlap_panels(levels, mask, arrays[ATTENTION][shown])
            for cell, arrays in results.items()
            if mask is not None and cell.arch == best
        },
    }
