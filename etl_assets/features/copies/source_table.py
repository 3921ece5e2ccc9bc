"""Opens a `table` source at one moment of its database, and describes what is read of it."""

from contextlib import AbstractContextManager
from dataclasses import replace

from etl_assets.engines import Engine
from etl_assets.engines.catalog import name_to_read
from etl_assets.engines.partners import Partners
from etl_assets.engines.snapshots import Marking, SnapshotSession, own_moment
from etl_assets.errors import SourceError, suggestion, value_free
from etl_assets.features.copies import discover, drift
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.project.model.table_source import TableSource
from etl_assets.run import Run
from etl_assets.sources.request import DRIFT_MARK
from etl_assets.sources.table_reading import TableReading


def moment_of(
    run: Run, table: Table, source: TableSource, mark: Marking
) -> AbstractContextManager[SnapshotSession]:
    project = run.project
    connection = source.connection or project.connection_of(table)
    copy = copy_of(project, table) if project.dialect_of(connection).sql.snapshot else None
    if copy and len(run.snapshots.tables(project, copy)) > 1:
        return run.snapshots.moment(project, copy, run.id, run.stop, mark)
    return own_moment(project, connection, run.id, run.stop, mark=mark)


def _require_faithful(run: Run, reading: TableReading) -> None:
    """Stop if the copy would lack rows, or would be of another moment than the other tables."""
    table, source, session = reading.table, reading.source, reading.engine.session
    if reading.found.hides_rows and not source.where:
        raise SourceError.value_free(
            f"row security may hide rows of {source.table} from our user. Give it BYPASSRLS "
            'or, to copy just the rows that it sees, give the source `where: "true"`.'
        )
    copy = copy_of(run.project, table)
    is_covered = reading.found.is_in_snapshot and session.dialect.sql.snapshot
    if copy and not is_covered and len(run.snapshots.tables(run.project, copy)) > 1:
        raise SourceError.value_free(
            f"no snapshot of {session.settings.name} covers {source.table}, so it may not "
            f"agree with the other tables of {copy}. To read each as it is when its turn "
            "comes, give the copy `snapshot: false`."
        )


def copy_of(project: ProjectSpec, table: Table) -> str | None:
    """Name the copy whose snapshot the table shares, if there is one."""
    copy = project.origin.copied.get(table.name)
    return copy if copy and project.copies[copy].snapshot else None


def warn_of_new_tables(run: Run, table: Table, engine: Engine) -> None:
    """Warn of tables that the copy lacks. Only its first table asks, as the list is long."""
    copy = run.project.origin.copied.get(table.name)
    if copy and run.snapshots.tables(run.project, copy)[0] == table.name:
        for name in discover.unlocked(run.project, copy, engine):
            run.warn(
                value_free(
                    f"{DRIFT_MARK} the table {name} is new in {engine.session.settings.name}, and "
                    "is not copied. Take it in with `etl-assets discover`, or exclude it."
                )
            )


def reading_of(run: Run, table: Table, engine: Engine, partners: Partners) -> TableReading:
    """Describe what is read of the source. A staged table is read as it would be published."""
    source, catalog = table.source, engine.catalog
    assert isinstance(source, TableSource)
    name, relation = name_to_read(catalog, source.name), ""
    if staged := partners.staging_of(engine, source.name):
        found, meant = catalog.describe_source(staged), catalog.qualified(source.name)
        own = (t for t in run.project.tables.values() if t.name in (str(meant), meant.table))
        found = found and replace(found, key=next((t.primary_key for t in own), ()))
        relation = partners.relation(engine, source.name)
    elif found := catalog.describe_source(name):
        catalog.require_in_snapshot(name)
    if not found:
        is_copied = table.name in run.project.origin.copied
        known = (n.table for n in catalog.source_names() if n.schema == name.schema)
        hint = "If it is gone for good: etl-assets discover" if is_copied else None
        raise SourceError.value_free(
            f"{engine.session.settings.name} has no table {name}, or our user may not see it. "
            f"{hint or suggestion(name.table, known)}"
        )
    binds = {**run.binds(table), **partners.binds}
    if relation or name.table != catalog.qualified(source.name).table:
        alias = engine.session.quote(source.name.table)
        relation = f"{relation or engine.session.table(name)} {alias}"
    relation = relation or engine.session.table(name)
    reading = TableReading(table, engine, found, relation, binds, run.project.zone)
    _require_faithful(run, reading)
    if source.where:
        start = "select 1 from _etl_source where "
        reading.where = partners.redirect(engine, f"{start}(\n{source.where}\n)")[len(start) :]
    if table.needs_key and not (reading.key or table.may_lack_key):
        lack = "a part of its primary key is not read" if found.key else "it has no primary key"
        raise SourceError.value_free(
            f"{table.mode} needs a key. {source.table} gives none: {lack}. Set `key`."
        )
    reading.notes = drift.notes_of(reading)
    return reading
