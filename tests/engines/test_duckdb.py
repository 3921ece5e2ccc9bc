"""What is DuckDB's own: its types, its definitions, its file."""

import datetime as dt
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from etl_assets import Project
from etl_assets.engines import arrow, connect
from etl_assets.errors import DatabaseError, EtlError
from etl_assets.project.order.plan import Plan
from tests.engines.sessions import columns, rows_of, session, staged
from tests.servers import file_database
from tests.site import pair_table, pairs_csv
from tests.swap.scenes import roll_back

pytestmark = pytest.mark.on("duckdb")

READ_AS = {
    "sum(2::bigint)": ("decimal(38,0)", 2),
    "255::utinyint": ("smallint", 255),
    "18446744073709551615::ubigint": ("decimal(20,0)", 2**64 - 1),
    "0.1::float": ("double", 0.1),
    "'b'::enum('a', 'b')": ("text", "b"),
    "'101'::bit": ("text", "101"),
    "'10:00:00+02'::timetz": ("text", "10:00:00+02"),
    "{'a': 12345678901234567.89}": ("json", '{"a":12345678901234567.89}'),
    "{'a': [0.1::float, 'nan'], 'b': null}": ("json", '{"a":[0.1,"NaN"],"b":null}'),
    "map {'a''b': row('-inf'::double, 'a'::blob)}": ("json", r"""{"a'b":["-Infinity","\\x61"]}"""),
    "union_value(a := '0.10000000000000000001'::json)": ("json", '{"a":0.10000000000000000001}'),
    "null::struct(a float)": ("json", None),
    "'infinity'::timestamp_ns": ("timestamp", "infinity"),
    "[[1], [2, 3]]": ("json", "[[1],[2,3]]"),
    "[1.10, null]::decimal(20,2)[2]": ("decimal(20,2)[]", "[1.10, null]"),
    "interval '14 months -2 days 1 microsecond'": ("interval", "P1Y2M-2DT0.000001S"),
    "'-infinity'::date": ("date", "-infinity"),
    "'infinity'::timestamptz": ("timestamptz", "infinity"),
    "'2026-03-01 10:00:00'::timestamp_s": ("timestamp", dt.datetime(2026, 3, 1, 10)),
}
ARRAYS = {
    "text[]": '["a,b", null, "null", "x\\ny", " ", "[", "\\\\"]',
    "decimal(38,2)[]": "[123456789012345678901234567890123456.78]",
    "boolean[]": "[true, false, null]",
    "bytes[]": '["\\\\x00ff5c"]',
    "interval[]": '["1 month 2 days 03:00:00"]',
    "json[]": '[{"b": 1.10}, "a"]',
    "timestamptz[]": '["2026-03-01 10:00:00.000001Z"]',
    "date[]": "[]",
}


def publish(site, count=2, n=1, options=None, name="t", **keys):
    site.define(tables={name: pair_table(**keys)})
    site.write("t.csv", pairs_csv(count, n))
    return site.publish(name, **options or {}).publication


def test_each_of_its_types_is_read_as_one_of_ours(site):
    with session(site) as engine:
        (batch,) = engine.session.read(f"select {', '.join(READ_AS)}")
    types = (str(arrow.type_of(field)) for field in batch.schema)
    assert list(zip(types, rows_of([batch])[0], strict=True)) == list(READ_AS.values())


def test_arrays_are_native_and_come_back_unchanged(site):
    wanted = columns(**{f"c{place}": type for place, type in enumerate(ARRAYS)})
    rows = [tuple(ARRAYS.values()), (None,) * len(ARRAYS)]
    with session(site) as engine:
        name = staged(engine, wanted, rows)
        assert [c.type for c in engine.catalog.describe(name).loadable] == [c.type for c in wanted]
        assert rows_of(engine.session.read(f"from {engine.session.table(name)}")) == rows
        with pytest.raises(EtlError, match=r"several dimensions.*as json"):
            staged(engine, columns(a="text[]"), [('[["a"], ["b"]]',)], label="nested")


