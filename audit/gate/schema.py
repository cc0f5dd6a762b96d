"""The contents of gate.json."""

from typing import Literal

from pydantic import Field

from ..guard.result import Record
from ..policy import Policy
from ..statistics.estimates import Interval

Status = Literal["passed", "failed", "error", "not_checked"]


class Check(Record):
    group: str
    name: str
    status: Status = Field(description="`error` could not be computed, and fails the gate as `failed` does.")
    value: int | float | None = None
    interval: Interval | None = Field(default=None, description="95%, by subject.")
    at_least: int | float | None = None
    at_most: int | float | None = None
    counts: dict[str, int] = Field(default={})
    message: str | None = Field(default=None, description="Unless it passed: the cause, then the remedy.")

    @property
    def blocks(self) -> bool:
        return self.status in ("failed", "error")


class Unguarded(Record):
    """The bare model in one palette, against its own."""

    auroc: float | None
    auroc_drop: float | None
    auroc_drop_ci: Interval | None
    flip_rate: float | None


class Gated(Record):
    path: str
    digest: str
    palette: str


class GateReport(Record):
    format: Literal[1] = 1
    passed: bool
    headline: str
    model: Gated
    baseline: Gated | None
    policy: Policy
    checks: list[Check]
    unguarded: dict[str, Unguarded]
    bare_model: str = Field(description="What `unguarded` means for a team that deploys the bare file.")
    notes: list[str]
    versions: dict[str, str]
