"""FLIR's FFF format: alone (.fff), repeated (.seq, .csq), or inside a JPEG.

An FFF block is a header, a directory and records. The field offsets are those that ExifTool documents.
"""

import io
import re
import struct
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from ....support.errors import UnreadableError
from ...palettes.tables import Palette, name_table
from .. import pictures
from ..frame import MAX_FILE_BYTES, BadFrame, Frame, check_bytes, check_frames, check_size, damaged, frame_at
from .radiometry import Calibration

MAGIC = b"FFF\0"

_RAW_DATA, _CAMERA_INFO, _PALETTE = 0x01, 0x20, 0x22
_CALIBRATION_BYTES = 0x310
_MAX_RECORDS = 1024
_HEADER = re.compile(rb"FFF\0.{16}(?:\0{3}[d-\xc7]|[d-\xc7]\0{3})", re.DOTALL)
"""The mark, the writer's name, and a version from 100 to 199 in either byte order."""
_SEARCH_BYTES = 2**16
_MAX_PADDING = 4096
# Recorders leave out the alignment bytes after the last frame. Sensor data is checked on its own.
_ALIGNMENT = 8

_WRONG_SIZE = "its sensor data is not of the size that it declares"

_Records = dict[int, bytes]


class NoTemperaturesError(UnreadableError):
    """The block is whole, but temperatures cannot be had from it."""

    def __str__(self) -> str:
        return f"{self.args[0]}. Export temperatures with the camera's software."


