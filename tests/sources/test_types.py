"""Unsized decimals, intervals and arrays, from each kind of source to checks and exports."""

import datetime as dt
import json
import random
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from etl_assets.engines import arrays, arrow
from etl_assets.errors import EtlError
from etl_assets.project.intervals import Interval
from etl_assets.project.types import ColumnType
from tests.site import everywhere
from tests.sources.every_type import places, read, tuples
from tests.sources.test_python import SOURCE, feed, types

LONG = "1234567890" * 5 + ".50"
COLUMNS = {"id": "integer", "n": "decimal", "span": "interval", "tags": "text[]"}
FILE = (
    f'id;n;span;tags\n1;{LONG};1 month 2 days;"[""a"", ""b,c"", null]"\n2;9;37:30:00;{{}}\n3;;;\n'
)
REJECTED = None


@pytest.fixture
def loaded(site):
    def load(checks=None, tables=None, **keys):
        site.write("t.csv", FILE)
        table = {"source": {"csv": "t.csv"}, "columns": COLUMNS, "checks": checks or {}}
        site.define(tables={"t": table, **(tables or {})}, **keys)
        return site.publish()

    return load


@everywhere
def test_they_are_native_where_the_database_has_them_and_exact_text_elsewhere(loaded, db, engine):
    assert loaded().publication
    first, second, third = db.rows("select n, span, tags from t order by id")
    assert third == (None, None, None)
    if engine == "postgres":
        assert (first[0], first[2], second[2]) == (Decimal(LONG), ["a", "b,c", None], [])
        assert db.column("select span::text from t order by id")[:2] == ["1 mon 2 days", "37:30:00"]
    elif engine == "duckdb":
        assert (first[0], first[2], second[2]) == (LONG, ["a", "b,c", None], [])
        spans = db.column("select span::text from t order by id")
        assert spans[:2] == ["1 month 2 days", "37:30:00"]
    else:
        assert [first, second] == [(LONG, "P1M2D", '["a", "b,c", null]'), ("9", "PT37H30M", "[]")]


@pytest.mark.on("sqlite", "postgres", "mariadb", "duckdb")
def test_they_keep_their_types_through_context_read_and_sql(site, loaded):
    feed(site, "frame, = context.read('t'); frame.to_pickle(context.folder / 'f'); return frame")
    copy = {"source": {"sql": "select * from t"}, "types": {"id": "integer"}}
    loaded(tables={"framed": {"source": SOURCE, "columns": COLUMNS, "reads": ["t"]}, "copy": copy})
    assert not site.publish("framed").failed + site.publish("copy").failed
    frame = pd.read_pickle(site.folder / "f").sort_values("id")
    assert list(frame["n"]) == [Decimal(LONG), 9, None]
    assert list(frame["tags"]) == [["a", "b,c", None], [], None]
    start = pd.Timestamp("2026-02-01")
    assert [str(start + span) for span in frame["span"][:2]] == [
        "2026-03-03 00:00:00",
        "2026-02-02 13:30:00",
    ]
    rows = "select n, span, tags from {} where id = 1"
    assert site.db.rows(rows.format("framed")) == site.db.rows(rows.format("t"))
    assert (
        types(read(site, {"sql": "select n, span, tags from copy"})[0]) == [*COLUMNS.values()][1:]
    )


@pytest.mark.on("sqlite", "postgres", "mariadb", "duckdb")
def test_exports_spell_them_alike_on_every_engine(site, loaded):
    sql = "select n, span, tags from t where id = 1"
    loaded(tasks={to: {"export": {"sql": sql, "to": f"out.{to}"}} for to in ("csv", "parquet")})
    site.perform("csv"), site.perform("parquet")
    line = (site.folder / "out.csv").read_text().splitlines()[1]
    assert line == f'{LONG},P1M2D,"[""a"", ""b,c"", null]"'
    assert tuples(pq.read_table(site.folder / "out.parquet")) == [
        (Decimal(LONG), "P1M2D", '["a", "b,c", null]')
    ]


