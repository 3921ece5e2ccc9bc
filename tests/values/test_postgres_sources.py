"""What a PostgreSQL source gives: text without padding, and only what its snapshot held."""

import json

import pytest
from sqlalchemy import make_url

from etl_assets.errors import EtlError
from tests.copies.scenes import between, define_copy, define_orders, from_each, kept


@between("postgres>postgres", "postgres>sqlite", "generic-postgres>sqlite", "postgres>duckdb")
def test_char_arrives_without_its_padding(site, db, erp, engine):
    erp.execute(
        "create domain code as char(6)",
        "create table orders (a char(6) primary key, b code, c varchar(6), d char(3)[])",
        """insert into orders values (' A1', 'B', 'C  ', '{x,NULL,"y z"}')""",
    )
    define_orders(site, erp, {"without": ["d"]})  # Between two servers, that is not decoded.
    site.publish()
    assert db.rows("select * from t") == [(" A1", "B", "C  ")]
    source = {"sql": "select a, b, c, d from orders", "connection": "erp"}
    site.define({"erp": erp.connection}, tables={"t": {"source": source}})
    site.publish()
    ((*texts, array),) = db.rows("select * from t")
    assert texts == [" A1", "B", "C  "]
    assert (json.loads(array) if engine == "sqlite" else array) == ["x", None, "y z"]


CHANGES = {
    "seen": [
        "truncate plain",
        "alter table plain add n float default random()",
        "alter table parts detach partition part",
        "create table fresh as select 1 as id; create or replace view seen as select * from fresh",
    ],
    "parts": [
        "alter table parts detach partition part",
        "alter table parts attach partition spare for values in (2)",
    ],
    "parent": ["alter table heir no inherit parent"],
}


def publish_after(site, erp, name, change):
    erp.execute(
        "create table first as select 1 as id",
        "create table plain as select 1 as id",
        "create table spare as select 2 as id",
        "create table parts (id integer) partition by list (id)",
        "create table part partition of parts for values in (1)",
        "create table parent (id integer)",
        "create table heir () inherits (parent)",
        "insert into parts values (1); insert into heir values (1)",
        "create view inner_view as select id from plain union all select id from parts",
        "create view seen as select * from inner_view",
    )
    define_copy(site, erp, include=["first", name])
    with kept(site) as snapshots:
        site.publish("raw_first", snapshots=snapshots)
        erp.execute(change)
        site.publish(f"raw_{name}", snapshots=snapshots)


@from_each("postgres")
@pytest.mark.parametrize("name,change", [(n, c) for n, each in CHANGES.items() for c in each])
def test_a_change_that_the_snapshot_cannot_show_stops_the_table(site, erp, name, change):
    with pytest.raises(EtlError, match="after the run's snapshot was taken"):
        publish_after(site, erp, name, change)


@from_each("postgres", "generic-postgres")
def test_a_new_partition_or_index_stops_nothing(site, db, erp):
    change = (
        "create table later partition of parts for values in (3); insert into parts values (3); "
        "create index on plain (id)"
    )
    publish_after(site, erp, "seen", change)
    assert db.column("select id from raw_seen") == [1, 1]


@pytest.mark.xdist_group("postgres18")
@from_each("postgres18", "generic-postgres18")
def test_a_not_null_that_is_not_valid_rejects_no_row(site, db, erp):
    erp.execute(
        "create table orders as select 1 as id, null::text as note",
        "alter table orders add constraint given not null note not valid",
    )
    define_orders(site, erp)
    assert site.publish().publication and db.rows("select * from t") == [(1, None)]


@from_each("postgres", "generic-postgres")
def test_a_table_whose_rows_are_hidden_is_copied_only_if_that_is_stated(site, db, erp, postgres):
    reader = f"reader_{erp.engine.url.database}"
    erp.execute(
        f"create role {reader} login password 'secret'",
        "create table orders as select generate_series(1, 3) as id",
        f"grant select on orders to {reader}",
        "alter table orders enable row level security",
        "create policy low on orders using (id < 3)",
    )
    url = make_url(erp.url).set(username=reader, password="secret")
    erp.connection["url"] = url.render_as_string(hide_password=False)
    define_orders(site, erp)
    with pytest.raises(EtlError, match='where: "true"'):
        site.publish()
    define_orders(site, erp, {"where": "true"})
    assert site.publish().load.written == 2
    erp.execute(f"create policy all_rows on orders for select to {reader} using (true)")
    define_orders(site, erp)
    assert site.publish().load.written == 3
