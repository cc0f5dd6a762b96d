"""`audit-palette` beside its peers, on 640×480 text matrices in five palettes.

    python -m benchmarks.speed.audit M.onnx...

The models are of `rooms`. An int8 file is held against the scripts' fp32, so its fp32 file must lie
beside it. Ours and the scripts are whole processes on 300 frames, start-up included. The bare runtime is
timed before and after ours, since a shared machine's speed drifts.
"""

import re
import sys
import tempfile
from functools import cache
from itertools import islice
from pathlib import Path

from cameras import feet_in_rooms
from scenes import write_matrix

from palette_audit import Model, guard

from .processes import installed, timed

PEERS = ("-m", "benchmarks.peers.audit")
FRAMES = 300


def main(scratch, models):
    (site := scratch / "site").mkdir()
    # A frame that is withheld would spare us the network.
    judge, frames = Model.load(models[0]), (row["celsius"].round(2) for row in feet_in_rooms())
    for number, celsius in enumerate(islice((f for f in frames if guard(f, judge).prediction), FRAMES)):
        write_matrix(site / f"{number}.csv", celsius)

    def peer(name, model):
        return timed(sys.executable, *PEERS, name, model, site)

    script = cache(peer)
    print("| Model | Ours, s | Bare runtime, s | ONNX script, s | torch script, s |\n" + "|---" * 5 + "|")
    for model in models:
        before = float(peer("bare", model).output)
        audit = (installed("audit-palette"), site, "--model", model, "--out", scratch / "out")
        ours = timed(*audit, statuses=(0, 1))
        rendered = int(re.findall(r"The same (\d+) images", ours.output)[0])
        assert rendered >= 0.99 * FRAMES
        bare = rendered * (before + float(peer("bare", model).output)) / 2
        scripts = (script(name, model.replace(".int8", "")).seconds for name in ("onnx", "torch"))
        cells = [f"{ours.seconds:.1f}", f"{bare:.1f} (we take {ours.seconds / bare:.2f}×)"]
        cells += [f"{seconds:.1f} ({seconds / ours.seconds:.1f}× ours)" for seconds in scripts]
        print(f"| {Path(model).stem} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), sys.argv[1:])
