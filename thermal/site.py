"""What a site knows of its own files."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..support.errors import PaletteAuditError
from ..support.text import decode
from .palettes.tables import Palette, get_palette, name_table
from .readers import Frame, Shape, Source, parse_shape, read, read_frames
from .recipe import Range, Rgb, parse_range
from .units import Unit, parse_unit

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".lut", ".dat")
_LONGEST_TABLE = 2**20
LEARNED_MARK = "learned with a doubt of"
"""In the header of a learned table, before the figure."""
_DOUBT = re.compile(LEARNED_MARK + r" (\d{1,2}(?:\.\d+)?) levels")
_CHANNELS = {"r": 0, "red": 0, "g": 1, "green": 1, "b": 2, "blue": 2}


@dataclass(frozen=True)
class Found:
    """A palette that a site's pictures have shown together, where one alone could not."""

    palette: Palette
    oriented: bool = True
    """Whether they told its hot end too."""


@dataclass(frozen=True)
class Site:
    """What a site knows of its own files. `Site.parse` makes one from the text of the site options."""

    palette: Palette | None = None
    """The palette that its pictures are drawn in. Each picture is still checked against it."""
    range: Range | None = None
    """The °C at the two ends of that palette."""
    units: Unit | None = None
    """For files of numbers that state none."""
    shape: Shape | None = None
    """The rows and columns of a frame, for logs that hold one frame a line."""
    found: tuple[Found, ...] = ()
    """What an audit has learned or settled from its pictures."""

    def __post_init__(self) -> None:
        if not (isinstance(self.palette, Palette | None) and isinstance(self.units, Unit | None)):
            raise PaletteAuditError("A Site holds a palette and a unit, not their names. Use Site.parse().")
        if self.range is not None:
            checked_range(self.range)

    @classmethod
    def parse(
        cls,
        palette: str | None = None,
        range: str | None = None,
        units: str | None = None,
        shape: str | None = None,
    ) -> Self:
        """From the text of the four site options.

        Args:
            palette: The palette that its pictures are drawn in, as `load_palette` takes it.
            range: `LO:HI`, the °C that its pictures are drawn over.
            units: The unit of numbers that state none: `C`, `F`, `K`, or one count's step, as in `0.01K`.
            shape: `ROWSxCOLUMNS`, for logs that hold one frame a line.

        Example:
            >>> Site.parse("FLIR Iron", "20:36").range
            (20.0, 36.0)
        """
        if odd := [each for each in (range, units, shape) if not isinstance(each, str | None)]:
            raise PaletteAuditError(
                f"{odd[0]!r:.60} is not text. Give each site option as the command takes it."
            )
        return cls(
            load_palette(palette) if palette else None,
            parse_range(range) if range else None,
            parse_unit(units) if units else None,
            parse_shape(shape) if shape else None,
        )

    @property
    def learned(self) -> list[Palette]:
        return [each.palette for each in self.found if each.palette.doubt]

    def frames(self, source: Source) -> Iterator[Frame]:
        """Each frame of one of its files. One of a sequence that cannot be read comes with its `error`."""
        return read_frames(source, self.units, self.shape)


def checked_range(span: object) -> Range:
    """Two temperatures that a program gave, held to the same rules as `LO:HI`."""
    return parse_range(":".join(map(str, span)) if isinstance(span, Iterable) else str(span))


