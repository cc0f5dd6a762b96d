"""Trace the curve on which pictures' colours lie.

Beads are strung along the densest colours. Two beads are linked by how often their pixels touch, the
strongest links make a tree, and its heaviest path is the palette. Text, icons and noise are side branches.
Distances are those of `colour.weighted`, which are about RGB units.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ...palettes.tables import DULL
from ..colour import CELLS, centre_of, unweighted, weighted
from .swatch import Cloud, Swatch

Points = NDArray[np.floating]

_SPACING = 9
"""The least distance between beads: wider than JPEG scatters a colour, and finer than a palette bends."""
_LIGHTEST = 6
"""In trusted pixels: the least that a bead holds. A hottest spot may be a pixel or two in each picture."""
_MOST_BEADS = 400
"""Twice what the longest palette takes. Photographs would take thousands."""
_ISOLATED = 0.25
"""The weight just beside a bead over that at its centre. It is about 1 on a curve, and 0 at a step."""
_STEPPED = 0.25
"""The share of beads that stand alone in a stepped palette, at least. Others are blends of its steps."""
_MIXTURE = 0.2
"""The mean trust of a bead's pixels below which it was seen only on edges."""
_GAP = 6
"""In pixels: two beads touch across this many of mixed colour."""
_FEWEST_TOUCHES = 3
"""Fewer are chance."""
_NEAR, _FAR = 1.5 * _SPACING, 6 * _SPACING
"""Between these distances a link weakens with the cube of its length: a steep edge skips many levels."""
_JUMP = 3.5 * _SPACING
"""A link this long, in a palette without steps, leads to something that was drawn on the scene."""
_LOOSE_END = 3
"""In beads: the most that a flat colour and its ringing take."""
_A_STEP = 0.1
"""A share of the usual step's weight: a flat colour this heavy is a step too, and no logo."""
_FINE = 2
"""The distance between the points of a finished curve."""
_PULL = 6
"""The distance at which a colour still draws the curve toward itself."""
_ROUNDS = 4
"""After this many the curve moves by less than a unit."""
_FEWEST = 4
"""In beads: fewer show no scene."""


@dataclass(frozen=True, eq=False)
class Curve:
    """A palette's colours in order, with neither their spacing nor their hot end."""

    colours: NDArray[np.float64]
    """Rows of RGB: evenly spread along the curve, or one for each step."""
    stepped: bool


@dataclass(frozen=True, eq=False)
class Beads:
    points: Points
    weights: NDArray[np.floating]
    trust: NDArray[np.floating]
    """The mean over each one's pixels."""
    beside: NDArray[np.floating]
    """The weight just beside each, over its own."""

    @classmethod
    def of(cls, cloud: Cloud) -> Self:
        """Heaviest first."""
        tree, free, rows = KDTree(cloud.points), np.ones(len(cloud.points), bool), []
        for seed in np.argsort(-cloud.weights)[: np.count_nonzero(cloud.weights > _LIGHTEST / 12)]:
            if not free[seed] or len(rows) == _MOST_BEADS:
                continue
            core = tree.query_ball_point(cloud.points[seed], _SPACING / 2)
            free[core] = False
            if (weight := cloud.weights[core].sum()) >= _LIGHTEST:
                centre = cloud.weights[core] @ cloud.points[core] / weight
                around = tree.query_ball_point(centre, _SPACING)
                free[around] = False
                beside = cloud.weights[around].sum() / weight - 1
                rows.append([*centre, weight, weight / cloud.pixels[core].sum(), beside])
        table = np.array(rows).reshape(-1, 6)
        return cls(table[:, :3], *table[:, 3:].T)

    def __getitem__(self, which: NDArray) -> "Beads":
        return Beads(self.points[which], self.weights[which], self.trust[which], self.beside[which])

    @property
    def are_steps(self) -> bool:
        """Whether many of them stand alone. The root keeps one flat wall from deciding."""
        return bool(np.average(self.beside < _ISOLATED, weights=self.weights**0.5) > _STEPPED)


def trace(swatches: Sequence[Swatch]) -> Curve | None:
    """The likeliest curve. Whether it is a palette is for `proof` to say."""
    cloud = Cloud.of(swatches)
    beads = Beads.of(cloud)
    if len(beads.points) < _FEWEST:
        return None
    if stepped := beads.are_steps:
        beads = without_mixtures(beads)
    path = beads[heaviest_path(links(beads, touches(beads, swatches), stepped), beads.weights)]
    if not stepped:
        path = without_loose_ends(path)
    if len(path.points) < _FEWEST or (stepped and skips_steps(path, beads)):
        return None
    return Curve(unweighted(path.points if stepped else settled(path.points, cloud)), stepped)


