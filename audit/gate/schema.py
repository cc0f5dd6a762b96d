"""The contents of gate.json."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from ..accuracy import Accuracies
from ..arguments import Checked
from ..checks import Check
from ..groups import Groups
from ..guard.result import Record
from ..policy import Policy
from ..statistics.estimates import Interval


class Unguarded(Record):
    """The bare model in one palette, against its own."""

    auroc: float | None
    auroc_drop: float | None
    auroc_drop_ci: Interval | None
    flip_rate: float | None


class TrialFigures(Record):
    """Counts of a trial's images. Its checks are those whose `group` is its name."""

    images: int
    flagged: int
    answered: int
    changed: int = Field(description="Given a prediction, and another one than the frame itself.")
    uncertain: int
    withheld: int = Field(description="For any other reason.")
    auroc_drop: float | None


class Gated(Record):
    path: str
    digest: str
    palette: str


class HeldOut(Record):
    images: int
    subjects: int
    digest: str = Field(
        description="SHA-256 of the frames' values and classes, and of which share a subject."
    )


class GateReport(Record, Checked):
    """What `gate_model` found: the contents of gate.json.

    Args:
        passed: Whether no check failed or was an error.
        headline: The verdict in a sentence, with what was not checked.
        made_at: When the gate ran.
        model: The path, digest and palette of the model.
        baseline: The same for the model that it was compared with.
        test_set: The size and the digest of the held-out frames.
        policy: The limits that were used.
        checks: Each figure with its limit, its status and, unless it passed, a message.
        trials: What became of the frames in each palette and with each kind of camera.
        accuracy: The figures by image and by subject, with confusion matrices and calibration.
        groups: The figures by the other columns of the labels file.
        unguarded: The bare model's figures in each other palette.
        bare_model: What `unguarded` means for a team that deploys the bare file.
        notes: Warnings, and the options that a site must give.
        versions: Those of palette-audit and its main libraries.

    Raises:
        PaletteAuditError: If a field is missing or wrong.

    Example:
        >>> report = GateReport.model_validate_json(Path("gate/gate.json").read_text())
        >>> [check.name for check in report.checks if check.blocks]
        []
    """

    format: Literal[1] = 1
    passed: bool
    headline: str
    made_at: datetime | None = None
    model: Gated
    baseline: Gated | None
    test_set: HeldOut | None = None
    policy: Policy
    checks: list[Check]
    trials: dict[str, TrialFigures] = Field(default={})
    accuracy: Accuracies | None = None
    groups: Groups = Field(default={})
    unguarded: dict[str, Unguarded]
    bare_model: str
    notes: list[str]
    versions: dict[str, str]
