"""ONNX Runtime sessions: without telemetry, and on CUDA only where a real inference has shown that it works.

Every caller runs one image at a time. That keeps a CPU's work in its cache, and CUDA plans each convolution
again whenever the size of a batch changes.
"""

import ctypes
import io
import logging
import os
import re
import sys
from contextlib import redirect_stdout
from functools import cache
from typing import Any, Literal, cast, get_args

import numpy as np
from numpy.typing import NDArray

from ..support.errors import PaletteAuditError, brief

# ONNX Runtime reads this as it is imported, and otherwise stores a device id and tries to upload it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime as ort

ort.disable_telemetry_events()
ort.set_default_logger_severity(4)  # Its errors reach us as exceptions; it need not print them too.

Device = Literal["auto", "cpu", "cuda"]

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_WITHOUT_TF32 = {"use_tf32": 0}
"""TF32 would move probabilities by more than the export's check allows."""
_TOLERANCE = 1e-3
"""How far CUDA's first output may lie from the CPU's, as a share of its largest value."""
_CAUSE = re.compile(r"CU\w+ failure \d+: ([^;\n]+)")
"""The few words that matter in an error that starts with several hundred characters of C++."""

_log = logging.getLogger(__name__)


class _NoCudaError(Exception):
    """Why a model does not run on CUDA here, as a clause, and then the remedy."""


def as_device(given: object) -> Device:
    if given not in get_args(Device):
        raise PaletteAuditError(f"device cannot be {given!r:.60}. Give one of {', '.join(get_args(Device))}.")
    return cast(Device, given)


def open_session(model: bytes | str, threads: int) -> Any:
    """A session on the CPU, which many threads may run at once. `threads` is how many each run may use."""
    return _session(model, threads, [_CPU])


def on_device(session: Any, model: bytes | str, device: Device, int8: bool = False) -> Any:
    """The session to use: one on CUDA that answers as `session` does on the CPU, or else `session` itself."""
    if as_device(device) == "cpu" or (device == "auto" and not _driver()):
        return session
    try:
        if int8:
            raise _NoCudaError("CUDA has no int8 convolutions. Give it the fp32 model")
        _check_installation()
        return _proven_on_cuda(session, model)
    except _NoCudaError as error:
        fall_back(device, str(error))
        return session


def fall_back(device: Device, reason: str) -> None:
    """Say once why `auto` takes the CPU. Whoever asked for `cuda` gets an error instead."""
    if device == "cuda":
        raise PaletteAuditError(f"CUDA cannot be used, because {reason}, or give --device cpu.")
    _say_once(f"Running on the CPU, because {reason}, or give --device cpu.")


def device_of(session: Any) -> Literal["cpu", "cuda"]:
    return "cuda" if _CUDA in session.get_providers() else "cpu"


def _session(model: bytes | str, threads: int, providers: list[Any]) -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Waiting threads would otherwise spin, and take the cores from those that read files.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return ort.InferenceSession(model, options, providers, enable_fallback=False)


def _driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None


def _check_installation() -> None:
    if _CUDA not in ort.get_available_providers():
        if _is_installed("onnxruntime-gpu"):
            raise _NoCudaError(
                f"the package {ort.package_name} has replaced the files of onnxruntime-gpu. "
                "Uninstall both and install onnxruntime-gpu alone"
            )
        raise _NoCudaError("this ONNX Runtime was built without CUDA. Install a build that has it")
    if not (driver := _driver()):
        raise _NoCudaError("there is no NVIDIA driver. Install one")
    if status := driver.cuInit(0):
        raise _NoCudaError(f"the NVIDIA driver offers no GPU (error {status}). Check it with nvidia-smi")


def _proven_on_cuda(on_cpu: Any, model: bytes | str) -> Any:
    """Without cuDNN a session still opens, and only its first convolution fails."""
    _load_libraries()
    feed = _test_image(on_cpu)
    try:
        session = _session(model, 1, [(_CUDA, _WITHOUT_TF32), _CPU])
        if device_of(session) != "cuda":  # ONNX Runtime takes the CPU without a word.
            raise RuntimeError("its libraries are missing or do not fit the driver")
        given = session.run(None, feed)[0]
    except Exception as error:  # ONNX Runtime's errors share no base class.
        cause = found[1].strip() if (found := _CAUSE.search(str(error))) else brief(error)
        raise _NoCudaError(f"CUDA failed its test ({cause}). {_remedy()}") from error
    expected = on_cpu.run(None, feed)[0]
    if not np.abs(given - expected).max() <= _TOLERANCE * np.abs(expected).max():
        raise _NoCudaError(f"CUDA's answer to a test image is not the CPU's. {_remedy()}")
    return session


def _test_image(session: Any) -> dict[str, NDArray]:
    (image,) = session.get_inputs()
    pixels = np.random.default_rng(0).integers(256, size=(1, *image.shape[1:]))
    return {image.name: pixels.astype(np.uint8 if image.type == "tensor(uint8)" else np.float32)}


def _remedy() -> str:
    if _is_installed("nvidia-cudnn-cu12") and _is_installed("nvidia-cudnn-cu13"):
        return (
            "The packages nvidia-cudnn-cu12 and nvidia-cudnn-cu13 have overwritten each other. "
            "Install torch and ONNX Runtime for the same CUDA in a new environment"
        )
    return f"Install the cuda extra and a driver for CUDA {getattr(ort, 'cuda_version', '')}".strip()


def _is_installed(package: str) -> bool:
    from importlib import metadata

    return any(True for _ in metadata.distributions(name=package))


@cache
def _load_libraries() -> None:
    """ONNX Runtime prints what it misses to standard output, which may be someone's JSON."""
    with redirect_stdout(io.StringIO()):
        ort.preload_dlls()


@cache
def _say_once(text: str) -> None:
    _log.warning(text)
