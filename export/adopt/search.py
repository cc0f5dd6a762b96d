"""Find the pipeline that gives the owner's probabilities.

Thousands are possible, and one file rules nearly all of them out. So they race: file by file, the pipelines
that are right so far go on, and with them a shrinking share of the nearest others.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import product
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from ...models.runtime import open_session
from ...support.errors import PaletteAuditError
from ...support.parallel import Progress, in_order
from ...thermal.recipe import Rgb
from ...thermal.resizing.filters import Filter
from ...thermal.resizing.fit import Placement
from ..graph.core import Core
from .description import Description
from .expected import FEWEST_FILES, Expected
from .pipeline import Colours, Geometry, Pipeline, colourings, geometries

_TOLERANCE = 4e-3
"""In logits: 1e-3 in probability where that is steepest. Files far from the threshold get no more room."""
_OF_THE_SPREAD = 0.02
"""A model that gives all files about one answer is held to this share of their differences instead."""
_ARITHMETIC = 2e-5
"""In logits: what two runtimes may differ by in float32."""
_RIVALRY = 5
"""In tolerances: two pipelines this far apart are two answers, and the expected values must tell which."""
_COLOURINGS_TRIED = 3
"""The nearest ones, with every geometry. The first race nearly always puts the right one first."""
_FIRST_SHARE, _SECOND_SHARE = 1 / 2, 1 / 8
"""Of the wrong pipelines, those that go on to the next file. The first race has to rank them."""
_FEWEST_RUNNERS = 4
_SUREST = 1e-15
"""As a probability, from 0 and from 1: it keeps a logit finite."""

Pictures = Callable[[Path, bool], Rgb]
"""What the owner's code would be given of a file, and of a radiometric one's picture if asked."""


@dataclass(frozen=True)
class Proof:
    pipeline: Pipeline
    files: int
    error: float
    """The largest difference in probability."""
    untold: tuple[str, ...]
    """The options that these files could not decide, because they have the input's shape or size already."""


@dataclass(eq=False)
class _Runner:
    pipeline: Pipeline
    logits: list[float] = field(default_factory=list)
    misses: list[float] = field(default_factory=list)

    def standing(self) -> tuple[int, float]:
        return -len(self.misses), sum(self.misses)


