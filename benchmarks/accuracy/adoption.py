"""Does an adopted model answer as its owner's own code does?

    python -m benchmarks.accuracy.adoption WORK [PIPELINE ...]

Each owner fits a head to a frozen network on the foot pictures of the `tune` half, with a real library's own
preprocessing. The model is adopted from its palette, classes, reference and twenty probabilities, and then
guards the `report` half. WORK keeps the owners' models between runs. The owners that use Keras or YOLO need
`pip install tensorflow-cpu tf2onnx ultralytics`, and are left out without them.
"""

import csv
import os
import sys
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from PIL import Image
from scenes import DATA, FEET, colormap, draw, half_of, saved
from scipy.spatial import KDTree
from sklearn.linear_model import LogisticRegression
from torchvision import transforms

import palette_audit as pa
from palette_audit.export.adopt import Description, adopt
from palette_audit.models.networks import to_onnx

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", TF_CPP_MIN_LOG_LEVEL="3")

PICTURES, PALETTE, CLASSES = DATA / "plantar/pictures", "flir_rainbow_hc", ("control", "diabetic")
SIZE, LISTED = (224, 224), 20
TO_TENSOR = [transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]


def on_images(*steps):
    return lambda path: transforms.Compose(steps)(Image.open(path).convert("RGB"))


def channels_first(array):
    return torch.tensor(np.array(array), dtype=torch.float32).permute(2, 0, 1)


def keras_loader(path):
    from keras.applications.mobilenet_v2 import preprocess_input
    from keras.utils import img_to_array, load_img

    return channels_first(preprocess_input(img_to_array(load_img(path, target_size=SIZE))))


def tensorflow_resize(path):
    import tensorflow as tf

    return channels_first(tf.image.resize(tf.io.decode_png(tf.io.read_file(str(path)), 3), SIZE) / 255)


def letterbox(path):
    from ultralytics.data.augment import LetterBox

    return channels_first(LetterBox(SIZE)(image=cv2.imread(str(path)))[..., ::-1] / 255)


LOADERS = {
    "torchvision": on_images(transforms.Resize(SIZE), *TO_TENSOR),
    "torchvision-crop": on_images(transforms.Resize(256), transforms.CenterCrop(SIZE), *TO_TENSOR),
    "timm": on_images(timm.data.create_transform(224, interpolation="bicubic", crop_pct=0.95)),
    "opencv-bgr": lambda path: channels_first(cv2.resize(cv2.imread(str(path)), SIZE) / 255),
    "keras-loader": keras_loader,
    "tensorflow": tensorflow_resize,
    "letterbox": letterbox,
}


def head_for(features, truth):
    """Weights and a bias for the features as they are."""
    mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-3 * features.std()
    fitted = LogisticRegression(alpha=100, max_iter=500).fit((features - mean) / spread, truth)
    weights = fitted.coef_[0] / spread
    return np.float32(weights), np.float32(fitted.intercept_[0] - weights @ mean)


def fit_last_layer(layer, features, truth):
    weights, bias = head_for(features.numpy(), truth)
    layer.weight.data = torch.tensor(np.stack([0 * weights, weights]))
    layer.bias.data = torch.tensor([0, bias])


@torch.no_grad()
def mobilenet_owner(name, paths, trained, truth, model):
    network = timm.create_model("mobilenetv2_100", pretrained=True, num_classes=2).eval()
    maps = (network.forward_features(LOADERS[name](path)[None]) for path in paths)
    features = torch.cat([network.forward_head(each, pre_logits=True) for each in maps])
    fit_last_layer(network.classifier, features[trained], truth)
    model.write_bytes(to_onnx(network, SIZE))
    return network.classifier(features).softmax(1)[:, 1].numpy()


def keras_owner(name, paths, trained, truth, model):
    """Keras's own MobileNetV2 with random weights, its own reader of folders, and its own export."""
    import keras

    keras.utils.set_random_seed(0)
    folder = keras.utils.image_dataset_from_directory(PICTURES, image_size=SIZE, shuffle=False, verbose=False)
    by_path = dict(zip(map(Path, folder.file_paths), np.concatenate([x for x, _ in folder]), strict=True))
    images = np.stack([by_path[path] for path in paths])
    base = keras.applications.MobileNetV2((*SIZE, 3), 0.35, include_top=False, weights=None, pooling="avg")
    body = keras.Sequential([keras.Input((*SIZE, 3)), keras.layers.Rescaling(1 / 127.5, -1), base])
    for layer in base.layers:
        layer.momentum = 0.0
    body(images[trained][::4], training=True)  # Random weights need the statistics of real pictures.
    network = keras.Sequential([*body.layers, last := keras.layers.Dense(1, "sigmoid")])
    network(images[:1])
    weights, bias = head_for(body.predict(images[trained], verbose=0), truth)
    last.set_weights([weights[:, None], bias[None]])
    network.export(model, format="onnx", verbose=False)
    return network.predict(images, verbose=0)[:, 0]


