"""`--expect` finds what the owner has not said, and refuses what it cannot reproduce."""

import shlex

import cv2
import numpy as np
import pytest
import timm.data
import torch
from commands import assert_refused
from exports import run, run_without_torch
from owners import SIZE, Owner, stretched, write_pictures
from PIL import Image, ImageOps
from scenes import draw
from torchvision import transforms

import palette_audit as pa

pytestmark = pytest.mark.usefixtures("short_calibration")

IMAGENET = [transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]


def on_images(*steps):
    return lambda path: transforms.Compose(steps)(Image.open(path))


def channels_first(array):
    return torch.tensor(np.array(array), dtype=torch.float32).permute(2, 0, 1)


def letterboxed(path):
    image = cv2.imread(str(path))
    scale = SIZE[0] / max(image.shape)
    rows, columns = (int(side * scale) for side in image.shape[:2])
    top, left, canvas = (SIZE[0] - rows) // 2, (SIZE[1] - columns) // 2, np.full((*SIZE, 3), 114)
    canvas[top : top + rows, left : left + columns] = cv2.resize(
        image, (columns, rows), None, 0, 0, cv2.INTER_AREA
    )
    return channels_first(canvas[..., ::-1] / 255)


PIPELINES = {
    "pillow-bilinear --fit crop:56 --channels rgb --normalize imagenet": on_images(
        transforms.Resize(56), transforms.CenterCrop(SIZE), *IMAGENET
    ),
    "pillow-bicubic --fit crop:53 --channels rgb --normalize imagenet": on_images(
        timm.data.create_transform(48, interpolation="bicubic", crop_pct=0.9)
    ),
    "pillow-nearest --fit stretch --channels rgb --normalize -1:1": lambda path: (
        channels_first(Image.open(path).resize(SIZE, Image.Resampling.NEAREST)) / 127.5 - 1
    ),
    "opencv-bilinear --fit stretch --channels bgr --normalize 0:1": lambda path: (
        channels_first(cv2.resize(cv2.imread(str(path)), SIZE)) / 255
    ),
    "opencv-area --fit letterbox:114,down --channels rgb --normalize 0:1": letterboxed,
    "tensorflow-bilinear --fit stretch --channels rgb --normalize 0:255": lambda path: (
        torch.nn.functional.interpolate(channels_first(Image.open(path))[None], SIZE, mode="bilinear")[0]
    ),
}


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    return write_pictures(tmp_path_factory.mktemp("reference"), 24, seed=3)


@pytest.fixture(scope="module")
def held_out(tmp_path_factory):
    return write_pictures(tmp_path_factory.mktemp("held_out"), 8, seed=4)


@pytest.fixture
def owner(tmp_path, pictures):
    return Owner(tmp_path, pictures)


def assert_answers_as(owner, done, paths):
    assert done.returncode == 0, done.stderr
    model = pa.Model.load(done.stdout.strip())
    given = model.predict([model.metadata.recipe.as_is(pa.read(path).picture) for path in paths])
    np.testing.assert_allclose(
        [each.probability for each in given], [*map(owner.probability, paths)], atol=1e-4
    )
    return model


@pytest.mark.parametrize("options", PIPELINES)
def test_a_real_pipeline_is_found(options, tmp_path, pictures, held_out):
    owner = Owner(tmp_path, pictures, PIPELINES[options])
    done = owner.adopt("--expect", owner.expected())
    assert_answers_as(owner, done, held_out)
    assert f"Found --resize {options}." in done.stderr
    assert "Nothing was proved" not in done.stderr


def test_what_was_found_can_be_said_and_is_then_not_proved(tmp_path, pictures, held_out):
    options = next(each for each in PIPELINES if "letterbox" in each)
    owner = Owner(tmp_path, pictures, PIPELINES[options])
    done = owner.adopt("--resize", *shlex.split(options))
    assert_answers_as(owner, done, held_out)
    assert "Nothing was proved" in done.stderr


