"""Train the grid of architectures and palettes: the work of `train-palette`."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..audit.arguments import as_path, of_kind, optional_path
from ..audit.groups import confounders, group_figures
from ..audit.guard.examples import Example, choose_scaling, look_of, read_examples, sample_of
from ..audit.guard.simulation import Simulator
from ..audit.output import versions
from ..models.checkpoint import Checkpoint
from ..models.convention import Convention
from ..models.decision import Decision
from ..models.fingerprints import Fingerprints, fingerprint
from ..models.metadata import CrossValidation, Metadata
from ..models.networks import PRETRAINED, RANDOM, arch_name
from ..models.runtime import Device, as_device
from ..support.atomic import write_atomically
from ..support.errors import PaletteAuditError, some
from ..support.parallel import Progress, quietly, threads_unless
from ..thermal.datasets.regions import read_region
from ..thermal.datasets.sets import Entry, labelled_set, labels_text, positive_classes
from ..thermal.profile.reference import Profile
from ..thermal.recipe import Recipe
from ..thermal.site import Site
from .checks import refuse_duplicates, remarks
from .fitting.augment import degraded_copies
from .fitting.finetune import fit_finetuned
from .fitting.frozen import fit_frozen
from .fitting.job import DEVICE, Execution, Job, TrainingSet
from .fitting.threshold import too_few_cases
from .fitting.trainer import torch_device
from .folds import held_out, make_folds
from .report import write_reports
from .run import Run
from .settings import Cell, Settings, cells_of
from .splitting import units_of
from .tables import Study, averages, cell_figures, grid_figures, out_of_fold_accuracy

__all__ = ["Settings", "Study", "train"]


def train(
    data: str | Path,
    out: str | Path,
    settings: Settings | None = None,
    *,
    labels: str | Path | None = None,
    subject_pattern: str | None = None,
    site: Site | None = None,
    pictures: bool = True,
    device: Device = "auto",
    executor: Executor | None = None,
    progress: Progress = quietly,
    remark: Callable[[str], None] = lambda text: None,
) -> Study:
    """Cross-validate and refit one model for each network and palette, as `train-palette` does.

    Args:
        data: The folder of thermograms.
        out: A new folder for the run, or that of a killed run, which then goes on.
        settings: The networks, the palettes and how they are fitted.
        labels: A labels file with the columns `path`, `label` and `subject`.
        subject_pattern: A regular expression that finds the subject in a path.
        site: How the files are read.
        pictures: Whether the report may show a patient's frame.
        device: `auto`, `cpu` or `cuda`.
        executor: The workers of a cluster. By default the work stays on this machine.
        progress: Is told the stage, how much of it is done, and how much there is.
        remark: Is given each sentence that a person should know of the data.

    Example:
        >>> train("feet", "run", Settings(frozen=True), labels="feet/labels.csv").classes  # doctest: +SKIP
        ('control', 'diabetic')
    """
    data, labels, device = as_path(data, "data"), optional_path(labels, "labels"), as_device(device)
    settings = _spelled_out(of_kind(settings or Settings(), Settings, "settings"))
    site, run = of_kind(site or Site(), Site, "site"), Run(as_path(out, "out").absolute())
    run.refuse_if_taken()
    cells = cells_of(settings)
    if not executor:
        torch_device(device)
    entries = labelled_set(data, labels, subject_pattern)
    decision = _decision(entries, settings)
    classes = decision.classes

    units = units_of(entries, settings.split_by)
    aside = held_out(_labels_and_subjects(entries, classes)[0], units, settings.holdout, settings.seed)
    kept, holdout = list(compress(entries, ~aside)), list(compress(entries, aside))
    unseen = {entry.subject for entry in holdout}
    with threads_unless(None) as threads:
        scaling = choose_scaling(kept, settings.range, settings.background, site, threads)
        said: list[str] = []
        everything = read_examples(entries, scaling, site, threads, progress, said.append)
        refuse_duplicates(everything)
        examples = [example for example in everything if example.entry.subject not in unseen]
        used = [example.entry for example in examples]
        numbers, subjects = _labels_and_subjects(used, classes)
        folds = make_folds(
            numbers, subjects, settings.folds, settings.seed, units_of(used, settings.split_by)
        )
        levels = [example.levels for example in examples]
        profile = Profile.fit(
            [example.scene for example in examples], subjects.tolist(), look_of(examples, untouched=False)
        )
        degraded = []
        if settings.augment:
            simulator = Simulator(Recipe(palette=cells[0].own.palette, scaling=scaling), profile)
            specimens = [example.specimen for example in examples]
            degraded = degraded_copies(specimens, simulator, settings.seed, threads, progress)
    job = Job(settings, TrainingSet([levels, *degraded], numbers, scaling), folds, run, device, decision)
    inputs = {arch: _checked_input(job, arch) for arch in settings.archs}
    masks = {
        size: [read_region(e.entry.mask, size) if e.entry.mask else None for e in examples]
        for size in set(map(job.size, settings.archs))
    }
    made_with = versions("torch", "timm", "scikit-learn")

    with run.held(_identity(settings, cells, everything) | {"classes": list(classes)} | made_with):
        said += [*remarks(examples, job.truth, scaling, profile), *confounders(used, decision.positives)]
        if settings.sensitivity:
            said += too_few_cases(settings.sensitivity, len(set(subjects[job.truth])))
        for text in said:
            remark(text)
        if holdout:
            write_atomically(run.folder / "holdout.csv", labels_text(holdout, data))
        sample_of(examples, settings.seed).save(run.folder)
        of_the_data = {
            "classes": classes,
            "positive": decision.stored_positive,
            "profile": profile,
            "training_frames": Fingerprints.of((e.scene for e in examples), subjects=subjects.tolist()),
        }
        _fit_grid(job, cells, of_the_data, len(set(subjects)), Execution(executor, progress))

        results = {cell: run.load(cell.name) for cell in cells}
        class_names = np.array(classes)[numbers]
        figures = grid_figures(job, results, class_names, masks)
        for each, (cell, arrays) in zip(figures, results.items(), strict=True):
            each.accuracy = out_of_fold_accuracy(job, used, arrays, cell.own)
            each.groups = group_figures(used, job.answers(arrays, cell.own), decision.positives)
        study = Study(
            cells=figures,
            averages=averages(figures),
            settings=settings,
            inputs=inputs,
            scaling=scaling,
            classes=classes,
            positives=decision.positives,
            subjects={name: len(set(subjects[class_names == name])) for name in classes},
            images=Counter(class_names.tolist()),
            held_out_subjects=len(unseen),
            remarks=said,
            direction_wrong=profile.direction.wrong,
            direction_unsure=profile.direction.unsure,
            device=", ".join(sorted({str(name) for arrays in results.values() for name in arrays[DEVICE]})),
            versions=made_with,
        )
        write_reports(job, study, results, examples, masks, pictures)
        run.finish(study.model_dump_json(indent=1))
    return study


def _spelled_out(settings: Settings) -> Settings:
    """With each network named once, and a weights file that a worker in another folder finds too."""
    weights = settings.weights
    return settings.model_copy(
        update={
            "archs": tuple(dict.fromkeys(map(arch_name, settings.archs))),
            "weights": weights if weights in (PRETRAINED, RANDOM) else str(Path(weights).absolute()),
        }
    )


def _decision(entries: Sequence[Entry], settings: Settings) -> Decision:
    """The networks' outputs are the negative classes, and then the positive ones."""
    names = sorted({str(entry.label) for entry in entries})
    positives = positive_classes(names, settings.positive)
    if settings.sensitivity and len(names) > 2:
        raise PaletteAuditError(
            f"Of {len(names)} classes, the likeliest is the prediction, so there is no threshold to set. "
            "Leave --sensitivity out, or label the images in two classes."
        )
    subjects = Counter(label for label, _ in {(entry.label, entry.subject) for entry in entries})
    # A misspelled label would otherwise be refused as a small class, with no word of which.
    if len(names) > 2 and (rare := [name for name in names if subjects[name] < settings.folds]):
        raise PaletteAuditError(
            f"Of the {len(names)} classes, too few subjects for {settings.folds} folds are labelled "
            f"{some(rare, 5)}. Check the spelling, add subjects, or lower --folds."
        )
    return Decision((*(name for name in names if name not in positives), *positives), positives)


