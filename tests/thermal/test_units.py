import numpy as np
import pytest
from flir_files import scene
from scipy.constants import convert_temperature

from palette_audit.support.errors import PaletteAuditError, UnreadableError
from palette_audit.thermal.units import parse_unit, to_celsius

SCENE = scene()
KELVIN = convert_temperature(SCENE, "C", "K")


@pytest.mark.parametrize(
    ("names", "values"),
    [
        (["C", "°c", "Celsius", "℃"], SCENE),
        (["F", "degF", "° F", "fahrenheit"], convert_temperature(SCENE, "C", "F")),
        (["K", " kelvin "], KELVIN),
        (["0.01K", "0,01 K", "cK"], KELVIN * 100),
        (["0.04K"], KELVIN * 25),
        (["mK"], KELVIN * 1000),
    ],
)
def test_each_unit_by_each_name(names, values):
    for name in names:
        np.testing.assert_allclose(to_celsius(values, parse_unit(name)), SCENE, atol=1e-4)


@pytest.mark.parametrize("name", ["", "R", "0K", "-1K", "0.01F", "nanK"])
def test_other_names_are_refused(name):
    with pytest.raises(PaletteAuditError, match="Use C, F, K"):
        parse_unit(name)


@pytest.mark.parametrize("values", [SCENE, KELVIN, np.uint16(np.rint(KELVIN * 100))])
def test_an_evident_scale_needs_no_unit(values):
    np.testing.assert_allclose(to_celsius(values, None), SCENE, atol=1e-3)


def test_celsius_spans_from_minus_50_to_150():
    values = np.linspace(-50, 150, 64).reshape(8, 8)
    np.testing.assert_allclose(to_celsius(values, None), values, atol=1e-4)
    np.testing.assert_allclose(to_celsius(values * 2, parse_unit("C")), values * 2, atol=1e-4)


@pytest.mark.parametrize(
    "values",
    [SCENE * 600, KELVIN * 25, KELVIN * 10, SCENE * 100, np.rint(SCENE * 10), SCENE + 140, SCENE - 80],
    ids=["raw counts", "0.04K", "0.1K", "0.01 °C", "0.1 °C", "too hot", "too cold"],
)
def test_any_other_scale_is_refused(values):
    with pytest.raises(UnreadableError, match="--units"):
        to_celsius(values, None)


@pytest.mark.parametrize(("values", "unit"), [(SCENE, "K"), (KELVIN * 100, "C"), (KELVIN * 25, "0.01K")])
def test_a_unit_that_gives_absurd_temperatures_is_refused(values, unit):
    with pytest.raises(UnreadableError, match="no camera records"):
        to_celsius(values, parse_unit(unit))


@pytest.mark.parametrize(
    ("values", "mark"),
    [(KELVIN, 0), (KELVIN * 100, 0), (SCENE, -9999), (SCENE, -273.15), (SCENE, -3.4e38), (SCENE, np.inf)],
)
def test_marks_for_no_reading_become_nan(values, mark):
    subject = SCENE > 26
    found = to_celsius(np.where(subject, values, mark), None)
    np.testing.assert_allclose(found, np.where(subject, SCENE, np.nan), atol=1e-3)


def test_a_frame_without_values_is_refused():
    with pytest.raises(UnreadableError, match="no cell has a value"):
        to_celsius(SCENE * np.nan, None)
