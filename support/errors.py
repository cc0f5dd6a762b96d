"""The errors that bad input raises. Each message is one line: the problem, then the remedy."""


class PaletteAuditError(Exception):
    """The work cannot be done with what was given."""


class UnreadableError(PaletteAuditError):
    """One file is damaged, ambiguous or past a limit."""


class UnrelatedFileError(UnreadableError):
    """A file holds no image at all, so a search of a folder passes over it."""


def brief(error: BaseException) -> str:
    """The first line of another library's error, to quote inside one of ours."""
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return (text.strip().splitlines() or [type(error).__name__])[0][:200].rstrip(".")


def some(names: list[str], shown: int = 3) -> str:
    """A list of names, cut to fit in a message."""
    rest = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest
