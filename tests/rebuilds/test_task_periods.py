"""A task between two tables with periods, which writes the rows of one date at a time."""

import datetime as dt

import pytest

from etl_assets.errors import ProjectError
from etl_assets.project.periods import Hour
from tests.versions.scenes import api

FIRST, SECOND = dt.date(2026, 1, 1), dt.date(2026, 1, 2)
DAILY = {"columns": {"day": "date", "n": "integer"}, "period": {"column": "day", "every": "day"}}
CLEAR = "delete from m where day = :run_date"
FILL = "insert into m select day, n from t where day = :run_date"


MONTHLY = {"source": {"sql": "select * from m"}} | DAILY
MONTHLY["period"] = {"column": "day", "every": "month"}


def define(site, sql=(CLEAR, FILL), safe=True, tasks=None, **source):
    tables = {
        "t": {"source": {"csv": "%d.csv"} | source} | DAILY,
        "b": {"source": {"sql": "select * from m where day = :run_date"}} | DAILY,
        "months": MONTHLY,
    }
    fill = {"sql": list(sql), "destructive": True, "retry_safe": safe}
    site.define(tables=tables, tasks={"fill": fill} | (tasks or {}))


def run(site, date, *steps):
    for name in steps:
        (site.perform if name in site.project.tasks else site.publish)(name, date=date)


def stale(site, name="b"):
    return [each.period for each in api(site).periods(name) if each.status == "stale"]


@pytest.fixture(autouse=True)
def two_days(site, db):
    db.execute("create table m (day date, n integer)")
    define(site)
    for day in (FIRST, SECOND):
        site.write(f"{day:%d}.csv", f"day,n\n{day},1\n"), run(site, day, "t", "fill", "b")
    assert stale(site) == []


def test_a_backfill_runs_the_task(site, db):
    site.write("01.csv", f"day,n\n{FIRST},7\n"), run(site, FIRST, "t")
    assert stale(site) == [FIRST]
    api(site).backfill(FIRST, SECOND, missing=True)
    assert db.column("select n from b order by day") == [7, 1] and stale(site) == []


@pytest.mark.parametrize("terms", [(), ("t+",)])
def test_a_backfill_does_not_choose_to_repeat_a_task_that_may_write_twice(site, terms):
    define(site, [FILL, "delete from m where n < 0"], safe=False)
    with pytest.raises(ProjectError, match="has run for 2026-01-01 before"):
        api(site).backfill(FIRST, SECOND, *terms)


def test_naming_a_task_does_not_let_missing_insert_its_rows_twice(site, db):
    define(site, [FILL], safe=False), run(site, FIRST, "t")
    with pytest.raises(ProjectError, match="has run for 2026-01-01 before"):
        api(site).backfill(FIRST, SECOND, "fill+", missing=True)
    assert db.column("select n from m") == [1, 1]


def test_a_task_that_edits_a_table_follows_its_load_and_is_not_repeated_without_it(site, db):
    tasks = {"cents": {"sql": "update t set n = n * 100 where day = :run_date"}}
    define(site, tasks=tasks), run(site, FIRST, "cents")
    api(site).backfill(FIRST, FIRST, missing=True)
    assert db.column("select n from b order by day") == [100, 1]
    api(site).backfill(FIRST, FIRST)
    assert db.column("select n from b order by day") == [100, 1]


def test_a_task_that_edits_a_month_does_so_once_among_daily_runs(site, db):
    site.write("a.csv", f"day,n\n{FIRST},5\n")
    tables = {
        "t": {"source": {"csv": "%d.csv"}} | DAILY,
        "a": MONTHLY | {"source": {"csv": "a.csv"}},
    }
    site.define(tables=tables, tasks={"cents": {"sql": "update a set n = n * 100"}})
    runs = api(site).backfill(FIRST, SECOND)
    assert ["cents" in each.steps for each in runs] == [False, True]
    assert db.column("select n from a") == [500]


def test_periods_from_before_task_records_mind_an_edit_and_not_another_periods_rollback(site, db):
    db.execute("update _etl_tasks set record = null")
    db.execute("update _etl_provenance set record = json_remove(record, '$.tasks')")
    run(site, SECOND, "t", "fill", "b"), api(site).rollback("t"), run(site, SECOND, "fill", "b")
    assert stale(site) == []
    define(site, [CLEAR, FILL.replace(", n ", ", n * 2 ")]), run(site, SECOND, "fill", "b")
    assert stale(site) == [FIRST]


def test_a_month_is_stale_until_the_task_has_run_for_each_of_its_changed_days(site, db):
    run(site, SECOND, "months")
    assert stale(site, "months") == []
    for day in (FIRST, SECOND):
        site.write(f"{day:%d}.csv", f"day,n\n{day},7\n"), run(site, day, "t")
    run(site, SECOND, "fill", "months")
    assert stale(site, "months") == [FIRST]
    run(site, SECOND, "t")
    runs = api(site).backfill(FIRST, FIRST, "fill", "months", missing=True)
    assert [(each.date, *each.steps) for each in runs] == [
        (FIRST, "fill"),
        (SECOND, "fill", "months"),
    ]
    assert db.column("select n from months") == [7, 7] and stale(site, "months") == []


