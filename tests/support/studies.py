"""Small studies of phantoms, for the tests of training."""

import csv
import os
import signal
import sys

import numpy as np
import pytest

from palette_audit.cli.train import main
from palette_audit.thermal.phantoms import phantoms, write_labelled_set
from palette_audit.train.settings import Settings
from palette_audit.train.study import train

# On networks this small a second thread only waits.

SHAPE = (48, 64)
TINY = {"archs": ("test_resnet",), "palettes": ("ironbow",), "weights": "random", "size": 32, "folds": 2}


def small_set(folder, subjects=12):
    made = phantoms(subjects, seed=3, shape=SHAPE)
    write_labelled_set(folder, made)
    return made


def easy_set(folder, subjects=20):
    """With patches so hot that a few steps of training find them."""
    made = phantoms(subjects, seed=3, shape=SHAPE)
    for phantom in made:
        phantom.celsius[phantom.patch] += np.float32(8)
    write_labelled_set(folder, made)
    return made


def study(data, out, options=None, **settings):
    return train(data, out, Settings(**TINY | settings), labels=data / "labels.csv", **options or {})


def study_killed_at(stage, call, data, out, settings):
    """For a child process, which SIGKILL ends as it reports progress in `stage` for the `call`th time."""
    calls = []

    def progress(name, done, total):
        calls.append(name)
        if sum(stage in each for each in calls) == call:
            os.kill(os.getpid(), signal.SIGKILL)

    study(data, out, {"progress": progress}, **settings)


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def train_palette(*arguments):
    """The command's exit status, without the seconds that a new process spends importing torch."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
        patch.setattr(sys, "argv", ["train-palette", *map(str, arguments)])
        main()
    return ended.value.code
