"""A `table` source takes its definition from the catalog, and keeps a copy in step."""

import datetime as dt
from decimal import Decimal

import pytest
import sqlalchemy as sa

from etl_assets.errors import EtlError
from etl_assets.operations.rollback import rollback
from etl_assets.pipeline.finish import analyze
from etl_assets.pipeline.publish import swap
from etl_assets.project.order.plan import Plan
from etl_assets.project.types import Name
from tests.copies.scenes import between, create_orders, define_orders, from_each, warnings_of

PAIRS = between(
    "sqlite>sqlite",
    "postgres>postgres",
    "mariadb>postgres",
    "postgres>mariadb",
    "mysql>sqlite",
    "generic-mariadb>generic-postgres",
)
IN_STEP = {"mode": "merge", "cursor": "version", "deletes": {"missing": True}}


def notes(db, where="1 = 1"):
    return dict(db.rows(f"select id, note from t where {where}"))


@PAIRS
def test_an_empty_table_gets_the_types_and_the_key_of_its_source(site, erp):
    erp.execute(
        "create table orders (a bigint, b varchar(7), amount decimal(10,2) not null, day date, "
        "secret text, primary key (b, a))"
    )
    define_orders(site, erp, {"without": "secret"})
    assert site.publish().publication
    with site.run().connect(site.project.tables["t"]) as engine:
        copy = engine.catalog.describe(engine.catalog.resolve(Name.parse("t")))
    assert [(c.name, str(c.type), c.required) for c in copy.columns.values()] == [
        ("a", "bigint", True),
        ("b", "varchar(7)", True),
        ("amount", "decimal(10,2)", True),
        ("day", "date", False),
    ]
    assert copy.key == ("b", "a")
    erp.execute("insert into orders values (1, 'x', 1.25, '2026-01-02', 's')")
    site.publish()
    erp.execute("delete from orders")
    assert site.publish().failed == ["not_empty"]
    assert site.db.column("select amount from t") == [Decimal("1.25")]


@PAIRS
def test_a_merge_reads_only_changed_rows_and_still_learns_of_deletes(site, erp):
    create_orders(erp)
    define_orders(site, erp, **IN_STEP)
    site.publish()
    erp.execute(
        "delete from orders where id = 2",
        "insert into orders values (4, 'equal', 3), (5, 'null', null)",
        "update orders set note = 'new', version = null where id = 3",
    )
    done = site.publish()
    assert done.load.extracted == 3
    assert done.publication.counts == {"inserted": 2, "updated": 1, "deleted": 1}
    assert notes(site.db) == {1: "a", 3: "new", 4: "equal", 5: "null"}
    rollback(run := site.run(), run.project.tables["t"])
    assert notes(site.db) == {1: "a", 2: "b", 3: "c"}
    assert [name for name in site.db.work_tables() if "_prev_" not in name] == []


@pytest.mark.parametrize("mode", ["merge", "history"])
def test_a_delete_alone_is_published_but_an_emptied_source_stops(site, erp, mode):
    erp.execute(
        "create table orders (id integer primary key, note text, version timestamp)",
        "insert into orders values (1, 'a', '2026-01-01'), (2, 'b', '2026-01-02')",
    )
    define_orders(site, erp, **IN_STEP | {"mode": mode})
    site.publish()
    erp.execute("delete from orders where id = 2")
    assert site.publish().load.extracted == 0
    erp.execute("delete from orders")
    assert site.publish().failed == ["not_empty"]
    assert notes(site.db, "valid_to is null" if mode == "history" else "1 = 1") == {1: "a"}


def test_a_later_run_publishes_a_waiting_load_from_its_own_keys(site, erp):
    create_orders(erp)
    define_orders(site, erp, **IN_STEP)
    site.publish()
    erp.execute("delete from orders where id = 1")
    site.stage()
    (keys,) = [name for name in site.db.work_tables() if "_keys_" in name]
    erp.execute("drop table orders")
    site.db.execute(f"delete from {keys} where id = 2")
    run = site.run()
    with pytest.raises(EtlError, match="keys of its source are not staged"):
        swap(run, [run.project.tables["t"]])
    site.db.execute(f"insert into {keys} values (2, 1)")
    swap(run, [run.project.tables["t"]])
    assert notes(site.db) == {2: "b", 3: "c"}


def test_an_append_adds_each_row_once(site, erp):
    create_orders(erp)
    define_orders(site, erp, mode="append", cursor="version")
    site.publish()
    erp.execute("insert into orders values (4, 'd', 3), (5, 'e', null)")
    site.publish(), site.publish()
    assert site.db.column("select id from t order by id") == [1, 2, 3, 4, 5]


