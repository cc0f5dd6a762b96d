import csv
import tracemalloc

import numpy as np
import pytest
from flir_files import ENCODINGS, TOLERANCE, block, camera_record, fff, fpf, jpeg, scene
from PIL import ExifTags, Image

from palette_audit.support.errors import UnreadableError
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.readers import read, read_frames
from palette_audit.thermal.units import parse_unit

SCENE = scene()


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("header_order", "<>")
@pytest.mark.parametrize("container", [bytes, jpeg])
def test_every_encoding_and_byte_order(encoding, order, header_order, container):
    (frame,) = read_frames(container(fff(SCENE, encoding, order, header_order)))
    np.testing.assert_allclose(frame.celsius, SCENE, atol=TOLERANCE)
    assert frame.index is None


def test_a_jpeg_has_its_picture_at_its_own_size():
    frame = read(jpeg(fff(SCENE)) + b"\xff\xda appended by an editor")
    assert (frame.shape, frame.picture.shape) == ((24, 32), (48, 64, 3))


def test_units_do_not_override_the_calibration():
    np.testing.assert_allclose(read(fff(SCENE), parse_unit("F")).celsius, SCENE, atol=TOLERANCE)


def test_humidity_may_be_in_percent():
    np.testing.assert_allclose(read(fff(SCENE, humidity=45)).celsius, SCENE, atol=TOLERANCE)


@pytest.mark.parametrize("order", "<>")
def test_the_stored_palette_is_named_by_its_colours(order):
    colours = get_palette("flir_iron").table
    palettes = read(fff(SCENE, order=order, palette=colours)).load_palettes()
    assert "flir_iron" in [palette.name for palette in palettes]


@pytest.mark.parametrize(
    "flir_block",
    [fff(SCENE, r1=0), fff(SCENE, o=-60_000), block({0x20: camera_record()})],
    ids=["r1", "o", "no sensor data"],
)
def test_without_temperatures_a_jpeg_is_a_picture_that_says_so(flir_block):
    frame = read(jpeg(flir_block))
    assert frame.celsius is None
    assert "read as a picture" in frame.notes[0]
    with pytest.raises(UnreadableError, match="Export temperatures"):
        read(flir_block)


def test_segments_may_all_be_numbered_zero():
    data = jpeg(fff(SCENE), numbered=False)
    np.testing.assert_allclose(read(data).celsius, SCENE, atol=TOLERANCE)
    with pytest.raises(UnreadableError, match="FLIR data"):
        read(data[: 20 + 1012] + data[20 + 2 * 1012 :])


def drawn(celsius, palette):
    return np.uint8(get_palette(palette).table)[np.uint8((celsius - celsius.min()) / np.ptp(celsius) * 255)]


@pytest.mark.parametrize("palette", ["ironbow", "rainbow", "black_hot"])
@pytest.mark.parametrize("turns", [1, 3])
def test_temperatures_are_turned_as_the_picture_was(palette, turns):
    frame = read(jpeg(fff(SCENE), drawn(np.rot90(scene(96, 128), turns), palette)))
    np.testing.assert_allclose(frame.celsius, np.rot90(SCENE, turns), atol=TOLERANCE)


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 3), (8, 1)])
def test_temperatures_are_turned_as_the_pictures_tag_says(orientation, turns):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    frame = read(jpeg(fff(SCENE), exif=exif))
    np.testing.assert_allclose(frame.celsius, np.rot90(SCENE, turns), atol=TOLERANCE)


def test_a_picture_that_does_not_show_the_turn_leaves_a_note():
    frame = read(jpeg(fff(SCENE), np.full((64, 48), 99, np.uint8)))
    assert frame.shape == SCENE.shape
    assert "which way" in frame.notes[0]


