"""The choice of a device. No test has a GPU: one kind has a stand-in driver, the other a stand-in session."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch
from commands import assert_refused, command
from packaging.requirements import Requirement

from palette_audit.models import runtime
from palette_audit.models.model import DEMO_MODEL, Model
from palette_audit.support.errors import PaletteAuditError
from palette_audit.train.fitting.trainer import torch_device

CUDA = "CUDAExecutionProvider"
PROVIDER = Path(runtime.ort.__file__).with_name("capi") / "libonnxruntime_providers_cuda.so"
needs_a_compiler = pytest.mark.skipif(
    not (PROVIDER.exists() and shutil.which("gcc")), reason="it needs gcc and ONNX Runtime's CUDA build"
)


def with_driver(folder, init=0, whole=True):
    """The environment of a machine whose driver is too old for all but `cuInit`, or has nothing else."""
    symbols = subprocess.run(["nm", "-Duj", PROVIDER], capture_output=True, text=True, check=True).stdout
    others = [name for name in symbols.split() if name[:2] == "cu" and name[2].isupper() and whole]
    statuses = dict.fromkeys(others, 35) | {"cuInit": init}
    source = "".join(f"int {name}() {{ return {status}; }}\n" for name, status in statuses.items())
    build = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "libcuda.so.1"]
    subprocess.run(build, input=source, text=True, check=True)
    return os.environ | {"LD_LIBRARY_PATH": str(folder)}


@pytest.fixture
def audit(unseen_set):
    file = next(path for path in sorted(unseen_set.rglob("*.csv")) if path.name != "labels.csv")
    return lambda env, *options: command("audit-palette", file, "--model", DEMO_MODEL, *options, env=env)


@needs_a_compiler
@pytest.mark.parametrize(
    ("driver", "cause"),
    [
        ({}, "(CUDA driver version is insufficient for CUDA runtime version)"),
        ({"whole": False}, "libraries are missing or do not fit"),
        ({"init": 100}, "offers no GPU"),
    ],
)
def test_auto_takes_the_cpu_and_says_why(audit, tmp_path, driver, cause):
    done = audit(with_driver(tmp_path, **driver), "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["model"]["device"] == "cpu"
    (line,) = done.stderr.splitlines()
    assert line.startswith("Running on the CPU, because") and cause in line


@needs_a_compiler
def test_cuda_is_refused_under_an_old_driver_and_the_model_is_not_blamed(audit, tmp_path):
    assert_refused(audit(with_driver(tmp_path), "--device", "cuda"), "driver version", "--device cpu")


@needs_a_compiler
def test_missing_libraries_put_nothing_before_the_json(tmp_path):
    """As in a plain install, which has the runtime and none of NVIDIA's packages beside it."""
    (tmp_path / "onnxruntime").mkdir()
    for part in PROVIDER.parents[1].iterdir():
        (tmp_path / "onnxruntime" / part.name).symlink_to(part)
    env = with_driver(tmp_path) | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    script = "from palette_audit.models.model import *; print(Model.load(DEMO_MODEL).device)"
    noisy = "import onnxruntime; onnxruntime.preload_dlls()"
    ours, bare = (
        subprocess.run([sys.executable, "-c", each], env=env, capture_output=True, text=True)
        for each in (script, noisy)
    )
    if not bare.stdout:
        pytest.skip("this machine has NVIDIA's libraries on its own path")
    assert ours.stdout == "cpu\n"
    assert "libraries are missing" in ours.stderr


@pytest.mark.parametrize(("path", "device", "word"), [(None, "cpu", "no path"), (DEMO_MODEL, "gpu", "auto")])
def test_a_wrong_argument_is_refused(path, device, word):
    with pytest.raises(PaletteAuditError, match=word):
        Model.load(path, device=device)


class StandIn:
    """Says that it is on CUDA, and computes on the CPU."""

    def __init__(self):
        self.batches, self.fault = [], lambda outputs: outputs

    def get_providers(self):
        return [CUDA]

    def run(self, names, feed):
        self.batches.append(len(feed["image"]))
        return self.fault(self.session.run(names, feed))


