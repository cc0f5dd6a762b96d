"""The manual's examples run, and its links lead somewhere. Pages that start a server have their own tests."""

import re
import subprocess
import sys
import tomllib
from importlib import import_module
from itertools import chain
from pathlib import Path

import pytest
from commands import shell
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
LOCKED_FOR = {"sys_platform": "linux", "platform_machine": "x86_64"}
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
RUN_ELSEWHERE = ("README.md", "serve.md", "tutorial.md", "own-model.md")


def text_of(name):
    return PAGES[name].read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(name), re.DOTALL | re.MULTILINE)


@pytest.fixture
def clone(tmp_path):
    (tmp_path / "models").symlink_to(ROOT / "models")
    return tmp_path


@pytest.mark.parametrize("name", [n for n in PAGES if blocks(n, "sh") and n not in RUN_ELSEWHERE])
def test_the_commands_run(name, clone):
    done = shell("".join(blocks(name, "sh")), clone)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_python_examples_print_what_their_comments_say(clone):
    script = "".join(blocks("api.md", "python"))
    done = subprocess.run([sys.executable, "-c", script], cwd=clone, capture_output=True, text=True)
    assert done.stdout.splitlines() == re.findall(r"^print\(.*  # (.*)", script, re.MULTILINE), done.stderr


def test_the_functions_behind_the_commands_exist():
    names = re.findall(r"`(palette_audit\.[\w.]+)\.(\w+)`", text_of("api.md"))
    assert names
    for module, function in names:
        assert callable(getattr(import_module(module), function))


def test_the_lock_file_pins_every_dependency_at_a_version_that_is_allowed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lock = dict(re.findall(r"^([\w.-]+)==(\S+)", (ROOT / "requirements.lock").read_text(), re.MULTILINE))
    extras = (project["optional-dependencies"][name] for name in ("train", "cluster", "dev"))
    for wanted in map(Requirement, chain(project["dependencies"], *extras)):
        if wanted.name != project["name"] and (not wanted.marker or wanted.marker.evaluate(LOCKED_FOR)):
            assert lock[canonicalize_name(wanted.name)] in wanted.specifier


def test_the_readmes_test_command_is_the_one_of_ci():
    steps = blocks("README.md", "sh")[1].strip().split(" && ")
    assert set(steps) <= set((ROOT / ".ci/run").read_text().splitlines())


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_a_file_and_a_heading(name):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text_of(name)):
        target = PAGES[name].parent / (file or name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}
