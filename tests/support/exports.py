"""Small models and runs, for the tests of export, adoption and the gate."""

import io
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from importlib import import_module

import cv2
import numpy as np
import pytest
import torch

from palette_audit.export import modelfile
from palette_audit.export.calibration import runs
from palette_audit.thermal.phantoms import phantoms, write_labelled_set
from palette_audit.thermal.profile import greyed
from palette_audit.train.settings import Settings
from palette_audit.train.study import train

_FORMS = 40
"""Enough for the test of greyed pictures to pass true greys. The product's number takes seconds."""
_WITHOUT_TORCH = """
import sys
sys.modules.update(dict.fromkeys(["torch", "torchvision", "timm", "sklearn", "sympy", "safetensors"]))
from palette_audit.cli.{} import main
main()
"""


def run(name, *arguments):
    """`export` or `gate` in this process, which spares the seconds that a new one spends on imports."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
        patch.setattr(sys, "argv", [f"{name}-palette", *map(str, arguments)])
        patch.setattr(modelfile, "_COST_FRAMES", 1)
        patch.setattr(runs, "_MOST_ORIGINALS", 48)
        patch.setattr(runs, "_BENT_FRAMES", 6)
        patch.setattr(runs, "_HABIT_FRAMES", 8)
        patch.setattr(greyed, "_MOST_FORMS", _FORMS)
        with pytest.raises(SystemExit) as ended:
            import_module(f"palette_audit.cli.{name}").main()
    return subprocess.CompletedProcess(
        arguments, ended.value.code, *(s.buffer.getvalue().decode() for s in (out, err))
    )


def run_without_torch(name, *arguments):
    words = [sys.executable, "-c", _WITHOUT_TORCH.format(name), *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True)


def plain_phantoms(subjects, seed):
    """With patches that even a network of random weights finds."""
    return [
        replace(each, celsius=each.celsius + 4 * cv2.GaussianBlur(each.patch.astype(np.float32), (0, 0), 4))
        for each in phantoms(subjects, seed, views=1, shape=(60, 80))
    ]


def trained(folder, made, palettes=("ironbow",), **more):
    """The run's folder. Its data is in `folder / "data"`."""
    tiny = {"archs": ("test_resnet",), "weights": "random", "size": 64, "folds": 2, "frozen": True}
    labels = write_labelled_set(folder / "data", made)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(greyed, "_MOST_FORMS", _FORMS)
        train(folder / "data", folder / "run", Settings(palettes=palettes, **tiny | more), labels=labels)
    return folder / "run"


def exported(folder, made, palettes=("ironbow",), options=(), **more):
    """Each palette's model file."""
    done = run("export", trained(folder, made, palettes, **more), "--out", folder, *options)
    assert done.returncode == 0, done.stderr
    return [folder / f"{palette}_test_resnet.onnx" for palette in palettes]


def settled(network, images):
    """With batch statistics of `images`, as random weights would otherwise give every image one answer."""
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        network.train()(images)
    return network.eval()
