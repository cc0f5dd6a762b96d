"""The reasons for a verdict: what each one found, and what a site can do about it."""

from collections.abc import Iterable
from typing import Literal

Reason = Literal[
    "palette",
    "span",
    "overlay",
    "background",
    "tone",
    "no_palette",
    "direction",
    "greyed",
    "range",
    "temperature",
]

FINDINGS: dict[Reason, str] = {
    "palette": "in another palette than the model's",
    "span": "drawn over another temperature range",
    "overlay": "drawn over with text, a logo or a scale bar",
    "background": "on another background or with margins",
    "tone": "equalised in tone",
    "no_palette": "in no palette that we know, or not a plain thermogram",
    "direction": "in a palette whose hot end the scene does not tell",
    "greyed": "a colour thermogram turned grey",
    "range": "without the temperature range that this model needs",
    "temperature": "unlike the training data",
}

REMEDIES: dict[Reason, str] = {
    "palette": "Send temperatures, or set the camera to the model's palette.",
    "span": "Send temperatures, or draw each picture over the range that the model uses.",
    "overlay": "Send temperatures, or turn the camera's overlays off.",
    "background": "Send temperatures, or save the scene alone, framed and masked as in training.",
    "tone": "Send temperatures, or set the camera's colour distribution to linear.",
    "no_palette": "Send temperatures, or give the site's palette with --site-palette.",
    "direction": "Send temperatures, or say which way the palette runs with --site-palette.",
    "greyed": "Send the original file. If it really is White Hot, say so with --site-palette.",
    "range": "Send temperatures, or give the range of linear pictures with --site-range LO:HI.",
    "temperature": "Check the unit, the masking, and that nothing but the subject is in the frame.",
}


def finding(reason: Reason, seen: Iterable[str | None], own: str) -> str:
    """Goes on from "It is". `seen` are the palettes that were found, and `own` is the model's."""
    if reason == "palette":
        return f"in {', '.join(filter(None, seen))}, not the model's {own}"
    return FINDINGS[reason]
