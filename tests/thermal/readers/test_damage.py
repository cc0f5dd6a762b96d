"""A damaged or oversized file gets one line: no traceback, no hang and no huge allocation."""

import io
import struct
import subprocess
import sys
import zipfile
import zlib
from random import Random

import numpy as np
import pytest
import tifffile
from damaged_files import binary_files, damage, read_all, text_files
from flir_files import block, camera_record, counts_of, fff, fpf, raw_record, scene
from matrix_files import text, workbook
from other_files import mat, npz, saved, thermogram, tiff
from pydicom import uid

from palette_audit.support.errors import UnreadableError
from palette_audit.thermal.readers.frame import MAX_FILE_BYTES, MAX_FRAMES

BINARY, TEXT = binary_files(), text_files()


@pytest.mark.parametrize("kind", BINARY | TEXT)
def test_any_damage_gives_frames_or_one_line(kind):
    random = Random(kind)
    for _ in range(100 if kind in BINARY else 40):
        try:
            assert all(pixels.ndim in (2, 3) for pixels in read_all(damage((BINARY | TEXT)[kind], random)))
        except UnreadableError as error:
            assert len(str(error).splitlines()) == 1
            assert not isinstance(error.__cause__, MemoryError)
            if kind in TEXT:  # No other library's error can hide behind a refusal of text.
                assert error.__cause__ is None


@pytest.mark.parametrize("kind", BINARY)
def test_a_cut_file_is_refused_unless_no_pixel_is_lost(kind):
    data = BINARY[kind]
    whole = read_all(data)
    for length in {*Random(kind).sample(range(len(data)), 40), *range(len(data) - 20, len(data))}:
        try:
            frames = read_all(data[:length])
        except UnreadableError:
            continue
        assert np.array_equal(frames, whole), length


@pytest.mark.parametrize("kind", ["fff png", "16-bit PNG", "PNG"])
def test_a_flipped_bit_in_a_png_is_noticed(kind):
    data = BINARY[kind]
    for at in range(data.index(b"IDAT") + 4, data.index(b"IEND") - 8, 7):
        with pytest.raises(UnreadableError):
            read_all(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])


def test_text_cut_within_a_row_is_refused():
    data = text(scene()).encode()
    for length in range(len(data) - 400, len(data)):
        if b"\n" not in data[length - 1 : length + 1]:
            with pytest.raises(UnreadableError):
                read_all(data[:length])


def png_of_size(side):
    chunks = [b"IHDR" + struct.pack(">2I5B", side, side, 8, 2, 0, 0, 0), b"IDAT" + zlib.compress(bytes(9999))]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )


def tiff_of_size(side):
    file = io.BytesIO()
    tifffile.imwrite(file, np.float32(scene()), compression="zlib")
    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages.first.tags[tag].overwrite(side)
    return file.getvalue()


def workbook_that_unpacks_to(size):
    file = io.BytesIO(workbook(scene().tolist()))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/more.xml", bytes(size))
    return file.getvalue()


def workbook_with(old, new, member="xl/worksheets/sheet1.xml"):
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(workbook(scene().tolist()))) as whole,
        zipfile.ZipFile(file, "w") as changed,
    ):
        assert old in whole.read(member)
        for name in whole.namelist():
            changed.writestr(name, whole.read(name).replace(old, new, name == member))
    return file.getvalue()


def dicom_with(syntax=None, **elements):
    dataset = thermogram(scene())
    dataset.update(elements)
    return saved(dataset, syntax)


_UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
from palette_audit.support.errors import UnreadableError
from palette_audit.thermal.readers import read
for path in sys.argv[1:]:
    try:
        read(path)
    except UnreadableError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_past_a_limit_comes_a_refusal_under_a_1_gb_cap(tmp_path):
    raw = raw_record(counts_of(scene()), shape=(60_000, 60_000))
    files = {
        "many pixels.png": png_of_size(6000),
        "more pixels.png": png_of_size(11_000),
        "most pixels.png": png_of_size(100_000),
        "pixels.tif": tiff_of_size(50_000),
        "pixels.fff": block({0x20: camera_record(), 1: raw}),
        "pixels.fpf": fpf(scene()).replace(struct.pack("<2H", 32, 24), b"\xff" * 4, 1),
        "pixels.csv": (b"1," * 5999 + b"2\n") * 6000,
        "columns.csv": b"24.5," * 4_000_000,
        "lines.csv": b"\n" * 20_000_000,
        "bomb.xlsx": workbook_that_unpacks_to(MAX_FILE_BYTES),
        "far cell.xlsx": workbook_with(b'<row r="24"><c r="A24"', b'<row r="999999"><c r="XFD999999"'),
        "shared text.xlsx": workbook([["x" * 30_000] * 80] * 80),
        "bomb.npz": npz(T=np.zeros(MAX_FILE_BYTES + 1, np.uint8)),
        "bomb.mat": mat(T=np.zeros(MAX_FILE_BYTES + 1, np.uint8)),
        "bomb.dcm": dicom_with(uid.DeflatedExplicitVRLittleEndian, PixelData=bytes(MAX_FILE_BYTES)),
        "pixels.dcm": dicom_with(Rows=60_000, Columns=60_000),
        "frames.dcm": dicom_with(NumberOfFrames=10**9),
        "frames.tif": tiff(np.float32([scene()] * 2), imagej=True, truncate=True).replace(
            b"images=2\nchannels=2", b"images=999999999\nc="
        ),
        "frames.seq": fff(scene(8, 8)),
        "bytes.csv": b"24.5,",
    }
    sizes = {"bytes.csv": 2**33, "frames.seq": len(files["frames.seq"]) * (MAX_FRAMES + 1)}
    for name, content in files.items():
        with (tmp_path / name).open("wb") as file:
            file.write(content)
            file.truncate(sizes.get(name, len(content)))
    paths = [tmp_path / name for name in files]
    done = subprocess.run([sys.executable, "-c", _UNDER_A_CAP, *paths], capture_output=True, text=True)
    for path in paths:
        path.unlink()
    assert done.stderr == ""
    assert [line for line in done.stdout.splitlines() if "past the limit" not in line] == []
    assert len(done.stdout.splitlines()) == len(files)
