import cv2
import numpy as np

from palette_audit.thermal.repair import cutout

WHITE = np.uint8([255, 255, 255])
ROWS, COLUMNS = np.mgrid[:60, :80]
RADIUS = np.hypot(ROWS - 30, COLUMNS - 40)
DISC = RADIUS < 22
RECTANGLE = (ROWS >= 10) & (ROWS < 50) & (COLUMNS >= 12) & (COLUMNS < 70)


def on_white(shape):
    return np.where(shape[..., None], np.stack([COLUMNS + 100, ROWS, 0 * ROWS], axis=-1), 255).astype(
        np.uint8
    )


def test_the_border_has_a_commonest_colour_and_its_share():
    colour, share = cutout.border_colour(on_white(COLUMNS < 40))
    assert (colour.tolist(), share) == ([255, 255, 255], 0.5)


def test_a_rectangle_is_found_and_a_disc_or_a_label_is_not():
    assert cutout.rough_rectangle(on_white(RECTANGLE), WHITE) == (slice(9, 51), slice(11, 71))
    assert cutout.rough_rectangle(on_white(DISC), WHITE) is None
    assert cutout.rough_rectangle(on_white(RECTANGLE & (COLUMNS < 24)), WHITE) is None


def test_the_exact_rectangle_leaves_out_an_echo_of_its_edge():
    distance = np.uint8(200) * RECTANGLE
    distance[9, 12:70] = 20
    assert cutout.exact_rectangle(distance) == (slice(10, 50), slice(12, 70))


def test_margins_are_cropped_and_a_picture_without_any_is_left_alone():
    picture = on_white(RECTANGLE)
    scene, box = cutout.without_margins(picture)
    assert box == np.s_[10:50, 12:70]
    assert np.array_equal(scene, picture[10:50, 12:70])
    assert cutout.without_margins(scene)[0] is scene


def test_only_an_exactly_flat_background_is_a_mask():
    room = (
        on_white(DISC)
        - np.random.default_rng(0).integers(4, size=(60, 80, 3), dtype=np.uint8) * ~DISC[..., None]
    )
    assert cutout.is_cut_out(on_white(DISC))
    assert not cutout.is_cut_out(room)


def test_a_blurred_outline_is_not_crisp_and_lies_at_half_its_height():
    distance = np.uint8(200) * DISC
    blurred = cv2.GaussianBlur(distance, (0, 0), 1)
    assert cutout.is_crisp(distance)
    assert not cutout.is_crisp(blurred)
    assert (cutout.blurred_subject(blurred) != DISC).sum() < 12


def test_a_hole_with_a_steep_edge_stays_and_one_with_a_gentle_edge_is_skin():
    ring = DISC & (RADIUS > 5)
    steep, gentle = np.uint8(200) * ring, np.uint8(np.ceil(RADIUS - 5).clip(0) * 8) * ring
    assert np.array_equal(cutout.without_false_holes(ring, steep), ring)
    assert np.array_equal(cutout.without_false_holes(ring, gentle), DISC)


def test_a_subject_is_cut_out_of_its_background():
    found = cutout.cut_out(on_white(DISC))
    assert found.crisp
    assert np.array_equal(found.subject, DISC)
    assert cutout.cut_out(on_white(RADIUS < 99)) is None