@everywhere
def test_they_may_be_a_merges_key_and_its_cursor(site, db, engine):
    table = {"source": {"csv": "t.csv"}, "columns": COLUMNS, "mode": "merge", "key": "span"}
    site.define(tables={"t": table})
    for row in ("1;9;1 day;{a}", "2;10;P1D;{b}", "3;8;P2D;{}"):
        site.write("t.csv", f"id;n;span;tags\n{row}\n")
        assert site.publish().publication
    assert db.column("select id from t order by id") == [2, 3]
    if not engine.startswith("generic"):
        feed(site, "yield {'id': 4, 'n': context.cursor + 1, 'span': 'P3D', 'tags': []}")
        site.define(tables={"t": table | {"source": SOURCE, "cursor": "n", "forward_only": True}})
        site.publish()
        assert Decimal(db.value("select n from t where id = 4")) == 11


@pytest.mark.on("postgres")
def test_checks_see_them_in_a_table_that_is_built_inside_postgres(site):
    sql = "(values (1, 9.0, interval '1 mon', '{1}'::int[]), (2, 'NaN', '1 hour', '{}'))"
    checks = {
        "small": {"range": "n", "max": 10},
        "short": {"range": "span", "max": "1 day"},
        "listed": {"allowed": "ids", "values": [1]},
    }
    site.define(
        tables={
            "t": {"source": {"sql": f"select * from {sql} v(id, n, span, ids)"}, "checks": checks}
        }
    )
    verdicts = site.publish().verdicts
    assert [[row["id"] for row in verdicts[name].rows] for name in checks] == [[2], [1], []]
    assert "cannot be compared" in verdicts["listed"].finding and verdicts["listed"].blocks


def test_checks_compare_their_values_and_not_their_text(loaded):
    outcome = loaded(
        {
            "small": {"range": "n", "max": 10},
            "large": {"range": "n", "min": 10},
            "listed": {"allowed": "n", "values": ["9.00"]},
            "short": {"range": "span", "min": "1 day", "max": "P31D"},
            "usual": {"allowed": "span", "values": ["1 day 13:30"]},
        }
    )
    failing = {name: [row["id"] for row in outcome.verdicts[name].rows] for name in outcome.failed}
    assert failing == {"small": [1], "large": [2], "listed": [1], "short": [1], "usual": [1]}
    with pytest.raises(EtlError, match=r"text\[\] cannot be compared"):
        loaded({"tagged": {"allowed": "tags", "values": ["a"]}})


@pytest.mark.parametrize(
    ("type", "cases"),
    [
        ("decimal", {"+007.10": "7.10", "1e3": "1000", "-0.0": "0.0", "NaN": REJECTED}),
        ("decimal", {"1,234.5": "1234.5", "1e999999": REJECTED}),
        ("interval", {"-1 day, 23:00:00": "P-1DT23H", "-P1W": "P-7D", "1.5 hours": "PT1H30M"}),
        ("interval", dict.fromkeys(["5", "P", "P0.5M", "PT0.0000001S", "1:60", "P9999999999D"])),
        ("integer[]", {"{ 1 ,NULL}": "[1, null]", '[["1"], [2.0]]': "[[1], [2]]", "[]": "[]"}),
        ("integer[]", dict.fromkeys(["[1.5]", "[[1], 2]", "{1,}", "{1}{2}", "1", '[""]', "[{}]"])),
        (
            "decimal[]",
            {"[0.10000000000000000001]": "[0.10000000000000000001]", '["1,5"]': REJECTED},
        ),
        ("varchar(2)[]", {'{"",ab}': '["", "ab"]', "{abc}": REJECTED, '["\\ud800"]': REJECTED}),
        ("date[]", {"{2026-03-01}": '["2026-03-01"]', "{2026-02-30}": REJECTED}),
        ("json[]", {'[{"a":1.10}, [2]]': '[{"a":1.10}, [2]]', "[NaN]": REJECTED}),
    ],
)
def test_text_takes_one_spelling_or_is_rejected(site, type, cases):
    site.write(
        "t.csv", "v;id\n" + "".join(f'"{c.replace(chr(34), chr(34) * 2)}";1\n' for c in cases)
    )
    rows, rejects = read(site, {"csv": "t.csv"}, {"v": type})
    assert rows["v"].to_pylist() == [value for value in cases.values() if value]
    assert places(rejects) == [(n, "v") for n, v in enumerate(cases.values(), 2) if not v]


