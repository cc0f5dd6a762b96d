"""The project as a whole: its layers, its wheel, and what an installed copy does to the machine."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from collections import Counter
from importlib.metadata import distribution
from importlib.util import resolve_name
from pathlib import Path

import pytest
from commands import shell
from packaging.requirements import Requirement

from palette_audit.models.model import DEMO_MODEL
from palette_audit.support.parallel import usable_cores

ROOT = Path(__file__).parents[1]
# For each folder, its parts from the bottom up. A part imports only from the rows below it. "*" stands for
# the folder's own modules.
LAYERS = {
    "": [["support"], ["thermal"], ["models"], ["audit"], ["export"], ["serve"], ["train"], ["cli"], ["*"]],
    "thermal": [["palettes"], ["*"], ["readers"], ["site"], ["repair", "datasets"], ["profile"]],
    "audit": [["statistics"], ["guard"], ["*"], ["site", "gate"]],
    "export": [["graph"], ["calibration"], ["*"], ["adopt"]],
}
FOLDERS = {name for row in LAYERS[""] for name in row} - {"*"}
SOURCES = [ROOT / "__init__.py", *(file for name in sorted(FOLDERS) for file in (ROOT / name).rglob("*.py"))]
MOST_FILES = 13

WATCHED = """
import os, sys
writes = os.O_WRONLY | os.O_RDWR | os.O_CREAT
def watch(event, arguments):
    if event.startswith("socket.") or event == "subprocess.Popen":
        print("reached", event, file=sys.stderr)
    if event == "os.mkdir" or event == "open" and arguments[2] & writes:
        print("wrote", os.path.abspath(arguments[0]), file=sys.stderr)
sys.addaudithook(watch)
from palette_audit.cli.audit import main
main()
"""


def run(*arguments, **options):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


def imported(source, package):
    """The path of each thing that a module of `package` imports, as a list of names."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*module.split("."), alias.name] for alias in node.names)


def breaches(module, source):
    """`module` is a file's path below the package, as a list of names."""
    for root, *target in imported(source, ".".join(["palette_audit", *module[:-1]])):
        for folder, rows in LAYERS.items() if root == "palette_audit" else ():
            above = folder.split(".") if folder else []
            if module[: len(above)] == target[: len(above)] == above:
                row_of = {name: number for number, row in enumerate(rows) for name in row}
                parts = ([*path, "*"][len(above)] for path in (module, target))
                own, other = (name if name in row_of else "*" for name in parts)
                if own != other and row_of[other] >= row_of[own]:
                    yield f"{'.'.join(module)} imports {'.'.join(target)}"


def test_a_folder_imports_only_from_the_rows_below_it():
    modules = {file: list(file.relative_to(ROOT).with_suffix("").parts) for file in SOURCES}
    assert [found for file, module in modules.items() for found in breaches(module, file.read_bytes())] == []


@pytest.mark.parametrize(
    "line",
    [
        "from ...audit.guard import examine",
        "from ..profile import scene",
        "from .. import datasets",
        "import palette_audit.models.model",
        "from palette_audit.thermal.profile.scene import Scene",
        "from palette_audit import guard",
    ],
)
def test_an_import_from_above_is_found_however_it_is_spelled(line):
    assert list(breaches(["thermal", "repair", "clean"], line))


def test_no_folder_of_source_is_crowded():
    counts = Counter(file.parent for file in SOURCES if file.name != "__init__.py")
    assert {folder: count for folder, count in counts.items() if count > MOST_FILES} == {}


def test_the_tests_import_nothing_from_the_benchmarks():
    for file in (ROOT / "tests").rglob("*.py"):
        assert "benchmarks" not in {path[0] for path in imported(file.read_bytes(), "tests")}, file


@pytest.fixture(scope="module")
def tracked():
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return run("git", "ls-files", cwd=ROOT).stdout.splitlines()


@pytest.fixture(scope="module")
def wheel(tmp_path_factory, tracked):
    """Built from a copy of the tracked files, as from a git URL."""
    folder = tmp_path_factory.mktemp("wheel")
    for name in tracked:
        (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / "source" / name)
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, folder / "source")
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_tracked_file_of_the_package(wheel, tracked):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name.partition("/")[2] for name in archive.namelist() if name.startswith("palette_audit/")}
    assert packed == {name for name in tracked if name.split("/")[0] in {*FOLDERS, "__init__.py", "py.typed"}}


@pytest.mark.parametrize("example", ["github-actions.yml", "gitlab-ci.yml"])
def test_the_ci_examples_install_the_wheel(wheel, tmp_path, example):
    (line,) = re.findall(r"pip install .*", (ROOT / "docs/examples" / example).read_text())
    (tmp_path / "vendor").mkdir()
    shutil.copy(wheel, tmp_path / "vendor")
    done = shell(f"{line} --no-index --no-deps --no-compile --target installed", tmp_path)
    assert (tmp_path / "installed/bin/gate-palette").exists(), done.stderr


def installed_for(requirement, seen):
    """The distributions that installing it brings."""
    if requirement in seen:
        return
    seen.add(requirement)
    yield (found := distribution(requirement.name))
    for each in map(Requirement, found.requires or ()):
        if not each.marker or any(each.marker.evaluate({"extra": e}) for e in ("", *requirement.extras)):
            yield from installed_for(each, seen)


def test_the_wheel_runs_the_demo_with_its_plain_dependencies_alone(wheel, tmp_path):
    (packages := tmp_path / "packages").mkdir()
    shutil.unpack_archive(wheel, packages, "zip")
    seen = set()
    wanted = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    for requirement in (each for each in wanted if not each.marker or each.marker.evaluate()):
        for found in installed_for(requirement, seen):
            for top in {file.parts[0] for file in found.files} - {
                "..",
                *(p.name for p in packages.iterdir()),
            }:
                (packages / top).symlink_to(found.locate_file(top))
    assert not (packages / "torch").exists()
    script = (
        "import palette_audit.serve.app, palette_audit.audit.gate, palette_audit.cli.audit as a; a.main()"
    )
    environment = os.environ | {"PYTHONPATH": str(packages)}
    done = run(sys.executable, "-S", "-c", script, "--demo", "--out", "out", cwd=tmp_path, env=environment)
    assert "synthetic" in done.stdout
    assert (tmp_path / "out/report.html").exists()


def test_an_audit_reaches_no_one_and_writes_only_in_its_out_folder(tmp_path, unseen_set):
    home, out = tmp_path / "home", tmp_path / "out"
    home.mkdir()
    environment = {"HOME": str(home), "TMPDIR": str(home), "PYTHONDONTWRITEBYTECODE": "1"}
    arguments = (unseen_set, "--model", DEMO_MODEL, "--out", out)
    events = run(sys.executable, "-c", WATCHED, *arguments, env=environment, cwd=home).stderr.splitlines()
    assert events
    assert [event for event in events if not event.startswith(f"wrote {out}")] == []
    # The hook does not see native code, such as ONNX Runtime's telemetry, which stores an id here.
    assert list(home.iterdir()) == []


@pytest.mark.parametrize(
    ("files", "limited"),
    [
        ({"cpu.max": "50000 100000\n"}, True),
        ({"cpu.max": "max 100000\n"}, False),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, True),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, False),
    ],
)
def test_a_containers_cpu_limit_is_respected(tmp_path, files, limited):
    (tmp_path / "cpu").mkdir()
    unlimited = usable_cores(tmp_path)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == (1 if limited else unlimited)
