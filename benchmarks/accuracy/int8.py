"""int8 against fp32, on every foot in Ironbow.

    python -m benchmarks.accuracy.int8 [--peer-accuracy] [ARCH...]

Each foot is scored out of fold, by a head fitted to the fp32 features of a frozen ImageNet backbone.
Calibration sees 64 of the feet, without their labels. The peer is ONNX Runtime's quantiser with its usual
settings for a CNN. Times are CPU time for one image on one thread, with attention.
"""

import logging
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from scenes import feet
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from palette_audit.export.graph.core import Core
from palette_audit.export.graph.int8 import quantised
from palette_audit.export.graph.wrap import wrap
from palette_audit.models.networks import build, native_size, to_onnx
from palette_audit.models.runtime import open_session
from palette_audit.support.parallel import usable_cores
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.recipe import Recipe, Scaling
from palette_audit.train.fitting.heads import HeadFitter
from palette_audit.train.folds import make_folds

CALIBRATION, TIMED = 64, 20


def by_peer(core, calibration):
    from onnxruntime import quantization

    feeds = map(core.feed_one, calibration)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(feeds, None)

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "peer.onnx")
        onnx.save(core.proto, path)
        quantization.quantize_static(
            path, path, Reader(), per_channel=True, activation_type=quantization.QuantType.QUInt8
        )
        return replace(core, proto=onnx.load(path))


def measured(core, tensors):
    """The features that the head is given, and the median milliseconds."""
    model = wrap(core)
    pooled = next(node.input[0] for node in reversed(model.graph.node) if node.op_type == "Gemm")
    model.graph.output.append(onnx.helper.make_empty_tensor_value_info(pooled))
    session = open_session(model.SerializeToString(), threads=1)

    def one(tensor):
        started = time.thread_time()
        return session.run(None, {"image": np.stack([tensor])})[-1][0], time.thread_time() - started

    seconds = [one(tensor)[1] for tensor in tensors[:TIMED]]
    with ThreadPoolExecutor(usable_cores()) as pool:
        return np.array([features for features, _ in pool.map(one, tensors)]), 1000 * np.median(seconds)


def main():
    logging.disable(logging.WARNING)
    peer_accuracy = "--peer-accuracy" in sys.argv
    archs = [word for word in sys.argv[1:] if not word.startswith("-")]
    rows = feet()
    truth, subjects = (
        np.array([r["label"] == "diabetic" for r in rows]),
        np.array([r["subject"] for r in rows]),
    )
    folds = make_folds(truth, subjects, 5, seed=0)
    print("| Network | Form | ms | Speed-up | AUROC | Decisions changed | Mean shift in probability |")
    print("|---|---|---|---|---|---|---|")
    for arch in archs or ("resnet50", "mobilenetv2", "inceptionv3"):
        network = build(arch)
        recipe = Recipe(palette=get_palette("ironbow"), scaling=Scaling(background=0), size=native_size(arch))
        tensors = [recipe.tensor(recipe.scaling.levels(row["celsius"])) for row in rows]
        calibration = [tensors[n] for n in np.random.default_rng(0).permutation(len(rows))[:CALIBRATION]]
        core = Core(
            onnx.load_from_string(to_onnx(network.core, recipe.size)), network.convention, recipe.size
        )

        features, fp32_ms = measured(core, tensors)
        weights, biases = np.zeros(features.shape), np.zeros(len(rows))
        for fold in folds:
            strength = HeadFitter(features[None], truth, fold.training).best_strength(fold.validations)
            head = HeadFitter(features[None], truth, fold.training).fit(strength)
            weights[fold.test], biases[fold.test] = (each[1] - each[0] for each in head)
        fp32 = expit((features * weights).sum(axis=1) + biases)
        print(f"| {arch} | fp32 | {fp32_ms:.1f} | | {roc_auc_score(truth, fp32):.3f} | | |", flush=True)

        # The peer's speed needs few images, and its accuracy as long again as ours.
        peer = (calibration, tensors) if peer_accuracy else (calibration[:2], tensors[:TIMED])
        for form, method, (seen, scored) in (
            ("int8", quantised, (calibration, tensors)),
            ("peer", by_peer, peer),
        ):
            features, ms = measured(method(core, seen), scored)
            figures = "| |"
            if len(features) == len(rows):
                int8 = expit((features * weights).sum(axis=1) + biases)
                changed = ((int8 >= 0.5) != (fp32 >= 0.5)).mean()
                figures = (
                    f"{roc_auc_score(truth, int8):.3f} | {changed:.1%} | {np.abs(int8 - fp32).mean():.3f}"
                )
            print(f"| {arch} | {form} | {ms:.1f} | {fp32_ms / ms:.2f}× | {figures} |", flush=True)


if __name__ == "__main__":
    main()
