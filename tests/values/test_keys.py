"""Keys that one side takes as equal and the other does not."""

import pytest

from etl_assets.errors import EtlError
from tests.copies.scenes import between, define_orders

LOOSE = {
    "sqlite": ([], "text collate nocase"),
    "mariadb": ([], "varchar(20) collate utf8mb4_general_ci"),
    "mysql": ([], "varchar(20) collate utf8mb4_0900_ai_ci"),
    "postgres": (["create extension citext"], "citext"),
    "duckdb": ([], "varchar collate nocase"),
}
NONDETERMINISTIC = (
    "create collation loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
)
MODES = [
    {"mode": "merge", "cursor": "version"},
    {"mode": "history"},
    {"mode": "append", "cursor": "version"},
]


def create_stock(db, engine, name="orders"):
    setup, type = LOOSE[engine.removeprefix("generic-")]
    db.execute(
        *setup,
        f"create table {name} (sku {type} primary key, version integer)",
        f"insert into {name} values ('mug-7', 1), ('cafe', 1)",
    )


@between(
    "sqlite>sqlite", "postgres>sqlite", "mariadb>postgres", "generic-mysql>sqlite", "duckdb>duckdb"
)
def test_a_key_that_its_source_spells_anew_stops_the_table(site, db, erp, origin):
    create_stock(erp, origin)
    for number, keys in enumerate(MODES if origin == "sqlite" else MODES[:1]):
        define_orders(site, erp, **keys)
        assert site.publish().publication
        erp.execute(f"insert into orders values ('new-{number}', 2)")
        assert site.publish().publication
        erp.execute("update orders set sku = 'MUG-7', version = 3 where sku = 'mug-7'")
        with pytest.raises(EtlError, match=r'"MUG-7" and "mug-7" of sku are one key by its source'):
            site.publish()
        erp.execute("update orders set sku = 'mug-7', version = 1 where sku = 'mug-7'")
        db.execute("drop table t")


@between("mariadb>sqlite")
@pytest.mark.parametrize("spelling", ["CAFÉ", "cafe "])
def test_a_query_has_its_columns_rule_and_a_full_list_replaces_the_key(site, db, erp, spelling):
    create_stock(erp, "mariadb")
    source = {"sql": "select * from orders", "connection": "erp"}
    table = {"source": source, "mode": "merge", "key": "sku"}
    site.define({"erp": erp.connection}, tables={"t": table})
    site.publish()
    erp.execute(f"update orders set sku = '{spelling}' where sku = 'cafe'")
    with pytest.raises(EtlError, match="missing: true"):
        site.publish()
    site.define({"erp": erp.connection}, tables={"t": table | {"deletes": {"missing": True}}})
    site.publish()
    assert db.column("select sku from t order by 1") == [spelling, "mug-7"]


@between("sqlite>sqlite", "postgres>sqlite", "postgres>duckdb")
def test_keys_that_the_source_tells_apart_are_two_rows(site, db, erp, origin):
    create_stock(erp, origin)
    define_orders(site, erp, mode="merge")
    site.publish()
    erp.execute("insert into orders values ('café', 2), ('cafe ', 2)")
    site.publish()
    assert db.value("select count(*) from t") == 4


def load_file(site, rows, type="varchar(20)", **keys):
    site.write("t.csv", f"sku,version\n{rows}\n")
    columns = {"sku": type, "version": "integer"}
    site.define(
        tables={"t": {"source": {"csv": "t.csv"}, "columns": columns, "key": "sku", **keys}}
    )
    return site.publish()


@pytest.mark.on("sqlite", "postgres", "mariadb", "mysql", "generic-mariadb", "duckdb")
def test_no_row_takes_the_place_of_one_that_only_the_tables_collation_equates(site, db, engine):
    create_stock(db, engine, "t")
    for keys in ({"mode": "merge"}, MODES[2], {"mode": "merge", "deletes": {"missing": True}}):
        with pytest.raises(EtlError, match="one key by the table's collation"):
            load_file(site, "MUG-7,1", **keys)
    load_file(site, "mug-7,2\ncup,2", mode="merge")
    assert db.rows("select * from t order by 1") == [("cafe", 1), ("cup", 2), ("mug-7", 2)]


@pytest.mark.on("postgres")
def test_a_kept_column_does_not_pass_to_another_key_under_a_nondeterministic_collation(site, db):
    db.execute(
        NONDETERMINISTIC,
        "create table t (sku varchar(20) collate loose primary key, version integer, note text)",
        "insert into t values ('cafe', 1, 'theirs')",
    )
    with pytest.raises(EtlError, match="one key by the table's collation"):
        load_file(site, "Café,2", keep=["note"])


@pytest.mark.on("generic-mariadb")
@pytest.mark.parametrize("mode", ["merge", "history"])
def test_the_default_collation_does_not_fold_two_keys_of_one_load(site, mode):
    with pytest.raises(EtlError, match="one key by the table's collation"):
        load_file(site, "x7Qa,1\nX7qA,2", mode=mode, latest="version")


@pytest.mark.on("sqlite", "postgres", "mariadb", "generic-postgres", "duckdb")
def test_an_unsized_decimal_is_one_key_whatever_its_zeros(site, db, engine):
    load_file(site, "1.0,1\n10,1", "decimal", mode="merge")
    if engine in ("sqlite", "postgres"):
        load_file(site, "1.00,2", "decimal", mode="merge")
        assert db.column("select version from t order by sku") == [2, 1]
    else:
        with pytest.raises(EtlError, match=r'"1.00" and "1.0" of sku are one key'):
            load_file(site, "1.00,2", "decimal", mode="merge")
