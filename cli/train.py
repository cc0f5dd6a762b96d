"""train-palette"""

from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..support.errors import PaletteAuditError
from ..support.text import in_words
from ..train import defaults
from . import shared

if TYPE_CHECKING:
    from ..train.tables import Study


def train_palette(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="The folder of thermograms.")],
    out: Annotated[
        Path,
        typer.Option(
            metavar="RUN", help="A new folder for the run, or the folder of an unfinished run to continue."
        ),
    ],
    labels: shared.Labels = None,
    subject_pattern: shared.SubjectPattern = None,
    positive: shared.Positive = None,
    arch: Annotated[
        str,
        typer.Option(metavar="A,B", help="The networks to train: the defaults, tinyvit, or any timm name."),
    ] = (",".join(defaults.ARCHS)),
    palettes: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="The palettes to train on, as names or files. With mixed, one model learns all five.",
        ),
    ] = ",".join(defaults.PALETTES),
    frozen: Annotated[
        bool, typer.Option("--frozen", help="Fit only the last layer, which takes minutes without a GPU.")
    ] = False,
    folds: Annotated[
        int, typer.Option(min=2, metavar="N", help="The number of folds in the cross-validation by subject.")
    ] = defaults.FOLDS,
    holdout: Annotated[
        float,
        typer.Option(
            min=0,
            max=0.9,
            metavar="FRACTION",
            help="The share of subjects to set aside. Their files are listed in RUN/holdout.csv.",
        ),
    ] = 0.0,
    split_by: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="A column of the labels, such as a site, whose values each stay on one side of every split.",
        ),
    ] = None,
    sensitivity: Annotated[
        float | None,
        typer.Option(
            min=0.01, max=0.999, metavar="SHARE", help="Set the threshold to find this share of the cases."
        ),
    ] = None,
    no_pictures: Annotated[
        bool, typer.Option("--no-pictures", help="Leave patients' pictures out of report.html.")
    ] = False,
    fixed_range: shared.FixedRange = None,
    background: shared.Background = "auto",
    seed: Annotated[
        int,
        typer.Option(
            min=0, max=2**32 - 1, metavar="N", help="The random seed for the splits and the fitting."
        ),
    ] = 0,
    epochs: Annotated[
        int, typer.Option(min=1, metavar="N", help="The most epochs to fine-tune for.")
    ] = defaults.EPOCHS,
    patience: Annotated[
        int,
        typer.Option(
            min=1,
            metavar="N",
            help="Stop fine-tuning after this many epochs without a better validation AUROC.",
        ),
    ] = defaults.PATIENCE,
    batch_size: Annotated[
        int, typer.Option(min=4, metavar="N", help="The most frames in a step of fine-tuning.")
    ] = defaults.BATCH_SIZE,
    learning_rate: Annotated[
        float, typer.Option(min=1e-9, max=1, metavar="X", help="Adam's learning rate in fine-tuning.")
    ] = defaults.LEARNING_RATE,
    augment: Annotated[
        bool,
        typer.Option("--augment", help="Also train on copies of each frame as other cameras would save it."),
    ] = False,
    weights: Annotated[
        str,
        typer.Option(
            metavar="FILE", help="The weights to start from: imagenet, random, or a state dict's file."
        ),
    ] = defaults.WEIGHTS,
    normalize: Annotated[
        str | None,
        typer.Option(
            metavar="HOW", help="The normalisation that --weights expects: imagenet, -1:1, 0:1 or MEAN/STD."
        ),
    ] = None,
    channels: Annotated[
        Literal["rgb", "bgr"],
        typer.Option(help="The order of channels that --weights expects. It needs --normalize."),
    ] = "rgb",
    size: Annotated[
        int | None,
        typer.Option(
            min=32,
            max=2048,
            metavar="PIXELS",
            help="The side of the square input. By default it is the network's own.",
        ),
    ] = None,
    site_palette: shared.SitePalette = None,
    site_range: shared.SiteRange = None,
    units: shared.Units = None,
    shape: shared.Shape = None,
    device: shared.Device = "auto",
    cluster: shared.Cluster = None,
) -> int:
    """Train one model for each network and palette, cross-validated by subject, and compare them."""
    from ..models.convention import parse_input
    from ..thermal.recipe import parse_span
    from ..thermal.site import Site
    from ..train.settings import Settings

    if not shared.comma_list(arch) or not shared.comma_list(palettes):
        raise PaletteAuditError("--arch and --palettes cannot be empty. Give at least one name each.")
    if channels == "bgr" and not normalize:
        raise PaletteAuditError(
            "--channels bgr does not say how the values are scaled. Give --normalize too."
        )
    settings = Settings(
        archs=shared.comma_list(arch),
        palettes=shared.comma_list(palettes),
        frozen=frozen,
        folds=folds,
        holdout=holdout,
        split_by=split_by,
        range=parse_span(fixed_range) if fixed_range else None,
        background=shared.parse_background(background),
        positive=positive,
        sensitivity=sensitivity,
        seed=seed,
        epochs=epochs,
        patience=patience,
        batch_size=batch_size,
        learning_rate=learning_rate,
        augment=augment,
        weights=weights,
        convention=parse_input(channels, normalize) if normalize else None,
        size=size,
    )
    site = Site.parse(site_palette, site_range, units, shape)
    from ..train.fitting.finetune import keep_freed_memory
    from ..train.study import train

    if not frozen:
        keep_freed_memory()
    with shared.cluster_executor(cluster) as executor, shared.progress_display() as progress:
        study = train(
            data,
            out,
            settings,
            labels=labels,
            subject_pattern=subject_pattern,
            site=site,
            pictures=not no_pictures,
            device=device,
            executor=executor,
            progress=progress,
            remark=shared.say,
        )
    _show(study, out)
    return shared.ALL_WELL


def _show(study: Study, out: Path) -> None:
    from .screen import console, table

    rows = []
    for cell in study.cells:
        worst = max(cell.cross_palette, key=lambda p: (cell.cross_palette_changed[p], -cell.cross_palette[p]))
        harm = (
            f"{worst}: AUROC {cell.cross_palette[worst]:.3f}, {cell.cross_palette_changed[worst]:.0%} changed"
        )
        rows.append(
            [cell.arch, cell.palette, f"{cell.auroc:.3f} ± {cell.auroc_sd:.3f}", f"{cell.auprc:.3f}", harm]
        )
    screen = console()
    counts = in_words(f"{count} {name}" for name, count in study.subjects.items())
    screen.print(f"{study.settings.folds} folds of {counts} subjects, on {study.device}.")
    screen.print(
        table(["Network", "Palette", "AUROC", "AUPRC", "Most harmful palette"], rows, left=(0, 1, 4))
    )
    if asked := study.settings.sensitivity:
        screen.print(f"For a sensitivity of {asked:g}, with the figures that this gave out of fold:")
        rows = [
            [c.arch, c.palette, f"{c.threshold:.3g}", f"{c.sensitivity:.3f}", f"{c.specificity:.3f}"]
            for c in study.cells
        ]
        screen.print(
            table(["Network", "Palette", "Threshold", "Sensitivity", "Specificity"], rows, left=(0, 1))
        )
    screen.print(f"Report: {out / 'report.html'}", soft_wrap=True)
    screen.print(f"Next: export-palette {quote(str(out))} --out models", soft_wrap=True)


def main() -> None:
    shared.run(train_palette)
