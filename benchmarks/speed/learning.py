"""What learning adds to an audit of 300 pictures, in CPU time.

    python -m benchmarks.speed.learning MODEL.onnx

The same feet are drawn in a palette that we know, and in one that we lack. The model is one of masked feet.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from foreign import site_pictures
from scenes import feet

import palette_audit as pa

if __name__ == "__main__":
    model, frames, seconds = pa.Model.load(sys.argv[1]), [row["celsius"] for row in feet()[:300]], []
    for name in ("turbo", "gnuplot"):
        with tempfile.TemporaryDirectory() as folder:
            files = site_pictures(frames, pa.load_palette(name).colours, np.random.default_rng(1), False)
            for number, file in enumerate(files):
                Path(folder, f"{number}.jpg").write_bytes(file)
            start = time.process_time()
            site = pa.audit_site(folder, model).report.site
            seconds.append(time.process_time() - start)
        print(f"{name}: {seconds[-1]:.1f} s, {site.palettes_found}, {site.verdicts}")
    print(f"Learning adds {seconds[1] / seconds[0] - 1:.0%}")
