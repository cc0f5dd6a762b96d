"""Read a labelled set into levels, for training, for adoption and for the gate."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Literal

import numpy as np

from ...models.sample import TrainingSample
from ...support.errors import UnreadableError, UnrelatedFileError
from ...support.parallel import Progress, in_order, quietly
from ...support.text import counted, display_path
from ...thermal.background import common_background, find_background
from ...thermal.datasets.sets import Entry
from ...thermal.palettes.tables import get_palette
from ...thermal.profile.condition import Specimen
from ...thermal.profile.scene import Scene
from ...thermal.readers import Frame
from ...thermal.recipe import Levels, Range, Recipe, Scaling
from ...thermal.repair.cutout import is_cut_out
from ...thermal.site import Site
from .repairer import Repairer
from .survey.run import Sighting, surveyed
from .wording import why_withheld

_BLOCKS = 24
"""The runs of files that stand in for subjects: enough for folds, and each longer than a visit."""


@dataclass(frozen=True, eq=False)
class Example:
    entry: Entry
    frame: int | None
    specimen: Specimen
    scene: Scene
    palette: str | None
    """Where it came as a picture, and was inverted."""

    @property
    def levels(self) -> Levels:
        return self.specimen.levels

    @property
    def name(self) -> str:
        return display_path(self.entry.file.relative) + (
            "" if self.frame is None else f" (frame {self.frame})"
        )


@dataclass(frozen=True, eq=False)
class _Read:
    """What one file gave."""

    examples: list[Example]
    lost: list[str]
    """Each frame that could not be read, with the cause."""
    sightings: list[Sighting]
    refusal: str | None
    """Of a picture with no name for its palette, which the others may yet give it."""


def sample_of(examples: Sequence[Example], seed: int = 0) -> TrainingSample:
    """Where subjects are not known, files that lie side by side are taken for one, as they often are."""
    places = np.argsort(np.argsort([example.name for example in examples], kind="stable"))
    blocks = places * _BLOCKS // len(examples)
    subjects = [example.entry.subject or f"block {n}" for example, n in zip(examples, blocks, strict=True)]
    return TrainingSample.of([example.specimen for example in examples], subjects, seed)


def choose_scaling(
    entries: Sequence[Entry],
    span: Range | None,
    background: float | Literal["auto"] | None,
    site: Site,
    executor: Executor,
) -> Scaling:
    """With `auto`, the background is the one that the frames themselves show."""
    if background == "auto":
        spread = entries[:: max(1, len(entries) // 200)]
        found = in_order(executor, partial(_backgrounds, site), spread)
        background = common_background([value for values in found for value in values])
    return Scaling(range=span, background=background)


def read_examples(
    entries: Sequence[Entry],
    scaling: Scaling,
    site: Site,
    executor: Executor,
    progress: Progress = quietly,
    remark: Callable[[str], None] = lambda text: None,
) -> list[Example]:
    """Every frame of every file. A file that cannot be read or inverted is an error.

    A bad frame of a sequence is left out, and `remark` is told.
    """
    repairer = Repairer(Recipe(palette=get_palette("white_hot"), scaling=scaling), site=site)
    files: dict[int, _Read] = {}

    def read(site: Site, numbers: Sequence[int]) -> None:
        work = partial(_examples, replace(repairer, site=site))
        for done, each in enumerate(in_order(executor, work, (entries[number] for number in numbers))):
            files[numbers[done]] = each
            progress("Reading", done + 1, len(numbers))

    def sightings() -> list[tuple[int, Sighting]]:
        return [(number, seen) for number, each in files.items() for seen in each.sightings]

    read(site, range(len(entries)))
    site = surveyed(repairer, [entry.file.path for entry in entries], sightings, read, executor)
    if refusal := next((each.refusal for each in files.values() if each.refusal), None):
        raise UnreadableError(refusal)
    _account_for_learned(site, remark)
    examples = [example for each in files.values() for example in each.examples]
    if left_out := [frame for each in files.values() for frame in each.lost]:
        remark(
            f"Left out {counted(len(left_out), 'frame')} that could not be read. The first is {left_out[0]}"
        )
    return examples


def _account_for_learned(site: Site, remark: Callable[[str], None]) -> None:
    if not all(each.oriented for each in site.found):
        raise UnreadableError(
            "Some pictures are in a palette that we lack. We can learn its colours, but not which end is "
            "hot. Run audit-palette on them with --out DIR, put the rows of DIR/palettes/learned_1.csv cold "
            "first, and give that as --site-palette."
        )
    if site.learned:
        remark(
            f"Learned {counted(len(site.learned), 'palette')} from the pictures themselves. That gives the "
            "order of temperatures, and their spacing only roughly unless the pictures show a colour bar."
        )


def _frames(entry: Entry, site: Site) -> Iterator[Frame]:
    try:
        yield from site.frames(entry.file.path)
    except UnreadableError as error:
        if not (isinstance(error, UnrelatedFileError) and entry.file.may_be_passed_over):
            raise UnreadableError(f"{display_path(entry.file.path)}: {error}") from error


def _backgrounds(site: Site, entry: Entry) -> list[float | None]:
    frames = islice((frame for frame in _frames(entry, site) if not frame.error), 1)
    return [
        find_background(f.celsius)
        if f.celsius is not None
        else 0.0
        if is_cut_out(np.asarray(f.picture))
        else None
        for f in frames
    ]


def _examples(repairer: Repairer, entry: Entry) -> _Read:
    examples, lost, sightings, refusal = [], [], [], None
    for frame in _frames(entry, repairer.site):
        if frame.error:
            lost.append(f"{display_path(entry.file.relative)} (frame {frame.index}): {frame.error}")
            continue
        repair = repairer(frame) if frame.celsius is None else repairer.of_temperatures(frame.celsius)
        if seen := Sighting.of(repair.palette, repair):
            sightings.append(seen)
        if repair.levels is None or repair.scene is None:
            refusal = f"{display_path(entry.file.path)}: {why_withheld(repair)}"
            if repair.palette:
                raise UnreadableError(refusal)
            continue
        specimen, palette = repair.specimen(repairer.scaling), repair.palette and repair.palette.name
        examples.append(Example(entry, frame.index, specimen, repair.scene, palette))
    if lost and not examples and not refusal:
        raise UnreadableError(lost[0])
    return _Read(examples, lost, sightings, refusal)
