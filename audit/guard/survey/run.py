"""Settle ties and learn palettes from a sample of the pictures, in rounds, until no more come out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from typing import Self

import numpy as np

from ....support.errors import UnreadableError
from ....support.parallel import in_order, threads_unless
from ....thermal.palettes.tables import Palette, canonical
from ....thermal.readers import Source
from ....thermal.recipe import Rgb
from ....thermal.repair.clean import thinned
from ....thermal.repair.colour import nearest
from ....thermal.repair.identify import TWINS, holders
from ....thermal.site import Found, Site
from ..repairer import Repair, Repairer
from ..result import Result

FEWEST_PICTURES = 4
"""Three to learn a palette from, and one to prove it on."""
_MOST_PICTURES = 36
"""Learning looks at this many at a time, however many a site has."""
_LONGEST_SIDE = 1280
"""In pixels: a larger picture is thinned out, so that a few dozen fit in little memory."""
_MOST_ROUNDS = 4
"""Each takes a new sample of those still unnamed, in which a rare palette then has enough pictures."""
_VOTERS = 8
"""How many pictures of each name are asked, to settle a tie."""
_NEAR = 12
"""The distance within which a colour belongs to a palette, for all that a picture can tell."""
_LEARNED_AGAIN = 0.75
"""The share of its colours that a learned table holds, if a new one is that palette again."""
_SHARED = 0.25
"""The share of a new palette's colours that a known one must hold, to have been mistaken for it."""


@dataclass(frozen=True, eq=False)
class Sighting:
    """What naming made of one picture."""

    palette: Palette | None
    tied: tuple[str, ...]
    """The palettes that fitted alike, where none was named."""

    @classmethod
    def of(cls, palette: Palette | None, outcome: Repair | Result) -> Self | None:
        """None for a picture whose palette is known but for its hot end."""
        if palette:
            return cls(palette, ())
        return cls(None, tuple(outcome.candidates)) if "no_palette" in outcome.reasons else None


def surveyed(
    repairer: Repairer,
    sources: Sequence[Source],
    sightings: Callable[[], list[tuple[int, Sighting]]],
    again: Callable[[Site, list[int]], None],
    executor: Executor,
) -> Site:
    """The site with all that its pictures show. It costs nothing where each has one name.

    `sightings` gives those of all pictures as they stand, each with its number in `sources`. `again` is told
    to examine some of the sources anew, with what was found.
    """
    for _ in range(_MOST_ROUNDS):
        seen = sightings()

        def pictures(numbers: list[int], most: int, site: Site = repairer.site) -> list[Rgb]:
            return _sample([sources[number] for number in dict.fromkeys(numbers)], most, site, executor)

        found = list(_settled(repairer, seen, pictures)) or list(_learned(repairer, seen, pictures))
        if not found:
            break
        repairer = replace(repairer, site=replace(repairer.site, found=(*repairer.site.found, *found)))
        mistaken = {p for p in _named(seen) if any(_may_pass_for(p, each.palette) for each in found)}
        again(repairer.site, sorted({n for n, each in seen if not each.palette or each.palette in mistaken}))
    return repairer.site


def commonest_palette(repairer: Repairer, sources: Sequence[Source]) -> Palette | None:
    """Among a sample of the pictures, once they are surveyed."""
    with threads_unless(None) as executor:
        pictures, seen = _sample(sources, _MOST_PICTURES, repairer.site, executor), {}

        def name(site: Site, numbers: Sequence[int]) -> None:
            for number in numbers:
                found = replace(repairer, site=site).identify(pictures[number])
                seen[number] = Sighting(found.palette, () if found.palette else found.candidates)

        name(repairer.site, range(len(pictures)))
        site = surveyed(repairer, pictures, lambda: list(seen.items()), name, executor)
    named = Counter(canonical(each.palette) for each in seen.values() if each.palette)
    return replace(repairer, site=site).likeliest_way(named.most_common(1)[0][0])[0] if named else None


_Seen = list[tuple[int, Sighting]]
_Pictures = Callable[[list[int], int], list[Rgb]]


def _settled(repairer: Repairer, seen: _Seen, pictures: _Pictures) -> Iterator[Found]:
    """Of palettes that tie, the only one that could have drawn all the pictures named as any of them."""
    by_name: dict[str, list[int]] = defaultdict(list)
    for number, each in seen:
        if each.palette:
            by_name[each.palette.name].append(number)
    ties = {frozenset(each.tied) for _, each in seen if each.tied} | (
        {TWINS} if by_name.keys() >= TWINS else set()
    )
    tables = {palette.name: palette for palette in _named(seen)}
    done = {each.palette.name for each in repairer.site.found}
    for tie in sorted(ties, key=sorted):
        rivals = tuple(tables[name] for name in sorted(tie & by_name.keys()))
        if rivals and done.isdisjoint(tie):
            voters = (
                [rgb for each in rivals for rgb in pictures(by_name[each.name], _VOTERS)]
                if rivals[1:]
                else []
            )
            possible = set(rivals).intersection(*(holders(rgb, rivals) for rgb in voters))
            if len(possible) == 1:
                done.add((winner := possible.pop()).name)
                yield Found(winner)


def _learned(repairer: Repairer, seen: _Seen, pictures: _Pictures) -> Iterator[Found]:
    unnamed = [number for number, each in seen if not each.palette]
    if len(unnamed) < FEWEST_PICTURES:
        return
    from .learner import learn  # It needs SciPy, which a site with known palettes should not wait for.

    site = repairer.site
    own = [site.palette, repairer.recipe and repairer.recipe.palette, *(each.palette for each in site.found)]
    taken = {palette.name for palette in own if palette}
    names = (name for number in count(1) if (name := f"learned_{number}") not in taken)
    for found in learn(pictures(unnamed, _MOST_PICTURES), repairer.scaling.masked, repairer.profile):
        # Pictures too worn to be named give a poorer copy of a palette that the others show.
        copies = [_shared(palette, found.palette) == 1 for palette in _named(seen)]
        copies += [_shared(palette, found.palette) >= _LEARNED_AGAIN for palette in site.learned]
        if not any(copies):
            yield replace(found, palette=found.palette.called(next(names)))


def _named(seen: _Seen) -> set[Palette]:
    return {each.palette for _, each in seen if each.palette}


def _shared(known: Palette, new: Palette) -> float:
    """The share of the new palette's colours that the known one holds."""
    return float(np.mean(nearest(new.colours, known.colours[None])[1] <= _NEAR))


def _may_pass_for(known: Palette, new: Palette) -> bool:
    return not known.same_colours_as(new) and _shared(known, new) >= _SHARED


def _sample(sources: Sequence[Source], most: int, site: Site, executor: Executor) -> list[Rgb]:
    """Up to `most` pictures, from sources chosen at random, since two cameras' files may alternate."""
    chosen = np.sort(np.random.default_rng(0).permutation(len(sources))[:most])
    read = partial(_pictures_of, site, most // max(len(chosen), 1))
    return [
        rgb for found in in_order(executor, read, (sources[number] for number in chosen)) for rgb in found
    ]


def _pictures_of(site: Site, most: int, source: Source) -> list[Rgb]:
    found = []
    with suppress(UnreadableError):  # Its result says so already.
        for frame in islice(site.frames(source), most):
            if not frame.error and frame.celsius is None and frame.picture is not None:
                found.append(thinned(frame.picture, _LONGEST_SIDE))
    return found
