"""Arrays of numbers: in memory, in .npy files and in TIFF files."""

import io
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib import format as npy
from PIL import Image

from ...support.errors import UnreadableError
from ..units import Unit
from . import pictures
from .frame import Frame, check_frames, check_size, damaged

if TYPE_CHECKING:
    from tifffile import TiffPage

# The tag's value: quarter turns to the left, after mirroring or not.
_ORIENTATIONS = {
    2: (0, True),
    3: (2, False),
    4: (2, True),
    5: (1, True),
    6: (3, False),
    7: (3, True),
    8: (1, False),
}


def from_array(array: np.ndarray, units: Unit | None) -> Iterator[Frame]:
    """uint8 is a picture, grey or RGB(A). Other numbers are a frame of temperatures, or a stack of them."""
    if array.dtype.kind not in "fiu":
        raise UnreadableError(f"it holds {array.dtype} values, not numbers. Save a matrix of temperatures.")
    if isinstance(array, np.ma.MaskedArray):
        array = np.ma.filled(array.astype(np.float32), np.nan)
    array = array.squeeze() if array.ndim > 2 else array
    coloured = array.ndim == 3 and array.shape[2] in (3, 4)
    if array.dtype == np.uint8 and (coloured or (array.ndim == 2 and units is None)):
        check_size(*array.shape[:2])
        yield pictures.from_image(Image.fromarray(array), units)
    elif array.ndim == 2:
        check_size(*array.shape)
        yield pictures.from_numbers(array, units)
    elif array.ndim == 3 and not coloured and len(array):
        check_frames(len(array))
        check_size(*array.shape[1:])
        if array.shape[2] * 4 < min(array.shape[:2]) and len(array) / 2 < array.shape[1] < len(array) * 2:
            raise UnreadableError(
                f"its shape {array.shape} does not tell which axis counts the frames. Save one frame a file."
            )
        for index, values in enumerate(array):
            yield replace(next(from_array(values, units)), index=index)
    else:
        raise UnreadableError(
            f"a {array.dtype} array of shape {array.shape} is no image. "
            "Save [rows, columns] temperatures or [rows, columns, 3] uint8 colours."
        )


def read_npy(data: bytes, units: Unit | None) -> Iterator[Frame]:
    stream = io.BytesIO(data)
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, fortran, dtype = read_header(stream)
    if dtype.hasobject:
        raise UnreadableError("it holds pickled objects, which are unsafe to load. Save a plain array.")
    if math.prod(shape) * dtype.itemsize != len(data) - stream.tell():
        raise damaged("it is cut short, or not of the size that it declares")
    array = np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape, order="F" if fortran else "C")
    return from_array(array, units)


def read_tiff(data: bytes, units: Unit | None) -> Iterator[Frame]:
    """One frame a page. Pillow knows colour spaces and tifffile knows number types, so each gets its own."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        check_frames(len(tiff.pages))
        pages = [page for page in tiff.pages if isinstance(page, tifffile.TiffPage) and not page.is_reduced]
        if not pages:
            raise damaged("it has no image")
        picture = cache(partial(pictures.open_image, data))
        for index, page in enumerate(pages):
            check_size(page.imagelength, page.imagewidth)
            if page.is_tiled:
                check_size(page.tilelength, page.tilewidth)
            ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
            if max(ends) > len(data) or not all(page.databytecounts) or page.imagedepth != 1:
                raise damaged("it is damaged or cut short")
            if page.samplesperpixel == 1 and page.bitspersample > 8:
                frame = pictures.from_numbers(_numbers(page), units)
            else:
                picture().seek(page.index)
                frame = pictures.from_image(picture(), units)
            yield replace(frame, index=index if len(pages) > 1 else None)


def _numbers(page: "TiffPage") -> np.ndarray:
    """The page's one channel, the right way up, with NaN for the value that it declares to mean none."""
    values = page.asarray(maxworkers=1)
    if values.dtype.kind == "f" and "GDAL_NODATA" in page.tags:
        values[values == page.nodata] = np.nan
    turns, mirrored = _ORIENTATIONS.get(page.tags.valueof("Orientation", 1), (0, False))
    return np.ascontiguousarray(np.rot90(values[:, ::-1] if mirrored else values, turns))
