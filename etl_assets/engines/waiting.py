"""Repeats an attempt until it succeeds or its time runs out."""

import datetime as dt
import random
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from etl_assets.errors import DatabaseError
from etl_assets.stopping import Stop

_BRIEF_WAIT = dt.timedelta(seconds=3)
_longest_wait = ContextVar("longest_wait", default=dt.timedelta.max)


@contextmanager
def briefly() -> Iterator[None]:
    """Wait only a moment for a file that another process has open, for who will soon look again."""
    token = _longest_wait.set(_BRIEF_WAIT)
    try:
        yield
    finally:
        _longest_wait.reset(token)


def at_most(wait: dt.timedelta) -> dt.timedelta:
    """Shorten a wait within `briefly`."""
    return min(wait, _longest_wait.get())


def attempts(stop: Stop, wait: dt.timedelta | None, pause: float = 0.1) -> Iterator[None]:
    """Yield until `wait` is over, with random pauses so that waiters fall out of step."""
    deadline = time.monotonic() + (float("inf") if wait is None else wait.total_seconds())
    yield
    while time.monotonic() < deadline:
        stop.sleep(pause * random.uniform(0.5, 1.5))
        yield


def retry_on_lock(
    stop: Stop,
    attempt: Callable[[], object],
    wait: dt.timedelta,
    pause: float,
    codes: Collection[str] = (),
) -> bool:
    """Repeat an attempt that fails on a lock or with these codes. Say whether it succeeded."""
    for _ in attempts(stop, wait, pause):
        try:
            attempt()
            return True
        except DatabaseError as error:
            if error.kind != "lock" and error.code not in codes:
                raise
    return False
