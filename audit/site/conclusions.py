"""What an audit comes to: whether the site passes, what was found, and what the figures cannot say."""

from collections import Counter
from collections.abc import Iterator

from ...support.text import counted
from ..guard.reasons import REMEDIES, Reason, finding
from ..statistics.estimates import gives_label_away
from .figures import Group
from .schema import Finding

_ALWAYS_FAIL = {"palette", "no_palette", "direction", "greyed"}
_TOLERATED = 0.05
_ENOUGH_SUBJECTS = 10


def passes(group: Group) -> bool:
    if any(r.verdict == "unreadable" or _ALWAYS_FAIL.intersection(r.reasons) for r in group.results):
        return False
    return len(group.results) - group.verdicts["ok"] <= _TOLERATED * len(group.results)


def headline(group: Group) -> str:
    total, verdicts = len(group.results), group.verdicts
    of_all = f"of {counted(total, 'image')}"
    if not group.metadata:
        return f"{verdicts['ok']:,} {of_all} read and identified. No model was given."
    if passes(group):
        return f"Passed: {verdicts['ok']:,} {of_all} as the model expects."
    words = {"mismatch": "repaired", "unknown": "withheld", "unreadable": "unreadable"}
    parts = ", ".join(f"{verdicts[verdict]:,} {word}" for verdict, word in words.items() if verdicts[verdict])
    return f"Not ready: {verdicts['ok']:,} {of_all} as the model expects; {parts}."


def findings(group: Group) -> list[Finding]:
    found = []
    reasons = Counter[Reason](reason for result in group.results for reason in result.reasons)
    for reason, count in reasons.most_common():
        seen = group.where([reason in result.reasons for result in group.results]).palettes
        what = finding(reason, seen, group.metadata.recipe.palette.name if group.metadata else "")
        found.append(Finding(reason=reason, images=count, what=what, remedy=REMEDIES[reason]))
    if count := group.verdicts["unreadable"]:
        found.append(
            Finding(reason="unreadable", images=count, what="unreadable", remedy="See the cause of each.")
        )
    return found


def notes(group: Group) -> list[str]:
    return [*_warnings(group), *(_gaps(group) if group.metadata else ())]


def _warnings(group: Group) -> Iterator[str]:
    if group.metadata and group.metadata.synthetic:
        yield "This model is synthetic: it was trained on generated phantoms, and says nothing of patients."
    labelled = group.labelled
    kinds = {
        "the palette": [result.palette for result in labelled.results],
        "equalised tone": ["tone" in result.reasons for result in labelled.results],
    }
    for name, values in kinds.items():
        if gives_label_away(values, labelled.truth, labelled.subjects):
            yield f"Warning: {name} goes with the label here, which may flatter pictures as received."
    if seen := sum(record.trained_on for record in group.records):
        scored = sum(record.trained_on for record in labelled.records)
        flattered = "AUROC too" if scored else "the decisions changed"
        yield f"Warning: the model was trained on {seen:,} of these images, which flatters {flattered}."


def _gaps(group: Group) -> Iterator[str]:
    """Why a figure is missing, or is over fewer images than the others."""
    rendered = group.where([result.by_palette for result in group.results])
    if missing := len(group.records) - len(rendered.records):
        yield f"{counted(missing, 'image')} without trusted levels could not be re-rendered."
    if rendered.records and not any(v is not None for r in rendered.records for v in r.overlaps.values()):
        yield "No attention figures: the model has no attention output, or its maps are empty here."
    if not (labelled := len(group.labelled.records)):
        yield "No labels, so no AUROC or other accuracy figures. Give --labels."
    elif labelled < len(group.records):
        yield f"AUROC and the other accuracy figures are over the {counted(labelled, 'labelled image')}."
    if labelled and rendered.records and len(rendered.by_class) < 2:
        yield "The re-rendered images do not hold both classes, so they have no AUROC or AUPRC."
    if unknown := rendered.subjects.count(None):
        yield (
            f"Figures that include the {counted(unknown, 'image')} without a subject have no interval. "
            "Give a subject column, or --subject-pattern."
        )
    parts = {f"{name} subject": part for name, part in rendered.by_class.items()} or {"subject": rendered}
    sizes = {noun: part.counts["subjects"] for noun, part in parts.items()}
    if few := [counted(size, noun) for noun, size in sizes.items() if size and size < _ENOUGH_SUBJECTS]:
        yield f"Too few to conclude much: {' and '.join(few)}. Below 3 there is no interval at all."
