"""Labelled sets: which files there are, and the class and the subject of each."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...support.errors import PaletteAuditError, some
from ...support.text import csv_text, display_path, in_words
from ..readers import subject_of
from .folders import Found, Skipped, find_files
from .labels import Row, class_key, read_labels
from .locating import Locator

_HEALTHY = re.compile(r"(healthy|control|normal|negative|benign)s?( group)?|neg|no|false|0")


@dataclass(frozen=True)
class Entry:
    """One file of a set."""

    file: Found
    label: str | None = None
    subject: str | None = None
    mask: Path | None = None
    others: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Its cells in the other columns of the labels file."""


def labelled_set(
    data: Path, labels: Path | None, subject_pattern: str | None = None, positive: str | None = None
) -> list[Entry]:
    """The `labelled_files` to train on, of which none may go unread."""
    entries, unread = labelled_files(data, labels, subject_pattern, positive)
    if unread:
        raise PaletteAuditError(
            f"Class folders hold files in a format that we do not read: {some([f.path for f in unread])}. "
            "Export them as CSV or PNG, or move them out."
        )
    return entries


def labelled_files(
    data: Path, labels: Path | None, subject_pattern: str | None = None, positive: str | None = None
) -> tuple[list[Entry], list[Skipped]]:
    """Each file with its class and its subject, and the files in class folders that we cannot read.

    Without `labels`, the name of the `positive` class helps to tell class folders from those above them.
    """
    if not data.is_dir():
        raise PaletteAuditError(f"There is no folder {data}. Give the folder that holds the images.")
    if labels:
        first = read_labels(labels, ("path", "label"))[:1]
        known = subject_pattern or any(subject_of(data / row.path) for row in first)
        required = ("path", "label") if known else ("path", "label", "subject")
        entries, unread = _listed(labels, [data], required, complete=True), []
    else:
        files, skipped = find_files([data])
        entries = _in_class_folders(files, positive)
        unread = [item for item in skipped if item.unread and Path(item.path).parent != data]
    if not entries:
        raise PaletteAuditError(
            f"{labels or data} has no labelled images. List them with --labels, or use class folders."
        )
    entries = _with_subjects(entries, subject_pattern)
    if nameless := [entry.file.relative for entry in entries if entry.subject is None]:
        raise PaletteAuditError(
            f"--subject-pattern finds no subject in {some(nameless)}. Mend the pattern."
            if subject_pattern
            else "The subjects are not known, and a split by image would leak them between folds. "
            "Give --labels with a subject column, or --subject-pattern."
        )
    return _spelled_alike(entries), unread


def site_set(
    paths: Sequence[Path], labels: Path | None, subject_pattern: str | None, classes: Sequence[str]
) -> tuple[list[Entry], list[Skipped]]:
    """Every image at `paths`, with what is known of it. Folders are classes only if named as `classes`."""
    files, skipped = find_files(paths)
    if labels:
        folders = [path for path in paths if path.is_dir()]
        listed = {_key(e.file.path): e for e in _listed(labels, folders, ("path", "label"))}
        others = {_key(entry.mask): "a mask" for entry in listed.values() if entry.mask}
        others[_key(labels)] = "the labels file"
        skipped += [
            Skipped(path=display_path(f.path), reason=others[k])
            for f in files
            if (k := _key(f.path)) in others
        ]
        files = [file for file in files if _key(file.path) not in others]
        # A file that is listed is an image, whatever its name made it look like.
        revived = [entry for item in skipped if (entry := listed.get(_key(Path(item.path))))]
        skipped = [
            Skipped(path=item.path, reason=others[key]) if key in others else item
            for item in skipped
            if (key := _key(Path(item.path))) not in listed
        ]
        if files and not revived and listed.keys().isdisjoint(_key(file.path) for file in files):
            raise PaletteAuditError(
                f"{labels} lists none of these images. Give each path relative to the folder that is audited."
            )
        entries = [
            replace(entry, file=replace(file, asked_for=True))
            if (entry := listed.get(_key(file.path)))
            else Entry(file)
            for file in files
        ] + revived
    else:
        names = {class_key(name): name for name in classes}
        folders = ([names[k] for part in f.path.parts[:-1] if (k := class_key(part)) in names] for f in files)
        entries = [
            Entry(file, found[-1] if found else None) for file, found in zip(files, folders, strict=True)
        ]
    entries = _spelled_alike(_with_subjects(entries, subject_pattern))
    return (in_classes(entries, classes) if classes else entries), skipped


def in_classes(entries: list[Entry], classes: Sequence[str]) -> list[Entry]:
    """With each label spelled as the model spells it."""
    names = {class_key(name): name for name in classes}
    if foreign := sorted({e.label for e in entries if e.label and class_key(e.label) not in names}):
        raise PaletteAuditError(
            f"The labels {some(foreign)} are not the model's classes. Use {in_words(classes)}."
        )
    return [replace(e, label=names[class_key(e.label)]) if e.label else e for e in entries]


def labels_text(entries: Sequence[Entry], data: Path) -> str:
    """A labels file for these entries of the folder `data`."""
    others = list(entries[0].others)
    masks = ["mask"] if any(entry.mask for entry in entries) else []

    def row(entry: Entry) -> list[str | None]:
        mask = entry.mask and Path(os.path.relpath(entry.mask, data)).as_posix()
        cells = [entry.others[name] for name in others]
        return [entry.file.relative, entry.label, entry.subject, *[mask] * len(masks), *cells]

    return csv_text(["path", "label", "subject", *masks, *others], map(row, entries))


