"""From a FLIR sensor's counts to temperatures."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ....support.errors import UnreadableError
from ...units import ZERO_CELSIUS


@dataclass(frozen=True)
class _Setting:
    """What an operator sets, with the values that can be right where people are, in the unit shown."""

    field: str
    name: str
    low: float
    usual: float
    high: float
    unit: str = ""
    zero: float = 0
    """The stored value that is shown as 0."""


# Wide enough for any weather and any matt surface. They catch kelvin or °F typed as °C, and a metal's preset.
_SETTINGS = (
    _Setting("emissivity", "emissivity", 0.65, 0.98, 1),
    _Setting("reflected", "reflected temperature", -40, 20, 60, " °C", ZERO_CELSIUS),
    _Setting("air", "air temperature", -40, 20, 60, " °C", ZERO_CELSIUS),
    _Setting("window", "window temperature", -40, 20, 60, " °C", ZERO_CELSIUS),
    _Setting("window_transmission", "window transmission", 0.3, 1, 1),
    _Setting("distance", "distance", 0, 1, 100, " m"),
    _Setting("humidity", "relative humidity", 0, 50, 100, "%"),
)
_SKIN = 32.0
"""In °C: the temperature at which a setting's effect is judged."""
_HARMLESS = 0.1
"""In K, about a camera's noise. Cameras leave odd values in settings that have no effect."""


@dataclass(frozen=True)
class Calibration:
    """The camera's constants and the operator's settings. Temperatures are in kelvin, distance in metres."""

    emissivity: float
    distance: float
    reflected: float
    air: float
    window: float
    window_transmission: float
    humidity: float
    r1: float
    b: float
    f: float
    alpha1: float
    alpha2: float
    beta1: float
    beta2: float
    x: float
    o: int
    r2: float

    def check_settings(self) -> None:
        """Refuse a setting that cannot be right for a patient, if it changes the temperature of skin."""
        odd = {
            s: value for s in _SETTINGS if not s.low <= (value := getattr(self, s.field) - s.zero) <= s.high
        }
        if not odd:
            return
        sound = replace(self, **{setting.field: setting.usual + setting.zero for setting in odd})
        counts = np.arange(2**16, dtype=np.uint16)
        right = sound.celsius(counts)
        if np.isnan(right).all():
            return  # The constants are at fault, whatever the settings.
        skin = np.nanargmin(np.abs(right - _SKIN))
        if not abs(self.celsius(counts)[skin] - right[skin]) <= _HARMLESS:
            named = " and ".join(f"its {s.name} is set to {value:.3g}{s.unit}" for s, value in odd.items())
            raise UnreadableError(
                f"{named}, which cannot be right for a patient, and makes every temperature wrong. "
                "Correct it in the camera's software, and save the file again."
            )

    def celsius(self, counts: NDArray[np.uint16]) -> NDArray[np.float32]:
        """The object's temperature at each pixel; NaN where the constants give none."""
        try:
            through_air, through_window = self._air_transmission(), self.window_transmission
            from_object = self.emissivity * through_air * through_window
            from_elsewhere = (
                (1 - self.emissivity) * through_air * through_window * self._counts(self.reflected)
                + (1 - through_air) * through_window * self._counts(self.air)
                + (1 - through_window) * self._counts(self.window)
            )
        except ArithmeticError, ValueError:
            return np.full(counts.shape, np.nan, dtype=np.float32)
        # A frame has far fewer distinct counts than pixels, so each count is converted once.
        low, high = int(counts.min()), int(counts.max())
        table = np.empty(high + 1, dtype=np.float32)
        with np.errstate(all="ignore"):
            signal = (np.arange(low, high + 1) - from_elsewhere) / from_object + self.o
            kelvin = self.b / np.log(self.r1 / (self.r2 * signal) + self.f)
            real = (signal > 0) & (kelvin > 0) & (kelvin < 5000)
            table[low:] = np.where(real, kelvin - ZERO_CELSIUS, np.nan)
        return table.take(counts)

    def _counts(self, kelvin: float) -> float:
        """What the sensor reads from a black body. Cameras leave an unused temperature at 0."""
        return (self.r1 / (self.r2 * (math.exp(self.b / kelvin) - self.f)) if kelvin > 0 else 0.0) - self.o

    def _air_transmission(self) -> float:
        """Over the whole distance as one path, which is what matches FLIR's own software."""
        t = self.air - ZERO_CELSIUS
        humidity = self.humidity / 100 if self.humidity > 2 else self.humidity  # Some cameras store percent.
        water = humidity * math.exp(1.5587 + 6.939e-2 * t - 2.7816e-4 * t**2 + 6.8455e-7 * t**3)
        path, damp = math.sqrt(self.distance), math.sqrt(water)
        first = math.exp(-path * (self.alpha1 + self.beta1 * damp))
        second = math.exp(-path * (self.alpha2 + self.beta2 * damp))
        return self.x * first + (1 - self.x) * second
