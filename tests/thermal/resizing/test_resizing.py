"""Each filter and fit against the library that it stands for."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import timm.data
import torch
from PIL import Image, ImageOps
from torchvision import transforms
from torchvision.transforms import InterpolationMode, v2

from palette_audit.models.attention import enlarged, over_the_frame
from palette_audit.support.errors import PaletteAuditError
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.recipe import Recipe
from palette_audit.thermal.resizing.filters import FILTERS, get_filter
from palette_audit.thermal.resizing.fit import Fit

SIZE = (48, 48)
RNG = np.random.default_rng(0)
SHAPES = [(48, 48), (24, 96), (240, 320), *map(tuple, RNG.integers(20, 170, (25, 2)))]
PICTURES = [RNG.integers(256, size=(*shape, 3), dtype=np.uint8) for shape in SHAPES]
with np.load(Path(__file__).with_name("peers.npz")) as recorded:
    RECORDED = dict(recorded)


def recipe(resize="pillow-bilinear", fit="stretch", size=SIZE):
    return Recipe(palette=get_palette("ironbow"), size=size, resize=resize, fit=Fit.parse(fit))


def assert_as(theirs, ours, atol=0.0):
    for picture in PICTURES:
        given = ours.as_is(picture)
        assert given.dtype == ours.dtype
        np.testing.assert_allclose(given.transpose(1, 2, 0), theirs(picture), atol=atol, rtol=0)


def on_tensors(transform, dtype=torch.float32):
    return lambda picture: transform(torch.tensor(picture, dtype=dtype).permute(2, 0, 1)[None])[0].permute(
        1, 2, 0
    )


def on_images(transform):
    return lambda picture: np.asarray(transform(Image.fromarray(picture)))


@pytest.mark.parametrize("method", ["nearest", "bilinear", "bicubic", "lanczos", "box", "hamming"])
def test_pillows_filters(method):
    theirs = transforms.Resize((40, 56), InterpolationMode(method))
    assert_as(on_images(theirs), recipe(f"pillow-{method}", size=(40, 56)))


@pytest.mark.parametrize(
    ("method", "flag"),
    [
        ("nearest", "NEAREST"),
        ("bilinear", "LINEAR"),
        ("bicubic", "CUBIC"),
        ("lanczos", "LANCZOS4"),
        ("area", "AREA"),
    ],
)
def test_opencvs_filters_in_bgr(method, flag):
    def theirs(picture):
        return cv2.resize(picture[..., ::-1], (56, 40), interpolation=getattr(cv2, f"INTER_{flag}"))[
            ..., ::-1
        ]

    assert_as(theirs, recipe(f"opencv-{method}", size=(40, 56)))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("torch-nearest", {"mode": "nearest"}),
        ("torch-bilinear", {"mode": "bilinear"}),
        ("torch-bicubic", {"mode": "bicubic"}),
        ("torch-area", {"mode": "area"}),
        ("torch-bilinear-antialias", {"mode": "bilinear", "antialias": True}),
        ("torch-bicubic-antialias", {"mode": "bicubic", "antialias": True}),
    ],
)
def test_torchs_filters_on_floats(name, options):
    theirs = on_tensors(lambda batch: torch.nn.functional.interpolate(batch, (40, 56), **options))
    assert_as(theirs, recipe(name, size=(40, 56)), atol=0.02)


@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
def test_torchs_filters_on_uint8(method):
    theirs = on_tensors(
        lambda batch: torch.nn.functional.interpolate(batch, (40, 56), mode=method, antialias=True),
        torch.uint8,
    )
    assert_as(theirs, recipe(f"torch-{method}-uint8", size=(40, 56)))


def test_torchvisions_first_api_rounds_floats():
    """A value that ends in a half may be rounded either way."""
    theirs, ours = on_tensors(transforms.Resize(SIZE), torch.uint8), recipe("torch-bilinear-rounded")
    gaps = np.array(
        [np.abs(ours.as_is(p).transpose(1, 2, 0) - theirs(p).numpy().astype(int)) for p in PICTURES]
    )
    assert gaps.max() <= 1
    assert gaps.mean() < 0.002


@pytest.mark.parametrize(("fit", "sides"), [("crop:55", 55), ("crop:48", 48), ("crop:55x59", (55, 59))])
def test_torchvisions_crop(fit, sides):
    assert_as(on_images(v2.Compose([v2.Resize(sides), v2.CenterCrop(SIZE)])), recipe(fit=fit))


@pytest.mark.parametrize("options", [name for name in RECORDED if " " in name])
def test_what_tensorflow_keras_and_yolo_were_recorded_to_give(options):
    ours = recipe(*options.split(), size=(14, 14))
    for number, theirs in enumerate(RECORDED[options]):
        given = ours.as_is(np.dstack([RECORDED[f"arr_{number}"]] * 3))
        np.testing.assert_allclose(given[0], theirs, atol=0.01, rtol=0)


def test_timms_crop():
    theirs = timm.data.create_transform(48, interpolation="bicubic", crop_pct=0.9, normalize=False)
    assert_as(lambda p: theirs(Image.fromarray(p)).permute(1, 2, 0), recipe("pillow-bicubic", "crop:53"))


@pytest.mark.parametrize("size", [SIZE, (40, 56)])
def test_pillows_letterbox(size):
    theirs = on_images(lambda image: ImageOps.pad(image, size[::-1], color=(114,) * 3))
    assert_as(theirs, recipe("pillow-bicubic", "letterbox:114", size))


def test_a_square_made_before_the_resize():
    def padded(image):
        square = Image.new("RGB", (max(image.size),) * 2, "white")
        square.paste(image, [(square.width - side) // 2 for side in image.size])
        return square.resize(SIZE, Image.Resampling.BILINEAR)

    def trimmed(image):
        left, top = ((side - min(image.size)) // 2 for side in image.size)
        square = image.crop((left, top, left + min(image.size), top + min(image.size)))
        return square.resize(SIZE, Image.Resampling.BILINEAR)

    assert_as(on_images(padded), recipe(fit="pad:255"))
    assert_as(on_images(trimmed), recipe(fit="trim"))


@pytest.mark.parametrize("resize", FILTERS)
def test_grey_takes_a_shorter_way_to_the_same_input(resize):
    levels, ours = PICTURES[3][..., 0], recipe(resize, "letterbox:114")
    as_colours = ours.as_is(np.dstack([255 - levels] * 3))
    np.testing.assert_allclose(ours.tensor(levels, get_palette("black_hot")), as_colours, atol=1e-3)


@pytest.mark.parametrize("fit", ["crop:256", "pad"])
def test_a_sliver_takes_no_more_memory_than_it_has_pixels(fit):
    placement = recipe(fit=fit, size=(224, 224)).placement((8, 16_384))
    assert max(np.prod(placement.taken.size), np.prod(placement.resized)) <= 8 * 16_384


@pytest.mark.parametrize("fit", ["stretch", "crop:64", "crop:64x80", "trim", "letterbox", "pad"])
@pytest.mark.parametrize(("shape", "spot"), [((200, 80), (85, 28)), ((90, 160), (58, 96))])
def test_attention_lies_where_the_network_looked(fit, shape, spot):
    picture, ours = np.zeros((*shape, 3), np.uint8), recipe(fit=fit)
    cv2.circle(picture, spot[::-1], 8, (255,) * 3, -1)
    seen = ours.as_is(picture)[0].astype(np.float32) / 255
    attended = np.argwhere(enlarged(over_the_frame(seen, ours, shape), shape) > 0.5)
    np.testing.assert_allclose(attended.mean(axis=0), spot, atol=1.5)


def test_what_was_cropped_away_has_no_attention():
    placed = over_the_frame(np.ones((7, 7), np.float32), recipe(fit="crop:48"), (200, 100))
    assert placed[14:42].all()
    assert not placed[:14].any()
    assert not placed[42:].any()


@pytest.mark.parametrize(
    "text", ["stretch", "trim", "crop:256", "crop:256x300,opencv", "letterbox:114", "pad"]
)
def test_a_fit_is_shown_as_it_is_typed(text):
    assert str(Fit.parse(f" {text.upper()}")) == text


@pytest.mark.parametrize("text", ["", "crop", "crop:0", "crop:99999", "stretch:2", "letterbox:256", "pad,up"])
def test_a_bad_fit_is_refused(text):
    with pytest.raises(PaletteAuditError, match="crop:SIDE"):
        Fit.parse(text)


def test_a_filter_without_its_library_is_not_guessed():
    with pytest.raises(PaletteAuditError, match="pillow-bilinear, opencv-bilinear, tensorflow-bilinear"):
        get_filter("bilinear")
