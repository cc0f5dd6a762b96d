"""Nearest colours. Distances are in YCbCr, with luma weighted up because JPEG keeps it best."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ..recipe import Rgb

CELLS = 64**3
"""RGB is cut into cells four units wide, so that a search is done once a cell and not once a pixel."""

_WEIGHTED_YCC = np.array(
    [[0.299 * 1.5, 0.587 * 1.5, 0.114 * 1.5], [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]], np.float32
)


def cell_of(rgb: Rgb) -> NDArray[np.int32]:
    coarse = (rgb >> 2).astype(np.int32)
    return coarse[..., 2] << 12 | coarse[..., 1] << 6 | coarse[..., 0]


def centre_of(cells: NDArray[np.integer]) -> NDArray[np.float32]:
    return (np.stack([cells & 63, cells >> 6 & 63, cells >> 12], axis=-1) * 4 + 1.5).astype(np.float32)


def nearest(colours: NDArray[np.number], tables: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], NDArray]:
    """For `[n, 3]` colours and `[k, 256, 3]` tables: each table's nearest level and distance, `[n, k]`."""
    points = weighted(colours)
    entries = weighted(tables.reshape(-1, 3))
    # |p - e|² less |p|², which is the same for every entry, as one matrix product.
    left = np.column_stack([points, np.ones(len(points), np.float32)])
    right = np.vstack([-2 * entries.T, (entries**2).sum(axis=1)])
    step = max(1, 2**16 // len(entries))  # Small enough to stay in the cache, and on one thread.
    levels = np.concatenate(
        [(left[at : at + step] @ right).reshape(-1, 256).argmin(axis=1) for at in range(0, len(left), step)]
    ).reshape(len(points), len(tables))
    matched = entries[levels + 256 * np.arange(len(tables))]
    return levels.astype(np.uint8), np.sqrt(((matched - points[:, None]) ** 2).sum(axis=2))


def largest_channel(rgb: NDArray) -> NDArray[np.uint8]:
    red, green, blue = cv2.split(rgb)
    return np.maximum(np.maximum(red, green), blue)


def weighted(rgb: NDArray[np.number]) -> NDArray[np.float32]:
    """Rows of RGB as points in the space where distances are taken."""
    return np.einsum("nc,kc->nk", rgb.astype(np.float32) - 128, _WEIGHTED_YCC)


def unweighted(points: NDArray[np.floating]) -> NDArray[np.float64]:
    """Such points as rows of RGB again."""
    return (np.linalg.solve(_WEIGHTED_YCC, points.T).T + 128).clip(0, 255).astype(float)
