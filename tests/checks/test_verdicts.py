"""Every kind of check through a load, and what becomes of its verdict."""

import datetime as dt
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from etl_assets.pipeline import rejects
from etl_assets.pipeline.audit import at_fault, evaluate_checks
from etl_assets.pipeline.stage import load
from tests.site import DAY, everywhere, on_servers, pair_table, pairs_csv

COLUMNS = {"id": "integer", "v": "decimal(6,2)", "s": "varchar(9)", "day": "date"}
ROWS = "id,v,s,day\n1,0.10,ab,2026-03-01\n2,0.20,ab,2026-03-02\n3,,X,\n4,,,2026-02-01\n"
RULES = (
    "def odd(rows):\n    return rows[rows.id % 2 == 1]\ndef mask(rows):\n    return rows.id > 0\n"
)


def program(code, **keys):
    return {"shell": [sys.executable, "-c", f"import os, sys; {code}"], **keys}


# Each check, whether it passes, and its value.
CHECKS = {
    "not_null": ({"not_null": "v"}, False, 2),
    "tolerated": ({"not_null": "v", "tolerate": "50%"}, True, 2),
    "range": ({"range": "v", "max": 0.1}, False, 1),
    "dates": ({"range": "day", "min": "2026-03-01"}, False, 1),
    "allowed": ({"allowed": "s", "values": ["ab", "x"]}, False, 1),
    "pattern": ({"pattern": "s", "regex": "[a-z]+"}, False, 1),
    "min_rows": ({"min_rows": 4}, True, 4),
    "max_rows": ({"max_rows": 3}, False, 4),
    "max_shrink": ({"max_shrink": "0%"}, True, 0),
    "python": ({"python": "rules:odd", "tolerate": 1}, False, 2),
    "unique": ({"unique": "s"}, False, 2),
    "unique_nulls": ({"unique": ["v"]}, True, 0),
    "expect": ({"expect": "day <= :run_date -- not later"}, False, 1),
    "expect_like": ({"expect": "s not like '%:run_date%' and :run_date is not null"}, True, 0),
    "references": ({"references": "parent.id", "column": "id", "tolerate": 2}, True, 2),
    "references_any": ({"references": "parent.s", "column": "s"}, False, 1),
    "bad_rows": (
        {"bad_rows": "select id from @staged where '@staged' <> s; -- @published"},
        False,
        3,
    ),
    "sum": ({"value": "select sum(v) from @staged", "equals": 0.3}, True, pytest.approx(0.3)),
    "near": ({"value": "select 10", "equals": 12, "tolerance": 2}, True, 10),
    "far": ({"value": "select 10", "min": 12, "tolerance": 1.9}, False, 10),
    "date": ({"value": "select max(day) from @staged", "min": "2026-03-02"}, True, "2026-03-02"),
    "text": ({"value": "select s from @staged where id = 1", "equals": "AB"}, False, "ab"),
    "truth": ({"value": "select count(*) > 0 from @staged", "equals": True}, True, 1),
    "null": ({"value": "select max(id) from @published", "max": 9}, False, None),
    "agrees": ({"value": "select 3", "equals": "select count(*) from parent"}, True, 3),
    "fresh": ({"value": "select max(day) from @staged", "max": ":run_date"}, False, "2026-03-02"),
    "floor": ({"value": "select 2", "min": "select count(*) from parent"}, False, 2),
    "clock": ({"value": "select '09:30:00'", "equals": "09:30"}, True, "09:30:00"),
    "hash": (program("print('1e567890')"), True, "1e567890"),
    "ended": ({"expect": "id > 0;"}, True, 0),
    "function": ({"function": "abs", "args": [-7], "equals": 7}, True, 7),
    "exit": (program("sys.exit(3)"), False, None),
    "output": (program("print('x'); print(os.environ['ETL_RUN_DATE'][:4])", min=2026), True, 2026),
}
BROKEN = {
    "column": {"expect": "nothing > 0", "tolerate": "100%"},
    "syntax": {"bad_rows": "select from where ("},
    "several": {"value": "select id from @staged", "equals": 1},
    "words": {"value": "select 'a'", "min": 1},
    "parent": {"references": "nowhere.id", "column": "id"},
    "routine": {"function": "nowhere"},
    "program": {"shell": ["./nowhere"]},
    "nul": {"shell": ["echo", "\0"]},
    "mask": {"python": "rules:mask"},
}


def stored(site, date=None):
    rows = site.verdicts()
    return {row.check: vars(row) for row in rows if date in (None, row.date)}


