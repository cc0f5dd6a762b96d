"""How often a model of three classes answers, and answers differently, on other cameras.

    python -m benchmarks.accuracy.classes FOLDER [SUBJECTS]

A frozen toy network is fitted to graded phantoms, kept in FOLDER, and tested on SUBJECTS others. It is unsure
of many of them, which is the hard case for a margin.
"""

import sys
from pathlib import Path

import numpy as np
from cameras import CAMERAS

import palette_audit as pa
from palette_audit.export.run import export_run
from palette_audit.thermal.phantoms import phantoms, write_labelled_set
from palette_audit.train.study import Settings, train

SETTINGS = Settings(archs=("test_resnet",), palettes=("ironbow",), weights="random", size=64, frozen=True)


def model_in(folder):
    if not (folder / "run/study.json").exists():
        labels = write_labelled_set(folder / "data", phantoms(150, seed=1, views=1, graded=True))
        train(folder / "data", folder / "run", SETTINGS, labels=labels)
    return pa.Model.load(export_run(folder / "run", folder)[0])


def main(folder, subjects=60):
    model, rng = model_in(Path(folder)), np.random.default_rng(0)
    recipe, unseen = model.metadata.recipe, phantoms(int(subjects), seed=2, views=1, graded=True)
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
    main(*sys.argv[1:])
