"""The sentences of a result's warning: what was found, what was done, and what the site should change."""

from collections.abc import Iterable
from statistics import fmean

from ...models.metadata import Metadata
from ...models.model import Model
from ...thermal.repair.invert import flat_levels
from .judge import Judgement
from .reasons import FINDINGS, REMEDIES, Reason, finding, remedy_for
from .repairer import Repair
from .result import Result

_WORTH_SAYING = 0.005
"""The least share of guessed pixels that does not round to 0%."""
_MAYBE_GREYED = (
    "Its tone suggests the palette {}, turned grey. If it really is White Hot, say so with --site-palette."
)


def why_withheld(repair: Repair) -> str:
    """Goes on from the file's name."""
    reason = repair.reasons[0]
    detail = f": {repair.detail}" if repair.detail else ""
    choices = f" It could be {' or '.join(repair.candidates)}." if len(repair.candidates) > 1 else ""
    return f"it is {FINDINGS[reason]}{detail}.{choices} {repair.remedy or REMEDIES[reason]}"


def warning(repair: Repair, judgement: Judgement, metadata: Metadata | None) -> str | None:
    if repair.levels is None:
        return f"No prediction, because {why_withheld(repair)}"
    if not judgement.reasons or not metadata:
        return None
    if judgement.levels is None:
        return f"No prediction, because {why_refused(repair, judgement, metadata)}"
    parts = [_differences(judgement.reasons, repair.palette and repair.palette.name, metadata)]
    if repair.reasons or judgement.turns:
        parts.append("It was repaired for the prediction.")
    if repair.unrecovered and repair.unrecovered >= _WORTH_SAYING:
        parts.append(f"{repair.unrecovered:.0%} of its pixels had to be guessed.")
    if repair.palette and flat_levels(repair.palette).any():
        parts.append(f"{repair.palette.name} gives many levels one colour, so it cannot be inverted exactly.")
    if judgement.assessment.differences or any(judgement.assessment.shift):
        rival = "the next class" if metadata and len(metadata.classes) > 2 else "the threshold"
        parts.append(
            f"Such an image is not the original: on the model's own frames its condition changed "
            f"{judgement.assessment.changed:.0%} of decisions. This answer was corrected for that, and is "
            f"far enough from {rival} to hold."
        )
    elif repair.reasons:
        parts.append(f"A repaired picture is not the original{_cost(repair, metadata)}.")
    return " ".join([*parts, remedy_for(judgement.reasons[0], metadata.wants_pictures)])


def why_refused(repair: Repair, judgement: Judgement, metadata: Metadata) -> str:
    """Of an image that could be repaired, and that the judge withheld. It goes on from "because"."""
    first, *others = judgement.reasons
    doubted = first == "uncertain" and repair.maybe_greyed
    greyed = [_MAYBE_GREYED.format(doubted)] if doubted else []
    if not others:
        return " ".join([f"it is {FINDINGS[first]}.", *(greyed or [REMEDIES[first]])])
    cause = (
        "its condition is worse than any that the model was calibrated for"
        if judgement.uncalibrated
        else "its condition could have changed the decision"
    )
    # The last reasons are the judge's own: what no repair has brought back.
    remedies = dict.fromkeys(remedy_for(reason, metadata.wants_pictures) for reason in others[-2:])
    differences = _differences(others, repair.palette and repair.palette.name, metadata)
    return " ".join([f"{cause}.", differences, *remedies, *greyed])


def lacking_checks(model: Model, name: str = "The model") -> str | None:
    """What every command says of a file that has no calibration."""
    if model.metadata.calibration:
        return None
    return (
        f"{name} is of format 1, so the guard does not check an image's scene, orientation, resolution, "
        "noise or blur, and keeps no margin. Run export-palette OLD.onnx --reference DIR --out NEW.onnx."
    )


def calibration_summary(model: Model) -> str:
    if not (calibration := model.metadata.calibration):
        return str(lacking_checks(model))
    effects, worst = calibration.effects, min(calibration.effects, key=lambda effect: effect.answered)
    summary = (
        f"{model.path.name}: {len(effects)} simulated camera conditions change "
        f"{fmean(effect.changed for effect in effects):.0%} of its decisions. Behind the guard "
        f"{fmean(effect.answered for effect in effects):.0%} of such images should get an answer, and "
        f"{worst.answered:.0%} in the worst condition ({worst.name})."
    )
    if (hidden := max(effects, key=lambda effect: effect.unseen)).unseen <= calibration.max_changed:
        return summary
    return (
        f"{summary} One condition ({hidden.name}) often passes for a training frame, and so changes "
        f"{hidden.unseen:.0%} of decisions that no margin can guard. The gate measures this."
    )


def rejection(result: Result, metadata: Metadata) -> str:
    """The warning of a mismatch, from a server that does not repair."""
    differences = _differences(result.reasons, result.palette, metadata)
    start = "No prediction, because this server rejects what it would have to repair."
    return " ".join(
        [start, differences, remedy_for(result.reasons[0], metadata.wants_pictures), *result.notes]
    )


def _differences(reasons: Iterable[Reason], seen: str | None, metadata: Metadata) -> str:
    own = metadata.recipe.palette.name
    return f"It is {'; '.join(finding(reason, [seen], own) for reason in reasons)}."


def _cost(repair: Repair, metadata: Metadata) -> str:
    if not (cost := metadata.repair_cost) or not repair.palette:
        return ""
    alike = cost.of_palette(repair.palette.name, repair.lossless)
    worst = max([alike, *(cost.changed.get(reason, 0.0) for reason in repair.reasons)])
    return f": on {cost.images} of the model's own frames, such a repair changed {worst:.0%} of decisions"
