"""A generated site for the demo model. No subject here was in that model's training."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...support.text import csv_text
from ...thermal.palettes.tables import Palette, get_palette
from ...thermal.phantoms import Phantom, as_csv, phantoms
from ...thermal.recipe import Scaling
from ...thermal.simulate import Drawing

_SUBJECTS, _VIEWS, _SEED = 32, 2, 2
_STRAY_SUBJECTS, _STRAY_SEED = 10, 3
_MAKERS_OWN = [(10, 10, 70), (0, 110, 140), (110, 170, 60), (240, 150, 130), (255, 240, 220)]
"""The colours of a made-up palette, cold first, which the audit has to learn. A learned table is never exact,
so its pictures that lie near the model's threshold are `uncertain`."""

_Image = tuple[str, bytes, Phantom]
"""Its path, its content, and whose it is."""


def write_demo_site(folder: Path, strays: bool = True) -> Path:
    """Returns its labels file. Without `strays`, every image is in a known palette and can be repaired."""
    images = [*_known_cameras(), *(_strays() if strays else ())]
    for name, content, _ in images:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    rows = [[name, shown.label, shown.subject] for name, _, shown in images]
    (folder / "labels.csv").write_bytes(csv_text(["path", "label", "subject"], rows).encode())
    return folder / "labels.csv"


def _known_cameras() -> Iterator[_Image]:
    """Two that are set up well, and two that are not."""
    cameras = [
        ("clinic/{}.csv", None),
        ("ward_a/{}.png", Drawing(get_palette("ironbow"))),
        ("ward_b/{}.jpg", Drawing(get_palette("rainbow"), quality=90, overlay=True)),
        ("ward_c/{}.png", Drawing(get_palette("black_hot"))),
    ]
    for number, phantom in enumerate(phantoms(_SUBJECTS, _SEED, _VIEWS)):
        pattern, drawing = cameras[number // (2 * _VIEWS) % len(cameras)]
        name = pattern.format(f"{phantom.subject}_{number % _VIEWS}")
        yield name, _saved(phantom.celsius, drawing), phantom


def _strays() -> Iterator[_Image]:
    """A camera with its maker's own palette, and a picture of a radiator that was filed as a patient's."""
    made, own = phantoms(_STRAY_SUBJECTS, _STRAY_SEED, views=1), Palette.from_colours("own", _MAKERS_OWN)
    for phantom in made:
        yield f"ward_d/{phantom.subject}.png", _saved(phantom.celsius, Drawing(own)), phantom
    rows, columns = np.indices(made[-1].celsius.shape, np.float32)
    radiator = 29 + 6 * np.sin(columns / 4) - rows / 30
    yield "ward_a/radiator.png", _saved(radiator, Drawing(get_palette("ironbow"))), made[-1]


def _saved(celsius: NDArray[np.float32], drawing: Drawing | None) -> bytes:
    return drawing.encoded(Scaling().levels(celsius), False) if drawing else as_csv(celsius)
