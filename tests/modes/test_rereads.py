"""Rows that are read again, or that a load lacks: what they may change, and what they may not."""

import datetime as dt

import pytest

from tests.site import THOROUGH, everywhere
from tests.swap.scenes import approve, define, native, stops

ROWS = "select id, n from t order by id, n"
VERSIONS = "select n, valid_from, valid_to from t where id = {} order by valid_from"


def fill(db, *rows):
    db.execute("delete from src", f"insert into src values {', '.join(map(str, rows))}")


def define_query(site, db, type="integer", **keys):
    db.execute(f"create table src (id integer, n integer, v {type})")
    define(site, source={"sql": "select * from src"}, columns={}, **{"cursor": "v"} | keys)


def changes(site, **options):
    return sum(site.publish(**options).publication.counts.values())


def write(site, *lines, name="t.csv"):
    site.write(name, "\n".join(["id,n", *lines, ""]))


@everywhere
def test_a_databases_row_beats_the_published_one_whatever_its_cursor(site, db):
    define_query(site, db, mode="merge", deletes={"when": "n < 0"})
    fill(db, (1, 1, 5), (2, 1, 5), (3, -1, 5)), site.publish()
    fill(db, (1, 2, 3), (1, 3, 2), (2, -1, 3), (3, 1, 3)), site.publish()
    assert db.rows(ROWS) == [(1, 2), (3, 1)] and changes(site) == 0


@everywhere
@pytest.mark.parametrize(
    ("type", "mark"),
    [("date", "gone"), ("integer", None), *[("date", None), ("integer", "gone")] * THOROUGH],
)
def test_a_databases_older_row_becomes_current_and_a_reread_changes_nothing(site, db, type, mark):
    def at(day):
        return f"2020-01-0{day}" if type == "date" else day

    define_query(site, db, type, mode="history", deletes={"when": "n < 0", "mark": mark})
    log = [(3, 1, at(1)), (3, -1, at(2)), (3, 2, at(3)), (4, 1, at(1)), (4, -1, at(2))]
    fill(db, (1, 1, at(5)), (2, 1, at(5)), *log), site.publish()
    fill(db, (1, 2, at(3)), (2, -1, at(3)), *log), site.publish()
    is_current = f"valid_to is null and {mark or 'null'} is null"
    assert db.rows(f"select id, n from t where {is_current} order by id") == [(1, 2), (3, 2)]
    assert db.value("select count(*) from t where id = 2") == 1
    assert db.value("select count(*) from t where id = 1") == (2 if type == "date" else 1)
    assert changes(site) == 0


@everywhere
@pytest.mark.parametrize("type", ["date", "integer", None])
def test_a_rebuilt_history_keeps_its_past_and_its_current_versions_follow(site, db, type):
    def rebuild():
        return changes(site, rebuild=["t"], accept=["t.rebuild"])

    def fill_days(*rows):
        fill(db, *((id, n, f"2020-01-0{day}" if type == "date" else day) for id, n, day in rows))

    latest = {"latest": "v" if type else None, "cursor": None}
    define_query(site, db, type or "integer", mode="history", **latest)
    fill_days((1, 1, 1), (2, 1, 1), (3, 1, 5)), site.publish()
    fill_days((1, 2, 2), (2, 1, 1), (3, 1, 5)), site.publish()
    assert rebuild() == 0
    past = db.rows(VERSIONS.format(1))[0]
    older = [(1, 10, 1), (4, 1, 1)] if type else []
    fill_days(*older, (1, 20, 2), (3, 30, 3), (4, 2, 2)), rebuild()
    current = db.rows("select id, n from t where valid_to is null order by id")
    assert current == [(1, 20), (3, 30), (4, 2)] and db.rows(VERSIONS.format(1))[0] == past
    assert [len(db.rows(VERSIONS.format(id))) for id in (2, 4)] == [1, 2 if type else 1]
    assert rebuild() == 0


@native
@pytest.mark.parametrize("mode", ["merge", "history"])
def test_a_load_with_a_reject_deletes_no_key_as_missing(site, db, mode):
    define(site, mode=mode, deletes={"missing": True})
    write(site, "1,1", "2,1"), site.publish()
    write(site, "1,1", "2,x"), site.publish(), approve(site)
    assert changes(site, accept=["t.rejects"]) == 0
    is_current = "valid_to is null" if mode == "history" else "1 = 1"
    assert db.value(f"select count(*) from t where {is_current}") == 2


@native
@pytest.mark.parametrize("full", [False, True])
def test_a_keyless_append_stops_at_a_row_that_may_be_a_correction(site, db, full):
    define_query(site, db, mode="append", key=[])
    fill(db, (1, 1, 1), (2, 1, 2)), site.publish()
    fill(db, (1, 1, 1), (2, 1, 2), (2, 1, 2), (3, 1, 1))
    assert changes(site, full=full) == 2
    fill(db, (1, 7, 1), (2, 1, 2), (2, 1, 2), (3, 1, 1))
    with stops("run t --rebuild"):
        site.publish(full=full)
    fill(db, (1, 1, 1), (4, 1, 3))
    assert changes(site, full=full) == 1


@everywhere
def test_a_column_that_the_source_gains_doubles_no_row(site, db):
    define_query(site, db, mode="append", key=[])
    fill(db, (1, 1, 1), (2, 1, 2)), site.publish()
    db.execute("alter table src add w integer default 7"), site.publish()
    db.execute("insert into src values (3, 1, 2, 7)"), site.publish(), site.publish()
    assert db.column("select id from t order by id") == [1, 2, 3]


def test_the_next_days_file_may_begin_at_the_cursor_but_not_correct_a_row(site, db):
    define(site, path="t_%d.csv", mode="append", key=[], cursor="n")
    for day, lines in (1, ["1,1", "2,2"]), (2, ["3,2", "4,3"]):
        write(site, *lines, name=f"t_0{day}.csv"), site.publish(date=dt.date(2026, 3, day))
    write(site, "3,2", "5,3", name="t_02.csv")
    with stops("--rebuild"):
        site.publish(date=dt.date(2026, 3, 2))
    assert db.column("select id from t order by id") == [1, 2, 3, 4]


@everywhere
def test_a_version_of_no_length_does_not_end_the_one_that_has_come_back(site, db):
    columns = {"id": "integer", "n": "integer", "at": "integer"}
    history = {"mode": "history", "latest": "at", "deletes": {"when": "n < 0"}}
    site.define(
        tables={"t": {"source": {"csv": "t.csv"}, "columns": columns, "key": "id"} | history}
    )
    for rows in ("1,1,18\n1,2,19", "1,-1,5", "1,1,18", "1,0,3\n1,1,18"):
        site.write("t.csv", f"id,n,at\n{rows}\n2,0,1\n")
        assert site.publish(full=True).publication
    assert db.column("select n from t where id = 1 and valid_to is null") == [1]
