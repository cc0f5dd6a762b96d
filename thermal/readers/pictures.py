"""Pictures as people save them, and the single-channel images that hold numbers instead."""

import io
import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageOps

from ...support.errors import UnreadableError
from ..recipe import Rgb
from ..units import Unit, to_celsius
from .frame import MAX_PIXELS, Frame, Given, check_size, damaged
from .sensors import image_rows

Mask = NDArray[np.bool_]

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF")
_NUMERIC_MODES = ("F", "I", "I;16", "I;16B", "I;16L", "I;16N")
_JPEG_BLOCK = 16
_PROFILE_ROUNDING = 3
"""In RGB units: how far the copies of the sRGB profile differ from one another."""
_PNG_DEPTH_AT, _PNG_DEEP_COLOUR = 24, (b"\x10\x02", b"\x10\x06")
"""Where a PNG states its depth and colour type, and those of 16-bit RGB and RGBA."""
_PICTURE_SPAN = 40_000
"""In counts. Sensors and temperature scales use a narrow band of 16 bits, and a picture most of them."""
_UNI_T_TRAILER = range(512, 1024)
"""In bytes. After one byte a pixel, UNI-T appends a palette of 512 and a few settings."""
_ORIENTATIONS = {
    2: (0, True),
    3: (2, False),
    4: (2, True),
    5: (1, True),
    6: (3, False),
    7: (3, True),
    8: (1, False),
}
"""For each value of the tag: quarter turns to the left, after mirroring or not."""
_TELEMETRY = "The rows that hold the sensor's telemetry were left out."
_UNDECODED = (
    "It is a radiometric file from {}, whose temperatures we cannot decode, so it was read as a picture. "
    "The maker's software can export them."
)


def open_image(data: bytes | io.BytesIO) -> Image.Image:
    """With its size checked, and no pixel decoded yet."""
    try:
        image = Image.open(io.BytesIO(data) if isinstance(data, bytes) else data, formats=_FORMATS)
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


def read_picture(data: bytes, given: Given) -> Iterator[Frame]:
    image = open_image(data)
    if image.format in ("GIF", "PNG", "WEBP") and getattr(image, "is_animated", False):
        raise UnreadableError("it is an animation. Save each frame as a file of its own.")
    if image.format == "PNG":
        check_png(data)
        if data.startswith(_PNG_DEEP_COLOUR, _PNG_DEPTH_AT) and (channel := _deep_grey(data)) is not None:
            yield from_numbers(upright(channel, orientation_of(image)), given.units)
            return
    maker = _radiometric_maker(image, data)
    if maker == "DJI" and data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda"):
        image = _finished(data)
    frame = from_image(image, given.units)
    yield replace(frame, notes=(_UNDECODED.format(maker),)) if maker else frame


def from_image(image: Image.Image, units: Unit | None) -> Frame:
    check_size(image.height, image.width)
    image.load()
    if orientation_of(image) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode in _NUMERIC_MODES:
        return from_numbers(np.asarray(image), units)
    image = _in_srgb(image)
    if image.has_transparency_data:
        # What was cut out is background, whatever colours lie under the transparency.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return from_rgb(np.asarray(image if image.mode == "RGB" else image.convert("RGB")))


def _in_srgb(image: Image.Image) -> Image.Image:
    """Palettes are tables of sRGB. A phone's or a Mac's screenshot holds them as Display P3, and says so."""
    profile = image.info.get("icc_profile")
    transform = _to_srgb(profile) if profile and image.mode in ("RGB", "RGBA", "P") else None
    if not transform:
        return image
    return ImageCms.applyTransform(image.convert("RGBA"), transform) or image


@lru_cache(maxsize=8)
def _to_srgb(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB under any name, whose exact colours must stay, and for a profile that cannot be used."""
    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(profile),
            ImageCms.createProfile("sRGB"),
            "RGBA",
            "RGBA",
            ImageCms.Intent.RELATIVE_COLORIMETRIC,
        )
    except ImageCms.PyCMSError:
        return None
    probe = np.array([list(product((0, 60, 128, 200, 255), repeat=4))], np.uint8)
    moved = np.asarray(transform.apply(Image.fromarray(probe)), int) - probe
    return transform if np.abs(moved).max() > _PROFILE_ROUNDING else None


def from_rgb(rgb: Rgb) -> Frame:
    return Frame(load_picture=lambda: rgb)


def from_numbers(values: NDArray[np.number], units: Unit | None, valid: Mask | None = None) -> Frame:
    """One channel: temperatures where it is `valid`, unless it is a 16-bit grey picture."""
    rows = image_rows(values)
    notes = () if len(values[rows]) == len(values) else (_TELEMETRY,)
    values = values[rows]
    if values.dtype.kind == "u" and values.itemsize == 2 and not (units and units.is_count):
        shown = values if valid is None else values * valid[rows]
        lit = shown[shown > 0]
        if lit.size and (int(lit.max()) - int(lit.min()) > _PICTURE_SPAN or not np.mod(lit, 257).any()):
            return from_rgb(np.dstack([np.rint(shown / 257).astype(np.uint8)] * 3))
    if valid is not None:
        values = np.where(valid[rows], values, np.nan)
    return Frame(to_celsius(values, units), notes=notes)


def only_channel(pixels: np.ndarray) -> np.ndarray | None:
    """Of `[rows, columns, channels]`, the one that the first three repeat, if they do."""
    first, *others = (pixels[..., channel] for channel in range(3))
    return first if all(np.array_equal(first, other, equal_nan=True) for other in others) else None


def orientation_of(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Turned as the value of an EXIF or TIFF orientation tag says."""
    turns, mirrored = _ORIENTATIONS.get(orientation, (0, False))
    return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if mirrored else pixels, turns))


def _deep_grey(png: bytes) -> np.ndarray | None:
    """Pillow would keep only the high byte of each channel, which is about 2.5 K a step."""
    from imagecodecs import png_decode

    return only_channel(png_decode(png))


def _radiometric_maker(image: Image.Image, data: bytes) -> str | None:
    if image.format in ("JPEG", "MPO"):
        segments = getattr(image, "applist", ())
        if any(marker == "APP2" and content[4:9] == b"IJPEG" for marker, content in segments):
            return "InfiRay"
        make = str(image.getexif().get(ExifTags.Base.Make, "")).upper()
        if make.startswith("DJI") and any(marker == "APP3" for marker, _ in segments):
            return "DJI"
        return "HIKMICRO" if make.startswith("HIK") and b"HDRI" in data else None
    return _bitmap_maker(image.width * image.height, data) if image.format == "BMP" else None


def _bitmap_maker(pixels: int, data: bytes) -> str | None:
    """By what follows the length that the BMP declares."""
    declared = struct.unpack_from("<I", data, 2)[0]
    appended = len(data) - declared
    if min(2 * declared, 2 * appended) < pixels:
        return None
    return (
        "UNI-T" if appended - pixels in _UNI_T_TRAILER else "a camera that extends BMP, as Testo's .bmt does"
    )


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
