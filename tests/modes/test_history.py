"""Histories in time: late versions, keys that go and return, and marks."""

import pytest

from tests.site import everywhere, pair_table
from tests.swap.scenes import define, native, publish_rows, roll_back, stops

COLUMNS = {"id": "integer", "n": "integer", "day": "timestamp"}


def publish(site, *rows, **options):
    """Each row is an id, an n and a day of January 2020."""
    site.write("t.csv", "id,n,day\n" + "".join(f"{i},{n},2020-01-{d:02}\n" for i, n, d in rows))
    return list(site.publish(**options).publication.counts.values())


def versions(db, id=1):
    """Each n with its days. 0 stands for the day of the test."""
    rows = db.rows(f"select n, valid_from, valid_to from t where id = {id} order by valid_from")
    return [
        (n, *(day and (int(str(day)[8:10]) if str(day) < "2021" else 0) for day in days))
        for n, *days in rows
    ]


@native
def test_a_late_version_splits_the_one_that_it_falls_into(site, db):
    define(site, mode="history", columns=COLUMNS, latest="day", track=["n"])
    publish(site, (1, 10, 1), (1, 10, 5), (1, 30, 9))
    assert versions(db) == [(10, 1, 9), (30, 9, None)]
    assert publish(site, (1, 20, 3)) == [2, 1, 0]
    assert versions(db) == [(10, 1, 3), (20, 3, 5), (10, 5, 9), (30, 9, None)]


@everywhere
def test_a_key_that_returns_unchanged_is_valid_from_its_return(site, db):
    define(site, mode="history", columns=COLUMNS, latest="day", deletes={"missing": True})
    publish(site, (1, 10, 1), (2, 10, 1)), publish(site, (2, 10, 1))
    assert versions(db) == [(10, 1, 0)]
    assert publish(site, (1, 10, 1), (2, 10, 1)) == [1, 0, 0]
    assert publish(site, (1, 10, 1), (2, 10, 1)) == [0, 0, 0]
    publish(site, (1, 11, 2), (2, 10, 1))
    assert versions(db) == [(10, 1, 0), (11, 0, None)]


@native
def test_full_makes_an_older_row_current(site, db):
    define(site, mode="history", columns=COLUMNS, latest="day")
    publish(site, (1, 10, 1), (1, 20, 5)), publish(site, (1, 10, 1), full=True)
    assert versions(db) == [(10, 1, 5), (20, 5, 0), (10, 0, None)]


@everywhere
def test_without_latest_versions_begin_with_their_load(site, db):
    define(site, mode="history", deletes={"when": "n < 0"}, checks={"alone": {"unique": "n"}})
    steps = [
        (1, [1, 0, 0]),
        (1, [0, 0, 0]),
        (2, [1, 1, 0]),
        (-1, [0, 1, 0]),
        (-1, [0, 0, 0]),
        (1, [1, 0, 0]),
    ]
    for n, counts in steps:
        assert list(publish_rows(site, count=1, n=n).counts.values()) == counts
    a, b, c = db.rows("select valid_from, valid_to from t order by valid_from")
    assert a[0] < a[1] == b[0] < b[1] < c[0] and c[1] is None
    roll_back(site)
    assert db.rows("select count(*), count(valid_to) from t") == [(2, 2)]


@everywhere
@pytest.mark.parametrize(
    ("deletes", "gone"), [({"when": "n < 0"}, [(1, -1, 2)]), ({"missing": True}, [])]
)
def test_a_mark_leaves_the_version_open(site, db, deletes, gone):
    keys = {"columns": COLUMNS, "latest": "day", "track": ["n"]}
    define(site, mode="history", deletes=deletes | {"mark": "gone"}, **keys)
    publish(site, (1, 10, 1), (2, 10, 1))
    assert [publish(site, *gone, (2, 10, 1)) for _ in range(2)] == [[0, 1, 0], [0, 0, 0]]
    assert db.column("select id from t where gone is not null and valid_to is null") == [1]
    publish(site, (1, 10, 3), (2, 10, 1))
    assert db.rows("select count(*), count(gone) from t") == [(2, 0)]


@pytest.mark.on("postgres")
def test_a_hand_made_dimension_keeps_its_surrogate_keys(site, db):
    db.execute(
        "create table t (sk serial primary key, id bigint, n numeric(9,2), "
        "valid_from timestamptz not null, valid_to timestamptz)",
        "create table src as select 1 as id, 5 as n",
    )
    keys = {"source": {"sql": "select * from src"}, "columns": {}}
    site.define(tables={"t": pair_table(mode="history", keep=["sk"], **keys)})
    site.publish(), site.publish(), db.execute("update src set n = 6"), site.publish()
    assert db.rows("select sk, n, valid_to is null from t order by sk") == [
        (1, 5, False),
        (2, 6, True),
    ]


def test_a_table_with_no_versions_becomes_a_history_only_by_a_rebuild(site, db):
    define(site, mode="merge"), publish_rows(site, count=1, n=1), define(site, mode="history")
    with stops("no column valid_from"):
        publish_rows(site, count=1, n=1, forward_only=["t"])
    publish_rows(site, count=1, n=1)
    assert db.rows("select id, valid_to from t") == [(1, None)]


@pytest.mark.on("postgres")
def test_versions_may_be_dated_by_a_uuid(site, db):
    columns = {"id": "integer", "n": "integer", "at": "uuid"}
    define(site, mode="history", latest="at", columns=columns)
    for n, at in ((1, "2"), (2, "1")):
        site.write("t.csv", f"id,n,at\n1,{n},{at * 32}\n"), site.publish(full=True)
    assert db.column("select n from t where valid_to is null") == [2]
