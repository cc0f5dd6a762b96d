"""How often a model behind the guard answers, and answers differently, on other cameras and other scenes.

    python -m benchmarks.accuracy.promise FOLDER feet|rooms MODEL... [--tune FOLD]

MODEL is `resnet50` or `mobilenetv2`, which are frozen, or `finetuned`; each may end in `+augment` or `+int8`.
Models are trained on the `tune` half of the feet, kept in FOLDER, and tested on the `report` half. With
`--tune` both come from the `tune` half. `rooms` are the same feet in unmasked frames of 640×480.
"""

import argparse
import zlib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from cameras import CAMERAS, FAULTS, TURNS, in_a_room
from scenes import DATA, draw, feet, saved
from sklearn.metrics import roc_auc_score

import palette_audit as pa
from palette_audit.export.run import Int8, export_run
from palette_audit.models.runtime import open_session
from palette_audit.support.parallel import usable_cores
from palette_audit.train.study import Settings, train

PICTURES, GREYED = "The database's pictures", "Jet turned grey"
FOLDING = ("turbo", "rainbow", "flir_rainbow.full", "arctic", "hsv", "nipy_spectral")
GREYED_PNGS = {
    "Ironbow": ("ironbow",),
    "Inferno": ("inferno",),
    "Another rising palette": ("hot", "viridis", "magma", "plasma", "flir_iron.full", "flir_iron.limited"),
    "FLIR's Arctic or Lava": (
        "flir_arctic.full",
        "flir_arctic.limited",
        "flir_lava.full",
        "flir_lava.limited",
    ),
}
OTHER_PALETTES = ("rainbow", "arctic", "inferno", "white_hot")


def with_a_hot_object(celsius, rng):
    frame, side = celsius.copy(), max(celsius.shape) // 12
    top, left = (rng.integers(length - side) for length in celsius.shape)
    frame[top : top + side, left : left + side] = rng.uniform(42, 60)
    return frame


REPAIRS = {
    "Rainbow PNG": lambda c, rng: saved(draw(c, "rainbow")),
    "Black Hot PNG": lambda c, rng: saved(draw(c, "black_hot")),
    "Ironbow PNG over 15 to 40 °C": lambda c, rng: saved(draw(c, "ironbow", (15, 40))),
    "A hot object": with_a_hot_object,
}


def split(scenes, fold):
    """The rows to train on, and those to test on."""
    training, test = feet("tune"), feet("report" if fold is None else "tune")
    if fold is not None:
        test = [row for row in test if zlib.adler32(row["subject"].encode()) % 3 == fold]
        training = [row for row in training if row["subject"] not in {each["subject"] for each in test}]
    for row in (*training, *test):
        row["rng"] = np.random.default_rng(zlib.crc32(row["path"].encode()))
        if scenes == "rooms":
            row["celsius"] = in_a_room(row["celsius"], row["rng"])
    return training, test


def model_file(folder, name, rows):
    network, _, variant = name.partition("+")
    if not (folder / "data").exists():
        (folder / "data").mkdir(parents=True)
        for number, row in enumerate(rows):
            np.save(folder / f"data/{number}.npy", np.nan_to_num(row["celsius"]).astype(np.float32))
        lines = (f"{number}.npy,{row['label']},{row['subject']}\n" for number, row in enumerate(rows))
        (folder / "data/labels.csv").write_text("path,label,subject\n" + "".join(lines))
    fitting = {"archs": (network,), "frozen": True}
    if network == "finetuned":
        fitting = {"archs": ("mobilenetv2",), "epochs": 12, "patience": 5, "folds": 2}
    if not (folder / name / "study.json").exists():
        settings = Settings(palettes=("ironbow",), augment=variant == "augment", **fitting)
        train(folder / "data", folder / name, settings, labels=folder / "data/labels.csv")
    int8 = Int8(max_drift=1) if variant == "int8" else None
    return export_run(folder / name, folder / name / "models", int8=int8)[0]


def sent(row, scenes):
    celsius, rng = row["celsius"], row["rng"]
    yield "Clean", celsius
    for name, camera in (CAMERAS | REPAIRS | TURNS | FAULTS).items():
        yield name, camera(celsius, rng)
    yield GREYED, saved(draw(celsius, "jet", background=0).convert("L"))
    quality, other = rng.integers(60, 96), str(rng.choice(FOLDING))
    yield "White Hot JPEG", saved(draw(celsius, "white_hot"), quality)
    for name, palette in (("Jet", "jet"), ("Another palette", other)):
        yield f"{name} turned grey, JPEG", saved(draw(celsius, palette, background=0).convert("L"), quality)
    yield "White Hot PNG", saved(draw(celsius, "white_hot"))
    for name, among in GREYED_PNGS.items():
        yield f"{name} turned grey", saved(draw(celsius, str(rng.choice(among)), background=0).convert("L"))
    if scenes == "feet":
        yield PICTURES, (DATA / "plantar/pictures" / row["path"]).with_suffix(".png")


