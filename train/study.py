"""Train the grid of architectures and palettes: the work of `train-palette`."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from itertools import compress, groupby
from pathlib import Path

import numpy as np

from ..audit.frames import Example, choose_scaling, read_examples
from ..audit.output import versions
from ..models.checkpoint import Checkpoint, save_frames
from ..models.metadata import CrossValidation, Fingerprints, Metadata
from ..models.networks import native_size
from ..models.runtime import Device
from ..thermal.atomic import write_atomically
from ..thermal.dataset import Entry, labelled_set, labels_text, positive_class
from ..thermal.parallel import Progress, quietly, threads_unless
from ..thermal.profile import Profile
from ..thermal.recipe import Recipe
from ..thermal.regions import read_region
from ..thermal.site import Site
from . import tables
from .data import Frames, digest_of, refuse_duplicates, remarks
from .finetune import fit_finetuned, torch_device
from .fitting import Job, Workers
from .folds import held_out, make_folds
from .frozen import fit_frozen
from .report import write_reports
from .run import Run
from .settings import Cell, Settings, cells_of
from .tables import CellFigures, Study

_KEPT_FRAMES = 400


def train(
    data: str | Path,
    out: str | Path,
    settings: Settings | None = None,
    *,
    labels: str | Path | None = None,
    subject_pattern: str | None = None,
    site: Site | None = None,
    device: Device = "auto",
    executor: Executor | None = None,
    progress: Progress = quietly,
    remark: Callable[[str], None] = lambda text: None,
) -> Study:
    """Cross-validate and refit one model a cell, into the folder `out`. A killed run goes on from there."""
    settings, site, run = settings or Settings(), site or Site(), Run(Path(out).absolute())
    run.refuse_if_taken()
    cells, processor = cells_of(settings), torch_device(device).type
    for arch in settings.archs:
        native_size(arch)  # A misspelt name should fail before the data is read.
    entries = labelled_set(Path(data), Path(labels) if labels else None, subject_pattern)
    names = sorted({str(entry.label) for entry in entries})
    positive = positive_class(names, settings.positive)
    classes = (names[1 - names.index(positive)], positive)

    aside = held_out(*_truth_and_subjects(entries, positive), settings.holdout, settings.seed)
    with threads_unless(None) as threads:
        scaling = choose_scaling(
            list(compress(entries, ~aside)), settings.range, settings.background, site, threads
        )
        everything = read_examples(entries, scaling, site, threads, progress)
    refuse_duplicates(everything)
    holdout = list(compress(entries, aside))
    unseen = {entry.subject for entry in holdout}
    examples = [example for example in everything if example.entry.subject not in unseen]
    truth, subjects = _truth_and_subjects([example.entry for example in examples], positive)
    frames = Frames([example.levels for example in examples], truth, scaling, settings.seed)
    job = Job(settings, frames, make_folds(truth, subjects, settings.folds, settings.seed), run, device)
    profile = Profile.fit([example.scene for example in examples], subjects.tolist())
    said = remarks(examples, truth, scaling, profile)
    for text in said:
        remark(text)
    masks = {size: _masks(examples, size) for size in {job.size(cell.arch) for cell in cells}}
    for arch in settings.archs:
        job.network(arch)  # Weights that cannot be had should fail now, not hours into the run.

    run.start(_identity(settings, cells, examples))
    if holdout:
        write_atomically(run.folder / "holdout.csv", labels_text(holdout, Path(data)))
    kept = np.random.default_rng(settings.seed).permutation(len(examples))[:_KEPT_FRAMES]
    save_frames(run.folder, [frames.levels[index] for index in kept])
    fingerprints = Fingerprints.of(example.scene.levels for example in examples)

    fit = fit_frozen if settings.frozen else fit_finetuned
    for _, same_arch in groupby(
        (cell for cell in cells if not run.has(cell.name)), key=lambda cell: cell.arch
    ):
        for cell, results, network in fit(job, list(same_arch), Workers(executor, progress)):
            figures = tables.cell_figures(job, cell, results).model_dump()
            metadata = Metadata(
                arch=cell.arch,
                recipe=Recipe(palette=cell.own.palette, scaling=scaling, size=job.size(cell.arch)),
                accepted_palettes=tuple(palette.name for palette in cell.trained_on),
                classes=classes,
                positive=positive,
                profile=profile,
                cross_validation=CrossValidation(
                    folds=settings.folds, subjects=len(set(subjects)), images=len(examples), **figures
                ),
                training_frames=fingerprints,
            )
            Checkpoint(network, metadata).save(run.checkpoint(cell))
            run.save(cell.name, results)

    study = Study(
        cells=_all_figures(job, cells, examples, masks),
        settings=settings,
        scaling=scaling,
        classes=classes,
        subjects={name: len(set(subjects[truth == (name == positive)])) for name in classes},
        images=Counter(str(example.entry.label) for example in examples),
        held_out_subjects=len(unseen),
        remarks=said,
        direction_wrong=profile.direction.wrong,
        direction_unsure=profile.direction.unsure,
        device=processor,
        versions=versions("torch", "timm", "scikit-learn"),
    )
    write_reports(job, study, cells, examples, masks)
    run.finish(study.model_dump_json(indent=1))
    return study


def _truth_and_subjects(entries: Sequence[Entry], positive: str) -> tuple[np.ndarray, np.ndarray]:
    return np.array([e.label == positive for e in entries], dtype=bool), np.array(
        [e.subject for e in entries]
    )


def _masks(examples: Sequence[Example], size: tuple[int, int]) -> list[np.ndarray | None]:
    return [read_region(e.entry.mask, size) if e.entry.mask else None for e in examples]


def _identity(settings: Settings, cells: Sequence[Cell], examples: Sequence[Example]) -> dict[str, object]:
    """All that the results depend on."""
    weights = Path(settings.weights)
    tables_used = b"".join(palette.raw for cell in cells for palette in cell.trained_on)
    return json.loads(settings.model_dump_json()) | {
        "data": digest_of(examples),
        "colour tables": hashlib.sha256(tables_used).hexdigest(),
        "weights file": hashlib.sha256(weights.read_bytes()).hexdigest() if weights.is_file() else None,
    }


def _all_figures(
    job: Job, cells: Sequence[Cell], examples: Sequence[Example], masks: dict
) -> list[CellFigures]:
    labels = np.array([example.entry.label for example in examples])
    everything = []
    for arch, group in groupby(cells, key=lambda cell: cell.arch):
        results, size = {cell: job.run.load(cell.name) for cell in group}, job.size(arch)
        baseline = next(
            (tables.regions(r, size) for c, r in results.items() if c.palette == tables.BASELINE), None
        )
        same_arch = []
        for cell, arrays in results.items():
            figures, attended = tables.cell_figures(job, cell, arrays), tables.regions(arrays, size)
            figures.iou_with_masks = tables.overlaps(attended, masks[size], labels)
            if baseline and cell.palette != tables.BASELINE:
                figures.iou_with_white_hot_model = tables.overlaps(attended, baseline, labels)
            same_arch.append(figures)
        tables.compare_palettes(same_arch)
        everything += same_arch
    return everything