@between("postgres>sqlite", "mariadb>postgres", "postgres>mariadb", "postgres>duckdb")
def test_a_zoned_cursor_is_the_same_instant_in_any_project_zone(site, erp):
    type = "timestamptz" if erp.kind == "postgresql" else "timestamp null"
    erp.execute(
        f"create table orders (id integer primary key, at {type})",
        "insert into orders values (1, '2026-01-01 11:00'), (2, '2026-01-01 12:00')",
    )
    table = {"source": {"table": "orders", "connection": "erp"}, "mode": "merge", "cursor": "at"}
    site.define({"erp": erp.connection}, timezone="America/Denver", tables={"t": table})
    site.publish()
    erp.execute("insert into orders values (3, '2026-01-01 12:00')")
    assert site.publish().load.extracted == 2


def test_sqlites_timestamps_are_compared_as_instants_however_they_are_spelled(site, erp):
    erp.execute(
        "create table orders (id integer primary key, at timestamp)",
        "insert into orders values (1, '2026-01-01T09:00:00'), (2, '2026-01-02')",
    )
    define_orders(site, erp, mode="merge", cursor="at")
    site.publish()
    erp.execute("insert into orders values (3, '2026-01-02')")
    assert site.publish().load.extracted == 2


def test_where_and_period_choose_the_rows_and_a_new_where_rebuilds(site, erp):
    create_orders(erp)
    define_orders(site, erp, {"where": "note like 'c%' -- only those"}, **IN_STEP)
    site.publish()
    assert notes(site.db) == {3: "c"}
    define_orders(site, erp, {"where": "id = 1 or id = 2"}, **IN_STEP)
    assert site.publish().failed == ["rebuild"]
    site.publish(accept=["t.rebuild"])
    assert notes(site.db) == {1: "a", 2: "b"}
    erp.execute("create table d (day date)", "insert into d values ('2026-03-01'), ('2026-03-02')")
    site.db.execute("drop table t")
    define_orders(site, erp, {"table": "d"}, period={"column": "day", "every": "day"})
    site.publish()
    assert site.publish(date=dt.date(2026, 3, 9)).publication
    assert site.db.column("select day from t") == ["2026-03-01"]


def test_declared_columns_are_the_only_ones_and_may_rename_the_key(site, erp):
    create_orders(erp)
    columns = {"number": {"type": "text", "from": "id"}, "v": {"type": "bigint", "from": "version"}}
    define_orders(site, erp, columns=columns, **IN_STEP | {"cursor": "v"})
    site.publish()
    erp.execute("delete from orders where id = 1", "alter table orders drop column note")
    assert warnings_of(site) == ""
    assert site.db.rows("select * from t order by 1") == [("2", 2), ("3", 3)]


@pytest.mark.parametrize(
    ("source", "keys", "error"),
    [
        ({"table": "order"}, {}, 'erp has no table order.*Did you mean "orders"'),
        ({"without": "nose"}, {}, '`without` names "nose".*Did you mean "note"'),
        ({"without": "id"}, {"mode": "merge"}, "merge needs a key.*primary key is not read"),
        ({"where": "nope = 1"}, {}, "reading from erp.*nope"),
    ],
)
def test_what_the_source_lacks_is_named(site, erp, source, keys, error):
    create_orders(erp)
    define_orders(site, erp, source, **keys)
    with pytest.raises(EtlError, match=error):
        site.publish()
    assert site.db.work_tables() == []


def test_a_trial_reads_a_table_of_the_project_as_it_would_be_published(site, erp):
    create_orders(erp)
    first = {"source": {"table": "orders", "connection": "erp"}}
    site.define({"erp": erp.connection}, tables={"a": first, "t": {"source": {"table": "a"}}})
    run = site.run(trial=True)
    site.stage("a", run)
    assert site.stage("t", run).load.written == 3


@from_each("postgres", "generic-postgres", "mariadb")
def test_the_source_is_read_by_a_user_who_may_only_select_some_columns(site, erp):
    create_orders(erp)
    url = sa.make_url(erp.url)
    user = f"reader_{url.database}"
    erp.execute(f"create user {user}", f"grant select (id, note) on orders to {user}")
    erp.connection["url"] = str(url.set(username=user))
    # MariaDB hides the other column from this user.
    define_orders(site, erp, {"without": ["version"] if erp.kind == "postgresql" else []})
    site.publish()
    assert site.db.rows("select * from t where id = 1") == [(1, "a")]
    assert erp.tables() == ["orders"]


@from_each("postgres", "generic-postgres")
def test_a_condition_cannot_write_to_the_source(site, erp):
    create_orders(erp)
    erp.execute("create sequence s")
    define_orders(site, erp, {"where": "nextval('s') > 0"})
    with pytest.raises(EtlError, match="read-only transaction"):
        site.publish()


@from_each("postgres")
def test_comments_reach_the_assets_page(site, erp):
    from etl_assets.orchestration.definitions import metadata

    create_orders(erp)
    erp.execute("comment on column orders.note is 'Free text'", "comment on table orders is 'Sold'")
    define_orders(site, erp)
    site.publish()
    table = site.project.tables["t"]
    shown = metadata.of_table(Plan(site.project), table, analyze(site.run(), table))
    columns = {column.name: column.description for column in shown["dagster/column_schema"].columns}
    assert columns == {"id": None, "note": "Free text", "version": None}
    assert shown["source_comment"] == "Sold"
