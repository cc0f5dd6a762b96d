"""The tutorials' commands run, against a real server, and answer as their pages say."""

import csv
import json
import re
import shlex
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from commands import shell
from servers import serving_command

DOCS = Path(__file__).parents[1] / "docs"
pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on PATH")


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Gives a page's text, all that its commands printed, and the server's answers."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "docs").symlink_to(DOCS)

    def run(page):
        text, printed, answers, url = (DOCS / page).read_text(encoding="utf-8"), "", [], None
        with ExitStack() as stack:
            for block in re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
                program, *arguments = shlex.split(block)
                if program == "serve-palette":
                    url = stack.enter_context(serving_command(*arguments)).url
                    continue
                done = shell(block.replace("http://127.0.0.1:8000", str(url)), tmp_path)
                assert done.returncode == 0, done.stdout + done.stderr
                printed += done.stdout + done.stderr
                if url:
                    answers += json.loads("[" + done.stdout.replace("}{", "},{") + "]")
        return text, printed, answers

    return run


def test_from_data_to_a_served_model(follow):
    text, printed, (matrix, rainbow, wall) = follow("tutorial.md")
    assert re.findall(r"```text\n(path,.*?)```", text, re.DOTALL)[0] in printed
    assert "the same 20 images" in printed
    assert [each["verdict"] for each in (matrix, rainbow, wall)] == ["ok", "mismatch", "unknown"]
    assert rainbow["prediction"] == matrix["prediction"] and rainbow["warning"]
    assert (wall["prediction"], "scene" in wall["reasons"]) == (None, True)


def test_bringing_ones_own_model(follow):
    text, printed, (own, site) = follow("own-model.md")
    for words in (re.findall(r"^Found .*", text, re.MULTILINE)[0], "Not ready", "as received", "status 1"):
        assert words in printed
    with Path("predictions.csv").open() as file:
        expected = {row["path"]: float(row["probability"]) for row in csv.DictReader(file)}
    assert (own["verdict"], site["verdict"], site["palette"]) == ("ok", "mismatch", "rainbow")
    assert own["probability"] == pytest.approx(expected["inflamed/P1-001.png"], abs=1e-4)
