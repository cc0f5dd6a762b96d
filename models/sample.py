"""The sample of its training frames that a model is checked and calibrated on, and its file in a run."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np

from ..support.atomic import write_atomically
from ..support.errors import PaletteAuditError
from ..thermal.profile.condition import Specimen, Wear
from ..thermal.recipe import Levels

FILE = "frames.npz"

_MOST_FRAMES = 400


@dataclass(frozen=True, eq=False)
class TrainingSample:
    """In random order, so that its first frames are a sample too."""

    specimens: list[Specimen]
    subjects: list[int]
    """A number for each specimen's subject, which names no one."""

    @classmethod
    def of(cls, specimens: Sequence[Specimen], subjects: Sequence[str], seed: int = 0) -> Self:
        chosen = _chosen(len(specimens), seed)
        return cls([specimens[index] for index in chosen], _numbered(subjects, chosen))

    @property
    def frames(self) -> list[Levels]:
        return [specimen.levels for specimen in self.specimens]

    def save(self, run: Path) -> None:
        file = io.BytesIO()
        spans = np.array([specimen.span or (np.nan, np.nan) for specimen in self.specimens])
        wear = np.array([specimen.wear for specimen in self.specimens])
        np.savez_compressed(file, *self.frames, subjects=np.array(self.subjects), spans=spans, wear=wear)
        write_atomically(run / FILE, file.getvalue())

    @classmethod
    def load(cls, run: Path) -> Self:
        try:
            with np.load(run / FILE) as arrays:
                if "subjects" not in arrays:
                    return cls._of_format_1([arrays[name] for name in arrays.files], run)
                spans = [None if np.isnan(low) else (low, high) for low, high in arrays["spans"].tolist()]
                known = enumerate(zip(spans, arrays["wear"].tolist(), strict=True))
                specimens = [Specimen(arrays[f"arr_{n}"], span, Wear(*wear)) for n, (span, wear) in known]
                return cls(specimens, arrays["subjects"].tolist())
        except FileNotFoundError as error:
            raise PaletteAuditError(
                f"{error.filename} is missing, and the models are calibrated on it. Copy the whole run."
            ) from error
        except (ValueError, KeyError, IndexError, EOFError, BadZipFile) as error:
            raise PaletteAuditError(f"{run / FILE} is damaged. Copy the whole run again.") from error

    @classmethod
    def _of_format_1(cls, frames: list[Levels], run: Path) -> Self:
        """Such a run kept only levels. Its predictions list every frame's subject, in the data's order."""
        with (run / "predictions.csv").open(encoding="utf-8", newline="") as file:
            subjects = list(
                {(row["path"], row["frame"]): row["subject"] for row in csv.DictReader(file)}.values()
            )
        seed = json.loads((run / "study.json").read_bytes())["settings"]["seed"]
        return cls([Specimen(levels) for levels in frames], _numbered(subjects, _chosen(len(subjects), seed)))


def _chosen(count: int, seed: int) -> list[int]:
    return np.random.default_rng(seed).permutation(count)[:_MOST_FRAMES].tolist()


def _numbered(subjects: Sequence[str], chosen: list[int]) -> list[int]:
    return np.unique(np.array(subjects)[chosen], return_inverse=True)[1].tolist()
