"""The forms in which a training frame may come back."""

import io

import numpy as np
from scenes import draw, saved

from palette_audit import read
from palette_audit.audit.guard.repairer import Repairer
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.recipe import Recipe


def as_csv(values, digits):
    file = io.BytesIO()
    np.savetxt(file, values, f"%.{digits}f", ",")
    return file.getvalue()


COPIES = {
    "one decimal": lambda celsius: read(as_csv(np.nan_to_num(celsius), 1)),
    "kelvin": lambda celsius: read(as_csv(np.nan_to_num(celsius) + 273.15, 2), "K"),
    "fahrenheit": lambda celsius: read(as_csv(np.nan_to_num(celsius) * 1.8 + 32, 1), "F"),
    "mirrored": lambda celsius: read(np.nan_to_num(celsius[:, ::-1])),
    "rainbow png": lambda celsius: read(saved(draw(celsius, "rainbow"))),
    "ironbow jpeg": lambda celsius: read(saved(draw(celsius, "ironbow"), 85)),
}


def share_found(known, frames, scaling):
    repairer = Repairer(Recipe(palette=get_palette("ironbow"), scaling=scaling))
    return np.mean([bool(scene := repairer(frame).scene) and known.holds(scene) for frame in frames])
