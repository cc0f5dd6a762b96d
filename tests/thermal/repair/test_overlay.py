import numpy as np
import pytest

from palette_audit import read
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.repair import overlay
from palette_audit.thermal.repair.clean import clean
from palette_audit.thermal.repair.cutout import Cutout
from palette_audit.thermal.repair.invert import STRAY, invert

IRONBOW, GREY = get_palette("ironbow"), get_palette("white_hot")
LINE, BLOCK = np.s_[10:30, 20], np.s_[34:44, 40:56]
WORD = np.s_[5:12, 31:52:3]


def marks_of(*drawn, palette=IRONBOW):
    """A cool, smooth scene of 48×64, with each (where, colour) drawn on it. And its stray pixels."""
    rgb = palette.colours[np.tile(np.arange(60, 124), (48, 1))]
    for where, colour in drawn:
        rgb[where] = colour
    levels, misfit = invert(rgb, palette)
    return overlay.Marks(rgb, levels, misfit), misfit > STRAY


def mask(*places):
    found = np.zeros((48, 64), bool)
    for place in places:
        found[place] = True
    return found


def test_a_thin_stroke_stands_out_and_a_wide_block_does_not():
    marks, _ = marks_of((LINE, 255), (BLOCK, 255))
    assert marks.whiteness[LINE].min() > 150
    assert marks.whiteness[BLOCK].max() == 0


def test_in_grey_a_word_is_evidence_and_a_mast_is_not():
    assert np.array_equal(overlay.find_words(marks_of((WORD, 255), palette=GREY)[0], None), mask(WORD))
    assert overlay.find_overlays(*marks_of((LINE, 255), palette=GREY), None) is None


def test_a_logo_is_foreign_and_a_mixture_along_an_edge_is_not():
    assert overlay.find_foreign(*marks_of((BLOCK, (0, 200, 0))), None)[36:42, 42:54].all()
    hot, blend = IRONBOW.colours[240], IRONBOW.colours[[90, 240]].mean(axis=0)
    marks, stray = marks_of((np.s_[:, 30:], hot), (np.s_[:, 29:31], blend))
    assert stray.any()
    assert not overlay.find_foreign(marks, stray, None).any()


def test_a_few_pixels_are_no_evidence():
    assert overlay.is_evidence(mask(LINE))
    assert not overlay.is_evidence(mask(np.s_[0, :5]))


def test_a_white_stroke_is_ink_and_pale_spectacles_are_not():
    marks, stray = marks_of((LINE, 255), (np.s_[20, 30:60], 190), palette=GREY)
    assert np.array_equal(overlay.find_bold_ink(marks, stray, None), mask(LINE))


@pytest.mark.parametrize(("background", "is_ink"), [(0, False), (255, True)])
def test_black_on_a_subject_is_ink_unless_the_background_is_black(background, is_ink):
    cutout = Cutout(np.full(3, background, np.uint8), ~mask(), crisp=True)
    marks, stray = marks_of((np.s_[:], IRONBOW.colours[200]), (LINE, 0))
    assert overlay.find_bold_ink(marks, stray, cutout).any() == is_ink


def test_a_red_marker_is_found_though_the_palette_comes_near_its_colour():
    lava = get_palette("flir_lava")
    marks, _ = marks_of((np.s_[:], lava.colours[235]), (LINE, (255, 0, 0)), palette=lava)
    assert np.array_equal(overlay.find_markers(marks), mask(LINE))


def test_faint_marks_count_only_beside_sure_ones():
    beside, far = np.s_[10:30, 21], np.s_[10:30, 50]
    marks, stray = marks_of((beside, (225, 190, 200)), (far, (225, 190, 200)))
    found = overlay.with_surroundings(mask(LINE), overlay.find_faint_marks(marks, stray), marks)
    assert np.array_equal(found, mask(LINE, beside))


def test_a_see_through_box_is_found_behind_its_word():
    box, marks = np.s_[2:15, 28:54], marks_of()[0]
    tinted = marks_of((box, marks.rgb[box] * 0.7 + 38), (WORD, 255))[0]
    assert np.array_equal(overlay.find_tints(tinted, mask(WORD)), mask(box))


def test_a_black_rectangle_is_a_box_if_it_holds_ink():
    ink = mask(np.s_[37:41, 45])
    assert np.array_equal(overlay.find_boxes(mask(BLOCK) & ~ink, ink), mask(BLOCK))
    assert not overlay.find_boxes(mask(BLOCK), mask()).any()


def test_a_logo_and_a_stroke_are_covered_and_a_clean_picture_has_no_overlay():
    found = overlay.find_overlays(*marks_of((LINE, 255), (BLOCK, (0, 200, 0))), None)
    assert found[mask(LINE, BLOCK)].all()
    assert found.sum() < 2 * mask(LINE, BLOCK).sum()
    assert overlay.find_overlays(*marks_of(), None) is None


def test_a_harbour_of_masts_and_railings_is_left_as_it_is(real_data):
    cleaned = [clean(read(file).picture, GREY, False) for file in (real_data / "wild/grey_harbour").iterdir()]
    assert [(each.overlaid, each.hidden < 0.001) for each in cleaned] == [(False, True)] * 10


def test_spot_markers_and_digits_on_real_feet_are_gone(real_data):
    for file in (real_data / "wild/unit_feet").iterdir():
        rgb = read(file).picture
        markers = np.isin(rgb, (0, 255)).all(axis=2) & (rgb.sum(axis=2) == 255)
        hidden = clean(rgb, get_palette("flir_lava"), masked=False).overlays
        assert markers.sum() > 50
        assert hidden[markers].mean() > 0.98
        assert hidden[(rgb == 255).all(axis=2)].mean() > 0.98
        assert hidden.mean() < 0.2
