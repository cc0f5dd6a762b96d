"""Results on a terminal. Users' text is never read as markup."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..support.text import printable


def console() -> Console:
    screen = Console(markup=False, highlight=False, emoji=False)
    if not screen.is_terminal:
        screen.width = 110
    return screen


def table(header: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int] = (0,)) -> Table:
    """Columns are aligned right, but for those in `left`."""
    made = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for number, title in enumerate(header):
        made.add_column(title, justify="left" if number in left else "right", overflow="fold")
    for row in rows:
        made.add_row(*(Text(printable(cell)) for cell in row))
    return made
