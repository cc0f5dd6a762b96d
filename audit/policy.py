"""The limits of a gate and of an audit, and the gate.toml that sets them."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field

from ..support.errors import PaletteAuditError, brief
from ..support.text import decode
from .arguments import Checked, as_path

_Share = Annotated[float, Field(ge=0, le=1)]


class Policy(Checked):
    """The limits that a gate holds a release to. An audit holds a site's accuracy to the same.

    Args:
        judge: What must meet each limit: the `estimate`, or the worse `bound` of its 95% interval.
        require_leak_checks: Whether a leak that could not be checked fails the gate.
        min_subjects: The fewest subjects in each class that accuracy is judged by.
        min_auroc: The least AUROC, behind the guard.
        min_sensitivity: The least sensitivity, at the model's threshold.
        min_specificity: The least specificity, at the model's threshold.
        min_flagged: The least share of a trial's pictures that the guard must flag.
        max_changed: The largest share of a trial's images that may be answered differently.
        hold_to_budget: Whether a trial also fails where that share is surely over twice the model's budget.
        max_withheld: The largest share that may get no prediction, apart from `uncertain` ones.
        max_uncertain: The largest share that may be `uncertain`, or None to only report it.
        max_repaired_auroc_drop: The largest fall in AUROC in a trial.
        max_baseline_auroc_drop: The largest fall in AUROC from the baseline model.
        max_auroc_drop: The largest fall in the bare file's AUROC in other palettes, or None to report it.

    Raises:
        PaletteAuditError: If a key is unknown, or a value is not of its kind or range.

    Example:
        >>> Policy(min_auroc=0.85, judge="bound").min_auroc
        0.85
    """

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    judge: Literal["estimate", "bound"] = "estimate"
    require_leak_checks: bool = False
    min_subjects: int = Field(default=5, ge=1)
    min_auroc: _Share = 0.70
    min_sensitivity: _Share = 0.50
    min_specificity: _Share = 0.50
    min_flagged: _Share = 0.95
    max_changed: _Share = 0.10
    hold_to_budget: bool = True
    max_withheld: _Share = 0.05
    max_uncertain: _Share | None = None
    max_repaired_auroc_drop: _Share = 0.05
    max_baseline_auroc_drop: _Share = 0.02
    max_auroc_drop: _Share | None = None

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """From a TOML file with any of the keys above."""
        try:
            values = tomllib.loads(decode(as_path(path, "The policy").read_bytes()))
        except (OSError, tomllib.TOMLDecodeError) as error:
            raise PaletteAuditError(f"{path} cannot be read ({brief(error)}). Give a TOML file.") from error
        if not values:
            raise PaletteAuditError(f"{path} sets nothing. Set a limit in it, or leave --policy out.")
        return cls._checked(values, str(path))

    def with_max_auroc_drop(self, limit: float) -> Self:
        return self._checked(self.model_dump() | {"max_auroc_drop": limit}, "--max-auroc-drop")

    @classmethod
    def _checked(cls, values: dict[str, Any], source: str) -> Self:
        try:
            return cls(**values)
        except PaletteAuditError as error:
            raise PaletteAuditError(f"{source}: {error}") from None
