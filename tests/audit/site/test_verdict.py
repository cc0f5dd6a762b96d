"""What an audit's pass covers, and what it says that it leaves out."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from commands import assert_refused, command
from model_files import edited
from scenes import draw

from palette_audit import PaletteAuditError, Site, audit_site
from palette_audit.audit.gate import Policy
from palette_audit.models.model import DEMO_MODEL
from palette_audit.thermal.phantoms import CLASSES, phantoms, write_labelled_set
from palette_audit.train.demo import SEED


@pytest.fixture
def audited(tmp_path, demo_model):
    def report(frames, model=demo_model, **options):
        labels = write_labelled_set(tmp_path / "site", frames)
        return audit_site(labels.parent, model, labels=labels, palettes=[], **options).report

    return report


def with_status(report, status):
    return [check.name for check in report.checks if check.status == status]


def swapped(frames):
    return [replace(each, label=CLASSES[1 - CLASSES.index(each.label)]) for each in frames]


def test_labels_that_the_model_gets_wrong_fail_though_every_image_is_ok(audited, unseen):
    report = audited(swapped(unseen))
    assert report.site.verdicts == {"ok": 60}
    assert with_status(report, "failed") == ["AUROC", "sensitivity", "specificity"]
    assert report.headline.startswith("Not ready")
    assert "AUROC" in report.headline


def test_missed_cases_fail_though_auroc_holds(audited, unseen):
    healthy = [each for each in phantoms(100, seed=8, views=1) if each.label == "healthy"]
    report = audited([*unseen[:40], *swapped(healthy)], policy=Policy(min_auroc=0.5))
    assert with_status(report, "failed") == ["sensitivity"]
    assert "70 images, below 0.5" in report.failures[0]


def test_the_gates_policy_file_sets_the_limits(unseen_set, tmp_path):
    (tmp_path / "gate.toml").write_text('min_auroc = 1.0\njudge = "bound"')
    done = command("audit-palette", unseen_set, "--model", DEMO_MODEL, "--policy", tmp_path / "gate.toml")
    assert done.returncode == 1
    for words in ("Failed: AUROC", "Called inflamed", "sensitivity", "specificity"):
        assert words in done.stdout


def test_a_pass_says_what_it_leaves_out(audited, unseen, tmp_path, demo_model):
    report = audited([each for each in unseen if each.label == "healthy"])
    assert report.passed
    assert "specificity" in with_status(report, "passed")
    assert "Not checked: AUROC, sensitivity" in report.headline
    np.save(tmp_path / "one.npy", unseen[0].celsius)
    report = audit_site(tmp_path / "one.npy", demo_model).report
    assert "Not checked: accuracy" in report.headline
    assert "accuracy: There are no labels. Give --labels." in report.not_checked


def test_training_frames_do_not_vouch_for_accuracy(audited):
    assert "accuracy" in with_status(audited(phantoms(12, SEED)), "not_checked")


def test_nothing_is_green_without_a_model(unseen_set, tmp_path):
    audit = audit_site(unseen_set)
    audit.write(tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert 'class="verdict neutral"' in page
    assert "passed" not in page.lower()
    assert audit.report.not_checked


@pytest.mark.parametrize("name", ["a.is2", "a.dcm", "a.xls", "scans.zip", "a.csv", "a_with_mask.png"])
def test_a_file_that_may_hold_an_image_is_read_or_fails_the_audit(tmp_path, demo_model, unseen, name):
    draw(unseen[0].celsius, "ironbow").save(tmp_path / "good.png")
    (tmp_path / "README.txt").write_text("Taken on Monday.")
    assert audit_site(tmp_path, demo_model, palettes=[]).report.passed
    if name.endswith(".png"):
        draw(unseen[1].celsius, "rainbow").save(tmp_path / name)
    else:
        (tmp_path / name).write_text("<html>Please sign in</html>")
    report = audit_site(tmp_path, demo_model, palettes=[]).report
    assert not report.passed
    assert [finding.images for finding in report.findings] == [1]


def test_a_damaged_model_is_refused(unseen_set, tmp_path):
    content = edited(DEMO_MODEL, tmp_path / "m.onnx", lambda *_: None).read_bytes()
    middle = len(content) // 2
    (tmp_path / "m.onnx").write_bytes(content[:middle] + bytes(4096) + content[middle + 4096 :])
    assert_refused(command("audit-palette", unseen_set, "--model", tmp_path / "m.onnx"), "m.onnx")


def test_each_of_two_folders_with_the_same_names_keeps_its_own_labels(unseen_set, tmp_path):
    for name in "AB":
        shutil.copytree(unseen_set, tmp_path / name)
    arguments = ("A", "B", "--labels", "B/labels.csv", "--model", DEMO_MODEL, "--palettes", "", "--json")
    folders = json.loads(command("audit-palette", *arguments, cwd=tmp_path).stdout)["site"]["folders"]
    assert (folders["A/healthy"]["subjects"], folders["B/healthy"]["subjects"]) == (None, 15)


@pytest.mark.parametrize(
    "wrong",
    [
        {"paths": 3},
        {"paths": [None]},
        {"paths": []},
        {"model": 3},
        {"labels": 3},
        {"subject_pattern": 3},
        {"palettes": [3]},
        {"policy": "gate.toml"},
        {"site": "jet"},
        {"repaired": b"x"},
        {"device": "gpu"},
    ],
    ids=str,
)
def test_a_wrong_argument_raises_our_error(unseen_set, wrong):
    with pytest.raises(PaletteAuditError):
        audit_site(**{"paths": unseen_set, "model": DEMO_MODEL, "site": Site()} | wrong)
