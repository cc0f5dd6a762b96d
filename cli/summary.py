"""An audit on one screen: the verdict, what was found, what to do."""

from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from rich.padding import Padding
from rich.table import Table

from ..audit.groups import GROUP_COLUMNS, GroupFigures
from ..audit.guard.result import Result
from ..audit.output import figure, percent, share
from ..audit.site.schema import Finding, Report
from ..audit.statistics.estimates import Interval
from ..support.text import counted, printable
from ..thermal.conditions import Difference
from .screen import console, table

_LISTED = 3
"""Up to this many images are shown one by one."""


def show(report: Report, out: Path | None, brief: bool = False) -> None:
    """With `brief`, the table of accuracy, cameras' conditions and absent palettes are left to the report."""
    screen = console()

    def line(text: str, style: str = "", indent: int = 0) -> None:
        if indent and screen.is_terminal:
            screen.print(Padding(printable(text), (0, 0, 0, indent), expand=False), style=style)
        else:
            screen.print(" " * indent + printable(text), style=style, soft_wrap=True)

    line(report.headline, "bold red" if not report.passed else "bold green" if report.model else "bold")
    for failure in report.failures:
        line(failure, indent=2)
    if model := report.model:
        line(f"Model {model.path}: {model.arch}, trained on {model.palette}, run on {model.device}.", "dim")
    if found := report.site.palettes_found:
        line(f"Palettes found: {', '.join(f'{name} ({count})' for name, count in found.items())}.")
    if len(report.images) <= _LISTED:
        for result in report.images:
            line(_one_image(result), indent=2)
    else:
        for finding in report.findings:
            if not brief or finding.reason not in get_args(Difference):
                line(_finding(finding), indent=2)
        for result in [result for result in report.images if result.verdict == "unreadable"][:_LISTED]:
            line(f"{result.path}: {result.warning}", indent=4)
        for sentence in _at_this_site(report):
            line(sentence)
    for item in [item for item in report.skipped if item.unread][:_LISTED]:
        line(f"{item.path}: not read, because it is in {item.reason}.", indent=4)
    if report.accuracy and len(report.images) > _LISTED and not brief:
        screen.print(table(*report.accuracy.overview()))
    for column, members in report.groups.items():
        screen.print(group_table(column, members))
    if own := next(iter(report.palettes.values()), None):
        subjects = f" of {counted(own.subjects, 'subject')}" if own.subjects else ""
        screen.print(f"The same {counted(own.images, 'image')}{subjects} in each palette, unrepaired:")
        screen.print(_palette_table(report, brief))
    for note in (*report.notes, *(f"Not checked: {gap}" for gap in report.not_checked)):
        line(note, "dim")
    skipped = f"{counted(len(report.skipped), 'other file')} skipped. " if report.skipped else ""
    more = f"Report: {out / 'report.html'}" if out else "For each image's result, add --out DIR or --json."
    line(skipped + more)


def group_table(column: str, members: dict[str, GroupFigures]) -> Table:
    return table(
        [printable(column), *GROUP_COLUMNS], ([name, *group.cells()] for name, group in members.items())
    )


def _finding(finding: Finding) -> str:
    """Of files that were not read, the count is a lower bound, and `what` goes on from it."""
    verb = "" if finding.reason == "unread" else " is" if finding.images == 1 else " are"
    return f"{counted(finding.images, 'image')}{verb} {finding.what}. {finding.remedy}"


def _one_image(result: Result) -> str:
    called = f", {result.prediction} (p = {result.probability:.3f})" if result.prediction else ""
    return f"{result.path}: {result.verdict}{called}. {result.warning or ' '.join(result.notes)}".strip()


def _at_this_site(report: Report) -> Iterator[str]:
    ways, files = report.site.ways, report.site.radiometric
    if ways and (way := ways["repaired"]).called_positive is not None and report.model:
        metrics = {"AUROC": way.auroc, "sensitivity": way.sensitivity, "specificity": way.specificity}
        known = "".join(
            f", {name} {figure(value, 2)}" for name, value in metrics.items() if value is not None
        )
        yield f"Called {report.model.positive}: {share(way.called_positive, way.predicted)}{known}."
    if report.subjects:
        yield report.by_subject
    if ways and report.site.verdicts.get("mismatch"):
        if ways["repaired"].auroc is not None:
            scores = (figure(ways[way].auroc) for way in ("as_received", "repaired", "withheld"))
            yield "AUROC here: {} as received, {} repaired, {} with all but ok withheld.".format(*scores)
        changed = share(ways["as_received"].changed or 0, report.site.images)
        yield f"The guard changes or withholds {changed} of the decisions."
    if files and files.other_palette:
        yield (
            f"Another palette shows in {files.other_palette} of {counted(files.images, 'radiometric file')}, "
            "which we judge by their temperatures."
        )
        if files.changed is not None:
            changed = share(files.changed, files.compared or 0)
            yield f"Feeding the model their pictures would change {changed} of the decisions on those."


def _palette_table(report: Report, brief: bool) -> Table:
    own = next(iter(report.palettes.values()))
    rows = [
        [
            name + " (own)" * (row is own),
            percent(row.flip_rate),
            figure(row.attention_iou, 2),
            figure(row.auroc),
            figure(row.auroc_drop),
            _interval(row.auroc_drop_ci),
        ]
        for name, row in report.palettes.items()
        if not brief or name in report.site.palettes_found
    ]
    header = ["Palette", "Decisions changed", "Attention IoU", "AUROC", "Drop", "95% interval"]
    columns = 3 if own.auroc is None else 5 if own.auroc_ci is None else 6
    made = table(header[:columns], [row[:columns] for row in rows])
    made.show_edge = not brief
    return made


def _interval(interval: Interval | None) -> str:
    if not interval or interval[0] == interval[1]:
        return ""
    return f"{figure(interval[0], 2)} to {figure(interval[1], 2)}"
