"""The runs of the network that a calibration is fitted to."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from ...audit.guard.simulation import Simulator, temperatures_of
from ...models.calibration import Standard
from ...models.decision import Floats
from ...models.decision.contests import leads
from ...models.model import Model
from ...models.sample import TrainingSample
from ...support.parallel import Progress, in_order
from ...thermal.conditions import CONDITIONS
from ...thermal.palettes.tables import get_palette
from ...thermal.profile.condition import Measured, Resolution, Specimen
from ...thermal.profile.greyed import BENDING
from ...thermal.profile.habits import HABITS, Habit, traits_of
from ...thermal.profile.scene import Scene
from ...thermal.recipe import Levels, Scaling
from ...thermal.simulate import Drawing
from .colours import JPEG_QUALITIES

CLEAN = -1
"""In place of a condition's number."""
UPSIDE_DOWN = 1
"""Its place among the faults."""

FRAMES = 160
"""The most training frames that are run as they are."""
_FAULTY_FRAMES = 56
"""Those that are also run with each fault. Only the mean of each fault's features is needed."""
_HABIT_FRAMES = 24
"""Those that are also run with each habit."""
_JPEG_FRAMES, _BENT_FRAMES = 96, 48
BENT_BY = 6.0
"""In levels: the usual error of a learned table."""
_BENDS = (1, -1, 3, -3)
"""In half waves along the table, and either way: a bend of the whole, or of its parts."""
_FEWEST_ORIGINALS, _MOST_ORIGINALS = 128, 400
"""The clean images that are sent through cameras."""
_ORIGINALS_A_FRAME = 4
_UNVARIED = 0.4
"""The share of them that are frames as they are. A correction fitted to variants alone is biased on those."""
_COPIES = 6
"""Of each original, each in another condition."""
_FIELD = (0.2, 0.7)
"""In the subject's standard deviations: the strength of the smooth field that makes a variant."""
_FIELD_CELLS, _SMOOTH = (4, 4), (12, 12)
"""The cells of that field, and of what counts as a frame's own smooth part."""


@dataclass(frozen=True, eq=False)
class Run:
    """One image, measured and run through the network."""

    measured: Measured
    """Without its levels, so that memory stays flat."""
    joined: NDArray[np.float32]
    features: NDArray[np.float32]
    traits: NDArray[np.float32]
    logits: Floats
    """Counted from the threshold."""
    clean_logits: Floats
    """Those of the image which it is a copy of, or else its own."""
    subject: int
    condition: int = CLEAN
    mirrored: bool = False


@dataclass(frozen=True, eq=False)
class Runs:
    frames: list[Run]
    """The training frames as they are."""
    variants: list[Run]
    """Clean scenes that the network has not seen."""
    originals: list[Run]
    """Some frames' levels, and then the variants."""
    copies: list[Run]
    """The originals, through simulated cameras."""
    faulty: list[list[Run]]
    """For some of the frames, a run with each fault."""
    habits: list[list[tuple[Run, Run]]]
    """For each habit, some of the frames without it and with it."""
    repainted: list[Run]
    """The frames that came as pictures, with their levels painted again."""
    redrawn: list[Run]
    """Those of them that had the usual overlays or margins, with those put back."""
    jpegs: list[Run]
    """Some of the frames as unrepaired JPEGs in the model's palette, as the bare file is given them."""
    bent: list[Run]
    """Some of the frames with their levels misplaced by `BENT_BY`, as by a learned table."""
    greyed: dict[str, list[Run]]
    """The same frames in each palette whose brightness only rises, turned grey and read as White Hot."""

    @property
    def sound(self) -> list[Run]:
        """Those of the model's kind of scene, the frames and their JPEGs first.

        A model of left hands must not come to know right ones, so the mirrored variants stay out.
        """
        return [run for run in (*self.frames, *self.jpegs, *self.variants, *self.copies) if not run.mirrored]


