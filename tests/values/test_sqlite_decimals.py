"""Decimals on SQLite, which has no such type."""

from decimal import Decimal

import pytest

from etl_assets.errors import EtlError
from etl_assets.operations.rollback import rollback

LONG = "12345678901234567890.25"
SIZES = ["decimal(12,2)", "decimal(24,2)", "decimal"]
AMOUNTS = "id,amount\n1,0.10\n2,0.20\n3,10.00\n4,95.00\n5,1200.00\n"


def define(site, type, sql="select 1 as one", model=None, project=None, **keys):
    sales = {"source": {"csv": "s.csv"}, "columns": {"id": "integer", "amount": type}, "key": "id"}
    tables = {"sales": sales | keys, "t": {"source": {"sql": sql}, **(model or {})}}
    project = dict(project or {})
    site.define(tables=tables | project.pop("tables", {}), **project)


def load(site, text):
    site.write("s.csv", text)
    assert site.publish("sales").publication


def answer(site, type, sql):
    define(site, type, sql, {"reads": ["sales"]})
    assert site.publish().publication
    return site.db.rows("select * from t")


def as_released(site, type):
    """Give every table of amounts, and the ledger, the type in which release 0.1 kept them."""
    new = site.db.value("select type from pragma_table_info('sales') where name = 'amount'")
    old = new.replace("_REAL", "" if type == "decimal(12,2)" else "_TEXT")
    value = (
        "amount" if type == "decimal(12,2)" else "iif(amount is null, null, printf('%.2f', amount))"
    )
    tables = "select name, sql from sqlite_master where type = 'table' and sql like '%\"amount\"%'"
    for name, sql in site.db.rows(tables):
        columns = ", ".join(site.db.column(f"select name from pragma_table_info('{name}')"))
        site.db.execute(
            f"create table kept as select * from {name}",
            f"drop table {name}",
            sql.replace(new, old),
            f"insert into {name} select {columns.replace('amount', value)} from kept",
            "drop table kept",
        )
    site.db.execute(f"update _etl_publications set owned = replace(owned, '{new}', '{old}')")
    assert site.db.value("select typeof(amount) from sales where id = 3") in ("integer", "text")


ANSWERS = {
    "select max(n) from (select amount / sum(amount) over () n from sales where id < 3)": 2 / 3,
    "select amount / 4 from sales where id = 3": 2.5,
    "select 25 / coalesce(amount, 0) from sales where id = 3": 2.5,
    "select count(*) from sales where amount > 50": 2,
    "select count(*) from sales where amount = '10'": 1,
    "select max(amount) - min(amount) from sales": 1199.9,
    "select id from (select * from sales order by 2 desc limit 1)": 5,
    "select sum(amount) from sales where id < 3": 0.3,
    "select sum(amount) filter (where id < 3) from sales having sum(amount) = 1305.3": 0.3,
    "select max(n) from (select sum(amount) over (order by id rows between 1 preceding and "
    "current row) as n from sales where id < 3)": 0.3,
    "with s(a) as (select amount * 3 from sales) select count(*) from s where a - 0.1 = 0.2": 1,
    "select a.id from sales a join sales b on a.amount + 0.2 = b.amount * 3": 1,
    "select floor((amount + 0.2) / 0.1) from sales where id = 1": 3,
    "select floor(nullif(amount, 0.1)) from sales where id = 1": None,
    "select mod(amount + 0.2, 0.1) from sales where id = 1": 0,
    "select avg(amount) from sales where id < 3": 0.15,
    "select total(amount) from sales where id < 3": 0.3,
    "select total(amount / 2) from sales where id < 0": 0,
    "select sum(distinct(amount) / 1) filter (where id < 3) from sales": 0.3,
    "select max(n) from (select sum(amount / 1) over (order by id rows 1 preceding) n from sales "
    "where id < 3)": 0.3,
    "select sum(cast(amount * 0.25 as decimal(10,2))) from sales where id < 3": 0.08,
    "with recursive r(x) as (select amount from sales where id = 1 union all "
    "select x + 0.1 from r where x < 0.8) select count(*) from r": 8,
    "with recursive r(n, x) as (select 0, 0 union all select id, x * 3 - amount from r "
    "join sales on id = n + 1 where id < 3) select min(x) from r": -0.5,
    "select amount % 0.15 from sales where id = 2": 0.05,
    "select sum(x) from (select amount x from sales where id = 1 union all select 1 / 8.0)": 0.225,
}


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize("type", SIZES)
def test_sql_takes_a_decimal_for_a_number(site, type, is_released):
    define(site, type)
    load(site, AMOUNTS)
    if is_released:
        as_released(site, type)
    columns = ", ".join(f"({sql}) as a{number}" for number, sql in enumerate(ANSWERS))
    assert dict(zip(ANSWERS, answer(site, type, f"select {columns}")[0], strict=True)) == ANSWERS


