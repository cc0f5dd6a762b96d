"""Progress and time left, on stderr."""

import sys
import time
from contextlib import ExitStack
from datetime import timedelta
from typing import Any

_SECONDS_BETWEEN_LINES = 15


class Display(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._stage, self._started, self._printed = "", 0.0, time.monotonic()
        self._called = self._printed
        self._bar: Any = None

    def __call__(self, stage: str, done: float, total: float) -> None:
        now = time.monotonic()
        if stage != self._stage:
            self._stage, self._started = stage, self._called
        self._called = now
        seconds = (now - self._started) * (total - done) / done if done else None
        left = "" if seconds is None else f"{timedelta(seconds=round(seconds))} left"
        if sys.stderr.isatty():
            self._bar = self._bar or self._open_bar()
            self._bar.update(0, description=stage, completed=done, total=total, left=left)
        elif now - self._printed >= _SECONDS_BETWEEN_LINES and done:
            self._printed = now
            print(f"{stage}: {done / total:.0%}, {left}", file=sys.stderr, flush=True)

    def _open_bar(self) -> Any:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        stage, left = (
            TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[left]}")
        )
        bar = Progress(
            stage, BarColumn(), TaskProgressColumn(), left, console=Console(stderr=True), transient=True
        )
        bar.add_task("", left="")
        return self.enter_context(bar)
