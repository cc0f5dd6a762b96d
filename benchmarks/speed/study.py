"""Time `train-palette` on the feet beside a plain torch script for the same work.

    python -m benchmarks.speed.study [ARCH [SUBJECTS]]    a frozen study, and a short fine-tuning
    python -m benchmarks.speed.study shuffled             the frozen AUROC with the labels shuffled by subject

Each side is a process of its own with all the cores, and its time includes its imports.
"""

import csv
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from scenes import FEET

from .processes import installed, timed

PLAIN = ("-m", "benchmarks.peers.study")
FOLDS, EPOCHS, SHUFFLES = 2, 3, 10


def subjects_of_the_feet():
    subjects = {}
    with (FEET / "labels.csv").open() as file:
        for row in csv.DictReader(file):
            subjects.setdefault(row["subject"], []).append(row)
    return list(subjects.values())


def labels_file(path, subjects):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, ["path", "label", "subject"])
        writer.writeheader()
        writer.writerows(row for rows in subjects for row in rows)
    return path


def ours(labels, run, *options):
    timing = timed(installed("train-palette"), FEET, "--labels", labels, "--out", run, *options)
    return np.mean([cell["auroc"] for cell in json.loads((run / "study.json").read_text())["cells"]]), timing


def plain(*arguments):
    timing = timed(sys.executable, *PLAIN, *arguments)
    return float(timing.output), timing


def speed(scratch, arch="mobilenetv2", count=60):
    def some(count):
        subjects = subjects_of_the_feet()
        chosen = np.linspace(0, len(subjects) - 1, count).astype(int)
        return labels_file(scratch / f"{count}.csv", [subjects[n] for n in chosen])

    from palette_audit.models.networks import build, timm_name

    build(arch)  # Neither side should pay for the download.
    many, few = some(int(count)), some(int(count) // 2)
    tuning = ["--palettes", "ironbow", "--folds", FOLDS, "--epochs", EPOCHS]
    print(f"{arch}\n\n| Work | By | Seconds | CPU seconds | Times as fast | AUROC |\n" + "|---" * 6 + "|")
    for work, labels, peer_options, options in [
        (f"Frozen, 5 palettes, 5 folds, {count} subjects", many, [], ["--frozen"]),
        (
            f"Fine-tuned, {FOLDS} folds, {EPOCHS} epochs, {int(count) // 2} subjects",
            few,
            [FOLDS, EPOCHS],
            tuning,
        ),
    ]:
        peer = plain(timm_name(arch), labels, scratch, *peer_options)
        found = ours(labels, scratch / labels.stem, "--arch", arch, *options)
        for name, (auroc, took) in {"Plain torch": peer, "`train-palette`": found}.items():
            times = f"{took.seconds:.1f} | {took.cpu_seconds:.1f} | {peer[1].seconds / took.seconds:.1f}"
            print(f"| {work} | {name} | {times} | {auroc:.3f} |", flush=True)


def shuffled(scratch):
    from palette_audit.train.settings import Settings
    from palette_audit.train.study import train

    # The frames are given at a quarter of the usual pixels, to afford several whole studies.
    settings = Settings(archs=("mobilenetv2",), palettes=("ironbow",), frozen=True, size=112)
    subjects, aurocs = subjects_of_the_feet(), []
    true = [rows[0]["label"] for rows in subjects]
    for n, labels in enumerate(
        [true, *(np.random.default_rng(n).permutation(true) for n in range(SHUFFLES))]
    ):
        given = [
            [row | {"label": label} for row in rows] for rows, label in zip(subjects, labels, strict=True)
        ]
        study = train(FEET, scratch / str(n), settings, labels=labels_file(scratch / "labels.csv", given))
        aurocs.append(study.cells[0].auroc)
    real, *chance = aurocs
    print(f"| Labels | AUROC |\n|---|---|\n| True | {real:.3f} |")
    spread = f"{np.mean(chance):.3f} ± {np.std(chance, ddof=1):.3f} ({min(chance):.3f} to {max(chance):.3f})"
    print(f"| Shuffled by subject, {SHUFFLES} times | {spread} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        if sys.argv[1:] == ["shuffled"]:
            shuffled(Path(folder))
        else:
            speed(Path(folder), *sys.argv[1:])
