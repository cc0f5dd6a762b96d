"""The measures of an image's condition, on frames that SciPy and Pillow degraded."""

import numpy as np
import pytest
from cameras import defocused, noisy, sensor

from palette_audit.thermal.profile.condition import Resolution, Specimen
from palette_audit.thermal.profile.detail import Detail
from palette_audit.thermal.recipe import Scaling

USUAL = Resolution.of([np.zeros((120, 160), np.uint8)] * 3)


def measured(celsius, background=None):
    scaling = Scaling(background=background)
    return USUAL.measure(Specimen(*scaling.apply(celsius)), scaling.masked)


def test_each_severity_grows_with_its_own_fault(unseen):
    celsius, rng = unseen[0].celsius, np.random.default_rng(0)
    for name, frames in {
        "graininess": [noisy(celsius, kelvin, rng) for kelvin in (0, 0.05, 0.1, 0.3)],
        "softness": [defocused(celsius, sigma) for sigma in (0.1, 3, 6, 10)],
        "coarseness": [sensor(celsius, factor) for factor in (2, 1, 0.5, 0.25)],
    }.items():
        assert (np.diff([measured(each).severities[name] for each in frames]) > 0).all(), name


def test_a_frame_of_the_usual_size_is_left_alone(unseen):
    levels = Scaling().levels(sensor(unseen[0].celsius, 1.05))
    assert USUAL.mended(levels, masked=False) is levels


@pytest.mark.parametrize(("factor", "resized"), [(3, 1), (0.5, -1)])
def test_another_sensor_is_brought_to_the_usual_size(unseen, factor, resized):
    found, clean = measured(sensor(unseen[0].celsius, factor)), measured(unseen[0].celsius)
    assert (found.resized, found.levels.shape) == (resized, (120, 160))
    assert np.abs(found.levels.astype(int) - clean.levels).mean() < 3


def test_resizing_keeps_the_background_out_of_the_outline(unseen):
    subject = unseen[0].celsius > 28
    found = USUAL.mended(np.uint8(200) * subject.repeat(3, axis=0).repeat(3, axis=1), masked=True)
    assert np.array_equal(found, 200 * subject)


def test_the_outline_of_a_mask_is_no_detail(unseen):
    detail = Detail.of(np.uint8(200) * (unseen[0].celsius > 28), masked=True)
    assert np.exp(detail.octaves).max() < 0.1


@pytest.mark.parametrize("levels", [np.zeros((8, 8), np.uint8), np.eye(8, 300, dtype=np.uint8)])
def test_next_to_no_subject_still_gives_numbers(levels):
    assert np.isfinite(USUAL.measure(Specimen(levels), masked=True).vector).all()


def test_the_measures_are_those_that_stored_calibrations_were_fitted_to():
    rows, columns = np.indices((120, 160))
    levels = (rows + columns // 2 + (rows * columns) % 7).astype(np.uint8)
    size_and_wear = [0, 0, 0, 0, -0.288, 0, 0, 0, 0, 0, 0, 0]
    detail = [3.732, 1.608, 1.804, 2.362, 1.152, 1.179, 1.884, -0.016, 0.543, 1.545, -2.078, 0.453, 2.326]
    assert USUAL.measure(Specimen(levels), masked=False).vector == pytest.approx(
        size_and_wear + detail, abs=2e-3
    )
