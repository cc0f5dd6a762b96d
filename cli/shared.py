"""The options, exit statuses and progress display that the commands share.

Nothing slow is imported here or at the top of a command, so that `--help` is quick.
"""

import os
import sys
from collections.abc import Callable, Generator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

import typer

from ..support.errors import PaletteAuditError, brief

if TYPE_CHECKING:
    from ..support.parallel import Progress

ALL_WELL, FINDING, COULD_NOT_RUN, INTERRUPTED = 0, 1, 2, 130

SitePalette = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|FILE", help="The site's palette: a name, a table or a picture of a colour bar."
    ),
]
SiteRange = Annotated[
    str | None, typer.Option(metavar="LO:HI", help="The span in °C that the site's pictures are drawn over.")
]
Units = Annotated[
    str | None,
    typer.Option(
        metavar="UNIT",
        help="The unit of files that do not state one: C, F, K, or one count's step, as in 0.01K or 0.1C.",
    ),
]
Shape = Annotated[
    str | None,
    typer.Option(metavar="ROWSxCOLUMNS", help="The size of a frame, for logs that hold one frame a line."),
]
Labels = Annotated[
    Path | None,
    typer.Option(
        metavar="CSV", help="A table with the columns path, label and subject, and optionally mask."
    ),
]
SubjectPattern = Annotated[
    str | None,
    typer.Option(metavar="REGEX", help="A pattern whose first group finds the subject in a file's path."),
]
Positive = Annotated[
    str | None, typer.Option(metavar="A,B", help="The class, or the classes, that a high probability means.")
]
FixedRange = Annotated[
    str | None,
    typer.Option(
        "--range",
        metavar="LO:HI|own",
        help="The span in °C to scale images over. By default each has its own, unless pictures share one.",
    ),
]
Background = Annotated[
    str,
    typer.Option(metavar="VALUE", help="The value that marks a masked background: auto, none, or a number."),
]
Device = Annotated[
    Literal["auto", "cpu", "cuda"],
    typer.Option(
        help="Where networks run. With auto it is CUDA if that passes a test, and otherwise the CPU."
    ),
]
Cluster = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="The address of a Dask scheduler, whose workers then do the work."),
]


def run(command: Callable[..., int]) -> NoReturn:
    """Parse the arguments, and turn every way of failing into one line and an exit status."""
    # Our threads are one a core already; a library's pool under each would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})(command)
    try:
        sys.exit(app(standalone_mode=False))
    except KeyboardInterrupt, typer.Abort:
        sys.exit(INTERRUPTED)
    except typer.TyperException as error:
        cause = f"{error.format_message().rstrip('.')}. See --help."
    except PaletteAuditError as error:
        cause = str(error)
    except ModuleNotFoundError as error:
        extra = "cluster" if error.name in ("dask", "distributed") else "train"
        cause = (
            f"This needs {error.name}, which is not installed. "
            f"Install the {extra} extra: pip install '.[{extra}]' in a clone."
        )
    except OSError as error:
        cause = (
            f"{error.filename or 'A file'}: {brief(error)}. Check the path, its rights and the free space."
        )
    except Exception as error:
        # Python's own status, 1, would read as a finding.
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(COULD_NOT_RUN)
    say(f"error: {cause}")
    sys.exit(COULD_NOT_RUN)


def say(text: str) -> None:
    """One line for the person at the terminal, apart from the results."""
    from ..support.text import printable

    print(printable(text), file=sys.stderr, flush=True)


def comma_list(text: str) -> tuple[str, ...]:
    return tuple(part.strip() for part in text.split(",") if part.strip())


def parse_background(text: str) -> float | Literal["auto"] | None:
    if text.lower() in ("auto", "none"):
        return "auto" if text.lower() == "auto" else None
    try:
        return float(text)
    except ValueError:
        raise PaletteAuditError(
            f"{text!r} is not a background value. Give auto, none, nan or a number."
        ) from None


def cluster_executor(address: str | None) -> AbstractContextManager[Executor | None]:
    if address is None:
        return nullcontext()
    from ..support.cluster import connected

    return connected(address)


@contextmanager
def progress_display() -> Generator[Progress]:
    """A bar with the time left on a terminal; in a log, a line now and then."""
    from .progress import Display

    with Display() as display:
        yield display
