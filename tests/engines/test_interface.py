"""What every engine does alike, below the steps."""

import datetime as dt
import subprocess
import sys
import threading
import time
import uuid
from contextlib import suppress
from decimal import Decimal

import pyarrow as pa
import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from etl_assets.engines import arrow, connect
from etl_assets.engines.names import work_name
from etl_assets.errors import DatabaseError, EtlError
from etl_assets.project.types import Column, ColumnType, Name
from etl_assets.stopping import Stop, Stopped
from tests.engines.sessions import batch_of, columns, rows_of, session, staged
from tests.servers import FILES, eventually, free_port
from tests.site import ENGINES, pair_table, pairs_csv

everywhere = pytest.mark.on(*ENGINES, "generic-mariadb", "generic-mysql")
# On MariaDB the generic engine takes the collation, and what the driver tells, as they come.
faithful = pytest.mark.on(*ENGINES)
on_servers = pytest.mark.on(*(name for name in everywhere.args if name not in FILES))

NOW = dt.timedelta(0)
EXTRAS = ["mariadb", "mssql"]
EXTREMES = {
    "text": ["", " a ", "NULL", "\\N", "a\tb\r\nc\\", "'\"`%s:x", "ß😀\x1a", "x" * 100_000],
    "varchar(3)": ["", "a  ", "😀😀😀"],
    "smallint": [-(2**15), 2**15 - 1],
    "integer": [-(2**31), 0, 2**31 - 1],
    "bigint": [-(2**63), 2**63 - 1],
    "decimal(12,2)": [Decimal("-9999999999.99"), Decimal("0.00"), Decimal("0.10")],
    "decimal(38,10)": [Decimal("9" * 28 + "." + "9" * 10), Decimal("1e-10"), Decimal("0e-10")],
    "double": [0.1, 1 / 3, -1.7976931348623157e308, 2.2250738585072014e-308, 1e22],
    "boolean": [True, False],
    "date": [dt.date.min, dt.date(2024, 2, 29), dt.date.max],
    "time": [dt.time.min, dt.time.max],
    "timestamp": [dt.datetime.min, dt.datetime(2026, 3, 29, 2, 30), dt.datetime.max],
    "timestamptz": [dt.datetime(y, 10, 25, 0, 30, 0, 1, dt.UTC) for y in (1900, 2026, 2100)],
    "json": ['{"b": 1.10, "a": "\\u00e9\\n"}', "null", "[" * 40 + "]" * 40],
    "uuid": [str(uuid.UUID(int=n)) for n in (0, 2**128 - 1, 0x8000_0100 << 48)],
    "bytes": [b"", bytes(range(256)), b"\\N"],
}


@faithful
def test_every_type_comes_back_with_its_values_and_its_name(site, db):
    with session(site) as engine:
        for number, (type, values) in enumerate(EXTREMES.items()):
            rows = list(enumerate([*values, None]))
            name = staged(engine, columns(id="integer", v=type), rows, label=f"t{number}")
            (batch,) = engine.session.read(
                f"select * from {engine.session.table(name)} order by id"
            )
            type = "text" if type == "json" and "engine" in site.connection else type
            type = "text" if type == "varchar(3)" and db.kind == "duckdb" else type
            assert rows_of([batch]) == rows, type
            read, declared = arrow.type_of(batch.schema.field("v")), ColumnType.parse(type)
            assert read == declared or (db.kind == "sqlite" and read.is_integer)  # It has one size.
            assert str(engine.catalog.describe(name).columns["v"].type) == type


