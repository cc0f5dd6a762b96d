"""Pictures as people save them, and the single-channel images that hold numbers instead."""

import io
import struct
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from ...support.errors import UnreadableError
from ..recipe import Rgb
from ..units import Unit, to_celsius
from .frame import MAX_PIXELS, Frame, check_size, damaged

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF")
_NUMERIC_MODES = ("F", "I", "I;16", "I;16B", "I;16L", "I;16N")
_JPEG_BLOCK = 16
_UNDECODED = (
    "It is a radiometric file from {}, whose temperatures we cannot decode, so it was read as a picture. "
    "The maker's software can export them."
)


def open_image(data: bytes) -> Image.Image:
    """With its size checked, and no pixel decoded yet."""
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
    except Image.DecompressionBombError:
        raise UnreadableError(f"it is past the limit of {MAX_PIXELS:,} pixels. Save it smaller.") from None
    except Image.UnidentifiedImageError:
        raise UnreadableError(
            "its header is damaged, or it is a kind of picture that we do not read. Save it again as PNG."
        ) from None
    check_size(image.height, image.width)
    return image


def check_png(data: bytes) -> None:
    """Raise if a checksum fails. The decoders pass over that, and give wrong pixels."""
    open_image(data).verify()


def read_picture(data: bytes, units: Unit | None) -> Iterator[Frame]:
    image = open_image(data)
    if image.format in ("GIF", "PNG", "WEBP") and getattr(image, "is_animated", False):
        raise UnreadableError("it is an animation. Save each frame as a file of its own.")
    if image.format == "PNG":
        check_png(data)
    maker = _radiometric_maker(image, data)
    if maker == "DJI" and data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda"):
        image = _finished(data)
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
    if values.dtype.kind == "u" and values.itemsize == 2 and not (units and units.is_count):
        lit = values[values > 0]
        if lit.size and (int(lit.max()) - int(lit.min()) > 40_000 or not np.mod(lit, 257).any()):
            grey = np.rint(values / 257).astype(np.uint8)
            return from_rgb(np.dstack([grey] * 3))
    return Frame(to_celsius(values, units))


def _radiometric_maker(image: Image.Image, data: bytes) -> str | None:
    if image.format in ("JPEG", "MPO"):
        segments = getattr(image, "applist", ())
        if any(marker == "APP2" and content[4:9] == b"IJPEG" for marker, content in segments):
            return "InfiRay"
        make = str(image.getexif().get(ExifTags.Base.Make, "")).upper()
        if make.startswith("DJI") and any(marker == "APP3" for marker, _ in segments):
            return "DJI"
        return "HIKMICRO" if make.startswith("HIK") and b"HDRI" in data else None
    if image.format == "BMP":
        # UNI-T appends one byte a pixel, and its palette, after the length that the BMP declares.
        declared = struct.unpack_from("<I", data, 2)[0]
        appended = len(data) - declared
        return "UNI-T" if min(2 * declared, appended) >= image.width * image.height else None
    return None


def _finished(data: bytes) -> Image.Image:
    """Some DJI cameras stop writing within the last row of blocks, which the decoder then leaves grey."""
    pixels = np.array(Image.open(io.BytesIO(data + b"\xff\xd9")).convert("RGB"))
    above, last = pixels[2 - 2 * _JPEG_BLOCK : -_JPEG_BLOCK - 2], pixels[-_JPEG_BLOCK:]
    if (above[:, -8:] == 128).all():
        raise damaged("it is cut short")
    written = np.flatnonzero((last[-1] != 128).any(axis=1)).max(initial=0)
    # The block in which the data ends is wrong too.
    start = max(0, written - 2 * _JPEG_BLOCK)
    pixels[-_JPEG_BLOCK - 2 :, start:] = above[-1, start:]
    return Image.fromarray(pixels)
