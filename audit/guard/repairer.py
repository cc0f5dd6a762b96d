"""Bring any frame to the levels that a recipe would have given it, or say why that cannot be done."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from ...thermal.masks import bounds
from ...thermal.palettes.tables import Palette
from ...thermal.profile.reference import Profile
from ...thermal.profile.scene import Scene
from ...thermal.readers import Frame
from ...thermal.recipe import Levels, Recipe, Rgb, Scaling, scale
from ...thermal.repair.clean import Cleaned, clean
from ...thermal.repair.identify import Identification, identify
from ...thermal.repair.invert import invert
from ...thermal.site import Site
from .reasons import Reason

_MOST_HIDDEN = 0.35
_MOST_EMPTY = 0.05
_FEWEST_LEVELS = 8
_LOST_RIM = 0.1
"""The share of a cut-out subject's range that a lossy picture loses with its coldest rim, on average."""


@dataclass(frozen=True, eq=False)
class Repair:
    """What was made of one frame."""

    levels: Levels | None
    """As the recipe scales them. None where we cannot vouch for any."""
    reasons: tuple[Reason, ...] = ()
    """How it differed from the recipe, or why there are no levels."""
    detail: str = ""
    """A clause that says more of why there are no levels."""
    palette: Palette | None = None
    candidates: tuple[str, ...] = ()
    unrecovered: float | None = None
    scene: Scene | None = None
    lossless: bool = True
    """False for a picture that compression or resampling has worn."""
    coarser: Levels | None = None
    """A screen's picture at the resolution of the training frames."""

    @property
    def for_network(self) -> Levels:
        assert self.levels is not None
        return self.levels if self.coarser is None else self.coarser


