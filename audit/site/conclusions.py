"""What an audit comes to: what was found, and what the figures cannot say."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ...support.text import counted
from ...thermal.datasets.folders import Skipped
from ..checks import Check
from ..groups import confounders
from ..guard.reasons import Reason, finding, remedy_for
from ..statistics.estimates import gives_label_away
from .figures import Group
from .schema import Finding
from .shift import Shift

_ENOUGH_SUBJECTS = 10


def findings(group: Group, skipped: Sequence[Skipped]) -> list[Finding]:
    found, pictures = [], bool(group.metadata and group.metadata.wants_pictures)
    reasons = Counter[Reason](reason for result in group.results for reason in result.reasons)
    for reason, count in reasons.most_common():
        seen = group.where([reason in result.reasons for result in group.results]).palettes
        what = finding(reason, seen, group.metadata.recipe.palette.name if group.metadata else "")
        found.append(Finding(reason=reason, images=count, what=what, remedy=remedy_for(reason, pictures)))
    if count := group.verdicts["unreadable"]:
        found.append(
            Finding(reason="unreadable", images=count, what="unreadable", remedy="See the cause of each.")
        )
    if count := sum(item.unread for item in skipped):
        remedy = "Export or unpack them, or move them out of the folder."
        found.append(
            Finding(reason="unread", images=count, what="or more in files that were not read", remedy=remedy)
        )
    return found


def shift_notes(shifts: Sequence[Shift], checks: Sequence[Check]) -> Iterator[str]:
    """Of the shifts that the verdict does not name, because they do no harm or labels vouch for the site."""
    said = " ".join(check.message or "" for check in checks)
    for shift in (shift for shift in shifts if shift.what not in said):
        yield f"{shift} The labels show that accuracy holds." if shift.harmful else str(shift)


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
    if labelled.records:
        yield from confounders(labelled.entries, labelled.decision.positives)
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
        yield "No labels, so no AUROC or other accuracy figures."
    elif labelled < len(group.records):
        yield f"AUROC and the other accuracy figures are over the {counted(labelled, 'labelled image')}."
    if labelled and rendered.records and len(set(rendered.labelled.truth)) < 2:
        yield "The re-rendered images do not hold both classes, so they have no AUROC or AUPRC."
    if unknown := rendered.subjects.count(None):
        yield (
            f"Figures that include the {counted(unknown, 'image')} without a subject have no interval. "
            "Give a subject column, or --subject-pattern."
        )
    parts = {f"{name} subject": part for name, part in rendered.by_class.items()} or {"subject": rendered}
    sizes = {noun: part.counts.subjects for noun, part in parts.items()}
    if few := [counted(size, noun) for noun, size in sizes.items() if size and size < _ENOUGH_SUBJECTS]:
        yield f"Too few to conclude much: {' and '.join(few)}. Below 3 there is no interval at all."
