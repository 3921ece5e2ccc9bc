"""Format 3 closes to readers all that holds rows which are not published."""

import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from etl_assets.engines import Engine
from etl_assets.engines.names import private_schema_of, work_name
from etl_assets.errors import DatabaseError, EtlError
from etl_assets.ledger.migrations import private_schema
from etl_assets.ledger.migrations.operations import create_tables
from etl_assets.ledger.publications import Publications
from etl_assets.ledger.state import State
from etl_assets.ledger.tables import Tables
from etl_assets.project.types import Name


def close_to_readers(engine: Engine, tables: Tables) -> None:
    # A swap that died on MariaDB has noted its tables under the names that they have now.
    engine.publisher.recover(None, Publications(engine.session, tables).replay)
    try:
        private_schema.place_tables(engine, tables)
        private_schema.keep_from_subscribers(engine, tables)
        # All DDL comes first.
        create_tables(engine, tables.provenance, tables.erasures, like=tables.loads)
        for table in tables.private:
            engine.staging.close_to_readers(Name(table.schema, table.name), admit_writers=True)
        for name in _work_tables(engine, tables):
            if engine.catalog.is_taken(name):
                engine.staging.close_to_readers(name)
                private_schema.move(engine, name, private_schema_of(engine.session))
    except DatabaseError as error:
        if error.kind != "denied":
            raise
        cause = (
            f"the ledger's unpublished rows cannot be closed to readers: {error} "
            "Run once as the user who owns the tables whose names begin with _etl_."
        )
        raise EtlError.value_free(cause) from None
    if schema := private_schema_of(engine.session):
        for table, role in ((tables.loads, "staging"), (tables.publications, "previous")):
            has_one = table.c[f"{role}_table"].is_not(None)
            engine.session.execute(table.update().where(has_one).values({f"{role}_schema": schema}))
    _move_facts(engine, tables)


def _work_tables(engine: Engine, tables: Tables) -> Iterator[Name]:
    """Yield the previous copies, and each table that a staged load may have."""
    session, loads, made = engine.session, tables.loads.c, tables.publications.c
    kept = sa.select(made.previous_schema, made.previous_table)
    yield from (Name(*row) for row in session.rows(kept.where(made.previous_table.is_not(None))))
    for load in session.rows(tables.loads.select().where(loads.staging_table.is_not(None))):
        yield Name(load.staging_schema, load.staging_table)
        for role in ("out", "tmp", "keys"):
            label = f"{load.id}_{role}_{Name.parse(load.table_name).table}"
            yield Name(load.staging_schema, work_name(engine.session, label).table)


def _move_facts(engine: Engine, tables: Tables) -> None:
    """Take what may quote a row out of the open tables. Only unfinished loads still need it."""
    session, loads, facts = engine.session, tables.loads, tables.facts
    unfinished = loads.c.state.in_([State.LOADED.value, State.HELD.value])
    private: dict[int, dict[str, Any]] = {
        id: {"verdicts": json.loads(verdicts or "[]")}
        for id, verdicts in session.rows(sa.select(loads.c.id, loads.c.verdicts).where(unfinished))
    }
    stored = session.rows(facts.select().where(facts.c.name.in_(["held", "set_aside"])))
    held = {id: json.loads(text) for id, name, text in stored if name == "held"}
    for id, fact in held.items():
        private.get(id, {})["verdicts"] = fact.pop("verdicts")
        # An approval now names each table of the list whose own checks have failed.
        failed = {name: held.get(each, {}).get("failed") for name, each in fact["unit"].items()}
        fact["failing"] = {name: checks for name, checks in failed.items() if checks}
        is_held = sa.and_(facts.c.load_id == id, facts.c.name == "held")
        session.execute(facts.update().where(is_held).values(value=json.dumps(fact)))
    for id, name, text in stored:
        if name == "set_aside":
            private.get(id, {})[name] = json.loads(text)
    session.execute(facts.delete().where(facts.c.name == "set_aside"))
    for id, values in private.items():
        for name, value in values.items():
            row = {"load_id": id, "name": name, "value": json.dumps(value)}
            session.execute(tables.private_facts.insert(), row)
    session.execute(loads.update().where(loads.c.verdicts.is_not(None)).values(verdicts=None))
