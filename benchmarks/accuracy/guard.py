"""How well the guard repairs and withholds, on the feet, out of fold.

    python -m benchmarks.accuracy.guard [tune|report|all]

Each fold has its own reference profile, and its own head on a frozen ResNet50. A withheld image ranks as
0.5 and counts as a changed decision.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from PIL import Image
from scenes import DATA, draw, enlarged, feet, half_of, saved, with_overlays
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

from palette_audit.audit.guard.repairer import Repairer
from palette_audit.models.networks import build, to_onnx
from palette_audit.models.runtime import open_session
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.profile.reference import Profile
from palette_audit.thermal.profile.scene import Scene
from palette_audit.thermal.readers import read
from palette_audit.thermal.recipe import Recipe, Scaling
from palette_audit.train.fitting.heads import best_strength, fit_head
from palette_audit.train.folds import make_folds

SCALING = Scaling(background=0.0)
CAMERA = 480


def hot_object(celsius, rng):
    """A square of 8 to 20 pixels at 38 to 60 °C, anywhere in the frame."""
    side, frame = rng.integers(8, 21), np.nan_to_num(celsius)
    top, left = (rng.integers(length - side) for length in celsius.shape)
    frame[top : top + side, left : left + side] = rng.uniform(38, 60) + rng.normal(0, 0.3, (side, side))
    return frame


def equalised(celsius):
    ranks = np.full(celsius.shape, np.nan)
    ranks[np.isfinite(celsius)] = rankdata(celsius[np.isfinite(celsius)])
    return ranks


def camera(row, palette, **options):
    """Scaled on the sensor's values, and drawn at the size of the screen."""
    span = np.nanmin(row["celsius"]), np.nanmax(row["celsius"])
    return draw(enlarged(row["celsius"], CAMERA), palette, **{"span": span} | options)


# Name: the model's palette, and what the site sends.
CASES = {
    "Temperatures": ("ironbow", lambda r, g: np.nan_to_num(r["celsius"])),
    "Temperatures, 4 °C cooler": ("ironbow", lambda r, g: np.nan_to_num(r["celsius"] - 4)),
    "Temperatures, enlarged": ("ironbow", lambda r, g: np.nan_to_num(enlarged(r["celsius"], CAMERA))),
    "Temperatures with a hot object": ("ironbow", lambda r, g: hot_object(r["celsius"], g)),
    **{
        f"{name}, PNG": ("ironbow", lambda r, g, name=name: saved(draw(r["celsius"], name)))
        for name in ("ironbow", "white_hot", "rainbow", "inferno", "flir_iron.full", "arctic")
    },
    **{
        f"{name}, JPEG 85": ("ironbow", lambda r, g, name=name: saved(camera(r, name), 85))
        for name in ("ironbow", "white_hot", "rainbow", "inferno", "flir_iron.full", "arctic")
    },
    "ironbow with bar and text, PNG": (
        "ironbow",
        lambda r, g: saved(with_overlays(camera(r, "ironbow"), "ironbow", g)),
    ),
    "ironbow with bar and text, JPEG 85": (
        "ironbow",
        lambda r, g: saved(with_overlays(camera(r, "ironbow"), "ironbow", g), 85),
    ),
    "ironbow over 15 to 40 °C, PNG": ("ironbow", lambda r, g: saved(draw(r["celsius"], "ironbow", (15, 40)))),
    "ironbow over 20 to 36 °C, PNG": ("ironbow", lambda r, g: saved(draw(r["celsius"], "ironbow", (20, 36)))),
    "ironbow over 20 to 36 °C, JPEG 85": (
        "ironbow",
        lambda r, g: saved(camera(r, "ironbow", span=(20, 36)), 85),
    ),
    "ironbow on white, PNG": ("ironbow", lambda r, g: saved(draw(r["celsius"], "ironbow", background=255))),
    "ironbow equalised, PNG": ("ironbow", lambda r, g: saved(draw(equalised(r["celsius"]), "ironbow"))),
    "jet turned grey, PNG": (
        "ironbow",
        lambda r, g: saved(draw(r["celsius"], "jet", background=0).convert("L")),
    ),
    "The database's own pictures": (
        "ironbow",
        lambda r, g: Image.open((DATA / "plantar/pictures" / r["path"]).with_suffix(".png")),
    ),
    "White Hot model: temperatures, enlarged": (
        "white_hot",
        lambda r, g: np.nan_to_num(enlarged(r["celsius"], CAMERA)),
    ),
    "White Hot model: white_hot, PNG": ("white_hot", lambda r, g: saved(draw(r["celsius"], "white_hot"))),
    "White Hot model: white_hot, JPEG 85": ("white_hot", lambda r, g: saved(camera(r, "white_hot"), 85)),
    "White Hot model: black_hot, PNG": ("white_hot", lambda r, g: saved(draw(r["celsius"], "black_hot"))),
    "White Hot model: black_hot, JPEG 85": ("white_hot", lambda r, g: saved(camera(r, "black_hot"), 85)),
    "White Hot model: black_hot on black, JPEG 85": (
        "white_hot",
        lambda r, g: saved(camera(r, "black_hot", background=0), 85),
    ),
}


