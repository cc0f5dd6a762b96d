"""Arrays as researchers keep them."""

import io
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import scipy.io
import tifffile
from flir_files import scene
from other_files import (
    centikelvin,
    mat,
    npz,
    tiff,
    written,
    xls,
)

from palette_audit.support.errors import UnreadableError, UnrelatedFileError
from palette_audit.thermal.readers import matlab, read, read_frames
from palette_audit.thermal.units import parse_unit

SCENE = scene()
STACK = np.stack([SCENE + k for k in range(5)])
COUNTS = centikelvin(SCENE)
RGB = np.uint8(np.dstack([SCENE * 7, SCENE * 5, SCENE]))
WARM = SCENE > 25
MASKED = np.where(WARM, SCENE, np.nan)


def assert_frames(source, expected, units=None):
    found = [frame.celsius for frame in read_frames(source, units and parse_unit(units))]
    np.testing.assert_allclose(np.array(found, float), np.array(expected, float), atol=2e-3, strict=True)


@pytest.mark.parametrize(
    "write", [npz, mat, lambda **arrays: mat(False, **arrays)], ids=["npz", "mat", "mat v6"]
)
def test_the_image_is_found_among_the_variables(write):
    assert_frames(
        write(a=SCENE, mask=WARM, times=np.arange(50.0), note="left foot", settings={"e": 1}), [SCENE]
    )
    assert_frames(write(photo=RGB, thermal=COUNTS), [SCENE])
    assert_frames(write(frames=STACK), STACK)
    assert_frames(write(T=SCENE * 1.8 + 32, unit="°F"), [SCENE], units="C")
    assert_frames(write(temp_F=SCENE * 1.8 + 32), [SCENE])
    with pytest.raises(UnreadableError, match="'left', 'right'"):
        read(write(left=SCENE, right=SCENE))
    with pytest.raises(UnrelatedFileError):
        read(write(ages=np.arange(40)))


def test_matlab_keeps_frames_last_and_matrices_in_structs():
    assert_frames(mat(T=np.moveaxis(STACK, 0, 2)), STACK)
    assert_frames(mat(visit={"age": 61, "image": SCENE}), [SCENE])
    assert np.array_equal(read(mat(picture=RGB)).picture, RGB)


def test_files_that_matlab_itself_wrote_agree_with_scipy():
    compared = 0
    for file in (Path(scipy.io.matlab.__file__).parent / "tests/data").glob("test*_[67].*.mat"):
        if (data := file.read_bytes()).startswith(matlab.MAGIC):
            theirs = scipy.io.loadmat(file, spmatrix=False)
            for name, array in matlab.variables(data):
                if name in theirs and array.dtype.kind != "U":
                    assert np.array_equal(array, theirs[name]), file.name
                    compared += 1
    assert compared >= 15


def test_an_old_workbook():
    assert_frames(xls([["Left foot"], [], *SCENE.tolist()]), [SCENE])
    assert_frames(xls((SCENE * 1.8 + 32).tolist(), '0.0" °F"'), [SCENE])


def test_channels_may_come_first_and_be_shares():
    first = np.moveaxis(RGB, 2, 0)
    for array in (
        first,
        first[None],
        first / 255,
        RGB / 255,
        np.stack([*first, np.full_like(first[0], 255)]),
    ):
        (frame,) = read_frames(array)
        assert np.array_equal(frame.picture, RGB)
    for batch in (np.stack([RGB, RGB[::-1]]), np.stack([first, first[:, ::-1]])):
        assert np.array_equal([frame.picture for frame in read_frames(batch)], [RGB, RGB[::-1]])


def test_three_planes_of_temperatures_are_frames_unless_they_are_equal():
    assert_frames(STACK[:3], STACK[:3])
    assert_frames(np.stack([SCENE] * 3), [SCENE])


def test_three_equal_channels_keep_every_bit():
    three = np.dstack([COUNTS] * 3)
    planes = tiff(np.moveaxis(three, 2, 0), photometric="rgb", planarconfig="separate")
    floats = tiff(np.dstack([np.float32(SCENE)] * 3), photometric="rgb")
    for source in (three, tiff(three, photometric="rgb"), planes, floats, imagecodecs.png_encode(three)):
        assert_frames(source, [SCENE])


@pytest.mark.parametrize("dtype", ["i2", "u2"])
def test_counts_may_be_steps_of_celsius(dtype):
    assert_frames(tiff(np.rint(SCENE * 100).astype(dtype)), [SCENE], units="0.01C")


@pytest.mark.parametrize(("dtype", "nothing"), [("u2", 65535), ("u2", 1), ("i2", 32767), ("i4", -1)])
def test_gdals_no_data_for_integers(dtype, nothing):
    stored = np.where(WARM, COUNTS.astype(int), nothing).astype(dtype)
    assert_frames(tiff(stored, extratags=[(42113, "s", 0, str(nothing))]), [MASKED])


@pytest.mark.parametrize("pixels", [COUNTS, RGB], ids=["temperatures", "picture"])
def test_a_mask_page_is_no_frame_and_masks_its_image(pixels):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(pixels, metadata=None)
        writer.write(WARM, subfiletype=4, photometric="mask", metadata=None)
        writer.write(pixels[::2, ::2], subfiletype=1, metadata=None)
    (frame,) = read_frames(file.getvalue())
    if pixels is RGB:
        assert np.array_equal(frame.picture, RGB * WARM[..., None])
    else:
        np.testing.assert_allclose(frame.celsius, MASKED, atol=1e-3)


@pytest.mark.parametrize("options", [{"imagej": True}, {"imagej": True, "byteorder": ">"}, {}], ids=str)
def test_a_stack_with_one_directory_gives_every_frame(options):
    data = tiff(np.float32(STACK), truncate=True, **options)
    assert len(tifffile.TiffFile(io.BytesIO(data)).pages) == 1
    assert_frames(data, STACK)
    assert [bool(frame.error) for frame in read_frames(data[:-100])] == [False] * 4 + [True]


def test_imagejs_calibration_is_applied():
    calibration = {"cf": 0, "c0": 32.0, "c1": 0.018, "vunit": "F"}
    assert_frames(tiff(np.uint16(np.rint(SCENE * 100)), imagej=True, metadata=calibration), [SCENE])


@pytest.mark.parametrize(("rows", "columns", "extra"), [(120, 160, 2), (60, 80, 3)])
def test_a_leptons_telemetry_is_left_out(rows, columns, extra):
    image, telemetry = scene(rows, columns), np.zeros((extra, columns), np.uint16)
    telemetry[0, :6] = 14, 51_234, 12, 2104, 29_900, 30_412
    for parts in ([centikelvin(image), telemetry], [telemetry, centikelvin(image)]):
        as_text = written(np.savetxt, np.vstack(parts), fmt="%d", delimiter=",")
        for source in (tiff(np.vstack(parts)), np.vstack(parts), as_text):
            assert_frames(source, [image])
            assert "telemetry" in read(source).notes[0]
    whole = scene(rows + extra, columns)
    for ordinary in (whole, whole * (whole > 25)):
        assert_frames(ordinary, [ordinary])