def test_a_late_day_is_the_one_for_which_the_task_is_repeated(site, db):
    db.execute("delete from _etl_tasks where run_date = '2026-01-01'", "delete from m")
    run(site, SECOND, "fill", "months")
    runs = api(site).backfill(FIRST, FIRST, "fill", "months", missing=True)
    assert [each.date for each in runs] == [FIRST]
    assert db.column("select n from months") == [1, 1] and stale(site, "months") == []


def test_a_month_is_stale_while_the_task_has_left_out_a_day(site):
    site.write("03.csv", f"day,n\n{(third := SECOND.replace(day=3))},1\n")
    run(site, third, "t", "months")
    assert stale(site, "months") == [FIRST]
    run(site, third, "fill", "months")
    assert stale(site, "months") == []


@pytest.mark.parametrize(
    ("rows", "is_stale"), [("day = :run_date", True), ("day <= :run_date", False)]
)
def test_a_month_that_is_loaded_again_outdates_only_what_was_taken_day_by_day(site, rows, is_stale):
    sql = [f"delete from m where {rows}", f"insert into m select day, n from a where {rows}"]
    site.write("a.csv", f"day,n\n{FIRST},1\n{SECOND},1\n")
    tables = {"a": MONTHLY | {"source": {"csv": "a.csv"}}, "months": MONTHLY}
    site.define(tables=tables, tasks={"other": {"sql": sql, "destructive": True}})
    run(site, FIRST, "a", "other", "months"), run(site, SECOND, "a", "other", "months")
    assert stale(site, "months") == [FIRST] * is_stale


def test_a_task_that_runs_once_or_twice_a_month_need_not_run_for_each_day(site):
    fill = {"sql": ["delete from m", "insert into m select * from t where day <= :run_date"]}
    site.define(
        tables={"t": {"source": {"csv": "%d.csv"}} | DAILY, "months": MONTHLY},
        tasks={"whole": fill | {"destructive": True}},
    )
    for day in (20, 31):
        run(site, FIRST.replace(day=day), "whole", "months")
    assert stale(site, "months") == []


def test_a_backfill_builds_a_month_before_the_days_that_read_it(site, db):
    days = {"source": {"sql": "select * from a where day = :run_date"}} | DAILY
    site.define(tables={"a": MONTHLY | {"source": {"csv": "a.csv"}}, "days": days})
    site.write("a.csv", f"day,n\n{FIRST},5\n{SECOND},6\n")
    runs = api(site).backfill(FIRST, SECOND)
    assert [(each.date, *each.steps) for each in runs] == [
        (SECOND, "a"),
        (FIRST, "days"),
        (SECOND, "days"),
    ]
    assert db.column("select n from days order by day") == [5, 6] and stale(site, "days") == []


def test_a_day_is_stale_until_the_task_has_run_for_each_changed_hour(site, db):
    db.execute("create table src (n integer)", "insert into src values (1)")
    db.execute("create table k (hour text, n integer)")
    hours = {"source": {"sql": "select :period_start as at, n from src"}}
    hours |= {"types": {"at": "timestamptz"}, "period": {"column": "at", "every": "hour"}}
    total = {"source": {"sql": "select :run_date as day, sum(n) as n from k"}} | DAILY
    sql = ["delete from k where hour = :run_hour"]
    sql.append("insert into k select :run_hour, max(n) from hours")
    task = {"sql": sql, "destructive": True, "retry_safe": True}
    site.define(tables={"hours": hours, "d": total}, tasks={"k": task})
    for hour in (both := [Hour(2026, 1, 1, each, tzinfo=dt.UTC) for each in (3, 4)]):
        run(site, hour, "hours", "k", "d")
    assert stale(site, "d") == []
    db.execute("update src set n = 5"), run(site, both[0], "hours"), run(site, both[1], "k", "d")
    assert stale(site, "d") == [FIRST]
    runs = api(site).backfill(FIRST, FIRST, "k+", missing=True)
    assert runs[0].date == both[0] and stale(site, "d") == []


def test_a_period_stays_stale_until_the_work_of_a_removed_task_is_written_over(site):
    define(site, tasks={"more": {"sql": "update m set n = 0", "after": ["fill"]}})
    run(site, FIRST, "fill", "more", "b")
    define(site), run(site, FIRST, "b")
    assert stale(site) == [FIRST]
    run(site, FIRST, "fill", "b")
    assert stale(site) == []


def test_a_period_stays_stale_until_the_task_has_read_its_new_rows(site):
    run(site, FIRST, "t", "b"), run(site, SECOND, "fill")
    assert stale(site) == [FIRST]
    run(site, FIRST, "fill")
    assert stale(site) == [FIRST]
    run(site, FIRST, "b")
    assert stale(site) == []


def test_a_period_stays_stale_until_the_edited_task_has_run_for_its_date(site):
    define(site, [CLEAR, FILL.replace(", n ", ", n * 2 ")])
    run(site, SECOND, "fill", "b"), run(site, FIRST, "b")
    assert stale(site) == [FIRST]
    run(site, FIRST, "fill", "b")
    assert stale(site) == []


def test_one_run_of_a_task_with_no_date_serves_every_period(site):
    define(site, ["delete from m", "insert into m select * from t"]), run(site, SECOND, "fill")
    assert stale(site) == [FIRST, SECOND]
    run(site, FIRST, "b"), run(site, SECOND, "b")
    assert stale(site) == []


def test_one_pass_is_enough_after_an_edit_above_the_task(site):
    define(site, encoding="latin-1")
    for day in (FIRST, SECOND):
        run(site, day, "t", "fill", "b")
    assert stale(site) == []
