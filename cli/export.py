"""export-palette"""

from pathlib import Path
from typing import Annotated

import typer

from . import shared


def export_palette(
    source: Annotated[Path, typer.Argument(metavar="RUN", help="The --out folder of train-palette.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to add the model files to.")],
) -> int:
    """Write self-contained ONNX model files that carry their palette."""
    from ..export.run import export_run

    with shared.progress_display() as progress:
        paths = export_run(source, out, progress)
    print(*paths, sep="\n")
    return shared.ALL_WELL


def main() -> None:
    shared.run(export_palette)
