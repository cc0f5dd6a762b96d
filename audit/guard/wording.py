"""The sentences of a result's warning: what was found, what was done, and what the site should change."""

from ...models.metadata import Metadata
from ...thermal.repair.invert import flat_levels
from .repairer import Reason, Repair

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


def why_withheld(repair: Repair) -> str:
    """Goes on from the file's name."""
    reason = repair.reasons[0]
    detail = f": {repair.detail}" if repair.detail else ""
    choices = f" It could be {' or '.join(repair.candidates)}." if len(repair.candidates) > 1 else ""
    return f"it is {FINDINGS[reason]}{detail}.{choices} {REMEDIES[reason]}"


def warning(repair: Repair, metadata: Metadata | None) -> str | None:
    if repair.levels is None:
        return f"No prediction, because {why_withheld(repair)}"
    if not repair.reasons or not metadata or not repair.palette:
        return None
    found = FINDINGS | {
        "palette": f"in {repair.palette.name}, not the model's {metadata.recipe.palette.name}"
    }
    parts = [
        f"It is {'; '.join(found[reason] for reason in repair.reasons)}. It was repaired for the prediction."
    ]
    if repair.unrecovered and repair.unrecovered >= 0.005:
        parts.append(f"{repair.unrecovered:.0%} of its pixels had to be guessed.")
    if flat_levels(repair.palette).any():
        parts.append(f"{repair.palette.name} gives many levels one colour, so it cannot be inverted exactly.")
    parts.append(f"A repaired picture is not the original{_cost(repair, metadata)}.")
    return " ".join([*parts, REMEDIES[repair.reasons[0]]])


def _cost(repair: Repair, metadata: Metadata) -> str:
    if not (cost := metadata.repair_cost) or not repair.palette:
        return ""
    saved_as = "png" if repair.lossless else "jpeg"
    palettes = [share for trial, share in cost.changed.items() if trial.endswith(saved_as)]
    alike = cost.changed.get(f"{repair.palette.name} {saved_as}", sum(palettes) / len(palettes))
    worst = max([alike, *(cost.changed.get(reason, 0.0) for reason in repair.reasons)])
    return f": on {cost.images} of the model's own frames, such a repair changed {worst:.0%} of decisions"
