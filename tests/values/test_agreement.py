"""A query gives the same answer on a source and on its copy, and through us as in a client.

Engines differ by nature in how they divide integers, how many places a quotient has, and in which
order their collations put text. So the queries divide only decimals, quotients are compared to
four places, and the source's text has a binary collation.
"""

import datetime as dt
import json
import random
from decimal import Decimal

import pytest

from etl_assets.errors import EtlError
from tests.copies.scenes import between
from tests.site import THOROUGH, everywhere

SEEDS = range(5 if THOROUGH else 1)
TEXTS = ["a", "A", "ab", "B", "é", "10", "9", "a b"]
NUMBERS = ("whole", "money", "wide", "unsized")


def amount(chance, places):
    units = chance.choice([chance.randint(-30, 30), chance.randint(0, 12) * 10**places, 10**8 + 1])
    return Decimal(units).scaleb(-places)


def moment(chance):
    return dt.datetime(2026, 3, 1) + chance.randint(-5, 5) * dt.timedelta(hours=9, milliseconds=250)


COLUMNS = {
    "whole": ("bigint", lambda chance: chance.randint(-5, 12)),
    "money": ("decimal(12,2)", lambda chance: amount(chance, 2)),
    "wide": ("decimal(30,4)", lambda chance: amount(chance, 4)),
    "unsized": ("decimal", lambda chance: amount(chance, chance.randint(0, 3))),
    "ratio": ("double precision", lambda chance: chance.randint(-9, 9) / 8),
    "word": ("varchar(8)", lambda chance: f"'{chance.choice(TEXTS)}'"),
    "code": ("char(8)", lambda chance: f"'{chance.choice(TEXTS)}'"),
    "flag": ("boolean", lambda chance: chance.choice(["true", "false"])),
    "born": ("date", lambda chance: f"'{moment(chance).date()}'"),
    "seen": ("timestamp", lambda chance: f"'{moment(chance)}'"),
    "clock": ("time", lambda chance: f"'{moment(chance).time()}'"),
}
IN_MYSQL = {"timestamp": "datetime(6)", "time": "time(6)", "decimal": "decimal(50,3)"}


def create_rows(db, seed):
    chance, columns = random.Random(seed), []
    for name, (type, _) in COLUMNS.items():
        if db.kind in ("mysql", "mariadb"):
            type = IN_MYSQL.get(type, type) + " collate utf8mb4_bin" * ("char" in type)
        elif db.kind == "postgresql":
            type += ' collate "C"' * ("char" in type)
        columns.append(f"{name} {type}")
    rows = [
        [id, *("null" if chance.random() < 0.1 else value(chance) for _, value in COLUMNS.values())]
        for id in range(40)
    ]
    db.execute(
        f"create table facts (id integer primary key, {', '.join(columns)})",
        f"insert into facts values {', '.join('(' + ', '.join(map(str, r)) + ')' for r in rows)}",
    )


def questions(sorts_text):
    """Each gives one number."""
    for name in COLUMNS:
        yield f"select count(distinct {name}) from facts"
        yield f"select sum(a.id * b.id) from facts a join facts b on a.{name} = b.{name}"
        if sorts_text or name not in ("word", "code"):
            yield f"select sum(a.id * b.id) from facts a join facts b on a.{name} < b.{name}"
            ranked = f"select id, rank() over (order by {name}) as n from facts"
            yield f"select sum(id * n) from ({ranked} where {name} is not null) r"
    yield "select sum(a.id * b.id) from facts a join facts b on a.code = b.word"
    for name in NUMBERS:
        yield f"select max({name}) - min({name}) from facts"
        yield f"select sum({name}) from facts where {name} < 5"
        yield f"select sum({name} * 3 - money) from facts"
        yield f"select sum(a.id) from facts a join facts b on a.{name} + 0.1 = b.money - 0.2"
        if name != "whole":
            yield f"select sum({name} / 4) from facts where {name} between 1 and 12"


def as_number(value, question):
    number = None if value is None else Decimal(str(value))
    return round(number, 4) if number and "/" in question else number


