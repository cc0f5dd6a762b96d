"""Record what TensorFlow, Keras and YOLO make of a few pictures, since the tests run without them.

    pip install tensorflow-cpu ultralytics && python tests/thermal/resizing/record_peers.py

Each array in `peers.npz` is named by the `--resize` and `--fit` that must give it.
"""

import io
import os
from pathlib import Path

os.environ["YOLO_OFFLINE"] = "true"

import keras
import numpy as np
import tensorflow as tf
from PIL import Image
from ultralytics.data.augment import LetterBox, classify_transforms

SIZE = (14, 14)
SHAPES = [(9, 23), (41, 22), (28, 47), (37, 11)]


def loaded_by_keras(picture):
    Image.fromarray(picture).save(file := io.BytesIO(), "PNG")
    return keras.utils.load_img(io.BytesIO(file.getvalue()), target_size=SIZE)


PEERS = {
    "tensorflow-nearest stretch": lambda p: tf.image.resize(p, SIZE, "nearest"),
    "tensorflow-bilinear stretch": lambda p: tf.image.resize(p, SIZE),
    "tensorflow-bicubic stretch": lambda p: tf.image.resize(p, SIZE, "bicubic"),
    "tensorflow-area stretch": lambda p: tf.image.resize(p, SIZE, "area"),
    "torch-bilinear-antialias stretch": lambda p: tf.image.resize(p, SIZE, antialias=True),
    "torch-bicubic-antialias stretch": lambda p: tf.image.resize(p, SIZE, "bicubic", antialias=True),
    "tensorflow-bilinear letterbox": lambda p: tf.image.resize_with_pad(p, *SIZE),
    "tensorflow-bilinear trim": lambda p: keras.ops.image.resize(
        np.float32(p), SIZE, crop_to_aspect_ratio=True
    ),
    "pillow-nearest stretch": loaded_by_keras,
    "opencv-bilinear letterbox:114": lambda p: LetterBox(SIZE)(image=p),
    "pillow-bilinear crop:14": lambda p: classify_transforms(14)(Image.fromarray(p)).permute(1, 2, 0) * 255,
}

rng = np.random.default_rng(0)
greys = [rng.integers(256, size=shape, dtype=np.uint8) for shape in SHAPES]
np.savez_compressed(
    Path(__file__).with_name("peers.npz"),
    *greys,
    **{
        name: np.float32([np.asarray(peer(np.dstack([grey] * 3)))[..., 0] for grey in greys])
        for name, peer in PEERS.items()
    },
)