def test_batches_of_any_sizes_arrive_whole_and_in_order(site):
    wanted, sizes = columns(id="bigint"), [0, 100_000, 300_000, 1, 0, 91_519, 7]
    with session(site) as engine:
        query = f"select range as id from range({sum(sizes)})"
        whole = arrow.pa.concat_batches(list(engine.session.read(query)))
        pieces = [whole.slice(sum(sizes[:at]), size) for at, size in enumerate(sizes)]
        name = staged(engine, wanted, [], label="empty")
        engine.staging.drop(name)
        engine.staging.write(name, wanted, (), pieces)
        assert engine.session.count(name, "id = rowid") == sum(sizes)


@pytest.mark.parametrize("method", ["rename", "in_place"])
def test_what_others_added_survives_a_change_of_key_and_type_and_its_rollback(site, db, method):
    site.connection["schema"] = "warehouse"  # It is the file's name too.
    publish(site, publish=method)
    db.execute(
        "use warehouse.warehouse",
        "create view seen as select max(n) from t",
        "create unique index by_sum on t ((id + n))",
        "comment on table t is 'it''s t'",
        "comment on column t.n is 'n'",
        "comment on index by_sum is 'sum'",
    )
    added = (
        "select comment from duckdb_tables() where table_name = 't' union all select comment from "
        "duckdb_columns() where table_name = 't' union all select sql || comment from "
        "duckdb_indexes() where table_name = 't' order by all"
    )
    before = db.rows(added)
    wider = {"id": "bigint", "n": "decimal(9,1)"}
    assert publish(site, 3, 2, publish=method, columns=wider, key=["n", "id"]).method == method
    assert (db.rows(added), db.value("from warehouse.warehouse.seen")) == (before, Decimal(2))
    roll_back(site)
    assert (db.rows(added), db.value("from warehouse.warehouse.seen")) == (before, 1)


def test_a_definition_that_is_written_anew_keeps_all_its_parts(site, db):
    db.execute(
        "create schema sales",
        "create table sales.t (id int, primary key (id), n int check (n < 9), gone int, "
        """"a b" text collate nocase default 'x', twice int as (id * 2), """
        "wide as (id::bigint), half as (id / 2), unique (id, n))",
        "create table sales.child (id int references sales.t (id))",
        "create table sales.log (n int)",
        "create trigger noted after update on sales.t for each statement "
        "insert into sales.log values (1)",
        "insert into sales.t (id, n) values (1, 0), (5, 0)",
        "insert into sales.child values (1)",
    )
    definitions = "select sql from duckdb_tables() where table_name in ('t', 'child') order by 1"
    before = [sql.replace("gone INTEGER, ", "") for sql in db.column(definitions)]
    assert publish(site, options={"alter": ["sales.t"]}, name="sales.t", keep=["a b"])
    assert db.column(definitions) == before
    assert db.rows("""from sales.t where "a b" = 'X' order by id""") == [
        (1, 1, "x", 2, 1, 0.5),
        (2, 1, "x", 4, 2, 1),
    ]
    assert db.column("from sales.log") == db.column("from sales.child") == [1]
    with pytest.raises(Exception, match="still referenced"):
        db.execute("delete from sales.t")


def test_a_work_schema_holds_all_our_tables(site, db):
    site.connection["work_schema"] = "work"
    publish(site), publish(site, n=2), roll_back(site)
    assert (db.tables(), db.column("select n from t")) == (["t"], [1, 1])


def test_sql_that_names_the_file_waits_for_its_tables(site):
    names = {"a": "warehouse.t", "b": "warehouse.main.t", "c": "other.main.t"}
    models = {name: {"source": {"sql": f"from {table}"}} for name, table in names.items()}
    site.define(tables=models | {"t": pair_table()})
    assert ["t" in Plan(site.project).ancestors(name) for name in names] == [True, True, False]


