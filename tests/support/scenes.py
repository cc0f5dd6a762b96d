"""Real scenes for the tests and the benchmarks, and pictures of them drawn without the product's code.

Every foot's subject and every camera frame belongs to one of two halves. The guard's constants were
chosen on `tune`; published figures come from `report`.
"""

import csv
import io
import os
import zlib
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from PIL import Image, ImageDraw, ImageFont

from palette_audit.thermal.palettes.tables import built_in, get_palette
from palette_audit.thermal.readers import read

DATA = Path(os.environ.get("PALETTE_AUDIT_TEST_DATA", "data"))
FEET = DATA / "plantar/temperatures"
LACKING = [
    *("CMRmap", "Spectral", "brg", "copper", "cubehelix", "gist_earth", "gist_ncar", "gist_stern"),
    *("gnuplot", "gnuplot2", "terrain", "twilight"),
]


def tables():
    """Each built-in palette's name, with the name of the table that it is drawn from."""
    for name in dict.fromkeys(palette.name for palette in built_in() if palette.name != "hsv"):
        for ending in (".full", ".limited") if name.startswith("flir") else ("",):
            yield name, name + ending


def half_of(name):
    return ("tune", "report")[zlib.crc32(name.encode()) % 2]


def feet(half=None):
    """Rows of the labels file, each with its `celsius`, NaN on the background."""
    with (FEET / "labels.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if half in (None, half_of(row["subject"]))]
    for row in rows:
        matrix = np.loadtxt(FEET / row["path"], delimiter=",")
        row["celsius"] = np.where(matrix == 0, np.nan, matrix)
    return rows


def camera_rows():
    with (DATA / "cameras.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def camera_frames(half=None):
    rows = [r for r in camera_rows() if r["kind"].startswith("flir") and half in (None, half_of(r["file"]))]
    return [read(DATA / "cameras" / row["file"]).celsius for row in rows]


def colormap(palette):
    """From a name, or from rows of RGB."""
    return (
        _named(palette) if isinstance(palette, str) else ListedColormap((palette + 0.5).clip(max=255) / 255)
    )


@cache
def _named(name):
    """The reference table where the test data has one (`flir_iron.full`), else matplotlib's, else ours."""
    table = DATA / "palettes" / f"{name}.csv"
    if table.exists():
        return ListedColormap(np.loadtxt(table, delimiter=",", skiprows=1) / 255)
    name = {"white_hot": "gray", "black_hot": "gray_r"}.get(name, name)
    return colormaps[name] if name in colormaps else ListedColormap(get_palette(name).colours / 255)


def enlarged(celsius, longest):
    """The temperatures on a finer sensor, with the mask kept sharp."""
    size = tuple(round(side * longest / max(celsius.shape)) for side in celsius.shape[::-1])
    known = np.isfinite(celsius)
    total, weight = (
        np.asarray(Image.fromarray(a.astype(np.float32)).resize(size, Image.Resampling.BILINEAR))
        for a in (np.where(known, celsius, 0), known)
    )
    return np.where(weight > 0.5, total / np.maximum(weight, 1e-6), np.nan)


def write_matrix(path, celsius):
    np.savetxt(path, celsius, "%.2f", ",")


def draw(celsius, palette, span=None, background=None):
    """`background` is a colour; by default the palette's cold end."""
    low, high = span or (np.nanmin(celsius), np.nanmax(celsius))
    rgb = colormap(palette)(np.nan_to_num((celsius - low) / (high - low)).clip(0, 1), bytes=True)[..., :3]
    if background is not None:
        rgb[np.isnan(celsius)] = background
    return Image.fromarray(rgb)


def with_overlays(picture, palette, rng):
    """A scale bar with its end values, and by chance a reading, a logo and a crosshair."""
    picture = picture.copy()
    pen, (width, height) = ImageDraw.Draw(picture), picture.size
    size = max(8, round(min(width, height) * rng.uniform(0.04, 0.07)))
    font, boxed = ImageFont.load_default(size), rng.random() < 0.5

    def write(x, y, text, anchor):
        if boxed:
            left, top, right, bottom = pen.textbbox((x, y), text, font, anchor)
            pen.rectangle((left - 2, top - 2, right + 2, bottom + 2), fill="black")
        pen.text((x, y), text, "white", font, anchor)

    thick, outline = max(4, round(min(width, height) * rng.uniform(0.025, 0.05))), rng.choice(3)
    if rng.random() < 0.75:
        length = round(height * rng.uniform(0.5, 0.75))
        ramp = np.linspace(1, 0, length)[:, None].repeat(thick, 1)
        x, y = width - thick - int(rng.integers(2, 9)), (height - length) // 2
        write(width - 3, y - 4, "35.2", "rb")
        write(width - 3, y + length + 5, "21.7", "rt")
    else:
        length = round(width * rng.uniform(0.4, 0.6))
        ramp = np.linspace(0, 1, length)[None].repeat(thick, 0)
        x, y = (width - length) // 2, height - thick - int(rng.integers(3, 9))
        write(x - 4, y + thick, "22", "rb")
        write(x + length + 4, y + thick, "35", "lb")
    picture.paste(Image.fromarray(colormap(palette)(ramp, bytes=True)[..., :3]), (x, y))
    if outline:
        pen.rectangle(
            (x - 1, y - 1, x + ramp.shape[1], y + ramp.shape[0]), outline=("white", "black")[outline - 1]
        )
    if rng.random() < 0.8:
        write(4, 4, f"Spot {rng.uniform(25, 35):.1f} C", "lt")
    if rng.random() < 0.5:
        pen.text(
            (4, height - size - 10), "THERM", (90, 200, 90) if rng.random() < 0.3 else "white", font, "lb"
        )
    if rng.random() < 0.5:
        x, y = width // 2, height // 2
        pen.line((x - size, y, x + size, y), "white")
        pen.line((x, y - size, x, y + size), "white")
    return picture


def saved(picture, quality=None):
    """The bytes of a PNG, or of a JPEG at `quality`."""
    file = io.BytesIO()
    if quality:
        picture.save(file, "JPEG", quality=int(quality))
    else:
        picture.save(file, "PNG", compress_level=1)
    return file.getvalue()


def as_a_site_sends(celsius, palette, rng, part=None):
    """A JPEG at a camera's size, perhaps with overlays or resized. `part` is the stretch of palette used."""
    celsius = enlarged(celsius, rng.choice([240, 320, 480, 640]))
    low, high = np.nanmin(celsius), np.nanmax(celsius)
    if part:
        whole = (high - low) / (part[1] - part[0])
        low, high = low - part[0] * whole, low + (1 - part[0]) * whole
    picture = draw(celsius, palette, (low, high), background=(None, None, (0, 0, 0))[rng.integers(3)])
    if not part and rng.random() < 0.5:
        picture = with_overlays(picture, palette, rng)
    if rng.random() < 0.5:
        factor = rng.uniform(0.6, 1.4)
        picture = picture.resize([round(side * factor) for side in picture.size], rng.choice([2, 3]))
    return saved(picture, rng.integers(60, 96))
