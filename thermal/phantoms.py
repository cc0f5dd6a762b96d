"""Generated thermograms of no one: a warm back in a cool room, with or without an inflamed patch."""

import io
import sys
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from ..support.errors import PaletteAuditError
from ..support.text import csv_text

CLASSES = ("healthy", "inflamed")
GRADES = ("healthy", "mild", "severe")

_SEVERE_HEAT, _SEVERE_SIZE = 2.0, 1.5
"""The °C that a severe patch adds to a mild one, and the factor by which it is wider."""


@dataclass(frozen=True, eq=False)
class Phantom:
    subject: str
    label: str
    celsius: NDArray[np.float32]
    patch: NDArray[np.bool_]


def phantoms(
    subjects: int, seed: int, views: int = 2, shape: tuple[int, int] = (120, 160), graded: bool = False
) -> list[Phantom]:
    """Generated frames, each with its `celsius`, `subject` and `label`. Every other subject is inflamed.

    Args:
        subjects: How many to make.
        seed: The same seed gives the same subjects.
        views: The frames of each subject.
        shape: The rows and columns of a frame.
        graded: Whether the subjects are healthy, mild and severe in turn.

    Example:
        >>> [(each.label, each.celsius.shape) for each in phantoms(2, seed=7, views=1)]
        [('healthy', (120, 160)), ('inflamed', (120, 160))]
    """
    if not all(isinstance(n, Integral) and n >= 0 for n in (subjects, seed, views)) or min(shape) < 1:
        raise PaletteAuditError("Phantoms take whole numbers that are not negative. Check each argument.")
    rng = np.random.default_rng(seed)
    y, x = np.meshgrid(np.linspace(-1, 1, shape[0]), np.linspace(-1, 1, shape[1]), indexing="ij")

    def mottle(cells: int) -> NDArray:
        return cv2.resize(rng.normal(size=(cells, cells)), shape[::-1], interpolation=cv2.INTER_CUBIC)

    made, classes = [], GRADES if graded else CLASSES
    for number in range(subjects):
        grade = number % len(classes)
        room, skin, softness = rng.uniform(20, 24.5), rng.uniform(31, 34.5), rng.uniform(0.03, 0.14)
        width, height, veins = rng.uniform(0.5, 0.8), rng.uniform(0.65, 0.95), mottle(6)
        spot, size, heat = rng.uniform(-0.28, 0.28, 2), rng.uniform(0.09, 0.16), rng.uniform(0.7, 2.2)
        if grade > 1:
            size, heat = size * _SEVERE_SIZE, heat + _SEVERE_HEAT
        for _ in range(views):
            u, v = x - rng.normal(0, 0.05), y - rng.normal(0, 0.05)
            radius = np.hypot(u / width, v / height)
            body = 1 / (1 + np.exp((radius - 1) / softness))
            patch = (grade > 0) * np.exp(-((u - spot[0]) ** 2 + (0.75 * (v - spot[1])) ** 2) / (2 * size**2))
            warm = skin - 1.8 * radius**2 + 0.3 * veins + heat * patch
            celsius = body * warm + (1 - body) * (room + 0.25 * mottle(3)) + rng.normal(0, 0.05, shape)
            frame = celsius.round(2).astype(np.float32)
            made.append(Phantom(f"P{seed}-{number:03}", classes[grade], frame, patch > 0.5))
    return made


def as_csv(celsius: NDArray[np.floating]) -> bytes:
    file = io.BytesIO()
    np.savetxt(file, celsius, fmt="%.2f", delimiter=",")
    return file.getvalue()


def write_labelled_set(folder: Path, made: list[Phantom]) -> Path:
    """CSV matrices in class folders. Returns their labels file."""
    rows = []
    for number, phantom in enumerate(made):
        name = f"{phantom.label}/{phantom.subject}_{number}.csv"
        (folder / phantom.label).mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_csv(phantom.celsius))
        rows.append([name, phantom.label, phantom.subject])
    (folder / "labels.csv").write_bytes(csv_text(["path", "label", "subject"], rows).encode())
    return folder / "labels.csv"


if __name__ == "__main__":
    # The manual's example data. The demo model was trained on other subjects.
    Path(sys.argv[1]).mkdir()
    write_labelled_set(Path(sys.argv[1]), phantoms(30, seed=7))
