"""One previous copy is kept, and can be put back."""

import pytest

from tests.site import everywhere
from tests.swap.scenes import define, put, state, stops, undo


@everywhere
@pytest.mark.parametrize("method", ["auto", "in_place"])
def test_rollback_restores_the_previous_rows_and_a_second_undoes_it(site, db, method):
    define(site, publish=method)
    put(site, 1, 1)
    db.execute("create view over_t as select n from t")
    put(site, 2, 2), put(site, 3, 3), put(site, 0, 0)
    assert undo(site)["t"].row_count == 2
    assert db.column("select n from over_t") == [2, 2]
    undo(site)
    assert (state(db), len(db.work_tables())) == ((3, 3, 3), 1)
    assert [each.action for each in site.history()] == ["rollback"] * 2 + ["publish"] * 3


@everywhere
def test_a_refused_rollback_keeps_the_previous_copy(site, db):
    define(site)
    put(site, 1, 1), put(site, 2, 2)
    db.execute(
        "create table child (id integer, foreign key (id) references t (id))",
        "insert into child values (2)",
    )
    with stops("child"):
        undo(site)
    db.execute("delete from child")
    undo(site)
    assert state(db) == (1, 1, 1)


def test_rollback_says_why_there_is_nothing_to_go_back_to(site, db):
    define(site)
    with stops("never been published"):
        undo(site)
    put(site, 1, 1)
    with stops("no previous data"):
        undo(site)
    define(site, mode="merge")
    put(site, 1, 2)
    with stops("merge or period"):
        undo(site)


@everywhere
def test_a_table_that_was_dropped_by_hand_starts_anew(site, db):
    define(site, indexes=[["n"]])
    put(site, 2, 1), put(site, 2, 2)
    db.execute("drop table t")
    put(site, 2, 3)
    with stops("no previous data"):
        undo(site)
    assert state(db) == (2, 3, 3) and db.work_tables() == []