def load_palette(name_or_file: str | Path) -> Palette:
    """A palette by its name or from a file.

    Args:
        name_or_file: A name in any letter case, a table of RGB rows from cold to hot, or a picture of a bar.

    Example:
        >>> load_palette("White Hot").colours[-1].tolist()
        [255, 255, 255]
    """
    if not isinstance(name_or_file, str | os.PathLike):
        raise PaletteAuditError(f"{name_or_file!r:.60} is not a palette. Give a name or a file.")
    path = Path(name_or_file)
    if not path.is_file():
        if path.suffix or len(path.parts) > 1:
            raise PaletteAuditError(f"There is no file {path}. Give a palette's name, table or colour bar.")
        return get_palette(str(name_or_file))
    is_table = path.suffix.lower() in _TABLE_SUFFIXES
    text = decode(path.read_bytes()[:_LONGEST_TABLE]) if is_table else ""
    colours = _table(path, text) if is_table else _colour_bar(path)
    if np.ptp(colours, axis=0).max() < 32:
        raise PaletteAuditError(f"{path} has about one colour throughout. Give the whole palette.")
    doubt = _DOUBT.search(text)
    return name_table(colours, path.stem).with_doubt(float(doubt[1]) if doubt else 0.0)


def table_text(palette: Palette) -> str:
    """As `load_palette` reads it back. The header is a comment, which holds a learned table's doubt."""
    doubt = f" ({LEARNED_MARK} {palette.doubt:g} levels)" if palette.doubt else ""
    return "".join([f"# r,g,b{doubt}\n", *(f"{r},{g},{b}\n" for r, g, b in palette.table)])


def _table(path: Path, text: str) -> NDArray[np.floating]:
    rows, order = [], [0, 1, 2]
    for line in text.splitlines():
        spaced = re.sub(r"(?<=\d),(?=\d)", ".", line) if ";" in line or "\t" in line else line
        cells = re.split(r'[\s,;"]+', spaced.strip(' \t,;"'))
        if re.fullmatch(r"#[0-9a-fA-F]{6}", cells[-1]):
            rows.append(list(bytes.fromhex(cells[-1][1:])))
        elif all(re.fullmatch(r"\d*\.?\d+([eE][-+]?\d+)?", cell) for cell in cells):
            rows.append([float(cell) for cell in cells])
        elif not rows:
            order = _channels_named(line) or order
    if len(rows) >= 2 and {len(row) for row in rows} in ({3}, {4}):
        table = np.array(rows, dtype=float)
        numbered = (
            table.shape[1] == 4 and np.ptp(table[:, 3]) > 0
        )  # A fourth column that never varies is alpha.
        table = (table[:, 1:] if numbered else table[:, :3])[:, np.argsort(order)]
        if table.max() <= 255:
            return table * 255 if table.max() <= 1 else table
    raise PaletteAuditError(f"{path} is not a colour table. Give rows of red, green and blue, 0 to 255.")


def _channels_named(header: str) -> list[int] | None:
    """The channel of each column of colour, where a header names all three, as `b,g,r` and `BGR` do."""
    words = re.findall(r"[a-z]+", header.lower())
    letters = [letter for word in words for letter in (word if word in ("bgr", "bgra") else [word])]
    order = [_CHANNELS[word] for word in letters if word in _CHANNELS]
    return order if sorted(order) == [0, 1, 2] else None


def _colour_bar(path: Path) -> NDArray[np.floating]:
    """Cold at the bottom of an upright bar, and at the left of a lying one."""
    rgb: Rgb | None = read(path).picture
    if rgb is not None:
        strip = rgb[::-1] if len(rgb) > rgb.shape[1] else rgb.transpose(1, 0, 2)
        middle = strip[:, strip.shape[1] // 3 : -(strip.shape[1] // 3)].astype(float)
        colours = np.median(middle, axis=1)
        # An outline or a margin meets the bar with a jump.
        jumps = np.flatnonzero(np.abs(np.diff(colours, axis=0)).max(axis=1) > max(28, 2500 / len(colours)))
        edges = np.array([-1, *jumps, len(colours) - 1])
        longest = int(np.diff(edges).argmax())
        bar = slice(edges[longest] + 1, edges[longest + 1] + 1)
        if len(colours[bar]) >= max(32, 0.6 * len(colours)) and middle[bar].std(axis=1).mean() < 6:
            return colours[bar]
    raise PaletteAuditError(f"{path} does not show a colour bar alone. Crop the picture to the bar.")
