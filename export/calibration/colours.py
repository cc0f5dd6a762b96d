"""The test behind `off_palette`: how far the input's colours are from the accepted palettes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...models.metadata import Metadata
from ...models.sample import TrainingSample
from ...thermal.palettes.tables import Palette
from ...thermal.resizing.filters import Pixels
from ...thermal.simulate import Drawing

CELL = 8
"""In RGB units: the side of the cells of colour, for a table of 32 KB."""
STEP = 4
"""In pixels: how far apart the pixels are that it looks at."""

_NEAR = 12
"""In RGB units: a colour this near a palette counts as on it. A cell's corner is 7 from its centre."""
JPEG_QUALITIES = (50, 95)
"""The JPEG qualities of the model's own pictures, which must pass."""
_PICTURES = 96
_ROOM = 1.1
"""A ratio: how far beyond the worst of those pictures the limit lies."""
_LEAST_LIMIT = 0.5
"""In RGB units. JPEG leaves grey pictures on their palette, and a limit of nothing would refuse any tint."""


@dataclass(frozen=True, eq=False)
class ColourTest:
    tables: list[NDArray[np.uint8]]
    """For each accepted palette: how far each cell of colour lies beyond `_NEAR` from it."""
    limit: float = 1.0

    @classmethod
    def fit(cls, metadata: Metadata, sample: TrainingSample) -> Self:
        frames = sample.frames
        recipe, palettes = metadata.recipe, metadata.accepted
        padding = recipe.fit.fill if recipe.fit.kind in ("letterbox", "pad") else None
        test = cls([_table(palette, padding) for palette in palettes])
        qualities = np.linspace(*JPEG_QUALITIES, _PICTURES).astype(int).tolist()
        pictures = (
            Drawing(palettes[n % len(palettes)], quality, screen=0)(
                frames[n % len(frames)], recipe.scaling.masked
            )
            for n, quality in enumerate(qualities)
        )
        distances = [test.of(recipe.as_is(picture)) for picture in pictures]
        # Training pictures have colours of their own in overlays and backgrounds, and those are no fault.
        own = [test.of(recipe.as_is(each.picture)) for each in sample.specimens if each.picture is not None]
        worst = max([float(np.quantile(distances, 0.98)), *own])
        return replace(test, limit=max(_ROOM * worst, _LEAST_LIMIT))

    def of(self, tensor: Pixels) -> float:
        red, green, blue = tensor[:, ::STEP, ::STEP].clip(0, 255).astype(np.intp) // CELL
        cells = np.ravel_multi_index((red, green, blue), (256 // CELL,) * 3)
        return min(float(table.take(cells).mean()) for table in self.tables) / self.limit


def _table(palette: Palette, padding: int | None) -> NDArray[np.uint8]:
    """`padding` is the grey that the recipe may put around a picture, which is no fault."""
    from scipy.spatial import KDTree

    centres = np.indices((256 // CELL,) * 3).reshape(3, -1).T * CELL + (CELL - 1) / 2
    colours = palette.colours if padding is None else np.vstack([palette.colours, [padding] * 3])
    distances = np.asarray(KDTree(colours).query(centres)[0])
    return np.rint(distances - _NEAR).clip(0, 255).astype(np.uint8)
