"""How a model's training pictures were drawn. For that model, a picture drawn alike needs no repair."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from ..palettes.tables import Palette
from ..recipe import Colour, Levels, Rgb
from ..repair.clean import Cleaned
from ..repair.cutout import border_colour
from ..repair.span import is_clipped, spans_its_palette
from .condition import Wear

_NEARLY_ALL = 0.8
"""A share of the training pictures. What so many have in common is the rule, and the rest are misread."""
_SOME = 0.1
"""A share of the training pictures. The network has learned to cope with what so many show."""
_COMMON = 0.99
"""The quantile of a measure that is its limit. Beyond it lie stray files."""
_ROOM = 1.25
"""The factor by which a new picture may pass the training pictures' overlays or clipping."""
_STRAY = 4
"""A ratio to the limit. A largest value within it is a rare case of the same kind, and no stray file."""
_TAIL = 0.5
"""Of the way from the median to the limit: how much further the spans of new subjects go."""
_LEAST_TAIL = 4
"""In levels: the same where all the training pictures are alike."""
_SAME_COLOUR = 20
"""In RGB units: how far compression moves a flat background."""


@dataclass(frozen=True)
class Drawn:
    """How one picture was drawn."""

    palette: Palette
    ends: tuple[int, int]
    end_to_end: bool
    """Whether the subject runs from one end of the palette to the other."""
    own_span: bool
    """Whether it does so without clipping, as when the range was taken from the picture itself."""
    clipped: float
    covered: float
    """The share of the picture under overlays."""
    margins: bool
    surround: Colour | None
    """The colour of its margins or of its masked background."""

    @classmethod
    def of(cls, rgb: Rgb, palette: Palette, cleaned: Cleaned) -> Self:
        margins, end_to_end = cleaned.margins is not None, spans_its_palette(cleaned)
        surrounded = margins or cleaned.subject is not None
        return cls(
            palette=palette,
            ends=cleaned.ends,
            end_to_end=end_to_end,
            own_span=end_to_end and not is_clipped(cleaned),
            clipped=cleaned.clipped,
            covered=0.0 if cleaned.overlays is None else float(cleaned.overlays.mean()),
            margins=margins,
            surround=tuple(border_colour(rgb)[0].tolist()) if surrounded else None,
        )


def as_drawn(cleaned: Cleaned, masked: bool) -> Levels:
    """A picture's levels over its own span. With `masked`, level 0 is the background."""
    levels = cleaned.levels.clip(min=int(masked))
    return levels if cleaned.subject is None else levels * cleaned.subject


def share_a_span(pictures: Sequence[Drawn]) -> bool:
    """Whether they were all drawn over one range of temperatures, and not each over its own."""
    return bool(np.mean([each.own_span for each in pictures]) < _NEARLY_ALL)


class Look(BaseModel):
    """Limits and shares over the training pictures. It holds no part of any picture."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    untouched: bool
    """Whether the network was given the pictures themselves, and not their levels painted again."""
    warmest_low: int
    coldest_high: int
    widest: int
    """In levels, like the two above: limits on the ends of the subject, and on the distance between them."""
    most_clipped: float
    most_covered: float
    overlaid: float
    """The share of the pictures that had overlays."""
    margins: float
    """The share that had margins."""
    surround: Colour | None
    """The usual colour of their margins or background."""
    wear: Wear
    """What the typical one had lost. An image that has lost less is painted no better than they were."""

    @classmethod
    def fit(cls, pictures: Sequence[Drawn], wears: Sequence[Wear], untouched: bool) -> Self:
        lows, highs = np.transpose([each.ends for each in pictures])
        colours = [each.surround for each in pictures if each.surround]
        usual = len(colours) >= _SOME * len(pictures)
        return cls(
            untouched=untouched,
            warmest_low=_level_limit(lows),
            coldest_high=-_level_limit(-highs),
            widest=_level_limit(highs - lows),
            most_clipped=_share_limit([each.clipped for each in pictures]),
            most_covered=_share_limit([each.covered for each in pictures]),
            overlaid=round(float(np.mean([each.covered > 0 for each in pictures])), 3),
            margins=round(float(np.mean([each.margins for each in pictures])), 3),
            surround=max(colours, key=colours.count) if usual else None,
            wear=Wear(*np.median(wears, axis=0).round(4).tolist()),
        )

    @property
    def has_overlays(self) -> bool:
        return self.overlaid >= _SOME

    @property
    def has_margins(self) -> bool:
        return self.margins >= _SOME

    def is_stretched(self, drawn: Drawn) -> bool:
        """Where the training pictures shared a span: whether this one was drawn over its own instead."""
        return drawn.end_to_end and drawn.ends[1] - drawn.ends[0] > self.widest

    def has_usual_span(self, drawn: Drawn) -> bool:
        """Where each training picture had its own span: whether this one fills its palette as they did."""
        filling = drawn.ends[0] <= self.warmest_low and drawn.ends[1] >= self.coldest_high
        return drawn.own_span or (filling and drawn.clipped <= self.most_clipped)

    def has_usual_overlays(self, drawn: Drawn) -> bool:
        return drawn.covered <= self.most_covered

    def has_usual_surround(self, drawn: Drawn) -> bool:
        if not drawn.surround or not self.surround:
            return not drawn.surround
        alike = np.abs(np.subtract(drawn.surround, self.surround)).max() <= _SAME_COLOUR
        return bool(alike) and (self.has_margins or not drawn.margins)

    def lacks_the_usual(self, drawn: Drawn | None) -> bool:
        """Whether it has no overlays, or no margins, where the network hardly saw a picture without them."""
        no_overlays = self.overlaid > 1 - _SOME and not (drawn and drawn.covered)
        return self.untouched and (
            no_overlays or (self.margins > 1 - _SOME and not (drawn and drawn.margins))
        )


def _level_limit(levels: NDArray[np.intp]) -> int:
    usual, limit = np.quantile(levels, [0.5, _COMMON], method="lower")
    return int(limit + max(_TAIL * (limit - usual), _LEAST_TAIL))


def _share_limit(shares: Sequence[float]) -> float:
    """Nothing, where only a stray picture has any."""
    limit = float(np.quantile(shares, _COMMON, method="lower"))
    return round(_ROOM * min(max(shares), _STRAY * limit), 4)
