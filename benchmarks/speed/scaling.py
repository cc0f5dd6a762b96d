"""How an audit's time and memory grow, and what each kind of file costs.

    python -m benchmarks.speed.scaling M.onnx

The model is one of `rooms`. Frames are 640×480, labelled, and repeat after 300; the audit reads and
predicts each copy anew. The JPEGs are in a palette that it must learn.
The time of statistics and report is all that follows the last image.
"""

import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import tifffile
from cameras import feet_in_rooms
from scenes import draw, saved, with_overlays, write_matrix

from .processes import best_of, installed, timed

AUDIT, DISTINCT = installed("audit-palette"), 300
_FLOOR = (
    "import onnxruntime, sys; onnxruntime.InferenceSession(sys.argv[1], providers=['CPUExecutionProvider'])"
)
_THROUGH_THE_API = """
import sys, time, palette_audit
times, folder = [], sys.argv[1]
audit = palette_audit.audit_site(
    folder, sys.argv[2], labels=folder + "/labels.csv", progress=lambda *_: times.append(time.perf_counter())
)
audit.write(folder + "_out")
# The peak that the kernel reports to a parent starts from the parent's own.
print(time.perf_counter() - times[-1], open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


def start_up(frame, model):
    print("| Command | Seconds |\n|---|---|")
    commands = {
        f"`{name}-palette --help`": (installed(f"{name}-palette"), "--help")
        for name in ("audit", "train", "export", "gate", "serve")
    }
    commands["An audit of one frame"] = (AUDIT, frame, "--model", model)
    commands["Importing ONNX Runtime and loading the model"] = (sys.executable, "-c", _FLOOR, model)
    for name, command in commands.items():
        print(f"| {name} | {best_of(5, *command).seconds:.2f} |", flush=True)


def growth(scratch, rows, model, suffix, counts):
    print(
        f"\n| `{suffix}` | Seconds | Peak MB | Statistics and report | report.html, MB |\n" + "|---" * 5 + "|"
    )
    for count in counts:
        (folder := scratch / f"{count}{suffix}_files").mkdir()
        lines = ["path,label,subject"]
        for number, row in enumerate(islice(cycle(rows), count)):
            (folder / f"{number}{suffix}").hardlink_to(scratch / f"{number % DISTINCT}{suffix}")
            lines.append(f"{number}{suffix},{row['label']},{row['subject']}-{number // DISTINCT}")
        (folder / "labels.csv").write_text("\n".join(lines))
        run = timed(sys.executable, "-c", _THROUGH_THE_API, folder, model)
        ending, peak = map(float, run.output.split())
        size, share = Path(f"{folder}_out/report.html").stat().st_size / 1e6, ending / run.seconds
        print(f"| {count:,} | {run.seconds:.1f} | {peak / 1024:.0f} | {share:.1%} | {size:.1f} |", flush=True)


def kinds(scratch, rows, model):
    from palette_audit import Model, guard

    rng, loaded = np.random.default_rng(0), Model.load(model)
    writers = {
        "text.csv": write_matrix,
        "array.npy": lambda path, celsius: np.save(path, np.float32(celsius)),
        "float.tiff": lambda path, celsius: tifffile.imwrite(path, np.float32(celsius)),
        "ironbow.png": lambda path, celsius: path.write_bytes(saved(draw(celsius, "ironbow"))),
        "rainbow_with_overlays.jpg": lambda path, celsius: path.write_bytes(
            saved(with_overlays(draw(celsius, "rainbow"), "rainbow", rng), 85)
        ),
    }
    print(f"\n| Kind | `audit-palette`, {DISTINCT} files, s | `guard()`, one thread, ms |\n|---|---|---|")
    for name, write in writers.items():
        (folder := scratch / Path(name).stem).mkdir()
        for number, row in enumerate(rows):
            write(folder / f"{number}_{name}", row["celsius"])
        times = []
        for path in islice(folder.iterdir(), 50):
            start = time.perf_counter()
            guard(path, loaded)
            times.append(time.perf_counter() - start)
        seconds = timed(AUDIT, folder, "--model", model, statuses=(0, 1)).seconds
        print(f"| `{name}` | {seconds:.1f} | {1000 * np.median(times):.1f} |", flush=True)


def main(scratch, model):
    rows = feet_in_rooms()[:DISTINCT]
    for number, row in enumerate(rows):
        write_matrix(scratch / f"{number}.csv", row["celsius"])
        (scratch / f"{number}.jpg").write_bytes(saved(draw(row["celsius"], "gnuplot"), 90))
    start_up(scratch / "0.csv", model)
    for suffix in (".csv", ".jpg"):
        growth(scratch, rows, model, suffix, (DISTINCT, 10 * DISTINCT))
    kinds(scratch, rows, model)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), sys.argv[1])
