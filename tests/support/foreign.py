"""Sites whose palette we lack, for the tests and the benchmarks of learning.

Each palette of the `cmap` package belongs to one of two halves, as each scene does. The constants of
learning were chosen on `tune`; published figures come from `report`.
"""

import io
from dataclasses import dataclass
from functools import cache

import numpy as np
from cmap import Colormap
from PIL import Image
from scenes import draw, enlarged, half_of, saved, with_overlays
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr

from palette_audit.thermal.palettes.tables import built_in


@dataclass(frozen=True)
class Foreign:
    """A palette of `cmap`, cut into `steps` flat colours if that is given."""

    name: str
    steps: int | None = None

    @property
    def positions(self):
        """Where each level's colour lies along the palette, from 0 to 1."""
        levels = np.arange(256)
        return levels * self.steps // 256 / (self.steps - 1) if self.steps else levels / 255

    @property
    def colours(self):
        return Colormap(self.name)(self.positions, bytes=True)[:, :3]


def has_a_likeness(colours):
    """Whether over half of its colours are within 20 RGB units of one built-in palette."""
    return any(
        (cdist(colours, each.colours, "chebyshev").min(axis=1) < 20).mean() > 0.5 for each in built_in()
    )


@cache
def chosen(half, count, seed):
    """Palettes that run from one end to another and have no likeness in ours. Every sixth is stepped."""
    catalogue, rng, found = Colormap.catalog(), np.random.default_rng(seed), []
    names = catalogue.unique_keys(
        False, True, categories=["sequential", "diverging", "miscellaneous"], interpolation="linear"
    )
    for name in rng.permutation(sorted(name for name in names if half_of(name) == half)):
        palette = Foreign(str(name), int(rng.integers(8, 21)) if len(found) % 6 == 5 else None)
        if len(found) < count and not has_a_likeness(palette.colours):
            found.append(palette)
    return found


def site_pictures(frames, colours, rng, overlays):
    """The JPEG files of one camera, of quality 75 to 95. A masked background is black or the cold end."""
    side, background = rng.choice([320, 480, 640]), (None, (0, 0, 0))[rng.integers(2)]
    files = []
    for celsius in frames:
        picture = draw(enlarged(celsius, side), colours, background=background)
        files.append(
            saved(with_overlays(picture, colours, rng) if overlays else picture, rng.integers(75, 96))
        )
    return files


def decoded(files):
    return [np.asarray(Image.open(io.BytesIO(file))) for file in files]


def rank_correlation(table, palette, frames):
    """Between the true places of the frames' pixels on the palette, and their colours' places in `table`."""
    spread = [(each - np.nanmin(each)) / (np.nanmax(each) - np.nanmin(each)) for each in frames]
    levels = np.concatenate(
        [np.rint(255 * each[np.isfinite(each)][:: each.size // 2000 + 1]) for each in spread]
    )
    levels = levels.astype(int)
    return spearmanr(
        palette.positions[levels], cdist(palette.colours, table).argmin(axis=1)[levels]
    ).statistic