@everywhere
def test_every_kind_gives_one_verdict_for_streamed_rows_and_for_a_query(site):
    site.db.execute(
        "create table parent (id integer primary key, s varchar(9))",
        "insert into parent values (1, 'ab'), (2, 'ab'), (9, null)",
    )
    site.write("t.csv", ROWS)
    site.write("rules.py", RULES)
    checks = {name: check for name, (check, *_) in CHECKS.items()} | BROKEN
    file = {"source": {"csv": "t.csv"}, "columns": COLUMNS}
    query = {"source": {"sql": "select * from plain order by id"}}
    site.define(
        tables={"plain": file, "t": file | {"checks": checks}, "q": query | {"checks": checks}}
    )
    site.publish("plain")
    streamed, inside = site.publish("t"), site.publish("q")
    for outcome in streamed, inside:
        found = {
            name: (v.passed, v.value) for name, v in outcome.verdicts.items() if name in CHECKS
        }
        assert found == {name: tuple(rest) for name, (_, *rest) in CHECKS.items()}
        for name in BROKEN:
            assert name in outcome.failed
            assert "could not run" in outcome.verdicts[name].message
    assert (streamed.load.streamed, inside.load.streamed) == (True, False)
    row = {"id": 2, "v": 0.2, "s": "ab", "day": "2026-03-02"}
    for name in "range", "expect":
        assert streamed.verdicts[name].rows == inside.verdicts[name].rows == [row]
    assert not {"t", "q"} & set(site.db.tables())
    assert [name for name in site.db.work_tables() if name[7:] not in ("new_t", "new_q")] == []


@everywhere
def test_a_query_that_is_checked_on_one_column_still_shows_whole_rows(site):
    sql = "select 1 as id, 5 / 2.0 as half union all select 2, 1 / 2.0"
    site.define(
        tables={"t": {"source": {"sql": sql}, "checks": {"c": {"range": "half", "min": 1}}}}
    )
    assert site.publish().verdicts["c"].rows == [{"id": 2, "half": 0.5}]


@everywhere
def test_a_query_is_held_to_its_key_and_its_declared_columns(site):
    def outcome(sql, **keys):
        site.define(tables={"t": {"source": {"sql": sql}, "key": "id", **keys}})
        return site.publish()

    assert outcome("select 1 as id union all select 1").failed == ["key"]
    assert outcome("select 1 as id union all select null").failed == ["rejects"]
    assert outcome("select 1 as id from (select 1 as n) x where n = 0").failed == ["not_empty"]
    assert outcome("select 1 as id union all select 40000", columns={"id": "smallint"}).failed == [
        "rejects"
    ]


def test_a_warning_publishes_and_each_outcome_has_its_own_message(site):
    check = {"range": "n", "max": 5, "message": "too big", "ok_message": "fine"}
    site.define(tables={"t": pair_table(checks={"c": check | {"level": "warn"}})})
    for n, message in (1, "fine"), (9, "too big"):
        site.write("t.csv", pairs_csv(2, n))
        outcome = site.publish()
        assert (outcome.verdicts["c"].message, site.db.value("select max(n) from t")) == (
            message,
            n,
        )


def test_a_failure_may_be_accepted_on_record_unless_it_is_the_key(site):
    site.define(tables={"t": pair_table(checks={"c": {"min_rows": 5}})})
    site.write("t.csv", pairs_csv(2))
    assert site.publish(accept=["t.c"]).publication.accepted == ["c"]
    site.write("t.csv", pairs_csv(5) + "1,1\n")
    assert not site.publish(accept=["t.key"]).publication


@everywhere
def test_a_load_is_held_against_what_is_published(site):
    checks = {
        "share": {"max_shrink": "20%"},
        "count": {"max_shrink": 2},
        "lost": {
            "bad_rows": "select p.id from @published p where id not in (select id from @staged)",
            "tolerate": 2,
        },
    }
    site.define(tables={"t": pair_table(checks=checks)})
    for rows, failed in (10, []), (7, list(checks)), (8, []):
        site.write("t.csv", pairs_csv(rows))
        outcome = site.publish()
        assert outcome.failed == failed
    assert outcome.verdicts["share"].value == 0.2


@everywhere
@on_servers
def test_runs_that_overlap_take_turns_at_storing_their_verdicts(site):
    site.define(tables={"t": pair_table()})
    site.write("t.csv", pairs_csv(1))
    runs, tables = [site.run() for _ in range(6)], list(site.project.tables.values())
    for run in runs:
        load(run, tables[0])
    with ThreadPoolExecutor(len(runs)) as pool:
        list(pool.map(lambda run: evaluate_checks(run, tables), runs))
    stored = site.verdicts()
    assert {verdict.executions for verdict in stored} == {6}


def test_a_rerun_replaces_the_verdicts_of_its_date_and_a_trial_does_not(site):
    site.define(tables={"t": pair_table(checks={"c": {"expect": "id < 3"}})})
    tomorrow = DAY + dt.timedelta(days=1)
    for rows, options in (500, {}), (2, {"date": tomorrow}), (150, {}), (1, {"trial": True}):
        site.write("t.csv", pairs_csv(rows))
        site.publish(**options)
    first, second = stored(site, DAY)["c"], stored(site, tomorrow)["c"]
    assert (first["value"], first["executions"], len(first["rows"])) == (148, 2, 100)
    assert (second["passed"], second["executions"], second["rows"]) == (True, 1, [])
    assert site.db.value("select count(*) from t") == 2