def test_parquets_lists_durations_and_long_decimals_take_them(site):
    columns = {
        "a": pa.array([[1, None], None, []], pa.list_(pa.int32())),
        "b": pa.array([-1000, None, 1], pa.duration("ns")),
        "c": pa.array([Decimal(LONG), None, 0], pa.decimal256(60, 2)),
        "d": pa.array([[b"\xff"], None, [b""]]),
        "e": pa.array([{"k": 1}, None, None]),
    }
    pq.write_table(pa.table(columns), site.folder / "t.parquet")
    rows, rejects = read(site, {"parquet": "t.parquet"})
    assert types(rows) == ["integer[]", "interval", "decimal", "bytes[]", "json"]
    assert tuples(rows) == [
        ("[1, null]", "PT-0.000001S", LONG, r'["\\xff"]', '{"k": 1}'),
        (None,) * 5,
    ]
    assert places(rejects) == [(3, "b")]


def test_pythons_spans_lists_and_long_numbers_take_them(site):
    feed(site, """
        yield {'a': dt.timedelta(1, 1), 'b': 10**40, 'c': [Decimal('0.10')]}
        yield {'a': pd.DateOffset(years=1, hours=-1), 'b': 1, 'c': (2,)}
    """)  # fmt: skip
    rows, _ = read(site, SOURCE, types={"c": "decimal[]"})
    assert types(rows) == ["interval", "decimal", "decimal[]"]
    assert tuples(rows) == [("P1DT1S", str(10**40), "[0.10]"), ("P1YT-1H", "1", "[2]")]


@pytest.mark.on("postgres")
@pytest.mark.parametrize("style", ["postgres", "postgres_verbose", "sql_standard", "iso_8601"])
def test_an_interval_is_read_as_postgres_means_it_in_each_of_its_styles(db, style):
    rng = random.Random(style)
    spans = [
        Interval(*(rng.choice([0, rng.randint(-size, size)]) for size in (30, 400, 10**12)))
        for _ in range(300)
    ]
    db.execute(
        f"alter database {db.value('select current_database()')} set intervalstyle = {style}"
    )
    written = db.column(f"select v::interval::text from unnest(array{list(map(str, spans))}) v")
    assert list(map(Interval.parse, written)) == spans


@pytest.mark.on("postgres")
def test_an_array_is_read_and_written_as_postgres_does(db):
    rng, words = random.Random(0), ["NULL", " ", "\\", '"', "{", "}", ",", "\n", "é", "\u00a0", "a"]
    lists = [
        [rng.choice([None, "".join(rng.choices(words, k=rng.randrange(3)))]) for _ in range(3)]
        for _ in range(300)
    ]
    literals = json.dumps(list(map(arrays.as_literal, lists)))
    rows = db.rows(
        f"select v::text[], v::text[]::text from json_array_elements_text($j${literals}$j$) v"
    )
    assert [theirs for theirs, _ in rows] == lists
    assert [arrays.parse(text, ColumnType("text")) for _, text in rows] == lists


@pytest.mark.on("postgres")
def test_a_table_made_by_hand_keeps_them_under_another_declared_type(site, db):
    db.execute("create table t (n numeric, span interval, ids integer[])")
    site.write("t.csv", "n,span,ids\n1.50,1 day,{1}\n")
    columns = {"n": "decimal(5,2)", "span": "text", "ids": "text"}
    site.define(tables={"t": {"source": {"csv": "t.csv"}, "columns": columns}})
    site.publish()
    assert db.rows("select * from t") == [(Decimal("1.5"), dt.timedelta(1), [1])]


@pytest.mark.on("mariadb")
def test_a_sized_column_made_by_hand_does_not_round_an_unsized_decimal(site, db):
    db.execute("create table t (n decimal(60,2))")
    site.define(tables={"t": {"source": {"csv": "t.csv"}, "columns": {"n": "decimal"}}})
    site.write("t.csv", f"n\n{LONG}0\n")
    site.publish()
    site.write("t.csv", f"n\n{LONG}1\n")
    with pytest.raises(EtlError, match="would change 1 value"):
        site.publish()
    assert db.column("select n from t") == [Decimal(LONG)]


def test_a_field_remembers_each_of_them():
    for text in ("decimal", "interval", "decimal(5,2)[]", "decimal[]", "varchar(3)[]"):
        assert (
            str(arrow.stated_type(arrow.stating("v", ColumnType.parse(text), pa.string()))) == text
        )
