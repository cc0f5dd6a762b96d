"""Audit each file of a site, and then again those whose palette only the whole site could tell."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...support.parallel import Progress, in_order
from ...thermal.datasets.folders import Skipped
from ...thermal.datasets.sets import Entry
from ...thermal.palettes.tables import Palette
from ...thermal.site import Site
from ..guard.examine import Guard
from ..guard.survey.run import Sighting, surveyed
from .records import Audited, audit_file


def audit_files(
    guard: Guard,
    palettes: tuple[Palette, ...] | None,
    tasks: Sequence[tuple[Entry, Path | None]],
    workers: Executor,
    progress: Progress,
) -> tuple[Guard, list[list[Audited] | Skipped]]:
    """The guard with what the site's pictures have shown, and the outcome of each of `tasks`."""
    outcomes: dict[int, list[Audited] | Skipped] = {}

    def audit(site: Site, numbers: Sequence[int]) -> None:
        stage = "Auditing in the palettes learned" if site.found else "Auditing"
        work = partial(audit_file, replace(guard, site=site), palettes)
        for done, outcome in enumerate(in_order(workers, work, (tasks[number] for number in numbers))):
            outcomes[numbers[done]] = outcome
            progress(stage, done + 1, len(numbers))

    def sightings() -> list[tuple[int, Sighting]]:
        return [
            (number, seen)
            for number, outcome in outcomes.items()
            for record in (() if isinstance(outcome, Skipped) else outcome)
            if record.result.source == "rendering" and (seen := Sighting.of(record.palette, record.result))
        ]

    audit(guard.site, range(len(tasks)))
    site = surveyed(guard.repairer, [entry.file.location for entry, _ in tasks], sightings, audit, workers)
    return replace(guard, site=site), list(outcomes.values())


def learned_notes(site: Site) -> list[str]:
    return [
        f"{each.palette.name} was learned from this site's pictures"
        + ("" if each.oriented else ", which do not tell its hot end: check that its table is cold first")
        + f". With --out it is written to palettes/{each.palette.name}.csv, which the server and the gate "
        "need as --site-palette."
        for each in site.found
        if each.palette.doubt
    ]
