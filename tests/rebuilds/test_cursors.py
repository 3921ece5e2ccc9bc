"""A cursor loses no row: not one that commits late, lies in the future or was rejected."""

import datetime as dt
import uuid
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from etl_assets.planning.cursors import marks_to_keep
from tests.rebuilds.scenes import NEW, model
from tests.site import everywhere
from tests.swap.scenes import approve, role, stops

from_servers = pytest.mark.parametrize(
    "origin",
    [
        "postgres",
        *(pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ("mariadb", "mysql")),
    ],
)
SOURCES = [{"table": "src"}, {"sql": f"select * from src where {NEW}"}]


def define(site, connection, source=SOURCES[0], more=None, **keys):
    table = model(source=source | {"connection": "erp"}, **keys)
    site.define({"erp": connection}, tables={"t": table} | (more or {}))


def ids(db, table="t"):
    return db.column(f"select id from {table} order by id")


@contextmanager
def slowly(erp, statement):
    """Run a statement in a transaction that commits when the block ends."""
    with erp.engine.begin() as connection:
        connection.exec_driver_sql(statement)
        yield


def ago(**span):
    return f"'{dt.datetime.now(dt.UTC) - dt.timedelta(**span):%Y-%m-%d %H:%M:%S}'"


@from_servers
@pytest.mark.parametrize("source", SOURCES)
def test_a_number_waits_for_open_transactions_also_in_the_tables_that_follow(site, db, erp, source):
    erp.execute("create table src (id integer primary key)", "insert into src values (1), (2)")
    define(site, erp.connection, source, {"b": model(f"select id from t where {NEW}")})

    def run():
        extracted = site.publish().load.extracted - ("table" in source)  # It rereads the last.
        site.publish("b")
        return extracted

    run()
    with slowly(erp, "insert into src values (3)"):
        erp.execute("insert into src values (4)")
        run(), run()
    run()
    assert ids(db) == ids(db, "b") == [1, 2, 3, 4]
    assert run() == 0


@pytest.mark.on("postgres", "mariadb", "generic-postgres")
def test_a_model_of_a_table_that_others_write_waits_too(site, db):
    db.execute("create table src (id integer primary key)", "insert into src values (1)")
    site.define(tables={"t": model(f"select * from src where {NEW}")}), site.publish()
    assert site.publish().load.extracted == 0
    with slowly(db, "insert into src values (2)"):
        db.execute("insert into src values (3)"), site.publish()
    site.publish()
    assert ids(db) == [1, 2, 3]


@pytest.mark.parametrize("origin", ["postgres"])
def test_a_time_waits_for_a_transaction_whose_start_our_user_cannot_see(site, db, erp):
    erp.execute("create table src (id integer primary key, at timestamptz)")
    erp.execute(f"insert into src values (1, {ago(days=9)})")
    define(site, erp.url.replace("postgres@", f"{role(erp, 'select on src')}@"), cursor="at")
    with slowly(erp, f"insert into src values (2, {ago(hours=5)})"):
        erp.execute("insert into src values (3, now())"), site.publish()
    site.publish()
    assert ids(db) == [1, 2, 3] and site.publish().load.extracted == 1


@pytest.mark.xdist_group("mariadb")
@pytest.mark.parametrize("origin", ["mariadb"])
def test_a_number_needs_a_lookback_where_open_transactions_are_hidden(site, db, erp):
    user = f"u{uuid.uuid4().hex[:8]}"
    erp.execute("create table src (id integer primary key)", "insert into src values (1)")
    erp.execute(f"create user {user}", f"grant select on src to {user}")
    url = str(sa.make_url(erp.url).set(username=user))
    define(site, url)
    with stops("State `lookback`.*PROCESS"):
        site.publish()
    define(site, url, lookback=10), site.publish()
    assert ids(db) == [1]


