"""What every reader returns, and the limits that every reader keeps."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...support.errors import UnreadableError
from ..palettes.tables import Palette
from ..recipe import Rgb

MAX_FILE_BYTES = 128 * 2**20
"""For one file, or for one frame of a sequence, which is read as a stream."""
MAX_PIXELS = 25_000_000
MAX_SIDE = 16_384
MIN_SIDE = 8
MAX_FRAMES = 100_000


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

    @cached_property
    def picture(self) -> Rgb | None:
        """`[rows, columns, 3]`. A radiometric JPEG's is decoded only when someone asks."""
        return self.load_picture()

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns, of the temperatures where there are any."""
        rows, columns = np.shape(self.picture if self.celsius is None else self.celsius)[:2]  # type: ignore
        return rows, columns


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


def check_bytes(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnreadableError(
            f"it is past the limit of {MAX_FILE_BYTES // 2**20} MB. Save each frame as a file of its own."
        )


def check_frames(count: int) -> None:
    if count > MAX_FRAMES:
        raise UnreadableError(f"it is past the limit of {MAX_FRAMES:,} frames. Split the recording.")


def damaged(cause: str) -> UnreadableError:
    return UnreadableError(f"{cause}. Copy or export the file again.")
