"""Palettes: colour tables of 256 levels, and the registry of those that we know by name."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from importlib import resources
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field

from ...support.errors import PaletteAuditError
from . import PAPER_PALETTES

# Camera models differ by about this many RGB units on one palette; two palettes differ by twice as many.
_SAME_TABLE = 6.5
FLAT_RUN = 8
"""In levels: a run this long in one colour hides enough that we count its pixels as guessed."""
DULL = 48
"""In RGB units: no colour of a dull palette has channels further apart."""
BY_BAR = 2.0
"""In levels: the doubt of a learned table that a colour bar has spaced. No other knows where its ends are."""
_ALIASES = {"gray": "white_hot", "grey": "white_hot", "grayscale": "white_hot", "greyscale": "white_hot"}

_Channel = Annotated[int, Field(ge=0, le=255)]


class Palette(BaseModel):
    """A colour for each level, cold to hot. The table is the palette; the name is for people."""

    model_config = ConfigDict(frozen=True)

    name: str
    table: Annotated[
        tuple[tuple[_Channel, _Channel, _Channel], ...], Field(min_length=256, max_length=256, repr=False)
    ]
    doubt: Annotated[float, Field(ge=0, le=255, exclude_if=lambda doubt: not doubt, repr=False)] = 0.0
    """For a learned table: by how many levels its colours may be misplaced, on average."""

    @classmethod
    def from_colours(cls, name: str, colours: ArrayLike, levels: ArrayLike | None = None) -> Self:
        """Join RGB colours by straight lines. They are evenly spaced unless `levels` places them."""
        rgb = np.asarray(colours, dtype=float)
        at = np.linspace(0, 255, len(rgb)) if levels is None else np.asarray(levels)
        table = np.stack([np.interp(np.arange(256), at, channel) for channel in rgb.T], axis=1)
        return cls(name=name, table=np.rint(table).astype(int).tolist())

    @cached_property
    def raw(self) -> bytes:
        """The table as 768 bytes, which is cheap to hash."""
        return np.array(self.table, dtype=np.uint8).tobytes()

    def __hash__(self) -> int:
        return hash(self.raw)

    @property
    def colours(self) -> NDArray[np.uint8]:
        """The table as a read-only `[256, 3]` array."""
        return np.frombuffer(self.raw, dtype=np.uint8).reshape(256, 3)

    @cached_property
    def is_grey(self) -> bool:
        """Whether it has no hue, so that nothing but the scene tells which end is hot."""
        return bool(np.ptp(self.colours, axis=1).max() <= 2)

    @cached_property
    def is_dull(self) -> bool:
        """Whether it has so little hue that a photograph may hold its colours."""
        return bool(np.ptp(self.colours, axis=1).max() < DULL)

    @cached_property
    def steps(self) -> int | None:
        """How many flat colours it is made of, or None if most of it is a ramp."""
        runs = np.diff(np.flatnonzero(np.r_[True, np.diff(self.colours, axis=0).any(axis=1), True]))
        flat = runs[runs >= FLAT_RUN]
        return len(flat) if len(flat) > 2 and flat.sum() > 128 else None

    def reversed(self) -> Palette:
        """The same colours, hot to cold."""
        return self._reversed

    @cached_property
    def _reversed(self) -> Palette:
        opposite = {"white_hot": "black_hot", "black_hot": "white_hot"}.get(self.name)
        plain = self.name.removesuffix("_r")
        name = opposite or (plain if plain != self.name else f"{plain}_r")
        return Palette.model_construct(name=name, table=self.table[::-1], doubt=self.doubt)

    def swapped(self) -> Palette:
        """With red and blue exchanged, as when OpenCV's BGR is saved as RGB."""
        plain = self.name.removesuffix("_bgr")
        name = plain if plain != self.name else f"{plain}_bgr"
        return Palette.model_construct(name=name, table=tuple(c[::-1] for c in self.table), doubt=self.doubt)

    def called(self, name: str) -> Palette:
        return (
            self
            if name == self.name
            else Palette.model_construct(name=name, table=self.table, doubt=self.doubt)
        )

    def with_doubt(self, doubt: float) -> Palette:
        return Palette(name=self.name, table=self.table, doubt=round(doubt, 1))

    def same_as(self, other: Palette) -> bool:
        """Whether the two are one palette, by their tables. FLIR's in full and in limited range are."""
        return _are_one(self.raw, other.raw)

    def same_colours_as(self, other: Palette) -> bool:
        """Whether the two are one palette, whichever way each runs."""
        return self.same_as(other) or _are_one(self.raw, other.colours[::-1].tobytes())

    def resembles(self, other: Palette) -> bool:
        """Whether the two tables differ by no more than two cameras' copies of one palette do."""
        return _resemble(self.raw, other.raw)


