"""An audit's outputs lose nothing, mix nothing, and can leave the patients out."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import assert_refused, command
from PIL import Image
from scenes import draw

from palette_audit import PaletteAuditError, audit_site
from palette_audit.audit.output import embedded
from palette_audit.audit.site.repaired import frame_path, repaired_paths
from palette_audit.audit.site.schema import Report
from palette_audit.models.model import DEMO_MODEL
from palette_audit.support import atomic
from palette_audit.support.text import csv_text
from palette_audit.thermal.datasets.folders import Found
from palette_audit.thermal.datasets.sets import Entry


@pytest.fixture
def site(tmp_path, unseen):
    (folder := tmp_path / "site").mkdir()
    for number in range(2):
        draw(unseen[number].celsius, "jet").save(folder / f"{number}.png")
    return folder


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["images.csv", "report.html", "report.json"])
def test_a_file_that_is_not_ours_is_never_replaced(site, name):
    (site / name).write_text("path,label\n0.png,healthy\n")
    before = contents(site)
    assert_refused(command("audit-palette", site, "--out", site), name, "would be replaced")
    assert contents(site) == before


def test_our_own_table_is_not_replaced_while_it_serves_as_the_labels(site, tmp_path):
    audit_site(site).write(tmp_path / "out")
    audit = audit_site(site, labels=tmp_path / "out/images.csv")
    with pytest.raises(PaletteAuditError, match="is an input"):
        audit.write(tmp_path / "out")


def test_a_full_disk_leaves_the_old_report_whole(site, tmp_path, demo_model, monkeypatch):
    audit_site(site).write(tmp_path / "out")
    before, room, sync = contents(tmp_path / "out"), iter(range(2)), os.fsync

    def filling(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    monkeypatch.setattr(atomic.os, "fsync", filling)
    with pytest.raises(PaletteAuditError, match="No space left"):
        audit_site(site, demo_model).write(tmp_path / "out")
    assert contents(tmp_path / "out") == before


def test_out_is_checked_before_the_work(site, tmp_path):
    (tmp_path / "out/report.json").mkdir(parents=True)
    options = ("--model", DEMO_MODEL, "--repaired", tmp_path / "mended", "--out", tmp_path / "out")
    assert_refused(command("audit-palette", site, *options), "report.json")
    assert not (tmp_path / "mended").exists()


@pytest.mark.parametrize("out", ["", "audit"])
def test_our_outputs_inside_the_data_are_never_inputs(site, demo_model, out):
    shutil.copytree(Path(__file__).parents[2] / "release/format_1/run", site / "run")
    first = audit_site(site, demo_model, repaired=site / "mended")
    first.write(site / out)
    again = audit_site(site, demo_model).report
    assert again.images == first.report.images
    assert len(again.images) == 2
    assert not any(item.unread for item in again.skipped)
    assert audit_site(site / "mended", demo_model).report.site.verdicts == {"ok": 2}


def test_no_two_images_share_a_repaired_file():
    names = [
        "a.png",
        "a.jpg",
        "a~1.png",
        "A~2.gif",
        "b.gif",
        "b.0.png",
        "c.jpg",
        "c.png/d.png",
        "../e.png",
        "e.png",
    ]
    paths = repaired_paths([Entry(Found(Path(name), name)) for name in [*names, "f.1.png"]], Path("out"))
    files = [str(frame_path(path, frame)).lower() for path in paths for frame in (None, 0, 1)]
    assert len(set(files)) == len(files)
    assert not set(files) & {str(path.parent) for path in paths}
    assert paths[-1] == Path("out/f.1.png")


def test_anonymous_reports_name_no_file_folder_or_subject_and_show_no_one(tmp_path, unseen):
    (folder := tmp_path / "Curie ward").mkdir()
    rows = []
    for number, each in enumerate(unseen[:12]):
        np.save(folder / f"Curie_{number}.npy", each.celsius)
        rows.append([f"Curie_{number}.npy", each.label, f"Curie {each.subject}", f"Curie {number // 4}"])
    (folder / "Curie.csv").write_text(csv_text(["path", "label", "subject", "family"], rows), newline="")
    draw(unseen[0].celsius, "jet").save(folder / "Curie.png")
    (folder / "Curie.raw").touch()
    (folder / "Curie cut.csv").write_text(
        "30,31,32,33,34,35,36,37\n" * 9 + "30,31,Curie,33,34,35,36,37\n" * 2
    )
    options = ("--labels", folder / "Curie.csv", "--subject-pattern", "Curie", "--anonymous", "--json")
    model = shutil.copy(DEMO_MODEL, folder)
    done = command("audit-palette", folder, "--model", model, "--out", tmp_path / "out", *options)
    written = contents(tmp_path / "out")
    assert [name for name, content in written.items() if b"Curie" in content] == []
    assert "Curie" not in done.stdout
    assert written["report.html"].count(b"<img") == written["report.html"].count(b'<img class="bar"')
    report = Report.model_validate_json(written["report.json"])
    assert (report.site.images, len(report.groups["family"])) == (14, 4)


def test_as_received_shows_a_radiometric_files_own_picture(real_data, demo_model, tmp_path):
    file = real_data / "cameras/img_1.jpg"
    audit_site(file, demo_model).write(tmp_path)
    with Image.open(file) as picture:
        own = embedded(np.asarray(picture.convert("RGB")))
    assert own in (tmp_path / "report.html").read_text(encoding="utf-8")
