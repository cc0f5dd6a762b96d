"""The seal: a model file's SHA-256 of itself, by which damage is found before anything is predicted."""

import hashlib
from typing import TYPE_CHECKING

from ..support.errors import PaletteAuditError

if TYPE_CHECKING:
    import onnx

SEAL = "palette_audit_sha256"
"""The property that holds it. It is the digest of the whole file, with `_BLANK` in its own place."""
_BLANK = b"x" * 64


def sealed(graph: onnx.ModelProto, properties: dict[str, str]) -> bytes:
    """The file of `graph`, with these properties and its seal."""
    from onnx.helper import set_model_props

    set_model_props(graph, properties | {SEAL: _BLANK.decode()})
    content = graph.SerializeToString()
    before, _, after = content.rpartition(_BLANK)
    return b"".join([before, hashlib.sha256(content).hexdigest().encode(), after])


def checked_digest(content: bytes, seal: str | None, file: str) -> str:
    """The SHA-256 of a file, once it is found to match its seal. Files of format 1 have none."""
    if seal is None:
        return hashlib.sha256(content).hexdigest()
    # The seal lies near the end, so the weights before it are hashed once for both digests.
    at = content.rfind(seal.encode())
    whole = hashlib.sha256(memoryview(content)[:at])
    blanked = whole.copy()
    blanked.update(_BLANK + content[at + len(_BLANK) :])
    if blanked.hexdigest() != seal:
        raise PaletteAuditError(
            f"{file} was damaged or changed after it was exported. Copy it again, or export it again."
        )
    whole.update(content[at:])
    return whole.hexdigest()
