"""A generated site for the demo model: two cameras that are set up well, and two that are not."""

from pathlib import Path

from ...support.text import csv_text
from ...thermal.palettes.tables import get_palette
from ...thermal.phantoms import as_csv, phantoms
from ...thermal.recipe import Scaling
from ...thermal.simulate import Drawing

_SUBJECTS, _SEED = 32, 2


def write_demo_site(folder: Path) -> Path:
    """Returns its labels file. No subject here was in the demo model's training."""
    cameras = {
        "clinic/{}.csv": None,
        "ward_a/{}.png": Drawing(get_palette("ironbow")),
        "ward_b/{}.jpg": Drawing(get_palette("rainbow"), quality=90, overlay=True),
        "ward_c/{}.png": Drawing(get_palette("black_hot")),
    }
    rows = []
    for number, phantom in enumerate(phantoms(_SUBJECTS, _SEED, views=2)):
        pattern, drawing = list(cameras.items())[number // 4 % len(cameras)]
        name = pattern.format(f"{phantom.subject}_{number % 2}")
        content = (
            drawing.encoded(Scaling().levels(phantom.celsius), False) if drawing else as_csv(phantom.celsius)
        )
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        rows.append([name, phantom.label, phantom.subject])
    (folder / "labels.csv").write_bytes(csv_text(["path", "label", "subject"], rows).encode())
    return folder / "labels.csv"
