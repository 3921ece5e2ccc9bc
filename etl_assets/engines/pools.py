"""SQLAlchemy engines that a process shares, which spares each op their set-up and compiling."""

import atexit
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from etl_assets.errors import EtlError
from etl_assets.secrets import redact

_KEPT = 8
_pools: dict[tuple[Any, ...], sa.Engine] = {}
_changing = threading.Lock()
_keeping: dict[str, bool] = {}
_closers: list[Callable[[], None]] = []


def of(
    url: sa.URL, arguments: tuple[tuple[str, Any], ...], make: type | None, reuse: bool | str
) -> sa.Engine:
    """Find or make the pool for a URL.

    `make` takes the place of the driver's connection. With `reuse`, one idle one is kept: for good,
    or while the run with that id `keeps_files_open`.
    """
    key = (url, arguments, make, reuse)
    with _changing:
        _pools[key] = pool = _pools.pop(key, None) or _created(url, arguments, make, bool(reuse))
        if len(_pools) > _KEPT:
            _pools.pop(next(iter(_pools))).dispose()
        return pool


def keeps_files_open(run_id: str) -> bool:
    return _keeping.get(run_id, False)


def when_files_close(close: Callable[[], None]) -> None:
    """Have a function called whenever a run stops keeping files open, for those outside a pool."""
    _closers.append(close)


@contextmanager
def keeping_files_open(run_id: str, is_on: bool = True) -> Iterator[None]:
    """Let this run's ops hand a connection to a database's file on, or stop them.

    Each new connection reads the whole schema, and the last to close empties the log into the file.
    """

    def turn(is_on: bool) -> None:
        with _changing:
            _keeping[run_id] = is_on
            for key in [key for key in _pools if key[-1] == run_id]:
                _pools.pop(key).dispose()
            if not is_on:
                del _keeping[run_id]
        for close in _closers:
            close()

    was_on = keeps_files_open(run_id)
    turn(is_on)
    try:
        yield
    finally:
        turn(was_on)


def _created(
    url: sa.URL, arguments: tuple[tuple[str, Any], ...], make: type | None, reuse: bool
) -> sa.Engine:
    keeping = {"pool_size": 1, "max_overflow": -1}
    options = keeping if reuse else {"poolclass": sa.NullPool}
    with _naming_bad_options():
        pool = sa.create_engine(url, connect_args=dict(arguments), **options)

    def connect(dialect: sa.Dialect, _: object, args: Any, named: dict[str, Any]) -> Any:
        with _naming_bad_options():
            return (make or dialect.connect)(*args, **named)

    sa.event.listen(pool, "do_connect", connect)
    return pool


@contextmanager
def _naming_bad_options() -> Iterator[None]:
    """Explain the Python errors with which drivers refuse a URL's options."""
    try:
        yield
    except UnicodeError:  # Its words may quote part of a password.
        raise EtlError.value_free(
            "the driver cannot encode a character of the connection's URL."
        ) from None
    except (TypeError, ValueError, NotImplementedError) as error:
        raise EtlError(
            f"the driver does not take the connection's URL: {redact(str(error))}. "
            "Correct the options after its ?."
        ) from None


@atexit.register
def _let_go(close: bool = True) -> None:
    _keeping.clear()
    while _pools:
        _pools.popitem()[1].dispose(close)


# A child must not speak on its parent's connections.
os.register_at_fork(after_in_child=lambda: _let_go(close=False))