def answers_through_us(site, asked, connections=None, tables=None):
    columns = ", ".join(f"({question}) as a{number}" for number, question in enumerate(asked))
    model = {"source": {"sql": f"select {columns}"}}
    site.define(connections, tables={**(tables or {}), "t": model})
    for name in (*(tables or ()), "t"):
        assert site.publish(name).publication
    return dict(zip(asked, map(as_number, site.db.rows("select * from t")[0], asked), strict=True))


PAIRS = [f"{a}>{b}" for a in ("postgres", "mariadb") for b in ("sqlite", "postgres", "mariadb")]
PAIRS += ["sqlite>sqlite", "sqlite>postgres", "sqlite>mysql", "mysql>sqlite", "postgres>mysql"]
PAIRS += ["generic-postgres>sqlite", "duckdb>postgres", "postgres>duckdb", "duckdb>duckdb"]


@between(*PAIRS)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_query_has_one_answer_on_a_table_and_on_its_copy(site, erp, origin, engine, seed):
    create_rows(erp, seed)
    asked = list(questions(sorts_text=engine != "postgres"))
    if origin == "sqlite":  # Its own client adds floats, and divides whole amounts as integers.
        asked = [question for question in asked if not set("+-/") & set(question)]
        asked = [question for question in asked if not question.endswith("< 5")]
    copy = {"facts": {"source": {"table": "facts", "connection": "erp"}}}
    expected = {question: as_number(erp.value(question), question) for question in asked}
    assert answers_through_us(site, asked, {"erp": erp.connection}, copy) == expected


def formula(chance, depth):
    """Give SQL over `money` and `whole` whose value ends within 15 digits, on any engine."""
    if not depth:
        return "money"
    inner, constant = formula(chance, depth - 1), chance.choice(["0.1", "0.05", "0.2", "4"])
    return chance.choice(
        [
            f"({inner} {chance.choice('+-*/%')} {constant})",
            f"({inner} / {constant} {chance.choice('+-*')} {chance.choice(['money', 'whole'])})",
            f"({inner} * whole / nullif(whole, 0))",
            f"floor({inner} / {constant})",
            f"round({inner} * 0.5, 2)",
            f"cast({inner} * 0.19 as decimal(10,2))",
        ]
    )


@between("postgres>sqlite")
@pytest.mark.parametrize("seed", SEEDS)
def test_sqlite_computes_with_decimals_to_the_last_digit_as_postgresql_does(site, erp, seed):
    create_rows(erp, seed)
    chance, asked = random.Random(seed), []
    for _ in range(25):
        value = formula(chance, chance.randint(1, 3))
        rows = f"(select id, {value} as x from facts where money < 100) f"
        walk = f"select id, y * 0.5 + coalesce(x, 0) from r join {rows} on id = n + 1 and id < 4"
        start = "select 0, cast(0 as decimal)"
        asked += [
            f"select sum(x) from {rows}",
            f"select sum(id) from {rows} where x = round(x, 1)",
            f"select avg(x) from (select x from {rows} where x is not null order by id limit 8) e",
            f"with recursive r(n, y) as ({start} union all {walk}) select sum(y) from r",
        ]
    copy = {"facts": {"source": {"table": "facts", "connection": "erp"}}}
    answers_through_us(site, asked, {"erp": erp.connection}, copy)
    found = dict(zip(asked, site.db.rows("select * from t")[0], strict=True))
    assert found == {question: float(erp.value(question)) for question in asked}


def expressions(chance):
    words = [f"'{text}'" for text in [*TEXTS, "a ", "E"]] + ["word", "code", "upper(word)"]
    numbers = ["whole", "id", "ratio", "3", "length(word)", "abs(whole)"]
    for _ in range(30):
        a, b, c = (chance.choice(words) for _ in range(3))
        x, y = (chance.choice(numbers) for _ in range(2))
        condition = chance.choice(
            [
                f"{a} {chance.choice(['=', '<', '<>', 'like'])} {b}",
                f"{a} in ({b}, {c})",
                f"case when {x} > {y} then {a} else {b} end = {c}",
                f"{x} / 2 >= {y} % 3" if y != "ratio" else f"{x} + {y} > 4",
                "seen > born",
            ]
        )
        yield f"select coalesce(sum(id), 0) from facts where {condition}"


