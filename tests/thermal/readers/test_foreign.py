"""A sound file that we do not read is called what it is."""

import io
import zipfile

import pytest
from flir_files import scene
from other_files import written
from PIL import Image

from palette_audit.support.errors import UnreadableError
from palette_audit.thermal.readers import is_worth_reading, pictures, read


def archive_of(member):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(member, bytes(99))
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "whose"),
    [
        ("a.irb", b"\xffIRB\0IRBACS\0\0" + bytes(999), "InfraTec"),
        ("a.irg", b"\xca\xac\x80\0" + bytes(999), "InfiRay"),
        ("a.IS2", archive_of("Images/Main/IR.data"), "Fluke"),
        ("a.h5", b"\x89HDF\r\n\x1a\n" + bytes(999), "HDF5"),
        ("a.mat", b"MATLAB 7.3 MAT-file".ljust(512) + b"\x89HDF\r\n\x1a\n", "MATLAB.*-v7"),
        ("a.ods", archive_of("META-INF/manifest.xml"), "OpenDocument"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_is_named_by_its_bytes(tmp_path, name, content, whose):
    (file := tmp_path / name).write_bytes(content)
    assert is_worth_reading(file)
    for source in (file, content):
        with pytest.raises(UnreadableError, match=whose) as refusal:
            read(source)
        assert refusal.type is UnreadableError
        assert not any(word in str(refusal.value) for word in ("damaged", "Unpack"))


def test_one_with_no_mark_is_named_by_its_suffix_and_not_called_damaged(tmp_path):
    (file := tmp_path / "old.is2").write_bytes(bytes(range(256)) * 9)
    with pytest.raises(UnreadableError, match=r"Fluke.*SmartView"):
        read(file)
    with pytest.raises(UnreadableError, match="it is of no kind that we read"):
        read(file.read_bytes())


def test_testos_bitmap_is_not_given_to_another_maker():
    bitmap = written(Image.fromarray((scene() * 7).astype("u1")).convert("RGB").save, "BMP")
    (note,) = read(bitmap + bitmap + bytes(2 * scene().size)).notes
    assert "Testo" in note
    assert "UNI-T" not in note


def test_running_out_of_memory_is_not_damage(monkeypatch):
    def exhausted(data):
        raise MemoryError

    monkeypatch.setattr(pictures, "open_image", exhausted)
    with pytest.raises(UnreadableError, match="not enough memory") as refusal:
        read(b"\x89PNG\r\n\x1a\n")
    assert "damaged" not in str(refusal.value)
