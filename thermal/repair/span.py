"""Whether a picture was drawn from one end of its palette to the other, and its levels if it had been."""

from ..recipe import Levels, scale
from .clean import Cleaned

_EXACT_ENDS = (8, 252)
"""In levels: how near its palette's ends a lossless picture comes. Flat stretches there cost a few."""
_EXACT_COLD_ON_COLD = 80
"""In levels: the coldest pixels vanish in a background of their colour, and the next may be far off."""
_WORN_ENDS = (24, 241)
"""In levels: compression, resampling and overlays wear down both ends."""
_WORN_RIM = 140
"""In levels: a cut-out subject is coldest at its rim, which wears down most of all."""
_LOST_RIM = 0.1
"""The share of a cut-out subject's range that a lossy picture loses with its coldest rim, on average."""
_MOST_CLIPPED = 0.03
"""The share of a subject at the hot end. Drawn over its own range, only its hottest spot is there."""


def spans_its_palette(cleaned: Cleaned) -> bool:
    """Whether the subject was drawn from end to end, allowing for the extremes that a picture loses."""
    low, high = cleaned.reach if cleaned.subject is None else cleaned.ends
    if cleaned.exact and not cleaned.overlaid:
        cold, hot = _EXACT_ENDS
        return low <= (_EXACT_COLD_ON_COLD if cleaned.background_end == 1 else cold) and high >= hot
    cold, hot = _WORN_ENDS
    return low <= (cold if cleaned.subject is None else _WORN_RIM) and high >= hot


def is_clipped(cleaned: Cleaned) -> bool:
    """Whether the subject was hotter than the range that it was drawn over."""
    return cleaned.clipped >= _MOST_CLIPPED


def over_all_levels(cleaned: Cleaned, masked: bool) -> Levels:
    """The subject spread from its own minimum to its maximum. With `masked`, level 0 is the background."""
    subject = cleaned.subject if cleaned.subject is not None or not masked else cleaned.levels >= 0
    if spans_its_palette(cleaned):
        return cleaned.levels if subject is None else (cleaned.levels + (cleaned.levels == 0)) * subject
    return scale(cleaned.levels, subject, span_of(cleaned))


def span_of(cleaned: Cleaned) -> tuple[float, float]:
    """The levels at which the subject's minimum and maximum were drawn."""
    if spans_its_palette(cleaned):
        return 0, 255
    low, high = cleaned.ends
    lost = _LOST_RIM if cleaned.subject is not None and not cleaned.exact else 0
    return low - lost * (high - low), high
