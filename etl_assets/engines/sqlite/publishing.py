"""SQLite's swap. In WAL mode readers go on, and see nothing of it, until it commits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from etl_assets.engines.assess import assess_all
from etl_assets.engines.base import Record
from etl_assets.engines.in_place import publish_in_place, refuse_orphans
from etl_assets.engines.moves import Assessment, Move, Refusal
from etl_assets.errors import DatabaseError
from etl_assets.project.types import Name

if TYPE_CHECKING:
    from etl_assets.engines.sqlite.engine import Sqlite


def publish(engine: "Sqlite", moves: Sequence[Move], record: Record) -> None:
    # Without these, views and foreign keys would follow the old table to its new name.
    with (
        engine.pragmas(foreign_keys="off", legacy_alter_table="on"),
        engine.patience(min(move.lock_wait for move in moves)),
        engine.transaction(),
    ):
        assessments = assess_all(engine, moves)
        record(assessments)
        losing = [a for a in assessments if a.changes.dropped]
        broken = _broken_views(engine) if losing else {}
        renamed = [a for a in assessments if a.method == "rename"]
        for assessment in renamed:
            if assessment.current:
                referrers = engine.referrers(assessment.move.target)
                refuse_orphans(engine, assessment, referrers, assessments)
        for assessment in renamed:
            _rename(engine, assessment)
        publish_in_place(engine, [a for a in assessments if a.method == "in_place"])
        for view, reason in _broken_views(engine).items() if losing else ():
            if view not in broken:
                raise Refusal(
                    losing[0].move.target,
                    f"the view {view} needs a column that would go ({reason}). Change it first.",
                )


def _broken_views(engine: "Sqlite") -> dict[Name, str]:
    """SQLite checks a view only when it is used."""
    broken = {}
    for view in engine.view_definitions():
        try:
            engine.execute(f"select * from {engine.table(view)} limit 0")
        except DatabaseError as error:
            broken[view] = str(error)
    return broken


def _rename(engine: "Sqlite", assessment: Assessment) -> None:
    move, changes, staged = assessment.move, assessment.changes, assessment.staged
    columns = [replace(c, required=c.name in changes.required) for c in staged.loadable]
    if (columns, changes.key) != (staged.loadable, staged.key):
        engine.recreate(move.staged, columns, changes.key)
    attached = engine.rows(
        "select type, name, sql from sqlite_master where tbl_name = :name collate nocase "
        "and type in ('index', 'trigger') and sql is not null order by rowid",
        name=move.target.table,
    )
    for kind, name, _ in attached:
        engine.execute(f"drop {kind} {engine.quote(name)}")
    target = engine.table(move.target)
    if assessment.current:
        engine.execute(f"alter table {target} rename to {engine.table(move.previous)}")
    engine.execute(f"alter table {engine.table(move.staged)} rename to {target}")
    for kind, name, sql in attached:
        if kind == "trigger" or name not in _doomed_indexes(assessment):
            engine.execute(sql)
    _add_indexes(engine, assessment)


def _doomed_indexes(assessment: Assessment) -> set[str]:
    gone = {column.name for column in assessment.changes.dropped}
    indexes = assessment.current.indexes if assessment.current else {}
    over_gone = {name for name, columns in indexes.items() if gone.intersection(columns)}
    return over_gone | set(assessment.changes.old_indexes)


def _add_indexes(engine: "Sqlite", assessment: Assessment) -> None:
    target = engine.table(assessment.move.target)
    for name, columns in assessment.changes.new_indexes.items():
        engine.execute(f"create index {engine.quote(name)} on {target} ({engine.quote(*columns)})")


def alter(engine: "Sqlite", assessment: Assessment) -> None:
    """ALTER cannot retype, so such a column is copied to a new one, which then comes last."""
    changes, name = assessment.changes, assessment.move.target
    alter = f"alter table {engine.table(name)}"
    indexes = engine.rows(
        "select name, sql from sqlite_master where tbl_name = :name collate nocase "
        "and type = 'index' and sql is not null",
        name=name.table,
    )
    if not (changes.dropped or changes.retyped):
        indexes = []
    for index, _ in indexes:
        engine.execute(f"drop index {engine.quote(index)}")
    for column in changes.added:
        engine.execute(f"{alter} add column {engine.quote(column.name)} {column.native}")
    for column in changes.retyped:
        old = engine.quote(column.name)
        engine.execute(f"{alter} add column _etl_new {column.native}")
        engine.execute(f"update {engine.table(name)} set _etl_new = {old}")
        engine.execute(f"{alter} drop column {old}")
        engine.execute(f"{alter} rename column _etl_new to {old}")
    for column in changes.dropped:
        engine.execute(f"{alter} drop column {engine.quote(column.name)}")
    for index, sql in indexes:
        if index not in _doomed_indexes(assessment):
            engine.execute(sql)


def constrain(engine: "Sqlite", assessment: Assessment) -> None:
    """ALTER cannot add a primary key either, so a unique index stands in for one."""
    name, changes, current = assessment.move.target, assessment.changes, assessment.current
    for index in changes.old_indexes:
        engine.execute(f"drop index if exists {engine.quote(index)}")
    _add_indexes(engine, assessment)
    if changes.key and current and changes.key not in (current.key, *current.indexes.values()):
        index = engine.quote(engine.free_name(name, "key"))
        on = f"{engine.table(name)} ({engine.quote(*changes.key)})"
        engine.execute(f"create unique index {index} on {on}")
    # Foreign keys are off for the swap, so its own are checked here.
    check = "select parent from pragma_foreign_key_check(:name) limit 1"
    if parent := engine.value(check, name=name.table):
        raise Refusal(name, f"it would reference rows that {parent} does not have.")
