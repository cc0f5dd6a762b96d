"""Export with its calibration, and the gate, beside the bare runtime's time for as many runs of the network.

    python -m benchmarks.speed.release FOLDER MODEL

The model is one of `promise.py`, on unmasked frames of 640×480. Each command is a whole process, start-up
included. The bare runtime is timed before and after it, since a shared machine's speed drifts.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scenes import write_matrix

from ..accuracy.promise import model_file, split
from ..peers.audit import PALETTES
from .processes import timed

GATED = 60
_COUNTING = """
import atexit, importlib, itertools, sys, onnxruntime
runs, run = itertools.count(), onnxruntime.InferenceSession.run
onnxruntime.InferenceSession.run = lambda *given: (next(runs), run(*given))[1]
atexit.register(lambda: print(next(runs)))
importlib.import_module("palette_audit.cli." + sys.argv.pop(1)).main()
"""


def main(scratch, folder, name):
    training, test = split("rooms", None)
    model, site = model_file(folder, name, training), scratch / "site"
    site.mkdir()
    lines = ["path,label,subject"]
    for number in np.random.default_rng(0).permutation(len(test))[:GATED]:
        write_matrix(site / f"{number}.csv", test[number]["celsius"].round(2))
        lines.append(f"{number}.csv,{test[number]['label']},{test[number]['subject']}")
    (scratch / "labels.csv").write_text("\n".join(lines).replace("\n", "\nsite/"))

    def bare():
        return (
            float(timed(sys.executable, "-m", "benchmarks.peers.audit", "bare", model, site).output)
            / PALETTES
        )

    commands = {
        "export": (folder / name, "--out", scratch / "models"),
        "gate": (model, scratch, "--labels", scratch / "labels.csv"),
    }
    print("| Command | Runs | Seconds | Bare runtime, s |\n" + "|---" * 4 + "|")
    for command, arguments in commands.items():
        before = bare()
        # The commands set this themselves, but here ONNX Runtime has imported NumPy before they can.
        ours = timed(
            "env",
            "OPENBLAS_NUM_THREADS=1",
            sys.executable,
            "-c",
            _COUNTING,
            command,
            *arguments,
            statuses=(0, 1),
        )
        runs = int(ours.output.split()[-1])
        floor = runs * (before + bare()) / 2
        cells = f"{runs:,} | {ours.seconds:.1f} | {floor:.1f} (we take {ours.seconds / floor:.2f}×)"
        print(f"| `{command}-palette` | {cells} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), Path(sys.argv[1]) / "rooms", sys.argv[2])
