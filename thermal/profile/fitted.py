"""What the profile's tests share."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict

_FOLDS = 5
"""The folds by subject in which the tests' errors are measured."""
_LEAST_SHRINKAGE = 0.05
"""The share of a covariance that is a sphere, however many samples there are."""


class Fitted(BaseModel):
    """Numbers that were fitted to the training scenes, and that a model file stores."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


def by_subject(subjects: ArrayLike, count: int = _FOLDS) -> Iterator[NDArray[np.bool_]]:
    """The rows that each of `count` folds holds out, which are all those of some subjects."""
    part = np.unique(subjects, return_inverse=True)[1] % count
    return (part == number for number in np.unique(part))


def mahalanobis(offsets: NDArray, precision: NDArray) -> NDArray:
    """The length of each offset along the last axis, in standard deviations."""
    return np.sqrt(((offsets @ precision) * offsets).sum(axis=-1))


def precision_of(samples: NDArray) -> NDArray:
    """The inverse covariance, shrunk toward a sphere, the more so the fewer the samples."""
    centred = samples - samples.mean(axis=0)
    covariance = centred.T @ centred / len(samples)
    size = len(covariance)
    shrink = min(1.0, _LEAST_SHRINKAGE + size / len(samples) / 2)
    sphere = (np.trace(covariance) / size + 1e-3) * np.eye(size)
    return np.linalg.inv((1 - shrink) * covariance + shrink * sphere)