def test_an_environment_advances_no_sequence(site, db):
    db.execute("create sequence numbers")
    model = {"source": {"sql": "select nextval('numbers') as n"}}
    site.define(tables={"t": model}, environments={"dev": {"schema": "dev"}})
    site.environment = "dev"
    with pytest.raises(EtlError, match="may only read production"):
        site.publish()
    assert db.value("select nextval('numbers')") == 1


def test_an_erasure_leaves_no_trace_in_the_file_and_loses_nothing_else(site, db):
    site.define(tables={"t": pair_table(columns={"id": "text", "n": "text"}, mode="merge")})
    for rows in ("zq@erased.example,1\nb,1", "zq@erased.example,2"):
        site.write("t.csv", f"id,n\n{rows}\n")
        site.publish()
    db.execute(
        "create table log (n int)",
        "create trigger noted after insert on t for each statement insert into log values (1)",
    )
    file = site.folder / "warehouse.duckdb"
    file.chmod(0o640)
    assert b"zq@erased" in file.read_bytes()
    report = Project.load(site.folder).erase("t", "id", "zq@erased.example", reason="asked")
    assert not any("free pages" in place for place in report.not_reached)
    assert b"zq@erased" not in file.read_bytes() and file.stat().st_mode & 0o777 == 0o640
    assert sorted(each.name for each in site.folder.glob("warehouse*")) == [
        file.name,
        f"{file.name}-locks",
    ]
    site.write("t.csv", "id,n\nc,3\n")
    assert site.publish().publication.load_id == max(db.column("select id from _etl_loads")) > 3
    assert (db.column("select id from t order by 1"), db.column("from log")) == (["b", "c"], [1])


def test_memory_is_limited_and_nothing_is_downloaded(site):
    settings = (
        "select current_setting('memory_limit'), current_setting('autoinstall_known_extensions')"
    )
    with session(site) as engine:
        assert list(map(tuple, engine.session.rows(settings))) == [("1.0 GiB", False)]
    site.connection["url"] += "?memory_limit=20MB"
    with session(site) as engine, pytest.raises(DatabaseError, match=r"\?memory_limit="):
        engine.session.value("select len(list(range)) from range(20000000)")


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_a_key_beyond_the_memory_limit_is_checked_without_an_index(site, db, mode):
    site.connection["url"] += "?memory_limit=64MB"
    for last, failed in ((699_999, []), (0, ["key"])):
        rows = f"select range as id from range(699999) union all select {last}"
        site.define(tables={"t": {"source": {"sql": rows}, "key": "id", "mode": mode}})
        assert site.publish(forward_only=["t"]).failed == failed
    assert db.rows(
        "select estimated_size, index_count from duckdb_tables where table_name = 't'"
    ) == [(700_000, 0)]
    (finding,) = Project.load(site.folder).doctor()
    assert "no primary key" in str(finding.warnings)


def test_a_file_of_another_kind_is_refused_before_an_extension_is_sought(site):
    with closing(sqlite3.connect(site.folder / "warehouse.duckdb")) as other:
        other.execute("create table t (n)")
    with pytest.raises(DatabaseError, match="not a valid DuckDB database"):
        publish(site)


def test_a_source_is_left_as_it_is_and_one_that_is_missing_is_named(site):
    erp = file_database("duckdb", site.folder, "erp")
    site.define({"erp": erp.url}, tables={"t": {"source": {"table": "s", "connection": "erp"}}})
    with pytest.raises(EtlError, match=r"there is no .*erp\.duckdb"):
        site.publish()
    erp.execute("create table s (id int primary key)", "insert into s values (1)")
    before = (site.folder / "erp.duckdb").read_bytes()
    assert site.publish().publication.row_count == 1
    assert [each.read_bytes() for each in site.folder.glob("erp*")] == [before]


