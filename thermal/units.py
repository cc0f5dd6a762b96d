"""Units: turn a file's numbers into °C, or refuse to."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..support.errors import PaletteAuditError, UnreadableError

ZERO_CELSIUS = 273.15


@dataclass(frozen=True)
class Unit:
    """°C = value × `scale` + `offset`."""

    name: str
    scale: float
    offset: float

    @property
    def is_absolute(self) -> bool:
        return self.offset == -ZERO_CELSIUS

    @property
    def is_count(self) -> bool:
        """Whether it is a step of some kelvins or °C, such as `0.04K` or `0.1C`."""
        return self.offset in (0, -ZERO_CELSIUS) and self.scale != 1


CELSIUS = Unit("C", 1.0, 0.0)
FAHRENHEIT = Unit("F", 5 / 9, -32 * 5 / 9)
KELVIN = Unit("K", 1.0, -ZERO_CELSIUS)
CENTIKELVIN = Unit("0.01K", 0.01, -ZERO_CELSIUS)

_NAMED = {
    **dict.fromkeys(["c", "celsius", "centigrade"], CELSIUS),
    **dict.fromkeys(["f", "fahrenheit"], FAHRENHEIT),
    **dict.fromkeys(["k", "kelvin"], KELVIN),
    **dict.fromkeys(["ck", "centikelvin"], CENTIKELVIN),
    **dict.fromkeys(["mk", "millikelvin"], Unit("0.001K", 0.001, -ZERO_CELSIUS)),
}
# What other programs write where there is no reading.
_NO_READING = np.array([-273.15, -999, -999.9, -9999, -10_000, -32_767, -32_768], dtype=np.float32)
_CHOICES = "C, F, K, or the step of one count, as in 0.04K or 0.1C"
_REMEDY = f"Export temperatures, or give the scale with --units ({_CHOICES})."


def parse_unit(text: str) -> Unit:
    """`C`, `F`, `K`, or the step of one count, such as `0.01K` or `0.1C`."""
    word = re.sub(
        r"^(°|º|deg(rees?)?[._]?|grad)\s*", "", text.strip().lower().replace("℃", "c").replace("℉", "f")
    )
    if word in _NAMED:
        return _NAMED[word]
    if (match := re.fullmatch(r"([0-9]{0,3}[.,]?[0-9]{1,8})\s*[°º]?([kc])", word)) and (
        step := float(match[1].replace(",", "."))
    ):
        base = _NAMED[match[2]]
        return Unit(f"{step:g}{base.name}", step, base.offset)
    raise PaletteAuditError(f"{text!r} is not a unit. Use {_CHOICES}.")


def known_unit(text: str) -> Unit | None:
    """The unit that a file's text names, if it names one."""
    try:
        return parse_unit(text)
    except PaletteAuditError:
        return None


def to_celsius(numbers: NDArray[np.number], unit: Unit | None) -> NDArray[np.float32]:
    """°C, with NaN where the file has no reading. Without a unit, only an unmistakable scale is accepted."""
    with np.errstate(all="ignore"):
        values = numbers.astype(np.float32, copy=False)
        low, high = float(values.min()), float(values.max())
        if not -273 < low <= high < 1e30:
            real = (np.abs(values) < 1e30) & ~np.isin(values, _NO_READING)
            values = np.where(real, values, np.float32(np.nan))
            low, high = float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))
    if np.isnan(low):
        raise UnreadableError("no cell has a value. Export the file again.")
    if low == high:
        raise UnreadableError(
            f"every value is the same ({low:g}), so it shows nothing. Export the file again."
        )
    if unit in (None, CELSIUS) and low >= -50 and high <= 150:
        return values
    if low == 0 and (unit is None or unit.is_absolute):
        # Nothing is at absolute zero: that is how files on an absolute scale mask their background.
        values = np.where(values == 0, np.float32(np.nan), values)
        low = float(np.nanmin(values))
    unit = unit or _evident_unit(values, low, high)
    coldest, hottest = (value * unit.scale + unit.offset for value in (low, high))
    if coldest < -ZERO_CELSIUS - 0.01 or not -100 <= hottest <= 3000:
        raise UnreadableError(
            f"in unit {unit.name} its values mean {coldest:.0f} to {hottest:.0f} °C, "
            "which no camera records. Check the file's unit, or --units."
        )
    return (values.astype(np.float64) * unit.scale + unit.offset).astype(np.float32)


def _evident_unit(values: NDArray[np.float32], low: float, high: float) -> Unit:
    # Raw counts overlap centikelvin, so the scene as a whole must be at an everyday temperature.
    median = float(np.nanmedian(values[::4, ::4] if np.isfinite(values[::4, ::4]).any() else values))
    # Whole numbers near 300 are more often tenths of a °C than kelvins.
    whole = high < 1000 and not (values % 1 > 0).any()
    for unit in () if whole else (KELVIN, CENTIKELVIN):
        coldest, middle, hottest = (v * unit.scale + unit.offset for v in (low, median, high))
        if coldest >= -50 and -5 <= middle <= 50 and hottest <= 150:
            return unit
    raise UnreadableError(
        f"its values run from {low:g} to {high:g} and it states no unit: "
        f"they are raw counts, or on a scale that we cannot tell. {_REMEDY}"
    )
