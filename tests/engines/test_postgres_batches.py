"""Statements that share a round trip have the effects that they would have one by one."""

import pytest

from benchmarks.proxy import proxy
from etl_assets.errors import DatabaseError
from tests.engines.sessions import session as opened
from tests.site import pair_table, pairs_csv

pytestmark = pytest.mark.on("postgres")
COUNT = "select count(*) from t"
FIRST_IN_A_RUN = 2
"""To find the ledger and its format."""


@pytest.fixture
def session(site, db):
    db.execute("create table t (id integer primary key)")
    with opened(site) as engine:
        yield engine.session


def test_statements_wait_until_a_result_is_looked_at(session, db):
    with session.batch():
        inserted = session.execute("insert into t values (1), (:id)", {"id": 2})
        rows = session.rows("select id, '100%' as share from t order by id")
        assert db.value(COUNT) == 0
        assert [(row.id, row.share) for row in rows] == [(1, "100%"), (2, "100%")]
        assert inserted.count == db.value(COUNT) == 2


@pytest.mark.parametrize("fault", ["insert into t values (1)", None])
def test_a_transaction_that_fails_leaves_nothing_but_what_came_before_it(session, db, fault):
    assert session.try_lock("x")
    with pytest.raises(DatabaseError if fault else KeyError), session.batch():
        session.unlock("x")
        with session.transaction():
            session.execute("insert into t values (1)")
            session.execute(fault or {}["statement"])
    assert session.value(COUNT) == 0
    assert not db.rows(f"select from pg_locks where pid = {session.raw.info.backend_pid}")


def test_an_error_stays_on_its_side_of_a_savepoint(session, db):
    with session.batch(), session.transaction():
        session.execute("insert into t values (1)")
        with pytest.raises(DatabaseError, match="duplicate"), session.savepoint():
            session.execute("insert into t values (2)")
            session.execute("insert into t values (1)")
        session.execute("insert into t values (3)")
    assert db.column("select id from t order by id") == [1, 3]
    with pytest.raises(DatabaseError, match="duplicate"), session.batch(), session.transaction():
        session.execute("insert into t values (1)")
        with session.savepoint():
            pytest.fail("an error from before it would be taken for its own")


def test_a_reply_is_read_after_its_batch_and_serves_no_other_query(session, db):
    with session.batch():
        reply = session.ask(COUNT).then(lambda rows: rows[0][0])
    db.execute("insert into t values (1)")
    assert (reply.value, session.value(COUNT)) == (0, 1)


def test_what_was_read_with_a_lock_that_another_held_is_read_again(site, session, db):
    asked = []

    def ask():
        if asked:  # The first attempt has failed.
            db.execute("insert into t values (1)")
            other.session.unlock("x")
        asked.append(session.ask(COUNT))
        return asked[-1]

    with opened(site) as other:
        assert other.session.try_lock("x")
        with session.lock_and_ask("x", ask) as reply:
            assert (asked[0].value[0][0], reply.value[0][0]) == (0, 1)


def test_a_small_table_takes_few_round_trips(site, db):
    site.write("t.csv", pairs_csv(3, 1))
    with proxy(db, latency=0.02) as far:  # So a batch is sent whole before its first reply.
        site.connection["url"] = far.url
        site.define(tables={"t": pair_table()})
        counts = []
        for _ in range(4):
            before = far.round_trips
            site.publish("t")
            counts.append(far.round_trips - before)
    # From the third on, a load also drops an old copy. A reply in two pieces may count twice.
    assert 30 < min(counts[2:]) <= 54 + FIRST_IN_A_RUN


def test_a_connection_that_was_lost_while_idle_is_replaced(site, db):
    with opened(site) as engine:
        first = engine.session.value("select pg_backend_pid()")
    db.execute(f"select pg_terminate_backend({first}, 5000)")
    with opened(site) as engine:
        assert engine.session.value("select pg_backend_pid()") != first
