"""TIFF files, one frame a page, with what GDAL and ImageJ add to them."""

import io
import math
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from ..units import Unit, known_unit
from . import pictures
from .arrays import from_pixels
from .frame import Frame, Given, check_bytes, check_frames, check_size, damaged, each_frame

_PLAIN_COLOURS = {
    (PHOTOMETRIC.MINISBLACK, 1),
    (PHOTOMETRIC.PALETTE, 1),
    (PHOTOMETRIC.RGB, 3),
    (PHOTOMETRIC.RGB, 4),
}
"""With their numbers of channels. tifffile knows number types, and Pillow the other colour spaces."""
_STRAIGHT_LINE = 0
"""ImageJ's code for a calibration of that form."""


def read_tiff(data: bytes, given: Given) -> Iterator[Frame]:
    with TiffFile(io.BytesIO(data)) as tiff:
        check_frames(len(tiff.pages))
        file = _File(tiff, data, given.units)
        loaders = file.loaders()
        # A chain of pages that leads out of the file has lost those that followed.
        is_cut = file.next_page() != 0 or len(loaders) < file.stated_frames
        yield from each_frame([*loaders, *[_cut_short] * is_cut], len(loaders) + is_cut)


def _cut_short() -> Frame:
    raise damaged("it is cut short, and this frame and any after it are lost")


@dataclass(frozen=True)
class _File:
    tiff: TiffFile
    data: bytes
    units: Unit | None

    def loaders(self) -> list[Callable[[], Frame]]:
        pages = [page for page in self.tiff.pages if isinstance(page, TiffPage) and not page.is_reduced]
        images = [
            (page, after if after is not None and after.is_mask else None)
            for page, after in zip(pages, [*pages[1:], None], strict=False)
            if not page.is_mask
        ]
        if not images:
            raise damaged("it has no image")
        if len(images) == 1 and self.stated_frames > 1 and pages[0].is_final:
            check_frames(self.stated_frames)
            return [partial(self._stacked, pages[0], number) for number in range(self.stated_frames)]
        return [partial(self._page, page, mask) for page, mask in images]

    def next_page(self) -> int:
        """Where the last page says that another follows."""
        at, form = self.tiff.pages.next_page_offset or 0, self.tiff.tiff
        return struct.unpack_from(form.offsetformat, self.data, at)[0]

    @cached_property
    def stated_frames(self) -> int:
        """ImageJ and tifffile may describe only a stack's first frame, and store the others after it."""
        first = self.tiff.pages.first
        if self.tiff.is_imagej:
            return int(self._imagej.get("images", 1)) // (
                first.samplesperpixel if first.planarconfig == 2 else 1
            )
        if first.is_shaped and '"truncated": true' in first.description:
            return math.prod((self.tiff.shaped_metadata or [])[0]["shape"]) // first.size
        return 1

    @cached_property
    def _imagej(self) -> dict:
        return self.tiff.imagej_metadata or {}

    @cached_property
    def _copy(self) -> io.BytesIO:
        return io.BytesIO(self.data)

    def _by_pillow(self, page: TiffPage) -> Frame:
        """As the file's first page, since libtiff walks all the pages whenever it is asked for another."""
        form = self.tiff.tiff
        self._copy.seek(form.offsetsize)  # The header's pointer lies as far in as it is long.
        self._copy.write(struct.pack(form.offsetformat, page.offset))
        return pictures.from_image(pictures.open_image(self._copy), self.units)

    def _stacked(self, page: TiffPage, number: int) -> Frame:
        check_size(page.imagelength, page.imagewidth)
        start = page.dataoffsets[0] + number * page.nbytes
        if start + page.nbytes > len(self.data) or page.dtype is None:
            return _cut_short()
        pixels = np.frombuffer(self.data, page.dtype.newbyteorder(self.tiff.byteorder), page.size, start)
        return self._frame(page, pixels.reshape(page.shape), None)

    def _page(self, page: TiffPage, mask: TiffPage | None) -> Frame:
        self._check(page)
        has_profile = page.iccprofile and page.samplesperpixel >= 3 and page.bitspersample == 8
        if _is_plain(page) and not has_profile:
            return self._frame(page, page.asarray(maxworkers=1), mask)
        frame = self._by_pillow(page)
        if mask is None or frame.picture is None:
            return frame
        return pictures.from_rgb(frame.picture * _upright(page, self._mask(mask))[..., None])

    def _check(self, page: TiffPage) -> None:
        check_size(page.imagelength, page.imagewidth)
        if page.is_tiled:
            check_size(page.tilelength, page.tilewidth)
        if page.samplesperpixel > 1:
            check_bytes(page.nbytes // 2)
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        if max(ends) > len(self.data) or not all(page.databytecounts) or page.imagedepth != 1:
            raise damaged("it is damaged or cut short")

    def _mask(self, mask: TiffPage) -> pictures.Mask:
        self._check(mask)
        return mask.asarray(maxworkers=1) != 0

    def _frame(self, page: TiffPage, pixels: np.ndarray, mask: TiffPage | None) -> Frame:
        if page.samplesperpixel > 1 and page.planarconfig == 2:
            pixels = np.moveaxis(pixels, 0, 2)
        pixels = _upright(page, pixels)
        valid = _has_data(page, pixels)
        if mask is not None:
            valid = _upright(page, self._mask(mask)) & (True if valid is None else valid)
        if pixels.dtype != np.uint8 and pixels.ndim == 3:
            channel = pictures.only_channel(pixels)
            pixels = _colours(pixels) if channel is None else channel
        if pixels.ndim == 2 and self._imagej.get("cf") == _STRAIGHT_LINE:
            values = self._imagej["c0"] + self._imagej["c1"] * pixels.astype(float)
            return pictures.from_numbers(
                values, known_unit(str(self._imagej.get("vunit"))) or self.units, valid
            )
        if pixels.ndim == 2 and page.bitspersample > 8:
            return pictures.from_numbers(pixels, self.units, valid)
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            pixels = _colours(page.colormap.T)[pixels]
        if valid is not None:
            pixels = pixels * (valid[..., None] if pixels.ndim == 3 else valid)
        return from_pixels(pixels, None)


def _is_plain(page: TiffPage) -> bool:
    """Whether tifffile gives its pixels as they are meant."""
    if page.bitspersample > 8 and page.samplesperpixel in (1, 3):
        return True
    return (
        (page.photometric, page.samplesperpixel) in _PLAIN_COLOURS
        and page.bitspersample == 8
        and page.dtype == np.uint8
        and page.compression not in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
        and page.extrasamples in ((), (EXTRASAMPLE.UNASSALPHA,))
    )


def _colours(pixels: np.ndarray) -> np.ndarray:
    return (pixels >> 8).astype(np.uint8) if pixels.dtype.kind == "u" and pixels.itemsize == 2 else pixels


def _upright(page: TiffPage, pixels: np.ndarray) -> np.ndarray:
    return pictures.upright(pixels, page.tags.valueof("Orientation", 1))


def _has_data(page: TiffPage, pixels: np.ndarray) -> pictures.Mask | None:
    """Where the pixels differ from the value that GDAL's tag gives for none."""
    if (stated := page.tags.valueof("GDAL_NODATA")) is None:
        return None
    with np.errstate(over="ignore"):
        differs = pixels != float(stated.replace(",", "."))
    return differs.any(axis=2) if pixels.ndim == 3 else differs
