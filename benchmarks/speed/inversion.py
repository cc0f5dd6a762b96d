"""Identify and repair, beside unmap inverting a known palette.

    python -m benchmarks.speed.inversion UNMAP_PYTHON

unmap needs an environment of its own: `pip install unmap 'matplotlib<3.9' 'setuptools<80'`.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from scenes import camera_frames, draw, saved, with_overlays

from palette_audit.audit.guard.repairer import Repairer
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.profile.reference import Profile
from palette_audit.thermal.profile.scene import Scene
from palette_audit.thermal.readers import read
from palette_audit.thermal.recipe import Recipe, Scaling

PEER = """
import sys, time, numpy, unmap
pictures = numpy.load(sys.argv[1]) / 255
unmap.unmap(pictures[0], cmap="rainbow")
start = time.perf_counter()
for picture in pictures:
    unmap.unmap(picture, cmap="rainbow")
print((time.perf_counter() - start) / len(pictures))
"""


def ours(repairer, pictures):
    # Colours are looked up once for a process, so the other half of the pictures goes first.
    for picture in pictures[1::2]:
        repairer.of_picture(picture)
    pictures, start = pictures[::2], time.perf_counter()
    for picture in pictures:
        repairer.of_picture(picture)
    return (time.perf_counter() - start) / len(pictures)


def theirs(python, pictures):
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "pictures.npy"), pictures)
        return float(subprocess.check_output([python, "-c", PEER, Path(folder, "pictures.npy")]))


if __name__ == "__main__":
    whole = [frame for frame in camera_frames() if np.isfinite(frame).all()]
    frames = [np.asarray(Image.fromarray(f).resize((640, 480), Image.Resampling.BILINEAR)) for f in whole]
    profile = Profile.fit(
        [Scene.of(frame, Scaling()) for frame in frames], list(map(str, range(len(frames))))
    )
    repairer, rng = Repairer(Recipe(palette=get_palette("ironbow")), profile), np.random.default_rng(0)
    kinds = {
        "PNG": lambda picture: saved(picture),
        "JPEG 85": lambda picture: saved(picture, 85),
        "JPEG 85 with a scale bar and text": lambda picture: saved(
            with_overlays(picture, "rainbow", rng), 85
        ),
    }
    print("| 640×480, Rainbow | Identify and repair, ms | unmap, ms | Ratio |\n|---|---|---|---|")
    for name, save in kinds.items():
        pictures = [read(save(draw(frame, "rainbow"))).picture for frame in frames]
        a, b = ours(repairer, pictures), theirs(sys.argv[1], pictures[::2])
        print(f"| {name} | {a * 1000:.1f} | {b * 1000:.0f} | {b / a:.1f}× |", flush=True)
