"""Where `--repaired` puts each picture: the site's own layout, as PNG, with no two images in one file."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ...support.atomic import write_atomically
from ...support.errors import PaletteAuditError
from ...support.text import folded
from ...thermal.datasets.kinds import OURS
from ...thermal.datasets.sets import Entry
from ..destination import check_writable


def claim_folder(folder: Path) -> None:
    """Mark a new folder as ours, so that a later audit of the folder around it passes over it."""
    check_writable(folder, "--repaired")
    if folder.exists() and any(path.name != OURS for path in folder.iterdir()):
        raise PaletteAuditError(f"{folder} is not empty. Give a new folder as --repaired.")
    write_atomically(folder / OURS, b"")


def repaired_paths(entries: Sequence[Entry], folder: Path) -> list[Path]:
    """A file whose name would clash with another's, with a frame of another or with a folder is numbered."""
    stems = [_below(entry.file.relative).with_suffix("").as_posix() for entry in entries]
    uses = Counter(map(folded, stems))
    folders = {folded(parent.as_posix()) for stem in stems for parent in Path(stem).parents}
    # Frame 3 of `a` goes to `a.3.png`, so `a.3` clashes with `a`.
    sequences = {re.sub(r"\.\d+$", "", key) for key in uses}

    def clashes(key: str) -> bool:
        sequence = re.sub(r"\.\d+$", "", key)
        return uses[key] > 1 or f"{key}.png" in folders or (sequence != key and sequence in uses)

    paths = []
    for number, stem in enumerate(stems, 1):
        if clashes(folded(stem)):
            stem += f"~{number}"
            while folded(stem) in sequences:
                stem += f"~{number}"
            sequences.add(folded(stem))
        paths.append(folder / f"{stem}.png")
    return paths


def frame_path(path: Path, frame: int | None) -> Path:
    return path if frame is None else path.with_suffix(f".{frame}.png")


def _below(relative: str) -> Path:
    """A labels file may lead out of its folder, and a repaired picture must not follow it."""
    path = Path(relative)
    return Path(*(part for part in path.parts if part not in ("..", path.anchor)))
