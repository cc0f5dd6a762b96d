import numpy as np
import pytest

from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.repair import overlay
from palette_audit.thermal.repair.cutout import Cutout
from palette_audit.thermal.repair.invert import STRAY, invert

IRONBOW = get_palette("ironbow")
LINE, BLOCK = np.s_[10:30, 20], np.s_[34:44, 40:56]


def drawn(*marks):
    """A cool, smooth scene of 48×64 in Ironbow, with each (where, colour) drawn on it."""
    rgb = IRONBOW.colours[np.tile(np.arange(60, 124), (48, 1))]
    for where, colour in marks:
        rgb[where] = colour
    levels, misfit = invert(rgb, IRONBOW)
    return rgb, levels, misfit > STRAY


def marks_of(*marks):
    rgb, levels, stray = drawn(*marks)
    return overlay.Marks.of(rgb, levels), stray


def mask(*places):
    found = np.zeros((48, 64), bool)
    for place in places:
        found[place] = True
    return found


def test_a_thin_stroke_has_relief_and_a_wide_block_has_none():
    marks, _ = marks_of((LINE, 255), (BLOCK, 255))
    assert marks.relief[LINE].min() > 150
    assert marks.relief[BLOCK].max() == 0


def test_a_white_stroke_is_ink_and_a_white_hot_object_is_not():
    assert np.array_equal(overlay.find_ink(*marks_of((LINE, 255), (BLOCK, 255)), None), mask(LINE))


@pytest.mark.parametrize(("background", "is_ink"), [(0, False), (255, True)])
def test_black_on_a_subject_is_ink_unless_the_background_is_black(background, is_ink):
    cutout = Cutout(np.full(3, background, np.uint8), ~mask(), crisp=True)
    marks, stray = marks_of((np.s_[:], IRONBOW.colours[200]), (LINE, 0))
    assert overlay.find_ink(marks, stray, cutout).any() == is_ink


def test_a_patch_is_wider_than_a_mixture_along_an_edge():
    assert np.array_equal(overlay.find_patches(mask(LINE, BLOCK)), mask(BLOCK))


def test_a_few_pixels_are_no_evidence():
    assert overlay.is_evidence(mask(LINE), mask())
    assert overlay.is_evidence(mask(), mask(BLOCK))
    assert not overlay.is_evidence(mask(np.s_[0, :5]), mask(np.s_[:4, :4]))


def test_thin_ink_that_is_mixed_with_the_scene_is_pale_or_faint():
    marks, stray = marks_of((LINE, (225, 190, 200)))
    assert np.array_equal(overlay.find_pale_ink(marks), mask(LINE))
    assert np.array_equal(overlay.find_faint_marks(marks, stray), mask(LINE))


def test_faint_marks_count_only_beside_sure_ones():
    beside, far = np.s_[10:30, 21], np.s_[10:30, 50]
    found = overlay.with_surroundings(mask(LINE), mask(beside, far), marks_of()[0])
    assert np.array_equal(found, mask(LINE, beside))


def test_a_black_rectangle_is_a_box_if_it_holds_ink():
    ink = mask(np.s_[37:41, 45])
    assert np.array_equal(overlay.find_boxes(mask(BLOCK) & ~ink, ink), mask(BLOCK))
    assert not overlay.find_boxes(mask(BLOCK), mask()).any()


def test_a_logo_and_a_stroke_are_covered_and_a_clean_picture_has_no_overlay():
    found = overlay.find_overlays(*drawn((LINE, 255), (BLOCK, (0, 200, 0))), None)
    assert found[mask(LINE, BLOCK)].all()
    assert found.sum() < 2 * mask(LINE, BLOCK).sum()
    assert overlay.find_overlays(*drawn(), None) is None
