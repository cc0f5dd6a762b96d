"""Trace the curve on which pictures' colours lie: string beads along it, order them, and smooth the path.

Distances are those of `colour.weighted`, which are about RGB units.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ...palettes.tables import DULL
from ..colour import unweighted
from .beads import MIXTURE, SPACING, Beads, Points, touches, without_mixtures
from .paths import best_path
from .swatch import Cloud, Swatch

_FEWEST = 4
"""In beads: fewer show no scene."""
_JUMP = 3.5 * SPACING
"""A link this long, in a palette without steps, leads to something that was drawn on the scene."""
_LOOSE_END = 3
"""In beads: the most that a label's flat colour and its ringing take."""
_A_ROOM = 0.1
"""The share of the trusted pixels in a flat colour that is too large to be a label."""
_A_STEP = 0.1
"""A share of the usual step's weight: a flat colour this heavy is a step too, and no logo."""
_WHOLE_STEP = 0.1
"""A gap must come this near a multiple of the usual one to hold more steps, since palettes are uneven."""
_FINE = 2
"""The distance between the points of a finished curve."""
_PULL = 6
"""The distance at which a colour still draws the curve toward itself."""
_ROUNDS = 4
"""After this many the curve moves by less than a unit."""
_BEYOND = 1
"""In points: by how much each end is drawn out."""


@dataclass(frozen=True, eq=False)
class Curve:
    """A palette's colours in order, with neither their spacing nor their hot end."""

    colours: NDArray[np.float64]
    """Rows of RGB: evenly spread along the curve, or one for each step."""
    stepped: bool


def trace(swatches: Sequence[Swatch]) -> Curve | None:
    """The likeliest curve. Whether it is a palette is for `proof` to say."""
    cloud = Cloud.of(swatches)
    # A cut-out has no room to be joined to, and has lost its coldest colours with its rim.
    beads = Beads.of(cloud, [swatch.cloud for swatch in swatches if not swatch.is_cut_out])
    if stepped := bool(len(beads.points)) and beads.are_steps:
        beads = without_mixtures(beads)
    if len(beads.points) < _FEWEST:
        return None
    path = beads[best_path(beads, touches(beads, swatches), stepped)]
    if not stepped:
        path = without_loose_ends(path)
    if len(path.points) < _FEWEST or (stepped and skips_steps(path, beads)):
        return None
    points = with_unseen_steps(path.points) if stepped else settled(path.points, cloud)
    return Curve(unweighted(points), stepped)


def with_unseen_steps(steps: Points) -> Points:
    """Those that lie only on a steep edge leave a gap, several times as wide as its neighbours."""
    gaps = np.linalg.norm(np.diff(steps, axis=0), axis=1)
    places = np.r_[0, np.maximum(1, np.floor(gaps / np.median(gaps) + _WHOLE_STEP)).cumsum()]
    return np.stack([np.interp(np.arange(places[-1] + 1), places, axis) for axis in steps.T], axis=1)


def skips_steps(path: Beads, steps: Beads) -> bool:
    """Whether a flat colour with some hue and weight is left out. Black, white and grey may be a label's."""
    apart = cdist(steps.points, path.points).min(axis=1) > _JUMP
    coloured = np.ptp(unweighted(steps.points), axis=1) > DULL
    return bool((apart & coloured & (steps.weights > _A_STEP * np.median(path.weights))).any())


def without_loose_ends(path: Beads) -> Beads:
    """A path runs on into text and boxes: by a jump, or through colours that lie only on edges."""
    for _ in range(2):
        jumps = np.flatnonzero(np.linalg.norm(np.diff(path.points, axis=0), axis=1) > _JUMP) + 1
        before = path.weights.cumsum()[jumps - 1]
        start = jumps[(jumps <= _LOOSE_END) & (before < _A_ROOM * path.weights.sum())].max(initial=0)
        firm = np.flatnonzero(path.trust[start:] > MIXTURE)
        path = path[np.arange(start + firm[0], len(path.points))[::-1] if firm.size else firm]
    return path


def settled(points: Points, cloud: Cloud) -> Points:
    """Each point moves to the middle of the colours nearest to it, and the curve is smoothed, in turns."""
    for _ in range(_ROUNDS):
        points = evenly(points)
        distance, nearest = KDTree(points).query(cloud.points)
        pull = cloud.weights * np.exp(-((distance / _PULL) ** 2) / 2)
        sums = np.stack([np.bincount(nearest, pull * axis, len(points)) for axis in cloud.points.T], axis=1)
        # A point's own place counts as one pixel, so that it stays where nothing pulls.
        middles = (sums + points) / (np.bincount(nearest, pull, len(points)) + 1)[:, None]
        # Mirrored about its ends, the curve is not shortened by smoothing.
        mirrored = np.pad(middles, ((SPACING, SPACING), (0, 0)), mode="reflect", reflect_type="odd")
        points = gaussian_filter1d(mirrored, SPACING / 2 / _FINE, axis=0)[SPACING:-SPACING]
    # An end settles at the middle of its last colours, and the palette goes a little further.
    return evenly(np.pad(evenly(points), ((_BEYOND, _BEYOND), (0, 0)), mode="reflect", reflect_type="odd"))


def evenly(points: Points) -> Points:
    along = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
    at = np.linspace(0, along[-1], max(2, round(along[-1] / _FINE)))
    return np.stack([np.interp(at, along, axis) for axis in points.T], axis=1)
