"""Write files whole or not at all."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replace `path` in one step, so that an interruption leaves the old file or the new one."""
    write_together({path: content})


def write_together(files: Mapping[Path, bytes | str]) -> None:
    """Replace no file until all are on the disk, so that a full disk leaves no new one beside an old one."""
    drafts = {path: path.with_name(f".{secrets.token_hex(8)}.part") for path in files}
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with drafts[path].open("xb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in filter(Path.exists, drafts.values()):
            draft.unlink()
