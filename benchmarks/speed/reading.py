"""The readers beside their peers.

    python -m benchmarks.speed.reading PEERS_PYTHON

The FLIR peers need ExifTool, and their own environment with `flyr flirpy flirimageextractor==1.4.0 loguru`.
A file counts as read if its mean is within 0.5 °C of the right one. Times are the best of five. All but the
FLIR peers' are CPU time.
"""

import json
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from matrix_files import LAYOUTS
from scenes import DATA, camera_frames, camera_rows, enlarged, write_matrix

from palette_audit import read_frames

PEER = """
import json, sys, timeit, numpy

def flyr(path):
    import flyr
    return flyr.unpack(path).celsius

def flirpy(path):
    from flirpy.io.fff import Fff
    from flirpy.io.seq import Seq
    return (Seq(path)[0] if path.endswith((".seq", ".csq")) else Fff(path)).get_radiometric_image()

def flirimageextractor(path):
    from flirimageextractor import FlirImageExtractor
    extractor = FlirImageExtractor()
    extractor.process_image(path)
    return extractor.get_thermal_np()

read, found = globals()[sys.argv[1]], {}
for path in sys.argv[2:]:
    try:
        mean = float(numpy.nanmean(read(path)))
        found[path] = mean, min(timeit.repeat(lambda: read(path), number=1, repeat=5 if read is flyr else 1))
    except Exception:
        pass
print("\\n" + json.dumps(found))
"""


def first_frame(path):
    return next(read_frames(path)).celsius


def seconds(work, *arguments, **options):
    return min(
        timeit.repeat(partial(work, *arguments, **options), timer=time.process_time, number=1, repeat=5)
    )


def flir(python):
    means = {
        str((DATA / "cameras" / row["file"]).absolute()): float(row["mean_c"])
        for row in camera_rows()
        if row["kind"].startswith("flir")
    }
    ours = {path: (np.nanmean(first_frame(path)), seconds(first_frame, path)) for path in means}
    print(f"| Reader | Of {len(means)} FLIR files | ms a file | Ours on the same files |\n|---|---|---|---|")
    for name in ("palette-audit", "flyr", "flirpy", "flirimageextractor"):
        found = ours
        if name != "palette-audit":
            with tempfile.TemporaryDirectory() as folder:
                done = subprocess.run([python, "-c", PEER, name, *means], capture_output=True, cwd=folder)
            found = json.loads(done.stdout.splitlines()[-1])
        right = [path for path, (mean, _) in found.items() if abs(mean - means[path]) < 0.5]
        times = [
            f"{1000 * np.mean([each[p][1] for p in right]):.1f}" if right else "" for each in (found, ours)
        ]
        print(f"| {name} | {len(right)} | {' | '.join(times)} |", flush=True)


def matrices(folder):
    frame = next(f for f in camera_frames("report") if f.shape == (240, 320) and 0 < f.min() < f.max() < 50)
    celsius = enlarged(frame, 640).astype(float).round(2)
    write_matrix(path := folder / "matrix.csv", celsius)
    peer, found = seconds(np.loadtxt, path, delimiter=","), {}
    for name, write in LAYOUTS.items():
        path.write_bytes(write(celsius))
        assert np.abs(first_frame(path) - celsius).max() < 0.01, name
        found[name] = seconds(first_frame, path), path.stat().st_size
    print(f"\n`np.loadtxt` on the clean 640×480 matrix: {1000 * peer:.1f} ms\n")
    print("| Layout | MB | ms | To `np.loadtxt` |\n|---|---|---|---|")
    for name, (took, size) in sorted(found.items(), key=lambda item: item[1]):
        print(f"| {name} | {size / 1e6:.1f} | {1000 * took:.1f} | {took / peer:.2f}× |")


if __name__ == "__main__":
    flir(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        matrices(Path(scratch))
