"""Audit a site's images: the work of `audit-palette`."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

from ...models.model import Model
from ...models.runtime import Device
from ...support.errors import PaletteAuditError
from ...support.parallel import Progress, in_order, quietly, threads_unless, usable_cores
from ...support.text import display_path, folded
from ...thermal.datasets.folders import Skipped
from ...thermal.datasets.sets import Entry, site_set
from ...thermal.palettes.tables import Palette
from ...thermal.site import Site, load_palette
from ..guard.comparison import default_palettes
from ..guard.examine import Guard
from ..output import versions
from . import conclusions
from .figures import Group, palette_figures, site_figures
from .records import Audited, add_palettes, audit_file
from .report import Audit
from .schema import ModelFacts, Report

StrPath = str | os.PathLike[str]


def audit_site(
    paths: StrPath | Iterable[StrPath],
    model: Model | StrPath | None = None,
    *,
    labels: StrPath | None = None,
    subject_pattern: str | None = None,
    palettes: Iterable[str | Palette] | None = None,
    site: Site | None = None,
    repaired: StrPath | None = None,
    device: Device = "auto",
    executor: Executor | None = None,
    progress: Progress = quietly,
) -> Audit:
    """Put every image at `paths` through the guard, and re-render it in each of `palettes`.

    By default those are the paper's five and every palette found. `repaired` is a new or empty folder
    for the repaired pictures.
    """
    roots = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    chosen = (
        None
        if palettes is None
        else tuple(p if isinstance(p, Palette) else load_palette(p) for p in palettes)
    )
    if model is not None and not isinstance(model, Model):
        alone = len(roots) == 1 and roots[0].is_file()
        model = Model.load(model, usable_cores() if alone else 1, device)
    guard, metadata = Guard(model, site or Site()), model and model.metadata
    entries, skipped = site_set(
        roots, Path(labels) if labels else None, subject_pattern, metadata.classes if metadata else ()
    )
    tasks = zip(entries, _repaired_paths(entries, repaired, model), strict=True)

    files: list[list[Audited]] = []
    with threads_unless(executor) as workers:
        for done, outcome in enumerate(in_order(workers, partial(audit_file, guard, chosen), tasks), 1):
            (skipped if isinstance(outcome, Skipped) else files).append(outcome)  # type: ignore[arg-type]
            progress("Auditing", done, len(entries))
        if chosen is None:
            _add_palettes_found(guard, files, workers, progress)
    named_paths = ", ".join(map(display_path, roots))
    if not files:
        raise PaletteAuditError(f"There is no image in {named_paths}. Check the path.")

    group = Group([record for file in files for record in file], metadata)
    options = {
        "paths": named_paths,
        "labels": labels and display_path(labels),
        "subject_pattern": subject_pattern,
        "palettes": chosen and ",".join(palette.name for palette in chosen),
        "site_palette": guard.site.palette and guard.site.palette.name,
        "site_range": guard.site.range and "{:g}:{:g}".format(*guard.site.range),
        "units": guard.site.units and guard.site.units.name,
    }
    report = Report(
        passed=conclusions.passes(group),
        headline=conclusions.headline(group),
        findings=conclusions.findings(group),
        notes=conclusions.notes(group),
        model=model and _facts(model),
        site=site_figures(group),
        palettes=palette_figures(group),
        images=group.results,
        skipped=skipped,
        options={name: str(value) if value else None for name, value in options.items()},
        versions=versions(),
    )
    own = [metadata.recipe.palette] if metadata else []
    named = (*default_palettes(record.palette for record in group.records), *(chosen or ()), *own)
    return Audit(report, guard, group.records, {palette.name: palette for palette in named})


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
    entries: Sequence[Entry], folder: StrPath | None, model: Model | None
) -> list[Path | None]:
    """The site's own layout, as PNG. Files whose names would then clash are numbered."""
    if folder is None:
        return [None] * len(entries)
    folder = Path(folder).absolute()
    if not model:
        raise PaletteAuditError("Pictures are repaired for a model. Give --model with --repaired.")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise PaletteAuditError(f"{folder} is not empty. Give a new folder as --repaired.")
    # A labels file may lead out of its folder, and a repaired picture must not follow it.
    parts = (
        [p for p in Path(e.file.relative).parts if p not in ("..", Path(e.file.relative).anchor)]
        for e in entries
    )
    paths = [folder.joinpath(*each).with_suffix(".png") for each in parts]
    uses = Counter(folded(str(path)) for path in paths)
    return [p.with_stem(f"{p.stem}~{n}") if uses[folded(str(p))] > 1 else p for n, p in enumerate(paths, 1)]


def _facts(model: Model) -> ModelFacts:
    metadata, recipe = model.metadata, model.metadata.recipe
    return ModelFacts(
        path=display_path(model.path),
        digest=model.digest,
        arch=metadata.arch,
        palette=recipe.palette.name,
        accepted_palettes=list(metadata.accepted_palettes),
        classes=list(metadata.classes),
        positive=metadata.positive,
        threshold=metadata.threshold,
        range=recipe.scaling.range,
        masked_background=recipe.scaling.masked,
        size=recipe.size,
        precision=metadata.precision,
        device=model.device,
        synthetic=metadata.synthetic,
        cross_validation=metadata.cross_validation,
        repair_cost=metadata.repair_cost,
    )
