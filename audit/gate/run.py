"""Test a model as it ships, behind the guard, on held-out frames: the work of `gate-palette`."""

from collections.abc import Iterator
from concurrent.futures import Executor
from pathlib import Path

from ...models.model import Model
from ...models.runtime import Device, as_device
from ...support.errors import PaletteAuditError, some
from ...support.parallel import Progress, quietly, threads_unless
from ...support.text import display_path
from ...thermal.datasets.labels import class_key
from ...thermal.datasets.sets import in_classes, labelled_files
from ...thermal.site import Site
from ..accuracy import accuracies
from ..arguments import as_path, of_kind, optional_path
from ..checks import Check, left_out
from ..groups import confounders, group_figures, weak_groups
from ..guard.trials import untried
from ..guard.wording import lacking_checks
from ..output import figure, now, percent, versions
from ..policy import Policy
from .checks import Judge
from .evidence import Evidence, Observer, gather
from .inputs import input_checks, read_subjects
from .schema import Gated, GateReport, HeldOut, Unguarded

# Up to these, a bare model is said to hold up in the palettes that were tried.
_SLIGHT_DROP, _FEW_CHANGED = 0.02, 0.05


def gate_model(
    model: str | Path,
    data: str | Path,
    *,
    labels: str | Path | None = None,
    subject_pattern: str | None = None,
    trained_on: str | Path | None = None,
    baseline: str | Path | None = None,
    policy: Policy | None = None,
    site: Site | None = None,
    device: Device = "auto",
    executor: Executor | None = None,
    progress: Progress = quietly,
) -> GateReport:
    """Test a model as it ships, behind the guard, on held-out frames.

    Args:
        model: The model file to release.
        data: The folder of held-out frames.
        labels: A file with the columns `path`, `label` and `subject`. Without it, folders are the classes.
        subject_pattern: A regular expression whose first group finds the subject in a file's path.
        trained_on: A file whose `subject` column lists the training subjects.
        baseline: The model file in use, which this one must not fall below.
        policy: The limits.
        site: A palette to try too, and how the test files are read.
        device: Where the models run: `auto`, `cpu` or `cuda`.
        executor: Runs the work on each file. By default there is a thread for each core.
        progress: Is told the stage, how much of it is done, and how much there is.

    Returns:
        Every check, whether or not an earlier one failed.

    Raises:
        PaletteAuditError: Only if the gate cannot run at all, as when an argument is wrong.

    Example:
        >>> report = gate_model("models/demo.onnx", "held_out", labels="held_out/labels.csv")
        >>> report.passed
        True
    """
    policy, site = of_kind(policy or Policy(), Policy, "policy"), of_kind(site or Site(), Site, "site")
    new = Model.load(as_path(model, "model"), device=as_device(device))
    old = Model.load(as_path(baseline, "baseline"), device=device) if baseline else None
    classes = new.metadata.classes
    if old and set(map(class_key, old.metadata.classes)) != set(map(class_key, classes)):
        raise PaletteAuditError(
            f"{old.path} tells {' from '.join(old.metadata.classes)}, not {' from '.join(classes)}. "
            "Give a baseline with the same classes."
        )
    folder, positives = as_path(data, "data"), new.metadata.decision.positives
    entries, unread = labelled_files(folder, optional_path(labels, "labels"), subject_pattern, positives[0])
    subjects = read_subjects(as_path(trained_on, "trained_on")) if trained_on else None
    with threads_unless(executor) as pool:
        evidence = gather(Observer(new, old, site), in_classes(entries, classes), unread, pool, progress)
    judge = Judge(evidence, policy)
    checks = [*input_checks(evidence, subjects, policy), *judge.checks()]
    tested = [frame.entry for frame in evidence.frames]
    groups = group_figures(tested, evidence.own_answers, positives)
    results = [frame.own.result for frame in evidence.frames]
    return GateReport(
        passed=not any(check.blocks for check in checks),
        headline=_headline(checks),
        made_at=now(),
        test_set=HeldOut(**evidence.counts(), digest=evidence.digest),
        accuracy=accuracies(tested, results, new.metadata.decision),
        groups=groups,
        model=_facts(new),
        baseline=_facts(old) if old else None,
        policy=policy,
        checks=checks,
        trials=judge.trials(),
        unguarded=judge.unguarded(),
        bare_model=_bare_model(judge.unguarded(), new.metadata.recipe.palette.name),
        notes=[*_notes(evidence), *confounders(tested, positives), *weak_groups(groups, policy)],
        versions=versions(),
    )


def _facts(model: Model) -> Gated:
    return Gated(
        path=display_path(model.path), digest=model.digest, palette=model.metadata.recipe.palette.name
    )


def _headline(checks: list[Check]) -> str:
    made, blocking = (
        sum(check.status != "not_checked" for check in checks),
        sum(check.blocks for check in checks),
    )
    verdict = f"Failed {blocking} of {made} checks." if blocking else f"Passed {made} checks."
    return verdict + left_out(checks)


def _bare_model(unguarded: dict[str, Unguarded], own: str) -> str:
    drops = {name: row.auroc_drop for name, row in unguarded.items() if row.auroc_drop is not None}
    flips = {name: row.flip_rate for name, row in unguarded.items() if row.flip_rate is not None}
    start = "The bare ONNX file has no guard, and answers any picture without a warning."
    advice = f"Deploy it behind serve-palette, or give it only {own} pictures made by its recipe."
    if not drops:
        return f"{start} What other palettes would cost could not be measured. {advice}"
    worst, most = max(drops, key=drops.__getitem__), max(flips, key=flips.__getitem__)
    if drops[worst] <= _SLIGHT_DROP and flips[most] <= _FEW_CHANGED:
        advice = "It holds up in these palettes; others, overlays and other spans still need the guard."
    return (
        f"{start} At worst its AUROC falls by {figure(max(drops[worst], 0))} ({worst}), and "
        f"{percent(flips[most])} of its decisions change ({most}). {advice}"
    )


def _notes(evidence: Evidence) -> Iterator[str]:
    if evidence.metadata.synthetic:
        yield "The model was trained on generated scenes, and is for demonstration only."
    if (baseline := evidence.observer.baseline) and (lacking := lacking_checks(baseline, "The baseline")):
        yield lacking
    yield from (f"There is no {name} trial. {why}" for name, why in untried(evidence.metadata).items())
    pictures = sum(frame.own.result.source == "rendering" for frame in evidence.frames)
    if pictures and not evidence.metadata.wants_pictures:
        yield f"{pictures} test images are pictures, and were inverted. Temperatures would be more exact."
    trials = evidence.observer.trials
    if stated := [*dict.fromkeys(trial.site.palette.name for trial in trials if trial.site.palette)]:
        yield f"Pictures in {some(stated, 4)} were given --site-palette. Sites must give it too."
    if evidence.metadata.recipe.scaling.range:
        yield "The model has a fixed range, so pictures were given --site-range. Sites must give it too."
