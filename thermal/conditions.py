"""The conditions that a site's camera may be in. Calibration, `--augment` and the gate share this list."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from .palettes.tables import Palette, get_palette, in_steps
from .recipe import Range, Rgb, Scaling
from .sensor import Sensor, Values, resampled
from .simulate import Drawing

Difference = Literal["resolution", "noise", "blur", "compression", "framing", "look"]
"""How an image can differ from the training frames in what no repair brings back."""

_CAMERA_PALETTES = ("flir_iron", "flir_rainbow", "flir_rainbow_hc", "jet", "rainbow", "inferno", "white_hot")
_INTERPOLATIONS = (cv2.INTER_NEAREST_EXACT, cv2.INTER_LINEAR, cv2.INTER_CUBIC)
_WOBBLE = 2.5
"""In RGB units: about how far a camera's table is from our copy of it."""
_SCREENS = (320, 560)
"""In pixels: the longer side of the screens that cameras enlarge a smaller frame to."""
_SMALL_FRAME = 300
"""In pixels a side. Defocus is given for frames up to this size, and grows with larger ones."""
_LARGEST_FRAME = 1280
"""In pixels: the longer side of the finest sensor that is simulated."""


@dataclass(frozen=True)
class Camera:
    """One camera, with every setting chosen."""

    sensor: Sensor
    enlarged_to: int = 0
    """In pixels: the longer side that a smaller recording is enlarged to."""
    interpolation: int = cv2.INTER_LINEAR
    view: tuple[slice, slice] = (slice(None), slice(None))
    """The part of the frame that it takes in."""
    drawing: Drawing | None = None
    """None where it saves temperatures."""

    def capture(self, celsius: Values, scaling: Scaling, rng: np.random.Generator) -> Values | Rgb:
        """What it saves of a frame, whose masked background must be NaN."""
        recorded = self.sensor.record(np.ascontiguousarray(celsius[self.view]), rng)
        if (factor := self.enlarged_to / max(recorded.shape)) > 1:
            recorded = resampled(recorded, factor, self.interpolation)
        return self.drawing(scaling.levels(recorded), scaling.masked) if self.drawing else recorded


@dataclass(frozen=True)
class Saved:
    """How a condition's pictures are drawn. Each pair is a range to draw a setting from."""

    palette: Literal["own", "any", "arctic"] = "any"
    quality: tuple[int, int] | None = None
    overlay: bool = False
    span: Range = (1, 1)
    """The share of the palette that the frame takes up."""
    resampled: Range = (1, 1)
    equalised: float = 0
    steps: tuple[int, int] | None = None
    """How many flat colours the palette is cut into."""

    def drawing(self, own: Palette, rng: np.random.Generator) -> Drawing:
        name = str(rng.choice(_CAMERA_PALETTES)) if self.palette == "any" else self.palette
        width = rng.uniform(*self.span)
        start = rng.uniform(0, 1 - width)
        palette = own if self.palette == "own" else get_palette(name)
        if self.steps:
            palette = in_steps(palette, int(rng.integers(*self.steps, endpoint=True)))
        return Drawing(
            palette,
            quality=self.quality and int(rng.integers(*self.quality, endpoint=True)),
            overlay=self.overlay,
            stretch=(start, start + width),
            blur=rng.uniform(*self.resampled),
            equalised=self.equalised,
            on_black=self.palette != "own" and rng.random() < 0.5,
            clutter=rng.random(),
            wobble=rng.uniform(0, _WOBBLE) if self.palette != "own" else 0,
            screen=0,
        )


