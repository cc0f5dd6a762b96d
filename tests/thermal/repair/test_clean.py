from dataclasses import replace

import numpy as np
import pytest
from cameras import in_a_room
from scenes import draw, feet, saved

from palette_audit import read
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.repair import clean as steps
from palette_audit.thermal.repair.clean import Pixels, clean
from palette_audit.thermal.repair.cutout import Cutout
from palette_audit.thermal.repair.span import is_clipped, over_all_levels, spans_its_palette

JET = get_palette("jet")
ROWS, COLUMNS = np.mgrid[:40, :64]
RAMP = np.rint(COLUMNS * 255 / 63).astype(np.uint8)
SUBJECT = (ROWS >= 8) & (ROWS < 32) & (COLUMNS >= 8) & (COLUMNS < 40)
ALL_SURE = Pixels(SUBJECT, SUBJECT, SUBJECT & False)
CUTOUT = Cutout(np.zeros(3, np.uint8), SUBJECT, crisp=False)


def at(where, value=True, dtype=bool):
    array = np.zeros(RAMP.shape, dtype)
    array[where] = value
    return array


def test_a_huge_picture_is_thinned():
    assert steps.thinned(np.zeros((4, 4096, 3), np.uint8)).shape == (2, 2048, 3)


def test_a_foreign_colour_is_a_hole_only_on_the_subject():
    pixels = steps.on_the_palette(at(np.s_[:, 20], 90, np.uint8), CUTOUT)
    assert np.array_equal(pixels.holes, at(np.s_[8:32, 20]))
    assert np.array_equal(pixels.sure, SUBJECT & ~pixels.holes)


@pytest.mark.parametrize(
    ("where", "off", "exact"), [(np.s_[:], 4, True), (np.s_[9, 9], 9, True), (9, 9, False)]
)
def test_a_picture_is_exact_up_to_rounding_and_a_few_pixels(where, off, exact):
    assert steps.is_exact(at(where, off, np.uint8), ALL_SURE) == exact


def test_the_outline_runs_on_under_an_overlay_and_letters_beside_it_are_no_subject():
    label, speck = at(np.s_[16:22, 34:56]), at(np.s_[24, 50])
    seen = SUBJECT | label | speck
    pixels = steps.outline_under(label, Pixels(seen, seen, seen & False))
    assert pixels.subject[SUBJECT].all()
    assert not pixels.subject[:, 42:].any()


def test_a_blurred_rim_is_not_sure_and_is_filled_where_it_is_off_the_palette():
    pixels = steps.without_rim(at(np.s_[:, 20], 30, np.uint8), ALL_SURE, CUTOUT)
    assert np.array_equal(pixels.sure, at(np.s_[9:31, 9:39]))
    assert np.array_equal(pixels.holes, at(np.s_[[8, 31], 20]))


def test_a_leap_is_noise_only_if_it_is_off_the_palette():
    levels = at(np.s_[20, [12, 30]], 200, np.uint8)
    pixels = steps.without_leaps(levels, at(np.s_[20, 12], 15, np.uint8), ALL_SURE)
    assert np.array_equal(pixels.holes, at(np.s_[20, 12]))


def test_a_hole_is_filled_from_the_subject_and_not_from_the_background():
    hole = at(np.s_[8:12, 8:12])
    assert np.array_equal(steps.filled(np.uint8(90) * (SUBJECT & ~hole), hole, SUBJECT), 90 * SUBJECT)


def test_the_ends_leave_out_a_spare_share():
    counts = np.bincount([3, *[100] * 500, *[150] * 500, 250], minlength=256)
    assert (steps.ends(counts, 0), steps.ends(counts, 0.002)) == ((3, 250), (100, 150))


def test_the_misfit_is_how_far_the_colours_are_from_the_palette():
    grey = get_palette("white_hot")
    tinted = grey.colours[RAMP // 2 + 60] + np.uint8([0, 0, 12])
    assert clean(grey.colours[RAMP], grey, masked=False).misfit == 0
    assert clean(tinted, grey, masked=False).misfit == pytest.approx(10, abs=2)


def test_half_of_a_palette_is_spread_over_all_the_levels():
    whole, half = (clean(JET.colours[levels], JET, masked=False) for levels in (RAMP, RAMP // 2 + 40))
    assert (spans_its_palette(whole), spans_its_palette(half)) == (True, False)
    assert np.abs(over_all_levels(half, masked=False) - RAMP.astype(int)).max() <= 3


def test_a_lossy_picture_may_fall_further_short_of_the_ends():
    cleaned = clean(JET.colours[RAMP.clip(20, 244)], JET, masked=False)
    assert (spans_its_palette(cleaned), spans_its_palette(replace(cleaned, exact=False))) == (False, True)


def test_a_subject_is_clipped_if_much_of_it_is_at_the_hot_end():
    assert not is_clipped(clean(JET.colours[RAMP], JET, masked=False))
    assert is_clipped(clean(JET.colours[np.where(at(np.s_[10:30, 50:60]), 255, RAMP)], JET, masked=False))


@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize(("quality", "exact"), [(None, True), (95, False)])
def test_a_cold_room_in_the_reference_ironbow_is_exact_unless_it_is_compressed(quality, exact):
    celsius = in_a_room(feet("tune")[0]["celsius"], np.random.default_rng(1))
    picture = read(saved(draw(celsius, "ironbow"), quality)).picture
    assert steps.clean(picture, get_palette("ironbow"), masked=False).exact == exact
