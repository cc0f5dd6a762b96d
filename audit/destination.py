"""The folder that a report goes to. A report replaces an older one of ours, and nothing else."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..support.errors import PaletteAuditError

Marks = Mapping[str, bytes]
"""The name of each file that a command writes, and bytes that stand near the start of every such file."""

_START_BYTES = 1024


def check_out_folder(folder: Path, marks: Marks, inputs: Iterable[Path | None] = ()) -> None:
    """Before any work, so that none is lost. `inputs` are files that the command was given."""
    if (folder / "run.json").exists():
        raise PaletteAuditError(f"{folder} holds a training run. Give another --out.")
    check_writable(folder, "--out")
    given = [path for path in inputs if path and path.exists()]
    for name, mark in marks.items():
        path = folder / name
        if path.exists() and any(map(path.samefile, given)):
            raise PaletteAuditError(f"{path} is an input, and would be replaced. Give another --out.")
        if path.exists() and not _is_ours(path, mark):
            raise PaletteAuditError(f"{path} is not our report, and would be replaced. Give another --out.")


def check_writable(folder: Path, option: str) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise PaletteAuditError(f"{nearest} is a file. Give a folder as {option}.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise PaletteAuditError(
            f"{nearest} cannot be written to. Check its rights, or give another {option}."
        )


def _is_ours(path: Path, mark: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    return not start or mark in start