def test_no_filter_is_assumed(owner):
    assert_refused(owner.adopt("--channels", "rgb", "--normalize", "0:1"), "--resize", "--expect")
    assert_refused(owner.adopt("--expect", owner.expected(), "--fit", "crop:32"), "smaller than the input")


@pytest.mark.parametrize(("outputs", "command"), [(1, run_without_torch), (2, run)])
def test_the_order_of_the_classes_is_found(outputs, command, tmp_path, pictures, held_out):
    owner = Owner(tmp_path, pictures, outputs=outputs)
    said = ("--resize", "pillow-bilinear", "--classes", "inflamed,healthy")
    done = owner.adopt("--expect", owner.expected("{:.4f}".format), *said, command=command)
    assert assert_answers_as(owner, done, held_out).metadata.classes == ("healthy", "inflamed")
    assert "in the order healthy,inflamed" in done.stderr


def test_a_pipeline_that_we_lack_is_refused_with_the_nearest(tmp_path, pictures):
    sharper = on_images(lambda image: ImageOps.crop(image, (1, 0, 0, 0)), transforms.Resize(SIZE), *IMAGENET)
    owner = Owner(tmp_path, pictures, sharper)
    assert_refused(
        owner.adopt("--expect", owner.expected()), "nearest is --resize", "imagenet", "off by up to"
    )
    assert not (tmp_path / "ours.onnx").exists()


def test_another_models_values_are_refused(owner, pictures):
    theirs = Owner(owner.folder, pictures, seed=1).expected()
    assert_refused(owner.adopt("--expect", theirs, "--fit", "stretch"), "No pipeline")


def test_what_was_said_is_held_to_the_values(owner):
    said = ("--resize", "opencv-bilinear", "--channels", "rgb")
    assert_refused(owner.adopt("--expect", owner.expected(), *said), "nearest is --resize opencv-bilinear")


@pytest.mark.parametrize("wrong", range(0, 24, 8))
def test_every_listed_file_counts(owner, wrong):
    lines = (file := owner.expected(listed=24)).read_text().splitlines()
    path, probability = lines[1 + wrong].split(",")
    lines[1 + wrong] = f"{path},{abs(float(probability) - 0.002):.6f}"
    file.write_text("\n".join(lines))
    assert_refused(owner.adopt("--expect", file, "--resize", "pillow-bilinear", "--fit", "stretch"), "0.002")


def test_pictures_of_the_inputs_size_cannot_tell_the_filter(tmp_path):
    paths = write_pictures(tmp_path / "small", 12, 3, lambda celsius: draw(celsius[:48, :48], "inferno"))
    owner = Owner(tmp_path, paths, stretched)
    assert "cannot tell --resize or --fit" in owner.adopt("--expect", owner.expected()).stderr


def test_the_values_as_a_spreadsheet_saves_them(owner, held_out):
    text = (file := owner.expected("{:.5E}".format)).read_text().upper()
    text = text.replace(",", ";").replace("/", "\\").replace(".", ",").replace(",PNG", ".PNG")
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert_answers_as(owner, owner.adopt("--expect", file, "--resize", "pillow-bilinear"), held_out)


def test_values_that_prove_nothing_are_refused(owner):
    for file, words in (
        (lambda: owner.expected(listed=9), "at least 10"),
        (lambda: owner.expected(lambda p: round(p)), "all their digits"),
        (lambda: owner.expected("{:.1%}".format), "not a probability"),
        (lambda: owner.expected(lambda p: "nan"), "not a probability"),
    ):
        assert_refused(owner.adopt("--expect", file()), words)
    text = (file := owner.expected()).read_text()
    for changed, words in (
        (text.replace("probability", "score"), "path and probability"),
        (text + "gone.png,0.5", "gone.png"),
        (text + text.splitlines()[1].split(",")[0] + ",0.123", "again"),
    ):
        file.write_text(changed)
        assert_refused(owner.adopt("--expect", file), words)