def positive_classes(classes: Sequence[str], positive: str | None) -> tuple[str, ...]:
    """Those that were asked for as `A,B`, or else all whose name does not mean healthy."""
    if len(classes) < 2:
        raise PaletteAuditError(
            f"Two classes are needed, and there is only {some(list(classes))}. Add images of another class."
        )
    asked = _asked_for(positive, classes)
    matches = tuple(
        name for name in classes if (class_key(name) in asked if asked else not _means_healthy(name))
    )
    if not 0 < len(matches) < len(classes) or len(matches) < len(asked):
        choices = (
            " or ".join(f"--positive {name}" for name in classes)
            if len(classes) == 2
            else f"--positive A,B with only some of the {len(classes)} classes {some(list(classes), 8)}"
        )
        raise PaletteAuditError(f"It is not clear which class is the positive one. Give {choices}.")
    return matches


def _asked_for(positive: str | None, classes: Iterable[str]) -> set[str]:
    """A class's own name may hold a comma."""
    if positive is None:
        return set()
    whole = class_key(positive)
    return {whole} if whole in map(class_key, classes) else set(map(class_key, positive.split(",")))


def _means_healthy(name: str) -> bool:
    return _HEALTHY.fullmatch(re.sub("[_-]", " ", class_key(name))) is not None


def _in_class_folders(files: list[Found], positive: str | None) -> list[Entry]:
    """Classes are the top folders, unless those are splits or batches that hold the class folders."""
    folders = [file.relative.split("/")[:-1] for file in files]
    levels = [
        {f[depth] for f in folders if depth < len(f)} for depth in range(max(map(len, folders), default=0))
    ]

    def names_a_class(name: str) -> bool:
        # A folder called 0 below the top is more often a subject or a visit.
        return class_key(name) == class_key(positive) if positive else _means_healthy(name) and name != "0"

    depth = next((n for n, names in enumerate(levels) if any(map(names_a_class, names))), 0)
    return [Entry(file, label=f[depth]) for file, f in zip(files, folders, strict=True) if depth < len(f)]


def _key(path: Path) -> str:
    return os.path.realpath(path)


def _listed(
    labels: Path, folders: list[Path], required: tuple[str, ...], complete: bool = False
) -> list[Entry]:
    """With `complete`, every row lies in the one folder, and has every `required` cell."""
    rows = read_labels(labels, required)
    locate = Locator(labels, folders) if complete else Locator.for_site(labels, folders, rows)
    entries: dict[str, Entry] = {}
    missing = []
    for row in rows:
        _check_filled(labels, row, required if complete else ("path",))
        path, mask = locate(row.path), locate(row.mask) if row.mask else None
        missing += [name for name, found in ((row.path, path), (row.mask, mask)) if name and not found]
        if path:
            file = Found(path, row.path, asked_for=True)
            entry = Entry(file, row.label or None, row.subject or None, mask and mask.absolute(), row.others)
            first = entries.setdefault(_key(path), entry)
            said = ((first.label, row.label), (first.subject, row.subject))
            if any(class_key(before or "") != class_key(now) for before, now in said):
                raise PaletteAuditError(
                    f"{labels}, line {row.line} lists {row.path} again, with another label or subject. "
                    "Keep one."
                )
    if missing:
        raise PaletteAuditError(
            f"{labels} names files that are missing: {some(missing)}. "
            f"Give each path relative to {[*locate.folders, labels.parent][0]}."
        )
    return list(entries.values())


def _check_filled(labels: Path, row: Row, columns: tuple[str, ...]) -> None:
    for column in columns:
        if not getattr(row, column):
            raise PaletteAuditError(
                f"{labels}, line {row.line} has no {column}. Fill it in or remove the line."
            )


def _with_subjects(entries: list[Entry], pattern: str | None) -> list[Entry]:
    """From the labels file; else the pattern's first group or whole match in the path; else from DICOM."""
    try:
        regex = None if pattern is None else re.compile(unicodedata.normalize("NFC", pattern))
    except (re.error, TypeError) as error:
        raise PaletteAuditError(
            f"--subject-pattern is not a regular expression ({error}). Mend it."
        ) from error

    def subject(entry: Entry) -> str | None:
        match = regex and regex.search(unicodedata.normalize("NFC", entry.file.relative))
        return entry.subject or (match and match[min(match.re.groups, 1)]) or subject_of(entry.file.location)

    return [replace(entry, subject=subject(entry)) for entry in entries]


def _spelled_alike(entries: list[Entry]) -> list[Entry]:
    """One spelling, the commonest, for each class and each subject. `007` and `7` stay two subjects."""

    def commonest(names: Iterable[str | None]) -> list[str]:
        return [name for name, _ in Counter(filter(None, names)).most_common()]

    labels = {class_key(name): name for name in reversed(commonest(e.label for e in entries))}
    subjects = {class_key(name): name for name in reversed(commonest(e.subject for e in entries))}
    return [
        replace(
            e,
            label=e.label and labels[class_key(e.label)],
            subject=e.subject and subjects[class_key(e.subject)],
        )
        for e in entries
    ]