@dataclass(frozen=True)
class Runner:
    """`model` has the output `features`."""

    model: Model
    sample: TrainingSample
    resolution: Resolution

    def run_all(self, executor: Executor, progress: Progress) -> Runs:
        count = len(self.sample.specimens)
        originals = min(max(_ORIGINALS_A_FRAME * count, _FEWEST_ORIGINALS), _MOST_ORIGINALS)
        unvaried = round(_UNVARIED * originals)
        counts = (min(count, FRAMES), min(count, _FAULTY_FRAMES), originals)
        stages = (self._frame, self._faulty, lambda number: self._family(number, number >= unvaried))

        def of(stage: int) -> Iterator[list[Run]]:
            for done, runs in enumerate(in_order(executor, stages[stage], range(counts[stage])), 1):
                progress("Calibrating", sum(counts[:stage]) + done, sum(counts))
                yield runs

        frames, faulty, families = (list(of(stage)) for stage in range(len(stages)))
        copies = [run for family in families for run in family[1:]]
        clean, repainted, redrawn = ([runs[form] for runs in frames if len(runs) > form] for form in range(3))
        # Habits and bends are tried on levels, so they are held against the frame's levels too.
        painted = [runs[:2][-1] for runs in frames]
        habits = self._habits(painted, executor)
        retoned = partial(self._retoned, painted[:_BENT_FRAMES], executor)
        bends = retoned([bent(BENT_BY, waves).take for waves in _BENDS])
        greyed = {
            name: retoned([partial(self._simulator.greyed, palette=get_palette(name))]) for name in BENDING
        }
        jpegs = list(executor.map(self._jpeg, range(min(count, _JPEG_FRAMES))))
        firsts = [family[0] for family in families]
        return Runs(
            clean, firsts[unvaried:], firsts, copies, faulty, habits, repainted, redrawn, jpegs, bends, greyed
        )

    def _habits(self, frames: list[Run], executor: Executor) -> list[list[tuple[Run, Run]]]:
        """On the frames nearest the threshold, since theirs are the decisions that change."""
        nearest = np.argsort([leads(run.logits)[0] for run in frames])

        def pair(habit: Habit, number: int) -> tuple[Run, Run]:
            specimen = self.sample.specimens[number]
            levels = habit.apply(Scene(specimen.levels, self._scaling.masked))
            return frames[number], self._run(replace(specimen, levels=levels, picture=None), number)

        return [list(executor.map(partial(pair, habit), nearest[:_HABIT_FRAMES])) for habit in HABITS]

    def _retoned(
        self, frames: list[Run], executor: Executor, tones: Sequence[Callable[[Levels], Levels]]
    ) -> list[Run]:
        """A tone gives a frame new levels. They take their turns."""

        def run(number: int) -> Run:
            specimen = self.sample.specimens[number]
            levels = tones[number % len(tones)](specimen.levels)
            retoned = self._run(replace(specimen, levels=levels, picture=None), number)
            return replace(retoned, clean_logits=frames[number].logits)

        return list(executor.map(run, range(len(frames))))

    @property
    def _scaling(self) -> Scaling:
        return self.model.metadata.recipe.scaling

    @property
    def _simulator(self) -> Simulator:
        return Simulator(self.model.metadata.recipe, self.model.metadata.profile)

    def _frame(self, number: int) -> list[Run]:
        """A frame. If the network was given its picture: also its levels painted, and those redrawn."""
        specimen = self.sample.specimens[number]
        forms = [specimen]
        if specimen.picture is not None:
            forms.append(replace(specimen, picture=None))
            if (picture := self._simulator.redrawn(specimen.picture)) is not None:
                forms.append(replace(specimen, picture=picture))
        runs = [self._run(form, number) for form in forms]
        return [replace(run, clean_logits=runs[0].logits) for run in runs]

    def _jpeg(self, number: int) -> Run:
        specimen, quality = (
            self.sample.specimens[-1 - number],
            int(np.random.default_rng(number).integers(*JPEG_QUALITIES)),
        )
        picture = Drawing(self.model.metadata.recipe.palette, quality, screen=0)(
            specimen.levels, self._scaling.masked
        )
        return self._run(replace(specimen, picture=picture), -1 - number)

    def _faulty(self, number: int) -> list[Run]:
        specimen, rng = self.sample.specimens[number], np.random.default_rng(number)
        scene = Scene(specimen.levels, self._scaling.masked)
        return [
            self._run(replace(specimen, levels=levels, picture=None), number)
            for levels in _with_faults(scene, rng)
        ]

    def _family(self, number: int, varied: bool) -> list[Run]:
        """A frame's levels or a variant of them, and then its copies. The conditions take their turns."""
        rng = np.random.default_rng(number)
        source, mirrored = number % len(self.sample.specimens), varied and bool(rng.integers(2))
        original = replace(self.sample.specimens[source], picture=None)
        if varied:
            original = _varied(original, mirrored, self._scaling, rng)
        clean = self._run(original, source)
        runs = [clean]
        for condition in _conditions_of(number):
            if copy := self._simulator.copy(original, CONDITIONS[condition], rng):
                runs.append(replace(self._run(copy, source), condition=condition))
        return [replace(run, clean_logits=clean.logits, mirrored=mirrored) for run in runs]

    def _run(self, specimen: Specimen, source: int) -> Run:
        measured = self.resolution.measure(specimen, self._scaling.masked)
        (given,) = self.model.predict([measured.tensor(self.model.metadata.recipe)])
        assert given.features is not None
        return Run(
            replace(measured, levels=measured.levels[:0].copy(), picture=None),
            Standard.joined(measured, given.logits, given.features),
            given.features,
            traits_of(measured.levels, self._scaling.masked),
            given.from_threshold,
            given.from_threshold,
            self.sample.subjects[source],
        )


