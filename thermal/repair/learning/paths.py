"""Ways to put beads in order. Text, icons and noise are left on side branches."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, permutations, product
from math import fsum

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree, shortest_path

from .beads import LIGHTEST, NEXT, SPACING, Beads

Path = NDArray[np.intp]
"""Numbers of beads, in order."""
Touches = NDArray[np.intp]
"""How often each two beads touch."""

_FEWEST_TOUCHES, _FIRM_TOUCHES = 3, 8
"""Fewer than the first are chance. Fewer than the second may be where a palette's ends come near."""
_NEAR, _FAR = 1.5 * SPACING, 6 * SPACING
"""Between these distances a link weakens with the cube of its length: a steep edge skips many levels."""
_FIRM = 0.35
"""The mean trust of a bead's pixels above which it lies in smooth regions."""
_HEAVY = 0.02
"""The share of the trusted pixels in a stretch that is part of the scene, and no label or logo."""
_MOST_STRETCHES = 4
"""A room, clothes, skin and a hot object. Colours in more pieces are left to the tree."""
_WIDEST_STEP = 1.8
"""Times the usual distance between steps. Two that lie further apart are not neighbours."""
_RIM = 2.0
"""Against the logarithm of a join's length: a body meets its room with its coldest colours."""
_END = 2
"""In beads: the end of a path."""
_ENDS = 4.0
"""Against the logarithm of a join's length: an end that all pictures show, over one that hardly any does."""
_AS_SHARED = 0.3
"""A path whose ends this share of the pictures fewer show is the worse one, however orderly."""
_AS_COMPLETE = 0.03
"""A share of the beads: a path that leaves out this many more than another may still be the better one."""


def best_path(beads: Beads, touching: Touches, stepped: bool) -> Path:
    """Of those that pass by about all the beads, the one along which neighbouring pixels lie closest."""
    paths = [path for path in likely_paths(beads, touching, stepped) if len(path) > 1]
    if not paths:
        return np.zeros(0, np.intp)
    worth = beads.weights**0.5 * beads.trust
    passed = [np.average(beads.distances[:, path].min(axis=1) < _NEAR, weights=worth) for path in paths]

    def disorder(path: Path) -> float:
        place = beads.distances[:, path].argmin(axis=1) / len(path)
        return float((touching * np.abs(place[:, None] - place)).sum())

    paths = [path for path, share in zip(paths, passed, strict=True) if share >= max(passed) - _AS_COMPLETE]
    most = max(shared_ends(path, beads) for path in paths)
    return min((path for path in paths if shared_ends(path, beads) >= most - _AS_SHARED), key=disorder)


def likely_paths(beads: Beads, touching: Touches, stepped: bool) -> Iterator[Path]:
    # Heavy beads link best, so that noise hangs off the curve's sides.
    often = touching * (touching >= _FEWEST_TOUCHES) * np.minimum.outer(beads.weights, beads.weights) ** 0.25
    strength = often / beads.distances.clip(_NEAR, _FAR) ** 3
    yield heaviest_path(strength, beads.weights)
    if stepped:  # A room's one or two steps touch the whole outline of a body, so the colour may say more.
        strength = often**0.5 / beads.distances.clip(_NEAR) ** 3
        yield heaviest_path(strength, beads.weights)
    usual = np.median(np.sort(beads.distances)[:, 1]) if stepped else 0
    close = (beads.distances < max(NEXT, _WIDEST_STEP * usual)) & (touching >= _FIRM_TOUCHES)
    if 1 < len(stretches := firm_stretches(beads, strength * close)) <= _MOST_STRETCHES:
        yield joined(stretches, beads, touching)


def heaviest_path(strength: NDArray[np.floating], weights: NDArray[np.floating]) -> Path:
    """In the tree of the strongest links.

    Weights count by their logarithm, so that a rare stretch of many beads outweighs one flat colour.
    """
    cost = np.divide(1, strength, out=np.zeros_like(strength), where=strength > 0)
    tree = minimum_spanning_tree(cost).toarray() > 0
    worth = np.log1p(weights / LIGHTEST) ** 2
    halves = (worth[:, None] + worth) / 2
    between, before = shortest_path((tree | tree.T) * halves, return_predecessors=True)
    first, last = np.unravel_index(np.where(np.isfinite(between), between + halves, 0).argmax(), tree.shape)
    return _walked(before[first], int(last))


def firm_stretches(beads: Beads, strength: NDArray[np.floating]) -> list[Path]:
    """The heavy runs of beads that smooth regions show. A body and its room are two, with an edge between."""
    firm = beads.trust > _FIRM
    within = strength * (firm & firm[:, None])
    runs = np.asarray(connected_components(within > 0)[1], np.intp)
    heavy = np.flatnonzero(np.bincount(runs, beads.weights) >= _HEAVY * beads.weights.sum())
    members = (np.flatnonzero(runs == run) for run in heavy)
    return [each[heaviest_path(within[np.ix_(each, each)], beads.weights[each])] for each in members]


def joined(stretches: list[Path], beads: Beads, touching: Touches) -> Path:
    """End to end, the likeliest way, and through the colours that the edges between them show.

    The tree joins a room by its commonest colour, and so loses half of it.
    """
    ways = [(each, each[::-1]) for each in stretches]
    rims = {(way[0], way[-1]): rim_toward_end(way, beads, touching) for both in ways for way in both}

    def cost(order: Sequence[Path]) -> float:
        return -_ENDS * shared_ends(np.concatenate(order), beads) + fsum(
            np.log(beads.distances[one[-1], two[0]]) - _RIM * (rims[one[0], one[-1]] + rims[two[-1], two[0]])
            for one, two in pairwise(order)
        )

    best = min((order for each in permutations(ways) for order in product(*each)), key=cost)
    spare = np.flatnonzero(beads.distances[:, np.concatenate(stretches)].min(axis=1) >= _NEAR)
    path = [best[0]]
    for one, two in pairwise(best):
        between = np.r_[one[-1], spare, two[0]]
        among = np.ix_(between, between)
        # Squared, many short steps cost less than one long one.
        steps = beads.distances[among] ** 2 * np.where(touching[among], 1, 2)
        before = shortest_path(steps, indices=0, return_predecessors=True)[1]
        path += [between[_walked(before, len(between) - 1)[1:-1]], two]
    return np.concatenate(path)


def shared_ends(path: Path, beads: Beads) -> float:
    """From 0 to 2. A camera that stretches each picture over its whole palette shows both ends in all."""
    return float(beads.shared[path[:_END]].min() + beads.shared[path[-_END:]].min())


def rim_toward_end(stretch: Path, beads: Beads, touching: Touches) -> float:
    """From -1 to 1: whether it touches other things nearer its last bead than most of it lies."""
    own = np.flatnonzero(beads.distances[:, stretch].min(axis=1) < _NEAR)
    places, weights = beads.distances[np.ix_(own, stretch)].argmin(axis=1), beads.weights[own]
    outward = np.delete(touching[own], own, axis=1).sum(axis=1)
    if not outward.any():
        return 0.0
    usual = np.average(places, weights=weights)
    spread = np.average((places - usual) ** 2, weights=weights) ** 0.5
    return float(np.tanh((np.average(places, weights=outward) - usual) / (spread + 1)))


def _walked(before: NDArray[np.integer], last: int) -> Path:
    path = [last]
    while before[path[-1]] >= 0:
        path.append(int(before[path[-1]]))
    return np.array(path[::-1])
