"""ONNX Runtime sessions: without telemetry, and on CUDA only where it really works."""

import ctypes
import os
import sys
from typing import Any, Literal

from ..support.errors import PaletteAuditError

# ONNX Runtime reads this as it is imported, and otherwise stores a device id and tries to upload it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime as ort

ort.disable_telemetry_events()
ort.set_default_logger_severity(4)  # Its errors reach us as exceptions; it need not print them too.

Device = Literal["auto", "cpu", "cuda"]

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def open_session(model: bytes | str, threads: int, device: Device = "cpu") -> Any:
    """A session that many threads may run at once. `threads` is how many each run may use."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Waiting threads would otherwise spin, and take the cores from those that read files.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if device != "cpu" and _CUDA in ort.get_available_providers() and _has_cuda_driver():
        ort.preload_dlls()
        # TF32 would move probabilities by more than the export's check allows.
        session = ort.InferenceSession(
            model, options, [(_CUDA, {"use_tf32": 0}), _CPU], enable_fallback=False
        )
        if device == "auto" or device_of(session) == "cuda":
            return session
    if device == "cuda":
        raise PaletteAuditError(
            "CUDA does not work here. Install an NVIDIA driver and palette-audit[cuda], or use --device cpu."
        )
    return ort.InferenceSession(model, options, [_CPU], enable_fallback=False)


def device_of(session: Any) -> Literal["cpu", "cuda"]:
    """Asked for CUDA without its libraries, ONNX Runtime quietly takes the CPU."""
    return "cuda" if _CUDA in session.get_providers() else "cpu"


def _has_cuda_driver() -> bool:
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False
