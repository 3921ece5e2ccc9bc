"""The transactions that are open on a server while a load reads it, whose rows may come late."""

import datetime as dt
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from etl_assets.engines.session import Session
from etl_assets.engines.waiting import attempts
from etl_assets.errors import DatabaseError

_PATIENCE = dt.timedelta(seconds=3)
_REFRESH = 0.15
"""InnoDB refreshes its list of transactions only when nobody has read it for 0.1 s."""


class OpenTransactions(NamedTuple):
    """The transactions that a read may not have seen the end of."""

    at: float
    """When they were listed, just before the read."""
    starts: dict[str, float | None]
    """When each began, by our clock. None if the server does not tell our user."""


@contextmanager
def watching(session: Session, own_writes: int = 0) -> Iterator[OpenTransactions | None]:
    """List the open transactions, around the start of a read. None if our user cannot see them.

    One may begin between the list and the read, and end unseen. So any write on the server in that
    time, beyond our `own_writes`, counts as one more once the block has ended.
    """
    if not session.dialect.sql.open_transactions:
        yield None
        return
    try:
        began, writes = time.time(), _writes_so_far(session)
        found = OpenTransactions(began, _starts(session, began))
    except DatabaseError as error:
        if error.transient:
            raise
        found = None
    yield found
    if found and _writes_so_far(session) > writes + own_writes:
        found.starts[uuid.uuid4().hex] = began


def _writes_so_far(session: Session) -> int:
    return sum(int(row[-1]) for row in session.rows(session.dialect.sql.writes_so_far))


def _starts(session: Session, now: float) -> dict[str, float | None]:
    """List them, once the list is so fresh as to hold the transaction that asks."""
    for _ in attempts(session.stop, _PATIENCE, pause=_REFRESH):
        with session.snapshot():
            rows = session.rows(session.dialect.sql.open_transactions, mark=uuid.uuid4().hex)
        if own := [start for _, start, is_own in rows if is_own]:
            offset = now - float(own[0]) - 1  # InnoDB tells whole seconds.
            return {id: start and float(start) + offset for id, start, is_own in rows if not is_own}
    raise DatabaseError.value_free(
        "the server's list of transactions stays stale, since another session reads it ten times "
        "a second. Have that one ask less often.",
        transient=True,
    )
