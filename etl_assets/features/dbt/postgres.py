"""What running dbt's SQL takes on PostgreSQL. Another adapter would need each of these."""

import datetime as dt
import json
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import Any, NamedTuple, cast

import psycopg

from etl_assets.engines import Engine
from etl_assets.engines.names import PREFIX
from etl_assets.engines.plan import PublishRequest, Refusal
from etl_assets.engines.postgres import locks, views
from etl_assets.engines.postgres.catalog import PostgresCatalog
from etl_assets.engines.postgres.clone_definition import as_written
from etl_assets.engines.session import Session
from etl_assets.errors import DatabaseError, value_free
from etl_assets.project.dbt_manifest import Manifest
from etl_assets.project.types import Name

IDENTITY = "select current_database(), extract(epoch from pg_postmaster_start_time())::text"
"""Gives the same row over any two connections to one database, and over no others."""
EXISTS_ALREADY = ("42710", "42P07", "42P16", "42723")
"""The errors of making a constraint, an index, a primary key or a function that is there."""
NOT_READ_ONLY = ("25006", "25001")
_JSON_TYPES = (114, 3802)


class Answer(NamedTuple):
    """What a cursor has after a statement."""

    description: list[tuple[str, int]] | None = None
    rows: Sequence[tuple[Any, ...]] = ()
    count: int = -1  # type: ignore[assignment]
    status: str = "OK"


def run(session: Session, sql: str) -> Answer:
    """Run statements as they are written, and give the last result as dbt's driver would."""
    with session.translating(), session.raw.cursor() as cursor:
        cursor.execute(sql)
        while cursor.nextset():
            pass
        if cursor.description is None:
            return Answer(None, [], cursor.rowcount, cursor.statusmessage)
        columns = [(column.name, column.type_code) for column in cursor.description]
        rows = [
            tuple(_plain(value, type) for value, (_, type) in zip(row, columns, strict=True))
            for row in cursor.fetchall()
        ]
        return Answer(columns, rows, cursor.rowcount, cursor.statusmessage)


def _plain(value: Any, type: int = 0) -> Any:
    if type in _JSON_TYPES and isinstance(value, str):
        return json.loads(value)
    if isinstance(value, list):
        return [_plain(each) for each in value]
    standard = str | int | float | bytes | Decimal | dt.date | dt.time | dt.timedelta | None
    return value if isinstance(value, standard) else str(value)


def with_values(session: Session, sql: str, values: Any) -> str:
    """Write a statement's values into its text."""
    with session.translating(), psycopg.ClientCursor(session.raw) as cursor:
        return cursor.mogrify(sql, values)


def use_dbt_settings(session: Session, manifest: Manifest, *, is_local: bool) -> str:
    """Take the time zone and search path of dbt's sessions. Returns the first schema on that."""
    wanted = "select set_config('timezone', null, %s), set_config('search_path', %s, %s)"
    values = [is_local, manifest.target.get("search_path") or None, is_local]
    answer = run(session, f"{with_values(session, wanted, values)}; select current_schema()")
    return str(answer.rows[0][0])


def is_surely_the_same(session: Session, manifest: Manifest) -> bool:
    """Tell whether the profile names this very address."""
    info, target = session.raw.info, manifest.target
    theirs = (target.get("host"), target.get("port"), target.get("database"))
    return bool((info.host, info.port, info.dbname) == theirs)


def abandon_transaction(session: Session) -> None:
    """Roll back what dbt has begun and not committed."""
    with session.translating():
        session.raw.rollback()


@contextmanager
def reading_only(session: Session) -> Iterator[None]:
    """Let statements write only temporary tables. A savepoint's end lifts that again."""
    with session.transaction(), session.savepoint():
        session.execute("set local transaction_read_only = on")
        yield
        session.execute("release savepoint etl_assets")


def create_temporary_view(session: Session, name: str, select: str) -> Name:
    run(session, f"create temporary view {session.quote(name)} as {select}")
    return Name(session.value("select pg_my_temp_schema()::regnamespace::text"), name)


def create_like(engine: Engine, name: Name, model: Name, *, is_unlogged: bool) -> None:
    """Make an empty table with another's columns, and what an INSERT would meet in them."""
    session, kind = engine.session, "unlogged table" if is_unlogged else "table"
    like = f"like {session.table(model)} including defaults including generated"
    with session.transaction():
        session.execute(f"create {kind} {session.table(name)} ({like})")
        engine.staging.close_to_readers(name)


def has_rows_newer_than(session: Session, table: Name, other: Name) -> bool:
    """Tell whether a row has been written since another table was made."""
    made = "select age(xmin) from pg_class where oid = cast(:other as regclass)"
    newer = (
        f"select exists (select from {session.table(table)} where age(xmin) between 0 and ({made}))"
    )
    return bool(session.value(newer, other=session.table(other)))


def foreign_key_drops(engine: Engine, table: Name, others: Collection[Name]) -> list[str]:
    """List the statements that drop a table's foreign keys, and those of others that point at it.

    dbt drops them with each table that it replaces, and each model's build makes its own again.
    """
    found = cast(PostgresCatalog, engine.catalog).ask(
        table,
        "select nspname, relname, conname from pg_constraint join pg_class c on c.oid = conrelid "
        "join pg_namespace n on n.oid = relnamespace "
        "where contype = 'f' and @table in (conrelid, confrelid)",
    )
    session = engine.session
    return [
        f"alter table {session.table(Name(schema, name))} drop constraint {session.quote(key)}"
        for schema, name, key in found
        if Name(schema, name) in (table, *others) or name.startswith(PREFIX)
    ]


def outwait_old_readers(engine: Engine, request: PublishRequest) -> None:
    """Wait, before any lock is taken, for the snapshots that would see the staged table empty."""
    catalog = cast(PostgresCatalog, engine.catalog)
    if not (request.view or locks.outwait_snapshots(catalog, request.staged, request.lock_wait)):
        cause = "a transaction with an older snapshot did not end within lock_wait. End it."
        raise Refusal(request.target, value_free(cause), transient=True)


@contextmanager
def views_set_aside(
    engine: Engine,
    request: PublishRequest,
    other_select: Callable[[Name], str | None],
    give_up: Callable[[Name, DatabaseError], None],
) -> Iterator[None]:
    """Drop all views over the request's table, within a transaction, and then make them again.

    One that no longer works is tried with its `other_select`, and then passed to `give_up`.
    """
    catalog = cast(PostgresCatalog, engine.catalog)
    session = catalog.session
    family = views.family_of(catalog, request.target)[1:]
    names = [Name(view.schema, view.name) for view in family]
    saved = [views.SavedRelation(catalog, name) for name in names]
    drops = [f"drop view {session.table(name)}" for name in reversed(names)]
    attempt = session.savepoint()(lambda: locks.take(session, drops, locks.moment(session)))
    engine.publisher.retry_on_lock([request], attempt)
    yield
    for name, view, kept in zip(names, family, saved, strict=True):
        selects = [as_written(view.definition), *filter(None, [other_select(name)])]
        for select in selects:
            try:
                with session.savepoint():
                    session.execute(kept.creating(select))
                    kept.restore()
                break
            except DatabaseError as error:
                if error.transient:
                    raise
                if select is selects[-1]:
                    give_up(name, error)
