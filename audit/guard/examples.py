"""Read a labelled set into levels, for training, for adoption and for the gate."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Literal

import numpy as np

from ...models.sample import TrainingSample
from ...support.errors import PaletteAuditError, UnreadableError, UnrelatedFileError
from ...support.parallel import Progress, in_order, quietly
from ...support.text import counted, display_path
from ...thermal.background import common_background, find_background
from ...thermal.datasets.sets import Entry
from ...thermal.palettes.tables import get_palette
from ...thermal.profile.condition import Specimen
from ...thermal.profile.look import Drawn, Look, share_a_span
from ...thermal.profile.scene import Scene
from ...thermal.readers import Frame
from ...thermal.readers.pictures import from_rgb
from ...thermal.recipe import Levels, Recipe, Scaling, Span
from ...thermal.repair.cutout import is_cut_out, without_margins
from ...thermal.site import Site
from .repairer import Repairer
from .survey.run import Sighting, surveyed
from .wording import why_withheld

_FOR_BACKGROUND, _FOR_SPAN = 200, 50
"""About how many files are read to learn each."""
_BLOCKS = 24
"""The runs of files that stand in for subjects: enough for folds, and each longer than a visit."""


@dataclass(frozen=True, eq=False)
class Example:
    entry: Entry
    frame: int | None
    specimen: Specimen
    scene: Scene
    drawn: Drawn | None
    """Where it came as a picture, and was inverted."""

    @property
    def palette(self) -> str | None:
        return self.drawn and self.drawn.palette.name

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


def look_of(examples: Sequence[Example], untouched: bool) -> Look | None:
    """None unless all are pictures. `untouched` says that the network was given them as they are."""
    pictures = [example.drawn for example in examples if example.drawn]
    wears = [example.specimen.wear for example in examples]
    return Look.fit(pictures, wears, untouched) if len(pictures) == len(examples) else None


def choose_scaling(
    entries: Sequence[Entry],
    span: Span | None,
    background: float | Literal["auto"] | None,
    site: Site,
    executor: Executor,
    shown: bool = False,
) -> Scaling:
    """With `auto`, the background is the one that the frames themselves show.

    Pictures that share a span keep it, unless `span` is not the site's. With `shown`, a radiometric file
    counts as its picture.
    """

    def keeps_its_span(background: float | None) -> bool:
        read = partial(_first_drawn, _repairer(Scaling(background=background), site), shown)
        if span == "own" or (span and site.range != span):
            return False
        pictures = [each for found in in_order(executor, read, _spread(entries, _FOR_SPAN)) for each in found]
        drawn = [each for each in pictures if each]
        return 0 < len(drawn) == len(pictures) and bool(span or share_a_span(drawn))

    if background == "auto":
        found = in_order(executor, partial(_backgrounds, site, shown), _spread(entries, _FOR_BACKGROUND))
        try:
            background = common_background([value for values in found for value in values])
        except PaletteAuditError:
            # Over a shared span, a cold room is one flat colour in some pictures, and is no mask.
            if not keeps_its_span(background := None):
                raise
    stated = None if span == "own" else span
    if keeps_its_span(background):
        return Scaling(range=stated or site.range, background=background, as_drawn=True)
    return Scaling(range=stated, background=background)


def read_examples(
    entries: Sequence[Entry],
    scaling: Scaling,
    site: Site,
    executor: Executor,
    progress: Progress = quietly,
    remark: Callable[[str], None] = lambda text: None,
    shown: bool = False,
) -> list[Example]:
    """Every frame of every file. A file that cannot be read or inverted is an error.

    A bad frame of a sequence is left out, and `remark` is told.
    """
    repairer = _repairer(scaling, site)
    files: dict[int, _Read] = {}

    def read(site: Site, numbers: Sequence[int]) -> None:
        work = partial(_examples, replace(repairer, site=site), shown)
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


def _spread(entries: Sequence[Entry], about: int) -> Sequence[Entry]:
    return entries[:: max(1, len(entries) // about)]


def _repairer(scaling: Scaling, site: Site) -> Repairer:
    return Repairer(Recipe(palette=get_palette("white_hot"), scaling=scaling), site=site)


def _frames(entry: Entry, site: Site, shown: bool) -> Iterator[Frame]:
    try:
        for frame in site.frames(entry.file.path):
            yield _as_shown(frame) if shown else frame
    except UnreadableError as error:
        if not (isinstance(error, UnrelatedFileError) and entry.file.may_be_passed_over):
            raise UnreadableError(f"{display_path(entry.file.path)}: {error}") from error


def _as_shown(frame: Frame) -> Frame:
    return frame if frame.error or frame.picture is None else from_rgb(frame.picture)


def _first_frames(entry: Entry, site: Site, shown: bool) -> list[Frame]:
    """The first that can be read, if any can."""
    return list(islice((frame for frame in _frames(entry, site, shown) if not frame.error), 1))


def _first_drawn(repairer: Repairer, shown: bool, entry: Entry) -> list[Drawn | None]:
    frames = _first_frames(entry, repairer.site, shown)
    return [repairer(frame).drawn if frame.celsius is None else None for frame in frames]


def _backgrounds(site: Site, shown: bool, entry: Entry) -> list[float | None]:
    frames = _first_frames(entry, site, shown)
    return [
        find_background(f.celsius)
        if f.celsius is not None
        else 0.0
        if is_cut_out(without_margins(np.asarray(f.picture))[0])
        else None
        for f in frames
    ]


def _examples(repairer: Repairer, shown: bool, entry: Entry) -> _Read:
    examples, lost, sightings, refusal = [], [], [], None
    for frame in _frames(entry, repairer.site, shown):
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
        specimen = repair.specimen(repairer.scaling)
        examples.append(Example(entry, frame.index, specimen, repair.scene, repair.drawn))
    if lost and not examples and not refusal:
        raise UnreadableError(lost[0])
    return _Read(examples, lost, sightings, refusal)
