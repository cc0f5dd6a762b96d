"""A run's folder: what it was started with, and the finished pieces that let a killed run go on."""

import io
import json
import shutil
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from ..models.checkpoint import CHECKPOINTS
from ..support.atomic import write_atomically
from ..support.errors import PaletteAuditError
from .settings import Cell

STUDY = "study.json"
_STARTED = "run.json"

Arrays = dict[str, NDArray]


@dataclass(frozen=True)
class Run:
    folder: Path

    def refuse_if_taken(self) -> None:
        """Before any work: only a new, an empty or an unfinished run's folder will do."""
        if (self.folder / STUDY).exists():
            raise PaletteAuditError(f"{self.folder} holds a finished run. Give another --out.")
        if self.folder.exists() and not (self.folder / _STARTED).exists():
            visible = self.folder.is_file() or any(
                not p.name.endswith(".part") for p in self.folder.iterdir()
            )
            if visible:
                raise PaletteAuditError(f"{self.folder} is not empty, and is not a run. Give another --out.")

    @contextmanager
    def held(self, identity: dict[str, Any]) -> Generator[None]:
        """Begin, or go on with the same settings and data, as the only process in the folder."""
        if not (self.folder / _STARTED).exists():
            write_atomically(self.folder / _STARTED, json.dumps(identity, indent=1))
        try:
            before = dict(json.loads((self.folder / _STARTED).read_bytes()))
        except ValueError, TypeError:
            raise PaletteAuditError(f"{self.folder / _STARTED} is damaged. Give another --out.") from None
        if differing := [key for key in identity if before.get(key) != identity[key]]:
            raise PaletteAuditError(
                f"{self.folder} holds an unfinished run that differs in {', '.join(differing)}. "
                "Repeat its command to go on, or give another --out."
            )
        self.work.mkdir(exist_ok=True)
        try:
            # The system frees the lock however the process ends.
            lock = FileLock(self.work / "lock").acquire(blocking=False)
        except Timeout:
            raise PaletteAuditError(
                f"{self.folder} is being trained by another process. Wait for it, or give another --out."
            ) from None
        with lock:
            yield
        if (self.folder / STUDY).exists():
            shutil.rmtree(self.work)
            for draft in self.folder.rglob(".*.part"):
                draft.unlink()

    @property
    def work(self) -> Path:
        return self.folder / "work"

    def checkpoint(self, cell: Cell) -> Path:
        return self.folder / CHECKPOINTS / f"{cell.name}.pt"

    def has(self, piece: str) -> bool:
        return (self.work / f"{piece}.npz").exists()

    def save(self, piece: str, arrays: Arrays) -> None:
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, **arrays)
        write_atomically(self.work / f"{piece}.npz", file.getvalue())

    def load(self, piece: str, *keys: str) -> Arrays:
        with np.load(self.work / f"{piece}.npz") as arrays:
            return {key: arrays[key] for key in keys or arrays.files}

    def discard(self, arch: str) -> None:
        """What a network's finished cells were made from. Its feature maps may take gigabytes."""
        shutil.rmtree(self.work / arch)

    def finish(self, study_json: str) -> None:
        write_atomically(self.folder / STUDY, study_json)
