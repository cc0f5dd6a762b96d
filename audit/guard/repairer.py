"""Bring any frame to the levels that a recipe would have given it, or say why that cannot be done."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from ...thermal.masks import bounds
from ...thermal.palettes.tables import BY_BAR, Palette
from ...thermal.profile.condition import Specimen, Wear
from ...thermal.profile.look import Drawn, Look, as_drawn
from ...thermal.profile.redraw import redrawn
from ...thermal.profile.reference import Profile
from ...thermal.profile.scene import Scene
from ...thermal.readers import Frame
from ...thermal.recipe import Levels, Recipe, Rgb, Scaling, scale
from ...thermal.repair.clean import Cleaned, clean
from ...thermal.repair.identify import Identification, identify
from ...thermal.repair.invert import invert
from ...thermal.repair.span import over_all_levels
from ...thermal.site import Site
from .reasons import REMEDIES, Reason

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

_NO_DEGREES = "the model's training pictures shared one span, whose degrees it was not told"
_GIVE_DEGREES = "Send pictures drawn over that span, or make the model again with --range LO:HI."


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
    drawn: Drawn | None = None
    stretched: bool = False
    """Whether its levels were moved to another span, be that usual for the model or not."""
    maybe_greyed: str | None = None
    """For a picture that was read as White Hot: a palette whose grey its tone fits better."""
    picture: Rgb | None = None
    """What a model that was trained on pictures is given, where that is more than the painted levels."""
    remedy: str = ""
    """What to do about a refusal, where its reason's usual remedy would not help."""

    @property
    def untouched(self) -> bool:
        """Whether the network is given the very picture that was read."""
        return self.picture is not None and not self.reasons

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
            narrowed=float(np.log(stretch)) if self.stretched else 0.0,
            equalised=float("tone" in self.reasons),
        )

    def specimen(self, scaling: Scaling) -> Specimen:
        """Its levels, with what is known of how they were recorded."""
        assert self.levels is not None
        span = scaling.range or (self.scene and self.scene.span)
        return Specimen(self.levels, None if self.cleaned else span, self.wear, self.picture)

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
        if frame.picture is None:
            assert frame.celsius is not None
            return self.of_temperatures(frame.celsius)
        if frame.celsius is None or self.scaling.lacks_degrees:
            return self.of_picture(frame.picture)
        # The code that such a model was trained with reads a radiometric file as any other picture.
        if self._look and self._look.untouched and (shown := self.of_picture(frame.picture)).untouched:
            return shown
        return self._with_shown_palette(self.of_temperatures(frame.celsius), frame)

    @property
    def _look(self) -> Look | None:
        return self.profile and self.profile.look

    @property
    def scaling(self) -> Scaling:
        return self.recipe.scaling if self.recipe else Scaling()

    def of_temperatures(self, celsius: NDArray[np.floating]) -> Repair:
        scaling = self.scaling
        if scaling.lacks_degrees:
            return replace(_withheld("range", _NO_DEGREES), remedy=_GIVE_DEGREES)
        scene = Scene.of(celsius, scaling)
        if self.profile:
            if not scaling.masked and np.isnan(celsius.min()) and np.isnan(celsius).mean() > _MOST_EMPTY:
                return _withheld("scene", "much of it has no reading, unlike the training data")
            if objection := self.profile.objection(scene, bool(scaling.range)):
                return _withheld(*objection)
        reasons: tuple[Reason, ...] = ("look",) if self._look and self._look.lacks_the_usual(None) else ()
        return Repair(scaling.levels(celsius) if scaling.range else scene.levels, reasons, scene=scene)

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
        drawn = Drawn.of(rgb, palette, cleaned)
        repair = self._rescaled(cleaned, drawn)
        return replace(
            repair,
            palette=palette,
            candidates=(palette.name,),
            cleaned=cleaned,
            drawn=drawn,
            maybe_greyed=None if stated else self._likeliest_bend(repair, cleaned, palette),
            picture=self._picture(rgb, repair, cleaned, palette),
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
        if grey and (reason := self.profile.greyed.objection(scene, cleaned, palette)):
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

    def _likeliest_bend(self, repair: Repair, cleaned: Cleaned, palette: Palette) -> str | None:
        """A picture with nothing else amiss is likely one like the training frames, and needs more doubt."""
        if not self.profile or palette.name != "white_hot":
            return None
        return self.profile.greyed.likeliest_bend(cleaned, clearly=not repair.reasons)

    def _scene(self, cleaned: Cleaned) -> Scene:
        return Scene(over_all_levels(cleaned, self.scaling.masked), self.scaling.masked)

    def _rescaled(self, cleaned: Cleaned, drawn: Drawn) -> Repair:
        """The recipe's levels, and each way in which the picture differed from them."""
        if not self.recipe:
            return Repair(self._scene(cleaned).levels)
        if refusal := self._unusable(cleaned, drawn.palette):
            return refusal
        scene = self._with_degrees(self._scene(cleaned), cleaned)
        if refusal := self._unlike_training(scene) or self._on_another_span(drawn):
            return refusal
        levels, same_span = self._on_recipes_span(scene, cleaned, drawn)
        equalised, padded = self._is_equalised(scene), self._is_padded(scene)
        if self.profile and equalised:
            levels = self.profile.with_usual_tone(scene).levels
        if padded:
            levels = np.ascontiguousarray(levels[bounds(levels > 0)])
        look = self._look
        differences: dict[Reason, bool] = {
            "palette": drawn.palette.name not in (self.recipe.palette.name, *self.accepted),
            "span": not same_span,
            "overlay": not look.has_usual_overlays(drawn) if look else cleaned.overlaid,
            "background": padded or self._has_another_background(cleaned, drawn),
            "tone": equalised,
            "look": bool(look and look.lacks_the_usual(drawn)),
        }
        reasons: tuple[Reason, ...] = tuple(reason for reason, differs in differences.items() if differs)
        stretched = not (same_span and (self.scaling.fixed or drawn.own_span))
        return Repair(levels, reasons, scene=scene, stretched=stretched)

    def _unusable(self, cleaned: Cleaned, palette: Palette) -> Repair | None:
        """The refusal of a picture that holds too little for this recipe."""
        if cleaned.hidden > _MOST_HIDDEN:
            return _withheld("no_palette", f"{cleaned.hidden:.0%} of it is drawn over or is no thermogram")
        if _is_blank(cleaned):
            return _withheld("no_palette", "it shows next to no detail")
        scaling = self.scaling
        if scaling.fixed and palette.doubt > BY_BAR:
            return _withheld("range", "its palette was learned without a colour bar, and so gives no degrees")
        return _withheld("range") if scaling.range and not (self.site.range or scaling.as_drawn) else None

    def _on_another_span(self, drawn: Drawn) -> Repair | None:
        """The refusal of a picture that has plainly lost the span which the training pictures shared."""
        scaling, look = self.scaling, self._look
        if not (look and scaling.as_drawn and look.is_stretched(drawn)) or (
            scaling.range and self.site.range
        ):
            return None
        refusal = _withheld("range", "it is drawn over its own span, and the training pictures shared one")
        return replace(refusal, remedy=REMEDIES["look"]) if scaling.lacks_degrees else refusal

    def _has_another_background(self, cleaned: Cleaned, drawn: Drawn) -> bool:
        """Where training painted the levels again, the palette's cold end is as good as the usual colour."""
        if not (look := self._look):
            return cleaned.foreign_background
        return not look.has_usual_surround(drawn) and (look.untouched or cleaned.foreign_background)

    def _picture(self, rgb: Rgb, repair: Repair, cleaned: Cleaned, seen: Palette) -> Rgb | None:
        """The picture itself if nothing was amiss, and else its repair with the usual overlays."""
        look, recipe = self._look, self.recipe
        if not (look and look.untouched and recipe) or repair.levels is None:
            return None
        if not repair.reasons:
            return rgb
        if "overlay" in repair.reasons or "background" in repair.reasons:
            return None
        return redrawn(repair.levels, rgb, seen, cleaned, recipe, look)

    def _unlike_training(self, scene: Scene) -> Repair | None:
        """The refusal of a picture's scene that the profile objects to."""
        fixed_range = bool(self.scaling.fixed)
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

    def _on_recipes_span(self, scene: Scene, cleaned: Cleaned, drawn: Drawn) -> tuple[Levels, bool]:
        """The levels over the recipe's span, and whether the picture was drawn over that span already."""
        scaling, look = self.scaling, self._look
        if scaling.lacks_degrees or (scaling.as_drawn and self.site.range in (None, scaling.range)):
            return as_drawn(cleaned, scaling.masked), True
        if not scaling.range:
            return scene.levels, look.has_usual_span(drawn) if look else drawn.own_span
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