@pytest.fixture
def gpu(monkeypatch):
    stand_in, real = StandIn(), runtime.ort.InferenceSession

    def opened(model, options, providers, **more):
        if providers[0] == "CPUExecutionProvider":
            return real(model, options, providers, **more)
        stand_in.session, stand_in.options = real(model, options, providers[1:], **more), providers[0][1]
        return stand_in

    monkeypatch.setattr(runtime.ort, "InferenceSession", opened)
    monkeypatch.setattr(runtime.ort, "get_available_providers", lambda: [CUDA])
    monkeypatch.setattr(runtime.ort, "preload_dlls", lambda: None)
    monkeypatch.setattr(runtime, "_driver", lambda: type("Driver", (), {"cuInit": staticmethod(int)}))
    runtime._say_once.cache_clear()
    return stand_in


def test_cuda_that_works_gets_one_size_of_batch_and_no_tf32(gpu, demo_model, caplog):
    model = Model.load(DEMO_MODEL)
    tensors = np.random.default_rng(0).integers(256, size=(5, 3, *model.metadata.recipe.size), dtype=np.uint8)
    assert [each.probability for each in model.predict(tensors)] == [
        e.probability for e in demo_model.predict(tensors)
    ]
    assert (model.device, gpu.batches, gpu.options, caplog.text) == ("cuda", [1] * 6, {"use_tf32": 0}, "")


def no_cudnn(outputs):
    raise RuntimeError("cuda_call.cc:154 CUDNN failure 1001: CUDNN_STATUS_NOT_INITIALIZED ; GPU=0")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (no_cudnn, "(CUDNN_STATUS_NOT_INITIALIZED)"),
        (lambda outputs: [outputs[0] + 0.01], "is not the CPU's"),
        (lambda outputs: [outputs[0] * np.nan], "is not the CPU's"),
    ],
)
def test_a_session_that_opens_must_still_pass_an_inference(gpu, caplog, fault, cause):
    gpu.fault = fault
    assert [Model.load(DEMO_MODEL).device for _ in range(2)] == ["cpu", "cpu"]
    (said,) = caplog.messages
    assert cause in said


def test_two_cudnns_are_named(gpu, caplog, monkeypatch):
    gpu.fault = no_cudnn
    monkeypatch.setattr(runtime, "_is_installed", {"nvidia-cudnn-cu12", "nvidia-cudnn-cu13"}.__contains__)
    assert Model.load(DEMO_MODEL).device == "cpu"
    assert "overwritten each other" in caplog.text


def test_int8_stays_on_the_cpu(gpu, caplog):
    session = runtime.open_session(str(DEMO_MODEL), 1)
    assert runtime.on_device(session, str(DEMO_MODEL), "auto", int8=True) is session
    assert "int8" in caplog.text
    with pytest.raises(PaletteAuditError, match="no int8"):
        runtime.on_device(session, str(DEMO_MODEL), "cuda", int8=True)


@pytest.mark.skipif(not PROVIDER.exists(), reason="it needs ONNX Runtime's CUDA build")
def test_a_runtime_that_has_replaced_ours_is_named(gpu, caplog, monkeypatch):
    monkeypatch.setattr(runtime.ort, "get_available_providers", lambda: ["CPUExecutionProvider"])
    monkeypatch.setattr(runtime.ort, "package_name", "onnxruntime")
    assert Model.load(DEMO_MODEL).device == "cpu"
    assert "onnxruntime has replaced the files of onnxruntime-gpu" in caplog.text


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA is there")
def test_torch_must_pass_a_convolution_too(monkeypatch, caplog):
    def no_kernels(*arguments, **options):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernels)
    assert torch_device("auto").type == "cpu"
    assert "no kernel image" in caplog.text
    with pytest.raises(PaletteAuditError, match="no kernel image"):
        torch_device("cuda")


@pytest.mark.parametrize(
    ("platform", "machine"),
    [("linux", "x86_64"), ("linux", "aarch64"), ("darwin", "arm64"), ("win32", "AMD64"), ("win32", "ARM64")],
)
def test_the_cuda_extra_leaves_each_platform_one_runtime(platform, machine):
    project = tomllib.loads((DEMO_MODEL.parents[1] / "pyproject.toml").read_text())["project"]
    wanted = map(Requirement, project["dependencies"] + project["optional-dependencies"]["cuda"])
    here = {"sys_platform": platform, "platform_machine": machine}
    names = {each.name for each in wanted if not each.marker or each.marker.evaluate(here)}
    assert len(names & {"onnxruntime", "onnxruntime-gpu"}) == 1
