"""A time limit for work on the host, which long loops check where it is safe to stop."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_due = ContextVar("due", default=math.inf)


class OutOfTime(BaseException):
    """Like an interrupt, it is no failure of the step that it stops, so no handler of errors should take it."""


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """It replaces any outer one."""
    token = _due.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _due.reset(token)


def check_deadline() -> float:
    """Return the seconds that are left, if any are."""
    if (left_s := _due.get() - time.monotonic()) <= 0:
        raise OutOfTime
    return left_s
