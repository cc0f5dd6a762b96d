"""A model of three classes: trained, exported, audited, gated, served and adopted."""

import base64
from dataclasses import replace

import numpy as np
import pytest
import torch
from browser import chromium_page
from cameras import CAMERAS
from commands import assert_refused
from exports import run, trained
from model_files import edited
from playwright.sync_api import expect
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from servers import PATIENCE, npy, serving
from sklearn import metrics
from studies import rows_of, write_rows

import palette_audit as pa
from palette_audit.audit.gate import gate_model
from palette_audit.models.attention import enlarged
from palette_audit.models.checkpoint import Checkpoint
from palette_audit.models.networks import to_onnx
from palette_audit.thermal.phantoms import GRADES, phantoms, write_labelled_set
from palette_audit.train.tables import Study

SIZE = (48, 48)


def graded(subjects, seed, views):
    """With patches that even a network of random weights tells apart."""
    heats = dict(zip(GRADES, (0, 3, 12), strict=True))
    made = phantoms(subjects, seed, views, shape=(60, 80), graded=True)
    return [replace(each, celsius=each.celsius + np.float32(heats[each.label]) * each.patch) for each in made]


TRAINING, UNSEEN = graded(45, seed=3, views=1), graded(15, seed=4, views=2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graded")
    done = run("export", trained(folder, TRAINING, size=SIZE[0], augment=True), "--out", folder)
    assert done.returncode == 0, done.stderr
    write_labelled_set(folder / "unseen", UNSEEN)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return pa.Model.load(folder / "ironbow_test_resnet.onnx")


@pytest.fixture(scope="module")
def network(folder):
    return Checkpoint.load(folder / "run/checkpoints/ironbow_test_resnet.pt").network


def tensors_of(model, made):
    recipe = model.metadata.recipe
    return np.stack([recipe.tensor(recipe.scaling.levels(each.celsius)) for each in made])


def assert_is_scikit_learns(accuracy, labels, probabilities):
    probabilities, truth = np.array(probabilities, dtype=float), np.not_equal(labels, "healthy")
    predictions, scores = np.take(GRADES, probabilities.argmax(axis=1)), probabilities[:, 1:].sum(axis=1)
    called = predictions != "healthy"
    expected = {
        "auroc": metrics.roc_auc_score(truth, scores.clip(max=1)),
        "sensitivity": metrics.recall_score(truth, called),
        "specificity": metrics.recall_score(~truth, ~called),
        "ppv": metrics.precision_score(truth, called),
    }
    assert {name: getattr(accuracy, name) for name in expected} == pytest.approx(expected)
    confusion = [list(row.values()) for row in accuracy.confusion.values()]
    assert confusion == metrics.confusion_matrix(labels, predictions, labels=GRADES).tolist()


@pytest.mark.parametrize("fitting", ["frozen", "fine-tuned"])
def test_a_study_has_scikit_learns_figures(folder, tmp_path, fitting):
    out = folder / "run"
    if fitting == "fine-tuned":
        out = trained(tmp_path, TRAINING[:18], size=32, frozen=False, epochs=2, augment=True, holdout=0.2)
        assert {row["label"] for row in rows_of(out / "holdout.csv")} == set(GRADES)
    study = Study.model_validate_json((out / "study.json").read_bytes())
    rows = [row for row in rows_of(out / "predictions.csv") if row["tested_on"] == "ironbow"]
    probabilities = [[row[f"probability_of_{name}"] for name in GRADES] for row in rows]
    assert (study.classes, study.positives, study.cells[0].threshold) == (GRADES, GRADES[1:], None)
    assert_is_scikit_learns(study.cells[0].accuracy.by_image, [row["label"] for row in rows], probabilities)
    assert "mild or severe against healthy" in (out / "report.html").read_text("utf-8")


def test_the_file_gives_torchs_probabilities_and_pytorch_grad_cams_attention(model, network):
    tensors = tensors_of(model, UNSEEN[:12])
    given, images = model.predict(list(tensors)), network.normalised(torch.tensor(tensors))
    expected = network.core(images).softmax(dim=1).detach().numpy()
    np.testing.assert_allclose([each.probabilities for each in given], expected, atol=1e-4)
    shown = 1 + expected[:, 1:].argmax(axis=1)
    assert set(shown) == {1, 2}
    with GradCAM(network.core, [network.core.layer4]) as cam:
        maps = cam(images, [ClassifierOutputTarget(int(number)) for number in shown])
    np.testing.assert_allclose([enlarged(each.attention, SIZE) for each in given], maps, atol=2e-3)


def test_few_images_of_other_cameras_are_answered_differently(model):
    rng, made = np.random.default_rng(0), UNSEEN[:18:2]
    clean = [each.answer.prediction for each in model.predict(list(tensors_of(model, made)))]
    pairs = [
        (own, pa.guard(camera(each.celsius, rng), model).prediction)
        for each, own in zip(made, clean, strict=True)
        for camera in CAMERAS.values()
    ]
    assert set(clean) == set(GRADES)
    assert np.mean([given is not None for _, given in pairs]) > 0.5
    assert np.mean([given not in (own, None) for own, given in pairs]) <= 0.02


def test_an_audit_has_scikit_learns_figures(folder, model, tmp_path):
    audit = pa.audit_site(folder / "unseen", model, labels=folder / "unseen/labels.csv")
    audit.write(tmp_path)
    report, rows = audit.report, rows_of(tmp_path / "images.csv")
    probabilities = [[float(row[f"probability_of_{name}"]) for name in GRADES] for row in rows]
    labels = [row["label"] for row in rows]
    assert_is_scikit_learns(report.accuracy.by_image, labels, probabilities)
    assert_is_scikit_learns(
        report.accuracy.by_subject, labels[::2], np.reshape(probabilities, (-1, 2, 3)).mean(1)
    )
    recalls = metrics.recall_score(labels, [row["prediction"] for row in rows], average=None)
    found = {check.name: check.value for check in report.checks}
    assert [found["sensitivity for mild"], found["sensitivity for severe"]] == pytest.approx(recalls[1:])
    flips = [each.prediction_by_palette["rainbow"] != each.prediction for each in report.images]
    assert report.palettes["rainbow"].flip_rate == pytest.approx(np.mean(flips))
    assert "The likeliest of healthy, mild, severe" in (tmp_path / "report.html").read_text("utf-8")


def test_the_gate_sees_two_positive_classes_change_places_though_the_auroc_cannot(model, tmp_path):
    swapped = edited(
        model.path, tmp_path / "m.onnx", lambda _, ours: ours.update(classes=["healthy", "severe", "mild"])
    )
    labels = write_labelled_set(tmp_path / "data", UNSEEN[:6:2])

    def own_palette(file):
        report = gate_model(file, tmp_path / "data", labels=labels, baseline=model.path)
        return {each.name: each.status for each in report.checks if each.group in ("own palette", "baseline")}

    sound = own_palette(model.path)
    assert set(sound.values()) == {"passed"}
    assert own_palette(swapped) == sound | {
        "sensitivity for mild": "failed",
        "sensitivity for severe": "failed",
    }


def test_both_protocols_and_the_page_give_every_class(model):
    files = [npy(each.celsius) for each in UNSEEN[4:6]]
    expected = [pa.guard(each.celsius, model).probabilities for each in UNSEEN[4:6]]
    tensor = {
        "name": "file",
        "datatype": "BYTES",
        "shape": [1],
        "data": [base64.b64encode(files[0]).decode()],
    }
    with serving(model.path) as server, chromium_page(width=375) as (page, errors, _):
        result, visit = server.post(files[0]).json(), server.visit(*files).json()
        described = server.client.get("/v2/models/auto").json()
        (output,) = server.client.post(
            "/v2/models/auto/infer", json={"inputs": [tensor], "outputs": [{"name": "probabilities"}]}
        ).json()["outputs"]
        page.goto(server.url)
        page.set_input_files("#file", [{"name": "view.npy", "mimeType": "text/plain", "buffer": files[0]}])
        expect(page.locator("body")).to_contain_text(
            "the likeliest class: healthy 0.", timeout=PATIENCE * 1000
        )
        expect(page.locator("#attention")).to_contain_text("most for severe")
        assert not errors
    assert (result["prediction"], result["threshold"]) == ("severe", None)
    assert result["probabilities"] == pytest.approx(expected[0], abs=1e-6)
    means = {name: np.mean([each[name] for each in expected]) for name in GRADES}
    assert visit["probabilities"] == pytest.approx(means, abs=1e-6)
    assert [described["parameters"][f"class_{number}"] for number in range(3)] == list(GRADES)
    assert described["outputs"][0]["shape"] == [-1, 3]
    assert (output["shape"], output["data"]) == ([1, 3], pytest.approx(list(expected[0].values()), abs=1e-6))


@pytest.mark.parametrize("kind", ["onnx", "pt"])
def test_an_owners_model_is_adopted_and_its_pipeline_found(folder, model, network, tmp_path, kind):
    source, out = tmp_path / f"theirs.{kind}", tmp_path / "ours.onnx"
    tensors = tensors_of(model, TRAINING[:12])
    given = network(torch.tensor(tensors)).softmax(dim=1).detach().numpy()
    paths = [row["path"] for row in rows_of(folder / "data/labels.csv")]
    rows = [
        {"path": path, "probability": each}
        for path, each in zip(paths, given[:, 1:].sum(1).clip(max=1), strict=False)
    ]
    write_rows(tmp_path / "expect.csv", rows)
    options = ["--palette", "ironbow", "--reference", folder / "data", "--expect", tmp_path / "expect.csv"]
    options += ["--resize", "pillow-bilinear", "--fit", "stretch", "--out", out]
    if kind == "pt":
        torch.save(network.core.state_dict(), source)
        options += ["--arch", "test_resnet", "--size", SIZE[0], "--int8", "--max-drift", 0.3]
    else:
        source.write_bytes(to_onnx(network.core, SIZE))
        assert_refused(
            run("export", source, *options, "--classes", "mild,severe,healthy"), "order of --classes"
        )
        assert_refused(
            run("export", source, *options, "--classes", ",".join(GRADES), "--threshold", 0.3), "likeliest"
        )
    done = run("export", source, *options, "--classes", ",".join(GRADES))
    assert done.returncode == 0, done.stderr
    assert "cannot tell mild and severe apart" in " ".join((done.stdout + done.stderr).split())
    adopted = pa.Model.load(out)
    gaps = np.abs([each.probabilities for each in adopted.predict(list(tensors))] - given)
    assert gaps.mean() < 0.1 if adopted.metadata.drift else gaps.max() < 1e-4
