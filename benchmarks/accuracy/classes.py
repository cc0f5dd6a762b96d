"""How often a model of three classes answers, and answers differently, on other cameras.

    python -m benchmarks.accuracy.classes FOLDER toy|mobilenetv2 [--two]

A frozen network is fitted to graded phantoms, kept in FOLDER, and tested on others. `toy` has random weights,
and is unsure of many of them. `--two` does the same with two classes, for comparison.
"""

import argparse
from pathlib import Path

import numpy as np
from cameras import CAMERAS

import palette_audit as pa
from palette_audit.export.run import export_run
from palette_audit.thermal.phantoms import phantoms, write_labelled_set
from palette_audit.train.study import Settings, train

NETWORKS = {
    "toy": {"archs": ("test_resnet",), "weights": "random", "size": 64},
    "mobilenetv2": {"archs": ("mobilenetv2",), "size": 96},
}


def model_in(folder, network, graded):
    if not (folder / "run/study.json").exists():
        labels = write_labelled_set(folder / "data", phantoms(150, seed=1, views=1, graded=graded))
        settings = Settings(palettes=("ironbow",), frozen=True, **NETWORKS[network])
        train(folder / "data", folder / "run", settings, labels=labels)
    return pa.Model.load(export_run(folder / "run", folder)[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("network", choices=NETWORKS)
    parser.add_argument("--two", action="store_true")
    asked = parser.parse_args()
    folder = asked.folder / f"{asked.network}_{2 if asked.two else 3}"
    model, rng = model_in(folder, asked.network, not asked.two), np.random.default_rng(0)
    recipe, unseen = model.metadata.recipe, phantoms(240, seed=5, views=1, graded=not asked.two)
    bare = model.predict([recipe.tensor(recipe.scaling.levels(each.celsius)) for each in unseen])
    clean = np.array([each.answer.prediction for each in bare])
    print(
        f"Right on {np.mean(clean == [each.label for each in unseen]):.0%} of {len(unseen)} clean frames.\n"
    )
    print("| Camera | Answered | Answered differently |\n|---|---|---|")
    shares = []
    for name, camera in CAMERAS.items():
        given = np.array([pa.guard(camera(each.celsius, rng), model).prediction or "" for each in unseen])
        shares.append([np.mean(given != ""), np.mean((given != "") & (given != clean))])
        print("| {} | {:.0%} | {:.1%} |".format(name, *shares[-1]), flush=True)
    print("| All | {:.0%} | {:.1%} |".format(*np.mean(shares, axis=0)))


if __name__ == "__main__":
    main()
