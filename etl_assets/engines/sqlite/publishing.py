"""SQLite's swap. In WAL mode readers go on, and see nothing of it, until it commits."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from etl_assets.engines.assess import assess_all
from etl_assets.engines.base import Record
from etl_assets.engines.in_place import publish_in_place, refuse_orphans
from etl_assets.engines.moves import Assessment, Move, Refusal
from etl_assets.engines.scopes import same
from etl_assets.engines.sqlite import redefining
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
        renamed = [a for a in assessments if a.method == "rename"]
        staying = [a for a in assessments if a.method == "in_place"]
        for assessment in renamed:
            if assessment.current:
                referrers = engine.referrers(assessment.move.target)
                refuse_orphans(engine, assessment, referrers, assessments)
        record(assessments)
        for assessment in renamed:
            _rename(engine, assessment)
        for assessment in staying:
            redefining.loosen(engine, assessment)
        publish_in_place(engine, staying)
        for assessment in staying:
            _refuse_dangling(engine, assessment)


def needed_by_views(engine: "Sqlite", assessment: Assessment) -> list[str]:
    """SQLite keeps no record of what a view reads, but tells an authorizer as it compiles one.

    Trying the view afterwards would not do: a quoted name that is no column becomes a string.
    """
    dropped = {column.name for column in assessment.changes.dropped}
    table, needed = assessment.move.target.table.lower(), set()

    def note(action: int, read: str, column: str, _: str, view: str | None) -> int:
        if action == sqlite3.SQLITE_READ and view and read.lower() == table and column in dropped:
            needed.add(f"{column} would be dropped, and the view {name} needs it")
        return sqlite3.SQLITE_OK

    for name in engine.view_definitions() if dropped else ():
        engine.raw.set_authorizer(note)
        try:
            with suppress(DatabaseError):  # It is broken already.
                engine.execute(f"explain select * from {engine.table(name)}")
        finally:
            engine.raw.set_authorizer(None)
    return sorted(needed)


def _rename(engine: "Sqlite", assessment: Assessment) -> None:
    move, changes, staged = assessment.move, assessment.changes, assessment.staged
    columns = [replace(c, required=c.name in changes.required) for c in staged.loadable]
    if (columns, changes.key) != (staged.loadable, staged.key):
        engine.recreate(move.staged, columns, changes.key)
    target = engine.table(move.target)
    with redefining.detached(engine, assessment):
        if assessment.current:
            engine.execute(f"alter table {target} rename to {engine.table(move.previous)}")
        engine.execute(f"alter table {engine.table(move.staged)} rename to {target}")
    redefining.add_indexes(engine, assessment)


def _refuse_dangling(engine: "Sqlite", assessment: Assessment) -> None:
    """Foreign keys are off for the swap, so the loaded rows are held to the table's own here."""
    move = assessment.move
    sql = 'select distinct "table" from pragma_foreign_key_list(:name)'
    for parent in (Name(None, row[0]) for row in engine.rows(sql, name=move.target.table)):
        for key in engine.referrers(parent) if engine.is_taken(parent) else ():
            own = key.table.table.lower() == move.target.table.lower()
            if own and set(key.columns) <= set(assessment.staged.columns):
                known = " and ".join(f"t.{engine.quote(c)} is not null" for c in key.columns)
                match = same(engine, "p", "t", key.parent_columns, key.columns)
                found = f"exists (select 1 from {engine.table(parent)} p where {match})"
                if engine.count(move.staged, f"{known} and not {found}"):
                    raise Refusal(move.target, f"it references rows that {parent} does not have.")
