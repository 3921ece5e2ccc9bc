"""Keeps the private schema in step with its ledger, where a database needs such a schema.

On MariaDB and MySQL it is a second database, which people drop, back up and restore apart from
the first. What decides a table's rows stays in the first, so the second can be made anew.
"""

import re

import sqlalchemy as sa

from etl_assets.engines import Engine
from etl_assets.engines.names import PREFIX, private_schema_of
from etl_assets.engines.staging import create_private_schema
from etl_assets.errors import DatabaseError, EtlError
from etl_assets.ledger.migrations.operations import create_tables
from etl_assets.ledger.tables import Tables
from etl_assets.project.types import Name

_OF_A_LOAD = re.compile(rf"{PREFIX}(\d+)_")


def create(engine: Engine) -> None:
    """Make the private schema if one is needed, or stop with the grant that this takes."""
    session, schema = engine.session, private_schema_of(engine.session)
    if not (schema and (statements := session.dialect.private_schema)):
        return
    try:
        create_private_schema(session)
    except DatabaseError as error:
        if error.kind != "denied":
            raise
        user = session.value(statements.current_user)
        grant = statements.grant.format(schema=session.quote(schema), user=user)
        cause = (
            f"unpublished rows are kept from readers in {schema}, which our user may not make. "
            f"Have this run:\n  {grant};"
        )
        if not session.settings.environment:
            cause += "\nOr give the connection a `work_schema` that only our user can read."
        raise EtlError.value_free(cause) from None


def move(engine: Engine, name: Name, schema: str | None) -> None:
    """Move one of our own tables into a schema, if it exists and is elsewhere."""
    session, statements = engine.session, engine.session.dialect.private_schema
    if not (statements and schema and name.schema != schema and engine.catalog.is_taken(name)):
        return
    moved = Name(schema, name.table)
    engine.staging.drop(moved)  # It can only be from before a backup was restored.
    old, new = session.table(name), session.table(moved)
    session.execute(statements.move_table.format(old=old, new=new, schema=session.quote(schema)))


def place_tables(engine: Engine, tables: Tables) -> None:
    """Bring the ledger's private tables into their schema, and make those that are missing."""
    for table in tables.private:
        move(engine, Name(tables.metadata.schema, table.name), table.schema)
        if not engine.catalog.is_taken(Name(table.schema, table.name)):
            create_tables(engine, table, like=tables.loads)


def keep_from_subscribers(engine: Engine, tables: Tables) -> None:
    """Make the private tables unlogged, if a publication of PostgreSQL takes in their schema."""
    session, schema = engine.session, tables.private_schema
    if not engine.publisher.publications_taking(schema):
        return
    published = "select tablename from pg_publication_tables where schemaname = :schema"
    names = {name for (name,) in session.rows(published, schema=schema)}
    for name in names.intersection(table.name for table in tables.private):
        session.execute(f"alter table {session.table(Name(schema, name))} set unlogged")


def reconcile(engine: Engine, tables: Tables) -> None:
    """Make what the private schema lacks, and drop what it has of loads that the ledger lacks."""
    if not engine.session.dialect.private_schema:
        return
    found = _tables_in(engine, tables.private_schema)
    if not found >= {table.name for table in tables.private}:
        with engine.session.lock("ledger"):
            create(engine)
            place_tables(engine, tables)
    if private_schema_of(engine.session):
        _drop_unknown_loads(engine, tables, found)


def _drop_unknown_loads(engine: Engine, tables: Tables, found: set[str]) -> None:
    """Drop what is there of loads that the ledger lacks, before new loads get their ids.

    A load that is under way is safe, since it is in the ledger before it has a table.
    """
    session, by_load = engine.session, (tables.rejects, tables.private_facts)
    ids = (tables.loads.c.id, *(table.c.load_id for table in by_load))
    greatest = sa.select(*(sa.select(sa.func.max(id)).scalar_subquery() for id in ids))
    newest, *others = (id or 0 for id in session.rows(greatest)[0])
    for name in found:
        if (match := _OF_A_LOAD.match(name)) and int(match[1]) > newest:
            engine.staging.drop(Name(tables.private_schema, name))
    if newest and max(others) <= newest:
        return
    loads = tables.loads.c
    for table in by_load:
        session.execute(table.delete().where(table.c.load_id.not_in(sa.select(loads.id))))
    verdicts = tables.verdicts
    session.execute(verdicts.delete().where(verdicts.c.run_id.not_in(sa.select(loads.run_id))))


def _tables_in(engine: Engine, schema: str | None) -> set[str]:
    sql = "select table_name from information_schema.tables where table_schema = :schema"
    return {name for (name,) in engine.session.rows(sql, schema=schema)}
