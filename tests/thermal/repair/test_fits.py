"""The steps by which a palette is named."""

import numpy as np
import pytest

from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.repair.identify import Fit, Sample, contenders, fits, grid_points

JET, HOT, GREY = map(get_palette, ("jet", "hot", "white_hot"))
RAMP = np.tile(np.arange(256), (12, 1))


def test_contrast_is_high_only_beside_an_edge():
    _, contrast = grid_points(GREY.colours[np.where(RAMP < 128, 50, 150)], RAMP.size)
    assert contrast.max() == 100
    assert np.flatnonzero(contrast[0]).tolist() == [124, 125, 126, 127]


def test_a_sample_leaves_out_black_and_white():
    assert not Sample.of(GREY.colours[np.where(RAMP < 128, 0, 255)]).cells.size


def test_a_flat_wall_does_not_outweigh_the_rest():
    assert Sample.of(JET.colours[RAMP.clip(128)]).weights.max() < 0.05


def test_a_fit_tells_how_near_the_colours_are_and_how_much_of_the_palette_they_cover():
    own, other = fits(Sample.of(JET.colours[RAMP // 2]), (JET, HOT))
    assert (own.strays, own.coverage) == (0, pytest.approx(0.5, abs=0.04))
    assert own.explains_it
    assert other.strays > 0.9
    assert not other.explains_it


def test_a_whole_colour_palette_may_be_inset_and_a_grey_one_may_not():
    assert Fit(JET, loss=3, strays=0.5, coverage=0.9).is_inset
    assert not Fit(GREY, loss=3, strays=0.5, coverage=0.9).is_inset


@pytest.mark.parametrize(("coverage", "tied"), [(0.9, ["jet"]), (0.1, ["jet", "hot"])])
def test_a_short_stretch_must_win_by_more(coverage, tied):
    found = contenders([Fit(HOT, 0.5, 0, coverage), Fit(JET, 0.3, 0, coverage)], ())
    assert [fit.palette.name for fit in found] == tied
