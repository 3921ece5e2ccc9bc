"""Tells a session the types of our tables' columns, where its catalog shows plainer ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from etl_assets import engines
from etl_assets.engines.catalog import name_to_read
from etl_assets.ledger import Ledger, migrations
from etl_assets.ledger.provenance import Provenance
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.types import Name


@contextmanager
def connect(
    project: ProjectSpec, connection: str, *args: Any, **options: Any
) -> Iterator[engines.Engine]:
    """Connect as `engines.connect` does, for a step that runs users' SQL."""
    with engines.connect(project, connection, *args, **options) as engine:
        if connection in project.homes:
            engine.session.recorded_types = partial(_types_of, project, engine)
        yield engine


def _types_of(project: ProjectSpec, engine: engines.Engine, table: Name) -> dict[str, str]:
    """Read them from the record of the load that has published or staged the table."""
    ledger, table = Ledger(engine), name_to_read(engine.catalog, table)
    if migrations.version_of(engine, ledger.tables) < len(migrations.STEPS):
        return {}
    record = ledger.provenance.standing(table)
    if not record and (loads := ledger.loads.ask(staging_table=table.table, limit=1).value):
        record = ledger.provenance.of(loads[0].id)
    if not record or (record.has_text_types and not record.text_types):
        return {}
    noted, other = record.text_types, ""
    if not record.has_text_types:
        noted, other = _stated_types(project, engine, table, record)
    stored, types = engine.catalog.describe_relation(table), {}
    for name, column in stored.columns.items() if stored else ():
        type, shown = noted.get(name, other), column.type.name if column.type else ""
        is_hidden = type in ("json", "numeric", "interval") and column.type and column.type.is_text
        is_hidden = is_hidden or type == "timestamptz" or (type, shown) == ("unknown", "timestamp")
        types[name] = type if is_hidden else ""
    return types


def _stated_types(
    project: ProjectSpec, engine: engines.Engine, name: Name, record: Provenance
) -> tuple[dict[str, str], str]:
    """Give the types that the project or a copy's notes state, and what stands for any other."""
    copied = record.position.get("columns", {})
    types = {column: facts["type"] or "" for column, facts in copied.items()}
    for table in project.homes[engine.session.settings.name]:
        own = table.relation
        if name in (engine.catalog.resolve(own), engine.catalog.in_production(own)):
            types |= {n: c.column_type.name for n, c in (table.columns | table.types).items()}
            is_shown = engine.capabilities.tells_text_types and not project.selects_at_home(table)
            return types, "" if is_shown else "unknown"
    return types, ""
