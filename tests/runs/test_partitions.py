"""The partition view and `periods` agree, whichever way a period was loaded."""

import datetime as dt
import shutil

import dagster as dg
import pytest

from etl_assets import Project
from etl_assets.orchestration import instance
from etl_assets.orchestration.runs.finalize import finalize
from etl_assets.orchestration.runs.partitions import definition_of
from tests.runs.buttons import Buttons, key
from tests.runs.steps import SMALL, select, sh, states
from tests.servers import eventually
from tests.site import THOROUGH


def dated(every="day", start="2026-03-01", **keys):
    period = {"column": "day", "every": every, "start": start}
    columns = {"day": "date", "n": "integer"}
    return {
        "source": {"csv": "%m%d.csv"},
        "columns": columns,
        "period": period,
        "checks": SMALL,
    } | keys


def deliver(site, day, n=1, rows=1):
    site.write(f"03{day:02}.csv", "day,n\n" + f"2026-03-{day:02},{n}\n" * rows)


def agreed(ui, name="t"):
    """The days that are not missing, once both views are found to agree."""
    periods = Project.load(ui.project.folder).periods(name)
    known = {str(each.period): each.status for each in periods if each.status != "missing"}
    assert ui.partitions(name) == known
    return {int(period[-2:]): status for period, status in known.items()}


def test_the_command_line_fills_fails_and_empties_partitions(site, history, cli):
    site.define(tables={"t": dated(), "u": dated(after=["t"], checks={})})
    ui = Buttons(site, history())
    deliver(site, 1), deliver(site, 2, n=9), deliver(site, 4)
    cli("backfill", "2026-03-01", "2026-03-03", code=1)
    cli("run", "--date", "2026-03-04", "--no-publish")
    assert (agreed(ui), agreed(ui, "u")) == (
        {1: "published", 2: "failed", 3: "failed"},
        {1: "published"},
    )
    cli("approve", "t", "--reason", "It is right.")
    assert agreed(ui) == {1: "published", 2: "published", 3: "failed"}
    assert agreed(ui, "u") == {1: "published", 2: "published"}
    cli("rollback", "u")
    gate = ui.checks("u")["gate"]
    assert not gate.passed and "Readers no longer see 2026-03-02." in gate.description
    cli("rollback", "u")
    assert ui.checks("u")["gate"].passed
    assert agreed(ui, "u") == {1: "published", 2: "published"}

    deliver(site, 3), deliver(site, 1, n=9)
    cli("run", "t", "--date", "2026-03-01", code=1)
    first = cli("periods", "t")[0]
    assert (first["status"], first["rows"], agreed(ui)[1]) == ("failed", 1, "failed")
    deliver(site, 1)
    reports = cli("backfill", "2026-02-27", "2026-03-04", "--missing")
    assert [(report["date"][-2:], list(report["steps"])) for report in reports] == [
        ("01", ["t", "u"]), ("03", ["t", "u"]), ("04", ["t", "u"]),
    ]  # fmt: skip
    assert agreed(ui) == agreed(ui, "u") == dict.fromkeys((1, 2, 3, 4), "published")
    assert "2026-03-05 to " in cli.text("periods", "t")


@pytest.mark.on("sqlite", "postgres", "mariadb", *["duckdb"] * THOROUGH)
def test_a_partition_of_a_list_is_loaded_whole_from_the_ui(site, db, history):
    total = select("select sum(n) as n from t")
    site.define(tables={"t": dated(), "total": total}, together=[["t", "total"]])
    ui, assets = Buttons(site, history()), ("staging/t", "staging/total", "t", "total")
    # The UI warns of a missing partition of each parent that it does not select too.
    assert ui.graph.get(key("t")).execution_set_asset_keys == set(map(key, assets))
    deliver(site, 1), deliver(site, 2, n=9)
    assert ui.materialize(partition="2026-03-01").date == dt.date(2026, 3, 1)
    failed = ui.materialize(*assets, partition="2026-03-02")
    assert (states(failed)["t"], agreed(ui)) == ("failed", {1: "published", 2: "failed"})
    deliver(site, 2, n=2)
    ui.from_failure(failed)
    assert agreed(ui) == {1: "published", 2: "published"}
    assert db.value("select n from total") == 3


