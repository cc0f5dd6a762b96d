"""Beads: the densest colours of some pictures, a little apart, and how often their pixels touch.

Distances are those of `colour.weighted`, which are about RGB units.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ..colour import CELLS, centre_of, weighted
from .swatch import Cloud, Swatch

Points = NDArray[np.floating]

SPACING = 9
"""The least distance between beads: wider than JPEG scatters a colour, and finer than a palette bends."""
NEXT = 21
"""The distance within which the next bead of an unbroken curve lies, and the ringing of a flat colour."""
LIGHTEST = 6
"""In trusted pixels: the least that a bead holds. A hottest spot may be a pixel or two in each picture."""
MIXTURE = 0.2
"""The mean trust of a bead's pixels below which it was seen only on edges."""
_SHOWN = 2
"""In trusted pixels: the least of a bead that one picture shows."""
_LIGHTEST_SEED = 0.5
"""In trusted pixels: a lighter colour is not the middle of a bead."""
_MOST_BEADS = 400
"""Twice what the longest palette takes. Photographs would take thousands."""
_ISOLATED = 0.25
"""The weight just beside a bead over that at its centre. It is about 1 on a curve, and 0 at a step."""
_STEPPED = 0.25
"""The share of beads that stand alone in a stepped palette, at least. Others are blends of its steps."""
_CLIPPED = 2
"""So many of the heaviest beads count for no more than the next."""
_RINGING = (100, 8)
"""How much lighter than a step nearby its ringing is, if that stands alone and if it does not."""
_GAP = 6
"""In pixels: two beads touch across this many of mixed colour."""


@dataclass(frozen=True, eq=False)
class Beads:
    points: Points
    weights: NDArray[np.floating]
    trust: NDArray[np.floating]
    """The mean over each one's pixels."""
    beside: NDArray[np.floating]
    """The weight just beside each, over its own."""
    shared: NDArray[np.floating]
    """The share of the pictures that show each."""

    @classmethod
    def of(cls, cloud: Cloud, pictures: Sequence[Cloud]) -> Self:
        """Heaviest first. `cloud` is that of all pictures together, and `pictures` count toward `shared`."""
        tree, free, rows = KDTree(cloud.points), np.ones(len(cloud.points), bool), []
        for seed in np.argsort(-cloud.weights)[: np.count_nonzero(cloud.weights > _LIGHTEST_SEED)]:
            if not free[seed] or len(rows) == _MOST_BEADS:
                continue
            core = np.array(tree.query_ball_point(cloud.points[seed], SPACING / 2), np.intp)
            free[core] = False
            if (weight := cloud.weights[core].sum()) >= LIGHTEST:
                centre = cloud.weights[core] @ cloud.points[core] / weight
                around = np.array(tree.query_ball_point(centre, SPACING), np.intp)
                free[around] = False
                beside = cloud.weights[around].sum() / weight - 1
                rows.append([*centre, weight, weight / cloud.pixels[core].sum(), beside])
        table = np.array(rows).reshape(-1, 6)
        points, (weights, trust, beside) = table[:, :3], table[:, 3:].T
        shown = sum((_shown(points, each) for each in pictures), np.zeros(len(points)))
        return cls(points, weights, trust, beside, shown / max(len(pictures), 1))

    def __getitem__(self, which: NDArray) -> Beads:
        return Beads(*(getattr(self, field.name)[which] for field in fields(self)))

    @cached_property
    def distances(self) -> NDArray[np.floating]:
        return cdist(self.points, self.points)

    @property
    def are_steps(self) -> bool:
        """Whether many of them stand alone. A fixed range makes flat colours of any palette's ends."""
        weights = self.weights.clip(max=np.sort(self.weights)[-_CLIPPED - 1 :][0]) ** 0.5
        return bool(np.average(self.beside < _ISOLATED, weights=weights) > _STEPPED)


def _shown(points: Points, picture: Cloud) -> NDArray[np.bool_]:
    nearest = KDTree(points).query(picture.points, distance_upper_bound=SPACING)[1]
    return np.bincount(nearest, picture.weights, len(points) + 1)[:-1] >= _SHOWN


def without_mixtures(beads: Beads) -> Beads:
    """The steps themselves, without their ringing and the blends along their edges."""
    ratio = np.where(beads.beside < _ISOLATED, _RINGING[0], _RINGING[1])
    heavier = beads.weights > (ratio * beads.weights)[:, None]
    outweighed = heavier & (beads.distances < NEXT)
    thin = (beads.beside < 2 * _ISOLATED) & (beads.trust > MIXTURE / 2)  # A step on a steep slope.
    return beads[((beads.trust > MIXTURE) | thin) & ~outweighed.any(axis=1) & (beads.beside < 1)]


def touches(beads: Beads, swatches: Sequence[Swatch]) -> NDArray[np.intp]:
    """How often each two beads follow one another along a row or a column of pixels."""
    count, seen = len(beads.points), np.zeros(CELLS, bool)
    for swatch in swatches:
        seen[swatch.cells] = True
    bead_of = np.full(CELLS, count, np.int32)  # `count` stands for none.
    colours = weighted(centre_of(np.flatnonzero(seen)))
    bead_of[seen] = KDTree(beads.points.reshape(-1, 3)).query(colours, distance_upper_bound=SPACING)[1]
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
