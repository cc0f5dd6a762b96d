"""From a picture in a known palette to its scene: no margins, no overlays, no background colour."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from ..fill import fill
from ..masks import Box, Mask, grown, histogram, hull, mean_size, shrunk
from ..palettes.tables import Palette
from ..recipe import Levels, Rgb
from .cutout import Cutout, cut_out, without_margins
from .invert import STRAY, Misfit, flat_levels, invert
from .overlay import Marks, find_overlays
from .terraces import sloped

_LONGEST_SIDE = 2048
"""In pixels: no thermal sensor is finer, so a larger picture loses nothing by being thinned out."""
_ROUNDING = 5
"""In RGB units: how far a lossless picture may be from our copy of its palette, as at Ironbow's cold end."""
_MOST_INEXACT = 0.01
"""The share of a lossless subject that may be further off, such as the soft edges of letters."""
_DOUBTFUL = STRAY // 2
"""In RGB units: a pixel this far off the palette is a mixture, and may show a level that the scene lacks."""
_LEAP = 16
"""In levels: a pixel this far from its neighbours, and off the palette, is noise."""
_SPARE = 0.0003
"""The share of pixels at each end that may be artefacts, in a picture that is lossy or drawn on."""
_SPECK = 2
"""In pixels: what vanishes when shrunk by this much is a letter or its ringing, and no limb."""
_SPECK_REACH = 8
"""In pixels: JPEG scatters specks as far as one block from an overlay."""
_MOSTLY_SUBJECT = 0.4
"""The share of its surroundings that must be subject, for a hidden pixel to be subject too."""
_SAME_COLOUR = 20
"""In RGB units: a background this near an end of the palette was drawn in it, and then compressed."""


@dataclass(frozen=True, eq=False)
class Cleaned:
    """The levels as the picture drew them."""

    levels: Levels
    subject: Mask | None
    """None where the picture has no masked background."""
    ends: tuple[int, int]
    """The lowest and the highest level that we are sure of."""
    reach: tuple[int, int]
    """The same with every doubtful pixel counted: a real extreme may be one small spot."""
    exact: bool
    """Whether the picture is lossless, so that `ends` are the subject's true extremes."""
    misfit: float
    """The mean distance of the subject's sure pixels from the palette, in RGB units of the worst channel."""
    overlays: Mask | None
    """The pixels that were drawn over. None for a clean picture."""
    margins: Box | None
    """Where the scene lay in the thinned picture. None if it had no margins."""
    foreign_background: bool
    """Margins, or a background in another colour than the palette's cold end."""
    background_end: int
    """1 if the background has the colour of the palette's cold end, -1 if of its hot end, else 0."""
    hidden: float
    """The share of the subject that was drawn over, or in no colour of the palette."""
    unrecovered: float
    """The share of the picture whose level was guessed: hidden, or on a flat stretch of the palette."""
    clipped: float
    """The share of the subject at the palette's hot end."""

    @property
    def overlaid(self) -> bool:
        return self.overlays is not None

    def reversed(self) -> Cleaned:
        """About what the reverse of its palette would give, at little cost."""
        return replace(
            self,
            levels=~self.levels if self.subject is None else ~self.levels * self.subject,
            ends=(255 - self.ends[1], 255 - self.ends[0]),
            reach=(255 - self.reach[1], 255 - self.reach[0]),
            background_end=-self.background_end,
        )


@dataclass(frozen=True, eq=False)
class Pixels:
    """What is known of each pixel. A pixel on a blurred rim is subject, yet neither sure nor a hole."""

    subject: Mask
    sure: Mask
    """Those whose level tells of the subject's range."""
    holes: Mask
    """Those whose level is to be filled in."""


