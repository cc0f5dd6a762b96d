import os

import pytest

from palette_audit.support.errors import PaletteAuditError, UnreadableError
from palette_audit.thermal.datasets.folders import find_files
from palette_audit.thermal.datasets.sets import labelled_set, site_set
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
        "IR_2.IS2": "export it",
        "Masks/1.png": "mask",
        "foot_mask.png": "mask",
        "mask_01.png": "mask",
    }
    make(tmp_path, *images, *others)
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