@torch.no_grad()
def yolo_owner(name, paths, trained, truth, model):
    """A YOLO11 classifier with random weights, its own predictor, and its own export."""
    from ultralytics import YOLO
    from ultralytics.data.augment import classify_transforms
    from ultralytics.nn.tasks import ClassificationModel

    torch.manual_seed(0)
    network = ClassificationModel("yolo11n-cls.yaml", nc=2, verbose=False)
    network.transforms, last, features = classify_transforms(224), network.model[-1].linear, []
    images = torch.stack([network.transforms(Image.open(path)) for path in np.array(paths)[trained]])
    for layer in network.modules():
        layer.momentum = 1.0
    network.train()(images[::4])
    with last.register_forward_hook(lambda layer, given, output: features.append(given[0])):
        network.eval()(images)
    fit_last_layer(last, features[0], truth)
    torch.save({"model": network, "train_args": {"task": "classify", "imgsz": 224}}, model.with_suffix(".pt"))
    YOLO(model.with_suffix(".pt")).export(format="onnx", simplify=False)
    yolo = YOLO(model.with_suffix(".pt"))
    return np.array([float(yolo(path, verbose=False)[0].probs.data[1]) for path in paths])


OWNERS = dict.fromkeys(LOADERS, mobilenet_owner) | {"keras-model": keras_owner, "yolo-model": yolo_owner}
NEEDS = dict.fromkeys(["keras-loader", "tensorflow", "keras-model"], "tensorflow")
NEEDS |= dict.fromkeys(["letterbox", "yolo-model"], "ultralytics")


def in_another_palette(path, palette, quality):
    """Each pixel's nearest colour in the reference table, repainted. The background stays black."""
    rgb = np.asarray(Image.open(path))
    levels = KDTree(colormap(f"{PALETTE}.limited")(np.arange(256) / 255)[:, :3] * 255).query(rgb)[1]
    repainted = colormap(palette)(levels / 255, bytes=True)[..., :3] * rgb.any(axis=2, keepdims=True)
    return saved(Image.fromarray(repainted), quality)


def from_temperatures(path, palette, span):
    """Another picture of the same foot: the database's matrix, which is sharper than its picture."""
    matrix = np.loadtxt(FEET / path.relative_to(PICTURES).with_suffix(".csv"), delimiter=",")
    return saved(draw(np.where(matrix == 0, np.nan, matrix), palette, span))


OTHERWISE = {
    "Ironbow PNG": partial(in_another_palette, palette="ironbow", quality=None),
    "Inferno JPEG 85": partial(in_another_palette, palette="inferno", quality=85),
    "its matrix in Ironbow": partial(from_temperatures, palette="ironbow", span=(20, 36)),
    "its matrix over its own span": partial(from_temperatures, palette=f"{PALETTE}.limited", span=None),
}


def adopted(source, work, **how):
    """The model or its refusal, the CPU seconds, and what was found."""
    out, said, start = work / "adopted" / source.name, [], time.process_time()
    out.unlink(missing_ok=True)
    try:
        adopt(
            source, out, palette=PALETTE, classes=CLASSES, reference=work / "tune", remark=said.append, **how
        )
    except pa.PaletteAuditError as error:
        return None, time.process_time() - start, str(error)
    return pa.Model.load(out), time.process_time() - start, next((s for s in said if "Found" in s), "")


def report(model, paths, own):
    results = [pa.guard(path, model) for path in paths]
    gaps = [abs(r.probability - p) for r, p in zip(results, own, strict=True) if r.verdict == "ok"]
    print(f"  ok: {len(gaps)} of {len(paths)}, each within {max(gaps):.1e} of the owner's code")
    for name, drawn in OTHERWISE.items():
        given = [pa.guard(drawn(path), model).prediction for path in paths]
        differing = [each not in (None, CLASSES[int(p >= 0.5)]) for each, p in zip(given, own, strict=True)]
        answered = np.mean([each is not None for each in given])
        print(f"  {name}: {answered:.1%} answered, {np.mean(differing):.1%} differently")


def main(work, *names):
    work = Path(work)
    with (PICTURES / "labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    paths = [PICTURES / row["path"] for row in rows]
    trained = np.array([half_of(row["subject"]) == "tune" for row in rows])
    truth = np.array([row["label"] == CLASSES[1] for row in rows])[trained]
    for index in np.flatnonzero(trained):
        (copy := work / "tune" / rows[index]["path"]).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(paths[index].read_bytes())
    listed = np.random.default_rng(0).choice(np.flatnonzero(trained), LISTED, replace=False)

    for name in names or OWNERS:
        source, answers, expect = (work / f"{name}.{suffix}" for suffix in ("onnx", "npy", "csv"))
        if not answers.exists() and find_spec(NEEDS.get(name, "torch")):
            np.save(answers, OWNERS[name](name, paths, trained, truth, source))
        if not answers.exists():
            continue
        own = np.load(answers)
        expect.write_text("path,probability\n" + "".join(f"{rows[n]['path']},{own[n]:.6f}\n" for n in listed))
        model, seconds, found = adopted(source, work, expect=expect)
        print(f"{name}, in {seconds:.0f} CPU seconds: {found}", flush=True)
        if model:
            report(model, np.array(paths)[~trained], own[~trained])

    if not names:
        source = work / "torchvision.onnx"
        told = Description("rgb", "imagenet", resize="pillow-bilinear")
        print(f"torchvision without a search: {adopted(source, work, description=told)[1]:.0f} CPU seconds")
        _, seconds, refusal = adopted(source, work, expect=work / "timm.csv")
        print(f"torchvision with another model's values, in {seconds:.0f} CPU seconds: {refusal}")


if __name__ == "__main__":
    main(*sys.argv[1:])
