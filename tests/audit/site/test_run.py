"""audit-palette, as a command and as `audit_site`."""

import csv
import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from commands import assert_refused, command, path_of
from model_files import edited
from PIL import Image
from scenes import draw
from sklearn.metrics import roc_auc_score

from palette_audit import PaletteAuditError, audit_site, render
from palette_audit.audit.site.demo import write_demo_site
from palette_audit.models.model import DEMO_MODEL
from palette_audit.thermal.datasets.kinds import OURS
from palette_audit.thermal.palettes import PAPER_PALETTES
from palette_audit.thermal.phantoms import phantoms
from palette_audit.train.demo import SEED


def audit(*arguments, **options):
    return command("audit-palette", *arguments, **options)


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} in the JSON"))


def save(folder, frames, **kinds):
    """As matrices, but for those whose number has a palette in `kinds`, such as `n0="jet"`."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames):
        if palette := kinds.get(f"n{number}"):
            draw(frame.celsius, palette).save(folder / f"{number:02}.png")
        else:
            np.save(folder / f"{number:02}.npy", frame.celsius)
    return folder


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Matrices, and pictures in Ironbow, in Rainbow with overlays, and in Black Hot: 16 of each."""
    return write_demo_site(tmp_path_factory.mktemp("site"), strays=False).parent


@pytest.fixture(scope="module")
def printed(site):
    done = audit(site, "--model", DEMO_MODEL, "--labels", site / "labels.csv", "--json")
    assert done.returncode == 1
    return strict_json(done.stdout)


def answered(printed):
    return [image for image in printed["images"] if image["reasons"][:1] != ["uncertain"]]


def test_the_json_has_the_shape_of_the_interface(printed):
    assert printed["format"] == 1
    assert list(printed["palettes"]) == list(dict.fromkeys(["ironbow", *PAPER_PALETTES, "black_hot"]))
    verdicts = printed["site"]["verdicts"]
    assert (verdicts["ok"], sum(verdicts.values())) == (32, 64)
    assert verdicts["mismatch"] == len(answered(printed)) - 32 >= 30
    assert [item["reason"] for item in printed["skipped"]] == ["the labels file"]
    for image in answered(printed):
        assert image["by_palette"].keys() == printed["palettes"].keys()
        assert image["by_palette"]["ironbow"] == image["probability"]
        assert (image["probability_as_received"] is None) == (image["source"] == "temperatures")


def test_the_figures_follow_from_the_images(printed, site):
    with (site / "labels.csv").open() as file:
        sick = {str(site / row["path"]): row["label"] == "inflamed" for row in csv.DictReader(file)}
    truth = [sick[image["path"]] for image in answered(printed)]
    own = np.array([image["probability"] for image in answered(printed)])
    for name, figures in printed["palettes"].items():
        scores = np.array([image["by_palette"][name] for image in answered(printed)])
        assert figures["auroc"] == pytest.approx(roc_auc_score(truth, scores))
        assert figures["auroc_drop"] == pytest.approx(roc_auc_score(truth, own) - figures["auroc"])
        assert figures["auroc_drop_ci"][0] <= figures["auroc_drop"] <= figures["auroc_drop_ci"][1]
        assert figures["flip_rate"] == pytest.approx(np.mean((own >= 0.5) != (scores >= 0.5)))
    assert (
        printed["palettes"]["rainbow"]["attention_iou"] < printed["palettes"]["ironbow"]["attention_iou"] == 1
    )


def test_repair_wins_back_what_the_wrong_palettes_lose(printed, site):
    ways = printed["site"]["ways"]
    assert ways["repaired"]["auroc"] > max(ways["as_received"]["auroc"], ways["withheld"]["auroc"]) + 0.05
    assert printed["site"]["folders"][str(site / "ward_c")]["palettes"] == {"black_hot": 16}


def test_the_demo_shows_a_mismatch_and_says_that_it_is_synthetic(tmp_path):
    done = audit("--demo", cwd=tmp_path)
    assert done.returncode == 0
    for words in ("Not ready", "black_hot", "Decisions changed", "Attention IoU", "AUROC", "synthetic"):
        assert words in done.stdout
    for words in ("learned_1 was learned", "not the kind of scene", "could have changed the decision"):
        assert words in done.stdout
    assert "\x1b" not in done.stdout
    assert len(done.stdout.splitlines()) <= 24
    assert not list(tmp_path.iterdir())


def test_a_clean_site_passes_with_status_0(unseen_set):
    done = audit(unseen_set, "--model", DEMO_MODEL, "--palettes", "jet")
    assert (done.returncode, done.stdout.split(":")[0]) == (0, "Passed")
    assert "AUROC" in done.stdout, "folders that are named as the model's classes are its labels"
    assert "jet" in done.stdout
    assert "inferno" not in done.stdout


def test_one_wrong_palette_is_a_finding_and_one_odd_frame_in_forty_is_not(tmp_path, demo_model, unseen):
    np.save(save(tmp_path, unseen[:39]) / "hot.npy", unseen[0].celsius + 40)
    assert audit_site(tmp_path, demo_model, palettes=[]).report.passed
    draw(unseen[0].celsius, "jet").save(tmp_path / "jet.png")
    assert not audit_site(tmp_path, demo_model, palettes=[]).report.passed


def test_one_bad_file_does_not_stop_an_audit(tmp_path, unseen):
    (save(tmp_path, unseen[:4]) / "cut.png").write_bytes(b"\x89PNG\r\n")
    done = audit(tmp_path, "--model", DEMO_MODEL, "--json")
    assert done.returncode == 1
    assert [image["verdict"] for image in json.loads(done.stdout)["images"]] == ["ok"] * 4 + ["unreadable"]


