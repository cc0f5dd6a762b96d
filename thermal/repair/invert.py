"""From a picture in a known palette back to levels."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from ..palettes.tables import FLAT_RUN, Palette
from ..recipe import Levels, Rgb
from .colour import CELLS, centre_of, largest_channel, nearest

Misfit = NDArray[np.uint8]
"""How far each pixel's colour is from its level's, in RGB units of the worst channel."""

STRAY = 40
"""In RGB units: a pixel this far from the palette tells nothing of its level."""


def invert(rgb: Rgb, palette: Palette) -> tuple[Levels, Misfit]:
    """Each pixel's nearest level, and how far it is from that."""
    codes = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA).view("<u4")[..., 0]
    codes &= 0xFFFFFF
    levels = _level_of_colour(palette).take(codes)
    fitted = cv2.applyColorMap(levels, palette.colours.reshape(256, 1, 3))
    return levels, largest_channel(cv2.absdiff(rgb, fitted))


@lru_cache(maxsize=64)
def flat_levels(palette: Palette) -> NDArray[np.bool_]:
    """The levels that their colour does not tell apart."""
    _, which, counts = np.unique(palette.colours, axis=0, return_inverse=True, return_counts=True)
    return counts[which.ravel()] >= FLAT_RUN


@lru_cache(maxsize=12)
def _level_of_colour(palette: Palette) -> NDArray[np.uint8]:
    """A level for each of the 2²⁴ colours (16 MB): exact for the palette's own, by cell for the others."""
    codes = palette.colours @ np.array([1, 2**8, 2**16])
    _, which = np.unique(codes, return_inverse=True)
    # Of several levels with one colour, the middle one is least wrong. At an end it is the end itself.
    middle = np.rint(np.bincount(which, np.arange(256)) / np.bincount(which))[which].astype(np.uint8)
    middle[codes == codes[-1]], middle[codes == codes[0]] = 255, 0
    by_cell = middle[nearest(centre_of(np.arange(CELLS)), palette.colours[None])[0]].reshape(64, 64, 64)
    table = by_cell.repeat(4, axis=2).repeat(4, axis=1).repeat(4, axis=0).ravel()
    table[codes] = middle
    return table
