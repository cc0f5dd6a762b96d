"""JPEG files, which FLIR's cameras save with an FFF block in their header."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from ...recipe import Rgb
from .. import pictures
from ..frame import Frame, Given, damaged
from ..quiet import quiet_decoders
from .blocks import NoTemperaturesError, read_block

_MAX_SEGMENTS = 4096
_SEGMENT = re.compile(rb"\xff{1,64}[^\xff\xda\xd9]")  # Any marker before the picture's own data.

_GRID, _BANDS = 48, 12
"""Picture and temperatures are compared at this many pixels a side, in this many bands of temperature."""
_CLEAR_LEAD = 1.5
"""The turn that explains the picture's colours best must explain this many times as much as the next."""
_NOT_TURNED = (
    "Its picture is upright where its temperatures lie, or the reverse, and does not show which way it was "
    "turned. The temperatures were left as the sensor saw them."
)


def read_jpeg(data: bytes, given: Given) -> Iterator[Frame]:
    """Temperatures where the JPEG has FLIR's, and otherwise its picture."""
    block, scan = _embedded_block(data)
    if not block:
        return pictures.read_picture(data, given)
    try:
        frame = read_block(block)
    except NoTemperaturesError as error:
        note = f"It is a FLIR file, but {error.args[0]}, so it was read as a picture."
        return (replace(frame, notes=(note,)) for frame in pictures.read_picture(data, given))
    if data.rfind(b"\xff\xd9") < scan:
        raise damaged("it is cut short")
    return iter([_turned_as_picture(replace(frame, load_picture=partial(_picture, data)), data)])


@quiet_decoders()
def _picture(data: bytes) -> Rgb | None:
    try:
        return next(pictures.read_picture(data, Given())).picture
    except Exception:
        return None  # The temperatures are whole, and the prediction comes from them.


def _turned_as_picture(frame: Frame, data: bytes) -> Frame:
    """A camera that is held upright either tags its picture or turns it, and leaves the sensor data alone."""
    assert frame.celsius is not None
    try:
        image = pictures.open_image(data)
        orientation = pictures.orientation_of(image)
    except Exception:
        return frame
    rows, columns = frame.shape
    celsius = pictures.upright(frame.celsius, orientation)
    if (rows - columns) * (image.height - image.width) >= 0 or frame.picture is None:
        return replace(frame, celsius=celsius)
    # No field that we know of says which way, so the picture itself must.
    fits = [_colour_explained(np.rot90(celsius, turns), frame.picture) for turns in range(4)]
    second, best = np.argsort(fits)[-2:]
    if fits[best] <= _CLEAR_LEAD * fits[second]:
        return replace(frame, celsius=celsius, notes=(_NOT_TURNED,))
    return replace(frame, celsius=np.ascontiguousarray(np.rot90(celsius, int(best))))


def _colour_explained(celsius: NDArray[np.float32], picture: Rgb) -> float:
    """The variance of colour between bands of temperature, over that within them. It suits any palette."""
    small, colours = (
        cv2.resize(np.nan_to_num(each), (_GRID, _GRID), interpolation=cv2.INTER_AREA)
        for each in (celsius, picture)
    )
    bands = colours.reshape(-1, 3)[small.argsort(axis=None)].reshape(_BANDS, -1, 3)
    return float(bands.mean(axis=1).var(axis=0).sum() / (bands.var(axis=1).mean(axis=0).sum() + 1))


def _embedded_block(data: bytes) -> tuple[bytes, int]:
    """The FFF block, which is cut into numbered APP1 segments, and where the segments end."""
    parts, numbers, expected, at = [], [], 0, 2
    for _ in range(_MAX_SEGMENTS):
        if not (marker := _SEGMENT.match(data, at)):
            break
        at = marker.end() - 2
        end = at + 2 + max(2, int.from_bytes(data[at + 2 : at + 4]))
        if data[at + 1] == 0xE1 and data.startswith(b"FLIR\0", at + 4):
            if end > len(data):
                raise damaged("its FLIR data is cut short")
            numbers.append(data[at + 10])
            expected = data[at + 11] + 1
            parts.append(memoryview(data)[at + 12 : end])
        at = end
    else:
        raise damaged("its header has no end")
    # Some cameras number every segment zero.
    if any(numbers) and numbers != [place % 256 for place in range(len(parts))]:
        raise damaged("its FLIR data is damaged or cut short")
    if len(parts) < expected:
        raise damaged(f"it has {len(parts)} of its {expected} parts of FLIR data")
    return b"".join(parts), at
