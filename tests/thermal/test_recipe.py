import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import colormaps
from matplotlib.colors import Normalize
from PIL import Image

from palette_audit.support.errors import PaletteAuditError
from palette_audit.support.parallel import usable_cores
from palette_audit.thermal.background import common_background, find_background
from palette_audit.thermal.palettes.tables import built_in, get_palette
from palette_audit.thermal.recipe import Recipe, Scaling, paint, parse_range
from palette_audit.thermal.repair.invert import flat_levels, invert


def frame(seed=0, background=None):
    celsius = np.random.default_rng(seed).uniform(24, 35, (30, 40)).astype(np.float32)
    if background is not None:
        celsius[:, :12] = background
    return celsius


@pytest.mark.parametrize("span", [None, (26.0, 33.0)])
@pytest.mark.parametrize(("name", "theirs"), [("inferno", "inferno"), ("white_hot", "gray")])
def test_the_input_is_what_matplotlib_paints_and_pillow_resizes(name, theirs, span):
    celsius, recipe = frame(), Recipe(palette=get_palette(name), scaling=Scaling(range=span))
    painted = colormaps[theirs](Normalize(*span or ())(celsius), bytes=True)[..., :3]
    expected = np.asarray(Image.fromarray(painted).resize((224, 224), Image.Resampling.BILINEAR))
    ours = recipe.tensor(recipe.scaling.levels(celsius)).transpose(1, 2, 0)
    # matplotlib truncates its grey to bytes, so some of its levels are one too dark.
    assert np.abs(ours.astype(int) - expected).max() <= (name == "white_hot")


@pytest.mark.parametrize("value", [0.0, -999.0, np.nan])
def test_a_masked_background_is_found_and_does_not_set_the_scale(value):
    celsius = frame(background=value)
    np.testing.assert_equal(find_background(celsius), value)
    levels = Scaling(background=value).levels(celsius)
    assert not levels[:, :12].any()
    assert (levels[:, 12:].min(), levels[:, 12:].max()) == (1, 255)


def test_a_site_may_mask_with_another_value():
    scaling = Scaling(background=0.0)
    assert np.array_equal(scaling.levels(frame(background=-40)), scaling.levels(frame(background=0)))


def test_a_room_is_no_mask(unseen):
    assert {find_background(phantom.celsius) for phantom in unseen} == {None}


def test_a_half_masked_set_asks_for_the_background():
    assert common_background([0.0] * 20 + [None]) == 0.0
    with pytest.raises(PaletteAuditError, match="--background"):
        common_background([0.0, None] * 10)


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([None, 0.0]))
def test_scaling_is_idempotent(seed, background):
    scaling = Scaling(background=background)
    levels = scaling.levels(frame(seed, background))
    assert np.array_equal(scaling.levels(levels.astype(np.float32)), levels)


@pytest.mark.parametrize("palette", built_in(), ids=lambda palette: palette.name)
def test_inversion_undoes_painting(palette):
    levels = np.arange(256, dtype=np.uint8).reshape(16, 16)
    found, misfit = invert(paint(levels, palette), palette)
    assert not misfit.any()
    assert np.array_equal(paint(found, palette), paint(levels, palette))
    # hsv ends where it begins, and FLIR's Rainbow is banded.
    errors = np.abs(found.astype(int) - levels).ravel()[~flat_levels(palette)]
    assert np.median(errors) == 0


def test_only_a_long_flat_stretch_counts_as_lost():
    assert flat_levels(get_palette("arctic")).sum() >= 25
    assert not flat_levels(get_palette("ironbow")).any()


def test_a_range_is_read_as_typed():
    assert parse_range("20,5:36") == (20.5, 36)
    assert parse_range("-10:5") == (-10, 5)


@pytest.mark.parametrize("text", ["36:20", "20", "a:b", "nan:1", "1:1", "1:2:3"])
def test_a_bad_range_is_refused(text):
    with pytest.raises(PaletteAuditError, match="LO:HI"):
        parse_range(text)


def test_a_containers_quota_limits_the_cores(tmp_path):
    everything = usable_cores(tmp_path)
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert usable_cores(tmp_path) == everything
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    assert usable_cores(tmp_path) == 1
