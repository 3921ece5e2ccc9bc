"""An edit reaches the old rows of a table, also where the project's files hardly show the way."""

import pytest

from tests.rebuilds.scenes import NEW, define, model, pairs, rebuilt, run_both
from tests.site import pair_table
from tests.swap.scenes import approve, native, roll_back, stops

READER = "def rows(context):\n return context.read('t')"
HIDDEN = {
    "a view": model(f"select id, n from v where {NEW}", after=["t"]),
    "ignore": model(ignore=["t"], after=["t"]),
    "Python": model(after=["t"], cursor=None) | {"source": {"python": "hidden_reader:rows"}},
}


@native
@pytest.mark.parametrize("case", HIDDEN)
def test_a_rollback_reaches_a_reader_that_waits_only_by_after(site, db, case):
    site.write("hidden_reader.py", READER), define(site, HIDDEN[case])
    site.write("t.csv", "id,n\n1,1\n"), site.publish()
    db.execute("create view v as select * from t"), site.publish("b")
    run_both(site, "1,1", "99,9"), roll_back(site), site.publish("b")
    assert (pairs(db), rebuilt(site)) == ([(1, 1)], "t was rolled back")


def test_after_alone_makes_no_input(site):
    define(site, model(after=["u"]), more={"u": pair_table()}), run_both(site, "1,1")
    site.publish("u"), site.publish("u"), site.publish("b"), roll_back(site, "u")
    assert site.publish("b").load.extracted == 0 and not rebuilt(site)


def test_another_order_of_columns_rebuilds_a_reader_that_counts_on_it(site, db):
    b = model(f"with m (id, n) as (select * from t) select * from m where {NEW}")
    define(site, b), run_both(site, "1,2", "2,3", "3,1")
    define(site, b, pair_table(columns={"n": "integer", "id": "integer"}))
    site.publish(alter=["t"]), site.publish("b")
    assert pairs(db) == [(1, 3), (2, 1), (3, 2)]


@pytest.mark.parametrize(("type", "rows"), [("bigint", [(7, 2), (8, 1)]), ("text", [("007", 2)])])
def test_a_merge_of_files_is_rebuilt_if_its_key_is_spelled_otherwise(site, db, type, rows):
    def load(text, id):
        site.define(tables={"t": pair_table(mode="merge", columns={"id": id, "n": "integer"})})
        site.write("t.csv", f"id,n\n{text}\n")
        return site.publish(alter=["t"], accept=["t.rebuild"])

    load("007,1\n008,1", "integer")
    load("007,2", type)
    assert pairs(db, "t") == rows


def test_a_column_that_is_no_longer_unpivoted_leaves_no_rows_behind(site, db):
    def load(**columns):
        source = {"csv": "t.csv", "unpivot": {"names": "month", "values": "n"}}
        columns |= {"id": "integer", "month": "text", "n": "integer"}
        table = pair_table(source=source, columns=columns, mode="merge", key=["id", "month"])
        site.define(tables={"t": table})
        return site.publish()

    site.write("t.csv", "id,jan,total\n1,2,2\n"), load()
    assert load(total="integer").failed == ["rebuild"]
    approve(site)
    assert db.rows("select month, n, total from t") == [("jan", 2, 2)]


def test_a_new_type_in_a_merge_of_files_rebuilds_its_readers(site, db):
    def load(type):
        define(site, t=pair_table(mode="merge", columns={"id": "integer", "n": type}))
        site.write("t.csv", "id,n\n1,007\n")
        site.publish(alter=["t"]), site.publish("b", alter=["b"])

    load("integer"), load("text")
    assert pairs(db) == [(1, "007")]


@pytest.mark.parametrize(
    "edit", [{"vars": {"k": 2}}, {"timezone": "Asia/Tokyo"}, {"mask_key": "another key, as long"}]
)
def test_a_held_load_is_void_once_a_setting_of_the_project_has_changed(site, edit):
    site.write("held_rows.py", "def rows(context):\n return [{'e': str(context.vars['k'])}]")
    table = {"source": {"python": "held_rows:rows"}, "review": "always", "mask": {"e": "hash"}}
    keys = {"tables": {"t": table}, "vars": {"k": 1}, "mask_key": "a key for the tests"}
    site.define(**keys), site.publish(), site.define(**keys | edit)
    with stops("definition has changed"):
        approve(site)
    site.define(**keys), site.publish(vars={"k": "3"})
    assert approve(site)[0]


def test_a_bind_is_refused_in_the_condition_of_deletes(site):
    define(site, model(deletes={"when": "n < :least"}), vars={"least": 0})
    with stops("cannot use :least"):
        site.publish("b")


@pytest.mark.on("duckdb")
def test_the_letter_case_of_a_json_field_counts_on_duckdb(site, db):
    documents = "select id, to_json({userId: n}) as j from t"
    sql = f"select id, j.userid::integer as n from ({documents}) where {NEW}"
    define(site, model(sql)), run_both(site, "1,7")
    define(site, model(sql.replace("j.userid", "j.userId"))), site.publish("b")
    assert pairs(db) == [(1, 7)]


@pytest.mark.on("duckdb")
@pytest.mark.parametrize("source", ["query_table('t')", "query('from t')", "v"])
def test_a_table_that_duckdb_gets_as_text_must_be_declared(site, db, source):
    define(site, model(f"select * from {source} where {NEW}"))
    site.write("t.csv", "id,n\n1,1\n"), site.publish()
    db.execute("create view v as from query_table('t')")
    with stops("runs SQL that cannot be seen beforehand"):
        site.publish("b")
    define(site, model(f"select * from {source} where {NEW}", reads=["t"])), site.publish("b")
    assert pairs(db) == [(1, 1)]


@pytest.mark.on("duckdb")
def test_a_pivot_needs_no_reads(site, db):
    define(site, {"source": {"sql": "pivot t on n in (1) using count(*)"}})
    run_both(site, "1,1", "2,2")
    assert "t" in site.run().whole.ancestors("b")
    assert db.rows("select * from b order by 1") == [(1, 1), (2, 0)]
