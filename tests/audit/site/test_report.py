import csv
import json
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from browser import chromium_page
from commands import command
from PIL import Image
from scenes import draw

from palette_audit import PaletteAuditError, audit_site
from palette_audit.audit.site.schema import Report, json_schema
from palette_audit.models.model import DEMO_MODEL
from palette_audit.support import atomic
from palette_audit.support.text import csv_text

SCHEMA = Path(__file__).parents[3] / "docs/report.schema.json"
ODD_NAMES = ["<b>a.png", "=1+1.png", "[red]b.png"]


@pytest.fixture(scope="module")
def site(tmp_path_factory, unseen):
    """With masks, wrong palettes under odd names, and a damaged file."""
    folder, rows = tmp_path_factory.mktemp("site"), []
    for number, phantom in enumerate(unseen[:24]):
        name = ODD_NAMES[number] if number < len(ODD_NAMES) else f"{number}.npy"
        if name.endswith(".png"):
            draw(phantom.celsius, "jet").save(folder / name)
        else:
            np.save(folder / name, phantom.celsius)
        Image.fromarray(phantom.patch).save(folder / f"mask_{number}.png")
        rows.append([name, phantom.label, phantom.subject, f"mask_{number}.png"])
    (folder / "<img src=x>.jpg").write_bytes(b"\xff\xd8\xff")
    (folder / "labels.csv").write_text(csv_text(["path", "label", "subject", "mask"], rows), newline="")
    return folder


@pytest.fixture(scope="module")
def audit(site, demo_model):
    return audit_site(site, demo_model, labels=site / "labels.csv")


@pytest.fixture(scope="module")
def out(audit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    audit.write(folder)
    return folder


def test_the_page_is_whole_offline_and_keeps_names_as_text(out, demo_model):
    url = (out / "report.html").as_uri()
    with chromium_page(width=390) as (page, errors, requests):
        page.goto(url)
        text = page.inner_text("body")
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.locator("figure img").count() >= 2 * len(ODD_NAMES) + 2 * 6 + 3
        headings = page.locator("h2").all_inner_texts()
    assert errors == []
    assert [request for request in requests if not request.startswith("data:")] == [url]
    for words in (*ODD_NAMES, "<img src=x>.jpg", "patients' pictures", demo_model.digest):
        assert words in text
    assert {"Palettes found", "One scene in every palette", "Attention against the masks"} <= set(headings)


def test_the_pictures_can_be_left_out(audit, tmp_path):
    audit.write(tmp_path, pictures=False)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("<img") == page.count('<img class="bar"') > 0


def test_the_attention_is_held_against_the_masks_by_class(audit):
    overlap = audit.report.site.mask_overlap
    assert overlap["inflamed"].iou > overlap["healthy"].iou == 0


def test_the_json_follows_the_published_schema(out, audit):
    text = (out / "report.json").read_text(encoding="utf-8")
    assert SCHEMA.read_text(encoding="utf-8").strip() == json_schema()
    jsonschema.validate(json.loads(text), json.loads(json_schema()))
    assert Report.model_validate_json(text) == audit.report


def test_names_stay_text_in_the_csv_and_on_the_terminal(site, tmp_path):
    (tmp_path / "\x1b[2J.png").write_bytes(b"\x89PNG")
    done = command(
        "audit-palette", *ODD_NAMES[1:], tmp_path, "--model", DEMO_MODEL, "--out", tmp_path / "out", cwd=site
    )
    assert "[red]b.png: mismatch" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr
    with (tmp_path / "out/images.csv").open(encoding="utf-8") as file:
        assert "'=1+1.png" in [row["path"] for row in csv.DictReader(file)]


def test_the_csv_has_a_row_for_each_image(out, audit):
    with (out / "images.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for row, result in zip(rows, audit.report.images, strict=True):
        assert (row["path"], row["verdict"]) == (result.path, result.verdict)
        assert row["probability_in_jet"] == str(result.by_palette["jet"] if result.by_palette else "")


def test_an_interrupted_write_keeps_the_old_report(audit, tmp_path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    (tmp_path / "report.html").write_text("<title>Palette audit")
    monkeypatch.setattr(atomic.os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        audit.write(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "report.html": "<title>Palette audit"
    }


def test_a_training_run_is_never_written_over(audit, tmp_path):
    (tmp_path / "run.json").touch()
    with pytest.raises(PaletteAuditError, match="training run"):
        audit.write(tmp_path)
