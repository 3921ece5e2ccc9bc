"""A source table's definition changes between loads."""

import pytest

from etl_assets.api.project import Project
from etl_assets.errors import EtlError
from etl_assets.operations.rollback import rollback
from tests.copies.scenes import between, create_orders, define_orders, warnings_of

MERGE = {"mode": "merge", "cursor": "version"}
LOSSES = {
    "drop column note": "column note is gone",
    "rename column note to text": "column note is gone; column text is new",
    "alter column note type varchar(2)": r"note was character varying\(5\), and is .*\(2\)",
    "alter column id type text": "column id was integer, and is text",
    "drop constraint orders_pkey, add primary key (note)": r"key was \(id\), and is \(note\)",
}


def rows(db, table):
    """Whatever the order of its columns."""
    with db.engine.connect() as connection:
        found = connection.exec_driver_sql(f"select * from {table}").mappings()
        return sorted(sorted(row.items()) for row in found)


@between("postgres>postgres", "sqlite>mariadb", "sqlite>sqlite", "duckdb>duckdb")
@pytest.mark.parametrize("mode", ["merge", "history"])
def test_a_new_column_is_filled_for_old_rows_also_after_a_rollback(site, erp, mode):
    create_orders(erp)
    define_orders(site, erp, mode=mode, cursor="version")
    site.publish()
    erp.execute(
        "delete from orders where id = 1",
        "alter table orders add column shop integer not null default 7",
    )
    for _ in range(2):
        told = warnings_of(site)
        assert "column shop is new" in told and "NULL in the older rows" not in told
        assert site.db.rows("select id, shop from t order by id") == [(1, None), (2, 7), (3, 7)]
        rollback(run := site.run(), run.project.tables["t"])
    site.publish()
    assert site.publish().load.extracted == 1


@between("postgres>postgres", "postgres>mariadb")
def test_a_wider_type_widens_without_reading_all_rows(site, erp):
    create_orders(erp)
    define_orders(site, erp, **MERGE, deletes={"missing": True})
    site.publish()
    erp.execute(
        "alter table orders alter column note type varchar(20), alter column id type bigint, "
        "alter column note drop not null",
        "insert into orders values (5000000000, 'a longer note', 4), (6, null, 4)",
    )
    told = []
    assert site.publish(warn=told.append).load.extracted == 3
    assert len(told) == 3 and "no longer not null" in told[-1]
    assert rows(site.db, "t") == rows(erp, "orders")


@between("postgres>postgres")
@pytest.mark.parametrize("change", LOSSES)
def test_a_loss_stops_an_incremental_table_until_alter_but_not_a_whole_one(site, erp, change):
    create_orders(erp)
    source = {"source": {"table": "orders", "connection": "erp"}}
    site.define({"erp": erp.connection}, tables={"t": source | MERGE, "whole": source})
    site.publish(), site.publish("whole")
    before = rows(site.db, "t")
    erp.execute(f"alter table orders {change}")
    with pytest.raises(EtlError, match=f"{LOSSES[change]}.*--alter t"):
        site.publish()
    assert rows(site.db, "t") == before
    assert "Schema drift" in warnings_of(site, alter=["t"])
    assert "Schema drift" in warnings_of(site, "whole")
    assert rows(site.db, "t") == rows(site.db, "whole") == rows(erp, "orders")
    assert warnings_of(site) == ""


def test_with_drift_stop_even_a_new_column_stops_a_whole_table(site, erp):
    create_orders(erp)
    define_orders(site, erp, drift="stop")
    site.publish()
    erp.execute("alter table orders add column shop integer")
    with pytest.raises(EtlError, match=r"column shop is new.*drift: stop"):
        site.publish()
    site.publish(alter=["t"])
    assert warnings_of(site) == ""
    assert rows(site.db, "t") == rows(erp, "orders")


@between("postgres>postgres")
@pytest.mark.parametrize("mode", ["merge", "history"])
def test_doctor_tells_drift_and_what_the_source_would_refuse(site, erp, mode):
    def finding():
        return Project.load(site.folder).doctor()[0]

    create_orders(erp)
    define_orders(site, erp, {"where": "nope"}, mode=mode)
    assert "nope" in finding().problems[0]
    define_orders(site, erp, mode=mode)
    site.publish()
    erp.execute("alter table orders add column shop integer")
    found = finding()
    assert (found.problems, found.differences) == ([], [])
    assert "column shop is new" in found.warnings[0]
    erp.execute("alter table orders drop column note")
    assert "column note is gone" in finding().problems[0]


@between("sqlite>mariadb", "sqlite>sqlite", "postgres>postgres", "duckdb>duckdb")
def test_doctor_knows_the_key_that_a_copy_takes_from_its_source(site, erp):
    create_orders(erp)
    define_orders(site, erp, **MERGE)
    site.publish()
    (found,) = Project.load(site.folder).doctor()
    assert (found.problems, found.differences, found.decision) == ([], [], "increment")