@everywhere
@pytest.mark.parametrize("seed", SEEDS)
def test_users_sql_gives_the_rows_that_the_databases_own_client_gets(site, db, seed):
    create_rows(db, seed)
    asked = list(dict.fromkeys(expressions(random.Random(seed))))
    expected = {question: as_number(db.value(question), question) for question in asked}
    assert answers_through_us(site, asked) == expected
    rows = " union all ".join(f"select ({question}) as n" for question in asked)
    site.define(tasks={"out": {"export": {"sql": rows, "to": "out.csv"}}})
    site.perform("out")
    exported = (site.folder / "out.csv").read_text().split()[1:]
    assert list(map(json.loads, exported)) == list(expected.values())


@pytest.mark.on("generic-postgres", "generic-mariadb")
def test_the_generic_engine_stops_sql_that_would_sort_an_unsized_decimal_as_text(site, db):
    site.write("sums.csv", "n\n9\n10\n")
    sums = {"source": {"csv": "sums.csv"}, "columns": {"n": "decimal"}}
    cast = "select max(cast(n as decimal(9,2))) from sums"
    assert answers_through_us(site, [cast], tables={"sums": sums}) == {cast: 10}
    with pytest.raises(EtlError, match=r"sums\.n is a decimal with no size"):
        answers_through_us(site, ["select max(n) from sums"], tables={"sums": sums})
    checks = {"most": {"value": "select max(n) from @staged", "equals": 9}}
    site.define(tables={"sums": sums | {"checks": checks}})
    assert site.publish("sums").failed == ["most"]


@pytest.mark.on("sqlite", "generic-postgres", "generic-mariadb", "mariadb", "duckdb")
@pytest.mark.parametrize("keys", [{}, {"types": {"id": "integer"}}, {"view": True}])
def test_a_model_passes_on_the_guard_against_sorting_as_text(site, db, keys):
    site.write("raw.csv", "id,n,span\n1,9,P9D\n2,10,P10D\n")
    columns = {"id": "integer", "n": "decimal", "span": "interval"}
    tables = {
        "raw": {"source": {"csv": "raw.csv"}, "columns": columns},
        "passed": {
            "source": {"sql": "select id, n as m, coalesce(span, span) span from raw"},
            **keys,
        },
    }
    site.define(tables=tables)
    assert site.publish("raw").publication and site.publish("passed").publication
    kinds = {} if db.kind == "duckdb" else {"span": "an interval"}
    if db.engine.name != "sqlite":  # There it sorts as a number.
        kinds["m"] = "a decimal with no size"
    for column, kind in kinds.items():
        sql = f"select {column} from passed order by 1"
        site.define(tables=tables | {"t": {"source": {"sql": sql}}})
        with pytest.raises(EtlError, match=f"passed.{column} is {kind}"):
            site.publish()


@pytest.mark.on("sqlite", "mariadb", "mysql", "generic-postgres")
def test_sql_that_would_sort_an_interval_as_text_stops(site, db):
    site.write("spans.csv", "span\nP9D\nP10D\n")
    spans = {"spans": {"source": {"csv": "spans.csv"}, "columns": {"span": "interval"}}}
    equal = "select count(*) from spans where span = 'P9D'"
    assert answers_through_us(site, [equal], tables=spans) == {equal: 1}
    for question in ("select max(span) from spans", "select span from spans order by 1 limit 1"):
        with pytest.raises(EtlError, match=r"spans\.span is an interval"):
            answers_through_us(site, [question], tables=spans)


@everywhere
def test_the_greatest_unsized_decimal_wins_and_is_the_cursor(site, db):
    db.execute("create table log (id integer, n integer)", "insert into log values (1, 9), (1, 10)")
    source = {"sql": "select * from log where :cursor is null or n >= :cursor"}
    keys = {"types": {"n": "decimal"}, "mode": "merge", "key": "id", "cursor": "n"}
    site.define(tables={"t": {"source": source, **keys}})
    db.execute("insert into log values (2, 9)")
    site.publish()
    assert site.publish().load.extracted == 1
    assert float(db.value("select n from t where id = 1")) == 10
