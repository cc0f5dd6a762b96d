"""Draw levels as a site might, to measure what repair costs, to gate a model and to augment its training."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .masks import histogram
from .palettes.tables import Palette
from .recipe import Levels, Rgb, paint

CAMERA_SIDE = 320


@dataclass(frozen=True)
class Drawing:
    """One way to turn a frame into a picture."""

    palette: Palette
    quality: int | None = None
    """For JPEG; None is lossless."""
    overlay: bool = False
    stretch: tuple[float, float] = (0.0, 1.0)
    """The part of the palette that the frame's levels are drawn on, as when the span is wider."""
    blur: float = 1.0
    """The picture is shrunk by this factor and enlarged again."""
    equalised: float = 0.0
    """How far the levels are moved toward being used equally often, from 0 to 1."""
    on_black: bool = False
    """Whether a masked background is black, and not the palette's cold end."""
    clutter: float = 0.0
    """From 0 to 1: how much an overlay has beyond a scale bar and a reading, and how large it is drawn."""
    wobble: float = 0.0
    """In RGB units: how far its colours are from the table, as one camera's copy of a palette is."""
    screen: int = CAMERA_SIDE
    """In pixels: a JPEG or an annotated picture whose longer side is shorter is first enlarged."""

    def image(self, levels: Levels, masked: bool) -> Image.Image:
        rgb = paint(self._drawn_levels(levels, masked), self._table)
        image = Image.fromarray(rgb * (levels > 0)[..., None] if masked and self.on_black else rgb)
        if self.blur > 1:
            small = (round(image.width / self.blur), round(image.height / self.blur))
            image = image.resize(small, Image.Resampling.BILINEAR).resize(
                image.size, Image.Resampling.BICUBIC
            )
        # Cameras save their pictures, and draw on them, at a screen's size even if the sensor is smaller.
        factor = -(-self.screen // max(image.size))
        if factor > 1 and (self.quality or self.overlay):
            image = image.resize((image.width * factor, image.height * factor), Image.Resampling.NEAREST)
        if self.overlay:
            _draw_overlay(image, self.palette, self.clutter)
        return image

    @property
    def _table(self) -> Palette:
        if not self.wobble or self.palette.is_grey:
            return self.palette
        waves = np.sin(np.arange(256)[:, None] / [9, 13, 17] + 7 * self.wobble * np.arange(1, 4))
        return Palette.from_colours(
            self.palette.name, (self.palette.colours + self.wobble * waves).clip(0, 255)
        )

    def _drawn_levels(self, levels: Levels, masked: bool) -> Levels:
        (low, high), table = self.stretch, np.arange(256.0)
        if self.equalised:
            counts = histogram(levels, levels >= masked)
            ranks = (counts.cumsum() - counts / 2) / counts.sum()
            table += self.equalised * (255 * ranks - table)
        moved = np.rint(255 * low + table * (high - low)).astype(np.uint8)
        moved[: int(masked)] = 0
        return moved.take(levels)

    def encoded(self, levels: Levels, masked: bool) -> bytes:
        file = io.BytesIO()
        self.image(levels, masked).save(file, "JPEG" if self.quality else "PNG", quality=self.quality)
        return file.getvalue()

    def __call__(self, levels: Levels, masked: bool) -> Rgb:
        """The picture as it would be read back."""
        if self.quality:
            return np.asarray(Image.open(io.BytesIO(self.encoded(levels, masked))))
        return np.asarray(self.image(levels, masked))


def _draw_overlay(image: Image.Image, palette: Palette, clutter: float) -> None:
    (width, height), side = image.size, round(min(image.size) * (1 + clutter / 2))
    size, thick = max(9, side // 18), max(4, side // 28)
    top, length, left = height // 5, 3 * height // 5, width - thick - 4
    ramp = np.linspace(255, 0, length).astype(np.uint8)[:, None].repeat(thick, axis=1)
    image.paste(Image.fromarray(paint(ramp, palette)), (left, top))
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(size)
    pen.rectangle((left - 1, top - 1, left + thick, top + length), outline="white")
    labels = [
        ((width - 3, top - 4), "36.0", "rb"),
        ((width - 3, top + length + 5), "20.0", "rt"),
        ((4, 4), "Spot 31.4", "lt"),
        ((4, height - 4), "e=0.98 14:05", "lb"),
    ]
    # As clutter rises, a camera adds a line of settings, then a marker, and then boxes under its text.
    settings, marker, boxes = clutter > np.array([0.2, 0.4, 0.6])
    for place, text, anchor in labels if settings else labels[:-1]:
        if boxes:
            pen.rectangle(pen.textbbox(place, text, font, anchor, stroke_width=2), fill="black")
        pen.text(place, text, "white", font, anchor)
    if marker:
        pen.circle((width // 2, height // 2), size // 2, outline="white")
        pen.text((width // 2, height // 2), "+", "white", font, "mm")