def _resemble(one: bytes, other: bytes) -> bool:
    first, second = (np.frombuffer(raw, np.uint8).reshape(256, 3) for raw in (one, other))
    gaps = np.abs(first.astype(int) - second).max(axis=1)
    return bool(gaps.mean() <= _SAME_TABLE and np.percentile(gaps, 90) <= 2 * _SAME_TABLE)


@lru_cache(maxsize=1024)
def _are_one(one: bytes, other: bytes) -> bool:
    if one == other or _resemble(one, other):
        return True
    return (name := _built_in_name(one)) is not None and name == _built_in_name(other)


@lru_cache(maxsize=256)
def _built_in_name(raw: bytes) -> str | None:
    return next((known.name for known in _both_ways() if _resemble(raw, known.raw)), None)


@cache
def built_in() -> tuple[Palette, ...]:
    """Every built-in table, cold to hot. A FLIR name has two, of which the first is the one we paint with."""
    return _defined_in("palettes.toml")


@cache
def _defined_in(file: str) -> tuple[Palette, ...]:
    text = resources.files(str(__package__)).joinpath(file).read_text(encoding="utf-8")
    palettes = []
    for name, tables in tomllib.loads(text).items():
        for table in [tables] if isinstance(tables, str) else tables:
            points = [point.split(":") for point in table.split()]
            colours = [list(bytes.fromhex(colour)) for _, colour in points]
            palettes.append(Palette.from_colours(name, colours, [int(level) for level, _ in points]))
    return tuple(palettes)


@cache
def _both_ways() -> tuple[Palette, ...]:
    return tuple(each for forward in built_in() for each in (forward, forward.reversed()))


def canonical(palette: Palette) -> Palette:
    """The table that we paint with under this palette's name; itself, if the name is not built in."""
    return next((known for known in _both_ways() if known.name == palette.name), palette)


@lru_cache(maxsize=256)
def get_palette(name: str) -> Palette:
    """The palette that a person means by `name`, in any letter case and spacing.

    `NAME_r` is reversed, and `NAME_bgr` has red and blue swapped.
    """
    typed = name.strip()
    if re.search(r".[ _-]r$", typed, re.IGNORECASE):
        return get_palette(typed[:-2]).reversed()
    if re.search(r".[ _-]bgr$", typed, re.IGNORECASE):
        return get_palette(typed[:-4]).swapped()
    key = _squash(_ALIASES.get(typed.lower(), typed))
    if key == "blackhot":
        return get_palette("white_hot").reversed()
    for file in ("palettes.toml", "options.toml"):
        for palette in _defined_in(file):
            if _squash(palette.name) == key:
                return palette
    return _from_catalogue(typed)


@lru_cache(maxsize=256)
def in_steps(palette: Palette, count: int) -> Palette:
    """Cut into `count` flat colours, from its first to its last."""
    levels = np.arange(256) * count // 256 * 255 // (count - 1)
    return Palette.from_colours(f"{palette.name}_{count}", palette.colours[levels])


def name_table(colours: ArrayLike, name: str) -> Palette:
    """A user's or a camera's table, under a built-in name if and only if it is that palette."""
    palette = Palette.from_colours(re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_") or "custom", colours)
    return among(palette, _both_ways(), "custom")


def among(palette: Palette, others: Sequence[Palette], suffix: str) -> Palette:
    """Under the name of the one of `others` that it is. If it only has one's name, `suffix` is added."""
    if twin := next((other for other in others if palette.same_as(other)), None):
        return palette.called(twin.name)
    taken = any(palette.name == other.name for other in others)
    return palette.called(f"{palette.name}_{suffix}") if taken else palette


def _squash(name: str) -> str:
    return re.sub(r"[ _-]", "", name.lower())


def _from_catalogue(name: str) -> Palette:
    """The `cmap` package has matplotlib's tables under their names, and hundreds more."""
    from cmap import Colormap

    catalogue = Colormap.catalog()
    # Of two spellings of one name, the longer is matplotlib's.
    for known in sorted(catalogue.short_keys(), key=len, reverse=True):
        if _squash(known) == _squash(name):
            colours = Colormap(catalogue.resolve(known))
            table = colours(np.linspace(0, 1, 256), N=max(256, len(colours.color_stops)), bytes=True)
            return Palette.from_colours(known, table[:, :3])
    names = ", ".join(dict.fromkeys([*PAPER_PALETTES, "black_hot", *(p.name for p in built_in())]))
    raise PaletteAuditError(f"There is no palette {name!r}. Use a matplotlib name or one of {names}.")
