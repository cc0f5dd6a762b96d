"""The reasons for a verdict: what each one found, and what a site can do about it."""

from collections.abc import Iterable
from typing import Literal

Reason = Literal[
    "palette",
    "span",
    "overlay",
    "background",
    "tone",
    "orientation",
    "resolution",
    "noise",
    "blur",
    "compression",
    "framing",
    "look",
    "no_palette",
    "direction",
    "greyed",
    "range",
    "temperature",
    "scene",
    "uncertain",
]

FINDINGS: dict[Reason, str] = {
    "palette": "in another palette than the model's",
    "span": "drawn over another temperature range",
    "overlay": "drawn over with text, a logo or a scale bar",
    "background": "on another background or with margins",
    "tone": "equalised in tone",
    "orientation": "turned on its side or upside down",
    "resolution": "recorded at another resolution than the training frames",
    "noise": "noisier than the training frames",
    "blur": "more blurred than the training frames",
    "compression": "more compressed than the training frames",
    "framing": "cut, or framed more narrowly than the training frames",
    "look": "not a picture drawn as the model's training pictures were",
    "no_palette": "in no palette that we know, or not a plain thermogram",
    "direction": "in a palette whose hot end the scene does not tell",
    "greyed": "a colour thermogram turned grey",
    "range": "without the temperature range that this model needs",
    "temperature": "unlike the training data",
    "scene": "not the kind of scene that the model was trained on",
    "uncertain": "in a condition that could have changed the decision",
}

REMEDIES: dict[Reason, str] = {
    "palette": "Send temperatures, or set the camera to the model's palette.",
    "span": "Send temperatures, or draw each picture over the range that the model uses.",
    "overlay": "Send temperatures, or turn the camera's overlays off.",
    "background": "Send temperatures, or save the scene alone, framed and masked as in training.",
    "tone": "Send temperatures, or set the camera's colour distribution to linear.",
    "orientation": "Hold the camera as it was held for the training frames.",
    "resolution": "Send frames from a sensor like that of the training frames, at their own size.",
    "noise": "Use a camera with less noise, let it warm up, or average several frames.",
    "blur": "Focus the camera, and turn its smoothing off.",
    "compression": "Send temperatures, or save pictures as PNG.",
    "framing": "Send the whole frame, taken from as far away as the training frames.",
    "look": "Send pictures that are saved as the training pictures were, in palette, span and overlays.",
    "no_palette": "Send temperatures, or give the site's palette with --site-palette.",
    "direction": "Send temperatures, or say which way the palette runs with --site-palette.",
    "greyed": "Send the original file. If it really is White Hot, say so with --site-palette.",
    "range": "Send temperatures, or give the range of linear pictures with --site-range LO:HI.",
    "temperature": "Check the unit, the masking, and that nothing but the subject is in the frame.",
    "scene": "Send one whole frame of the body part that the model knows, framed and masked as in training.",
    "uncertain": "Send temperatures from a camera like that of the training frames, or train with --augment.",
}


_OF_DRAWING: tuple[Reason, ...] = ("palette", "span", "overlay", "background", "tone", "compression", "range")


def remedy_for(reason: Reason, wants_pictures: bool) -> str:
    """Temperatures are no remedy for a model that `wants_pictures`."""
    return REMEDIES["look" if wants_pictures and reason in (*_OF_DRAWING, "uncertain") else reason]


def finding(reason: Reason, seen: Iterable[str | None], own: str) -> str:
    """Goes on from "It is". `seen` are the palettes that were found, and `own` is the model's."""
    if reason == "palette":
        return f"in {', '.join(filter(None, seen))}, not the model's {own}"
    return FINDINGS[reason]