def clean(rgb: Rgb, palette: Palette, masked: bool) -> Cleaned:
    """`masked` says that the recipe has a background, so that one is looked for."""
    rgb, margins = without_margins(thinned(rgb))
    levels, misfit = invert(rgb, palette)
    cutout = cut_out(rgb) if masked else None
    if cutout:
        levels *= cutout.subject
    pixels = on_the_palette(misfit, cutout)
    exact = is_exact(misfit, pixels) and (not cutout or cutout.crisp)
    # A blurred outline is off the palette too, and is no sign of an overlay.
    stray = pixels.holes & shrunk(pixels.subject, 1) if cutout and not exact else pixels.holes
    overlays = find_overlays(Marks(rgb, levels, misfit), stray, cutout, palette.steps)
    if overlays is not None:
        pixels = outline_under(overlays, pixels) if cutout else hidden_by(overlays, pixels)
    if not exact:
        pixels = without_leaps(levels, misfit, without_rim(misfit, pixels, cutout) if cutout else pixels)
    holes = pixels.holes & pixels.subject
    levels = filled(levels, holes, pixels.subject)

    counts = histogram(levels, pixels.sure if exact else pixels.sure & (misfit <= _DOUBTFUL))
    area, guessed = max(np.count_nonzero(pixels.subject), 1), np.count_nonzero(holes)
    at_cold, at_hot = (_is_drawn_in(cutout, palette.colours[end]) for end in (0, 255))
    return Cleaned(
        levels=sloped(levels, palette.steps, pixels.subject) if palette.steps else levels,
        subject=pixels.subject if cutout else None,
        ends=ends(counts, spare=0 if exact and overlays is None else _SPARE),
        reach=ends(counts, spare=0),
        exact=exact,
        misfit=mean_size(misfit, pixels.sure),
        overlays=overlays,
        margins=margins,
        foreign_background=(cutout is not None and not at_cold) or margins is not None,
        background_end=at_cold - at_hot,
        hidden=guessed / area,
        unrecovered=(guessed + float(counts[flat_levels(palette)].sum())) / levels.size,
        clipped=float(counts[255] / area),
    )


def thinned(rgb: Rgb, longest: int = _LONGEST_SIDE) -> Rgb:
    step = -(-max(rgb.shape) // longest)
    return np.ascontiguousarray(rgb[::step, ::step])


def on_the_palette(misfit: Misfit, cutout: Cutout | None) -> Pixels:
    """The first guess: the subject's pixels are sure unless they are in a foreign colour."""
    subject = cutout.subject if cutout else np.ones(misfit.shape, dtype=bool)
    holes = (misfit > STRAY) & subject
    return Pixels(subject, subject & ~holes, holes)


def is_exact(misfit: Misfit, pixels: Pixels) -> bool:
    """Whether the subject has the palette's very colours."""
    inexact = np.count_nonzero((misfit > _ROUNDING) & pixels.sure)
    return bool(inexact < _MOST_INEXACT * max(np.count_nonzero(pixels.subject), 1))


def hidden_by(overlays: Mask, pixels: Pixels) -> Pixels:
    return Pixels(pixels.subject, pixels.sure & ~overlays, pixels.holes | overlays)


def outline_under(overlays: Mask, pixels: Pixels) -> Pixels:
    """As `hidden_by`, for a cut-out subject, whose outline the overlays hide too."""
    pixels = hidden_by(overlays, pixels)
    # Letters on the background are no part of the subject, and neither are the specks around them.
    solid = grown(shrunk(pixels.sure, _SPECK), _SPECK + 1)
    sure = pixels.sure & (solid | ~grown(overlays, _SPECK_REACH))
    # Under an overlay the outline runs on from both sides, and does not bulge out.
    beneath = (fill(sure.view(np.uint8), overlays) > _MOSTLY_SUBJECT) & grown(hull(sure & solid), 1)
    return Pixels(np.where(overlays, beneath, sure | pixels.holes & solid), sure, pixels.holes)


def without_rim(misfit: Misfit, pixels: Pixels, cutout: Cutout) -> Pixels:
    """In a lossy picture the background's colour runs into the subject's outermost pixels."""
    rim = pixels.subject & ~shrunk(pixels.subject, 1)
    sure = pixels.sure if cutout.crisp else pixels.sure & ~rim
    return Pixels(pixels.subject, sure, pixels.holes | rim & (misfit > _DOUBTFUL))


def without_leaps(levels: Levels, misfit: Misfit, pixels: Pixels) -> Pixels:
    """Where a palette bends back on itself, a little noise in colour is a leap in level."""
    leaps = (cv2.absdiff(levels, cv2.medianBlur(levels, 3)) > _LEAP) & (misfit > 2 * _ROUNDING)
    return hidden_by(pixels.holes | leaps, pixels)


def filled(levels: Levels, holes: Mask, subject: Mask) -> Levels:
    """Each hole is given the level of the subject around it."""
    if not holes.any():
        return levels
    whole, at = levels.copy(), np.flatnonzero(holes)
    whole.put(at, (fill(levels, holes | ~subject).take(at) + 0.5).astype(np.uint8))
    return whole


def ends(counts: NDArray[np.float64], spare: float) -> tuple[int, int]:
    """The extremes of a histogram, once a `spare` share of stray pixels is left out at each end."""
    total, ignored = counts.cumsum(), spare * counts.sum()
    if not total[-1]:
        return 0, 0
    return int(np.argmax(total > ignored)), int(np.argmax(total >= total[-1] - ignored))


def _is_drawn_in(cutout: Cutout | None, colour: NDArray[np.uint8]) -> bool:
    return cutout is not None and bool(np.abs(cutout.colour.astype(int) - colour).max() <= _SAME_COLOUR)
