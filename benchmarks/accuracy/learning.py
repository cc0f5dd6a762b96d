"""How well palettes that we lack are learned, and what a model behind the guard makes of their pictures.

    python -m benchmarks.accuracy.learning FOLDER feet|rooms|cameras [--tune FOLD]

Each of 30 palettes is one site of 12 JPEG files. Five are stepped, and every other site has overlays.
The model is the frozen MobileNetV2 of `promise.py`, kept in FOLDER. `cameras` are real scenes, with no model.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from foreign import chosen, rank_correlation, site_pictures
from scenes import camera_frames

import palette_audit as pa
from benchmarks.accuracy.promise import model_file, split

PALETTES, PICTURES, SEED = 30, 12, 1


def site(palette, frames, overlays, model, rng):
    """Its rank correlation, or None if nothing was learned, and each picture's result."""
    with tempfile.TemporaryDirectory() as folder:
        for number, file in enumerate(site_pictures(frames, palette.colours, rng, overlays)):
            Path(folder, f"{number:02}.jpg").write_bytes(file)
        report = pa.audit_site(folder, model, palettes=[]).report
    table = report.learned.get("learned_1")
    return table and rank_correlation(table, palette, frames), report.images


def original(celsius, model):
    """The bare network's decision on the frame itself."""
    recipe = model.metadata.recipe
    return model.predict([recipe.tensor(recipe.scaling.levels(celsius))])[0].answer.prediction


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("scenes", choices=("feet", "rooms", "cameras"))
    parser.add_argument("--tune", type=int, choices=range(3))
    given = parser.parse_args()
    half, rng, model = "report" if given.tune is None else "tune", np.random.default_rng(SEED), None
    if given.scenes == "cameras":
        frames = camera_frames(half)
    else:
        training, test = split(given.scenes, given.tune)
        folder = given.folder / f"{given.scenes}{'' if given.tune is None else given.tune}"
        model, frames = (
            pa.Model.load(model_file(folder, "mobilenetv2", training)),
            [r["celsius"] for r in test],
        )
    correlations, kinds = [], {"All": [], "With a bar": [], "Without": [], "Stepped": []}
    for number, palette in enumerate(chosen(half, PALETTES, SEED)):
        own, overlays = (
            [frames[n] for n in rng.permutation(len(frames))[:PICTURES]],
            (number + number // 6) % 2,
        )
        correlation, results = site(palette, own, overlays, model, rng)
        correlations.append(np.nan if correlation is None else correlation)
        if not correlations[-1] >= 0.99:
            print(palette, correlation)
        for celsius, result in zip(own, results, strict=True) if model else ():
            outcome = result.prediction is not None, result.prediction not in (None, original(celsius, model))
            for kind in ("All", "Stepped" if palette.steps else "With a bar" if overlays else "Without"):
                kinds[kind].append(outcome)
    found = np.array(correlations)
    print(
        f"{np.sum(found >= 0.99)} of {len(found)} learned with a rank correlation of 0.99, "
        f"{np.sum(found <= -0.99)} so but hot end first, {np.sum(np.abs(found) < 0.99)} worse, "
        f"{np.isnan(found).sum()} not learned"
    )
    for kind, outcomes in kinds.items() if model else ():
        answered, differently = np.mean(outcomes, axis=0)
        print(f"{kind}: {answered:.1%} answered, {differently:.1%} differently, of {len(outcomes)}")


if __name__ == "__main__":
    main()
