"""Detect, repair and gate colour-palette mismatch for CNNs on thermal images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .audit.api import guard, identify, learn_palette, read, read_frames, render, repair
    from .audit.guard.result import Result
    from .audit.site.report import Audit
    from .audit.site.run import audit_site
    from .models.model import Model
    from .support.errors import PaletteAuditError, UnreadableError
    from .thermal.palettes.tables import Palette
    from .thermal.readers import Frame
    from .thermal.repair.identify import Identification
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
    "learn_palette",
    "load_palette",
    "read",
    "read_frames",
    "render",
    "repair",
]

# Imported on first use, so that a command's --help does not wait for NumPy and ONNX Runtime.
_HOMES = {
    ".audit.api": ("guard", "identify", "learn_palette", "read", "read_frames", "render", "repair"),
    ".audit.guard.result": ("Result",),
    ".audit.site.report": ("Audit",),
    ".audit.site.run": ("audit_site",),
    ".models.model": ("Model",),
    ".support.errors": ("PaletteAuditError", "UnreadableError"),
    ".thermal.palettes.tables": ("Palette",),
    ".thermal.readers": ("Frame",),
    ".thermal.repair.identify": ("Identification",),
    ".thermal.site": ("Site", "load_palette"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(home, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