@everywhere
def test_verdicts_and_rejects_are_dropped_after_their_retention(site):
    site.write("t.csv", pairs_csv(2) + "x,1\n")
    for retention, kept in ({}, 1), ({}, 2), ({"verdicts": "0s", "rejects": "0s"}, 1):
        site.define(tables={"t": pair_table(max_rejects=1)}, retention=retention)
        site.publish(date=DAY + dt.timedelta(days=len(site.history())))
        verdicts = site.verdicts()
        assert len({row.date for row in verdicts}) == kept
        assert site.db.value(f"select count(*) from {site.db.work_table('_etl_rejects')}") == kept


@pytest.mark.parametrize("limit, audited", [("1%", True), (0, False)])
def test_only_a_load_that_rejects_cut_short_goes_unaudited(site, monkeypatch, limit, audited):
    monkeypatch.setattr(rejects, "KEPT_WHEN_STOPPED", 3)
    site.write("t.csv", pairs_csv(2) + "x,1\n" * 5)
    site.define(tables={"t": pair_table(max_rejects=limit, checks={"c": {"expect": "id > 0"}})})
    outcome = site.publish()
    assert (outcome.failed, "c" in outcome.verdicts) == (["rejects"], audited)


@everywhere
def test_a_program_can_read_the_staged_rows(site):
    code = (
        f"import sys; sys.path.append({str(Path(__file__).parents[2])!r}); import tests.servers; "
        "import sqlalchemy as sa; url = os.environ['ETL_DATABASE_URL']; "
        f"url = sa.make_url(url).set(drivername={site.db.engine.url.drivername!r}); "
        "sql = 'select count(*) from ' + os.environ['ETL_STAGED_TABLE']; "
        "print(sa.create_engine(url).connect().exec_driver_sql(sql).scalar())"
    )
    site.write("t.csv", pairs_csv(3))
    site.define(tables={"Odd Name": pair_table(checks={"c": program(code, equals=3)})})
    assert site.publish("Odd Name").failed == []


@pytest.mark.on("postgres", "mariadb", "mysql")
def test_a_procedure_passes_unless_it_raises_and_its_arguments_are_bound(site):
    when = "if d = '2026-03-01' then"
    body = {
        "postgresql": f"language plpgsql as $$begin {when} raise '%', why; end if; end$$",
        "mysql": f"{when} signal sqlstate '45000' set message_text = why; end if",
    }
    site.db.execute(f"create procedure audit(d date, why text) {body[site.db.kind]}")
    site.write("t.csv", pairs_csv(1))
    check = {"procedure": "audit", "args": [":run_date", "it's 100% open'); --"]}
    site.define(tables={"t": pair_table(checks={"c": check, "next": {"expect": "id = 1"}})})
    outcome = site.publish()
    assert outcome.failed == ["c"]
    assert "it's 100% open'); --" in outcome.verdicts["c"].message
    assert site.publish(date=DAY + dt.timedelta(days=1)).publication


@everywhere
def test_partners_read_each_others_staged_rows(site):
    checks = {
        "known": {"references": "T.id", "column": "id"},
        "same": {"value": "select count(*) from @staged", "equals": "select count(*) from t"},
    }
    copy = {"source": {"sql": "with x as (select t.id from t) select * from x"}, "checks": checks}
    back = {"c": {"expect": "id in (select id from copy)"}}
    site.define(tables={"t": pair_table(checks=back), "copy": copy}, together=[["t", "copy"]])
    for rows in 2, 5:
        site.write("t.csv", pairs_csv(rows))
        outcome = site.publish()
        assert outcome.failed == outcome.partners["copy"].failed == []
        assert site.db.value("select count(*) from copy") == rows


@everywhere
def test_a_merged_partner_is_seen_as_it_would_be_published(site):
    total = {"source": {"sql": "select sum(n) as n from t"}}
    site.define(tables={"t": pair_table(mode="merge"), "total": total}, together=[["t", "total"]])
    for text in pairs_csv(3), "id,n\n3,10\n4,100\n":
        site.write("t.csv", text)
        site.publish()
    assert site.db.value("select n from total") == 112


@everywhere
def test_a_table_may_reference_its_own_new_rows(site):
    site.define(tables={"t": pair_table(checks={"c": {"references": "t.id", "column": "n"}})})
    for text, failed in (pairs_csv(3, 3), []), (pairs_csv(2, 3), ["c"]):
        site.write("t.csv", text)
        assert site.publish().failed == failed


@pytest.mark.parametrize("checks, blamed", [
    ({}, ["t"]),
    ({"c": {"expect": "id in (select id from last)"}}, ["t", "last"]),
])  # fmt: skip
def test_a_partner_is_not_blamed_for_the_rows_of_one_that_failed(site, checks, blamed):
    tables = {
        "t": pair_table(checks=checks),
        "middle": {"source": {"sql": "select id from t"}, "allow_empty": True},
        "last": {"source": {"sql": "select id from middle"}},
    }
    site.define(tables=tables, together=[list(tables)])
    site.write("t.csv", "id,n\nx,1\n")
    run = site.run()
    for table in run.project.tables.values():
        load(run, table)
    results = evaluate_checks(run, list(run.project.tables.values()))
    assert [each.refused for each in results] == [True, False, True]
    assert [each.table.name for each in at_fault(run, results)] == blamed
