"""Put a camera's overlays and margins back on a repaired picture, for a model that was trained with them."""

import numpy as np

from ..palettes.tables import Palette
from ..recipe import Levels, Recipe, Rgb, paint
from ..repair.clean import Cleaned, thinned
from ..repair.invert import STRAY, invert
from .look import Look

_INK = 20
"""In RGB units from pure white or black: lettering, even where a palette ends in that colour too."""


def redrawn(
    levels: Levels, rgb: Rgb, seen: Palette, cleaned: Cleaned, recipe: Recipe, look: Look
) -> Rgb | None:
    """`levels` are the repair of `rgb`, which shows `seen`. None where there is nothing to put back."""
    overlays = cleaned.overlays if look.has_overlays else None
    margins = cleaned.margins if look.has_margins else None
    if (overlays is None and margins is None) or levels.shape != cleaned.levels.shape:
        return None
    whole, scene = _recoloured(thinned(rgb), seen, recipe.palette), recipe.picture(levels)
    inside = whole[cleaned.margins] if cleaned.margins else whole
    inside[:] = scene if overlays is None else np.where(overlays[..., None], inside, scene)
    return whole if margins else inside


def _recoloured(rgb: Rgb, seen: Palette, own: Palette) -> Rgb:
    """A scale bar takes the model's palette. Letters, logos and margins keep their colours."""
    levels, misfit = invert(rgb, seen)
    ink = (rgb.min(axis=2) >= 255 - _INK) | (rgb.max(axis=2) <= _INK)
    return np.where((ink | (misfit > STRAY))[..., None], rgb, paint(levels, own))