@everywhere
@pytest.mark.parametrize("behind", [0, 8])
def test_a_time_resumes_an_hour_back_in_its_own_zone_and_ignores_the_future(site, db, erp, behind):
    erp.execute("create table src (id integer primary key, at timestamp)")
    erp.execute(f"insert into src values (1, {ago(hours=behind)}), (2, '2062-01-01 00:00:00')")
    define(site, erp.connection, cursor="at"), site.publish()
    erp.execute(f"insert into src values (3, {ago(hours=behind, minutes=50)})"), site.publish()
    assert ids(db) == [1, 2, 3]


@pytest.mark.parametrize(
    "values",
    [
        ["2026-03-01T09:00:00Z", "2026-03-01 10:00:00"],
        ["2026-03-02T01:00:00+01:00", "2026-03-01T23:00:00-08:00"],
        ["1 Mar 2026"],
        ["28.02.2026 09:00"],
        ["2026-3-1"],
        ["10", "9"],
    ],
)
def test_text_that_does_not_sort_as_what_it_spells_stops_the_table(site, erp, values):
    erp.execute("create table src (id integer primary key, at text)")
    define(site, erp.connection, cursor="at")
    with stops("text that does not sort as what it spells"):
        for id, value in enumerate(values):
            erp.execute(f"insert into src values ({id}, '{value}')"), site.publish()


@pytest.mark.parametrize(
    "values", [["2026-03-01", "2026-03-01 10:00", "2026-03-01 10:00:00.5"], ["A-01", "B-1"]]
)
def test_text_that_sorts_is_a_cursor(site, db, erp, values):
    erp.execute("create table src (id integer primary key, at text)")
    define(site, erp.connection, cursor="at")
    for id, value in enumerate(values):
        erp.execute(f"insert into src values ({id}, '{value}')"), site.publish()
    assert len(ids(db)) == len(values)


def test_a_null_cursor_stops_the_table_unless_the_query_gives_it_again(site, db, erp):
    erp.execute("create table src (id int, at int)", "insert into src values (1, 1), (2, null)")
    sql = "select * from src where :cursor is null or at > :cursor"
    define(site, erp.connection, {"sql": sql}, cursor="at")
    with stops("NULL in 1 row, which its source would never give again"):
        site.publish()
    define(site, erp.connection, {"sql": f"{sql} or at is null"}, cursor="at"), site.publish()
    assert ids(db) == [1, 2]


@pytest.mark.parametrize("source", SOURCES)
def test_a_reject_that_was_approved_past_is_read_until_it_loads(site, db, erp, source):
    erp.execute("create table src (id integer, n text)", "insert into src values (1, '1')")
    more = {"b": model(f"select id from t where {NEW}")}
    define(site, erp.connection, source, more, columns={"id": "integer", "n": "integer"})
    site.publish(), site.publish("b"), erp.execute("insert into src values (2, 'x'), (3, '3')")
    for _ in range(2):
        assert site.publish().failed == ["rejects"]
        approve(site), site.publish("b")
    erp.execute("update src set n = '2'"), site.publish(), site.publish("b")
    assert ids(db) == ids(db, "b") == [1, 2, 3]


@everywhere
def test_a_copy_that_mirrors_keys_fetches_just_those_that_it_lacks(site, db, erp):
    erp.execute("create table src (id integer, tag text, at integer, primary key (id, tag))")
    erp.execute(*(f"insert into src values ({id}, 'a', {id})" for id in (5, 6, 7)))
    keys = {"key": ["id", "tag"], "cursor": "at", "deletes": {"missing": True}}
    define(site, erp.connection, **keys), site.publish()
    erp.execute(
        "insert into src values (1, 'it''s', 1), (8, 'a', 8)", "delete from src where id = 5"
    )
    assert site.publish().load.extracted == 3 and ids(db) == [1, 6, 7, 8]


def test_the_marks_stay_few_while_a_transaction_stays_open():
    marks = []
    for number in range(1, 200):
        value, marks = marks_to_keep([*marks, (number, number)], pending_since=3.5)
    assert value == 3 and len(marks) <= 20 and marks[-1] == (199, 199)
