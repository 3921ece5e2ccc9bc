"""Readers come first: they see whole states, and neither queue nor deadlock behind a swap."""

import datetime as dt
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from etl_assets.pipeline import target
from tests.servers import eventually
from tests.site import everywhere, pair_table
from tests.swap.scenes import (
    STATE,
    count_min_max,
    define,
    native,
    postgres_only,
    publish_rows,
    roll_back,
    stage_rows,
    stops,
    swap_staged,
    watching,
)

WAITING = "select count(*) from pg_locks where not granted"


@contextmanager
def session(db, *statements):
    """An open transaction. Yields the way to go on in it."""
    with db.engine.connect() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)
        yield connection.exec_driver_sql


def old_snapshot(db):
    if db.kind == "duckdb":
        return session(db, "select count(*) from duckdb_tables()")
    if db.kind == "sqlite":
        return session(db, "begin", "select count(*) from sqlite_master")
    return session(db, "set transaction isolation level repeatable read", "select 1")


@everywhere
@pytest.mark.parametrize("method", ["auto", "in_place"])
def test_readers_of_a_table_and_its_views_see_only_whole_states(site, db, method):
    define(site, publish=method)
    publish_rows(site, count=2000, n=1)
    db.execute("create view a as select * from t", "create view b as select n from a")
    through_views = STATE.replace("from t", "from b")
    with (
        watching(lambda: count_min_max(db)) as one,
        watching(lambda: db.rows(through_views)[0]) as other,
    ):
        publish_rows(site, count=2000, n=2), publish_rows(site, count=2000, n=3)
    assert one and other and one | other <= {(2000, n, n) for n in (1, 2, 3)}


@native
@pytest.mark.parametrize("method", ["auto", "in_place"])
def test_an_old_snapshot_never_sees_an_empty_table(site, db, method):
    define(site, publish=method)
    publish_rows(site, count=3, n=1)
    with old_snapshot(db) as ask:
        publish_rows(site, count=3, n=2)
        assert ask(STATE).one() in [(3, 1, 1), (3, 2, 2)]


@postgres_only
def test_a_table_built_in_the_database_is_renamed_only_when_no_snapshot_is_older(site, db):
    site.define(tables={"t": {"source": {"sql": "select 1 as n"}, "lock_wait": "1s"}})
    site.publish()
    assert site.publish().publication.method == "rename"
    with old_snapshot(db) as ask:
        assert "older snapshot" in site.publish().publication.reason
        assert ask(STATE).one() == (1, 1, 1)


@postgres_only
def test_an_old_snapshot_sees_rows_after_a_rollback_to_a_copy(site, db):
    define(site, publish="in_place")
    publish_rows(site, count=3, n=1)
    with old_snapshot(db) as ask:
        publish_rows(site, count=3, n=2)
        define(site, lock_wait="1s")
        roll_back(site)
        assert ask(STATE).one() == (3, 1, 1)


@postgres_only
def test_a_column_is_not_retyped_in_place_under_an_old_snapshot(site, db):
    define(site)
    publish_rows(site, count=3, n=1)
    define(site, publish="in_place", lock_wait="1s", columns={"id": "integer", "n": "bigint"})
    with old_snapshot(db) as ask:
        with stops("older snapshot"):
            publish_rows(site, count=3, n=2)
        assert ask(STATE).one() == (3, 1, 1)


@postgres_only
@pytest.mark.parametrize("held", ["t", "v"])
def test_a_swap_behind_a_long_reader_lets_others_pass_and_names_the_holder(site, db, held):
    define(site, lock_wait="2s")
    publish_rows(site, count=3, n=1)
    db.execute("create view v as select n from t")

    def impatient():
        with session(db, "set lock_timeout = '1500ms'") as ask:
            return ask("select max(n) from v").scalar()

    with session(db, "set application_name = 'report'", f"select * from {held}") as ask:
        pid = ask("select pg_backend_pid()").scalar()
        with watching(impatient) as seen, stops(f"within 2s.*process {pid} .*report"):
            publish_rows(site, count=3, n=2)
    assert seen == {1}


@postgres_only
def test_a_reader_that_locks_in_the_other_order_is_not_deadlocked(site, db):
    define(site)
    publish_rows(site, count=3, n=1)
    db.execute("create view v as select n from t")
    run = stage_rows(site, count=3, n=2)
    with ThreadPoolExecutor(1) as pool:
        with session(db, "select * from t") as ask:
            swapping = pool.submit(swap_staged, run)
            eventually(lambda: db.value(WAITING))
            assert ask("select max(n) from v").scalar() == 1
        swapping.result()
    assert db.value("select max(n) from v") == 2


@postgres_only
def test_a_view_made_while_the_swap_waits_follows_the_new_table(site, db):
    define(site)
    publish_rows(site, count=3, n=1)
    run = stage_rows(site, count=3, n=2)
    with ThreadPoolExecutor(1) as pool, session(db, "select * from t") as ask:
        swapping = pool.submit(swap_staged, run)
        eventually(lambda: db.value(WAITING))
        ask("create view late as select n from t"), ask("commit")
        swapping.result()
    assert db.value("select max(n) from late") == 2


@postgres_only
def test_publishing_in_place_waits_for_a_writer_and_for_no_reader(site, db):
    define(site, publish="in_place", lock_wait="1s")
    publish_rows(site, count=3, n=1)
    with session(db, "set application_name = 'reader'", "select * from t"):
        publish_rows(site, count=3, n=2)
        writing = session(db, "set application_name = 'writer'", "update t set n = 0")
        with writing, stops(r"held by process \d+ \(user postgres, writer[^)]*\)\. End"):
            publish_rows(site, count=3, n=3)
    assert count_min_max(db) == (3, 2, 2)


def test_a_load_gives_up_on_a_held_write_lock_too(site, db, monkeypatch):
    monkeypatch.setattr(target, "_LEAST_WAIT", dt.timedelta(0))
    define(site, lock_wait="1s")
    publish_rows(site, count=3, n=1)
    with session(db, "begin immediate"), stops("write lock of warehouse.db for 1s"):
        publish_rows(site, count=3, n=2)


@pytest.mark.on("sqlite")
def test_a_swap_gives_up_on_a_held_write_lock_and_can_be_made_later(site, db):
    site.define(tables={"t": pair_table(lock_wait="1s")})
    run = stage_rows(site, count=3, n=1)
    with session(db, "begin immediate"), stops("write lock of warehouse.db for 1s"):
        swap_staged(run)
    swap_staged(run)
    assert count_min_max(db) == (3, 1, 1)