@pytest.mark.parametrize("type", SIZES)
def test_any_reader_of_the_file_takes_a_decimal_for_a_number(site, db, type):
    define(site, type)
    load(site, AMOUNTS)
    assert db.rows("select max(amount), min(amount / 4) from sales where amount > 5") == [
        (1200, 2.5)
    ]


@pytest.mark.parametrize("is_released", [False, True])
def test_checks_tasks_exports_and_views_are_exact(site, db, is_released):
    small = "select sum(amount) as total from sales where amount < 9"
    checks = {
        "sums": {
            "bad_rows": "select count(*) from sales where amount * 3 = 0.3 having count(*) <> 1"
        }
    }
    project = {
        "tables": {"v": {"source": {"sql": small}, "view": True}},
        "tasks": {
            "out": {"export": {"sql": small, "to": "out.csv"}},
            "mend": {"sql": ["update sales set amount = amount + 0.2 where amount < 0.15"]},
        },
    }
    define(site, SIZES[1], "select total from v", {"checks": checks}, project)
    load(site, AMOUNTS)
    if is_released:
        as_released(site, SIZES[1])
    assert site.publish("v").publication and site.publish().publication
    assert db.rows("select * from t") == [(0.3,)]
    site.perform("out"), site.perform("mend")
    assert (site.folder / "out.csv").read_text().split() == ["total", "0.3"]
    assert float(db.value("select amount from sales where id = 1")) == 0.3


def test_a_sum_that_a_model_stores_is_still_a_decimal(site, db):
    parts = {"parts": {"source": {"sql": "select sum(amount) as a from sales group by id"}}}
    define(site, SIZES[0], "select sum(a) from parts where a < 1", project={"tables": parts})
    load(site, AMOUNTS)
    assert site.publish("parts").publication and site.publish().publication
    assert db.rows('select "sum(a)" from t') == [(0.3,)]


@pytest.mark.parametrize("type,mode", [*((type, "merge") for type in SIZES), (SIZES[1], "history")])
def test_a_released_table_is_stored_anew_by_its_next_load_and_can_be_undone(site, db, type, mode):
    define(site, type, mode=mode, deletes={"when": "amount > 5000"})
    load(site, AMOUNTS)
    load(site, "id,amount\n6,7.00\n")
    as_released(site, type)
    run = site.run()
    rollback(run, run.project.tables["sales"])
    assert db.value("select count(*) from sales") == 5
    load(site, AMOUNTS + "7,60.00\n8,10000.00\n")
    halves = "select amount / 8 from sales where amount > 50 order by amount"
    assert db.column(halves) == [7.5, 11.875, 150]
    assert db.value("select count(*) from sales") == 6
    rollback(site.run(), run.project.tables["sales"])
    assert db.column(halves) == [11.875, 150]


@pytest.mark.parametrize("type", SIZES[1:])
def test_a_long_value_keeps_its_digits_among_short_ones_in_any_order(site, db, type):
    define(site, type, mode="merge", latest="amount")
    load(site, "id,amount\n1,9.50\n")
    load(site, f"id,amount\n2,{LONG}\n")
    load(site, "id,amount\n1,10.00\n2,99.00\n3,0.10\n")
    amounts = db.column("select amount from sales order by id")
    assert list(map(Decimal, amounts)) == [10, Decimal(LONG), Decimal("0.1")]
    assert answer(site, type, "select * from sales where id = 2") == [(2, LONG)]


def test_long_integers_survive_the_widening_of_their_column(site, db):
    define(site, "bigint", mode="merge")
    load(site, f"id,amount\n1,{2**63 - 1}\n")
    define(site, "decimal(24,2)", mode="merge")
    load(site, "id,amount\n2,1.50\n")
    assert db.column("select amount from sales order by id") == [f"{2**63 - 1}.00", "1.50"]


