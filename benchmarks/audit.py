"""`audit-palette` beside its peers, on 640×480 text matrices in five palettes: `python audit.py M.onnx...`.

The models are trained on the feet. An int8 file is held against the scripts' fp32, so its fp32 file must lie
beside it. Ours is the whole command on 300 frames, start-up and report included. The scripts are too slow
for that many: they run on 4 and on 24 frames, and their time for 300 is the line through those two.
"""

import sys
import tempfile
from functools import cache
from itertools import islice
from pathlib import Path

from processes import installed, timed
from scenes import at_camera_size, feet, write_matrix

from palette_audit import Model, guard

PEERS = Path(__file__).with_name("audit_peers.py")
FRAMES, FEW, SOME = 300, 4, 24


def main(scratch, models):
    for count in (FRAMES, FEW, SOME):
        (scratch / str(count)).mkdir()
    # A frame that is withheld would spare us the network.
    judge, frames = Model.load(models[0]), (at_camera_size(row["celsius"]).round(2) for row in feet())
    for number, celsius in enumerate(islice((f for f in frames if guard(f, judge).prediction), FRAMES)):
        write_matrix(path := scratch / f"{FRAMES}/{number}.csv", celsius)
        for count in (FEW, SOME):
            if number < count:
                (scratch / str(count) / path.name).hardlink_to(path)

    @cache
    def script(peer, model):
        few, some = (timed(sys.executable, PEERS, peer, model, scratch / str(n)).seconds for n in (FEW, SOME))
        return few + (some - few) * (FRAMES - FEW) / (SOME - FEW)

    print("| Model | Ours, s | Bare runtime, s | ONNX script, s | torch script, s |\n" + "|---" * 5 + "|")
    for model in models:
        audit = (
            installed("audit-palette"),
            scratch / str(FRAMES),
            "--model",
            model,
            "--out",
            scratch / "out",
        )
        ours = timed(*audit, statuses=(0, 1))
        assert f"The same {FRAMES} images" in ours.output
        bare = FRAMES * float(timed(sys.executable, PEERS, "bare", model, scratch / str(SOME)).output)
        scripts = (script(peer, model.replace(".int8", "")) for peer in ("onnx", "torch"))
        cells = [f"{ours.seconds:.1f}", f"{bare:.1f} (we take {ours.seconds / bare:.2f}×)"]
        cells += [f"{seconds:.1f} ({seconds / ours.seconds:.1f}× ours)" for seconds in scripts]
        print(f"| {Path(model).stem} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), sys.argv[1:])
