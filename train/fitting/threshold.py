"""`--sensitivity`: the threshold that finds a given share of the cases."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

_SUREST = 1e-6
"""As a probability, from 0 and from 1. A model file's float32 can place no threshold further out."""


def threshold_for(sensitivity: float, truth: NDArray[np.bool_], probability: NDArray[np.floating]) -> float:
    """From the probabilities of subjects that the model was not fitted to.

    A new case falls below the kth lowest of n with a chance of k / (n + 1), as in Weibull's quantile.
    From there the threshold goes halfway down to the next negative image, since that raises no false alarm.
    """
    logits = logit(probability.clip(_SUREST, 1 - _SUREST))
    highest = np.quantile(logits[truth], 1 - sensitivity, method="weibull")
    below = logits[~truth & (logits < highest)]
    return float(expit((highest + below.max()) / 2 if len(below) else highest))


def too_few_cases(sensitivity: float, subjects: int) -> Iterator[str]:
    """A warning, unless at least one of so many positive subjects may be missed."""
    if subjects / (subjects + 1) < sensitivity:
        yield (
            f"Warning: {subjects} positive subjects are too few to place a sensitivity of {sensitivity:g}. "
            f"Expect about {subjects / (subjects + 1):.2f} on new subjects."
        )
