"""What travels with the weights, in a checkpoint and in a model file."""

import json
import shlex
from collections.abc import Mapping
from statistics import fmean
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from ..support.errors import PaletteAuditError
from ..thermal.palettes import PAPER_PALETTES
from ..thermal.palettes.tables import Palette, get_palette
from ..thermal.profile.reference import Profile
from ..thermal.recipe import Recipe
from .calibration import Calibration
from .decision import Decision
from .fingerprints import Fingerprints

FORMAT = 2
KEY = "palette_audit"
TRIED_PALETTES = (*PAPER_PALETTES, "black_hot")
"""Those that export and the gate draw a model's frames in."""


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")


class CrossValidation(_Frozen):
    folds: int
    subjects: int
    images: int
    auroc: float
    auroc_sd: float
    cross_palette: dict[str, float]


class RepairCost(_Frozen):
    """What is lost when the model's own frames are sent as pictures and repaired."""

    images: int
    changed: dict[str, float]
    """The share of decisions changed or withheld, by trial."""

    @staticmethod
    def trial_name(palette: str, lossless: bool) -> str:
        return f"{palette} {'png' if lossless else 'jpeg'}"

    def of_palette(self, palette: str, lossless: bool) -> float:
        """For a palette that was not tried, the average of those that were."""
        tried = {name: self.changed[self.trial_name(name, lossless)] for name in TRIED_PALETTES}
        return tried.get(palette, fmean(tried.values()))


class Drift(_Frozen):
    """How far an int8 model is from its fp32 original, on frames that it was not calibrated on."""

    images: int
    changed: float
    mean_shift: float
    largest_shift: float

    def __str__(self) -> str:
        return (
            f"on {self.images} frames int8 changed {self.changed:.1%} of decisions, and moved probabilities "
            f"by {self.mean_shift:.3f} on average and {self.largest_shift:.3f} at most"
        )


class Metadata(_Frozen):
    format: int = FORMAT
    arch: str
    recipe: Recipe
    accepted_palettes: tuple[str, ...]
    classes: tuple[str, ...]
    """In the order of the model's outputs."""
    positive: str | tuple[str, ...]
    """The positive class, or several of them."""
    threshold: float = Field(default=0.5, gt=0, lt=1)
    """For two classes. Of more, the likeliest is the prediction."""
    profile: Profile
    cross_validation: CrossValidation | None = None
    training_frames: Fingerprints | None = None
    repair_cost: RepairCost | None = None
    calibration: Calibration | None = None
    """None in a checkpoint, and in a file of format 1."""
    precision: Literal["fp32", "int8"] = "fp32"
    drift: Drift | None = None
    source_digest: str | None = None
    """Of the checkpoint or the adopted file that the model was made from."""
    synthetic: bool = False
    """Trained on generated scenes, for demonstration only."""

    @model_validator(mode="after")
    def _can_decide(self) -> Self:
        positives = set(self.decision.positives)
        if not positives or not positives < set(self.classes) or len(set(self.classes)) < len(self.classes):
            raise ValueError("some of the classes must be positive, and some not")
        if len(self.classes) > 2 and self.threshold != 0.5:
            raise ValueError("only two classes have a threshold")
        return self

    @property
    def decision(self) -> Decision:
        positives = (self.positive,) if isinstance(self.positive, str) else self.positive
        return Decision(self.classes, positives, self.threshold)

    @property
    def accepted(self) -> list[Palette]:
        """The tables of `accepted_palettes`."""
        own = self.recipe.palette
        return [own if name == own.name else get_palette(name) for name in self.accepted_palettes]

    @property
    def takes_pictures_untouched(self) -> bool:
        """Whether it was trained on a camera's own pictures, so that painted levels only come near those."""
        return bool(self.profile.look and self.profile.look.untouched)

    @property
    def wants_pictures(self) -> bool:
        """Whether pictures like its training pictures serve it better than temperatures."""
        return self.takes_pictures_untouched or self.recipe.scaling.lacks_degrees

    def properties(self) -> dict[str, str]:
        """For ONNX's `metadata_props`."""
        return {
            "Image.BitmapPixelFormat": "Rgb8",
            "Image.ColorSpaceGamma": "SRGB",
            "Image.NominalPixelRange": "NominalRange_0_255",
            "palette": self.recipe.palette.name,
            KEY: self.model_dump_json(),
        }

    @classmethod
    def from_properties(cls, properties: Mapping[str, str], file: str) -> Self:
        if KEY not in properties:
            raise PaletteAuditError(
                f"{file} does not say which palette it was trained on. Adopt it first: "
                f"export-palette {shlex.quote(file)} --palette NAME --classes A,B --reference DIR "
                "--expect PREDICTIONS.csv --out M.onnx"
            )
        try:
            fields = json.loads(properties[KEY])
            if fields["format"] > FORMAT:
                raise PaletteAuditError(
                    f"{file} has format {fields['format']}, newer than this version's {FORMAT}. "
                    "Upgrade palette-audit."
                )
            return cls.model_validate(fields)
        except (ValidationError, ValueError, KeyError, TypeError) as error:
            raise PaletteAuditError(f"The metadata of {file} is damaged. Export the model again.") from error
