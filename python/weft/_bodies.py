"""Keeps the body of a loop or a branch from assigning to an array outside it.

Such a body is called once, however often it is to run, so the assignment would happen once too.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from weft import _core

clock = 0  # It counts the bodies that have begun. Each array notes it when it is made.
_lock = threading.Lock()


class _Innermost(threading.local):
    began = 0


_innermost = _Innermost()


@contextlib.contextmanager
def body() -> Iterator[None]:
    """Decorates the function that C++ calls as a body."""
    global clock
    with _lock:
        began = clock = clock + 1
    outer, _innermost.began = _innermost.began, began
    try:
        yield
    finally:
        _innermost.began = outer


def check_assignment(born: int) -> None:
    if born < _innermost.began:
        raise _core.TraceError(
            "the body of a loop or a branch assigns to an array from outside it; "
            "pass the array as a carry or an operand, and return it"
        )
