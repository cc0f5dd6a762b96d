"""The gate's checks of what it was given: the model file, the test set, and leaks from training into it."""

from collections.abc import Iterator
from pathlib import Path

import onnx

from ...models.metadata import KEY
from ...models.model import Model
from ...support.errors import PaletteAuditError, some
from ...support.text import folded
from ...thermal.datasets.labels import read_labels
from ...thermal.palettes.tables import canonical
from ..policy import Policy
from .evidence import Evidence
from .schema import Check


def read_subjects(file: Path) -> set[str]:
    """Those of `--trained-on`. A gap in the list would let a shared subject through."""
    rows = read_labels(file, ("subject",))
    if not rows:
        raise PaletteAuditError(f"{file} lists no subjects. List those that the model was trained on.")
    if blank := [str(row.line) for row in rows if not row.subject]:
        raise PaletteAuditError(f"{file} has no subject on line {some(blank)}. Fill it in.")
    return {folded(row.subject) for row in rows}


def input_checks(evidence: Evidence, trained_on: set[str] | None, policy: Policy) -> Iterator[Check]:
    faults = list(_metadata_faults(evidence.observer.model))
    yield _none_of("model", "metadata faults", faults, {}, f"{'; '.join(faults)}. Export the model again.")
    unreadable = evidence.unreadable
    files = {"files": len(evidence.entries)}
    yield _none_of("test set", "unreadable files", unreadable, files, some(unreadable))
    for label in evidence.metadata.classes:
        counts = evidence.counts(label)
        enough = counts["subjects"] >= policy.min_subjects
        yield Check(
            group="test set",
            name=f"{label} subjects",
            status="passed" if enough else "failed",
            value=counts["subjects"],
            at_least=policy.min_subjects,
            counts=counts,
            message=None if enough else "Too few subjects to judge by. Hold out more of each class.",
        )
    yield _training_frames(evidence, policy)
    yield _shared_subjects(evidence, trained_on, policy)


def _metadata_faults(model: Model) -> Iterator[str]:
    """Those that still let the model load."""
    metadata, palette = model.metadata, model.metadata.recipe.palette
    stored = {entry.key: entry.value for entry in onnx.load(model.path, "protobuf").metadata_props}
    for key, value in metadata.properties().items():
        if key != KEY and stored.get(key) != value:
            yield f"Its property {key} is missing or is not {value}"
    if palette.name not in metadata.accepted_palettes:
        yield "It does not accept its own palette"
    if not palette.resembles(canonical(palette)):
        yield f"Its colour table is not {palette.name}'s"
    if not metadata.training_frames or not metadata.training_frames.digests:
        yield "It has no digests of its training frames"
    if metadata.precision == "int8" and not metadata.drift:
        yield "It does not say how far int8 moved it"


def _training_frames(evidence: Evidence, policy: Policy) -> Check:
    name, known = "frames seen in training", evidence.metadata.training_frames
    if not known:
        return _unchecked(name, policy, "The model has no digests of its training frames. Export it again.")
    seen = [frame.own.result.path for frame in evidence.frames if frame.own.trained_on]
    if not seen and not known.complete:
        return _unchecked(
            name,
            policy,
            f"The model was adopted, and knows only its {len(known.digests)} reference frames. None of "
            "those is in the test set, but other training frames may be. If the reference was all of them, "
            "adopt it with --reference-is-complete.",
        )
    remedy = "" if known.complete else ", and adopt it with only training frames as --reference"
    kind = "training" if known.complete else "reference"
    message = f"The same as a {kind} frame: {some(seen)}. Test on frames that the model never saw{remedy}."
    return _none_of("leaks", name, seen, evidence.counts() | {f"{kind} frames": len(known.digests)}, message)


def _shared_subjects(evidence: Evidence, trained_on: set[str] | None, policy: Policy) -> Check:
    name = "subjects seen in training"
    if trained_on is None:
        return _unchecked(name, policy, "A model file names no subjects. List them with --trained-on.")
    subjects = {str(entry.subject) for entry in evidence.entries}
    shared = sorted(subject for subject in subjects if folded(subject) in trained_on)
    message = f"Also in --trained-on: {some(shared)}. Test on subjects that the model never saw."
    return _none_of(
        "leaks", name, shared, {"subjects": len(subjects), "training subjects": len(trained_on)}, message
    )


def _none_of(group: str, name: str, found: list[str], counts: dict[str, int], message: str) -> Check:
    return Check(
        group=group,
        name=name,
        status="failed" if found else "passed",
        value=len(found),
        at_most=0,
        counts=counts,
        message=message if found else None,
    )


def _unchecked(name: str, policy: Policy, message: str) -> Check:
    status = "error" if policy.require_leak_checks else "not_checked"
    return Check(group="leaks", name=name, status=status, at_most=0, message=message)
