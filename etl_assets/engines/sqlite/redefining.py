"""Changes a table's definition when it is published in place.

ALTER can do little here. A definition that we wrote is written anew; anyone else's may hold
more than we can read, so it gets only what ALTER can do.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from etl_assets.engines.catalog import StoredColumn
from etl_assets.engines.moves import Assessment
from etl_assets.project.types import Name

if TYPE_CHECKING:
    from etl_assets.engines.sqlite.engine import Sqlite


@contextmanager
def detached(engine: "Sqlite", assessment: Assessment) -> Iterator[None]:
    """Take off the table's indexes and triggers, and put them on what has its name afterwards."""
    attached = engine.rows(
        "select type, name, sql from sqlite_master where tbl_name = :name collate nocase "
        "and type in ('index', 'trigger') and sql is not null order by rowid",
        name=assessment.move.target.table,
    )
    for kind, name, _ in attached:
        engine.execute(f"drop {kind} {engine.quote(name)}")
    yield
    gone = {column.name for column in assessment.changes.dropped}
    indexes = assessment.current.indexes if assessment.current else {}
    doomed = {name for name, columns in indexes.items() if gone.intersection(columns)}
    for kind, name, sql in attached:
        if kind == "trigger" or name not in doomed.union(assessment.changes.old_indexes):
            engine.execute(sql)


def loosen(engine: "Sqlite", assessment: Assessment) -> None:
    """What the new rows could break goes before they come."""
    current, name = assessment.current, assessment.move.target
    if not current:
        return
    stand_in = _stand_in(engine, name)
    if current.indexes.get(stand_in, assessment.changes.key) != assessment.changes.key:
        engine.execute(f"drop index {engine.quote(stand_in)}")
    loosened = assessment.loosened
    if (loosened or (assessment.changes_key and current.key)) and engine.is_ours(current):
        columns = [
            replace(c, required=False) if c.name in loosened else c for c in current.loadable
        ]
        _rewrite(engine, assessment, columns, () if assessment.changes_key else current.key)


def alter(engine: "Sqlite", assessment: Assessment) -> None:
    changes, name = assessment.changes, assessment.move.target
    table, losing = engine.describe(name), changes.dropped or changes.retyped
    start = f"alter table {engine.table(name)}"
    for column in changes.added:
        engine.execute(f"{start} add column {engine.quote(column.name)} {column.native}")
    if not (table and losing):
        return
    if (widened := engine.describe(name)) and engine.is_ours(widened):
        columns = [
            replace(column, required=widened.columns[column.name].required)
            for column in (*assessment.staged.loadable, *changes.kept)
        ]
        _rewrite(engine, assessment, columns, table.key)
        return
    with detached(engine, assessment):
        for column in changes.retyped:  # It is copied to a new column, which then comes last.
            old = engine.quote(column.name)
            engine.execute(f"{start} add column _etl_new {column.native}")
            engine.execute(f"update {engine.table(name)} set _etl_new = {old}")
            engine.execute(f"{start} drop column {old}")
            engine.execute(f"{start} rename column _etl_new to {old}")
        for column in changes.dropped:
            engine.execute(f"{start} drop column {engine.quote(column.name)}")


def tighten(engine: "Sqlite", assessment: Assessment) -> None:
    """What the old rows could break comes after they have gone."""
    name, key, tightened = assessment.move.target, assessment.changes.key, assessment.tightened
    if (tightened or assessment.changes_key) and (table := engine.describe(name)):
        if engine.is_ours(table):
            columns = [
                replace(c, required=c.required or c.name in tightened) for c in table.loadable
            ]
            _rewrite(engine, assessment, columns, key)
        elif key and key != table.key:
            index, on = engine.quote(_stand_in(engine, name)), engine.table(name)
            engine.execute(
                f"create unique index if not exists {index} on {on} ({engine.quote(*key)})"
            )
    for index in assessment.changes.old_indexes:
        engine.execute(f"drop index if exists {engine.quote(index)}")
    add_indexes(engine, assessment)


def add_indexes(engine: "Sqlite", assessment: Assessment) -> None:
    target = engine.table(assessment.move.target)
    for name, columns in assessment.changes.new_indexes.items():
        engine.execute(f"create index {engine.quote(name)} on {target} ({engine.quote(*columns)})")


def _stand_in(engine: "Sqlite", table: Name) -> str:
    """The unique index that serves as the key where ALTER would have to add one."""
    return engine.work_name(f"key_{table.table}").table


def _rewrite(
    engine: "Sqlite", assessment: Assessment, columns: Sequence[StoredColumn], key: Sequence[str]
) -> None:
    with detached(engine, assessment):
        engine.recreate(assessment.move.target, columns, key)
