"""Read the colour bars of some pictures. They tell the spacing, the ends, and mostly the hot end too."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import isotonic_regression
from scipy.spatial import KDTree

from ...palettes.tables import Palette
from ...recipe import Rgb
from ..colour import weighted
from ..invert import invert
from ..scalebar import Bar, find_bar

Colours = NDArray[np.float64]

_LEAST_SHARE = 0.25
"""The share of the pictures that must show a bar. A post or a door frame may pass for one in a few."""
_JUMP = 20
"""In RGB units between neighbours, beyond the bar's own steepest: its outline, or the scene past its end."""
_FLAT = 2
"""In RGB units: a bar's end has run into a background of its own colour."""
_MOST_UNSEEN = 0.4
"""How much longer than the stretch that the scenes show a bar may be, at each end."""
_MOST_DISORDER = 0.03
"""A share of the curve: how far a bar's colours may be from rising along it, on average."""
_SAME_TONE = 16
"""In RGB units: a narrow bar is this far off the curve by compression alone."""
_ROUNDS = 3
"""A few matchings settle a bar's tone. Many would shrink it onto one stretch of the curve."""
_SMOOTHING = 2
"""In levels: a bar's place on the curve wobbles with the blocks of a JPEG."""


@dataclass(frozen=True, eq=False)
class Legend:
    """The bar that a site's pictures have in common."""

    colours: Colours
    """256 rows of RGB, the way that the curve runs."""
    rises: bool
    """Whether the curve's last colour is at the top, or at the right."""


def read_legend(pictures: Sequence[Rgb], palette: Palette) -> Legend | None:
    """The median of their bars, which takes off what was drawn on any one."""
    ramps, rising = [], []
    for rgb in pictures:
        levels = invert(rgb, palette)[0]
        if bar := find_bar(levels, palette.steps):
            along = (levels if bar.upright else levels.T)[
                bar.along, (bar.across.start + bar.across.stop) // 2
            ]
            falls = np.polyfit(np.arange(len(along)), along, 1)[0] < 0
            ramps.append(stretched(colours_of(bar, rgb), 256)[:: -1 if falls else 1])
            rising.append(falls == bar.upright)
    if len(ramps) < max(2, _LEAST_SHARE * len(pictures)):
        return None
    return Legend(np.median(ramps, axis=0), bool(np.mean(rising) > 0.5))


def colours_of(bar: Bar, rgb: Rgb) -> Colours:
    """Down the bar's middle, from end to end, also where it goes on in colours that no scene shows."""
    side = (bar.across.stop - bar.across.start) // 3
    line = (rgb if bar.upright else rgb.transpose(1, 0, 2))[
        :, bar.across.start + side : bar.across.stop - side
    ]
    colours = np.median(line, axis=1)
    start, stop, _ = bar.along.indices(len(colours))
    inset, unseen = (stop - start) // 10, round(_MOST_UNSEEN * (stop - start))
    steepest = np.quantile(np.abs(np.diff(colours[start:stop], axis=0)).max(axis=1), 0.9)
    up = _reach(colours[max(0, start - unseen) : start + inset + 1][::-1], steepest)
    down = _reach(colours[stop - inset - 1 : stop + unseen], steepest)
    return colours[start + inset - up : stop - inset + down]


def _reach(colours: Colours, steepest: float) -> int:
    """How many rows a ramp goes on for: up to a jump, and no further than it leads away."""
    jumps = np.flatnonzero(np.abs(np.diff(colours, axis=0)).max(axis=1) > steepest + _JUMP)
    run = colours[: jumps[0] + 1] if jumps.size else colours
    gone = np.linalg.norm(run - run[0], axis=1)
    return int(np.argmax(gone >= gone.max() - _FLAT))


def spaced_by(legend: Legend, curve: Colours) -> Colours | None:
    """The scenes' own colours at the bar's levels, and beyond the curve's ends the bar's.

    None if the two disagree on the order.
    """
    bar = toned_like(curve, legend.colours)
    places = KDTree(weighted(curve)).query(weighted(bar))[1] / (len(curve) - 1)
    rising = isotonic_regression(places).x
    if np.abs(rising - places).mean() > _MOST_DISORDER:
        return None
    smooth = gaussian_filter1d(np.pad(rising, 8, "reflect", reflect_type="odd"), _SMOOTHING)[8:-8]
    table = np.stack(
        [np.interp(smooth, np.linspace(0, 1, len(curve)), channel) for channel in curve.T], axis=1
    )
    first = np.flatnonzero(rising <= rising[0] + 1 / 255)[-1]
    last = np.flatnonzero(rising >= rising[-1] - 1 / 255)[0]
    for beyond, end in ((np.s_[:first], first), (np.s_[last:], last)):
        table[beyond] = bar[beyond] + table[end] - bar[end]
    return table.clip(0, 255)


def toned_like(curve: Colours, bar: Colours) -> Colours:
    """A camera that blends a photograph into the scene leaves its bar more saturated. This undoes that."""
    tree = KDTree(curve)
    if np.median(tree.query(bar)[0]) <= _SAME_TONE:
        return bar
    inputs = np.column_stack([bar, np.ones(len(bar))])
    matches = stretched(curve, len(bar))
    for _ in range(_ROUNDS):
        bar = inputs @ np.linalg.lstsq(inputs, matches)[0]
        matches = curve[tree.query(bar)[1]]
    return bar


def stretched(colours: Colours, count: int) -> Colours:
    at = np.linspace(0, len(colours) - 1, count)
    return np.stack([np.interp(at, np.arange(len(colours)), channel) for channel in colours.T], axis=1)