def subjects_of(runs: Sequence[Run]) -> NDArray[np.intp]:
    return np.array([run.subject for run in runs])


def _conditions_of(original: int) -> list[int]:
    """Each condition gets as many copies as any other, from originals that are drawn afresh in each round."""
    places = (divmod(place, len(CONDITIONS)) for place in range(original * _COPIES, (original + 1) * _COPIES))
    return [int(np.random.default_rng(turn).permutation(len(CONDITIONS))[place]) for turn, place in places]


def _varied(specimen: Specimen, mirrored: bool, scaling: Scaling, rng: np.random.Generator) -> Specimen:
    """Another subject, as far as the network can tell, in the same condition.

    A network knows its training frames by heart, and is surer of them than of any new subject. A smooth
    change of temperature takes that away, and leaves the grain and the sharpness as they were.
    """
    celsius = temperatures_of(specimen, scaling)[:, :: -1 if mirrored else 1]
    mean, spread = np.nanmean(celsius), np.nanstd(celsius)
    own = cv2.resize(np.nan_to_num(celsius - mean), _SMOOTH, interpolation=cv2.INTER_AREA)
    drawn = rng.standard_normal(_FIELD_CELLS, np.float32) * spread * np.float32(rng.uniform(*_FIELD))
    own, drawn = (
        cv2.resize(each, celsius.shape[::-1], interpolation=cv2.INTER_CUBIC) for each in (own, drawn)
    )
    # The frame's own smooth part makes room for the field, so that the contrast stays too.
    kept = spread / (np.nanstd(celsius + drawn) + np.float32(1e-6))
    levels, span = scaling.apply(celsius + kept * (own + drawn) - own)
    return Specimen(levels, specimen.span and span, specimen.wear)


def bent(doubt: float, waves: int) -> Levels:
    """A new level for each, `doubt` away at the root mean square. The ends, and a background, stay."""
    levels = np.arange(256)
    moved = levels + doubt * np.sqrt(2) * np.sin(np.pi * waves * levels / 255)
    return np.rint(moved).clip(0, 255).astype(np.uint8)


def _with_faults(scene: Scene, rng: np.random.Generator) -> Iterator[Levels]:
    """Turned three ways, stacked, sheared by wrong rows, cut at each side, reversed, and greyed both ways."""
    levels = scene.levels
    faulty = [np.rot90(levels, turns) for turns in (1, 2, 3)]
    faulty += [
        np.vstack([levels, levels]),
        np.resize(levels, (len(levels), levels.shape[1] + rng.choice([-1, 1]))),
    ]
    for turns in range(4):
        turned = np.rot90(levels, turns)
        faulty.append(np.rot90(turned[: max(1, round(len(turned) * rng.uniform(0.4, 0.7)))], -turns))
    greyed = scene.greyed(get_palette("jet"))
    faulty += [each.levels for each in (scene.reversed(), greyed, greyed.reversed())]
    return map(np.ascontiguousarray, faulty)