class Bench:
    def __init__(self, half):
        self.rows = feet()
        self.truth = np.array([row["label"] == "diabetic" for row in self.rows])
        subjects = np.array([row["subject"] for row in self.rows])
        self.scenes = [Scene.of(row["celsius"], SCALING) for row in self.rows]
        self.folds = make_folds(self.truth, subjects, 5, seed=0)
        self.fold_of = {int(n): k for k, fold in enumerate(self.folds) for n in fold.test}
        self.profiles = [
            Profile.fit([self.scenes[n] for n in f.training], subjects[f.training]) for f in self.folds
        ]
        self.chosen = [n for n, subject in enumerate(subjects) if half in ("all", half_of(subject))]
        self.known = {}

    @cache  # noqa: B019 - there is one bench
    def backbone(self):
        network = build("resnet50")
        network.core.reset_classifier(0)
        return open_session(to_onnx(network, (224, 224)), 1)

    def features(self, tensors):
        session, keys = self.backbone(), [hash(tensor.tobytes()) for tensor in tensors]
        new = {
            key: tensor[None].astype(np.float32)
            for key, tensor in zip(keys, tensors, strict=True)
            if key not in self.known
        }
        with ThreadPoolExecutor(2) as pool:
            self.known |= zip(
                new, pool.map(lambda t: session.run(None, {"input": t})[0][0], new.values()), strict=True
            )
        return np.array([self.known[key] for key in keys])

    @cache  # noqa: B019
    def heads(self, recipe):
        stack = self.features([recipe.tensor(scene.levels) for scene in self.scenes])[None]
        strengths = (best_strength(stack, self.truth, fold) for fold in self.folds)
        return [
            fit_head(stack, self.truth, f.training, c) for f, c in zip(self.folds, strengths, strict=True)
        ]

    def scores(self, recipe, tensors):
        """AUROC and probabilities, for a tensor or None for each chosen frame."""
        features = iter(self.features([tensor for tensor in tensors if tensor is not None]))
        heads = (self.heads(recipe)[self.fold_of[n]] for n in self.chosen)
        p = np.array(
            [
                np.nan if t is None else expit(next(features) @ w + b)
                for t, (w, b) in zip(tensors, heads, strict=True)
            ]
        )
        return roc_auc_score(self.truth[self.chosen], np.nan_to_num(p, nan=0.5)), p

    def repairs(self, name):
        palette, send = CASES[name]
        recipe, rng = Recipe(palette=get_palette(palette), scaling=SCALING), np.random.default_rng(0)
        repairers = [Repairer(recipe, profile) for profile in self.profiles]
        return recipe, [repairers[self.fold_of[n]](read(send(self.rows[n], rng))) for n in self.chosen]

    def row(self, name):
        recipe, repairs = self.repairs(name)
        clean, reference = self.scores(recipe, [recipe.tensor(self.scenes[n].levels) for n in self.chosen])
        auroc, p = self.scores(
            recipe, [None if r.levels is None else recipe.tensor(r.for_network) for r in repairs]
        )
        changed = ((p >= 0.5) != (reference >= 0.5)) | np.isnan(p)
        ok = np.array([not repair.reasons for repair in repairs])
        turned = np.mean(
            [bool(r.palette) and (r.palette.name == "black_hot") != ("black_hot" in name) for r in repairs]
        )
        shares = (
            ok.mean(),
            (~ok & ~np.isnan(p)).mean(),
            np.isnan(p).mean(),
            turned,
            changed.mean(),
            (ok & changed).mean(),
        )
        return [
            name,
            *(f"{share:.1%}" for share in shares),
            f"{auroc:.3f}",
            f"{round(clean - auroc, 3) + 0:.3f}",
        ]


if __name__ == "__main__":
    half, *words = sys.argv[1:] or ["report"]
    bench = Bench(half)
    print(f"{len(bench.chosen)} frames\n")
    print("| Sent | ok | Repaired | Withheld | Turned wrongly | Changed | ok and changed | AUROC | Drop |")
    print("|---" * 9 + "|")
    for name in CASES:
        if not words or any(word in name for word in words):
            print("|", " | ".join(bench.row(name)), "|", flush=True)
