"""The steps of the guard as functions, for notebooks and scripts."""

import os
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..models.model import Model
from ..support.errors import PaletteAuditError
from ..support.text import display_path
from ..thermal import readers
from ..thermal.palettes.tables import Palette
from ..thermal.readers import Frame, Source
from ..thermal.recipe import Range, Scaling, paint
from ..thermal.repair.identify import Identification
from ..thermal.site import Site, load_palette
from .guard.examine import Guard
from .guard.repairer import Repairer
from .guard.result import Result
from .guard.wording import why_withheld


def read(source: Source, units: str | None = None, shape: str | None = None) -> Frame:
    """The temperatures or the picture of a file with one frame. For a sequence, use `read_frames`.

    Args:
        source: A path, a file's bytes, an array or a Pillow image.
        units: The unit of numbers that state none: `C`, `F`, `K`, or one count's step, as in `0.01K`.
        shape: `ROWSxCOLUMNS`, for a frame that is stored as one line.

    Example:
        >>> read(np.arange(240, 336).reshape(8, 12), units="0.1C").celsius.max().item()
        33.5
    """
    return _frame(source, Site.parse(units=units, shape=shape))


def read_frames(source: Source, units: str | None = None, shape: str | None = None) -> Iterator[Frame]:
    """Each frame of a file in turn.

    A frame that cannot be read keeps its place, and those after it follow. Its `error` says why, asking for
    its pixels raises that error, and `guard` calls it `unreadable`. A file with no frame at all raises.

    Args:
        source: A path, a file's bytes, an array or a Pillow image.
        units: The unit of numbers that state none: `C`, `F`, `K`, or one count's step, as in `0.01K`.
        shape: `ROWSxCOLUMNS`, for a log that holds one frame a line.

    Example:
        >>> warm = np.linspace(24, 33, 96).reshape(8, 12)
        >>> [frame.index for frame in read_frames(np.stack([warm, warm * 0, warm])) if not frame.error]
        [0, 2]
    """
    return Site.parse(units=units, shape=shape).frames(source)


def render(
    source: Source | Frame,
    palette: str | Palette,
    *,
    range: Range | None = None,
    background: float | None = None,
) -> NDArray[np.uint8]:
    """Temperatures as an RGB picture, over `range` or else their own. `background` is a masking value."""
    celsius = _frame(source).celsius
    if celsius is None:
        raise PaletteAuditError(
            "This is a picture, not temperatures. Use repair() to repaint it for a model."
        )
    levels = Scaling(range=range, background=background).levels(celsius)
    return paint(levels, palette if isinstance(palette, Palette) else load_palette(palette))


def identify(source: Source | Frame, *, site: Site | None = None) -> Identification:
    """The palette that a picture shows. Without a model's profile, grey is White Hot."""
    found = Repairer(site=site or Site())(_frame(source, site))
    return Identification(found.palette, found.candidates)


def repair(source: Source | Frame, model: Model, *, site: Site | None = None) -> NDArray[np.uint8]:
    """The RGB picture that the model's recipe would have made. Raises where we cannot vouch for one."""
    found = Guard(model, site or Site()).repairer(_frame(source, site))
    if found.levels is None:
        raise PaletteAuditError(f"No repair, because {why_withheld(found)}")
    return paint(found.levels, model.metadata.recipe.palette)


def guard(source: Source | Frame, model: Model | None = None, *, site: Site | None = None) -> Result:
    """One image's verdict and prediction. A damaged file gives `unreadable`, and does not raise."""
    guarding = Guard(model, site or Site())
    path = display_path(source) if isinstance(source, str | os.PathLike) else "image"
    if isinstance(source, Frame):
        return guarding.examine(source, path).result
    result = next(guarding.examine_file(source, path)).result
    if result.frame is not None:
        raise PaletteAuditError(f"{path} is a sequence of frames. Guard each from read_frames().")
    return result


def _frame(source: Source | Frame, site: Site | None = None) -> Frame:
    if isinstance(source, Frame):
        return source
    frame = readers.read(source, site and site.units, site and site.shape)
    if frame.index is not None:
        raise PaletteAuditError("This file is a sequence of frames. Take each in turn from read_frames().")
    return frame
