"""DDL on tables that are being read, without making readers queue behind us."""

import datetime as dt
import threading
from collections.abc import Sequence
from functools import partial

import sqlalchemy as sa

from etl_assets.engines.mariadb.session import (
    INTERRUPTED,
    LOCK_TIMEOUT,
    STATEMENT_TIMEOUT,
    MariadbSession,
)
from etl_assets.engines.waiting import retry_on_lock
from etl_assets.errors import DatabaseError, ignoring, value_free
from etl_assets.project.types import Name

MOMENT = 0.2
"""The longest, in seconds, that one attempt makes readers wait."""
SECOND = dt.timedelta(seconds=1)
_CUT_SHORT = (INTERRUPTED, STATEMENT_TIMEOUT)


def rename(session: MariadbSession, pairs: Sequence[tuple[Name, Name]], *, when_free: bool) -> None:
    """Try a rename once. With `when_free`, it waits for no table while it holds another."""
    listed = ", ".join(f"{session.table(old)} to {session.table(new)}" for old, new in pairs)
    statement = f"rename table {listed}"
    try:
        if not session.is_mariadb:
            _for_a_moment(session, statement)
        elif not when_free:
            session.execute(f"set statement max_statement_time = {MOMENT} for {statement}")
        else:
            at_once = partial(
                session.execute, f"set statement lock_wait_timeout = 0 for {statement}"
            )
            if not retry_on_lock(session.stop, at_once, SECOND / 2, 0.005, _CUT_SHORT):
                raise _in_use()
    except DatabaseError as error:
        if error.code not in _CUT_SHORT:
            raise
        raise _in_use() from None  # The limit was ours, and not the server's.


def _in_use() -> DatabaseError:
    return DatabaseError(value_free("the tables are in use."), code=LOCK_TIMEOUT, kind="lock")


def _for_a_moment(session: MariadbSession, statement: str) -> None:
    """Run a statement that another connection cuts short, as MySQL waits whole seconds."""

    def interrupt() -> None:
        with ignoring(sa.exc.DBAPIError, during="cutting a wait short"):
            session.cancel()

    with session.waiting(SECOND):
        (timer := threading.Timer(MOMENT, interrupt)).start()
        try:
            session.execute(statement)
        finally:
            timer.cancel()
            timer.join()  # Or it might strike the next statement.