@dataclass(frozen=True)
class Search:
    core: Core
    positives: Sequence[bool]
    """Of each class, in the order that was said."""
    expected: Sequence[Expected]
    pictures: Pictures
    executor: Executor
    progress: Progress

    def __call__(self, said: Description, radiometric: bool) -> Proof:
        """Raises, naming the nearest pipeline, if none gives the expected values."""
        race = partial(self._race, _Network(self.core, self.positives))
        colours = colourings(said, self.core, [True, False] if radiometric else [False])
        self.progress("Searching for its pipeline", 0, 1 + _COLOURINGS_TRIED)
        ranked = race(geometries(said, self.core, common=True), colours, _FIRST_SHARE)
        nearest = ranked[:1]
        likeliest = list(dict.fromkeys(runner.pipeline.colours for runner in ranked))[:_COLOURINGS_TRIED]
        for done, colouring in enumerate(likeliest, 1):
            self.progress("Searching for its pipeline", done, 1 + _COLOURINGS_TRIED)
            ranked = race(geometries(said, self.core), [colouring], _SECOND_SHARE)
            if right := [runner for runner in ranked if self._is_right(runner)]:
                return self._proof(right)
            nearest.append(ranked[0])
        raise self._refusal(min(nearest, key=lambda runner: sum(runner.misses[:FEWEST_FILES])))

    def _race(
        self, network: _Network, shapes: list[Geometry], colours: list[Colours], share: float
    ) -> list[_Runner]:
        """All runners, the nearest first. Only those that are right so far get past the tenth file."""
        # One probability can put two classes in order, and no more.
        swaps = (False, True) if self.core.classes == 2 else (False,)
        everyone = [_Runner(Pipeline(*each)) for each in product(shapes, colours, swaps)]
        running = everyone
        for number, expected in enumerate(self.expected, 1):
            pictures = {shown: self.pictures(expected.path, shown) for shown in {c.shown for c in colours}}
            given = network.logits([runner.pipeline for runner in running], pictures, self.executor)
            for runner, last in zip(running, given, strict=True):
                runner.logits.append(last if self.positives[-1] != runner.pipeline.swapped else -last)
                runner.misses.append(expected.miss(runner.logits[-1]))
            places = max(round(len(running) * share), _FEWEST_RUNNERS) if number < FEWEST_FILES else 0
            by_standing = enumerate(sorted(running, key=_Runner.standing))
            if not (running := [r for place, r in by_standing if place < places or self._is_right(r)]):
                break
        return sorted(everyone, key=_Runner.standing)

    @cached_property
    def _tolerance(self) -> float:
        spread = np.ptp(_logit([each.probability for each in self.expected[:FEWEST_FILES]]))
        return float(np.clip(_OF_THE_SPREAD * spread, _ARITHMETIC, _TOLERANCE))

    def _is_right(self, runner: _Runner) -> bool:
        return max(runner.misses) <= self._tolerance

    def _error(self, runner: _Runner) -> float:
        pairs = zip(runner.logits, self.expected, strict=False)
        return float(max(abs(expit(given) - each.probability) for given, each in pairs))

    def _proof(self, right: list[_Runner]) -> Proof:
        best = right[0]
        for rival in right[1:]:
            if np.abs(np.subtract(rival.logits, best.logits)).max() > _RIVALRY * _TOLERANCE:
                raise PaletteAuditError(
                    f"The expected probabilities fit both {best.pipeline} and {rival.pipeline}. Write all "
                    "their digits, list files that the model is less sure of, or give those options."
                )
        fitting = [runner.pipeline.geometry for runner in right]
        choices = {
            "--resize": {each.resize.method == "nearest" for each in fitting},
            "--fit": {each.fit.kind == "stretch" for each in fitting},
        }
        untold = tuple(option for option, answers in choices.items() if len(answers) > 1)
        return Proof(best.pipeline, len(self.expected), self._error(best), untold)

    def _refusal(self, nearest: _Runner) -> PaletteAuditError:
        order = ", with the classes in the other order," if nearest.pipeline.swapped else ""
        classes = " Check the order of --classes too, and --positive." if self.core.classes > 2 else ""
        return PaletteAuditError(
            "No pipeline that we know gives the expected probabilities, so nothing was written. The nearest "
            f"is {nearest.pipeline}{order} and is off by up to {self._error(nearest):.2g}. Check that they "
            "come from this model, in evaluation mode and float32, with at least four decimals, and give any "
            f"unusual --normalize or --fit.{classes}"
        )


class _Network:
    """The graph, run once for each distinct input."""

    def __init__(self, core: Core, positives: Sequence[bool]) -> None:
        self._with_the_last = np.equal(positives, positives[-1])
        self._core, self._session = core, open_session(core.proto.SerializeToString(), 1)

    def logits(self, pipelines: list[Pipeline], pictures: dict[bool, Rgb], executor: Executor) -> list[float]:
        """For one file, those of the last class together with the others on its side."""
        inputs = [
            (p.colours, p.geometry.resize, self._placement(p, pictures[p.colours.shown])) for p in pipelines
        ]
        distinct = list(dict.fromkeys(inputs))
        given = in_order(executor, lambda each: self._logit(pictures[each[0].shown], *each), distinct)
        by_input = dict(zip(distinct, given, strict=True))
        return [by_input[each] for each in inputs]

    def _placement(self, pipeline: Pipeline, picture: Rgb) -> Placement:
        geometry = pipeline.geometry
        return geometry.fit.placement(picture.shape[:2], self._core.size, geometry.resize.library)

    def _logit(self, picture: Rgb, colours: Colours, resize: Filter, placement: Placement) -> float:
        core = colours.given_to(self._core)
        scores = core.scores_in(self._session, [placement.apply(picture, resize).transpose(2, 0, 1)])
        # A wrong normalisation can overflow, and is then as wrong as can be.
        return float(_logit(np.nan_to_num(core.probabilities(scores)[0, self._with_the_last].sum())))


def _logit(probabilities: Sequence[float] | float) -> np.ndarray:
    return logit(np.clip(probabilities, _SUREST, 1 - _SUREST))
