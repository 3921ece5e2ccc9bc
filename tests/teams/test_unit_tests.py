"""`tests`: a table's SQL on given rows."""

import pytest

from etl_assets import Project
from etl_assets.errors import ProjectError
from tests.site import everywhere, pair_table, pairs_csv

ORDERS = {
    "source": {"csv": "orders.csv"},
    "columns": {
        "id": "integer not null",
        "country": "text",
        "amount": "decimal(12,2)",
        "paid": "boolean",
        "day": "date",
        "at": "timestamptz",
    },
    "key": "id",
}


def results(site, tables, **tests):
    tables = {n: {"source": {"sql": t}} if isinstance(t, str) else t for n, t in tables.items()}
    site.define(tables=tables, tests=tests, vars={"floor": 0})
    return Project.load(site.folder).test()


@everywhere
def test_rows_are_compared_in_any_order_by_their_values(site, db):
    tables = {
        "orders": ORDERS,
        "clean": {"source": {"sql": "select * from orders where amount <> :floor"}},
        "revenue": "select country, sum(amount) as amount, avg(amount) as mean, max(day) as day "
        "from clean c where paid and day <= :run_date group by country",
        "same": "select paid, day, orders.at, amount from orders",
    }
    rows = [
        {"country": country, "amount": amount, "paid": True, "day": "2026-03-01"}
        for country, amount in (("DE", 0.1), ("DE", 0.2), (None, 7), ("DE", 5))
    ]
    test = {"table": "revenue", "date": "2026-03-01", "vars": {"floor": 5}}
    right = [{"amount": 7, "mean": 7.0}, {"country": "DE", "amount": "0.30", "mean": 0.15}]
    row = {"paid": False, "day": "2026-03-01", "at": "2026-03-01T10:00+02:00"}
    found = results(
        site,
        tables,
        through=test | {"given": {"orders": rows}, "expect": right},
        direct=test | {"given": {"clean": rows[:1] * 2}, "expect": [{"amount": 0.2}] * 2},
        empty=test | {"expect": []},
        typed={"table": "same", "given": {"orders": [row]}, "expect": [row]},
    )
    assert [(each.passed, each.error) for each in found] == [
        (passed, None) for passed in (True, False, True, True)
    ]
    assert (len(found[1].missing), found[1].unexpected) == (1, [])
    assert db.tables() == []


@pytest.mark.on("sqlite", "postgres", "mariadb", "duckdb")
def test_a_table_outside_the_project_lends_its_columns_and_no_rows(site, db):
    db.execute("create table known (id integer, note text)", "insert into known values (9, 'x')")
    query = "select k.id, note, g.n * 2 as n, g.other from known k join guessed g on g.id = k.id"
    given = {"known": [{"id": 1}], "guessed": [{"id": 1, "n": 1.25}, {"id": 9}]}
    expect = [{"id": 1, "note": None, "n": 2.5, "other": None}]
    (found,) = results(site, {"u": query}, it={"table": "u", "given": given, "expect": expect})
    assert (found.error, found.passed, db.tables()) == (None, True, ["known"])


def test_published_tables_are_neither_read_nor_changed(site, db):
    tables = {"t": pair_table(), "u": "select count(*) as n from t"}
    site.write("t.csv", pairs_csv(3))
    results(site, tables)
    site.publish()
    db.execute("create table _etl_test_1 (left_by_a_crash integer)")
    (found,) = results(site, tables, it={"table": "u", "expect": [{"n": 3}]})
    assert (found.missing, found.unexpected) == ([{"n": 3}], [{"n": 0}])
    assert db.value("select count(*) from t") == 3
    assert not [name for name in db.tables() if "test" in name]


@pytest.mark.parametrize(
    ("test", "said"),
    [
        ({"given": {"tt": []}}, 'it does not read "tt". Did you mean "t"?'),
        ({"given": {"t": [{"idd": 1}]}}, 't has no column "idd". Did you mean "id"?'),
        ({"given": {"t": [{"id": "one"}]}}, '"one" is no integer, for t.id.'),
        ({"expect": [{"idd": 1}]}, 'it gives no column "idd". Did you mean "id"?'),
    ],
)
def test_a_test_that_cannot_run_fails_and_says_why(site, test, said):
    tables = {"t": pair_table(), "u": "select id from t"}
    (found,) = results(site, tables, it={"table": "u", "expect": []} | test)
    assert (found.passed, found.error) == (False, said)


def test_only_sql_can_be_tested(site):
    with pytest.raises(ProjectError, match="only a table whose SQL"):
        results(site, {"t": pair_table()}, it={"table": "t", "expect": []})
