"""What commit 36f6643 wrote still opens, and what its manual showed still runs.

That commit wrote everything in `format_1/`, from generated phantoms, and `manual.json` holds its manual's
examples and its commands' options. None of it is ever written again. A test here may change only with an
upgrade step in CHANGELOG.md.
"""

import json
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from commands import command, shell
from servers import serving

import palette_audit as pa
from palette_audit.audit.gate import GateReport
from palette_audit.audit.site.schema import Report
from palette_audit.export.run import export_run
from palette_audit.thermal.profile.scene import Scene
from palette_audit.thermal.recipe import Scaling
from palette_audit.train.tables import Study

STORED = Path(__file__).with_name("format_1")
MODEL = STORED / "model.onnx"


def stored(name):
    return json.loads((STORED / name).read_text(encoding="utf-8"))


MANUAL = stored("manual.json")


def assert_holds(new, old, place="the file"):
    """Every value of `old` is in `new`, which may have more keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value, f"{place}.{key}")
    elif isinstance(old, list):
        for number, pair in enumerate(zip(new, old, strict=True)):
            assert_holds(*pair, f"{place}[{number}]")
    else:
        assert new == old, place


@pytest.mark.parametrize(
    ("name", "schema"),
    [("audit/report.json", Report), ("gate/gate.json", GateReport), ("run/study.json", Study)],
)
def test_a_report_opens_whole(name, schema):
    opened = schema.model_validate_json((STORED / name).read_bytes())
    assert_holds(json.loads(opened.model_dump_json()), stored(name))


def test_the_model_answers_as_it_did(monkeypatch):
    monkeypatch.chdir(STORED)
    before = stored("audit/report.json")["images"]
    for old, new in zip(before, pa.audit_site("site", MODEL).report.images, strict=True):
        assert (new.verdict, new.reasons, new.prediction) == (
            old["verdict"],
            old["reasons"],
            old["prediction"],
        )
        assert new.by_palette == pytest.approx(old["by_palette"], abs=1e-3)


@pytest.mark.usefixtures("short_calibration")
def test_the_run_exports_to_a_model_that_predicts(tmp_path):
    (path,) = export_run(STORED / "run", tmp_path)
    model = pa.Model.load(path)
    assert model.metadata.cross_validation.auroc == stored("run/study.json")["cells"][0]["auroc"]
    with np.load(STORED / "run/frames.npz") as frames:
        picture = model.metadata.recipe.palette.colours[frames["arr_0"]]
    assert pa.guard(picture, model).probability is not None
    assert model.metadata.profile.greyed.means


@pytest.mark.parametrize("kind", ["whole", "masked"])
def test_a_scene_has_the_features_that_stored_profiles_were_fitted_to(kind):
    celsius = np.load(STORED / "site/00.npy").astype(np.float32)
    masked = Scene.of(np.where(celsius > 28, celsius, np.nan), Scaling(background=0))
    scene = masked if kind == "masked" else Scene.of(celsius, Scaling())
    for name, expected in stored("scene_features.json")[kind].items():
        found = scene.extremes() if name == "extremes" else getattr(scene, name)
        assert found == pytest.approx(expected, abs=1e-4), name


@pytest.fixture
def clone(tmp_path):
    (tmp_path / "models").mkdir()
    shutil.copy(MODEL, tmp_path / "models/demo.onnx")
    return tmp_path


@pytest.mark.parametrize("page", ["audit", "gate", "model-file", "train"])
def test_the_manuals_commands_run(page, clone):
    done = shell("".join(MANUAL["examples"][page]["sh"]), clone)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_manuals_python_prints_what_it_did(clone):
    script = "".join(MANUAL["examples"]["api"]["python"])
    done = subprocess.run([sys.executable, "-c", script], cwd=clone, capture_output=True, text=True)
    assert done.stdout.splitlines() == re.findall(r"^print\(.*  # (.*)", script, re.MULTILINE), done.stderr


def test_the_manuals_clients_get_their_answers(clone, monkeypatch, capsys):
    monkeypatch.chdir(clone)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(clone / "models/demo.onnx") as server:
        for example in MANUAL["examples"]["serve"]["python"]:
            exec(example.replace("127.0.0.1:8000", server.url.removeprefix("http://")), {})
    assert capsys.readouterr().out.count("It is in rainbow") == 2


@pytest.mark.parametrize("name", MANUAL["options"])
def test_a_command_keeps_its_options(name):
    assert set(MANUAL["options"][name]) <= set(
        re.findall(r"--[\w-]+", command(f"{name}-palette", "--help").stdout)
    )


@pytest.mark.parametrize(
    "name",
    [
        "thermal.phantoms.phantoms",
        "train.study.train",
        "export.run.export_run",
        "export.adopt.adopt",
        "audit.gate.gate_model",
        "serve.app.create_app",
    ],
)
def test_the_manuals_imports_work(name):
    module, _, function = name.rpartition(".")
    assert callable(getattr(import_module(f"palette_audit.{module}"), function))