def test_a_partition_publishes_the_load_that_waits_for_it_and_no_other(site, db, history):
    site.define(tables={"t": dated()})
    ui = Buttons(site, history())
    for day in 1, 2:
        deliver(site, day, n=day)
        ui.materialize("staging/t", partition=f"2026-03-0{day}")
    deliver(site, 1, n=5)
    ui.materialize("t", partition="2026-03-01")
    assert (db.column("select n from t"), agreed(ui)) == ([1], {1: "published"})
    assert "Choose a partition" in ui.materialize().cause
    both_ends = {
        f"dagster/asset_partition_range_{end}": f"2026-03-0{day}"
        for end, day in (("start", 1), ("end", 2))
    }
    assert "one period" in ui.materialize(tags=both_ends).cause
    ui.sensor_ticks()
    assert agreed(ui) == {1: "published"}


@pytest.mark.parametrize("button", ["from_failure", "from_asset_failure"])
def test_a_partition_needs_no_staging_beforehand_and_still_waits_for_it(site, history, button):
    site.define(tables={"t": dated(), "u": dated(after=["t"])})
    ui = Buttons(site, history())
    parents = {each.to_user_string() for each in ui.graph.get(key("u")).parent_keys}
    assert parents == {"t", "test_files/%m%d.csv"}
    deliver(site, 1, n=9)
    report = ui.materialize(partition="2026-03-01")
    assert (states(report), list(report.steps["t"].seconds)) == (
        {"t": "failed", "u": "skipped"},
        ["truncate", "load", "check"],
    )
    assert (agreed(ui), agreed(ui, "u")) == ({1: "failed"}, {})
    deliver(site, 1)
    assert getattr(ui, button)(report).ok and ui.materialize("u", "t", partition="2026-03-01").ok
    gate = dg.AssetCheckKey(key("t"), "gate")
    whole = ui.defs.resolve_implicit_global_asset_job_def()
    ui.job = whole.get_subset(asset_selection=set(), asset_check_selection={gate})
    assert "run only with it" in ui.execute({"dagster/partition": "2026-03-01"}).cause
    assert (len(site.history()), ui.red()) == (2, [])


def test_a_run_that_could_not_start_does_not_fail_a_published_day(site, history):
    site.define(tables={"t": dated()})
    ui, day = Buttons(site, history()), "2026-03-01"
    deliver(site, 1), ui.materialize(partition=day)
    run = ui.instance.create_run_for_job(ui.job, tags={"dagster/partition": day})
    ui.instance.report_run_failed(run)
    assert ui.partitions("t") == {day: "failed"}
    finalize(ui.instance, ui.project, run.run_id), ui.sensor_ticks()
    assert (agreed(ui), ui.red()) == ({1: "published"}, [])


def test_a_job_of_days_and_months_books_each_under_its_own_period(site, history):
    months = select("select min(day) as day from t", columns={"day": "date"})
    months["period"] = {"column": "day", "every": "month", "start": "2026-01-15"}
    site.define(tables={"t": dated(), "m": months}, tasks={"a": sh("true")}, jobs={"all": {}})
    ui = Buttons(site, history())
    dg.Definitions.validate_loadable(ui.defs)
    deliver(site, 2)
    assert ui.materialize(job="all", tags={"etl_assets/date": "2026-03-02"}).status == "success"
    assert (agreed(ui), ui.partitions("m")) == ({2: "published"}, {"2026-03-01": "published"})
    deliver(site, 3)
    assert ui.materialize(job="all", tags=ui.job.get_tags_for_partition_key("2026-03-03", None)).ok
    assert agreed(ui) == {2: "published", 3: "published"}
    assert ui.materialize("staging/m", "m", partition="2026-03-01").status == "success"


def test_the_sensor_brings_a_new_run_history_in_line_with_the_ledger(site, cli):
    site.define(tables={"t": dated(start=None)})
    deliver(site, 1), deliver(site, 3)
    cli("backfill", "2026-03-01", "2026-03-03", code=1)
    assert [each["status"] for each in cli("periods", "t")] == ["published", "failed", "published"]
    shutil.rmtree(site.folder / ".etl-assets")
    site.define(tables={"t": dated()})
    with instance.opened(site.project) as history:
        ui = Buttons(site, history)
        history.report_runless_asset_event(
            dg.AssetMaterialization(key("t"), partition="2026-03-09")
        )
        assert ui.sensor_ticks() == []
        assert ui.partitions("t") == {f"2026-03-0{day}": "published" for day in (1, 3, 9)}
        assert "materialized, 2026-03-09 is missing" in ui.checks("t")["gate"].description
        assert history.get_runs() == []
        site.define({"warehouse": "${NOT_SET_ANYWHERE}"}, tables={"t": dated(start="2026-02-01")})
        assert "cannot be read now" in Buttons(site, history).sensor_ticks()[0]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Havana", "Asia/Kolkata"])