def test_sql_that_would_be_wrong_about_a_long_value_stops(site, db):
    define(site, SIZES[1])
    load(site, f"{AMOUNTS}6,{LONG}\n")
    db.execute("create view large as select id from sales where amount > 50")
    for sql in (
        "select id from sales where amount > 50",
        "select max(a) from (select amount as a from sales)",
        "select * from sales order by 2",
        "select amount + 1 from sales",
        "select id from sales where amount = 10",
        "select * from large",
    ):
        with pytest.raises(EtlError, match=r"sales.amount holds .* cast\(amount as real\)"):
            answer(site, SIZES[1], sql)
    for sql, count in {
        "select count(*) from sales where cast(amount as real) > 50": 3,
        "select count(distinct a.amount) from sales a join sales b on a.amount = b.amount": 6,
        "select count(*) from sales join sales b using (amount) where amount is not null": 6,
    }.items():
        assert answer(site, SIZES[1], sql) == [(count,)]


def test_a_result_of_more_than_15_digits_stops_unless_it_is_rounded(site):
    define(site, "decimal(15,2)")
    load(site, "id,amount\n1,9999999999999.99\n2,9999999999999.02\n")
    with pytest.raises(EtlError, match=r"sum\(amount\) has more than 15 digits"):
        answer(site, "decimal(15,2)", "select sum(amount) from sales")
    assert answer(site, "decimal(15,2)", "select round(sum(amount)) from sales") == [(2e13 - 1,)]


def test_quotients_are_not_added_over_a_window_that_may_be_empty(site):
    define(site, SIZES[0])
    load(site, "id,amount\n1,0.10\n2,0.20\n")
    before = "over (order by id rows between 1 preceding and 1 preceding) from sales"
    with pytest.raises(EtlError, match=r"round\(…, PLACES\)"):
        answer(site, SIZES[0], f"select sum(amount / 2) {before}")
    assert answer(site, SIZES[0], f"select avg(round(amount / 2, 2)) {before}")[1] == (0.05,)


def test_a_decimal_in_someone_elses_table_divides_as_one(site, db):
    db.execute("create table theirs (amount decimal(9,2))", "insert into theirs values (10.00)")
    assert answer(site, SIZES[0], "select amount / 4, 10 / 4 from theirs") == [(2.5, 2)]


def test_long_integers_in_someone_elses_numeric_column_stay_whole(site, db):
    db.execute("create table theirs (n numeric)", f"insert into theirs values ({10**18 + 1})")
    sql = "select n + 1, n % 10, sum(n) from theirs"
    assert answer(site, SIZES[0], sql) == [(10**18 + 2, 1, 10**18 + 1)]


def test_a_long_cursor_finds_the_later_rows(site, db):
    copy = {"source": {"table": "sales"}, "mode": "append", "cursor": "amount"}
    define(site, SIZES[1], project={"tables": {"t": copy}})
    for rows in (f"1,9{LONG}\n", f"1,9{LONG}\n2,10{LONG}\n3,99.00\n"):
        load(site, f"id,amount\n{rows}")
        assert site.publish().publication
    assert db.column("select id from t order by id") == [1, 2]


def test_places_that_no_value_uses_take_none_of_the_15_digits(site):
    define(site, "decimal(38,18)")
    load(site, AMOUNTS)
    assert answer(site, "decimal(38,18)", "select sum(amount * amount) from sales") == [
        (1449125.05,)
    ]


def test_a_union_with_floats_is_no_decimal(site, db):
    mixed = "select amount from sales where id = 1 union all select 1 / 8.0"
    project = {"tables": {"mixed": {"source": {"sql": mixed}}}}
    define(site, SIZES[0], "select sum(amount) from mixed", project=project)
    load(site, AMOUNTS)
    assert site.publish("mixed").publication and site.publish().publication
    assert db.value("select * from t") == 0.225


def test_someone_elses_text_column_gets_all_places(site, db):
    db.execute("create table sales (id integer primary key, amount text)")
    define(site, SIZES[1])
    load(site, AMOUNTS)
    assert db.column("select amount from sales where id in (1, 3)") == ["0.10", "10.00"]
