"""Bring any frame to the levels that a recipe would have given it, or say why that cannot be done."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from ...thermal.masks import bounds
from ...thermal.palettes.tables import BY_BAR, Palette
from ...thermal.profile.condition import Specimen, Wear
from ...thermal.profile.reference import Profile
from ...thermal.profile.scene import Scene
from ...thermal.readers import Frame
from ...thermal.recipe import Levels, Recipe, Rgb, Scaling, scale
from ...thermal.repair.clean import Cleaned, clean
from ...thermal.repair.identify import Identification, identify
from ...thermal.repair.invert import invert
from ...thermal.repair.span import is_clipped, over_all_levels, spans_its_palette
from ...thermal.site import Site
from .reasons import Reason

_MOST_HIDDEN = 0.35
"""The share of the subject that may be filled in. Beyond it the network would see mostly our guess."""
_MOST_EMPTY = 0.05
"""The share of an unmasked frame that may have no reading. Dead pixels are far fewer, and a mask far more."""
_FEWEST_LEVELS = 8
"""A picture that spans fewer levels shows its rounding and compression, and no scene."""
_STRONG_PRIOR = 8.0
"""In log odds of forward: the site has said so, or the palette is in colour, which hardly anyone reverses."""
_BACKGROUND_PRIOR = 3.0
"""In log odds of forward: in grey, a background is mostly drawn as the cold end."""
_CROPPED = 0.9
"""A share of the frame's side. Training subjects that all span this much were cropped to their outline."""
_PADDING = 0.08
"""A share of the frame's side. A subject that spans this much less has been given a border."""
_THUMBNAIL = (24, 24)
"""In pixels: so coarse that overlays, and a picture's offset from its temperatures, do not matter."""
_OPPOSED = -0.6
"""A correlation of levels with temperatures. Below it the palette runs the other way."""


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
    scene: Scene | None = None
    cleaned: Cleaned | None = None
    """A picture's levels as it drew them, and what had to be guessed. None for temperatures."""
    coarser: Levels | None = None
    """A screen's picture at the resolution of the training frames, for a model without a calibration."""

    @property
    def unrecovered(self) -> float | None:
        return self.cleaned.unrecovered if self.cleaned else None

    @property
    def lossless(self) -> bool:
        """False for a picture that compression or resampling has worn."""
        return self.cleaned is None or self.cleaned.exact

    @property
    def wear(self) -> Wear:
        if not (cleaned := self.cleaned):
            return Wear()
        stretch = 255 / max(cleaned.ends[1] - cleaned.ends[0], 1)
        return Wear(
            lossy=float(not cleaned.exact),
            misfit=0.0 if cleaned.exact else float(np.log1p(cleaned.misfit)),
            hidden=cleaned.hidden**0.5,
            flat=max(cleaned.unrecovered - cleaned.hidden, 0) ** 0.5,
            overlaid=float(cleaned.overlaid),
            narrowed=float(np.log(stretch)) if "span" in self.reasons else 0.0,
            equalised=float("tone" in self.reasons),
        )

    def specimen(self, scaling: Scaling) -> Specimen:
        """Its levels, with what is known of how they were recorded."""
        assert self.levels is not None
        span = scaling.range or (self.scene and self.scene.span)
        return Specimen(self.levels, None if self.cleaned else span, self.wear)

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
    def scaling(self) -> Scaling:
        return self.recipe.scaling if self.recipe else Scaling()

    def of_temperatures(self, celsius: NDArray[np.floating]) -> Repair:
        scaling = self.scaling
        scene = Scene.of(celsius, scaling)
        if self.profile:
            if not scaling.masked and np.isnan(celsius.min()) and np.isnan(celsius).mean() > _MOST_EMPTY:
                return _withheld("scene", "much of it has no reading, unlike the training data")
            if objection := self.profile.objection(scene, bool(scaling.range)):
                return _withheld(*objection)
        return Repair(scaling.levels(celsius) if scaling.range else scene.levels, scene=scene)

    def of_picture(self, rgb: Rgb) -> Repair:
        """Name the palette, find its hot end, clean the levels, and scale them as the recipe does."""
        found = self.identify(rgb)
        if not found.palette:
            detail = "it shows too little of its palette to tell which it is" if found.candidates else ""
            return replace(_withheld("no_palette", detail), candidates=found.candidates)
        likeliest, stated = self.likeliest_way(found.palette)
        cleaned = clean(rgb, likeliest, self.scaling.masked)
        palette = self._way_of_the_scene(cleaned, likeliest, stated)
        if isinstance(palette, Repair):
            return palette
        if palette is not likeliest:
            cleaned = clean(rgb, palette, self.scaling.masked)
        repair = self._rescaled(cleaned, palette)
        return replace(
            repair,
            palette=palette,
            candidates=(palette.name,),
            cleaned=cleaned,
            coarser=self._coarser(repair.levels, cleaned),
        )

    def identify(self, rgb: Rgb) -> Identification:
        own = (self.recipe.palette,) if self.recipe else ()
        return identify(rgb, own, self.site.palette, tuple(each.palette for each in self.site.found))

    def likeliest_way(self, palette: Palette) -> tuple[Palette, bool]:
        """The palette or its reverse, and whether the site said so."""
        stated = self.site.palette
        for own in (stated, *(each.palette for each in self.site.found), self.recipe and self.recipe.palette):
            if own and own.same_colours_as(palette):
                return (palette if own.same_as(palette) else palette.reversed()), own is stated
        return palette, False

    def _way_of_the_scene(self, cleaned: Cleaned, palette: Palette, stated: bool) -> Palette | Repair:
        """The palette, or its reverse, or the refusal of a scene that does not tell which."""
        if not self.profile or _is_blank(cleaned):
            return palette
        scene, grey = self._scene(cleaned), palette.is_grey and not stated
        if grey and self.profile.greyed.fires(scene):
            # That test knows only the model's own scenes, and any other may set it off.
            reason = "greyed" if self.profile.greyed.knows(scene) else "scene"
            refusal = self._unlike_training(scene)
            refusal = refusal if refusal and refusal.reasons == ("scene",) else _withheld(reason)
            return replace(refusal, palette=palette, candidates=(palette.name,))
        learned = next(
            (each for each in self.site.found if each.palette.doubt and each.palette.same_as(palette)), None
        )
        open_to_doubt = grey or bool(learned and not learned.oriented)
        prior = _BACKGROUND_PRIOR * cleaned.background_end if open_to_doubt else _STRONG_PRIOR
        direction = self.profile.direction.of(scene, prior)
        if direction == "forward" or (direction == "unsure" and not open_to_doubt):
            return palette
        # A background in a colour palette's cold end says forward too clearly to be overruled.
        # So do all the other pictures of a learned one.
        may_turn = open_to_doubt or not (stated or learned or cleaned.background_end == 1)
        if direction == "reversed" and may_turn:
            return palette.reversed()
        detail = "its scene contradicts --site-palette" if stated else ""
        return replace(_withheld("direction", detail), candidates=(palette.name, palette.reversed().name))

    def _scene(self, cleaned: Cleaned) -> Scene:
        return Scene(over_all_levels(cleaned, self.scaling.masked), self.scaling.masked)

    def _rescaled(self, cleaned: Cleaned, palette: Palette) -> Repair:
        """The recipe's levels, and each way in which the picture differed from them."""
        if not self.recipe:
            return Repair(self._scene(cleaned).levels)
        if refusal := self._unusable(cleaned, palette):
            return refusal
        scene = self._with_degrees(self._scene(cleaned), cleaned)
        if refusal := self._unlike_training(scene):
            return refusal
        levels, same_span = self._on_recipes_span(scene, cleaned)
        equalised, padded = self._is_equalised(scene), self._is_padded(scene)
        if self.profile and equalised:
            levels = self.profile.with_usual_tone(scene).levels
        if padded:
            levels = np.ascontiguousarray(levels[bounds(levels > 0)])
        differences: dict[Reason, bool] = {
            "palette": palette.name not in (self.recipe.palette.name, *self.accepted),
            "span": not same_span,
            "overlay": cleaned.overlaid,
            "background": cleaned.foreign_background or padded,
            "tone": equalised,
        }
        reasons: tuple[Reason, ...] = tuple(reason for reason, differs in differences.items() if differs)
        return Repair(levels, reasons, scene=scene)

    def _unusable(self, cleaned: Cleaned, palette: Palette) -> Repair | None:
        """The refusal of a picture that holds too little for this recipe."""
        if cleaned.hidden > _MOST_HIDDEN:
            return _withheld("no_palette", f"{cleaned.hidden:.0%} of it is drawn over or is no thermogram")
        if _is_blank(cleaned):
            return _withheld("no_palette", "it shows next to no detail")
        if self.scaling.range and palette.doubt > BY_BAR:
            return _withheld("range", "its palette was learned without a colour bar, and so gives no degrees")
        return _withheld("range") if self.scaling.range and not self.site.range else None

    def _unlike_training(self, scene: Scene) -> Repair | None:
        """The refusal of a picture's scene that the profile objects to."""
        fixed_range = bool(self.scaling.range)
        if self.profile and (objection := self.profile.objection(scene, fixed_range, picture=True)):
            return _withheld(*objection)
        if fixed_range and self._is_equalised(scene):
            return _withheld("range", "its tone is equalised, so its colours no longer give degrees")
        return None

    @property
    def _degrees(self) -> NDArray[np.float32]:
        """The °C of each level, by the site's range."""
        assert self.site.range
        return np.linspace(*self.site.range, 256, dtype=np.float32)

    def _with_degrees(self, scene: Scene, cleaned: Cleaned) -> Scene:
        if not self.site.range:
            return scene
        low, high = self._degrees[list(cleaned.ends)].tolist()
        return replace(scene, span=(low, high))

    def _on_recipes_span(self, scene: Scene, cleaned: Cleaned) -> tuple[Levels, bool]:
        """The levels over the recipe's span, and whether the picture was drawn over that span already."""
        scaling = self.scaling
        if not scaling.range:
            return scene.levels, spans_its_palette(cleaned) and not is_clipped(cleaned)
        subject = scene.levels > 0 if scaling.masked else None
        levels = scale(self._degrees.take(cleaned.levels), subject, scaling.range)
        return levels, scaling.range == self.site.range

    def _is_equalised(self, scene: Scene) -> bool:
        return bool(self.profile and self.profile.is_equalised(scene))

    def _is_padded(self, scene: Scene) -> bool:
        """Only where the training frames were cropped to the subject is its framing known."""
        usual = self.profile.least_extent if self.profile else 0.0
        return usual >= _CROPPED and scene.extent < usual - _PADDING

    def _coarser(self, levels: Levels | None, cleaned: Cleaned) -> Levels | None:
        """Cameras enlarge what they save. Edges sharper than any in training would bias the network."""
        if self.profile and levels is not None and (cleaned.overlaid or not cleaned.exact):
            return self.profile.at_usual_resolution(levels, self.scaling.masked)
        return None

    def _with_shown_palette(self, repair: Repair, frame: Frame) -> Repair:
        """Name the picture of a radiometric file, whose temperatures tell which way the palette runs."""
        assert frame.picture is not None and frame.celsius is not None
        stored = frame.load_palettes()
        found = self.identify(frame.picture)
        if not found.palette and stored:
            found = identify(frame.picture, stored, stored[0])
        palette = found.palette
        if palette and _runs_backwards(frame.picture, palette, frame.celsius):
            palette = palette.reversed()
        return replace(repair, palette=palette, candidates=(palette.name,) if palette else found.candidates)


def _is_blank(cleaned: Cleaned) -> bool:
    return cleaned.ends[1] - cleaned.ends[0] < _FEWEST_LEVELS


def _runs_backwards(rgb: Rgb, palette: Palette, celsius: NDArray[np.floating]) -> bool:
    levels = invert(np.ascontiguousarray(rgb[::4, ::4]), palette)[0]
    shown, measured = (
        cv2.resize(np.nan_to_num(each.astype(np.float32)), _THUMBNAIL, interpolation=cv2.INTER_AREA).ravel()
        for each in (levels, celsius)
    )
    return bool(min(shown.std(), measured.std()) > 0 and np.corrcoef(shown, measured)[0, 1] < _OPPOSED)


def _withheld(reason: Reason, detail: str = "") -> Repair:
    return Repair(None, (reason,), detail)