@pytest.mark.parametrize("every", ["hour", "day", "week", "month", "year"])
def test_dagster_names_each_period_as_we_do(site, zone, every):
    table = dated(every, "2025-03-05", columns={"day": "timestamptz", "n": "integer"})
    site.define(timezone=zone, tables={"t": table})
    project = site.project
    period, end = project.tables["t"].period, dt.datetime(2025, 11, 3, 23, 30, tzinfo=project.zone)
    ours = [str(each) for each in period.between(period.start, end.date(), project.zone)]
    assert definition_of(project, project.tables["t"]).get_partition_keys(end) == ours


def test_missing_with_no_dates_loads_the_periods_that_are_over(site, db, cli):
    year = dt.date.today().year
    table = select("select :period_start as day", columns={"day": "date"})
    site.define(
        tables={
            "t": table
            | {"period": {"column": "day", "every": "year", "start": f"{year - 2}-06-01"}}
        }
    )
    cli("run", "--date", f"{year - 1}-12-31")
    assert [report["date"] for report in cli("backfill", "--missing", "t")] == [f"{year - 2}-01-01"]
    assert [each["status"] for each in cli("periods", "t")] == ["published", "published", "missing"]
    assert cli.text("backfill", "--missing") == "There is no period to load.\n"
    assert "FROM and TO" in cli("backfill", "t", code=2)["error"]


def test_an_hour_is_named_on_the_command_line_in_paths_and_in_the_ui(site, db, history, cli):
    columns = {"day": "timestamptz", "n": "integer"}
    table = dated("hour", "2025-10-26", source={"csv": "%H%z.csv"}, columns=columns)
    note = sh('echo "$ETL_RUN_DATE $ETL_RUN_HOUR" > seen', after=["t"])
    site.define(timezone="Europe/Berlin", tables={"t": table}, tasks={"note": note})
    site.write("02+0200.csv", "day,n\n2025-10-26 00:30Z,1\n")
    site.write("02+0100.csv", "day,n\n2025-10-26 01:30Z,9\n")
    summer, winter = "2025-10-26T02:00+0200", "2025-10-26T02:00+0100"
    for date, words in (
        ("2025-10-26T02", f"Say {summer} or {winter}."),
        ("2026-03-29T02", "the clocks skip it"),
        ("2025-10-26T05:30", "No hour begins"),
        ("2025-10-26", "loaded by the hour"),
    ):
        assert words in cli("run", "--date", date, code=2)["error"]
    good, bad = cli("backfill", "2025-10-26T00Z", winter, "t+", code=1)
    assert (good["date"], bad["date"]) == (summer, winter)
    ui = Buttons(site, history())
    assert ui.partitions("t") == {summer: "published", winter: "failed"}
    assert [v["passed"] for v in cli("checks", "t", "--date", summer) if v["check"] == "small"] == [
        True
    ]
    assert cli("approve", "t", "--reason", "It is right.")["date"] == winter
    assert (site.folder / "seen").read_text() == f"2025-10-26 {winter}\n"
    assert ui.materialize("t", partition=summer).status == "success"
    assert ui.partitions("t") == {summer: "published", winter: "published"}
    assert db.column("select n from t order by n") == [1, 9]


@pytest.mark.on("postgres")
def test_a_run_history_in_postgres_follows_skips_and_rollbacks_too(site, db, cli, monkeypatch):
    monkeypatch.setenv("DAGSTER_PG_URL", db.url)
    site.define(tables={"t": dated(), "u": dated(after=["t"])})
    deliver(site, 1), deliver(site, 3)
    with instance.opened(site.project) as history:
        ui = Buttons(site, history)
        for day in 1, 2, 3:
            ui.materialize(partition=f"2026-03-0{day}")
        assert agreed(ui) == {1: "published", 2: "failed", 3: "published"}
        assert agreed(ui, "u") == {1: "published", 3: "published"}
        cli("rollback", "u")
        assert "no longer see 2026-03-03" in ui.checks("u")["gate"].description


@pytest.mark.skipif(not THOROUGH, reason="It starts several processes.")
def test_workers_fill_a_partition_and_a_killed_run_fails_it(site, history, cli):
    wait = {"wait": sh("test $ETL_RUN_DATE = 2026-03-01 || (touch waiting; sleep 60)")}
    site.define(tables={"t": dated(checks=wait)})
    deliver(site, 1), deliver(site, 2)
    site.cli("run", "--date", "2026-03-01", "--workers", "2")
    killed = site.start("run", "--date", "2026-03-02")
    eventually((site.folder / "waiting").exists)
    killed.kill()
    assert cli("status", code=1)["died"]
    assert agreed(Buttons(site, history())) == {1: "published", 2: "failed"}
