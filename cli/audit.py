"""audit-palette"""

import sys
from contextlib import ExitStack, chdir
from pathlib import Path
from typing import Annotated

import typer

from ..support.errors import PaletteAuditError
from . import shared


def audit_palette(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="PATH...", help="The files and folders to audit.")
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(metavar="M.onnx", help="The model to audit for. Without one, palettes are only named."),
    ] = None,
    labels: shared.Labels = None,
    subject_pattern: shared.SubjectPattern = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder to write report.html, report.json and images.csv to."),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print report.json instead of the summary.")
    ] = False,
    no_pictures: Annotated[
        bool, typer.Option("--no-pictures", help="Leave patients' pictures out of report.html.")
    ] = False,
    anonymous: Annotated[
        bool, typer.Option("--anonymous", help="Leave pictures, paths and subjects out of every report.")
    ] = False,
    policy: Annotated[
        Path | None,
        typer.Option(metavar="gate.toml", help="A file of limits for accuracy, the same as the gate takes."),
    ] = None,
    repaired: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder to write repaired pictures to.")
    ] = None,
    palettes: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="The palettes to re-render each image in. By default five common ones, and all that are "
            "found.",
        ),
    ] = None,
    site_palette: shared.SitePalette = None,
    site_range: shared.SiteRange = None,
    units: shared.Units = None,
    shape: shared.Shape = None,
    device: shared.Device = "auto",
    cluster: shared.Cluster = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Audit a generated site with a synthetic model.")
    ] = False,
) -> int:
    """Check whether a model may go live on a site's thermal images, and what other palettes would do.

    The exit status is 0 if all is well, 1 if there is a finding, and 2 if the audit could not run.
    """
    if demo and (paths or model or labels):
        raise PaletteAuditError(
            "--demo brings its own images and model. Give it without PATH, --model or --labels."
        )
    if not demo and not paths:
        raise PaletteAuditError("There is nothing to audit. Give a file or a folder, or try --demo.")
    from ..audit.destination import check_out_folder
    from ..audit.policy import Policy
    from ..audit.site.anonymous import anonymous_report
    from ..audit.site.report import FILES
    from ..audit.site.run import audit_site
    from ..thermal.site import Site

    site = Site.parse(site_palette, site_range, units, shape)
    limits = Policy.load(policy) if policy else None
    if out:
        check_out_folder(out, FILES, [*(paths or ()), labels])
    with ExitStack() as stack:
        folder, repaired = out and out.absolute(), repaired and repaired.absolute()
        if demo:
            paths, model, labels = _enter_demo(stack)
        with shared.cluster_executor(cluster) as executor, shared.progress_display() as progress:
            audit = audit_site(
                paths or [],
                model,
                labels=labels,
                subject_pattern=subject_pattern,
                palettes=None if palettes is None else shared.comma_list(palettes),
                policy=limits,
                site=site,
                repaired=repaired,
                device=device,
                executor=executor,
                progress=progress,
            )
        if folder:
            audit.write(folder, pictures=not no_pictures, anonymous=anonymous)
    report = anonymous_report(audit.report) if anonymous else audit.report
    if as_json:
        sys.stdout.buffer.write(report.model_dump_json().encode() + b"\n")
    else:
        from .summary import show

        show(report, out, brief=demo)
    # The demo's findings are what it is there to show.
    return shared.ALL_WELL if report.passed or demo else shared.FINDING


def _enter_demo(stack: ExitStack) -> tuple[list[Path], Path, Path]:
    """In a scratch folder, so that the results show short paths."""
    import shutil
    import tempfile

    from ..audit.site.demo import write_demo_site
    from ..models.model import DEMO_MODEL

    stack.enter_context(chdir(stack.enter_context(tempfile.TemporaryDirectory())))
    site = Path("synthetic_site")
    return [site], Path(shutil.copy(DEMO_MODEL, DEMO_MODEL.name)), write_demo_site(site)


def main() -> None:
    shared.run(audit_palette)
