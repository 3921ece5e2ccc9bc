"""A changed definition takes effect at the next swap, by either method."""

import pytest
import sqlalchemy as sa

from tests.site import everywhere
from tests.swap.scenes import count_min_max, define, native, publish_rows, roll_back, stops

either = pytest.mark.parametrize("method", ["auto", "in_place"])
WIDE = {"id": "integer", "n": "integer", "w": "text"}


def indexes(db):
    return sorted(index["column_names"] for index in sa.inspect(db.engine).get_indexes("t"))


def key(db):
    return sa.inspect(db.engine).get_pk_constraint("t")["constrained_columns"]


def load(site, text, **keys):
    define(site, **keys)
    site.write("t.csv", text)
    return site.publish()


@native
@either
def test_our_columns_are_added_retyped_and_dropped_and_rollback_undoes_it(site, db, method):
    load(site, "id,n,w\n1,2,x\n", columns=WIDE, indexes=[["w"]], publish=method)
    db.execute("create index by_hand on t (n)", "create view ids as select id from t")
    changed = {"id": "integer", "n": "text", "z": "integer not null"}
    load(site, "id,n,z\n1,007,3\n", columns=changed, indexes=[["z"]], publish=method)
    assert (db.rows("select * from t"), indexes(db)) == ([(1, "007", 3)], [["n"], ["z"]])
    roll_back(site)
    assert (db.rows("select * from t"), indexes(db)) == ([(1, 2, "x")], [["n"], ["w"]])
    assert (db.column("select id from ids"), key(db)) == ([1], ["id"])


@native
@either
def test_not_null_and_the_key_follow_the_project(site, db, method):
    strict = {"id": "integer", "n": "integer not null"}
    load(site, "id,n\n1,1\n", columns=strict, publish=method)
    load(site, "id,n\n1,\n", publish=method)
    load(site, "id,n\n1,1\n1,2\n", columns=strict, key=["id", "n"], publish=method)
    assert (count_min_max(db), key(db)) == ((2, 1, 2), ["id", "n"])
    load(site, "id,n\n,1\n", columns=strict, key=[], publish=method)
    assert key(db) == []
    with pytest.raises(sa.exc.IntegrityError):
        db.execute("insert into t values (5, null)")


@everywhere
@either
def test_indexes_follow_the_project_and_keep_their_names(site, db, method):
    columns = {"id": "integer", "n": "integer", "id_n": "integer"}
    text, wanted = "id,n,id_n\n1,2,3\n", [["id", "n"], ["id_n"]]
    load(site, text, columns=columns, indexes=wanted, publish=method)
    before = sa.inspect(db.engine).get_indexes("t")
    site.publish(), roll_back(site)
    assert (indexes(db), sa.inspect(db.engine).get_indexes("t")) == (wanted, before)
    load(site, text, columns=columns, indexes=[["n"]], publish=method)
    assert indexes(db) == [["n"]]


@native
@either
@pytest.mark.parametrize("query", ["select w from t", 'select id from t where "w" is not null'])
def test_a_column_that_a_view_needs_does_not_go(site, db, method, query):
    load(site, "id,n,w\n1,2,x\n", columns=WIDE, publish=method)
    db.execute(f"create view needy as {query}")
    define(site, publish=method)
    with stops(r"w would be dropped, and the view (main\.)?needy needs it"):
        publish_rows(site, count=3, n=1, alter=["t"])
    assert db.rows("select * from t") == [(1, 2, "x")]


@native
def test_a_merge_table_gains_a_column_freely_but_loses_one_only_with_alter(site, db):
    merge = {"mode": "merge", "forward_only": True}
    load(site, "id,n\n1,1\n", **merge)
    load(site, "id,n,w\n2,2,x\n", columns=WIDE | {"w": "text not null"}, **merge)
    assert db.rows("select * from t order by id") == [(1, 1, None), (2, 2, "x")]
    with stops("w would be dropped; n would change.*--alter t"):
        load(site, "id,n\n3,c\n", columns={"id": "integer", "n": "text"}, **merge)
    site.publish(alter=["t"])
    assert db.rows("select * from t order by id") == [(1, "1"), (2, "2"), (3, "c")]


@everywhere
def test_a_column_added_by_hand_is_not_ours_to_drop(site, db):
    define(site)
    publish_rows(site, count=1, n=1)
    db.execute("alter table t add note integer")
    with stops("note would be dropped"):
        publish_rows(site, count=1, n=2)
