"""Logs with one frame a line, and what a bad frame costs in each kind of sequence."""

import io

import numpy as np
import pytest
import tifffile
from flir_files import fff, scene
from matrix_files import heading, text, workbook
from other_files import (
    mat,
    npz,
    saved,
    thermogram,
    tiff,
)

from palette_audit.support.errors import PaletteAuditError, UnreadableError
from palette_audit.thermal.readers import parse_shape, read, read_frames

FRAMES = np.stack([scene(24, 32, seed) for seed in range(12)])
LINES = FRAMES.reshape(12, -1)
LOGS = {
    "bare": text(LINES),
    "seconds": text(LINES, start=lambda n: f"{n / 2},"),
    "epoch and counter": text(LINES, start=lambda n: f"{1_700_000_000.25 + n},{n},"),
    "time last": "".join(f"{line},{n * 500}\n" for n, line in enumerate(text(LINES).splitlines())),
    "date and time": text(
        LINES,
        above="date,time," + heading(LINES, name="pixel{}"),
        start=lambda n: f"2024-05-01,12:00:{n:02},",
    ),
    "spaces": text(LINES, separator=" ", start=lambda n: f"2024-05-01 12:00:{n:02}.5 "),
    "serial monitor": text(
        LINES, separator=", ", end=", ]\r\n", above="MLX90640 ready\n", start=lambda n: "["
    ),
    "pandas": text(LINES, above="," + heading(LINES), start=lambda n: f"{n},"),
    "decimal commas": text(LINES, separator=";", end=";\n").replace(".", ","),
    "stated °F": text(LINES * 1.8 + 32, "{:.3f}", above="Unit: °F\n"),
}
SOURCES = {name: log.encode() for name, log in LOGS.items()} | {
    "array": LINES,
    "array with time": np.column_stack([np.arange(12), LINES]),
    "npz": npz(log=LINES),
    "workbook": workbook(LINES.tolist()),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_a_log_gives_its_frames_with_a_shape_and_asks_for_one_without(kind):
    frames = list(read_frames(SOURCES[kind], shape=(24, 32)))
    assert [frame.index for frame in frames] == list(range(12))
    np.testing.assert_allclose([frame.celsius for frame in frames], FRAMES, atol=1e-3)
    with pytest.raises(UnreadableError, match="--shape 24x32") as refusal:
        read(SOURCES[kind])
    assert refusal.type is UnreadableError


@pytest.mark.parametrize(("shape", "count"), [((8, 8), 64), ((24, 32), 1), ((24, 32), 600), ((120, 160), 2)])
def test_a_log_of_any_length_is_told_from_an_image(shape, count):
    frames = np.stack([scene(*shape, seed) for seed in range(count)])
    log = text(frames.reshape(count, -1)).encode()
    np.testing.assert_allclose([frame.celsius for frame in read_frames(log, shape=shape)], frames, atol=1e-3)
    with pytest.raises(UnreadableError, match="--shape {}x{}".format(*shape)):
        read(log)


@pytest.mark.parametrize("shape", [(48, 64), (170, 65), (256, 192), (400, 768), (600, 800)])
def test_an_image_as_wide_as_a_sensor_has_pixels_is_an_image(shape):
    assert read(text(scene(*shape)).encode()).shape == read(scene(*shape)).shape == shape


def test_a_column_that_is_no_clock_is_refused_rather_than_shift_every_pixel():
    with pytest.raises(UnreadableError, match="which end"):
        read(text(LINES, start=lambda n: f"{26 + n / 100},").encode(), shape=(24, 32))


def test_a_log_with_the_sensors_registers_is_no_image_either():
    log = text(np.hstack([LINES, LINES[:, :66]])).encode()
    for shape, cause in ((None, "--shape 24x32"), ((24, 32), "66 more")):
        with pytest.raises(UnreadableError, match=cause):
            read(log, shape=shape)


def test_a_log_that_has_lost_its_last_column_is_no_image_either():
    for shape in (None, (24, 32)):
        with pytest.raises(UnreadableError, match="--shape"):
            read(text(LINES[:, :-1], end=",\n").encode(), shape=shape)


def test_a_shape_parts_stacked_frames_and_leaves_other_files_alone():
    frames = read_frames(text(np.vstack(FRAMES[:2])).encode(), shape=(24, 32))
    np.testing.assert_allclose([frame.celsius for frame in frames], FRAMES[:2], atol=1e-3)
    assert read(text(scene(32, 24)).encode(), shape=(24, 32)).shape == (32, 24)


def test_how_a_shape_is_typed():
    assert {parse_shape(typed) for typed in ("24x32", "24 X 32", "24×32")} == {(24, 32)}
    for typed in ("24", "24x32x3", "4x16", "9999x9999", "-24x32"):
        with pytest.raises(PaletteAuditError, match="ROWSxCOLUMNS"):
            parse_shape(typed)


FOUR = FRAMES[:4]
BLANK = np.float32([FOUR[0], FOUR[1] * 0 + 25, *FOUR[2:]])


def second_replaced(parts, by):
    return parts[0][:0].join([parts[0], by(parts[1]), *parts[2:]])


def tiff_with_a_garbled_page():
    data = tiff(np.float32(FOUR), compression="zlib")
    at = tifffile.TiffFile(io.BytesIO(data)).pages[1].dataoffsets[0]
    return data[:at] + bytes(40) + data[at + 40 :]


BLOCKS = [fff(frame) for frame in FOUR]
TITLED = [text(frame, above=f"Frame {n}\n") for n, frame in enumerate(FOUR)]
LOGGED = text(LINES[:4]).splitlines(keepends=True)
WITH_A_BAD_SECOND = {
    "array": BLANK,
    "mat": mat(T=BLANK),
    "TIFF, blank": tiff(BLANK),
    "TIFF, garbled": tiff_with_a_garbled_page(),
    "DICOM": saved(thermogram(BLANK)),
    "FLIR, blank": b"".join(map(fff, BLANK)),
    "FLIR, bad header": second_replaced(BLOCKS, lambda block: block[:20] + bytes(12) + block[32:]),
    "FLIR, lost mark": second_replaced(BLOCKS, lambda block: bytes(4) + block[4:]),
    "text, a word": second_replaced(TITLED, lambda part: part.replace(",", ",ERR", 1)).encode(),
    "text, a lost row": second_replaced(TITLED, lambda part: part[: part.rindex("\n", 0, -1) + 1]).encode(),
    "log, short line": second_replaced(LOGGED, lambda line: line[900:]).encode(),
    "log, a message": second_replaced(LOGGED, lambda line: "read error\n").encode(),
    "workbook": workbook(*BLANK.tolist()),
}


@pytest.mark.parametrize("kind", WITH_A_BAD_SECOND)
def test_a_bad_frame_costs_one_frame(kind):
    frames = list(read_frames(WITH_A_BAD_SECOND[kind], shape=(24, 32)))
    assert [(frame.index, bool(frame.error)) for frame in frames] == [(n, n == 1) for n in range(4)]
    np.testing.assert_allclose([frames[n].celsius for n in (0, 2, 3)], FOUR[[0, 2, 3]], atol=0.01)
    for pixels in ("celsius", "picture", "shape"):
        with pytest.raises(UnreadableError):
            getattr(frames[1], pixels)


def test_a_cut_last_value_costs_the_last_frame():
    frames = read_frames(LOGS["bare"][:-2].encode(), shape=(24, 32))
    assert [bool(frame.error) for frame in frames] == [False] * 11 + [True]


def test_pages_that_a_cut_tiff_has_lost_are_reported():
    data = tiff(np.float32(FOUR), compression="zlib")
    third = tifffile.TiffFile(io.BytesIO(data)).pages[2].offset
    assert [bool(frame.error) for frame in read_frames(data[:third])] == [False, False, True]
