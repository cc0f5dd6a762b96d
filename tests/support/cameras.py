"""Other cameras, made with SciPy and Pillow and none of the product's code.

Each takes temperatures, with NaN on a masked background, and gives what such a camera would send.
"""

import numpy as np
from PIL import Image
from scenes import draw, enlarged, feet, saved, with_overlays
from scipy.ndimage import gaussian_filter

SCREEN = 480


def _within_the_mask(celsius, work):
    known = np.isfinite(celsius)
    total, weight = work(np.where(known, celsius, 0)), work(known.astype(float))
    return total / np.maximum(weight, 1e-6), weight


def sensor(celsius, factor, resample=None):
    size = [max(8, round(side * factor)) for side in celsius.shape[::-1]]
    how = (
        resample if resample is not None else Image.Resampling.BOX if factor < 1 else Image.Resampling.BICUBIC
    )
    values, weight = _within_the_mask(
        celsius, lambda a: np.asarray(Image.fromarray(np.float32(a)).resize(size, how))
    )
    return np.where(weight > 0.5, values, np.nan)


def defocused(celsius, sigma):
    values, _ = _within_the_mask(celsius, lambda a: gaussian_filter(a, sigma))
    return np.where(np.isfinite(celsius), values, np.nan)


def noisy(celsius, kelvin, rng):
    return celsius + rng.normal(0, kelvin, celsius.shape)


def on_a_screen(celsius, palette, longest=SCREEN):
    span = np.nanmin(celsius), np.nanmax(celsius)
    return draw(enlarged(celsius, longest) if max(celsius.shape) < longest else celsius, palette, span)


def annotated(celsius, palette, rng):
    return with_overlays(on_a_screen(celsius, palette), palette, rng)


CAMERAS = {
    "Sensor of 3× the side": lambda c, rng: sensor(c, 3),
    "Sensor of 1/2": lambda c, rng: sensor(c, 1 / 2),
    "Sensor of 1/4": lambda c, rng: sensor(c, 1 / 4),
    "Sensor of 1/8": lambda c, rng: sensor(c, 1 / 8),
    "Sensor of 1/3, enlarged again": lambda c, rng: sensor(sensor(c, 1 / 3), 3),
    "Defocus of 1 px": lambda c, rng: defocused(c, 1),
    "Defocus of 3 px": lambda c, rng: defocused(c, 3),
    "Noise of 0.05 K": lambda c, rng: noisy(c, 0.05, rng),
    "Noise of 0.1 K": lambda c, rng: noisy(c, 0.1, rng),
    "Noise of 0.15 K": lambda c, rng: noisy(c, 0.15, rng),
    "Ironbow JPEG 95": lambda c, rng: saved(draw(c, "ironbow"), 95),
    "Ironbow JPEG 60": lambda c, rng: saved(draw(c, "ironbow"), 60),
    "Rainbow JPEG 85": lambda c, rng: saved(on_a_screen(c, "rainbow"), 85),
    "Arctic PNG": lambda c, rng: saved(draw(c, "arctic")),
    "Arctic JPEG 85": lambda c, rng: saved(on_a_screen(c, "arctic"), 85),
    "Overlays, JPEG 85": lambda c, rng: saved(annotated(c, "ironbow", rng), 85),
    "Defocus of 2 px and noise of 0.1 K": lambda c, rng: noisy(defocused(c, 2), 0.1, rng),
    "Sensor of 1/2, noise of 0.1 K, overlays, JPEG 75": lambda c, rng: saved(
        annotated(noisy(sensor(c, 1 / 2), 0.1, rng), "flir_iron.full", rng), 75
    ),
}

TURNS = {f"Turned by {90 * turns}°": lambda c, rng, turns=turns: np.rot90(c, turns) for turns in (1, 2, 3)}

FAULTS = {
    "Scrambled rows": lambda c, rng: rng.permutation(c),
    "Rows of the wrong length": lambda c, rng: c.ravel()[: (len(c) - 8) * (c.shape[1] + 1)].reshape(
        len(c) - 8, -1
    ),
    "Two frames stacked": lambda c, rng: np.vstack([c, noisy(c, 0.02, rng)]),
    "Cut to a half": lambda c, rng: c[: len(c) // 2],
    "Cut to four fifths": lambda c, rng: c[: 4 * len(c) // 5],
}


def in_a_room(celsius, rng, shape=(480, 640)):
    """A masked subject enlarged onto a cooler room, as an unmasked frame of a 640×480 camera."""
    subject = enlarged(celsius, round(shape[0] * rng.uniform(0.82, 0.94)))
    top, left = (
        (whole - part) // 2 + rng.integers(-8, 9) for whole, part in zip(shape, subject.shape, strict=True)
    )
    mottle = Image.fromarray(rng.normal(0, 0.3, (4, 5)).astype(np.float32))
    room = (
        np.nanmin(celsius)
        - rng.uniform(1.5, 4)
        + np.array(mottle.resize(shape[::-1], Image.Resampling.BICUBIC))
    )
    place = room[top : top + subject.shape[0], left : left + subject.shape[1]]
    np.copyto(place, subject, where=np.isfinite(subject))
    return noisy(gaussian_filter(room, 0.8), 0.03, rng).astype(np.float32)


def feet_in_rooms():
    """Every foot's row, with an unmasked frame of 640×480. Those of the `report` half come first."""
    rows = [*feet("report"), *feet("tune")]
    return [
        row | {"celsius": in_a_room(row["celsius"], np.random.default_rng(n))} for n, row in enumerate(rows)
    ]
