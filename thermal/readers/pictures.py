"""Pictures as people save them, and the single-channel images that hold numbers instead."""

import io
import struct
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from ..errors import UnreadableError
from ..recipe import Rgb
from ..units import Unit, to_celsius
from .frame import MAX_PIXELS, Frame, check_size, damaged

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF")
_NUMERIC_MODES = ("F", "I", "I;16", "I;16B", "I;16L", "I;16N")
_JPEG_BLOCK = 16
_UNDECODED = (
    "It is a {} radiometric file, whose temperatures we cannot decode, so it was read as a picture. "
    "The maker's software can export them."
)


def read_picture(data: bytes, units: Unit | None) -> Iterator[Frame]:
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise UnreadableError(f"it is past the limit of {MAX_PIXELS:,} pixels. Save it smaller.") from None
    except Image.UnidentifiedImageError:
        raise damaged("its header is damaged or cut short") from None
    check_size(image.height, image.width)
    if image.format in ("GIF", "PNG", "WEBP") and getattr(image, "is_animated", False):
        raise UnreadableError("it is an animation. Save each frame as a file of its own.")
    maker = _radiometric_maker(image, data)
    if maker == "DJI" and not data.endswith(b"\xff\xd9"):
        image = _without_unfinished_row(data)
    frame = from_image(image, units)
    yield replace(frame, notes=(_UNDECODED.format(maker),)) if maker else frame


def from_image(image: Image.Image, units: Unit | None) -> Frame:
    check_size(image.height, image.width)
    image.load()
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode in _NUMERIC_MODES:
        return from_numbers(np.asarray(image), units)
    if image.has_transparency_data:
        # What was cut out is background, whatever colours lie under the transparency.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return from_rgb(np.asarray(image if image.mode == "RGB" else image.convert("RGB")))


def from_rgb(rgb: Rgb) -> Frame:
    return Frame(load_picture=lambda: rgb)


def from_numbers(values: NDArray[np.number], units: Unit | None) -> Frame:
    """One channel: temperatures, unless it is a 16-bit grey picture."""
    # Sensors and temperature scales use a narrow band of 16 bits; a picture is stretched over most of them.
    if values.dtype.kind == "u" and values.itemsize == 2 and units is None:
        lit = values[values > 0]
        if lit.size and (int(lit.max()) - int(lit.min()) > 40_000 or not (lit % 257).any()):
            grey = np.rint(values / 257).astype(np.uint8)
            return from_rgb(np.dstack([grey] * 3))
    return Frame(to_celsius(values, units))


def _radiometric_maker(image: Image.Image, data: bytes) -> str | None:
    if image.format in ("JPEG", "MPO"):
        make = str(image.getexif().get(ExifTags.Base.Make, ""))
        has_raw = any(marker == "APP3" for marker, _ in getattr(image, "applist", ()))
        return "DJI" if make.startswith("DJI") and has_raw else None
    if image.format == "BMP":
        # UNI-T appends one byte a pixel, and its palette, after the length that the BMP declares.
        declared = struct.unpack_from("<I", data, 2)[0]
        return "UNI-T" if declared and len(data) - declared >= image.width * image.height else None
    return None


def _without_unfinished_row(data: bytes) -> Image.Image:
    """Some DJI cameras stop writing within the last row of blocks, which the decoder then leaves grey."""
    image = Image.open(io.BytesIO(data + b"\xff\xd9"))
    whole = image.crop((0, 0, image.width, image.height - _JPEG_BLOCK))
    if (np.asarray(whole)[-_JPEG_BLOCK:-2, -8:] == 128).all():
        raise damaged("it is cut short")
    return whole