def test_a_url_that_says_read_only_writes_nothing(site, db):
    publish(site)
    site.connection["url"] += "?access_mode=read_only"
    with pytest.raises(DatabaseError, match="read-only"):
        publish(site, 3)
    assert db.value("select count(*) from t") == 2


def test_a_file_in_the_working_directory_is_never_read_for_the_projects(site, db, monkeypatch):
    site.define(tables={"t": {"source": {"sql": "select n from read_csv('rates.csv')"}}})
    site.write("rates.csv", "n\n1\n")
    monkeypatch.chdir(site.write("other/rates.csv", "n\n2\n").parent)
    with pytest.raises(EtlError, match=r"would read .*other/rates\.csv in place of"):
        site.publish()
    site.write("other/rates.csv", "").unlink()
    assert site.publish().publication and db.column("select n from t") == [1]


def test_a_statement_writes_its_files_in_the_projects_folder(site, monkeypatch):
    other = site.write("other/empty", "").parent
    monkeypatch.chdir(other)
    with session(site) as engine, engine.session.keeping_state():
        opened = engine.session
        for sql in ("/* 'a' */ copy (select 'b') to 'it''s.csv'", "attach 'more.duckdb'"):
            opened.execute(opened.exact_sql(sql))
        opened.execute("detach more")
        for sql in ("attach ':memory:'", "attach 'dbname=shop'", "copy t to f delimiter ','"):
            assert opened.exact_sql(sql) == sql
    assert [file.name for file in other.iterdir()] == ["empty"]
    assert {"it's.csv", "more.duckdb"} <= {file.name for file in other.parent.iterdir()}


def test_a_colon_after_a_structs_key_begins_no_bind(site, db):
    sql = "select {'floor':floor, 'n':n, 'var': :floor} as s from (select 1 as floor, 2 as n)"
    site.define(vars={"floor": 3}, tables={"t": {"source": {"sql": sql}}})
    site.publish()
    assert db.value("select s.floor * 100 + s.n * 10 + s.var from t") == 123


def test_looking_makes_no_file(site):
    site.define(tables={"t": pair_table()})
    with connect(site.project, "warehouse", read_only=True) as engine:
        assert engine.catalog.source_names() == {}
    assert not list(site.folder.glob("warehouse*"))


def test_a_json_null_in_an_array_is_rejected_and_not_taken_for_null(site, tmp_path):
    other = file_database("duckdb", tmp_path, "other")
    other.execute("create table s as from (values ([json('null')]), ([json('1'), null])) v(a)")
    table = {"source": {"table": "s", "connection": "other"}, "max_rejects": 1}
    site.define({"other": other.url}, tables={"t": table})
    load = site.publish().load
    assert (load.written, load.rejected) == (1, 1)


def test_a_copy_keeps_what_its_types_hold_and_rejects_the_rest(site, db, tmp_path):
    other = file_database("duckdb", tmp_path, "other")
    other.execute(
        "create table s (a double[], j json, h hugeint)",
        "insert into s values (['nan'::double, '-inf', 0.1], '1', 1), ([], '[NaN]', 1), "
        f"([], '[1,]', 1), ([], '1', {2**127 - 1})",
    )
    table = {"source": {"table": "s", "connection": "other"}, "max_rejects": 3}
    site.define({"other": other.url}, tables={"t": table})
    site.publish()
    assert db.rows("select a::varchar, j, h from t") == [("[nan, -inf, 0.1]", "1", 1)]
    assert [each.column for each in site.rejects()] == ["j", "j", "h"]


def test_a_file_that_only_the_working_directory_has_is_not_read(site, tmp_path, monkeypatch):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "rates.csv").write_text("n\n1\n")
    monkeypatch.chdir(elsewhere)
    site.define(tables={"t": {"source": {"sql": "select * from read_csv('rates.csv')"}}})
    with pytest.raises(EtlError, match="would read"):
        site.publish()
