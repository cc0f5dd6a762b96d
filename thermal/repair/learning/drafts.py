"""From unnamed pictures to the tables that they bear out. `spacing` and `hot_end` then finish each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...palettes.tables import Palette
from ...recipe import Rgb
from .bar import Legend, read_legend, spaced_by
from .curve import trace
from .groups import likely_groups, overlaps
from .proof import Proof
from .spacing import evenly_spaced
from .swatch import Swatch

_HELD_OUT = 4
"""One picture in this many is kept for the proof, so no fewer will do."""
_SMALLEST = 16
"""In pixels a side: a smaller picture has no smooth region."""
_BORNE_OUT = 0.6
"""The share of those that must bear the table out. The others may be in a related palette, or drawn on."""
_MOST_FAILURES = 4
"""How many groups may come to nothing before the rest are taken for photographs too."""


@dataclass(frozen=True, eq=False)
class Draft:
    """A proven table, which may run either way."""

    palette: Palette
    pictures: list[Swatch]
    """Those that are drawn in it."""
    legend: Legend | None
    spaced: bool
    """Whether its spacing is known, from a bar. Otherwise its colours are evenly spread."""


def drafts(pictures: Sequence[Rgb], masked: bool) -> Iterator[Draft]:
    """The commonest palette first. A copy of a picture proves nothing, so each counts once."""
    every = (Swatch.of(rgb, masked) for rgb in pictures if min(rgb.shape[:2]) >= _SMALLEST)
    swatches = list(
        {each.rgb.tobytes(): each for each in every if min(each.rgb.shape[:2]) >= _SMALLEST}.values()
    )
    overlap, left, failures = overlaps(swatches), np.arange(len(swatches)), 0
    while failures < _MOST_FAILURES and len(left) >= _HELD_OUT:
        groups = likely_groups(overlap, left)
        tried = (proven([swatches[number] for number in group]) for group in groups)
        if palette := next(filter(None, tried), None):
            members = [number for number in left if Proof.of(swatches[number], palette).is_on_it]
            yield with_its_bar(palette, [swatches[number] for number in members])
        else:
            members, failures = groups[-1], failures + 1
        left = np.setdiff1d(left, members)


def proven(group: list[Swatch]) -> Palette | None:
    """The table of some of the pictures, if the others bear it out. Those that show most are learned from."""
    if len(group) < _HELD_OUT:
        return None
    by_range = sorted(group, key=lambda swatch: -len(swatch.cloud.cells))
    held_out = by_range[_HELD_OUT // 2 :: _HELD_OUT]
    curve = trace([swatch for swatch in by_range if swatch not in held_out])
    palette = curve and evenly_spaced(curve)
    if not palette or palette.is_dull:
        return None
    return palette if np.mean([Proof.of(each, palette).holds for each in held_out]) >= _BORNE_OUT else None


def with_its_bar(palette: Palette, members: list[Swatch]) -> Draft:
    legend = read_legend([swatch.whole for swatch in members], palette)
    if legend and not palette.steps:
        table = spaced_by(legend, palette.colours.astype(float))
        if table is not None:
            return Draft(Palette.from_colours(palette.name, table), members, legend, spaced=True)
    return Draft(palette, members, legend, spaced=False)
