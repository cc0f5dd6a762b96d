"""What the profile's tests share."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

_LEAST_SHRINKAGE = 0.05
"""The share of a covariance that is a sphere, however many samples there are."""


class Fitted(BaseModel):
    """Numbers that were fitted to the training scenes, and that a model file stores."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


def precision_of(samples: NDArray) -> NDArray:
    """The inverse covariance, shrunk toward a sphere, the more so the fewer the samples."""
    centred = samples - samples.mean(axis=0)
    covariance = centred.T @ centred / len(samples)
    size = len(covariance)
    shrink = min(1.0, _LEAST_SHRINKAGE + size / len(samples) / 2)
    sphere = (np.trace(covariance) / size + 1e-3) * np.eye(size)
    return np.linalg.inv((1 - shrink) * covariance + shrink * sphere)
