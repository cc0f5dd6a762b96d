"""The checks that a site must pass: of its files, of its images, and of the model's accuracy on them."""

from collections.abc import Iterator, Sequence
from typing import get_args

from ...models.metadata import Metadata
from ...models.model import Model
from ...support.text import counted
from ...thermal.conditions import Difference
from ...thermal.datasets.folders import Skipped
from ..checks import (
    PAST_THE_BUDGET,
    Check,
    accuracy_limits,
    held_to_limit,
    left_out,
    none_of,
    not_checked,
    unsealed,
)
from ..guard.reasons import REMEDIES
from ..guard.wording import lacking_checks
from ..output import figure, percent
from ..policy import Policy
from .figures import Group
from .records import Audited
from .schema import FILES, Shift
from .shift import FEWEST_SUBJECTS, habit_not_ruled_out, subjects_compared

ACCURACY = "accuracy"

_ALWAYS_FAIL = {"palette", "no_palette", "direction", "greyed"}
"""A camera's setting, which one picture is enough to show."""
_TOLERATED = 0.05
"""The share of images that may be odd in other ways, as a few of any training set are."""
_USUALLY_ODD, _BY_CHANCE = 0.02, 0.05
"""A small site may have more, unless a true share of the first gives so many less often than the second."""
_NEVER_TOLERATED = 0.15
_OF_THE_CAMERA = {"uncertain", *get_args(Difference)}
_ENOUGH_LABELLED = 0.5
"""The share of a site's images whose labels can vouch for the rest."""


def site_checks(
    group: Group, skipped: Sequence[Skipped], shifts: Sequence[Shift], model: Model | None, policy: Policy
) -> list[Check]:
    checks = list(_file_checks(group, skipped))
    if not model:
        return [*checks, not_checked("model", "anything about a model", "None was given. Give --model.")]
    accuracy = list(_accuracy_checks(group, model.metadata, policy))
    vouched = all(check.status == "passed" for check in accuracy)
    vouched &= len(_unseen(group).records) >= _ENOUGH_LABELLED * len(group.records)
    likeness = _likeness(group, () if vouched else shifts, model)
    mild = () if vouched or likeness.status != "passed" else _mild_habits(group, model.metadata)
    return [
        *checks,
        *accuracy,
        *_unlabelled(group),
        likeness,
        *mild,
        *_uncertain(group, policy),
        *unsealed(model),
    ]


def headline(group: Group, skipped: Sequence[Skipped], checks: Sequence[Check]) -> str:
    verdicts, unread = group.verdicts, sum(item.unread for item in skipped)
    fine = f"{verdicts['ok']:,} of {counted(len(group.results), 'image')}"
    words = {"mismatch": "repaired", "unknown": "withheld", "unreadable": "unreadable"}
    parts = [f"{verdicts[verdict]:,} {word}" for verdict, word in words.items() if verdicts[verdict]]
    parts += [f"{counted(unread, 'other file')} unread"] if unread else []
    rest = f"; {', '.join(parts)}" if parts else ""
    if not group.metadata:
        return f"{fine} read and identified{rest}. No model was given."
    if not any(check.blocks for check in checks):
        return f"Passed: {fine} as the model expects{rest}.{left_out(checks)}"
    failed = [check.name for check in checks if check.blocks and check.group != FILES]
    also = f" Failed: {', '.join(failed)}." if failed else ""
    return f"Not ready: {fine} as the model expects{rest}.{also}"


def _file_checks(group: Group, skipped: Sequence[Skipped]) -> Iterator[Check]:
    """The findings say more of each of these."""
    counts = {"images": len(group.results)}
    unread = group.verdicts["unreadable"] + sum(item.unread for item in skipped)
    yield none_of(FILES, "files unread", unread, counts, "Files that may hold images were not read.")
    wrong = sum(not _ALWAYS_FAIL.isdisjoint(result.reasons) for result in group.results)
    yield none_of(FILES, "wrong palettes", wrong, counts, "Pictures are in a wrong or an unknown palette.")
    yield _odd_images(group)


def _odd_images(group: Group) -> Check:
    """Those that only their camera's condition keeps from being ok are judged by the harm that it does."""
    odd = group.sample.mean([r.result.verdict != "ok" and not _only_its_camera(r) for r in group.records])
    share, limit = odd.value or 0.0, _TOLERATED
    if share > limit and not _beyond_chance(share, group.people):
        limit = _NEVER_TOLERATED
    return Check(
        group=FILES,
        name="images not ok",
        status="passed" if share <= limit else "failed",
        value=share,
        interval=odd.interval,
        at_most=limit,
        counts={"images": len(group.results)},
        message=None if share <= limit else "Too many images are not as the model expects.",
    )


