"""An older row does not bring a deleted key back, for as long as the delete stands."""

import pytest

from etl_assets.operations.prune import prune
from tests.site import THOROUGH, everywhere
from tests.swap.scenes import approve, define, native, role, roll_back, stops

COLUMNS = {"id": "text", "n": "integer", "at": "integer"}
WHEN = {"when": "n < 0"}


def define_log(site, **keys):
    define(site, **{"mode": "merge", "columns": COLUMNS, "latest": "at", "deletes": WHEN} | keys)


def publish(site, *lines, **options):
    site.write("t.csv", "\n".join(["id,n,at", *lines, ""]))
    return site.publish(**options)


def ids(db, where="1 = 1"):
    return db.column(f"select id from t where {where} order by id")


def tombstone_tables(db):
    return [name for name in db.work_tables() if "_deleted_" in name]


@everywhere
@pytest.mark.parametrize(
    ("mode", "mark"),
    [("merge", "gone"), ("history", "gone"), *[("merge", None), ("history", None)] * THOROUGH],
)
def test_only_a_row_as_new_as_the_last_delete_brings_a_key_back(site, db, mode, mark):
    define_log(site, mode=mode, deletes=WHEN | {"mark": mark})
    ends = [*filter(None, [mark]), *["valid_to"] * (mode == "history")]
    is_current = " and ".join(f"{end} is null" for end in ends) or "1 = 1"
    publish(site, "a,-1,5", "b,1,1", "b,-1,3", "c,1,1", "d,-1,5")
    publish(site, "b,-1,9", "c,-1,5", "e,-1,5")
    publish(site, "a,1,4", "b,1,7", "c,2,3", "d,1,5", "e,1,6")
    assert ids(db, is_current) == ["d", "e"]


@native
def test_a_delete_counts_only_while_its_load_is_published(site, db):
    define_log(site, checks={"small": {"range": "at", "max": 9}})
    publish(site, "z,-1,1")
    publish(site, "a,-1,5", trial=True)
    assert publish(site, "b,-1,50").failed == ["small"]
    publish(site, "c,-1,5"), roll_back(site)
    publish(site, "d,-1,5"), roll_back(site), roll_back(site)
    publish(site, "e,-1,50"), approve(site)
    publish(site, *(f"{id},1,1" for id in "abcde"))
    assert ids(db) == ["a", "b", "c"]
    (table,) = tombstone_tables(db)
    assert "b" not in db.column(f"select id from {table}")


@native
def test_deletes_are_void_once_the_table_begins_anew_and_their_table_goes(site, db):
    define_log(site)
    publish(site, "a,-1,5"), db.execute("drop table t")
    publish(site, "b,-1,5"), publish(site, "a,1,1", "b,1,1")
    assert ids(db) == ["a"]
    prune(site.run(), drop_orphans=False)
    assert len(tombstone_tables(db)) == 1
    site.define(tables={"u": {"source": {"sql": "select 1 as one"}}})
    prune(site.run(), drop_orphans=True)
    assert db.work_tables() == []


@native
def test_a_delete_that_is_read_again_is_kept_once_and_full_overrules_it(site, db):
    define_log(site)
    publish(site, "a,-1,5"), publish(site, "a,-1,5")
    assert db.value(f"select count(*) from {tombstone_tables(db)[0]}") == 1
    publish(site, "a,1,2", full=True), publish(site, "a,2,3")
    assert db.column("select n from t") == [2]


@everywhere
def test_deletes_outlast_a_key_that_the_source_widens(site, db):
    db.execute("create table src (id varchar(2), n integer, v integer)")
    define_log(site, source={"sql": "select * from src"}, columns={}, latest="v")
    db.execute("insert into src values ('a', -1, 5), ('b', 1, 1)"), site.publish()
    db.execute("drop table src", "create table src (id varchar(9), n integer, v integer)")
    db.execute("insert into src values ('a', 1, 3), ('longer', -1, 5)"), site.publish()
    assert ids(db) == ["b"]


def test_a_table_whose_deletes_are_lost_stops(site, db):
    define_log(site), publish(site, "a,-1,5")
    db.execute(f"delete from {tombstone_tables(db)[0]}")
    with stops("record of deleted keys is gone.*--rebuild"):
        publish(site, "a,1,1")


@pytest.mark.on("postgres")
def test_a_reader_of_the_whole_schema_finds_no_deleted_key(site, db):
    define_log(site), publish(site, "a,-1,5")
    reader = role(db, "select on all tables in schema public")
    with db.engine.begin() as connection:
        connection.exec_driver_sql(f"set local role {reader}")
        assert not connection.exec_driver_sql(f"table {tombstone_tables(db)[0]}").all()


@native
@pytest.mark.parametrize("mode", ["merge", "history"])
def test_a_rebuild_begins_the_deletes_anew_and_its_rollback_restores_them(site, db, mode):
    define_log(site, mode=mode)
    is_current = "valid_to is null" if mode == "history" else "1 = 1"
    publish(site, "a,-1,5", "d,-1,5", "z,1,1"), publish(site, "b,-1,5", "z,1,1", rebuild=["t"])
    roll_back(site), publish(site, "a,1,1", "b,1,1")
    assert ids(db, is_current) == ["b", "z"]
    publish(site, "b,1,1", "c,-1,5", "z,1,1", rebuild=["t"]), publish(site, "c,1,1", "d,1,1")
    assert ids(db, is_current) == ["b", "d", "z"]
