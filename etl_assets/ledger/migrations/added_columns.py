"""Formats 4 and 5 add columns to tables that earlier ones made."""

import sqlalchemy as sa

from etl_assets.engines import Engine
from etl_assets.ledger.tables import Tables
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.types import Name


def statements(engine: Engine, table: sa.Table) -> list[str]:
    """Give what adds the columns that the table lacks."""
    session = engine.session
    stored = engine.catalog.describe(name := Name(table.schema, table.name))
    return [
        f"alter table {session.table(name)} add {session.quote(column.name)} "
        f"{column.type.compile(session.connection.dialect)}"
        for column in table.columns
        if stored and column.name not in stored.columns
    ]


def add_erasure_columns(engine: Engine, tables: Tables, project: ProjectSpec) -> None:
    """Format 3 kept `hashed_by` in `salt`."""
    session, erasures = engine.session, tables.erasures
    for statement in statements(engine, erasures):
        session.execute(statement)
    for packed in {row.salt for row in session.rows(erasures.select()) if " " in row.salt}:
        salt, hashed_by = packed.split(" ")
        alike = erasures.update().where(erasures.c.salt == packed)
        session.execute(alike.values(salt=salt, hashed_by=hashed_by))


def add_task_records(engine: Engine, tables: Tables, project: ProjectSpec) -> None:
    """Tables' records gain fields too. Earlier ones are read as silent on those."""
    for statement in statements(engine, tables.tasks):
        engine.session.execute(statement)
