"""The simulated cameras, against SciPy and Pillow."""

import numpy as np
import pytest
from cameras import defocused, sensor

from palette_audit.thermal.conditions import CONDITIONS
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.recipe import Scaling
from palette_audit.thermal.sensor import Sensor


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def masked(unseen):
    return np.where(unseen[0].celsius > 28, unseen[0].celsius, np.float32(np.nan))


def test_a_coarser_sensor_averages_and_a_lens_blurs(unseen, rng):
    celsius = unseen[0].celsius
    assert Sensor(side=0.25).record(celsius, rng) == pytest.approx(sensor(celsius, 0.25), abs=1e-3)
    assert Sensor(defocus=2).record(celsius, rng) == pytest.approx(defocused(celsius, 2), abs=0.3)


def test_noise_is_a_share_of_the_frames_span(unseen, rng):
    celsius = unseen[0].celsius
    assert np.std(Sensor(noise=0.02).record(celsius, rng) - celsius) == pytest.approx(
        0.02 * np.ptp(celsius), 0.03
    )


def test_a_lens_leaves_the_sensors_own_noise(rng):
    flat = rng.normal(30, 0.08, (120, 160)).astype(np.float32)
    assert Sensor(defocus=3).record(flat, rng).std() < 0.01
    assert Sensor(defocus=3, keeps_grain=True).record(flat, rng).std() == pytest.approx(0.08, 0.1)


@pytest.mark.parametrize("each", [Sensor(side=0.3), Sensor(side=2), Sensor(defocus=3)])
def test_a_masked_background_stays_out_of_the_subject(masked, rng, each):
    recorded = each.record(masked, rng)
    assert np.isnan(recorded).mean() == pytest.approx(np.isnan(masked).mean(), abs=0.02)
    assert np.nanmin(recorded) > 27.5


@pytest.mark.parametrize("condition", CONDITIONS, ids=lambda condition: condition.name)
def test_each_condition_changes_the_frame_and_follows_its_seed(masked, condition):
    def captured(seed):
        rng = np.random.default_rng(seed)
        camera = condition.camera(masked.shape, get_palette("ironbow"), rng)
        return camera.capture(masked, Scaling(background=0), rng)

    assert (captured(1).dtype == np.uint8) == bool(condition.saved)
    assert np.array_equal(captured(1), captured(1), equal_nan=True)
    assert not np.array_equal(captured(1), masked, equal_nan=True)