def test_repaired_pictures_are_saved_in_the_sites_layout(tmp_path, demo_model, unseen):
    save(tmp_path / "site/ward", unseen[:2], n1="rainbow")
    audit_site(tmp_path / "site", demo_model, repaired=tmp_path / "mended")
    (saved,) = (tmp_path / "mended").rglob("*.png")
    assert saved == tmp_path / "mended/ward/01.png"
    with Image.open(saved) as picture:
        assert np.abs(np.asarray(picture).astype(int) - render(unseen[1].celsius, "ironbow")).mean() < 0.1
    with pytest.raises(PaletteAuditError, match="not empty"):
        audit_site(tmp_path / "site", demo_model, repaired=tmp_path / "site")


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        (None, "No labels"),
        (["healthy,a", "healthy,b", "healthy,c", "healthy,d"], "do not hold both classes"),
        (["healthy,a", "inflamed,a", "healthy,a", "inflamed,a"], "1 healthy subject and 1 inflamed subject"),
        (["healthy,", "inflamed,", "healthy,", "inflamed,"], "without a subject"),
    ],
)
def test_what_cannot_be_computed_is_null_with_a_reason(tmp_path, demo_model, unseen, rows, reason):
    site, labels = save(tmp_path / "site", [unseen[0]] * 4), rows and tmp_path / "labels.csv"
    if labels:
        labels.write_text("\n".join(["path,label,subject", *(f"{n:02}.npy,{r}" for n, r in enumerate(rows))]))
    found = audit_site(site, demo_model, labels=labels)
    found.write(tmp_path / "out")
    report = strict_json((tmp_path / "out/report.json").read_text())
    assert report["palettes"]["rainbow"]["auroc"] in (None, 0.5)
    assert report["palettes"]["rainbow"]["auroc_drop_ci"] is None
    assert any(reason in note for note in report["notes"])


def test_a_palette_that_goes_with_the_label_gets_a_warning(tmp_path, demo_model, unseen):
    for number, phantom in enumerate(unseen[::2]):
        (tmp_path / phantom.label).mkdir(exist_ok=True)
        palette = "jet" if phantom.label == "inflamed" else "ironbow"
        draw(phantom.celsius, palette).save(tmp_path / phantom.label / f"{number}.png")
    notes = audit_site(tmp_path, demo_model, palettes=[]).report.notes
    assert any("the palette goes with the label" in note for note in notes)


@pytest.mark.parametrize("span", [None, (18, 38)])
def test_frames_that_the_model_was_trained_on_get_a_warning(tmp_path, unseen, span):
    model = edited(
        DEMO_MODEL, tmp_path / "m.onnx", lambda _, ours: ours["recipe"]["scaling"].update(range=span)
    )
    notes = audit_site(save(tmp_path / "site", phantoms(1, SEED) + unseen[:2]), model).report.notes
    assert any("trained on 2 of these images" in note for note in notes)


def test_radiometric_files_are_judged_by_their_temperatures(real_data, demo_model):
    report = audit_site(real_data / "cameras/img_1.jpg", demo_model).report
    assert (report.images[0].source, report.images[0].palette) == ("temperatures", "flir_rainbow")
    assert (report.site.radiometric.images, report.site.radiometric.other_palette) == (1, 1)


def test_bad_input_gets_one_line_and_status_2(tmp_path, unseen):
    site = save(tmp_path / "site", unseen[:2])
    (tmp_path / "empty").mkdir()
    (tmp_path / "labels.csv").write_text("path,label,subject\ngone.npy,healthy,a\n")
    (tmp_path / "cut.onnx").write_bytes(DEMO_MODEL.read_bytes()[:5000])
    edited(DEMO_MODEL, tmp_path / "bare.onnx", lambda properties, _: properties.clear())
    edited(DEMO_MODEL, tmp_path / "newer.onnx", lambda _, ours: ours.update(format=99))
    cases = {
        "nothing to audit": [],
        "missing": ["missing"],
        "no image": ["empty"],
        "gone.npy": [site, "--labels", "labels.csv"],
        "not a whole ONNX model": [site, "--model", "cut.onnx"],
        "export-palette bare.onnx": [site, "--model", "bare.onnx"],
        "Upgrade": [site, "--model", "newer.onnx"],
        "no palette 'nope'": [site, "--palettes", "nope"],
        "LO:HI": [site, "--site-range", "36:20"],
        "is a file": [site, "--out", "labels.csv"],
        "--help": [site, "--colour"],
    }
    for words, arguments in cases.items():
        assert_refused(audit(*arguments, cwd=tmp_path), words)


@pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="CUDA may work here")
def test_cuda_fails_loudly_where_it_does_not_work(unseen_set):
    assert_refused(audit(unseen_set, "--model", DEMO_MODEL, "--device", "cuda"), "CUDA", "--device cpu")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_leaves_no_half_written_file(tmp_path, unseen):
    first = save(tmp_path / "site", unseen[:1], n0="jet") / "00.png"
    for number in range(1, 3000):
        first.with_stem(f"{number:02}").hardlink_to(first)
    arguments = ["site", "--model", DEMO_MODEL, "--out", "out", "--repaired", "mended"]
    with subprocess.Popen(
        [path_of("audit-palette"), *arguments],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        # A shell starts a job in the background with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        while run.poll() is None and not any(tmp_path.glob("mended/*.png")):
            pass
        run.send_signal(signal.SIGINT)
        assert b"Traceback" not in run.communicate()[1]
    assert run.returncode == 130
    assert not (tmp_path / "out").exists()
    assert len({path.read_bytes() for path in (tmp_path / "mended").iterdir() if path.name != OURS}) == 1
