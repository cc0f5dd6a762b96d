"""The examples of docs/serve.md against a real server, and the example alerts against Prometheus."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from servers import serving

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on PATH")
def test_the_clients_work_as_shown(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    text = (DOCS / "serve.md").read_text(encoding="utf-8")
    with serving() as server:
        text = text.replace("127.0.0.1:8000", server.url.removeprefix("http://"))
        draw, *clients = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
        exec(draw, {})
        assert len(clients) == 2
        for example in clients:
            exec(example, {})
            assert re.search(r"mismatch.*It is in rainbow", capsys.readouterr().out, re.DOTALL)
        predicted, audited, visit = (
            subprocess.run(line, shell=True, check=True, capture_output=True, text=True).stdout
            for line in re.findall(r"^curl .*", text, re.MULTILINE)
        )
    assert "x-palette-mismatch: rainbow" in predicted
    assert json.loads(audited)["by_palette"]
    assert json.loads(visit)["answered"] == 2


def test_the_alerts_use_metrics_that_exist():
    names = set(re.findall(r"palette_audit_\w+", (DOCS / "examples/alerts.yml").read_text()))
    with serving() as server:
        served = set(re.findall(r"^palette_audit_\w+", server.client.get("/metrics").text, re.MULTILINE))
    assert names and names <= served


def series(name, values, site, **labels):
    text = ",".join(f'{key}="{value}"' for key, value in {"job": "clinic", "site": site, **labels}.items())
    return {"series": f"palette_audit_{name}_total{{{text}}}", "values": values}


def firing(time, alert, *labels):
    start = f'ALERTS{{alertname="{alert}"'
    samples = [
        {"labels": f'{start},alertstate="firing",job="clinic",{each}}}', "value": 1} for each in labels
    ]
    return {"expr": start + "}", "eval_time": time, "exp_samples": samples}


@pytest.fixture
def check_alerts(tmp_path):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not on PATH")

    def check(interval, inputs, expected):
        case = {"interval": interval, "input_series": inputs, "promql_expr_test": expected}
        rules = {"rule_files": [str(DOCS / "examples/alerts.yml")], "evaluation_interval": interval}
        (file := tmp_path / "test.yml").write_text(json.dumps(rules | {"tests": [case]}))
        done = subprocess.run(["promtool", "test", "rules", file], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return check


def test_the_alerts_fire_when_a_site_changes_palette(check_alerts):
    """One image a minute at each site. North's camera is set to Rainbow after three hours."""
    inputs = [
        series("images", "0+1x180 180+0x60", "north", verdict="ok", palette="ironbow"),
        series("images", "0+0x180 1+1x60", "north", verdict="mismatch", palette="rainbow"),
        series("images", "0+1x240", "south", verdict="ok", palette="ironbow"),
    ]
    expected = [
        *(firing(f"{minute}m", "PaletteChanged") for minute in (30, 62, 63, 170)),
        firing("190m", "PaletteChanged", 'site="north",palette="rainbow"'),
        firing("170m", "ManyImagesNotOk"),
        firing("210m", "ManyImagesNotOk", 'site="north"'),
    ]
    check_alerts("1m", inputs, expected)


def test_the_alerts_fire_on_a_site_that_turns_noisy(check_alerts):
    """Four images an hour at each site. North turns noisy after three days, and west always was."""
    inputs = [
        series("images", "0+4x72 288+0x24", "north", verdict="ok", palette="none"),
        series("images", "0+0x72 4+4x24", "north", verdict="mismatch", palette="none"),
        series("reasons", "0+0x72 4+4x24", "north", reason="noise"),
        series("images", "0+4x96", "south", verdict="ok", palette="none"),
        series("reasons", "0+0x72 2+0x24", "south", reason="noise"),
        series("images", "0+4x96", "west", verdict="mismatch", palette="none"),
        series("reasons", "0+4x96", "west", reason="noise"),
    ]
    expected = [
        *(firing(f"{hour}h", "CameraChanged") for hour in (10, 26, 40, 72)),
        firing("80h", "CameraChanged", 'site="north",reason="noise"'),
    ]
    check_alerts("1h", inputs, expected)


def test_the_alerts_fire_on_a_site_whose_share_of_positives_changes(check_alerts):
    """A fifth is positive. After three days it is three fifths at north, and a quarter at south."""

    def predictions(site, positive, negative):
        for name, before, after in (("inflamed", 1, positive), ("healthy", 4, negative)):
            values = f"0+{before}x71 {72 * before}+{after}x24"
            yield series("predictions", values, site, model="demo", prediction=name)

    expected = [
        *(firing(f"{hour}h", "PredictionsShifted") for hour in (10, 26, 50, 72)),
        firing("96h", "PredictionsShifted", 'site="north",prediction="inflamed"'),
    ]
    check_alerts("1h", [*predictions("north", 3, 2), *predictions("south", 1.25, 3.75)], expected)