def _only_its_camera(record: Audited) -> bool:
    """In a condition whose harm is known, which one past all that was calibrated is not."""
    return bool(record.standing and record.standing.calibrated) and _OF_THE_CAMERA.issuperset(
        record.result.reasons
    )


def _uncertain(group: Group, policy: Policy) -> Iterator[Check]:
    if (limit := policy.max_uncertain) is not None:
        share = group.sample.mean(["uncertain" in result.reasons for result in group.results])
        failure, counts = (
            f"Too many images are uncertain. {REMEDIES['uncertain']}",
            {"images": len(group.results)},
        )
        yield held_to_limit("site", "uncertain", share, failure, counts, policy, at_most=limit)


def _beyond_chance(share: float, subjects: int) -> bool:
    from scipy.special import betainc

    # The binomial's upper tail, for a count of subjects that need not be whole.
    odd = share * subjects
    return bool(betainc(odd, subjects - odd + 1, _USUALLY_ODD) < _BY_CHANCE)


def _likeness(group: Group, shifts: Sequence[Shift], model: Model) -> Check:
    name, subjects = "likeness to the training data", subjects_compared(group)
    harmful = [str(shift) for shift in shifts if shift.harmful]
    if not model.metadata.calibration or not model.metadata.calibration.population:
        return not_checked(
            "site", name, lacking_checks(model) or "The model file cannot tell. Export it again."
        )
    if subjects < FEWEST_SUBJECTS and not harmful:
        return not_checked("site", name, f"It takes the images of {FEWEST_SUBJECTS} subjects.")
    return none_of("site", name, len(harmful), {"subjects": subjects}, " ".join(harmful))


def _mild_habits(group: Group, metadata: Metadata) -> Iterator[Check]:
    """Few subjects cannot show that a site has none, and a pass must not seem to."""
    if metadata.calibration and (found := habit_not_ruled_out(group)):
        aspect, changed = found
        if changed > PAST_THE_BUDGET * metadata.calibration.max_changed:
            why = (
                f"With {counted(subjects_compared(group), 'subject')}, one in {aspect} that changes up to "
                f"{percent(changed)} of decisions could go unseen. Give more subjects, or labels."
            )
            yield not_checked("site", "mild differences of tone or framing", why)


def _unseen(group: Group) -> Group:
    """Its labelled images that the model was not trained on."""
    return group.labelled.where([not record.trained_on for record in group.labelled.records])


def _accuracy_checks(everything: Group, metadata: Metadata, policy: Policy) -> Iterator[Check]:
    group = _unseen(everything)
    if not group.records:
        seen = "The model was trained on every labelled image. Label others."
        why = seen if everything.labelled.records else "There are no labels. Give --labels."
        yield not_checked(ACCURACY, "accuracy", why)
        return
    for limit in accuracy_limits(group.metrics(group.answers), metadata.decision, policy):
        part = group.where([record.entry.label in limit.classes for record in group.records])
        found = f"{figure(limit.estimate.value, 2)} on {counted(len(part.records), 'image')}"
        cause = f"The {limit.name} is {found}, below {limit.at_least:g}. {limit.cause}"
        counts = {"images": len(part.records)}
        check = held_to_limit(
            ACCURACY, limit.name, limit.estimate, cause, counts, policy, at_least=limit.at_least
        )
        people, name = min((group.by_class[n].people if n in group.by_class else 0, n) for n in limit.classes)
        surely_low = check.interval is not None and check.interval[1] < limit.at_least
        if people < policy.min_subjects and not surely_low:
            why = f"It takes {policy.min_subjects} subjects labelled {name}, and here there are {people}."
            check = check.model_copy(update={"status": "not_checked", "message": why})
        yield check


def _unlabelled(group: Group) -> Iterator[Check]:
    """Where nothing is labelled, that was said already."""
    if _unseen(group).records and (unlabelled := len(group.records) - len(group.labelled.records)):
        name = f"accuracy on {counted(unlabelled, 'unlabelled image')}"
        yield not_checked(ACCURACY, name, "List every image in the labels file.")
