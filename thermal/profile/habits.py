"""A site's habits: ways of toning and framing that no one image gives away, and that many together do."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from ..masks import histogram, shrunk
from ..recipe import Levels
from .scene import Scene

Aspect = Literal["tone", "framing"]

_QUANTILES = [0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99]
_LONGEST_SIDE = 200
"""In pixels. Every second or third pixel of a larger frame says as much."""
_GRAIN_SIGMA, _LEAST_GRAIN = 0.7, 0.3
"""In pixels, the blur that keeps rounding out of the grain; in levels, what keeps its logarithm finite."""
_DENSITY_SIGMA = 12
"""In levels: how far the histogram is smoothed."""


@dataclass(frozen=True)
class Habit:
    name: str
    aspect: Aspect
    apply: Callable[[Scene], Levels]
    either_way: bool = False
    """Whether its opposite, such as a tilt to the other side, counts as the same habit."""


def traits_of(levels: Levels, masked: bool) -> NDArray[np.float32]:
    """Numbers for a frame's tone and framing. A stored calibration depends on each, and on their order."""
    step = -(-max(levels.shape) // _LONGEST_SIDE)
    scene = Scene(np.ascontiguousarray(levels[::step, ::step]), masked)
    tone = [*scene.quantiles(_QUANTILES) / 255, scene.unevenness, *_grain_by_level(scene)]
    return np.array([*tone, *_placing(scene), np.log(levels.shape[0] / levels.shape[1])], np.float32)


def _grain_by_level(scene: Scene) -> list[float]:
    """A sensor is as noisy at any temperature, so grain that goes with the level shows a curve's slope."""
    inside = shrunk(scene.levels >= scene.masked, 1)
    smooth = cv2.GaussianBlur(scene.levels.astype(np.float32), (0, 0), _GRAIN_SIGMA)
    grain, levels = np.log(np.abs(cv2.Laplacian(smooth, -1))[inside] + _LEAST_GRAIN), scene.levels[inside]
    density = cv2.GaussianBlur(histogram(scene.levels, inside)[None], (0, 1), _DENSITY_SIGMA)[0]
    return [_correlation(grain, other) for other in (levels, np.log(density + 1).take(levels))]


def _correlation(first: NDArray, second: NDArray) -> float:
    varied = first.size and np.ptp(first) > 0 and np.ptp(second) > 0
    return float(np.corrcoef(first, second)[0, 1]) if varied else 0.0


def _placing(scene: Scene) -> list[float]:
    """The subject's share of the frame, centre, spread and slant. With no mask, it is what is warm."""
    warm_from = 0 if scene.masked else cv2.threshold(scene.levels, 0, 1, cv2.THRESH_OTSU)[0]
    moments, (rows, columns) = cv2.moments((scene.levels > warm_from).view(np.uint8)), scene.levels.shape
    area = moments["m00"] or 1.0
    height, width = ((moments[name] / area) ** 0.5 + 1 for name in ("mu02", "mu20"))
    centre = moments["m01"] / area / rows, moments["m10"] / area / columns
    return [
        area / (rows * columns),
        *centre,
        height / rows,
        width / columns,
        moments["mu11"] / area / (height * width),
    ]


def _half_equalised(scene: Scene) -> Levels:
    return _toned(scene, lambda places: (places + scene.shares.cumsum()) / 2)


def _curved(scene: Scene, gamma: float) -> Levels:
    return _toned(scene, lambda places: places**gamma)


def _toned(scene: Scene, curve: Callable[[NDArray], NDArray]) -> Levels:
    """`curve` moves each level's place between the subject's two ends, which a fixed range leaves inside."""
    low, high = scene.quantiles([0, 1])
    table = low + (high - low) * curve(((np.arange(256) - low) / max(high - low, 1)).clip(0, 1))
    table[: int(scene.masked)] = 0
    return np.rint(table).astype(np.uint8).take(scene.levels)


def _moved(scene: Scene, zoom: float = 1, degrees: float = 0, right: float = 0, down: float = 0) -> Levels:
    """`right` and `down` are shares of the frame."""
    rows, columns = scene.levels.shape
    motion = cv2.getRotationMatrix2D(((columns - 1) / 2, (rows - 1) / 2), degrees, zoom)
    motion[:, 2] += right * columns, down * rows
    # The nearest pixel keeps the grain and the mask's edge as they were.
    border = cv2.BORDER_CONSTANT if scene.masked else cv2.BORDER_REPLICATE
    moved = cv2.warpAffine(scene.levels, motion, (columns, rows), flags=cv2.INTER_NEAREST, borderMode=border)
    return np.asarray(moved, np.uint8)


HABITS = (
    Habit("partly equalised", "tone", _half_equalised),
    Habit("on a curve that brightens", "tone", partial(_curved, gamma=0.6)),
    Habit("on a curve that darkens", "tone", partial(_curved, gamma=1.6)),
    Habit("taken from nearer", "framing", partial(_moved, zoom=1.2)),
    Habit("taken from further away", "framing", partial(_moved, zoom=0.8)),
    Habit("tilted", "framing", partial(_moved, degrees=12), either_way=True),
    Habit("off centre to one side", "framing", partial(_moved, right=0.12), either_way=True),
    Habit("off centre in height", "framing", partial(_moved, down=0.12), either_way=True),
)
