import os

import numpy as np
import pytest
from other_files import saved, thermogram
from PIL import Image
from scenes import draw

from palette_audit.support.errors import PaletteAuditError, UnreadableError
from palette_audit.thermal.datasets.folders import find_files
from palette_audit.thermal.datasets.sets import labelled_files, labelled_set, site_set
from palette_audit.thermal.readers import read


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def reasons(skipped, folder):
    return {os.path.relpath(item.path, folder): item.reason for item in skipped}


def test_images_are_found_at_any_depth_and_the_rest_is_listed(tmp_path):
    images = ["Año 1/pie izq.JPG", "a/b/c/IR_1.Csv", "damask.png", "z.seq"]
    others = {
        ".DS_Store": "hidden",
        "a/._IR_1.csv": "hidden",
        "a/~$open.xlsx": "hidden",
        "a/Thumbs.db": "hidden",
        "report.pdf": "not a kind",
        "IR_2.RAW": "export it",
        "Masks/1.png": "mask",
        "foot_mask.png": "mask",
        "mask_01.png": "mask",
    }
    make(tmp_path, *images, *others)
    for name in (name for name, word in others.items() if word == "mask"):
        Image.fromarray(np.eye(32, dtype=bool)).save(tmp_path / name)
    found, skipped = find_files([tmp_path])
    assert [file.relative for file in found] == images
    said = reasons(skipped, tmp_path)
    assert said.keys() == others.keys()
    assert all(word in said[name] for name, word in others.items())


def test_a_file_that_is_named_is_read_whatever_its_name_and_only_once(tmp_path):
    make(tmp_path, ".frame", "a.png")
    found, _ = find_files([tmp_path / ".frame", tmp_path / "a.png", tmp_path])
    assert [(file.relative, file.asked_for) for file in found] == [(".frame", True), ("a.png", True)]
    with pytest.raises(PaletteAuditError, match="no file or folder"):
        find_files([tmp_path / "absent"])


def test_links_and_pipes_cannot_trap_the_search(tmp_path):
    make(tmp_path, "real/a.png")
    (tmp_path / "real/loop").symlink_to(tmp_path)
    (tmp_path / "alias").symlink_to(tmp_path / "real")
    (tmp_path / "self.png").symlink_to(tmp_path / "self.png")
    os.mkfifo(tmp_path / "pipe.csv")
    found, skipped = find_files([tmp_path])
    assert [file.relative for file in found] == ["real/a.png", "self.png"]
    assert reasons(skipped, tmp_path).keys() == {"real/loop", "alias", "pipe.csv"}
    with pytest.raises(UnreadableError, match="cannot be opened"):
        read(tmp_path / "self.png")


def test_text_under_an_images_name_is_not_passed_over(tmp_path):
    (tmp_path / "a.jpg").write_text("<html>Not found</html>")
    with pytest.raises(UnreadableError, match="what its name says") as refusal:
        read(tmp_path / "a.jpg")
    assert refusal.type is UnreadableError


def test_the_labels_file_and_its_masks_are_not_images(tmp_path):
    make(tmp_path, "a.png", "roi.png", "b.png", "face_mask.png")
    (tmp_path / "labels.csv").write_text("path,label,mask\na.png,Sick,roi.png\nface_mask.png,healthy,\n")
    entries, skipped = site_set([tmp_path], tmp_path / "labels.csv", None, ["healthy", "sick"])
    assert {e.file.relative: e.label for e in entries} == {
        "a.png": "sick",
        "b.png": None,
        "face_mask.png": "healthy",
    }
    assert reasons(skipped, tmp_path) == {"labels.csv": "the labels file", "roi.png": "a mask"}


def test_in_an_audit_only_the_models_classes_are_class_folders(tmp_path):
    make(tmp_path, "monday/Sick/a.png", "monday/b.png")
    entries, _ = site_set([tmp_path], None, None, ["healthy", "sick"])
    assert [entry.label for entry in entries] == ["sick", None]


@pytest.mark.parametrize(
    "above", [["", ""], ["12 Novos Casos de Testes/", "Desenvolvimento da Metodologia/"]]
)
def test_dmr_ir_needs_no_labels_file(tmp_path, above):
    expected = {
        f"{above[n % 2]}{label}/{n}/Matrizes/PAC_{n:02}_DN{k}.txt": (label, f"{n:02}")
        for n, label in enumerate(["DOENTES", "DOENTES", "SAUDÁVEIS", "SAUDÁVEIS"])
        for k in range(2)
    }
    make(tmp_path, "LEIAME.txt", *expected)
    make(
        tmp_path, *(name.replace("Matrizes", "Segmentadas").replace(".txt", "-dir.png") for name in expected)
    )
    entries = labelled_set(tmp_path, None, r"PAC_(\d+)", "DOENTES")
    assert {e.file.relative: (e.label, e.subject) for e in entries} == expected


