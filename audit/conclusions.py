"""What an audit comes to: whether the site passes, what was found, and what the figures cannot say."""

from collections import Counter

from .figures import Group
from .schema import Finding
from .statistics import gives_label_away
from .wording import FINDINGS, REMEDIES

_ALWAYS_FAIL = {"palette", "no_palette", "direction", "greyed"}
_TOLERATED = 0.05
_ENOUGH_SUBJECTS = 10


def passes(group: Group) -> bool:
    if any(r.verdict == "unreadable" or _ALWAYS_FAIL.intersection(r.reasons) for r in group.results):
        return False
    return len(group.results) - group.verdicts["ok"] <= _TOLERATED * len(group.results)


def headline(group: Group) -> str:
    total, verdicts = len(group.results), group.verdicts
    of_all = f"of {total:,} image{'s' * (total != 1)}"
    if not group.metadata:
        return f"{verdicts['ok']:,} {of_all} read and identified. No model was given."
    if passes(group):
        return f"Passed: {verdicts['ok']:,} {of_all} as the model expects."
    words = {"mismatch": "repaired", "unknown": "withheld", "unreadable": "unreadable"}
    parts = ", ".join(f"{verdicts[verdict]:,} {word}" for verdict, word in words.items() if verdicts[verdict])
    return f"Not ready: {total - verdicts['ok']:,} {of_all} not as the model expects ({parts})."


def findings(group: Group) -> list[Finding]:
    found = []
    for reason, count in Counter(
        reason for result in group.results for reason in result.reasons
    ).most_common():
        what = FINDINGS[reason]
        if reason == "palette" and group.metadata:
            seen = group.where(["palette" in result.reasons for result in group.results]).palettes
            what = f"in {', '.join(seen)}, not the model's {group.metadata.recipe.palette.name}"
        found.append(Finding(reason=reason, images=count, what=what, remedy=REMEDIES[reason]))
    if count := group.verdicts["unreadable"]:
        found.append(
            Finding(reason="unreadable", images=count, what="unreadable", remedy="Each names its cause.")
        )
    return found


def notes(group: Group) -> list[str]:
    found, labelled = [], group.labelled
    if group.metadata and group.metadata.synthetic:
        found.append(
            "This model is synthetic: it was trained on generated phantoms, and says nothing of patients."
        )
    kinds = {
        "The palette": [result.palette for result in labelled.results],
        "Equalised tone": ["tone" in result.reasons for result in labelled.results],
    }
    found += [
        f"Warning: {name.lower()} goes with the label here, so figures for pictures as received may reflect it."
        for name, values in kinds.items()
        if gives_label_away(values, labelled.truth, labelled.subjects)
    ]
    if not group.metadata:
        return found
    rendered = group.where([result.by_palette for result in group.results])
    if missing := len(group.records) - len(rendered.records):
        found.append(f"{missing:,} of the images have no trusted levels, so they were not re-rendered.")
    if rendered.records and not any(v is not None for r in rendered.records for v in r.overlaps.values()):
        found.append("No attention figures: the model has no attention output, or its maps are empty here.")
    if not labelled.records:
        found.append("No labels, so no AUROC or other accuracy figures. Give --labels.")
    elif rendered.records and len(rendered.by_class) < 2:
        found.append("The re-rendered images do not hold both classes, so they have no AUROC or AUPRC.")
    if None in group.subjects:
        found.append(
            "No intervals where subjects are not known. Give a subject column, or --subject-pattern."
        )
    sizes = {f"{name} ": g.counts["subjects"] for name, g in rendered.by_class.items()} or {
        "": rendered.counts["subjects"]
    }
    if few := [
        f"{n} {name}subject{'s' * (n != 1)}" for name, n in sizes.items() if n and n < _ENOUGH_SUBJECTS
    ]:
        found.append(f"Too few to conclude much: {' and '.join(few)}. Below 3 there is no interval at all.")
    return found
