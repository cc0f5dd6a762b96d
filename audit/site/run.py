"""Audit a site's images: the work of `audit-palette`."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

from ...models.model import Model
from ...models.runtime import Device, as_device
from ...support.errors import PaletteAuditError, some
from ...support.parallel import Progress, in_order, quietly, threads_unless, usable_cores
from ...support.text import display_path
from ...thermal.datasets.folders import Skipped
from ...thermal.datasets.sets import Entry, site_set
from ...thermal.palettes.tables import Palette, among
from ...thermal.site import Site, load_palette
from ..accuracy import accuracies, subject_answers
from ..arguments import as_path, of_kind, optional_path
from ..groups import group_figures, weak_groups
from ..guard.comparison import default_palettes
from ..guard.examine import Guard
from ..output import now, versions
from ..policy import Policy
from . import conclusions, verdict
from .figures import Group, palette_figures, site_figures
from .files import audit_files, learned_notes
from .records import Audited, add_palettes
from .repaired import claim_folder, repaired_paths
from .report import Audit
from .schema import ModelFacts, Report
from .shift import site_shifts

StrPath = str | os.PathLike[str]


def audit_site(
    paths: StrPath | Iterable[StrPath],
    model: Model | StrPath | None = None,
    *,
    labels: StrPath | None = None,
    subject_pattern: str | None = None,
    palettes: Iterable[str | Palette] | None = None,
    policy: Policy | None = None,
    site: Site | None = None,
    repaired: StrPath | None = None,
    device: Device = "auto",
    executor: Executor | None = None,
    progress: Progress = quietly,
) -> Audit:
    """Put every image of a site through the guard, and judge whether the model may go live on them.

    Args:
        paths: Files and folders. Folders are searched to any depth.
        model: A model, or its file. Without one, files are only read and their palettes named.
        labels: A file with the columns `path` and `label`, and optionally `subject`, `mask` and others.
        subject_pattern: A regular expression whose first group finds the subject in a file's path.
        palettes: Those to re-render each scene in. By default the paper's five and every palette found.
        policy: The limits for accuracy, which are the gate's.
        site: What the site knows of its palette, range and units.
        repaired: A new or empty folder for the repaired pictures.
        device: Where a model that is given as a file runs: `auto`, `cpu` or `cuda`.
        executor: Runs the work on each file. By default there is a thread for each core.
        progress: Is told the stage, how much of it is done, and how much there is.

    Returns:
        The finished audit. A file that cannot be read is a result in it, and does not raise.

    Raises:
        PaletteAuditError: If an argument is wrong, or there is no image at `paths`.

    Example:
        >>> audit = audit_site("site", "models/demo.onnx", labels="site/labels.csv")
        >>> audit.report.passed
        True
    """
    roots = [as_path(path, "paths") for path in _one_or_more(paths)]
    policy, site = of_kind(policy or Policy(), Policy, "policy"), of_kind(site or Site(), Site, "site")
    labels, repaired = optional_path(labels, "labels"), optional_path(repaired, "repaired")
    chosen = None if palettes is None else tuple(map(_palette, _one_or_more(palettes)))
    if model is not None and not isinstance(model, Model):
        alone = len(roots) == 1 and roots[0].is_file()
        model = Model.load(as_path(model, "model"), usable_cores() if alone else 1, as_device(device))
    guard, metadata = Guard(model, site), model and model.metadata
    entries, skipped = site_set(roots, labels, subject_pattern, metadata.classes if metadata else ())
    tasks = list(zip(entries, _repaired_paths(entries, repaired, model), strict=True))
    if chosen and metadata:
        chosen = tuple(among(palette, [metadata.recipe.palette], "site") for palette in chosen)

    with threads_unless(executor) as workers:
        guard, outcomes = audit_files(guard, chosen, tasks, workers, progress)
        skipped += [outcome for outcome in outcomes if isinstance(outcome, Skipped)]
        files = [outcome for outcome in outcomes if not isinstance(outcome, Skipped)]
        if chosen is None:
            _add_palettes_found(guard, files, workers, progress)
    named_paths = ", ".join(map(display_path, roots))
    if not files:
        unread = [item.path for item in skipped if item.unread]
        remedy = f"Export or unpack {some(unread)}, which we do not read" if unread else "Check the path"
        raise PaletteAuditError(f"There is no image in {named_paths}. {remedy}.")

    group = Group([record for file in files for record in file], metadata)
    options = {
        "paths": named_paths,
        "labels": labels and display_path(labels),
        "subject_pattern": subject_pattern,
        "palettes": chosen and ",".join(palette.name for palette in chosen),
        "site_palette": guard.site.palette and guard.site.palette.name,
        "site_range": guard.site.range and "{:g}:{:g}".format(*guard.site.range),
        "units": guard.site.units and guard.site.units.name,
        "shape": guard.site.shape and "{}x{}".format(*guard.site.shape),
    }
    shifts = site_shifts(group)
    checks = verdict.site_checks(group, skipped, shifts, model, policy)
    groups = group_figures(group.entries, group.answers, group.decision.positives) if model else {}
    report = Report(
        passed=not any(check.blocks for check in checks),
        headline=verdict.headline(group, skipped, checks),
        made_at=now(),
        checks=checks,
        not_checked=[f"{check.name}: {check.message}" for check in checks if check.status == "not_checked"],
        policy=policy,
        findings=conclusions.findings(group, skipped),
        notes=[
            *conclusions.shift_notes(shifts, checks),
            *conclusions.notes(group),
            *learned_notes(guard.site),
            *weak_groups(groups, policy),
        ],
        learned={palette.name: list(palette.table) for palette in guard.site.learned},
        shifts=shifts,
        groups=groups,
        model=model and _facts(model),
        site=site_figures(group),
        palettes=palette_figures(group),
        accuracy=metadata and accuracies(group.entries, group.results, metadata.decision),
        subjects=subject_answers(group.entries, group.results, metadata.decision) if metadata else [],
        images=group.results,
        skipped=skipped,
        options={name: str(value) if value else None for name, value in options.items()},
        versions=versions(),
    )
    own = [metadata.recipe.palette] if metadata else []
    named = (
        *default_palettes(record.palette for record in group.records),
        *guard.site.learned,
        *(chosen or ()),
        *own,
    )
    return Audit(report, guard, group.records, {palette.name: palette for palette in named}, (*roots, labels))


def _one_or_more(given: object) -> Iterable[object]:
    return given if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]


def _palette(given: object) -> Palette:
    return given if isinstance(given, Palette) else load_palette(as_path(given, "palettes"))


def _add_palettes_found(
    guard: Guard, files: list[list[Audited]], workers: Executor, progress: Progress
) -> None:
    """Which palettes a site has is known only once every file was seen, so those that lack one go again."""
    wanted = default_palettes(record.palette for file in files for record in file)
    names = {palette.name for palette in wanted}
    lacking = [
        number
        for number, file in enumerate(files)
        if any(r.result.by_palette and not names <= r.result.by_palette.keys() for r in file)
    ]
    completed = in_order(workers, partial(add_palettes, guard, wanted), (files[number] for number in lacking))
    for done, (number, records) in enumerate(zip(lacking, completed, strict=True), 1):
        files[number] = records
        progress("Re-rendering in the palettes found", done, len(lacking))


def _repaired_paths(
    entries: Sequence[Entry], folder: Path | None, model: Model | None
) -> Sequence[Path | None]:
    if folder is None:
        return [None] * len(entries)
    if not model:
        raise PaletteAuditError("Pictures are repaired for a model. Give --model with --repaired.")
    claim_folder(folder)
    return repaired_paths(entries, folder.absolute())


def _facts(model: Model) -> ModelFacts:
    metadata, recipe = model.metadata, model.metadata.recipe
    return ModelFacts(
        path=display_path(model.path),
        digest=model.digest,
        arch=metadata.arch,
        palette=recipe.palette.name,
        accepted_palettes=list(metadata.accepted_palettes),
        classes=list(metadata.classes),
        positive=metadata.decision.positive,
        threshold=metadata.decision.stated_threshold,
        range=recipe.scaling.range,
        masked_background=recipe.scaling.masked,
        size=recipe.size,
        precision=metadata.precision,
        device=model.device,
        synthetic=metadata.synthetic,
        cross_validation=metadata.cross_validation,
        repair_cost=metadata.repair_cost,
    )
