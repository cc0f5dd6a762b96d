"""`/predict` and `/audit`, the choice of model, and the metrics."""

import io
import json

import numpy as np
import pytest
from commands import command
from PIL import Image
from servers import celsius, npy, picture, serving, variant

from palette_audit import PaletteAuditError, Site, audit_site, guard
from palette_audit.models.model import DEMO_MODEL
from palette_audit.serve.http.limits import MAX_IMAGES
from palette_audit.serve.roster import Roster
from palette_audit.thermal.palettes import PAPER_PALETTES
from palette_audit.thermal.palettes.tables import Palette, get_palette
from palette_audit.thermal.phantoms import as_csv
from palette_audit.thermal.recipe import Scaling
from palette_audit.thermal.simulate import Drawing


@pytest.fixture(scope="module")
def server():
    with serving() as running:
        yield running


def noise():
    pixels = np.random.default_rng(0).integers(0, 256, (8, 8, 3), dtype=np.uint8)
    Image.fromarray(pixels).resize((160, 120)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def assert_same(answer, result):
    """Probabilities may differ in their last digits with the number of threads."""
    assert answer.keys() == result.keys()
    for name, value in result.items():
        close = (
            name in ("probability", "probabilities", "probability_as_received", "by_palette")
            and value is not None
        )
        assert answer[name] == (pytest.approx(value, abs=1e-6) if close else value), (result["path"], name)


@pytest.mark.parametrize(
    ("make", "status", "verdict", "header"),
    [
        (lambda: as_csv(celsius()), 200, "ok", None),
        (picture, 200, "ok", None),
        (lambda: picture("rainbow"), 200, "mismatch", "rainbow"),
        (lambda: picture(overlay=True), 200, "mismatch", "ironbow"),
        (noise, 422, "unknown", None),
        (lambda: picture()[:300], 422, "unreadable", None),
        (bytes, 422, "unreadable", None),
    ],
)
def test_predict_gives_the_guards_result(server, demo_model, make, status, verdict, header):
    expected = guard(make(), demo_model).model_dump(mode="json")
    assert expected["verdict"] == verdict
    for answer, name in (
        (server.post(make(), name="fuß 1.dat"), "fuß 1.dat"),
        (server.client.post("/predict", content=make()), "upload"),
        (server.client.post("/predict", content=iter([make()[:99], make()[99:]])), "upload"),
        (server.post(make(), name=None), "upload"),
    ):
        assert (answer.status_code, answer.headers.get("X-Palette-Mismatch")) == (status, header)
        assert_same(answer.json(), expected | {"path": name})
    assert server.post(make(), "/audit").status_code == (422 if verdict == "unreadable" else 200)


def assert_audit_is_the_commands(server, folders):
    files = sorted(file for folder in folders for file in folder.iterdir())
    done = command("audit-palette", *files, "--model", DEMO_MODEL, "--json")
    images = json.loads(done.stdout)["images"]
    for file in files:
        answer = server.post(file.read_bytes(), "/audit", str(file)).json()
        results = [image for image in images if image["path"] == str(file)]
        frames = answer.pop("frames", [answer])
        for frame, result in zip(frames, results, strict=True):
            if result["by_palette"]:
                # The command also re-renders in the palettes that the other files show.
                alone = {*PAPER_PALETTES, result["palette"]}
                for field in ("by_palette", "prediction_by_palette"):
                    result[field] = {name: each for name, each in result[field].items() if name in alone}
            assert_same(frame, result)
    return images


def test_audit_equals_the_command(server, tmp_path):
    files = {"a.png": picture("flir_lava"), "b.jpg": picture(quality=85), "c.csv": as_csv(celsius())}
    for name, content in (files | {"d.npy": npy([celsius(0), celsius(1)]), "e.png": noise()}).items():
        (tmp_path / name).write_bytes(content)
    assert sum(bool(image["by_palette"]) for image in assert_audit_is_the_commands(server, [tmp_path])) == 5


def test_audit_equals_the_command_on_real_files(server, real_data):
    assert assert_audit_is_the_commands(server, [real_data / "cameras", real_data / "exports"])


def test_a_sequence_gets_every_frame_up_to_the_limit(server, demo_model):
    answer = server.post(npy([celsius(n) for n in range(3)]), attention=True).json()
    expected = [guard(celsius(n), demo_model).probability for n in range(3)]
    assert [frame["probability"] for frame in answer["frames"]] == pytest.approx(expected, abs=1e-6)
    assert all(frame["attention"] for frame in answer["frames"])
    refused = server.post(npy([celsius()[::8, ::8]] * (MAX_IMAGES + 1)))
    assert (refused.status_code, "audit-palette" in refused.json()["error"]) == (413, True)


def test_attention_and_pictures_come_on_request(server, demo_model):
    recipe = demo_model.metadata.recipe
    (expected,) = demo_model.predict([recipe.tensor(recipe.scaling.levels(celsius()))])
    answer = server.post(npy(celsius()), "/audit", attention=True, pictures=True).json()
    np.testing.assert_allclose(answer["attention"], expected.attention, atol=1e-5)
    assert [name for name, uri in answer["pictures"].items() if not uri] == ["received_palette"]
    withheld = server.post(noise(), attention=True, pictures=True).json()
    assert "attention" not in withheld
    assert [name for name, uri in withheld["pictures"].items() if uri] == ["received", "model_palette"]


def test_reject_withholds_all_that_came_from_a_mismatch(tmp_path, demo_model):
    with serving(on_mismatch="reject") as server:
        answer = server.post(picture("rainbow"), attention=True, pictures=True)
        result = answer.json()
        assert (answer.status_code, answer.headers["X-Palette-Mismatch"]) == (422, "rainbow")
        assert (result["verdict"], result["probability"], result["prediction"]) == ("mismatch", None, None)
        assert "attention" not in result and not result["pictures"]["attention"]
        assert "in rainbow, not the model's ironbow" in result["warning"]
        assert "was repaired" not in result["warning"]
        assert server.post(picture()).status_code == 200
        assert server.metric("palette_audit_predictions_total") == 1

        (file := tmp_path / "a.png").write_bytes(picture("rainbow"))
        (audited,) = audit_site(file, demo_model).report.images
        assert_same(
            server.post(picture("rainbow"), "/audit", str(file)).json(), audited.model_dump(mode="json")
        )


def test_a_request_overrides_the_servers_site_options():
    own = Palette.from_colours("clinic", [(0, 40, 40), (0, 150, 60), (250, 120, 250), (255, 235, 235)])
    drawn = Drawing(own).encoded(Scaling().levels(celsius()), False)
    with serving(site=Site(own, units=Site.parse(units="F").units)) as server:
        mean = pytest.approx(celsius().mean(), abs=0.01)
        assert server.post(as_csv(celsius() * 1.8 + 32)).json()["celsius"]["mean"] == mean
        assert server.post(as_csv(celsius()), units="C").json()["celsius"]["mean"] == mean
        assert server.post(as_csv(celsius()), units="").json()["celsius"]["mean"] == mean
        assert server.post(drawn).json()["palette"] == "clinic"
        assert server.post(drawn, site_palette="clinic").json()["palette"] == "clinic"
        assert server.post(drawn, site_palette="").json()["palette"] is None
        assert server.post(picture("gnuplot"), site_palette="gnuplot").json()["palette"] == "gnuplot"
        assert server.post(picture(), site_range="200:900").json()["reasons"] == ["temperature"]
        # Only the operator's palettes get a label of their own.
        assert server.metric("palette_audit_images_total", palette="clinic") == 2
        assert server.metric("palette_audit_images_total", palette="other") == 1
        assert '"gnuplot"' not in server.client.get("/metrics").text


def test_a_query_never_names_a_file(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("table.csv", get_palette("rainbow").colours, "%d", ",")
    assert Site.parse("table.csv").palette.name == "rainbow"
    there, absent = (server.post(picture(), site_palette=name) for name in ("table.csv", "other.csv"))
    assert there.status_code == 400
    assert there.text.replace("table", "other") == absent.text


@pytest.mark.parametrize(
    ("sent", "status", "words"),
    [
        ({"params": {"site_range": "9:1"}}, 400, "not a range"),
        ({"params": {"units": "X"}}, 400, "not a unit"),
        ({"params": {"site-palette": "jet"}}, 400, "site-palette"),
        ({"params": {"site_palette": "jet" + "_r" * 2000}}, 400, "site_palette"),
        ({"params": {"attention": "perhaps"}}, 400, "attention"),
        ({"params": {"model": "absent"}}, 404, "demo"),
        ({"files": {"image": b"1"}}, 400, "field `file`"),
        ({"files": [("file", b"1"), ("file", b"2")]}, 400, "one file"),
        ({"files": [("other", b"1")] * 40}, 400, "parts"),
        ({"files": {"file": b"1"}, "data": {"units": "F"}}, 400, "in the query"),
        ({"headers": {"Content-Type": "multipart/form-data"}, "content": b"1"}, 400, "malformed"),
        ({"headers": {"Content-Encoding": "gzip"}, "content": b"1"}, 415, "compressed"),
    ],
)
def test_a_bad_request_gets_one_line(server, sent, status, words):
    answer = server.client.post("/predict", **sent)
    assert answer.status_code == status
    assert words in answer.json()["error"]


def test_a_form_without_its_end_is_not_read(server):
    request = server.client.build_request("POST", "/predict", files={"file": as_csv(celsius())})
    cut = request.read()[: request.read().index(b"\n", 90_000) + 1]
    answer = server.client.post(
        "/predict", content=cut, headers={"Content-Type": request.headers["Content-Type"]}
    )
    assert answer.status_code == 400


def test_the_server_picks_the_model_of_the_pictures_palette(tmp_path):
    models = [
        DEMO_MODEL,
        variant(tmp_path / "mixed.onnx", accepted_palettes=PAPER_PALETTES),
        variant(tmp_path / "grey ü.onnx", "white_hot"),
        variant(tmp_path / "lava.onnx", "flir_lava"),
    ]
    with serving(*models) as server:

        def answered(content, **query):
            answer = server.post(content, **query)
            return answer.headers["X-Model"], answer.json()["verdict"]

        assert answered(picture("ironbow")) == ("demo", "ok")
        assert answered(picture("white_hot")) == ("grey%20%C3%BC", "ok")
        assert answered(picture("flir_lava")) == ("lava", "ok")
        assert answered(picture("rainbow")) == ("mixed", "ok")
        assert answered(picture("black_hot")) == ("demo", "mismatch")
        assert answered(picture("flir_rainbow_hc")) == ("demo", "mismatch")
        assert answered(as_csv(celsius())) == ("demo", "ok")
        assert answered(noise()) == ("demo", "unknown")
        assert answered(picture("white_hot"), model="lava") == ("lava", "mismatch")


@pytest.mark.parametrize("change", [{"classes": ("no", "yes"), "positive": "yes"}, {"positive": "healthy"}])
def test_it_never_picks_among_different_classes(tmp_path, change):
    with serving(DEMO_MODEL, variant(tmp_path / "other.onnx", "white_hot", **change)) as server:
        refused = server.post(picture())
        assert (refused.status_code, "demo, other" in refused.json()["error"]) == (400, True)
        assert server.client.get("/v2/models/auto/ready").status_code == 400
        assert server.post(picture(), model="other").json()["verdict"] == "mismatch"


def test_two_models_cannot_share_a_name(tmp_path):
    with pytest.raises(PaletteAuditError, match="demo is taken"):
        Roster.load([DEMO_MODEL, variant(tmp_path / "demo.onnx")], 1)


def test_metrics_count_verdicts_reasons_and_routes(server):
    series = [
        ("palette_audit_images_total", {"verdict": "mismatch", "palette": "inferno"}),
        ("palette_audit_reasons_total", {"reason": "palette"}),
        ("palette_audit_requests_total", {"route": "/predict", "status": "200"}),
        ("palette_audit_requests_total", {"route": "/v2/models/{name}", "status": "404"}),
        ("palette_audit_requests_total", {"route": "other", "status": "404"}),
    ]
    before = [server.metric(name, **labels) for name, labels in series]
    server.post(picture("inferno"), name="patient-7")
    server.client.get("/v2/models/patient-7")
    server.client.get("/patient-7")
    assert [server.metric(name, **labels) - 1 for name, labels in series] == before
    assert "patient" not in server.client.get("/metrics").text
