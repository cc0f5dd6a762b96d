"""Every name that the manual shows is public: pinned here, documented, and raising only our errors."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest

import palette_audit as pa

ROOT = Path(__file__).parents[1]

# What a program calls, with its parameters. Taking one away, or moving one, needs a step in the changelog.
CALLED = {
    "audit_site": "paths model labels subject_pattern palettes policy site repaired device executor progress",
    "guard": "source model site",
    "identify": "source site",
    "learn_palette": "sources model site",
    "load_palette": "name_or_file",
    "read": "source units shape",
    "read_frames": "source units shape",
    "render": "source palette range background",
    "repair": "source model site",
    "Audit.write": "out pictures anonymous",
    "Model.load": "path threads device",
    "Site.parse": "palette range units shape",
    "thermal.phantoms.phantoms": "subjects seed views shape",
    "train.study.train": "data out settings labels subject_pattern site",
    "train.study.Settings": "",
    "export.run.export_run": "run out progress int8 max_changed",
    "export.run.Int8": "max_drift",
    "export.adopt.adopt": "source out palette classes reference",
    "export.adopt.calibrate": "source out reference",
    "export.adopt.Description": "channels normalize size layout output",
    "audit.gate.gate_model": "model data labels subject_pattern trained_on baseline policy site device",
    "audit.gate.Policy": "",
    "serve.app.create_app": "service token",
    "serve.app.Service.load": "models site on_mismatch limits device",
    "serve.app.Limits": "upload timeout queue workers",
}
# What a program is given.
RETURNED = {
    *("Audit", "Frame", "Identification", "Model", "Palette", "Result", "Site"),
    *("PaletteAuditError", "UnreadableError"),
    *("audit.gate.GateReport", "serve.app.Service", "train.study.Study"),
}


def found(name):
    first, _, rest = name.partition(".")
    if first in pa.__all__:
        return getattr(getattr(pa, first), rest) if rest else getattr(pa, first)
    return resolve_name(f"palette_audit.{name}")


def parameters(name):
    each = found(name)
    names = getattr(each, "model_fields", None) or inspect.signature(each).parameters
    return [name for name in names if name != "self"]


def test_the_package_exports_the_pinned_names_and_no_others():
    assert set(dir(pa)) == {name for name in (*CALLED, *RETURNED) if "." not in name}


@pytest.mark.parametrize("name", CALLED)
def test_a_name_keeps_its_parameters(name):
    pinned = CALLED[name].split()
    assert parameters(name)[: len(pinned)] == pinned


@pytest.mark.parametrize("name", CALLED)
def test_a_docstring_has_each_argument_and_an_example_that_runs(name, monkeypatch, tmp_path, unseen_set):
    text = inspect.getdoc(found(name))
    documented = re.findall(r"\w+", " ".join(re.findall(r"^    ([\w, ]+): ", text, re.MULTILINE)))
    assert [each for each in parameters(name) if each not in documented] == []
    monkeypatch.chdir(tmp_path)
    for link, target in {"models": ROOT / "models", "held_out": unseen_set, "site": unseen_set}.items():
        Path(link).symlink_to(target)
    names = vars(inspect.getmodule(found(name))) | {"np": np} | {each: getattr(pa, each) for each in dir(pa)}
    example = doctest.DocTestParser().get_doctest(text, names, name, None, None)
    assert example.examples
    assert doctest.DocTestRunner().run(example).failed == 0


def test_the_api_page_lists_each_name():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in (*CALLED, *RETURNED) if not re.search(rf"\b{name.split('.')[-1]}\b", page)] == []


def test_the_manual_shows_no_other_name():
    pages = (path for path in (ROOT / "README.md", *ROOT.glob("docs/*.md")) if path.name != "architecture.md")
    text = "".join(path.read_text(encoding="utf-8") for path in pages)
    shown = set(re.findall(r"\b(?:palette_audit|pa)\.([\w.]*\w)\b(?! import)(?!\.\w)", text))
    for module, names in re.findall(r"^from palette_audit(\S*) import (.*)", text, re.MULTILINE):
        shown |= {f"{module}.{name}".lstrip(".") for name in names.split(", ")}
    modules = {name.rpartition(".")[0] for name in CALLED}
    assert shown - {*CALLED, *RETURNED, *modules} == set()


FRAME = np.linspace(20, 36, 4800).reshape(60, 80)


@pytest.mark.parametrize(
    "call",
    [
        lambda: pa.render(FRAME, "ironbow", range=(36, 20)),
        lambda: pa.render(FRAME, "ironbow", range=(20,)),
        lambda: pa.render(FRAME, "ironbow", range=20),
        lambda: pa.render(FRAME, "ironbow", background="none"),
        lambda: pa.render(FRAME, None),
        lambda: pa.read(7),
        lambda: pa.read(FRAME, units=1),
        lambda: pa.guard(FRAME, "model.onnx"),
        lambda: pa.guard(FRAME, site="ironbow"),
        lambda: pa.repair(FRAME, None),
        lambda: pa.load_palette(3),
        lambda: pa.Site.parse(range=(20, 36)),
        lambda: pa.Site(range=(36, 20)),
        lambda: pa.Site(palette="ironbow"),
        lambda: pa.Model.load(None),
        lambda: pa.Model.load(ROOT / "models/demo.onnx", device="gpu"),
        lambda: pa.audit_site(3),
        lambda: found("thermal.phantoms.phantoms")(2, seed=-1),
        lambda: found("train.study.Settings")(folds=1),
        lambda: found("train.study.train")(None, "run"),
        lambda: found("export.run.export_run")("run", "out", max_changed=2),
        lambda: found("export.adopt.calibrate")(None, "out.onnx", reference="."),
        lambda: found("audit.gate.Policy")(min_auroc=90),
        lambda: found("serve.app.Service.load")([]),
    ],
)
def test_a_wrong_argument_raises_our_error(call):
    with pytest.raises(pa.PaletteAuditError):
        call()


def test_importing_it_leaves_the_hosts_warning_filters_alone():
    script = """
import warnings, cv2, numpy, onnxruntime, PIL.Image, pydantic, scipy.special
before = list(warnings.filters)
import palette_audit as pa
[getattr(pa, name) for name in dir(pa)]
assert warnings.filters == before, warnings.filters
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
