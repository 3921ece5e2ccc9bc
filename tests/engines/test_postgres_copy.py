"""COPY through several connections, and from one server to another without decoding."""

from contextlib import contextmanager

import pytest

from etl_assets.engines.postgres import copy, reading
from etl_assets.errors import EtlError
from etl_assets.sources import limits
from tests.site import pair_table
from tests.swap.scenes import PAGES, define_pages

pytestmark = pytest.mark.on("postgres")

EVERY_TYPE = """
create domain positive as integer check (value > 0);
create table origin (
  id positive primary key, small smallint, big bigint, fixed char(4), short varchar(3),
  long varchar, words text, amount numeric(9,2), free numeric, float float8, flag boolean,
  day date, clock time, stamp timestamp, instant timestamptz, document json, tree jsonb,
  token uuid, bytes bytea, grid integer[], tags text[]);
insert into origin values
  (1, -1, 9007199254740993, 'a', '', 'é', e'\ufeff"\n', 'NaN', 1e-50, '-Infinity', true,
   'infinity', '24:00', '0044-03-15 BC', '2026-03-29 01:30+02', '{"a":  1}', '{"a": 1.10}',
   gen_random_uuid(), '\\x00ff', '[2:3][1:1]={{1},{NULL}}', '{"",","}');
insert into origin (id) select generate_series(2, 3000)
"""


def from_origin(**keys):
    return {"source": {"table": "origin"}, **keys}


@pytest.fixture
def relayed(monkeypatch):
    """The rows of each piece that passed undecoded."""
    real, pieces = reading.unread, []

    def unread(*query):
        for piece in real(*query):
            pieces.append(piece.rows)
            yield piece

    monkeypatch.setattr(reading, "unread", unread)
    monkeypatch.setattr(reading, "_RELAY_BYTES", 1)
    return pieces


def test_relayed_rows_equal_those_that_a_rule_has_seen(site, db, relayed):
    db.execute(EVERY_TYPE)
    site.define(tables={"t": from_origin(), "u": from_origin(checks={"c": {"not_null": "id"}})})
    assert site.publish().load.written == sum(relayed) == 3000 and len(relayed) > 1
    assert site.publish("u").load.written == sum(relayed)
    rows = "select x::text from {} x order by id"
    columns = (
        "select attname, atttypid, atttypmod, attnotnull from pg_attribute "
        "where attrelid = '{}'::regclass order by attnum"
    )
    unpadded = [(row.replace('"a   "', "a"),) for (row,) in db.rows(rows.format("origin"))]
    assert db.rows(rows.format("t")) == db.rows(rows.format("u")) == unpadded
    assert db.rows(columns.format("t")) == db.rows(columns.format("u"))


@pytest.mark.parametrize(
    ("type", "value"), [("real", "0.1"), ("inet", "::1"), ("interval", "1 day")]
)
def test_a_type_that_the_copy_spells_otherwise_is_read(site, db, relayed, type, value):
    db.execute(f"create table origin as select '{value}'::{type} as v")
    site.define(tables={"t": from_origin()})
    site.publish()
    assert db.value("select v::text from t") == value and not relayed


def test_a_relayed_row_is_held_to_the_limit(site, db, relayed, monkeypatch):
    monkeypatch.setattr(reading, "_RELAY_BYTES", 1 << 20)
    monkeypatch.setattr(reading, "_LARGE_BYTES", 5_000)
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 10_000)
    db.execute(
        "create table lengths as select id, nullif(id % 7, 0) * 1000 as n "
        "from generate_series(1, 40) id",
        "create view origin as select id, repeat('x', n) as v from lengths order by id",
    )
    site.define(tables={"t": from_origin()})
    assert site.publish().load.written == sum(relayed) == 40
    published = db.rows("select * from origin")

    db.execute("update lengths set n = 10001 where id = 23")
    with pytest.raises(EtlError, match=r"warehouse: row 23 has .* and the limit is"):
        site.publish()
    assert db.rows("select * from t order by id") == published


def test_a_null_in_a_declared_key_is_still_a_reject(site, db):
    db.execute("create table origin as values (1), (null)")
    site.define(tables={"t": from_origin(key="column1")})
    assert site.publish().failed == ["rejects"]


def test_an_error_in_the_midst_of_a_relay_names_the_source(site, db):
    db.execute("create view origin as select 1 / (50000 - n) as v from generate_series(1, 50000) n")
    site.define(tables={"t": from_origin()})
    with pytest.raises(EtlError, match=r"reading from warehouse.*division by zero"):
        site.publish()
    assert not db.work_tables()


@contextmanager
def reader_between_streams(db, monkeypatch):
    """Its snapshot is taken when one stream has committed, and the others have not begun."""
    real = copy.copy_in_streams

    def one_and_then_the_rest(session, name, pieces, streams):
        real(session, name, iter([next(pieces)]), 1)
        reader.exec_driver_sql("select 1")
        real(session, name, pieces, streams)

    monkeypatch.setattr(copy, "copy_in_streams", one_and_then_the_rest)
    with db.engine.connect().execution_options(isolation_level="REPEATABLE READ") as reader:
        yield lambda: reader.exec_driver_sql("select count(*) from t").scalar()


def test_several_streams_fill_a_table_that_is_then_renamed(site, db):
    define_pages(site)
    site.publish()
    done = site.publish()
    assert not done.load.streamed and done.publication.method == "rename"
    assert db.rows("select count(*), sum(id) from t") == [(1200, sum(range(1200)))]
    assert db.value("select reloptions from pg_class where relname = 't'") is None


def test_a_small_table_takes_one_stream_and_is_frozen(site):
    site.write("t.csv", "id,n\n1,1\n")
    site.define(tables={"t": pair_table(streams=4)})
    assert site.publish().load.streamed


@pytest.mark.parametrize("is_new", [True, False])
def test_a_snapshot_from_between_two_streams_sees_a_whole_table(site, db, monkeypatch, is_new):
    define_pages(site, lock_wait="1s")
    if not is_new:
        site.publish()
    with reader_between_streams(db, monkeypatch) as count:
        assert site.publish().publication.method == ("rename" if is_new else "in_place")
        assert count() == 1200


def test_a_source_that_fails_under_several_streams_leaves_nothing(site, db):
    define_pages(site, f"{PAGES}    raise ValueError('no more')\n")
    with pytest.raises(EtlError, match="no more"):
        site.publish()
    assert not db.work_tables()


def test_a_stream_that_is_lost_fails_the_load(site, db, monkeypatch):
    real = copy.copy_in

    def copy_in(session, name, pieces, *, freeze):
        if not session.value(
            "select count(*) from pg_locks where pid = pg_backend_pid() and locktype = 'advisory'"
        ):
            db.execute(f"select pg_terminate_backend({session.raw.info.backend_pid}, 5000)")
            next(pieces, None)
            session.execute("select 1")
        real(session, name, pieces, freeze=freeze)

    monkeypatch.setattr(copy, "copy_in", copy_in)
    define_pages(site)
    with pytest.raises(EtlError) as failure:
        site.publish()
    assert failure.value.transient and not db.work_tables()
