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
        predicted, audited = (
            subprocess.run(line, shell=True, check=True, capture_output=True, text=True).stdout
            for line in re.findall(r"^curl .*", text, re.MULTILINE)
        )
    assert "x-palette-mismatch: rainbow" in predicted
    assert json.loads(audited)["by_palette"]


def test_the_alerts_use_metrics_that_exist():
    names = set(re.findall(r"palette_audit_\w+", (DOCS / "examples/alerts.yml").read_text()))
    with serving() as server:
        served = set(re.findall(r"^palette_audit_\w+", server.client.get("/metrics").text, re.MULTILINE))
    assert names and names <= served


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on PATH")
def test_the_alerts_fire_when_a_site_changes_palette(tmp_path):
    def series(job, verdict, palette, values):
        labels = f'job="{job}",verdict="{verdict}",palette="{palette}"'
        return {"series": f"palette_audit_images_total{{{labels}}}", "values": values}

    def firing(minute, alert, *labels):
        samples = [
            {"labels": f'ALERTS{{alertname="{alert}",alertstate="firing",{each}}}', "value": 1}
            for each in labels
        ]
        return {"expr": f'ALERTS{{alertname="{alert}"}}', "eval_time": f"{minute}m", "exp_samples": samples}

    # One image a minute at each site. North's camera is set to Rainbow after three hours.
    case = {
        "interval": "1m",
        "input_series": [
            series("north", "ok", "ironbow", "0+1x180 180+0x60"),
            series("north", "mismatch", "rainbow", "0+0x180 1+1x60"),
            series("south", "ok", "ironbow", "0+1x240"),
        ],
        "promql_expr_test": [
            *(firing(minute, "PaletteChanged") for minute in (30, 62, 63, 170)),
            firing(190, "PaletteChanged", 'job="north",palette="rainbow"'),
            firing(170, "ManyImagesNotOk"),
            firing(210, "ManyImagesNotOk", 'job="north"'),
        ],
    }
    rules = {"rule_files": [str(DOCS / "examples/alerts.yml")], "tests": [case]}
    (tmp_path / "test.yml").write_text(json.dumps(rules))
    done = subprocess.run(
        ["promtool", "test", "rules", tmp_path / "test.yml"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
