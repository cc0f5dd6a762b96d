"""Each step of learning, on made-up colours."""

import cv2
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from palette_audit.thermal.palettes.tables import Palette, get_palette, in_steps
from palette_audit.thermal.repair.clean import clean
from palette_audit.thermal.repair.learning import bar, curve, groups, paths, proof, spacing, swatch
from palette_audit.thermal.repair.learning.beads import Beads, touches
from palette_audit.thermal.repair.learning.hot_end import warmer_inside
from palette_audit.thermal.repair.learning.swatch import Swatch
from palette_audit.thermal.repair.terraces import sloped

PALETTE = get_palette("gnuplot")
ROWS, COLUMNS = np.mgrid[:160, :200]
RADIUS = np.hypot(ROWS - 80, COLUMNS - 100)
CONE = np.uint8(255 * (1 - RADIUS / 110).clip(0))


def swatch_of(levels=CONE, palette=PALETTE):
    return Swatch.of(palette.colours[levels], masked=False)


def true_levels(colours, palette=PALETTE):
    """Rising, whichever way they were traced."""
    levels = cdist(colours, palette.colours).argmin(axis=1)
    return levels if levels[0] < levels[-1] else levels[::-1]


def with_bar(colours, width=8):
    rgb = PALETTE.colours[CONE // 2 + 60]
    rgb[20:140, 180 : 180 + width] = colours[np.linspace(255, 0, 120).astype(int), None]
    return rgb


def test_a_flat_pixel_is_trusted_and_one_on_an_edge_is_not():
    trust = swatch_of(np.where(RADIUS < 40, 200, 30)).trust
    assert (trust[80, 100], trust[80, 140]) == (1, pytest.approx(0, abs=0.01))


def test_a_word_and_a_bar_are_no_part_of_the_scene():
    rgb = with_bar(get_palette("turbo").colours)
    rgb[5:12, 10:40:3] = 255
    assert swatch.lettering(rgb)[5:12, 10:38].all()
    assert swatch.strips(rgb)[30:130, 180:188].mean() > 0.6
    assert Swatch.of(rgb, masked=False).scene[20:, :170].all()


def beads_of(swatch):
    return Beads.of(swatch.cloud, [swatch.cloud])


def test_beads_touch_their_neighbours_on_the_palette_and_tell_steps_from_a_curve():
    beads = beads_of(swatch_of())
    levels = cdist(curve.unweighted(beads.points), PALETTE.colours).argmin(axis=1)
    assert np.abs(levels - levels[touches(beads, [swatch_of()]).argmax(axis=1)]).max() < 16
    assert not beads.are_steps
    assert beads_of(swatch_of(palette=in_steps(PALETTE, 10))).are_steps


def test_the_heaviest_path_passes_by_one_heavy_side_branch():
    strength = np.eye(8, k=1)
    strength[6, 7], strength[3, 7] = 0, 1
    path = paths.heaviest_path(strength + strength.T, np.array([100.0] * 7 + [500]))
    assert sorted(path) == list(range(7))


def test_a_curve_is_traced_from_end_to_end():
    levels = true_levels(curve.trace([swatch_of()]).colours)
    assert (levels[0] < 20, levels[-1] > 245, np.diff(levels).min() >= -1) == (True, True, True)


def test_a_room_and_a_body_are_joined_end_to_end_across_their_edge():
    room = 20 + np.abs(COLUMNS - 100) // 2  # Its middle levels touch the body.
    levels = true_levels(
        curve.trace([swatch_of(np.where(RADIUS < 60, 255 - 2 * RADIUS, room).astype(int))]).colours
    )
    assert (levels[0] < 28, levels[-1] > 245) == (True, True)
    assert np.diff(levels[(levels < 70) | (levels > 135)]).min() >= -2


def test_a_range_that_clips_the_room_makes_no_steps():
    large = cv2.resize(RADIUS.astype(np.float32), (440, 330))
    levels = np.where(large < 12, 255 - 12 * large, 0).clip(0, 255).astype(int)
    assert not beads_of(swatch_of(levels)).are_steps


def test_a_room_is_joined_by_the_end_that_only_some_pictures_show():
    """Its coldest part touches the body, as a warm part usually does. Each picture has the whole span."""
    rooms = ((RADIUS - 60).clip(0) * reach / (RADIUS.max() - 60) for reach in (20, 30, 40, 50, 60, 70))
    scenes = [np.where(RADIUS < 60, 255 - 2 * RADIUS, room).astype(int) for room in rooms]
    levels = true_levels(curve.trace([swatch_of(each) for each in scenes]).colours)
    assert (levels[0] < 10, levels[-1] > 245) == (True, True)


def test_steps_that_lie_only_on_an_edge_are_put_back():
    steps = np.array([0, 20, 40, 100, 120.0])[:, None].repeat(3, axis=1)
    assert curve.with_unseen_steps(steps)[:, 0].tolist() == list(range(0, 121, 20))


def test_pictures_of_two_palettes_fall_into_two_groups():
    swatches = [
        swatch_of(CONE // n, palette) for palette in (PALETTE, get_palette("terrain")) for n in (1, 2)
    ]
    overlap = groups.overlaps([*swatches, swatch_of(CONE // 3)])
    assert groups.likely_groups(overlap, np.arange(5))[0].tolist() == [0, 1, 4]
    assert groups.likely_groups(overlap, np.array([2, 3]))[0].tolist() == [2, 3]


def test_a_proof_fails_for_other_colours_a_wrong_order_or_a_rough_scene():
    spliced = Palette.from_colours("spliced", np.roll(PALETTE.colours, 100, axis=0))
    noise = np.random.default_rng(0).integers(256, size=CONE.shape)
    assert proof.Proof.of(swatch_of(), PALETTE).holds
    assert not proof.Proof.of(swatch_of(), get_palette("terrain")).is_on_it
    for scene, palette in ((CONE, spliced), (np.uint8(noise // 16 + 100), PALETTE)):
        found = proof.Proof.of(swatch_of(scene), palette)
        assert (found.is_on_it, found.holds) == (True, False)


def test_a_thermogram_inset_in_a_grey_photograph_is_seen():
    rgb = get_palette("white_hot").colours[CONE]
    rgb[30:130, 40:160] = PALETTE.colours[CONE[30:130, 40:160]]
    assert proof.is_inset(Swatch.of(rgb, masked=False))
    assert not proof.is_inset(swatch_of(palette=get_palette("cubehelix")))


@pytest.mark.parametrize(("width", "way"), [(8, 1), (4, 1), (8, -1)])
def test_a_bar_gives_the_spacing_though_narrow_upside_down_or_drawn_on(width, way):
    bent = spacing.respaced(PALETTE, 255 * np.linspace(0, 1, 256) ** 0.7)
    pictures = [with_bar(PALETTE.colours, width)[::way].copy() for _ in range(3)]
    pictures[0][60:62] = 255
    legend = bar.read_legend(pictures, bent)
    assert legend.rises == (way == 1)
    levels = true_levels(bar.spaced_by(legend, bent.colours.astype(float)))
    assert (
        np.abs(levels - np.arange(256)).mean() < 4 < np.abs(true_levels(bent.colours) - np.arange(256)).mean()
    )


def test_a_more_saturated_bar_is_toned_like_the_scene():
    faded = PALETTE.colours * 0.7 + 40
    assert np.abs(bar.toned_like(faded, PALETTE.colours.astype(float)) - faded).max() < 3


def test_the_training_scenes_tone_gives_the_spacing():
    bent = spacing.respaced(PALETTE, 255 * np.linspace(0, 1, 256) ** 0.7)
    scenes = [np.uint8(255 * (CONE / 255) ** power) for power in (0.9, 1, 1.1)]
    tone = np.mean([np.quantile(scene, np.linspace(0, 1, 33)) for scene in scenes], axis=0)
    cleaned = [clean(PALETTE.colours[scene], bent, masked=False) for scene in scenes]
    found = spacing.respaced(bent, spacing.matched(cleaned, tone))
    assert np.abs(true_levels(found.colours) - np.arange(256))[30:230].mean() < 6


def test_a_body_is_warmer_inside_unless_its_palette_is_reversed():
    cleaned = clean(PALETTE.colours[CONE], PALETTE, masked=False)
    assert warmer_inside(cleaned) > 0.9 > -0.9 > warmer_inside(cleaned.reversed())


def test_terraces_become_a_slope_again():
    terraces = np.uint8(CONE // 32 * 32 + 16)
    errors = [np.abs(each - CONE.astype(int)).mean() for each in (sloped(terraces, 8, CONE >= 0), terraces)]
    assert errors[0] < 0.7 * errors[1]
