"""The contents of report.json. `python -m palette_audit.audit.site.schema` prints its JSON Schema."""

import json
from collections import Counter
from datetime import datetime
from typing import Literal

from pydantic import Field

from ...models.metadata import CrossValidation, RepairCost
from ...thermal.datasets.folders import Skipped
from ...thermal.recipe import Range
from ..accuracy import Accuracies, Subject
from ..checks import Check
from ..groups import Groups
from ..guard.reasons import Reason
from ..guard.result import Record, Result, Verdict
from ..output import percent
from ..policy import Policy
from ..statistics.estimates import Interval

FILES = "files"
"""The group of the checks that `findings` explains."""

WayName = Literal["as_received", "repaired", "withheld"]


class ModelFacts(Record):
    path: str
    digest: str
    arch: str
    palette: str
    accepted_palettes: list[str]
    classes: list[str]
    positive: str = Field(description="Several are joined by `or`.")
    threshold: float | None = Field(description="Null over two classes: the likeliest is the prediction.")
    range: Range | None = Field(description="Null for per-image scaling.")
    masked_background: bool
    size: tuple[int, int]
    precision: str
    device: str
    synthetic: bool
    cross_validation: CrossValidation | None
    repair_cost: RepairCost | None


class Counts(Record):
    images: int
    subjects: int | None = Field(description="Null unless every image has a subject.")


class Performance(Record):
    """Over the labelled images. Each `_ci` is a 95% interval by subject. `notes` says why any is null."""

    labelled: dict[str, Counts]
    auroc: float | None = None
    auroc_ci: Interval | None = None
    auprc: float | None = None
    auprc_ci: Interval | None = None
    sensitivity: float | None = None
    sensitivity_ci: Interval | None = None
    specificity: float | None = None
    specificity_ci: Interval | None = None
    f1: float | None = None
    f1_ci: Interval | None = None


class PaletteFigures(Performance, Counts):
    """Over the images with `by_palette`. Each `_drop` is the model's own palette less this one, paired."""

    flip_rate: float | None
    flip_rate_ci: Interval | None
    attention_iou: float | None = Field(description="Of one model's Grad-CAM, here against its own palette.")
    attention_iou_ci: Interval | None
    auroc_drop: float | None = None
    auroc_drop_ci: Interval | None = None
    auprc_drop: float | None = None
    auprc_drop_ci: Interval | None = None
    sensitivity_drop: float | None = None
    sensitivity_drop_ci: Interval | None = None
    specificity_drop: float | None = None
    specificity_drop_ci: Interval | None = None
    f1_drop: float | None = None
    f1_drop_ci: Interval | None = None


class Way(Performance):
    """Over all images. One without a prediction ranks as 0.5, and counts as wrong and as changed."""

    predicted: int
    changed: float | None = Field(description="The share of decisions that differ from the repaired ones.")
    called_positive: float | None = Field(default=None, description="The share of those predicted.")
    called_positive_ci: Interval | None = None


class Folder(Counts):
    verdicts: dict[Verdict, int]
    palettes: dict[str, int]
    auroc_as_received: float | None
    auroc_repaired: float | None


class Radiometric(Record):
    """Files with temperatures and a picture. We use the temperatures; others may feed a model the picture."""

    images: int
    other_palette: int
    compared: int | None = Field(default=None, description="Those with a prediction, which the rest is over.")
    changed: float | None = Field(description="The share of decisions changed by taking the picture instead.")
    auroc_of_temperatures: float | None
    auroc_of_pictures: float | None


class MaskOverlap(Counts):
    iou: float | None
    iou_ci: Interval | None


class Finding(Record):
    reason: str
    images: int
    what: str
    remedy: str


class Shift(Record):
    """One way in which the site as a whole differs from the training data."""

    cause: Reason | Literal["unexplained"]
    what: str
    changed: float | None = Field(description="The share of decisions that it is expected to change.")
    harmful: bool = Field(description="It fails the audit, unless labels show that accuracy holds.")
    remedy: str

    def __str__(self) -> str:
        if self.changed is None:
            return f"{self.what} {self.remedy}"
        expected = f"{self.what} That is expected to change {percent(self.changed)} of decisions."
        return f"{expected} {self.remedy}" if self.harmful else expected


class SiteFigures(Counts):
    verdicts: dict[Verdict, int]
    palettes_found: dict[str, int]
    ways: dict[WayName, Way]
    folders: dict[str, Folder]
    radiometric: Radiometric | None
    mask_overlap: dict[str, MaskOverlap] = Field(description="Attention against the masks, by class.")


class Report(Record):
    """An audit of one site."""

    format: Literal[1] = 1
    passed: bool
    headline: str
    made_at: datetime | None = None
    anonymous: bool = Field(default=False, description="Whether numbers stand for files and folders.")
    checks: list[Check] = Field(default=[], description="It passed if none has failed, or is an error.")
    not_checked: list[str] = Field(default=[], description="What a pass does not cover, and why.")
    policy: Policy | None = None
    findings: list[Finding]
    shifts: list[Shift] = Field(default=[], description="How the site differs from the training data.")
    notes: list[str]
    model: ModelFacts | None
    site: SiteFigures
    palettes: dict[str, PaletteFigures]
    learned: dict[str, list[tuple[int, int, int]]] = Field(
        default={}, description="The 256 RGB rows of each palette that was learned here, cold first."
    )
    groups: Groups = Field(default={}, description="By the other columns of the labels file.")
    accuracy: Accuracies | None = Field(
        default=None, description="By image and by subject. Null without labels."
    )
    subjects: list[Subject] = Field(default=[], description="One answer for each subject that is known.")
    images: list[Result]
    skipped: list[Skipped]
    options: dict[str, str | None]
    versions: dict[str, str]

    @property
    def by_subject(self) -> str:
        counts = Counter(subject.prediction or "without an answer" for subject in self.subjects)
        return f"Subjects: {', '.join(f'{count} {name}' for name, count in counts.most_common())}."

    @property
    def failures(self) -> list[str]:
        """Why it failed, beyond what `findings` says of its files."""
        return [str(check.message) for check in self.checks if check.blocks and check.group != FILES]


def json_schema() -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | Report.model_json_schema(mode="serialization"), indent=1, ensure_ascii=False)


if __name__ == "__main__":
    print(json_schema())