@everywhere
def test_random_text_bytes_and_numbers_come_back_unchanged(site):
    alphabet = st.sampled_from("\\N\t\n\r'\", 0") | st.characters(codec="utf-8", min_codepoint=1)
    row = st.tuples(
        st.none() | st.text(alphabet),
        st.none() | st.floats(allow_nan=False, allow_infinity=False),
        st.none() | st.decimals(-(10**20), 10**20, places=6),
        st.none() | st.binary(),
    )
    wanted = columns(id="integer", a="text", b="double", c="decimal(30,6)", d="bytes")

    @settings(max_examples=15, suppress_health_check=list(HealthCheck))
    @given(st.lists(row, min_size=10, max_size=40))
    def holds(rows):
        rows = [(id, *row) for id, row in enumerate(rows)]
        name = work_name(engine.session, uuid.uuid4().hex)
        whole = batch_of(wanted, rows)
        engine.staging.write(name, wanted, ["id"], [whole[:3], whole[3:3], whole[3:]])
        assert (
            rows_of(engine.session.read(f"select * from {engine.session.table(name)} order by id"))
            == rows
        )

    with session(site) as engine:
        holds()


@faithful
def test_a_query_with_no_rows_still_tells_its_columns(site):
    with session(site) as engine:
        name = staged(engine, columns(id="bigint", day="date"), [])
        (batch,) = engine.session.read(f"select * from {engine.session.table(name)}")
    assert (batch.num_rows, batch.schema.types) == (0, [pa.int64(), pa.date32()])


@faithful
def test_text_keys_differ_by_case_accents_and_trailing_spaces(site):
    with session(site) as engine:
        rows = [("a",), ("A",), ("a ",), ("á",), ("😀",), ("😁",)]
        name = staged(engine, columns(code="text"), rows, key=["code"])
        assert engine.staging.index_key(name, ["code"])
        assert engine.session.count(name, "code = :code", {"code": "a"}) == 1


@everywhere
def test_rows_with_a_repeated_key_are_all_staged_and_fail_the_key(site):
    wanted = columns(id="integer", n="integer")
    batches = [[(1, 1), (2, 2)], [(3, 3), (1, 4), (4, 5)], [(4, 6)]]
    with session(site) as engine:
        name = work_name(engine.session, "t")
        engine.staging.write(name, wanted, ["id"], (batch_of(wanted, rows) for rows in batches))
        assert not engine.staging.index_key(name, ["id"])
        found = rows_of(
            engine.session.read(f"select n from {engine.session.table(name)} order by n")
        )
    assert found == [(n,) for n in range(1, 7)]


@faithful
def test_odd_names_are_only_names(site):
    names = ["select", 'a "b" `c` [d]', "100%s %(x)s", ":run_date", "é ß", "x'; --"]
    wanted = [Column(name, ColumnType("integer")) for name in names]
    with session(site) as engine:
        name = staged(engine, wanted, [tuple(range(6))], key=names[1:3], label="a%b :c `d\"e'")
        assert list(engine.catalog.describe(name).columns) == names
        assert engine.staging.index_key(name, names[1:3])
        assert (
            engine.session.count(
                name, f"{engine.session.quote(':run_date')} = :run_date", {"run_date": 3}
            )
            == 1
        )
        engine.staging.drop(name)
        assert not engine.catalog.describe(name)


@everywhere
def test_long_names_stay_apart_or_are_refused(site):
    with session(site) as engine:
        first, second = (
            staged(engine, columns(id="integer"), [(n,)], label=f"{'é' * 200}{n}") for n in (1, 2)
        )
        assert engine.session.count(first, "id = 1") == engine.session.count(second, "id = 2") == 1
        with pytest.raises(EtlError, match="is longer than"):
            engine.catalog.resolve(Name(None, "x" * 300))


@everywhere
def test_a_table_is_built_from_a_query_with_bound_values(site):
    with session(site) as engine:
        days = [(n, dt.date(2026, 3, n)) for n in (1, 2, 3)]
        source = engine.session.table(staged(engine, columns(id="integer", day="date"), days))
        built = work_name(engine.session, "built")
        sql = f"with s as (select * from {source}) select id, day from s where day > :d -- 5%"
        engine.staging.build(built, sql, {"d": dt.date(2026, 3, 1)}, ["id"])
        assert engine.staging.index_key(built, ["id"])
        assert (
            rows_of(engine.session.read(f"select * from {engine.session.table(built)} order by id"))
            == days[1:]
        )


