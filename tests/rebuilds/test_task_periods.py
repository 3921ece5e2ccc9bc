"""A task between two tables with periods, which writes the rows of one date at a time."""

import datetime as dt

import pytest

from etl_assets.errors import ProjectError
from tests.versions.scenes import api

FIRST, SECOND = dt.date(2026, 1, 1), dt.date(2026, 1, 2)
DAILY = {"columns": {"day": "date", "n": "integer"}, "period": {"column": "day", "every": "day"}}
CLEAR = "delete from m where day = :run_date"
FILL = "insert into m select day, n from t where day = :run_date"


def define(site, sql=(CLEAR, FILL), **source):
    tables = {
        "t": {"source": {"csv": "%d.csv"} | source} | DAILY,
        "b": {"source": {"sql": "select * from m where day = :run_date"}} | DAILY,
    }
    site.define(tables=tables, tasks={"fill": {"sql": list(sql), "destructive": True}})


def run(site, date, *steps):
    for name in steps:
        (site.perform if name == "fill" else site.publish)(name, date=date)


def stale(site):
    return [each.period for each in api(site).periods("b") if each.status == "stale"]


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


def test_a_backfill_does_not_choose_to_insert_rows_twice(site):
    define(site, [FILL])
    with pytest.raises(ProjectError, match="--skip fill"):
        api(site).backfill(FIRST, SECOND)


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
