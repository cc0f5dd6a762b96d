"""How far a learned table's errors may move the network's answer to one picture."""

from collections.abc import Callable

import numpy as np

from ...thermal.recipe import Levels

_BENDS = (1, 3)
"""In half waves along the table: one bend of the whole, and one of its parts."""
_SAFETY = 2.0
"""In standard deviations of the move. One table errs alike in all its pictures, so few may exceed it."""


def margin_for(doubt: float, levels: Levels, logit: float, logit_of: Callable[[Levels], float]) -> float:
    """In logits. The network is run again on levels that are misplaced by `doubt`, as the table's may be."""
    if not doubt:
        return 0.0
    moves = [logit_of(bent(doubt, waves).take(levels)) - logit for waves in _BENDS]
    return _SAFETY * float(np.sqrt(np.mean(np.square(moves))))


def bent(doubt: float, waves: int) -> Levels:
    """A new level for each, `doubt` away at the root mean square. The ends, and a background, stay."""
    levels = np.arange(256)
    moved = levels + doubt * np.sqrt(2) * np.sin(np.pi * waves * levels / 255)
    return np.rint(moved).clip(0, 255).astype(np.uint8)
