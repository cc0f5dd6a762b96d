"""export-palette"""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..export import MAX_CHANGED
from ..support.errors import PaletteAuditError
from . import shared

_FOR_A_RUN = ("source", "out", "int8", "max_drift", "max_changed")
_FOR_OUR_FILE = (
    *("source", "out", "max_changed", "reference", "labels", "subject_pattern"),
    *("site_palette", "site_range", "units", "shape"),
)


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def export_palette(
    context: typer.Context,
    source: Annotated[
        Path, typer.Argument(metavar="RUN|THEIRS", help="A run of train-palette, or a model to adopt.")
    ],
    out: Annotated[
        Path,
        _option(
            "DIR|M.onnx", "The folder to write a run's models to, or the file to write an adopted model to."
        ),
    ],
    int8: Annotated[
        bool, typer.Option("--int8", help="Quantise the network to int8, for speed on a CPU.")
    ] = False,
    max_drift: Annotated[
        float,
        _option(
            "X",
            "The limit on the share of decisions that int8 changes, and on its mean shift in probability.",
        ),
    ] = 0.05,
    max_changed: Annotated[
        float, _option("SHARE", "The share of images in any condition that may be answered differently.")
    ] = MAX_CHANGED,
    palette: Annotated[
        str | None, _option("NAME|FILE", "The palette that the model to adopt was trained on.")
    ] = None,
    classes: Annotated[
        str | None, _option("A,B", "The model's classes, in the order of its outputs.")
    ] = None,
    reference: Annotated[
        Path | None, _option("DIR", "A folder of frames that the model was trained on.")
    ] = None,
    expect: Annotated[
        Path | None,
        _option(
            "CSV",
            "A table of path and your own probability for ten or more reference files. From it, "
            "--resize, --fit, --channels and --normalize are found.",
        ),
    ] = None,
    resize: Annotated[
        str | None,
        _option(
            "FILTER",
            "The library and filter that resize the model's input, such as pillow-bilinear or opencv-area.",
        ),
    ] = None,
    fit: Annotated[
        str | None,
        _option(
            "HOW",
            "How a picture is fitted to the input: stretch, crop:SIDE, trim, letterbox:GREY or "
            "pad:GREY. It is stretch unless --expect finds another.",
        ),
    ] = None,
    channels: Annotated[
        Literal["rgb", "bgr"] | None, typer.Option(help="The order of the model's input channels.")
    ] = None,
    normalize: Annotated[
        str | None,
        _option(
            "HOW",
            "The input's normalisation: imagenet, 0:1, -1:1, 0:255, caffe, or MEAN/STD for values of 0 to 1.",
        ),
    ] = None,
    size: Annotated[
        str | None, _option("ROWSxCOLUMNS", "The size of the model's input, if its graph does not fix one.")
    ] = None,
    layout: Annotated[
        Literal["nchw", "nhwc"] | None,
        typer.Option(help="The order of the input's axes, if the graph does not show it."),
    ] = None,
    output: Annotated[
        Literal["logits", "probabilities"] | None,
        typer.Option(help="What the model's output holds, if its graph does not show it."),
    ] = None,
    output_name: Annotated[
        str | None, _option("NAME", "The output that gives the class, if the graph has several.")
    ] = None,
    output_class: Annotated[
        str | None, _option("CLASS", "The class that a single output is high for.")
    ] = None,
    arch: Annotated[
        str | None, _option("NAME", "The torchvision or timm network that a state dict is for.")
    ] = None,
    transform_input: Annotated[
        bool | None,
        typer.Option(
            help="Whether torchvision's Inception had transform_input on, which a state dict does not say."
        ),
    ] = None,
    positive: shared.Positive = None,
    threshold: Annotated[float, _option("P", "The lowest probability that gives the positive class.")] = 0.5,
    fixed_range: shared.FixedRange = None,
    background: shared.Background = "auto",
    labels: shared.Labels = None,
    subject_pattern: shared.SubjectPattern = None,
    reference_is_complete: Annotated[
        bool,
        typer.Option(
            "--reference-is-complete",
            help="Declare that --reference holds every training frame, so that the gate can rule out leaks.",
        ),
    ] = False,
    site_palette: shared.SitePalette = None,
    site_range: shared.SiteRange = None,
    units: shared.Units = None,
    shape: shared.Shape = None,
) -> int:
    """Write self-contained ONNX files that carry their palette.

    A run needs only --out. The options from --palette on adopt someone else's ONNX file or state dict.
    One of our own files of format 1 is calibrated with --reference alone.
    """
    given = {p.name: p.opts[0] for p in context.command.params if context.params[str(p.name)] != p.default}
    if not source.exists():
        raise PaletteAuditError(f"There is no file or folder {source}. Give a run, or a model to adopt.")
    if not 0 <= max_drift <= 1 or ("max_drift" in given and not int8):
        raise PaletteAuditError("--max-drift is a limit on int8. Give it from 0 to 1, and with --int8.")
    from ..export.adopt.formats import refuse_other_formats
    from ..export.modelfile import Int8
    from ..thermal.site import Site

    refuse_other_formats(source)
    quantise = Int8(max_drift) if int8 else None
    if source.is_dir():
        if stray := [option for name, option in given.items() if name not in _FOR_A_RUN]:
            raise PaletteAuditError(
                f"{stray[0]} is for adopting a file, and {source} is a folder. Leave it out."
            )
        from ..export.run import export_run

        with shared.progress_display() as progress:
            paths = export_run(source, out, progress, quantise, max_changed)
    elif reference and given.keys() <= set(_FOR_OUR_FILE) and source.suffix == ".onnx":
        from ..export.adopt.upgrade import calibrate

        with shared.progress_display() as progress:
            path = calibrate(
                source,
                out,
                reference=reference,
                labels=labels,
                subject_pattern=subject_pattern,
                site=Site.parse(site_palette, site_range, units, shape),
                max_changed=max_changed,
                progress=progress,
                remark=shared.say,
            )
        paths = [path]
    elif not (palette and classes and reference):
        missing = ", ".join(f"--{n}" for n in ("palette", "classes", "reference") if not context.params[n])
        raise PaletteAuditError(
            f"Adopting {source} needs {missing}. Give those options, or give the folder of a run instead."
        )
    else:
        from ..export.adopt.description import Description, parse_size
        from ..export.adopt.run import adopt
        from ..thermal.recipe import parse_span

        description = Description(
            channels=channels,
            normalize=normalize,
            size=parse_size(size) if size else None,
            layout=layout,
            output=output,
            output_name=output_name,
            output_class=output_class,
            arch=arch,
            transform_input=transform_input,
            resize=resize,
            fit=fit,
        )
        with shared.progress_display() as progress:
            path = adopt(
                source,
                out,
                palette=palette,
                classes=shared.comma_list(classes),
                reference=reference,
                description=description,
                expect=expect,
                positive=positive,
                threshold=threshold,
                span=parse_span(fixed_range) if fixed_range else None,
                background=shared.parse_background(background),
                labels=labels,
                subject_pattern=subject_pattern,
                reference_is_complete=reference_is_complete,
                site=Site.parse(site_palette, site_range, units, shape),
                int8=quantise,
                max_changed=max_changed,
                progress=progress,
                remark=shared.say,
            )
        paths = [path]
    _show(paths)
    return shared.ALL_WELL


def _show(paths: list[Path]) -> None:
    """Only the paths go to stdout, so that a script can take them."""
    from ..audit.guard.wording import calibration_summary
    from ..models.model import Model

    for path in paths:
        model = Model.load(path, device="cpu")
        shared.say(calibration_summary(model))
        if drift := model.metadata.drift:
            shared.say(f"{path.name}: against fp32, {drift}.")
        if not model.has_attention:
            shared.say(
                f"{path.name} has no attention: Grad-CAM is exact in a graph only where average pooling and "
                "linear layers are all that follows the last feature map."
            )
        print(path)


def main() -> None:
    shared.run(export_palette)