def _labels_and_subjects(entries: Sequence[Entry], classes: Sequence[str]) -> tuple[NDArray, NDArray]:
    labels = np.array([classes.index(str(entry.label)) for entry in entries], dtype=np.intp)
    return labels, np.array([entry.subject for entry in entries])


def _checked_input(job: Job, arch: str) -> Convention:
    """Build the network now, so that weights that cannot be had do not fail hours into the run."""
    size = job.size(arch)
    network = job.network(arch)
    network.check_size(size)
    if job.settings.frozen:
        _ = network.head
    return network.convention


def _identity(settings: Settings, cells: Sequence[Cell], examples: Sequence[Example]) -> dict[str, object]:
    """All that the results depend on."""
    frames = repr([(fingerprint(e.levels, ""), e.entry.label, e.entry.subject) for e in examples])
    contents = {"data": frames.encode(), "colour tables": b"".join(p.raw for p in cells[0].others)}
    if settings.split_by:
        contents["units"] = units_of([example.entry for example in examples], settings.split_by).tobytes()
    if settings.weights not in (PRETRAINED, RANDOM):
        contents["weights"] = Path(settings.weights).read_bytes()
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    return json.loads(settings.model_dump_json()) | digests


def _fit_grid(
    job: Job, cells: Sequence[Cell], of_the_data: dict, subjects: int, execution: Execution
) -> None:
    """Save the checkpoint and the out-of-fold results of each cell that the run lacks."""
    archs, fit = job.settings.archs, fit_frozen if job.settings.frozen else fit_finetuned
    counts = {"folds": len(job.folds), "subjects": subjects, "images": len(job.truth)}
    for number, arch in enumerate(archs, 1):
        missing = [cell for cell in cells if cell.arch == arch and not job.run.has(cell.name)]
        if not missing:
            continue
        for cell, results, network in fit(job, missing, execution.on(f"{arch} ({number} of {len(archs)})")):
            figures = cell_figures(job, cell, results)
            metadata = Metadata(
                arch=arch,
                recipe=Recipe(palette=cell.own.palette, scaling=job.frames.scaling, size=job.size(arch)),
                accepted_palettes=tuple(palette.name for palette in cell.trained_on),
                threshold=figures.threshold or job.decision.threshold,
                cross_validation=CrossValidation(**counts, **dict(figures)),
                **of_the_data,
            )
            Checkpoint(network, metadata).save(job.run.checkpoint(cell))
            job.run.save(cell.name, results)
        job.run.discard(arch)
