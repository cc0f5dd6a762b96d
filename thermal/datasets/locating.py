"""From a path in a labels file to the one file that it means."""

# os.path answers False for a name that no file can have, where pathlib raises.
# ruff: noqa: PTH112, PTH113

import os
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Self

from ...support.errors import PaletteAuditError
from ...support.text import folded
from .labels import Row


class Locator:
    """Looks in `folders`, and failing that in `fallback`."""

    def __init__(self, labels: Path, folders: Sequence[Path], fallback: Path | None = None) -> None:
        self.labels, self.folders, self.fallback = labels, folders, fallback
        self._listing = cache(_listing)

    @classmethod
    def for_site(cls, labels: Path, folders: Sequence[Path], rows: Sequence[Row]) -> Self:
        """Among several folders, a labels file that lists files of the one that it lies in is that one's."""
        homes = [
            folder
            for folder in folders
            if labels.absolute().parent.resolve().is_relative_to(folder.resolve())
        ]
        at_home = cls(labels, sorted(homes, key=lambda home: len(home.resolve().parts))[-1:], labels.parent)
        if homes and any(at_home(row.path) for row in rows):
            return at_home
        return cls(labels, folders, labels.parent)

    def __call__(self, relative: str) -> Path | None:
        found = {os.path.realpath(p): p for folder in self.folders if (p := self._below(folder, relative))}
        if len(found) > 1:
            raise PaletteAuditError(
                f"{self.labels} lists {relative}, which may be {' or '.join(map(str, found.values()))}. "
                "Audit each folder by itself, or give each path relative to the labels file."
            )
        return next(iter(found.values()), None) or (self.fallback and self._below(self.fallback, relative))

    def _below(self, folder: Path, relative: str) -> Path | None:
        """The file as typed, or else the only one that differs in letter case or in accents' encoding."""
        path = folder / relative
        if not os.path.isfile(path):
            path = folder
            for part in Path(relative).parts:
                path = path / self._listing(path).get(folded(part), part)
        return path if os.path.isfile(path) else None


def _listing(folder: Path) -> dict[str, str]:
    names = [path.name for path in folder.iterdir()] if os.path.isdir(folder) else []
    counts = Counter(map(folded, names))
    return {folded(name): name for name in names if counts[folded(name)] == 1}