@everywhere
def test_a_view_is_not_taken_for_a_table(site, db):
    db.execute("create view v as select 1 as one")
    with session(site) as engine:
        name = engine.catalog.resolve(Name(None, "v"))
        assert "one" in engine.catalog.view_definitions()[name]
        with pytest.raises(EtlError, match="is not a table"):
            engine.catalog.describe(name)


@everywhere
def test_referrers_are_found_with_their_columns_in_order(site, db):
    db.execute(
        "create table p (a integer not null, b integer not null, primary key (b, a))",
        "create table c (x integer, y integer, foreign key (y, x) references p (b, a))",
    )
    with session(site) as engine:
        (found,) = engine.catalog.referrers(engine.catalog.resolve(Name(None, "p")))
        assert engine.catalog.referrers(found.table) == []
    assert (found.table.table, found.columns, found.parent_columns) == ("c", ("y", "x"), ("b", "a"))


@everywhere
def test_a_failed_transaction_leaves_nothing(site, db):
    db.execute("create table t (id integer primary key)")
    with session(site) as engine:
        with pytest.raises(DatabaseError) as raised, engine.session.transaction():
            engine.session.execute("insert into t values (1)")
            engine.session.execute("insert into t values (1)")
        assert not raised.value.transient
        assert engine.session.value("select count(*) from t") == 0


@everywhere
def test_a_lock_is_one_sessions_until_it_lets_go(site):
    name = "a long name " * 20
    with session(site) as first, session(site) as second:
        with first.session.lock(f"{name}1", NOW) as held:
            assert held
            assert not second.session.try_lock(f"{name}1")
            with second.session.lock(f"{name}2", NOW) as other:
                assert other
        with second.session.lock(f"{name}1", NOW) as held:
            assert held


@everywhere
def test_a_lock_ends_with_its_session(site):
    with session(site) as waiter:
        with session(site) as holder:
            assert holder.session.try_lock("x")
        assert eventually(lambda: waiter.session.try_lock("x"), 10)


@everywhere
@pytest.mark.parametrize("fails", [False, True])
def test_a_lock_that_is_kept_to_the_end_is_free_at_once_after_it(site, fails):
    with session(site) as waiter:
        with suppress(KeyError), session(site) as holder:
            assert holder.session.lock_to_end("x")
            assert not waiter.session.lock_to_end("x", NOW)
            if fails:
                raise KeyError
        assert waiter.session.try_lock("x")


@everywhere
def test_a_stop_ends_the_running_statement(site, db):
    db.execute("create table n (id integer)")
    db.execute(f"insert into n values {', '.join(f'({n})' for n in range(500))}")
    endless = "select sum((a.id + b.id + c.id + d.id) % 2) from n a, n b, n c, n d"
    stop, ended = Stop(), threading.Event()

    def fire():
        while not ended.wait(0.3):
            stop.fire()

    with session(site, stop) as engine:
        threading.Thread(target=fire).start()
        try:
            with pytest.raises(Stopped):
                engine.session.execute(endless)
        finally:
            ended.set()
    db.execute("drop table n")  # It would wait for a statement that ran on.


@faithful
def test_a_session_goes_on_after_a_query_is_left_unread(site, db):
    db.execute("create table n (id integer)")
    db.execute(f"insert into n values {', '.join(f'({n})' for n in range(500))}")
    with session(site) as engine:
        with engine.session.cursor("select a.id from n a, n b, n c, n d", {}) as result:
            assert len(result.fetchmany(5)) == 5
        assert engine.session.value("select count(*) from n") == 500


@everywhere
def test_a_mistake_in_sql_is_not_transient_and_shows_no_values(site):
    with session(site) as engine, pytest.raises(DatabaseError) as raised:
        engine.session.execute("select :secret from nowhere", {"secret": "s3cret"})
    assert "nowhere" in str(raised.value) and "s3cret" not in str(raised.value)
    assert not raised.value.transient


