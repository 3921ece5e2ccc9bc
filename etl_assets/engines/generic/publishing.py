"""The generic swap: every table stays, and its rows change in one transaction."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import sqlalchemy as sa

from etl_assets.engines.assess import assess_all
from etl_assets.engines.base import Record
from etl_assets.engines.catalog import StoredColumn
from etl_assets.engines.in_place import copy_previous, replace_rows
from etl_assets.engines.moves import Assessment, Move, Refusal
from etl_assets.errors import DatabaseError, EtlError
from etl_assets.project.types import Name
from etl_assets.project.values import spell_duration

if TYPE_CHECKING:
    from etl_assets.engines.generic.engine import Generic


def publish(engine: "Generic", moves: Sequence[Move], record: Record) -> None:
    """Between attempts our locks are given up, so whoever queued behind us goes first."""
    wait = min(move.lock_wait for move in moves)
    attempt = _all_at_once if engine.backend.transactional_ddl else _rows_at_once
    with engine.impatient():
        for _ in engine.attempts(wait, pause=0.5):
            try:
                return attempt(engine, moves, record)
            except DatabaseError as error:
                if error.code not in engine.backend.busy:
                    raise
    raise Refusal(
        moves[0].target,
        f"it could not be locked within {spell_duration(wait)}, being held by another session. "
        "End that transaction, or raise lock_wait.",
        transient=True,
    )


def _all_at_once(engine: "Generic", moves: Sequence[Move], record: Record) -> None:
    with engine.transaction():
        _lock(engine, moves)
        assessments = _assess(engine, moves)
        for assessment in assessments:
            _prepare(engine, assessment)
        _move_rows(engine, assessments)
        for assessment in assessments:
            constrain(engine, assessment)
        record(assessments)


def _rows_at_once(engine: "Generic", moves: Sequence[Move], record: Record) -> None:
    """Where DDL commits, it comes before and after the transaction."""
    assessments = _assess(engine, moves)
    with ExitStack() as undoing:
        for assessment in assessments:
            move = assessment.move
            undoing.callback(_unmake, engine, move.previous if assessment.current else move.target)
            _prepare(engine, assessment)
        with engine.transaction():
            _lock(engine, moves)
            _move_rows(engine, assessments)
            record(assessments)
            undoing.pop_all()  # A commit that fails may have gone through.
    for assessment in assessments:
        with suppress(EtlError):  # The rows are published. The next swap tries again.
            constrain(engine, assessment)


def _unmake(engine: "Generic", name: Name) -> None:
    with suppress(EtlError):
        engine.drop(name)


def _lock(engine: "Generic", moves: Sequence[Move]) -> None:
    for move in moves:
        if engine.backend.lock_table and engine.exists(move.target):
            engine.execute(engine.backend.lock_table.format(table=engine.table(move.target)))


def _assess(engine: "Generic", moves: Sequence[Move]) -> list[Assessment]:
    assessments = assess_all(engine, moves)
    for assessment in assessments:
        assessment.obstacles = assessment.obstacles or ["the table is new"]
    return assessments


def _prepare(engine: "Generic", assessment: Assessment) -> None:
    """Make the tables that are missing, and lift the constraints that go."""
    move, current, changes = assessment.move, assessment.current, assessment.changes
    if not current:
        columns = [replace(c, required=c.name in changes.required) for c in changes.added]
        engine.create(move.target, columns, changes.key)
        return
    if assessment.keeps_previous:
        engine.drop(move.previous)
        engine.create(move.previous, current.loadable)
    for name in changes.old_indexes:
        engine.execute(sa.schema.DropIndex(index_on(move.target, name, current.indexes[name])))
    if current.key and assessment.changes_key:
        with engine.inspecting() as inspector:
            key = inspector.get_pk_constraint(move.target.table, move.target.schema)["name"]
        engine.execute(
            f"alter table {engine.table(move.target)} drop constraint {engine.quote(key or '')}"
        )
    _each(
        engine, assessment, engine.backend.loosen, [current.columns[n] for n in assessment.loosened]
    )


def _move_rows(engine: "Generic", assessments: Sequence[Assessment]) -> None:
    for assessment in assessments:
        move, names = assessment.move, [column.name for column in assessment.staged.loadable]
        if assessment.keeps_previous:
            copy_previous(engine, assessment)
        if not assessment.current:
            select = f"select {engine.quote(*names)} from {engine.table(move.staged)}"
            engine.execute(engine.insert_into(move.target, names, select))
    replace_rows(engine, [assessment for assessment in assessments if assessment.current])


def alter(engine: "Generic", assessment: Assessment) -> None:
    backend, changes = engine.backend, assessment.changes
    _each(engine, assessment, backend.add_column, changes.added)
    _each(engine, assessment, backend.retype, changes.retyped)
    _each(engine, assessment, "drop column {column}", changes.dropped)


def constrain(engine: "Generic", assessment: Assessment) -> None:
    target, changes, current = assessment.move.target, assessment.changes, assessment.current
    if current:
        columns = current.columns | {c.name: c for c in changes.added + changes.retyped}
        _each(
            engine, assessment, engine.backend.require, [columns[n] for n in assessment.tightened]
        )
    if changes.key and assessment.changes_key:
        engine.execute(
            f"alter table {engine.table(target)} add primary key ({engine.quote(*changes.key)})"
        )
    for name, names in changes.new_indexes.items():
        engine.execute(sa.schema.CreateIndex(index_on(target, name, names)))


def _each(
    engine: "Generic", assessment: Assessment, action: str, columns: Sequence[StoredColumn]
) -> None:
    for column in columns:
        spelled = action.format(column=engine.quote(column.name), type=column.native)
        engine.execute(f"alter table {engine.table(assessment.move.target)} {spelled}")


def index_on(table: Name, name: str, columns: Sequence[str]) -> sa.Index:
    parts = [sa.Column(column, sa.Integer, quote=True) for column in columns]  # Any type will do.
    sa.Table(table.table, sa.MetaData(), *parts, schema=table.schema, quote=True, quote_schema=True)
    return sa.Index(name, *parts, quote=True)
