"""Checks of what a program gives our functions, so that a wrong argument raises our error and no other."""

import os
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ValidationError

from ..support.errors import PaletteAuditError


def of_kind[T](given: object, kind: type[T], name: str) -> T:
    if not isinstance(given, kind):
        raise PaletteAuditError(f"{name} cannot be a {type(given).__name__}. Give a {kind.__name__}.")
    return given


def as_path(given: object, name: str) -> Path:
    if not isinstance(given, str | os.PathLike) or "\0" in str(given):
        raise PaletteAuditError(f"{name} cannot be {given!r:.60}. Give a path.")
    return Path(given)


def optional_path(given: object, name: str) -> Path | None:
    return as_path(given, name) if given else None


class Checked(BaseModel):
    """A model that a program builds, and whose wrong fields raise our error."""

    if not TYPE_CHECKING:  # A type checker would lose sight of the fields.

        def __init__(self, **fields: object) -> None:
            try:
                super().__init__(**fields)
            except ValidationError as error:
                raise PaletteAuditError(_fault(error, list(type(self).model_fields))) from None


def _fault(error: ValidationError, keys: list[str]) -> str:
    fault = error.errors()[0]
    key = str(fault["loc"][0])
    if key not in keys:
        return f"There is an unknown key, {key}. Use {', '.join(get_close_matches(key, keys, n=1) or keys)}."
    if fault["type"] == "missing":
        return f"{'.'.join(map(str, fault['loc']))} is missing. Give it."
    return f"{key} cannot be {fault['input']!r:.60}. {fault['msg']}."
