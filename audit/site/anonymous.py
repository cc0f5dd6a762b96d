"""A report that may leave the site: numbers stand for its files and folders, and no subject is named."""

from pathlib import PurePath

from ..groups import is_a_crowd
from ..guard.result import Result
from .schema import Report

_NAMING_OPTIONS = ("paths", "labels", "subject_pattern")


def anonymous_report(report: Report) -> Report:
    """Files are numbered in the order of the full report, so its owner can still look one up."""
    files = {path: n for n, path in enumerate(dict.fromkeys(result.path for result in report.images), 1)}
    folders = {f"folder {n}": folder for n, folder in enumerate(report.site.folders.values(), 1)}
    groups = {
        column: {
            name if is_a_crowd(group) else f"group {n}": group
            for n, (name, group) in enumerate(members.items(), 1)
        }
        for column, members in report.groups.items()
    }
    model = report.model and report.model.model_copy(update={"path": PurePath(report.model.path).name})
    skipped = [
        item.model_copy(update={"path": f"other file {n}"}) for n, item in enumerate(report.skipped, 1)
    ]
    return report.model_copy(
        update={
            "anonymous": True,
            "images": [_anonymous(result, files[result.path]) for result in report.images],
            "subjects": [
                each.model_copy(update={"subject": f"subject {n}"})
                for n, each in enumerate(report.subjects, 1)
            ],
            "skipped": skipped,
            "site": report.site.model_copy(update={"folders": folders}),
            "groups": groups,
            "model": model,
            "options": report.options | dict.fromkeys(_NAMING_OPTIONS),
        }
    )


def _anonymous(result: Result, number: int) -> Result:
    """A reader's messages may quote a file's own text, such as a patient's name in its title."""
    warning = "Not read. The full report has the cause." if result.verdict == "unreadable" else result.warning
    for note in result.notes:
        warning = warning and warning.replace(f" {note}", "")
    return result.model_copy(update={"path": f"file {number}", "warning": warning, "notes": []})
