"""How near an answer is to another.

Here logits are a `Decision`'s, along the last axis, and are counted from its threshold. With a 0 before them
for the first negative class they are every class's score, and the highest score wins.
"""

import numpy as np
from numpy.typing import NDArray

from . import Floats


def winners(logits: Floats) -> NDArray[np.intp]:
    """0 for the first negative class, and from 1 for each logit's. A tie goes as at a threshold."""
    return np.where(logits.max(axis=-1) >= 0, logits.argmax(axis=-1) + 1, 0)


def leads(logits: Floats, ranked_by: Floats | None = None) -> Floats:
    """Of the winner over each rival, the nearest first. For two classes it is the way to the threshold.

    With `ranked_by`, those logits say who the winner and the rivals are.
    """
    order = np.argsort(-_scores(logits if ranked_by is None else ranked_by), axis=-1)
    ranked = np.take_along_axis(_scores(logits), order, axis=-1)
    return ranked[..., :1] - ranked[..., 1:]


def crossings(logits: Floats, moves: Floats) -> NDArray[np.intp]:
    """For each move, the number of these images whose winner it would change."""
    before = winners(logits)
    # Classes first, since NumPy is slow along a short last axis.
    scores = np.ascontiguousarray(_scores(logits).T)
    behind = scores[before, np.arange(len(before))] - scores
    return np.array(
        [np.count_nonzero((move[:, None] - move[before] > behind).any(axis=0)) for move in _scores(moves)]
    )


def softmax(scores: Floats) -> Floats:
    """Along the last axis. SciPy's would add its import to every command's start."""
    raised = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return raised / raised.sum(axis=-1, keepdims=True)


def _scores(logits: Floats) -> Floats:
    return np.concatenate([np.zeros_like(logits[..., :1]), logits], axis=-1)
