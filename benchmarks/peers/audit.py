"""The peers of audit.py, with none of the product's code.

    python -m benchmarks.peers.audit PEER M.onnx FOLDER

`torch` and `onnx` are the scripts that a user would write. `bare` is ONNX Runtime alone on ready tensors,
arranged in each way that might be fastest; it prints the best way's seconds an image, without start-up.
"""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

PALETTES = 5
TIMM_NAMES = {"mobilenetv2": "mobilenetv2_100", "inceptionv3": "inception_v3"}


def renderings(folder, size):
    """For each matrix, `[5, 3, rows, columns]`."""
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap

    tables = (
        Path(os.environ["PALETTE_AUDIT_TEST_DATA"], f"palettes/{name}.csv") for name in ("ironbow", "arctic")
    )
    maps = [ListedColormap(np.loadtxt(table, delimiter=",", skiprows=1) / 255) for table in tables]
    maps += [colormaps[name] for name in ("gray", "rainbow", "inferno")]
    for path in sorted(Path(folder).glob("*.csv")):
        celsius = np.loadtxt(path, delimiter=",")
        low, high = celsius[celsius > 0].min(), celsius.max()
        scaled = (celsius - low) / (high - low)
        pictures = (Image.fromarray(paint(scaled, bytes=True)[..., :3]) for paint in maps)
        yield np.stack([np.asarray(p.resize(size, Image.Resampling.BILINEAR)) for p in pictures]).transpose(
            0, 3, 1, 2
        )


def session_of(model, threads=0):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return session, session.get_inputs()[0].shape[2:]


def with_torch(model, folder):
    """Its weights are random, which costs the same time. Grad-CAM's forward pass gives the probabilities."""
    import onnx
    import timm
    import torch
    from pytorch_grad_cam import GradCAM
    from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

    facts = json.loads({p.key: p.value for p in onnx.load(model).metadata_props}["palette_audit"])
    network = timm.create_model(TIMM_NAMES.get(facts["arch"], facts["arch"]), num_classes=2).eval()
    last = {"resnet50": "layer4", "mobilenetv2": "bn2", "inceptionv3": "Mixed_7c"}[facts["arch"]]
    with GradCAM(network, [getattr(network, last)]) as cam:
        for batch in renderings(folder, facts["recipe"]["size"]):
            images = (torch.tensor(batch) / 255 - 0.45) / 0.225
            regions = cam(images, [ClassifierOutputTarget(1)] * PALETTES) >= 0.5
            overlaps = (regions & regions[0]).sum(axis=(1, 2)) / ((regions | regions[0]).sum(axis=(1, 2)) + 1)
            print(cam.outputs.softmax(dim=1)[:, 1].tolist(), overlaps)


def with_onnx(model, folder):
    session, size = session_of(model)
    for batch in renderings(folder, size):
        print(session.run(["probabilities"], {"image": np.ascontiguousarray(batch)})[0][:, 1])


def bare(model, folder):
    cores = os.process_cpu_count()

    def seconds_an_image(threads, batch):
        session, size = session_of(model, threads)
        images = [
            np.ascontiguousarray(each) for each, _ in zip(renderings(folder, size), range(8), strict=False)
        ]
        feeds = [{"image": part} for image in images for part in np.split(image, PALETTES // batch)]
        with ThreadPoolExecutor(cores // threads) as pool:
            times = []
            while sum(times) < 2 or len(times) < 3:
                start = time.perf_counter()
                list(pool.map(lambda feed: session.run(None, feed), feeds))
                times.append(time.perf_counter() - start)
        return np.median(times[1:]) / len(images)

    print(min(seconds_an_image(threads, batch) for threads in {1, cores} for batch in (1, PALETTES)))


if __name__ == "__main__":
    {"torch": with_torch, "onnx": with_onnx, "bare": bare}[sys.argv[1]](*sys.argv[2:])
