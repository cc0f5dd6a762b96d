"""What every reader returns, and the limits that every reader keeps."""

import errno
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from ...support.errors import PaletteAuditError, UnreadableError, brief
from ..palettes.tables import Palette
from ..recipe import Rgb
from ..units import Unit

MAX_FILE_BYTES = 128 * 2**20
"""For one file, or for one frame of a sequence, which is read as a stream."""
MAX_PIXELS = 25_000_000
MAX_SIDE = 16_384
MIN_SIDE = 8
MAX_FRAMES = 100_000

Shape = tuple[int, int]
"""Rows and columns."""

watcher: ContextVar[Callable[[int, int], None]] = ContextVar("watcher", default=lambda pixels, size: None)
"""Hears the pixels or the bytes that a reader is about to take on. A server ends the reading from it."""


@dataclass(frozen=True)
class Given:
    """What the user says of files that do not say it themselves."""

    units: Unit | None = None
    shape: Shape | None = None


@dataclass(frozen=True, eq=False)
class Frame:
    """One image of a file: its temperatures, its picture, or both."""

    celsius: NDArray[np.float32] | None = None
    """`[rows, columns]`, with NaN where the file has no reading."""
    index: int | None = None
    """Its place in a sequence."""
    notes: tuple[str, ...] = ()
    """What a person should know about how it was read."""
    load_picture: Callable[[], Rgb | None] = field(default=lambda: None, repr=False)
    load_palettes: Callable[[], tuple[Palette, ...]] = field(default=tuple, repr=False)
    """The colour tables that the camera stored."""

    @property
    def error(self) -> UnreadableError | None:
        """Why this frame of a sequence could not be read. Asking such a frame for its pixels raises it."""
        return None

    @cached_property
    def picture(self) -> Rgb | None:
        """`[rows, columns, 3]`. A radiometric JPEG's is decoded only when someone asks."""
        return self.load_picture()

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns, of the temperatures where there are any."""
        rows, columns = np.shape(self.picture if self.celsius is None else self.celsius)[:2]  # type: ignore
        return rows, columns


class BadFrame(Frame):
    """Stands in a sequence for a frame that cannot be read, so that those after it still are."""

    _cause: str

    def __init__(self, index: int, error: Exception) -> None:
        # The words alone: the error's traceback would keep the frame's buffers alive.
        self.__dict__.update(index=index, _cause=str(explained(error)))

    def __repr__(self) -> str:
        return f"BadFrame({self.index}, {self._cause!r})"

    @property
    def error(self) -> UnreadableError:
        return UnreadableError(self._cause)

    def _refuse(self) -> NoReturn:
        raise self.error

    celsius = picture = property(_refuse)  # type: ignore[assignment]


def each_frame(loaders: Iterable[Callable[[], Frame]], count: int) -> Iterator[Frame]:
    """A lone frame as it is. Those of a sequence are numbered, and one that fails costs only itself."""
    check_frames(count)
    for index, load in enumerate(loaders):
        yield load() if count == 1 else frame_at(index, load)


def frame_at(index: int, load: Callable[[], Frame]) -> Frame:
    try:
        return replace(load(), index=index)
    except Exception as error:
        return BadFrame(index, error)


def explained(error: Exception) -> PaletteAuditError:
    """Any failure to read, in our words."""
    if isinstance(error, PaletteAuditError):
        return error
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
        return UnreadableError("there was not enough memory to read it. Free some, and try again.")
    if isinstance(error, ImportError):
        return UnreadableError(
            f"its decoder could not be loaded ({brief(error)}). Check the installation and the free memory."
        )
    if isinstance(error, OSError) and error.filename:
        return UnreadableError(f"it cannot be opened ({brief(error)}). Check its path and rights.")
    # The decoders raise errors of a dozen unrelated types for damaged files.
    return damaged(f"it is damaged or cut short ({brief(error)})")


def check_size(rows: int, columns: int) -> None:
    """Refuse an image by the size that it declares, before any memory is taken for it."""
    if rows * columns > MAX_PIXELS or max(rows, columns) > MAX_SIDE:
        raise UnreadableError(
            f"{columns}×{rows} pixels is past the limit of {MAX_PIXELS:,} in all and {MAX_SIDE:,} a side. "
            "Save it at the camera's own size."
        )
    if min(rows, columns) < MIN_SIDE:
        raise UnreadableError(
            f"{columns}×{rows} values are too few for an image, which has at least {MIN_SIDE} a side. "
            "Export the whole frame."
        )
    watcher.get()(rows * columns, 0)


def check_bytes(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnreadableError(
            f"it is past the limit of {MAX_FILE_BYTES // 2**20} MB. Save each frame as a file of its own."
        )
    watcher.get()(0, size)


def check_frames(count: int) -> None:
    if count > MAX_FRAMES:
        raise UnreadableError(f"it is past the limit of {MAX_FRAMES:,} frames. Split the recording.")


def damaged(cause: str) -> UnreadableError:
    return UnreadableError(f"{cause}. Copy or export the file again.")
