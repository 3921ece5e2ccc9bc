"""What a pull request does with a whole environment: compare it with production, and drop it."""

import shutil
from pathlib import Path

import sqlalchemy as sa

from etl_assets.engines import Engine, connect
from etl_assets.engines.names import PREFIX, private_schema_of
from etl_assets.features.environments import against_production
from etl_assets.ledger import Ledger
from etl_assets.operations.prune import drop_kept
from etl_assets.project.model.environments import second_file
from etl_assets.project.types import Name
from etl_assets.publish.diff import Diff
from etl_assets.run import Run


def compare_all(run: Run) -> dict[str, Diff]:
    """Compare each table that the environment has built with production's, in their order."""
    project, built = run.project, set()
    for home, tables in project.homes.items():
        with connect(project, home, read_only=True) as engine:
            built |= {t.name for t in tables if engine.catalog.built_here(t.relation)}
    in_order = (name for name in run.whole.order if name in built)
    return {name: against_production(run, project.tables[name]) for name in in_order}


def drop(run: Run) -> tuple[list[str], list[str]]:
    """Drop what the environment has built, and its schema if nothing else is in it.

    It returns the tables that were dropped, and those that were left since they are not its own.
    """
    project, dropped, left = run.project, [], []
    for home in project.homes:
        with connect(project, home, read_only=True) as engine:
            if not Ledger.find(engine, project):
                continue
        with connect(project, home) as engine:
            dropped += _drop_tables(run, Ledger.open(engine, project))
            settings, has_schemas = engine.session.settings, engine.session.dialect.has_schemas
            others = []
            for schema in _schemas(engine):
                if found := _relations(engine, schema):
                    others += [str(each) for each in found if not each.table.startswith(PREFIX)]
                elif schema:
                    engine.session.execute(f"drop schema if exists {engine.session.quote(schema)}")
            is_empty_file = not has_schemas and not found
        if is_empty_file:
            file = second_file(Path(str(settings.url.database)), settings.environment or "")
            for ending in ("", "-wal", "-shm"):
                Path(f"{file}{ending}").unlink(missing_ok=True)
            shutil.rmtree(f"{file.resolve()}-locks", ignore_errors=True)
        left += others
    return dropped, left


def _drop_tables(run: Run, ledger: Ledger) -> list[str]:
    """Drop the project's tables, and the ledger unless another project shares it."""
    engine, owners, dropped = ledger.engine, ledger.inventory.projects(), []
    own = [name for name, owner in sorted(owners.items()) if owner == run.project.name]
    for name in own:
        table = Name.parse(name)
        # Without a publication, it is someone else's table at which a load has stopped.
        if ledger.publications.latest(table) and engine.catalog.is_taken(table):
            engine.staging.drop(table)
            dropped.append(name)
        drop_kept(run, ledger, name)
    if len(own) == len(owners):
        for schema in _schemas(engine):
            for table in _relations(engine, schema):
                if table.table.startswith(PREFIX):
                    engine.staging.drop(table)
    return dropped


def _schemas(engine: Engine) -> list[str | None]:
    """List the environment's schema and its private twin. On SQLite it has a file instead."""
    session = engine.session
    if not session.dialect.has_schemas:
        return [None]
    return list(filter(None, (private_schema_of(session), session.settings.environment)))


def _relations(engine: Engine, schema: str | None) -> list[Name]:
    with engine.session.transaction():
        inspector = sa.inspect(engine.session.connection)
        if schema and not inspector.has_schema(schema):
            return []
        found = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
    return [Name(schema, name) for name in found]
