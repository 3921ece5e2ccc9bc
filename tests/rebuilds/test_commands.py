"""Rebuilds, verification and stale periods through the command line, in real runs."""

import shlex

import dagster as dg

from etl_assets import load_definitions
from tests.rebuilds.scenes import NEW, define, model, pairs, run_both
from tests.site import DAY, pair_table
from tests.swap.scenes import stops

SMALL = {"small": {"range": "n", "max": 5}}


def follow(cli, advice):
    for command in advice:
        cli(*shlex.split(command)[1:])


def test_verify_finds_drift_and_a_job_alerts_of_it_and_loads_nothing(site, db, cli, webhook):
    jobs = {"audit": {"verify": True, "schedule": "0 5 * * 0"}}
    define(site, jobs=jobs, alerts=[webhook.url]), run_both(site, "1,1")
    assert cli("verify")["b"]["unchanged"] == 1
    run_both(site, "1,7")
    assert cli("verify", "b", code=1)["b"]["changed"] == 1
    steps = cli("run", "--job", "audit", "--workers", 2, code=1)["steps"]
    assert [step["status"] for step in steps.values()] == ["success", "failed"]
    assert "verification of b failed" in webhook[0]["title"] and pairs(db) == [(1, 1)]
    assert "1 changed" in webhook[0]["message"] and "b --rebuild" in webhook[0]["message"]
    job = load_definitions(site.folder).resolve_job_def("audit")
    with dg.instance_for_test() as instance:
        assert not job.execute_in_process(instance=instance, raise_on_error=False).success
    assert cli("run", "b", "--rebuild")["steps"]["b"]["rebuilt"] == "--rebuild asks for it"
    assert len(webhook) == 1  # Only a verification says that it has recovered.
    cli("run", "--job", "audit")
    assert "recovered" in webhook[1]["title"]


def test_approve_and_failed_carry_a_rebuild_on(site, db, cli):
    define(site, t=pair_table(checks=SMALL)), run_both(site, "1,1")
    site.write("t.csv", "id,n\n1,9\n"), cli("run", "--rebuild", code=1)
    assert cli("approve", "t", "--reason", "restated")["steps"]["b"]["rebuilt"]
    site.write("t.csv", "id,n\n1,8\n"), cli("run", "--rebuild", code=1)
    site.write("t.csv", "id,n\n1,2\n"), cli("run", "--failed")
    assert pairs(db) == [(1, 2)]


def test_a_backfill_and_a_rollback_reach_the_periods_that_follow(site, db, cli):
    columns = {"day": "date", "n": "integer"}
    total = "select :period_start as day, sum(n) as n from days where day < :period_end"
    tables = {
        "days": {"source": {"csv": "%d.csv"}, "period": {"column": "day", "every": "day"}},
        "months": {"source": {"sql": total}, "period": {"column": "day", "every": "month"}},
    }
    site.define(tables={name: table | {"columns": columns} for name, table in tables.items()})
    for day in (DAY, second := DAY.replace(day=2)):
        site.write(f"{day:%d}.csv", f"day,n\n{day},1\n")
    site.publish("days", date=second), site.publish("months")
    cli("backfill", "--missing", DAY, second)
    assert db.column("select n from months") == [2]
    advice = cli("rollback", "days")["mend"]
    assert [each["status"] for each in cli("periods", "months")] == ["stale"]
    follow(cli, advice)
    assert db.column("select n from months") == [1]


def test_an_environment_stops_where_production_would_and_tells_of_a_hold(site):
    environments = {"ci": {"schema": "ci"}}
    define(site, environments=environments), run_both(site, "1,1"), run_both(site, "2,2")
    site.environment, warnings = "ci", []
    define(site, model(f"select id, n as other from t where {NEW}"), environments=environments)
    with stops("production would stop it: n would be dropped"):
        site.publish("b")
    site.publish("b", alter=["b"], warn=warnings.append)
    assert "would be held in production, by its check rebuild" in warnings[0]


def test_a_backfill_passes_through_a_table_with_no_period(site, db, cli):
    columns = {"columns": {"day": "date", "n": "integer"}}
    total = {"source": {"sql": "select :period_start as day, sum(n) as n from m"}}
    tables = {
        "days": {"source": {"csv": "%d.csv"}, "period": {"column": "day", "every": "day"}}
        | columns,
        "m": {"source": {"sql": "select * from days"}},
        "months": total | {"period": {"column": "day", "every": "month"}} | columns,
    }
    site.define(tables=tables)
    for day in (DAY, second := DAY.replace(day=2)):
        site.write(f"{day:%d}.csv", f"day,n\n{day},1\n")
    site.publish("days"), site.publish("m"), site.publish("months")
    site.publish("days", date=second)
    assert [each["status"] for each in cli("periods", "months")] == ["stale"]
    cli("backfill", "--missing")
    assert db.column("select n from months") == [2]


def test_rows_that_were_loaded_whole_are_missing_periods_once_the_table_has_those(site, db, cli):
    db.execute(
        "create table src (day date)", "insert into src values ('2026-01-05'), ('2026-03-01')"
    )
    columns = {"columns": {"day": "date", "n": "integer"}}
    site.define(tables={"t": {"source": {"sql": "select day, 1 as n from src"}} | columns})
    site.publish()
    sql = "select day, 2 as n from src where day >= :period_start and day < :period_end"
    period = {"period": {"column": "day", "every": "month"}, "allow_empty": True}
    site.define(tables={"t": {"source": {"sql": sql}} | columns | period}), site.publish()
    assert cli("verify", code=1)["t"]["added"] == 1
    cli("backfill", "--missing")
    assert db.column("select n from t") == [2, 2]
