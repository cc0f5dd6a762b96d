"""The sentences of a result's warning: what was found, what was done, and what the site should change."""

from collections.abc import Iterable

from ...models.metadata import Metadata
from ...thermal.repair.invert import flat_levels
from .reasons import FINDINGS, REMEDIES, Reason, finding
from .repairer import Repair
from .result import Result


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
    parts = [
        _differences(repair.reasons, repair.palette.name, metadata),
        "It was repaired for the prediction.",
    ]
    if repair.unrecovered and repair.unrecovered >= 0.005:
        parts.append(f"{repair.unrecovered:.0%} of its pixels had to be guessed.")
    if flat_levels(repair.palette).any():
        parts.append(f"{repair.palette.name} gives many levels one colour, so it cannot be inverted exactly.")
    parts.append(f"A repaired picture is not the original{_cost(repair, metadata)}.")
    return " ".join([*parts, REMEDIES[repair.reasons[0]]])


def rejection(result: Result, metadata: Metadata) -> str:
    """The warning of a mismatch, from a server that does not repair."""
    differences = _differences(result.reasons, result.palette, metadata)
    start = "No prediction, because this server rejects what it would have to repair."
    return " ".join([start, differences, REMEDIES[result.reasons[0]], *result.notes])


def _differences(reasons: Iterable[Reason], seen: str | None, metadata: Metadata) -> str:
    own = metadata.recipe.palette.name
    return f"It is {'; '.join(finding(reason, [seen], own) for reason in reasons)}."


def _cost(repair: Repair, metadata: Metadata) -> str:
    if not (cost := metadata.repair_cost) or not repair.palette:
        return ""
    alike = cost.of_palette(repair.palette.name, repair.lossless)
    worst = max([alike, *(cost.changed.get(reason, 0.0) for reason in repair.reasons)])
    return f": on {cost.images} of the model's own frames, such a repair changed {worst:.0%} of decisions"
