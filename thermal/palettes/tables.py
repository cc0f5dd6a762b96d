"""Palettes: colour tables of 256 levels, and the registry of those that we know by name."""

import re
import tomllib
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
_ALIASES = {"gray": "white_hot", "grey": "white_hot", "grayscale": "white_hot", "greyscale": "white_hot"}

_Channel = Annotated[int, Field(ge=0, le=255)]


class Palette(BaseModel):
    """A colour for each level, cold to hot. The table is the palette; the name is for people."""

    model_config = ConfigDict(frozen=True)

    name: str
    table: Annotated[
        tuple[tuple[_Channel, _Channel, _Channel], ...], Field(min_length=256, max_length=256, repr=False)
    ]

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

    def reversed(self) -> "Palette":
        """The same colours, hot to cold."""
        opposite = {"white_hot": "black_hot", "black_hot": "white_hot"}.get(self.name)
        plain = self.name.removesuffix("_r")
        name = opposite or (plain if plain != self.name else f"{plain}_r")
        return Palette.model_construct(name=name, table=self.table[::-1])

    def resembles(self, other: "Palette") -> bool:
        """Whether the two tables differ by no more than two cameras' copies of one palette do."""
        gaps = np.abs(self.colours.astype(int) - other.colours).max(axis=1)
        return bool(gaps.mean() <= _SAME_TABLE and np.percentile(gaps, 90) <= 2 * _SAME_TABLE)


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
def _by_name() -> dict[str, Palette]:
    return {each.name: each for forward in reversed(built_in()) for each in (forward, forward.reversed())}


def canonical(palette: Palette) -> Palette:
    """The table that we paint with under this palette's name; itself, if the name is not built in."""
    return _by_name().get(palette.name, palette)


@lru_cache(maxsize=256)
def get_palette(name: str) -> Palette:
    """The palette that a person means by `name`, in any letter case and spacing. `NAME_r` is reversed."""
    typed = name.strip()
    if re.search(r".[ _-]r$", typed, re.IGNORECASE):
        return get_palette(typed[:-2]).reversed()
    key = _squash(_ALIASES.get(typed.lower(), typed))
    if key == "blackhot":
        return get_palette("white_hot").reversed()
    for file in ("palettes.toml", "options.toml"):
        for palette in _defined_in(file):
            if _squash(palette.name) == key:
                return palette
    return _from_catalogue(typed)


def name_table(colours: ArrayLike, name: str) -> Palette:
    """A user's or a camera's table, under a built-in name if and only if it is that palette."""
    palette = Palette.from_colours(re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_") or "custom", colours)
    known = [p for forward in built_in() for p in (forward, forward.reversed())]
    for other in known:
        if palette.resembles(other):
            return Palette(name=other.name, table=palette.table)
    if palette.name in {other.name for other in known}:
        return Palette(name=f"{palette.name}_custom", table=palette.table)
    return palette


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
