"""A gate's report as CI wants it: junit.xml, gate.md for a job summary, and gate.json."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree import ElementTree

from ...support.atomic import write_together
from ...support.text import counted, printable
from ..accuracy import Accuracies
from ..checks import Check, Status
from ..groups import GROUP_COLUMNS
from ..output import figure, percent
from ..statistics.estimates import Interval
from .schema import GateReport

FILES = {"gate.json": b'"headline"', "gate.md": b"## Palette gate", "junit.xml": b'name="gate-palette"'}
"""Those that a gate writes, each with the mark by which an older one is known."""

CHECK_COLUMNS = ("Result", "Check", "Value", "95% interval", "Limit", "Counts")
TRIAL_COLUMNS = (
    "Result",
    "Trial",
    "Flagged",
    "Answered",
    "Differently",
    "Uncertain",
    "Withheld",
    "AUROC drop",
)
UNGUARDED_COLUMNS = ("Without the guard", "AUROC", "Drop", "95% interval", "Decisions changed")

_WORDS: dict[Status, str] = {
    "passed": "pass",
    "failed": "FAIL",
    "error": "ERROR",
    "not_checked": "not checked",
}
_ELEMENTS: dict[Status, str] = {"failed": "failure", "error": "error", "not_checked": "skipped"}


def check_row(check: Check) -> list[str]:
    value = str(check.value) if isinstance(check.value, int) else figure(check.value)
    limits = (("≥", check.at_least), ("≤", check.at_most))
    limit = "".join(f"{sign} {value:g}" for sign, value in limits if value is not None) or "–"
    counts = ", ".join(f"{count} {name}" for name, count in check.counts.items())
    return [_WORDS[check.status], _title(check), value, _interval(check.interval), limit, counts]


def check_rows(report: GateReport) -> list[list[str]]:
    """Those of the checks that belong to no trial."""
    return [check_row(check) for check in report.checks if check.group not in report.trials]


def trial_rows(report: GateReport) -> list[list[str]]:
    rows = []
    for name, trial in report.trials.items():
        own = sorted(
            (check for check in report.checks if check.group == name), key=lambda check: not check.blocks
        )
        counts = (trial.flagged, trial.answered, trial.changed, trial.uncertain, trial.withheld)
        shares = (percent(count / trial.images if trial.images else None) for count in counts)
        rows.append(
            [_WORDS[own[0].status if own else "not_checked"], name, *shares, figure(trial.auroc_drop)]
        )
    return rows


def trials_title(report: GateReport) -> str:
    images = counted(report.test_set.images if report.test_set else 0, "image")
    return f"Each trial sends the same {images} through the guard, and each share is of those."


def unguarded_rows(report: GateReport) -> list[list[str]]:
    return [
        [name, figure(r.auroc), figure(r.auroc_drop), _interval(r.auroc_drop_ci), percent(r.flip_rate)]
        for name, r in report.unguarded.items()
    ]


def explanations(report: GateReport) -> list[str]:
    """A line for each message, after the checks that share it. What blocks the release comes first."""
    sharing = defaultdict(list)
    for check in sorted(report.checks, key=lambda check: not check.blocks):
        if check.message:
            sharing[_WORDS[check.status], check.message].append(_title(check))
    return [f"{word} ({'; '.join(titles)}): {message}" for (word, message), titles in sharing.items()]


def provenance(report: GateReport) -> str:
    if not report.made_at or not (held_out := report.test_set):
        return ""
    return (
        f"Run on {report.made_at:%Y-%m-%d at %H:%M} UTC, on {held_out.images} images of {held_out.subjects} "
        f"subjects (SHA-256 {held_out.digest[:12]})."
    )


def markdown(report: GateReport) -> str:
    model = report.model
    judged = "estimate" if report.policy.judge == "estimate" else "interval's worse bound"
    blocks = [
        f"## Palette gate: {'passed' if report.passed else 'FAILED'}",
        _escaped(f"{model.path} ({model.palette}, SHA-256 {model.digest[:12]}). {report.headline}"),
        "\n".join(f"- {_escaped(line)}" for line in [*explanations(report), *report.notes]),
        "### Without the guard",
        _escaped(report.bare_model),
        _table(UNGUARDED_COLUMNS, unguarded_rows(report)),
        "### Checks",
        f"Each limit is held against the {judged}.",
        _table(CHECK_COLUMNS, check_rows(report)),
        trials_title(report),
        _table(TRIAL_COLUMNS, trial_rows(report)),
        *(
            _table([_escaped(column), *GROUP_COLUMNS], ([name, *g.cells()] for name, g in members.items()))
            for column, members in report.groups.items()
        ),
        *(_accuracy(report.accuracy) if report.accuracy else ()),
        _escaped(provenance(report)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def junit(report: GateReport) -> bytes:
    tally = Counter(check.status for check in report.checks)
    totals = {"tests": len(report.checks), "failures": tally["failed"], "errors": tally["error"]}
    root = _element(None, "testsuites", name="gate-palette", **totals)
    suite = _element(root, "testsuite", name=report.model.path, skipped=tally["not_checked"], **totals)
    for check in report.checks:
        _, title, value, interval, limit, counts = check_row(check)
        case = _element(suite, "testcase", classname=f"gate-palette.{check.group}", name=title)
        figures = f"value {value}, 95% interval {interval}, limit {limit}" + (counts and f"; {counts}")
        if tag := _ELEMENTS.get(check.status):
            _element(case, tag, message=check.message).text = printable(f"{check.message} ({figures})")
        _element(case, "system-out").text = printable(figures)
    _element(suite, "system-out").text = printable(" ".join([report.bare_model, *report.notes]))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)


def write_reports(report: GateReport, folder: Path) -> None:
    contents = (report.model_dump_json(indent=1), markdown(report), junit(report))
    write_together({folder / name: content for name, content in zip(FILES, contents, strict=True)})


def remove_reports(folder: Path) -> None:
    """So that a gate that cannot run leaves no earlier pass for CI to publish."""
    for name in FILES:
        (folder / name).unlink(missing_ok=True)


def _accuracy(accuracy: Accuracies) -> list[str]:
    tables = (_table(list(map(_escaped, header)), rows) for header, rows in accuracy.tables())
    return ["### By image and by subject", accuracy.caption, *tables]


def _title(check: Check) -> str:
    return f"{check.group}: {check.name}"


def _interval(interval: Interval | None) -> str:
    return " to ".join(map(figure, interval)) if interval else "–"


def _escaped(text: str) -> str:
    """Names of files and classes must not become markup. An underscore inside a word is none."""
    return re.sub(r"[\\`*\[\]<>|&~#!$@]|\b_|_\b", r"\\\g<0>", printable(text))


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *(map(_escaped, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _element(parent: ElementTree.Element | None, tag: str, **attributes: object) -> ElementTree.Element:
    # XML has no way to write most control characters.
    element = ElementTree.Element(tag, {name: printable(str(value)) for name, value in attributes.items()})
    if parent is not None:
        parent.append(element)
    return element
