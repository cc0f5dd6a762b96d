"""The gate's limits, and the gate.toml that sets them."""

import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..support.errors import PaletteAuditError, brief
from ..support.text import decode

_Share = Annotated[float, Field(ge=0, le=1)]


class Policy(BaseModel):
    """docs/examples/gate.toml says what each key means."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    judge: Literal["estimate", "bound"] = "estimate"
    require_leak_checks: bool = False
    min_subjects: int = Field(default=5, ge=1)
    min_auroc: _Share = 0.70
    min_sensitivity: _Share = 0.50
    min_specificity: _Share = 0.50
    min_flagged: _Share = 0.95
    max_withheld: _Share = 0.05
    max_repaired_auroc_drop: _Share = 0.05
    max_baseline_auroc_drop: _Share = 0.02
    max_auroc_drop: _Share | None = None

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            values = tomllib.loads(decode(Path(path).read_bytes()))
        except (OSError, tomllib.TOMLDecodeError) as error:
            raise PaletteAuditError(f"{path} cannot be read ({brief(error)}). Give a TOML file.") from error
        if not values:
            raise PaletteAuditError(f"{path} sets nothing. Set a limit in it, or leave --policy out.")
        return cls._checked(values, str(path))

    def with_max_auroc_drop(self, limit: float) -> Self:
        return self._checked(self.model_dump() | {"max_auroc_drop": limit}, "--max-auroc-drop")

    @classmethod
    def _checked(cls, values: dict[str, Any], source: str) -> Self:
        for key in values:
            if key not in cls.model_fields:
                meant = get_close_matches(key, cls.model_fields, n=1) or cls.model_fields
                raise PaletteAuditError(f"{source} has an unknown key, {key}. Use {', '.join(meant)}.")
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            raise PaletteAuditError(
                f"{source}: {fault['loc'][0]} cannot be {fault['input']!r}. {fault['msg']}."
            ) from None
