import numpy as np
import pytest

from palette_audit.thermal.repair.scalebar import find_scale_bar, likely_points, ramp_through, strip_through


def with_bar(low=0, high=255, width=6, ground=128):
    """A flat scene of 80×100, with a bar in rows 10 to 69 from column 80."""
    levels = np.full((80, 100), ground, np.uint8)
    levels[10:70, 80 : 80 + width] = np.linspace(high, low, 60)[:, None]
    return levels


def test_the_likely_points_lie_on_the_bar():
    points = list(likely_points(with_bar()))
    assert points
    assert all(10 <= row < 70 and 80 <= column < 86 for row, column in points)


def test_a_post_has_edges_but_no_slope():
    assert not list(likely_points(with_bar(low=250)))


@pytest.mark.parametrize("way", [1, -1])
def test_a_ramp_is_followed_to_both_ends_whichever_way_it_runs(way):
    assert ramp_through(with_bar()[::way, 82], 40) == slice(11, 69)  # A median takes one row off each end.


def test_a_ramp_stops_where_it_runs_into_a_background_of_its_own_end():
    assert ramp_through(with_bar(ground=0)[:, 82], 40).stop == 70


def test_half_of_a_palette_is_no_ramp():
    assert ramp_through(with_bar(low=60, high=190)[:, 82], 40) is None


def test_a_strip_is_narrow_and_has_two_sharp_sides():
    assert strip_through(with_bar()[10:70], 82) == slice(80, 86)
    assert strip_through(with_bar(width=2)[10:70], 81) is None
    assert strip_through(np.tile(with_bar()[10:70, 82:83], 100), 82) is None


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_an_upright_or_a_lying_bar_is_covered_with_little_to_spare(turn):
    covered = np.zeros_like(turn(with_bar()), bool)
    covered[find_scale_bar(turn(with_bar()))] = True
    assert turn(covered)[10:70, 80:86].all()
    assert covered.sum() < 2 * 60 * 6