def without_mixtures(beads: Beads) -> Beads:
    """The steps themselves, without their ringing and the blends along their edges."""
    outweighed = (cdist(beads.points, beads.points) < 2.5 * _SPACING) & (
        beads.weights > 8 * beads.weights[:, None]
    )
    alone = beads.beside < _ISOLATED
    return beads[(beads.trust > _MIXTURE) & (alone | ~outweighed.any(axis=1)) & (beads.beside < 1)]


def touches(beads: Beads, swatches: Sequence[Swatch]) -> NDArray[np.intp]:
    """How often each two beads follow one another along a row or a column of pixels."""
    count, seen = len(beads.points), np.zeros(CELLS, bool)
    for swatch in swatches:
        seen[swatch.cells] = True
    bead_of = np.full(CELLS, count, np.int32)  # `count` stands for none.
    colours = weighted(centre_of(np.flatnonzero(seen)))
    bead_of[seen] = KDTree(beads.points.reshape(-1, 3)).query(colours, distance_upper_bound=_SPACING)[1]
    pairs = []
    for swatch in swatches:
        labels = np.where(swatch.scene, bead_of.take(swatch.cells), count)
        for lines in (labels[::2], labels.T[::2]):
            line = np.pad(lines, ((0, 0), (0, _GAP)), constant_values=count).ravel()
            at = np.flatnonzero(line < count)
            before, after = line[at[:-1]], line[at[1:]]
            pairs.append((before * count + after)[(np.diff(at) <= _GAP) & (before != after)])
    found = np.bincount(np.concatenate(pairs), minlength=count**2).reshape(count, count)
    return found + found.T


def links(beads: Beads, touching: NDArray[np.intp], stepped: bool) -> NDArray[np.bool_]:
    """The tree of the strongest links. It runs through heavy beads, so that noise hangs off its sides."""
    length = cdist(beads.points, beads.points).clip(_NEAR, _FAR) ** (2 if stepped else 3)
    strength = touching / length * np.minimum.outer(beads.weights, beads.weights) ** 0.25
    cost = np.divide(1, strength, out=np.zeros_like(strength), where=touching >= _FEWEST_TOUCHES)
    tree = minimum_spanning_tree(cost).toarray() > 0
    return tree | tree.T


def heaviest_path(tree: NDArray[np.bool_], weights: NDArray[np.floating]) -> NDArray[np.intp]:
    """Weights count by their logarithm, so that a rare stretch of many beads outweighs one flat colour."""
    if not tree.any():
        return np.zeros(0, np.intp)
    worth = np.log1p(weights / _LIGHTEST) ** 2
    halves = (worth[:, None] + worth) / 2
    between, before = shortest_path(tree * halves, return_predecessors=True)
    first, last = np.unravel_index(np.where(np.isfinite(between), between + halves, 0).argmax(), tree.shape)
    path = [last]
    while path[-1] != first:
        path.append(before[first, path[-1]])
    return np.array(path)


def skips_steps(path: Beads, steps: Beads) -> bool:
    """Whether a flat colour with some hue and weight is left out. Black, white and grey may be a label's."""
    apart = cdist(steps.points, path.points).min(axis=1) > _JUMP
    coloured = np.ptp(unweighted(steps.points), axis=1) > DULL
    return bool((apart & coloured & (steps.weights > _A_STEP * np.median(path.weights))).any())


def without_loose_ends(path: Beads) -> Beads:
    """A path runs on into text and boxes: by a jump, or through colours that lie only on edges."""
    for _ in range(2):
        jumps = np.flatnonzero(np.linalg.norm(np.diff(path.points, axis=0), axis=1) > _JUMP) + 1
        start = jumps[jumps <= _LOOSE_END].max(initial=0)
        firm = np.flatnonzero(path.trust[start:] > _MIXTURE)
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
        mirrored = np.pad(middles, ((_SPACING, _SPACING), (0, 0)), mode="reflect", reflect_type="odd")
        points = gaussian_filter1d(mirrored, _SPACING / 2 / _FINE, axis=0)[_SPACING:-_SPACING]
    return evenly(points)


def evenly(points: Points) -> Points:
    along = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
    at = np.linspace(0, along[-1], max(2, round(along[-1] / _FINE)))
    return np.stack([np.interp(at, along, axis) for axis in points.T], axis=1)