def observe(row, scenes, models, sessions):
    """For each model: the bare file's outputs in each palette, and the result of all that is sent."""
    frames = {name: pa.read(each) for name, each in sent(row, scenes)}
    pictures = {name: np.asarray(draw(row["celsius"], name)) for name in OTHER_PALETTES}
    pictures["ironbow"] = pa.read(saved(draw(row["celsius"], "ironbow"), row["rng"].integers(60, 96))).picture
    found = {}
    for name, model in models.items():
        recipe = model.metadata.recipe
        tensors = [recipe.tensor(recipe.scaling.levels(frames["Clean"].celsius))]
        tensors += map(recipe.as_is, pictures.values())
        outputs = ["probabilities", "off_palette", "unfamiliar"]
        probabilities, *checks = sessions[name].run(outputs, {"image": np.stack(tensors)})
        flagged = dict(zip(pictures, np.maximum(*checks)[1:] > 1, strict=True))
        results = {case: pa.guard(frame, model) for case, frame in frames.items()}
        found[name] = float(probabilities[0, 1]), flagged, results
    return found


def strangers(model, scenes):
    """The results of real files of other scenes. To a model of feet in rooms, other feet are none."""
    sets = [each for each in (DATA / "wild").iterdir() if scenes == "feet" or "feet" not in each.name]
    return pa.audit_site([DATA / "cameras", *sets], model, palettes=[]).report.images


def figures(seen, truth, others):
    bare, flagged, results = zip(*seen, strict=True)
    called = np.array(bare) >= 0.5
    table, shares = {}, {}
    for case in results[0]:
        given = np.array([each[case].probability for each in results], dtype=float)
        shares[case] = np.isfinite(given).mean(), (np.isfinite(given) & ((given >= 0.5) != called)).mean()
    answered, differently = np.transpose([shares[case] for case in CAMERAS])
    shares["All cameras"] = answered.mean(), differently.mean()
    table |= {case: f"{first:.0%}, {second:.1%}" for case, (first, second) in shares.items()}
    clean = [
        (each["Clean"], own) for each, own in zip(results, bare, strict=True) if each["Clean"].verdict == "ok"
    ]
    turned = ["orientation" in each[case].reasons for each in results for case in TURNS]
    return table | {
        "Worst camera": f"{differently.max():.1%}",
        "Clean AUROC": f"{roc_auc_score(truth, bare):.3f}",
        "Clean and ok": f"{len(clean) / len(bare):.1%}",
        "Their largest gap from the bare file": f"{max(abs(r.probability - own) for r, own in clean):.0e}",
        "Turned back": f"{np.mean(turned):.1%}",
        "Other scenes answered": f"{sum(each.prediction is not None for each in others)} of {len(others)}",
        **{
            f"Bare file flags {name}": f"{np.mean([each[name] for each in flagged]):.1%}"
            for name in flagged[0]
        },
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("scenes", choices=("feet", "rooms"))
    parser.add_argument("models", nargs="+")
    parser.add_argument("--tune", type=int, choices=range(3))
    given = parser.parse_args()
    training, test = split(given.scenes, given.tune)
    folder = given.folder / f"{given.scenes}{'' if given.tune is None else given.tune}"
    models = {name: pa.Model.load(model_file(folder, name, training)) for name in given.models}
    sessions = {name: open_session(str(model.path), 1) for name, model in models.items()}
    with ThreadPoolExecutor(usable_cores()) as pool:
        seen = list(pool.map(lambda row: observe(row, given.scenes, models, sessions), test))
    truth, rows = [row["label"] == "diabetic" for row in test], defaultdict(list)
    for name, model in models.items():
        for title, cell in figures(
            [each[name] for each in seen], truth, strangers(model, given.scenes)
        ).items():
            rows[title].append(cell)
    print(f"{len(test)} frames. Pairs are the shares answered, and answered differently.\n")
    print(f"| | {' | '.join(models)} |\n|{'---|' * (len(models) + 1)}")
    for title, cells in rows.items():
        print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
