"""PostgreSQL's swap: one transaction, in which readers wait for milliseconds or not at all."""

import datetime as dt
from collections.abc import Sequence
from typing import TYPE_CHECKING

from etl_assets.engines.assess import assess_all, objections, spread
from etl_assets.engines.base import Record
from etl_assets.engines.in_place import keep_previous, replace_rows
from etl_assets.engines.moves import Assessment, Move, Refusal
from etl_assets.engines.postgres import catalog, locks, obstacles, redefining, rename
from etl_assets.engines.postgres.session import INSUFFICIENT_PRIVILEGE
from etl_assets.engines.postgres.twin import Twin
from etl_assets.errors import DatabaseError

if TYPE_CHECKING:
    from etl_assets.engines.postgres.engine import Postgres

SNAPSHOT_WAIT = dt.timedelta(seconds=2)


def publish(engine: "Postgres", moves: Sequence[Move], record: Record) -> None:
    try:
        with engine.transaction():
            _publish(engine, moves, record)
    except DatabaseError as error:
        for move in moves if error.code == INSUFFICIENT_PRIVILEGE else ():
            if rights := engine.missing_rights(move.target):
                raise Refusal(move.target, f"{error} Grant {'; '.join(rights)}.") from None
        raise


def _publish(engine: "Postgres", moves: Sequence[Move], record: Record) -> None:
    # This lock blocks no reader or writer, but holds the definition still. Waiting for it
    # beyond deadlock_timeout is what evicts an autovacuum.
    steady = [
        f"lock {engine.table(move.target)} in share update exclusive mode"
        for move in moves
        if engine.exists(move.target)
    ]
    locks.insist(engine, moves, lambda: locks.take(engine, steady, 2.5), excludes_readers=False)
    engine.execute("set local lock_timeout to default")
    assessments = assess_all(engine, moves)
    _mind_old_snapshots(engine, assessments)
    for assessment in assessments:
        if assessment.current:
            _advance_sequences(engine, assessment)
        else:
            engine.ensure_schema(assessment.move.target.schema)
    twins = [Twin(engine, a) for a in assessments if a.method == "rename"]
    for twin in twins:
        twin.prepare()
    record(assessments)
    moment = locks.moment(engine)
    if staying := [a for a in assessments if a.method == "in_place"]:
        _in_place(engine, staying, moment)
    if twins:
        locks.outwait_log(engine)
        locks.insist(engine, moves, lambda: _rename(engine, twins, moment), excludes_readers=True)


def _mind_old_snapshots(engine: "Postgres", assessments: Sequence[Assessment]) -> None:
    """Only COPY FREEZE shows its rows to snapshots that are older than they are."""
    for assessment in assessments:
        move = assessment.move
        if assessment.current and assessment.method == "rename" and not move.streamed:
            must = move.method == "rename" or assessment.changes.retyped
            wait = move.lock_wait if must else min(move.lock_wait, SNAPSHOT_WAIT)
            if not locks.outwait_snapshots(engine, move.staged, wait):
                if must:
                    raise _snapshot_refusal(move)
                assessment.obstacles.append("a reader's older snapshot would see a new table empty")
                spread(engine, assessments)
    for assessment in assessments:
        move = assessment.move
        for reason in objections(engine, assessment):
            raise Refusal(move.target, reason, transient=True)
        # ALTER ... TYPE writes the table anew, and older snapshots see none of its rows.
        rewrites = assessment.method == "in_place" and assessment.changes.retyped
        if rewrites and not locks.outwait_snapshots(engine, move.staged, move.lock_wait):
            raise _snapshot_refusal(move)


def _snapshot_refusal(move: Move) -> Refusal:
    return Refusal(
        move.target,
        "a transaction with an older snapshot would see it empty, and did not end within "
        "lock_wait. End that transaction, or raise lock_wait.",
        transient=True,
    )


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
    """EXCLUSIVE keeps out writers, also those who would add a reference, and no reader.

    Only a change of definition keeps readers out, so that lock is taken as late as can be.
    """
    moves = [assessment.move for assessment in assessments]

    def lock(these: Sequence[Assessment], mode: str) -> None:
        tables = [engine.table(assessment.move.target) for assessment in these]
        locks.take(engine, [f"lock {table} in {mode} mode" for table in tables], moment)

    locks.insist(engine, moves, lambda: lock(assessments, "exclusive"), excludes_readers=False)
    keep_previous(engine, assessments)
    loosening = [redefining.loosening(engine, assessment) for assessment in assessments]
    pairs = zip(assessments, loosening, strict=True)
    early = [a for a, statements in pairs if statements or a.changes.alters_columns]

    def move_rows() -> None:
        lock(early, "access exclusive")
        # Triggers and foreign keys may wait for rows of other tables, unless readers wait for us.
        wait = moment if early else min(move.lock_wait for move in moves).total_seconds()
        engine.execute(f"set local lock_timeout = {max(1, round(wait * 1000))}")
        engine.run_all([statement for statements in loosening for statement in statements])
        replace_rows(engine, assessments)

    locks.insist(engine, moves, move_rows, excludes_readers=bool(early))
    indexing = [sql for a in assessments for sql in redefining.indexing(engine, a)]
    late = [assessment for assessment in assessments if redefining.tightening(engine, assessment)]
    if indexing or late:
        # A table takes no DDL while deferred checks of it are pending.
        engine.run_all(["set constraints all immediate", *indexing])

    def constrain() -> None:
        lock(late, "access exclusive")
        for assessment in late:
            engine.constrain(assessment)

    if late:
        locks.insist(engine, moves, constrain, excludes_readers=True)


def _rename(engine: "Postgres", twins: Sequence[Twin], moment: float) -> None:
    assessments = [twin.assessment for twin in twins]
    locks.take(engine, rename.lock_statements(engine, assessments), moment)
    for assessment in assessments:
        # A materialized view or a function can be made while we hold the weaker lock.
        if assessment.current and (new := obstacles.dependents(engine, assessment.move.target)):
            raise Refusal(assessment.move.target, f"{new[0]}, made just now.", transient=True)
    rename.exchange(engine, twins)