@dataclass(frozen=True)
class Repairer:
    """Without a recipe it identifies and inverts, and finds nothing amiss."""

    recipe: Recipe | None = None
    profile: Profile | None = None
    accepted: tuple[str, ...] = ()
    """The palettes, beside the recipe's own, that the model was trained on."""
    site: Site = field(default_factory=Site)

    def __call__(self, frame: Frame) -> Repair:
        if frame.celsius is not None:
            repair = self.of_temperatures(frame.celsius)
            return repair if frame.picture is None else self._with_shown_palette(repair, frame)
        assert frame.picture is not None
        return self.of_picture(frame.picture)

    @property
    def _scaling(self) -> Scaling:
        return self.recipe.scaling if self.recipe else Scaling()

    def of_temperatures(self, celsius: NDArray[np.floating]) -> Repair:
        scaling = self._scaling
        scene = Scene.of(celsius, scaling)
        if self.profile:
            if not scaling.masked and np.isnan(celsius.min()) and np.isnan(celsius).mean() > _MOST_EMPTY:
                return _withheld("temperature", "much of it has no reading, unlike the training data")
            if objection := self.profile.objection(scene, bool(scaling.range)):
                return _withheld("temperature", objection)
        return Repair(scaling.levels(celsius) if scaling.range else scene.levels, scene=scene)

    def of_picture(self, rgb: Rgb) -> Repair:
        found = self._identify(rgb)
        if not found.palette:
            detail = "it shows too little of its palette to tell which it is" if found.candidates else ""
            return replace(_withheld("no_palette", detail), candidates=found.candidates)
        palette, stated = self._likeliest_way(found.palette)
        cleaned = clean(rgb, palette, self._scaling.masked)
        if self.profile and cleaned.ends[1] - cleaned.ends[0] >= _FEWEST_LEVELS:
            scene = self._scene(cleaned)[0]
            if palette.is_grey and not stated and self.profile.greyed.fires(scene):
                return replace(_withheld("greyed"), palette=palette, candidates=(palette.name,))
            # Hardly anyone reverses a colour palette. In grey, a background is mostly drawn as the cold end.
            prior = 8.0 if stated or not palette.is_grey else 3.0 * cleaned.background_end
            direction = self.profile.direction.of(scene, prior)
            # A background in a colour palette's cold end says forward too clearly to be overruled.
            if direction == "reversed" and not stated and (palette.is_grey or cleaned.background_end != 1):
                palette = palette.reversed()
                cleaned = clean(rgb, palette, self._scaling.masked)
            elif direction == "reversed" or (direction == "unsure" and palette.is_grey and not stated):
                detail = "its scene contradicts --site-palette" if stated else ""
                both = (palette.name, palette.reversed().name)
                return replace(_withheld("direction", detail), candidates=both)
        repair = self._rescaled(cleaned, palette)
        if self.profile and repair.levels is not None and (cleaned.overlaid or not cleaned.exact):
            # Cameras enlarge what they save. Edges sharper than any in training would bias the network.
            repair = replace(
                repair, coarser=self.profile.at_usual_resolution(repair.levels, self._scaling.masked)
            )
        return replace(
            repair,
            palette=palette,
            candidates=(palette.name,),
            unrecovered=cleaned.unrecovered,
            lossless=cleaned.exact,
        )

    def _identify(self, rgb: Rgb, also: tuple[Palette, ...] = ()) -> Identification:
        own = (self.recipe.palette,) if self.recipe else ()
        return identify(rgb, own + also, self.site.palette)

    def _likeliest_way(self, palette: Palette) -> tuple[Palette, bool]:
        """The palette or its reverse, and whether the site said so."""
        reverse = palette.reversed()
        if self.site.palette and self.site.palette.name in (palette.name, reverse.name):
            return (palette if self.site.palette.name == palette.name else reverse), True
        return (reverse if self.recipe and self.recipe.palette.name == reverse.name else palette), False

    def _scene(self, cleaned: Cleaned) -> tuple[Scene, bool]:
        """The subject over all the levels, and whether the picture had drawn it so."""
        low, high = cleaned.ends
        masked = self._scaling.masked
        subject = cleaned.subject if cleaned.subject is not None or not masked else cleaned.levels >= 0
        if _spans_its_palette(cleaned):
            levels = cleaned.levels if subject is None else (cleaned.levels + (cleaned.levels == 0)) * subject
            return Scene(levels, masked), True
        if cleaned.subject is not None and not cleaned.exact:
            low -= _LOST_RIM * (high - low)
        return Scene(scale(cleaned.levels, subject, (low, high)), masked), False

    def _rescaled(self, cleaned: Cleaned, palette: Palette) -> Repair:
        if not self.recipe:
            return Repair(self._scene(cleaned)[0].levels)
        if cleaned.hidden > _MOST_HIDDEN:
            return _withheld("no_palette", f"{cleaned.hidden:.0%} of it is drawn over or is no thermogram")
        if cleaned.ends[1] - cleaned.ends[0] < _FEWEST_LEVELS:
            return _withheld("no_palette", "it shows next to no detail")
        scaling, drawn_over = self._scaling, self.site.range
        if scaling.range and not drawn_over:
            return _withheld("range")
        scene, own_span = self._scene(cleaned)
        levels, same_span = scene.levels, own_span and cleaned.clipped < 0.03
        if drawn_over:
            degrees = np.linspace(*drawn_over, 256, dtype=np.float32)
            scene = replace(scene, span=(float(degrees[cleaned.ends[0]]), float(degrees[cleaned.ends[1]])))
            if scaling.range:
                levels = scale(
                    degrees.take(cleaned.levels), scene.levels > 0 if scaling.masked else None, scaling.range
                )
                same_span = scaling.range == drawn_over
        equalised = padded = False
        if self.profile:
            if objection := self.profile.objection(scene, bool(scaling.range), picture=True):
                return _withheld("temperature", objection)
            if equalised := self.profile.is_equalised(scene):
                if scaling.range:
                    return _withheld("range", "its tone is equalised, so its colours no longer give degrees")
                levels = self.profile.with_usual_tone(scene).levels
            # Only where the training frames were cropped to the subject is its framing known.
            if padded := self.profile.least_extent >= 0.9 and scene.extent < self.profile.least_extent - 0.08:
                levels = np.ascontiguousarray(levels[bounds(levels > 0)])
        differences: dict[Reason, bool] = {
            "palette": palette.name not in (self.recipe.palette.name, *self.accepted),
            "span": not same_span,
            "overlay": cleaned.overlaid,
            "background": cleaned.foreign_background or padded,
            "tone": equalised,
        }
        return Repair(
            levels, tuple(reason for reason, differs in differences.items() if differs), scene=scene
        )

    def _with_shown_palette(self, repair: Repair, frame: Frame) -> Repair:
        """Name the picture of a radiometric file, whose temperatures tell which way the palette runs."""
        assert frame.picture is not None and frame.celsius is not None
        stored = frame.load_palettes()
        found = self._identify(frame.picture)
        if not found.palette and stored:
            found = identify(frame.picture, stored, stored[0])
        palette = found.palette
        if palette:
            levels = invert(np.ascontiguousarray(frame.picture[::4, ::4]), palette)[0]
            pair = [
                cv2.resize(np.nan_to_num(a.astype(np.float32)), (24, 24), interpolation=cv2.INTER_AREA)
                for a in (levels, frame.celsius)
            ]
            if min(a.std() for a in pair) > 0 and np.corrcoef(pair[0].ravel(), pair[1].ravel())[0, 1] < -0.6:
                palette = palette.reversed()
        return replace(repair, palette=palette, candidates=(palette.name,) if palette else found.candidates)


def _spans_its_palette(cleaned: Cleaned) -> bool:
    """Whether the subject was drawn from end to end, allowing for the extremes that a picture loses."""
    low, high = cleaned.reach if cleaned.subject is None else cleaned.ends
    if cleaned.exact and not cleaned.overlaid:
        # The coldest pixels have the colour of such a background, and the next coldest may be far off.
        return low <= (80 if cleaned.background_end == 1 else 8) and high >= 252
    # Compression, resampling and overlays wear down both ends, and a cut-out's cold rim most of all.
    return low <= (24 if cleaned.subject is None else 140) and high >= 241


def _withheld(reason: Reason, detail: str = "") -> Repair:
    return Repair(None, (reason,), detail)
