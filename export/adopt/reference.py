"""The frames that an adopted model was trained on: which there are, and how they are read."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np

from ...audit.guard.examples import Example, choose_scaling, look_of, read_examples, sample_of
from ...models.sample import TrainingSample
from ...support.errors import PaletteAuditError, UnreadableError
from ...support.parallel import Progress
from ...support.text import display_path
from ...thermal.datasets.sets import Entry, in_classes, labelled_set, site_set
from ...thermal.palettes.tables import Palette
from ...thermal.profile.look import Look
from ...thermal.readers import Frame, read
from ...thermal.recipe import Recipe, Rgb, Scaling, Span, paint
from ...thermal.resizing.filters import Size
from ...thermal.site import Site
from ..calibration.runs import FRAMES
from .pipeline import Geometry

_FEWEST_FRAMES, _FEWEST_SUBJECTS = 10, 5


def reference_entries(
    folder: Path, labels: Path | None, pattern: str | None, classes: Sequence[str]
) -> list[Entry]:
    if labels:
        return in_classes(labelled_set(folder, labels, pattern), classes)
    if not (entries := site_set([folder], None, pattern, classes)[0]):
        raise PaletteAuditError(f"{folder} holds no images. Give --reference the model's training frames.")
    return entries


def subjects_of(examples: Sequence[Example]) -> list[str]:
    """A frame whose subject is not known counts as one of its own."""
    return [example.entry.subject or example.name for example in examples]


@dataclass(frozen=True)
class Reference:
    entries: Sequence[Entry]
    palette: Palette
    scaling: Scaling
    site: Site
    shown: bool = False
    """Whether the model was trained on the pictures in radiometric files, and not on their temperatures."""

    @classmethod
    def of(
        cls,
        entries: Sequence[Entry],
        palette: Palette,
        span: Span | None,
        background: float | Literal["auto"] | None,
        site: Site,
        executor: Executor,
        shown: bool = False,
    ) -> Self:
        # Pictures among them are taken to be drawn as the model saw them.
        site = replace(
            site, palette=site.palette or palette, range=site.range or (None if span == "own" else span)
        )
        return cls(
            entries, palette, choose_scaling(entries, span, background, site, executor, shown), site, shown
        )

    def is_radiometric(self, path: Path) -> bool:
        frame = self._frame(path)
        return frame.celsius is not None and frame.picture is not None

    def given_to_owner(self, path: Path, shown: bool) -> Rgb:
        """A file as the owner's code resizes it. With `shown`, a radiometric file gives its picture."""
        frame = self._frame(path)
        if frame.picture is not None and (shown or frame.celsius is None):
            return frame.picture
        assert frame.celsius is not None
        return paint(self.scaling.levels(frame.celsius), self.palette)

    def examples(
        self, folder: Path, executor: Executor, progress: Progress, remark: Callable[[str], None]
    ) -> list[Example]:
        """In random order, so that the first few stand for all."""
        examples = read_examples(
            self.entries, self.scaling, self.site, executor, progress, remark, self.shown
        )
        if len(examples) < _FEWEST_FRAMES or len(set(subjects_of(examples))) < _FEWEST_SUBJECTS:
            raise PaletteAuditError(
                f"{folder} has {len(examples)} frames, too few to know the training data by. "
                f"Give at least {_FEWEST_FRAMES} of {_FEWEST_SUBJECTS} subjects, and 100 or more if you can."
            )
        return [examples[index] for index in np.random.default_rng(0).permutation(len(examples))]

    def look(self, examples: Sequence[Example]) -> Look | None:
        """Pictures in another palette only stand in for the training pictures, and tell nothing of theirs."""
        own = sum(example.palette == self.palette.name for example in examples)
        return look_of(examples, untouched=True) if own > len(examples) / 2 else None

    def recipe(
        self, examples: Sequence[Example], look: Look | None, size: Size, geometry: Geometry
    ) -> Recipe:
        """Cameras differ in their tables of one palette, so it takes the one that the pictures show."""
        tables = Counter(e.drawn.palette for e in examples if e.drawn and e.palette == self.palette.name)
        palette = tables.most_common(1)[0][0] if look else self.palette
        backdrop = look.surround if look and self.scaling.masked and not look.has_margins else None
        return Recipe(
            palette=palette,
            scaling=self.scaling,
            size=size,
            resize=geometry.resize.name,
            fit=geometry.fit,
            backdrop=None if backdrop == tuple(palette.colours[0]) else backdrop,
        )

    def sample(self, examples: Sequence[Example], look: Look | None) -> TrainingSample:
        """Only the frames that a calibration runs as they are get their pictures, which bounds memory."""
        sample = sample_of(examples)
        if not look:
            return sample
        by_specimen = {example.specimen: example for example in examples}
        first = [replace(each, picture=self.picture(by_specimen[each])) for each in sample.specimens[:FRAMES]]
        return replace(sample, specimens=first + sample.specimens[FRAMES:])

    def picture(self, example: Example) -> Rgb | None:
        """None for a frame of a sequence, which would have to be read up to it again."""
        return self._frame(example.entry.file.path).picture if example.frame is None else None

    def _frame(self, path: Path) -> Frame:
        try:
            return read(path, self.site.units, self.site.shape)
        except UnreadableError as error:
            raise UnreadableError(f"{display_path(path)}: {error}") from error
