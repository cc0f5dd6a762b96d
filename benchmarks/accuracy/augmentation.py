"""What `--augment` is worth on the database's own pictures of the feet.

    python -m benchmarks.accuracy.augmentation [ARCH]

A frozen Ironbow model is fitted on the temperatures, with and without the degraded copies. Each picture is
repaired by the guard and scored by the fold that never saw its subject. A withheld picture ranks as 0.5 and
counts as a changed decision. The copies were designed on the `tune` half of the subjects.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scenes import DATA, feet, half_of
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from palette_audit.audit.guard.repairer import Repairer
from palette_audit.models.networks import build, native_size, to_onnx
from palette_audit.models.runtime import open_session
from palette_audit.support.parallel import usable_cores
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.profile.reference import Profile
from palette_audit.thermal.profile.scene import Scene
from palette_audit.thermal.readers import read
from palette_audit.thermal.recipe import Recipe, Scaling
from palette_audit.train.fitting.augment import degraded_copies
from palette_audit.train.fitting.heads import best_strength, fit_head
from palette_audit.train.folds import make_folds

SCALING = Scaling(background=0.0)


def main(arch="resnet50"):
    rows = feet()
    truth = np.array([row["label"] == "diabetic" for row in rows])
    subjects = np.array([row["subject"] for row in rows])
    scenes = [Scene.of(row["celsius"], SCALING) for row in rows]
    folds = make_folds(truth, subjects, 5, seed=0)
    recipe = Recipe(palette=get_palette("ironbow"), scaling=SCALING, size=native_size(arch))

    repaired = [None] * len(rows)
    for fold in folds:
        guard = Repairer(recipe, Profile.fit([scenes[n] for n in fold.training], subjects[fold.training]))
        for n in fold.test:
            repair = guard(read((DATA / "plantar/pictures" / rows[n]["path"]).with_suffix(".png")))
            repaired[n] = None if repair.levels is None else repair.for_network

    network = build(arch)
    network.core.reset_classifier(0)
    session = open_session(to_onnx(network, recipe.size), 1)

    def features(levels):
        if levels is None:
            return np.full(network.core.head_hidden_size, np.nan, np.float32)
        return session.run(None, {"input": recipe.tensor(levels)[None].astype(np.float32)})[0][0]

    with ThreadPoolExecutor(usable_cores()) as threads:
        clean = [scene.levels for scene in scenes]
        sets = [repaired, clean, *degraded_copies(clean, SCALING, 0, threads)]
        pictures, *views = (np.array(list(threads.map(features, frames))) for frames in sets)

    print(f"Frozen {arch}; the guard withheld {sum(r is None for r in repaired)} of {len(rows)} pictures.\n")
    print(
        "| Subjects | Model | AUROC, temperatures | AUROC, pictures | Changed | Sensitivity | Specificity |"
    )
    print("|---" * 7 + "|")
    reported = np.array([half_of(subject) == "report" for subject in subjects])
    for name, stack in {"Plain": np.stack(views[:1]), "`--augment`": np.stack(views)}.items():
        scores = np.zeros((2, len(rows)))
        for fold in folds:
            strength = best_strength(stack, truth, fold)
            weights, bias = fit_head(stack, truth, fold.training, strength)
            scores[:, fold.test] = expit(np.stack([views[0], pictures])[:, fold.test] @ weights + bias)
        for group, chosen in {"`report` half": reported, "All": np.ones_like(reported)}.items():
            y, (before, after) = truth[chosen], scores[:, chosen]
            changed = ((before >= 0.5) != (after >= 0.5)) | np.isnan(after)
            aurocs = [f"{roc_auc_score(y, np.nan_to_num(p, nan=0.5)):.3f}" for p in (before, after)]
            rates = [f"{np.mean(hits):.1%}" for hits in (changed, after[y] >= 0.5, after[~y] < 0.5)]
            print("|", " | ".join([f"{group} ({len(y)} feet)", name, *aurocs, *rates]), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
