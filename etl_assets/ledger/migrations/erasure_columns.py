"""Format 4 gives erasures more columns. Format 3 kept `hashed_by` in `salt`."""

from etl_assets.engines import Engine
from etl_assets.ledger.tables import Tables
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.types import Name


def statements(engine: Engine, tables: Tables) -> list[str]:
    """Give what adds the columns that the table lacks."""
    session, erasures = engine.session, tables.erasures
    stored = engine.catalog.describe(name := Name(erasures.schema, erasures.name))
    return [
        f"alter table {session.table(name)} add {session.quote(column.name)} "
        f"{column.type.compile(session.connection.dialect)}"
        for column in erasures.columns
        if stored and column.name not in stored.columns
    ]


def add_erasure_columns(engine: Engine, tables: Tables, project: ProjectSpec) -> None:
    session, erasures = engine.session, tables.erasures
    for statement in statements(engine, tables):
        session.execute(statement)
    for packed in {row.salt for row in session.rows(erasures.select()) if " " in row.salt}:
        salt, hashed_by = packed.split(" ")
        alike = erasures.update().where(erasures.c.salt == packed)
        session.execute(alike.values(salt=salt, hashed_by=hashed_by))
