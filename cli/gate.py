"""gate-palette"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from . import shared

if TYPE_CHECKING:
    from ..audit.gate.schema import GateReport


def gate_palette(
    model: Annotated[Path, typer.Argument(metavar="M.onnx", help="The model to release.")],
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A folder of held-out temperatures.")],
    labels: shared.Labels = None,
    subject_pattern: shared.SubjectPattern = None,
    trained_on: Annotated[
        Path | None,
        typer.Option(
            metavar="CSV",
            help="A table whose subject column lists the training subjects. None of them may be in DATA.",
        ),
    ] = None,
    policy: Annotated[
        Path | None, typer.Option(metavar="gate.toml", help="A file that sets the limits of the checks.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="OLD.onnx", help="The model that this one must not fall below.")
    ] = None,
    max_auroc_drop: Annotated[
        float | None,
        typer.Option(
            metavar="X", help="The most AUROC that the model may lose in another palette, without the guard."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder to write gate.json, gate.md and junit.xml to."),
    ] = None,
    site_palette: shared.SitePalette = None,
    site_range: shared.SiteRange = None,
    units: shared.Units = None,
    shape: shared.Shape = None,
    device: shared.Device = "auto",
    cluster: shared.Cluster = None,
) -> int:
    """Test a model as it ships, behind the guard, and stop a release that a site's palette would break.

    The exit status is 0 on a pass, 1 if a check failed or could not be computed, and 2 if it could not run.
    """
    from ..audit.destination import check_out_folder
    from ..audit.gate.formats import FILES, remove_reports, write_reports
    from ..audit.gate.run import gate_model
    from ..audit.policy import Policy
    from ..thermal.site import Site

    if out:
        check_out_folder(out, FILES)
        remove_reports(out)
    limits = Policy.load(policy) if policy else Policy()
    if max_auroc_drop is not None:
        limits = limits.with_max_auroc_drop(max_auroc_drop)
    site = Site.parse(site_palette, site_range, units, shape)
    with shared.cluster_executor(cluster) as executor, shared.progress_display() as progress:
        report = gate_model(
            model,
            data,
            labels=labels,
            subject_pattern=subject_pattern,
            trained_on=trained_on,
            baseline=baseline,
            policy=limits,
            site=site,
            device=device,
            executor=executor,
            progress=progress,
        )
    if out:
        write_reports(report, out)
    _show(report)
    return shared.ALL_WELL if report.passed else shared.FINDING


def _show(report: GateReport) -> None:
    from ..audit.gate import formats
    from ..support.text import printable
    from .screen import console, table
    from .summary import group_table

    screen = console()
    if not screen.is_terminal:
        screen.width = 140  # A log scrolls sideways, so each check can have one line.
    screen.print(table(formats.CHECK_COLUMNS, formats.check_rows(report), left=(0, 1, 5)))
    screen.print(formats.trials_title(report))
    screen.print(table(formats.TRIAL_COLUMNS, formats.trial_rows(report), left=(0, 1)))
    if report.accuracy:
        screen.print(table(*report.accuracy.overview()))
    for column, members in report.groups.items():
        screen.print(group_table(column, members))
    screen.print(table(formats.UNGUARDED_COLUMNS, formats.unguarded_rows(report)))
    for line in (report.bare_model, *report.notes, *formats.explanations(report)):
        screen.print(printable(line) + "\n", soft_wrap=True)
    screen.print(report.headline, style="bold green" if report.passed else "bold red", soft_wrap=True)


def main() -> None:
    shared.run(gate_palette)
