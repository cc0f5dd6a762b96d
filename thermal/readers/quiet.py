"""Keep the decoders' complaints to ourselves. A damaged file is reported once, by us."""

import logging
import re
import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

_DECODERS = ("PIL", "openpyxl", "pydicom", "tifffile")
_IGNORE = ("ignore", None, Warning, re.compile(rf"(?:{'|'.join(_DECODERS)})\b"), 0)

_is_ours = ContextVar("is_ours", default=False)

for _name in _DECODERS:
    logging.getLogger(_name).addHandler(logging.NullHandler())
# pydicom logs the values that it finds odd, and in a damaged file those may hold the patient's name.
logging.getLogger("pydicom").addFilter(lambda record: not _is_ours.get())


@contextmanager
def quiet_decoders() -> Generator[None]:
    """Within it, the decoders' warnings are neither shown nor raised, whatever the host's filters say."""
    # `catch_warnings` restores the whole list, so threads would undo each other's filters and the host's.
    filters: Any = warnings.filters
    filters.insert(0, _IGNORE)
    token = _is_ours.set(True)
    try:
        yield
    finally:
        _is_ours.reset(token)
        with suppress(ValueError):  # The host may have reset its filters meanwhile.
            filters.remove(_IGNORE)


def quietly_decoded[T](items: Iterator[T]) -> Iterator[T]:
    """The host's filters are its own again whenever it holds an item."""
    while True:
        with quiet_decoders():
            item = next(items, None)
        if item is None:
            return
        yield item