def test_a_real_portrait_picture_has_portrait_temperatures(real_data):
    frame = read(real_data / "cameras/04 - AFCIs_Infrared.jpg")
    brightness = np.asarray(Image.fromarray(frame.picture).convert("L").resize((60, 80)))
    assert np.corrcoef(frame.celsius.ravel(), brightness.ravel())[0, 1] > 0.8


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ({"reflected": 571.3}, "reflected temperature is set to 298 °C"),
        ({"reflected": 341.15}, "reflected temperature is set to 68 °C"),
        ({"reflected": 20}, "reflected temperature is set to -253 °C"),
        ({"air": 345.15}, "air temperature is set to 72 °C"),
        ({"emissivity": 0.3}, "emissivity is set to 0.3,"),
        ({"distance": 150}, "distance is set to 150 m"),
    ],
)
def test_a_setting_that_cannot_be_right_for_a_patient_is_named(setting, named):
    for data in (fff(SCENE, **setting), jpeg(fff(SCENE, **setting))):
        with pytest.raises(UnreadableError, match=named):
            read(data)


def test_an_odd_setting_with_no_effect_is_let_be():
    unused, usual = (read(fff(SCENE, transmission=1, window=window)).celsius for window in (0, 293))
    assert np.array_equal(unused, usual)


def test_a_lost_segment_is_damage():
    data = jpeg(fff(SCENE))
    with pytest.raises(UnreadableError, match="FLIR data"):
        read(data[: 20 + 1012] + data[20 + 2 * 1012 :])


@pytest.mark.parametrize("encoding", ["plain", "jpegls"])
@pytest.mark.parametrize("padding", [b"", bytes(3), bytes(128)], ids=len)
def test_a_sequence_gives_each_frame(encoding, padding):
    frames = list(read_frames(b"".join(fff(SCENE + k, encoding) + padding for k in range(4))))
    assert [frame.index for frame in frames] == [0, 1, 2, 3]
    np.testing.assert_allclose([f.celsius for f in frames], [SCENE + k for k in range(4)], atol=TOLERANCE)


def test_a_cut_sequence_gives_its_whole_frames_and_then_the_cause():
    frames = read_frames((fff(SCENE) * 3)[:-100])
    assert [next(frames).index, next(frames).index] == [0, 1]
    (last,) = frames
    assert last.index == 2
    assert "cut short" in str(last.error)


def test_a_sequence_is_never_in_memory_at_once(tmp_path):
    file = tmp_path / "long.seq"
    file.write_bytes(fff(scene(120, 160)) * 300)
    tracemalloc.start()
    count = sum(1 for _ in read_frames(file))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 300
    assert peak < file.stat().st_size / 10


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_public_format(order, dtype):
    np.testing.assert_allclose(read(fpf(SCENE, order, dtype=dtype)).celsius, SCENE, atol=1e-4)


def test_other_flir_files_are_refused_with_their_cause():
    with pytest.raises(UnreadableError, match="not temperatures"):
        read(fpf(SCENE, kind=2))
    with pytest.raises(UnreadableError, match="FLIR's AFF"):
        read(b"AFF\0" + bytes(1000))


def test_real_cameras(real_data):
    with (real_data / "cameras.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["mean_c"]]
    assert len(rows) > 30
    for row in rows:
        units = parse_unit("0.04K") if "0.04 K/count" in row["notes"] else None
        first, *_ = read_frames(real_data / "cameras" / row["file"], units)
        found = [statistic(np.float64(first.celsius)) for statistic in (np.nanmin, np.nanmean, np.nanmax)]
        assert found == pytest.approx([float(row[f"{k}_c"]) for k in ("min", "mean", "max")], abs=0.01), row


def test_a_real_jpeg_equals_flirs_own_export(real_data):
    export = np.loadtxt(real_data / "cameras/csv_test_image.csv", delimiter=",", encoding="utf-8-sig")
    np.testing.assert_allclose(read(real_data / "cameras/test_image.jpg").celsius, export, atol=0.002, rtol=0)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("raw_test_image.PNG", "raw counts.*--units"),
        ("example_radiometric.tiff", "--units"),
        ("*_Amp.txt", "amplitude"),
    ],
)
def test_real_files_without_a_scale_are_refused(real_data, pattern, cause):
    (file,) = (real_data / "cameras").glob(pattern)
    with pytest.raises(UnreadableError, match=cause):
        read(file)
