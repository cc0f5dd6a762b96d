"""What every report shares: the page's frame, pictures inside it, and the versions that made it."""

import base64
import io
import platform
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..models.attention import THRESHOLD, enlarged
from ..support.text import counted
from ..thermal.masks import Mask
from ..thermal.palettes.tables import Palette, get_palette
from ..thermal.recipe import Levels, Rgb, paint

_THUMBNAIL = 288


def versions(*more: str) -> dict[str, str]:
    from ..models.runtime import ort

    names = ("palette-audit", "numpy", "pillow", *more)
    found = {name: metadata.version(name) for name in names}
    return found | {"onnxruntime": ort.__version__, "python": platform.python_version()}


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


@cache
def _environment(package: str) -> Any:
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

    loader = ChoiceLoader([PackageLoader(package), PackageLoader(str(__package__))])
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {
        "figure": figure,
        "percent": percent,
        "bar": colour_bar,
        "counted": counted,
        "share": share,
    }
    return environment


def render_page(package: str, template: str, made_at: datetime | None, **values: object) -> str:
    """From the `templates` folder of `package`, which may extend those of this one."""
    return _environment(package).get_template(template).render(values, made_at=made_at)


def figure(value: float | None, digits: int = 3) -> str:
    return "–" if value is None else f"{round(value, digits) + 0.0:.{digits}f}"


def percent(value: float | None) -> str:
    """Never rounded to 0% or 100% unless it is so."""
    if value is None:
        return "–"
    return f"{value:.1%}" if 0 < value < 0.01 or 0.99 < value < 1 else f"{value:.0%}"


def share(value: float, of: int) -> str:
    """As in "1 of 27 (4%)"."""
    return f"{round(value * of):,} of {of:,} ({percent(value)})"


def embedded(rgb: Rgb) -> str:
    """A small picture as a data URI."""
    image, file = Image.fromarray(rgb), io.BytesIO()
    image.thumbnail((_THUMBNAIL, _THUMBNAIL))
    image.save(file, "PNG", compress_level=3)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def colour_bar(palette: Palette) -> str:
    return embedded(palette.colours[None])


def attention_over_grey(levels: Levels, attention: NDArray[np.floating]) -> Rgb:
    """On grey, so that maps can be compared whatever palette the model saw."""
    heat = paint(
        (enlarged(attention, (levels.shape[0], levels.shape[1])) * 255).astype(np.uint8), get_palette("jet")
    )
    return (0.45 * heat + 0.55 * levels[..., None]).astype(np.uint8)


def overlap_panels(levels: Levels, mask: Mask, attention: NDArray[np.floating]) -> dict[str, str]:
    """The marked region, the attended region, and the pixels in both."""
    attended = enlarged(attention, (mask.shape[0], mask.shape[1])) >= THRESHOLD
    panels = {}
    for title, where in {"Mask": mask, "Attention": attended, "Overlap": mask & attended}.items():
        lit = np.asarray(Image.fromarray(where).resize(levels.shape[::-1], Image.Resampling.NEAREST))
        grey = levels[..., None] * 0.6
        panels[title] = embedded(np.where(lit[..., None], grey * 0.5 + [170, 110, 0], grey).astype(np.uint8))
    return panels
