"""Find the images in a site's folders, and say what was passed over."""

# os.path answers False for a path that cannot be examined, where pathlib raises.
# ruff: noqa: PTH110, PTH112, PTH113

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, Field

from ...support.errors import PaletteAuditError
from ...support.text import display_path
from ..readers import is_worth_reading
from .kinds import is_document, is_mask, is_paperwork, our_outputs

_SYSTEM_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}


@dataclass(frozen=True)
class Found:
    """A file to read."""

    path: Path
    relative: str
    """Below the folder that was searched, with forward slashes."""
    asked_for: bool = False
    """Named by the user, so never passed over."""
    base: Path = field(default_factory=Path.cwd, compare=False)

    @property
    def location(self) -> Path:
        """Where to open it from any process: a cluster's workers have another working folder."""
        return self.base / self.path

    @property
    def may_be_passed_over(self) -> bool:
        """Should it turn out to hold no image."""
        return not self.asked_for and is_paperwork(self.location)


class Skipped(BaseModel):
    """A file or folder that was not taken for an image."""

    path: str
    reason: str
    unread: bool = Field(default=False, description="It may hold images, so it fails an audit or a gate.")


def find_files(paths: Iterable[Path]) -> tuple[list[Found], list[Skipped]]:
    """The files named and those below the folders named, in a fixed order, each once."""
    found: dict[str, Found] = {}
    skipped: list[Skipped] = []
    visited: set[Path] = set()
    for path in paths:
        if path.is_dir():
            items = _search(path, "", visited)
        elif path.is_file():
            items = [Found(path, path.name, asked_for=True)]
        else:
            raise PaletteAuditError(f"There is no file or folder {display_path(path)}. Check the path.")
        for item in items:
            if isinstance(item, Skipped):
                skipped.append(item)
            else:
                found.setdefault(os.path.abspath(item.path), item)  # noqa: PTH100 - links stay as they are
    return list(found.values()), skipped


def _search(folder: Path, prefix: str, visited: set[Path]) -> Iterator[Found | Skipped]:
    if folder.resolve() in visited:
        yield Skipped(path=display_path(folder), reason="a folder that was searched already")
        return
    visited.add(folder.resolve())
    try:
        # Links go last, so that a folder is listed under its real name where it has one.
        entries = sorted(os.scandir(folder), key=lambda e: (e.is_symlink() and os.path.isdir(e), e.name))
    except OSError:
        yield Found(folder, prefix)  # It may hold images, so it must be reported as unreadable.
        return
    names = {entry.name for entry in entries}
    ours = our_outputs(folder, names, searched_by_name=not prefix)
    for entry in entries:
        path, relative = folder / entry.name, prefix + entry.name
        if entry.name.startswith((".", "~$")) or entry.name.lower() in _SYSTEM_NAMES:
            yield Skipped(path=display_path(path), reason="hidden")
        elif entry.name in ours:
            yield Skipped(path=display_path(path), reason="written by palette-audit")
        elif entry.name.lower() == "segmentadas" and any(name.lower().startswith("matriz") for name in names):
            yield Skipped(path=display_path(path), reason="DMR-IR's cut-outs of the matrices beside them")
        elif os.path.isdir(path):
            yield from _search(path, relative + "/", visited)
        else:
            yield _file(path, relative)


def _file(path: Path, relative: str) -> Found | Skipped:
    if is_document(path.name) or (os.path.exists(path) and not os.path.isfile(path)):
        return Skipped(path=display_path(path), reason="not a kind of file that holds images")
    if not is_worth_reading(path):
        reason = "a format that we do not read; unpack it, or export it as CSV or PNG"
        return Skipped(path=display_path(path), reason=reason, unread=True)
    if is_mask(path, relative):
        return Skipped(path=display_path(path), reason="a mask")
    return Found(path, relative)
