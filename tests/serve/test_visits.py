"""`/subject`, files of several frames, and the metrics of each site."""

import numpy as np
import pytest
from servers import cut_sequence, npy, picture, serving, variant, views, workbook

from palette_audit import guard, render
from palette_audit.models.model import DEMO_MODEL
from palette_audit.serve.http.limits import MAX_IMAGES
from palette_audit.serve.metrics import MAX_SITES


@pytest.fixture(scope="module")
def server():
    with serving() as running:
        yield running


def test_a_visit_gets_the_mean_of_its_files_and_frames(server, demo_model):
    frames = [views("healthy")[0], *views("inflamed")[:3]]
    expected = [guard(frame, demo_model).probability for frame in frames]
    answer = server.visit(npy(frames[0]), npy(frames[1:3]), npy(frames[3]), units="C", attention=True)
    visit = answer.json()
    assert (answer.status_code, visit["prediction"], visit["answered"]) == (200, "inflamed", 4)
    assert visit["probability"] == pytest.approx(np.mean(expected), abs=1e-6)
    assert [image["probability"] for image in visit["images"]] == pytest.approx(expected, abs=1e-6)
    assert [(image["path"][-1], image["frame"]) for image in visit["images"]] == [
        ("0", None), ("1", 0), ("1", 1), ("2", None)
    ]  # fmt: skip
    assert all(image["attention"] for image in visit["images"])
    assert visit["options"] == {"site_palette": None, "site_range": None, "units": "C", "shape": None}


@pytest.mark.parametrize(
    ("sound", "status", "prediction"), [(0, 422, None), (1, 422, None), (3, 200, "healthy")]
)
def test_an_unreadable_file_counts_against_the_visit(server, sound, status, prediction):
    answer = server.visit(*map(npy, views("healthy")[:sound]), picture()[:300])
    visit = answer.json()
    assert (answer.status_code, visit["prediction"], visit["answered"]) == (status, prediction, sound)
    assert (visit["probability"] is None, len(visit["images"])) == (prediction is None, sound + 1)


def test_no_file_of_a_visit_is_passed_over(server):
    file = npy(views("healthy")[0])
    assert server.client.post("/subject", files=[("file", file), ("files", file)]).status_code == 400
    assert server.visit(*[b"1"] * (MAX_IMAGES + 1)).status_code == 413
    request = server.client.build_request("POST", "/subject", files=[("file", file)] * 2)
    kind = {"Content-Type": request.headers["Content-Type"]}
    assert server.client.post("/subject", content=request.read()[:-999], headers=kind).status_code == 400


def test_the_thresholds_of_several_models_are_averaged(tmp_path):
    with serving(DEMO_MODEL, variant(tmp_path / "grey.onnx", "white_hot", threshold=0.1)) as server:
        visit = server.visit(picture("ironbow"), picture("white_hot")).json()
    assert [image["threshold"] for image in visit["images"]] == [0.5, 0.1]
    assert visit["threshold"] == pytest.approx(0.3)
    assert (visit["prediction"] == "inflamed") == (visit["probability"] >= 0.3)


def test_a_later_sheets_finding_shows(server):
    file = workbook(views("healthy")[0], *views("inflamed")[:2])
    answer, visit = server.post(file).json(), server.visit(file).json()
    assert (answer["prediction"], answer["frames"][0]["prediction"]) == ("inflamed", "healthy")
    assert answer["probability"] == answer["combined"]["probability"] == visit["probability"]
    assert answer["frame"] == np.argmax([frame["probability"] for frame in answer["frames"]])


@pytest.mark.parametrize("route", ["/predict", "/audit"])
def test_a_later_frames_damage_sets_the_status(server, route):
    answer = server.post(cut_sequence(*views("healthy")), route)
    result = answer.json()
    assert (answer.status_code, result["verdict"], result["frame"]) == (422, "unreadable", 3)
    assert (result["prediction"], result["combined"]["prediction"]) == (None, "healthy")


def test_a_later_frames_mismatch_sets_the_header(server):
    frames = [render(views("healthy")[0], palette) for palette in ("ironbow", "rainbow")]
    answer = server.post(npy(frames))
    assert (answer.json()["verdict"], answer.headers["X-Palette-Mismatch"]) == ("mismatch", "rainbow")


def test_sites_are_counted_apart_up_to_a_limit():
    with serving() as server:
        server.visit(*map(npy, [views("healthy")[0], *views("inflamed")[:2]]), b"", site="north")
        assert server.metric("palette_audit_images_total", site="north") == 4
        assert server.metric("palette_audit_predictions_total", site="north", prediction="inflamed") == 2
        assert server.metric("palette_audit_probability_bucket", site="north", le="0.5") == 1
        assert server.metric("palette_audit_probability_count", site="north", model="demo") == 3
        assert server.post(b"", site='north"} 1').status_code == 400
        for number in range(MAX_SITES + 4):
            server.post(b"", site=f"site-{number}")
        assert server.metric("palette_audit_images_total", site="other") == 5
        assert server.client.get("/metrics").text.count("palette_audit_probability_count{") == MAX_SITES + 2
