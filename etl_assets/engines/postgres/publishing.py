"""PostgreSQL's swap: one transaction, in which readers wait for milliseconds or not at all."""

import datetime as dt
from collections.abc import Sequence
from typing import TYPE_CHECKING

from etl_assets.engines.assess import assess_all, objections, spread
from etl_assets.engines.base import Record
from etl_assets.engines.in_place import publish_in_place
from etl_assets.engines.moves import Assessment, Move, Refusal
from etl_assets.engines.postgres import catalog, locks, obstacles, rename
from etl_assets.engines.postgres.twin import Twin

if TYPE_CHECKING:
    from etl_assets.engines.postgres.engine import Postgres

SNAPSHOT_WAIT = dt.timedelta(seconds=2)


def publish(engine: "Postgres", moves: Sequence[Move], record: Record) -> None:
    with engine.transaction():
        # This lock blocks no reader or writer, but holds the definition still. Waiting for it
        # beyond deadlock_timeout is what evicts an autovacuum.
        steady = [
            f"lock {engine.table(move.target)} in share update exclusive mode"
            for move in moves
            if engine.is_taken(move.target) and engine.exists(move.target)
        ]
        locks.insist(engine, moves, lambda: locks.take(engine, steady, 2.5))
        engine.execute("set local lock_timeout to default")
        assessments = assess_all(engine, moves)
        _mind_old_snapshots(engine, assessments)
        for assessment in assessments:
            engine.ensure_schema(assessment.move.target.schema)
            if assessment.current:
                _refuse_breaking_views(engine, assessment)
                _advance_sequences(engine, assessment)
        twins = [Twin(engine, a) for a in assessments if a.method == "rename"]
        for twin in twins:
            twin.prepare()
        record(assessments)
        moment = locks.moment(engine)
        if staying := [a for a in assessments if a.method == "in_place"]:
            _in_place(engine, staying, moment)
        if twins:
            locks.insist(engine, moves, lambda: _rename(engine, twins, moment))


def _mind_old_snapshots(engine: "Postgres", assessments: Sequence[Assessment]) -> None:
    """Only COPY FREEZE shows its rows to snapshots that are older than they are."""
    for assessment in assessments:
        move = assessment.move
        if assessment.current and assessment.method == "rename" and not move.streamed:
            wait = move.lock_wait if move.method == "rename" else min(move.lock_wait, SNAPSHOT_WAIT)
            if not locks.outwait_snapshots(engine, move.staged, wait):
                assessment.obstacles.append("a reader's older snapshot would see a new table empty")
                spread(assessments)
    for assessment in assessments:
        for reason in objections(assessment):
            raise Refusal(assessment.move.target, reason, transient=True)


def _refuse_breaking_views(engine: "Postgres", assessment: Assessment) -> None:
    target = assessment.move.target
    if assessment.current and (losses := assessment.changes.losses(assessment.current)):
        needed = [
            f"{losses[name]}, and the view {view.name} needs it"
            for view in catalog.views(engine, target)
            for name in losses
            if name in view.columns
        ]
        if needed:
            raise Refusal(target, f"{'; '.join(needed)}. Change or drop the view first.")


def _advance_sequences(engine: "Postgres", assessment: Assessment) -> None:
    """So that the next row that someone inserts does not take a loaded row's number."""
    move = assessment.move
    for sequence in catalog.sequences(engine, move.target):
        column = assessment.staged.columns.get(sequence.column)
        if not (sequence.rising and column and column.type and column.type.is_integer):
            continue
        if not sequence.settable:
            raise Refusal(
                move.target,
                f"its sequence must move past the loaded rows. Grant our user usage and update "
                f"on sequence {sequence.name}.",
            )
        engine.execute(
            "select setval(cast(:name as regclass), top) "
            f"from (select max({engine.quote(column.name)}) "
            f"as top from {engine.table(move.staged)}) loaded "
            "where top > coalesce(pg_sequence_last_value(cast(:name as regclass)), :start - 1)",
            {"name": sequence.name, "start": sequence.start},
        )


def _in_place(engine: "Postgres", assessments: Sequence[Assessment], moment: float) -> None:
    """EXCLUSIVE keeps out writers, also those who would add a reference, and no reader."""
    tables = {engine.table(a.move.target): engine.redefines(a) for a in assessments}
    statements = [
        f"lock {table} in {'access ' * redefines}exclusive mode"
        for table, redefines in tables.items()
    ]
    locks.insist(
        engine, [a.move for a in assessments], lambda: locks.take(engine, statements, moment)
    )
    # Triggers and foreign keys may have to wait for rows of other tables.
    wait = min(assessment.move.lock_wait for assessment in assessments)
    engine.execute(f"set local lock_timeout = {max(1, round(wait.total_seconds() * 1000))}")
    publish_in_place(engine, assessments)


def _rename(engine: "Postgres", twins: Sequence[Twin], moment: float) -> None:
    assessments = [twin.assessment for twin in twins]
    locks.take(engine, rename.lock_statements(engine, assessments), moment)
    for assessment in assessments:
        # A materialized view or a function can be made while we hold the weaker lock.
        if assessment.current and (new := obstacles.dependents(engine, assessment.move.target)):
            raise Refusal(assessment.move.target, f"{new[0]}, made just now.", transient=True)
    rename.exchange(engine, twins)
