"""One reader for training, audit, gate and server. A file's kind comes from its bytes, not its name."""

import io
import os
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from ...support.errors import UnreadableError, UnrelatedFileError
from ..units import Unit
from . import arrays, foreign, matlab, pictures, variables
from .dicom import header as dicom
from .flir import blocks, fpf, jpeg
from .frame import BadFrame, Frame, Given, Shape, check_bytes, damaged, explained
from .quiet import quiet_decoders, quietly_decoded
from .sensors import parse_shape
from .tables import matrix, workbook

__all__ = [
    "SUFFIXES",
    "Frame",
    "Shape",
    "Source",
    "is_worth_reading",
    "parse_shape",
    "read",
    "read_frames",
    "subject_of",
]

Source = str | os.PathLike[str] | bytes | np.ndarray | Image.Image
"""A path, a file's bytes, a matrix of temperatures, a uint8 picture, or a Pillow image."""

_ONLY_IMAGES = frozenset(
    [
        ".bmp",
        ".csq",
        ".fff",
        ".fpf",
        ".gif",
        ".jfif",
        ".jpe",
        ".jpeg",
        ".jpg",
        ".npy",
        ".png",
        ".seq",
        ".tif",
        ".tiff",
        ".webp",
    ]
)
_ANY_DATA = frozenset(
    [".asc", ".csv", ".dat", ".dcm", ".dicom", ".mat", ".npz", ".tsv", ".txt", ".xls", ".xlsx"]
)
SUFFIXES = _ONLY_IMAGES | _ANY_DATA
"""Of the files that we read. DICOM files may have any other, or none."""

_Reader = Callable[[bytes, Given], Iterator[Frame]]


def read_frames(source: Source, units: Unit | None = None, shape: Shape | None = None) -> Iterator[Frame]:
    """Each frame of a file in turn. `units` and `shape` apply to numbers whose file does not state them.

    A frame of a sequence that cannot be read comes with its `error`. A file that gives no frame at all
    raises `UnreadableError`, whose message goes on from the file's name.
    """
    last = None
    try:
        for frame in quietly_decoded(_read_source(source, Given(units, shape))):
            last = frame.index
            yield frame
    except Exception as error:
        if last is not None:
            yield BadFrame(last + 1, error)
        elif (refusal := _refusal(source, error)) is error:
            raise
        else:
            raise refusal from error


def read(source: Source, units: Unit | None = None, shape: Shape | None = None) -> Frame:
    """The first frame of a file, which for most files is the only one."""
    try:
        frame = next(read_frames(source, units, shape))
        if frame.error:
            raise frame.error
    except UnreadableError as error:
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else "The image"
        raise type(error)(f"{name}: {error}") from error
    return frame


def is_worth_reading(path: Path) -> bool:
    """Whether a search of a folder should try it: we read it, or can say whose format it is."""
    suffix = path.suffix.lower()
    return suffix in SUFFIXES or suffix in foreign.BY_SUFFIX or _is_dicom(path)


def _is_dicom(path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            return dicom.is_dicom(stream.read(dicom.START_BYTES))
    except OSError:
        return False


def subject_of(path: Path) -> str | None:
    """The patient's id, if it is a DICOM file that has one."""
    if not _is_dicom(path):
        return None
    try:
        with path.open("rb") as stream, quiet_decoders():
            return dicom.patient_id(stream)
    except Exception:
        return None  # Reading its frames will say what is wrong.


def _refusal(source: Source, error: Exception) -> Exception:
    """A file's name may say more than its bytes did."""
    suffix = Path(source).suffix.lower() if isinstance(source, str | os.PathLike) else ""
    if suffix in foreign.BY_SUFFIX and not isinstance(error, MemoryError) and Path(source).is_file():  # type: ignore[arg-type]
        return foreign.BY_SUFFIX[suffix].refusal
    if suffix in _ONLY_IMAGES and isinstance(error, UnrelatedFileError):
        # A .jpg that holds text was meant to be an image, and must not be passed over.
        return damaged("it does not hold what its name says")
    return explained(error)


def _read_source(source: Source, given: Given) -> Iterator[Frame]:
    if isinstance(source, np.ndarray):
        yield from arrays.from_array(source, given)
    elif isinstance(source, Image.Image):
        yield pictures.from_image(source, given.units)
    else:
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as stream:
            yield from _read_stream(stream, given)


def _read_stream(stream: BinaryIO, given: Given) -> Iterator[Frame]:
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    start = stream.read(dicom.START_BYTES)
    stream.seek(0)
    if not size:
        raise damaged("it is empty")
    if start.startswith(blocks.MAGIC):
        return blocks.read_sequence(stream, size)
    reader = _reader_for(start)
    check_bytes(size)
    return reader(stream.read(), given)


def _reader_for(start: bytes) -> _Reader:
    """pydicom and tifffile are slow to import, and wait for a file that needs them."""
    if dicom.is_dicom(start):  # First, since its preamble may pose as a TIFF.
        from .dicom.images import read_dicom

        return read_dicom
    if start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        from .tiff import read_tiff

        return read_tiff
    foreign.refuse_by_start(start)
    if start.startswith(b"BM") and start[15:16] == b"\0":  # A title may begin with BM too.
        return pictures.read_picture
    return next((reader for magic, reader in _READERS if start.startswith(magic)), matrix.read_matrix)


def _read_archive(data: bytes, given: Given) -> Iterator[Frame]:
    names = zipfile.ZipFile(io.BytesIO(data)).namelist()
    foreign.refuse_by_members(names)
    if workbook.CONTENTS in names:
        return workbook.read_workbook(data, given)
    if names and all(name.endswith(".npy") for name in names):
        return variables.read_npz(workbook.open_archive(data), given)
    raise UnrelatedFileError("it is an archive, not a workbook. Unpack it first.")


_READERS: tuple[tuple[bytes | tuple[bytes, ...], _Reader], ...] = (
    (b"\xff\xd8\xff", jpeg.read_jpeg),
    ((b"\x89PNG", b"GIF87a", b"GIF89a", b"RIFF"), pictures.read_picture),
    (b"\x93NUMPY", arrays.read_npy),
    (b"FPF Public", fpf.read_fpf),
    (matlab.MAGIC, variables.read_mat),
    (workbook.XLSX, _read_archive),
    (workbook.XLS, workbook.read_workbook),
)
