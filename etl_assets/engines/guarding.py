"""Keeps the SQL that users write from changing production, in a run in an environment."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from etl_assets.engines.names import shorten
from etl_assets.engines.session import Binds, Session, rolled_back
from etl_assets.engines.staging import Key, Staging
from etl_assets.errors import DatabaseError, EtlError, reworded
from etl_assets.project.sql import statements
from etl_assets.project.types import Name

_TAKES_NUMBER = re.compile(r"\bnext\s+value\s+for\b|\bnextval\b", re.IGNORECASE)
_ADVICE = "An environment may only read production. Take that out, or run without --env."


@contextmanager
def guarding_production(session: Session, sql: str) -> Iterator[None]:
    """Surround a user's SQL, so that in an environment it changes nothing or fails."""
    if not session.settings.guards_production or session.connection.in_transaction():
        yield
    elif session.dialect.sql.snapshot:
        try:
            with session.snapshot():
                yield
        except DatabaseError as error:
            if error.kind == "read_only":
                error.args = (reworded(error, lambda cause: f"{cause} {_ADVICE}"),)
            raise
    elif _TAKES_NUMBER.search(statements.code(sql, session.dialect)):  # No rollback returns it.
        raise EtlError.value_free(f"its SQL advances a sequence. {_ADVICE}")
    else:
        with rolled_back(session):
            yield


def build_guarded(staging: Staging, name: Name, sql: str, binds: Binds, key: Key) -> None:
    """Stage the rows of a user's SELECT, which in an environment must not write.

    No read-only transaction can create a table, so the SELECT first runs in one by itself.
    """
    session, templates = staging.session, staging.session.dialect.sql
    if not session.settings.guards_production:
        staging.build(name, sql, binds, key)
    elif templates.empty_temporary:
        rows = session.quote(shorten(session, f"{name.table}_rows"))
        session.execute(templates.empty_temporary.format(table=rows, sql=sql), binds)
        with guarding_production(session, sql):
            session.execute(f"insert into {rows} (\n{sql}\n)", binds)
        staging.build(name, f"select * from {rows}", {}, key)
        session.execute(f"drop table {rows}")
    else:
        with guarding_production(session, sql):
            if templates.rehearsal:
                session.execute(templates.rehearsal.format(sql=sql), binds)
        staging.build(name, sql, binds, key)
