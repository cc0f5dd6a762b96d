"""Send a model's own frames through simulated cameras, and through the repair that their files would get."""

from dataclasses import dataclass

import numpy as np

from ...thermal.conditions import Camera, Condition
from ...thermal.palettes.tables import Palette, get_palette
from ...thermal.profile.condition import Specimen
from ...thermal.profile.redraw import redrawn
from ...thermal.profile.reference import Profile
from ...thermal.profile.scene import LUMA
from ...thermal.readers import Frame
from ...thermal.readers.pictures import from_rgb
from ...thermal.recipe import Levels, Range, Recipe, Rgb, Scaling, paint
from ...thermal.sensor import Values
from ...thermal.site import Site
from .repairer import Repairer

_ANY_SPAN = (25.0, 35.0)
"""In °C, for a frame whose own span is not known. Scaling each image by itself makes any span as good."""


def temperatures_of(specimen: Specimen, scaling: Scaling) -> Values:
    """Temperatures that scale to its levels again, with NaN on a masked background."""
    (low, high), first = scaling.fixed or specimen.span or _ANY_SPAN, int(scaling.masked)
    degrees = low + (np.arange(256) - first + 0.5) * (high - low) / (256 - first)
    degrees[:first] = np.nan
    return degrees.astype(np.float32).take(specimen.levels)


def captured(
    camera: Camera, celsius: Values, scaling: Scaling, rng: np.random.Generator
) -> tuple[Frame, Site]:
    """The camera's file as it is read, and the site options that such a file needs."""
    saved, drawing = camera.capture(celsius, scaling, rng), camera.drawing
    if not drawing:
        return Frame(saved.astype(np.float32)), Site()
    site = Site(drawing.palette, scaling.range and drawn_over(scaling.range, drawing.stretch))
    return from_rgb(saved.astype(np.uint8)), site


def drawn_over(span: Range, stretch: tuple[float, float]) -> Range:
    """The °C at the palette's ends, if `span` takes up only `stretch` of it."""
    start, end = stretch
    whole = (span[1] - span[0]) / (end - start)
    return span[0] - start * whole, span[1] + (1 - end) * whole


@dataclass(frozen=True)
class Simulator:
    recipe: Recipe
    profile: Profile

    def copy(self, specimen: Specimen, condition: Condition, rng: np.random.Generator) -> Specimen | None:
        """The specimen as it would reach the judge from such a camera. None if repair would withhold it."""
        scaling = self.recipe.scaling
        camera = condition.camera(specimen.levels.shape, self.recipe.palette, rng)
        if scaling.lacks_degrees and camera.drawing and camera.drawing.stretch != (0, 1):
            return None  # No repair can bring it to a span that is not known.
        frame, site = captured(camera, temperatures_of(specimen, scaling), scaling, rng)
        if frame.celsius is not None:
            levels, span = scaling.apply(frame.celsius)
            return Specimen(levels, specimen.span and span, specimen.wear)
        repair = Repairer(self.recipe, self.profile, site=site)(frame)
        if repair.levels is None:
            return None
        return Specimen(repair.levels, None, specimen.wear.and_then(repair.wear), repair.picture)

    def greyed(self, levels: Levels, palette: Palette) -> Levels:
        """As repair would read their picture in `palette`, were it turned grey and taken for White Hot."""
        grey = get_palette("white_hot")
        rgb = paint(np.rint(palette.colours @ LUMA).astype(np.uint8).take(levels), grey)
        read = Repairer(self.recipe, site=Site(grey, self.recipe.scaling.range)).of_picture(rgb).levels
        return levels if read is None else read

    def redrawn(self, rgb: Rgb) -> Rgb | None:
        """A training picture as repair would rebuild it, had it come in another palette."""
        repair, look = Repairer(self.recipe, self.profile).of_picture(rgb), self.profile.look
        if repair.levels is None or not (repair.cleaned and repair.palette and look):
            return None
        return redrawn(repair.levels, rgb, repair.palette, repair.cleaned, self.recipe, look)
