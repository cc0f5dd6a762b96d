"""`--split-by`: the units, such as sites, that stay whole on one side of every split."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..support.errors import PaletteAuditError, some
from ..support.text import folded
from ..thermal.datasets.labels import class_key
from ..thermal.datasets.sets import Entry


def units_of(entries: Sequence[Entry], column: str | None) -> NDArray[np.str_]:
    """Each entry's value in `column`, or else its subject."""
    if column is None or folded(column) == "subject":
        return np.array([entry.subject for entry in entries])
    headings = {folded(heading): heading for heading in entries[0].others}
    if folded(column) not in headings:
        choice = f"one of {some(list(headings.values()), 8)}" if headings else "a labels file that has it"
        raise PaletteAuditError(f"There is no column {column} to split by. Give {choice}.")
    units = [class_key(entry.others[headings[folded(column)]]) for entry in entries]
    if blank := [entry.file.relative for entry, unit in zip(entries, units, strict=True) if not unit]:
        raise PaletteAuditError(f"The column {column} is empty for {some(blank)}. Fill it in.")
    first: dict[str | None, str] = {}
    for entry, unit in zip(entries, units, strict=True):
        if first.setdefault(entry.subject, unit) != unit:
            raise PaletteAuditError(
                f"The subject {entry.subject} has two values of {column}, and would be on both sides of a "
                "split. Keep its images of one."
            )
    return np.array(units)