def test_class_folders_may_lie_in_split_folders(tmp_path):
    make(tmp_path, "test/healthy/p1.png", "test/sick/p2.png", "train/Healthy/p3.png", "train/sick/p4.png")
    assert [e.label for e in labelled_set(tmp_path, None, r"p\d")] == ["healthy", "sick"] * 2


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [(None, "subjects are not known"), ("(", "regular expression"), (r"p\d", "no subject in sick/x.png")],
)
def test_subjects_are_never_guessed(tmp_path, pattern, cause):
    make(tmp_path, "healthy/p1.png", "sick/x.png")
    with pytest.raises(PaletteAuditError, match=cause):
        labelled_set(tmp_path, None, pattern)


def test_whatever_is_not_known_to_be_paperwork_may_hold_images(tmp_path):
    unread = ["a.raw", "b.7z", "scans.zip", "c.csv.crdownload", "IM0001", "d.AVI", "e.mp4"]
    make(tmp_path, *unread, "README", "notes.md", "protocol.pdf", "model.onnx", "meta.json")
    assert {os.path.relpath(item.path, tmp_path) for item in find_files([tmp_path])[1] if item.unread} == set(
        unread
    )


@pytest.mark.parametrize(
    ("name", "text", "paperwork"),
    [
        ("a.csv", "<!DOCTYPE html>\n<html>\n<p>Sign in</p>", False),
        ("a.txt", "404: Not Found", False),
        ("a.csv", '{"message": "expired",\n"code": 3}', False),
        ("a.csv", "version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n", False),
        ("a.csv", "Rate limit reached", False),
        ("a.txt", "\0" * 99, False),
        ("notes.txt", "Taken after ten minutes of rest.", True),
        ("visits.csv", "name,day\nAda,Monday\n", True),
    ],
)
def test_a_failed_download_is_not_taken_for_paperwork(tmp_path, name, text, paperwork):
    (tmp_path / name).write_text(text)
    assert find_files([tmp_path])[0][0].may_be_passed_over == paperwork


def test_a_mask_is_known_by_its_content_as_well_as_its_name(tmp_path, unseen):
    celsius = unseen[1].celsius
    Image.fromarray(celsius > 28).convert("L").save(tmp_path / "blurred_mask.jpg", quality=70)
    np.save(tmp_path / "array_mask.npy", celsius > 28)
    np.savetxt(tmp_path / "table_mask.csv", celsius > 28, "%d", ",")
    thermograms = ["grey_mask.jpg", "matrix_mask.npy", "rainbow_with_mask.png"]
    draw(celsius, "white_hot").save(tmp_path / thermograms[0])
    np.save(tmp_path / thermograms[1], celsius)
    draw(celsius, "rainbow").save(tmp_path / thermograms[2])
    found, skipped = find_files([tmp_path])
    assert [file.relative for file in found] == thermograms
    assert [item.reason for item in skipped] == ["a mask"] * 3


def test_files_that_we_cannot_read_are_not_dropped_from_class_folders(tmp_path):
    make(tmp_path, "healthy/p1.png", "sick/p2.png", "sick/p3.raw", "download.zip")
    assert reasons(labelled_files(tmp_path, None, r"p\d")[1], tmp_path).keys() == {"sick/p3.raw"}
    with pytest.raises(PaletteAuditError, match=r"p3\.raw"):
        labelled_set(tmp_path, None, r"p\d")


def test_labels_never_go_to_another_folders_files_of_the_same_name(tmp_path):
    make(tmp_path, "A/x.png", "B/x.png", "C/y.png")
    a, b, c = (tmp_path / name for name in "ABC")
    for folder in (b, tmp_path):
        (folder / "labels.csv").write_text("path,label\nx.png,sick\n")
    entries, _ = site_set([a, b], b / "labels.csv", None, ())
    assert {entry.file.path: entry.label for entry in entries} == {a / "x.png": None, b / "x.png": "sick"}
    with pytest.raises(PaletteAuditError, match=r"which may be .*A/x.png or .*B/x.png"):
        site_set([a, b], tmp_path / "labels.csv", None, ())
    with pytest.raises(PaletteAuditError, match="lists none of these images"):
        site_set([c], b / "labels.csv", None, ())
    (b / "labels.csv").write_text("path,label\nx.png,sick\ny.png,sick\n")
    with pytest.raises(PaletteAuditError, match=r"missing: y\.png"):
        site_set([c, b], b / "labels.csv", None, ())


def test_dicom_files_are_found_under_any_name_and_name_their_own_subjects(tmp_path, unseen):
    for name, patient in {"healthy/IM0001": "a", "sick/1.2.840.7": "b"}.items():
        make(tmp_path, name)
        (tmp_path / name).write_bytes(saved(thermogram(unseen[0].celsius, PatientID=patient)))
    (tmp_path / "labels.csv").write_text("path,label\nsick/1.2.840.7,sick\n")
    assert [(e.label, e.subject) for e in labelled_set(tmp_path, None)] == [("healthy", "a"), ("sick", "b")]
    assert [e.subject for e in labelled_set(tmp_path, tmp_path / "labels.csv")] == ["b"]
