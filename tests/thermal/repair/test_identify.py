"""Pictures here are drawn by matplotlib and Pillow, not by the product."""

import numpy as np
import pytest
from PIL import Image
from scenes import (
    LACKING,
    as_a_site_sends,
    camera_frames,
    camera_rows,
    draw,
    enlarged,
    saved,
    tables,
    with_overlays,
)
from scipy.ndimage import gaussian_filter

from palette_audit import Site, identify, load_palette, read

KNOWN = sorted({name for name, _ in tables()})


def named(picture, **options):
    found = identify(picture, **options).palette
    return found and found.name


@pytest.fixture(scope="module")
def scene(unseen):
    return enlarged(unseen[2].celsius, 320)


@pytest.mark.parametrize("name", KNOWN)
def test_every_palette_is_named_through_overlays_resizing_and_jpeg(scene, name):
    assert named(draw(scene, name)) == name
    picture = with_overlays(draw(scene, name), name, np.random.default_rng(0)).resize((250, 190))
    assert named(saved(picture, 60)) == name


@pytest.mark.parametrize("name", KNOWN)
@pytest.mark.parametrize("start", [0, 0.25, 0.5])
def test_half_of_a_palette_is_named_or_among_the_candidates(scene, name, start):
    found = identify(as_a_site_sends(scene, name, np.random.default_rng(1), (start, start + 0.5)))
    assert name in found.candidates
    assert found.palette is None or found.palette.name == name


def test_a_stretch_that_two_palettes_share_names_neither(scene):
    yellow_to_red = np.stack(np.broadcast_arrays(255, np.interp(scene, (22, 35), (200, 40)), 0), axis=-1)
    found = identify(yellow_to_red.astype(np.uint8))
    assert found.palette is None
    assert {"hot", "jet"} <= set(found.candidates)


@pytest.mark.parametrize("name", LACKING)
def test_a_palette_that_we_lack_is_unknown_until_the_site_names_it(scene, name):
    picture = saved(draw(scene, name), 85)
    assert named(picture) is None
    assert named(picture, site=Site(load_palette(name))) == name


def test_the_sites_palette_is_still_checked(scene):
    assert named(draw(scene, "jet"), site=Site(load_palette("ironbow"))) == "jet"


@pytest.mark.parametrize("colourfulness", [12, 60])
def test_something_like_a_photograph_is_unknown(colourfulness):
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(200, 300, 4)), (6, 6, 0))
    noise /= noise.std()
    assert (
        named((128 + 40 * noise[..., :1] + colourfulness * noise[..., 1:]).clip(0, 255).astype("u1")) is None
    )


@pytest.mark.parametrize("colour", ["black", "white"])
def test_a_blank_picture_is_unknown(colour):
    assert named(Image.new("RGB", (64, 64), colour)) is None


def test_the_cameras_pictures_are_named_from_their_pixels(real_data):
    rows = [row for row in camera_rows() if row["palette"] or row["kind"] == "photo"]
    shown = {row["file"]: read(real_data / "cameras" / row["file"]).picture for row in rows}
    expected = {row["file"]: row["palette"] or None for row in rows if shown[row["file"]] is not None}
    assert len(expected) > 20
    assert {file: named(shown[file]) for file in expected} == expected


def test_the_databases_pictures_are_all_rainbow_hc(real_data):
    names = [named(path) for path in (real_data / "plantar/pictures").rglob("*.png")]
    assert names == ["flir_rainbow_hc"] * 334


def test_real_scenes_in_the_reference_tables_are_never_misnamed(real_data):
    frames, rng = camera_frames("report"), np.random.default_rng(0)
    pairs = [
        (name, named(as_a_site_sends(frames[rng.integers(len(frames))], table, rng)))
        for name, table in tables()
        for _ in range(4)
        if name.startswith(("flir", "ironbow", "inferno", "arctic"))
    ]
    assert all(found in (name, None) for name, found in pairs)
    assert np.mean([found == name for name, found in pairs]) > 0.95


def test_opencvs_rainbow_is_named_and_so_is_its_swap_of_red_and_blue(real_data):
    for name in ("opencv_rainbow", "opencv_rainbow_bgr"):
        assert named(real_data / "faults" / f"{name}.png") == name


@pytest.mark.parametrize("name", ["inferno", "ironbow", "opencv_rainbow", "turbo"])
def test_red_and_blue_swapped_is_noticed(scene, name):
    swapped = Image.fromarray(np.asarray(draw(scene, name))[..., ::-1])
    assert named(saved(swapped, 85)) == f"{name}_bgr"


@pytest.mark.parametrize(("name", "end"), [("ironbow", (0, 255, 0)), ("jet", (255, 255, 255))])
def test_a_palette_that_turns_off_a_known_one_does_not_get_its_name(scene, name, end):
    colours = load_palette(name).colours.copy()
    colours[215:] = np.linspace(colours[215], end, 41)
    assert named(saved(draw(scene, colours), 88)) is None


@pytest.mark.parametrize("name", ["hsv", "gist_rainbow"])
def test_the_sites_palette_wins_where_both_hold_the_colours(scene, name):
    picture = saved(draw(scene, "gist_rainbow", (scene.min() - 1, scene.max())), 90)
    assert named(picture, site=Site(load_palette(name))) == name


def test_a_nearly_grey_photograph_is_no_white_hot_but_evenly_tinted_video_is():
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(200, 300, 4)), (3, 3, 0))
    noise /= noise.std()
    grey = (128 + 40 * noise[..., :1]).clip(10, 245).astype("u1")
    assert named((grey + 2 * noise[..., 1:]).round().astype("u1")) is None
    assert named(grey + np.uint8([2, 0, 3])) == "white_hot"
