"""Read a labelled set into levels, for training, for adoption and for the gate."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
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
    examples, left_out = [], []
    for done, (found, lost) in enumerate(in_order(executor, partial(_examples, repairer), entries), 1):
        examples += found
        left_out += lost
        progress("Reading", done, len(entries))
    if left_out:
        remark(
            f"Left out {counted(len(left_out), 'frame')} that could not be read. The first is {left_out[0]}"
        )
    return examples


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


def _examples(repairer: Repairer, entry: Entry) -> tuple[list[Example], list[str]]:
    """A file's examples, and each frame that could not be read with the cause."""
    examples, lost = [], []
    for frame in _frames(entry, repairer.site):
        if frame.error:
            lost.append(f"{display_path(entry.file.relative)} (frame {frame.index}): {frame.error}")
            continue
        repair = repairer(frame) if frame.celsius is None else repairer.of_temperatures(frame.celsius)
        if repair.levels is None or repair.scene is None:
            raise UnreadableError(f"{display_path(entry.file.path)}: {why_withheld(repair)}")
        specimen, palette = repair.specimen(repairer.scaling), repair.palette and repair.palette.name
        examples.append(Example(entry, frame.index, specimen, repair.scene, palette))
    if lost and not examples:
        raise UnreadableError(lost[0])
    return examples, lost
