import logging
import warnings
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from flir_files import scene
from other_files import (
    PATIENT_NAME,
    centikelvin,
    compressed,
    dataset_of,
    item,
    mapping,
    saved,
    thermogram,
    written,
)
from pydicom import uid
from pydicom.pixels import apply_color_lut

from palette_audit.support.errors import UnreadableError, UnrelatedFileError
from palette_audit.thermal.readers import is_worth_reading, read, read_frames, subject_of
from palette_audit.thermal.units import parse_unit

SCENE = scene()
COUNTS = centikelvin(SCENE)
HUNDREDTHS = np.uint16(np.rint(SCENE * 100))
RGB = np.uint8(np.dstack([SCENE * 7, SCENE * 5, SCENE]))
PYDICOMS_FILES = Path(pydicom.__file__).parent / "data/test_files"


def assert_reads(data, expected=SCENE, units=None):
    (frame,) = read_frames(data, units and parse_unit(units))
    np.testing.assert_allclose(frame.celsius, expected, atol=1e-3)


def mapped(stored, *mappings, **elements):
    return saved(dataset_of(stored, RealWorldValueMappingSequence=list(mappings), **elements))


@pytest.mark.parametrize(
    ("unit", "slope", "intercept"), [("Cel", 0.01, 0), ("K", 0.01, 273.15), ("[degF]", 0.018, 32)]
)
def test_the_stated_unit_beats_the_option(unit, slope, intercept):
    assert_reads(
        mapped(HUNDREDTHS, mapping(unit, slope, intercept), RescaleSlope=9, RescaleIntercept=0), units="F"
    )
    rescaled = dataset_of(HUNDREDTHS, RescaleSlope=slope, RescaleIntercept=intercept, RescaleType=unit)
    assert_reads(saved(rescaled), units="0.04K")


def test_a_mapping_may_be_a_table_or_come_in_parts():
    table = np.arange(2000, 4000) / 100
    assert_reads(mapped(HUNDREDTHS, mapping(first=2000, last=3999, RealWorldValueLUTData=table.tolist())))
    assert_reads(mapped(COUNTS, mapping("%"), mapping(last=30_000), mapping("K", intercept=0, first=30_001)))


def test_what_is_not_mapped_or_is_padding_is_no_reading():
    masked, stored = np.where(SCENE > 25, SCENE, np.nan), COUNTS * (SCENE > 25)
    assert_reads(mapped(stored, mapping(first=1)), masked)
    padded = dataset_of(stored, RealWorldValueMappingSequence=[mapping()])
    padded.add_new("PixelPaddingValue", "US", 0)
    assert_reads(saved(padded), masked)


def test_values_with_no_unit_follow_the_rules_of_other_files():
    assert_reads(saved(dataset_of(COUNTS)))
    assert_reads(saved(dataset_of(HUNDREDTHS, RescaleSlope=0.01, RescaleIntercept=0, RescaleType="US")))
    assert_reads(saved(dataset_of(HUNDREDTHS)), units="0.01C")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (saved(dataset_of(HUNDREDTHS)), "states no unit"),
        (mapped(HUNDREDTHS, mapping("%", intercept=0)), "not one of temperature"),
        (saved(dataset_of(HUNDREDTHS, RescaleSlope=0.01, RescaleIntercept=0, RescaleType="OD")), "--units"),
        (saved(dataset_of(np.uint16(SCENE), Modality="MR")), "modality MR, not a thermogram"),
        (compressed(thermogram(SCENE), uid.MPEG2MPML, [bytes(99)]), "MPEG2.*uncompressed"),
        (saved(thermogram(SCENE))[:400], "cut short|ends before its pixels"),
    ],
    ids=["counts", "mapped to another unit", "rescaled to another", "MR", "video", "cut"],
)
def test_what_is_not_known_to_be_a_temperature_is_refused(data, cause):
    with pytest.raises(UnreadableError, match=cause) as refusal:
        read(data)
    assert refusal.type is UnreadableError


