"""A fault between any two statements of a publication leaves the old state or the new one."""

import itertools
import os
import signal
import socket
import sqlite3
import threading
from contextlib import contextmanager, suppress

import pytest
import sqlalchemy as sa

from etl_assets.errors import EtlError
from etl_assets.ledger.state import State
from etl_assets.operations import rollback
from etl_assets.pipeline import publish as swap
from etl_assets.pipeline.target import targets
from tests.site import DAY, ENGINES, THOROUGH, pair_table, pairs_csv
from tests.swap.scenes import swap_staged

SCENES = {
    "rename": {"t": pair_table(indexes=[["n"]])},
    "in place": {"t": pair_table(indexes=[["n"]], publish="in_place")},
    "together": {"t": pair_table(indexes=[["n"]]), "u": pair_table()},
}


@contextmanager
def fault_at(position, fault):
    """Within `publish`, call `fault(raw connection)` once: before a statement or a commit, or
    after a commit whose reply has yet to come. Yields a list that is empty if it never did.

    Between two reads a fault is like the one before, so only the first of them counts.
    """
    struck, points, thread = [], itertools.count(), threading.current_thread()
    last = {"armed": False, "read": False, "wrote": False}

    def point(connection):
        if next(points) == position:
            struck.append(position)
            last["armed"] = False
            fault(connection.connection.driver_connection)

    def before_statement(connection, _cursor, statement, *_):
        if last["armed"] and threading.current_thread() is thread:
            reads = statement.lstrip().lower().startswith(("select", "with", "pragma", "show"))
            if not (reads and last["read"]):
                point(connection)
            last.update(read=reads, wrote=last["wrote"] or not reads)

    def before_commit(connection):
        if last["armed"] and last["wrote"]:
            last.update(read=False, wrote=False)
            point(connection)
            if not struck:
                connection.connection.driver_connection.commit()
                point(connection)

    def publish(*arguments):
        last["armed"] = True
        return real(*arguments)

    real, listeners = swap.publish, {"before_cursor_execute": before_statement}
    listeners["commit"] = before_commit
    for event, listener in listeners.items():
        sa.event.listen(sa.Engine, event, listener)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(swap, "publish", publish)
            patch.setattr(rollback, "publish", publish)
            yield struck
    finally:
        for event, listener in listeners.items():
            sa.event.remove(sa.Engine, event, listener)


def cut(raw):
    if isinstance(raw, sqlite3.Connection):
        raw.close()
        return
    if hasattr(raw, "borrowed"):  # DuckDB's
        raw.borrowed.close()
        return
    number = raw.fileno() if hasattr(raw, "fileno") else raw._sock.fileno()
    with socket.socket(fileno=os.dup(number)) as line:
        line.shutdown(socket.SHUT_RDWR)


def lose_connection(run, position, act=swap_staged):
    """Whether the fault struck, and what the swap claimed: True for published."""
    claimed = False
    with fault_at(position, cut) as struck, suppress(EtlError):
        claimed = bool(act(run))
    return bool(struck), claimed


def die(run, position):
    """A process that is killed claims nothing."""
    if not (child := os.fork()):
        try:
            with fault_at(position, lambda _: os.kill(os.getpid(), signal.SIGKILL)):
                swap_staged(run)
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0, None


def recorded(run):
    """For each table: the rows of its last publication, and whether this run's load is that."""
    with targets(run, list(run.project.tables.values())) as unit:
        swap.lock_all(unit)
        return {
            (t.ledger.publications.latest(t.name).row_count, t.own_load().state is State.PUBLISHED)
            for t in unit
        }


# To a server, a client's death is a lost connection. It differs where the client would act next.
@pytest.mark.parametrize(
    ("engine", "scene", "fault"),
    [
        *(
            (engine, "in place", lose_connection)
            for engine in ENGINES
            if THOROUGH or engine in ("sqlite", "postgres")
        ),
        ("postgres", "rename", lose_connection),
        ("mariadb", "together" if THOROUGH else "rename", lose_connection),
        *([("mysql", "rename", lose_connection)] * THOROUGH),
        ("sqlite", "together", die),
        *([("duckdb", "together", die)] * THOROUGH),
    ],
)
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_every_fault_leaves_a_whole_state_and_a_true_ledger(site, db, scene, fault):
    tables = SCENES[scene]
    site.define(tables=tables, together=[list(tables)] if len(tables) > 1 else [])
    for n in (1, 2):  # State n has n rows of the value n.
        site.write("t.csv", pairs_csv(n, n))
        site.publish()
    db.execute("create view v as select n from t")
    states = " union ".join(f"select count(*), min(n), max(n) from {t}" for t in ("v", *tables))
    usual, run, outcomes = len({*db.tables(), *db.work_tables()}), None, []

    for position in itertools.count():
        if not run:  # After a fault before the commit, the same load is tried again.
            site.write("t.csv", pairs_csv(n + 1, n + 1))
            site.stage("t", run := site.run())
            left = {*db.tables(), *db.work_tables()}
            assert len(left) == usual + len(tables), "the next run has cleaned up"
        struck, claimed = fault(run, position)
        ledger = recorded(run)
        ((count, least, greatest),) = db.rows(states)
        assert count == least == greatest and count in (n, n + 1)
        published = count > n
        assert ledger == {(count, published)} and claimed in (None, published)
        if not struck:
            break
        outcomes.append(published)
        n, run = count, None if published else run

    assert published and len({*db.tables(), *db.work_tables()}) == usual
    assert outcomes.count(False) >= 4 and outcomes.count(True) >= 2
    assert [index["column_names"] for index in sa.inspect(db.engine).get_indexes("t")] == [["n"]]


PARTIAL = {
    "merge": {"mode": "merge", "deletes": {"missing": True}},
    "history": {"mode": "history", "latest": "n"},
    "append": {"mode": "append", "cursor": "n", "key": []},
    "period": {"period": {"column": "day", "every": "day"}},
}


@pytest.mark.parametrize(
    ("engine", "mode"),
    [
        (engine, mode)
        for engine, mode in itertools.product(ENGINES, PARTIAL)
        if THOROUGH or engine == "sqlite" or (engine, mode) == ("postgres", "merge")
    ],
)
def test_every_fault_leaves_a_partial_publication_and_its_undo_whole(site, db, mode):
    columns = {"id": "integer", "n": "integer", "day": "date"}
    site.define(tables={"t": pair_table(columns=columns, **PARTIAL[mode])})

    def stage(n):
        """Against the state before, one key goes, one changes and one comes."""
        site.write("t.csv", f"id,n,day\n0,{n},{DAY}\n{n},{n},{DAY}\n")
        site.stage("t", run := site.run())
        return run

    def undo(run):
        return rollback.rollback(run, run.project.tables["t"])

    def state():
        return sorted(db.rows("select * from t"), key=str)

    swap_staged(stage(1))
    numbers, run, earlier = itertools.count(2), None, None
    for act in (swap_staged, undo):
        outcomes = []
        for position in itertools.count():
            run = site.run() if act is undo else run or stage(next(numbers))
            before, recorded = state(), len(site.history())
            struck, claimed = lose_connection(run, position, act)
            published = state() != before
            assert claimed == published and len(site.history()) == recorded + published
            if published:
                assert act is swap_staged or state() == earlier
                earlier, run = before, None
            if not struck:
                break
            outcomes.append(published)
        assert published and outcomes.count(False) >= 4 and outcomes.count(True) >= 1
