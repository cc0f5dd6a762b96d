"""An audit on one screen: the verdict, what was found, what to do."""

from pathlib import Path

from rich.console import Console
from rich.padding import Padding

from ..audit.output import figure, percent
from ..audit.schema import Counts, Report
from ..audit.statistics import Interval
from ..thermal.text import printable
from .screen import console, table

_LISTED = 3


def show(report: Report, out: Path | None) -> None:
    screen = console()

    def line(text: str, style: str = "", indent: int = 0) -> None:
        if indent and screen.is_terminal:
            screen.print(Padding(printable(text), (0, 0, 0, indent), expand=False), style=style)
        else:
            screen.print(" " * indent + printable(text), style=style, soft_wrap=True)

    line(report.headline, "bold green" if report.passed else "bold red")
    if model := report.model:
        line(f"Model {model.path}: {model.arch}, trained on {model.palette}, run on {model.device}.", "dim")
    if found := report.site.palettes_found:
        line(f"Palettes found: {', '.join(f'{name} ({count})' for name, count in found.items())}.")
    for finding in report.findings:
        line(f"{finding.images} {finding.what}. {finding.remedy}", indent=2)
    few = len(report.images) <= _LISTED
    for result in [r for r in report.images if few or r.verdict == "unreadable"][:_LISTED]:
        called = f", {result.prediction} (p = {result.probability:.3f})" if result.prediction else ""
        line(
            f"{result.path}: {result.verdict}{called}. {result.warning or ' '.join(result.notes)}".strip(),
            indent=4,
        )

    ways = report.site.ways
    if ways and report.site.verdicts.get("ok", 0) < report.site.images and not few:
        if ways["repaired"].auroc is not None:
            scores = (figure(ways[way].auroc) for way in ("as_received", "repaired", "withheld"))
            line("AUROC here: {} as received, {} repaired, {} with all but ok withheld.".format(*scores))
        line(
            f"The guard changes or withholds {percent(ways['as_received'].changed)} of the decisions as received."
        )
    if (files := report.site.radiometric) and files.other_palette:
        harm = (
            ""
            if files.changed is None
            else f" Their pictures would change {percent(files.changed)} of decisions."
        )
        line(
            f"{files.other_palette} of {files.images} radiometric files show another palette; we use their temperatures.{harm}"
        )
    if report.palettes:
        _palette_table(screen, report)
    for note in report.notes:
        line(note, "dim")
    skipped = f"{len(report.skipped)} skipped. " if report.skipped else ""
    line(
        skipped
        + (f"Report: {out / 'report.html'}" if out else "For each image's result, add --out DIR or --json.")
    )


def _palette_table(screen: Console, report: Report) -> None:
    own = next(iter(report.palettes.values()))
    scored = own.auroc is not None
    rows = [
        [
            name + " (own)" * (row is own),
            percent(row.flip_rate),
            figure(row.attention_iou, 2),
            *([figure(row.auroc), figure(row.auroc_drop) + _interval(row.auroc_drop_ci)] if scored else []),
        ]
        for name, row in report.palettes.items()
    ]
    header = [
        "Palette",
        "Decisions changed",
        "Attention IoU",
        *(["AUROC", "Drop (95% CI)"] if scored else []),
    ]
    screen.print(f"\nThe same {_counted(own)} in each palette, unrepaired:")
    screen.print(table(header, rows, left=(0, 4)))


def _counted(counts: Counts) -> str:
    subjects = f" of {counts.subjects:,} subject{'s' * (counts.subjects != 1)}" if counts.subjects else ""
    return f"{counts.images:,} image{'s' * (counts.images != 1)}{subjects}"


def _interval(interval: Interval | None) -> str:
    return (
        f" ({figure(interval[0], 2)} to {figure(interval[1], 2)})"
        if interval and interval[0] != interval[1]
        else ""
    )