def test_each_frame_has_its_own_mapping_and_a_blank_one_costs_only_itself():
    groups = [item(RealWorldValueMappingSequence=[mapping(intercept=k - 273.15)]) for k in range(3)]
    stack = np.stack([COUNTS, COUNTS * 0 + 30_000, COUNTS])
    first, blank, last = read_frames(saved(dataset_of(stack, PerFrameFunctionalGroupsSequence=groups)))
    np.testing.assert_allclose([first.celsius, last.celsius], [SCENE, SCENE + 2], atol=1e-3)
    assert "the same" in str(blank.error)


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (
            uid.JPEGLosslessSV1,
            lambda pixels: imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=16),
        ),
        (uid.JPEG2000Lossless, lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="j2k")),
    ],
    ids=["JPEG-LS", "JPEG", "JPEG 2000"],
)
def test_compressed_frames_keep_every_bit_and_fail_one_by_one(syntax, encode):
    parts = [encode(COUNTS), encode(np.tile(COUNTS, (2, 2))), encode(COUNTS + 100)]
    first, too_large, last = read_frames(compressed(thermogram(np.stack([SCENE] * 3)), syntax, parts))
    np.testing.assert_allclose([first.celsius, last.celsius], [SCENE, SCENE + 1], atol=1e-3)
    assert too_large.error


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
def test_other_transfer_syntaxes(syntax):
    assert_reads(saved(thermogram(SCENE), syntax))


def test_a_file_needs_no_suffix_and_no_preamble(tmp_path):
    bare = thermogram(SCENE)
    del bare.file_meta
    files = {"IM0001": saved(thermogram(SCENE)), "1.2.840.7": written(bare.save_as, implicit_vr=True)}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
        assert is_worth_reading(tmp_path / name)
        assert_reads(tmp_path / name)
        assert subject_of(tmp_path / name) == "007"
    (tmp_path / "LICENSE").write_text("Some words.")
    assert not is_worth_reading(tmp_path / "LICENSE")


def test_pictures():
    assert np.array_equal(read(saved(dataset_of(RGB, "RGB"))).picture, RGB)
    assert np.array_equal(read(saved(dataset_of(RGB[..., 0]))).picture[..., 1], RGB[..., 0])
    assert np.array_equal(
        read(saved(dataset_of(RGB[..., 0], "MONOCHROME1"))).picture[..., 1], 255 - RGB[..., 0]
    )


@pytest.mark.filterwarnings("ignore:The value length")
@pytest.mark.parametrize(
    ("stored", "subject"), [("Ünal 7", "Ünal 7"), ("x" * 70, "x" * 70), ("", None), ("ANONYMOUS", None)]
)
def test_the_patients_id_is_the_subject_and_reaches_no_log(tmp_path, caplog, stored, subject):
    (file := tmp_path / "a.dcm").write_bytes(
        saved(thermogram(SCENE, PatientID=stored, SpecificCharacterSet="ISO_IR 192"))
    )
    caplog.clear()
    assert subject_of(file) == subject
    assert caplog.text == ""


def test_no_damage_lets_the_patients_name_out(caplog):
    data, surname = saved(thermogram(SCENE)), PATIENT_NAME[:7]
    caplog.set_level(logging.INFO)
    for at in range(132, data.index(surname.encode()) + 40):
        for byte in (b"\0", b"\x60"):
            try:
                said = repr(list(read_frames(data[:at] + byte + data[at + 1 :])))
            except UnreadableError as error:
                said = f"{error} {error.__cause__}"
            assert surname not in said + caplog.text, at


@pytest.mark.parametrize("name", ["test-SR.dcm", "rtplan.dcm", "dicomdirtests/DICOMDIR"])
def test_a_file_with_no_image_is_unrelated(name):
    with pytest.raises(UnrelatedFileError, match="no image"):
        read(PYDICOMS_FILES / name)


def pydicoms_pictures(file):
    """As 8-bit RGB frames, or None where pydicom has no decoder for it here."""
    with warnings.catch_warnings(action="ignore"):
        dataset = pydicom.dcmread(file, force=True)
        try:
            pixels = dataset.pixel_array
        except Exception:
            return None
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, dataset)
    elif dataset.SamplesPerPixel == 1:
        pixels = np.stack([pixels] * 3, axis=-1)
    return (pixels / np.iinfo(pixels.dtype).max * 255).reshape(-1, dataset.Rows, dataset.Columns, 3)


def test_the_pictures_that_ship_with_pydicom_agree_with_its_own_decoding():
    agreed, refused = [], {}
    for file in sorted(PYDICOMS_FILES.glob("*.dcm")):
        if (expected := pydicoms_pictures(file)) is None:
            continue
        try:
            found = [frame.picture for frame in read_frames(file)]
        except UnreadableError as error:
            refused[file.name] = str(error)
            continue
        assert np.abs(found - expected).max() < 1, file.name
        agreed.append(file.name)
    assert len(agreed) >= 25
    assert {
        name: why for name, why in refused.items() if "not a thermogram" not in why and "too few" not in why
    } == {}


def test_lossless_jpeg_that_pydicom_ships_equals_its_twin_in_rle():
    assert np.array_equal(
        *(read(PYDICOMS_FILES / f"SC_rgb_{kind}.dcm").picture for kind in ("jpeg_gdcm", "rle"))
    )
