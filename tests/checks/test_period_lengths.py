"""Hours, weeks and years, and what the ledger knows of each period."""

import datetime as dt
from zoneinfo import ZoneInfo

import pytest

from etl_assets import Project
from etl_assets.errors import EtlError, ProjectError
from etl_assets.operations.rollback import rollback
from etl_assets.pipeline.publish import swap
from etl_assets.project.fingerprint import fingerprint
from etl_assets.project.order.backfill import runs_between
from etl_assets.project.order.run_dates import date_at
from etl_assets.project.periods import Hour, read_date
from tests.checks.test_periods import ids, periodic
from tests.site import DAY, everywhere

BERLIN = {"timezone": "Europe/Berlin"}
SUMMER, WINTER = (read_date(f"2025-10-26T02:00+0{offset}00") for offset in (2, 1))


def table(every, type="timestamptz", **period):
    source = {"sql": "select :period_start as at"}
    period = {"column": "at", "every": every, **period}
    return {"source": source, "columns": {"at": type}, "period": period}


def known(site):
    return [(str(p.period), p.status, p.rows) for p in Project.load(site.folder).periods("t")]


@everywhere
def test_the_two_passes_of_a_repeated_hour_are_two_periods(site):
    load = periodic(site, "timestamptz", "hour", BERLIN)
    load(SUMMER, "1,2025-10-26 00:00Z", "2,2025-10-26 00:59:59.999Z")
    load(WINTER, "3,2025-10-26 01:00Z")
    assert (
        load(WINTER, "4,2025-10-26 00:30Z", "5,2025-10-26 02:00Z").verdicts["period"].failing_rows
        == 2
    )
    assert known(site) == [(str(SUMMER), "published", 2), (str(WINTER), "failed", 1)]
    load(SUMMER, "6,2025-10-26 00:10Z")
    assert ids(site) == [3, 6]
    rollback(run := site.run(), run.project.tables["t"])
    assert (ids(site), known(site)[0]) == ([1, 2, 3], (str(SUMMER), "published", 2))
    assert {(v.date, v.passed) for v in site.verdicts() if v.check == "period"} == {
        (SUMMER, True),
        (WINTER, False),
    }


@everywhere
def test_a_query_and_a_source_table_get_the_bounds_of_the_hour(site):
    feed = {"source": {"csv": "feed.csv"}, "columns": {"id": "integer", "at": "timestamptz"}}
    hourly = {"columns": feed["columns"], "period": {"column": "at", "every": "hour"}}
    sql = "select * from feed f where f.at >= :period_start and f.at < :period_end"
    sql += " and f.at = :run_hour"
    tables = {"t": hourly | {"source": {"sql": sql}}, "u": hourly | {"source": {"table": "feed"}}}
    site.define(tables={"feed": feed, **tables}, **BERLIN)
    site.write("feed.csv", "id,at\n" + "".join(f"{n},2025-10-26 0{n}:00Z\n" for n in range(3)))
    for name in "feed", "t", "u":
        site.publish(name, date=WINTER)
    assert [site.db.column(f"select id from {name}") for name in "tu"] == [[1], [1]]


def test_a_later_hour_of_the_day_does_not_overtake_an_earlier(site):
    site.define(tables={"t": table("hour")}, **BERLIN)
    site.stage(run=(run := site.run(SUMMER)))
    site.publish(date=WINTER)
    assert swap(run, [run.project.tables["t"]])[0].period == SUMMER


@pytest.mark.parametrize("day, hours", [("2026-03-29", 23), ("2025-10-26", 25), ("2026-03-01", 24)])
def test_a_backfill_and_a_schedule_meet_each_hour_of_a_day_once(site, day, hours):
    jobs = {
        "hourly": {"select": ["t"], "lag": "1h"},
        "next": {"select": ["d"], "after": ["hourly"]},
    }
    site.define(tables={"t": table("hour"), "d": table("day")}, jobs=jobs, **BERLIN)
    project, day = site.project, read_date(day)
    runs = list(runs_between(project, ["t", "d"], day, day))
    assert [steps for _, steps in runs] == [["t"]] * (hours - 1) + [["t", "d"]]
    ticks = [runs[0][0] + dt.timedelta(hours=n + 1, minutes=5) for n in range(hours)]
    assert [date_at(project, tick, "hourly") for tick in ticks] == [date for date, _ in runs]
    assert isinstance(date_at(project, ticks[0], "next"), Hour)


