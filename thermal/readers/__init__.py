"""One reader for training, audit, gate and server. A file's kind comes from its bytes, not its name."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from ...support.errors import PaletteAuditError, UnreadableError, UnrelatedFileError, brief
from ..units import Unit
from . import arrays, flir, fpf, pictures
from .frame import Frame, check_bytes, damaged
from .quiet import quietly_decoded
from .tables import matrix, workbook

__all__ = ["SUFFIXES", "Frame", "Source", "read", "read_frames"]

Source = str | os.PathLike[str] | bytes | np.ndarray | Image.Image
"""A path, a file's bytes, a matrix of temperatures, a uint8 picture, or a Pillow image."""

_TABLE_SUFFIXES = frozenset({".asc", ".csv", ".dat", ".tsv", ".txt", ".xlsx"})
_IMAGE_SUFFIXES = frozenset(
    {".bmp", ".gif", ".jfif", ".jpe", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
)
_DATA_SUFFIXES = frozenset({".csq", ".fff", ".fpf", ".npy", ".seq"})
SUFFIXES = _TABLE_SUFFIXES | _IMAGE_SUFFIXES | _DATA_SUFFIXES
"""The files that a search of a folder tries to read."""

_READERS = (
    ((b"\xff\xd8\xff",), flir.read_jpeg),
    ((b"\x89PNG", b"GIF87a", b"GIF89a", b"RIFF"), pictures.read_picture),
    ((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), arrays.read_tiff),
    ((b"\x93NUMPY",), arrays.read_npy),
    ((b"FPF Public",), fpf.read_fpf),
    ((workbook.MAGIC,), workbook.read_workbook),
)


def read_frames(source: Source, units: Unit | None = None) -> Iterator[Frame]:
    """Each frame of a file in turn. `units` applies to numbers whose file states none.

    Raises `UnreadableError`, whose message goes on from the file's name.
    """
    try:
        yield from quietly_decoded(_read_source(source, units))
    except UnrelatedFileError as error:
        # A .jpg that holds text was meant to be an image, and must not be passed over.
        if (
            isinstance(source, str | os.PathLike)
            and Path(source).suffix.lower() in SUFFIXES - _TABLE_SUFFIXES
        ):
            raise damaged("it does not hold what its name says") from error
        raise
    except PaletteAuditError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise UnreadableError(
                f"it cannot be opened ({brief(error)}). Check its path and rights."
            ) from error
        # The decoders raise errors of a dozen unrelated types for damaged files.
        raise damaged(f"it is damaged or cut short ({brief(error)})") from error


def read(source: Source, units: Unit | None = None) -> Frame:
    """The first frame of a file, which for most files is the only one."""
    try:
        return next(read_frames(source, units))
    except UnreadableError as error:
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else "The image"
        raise type(error)(f"{name}: {error}") from error


def _read_source(source: Source, units: Unit | None) -> Iterator[Frame]:
    if isinstance(source, np.ndarray):
        yield from arrays.from_array(source, units)
    elif isinstance(source, Image.Image):
        yield pictures.from_image(source, units)
    else:
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as stream:
            yield from _read_stream(stream, units)


def _read_stream(stream: BinaryIO, units: Unit | None) -> Iterator[Frame]:
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    start = stream.read(16)
    stream.seek(0)
    if not size:
        raise damaged("it is empty")
    if start.startswith(flir.MAGIC):
        return flir.read_sequence(stream, size)
    if start.startswith((b"AFF\0", b"FLIR ATS")):
        raise UnreadableError("it is in a FLIR format that we do not read. Export its temperatures as CSV.")
    check_bytes(size)
    reader = next((reader for magic, reader in _READERS if start.startswith(magic)), matrix.read_matrix)
    if start.startswith(b"BM") and start[15:] == b"\0":  # A title may begin with BM too.
        reader = pictures.read_picture
    return reader(stream.read(), units)
