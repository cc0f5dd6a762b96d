"""Detect, repair and gate colour-palette mismatch for CNNs on thermal images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .audit.api import guard, identify, read, read_frames, render, repair
    from .audit.report import Audit
    from .audit.result import Result
    from .audit.site import audit_site
    from .models.model import Model
    from .thermal.errors import PaletteAuditError, UnreadableError
    from .thermal.identify import Identification
    from .thermal.palettes import Palette
    from .thermal.readers import Frame
    from .thermal.site import Site, load_palette

__all__ = [
    "Audit",
    "Frame",
    "Identification",
    "Model",
    "Palette",
    "PaletteAuditError",
    "Result",
    "Site",
    "UnreadableError",
    "audit_site",
    "guard",
    "identify",
    "load_palette",
    "read",
    "read_frames",
    "render",
    "repair",
]

# Imported on first use, so that a command's --help does not wait for NumPy and ONNX Runtime.
_HOMES = {
    ".audit.api": ("guard", "identify", "read", "read_frames", "render", "repair"),
    ".audit.report": ("Audit",),
    ".audit.result": ("Result",),
    ".audit.site": ("audit_site",),
    ".models.model": ("Model",),
    ".thermal.errors": ("PaletteAuditError", "UnreadableError"),
    ".thermal.identify": ("Identification",),
    ".thermal.palettes": ("Palette",),
    ".thermal.readers": ("Frame",),
    ".thermal.site": ("Site", "load_palette"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(home, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
