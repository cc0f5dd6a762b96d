"""What a study is asked to do."""

from dataclasses import dataclass
from typing import Literal

from pydantic import ConfigDict, Field

from ..audit.arguments import Checked
from ..models.convention import Convention
from ..support.errors import PaletteAuditError
from ..thermal.palettes import PAPER_PALETTES
from ..thermal.palettes.tables import Palette, get_palette
from ..thermal.recipe import Span
from ..thermal.site import load_palette
from . import defaults
from .fitting.augment import COPIES

MIXED = "mixed"


class Settings(Checked):
    """What a study is asked to do. The defaults are the paper's.

    Args:
        archs: `resnet50`, `mobilenetv2`, `inceptionv3`, `tinyvit`, or any names of timm's.
        palettes: Names or files. `mixed` trains one model on the paper's five.
        frozen: Whether to fit only the head.
        folds: The folds of the cross-validation by subject.
        holdout: The share of subjects that is set aside.
        split_by: A column of the labels file, whose groups each stay on one side of every split.
        range: The °C that every frame is scaled over, or None for each frame's own.
        background: The value that masks the background, None for none, or `auto`.
        positive: The positive class, or several as `A,B`. By default, all whose name does not mean healthy.
        sensitivity: The share of positive images that the threshold is to find. None leaves it at 0.5.
        seed: The seed of the splits and of the fitting.
        epochs, patience, batch_size, learning_rate: Those of fine-tuning.
        augment: Whether to make the models invariant to other cameras.
        weights: `imagenet`, `random`, or the path of a state dict.
        convention: The input that those weights expect, where it is not the network's usual one.
        size: The side of the input, by default the network's own.

    Example:
        >>> Settings(archs=("mobilenetv2",), frozen=True).folds
        5
    """

    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings")

    archs: tuple[str, ...] = Field(default=defaults.ARCHS, min_length=1)
    palettes: tuple[str, ...] = Field(default=defaults.PALETTES, min_length=1)
    frozen: bool = False
    folds: int = Field(default=defaults.FOLDS, ge=2)
    holdout: float = Field(default=0.0, ge=0, lt=1)
    split_by: str | None = None
    """A column of the labels file, such as the site, each of whose values stays on one side of a split."""
    range: Span | None = None
    background: float | Literal["auto"] | None = "auto"
    positive: str | None = None
    sensitivity: float | None = Field(default=None, gt=0, lt=1)
    seed: int = Field(default=0, ge=0, lt=2**32)
    epochs: int = Field(default=defaults.EPOCHS, ge=1)
    patience: int = Field(default=defaults.PATIENCE, ge=1)
    batch_size: int = Field(default=defaults.BATCH_SIZE, ge=4)
    learning_rate: float = Field(default=defaults.LEARNING_RATE, gt=0, allow_inf_nan=False)
    augment: bool = False
    weights: str = defaults.WEIGHTS
    convention: Convention | None = None
    size: int | None = Field(default=None, ge=32, le=2048)


@dataclass(frozen=True)
class View:
    """One rendering of every frame."""

    palette: Palette
    copy: int = 0
    """0 for the frames themselves, and from 1 for their degraded copies."""

    @property
    def name(self) -> str:
        return f"{self.palette.name}+{self.copy}" if self.copy else self.palette.name

    @property
    def key(self) -> str:
        """Of its probabilities among a cell's results."""
        return f"in_{self.name}"


@dataclass(frozen=True)
class Cell:
    """One model of the grid."""

    arch: str
    palette: str
    trained_on: tuple[Palette, ...]
    """The first is the model's own."""
    others: tuple[Palette, ...]
    """Those that it is tested on: the paper's five, and every other one of the study."""
    augment: bool = False

    @property
    def name(self) -> str:
        return f"{self.palette}_{self.arch}"

    @property
    def own(self) -> View:
        return View(self.trained_on[0])

    @property
    def views(self) -> list[View]:
        """What it is trained on."""
        return [*map(View, self.trained_on)]

    @property
    def copies(self) -> list[View]:
        """What it is made invariant to. The guard paints whatever it repairs in the model's own palette."""
        return [View(self.own.palette, copy) for copy in range(1, COPIES + 1) if self.augment]

    @property
    def tested_on(self) -> list[View]:
        return [View(palette) for palette in self.others]


def cells_of(settings: Settings) -> list[Cell]:
    """The grid. Throughout a study one name means one table: the user's, if a file gives it."""
    asked = [None if name.lower() == MIXED else load_palette(name) for name in settings.palettes]
    tables = {name: get_palette(name) for name in PAPER_PALETTES} | {p.name: p for p in asked if p}
    for text, palette in zip(settings.palettes, asked, strict=True):
        if palette and (palette != tables[palette.name] or palette.name == MIXED):
            raise PaletteAuditError(
                f"{text} is called {palette.name}, as another palette is. Train on it in a run of its own, "
                "or rename its file."
            )
    five = tuple(tables[name] for name in dict.fromkeys(["ironbow", *PAPER_PALETTES]))
    trained_on = dict((palette.name, (palette,)) if palette else (MIXED, five) for palette in asked)
    return [
        Cell(arch, name, palettes, tuple(tables.values()), settings.augment)
        for arch in settings.archs
        for name, palettes in trained_on.items()
    ]