def test_weeks_begin_on_monday_and_share_a_backfill_with_months(site):
    site.define(tables={"w": table("week"), "m": table("month"), "y": table("year")})
    runs = runs_between(site.project, ["w", "m", "y"], dt.date(2025, 12, 24), dt.date(2026, 1, 6))
    assert [(str(date), steps) for date, steps in runs] == [
        ("2025-12-24", ["w"]), ("2025-12-29", ["w", "m", "y"]), ("2026-01-05", ["w", "m", "y"]),
    ]  # fmt: skip


@pytest.mark.parametrize("every, first, last", [
    ("week", "2026-02-23", "2026-03-01"), ("year", "2026-01-01", "2026-12-31"),
])  # fmt: skip
def test_a_week_or_a_year_is_replaced_whole(site, every, first, last):
    load = periodic(site, every=every)
    load(read_date(first) - dt.timedelta(1), f"1,{read_date(first) - dt.timedelta(1)}")
    load(DAY, f"2,{first}")
    load(DAY, f"3,{first}", f"4,{last}")
    assert load(DAY, f"5,{read_date(last) + dt.timedelta(1)}").failed == ["period"]
    assert (ids(site), known(site)[-1]) == ([1, 3, 4], (first, "failed", 2))


def test_a_period_whose_published_file_is_back_has_not_failed(site):
    load = periodic(site, skip_unchanged=True)
    for row, status in (
        ("1,2026-03-01", "published"),
        ("1,", "failed"),
        ("1,2026-03-01", "published"),
    ):
        outcome = load(DAY, row)
        assert known(site) == [("2026-03-01", status, 1)]
    assert not outcome.publication


def test_a_day_does_not_count_as_its_month_after_a_change_of_length(site):
    periodic(site, every="day")(DAY, "1,2026-03-01")
    periodic(site, every="month")
    assert known(site) == [("2026-03-01", "missing", None)]


def test_usual_compares_an_hour_with_that_hour_of_earlier_days(site):
    load = periodic(site, "timestamptz", "hour", checks={"usual": {"usual": ["rows"]}})

    def deliver(day, hour, rows):
        date = Hour(2026, 3, day, hour, tzinfo=dt.UTC)
        return load(date, *[f"1,{date:%F %H:%M}Z"] * rows).failed

    assert [deliver(day, 3, 2) + deliver(day, 12, 40) for day in range(1, 9)] == [[]] * 8
    assert (deliver(9, 3, 40), deliver(9, 12, 40)) == (["usual"], [])


def test_a_start_leaves_ready_loads_ready(site):
    found = set()
    for more in {}, {"start": "2026-03-01"}:
        site.define(tables={"t": table("day", **more)})
        found.add(fingerprint(site.project, site.project.tables["t"]))
    assert len(found) == 1


@pytest.mark.parametrize("project, words", [
    ({"tables": {"t": table("hour", "date")}}, "needs a timestamptz column, not date"),
    ({"tables": {"t": table("hour", "timestamp")}, **BERLIN}, "one hour a year comes twice"),
    ({"tables": {"t": table("hour")}, "timezone": "Australia/Lord_Howe"}, "part of an hour"),
    ({"tables": {"t": table("day", start="March")}}, '"March" is not a date'),
    ({"tables": {"t": table("day", start="2026-03-01"), "u": table("week", start="2026-03-01")},
      "together": [["t", "u"]]}, "one `every` and `start`"),
    ({"tables": {"t": table("hour"), "u": table("day")},
      "jobs": {"a": {"select": "u"}, "b": {"after": "a"}}}, "b runs for an hour and a for a day"),
])  # fmt: skip
def test_validate_refuses_periods_that_cannot_work(site, project, words):
    site.define(**project)
    with pytest.raises(ProjectError, match=rf"etl.yaml:\d+.*{words}"):
        Project.load(site.folder).validate()


def test_a_timestamp_holds_hours_only_where_the_clocks_do_not_change(site):
    site.db.execute(
        "create table feed (at timestamp)", "insert into feed values ('2025-10-26 02:30:00')"
    )
    hourly = {"source": {"table": "feed"}, "period": {"column": "at", "every": "hour"}}
    site.define(tables={"t": hourly}, **BERLIN)
    with pytest.raises(EtlError, match="comes twice"):
        site.publish(date=WINTER)
    site.define(tables={"t": hourly}, timezone="Asia/Kolkata")
    hour = Hour.of(dt.datetime(2025, 10, 26, 2, tzinfo=ZoneInfo("Asia/Kolkata")), site.project.zone)
    assert site.publish(date=hour).publication.row_count == 1