@on_servers
def test_a_lost_session_is_transient_and_is_not_replaced(site, db):
    with session(site) as engine:
        db.end_other_sessions()
        time.sleep(0.2)
        for _ in range(2):
            with pytest.raises(DatabaseError) as raised:
                engine.session.value("select 1")
            assert raised.value.transient


@on_servers
def test_failing_to_connect_is_transient_only_if_nobody_answers(site, db):
    url = sa.make_url(db.url).set(password="hunter2pw")
    for wrong, transient in ((url.set(port=free_port()), True), (url.set(username="no"), False)):
        site.connection["url"] = wrong.render_as_string(hide_password=False)
        with (
            pytest.raises(DatabaseError, match="cannot connect to warehouse") as raised,
            session(site),
        ):
            pass
        assert raised.value.transient is transient
        assert "hunter2pw" not in str(raised.value)


@faithful
def test_long_text_can_be_a_key_and_be_indexed(site, db):
    table = pair_table(columns={"id": "text", "n": "text"}, indexes=[["n"], ["n", "id"]])
    site.define(tables={"t": table})
    for value in ("x" * 20_000, "y"):
        site.write("t.csv", pairs_csv(2, value))
        site.publish()
        assert db.rows("select id, n from t order by id") == [("1", value), ("2", value)]
    assert len(sa.inspect(db.engine).get_indexes("t")) == 2


def test_an_unknown_database_is_named(site):
    site.define(connections={"other": "postgress://127.0.0.1/x"})
    with (
        pytest.raises(EtlError, match="no database called postgress"),
        connect(site.project, "other"),
    ):
        pass


def test_a_missing_driver_is_named_with_the_command_that_installs_it(site):
    site.define(connections={name: f"{name}://127.0.0.1:{free_port()}/x" for name in EXTRAS})
    script = f"""
import pathlib, sys
sys.modules.update(pymysql=None, pymssql=None)
from etl_assets.engines import connect
from etl_assets.errors import EtlError
from etl_assets.project.reading.reader import read_project
for name in {EXTRAS}:
    try:
        connect(read_project(pathlib.Path.cwd()), name).__enter__()
    except EtlError as error:
        print(error)
"""
    said = subprocess.check_output([sys.executable, "-c", script], cwd=site.folder, text=True)
    for extra, line in zip(EXTRAS, said.splitlines(), strict=True):
        assert line.endswith(f"pip install '.[{extra}]'")


@on_servers
def test_reading_creates_no_schema(site, db):
    site.connection["schema"] = missing = f"missing_{uuid.uuid4().hex[:8]}"
    with session(site, read_only=True) as engine:
        assert not engine.catalog.describe(engine.catalog.resolve(Name(None, "t")))
    assert missing not in sa.inspect(db.engine).get_schema_names()


@pytest.mark.on("postgres")
def test_a_connection_that_is_used_again_is_as_good_as_new(site, db):
    with session(site, run_id="first") as engine:
        process = engine.session.value("select pg_backend_pid()")
        engine.session.execute(
            "create temporary table scratch (n int); set search_path = elsewhere"
        )
        assert engine.session.try_lock("x")
    assert not db.value("select count(*) from pg_locks where locktype = 'advisory'")
    with session(site) as engine:
        assert engine.session.value("select pg_backend_pid()") == process
        assert engine.session.default_schema == "public"
        assert engine.session.value("select to_regclass('scratch')") is None
    db.end_other_sessions()
    eventually(lambda: process not in db.column("select pid from pg_stat_activity"))
    with session(site) as engine:
        assert engine.session.value("select pg_backend_pid()") != process


@pytest.mark.on("postgres")
def test_idle_connections_do_not_pile_up(site, db):
    site.define({f"c{number}": f"{db.url}?connect_timeout={30 + number}" for number in range(20)})
    for name in site.project.connections:
        with connect(site.project, name) as engine:
            assert engine.session.value("select 1") == 1
    open_ones = "select count(*) from pg_stat_activity where datname = current_database()"
    eventually(lambda: db.value(open_ones) <= 9, 10)
