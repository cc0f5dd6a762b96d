"""The owner's own probabilities for some of the reference, which an adoption must reproduce."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path

from scipy.special import logit

from ...support.errors import PaletteAuditError, some
from ...support.text import folded
from ...thermal.datasets.folders import find_files
from ...thermal.datasets.labels import Row, read_labels

FEWEST_FILES = 10
_FEWEST_TELLING = 3
_TELLING_WIDTH = 0.5
"""In logits. A probability whose digits leave more room than this, such as 0.9999, fits most pipelines."""
_FINEST = 2.0**-23
"""As a probability: the most that float32 keeps of one near 1, and so of its complement."""
_COARSEST = 5e-4
"""As a probability: 0.5 and 1.0 are taken to have lost zeros, and not to be rounded to one digit."""


@dataclass(frozen=True)
class Expected:
    """One file, and the logits of the positive class that its probability could be rounded from."""

    path: Path
    probability: float
    low: float
    high: float

    @property
    def width(self) -> float:
        return self.high - self.low

    def miss(self, given: float) -> float:
        """How far a logit lies outside those."""
        return max(self.low - given, given - self.high, 0.0)


def read_expected(file: Path, reference: Path) -> list[Expected]:
    """The files that tell most come first."""
    rows = read_labels(file, ("path",))
    by_path: dict[Path, Expected] = {}
    for row, path in zip(rows, _located(rows, file, reference), strict=True):
        expected = _expected(row, path, file)
        if by_path.setdefault(path.resolve(), expected).probability != expected.probability:
            raise PaletteAuditError(
                f"{file}, line {row.line} lists {row.path} again, with another probability. Keep one."
            )
    if len(by_path) < FEWEST_FILES:
        raise PaletteAuditError(
            f"{file} lists {len(by_path)} files, too few to prove anything. List at least {FEWEST_FILES}."
        )
    listed = sorted(by_path.values(), key=lambda each: each.width)
    if listed[_FEWEST_TELLING - 1].width > _TELLING_WIDTH:
        raise PaletteAuditError(
            f"Nearly all probabilities in {file} are 0 or 1 as written, which most pipelines would give too. "
            "Write all their digits, and list files that the model is less sure of."
        )
    return listed


def _located(rows: Sequence[Row], file: Path, reference: Path) -> list[Path]:
    """Each file as typed, or else the one that differs in letter case or in accents' encoding."""
    alike = {folded(each.relative): each.path for each in find_files([reference])[0]}
    found = {
        row.path: typed if (typed := reference / row.path).is_file() else alike.get(folded(row.path))
        for row in rows
    }
    if missing := [name or "(empty)" for name, path in found.items() if not path]:
        raise PaletteAuditError(
            f"{file} names files that are missing: {some(missing)}. Give each path relative to {reference}."
        )
    return [path for row in rows if (path := found[row.path])]


def _expected(row: Row, path: Path, file: Path) -> Expected:
    texts = [text for heading, text in row.others.items() if folded(heading) == "probability"]
    if len(texts) != 1:
        raise PaletteAuditError(f"{file} needs the columns path and probability, once each. Name them so.")
    try:
        written = Decimal(texts[0].replace(",", "."))
        probability = float(written)
    except InvalidOperation, ValueError:
        written, probability = Decimal(), math.nan
    if not 0 <= probability <= 1:
        raise PaletteAuditError(
            f"{file}, line {row.line}: {texts[0]!r} is not a probability. Give a number from 0 to 1."
        )
    half_a_digit = 10.0 ** min(int(written.as_tuple().exponent), 0) / 2
    room = min(max(half_a_digit, _FINEST), _COARSEST)
    low, high = logit([max(probability - room, 0), min(probability + room, 1)])
    return Expected(path, probability, float(low), float(high))
