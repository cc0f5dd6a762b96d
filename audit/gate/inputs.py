"""The gate's checks of what it was given: the model file, the test set, and leaks from training into it."""

from collections.abc import Iterator
from pathlib import Path

import onnx

from ...models.metadata import KEY
from ...models.model import Model
from ...support.errors import PaletteAuditError, some
from ...thermal.datasets.labels import likely_subject, read_labels
from ...thermal.palettes.tables import canonical
from ...thermal.profile.sketch import copies_among
from ..checks import Check, none_of, unsealed
from ..policy import Policy
from .evidence import Evidence


def read_subjects(file: Path) -> set[str]:
    """Those of `--trained-on`. A gap in the list would let a shared subject through."""
    rows = read_labels(file, ("subject",))
    if not rows:
        raise PaletteAuditError(f"{file} lists no subjects. List those that the model was trained on.")
    if blank := [str(row.line) for row in rows if not row.subject]:
        raise PaletteAuditError(f"{file} has no subject on line {some(blank)}. Fill it in.")
    return {row.subject for row in rows}


def input_checks(evidence: Evidence, trained_on: set[str] | None, policy: Policy) -> Iterator[Check]:
    faults = list(_metadata_faults(evidence.observer.model))
    yield none_of(
        "model", "metadata faults", len(faults), {}, f"{'; '.join(faults)}. Export the model again."
    )
    yield from unsealed(evidence.observer.model)
    unreadable = evidence.unreadable
    yield none_of(
        "test set", "unreadable files", len(unreadable), {"files": evidence.files}, some(unreadable)
    )
    yield _copies(evidence)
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


def _copies(evidence: Evidence) -> Check:
    """A frame under two subjects makes a few people look like many, and in two classes has a wrong label."""
    frames = [frame for frame in evidence.frames if frame.sketches is not None]
    twins = copies_among([frame.sketches for frame in frames if frame.sketches is not None])
    clashes = [
        " = ".join(frames[n].own.result.path for n in same[:3])
        for same in twins
        if len({(frames[n].entry.subject, frames[n].entry.label) for n in same}) > 1
    ]
    message = f"The same frame stands under two subjects or classes: {some(clashes)}. Remove the copies."
    return none_of("test set", "frames copied between subjects", len(clashes), evidence.counts(), message)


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
    if not seen and not known.finds_copies:
        return _unchecked(
            name,
            policy,
            "No frame is exactly a training frame, but this model file would miss a rounded copy or a "
            "picture of one. Export it again; an older run of over 400 frames must be trained again.",
        )
    remedy = "" if known.complete else ", and adopt it with only training frames as --reference"
    kind = "training" if known.complete else "reference"
    message = (
        f"A {kind} frame, or a copy of one: {some(seen)}. Test on frames that the model never saw{remedy}."
    )
    counts = evidence.counts() | {f"{kind} frames": len(known.digests)}
    return none_of("leaks", name, len(seen), counts, message)


def _shared_subjects(evidence: Evidence, trained_on: set[str] | None, policy: Policy) -> Check:
    name = "subjects seen in training"
    if trained_on is None:
        return _unchecked(name, policy, "A model file names no subjects. List them with --trained-on.")
    subjects = {str(frame.entry.subject) for frame in evidence.frames}
    spelled = {likely_subject(subject): subject for subject in trained_on}
    shared = [
        subject if subject in trained_on else f"{subject} (as {spelled[likely_subject(subject)]})"
        for subject in sorted(subjects)
        if likely_subject(subject) in spelled
    ]
    message = f"Also in --trained-on: {some(shared)}. Test on subjects that the model never saw."
    counts = {"subjects": len(subjects), "training subjects": len(trained_on)}
    return none_of("leaks", name, len(shared), counts, message)


def _unchecked(name: str, policy: Policy, message: str) -> Check:
    status = "error" if policy.require_leak_checks else "not_checked"
    return Check(group="leaks", name=name, status=status, at_most=0, message=message)
