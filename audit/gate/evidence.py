"""What the gate observes of each held-out frame. A frame is dropped once seen, so memory stays flat."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ...models.decision import Answer, Answers
from ...models.metadata import Metadata
from ...models.model import Model
from ...support.errors import UnreadableError, UnrelatedFileError
from ...support.parallel import Progress, in_order
from ...support.text import display_path
from ...thermal.datasets.folders import Skipped
from ...thermal.datasets.sets import Entry
from ...thermal.palettes import PAPER_PALETTES
from ...thermal.palettes.tables import Palette, among, get_palette
from ...thermal.profile.condition import Specimen
from ...thermal.profile.sketch import Sketches, sketches_of
from ...thermal.readers import Frame
from ...thermal.site import Site
from ..checks import metrics_of
from ..guard.examine import Examination, Guard
from ..guard.result import Result
from ..guard.trials import Trial, trials_for
from ..statistics.estimates import Estimate, Sample
from .cameras import CAMERA_TRIALS


@dataclass(frozen=True)
class Outcome:
    """What one model, behind its guard, made of a frame as it was given."""

    result: Result
    trained_on: bool

    @classmethod
    def of(cls, examination: Examination) -> Self:
        return cls(examination.result, examination.was_trained_on)


@dataclass(frozen=True)
class Observation:
    entry: Entry
    own: Outcome
    baseline: Outcome | None
    unguarded: dict[str, Answer]
    """The answer in each palette. Empty, like `trials`, for a picture that could not be inverted."""
    trials: dict[str, Result]
    digest: bytes
    """Of its values."""
    sketches: Sketches | None


@dataclass(frozen=True)
class Observer:
    model: Model
    baseline: Model | None
    site: Site

    @cached_property
    def trials(self) -> list[Trial]:
        """Those in which the model should find something amiss."""
        metadata = self.model.metadata
        return [
            trial
            for trial in trials_for(metadata, self.site.palette)
            if trial.reason != "palette" or trial.drawing.palette.name not in metadata.accepted_palettes
        ]

    @cached_property
    def other_palettes(self) -> list[Palette]:
        """The five and the site's, less the model's own."""
        own = self.model.metadata.recipe.palette
        palettes = [*map(get_palette, PAPER_PALETTES), *filter(None, [self.site.palette])]
        others = (among(palette, [own], "site") for palette in palettes if not palette.same_as(own))
        return list({palette.name: palette for palette in others}.values())

    def __call__(self, entry: Entry) -> list[Observation | str]:
        """Each frame of a file, or why it cannot be read."""
        path = display_path(entry.file.relative)
        try:
            return [
                f"{path} (frame {frame.index}): {frame.error}" if frame.error else self._observe(entry, frame)
                for frame in self.site.frames(entry.file.location)
            ]
        except UnreadableError as error:
            passed_over = isinstance(error, UnrelatedFileError) and entry.file.may_be_passed_over
            return [] if passed_over else [f"{path}: {error}"]

    def _observe(self, entry: Entry, frame: Frame) -> Observation:
        path, recipe = display_path(entry.file.relative), self.model.metadata.recipe
        guard = Guard(self.model, self.site)
        examined = guard.examine(frame, path)
        old = self.baseline and Outcome.of(Guard(self.baseline, self.site).examine(frame, path))
        # Temperatures that the guard withholds can still be drawn, and a bare model would be given them.
        levels = examined.levels
        if levels is None and frame.celsius is not None:
            levels = recipe.scaling.levels(frame.celsius)
        values = frame.picture if frame.celsius is None else frame.celsius
        digest = hashlib.sha256(np.asarray(values).tobytes()).digest()
        unguarded, trials = {}, {}
        if levels is not None:
            predictions = guard.predict(levels, [recipe.palette, *self.other_palettes])
            unguarded = {name: each.answer for name, each in predictions.items()}
            trials = {trial.name: trial.run(self.model, levels) for trial in self.trials}
            scene, rng = examined.repair and examined.repair.scene, np.random.default_rng(list(digest))
            specimen = Specimen(levels, scene and scene.span)
            trials |= {trial.name: trial.run(self.model, specimen, rng) for trial in CAMERA_TRIALS}
        sketches = None if levels is None else sketches_of(levels, recipe.scaling.masked)
        return Observation(entry, Outcome.of(examined), old, unguarded, trials, digest, sketches)


@dataclass(frozen=True)
class Evidence:
    """All that the checks go by."""

    observer: Observer
    files: int
    frames: list[Observation]
    unreadable: list[str]

    @property
    def metadata(self) -> Metadata:
        return self.observer.model.metadata

    @cached_property
    def sample(self) -> Sample:
        return Sample(len(self.frames), [frame.entry.subject for frame in self.frames])

    @property
    def digest(self) -> str:
        """Of the frames, their classes and which share a subject, whatever their names and order."""
        by_subject = defaultdict(list)
        for frame in self.frames:
            by_subject[frame.entry.subject].append((frame.digest.hex(), frame.entry.label))
        return hashlib.sha256(json.dumps(sorted(map(sorted, by_subject.values()))).encode()).hexdigest()

    def answers(self, of: Callable[[Observation], Answer | None]) -> Answers:
        return self.metadata.decision.gathered(of(frame) or Answer() for frame in self.frames)

    @cached_property
    def own_answers(self) -> Answers:
        """To the frames as they were given, behind the guard."""
        return self.answers(lambda frame: frame.own.result.answer)

    def metrics(self, answers: Answers) -> dict[str, Estimate]:
        return metrics_of(
            self.sample, [frame.entry.label for frame in self.frames], answers, self.metadata.decision
        )

    def auroc(self, probabilities: ArrayLike) -> Estimate:
        """Given a probability or NaN for each frame."""
        truth = [frame.entry.label in self.metadata.decision.positives for frame in self.frames]
        return self.sample.metrics(truth, probabilities)["auroc"]

    @cached_property
    def own(self) -> dict[str, Estimate]:
        return self.metrics(self.own_answers)

    def counts(self, *labels: str) -> dict[str, int]:
        """Of the frames with these labels, or of all."""
        subjects = [frame.entry.subject for frame in self.frames if not labels or frame.entry.label in labels]
        return {"images": len(subjects), "subjects": len(set(subjects))}


def gather(
    observer: Observer,
    entries: Sequence[Entry],
    unread: Sequence[Skipped],
    executor: Executor,
    progress: Progress,
) -> Evidence:
    frames, unreadable = [], [f"{item.path}: it is in {item.reason}." for item in unread]
    for done, found in enumerate(in_order(executor, observer, entries), 1):
        unreadable += [each for each in found if isinstance(each, str)]
        frames += [each for each in found if isinstance(each, Observation)]
        progress("Drawing, repairing and predicting", done, len(entries))
    return Evidence(observer, len(entries) + len(unread), frames, unreadable)
