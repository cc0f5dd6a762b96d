"""How well palettes are named.

    python -m benchmarks.accuracy.identification [tune|report] [PICTURES]

Feet and camera frames are sent as JPEG of quality 60 to 95, half of them resized and half with overlays.
"""

import sys

import numpy as np
from scenes import LACKING, as_a_site_sends, camera_frames, feet, tables

from palette_audit.thermal.palettes import PAPER_PALETTES
from palette_audit.thermal.readers import read
from palette_audit.thermal.repair.identify import identify


def trial(scenes, palettes, count, rng, half=False):
    """For each picture, its true palette, the one named, and the candidates."""
    for number in range(count):
        name, table = palettes[number % len(palettes)]
        kind = scenes[rng.integers(len(scenes))]
        start = rng.uniform(0, 0.5)
        sent = as_a_site_sends(kind[rng.integers(len(kind))], table, rng, half and (start, start + 0.5))
        found = identify(read(sent).picture)
        yield name, found.palette and found.palette.name, found.candidates


def row(title, hits):
    print(f"| {title} | {np.mean(hits):.2%} | {sum(hits)} of {len(hits)} |", flush=True)


if __name__ == "__main__":
    half, count = (sys.argv[1:] or ["report"])[0], int((sys.argv[2:] or [3000])[0])
    scenes, rng = ([foot["celsius"] for foot in feet(half)], camera_frames(half)), np.random.default_rng(0)
    print(
        f"{len(scenes[0])} feet and {len(scenes[1])} camera frames\n\n| | Share | Pictures |\n|---|---|---|"
    )
    whole = list(trial(scenes, list(tables()), count, rng))
    row("Named rightly", [named == true for true, named, _ in whole])
    row("Taken for one of the paper's five, wrongly", [t != n and n in PAPER_PALETTES for t, n, _ in whole])
    row(
        "One of the five, taken for another", [n not in (t, None) for t, n, _ in whole if t in PAPER_PALETTES]
    )
    alike = ("ironbow", "flir_iron", "inferno")
    row("Ironbow, FLIR Iron and Inferno named rightly", [n == t for t, n, _ in whole if t in alike])
    lacking = trial(scenes, [(name, name) for name in LACKING], count // 3, rng)
    row("A palette that we lack, unknown", [named is None for _, named, _ in lacking])
    partial = list(trial(scenes, list(tables()), count, rng, half=True))
    row("Half of the palette: named rightly", [named == true for true, named, _ in partial])
    row("Half of the palette: misnamed", [named not in (true, None) for true, named, _ in partial])
    row("Half of the palette: named or a candidate", [true in candidates for true, _, candidates in partial])
    twins = [named for _, named, _ in trial(scenes, [("hsv", "hsv")], count // 20, rng)]
    row("hsv, named rightly", [named == "hsv" for named in twins])
    row("hsv, named as its twin gist_rainbow", [named == "gist_rainbow" for named in twins])
