"""Kinds of file that users of other tools have reported, through the API, the command and the server."""

import json
import shutil

import numpy as np
import pytest
from commands import command
from other_files import saved, thermogram, written
from servers import celsius, serving

import palette_audit as pa
from palette_audit.models.model import DEMO_MODEL
from palette_audit.thermal.datasets.sets import site_set

# Each with the largest error in °C that its way of storing allows.
AS_TRUTH = {
    "thermogram.dcm": 0.001,
    "matrix.npz": 0,
    "matrix.mat": 0,
    "unit_in_cells_gbk.csv": 0.051,
    "fahrenheit_gbk.csv": 0.03,
    "fahrenheit_as_a_word.csv": 0.03,
    "tenths_of_celsius.tiff": 0.051,
    "three_equal_channels.tiff": 0.001,
    "telemetry_rows.tiff": 0.001,
    "nodata_uint16.tiff": 0.001,
}
OTHERS = ("channels_first.npy", "blank_second_frame.npy", "frame_a_line.csv", "flir_reflected_298C.jpg")


def units_of(name):
    return "0.1C" if name == "tenths_of_celsius.tiff" else None


@pytest.fixture(scope="module")
def server():
    with serving() as running:
        yield running


@pytest.mark.parametrize("name", AS_TRUTH)
def test_each_pixel_is_right(real_data, name):
    found = pa.read(real_data / "faults" / name, units_of(name)).celsius
    assert np.isnan(found).sum() == (16 if name == "nodata_uint16.tiff" else 0)
    assert np.nanmax(np.abs(found - np.load(real_data / "faults/truth.npy"))) <= AS_TRUTH[name]


def by_api(files, server, demo_model, tmp_path):
    def results(file):
        try:
            frames = list(pa.read_frames(file, units_of(file.name), "24x32"))
        except pa.UnreadableError:
            frames = [file]
        return [pa.guard(frame, demo_model).model_dump(mode="json") for frame in frames]

    return {file.name: results(file) for file in files}


def by_server(files, server, demo_model, tmp_path):
    answers = {
        file.name: server.post(file.read_bytes(), shape="24x32", units=units_of(file.name) or "").json()
        for file in files
    }
    return {name: answer.get("frames", [answer]) for name, answer in answers.items()}


def by_command(files, server, demo_model, tmp_path):
    found = {}
    for units in (None, "0.1C"):
        (folder := tmp_path / str(units)).mkdir()
        for file in (file for file in files if units_of(file.name) == units):
            shutil.copy(file, folder)
        options = ("--shape", "24x32", "--out", out := tmp_path / f"out {units}", "--units", units or "")
        done = command("audit-palette", folder, "--model", DEMO_MODEL, "--palettes", "ironbow", *options)
        assert done.stderr == ""
        for image in json.loads((out / "report.json").read_text(encoding="utf-8"))["images"]:
            found.setdefault(image["path"].removeprefix(str(folder))[1:], []).append(image)
    return found


@pytest.mark.parametrize("ask", [by_api, by_server, by_command])
def test_each_file_gets_its_right_answer(real_data, ask, server, demo_model, tmp_path):
    found = ask([real_data / "faults" / name for name in (*AS_TRUTH, *OTHERS)], server, demo_model, tmp_path)
    truth = pa.guard(real_data / "faults/truth.npy").celsius.model_dump()
    for name in AS_TRUTH:
        (result,) = found[name]
        assert result["shape"] == [120, 160], name
        assert result["celsius"] == pytest.approx(truth, abs=0.06), name
    assert [each["palette"] for each in found["channels_first.npy"]] == ["ironbow"]
    assert [each["verdict"] == "unreadable" for each in found["blank_second_frame.npy"]] == [
        False,
        True,
        False,
        False,
    ]
    assert [each["shape"] for each in found["frame_a_line.csv"]] == [[24, 32]] * 100
    (flir,) = found["flir_reflected_298C.jpg"]
    assert flir["probability"] is None
    assert "reflected temperature is set to 298 °C" in flir["warning"]


def test_the_real_log_asks_for_its_shape(real_data, demo_model):
    result = pa.guard(real_data / "faults/frame_a_line.csv", demo_model)
    assert (result.verdict, result.probability) == ("unreadable", None)
    assert "--shape 24x32" in result.warning


def test_the_server_answers_for_the_frames_after_a_bad_one(server):
    answer = server.post(written(np.save, np.stack([celsius() * 0, celsius()])), pictures=True)
    assert (answer.status_code, answer.json()["frame"]) == (422, 0)
    assert [frame["verdict"] for frame in answer.json()["frames"]] == ["unreadable", "ok"]


def test_the_shape_is_a_parameter_of_the_open_inference_protocol(server):
    line = celsius().ravel().tolist()
    tensor = {"name": "temperatures", "datatype": "FP32", "shape": [1, 1, len(line)], "data": line}

    def infer(shape):
        body = {"inputs": [tensor], "outputs": [{"name": "probability"}], "parameters": {"shape": shape}}
        return server.client.post("/v2/models/demo/infer", json=body)

    expected = server.post(written(np.save, celsius())).json()["probability"]
    assert infer("{}x{}".format(*celsius().shape)).json()["outputs"][0]["data"] == pytest.approx(
        [expected], abs=1e-4
    )
    assert infer("24 by 32").status_code == 400


def test_an_audit_finds_dicom_files_with_no_suffix_and_their_subjects(tmp_path, unseen, demo_model):
    for number, phantom in enumerate(unseen[:4]):
        (tmp_path / f"IM{number}").write_bytes(
            saved(thermogram(phantom.celsius, PatientID=f"P{number // 2}"))
        )
    report = pa.audit_site(tmp_path, demo_model, palettes=[]).report
    expected = [pa.guard(phantom.celsius, demo_model).probability for phantom in unseen[:4]]
    assert [image.probability for image in report.images] == pytest.approx(expected, abs=0.02)
    assert [entry.subject for entry in site_set([tmp_path], None, None, ())[0]] == ["P0", "P0", "P1", "P1"]


def test_an_audits_report_is_written_past_a_bad_frame(tmp_path, unseen, demo_model):
    warm = unseen[0].celsius
    np.save(tmp_path / "log.npy", np.stack([warm, warm * 0, warm + 30]).reshape(3, -1))
    audit = pa.audit_site(tmp_path, demo_model, site=pa.Site.parse(shape="{}x{}".format(*warm.shape)))
    audit.write(tmp_path / "out")
    assert [image.verdict for image in audit.report.images] == ["ok", "unreadable", "unknown"]
    assert "data:image" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
