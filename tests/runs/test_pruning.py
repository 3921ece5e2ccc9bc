"""`retention`, `prune`, and what `status` remembers of earlier runs."""

import datetime as dt

import dagster as dg
import pytest
import sqlalchemy as sa

from etl_assets.operations.prune import prune
from etl_assets.orchestration.internals.tables import state_of
from etl_assets.service import durations
from etl_assets.service.results import RunResult, StepResult
from tests.feeds.drops import drop_table
from tests.runs.buttons import Buttons
from tests.site import everywhere, pair_table, pairs_csv

SMALL = {"small": {"range": "n", "max": 5}}


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_old_runs_go_whole_and_the_asset_graph_stays(cli, site, history, request, store):
    if store == "postgres":
        site.write(".env", f"DAGSTER_PG_URL={request.getfixturevalue(store).database().url}\n")
    period = {"column": "day", "every": "day", "start": "2026-03-01"}
    tables = {"t": pair_table(checks=SMALL)}
    tables["days"] = {"source": {"csv": "%d.csv"}, "columns": {"day": "date"}, "period": period}
    site.define(tables=tables, jobs={"j": {"select": "t"}}, retention={"runs": "0s"})
    site.write("t.csv", pairs_csv(1))
    needed = [cli("run", "--job", "j")["run_id"]]
    for day in ("01", "02"):
        site.write(f"{day}.csv", f"day\n2026-03-{day}\n")
    old = [cli("run", "--date", f"2026-03-{day}")["run_id"] for day in ("01", "02")]
    site.write("t.csv", pairs_csv(1, 9))
    needed.append(cli("run", "t", code=1)["run_id"])
    assert [cli("prune")["runs"] for _ in range(2)] == [2, 0]
    assert [run["run_id"] for run in cli("runs")] == needed[::-1]
    instance = history()
    assert Buttons(site, instance).partitions("days") == {
        "2026-03-01": "published",
        "2026-03-02": "published",
    }
    assert instance.get_latest_materialization_event(dg.AssetKey("t")).run_id == old[1]
    check = dg.AssetCheckKey(dg.AssetKey(["staging", "t"]), "small")
    results = instance.event_log_storage.get_asset_check_execution_history(check, 9)
    assert [result.run_id for result in results] == needed[::-1]
    with instance.run_storage.connect() as connection:
        keys = " ".join(connection.scalars(sa.text("select key from kvs")))
    files = " ".join(map(str, site.folder.rglob("*")))
    assert [run in keys + files for run in (*old, *needed)] == [False, False, True, True]


def test_a_run_deletes_old_ones_in_passing_only_with_retention(cli, site, history):
    for keys, count in (({}, 1), ({}, 2), ({"retention": {"runs": "90d"}}, 1)):
        site.define(tasks={"a": {}}, **keys)
        with history().run_storage.connect() as connection:
            connection.execute(sa.text("update runs set update_timestamp = '2020-01-01 00:00:00'"))
        cli("run")
        assert len(cli("runs")) == count


@everywhere
def test_orphans_are_listed_and_dropped_only_on_request_and_readers_keep_theirs(site, db):
    tables = {name: pair_table(checks=SMALL, max_rejects=1) for name in ("t", "former", "gone")}
    site.define(tables=tables)
    site.write("t.csv", pairs_csv(1) + "2,x\n")
    for name in [*tables] * 2:
        site.publish(name)
    site.define(name="another", tables={"theirs": pair_table(max_rejects=1)})
    site.publish("theirs"), site.publish("theirs")
    site.define(tables=tables)
    site.write("t.csv", pairs_csv(1, 9))
    assert site.publish("former").failed == ["small"]
    db.execute("drop table gone")
    site.define(tables={"t": tables["t"]}, retention={"rejects": "0s"})

    def pruned(**keys):
        removed, orphans = prune(site.run(), **keys)
        return removed, [(each.table.rpartition(".")[2], each.is_published) for each in orphans]

    assert pruned(drop_orphans=False) == ({"rejects": 2}, [("former", True), ("gone", False)])
    removed, orphans = pruned(drop_orphans=True)
    assert (removed["work_tables"], removed["rejects"], len(orphans)) == (3, 4, 2)
    assert pruned(drop_orphans=True) == ({}, [])
    work = {name.rpartition("_")[2] for name in db.work_tables()}
    assert (work, db.value("select count(*) from former")) == ({"t", "theirs"}, 1)


def test_a_feed_that_returns_after_a_prune_loads_no_file_twice(cli, site, db):
    tables = {"t": drop_table(), "v": {"source": {"sql": "select 1 as n"}, "view": True}}
    site.write("s_1.csv", "v\n1\n")
    site.define(tables=tables)
    site.publish(), site.publish("v")
    site.define(tasks={"a": {}})
    assert "prune --orphans" in cli.text("prune")
    assert cli.text("prune", "--orphans").count("The table itself stays") == 2
    site.define(tables=tables)
    site.publish()
    assert (db.value("select count(*) from t"), db.value("select n from v")) == (1, 1)


def test_status_points_out_a_step_that_took_far_longer_than_usual(cli, site, history):
    site.define(tables={"t": pair_table()})
    site.write("t.csv", pairs_csv(1))
    run_id = cli("run")["run_id"]

    def took(load, id="another", status="success", **keys):
        step = StepResult(
            "table", status, seconds={"load": load, "swap": 1}, published=True, **keys
        )
        report = RunResult(id, status, None, None, False, None, None, None, None, {"t": step})
        if status != "running":
            durations.learn(state_of(history(), site.project), report)
        return durations.slow_steps(state_of(history(), site.project), report)

    assert [took(load) for load in (9, 9, 9, 29)][-1] == {} and "slow" not in cli("status")
    took(200, run_id)
    assert cli("status")["slow"] == {"t": {"seconds": 201, "usual": 10, "phase": "load"}}
    assert "t took 3m, mostly in its load: far longer than its usual 10.0s." in cli.text("status")
    assert took(0, status="running", started_at=dt.datetime.now(dt.UTC) - dt.timedelta(minutes=1))
