"""Finish a learned table with what a model knows of its scenes: which end is hot, and how it is spaced."""

from collections.abc import Iterator, Sequence

import numpy as np

from ....thermal.palettes.tables import BY_BAR, Palette
from ....thermal.profile.reference import Profile
from ....thermal.profile.scene import Scene
from ....thermal.recipe import Rgb
from ....thermal.repair.clean import Cleaned, clean
from ....thermal.repair.learning.drafts import Draft, drafts
from ....thermal.repair.learning.hot_end import SURE, evidence_of_forward
from ....thermal.repair.learning.spacing import matched, respaced
from ....thermal.repair.span import over_all_levels
from ....thermal.site import Found

_BY_TONE, _BY_COLOURS = 6.0, 11.0
"""In levels: the usual error of a table that was spaced by the training scenes' tone, and evenly."""
_BY_STEPS = 22.0
"""The same for a stepped table, where one step that no scene shows misplaces all those beyond it."""
_AGREEING = 0.4
"""The share of the pictures that must look like the training scenes, one way round and not the other."""
_MOST_PICTURES = 24
"""More than this tell no more of the tone."""


def learn(pictures: Sequence[Rgb], masked: bool, profile: Profile | None) -> Iterator[Found]:
    """Each palette that the pictures bear out, the commonest first."""
    for draft in drafts(pictures, masked):
        yield _finished(draft, masked, profile)


def _finished(draft: Draft, masked: bool, profile: Profile | None) -> Found:
    cleaned = [clean(each.whole, draft.palette, masked) for each in draft.pictures[:_MOST_PICTURES]]
    evidence = evidence_of_forward(draft, cleaned)
    ways = [(draft.palette, cleaned), (draft.palette.reversed(), [each.reversed() for each in cleaned])]
    if evidence < 0:
        ways.reverse()
    if profile:
        by_tone = not draft.spaced and not draft.palette.steps
        (_, forward), (_, backward) = tried = [_tried(*way, masked, profile, by_tone) for way in ways]
        if abs(forward - backward) >= _AGREEING:
            palette = tried[forward < backward][0]
            return Found(palette.with_doubt(_BY_TONE if by_tone else _doubt(draft)))
    # Without a model, or of scenes that are not the model's, the training data tell nothing.
    return Found(ways[0][0].with_doubt(_doubt(draft)), oriented=abs(evidence) >= SURE)


def _tried(
    palette: Palette, cleaned: list[Cleaned], masked: bool, profile: Profile, by_tone: bool
) -> tuple[Palette, float]:
    """The table as it would be if it ran this way, and the share of its pictures that then look right."""
    levels = matched(cleaned, profile.tone) if by_tone else np.arange(256.0)
    scenes = (Scene(over_all_levels(each, masked), masked).mapped(levels) for each in cleaned)
    agreeing = np.mean([profile.direction.of(scene, prior=0) == "forward" for scene in scenes])
    return respaced(palette, levels), float(agreeing)


def _doubt(draft: Draft) -> float:
    return BY_BAR if draft.spaced else _BY_STEPS if draft.palette.steps else _BY_COLOURS
