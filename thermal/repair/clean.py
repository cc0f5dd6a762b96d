"""From a picture in a known palette to its scene: no margins, no overlays, no background colour."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..fill import fill
from ..masks import Mask, grown, histogram, hull, shrunk
from ..palettes.tables import Palette
from ..recipe import Levels, Rgb
from .cutout import cut_out, without_margins
from .invert import flat_levels, invert
from .overlay import STRAY, find_overlays

_LONGEST_SIDE = 2048
_ROUNDING = 4
"""In RGB units: how far a lossless picture may be from our copy of its palette."""
_LEAP = 16
"""In levels: a pixel this far from its neighbours, and off the palette, is noise."""
_SPARE = 0.0003
"""The share of pixels at each end that may be artefacts, in a picture that is lossy or drawn on."""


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
    overlaid: bool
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


def clean(rgb: Rgb, palette: Palette, masked: bool) -> Cleaned:
    """`masked` says that the recipe has a background, so that one is looked for."""
    step = -(-max(rgb.shape) // _LONGEST_SIDE)
    whole = np.ascontiguousarray(rgb[::step, ::step])
    rgb = without_margins(whole)
    levels, misfit = invert(rgb, palette)
    cutout = cut_out(rgb) if masked else None
    subject = cutout.subject if cutout else np.ones(levels.shape, dtype=bool)
    if cutout:
        levels *= subject
    holes = (misfit > STRAY) & subject
    area = max(np.count_nonzero(subject), 1)
    exact = np.count_nonzero((misfit > _ROUNDING) & subject & ~holes) < area / 100
    exact &= not cutout or cutout.crisp
    overlays = find_overlays(
        rgb, levels, holes if not cutout or exact else holes & shrunk(subject, 1), cutout
    )

    sure = subject & ~holes
    if overlays is not None:
        sure &= ~overlays
        holes |= overlays
        if cutout:
            # Letters on the background are no part of the subject, and neither are the specks around them.
            solid = grown(shrunk(sure, 2), 3)
            sure &= solid | ~grown(overlays, 8)
            # Under an overlay the outline runs on from both sides, and does not bulge out.
            beneath = (fill(sure.view(np.uint8), overlays) > 0.4) & grown(hull(sure & solid), 1)
            subject = np.where(overlays, beneath, sure | holes & solid)
    if cutout and not exact:
        rim = subject & ~shrunk(subject, 1)
        holes |= rim & (misfit > STRAY // 2)
        if not cutout.crisp:
            sure &= ~rim
    if not exact:
        # Where a palette bends back on itself, a little noise in colour is a leap in level.
        holes |= (cv2.absdiff(levels, cv2.medianBlur(levels, 3)) > _LEAP) & (misfit > 2 * _ROUNDING)
        sure &= ~holes
    holes &= subject
    if holes.any():
        levels = _filled(levels, holes, subject & ~holes)

    counts = histogram(levels, sure & (misfit <= STRAY // 2) if not exact else sure)
    area = max(np.count_nonzero(subject), 1)
    at_cold, at_hot = (
        cutout is not None and bool(np.abs(cutout.colour.astype(int) - palette.colours[end]).max() <= 20)
        for end in (0, 255)
    )
    return Cleaned(
        levels=levels,
        subject=subject if cutout else None,
        ends=_ends(counts, spare=0 if exact and overlays is None else _SPARE),
        reach=_ends(counts, spare=0),
        exact=bool(exact),
        overlaid=overlays is not None,
        foreign_background=(cutout is not None and not at_cold) or rgb is not whole,
        background_end=at_cold - at_hot,
        hidden=np.count_nonzero(holes) / area,
        unrecovered=(np.count_nonzero(holes) + float(counts[flat_levels(palette)].sum())) / levels.size,
        clipped=float(counts[255] / area),
    )


def _filled(levels: Levels, holes: Mask, known: Mask) -> Levels:
    filled, at = levels.copy(), np.flatnonzero(holes)
    filled.put(at, (fill(levels, ~known).take(at) + 0.5).astype(np.uint8))
    return filled


def _ends(counts: np.ndarray, spare: float) -> tuple[int, int]:
    """The extremes once a `spare` share of stray pixels is left out at each end."""
    total, ignored = counts.cumsum(), spare * counts.sum()
    if not total[-1]:
        return 0, 0
    return int(np.argmax(total > ignored)), int(np.argmax(total >= total[-1] - ignored))