@dataclass(frozen=True)
class Condition:
    """A kind of camera. Each pair is a range to draw a setting of `Sensor` from."""

    name: str
    differences: tuple[Difference, ...] = ()
    side: Range = (1, 1)
    defocus: Range = (0, 0)
    noise: Range = (0, 0)
    cut: Range = (0, 0)
    """The share of the frame's height or width that is left out."""
    enlarged: bool = False
    """Whether what the sensor recorded is enlarged before it is saved."""
    saved: Saved | None = None
    """None for temperatures."""

    def camera(self, shape: tuple[int, ...], own: Palette, rng: np.random.Generator) -> Camera:
        """One of this kind, for a frame of `shape` and a model of the palette `own`."""
        side = min(float(np.exp(rng.uniform(*np.log(self.side)))), max(1, _LARGEST_FRAME / max(shape)))
        defocus = rng.uniform(*self.defocus) * max(1, (shape[0] * shape[1]) ** 0.5 / _SMALL_FRAME)
        keeps_grain = bool(defocus or side < 1) and rng.random() < 1 / 3
        sensor = Sensor(side, defocus, rng.uniform(*self.noise), keeps_grain, averages=rng.random() < 3 / 4)
        screen = max(*shape[:2], int(rng.integers(*_SCREENS)) if self.saved else 0)
        interpolation = int(rng.choice(_INTERPOLATIONS))
        drawing = self.saved and self.saved.drawing(own, rng)
        return Camera(sensor, screen * self.enlarged, interpolation, self._view(shape, rng), drawing)

    def _view(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[slice, slice]:
        axis = int(rng.integers(2))
        lost = round(shape[axis] * rng.uniform(*self.cut))
        first = round(lost * rng.choice([0, 0.5, 1]))
        kept = slice(first, first + shape[axis] - lost)
        return (slice(None), kept) if axis else (kept, slice(None))


_GOOD, _POOR, _ANY = (80, 96), (55, 80), (60, 95)
_FAINT, _STRONG = (0.005, 0.018), (0.018, 0.06)
"""Shares of a frame's span. Over 6 K, the usual span of a foot, they are 0.03 to 0.11 K and up to 0.36 K."""
_COARSE = (0.2, 0.7)

CONDITIONS = (
    Condition("finer sensor", ("resolution",), side=(1.4, 3.5)),
    Condition("two thirds of the resolution", ("resolution",), side=(0.6, 0.8)),
    Condition("half the resolution", ("resolution",), side=(0.35, 0.6)),
    Condition("a quarter of the resolution", ("resolution",), side=(0.19, 0.35)),
    Condition("an eighth of the resolution", ("resolution",), side=(0.1, 0.19)),
    Condition("enlarged twofold", ("resolution",), side=(0.33, 0.6), enlarged=True),
    Condition("enlarged fivefold", ("resolution",), side=(0.1, 0.33), enlarged=True),
    Condition("slight defocus", ("blur",), defocus=(0.6, 1.5)),
    Condition("strong defocus", ("blur",), defocus=(1.5, 4.5)),
    Condition("faint noise", ("noise",), noise=_FAINT),
    Condition("strong noise", ("noise",), noise=_STRONG),
    Condition("defocus and noise", ("blur", "noise"), defocus=(1, 4), noise=(0.005, 0.04)),
    Condition("coarse and noisy", ("resolution", "noise"), side=_COARSE, noise=(0.005, 0.04)),
    Condition("narrower view", ("framing",), cut=(0.04, 0.25)),
    Condition("good jpeg", ("compression",), saved=Saved("own", _GOOD)),
    Condition("poor jpeg", ("compression",), saved=Saved("own", _POOR)),
    Condition("jpeg in another palette", ("compression",), saved=Saved(quality=_ANY)),
    Condition("screen's jpeg", ("compression",), enlarged=True, saved=Saved("own", _ANY)),
    Condition("screen's jpeg in another palette", ("compression",), enlarged=True, saved=Saved(quality=_ANY)),
    Condition("noisy jpeg", ("noise", "compression"), noise=(0.01, 0.05), saved=Saved(quality=_ANY)),
    Condition("defocused jpeg", ("blur", "compression"), defocus=(1, 4), saved=Saved(quality=_ANY)),
    Condition(
        "coarse sensor's jpeg",
        ("resolution", "compression"),
        side=(0.12, 0.7),
        enlarged=True,
        saved=Saved(quality=_ANY),
    ),
    Condition("arctic", saved=Saved("arctic")),
    Condition("arctic jpeg", ("compression",), enlarged=True, saved=Saved("arctic", _ANY)),
    Condition("stepped palette", ("compression",), enlarged=True, saved=Saved(quality=_ANY, steps=(8, 20))),
    Condition("overlay", enlarged=True, saved=Saved(overlay=True)),
    Condition(
        "jpeg with an overlay", ("compression",), enlarged=True, saved=Saved(quality=_ANY, overlay=True)
    ),
    Condition(
        "coarse, noisy jpeg with an overlay",
        ("resolution", "noise", "compression"),
        side=(0.25, 0.8),
        noise=(0.003, 0.03),
        enlarged=True,
        saved=Saved(quality=_ANY, overlay=True),
    ),
    Condition("wider span", saved=Saved(span=(0.35, 0.8))),
    Condition("much wider span", saved=Saved(span=(0.15, 0.35))),
    Condition("wider span, resampled", ("blur",), saved=Saved(span=(0.15, 0.8), resampled=(1.05, 1.8))),
    Condition("wider span as jpeg", ("compression",), saved=Saved(quality=_ANY, span=(0.2, 0.8))),
    Condition("equalised", saved=Saved(equalised=1)),
)
