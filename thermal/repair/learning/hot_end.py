"""Which end of a learned table is hot, by what cameras and bodies usually do."""

from collections.abc import Sequence

import numpy as np

from ...masks import mean_size, shrunk
from ..clean import Cleaned
from .drafts import Draft

SURE = 1.5
"""The evidence that settles it: more than any one sign gives, and with none of the strong ones against."""
_BAR, _SCENES, _LIGHTER, _REDDER = 1.2, 1.2, 0.7, 0.5
"""The most that each sign counts. A bar may be upside down, and a subject colder than its room."""
_CLEAR_DIFFERENCE = 80
"""In RGB units between the ends: this much counts for three quarters of a sign."""
_RIM = 1 / 16
"""The share of a picture's side that is its surroundings, or a masked subject's rim."""


def evidence_of_forward(draft: Draft, cleaned: Sequence[Cleaned]) -> float:
    """Above 0 if the table's last colour seems to be the hot one."""
    cold, hot = (third.mean(axis=0) for third in (draft.palette.colours[:85], draft.palette.colours[-85:]))
    lighter, redder = np.tanh(np.array([[0.3, 0.6, 0.1], [0.5, 0, -0.5]]) @ (hot - cold) / _CLEAR_DIFFERENCE)
    bar = 0 if draft.legend is None else 1 if draft.legend.rises else -1
    scenes = np.mean([warmer_inside(each) for each in cleaned])
    return float(_BAR * bar + _SCENES * scenes + _LIGHTER * lighter + _REDDER * redder)


def warmer_inside(cleaned: Cleaned) -> float:
    """From -1 to 1: whether the middle has higher levels than the edge, as a body has."""
    subject = np.ones(cleaned.levels.shape, bool) if cleaned.subject is None else cleaned.subject
    inside = shrunk(np.pad(subject, 1), max(1, round(_RIM * min(subject.shape))))[1:-1, 1:-1]
    if not inside.any():
        return 0.0
    middle, edge = (mean_size(cleaned.levels, part) for part in (inside, subject & ~inside))
    return float(np.tanh(4 * (middle - edge) / (cleaned.levels[subject].std() + 1)))