def read_sequence(stream: BinaryIO, size: int) -> Iterator[Frame]:
    """One frame at a time, however long the recording. After damage it goes on at the next block."""
    start, index = 0, 0
    while start < size:
        check_frames(index + 1)
        try:
            records, end = _read_block(stream, start, size)
        except (UnreadableError, struct.error) as error:
            if (start := _next_block(stream, start + 1, size)) == size:
                raise
            yield BadFrame(index, error)
        else:
            # Frames are about equally long, so the first one tells whether there are too many.
            check_frames(0 if index else size // end)
            start = _after_padding(stream, end, size)
            yield frame_at(index, partial(_frame, records)) if index or start < size else _frame(records)
        index += 1


def read_block(block: bytes) -> Frame:
    return _frame(_read_block(io.BytesIO(block), 0, len(block))[0])


def _after_padding(stream: BinaryIO, end: int, size: int) -> int:
    """Where the next block should start, or `size` after the last."""
    stream.seek(end)
    padding = stream.read(_MAX_PADDING)
    if (gap := padding.find(MAGIC)) >= 0:
        # Padding holds no records. If it seems to, it is a small frame that lost its mark.
        return end if len(padding[:gap].strip(b"\0")) > _CALIBRATION_BYTES else end + gap
    return size if end + len(padding) == size and not padding.lstrip(b"\0").startswith(b"F") else end


def _next_block(stream: BinaryIO, start: int, size: int) -> int:
    """Where the next header starts, or `size` if there is none within the limit of a frame."""
    for at in range(start, min(size, start + MAX_FILE_BYTES), _SEARCH_BYTES):
        stream.seek(at)
        if header := _HEADER.search(stream.read(_SEARCH_BYTES + 32)):
            return at + header.start()
    return size


def _read_block(stream: BinaryIO, start: int, size: int) -> tuple[_Records, int]:
    """The records that we use, and where the block ends."""

    def take(offset: int, length: int) -> bytes:
        check_bytes(offset + length)
        if start + offset + length > size + _ALIGNMENT:
            raise damaged("its FLIR data is cut short")
        stream.seek(start + offset)
        return stream.read(length)

    header = take(0, 32)
    order = ">" if 100 <= int.from_bytes(header[20:24]) < 200 else "<"
    version, directory, count = struct.unpack_from(f"{order}3I", header, 20)
    if not header.startswith(MAGIC) or not 100 <= version < 200 or not 0 < count <= _MAX_RECORDS:
        raise damaged("its FLIR header is damaged")
    records: _Records = {}
    end = max(32, directory + 32 * count)
    for kind, offset, length in struct.iter_unpack(f"{order}H10xII12x", take(directory, 32 * count)):
        if kind:
            end = max(end, offset + length)
        if kind in (_RAW_DATA, _CAMERA_INFO, _PALETTE) and kind not in records:
            records[kind] = take(offset, length)
    if start + end > size + _ALIGNMENT:
        raise damaged("its FLIR data is cut short")
    return records, min(start + end, size)


def _frame(records: _Records) -> Frame:
    if _RAW_DATA not in records or _CAMERA_INFO not in records:
        raise NoTemperaturesError("it holds no sensor data with its calibration")
    if len(records[_CAMERA_INFO]) < _CALIBRATION_BYTES:
        raise NoTemperaturesError("its calibration is of a kind that we do not know")
    calibration = _calibration(records[_CAMERA_INFO])
    calibration.check_settings()
    celsius = calibration.celsius(_counts(records[_RAW_DATA]))
    if np.count_nonzero(np.isnan(celsius)) > celsius.size / 2:
        raise NoTemperaturesError("its calibration gives no temperature for most pixels")
    if np.fmin.reduce(celsius, axis=None) == np.fmax.reduce(celsius, axis=None):
        raise damaged("every pixel has the same temperature")
    return Frame(celsius, load_palettes=partial(_palettes, records.get(_PALETTE, b"")))


def _byte_order(record: bytes) -> str:
    """A record starts with a small number, in a byte order of its own."""
    return "<" if record[0] else ">"


def _calibration(record: bytes) -> Calibration:
    order = _byte_order(record)
    return Calibration(
        *struct.unpack_from(f"{order}6f4xf", record, 0x20),
        *struct.unpack_from(f"{order}3f12x5f", record, 0x58),
        *struct.unpack_from(f"{order}if", record, 0x308),
    )


def _counts(record: bytes) -> NDArray[np.uint16]:
    order = _byte_order(record)
    columns, rows = struct.unpack_from(f"{order}2H", record, 2)
    check_size(rows, columns)
    payload = record[32:]
    if payload.startswith(b"\x89PNG\r\n"):
        from imagecodecs import png_decode

        _check_declared((rows, columns), struct.unpack_from(">2I", payload, 16)[::-1])
        pictures.check_png(payload)
        counts = png_decode(payload)
        # PNG is big-endian, but most cameras put their own byte order into it. Software that saves the
        # file again may not, and the wrong order is far rougher than any scene.
        own, other = (counts.byteswap(), counts) if order == "<" else (counts, counts.byteswap())
        counts = other if 4 * _roughness(other) < _roughness(own) else own
    elif payload.startswith(b"\xff\xd8\xff") and b"\xff\xf7" in payload[:64]:
        from imagecodecs import jpegls_decode

        # The decoder spins for many seconds on a stream that lacks its end.
        if b"\xff\xd9" not in payload:
            raise damaged("its sensor data is damaged or cut short")
        start_of_frame = payload.index(b"\xff\xf7")
        _check_declared((rows, columns), struct.unpack_from(">2H", payload, start_of_frame + 5))
        counts = jpegls_decode(payload, out=np.empty((rows, columns), dtype=np.uint16))
    else:
        if not 0 <= len(payload) - 2 * rows * columns < _ALIGNMENT:
            raise damaged(_WRONG_SIZE)
        counts = np.frombuffer(payload, f"{order}u2", rows * columns).reshape(rows, columns)
    _check_declared((rows, columns, 2), (*counts.shape, counts.itemsize))
    return counts


def _roughness(counts: NDArray[np.uint16]) -> float:
    return float(np.abs(np.diff(counts[:: len(counts) // 8].astype(np.int32))).sum())


def _check_declared(declared: tuple[int, ...], found: tuple[int, ...]) -> None:
    if declared != found:
        raise damaged(_WRONG_SIZE)


def _palettes(record: bytes) -> tuple[Palette, ...]:
    """The stored Y, Cr, Cb table in limited and in full range; the file does not say which was used."""
    room = min(4096, (len(record) - 112) // 3)
    counts = (int.from_bytes(record[:2], order) for order in ("little", "big"))
    if not (count := next((count for count in counts if 16 <= count <= room), 0)):
        return ()
    name = "flir_" + record[80:112].split(b"\0")[0].decode("latin-1")
    y, cr, cb = (np.frombuffer(record, np.uint8, 3 * count, 112).reshape(count, 3) - [0.0, 128.0, 128.0]).T
    chroma = np.stack([1.402 * cr, -0.714136 * cr - 0.344136 * cb, 1.772 * cb], axis=1)
    limited = (y[:, None] - 16) * 255 / 219 + chroma * 255 / 224
    return tuple(name_table(np.clip(rgb, 0, 255), name) for rgb in (limited, y[:, None] + chroma))
