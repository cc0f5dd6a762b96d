"""The steps of the guard as functions, for notebooks and scripts."""

import os
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from ..models.model import Model
from ..support.errors import PaletteAuditError
from ..support.text import display_path
from ..thermal import readers
from ..thermal.datasets.sets import site_set
from ..thermal.palettes.tables import Palette
from ..thermal.readers import Frame, Source
from ..thermal.recipe import Range, Scaling, paint, parse_range
from ..thermal.repair.identify import Identification
from ..thermal.site import Site, load_palette
from .arguments import as_path, of_kind
from .guard.examine import Guard
from .guard.result import Result
from .guard.survey.run import FEWEST_PICTURES, commonest_palette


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
    """Temperatures as an RGB picture, `[rows, columns, 3]`.

    Args:
        source: A path, a file's bytes, an array or a `Frame` that holds temperatures.
        palette: A `Palette`, or what `load_palette` takes.
        range: The °C at the palette's two ends. By default they are the frame's own extremes.
        background: The value that masks the background, which then gets the coldest colour to itself.

    Example:
        >>> render(np.linspace(20, 36, 96).reshape(8, 12), "white_hot", range=(20, 36))[-1, -1].tolist()
        [255, 255, 255]
    """
    celsius = _frame(source).celsius
    if celsius is None:
        raise PaletteAuditError(
            "This is a picture, not temperatures. Use repair() to repaint it for a model."
        )
    try:
        scaling = Scaling(range=range and parse_range(":".join(map(str, range))), background=background)
    except TypeError, ValidationError:
        raise PaletteAuditError("Give range as two numbers, and background as one.") from None
    return paint(scaling.levels(celsius), palette if isinstance(palette, Palette) else load_palette(palette))


def identify(source: Source | Frame, *, site: Site | None = None) -> Identification:
    """The palette that a picture shows. Without a model's profile, grey is White Hot.

    Args:
        source: A path, a file's bytes, an array, a Pillow image or a `Frame`.
        site: What the site knows of its files. Its palette is one more to choose from, and wins a tie.

    Example:
        >>> identify(render(np.linspace(20, 36, 4800).reshape(60, 80), "turbo")).palette.name
        'turbo'
    """
    found = _guard(None, site).repairer(_frame(source, site))
    return Identification(found.palette, found.candidates)


def learn_palette(
    sources: Source | Iterable[Source], model: Model | None = None, *, site: Site | None = None
) -> Palette:
    """The palette that most of these pictures are drawn in, learned from them if we lack it.

    Args:
        sources: A folder, or some paths, files' bytes, arrays or Pillow images. A dozen will do.
        model: Its training scenes tell the hot end, and the spacing where there is no colour bar.
        site: What the site knows of its files.

    Returns:
        A table for `Site(palette)`. For a folder with several, `audit_site` gives each.

    Raises:
        PaletteAuditError: If the pictures bear out no palette, as photographs do not.

    Example:
        >>> from palette_audit.thermal.phantoms import phantoms
        >>> learn_palette([render(each.celsius, "cubehelix") for each in phantoms(4, seed=7)]).name
        'learned_1'
    """
    repairer = _guard(model, site).repairer
    if isinstance(sources, str | os.PathLike):
        sources = [
            entry.file.location for entry in site_set([as_path(sources, "sources")], None, None, ())[0]
        ]
    elif isinstance(sources, bytes) or not isinstance(sources, Iterable):
        sources = [sources]
    if palette := commonest_palette(repairer, list(sources)):
        return palette
    raise PaletteAuditError(
        f"No palette fits all these pictures. Give {FEWEST_PICTURES} or more different thermograms of one "
        "camera, in colour."
    )


def repair(source: Source | Frame, model: Model, *, site: Site | None = None) -> NDArray[np.uint8]:
    """The RGB picture that the model's recipe would have made, upright and at the image's own size.

    Args:
        source: A path, a file's bytes, an array, a Pillow image or a `Frame`.
        model: The model whose recipe to follow.
        site: What the site knows of its files.

    Raises:
        PaletteAuditError: Where `guard` would give no prediction.

    Example:
        >>> from palette_audit.thermal.phantoms import phantoms
        >>> celsius, model = phantoms(1, seed=7)[0].celsius, Model.load("models/demo.onnx")
        >>> np.array_equal(repair(render(celsius, "white_hot"), model), render(celsius, "ironbow"))
        True
    """
    found = _guard(of_kind(model, Model, "model"), site).examine(_frame(source, site), "image")
    if (picture := found.picture) is None:
        raise PaletteAuditError(f"No repair. {found.result.warning}")
    return picture


def guard(source: Source | Frame, model: Model | None = None, *, site: Site | None = None) -> Result:
    """One image's verdict and prediction. A damaged file gives `unreadable`, and does not raise.

    Args:
        source: A path, a file's bytes, an array, a Pillow image or a `Frame`.
        model: Without one, the image is only read, and its palette named.
        site: What the site knows of its files.

    Example:
        >>> from palette_audit.thermal.phantoms import phantoms
        >>> upright, model = phantoms(1, seed=7)[0].celsius, Model.load("models/demo.onnx")
        >>> guard(upright, model).verdict, guard(upright[:50], model).reasons
        ('ok', ['scene'])
    """
    guarding = _guard(model, site)
    path = display_path(source) if isinstance(source, str | os.PathLike) else "image"
    if isinstance(source, Frame):
        return guarding.examine(source, path).result
    result = next(guarding.examine_file(source, path)).result
    if result.frame is not None:
        raise PaletteAuditError(f"{path} is a sequence of frames. Guard each from read_frames().")
    return result


def _guard(model: Model | None, site: Site | None) -> Guard:
    checked = None if model is None else of_kind(model, Model, "model")
    return Guard(checked, of_kind(site or Site(), Site, "site"))


def _frame(source: Source | Frame, site: Site | None = None) -> Frame:
    if isinstance(source, Frame):
        return source
    frame = readers.read(source, site and site.units, site and site.shape)
    if frame.index is not None:
        raise PaletteAuditError("This file is a sequence of frames. Take each in turn from read_frames().")
    return frame
