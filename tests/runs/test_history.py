"""Where run history is kept, and that nothing secret is kept with it."""

import dagster as dg
import pytest

from tests.runs.steps import sh
from tests.servers import free_port
from tests.site import pair_table, pairs_csv


@pytest.fixture
def small(site):
    site.define(tables={"t": pair_table()}, tasks={"hello": sh("echo good morning")})
    site.write("t.csv", pairs_csv(2))


@pytest.mark.usefixtures("small")
def test_dagsters_own_storage_and_ours_read_each_others_files(cli, site, monkeypatch):
    @dg.asset
    def theirs():
        pass

    home = site.folder / "home"
    home.mkdir()
    monkeypatch.setenv("DAGSTER_HOME", str(home))
    with dg.DagsterInstance.from_config(str(home)) as stock:
        assert dg.materialize([theirs], instance=stock).success
        run_id = cli("run")["run_id"]
        assert stock.get_run_by_id(run_id).is_success
        assert stock.get_latest_materialization_event(dg.AssetKey("t")).run_id == run_id
        assert len(stock.get_run_step_stats(run_id)) == 5
        assert len(stock.event_log_storage.get_all_run_ids()) == 2
        event = stock.all_logs(run_id, dg.DagsterEventType.ASSET_MATERIALIZATION)[-1]
        assert event.dagster_event.step_handle.to_key() == event.step_key
        assert event.message.startswith("Materialized value")
        assert (home / f"history/runs/{run_id}.db").stat().st_size < 70_000
        assert [run["run_id"] for run in cli("runs")] == [run_id]
        stock.upgrade()
        stock.delete_run(run_id)
        assert not stock.all_logs(run_id)
    assert not (site.folder / ".etl-assets").exists()


@pytest.mark.usefixtures("small")
def test_with_a_url_history_lives_in_postgresql(cli, site, postgres):
    store = postgres.database()
    site.write(".env", f"DAGSTER_PG_URL={store.url}\n")
    report = cli("run")
    assert store.rows("select run_id, status from runs") == [(report["run_id"], "SUCCESS")]
    assert cli("status") == report
    stored = "".join(event for (event,) in store.rows("select event from event_logs"))
    assert stored.count("dagster/column_schema") == 2  # Of the staging asset, and of the table.
    assert "StepHandle" not in stored
    assert not list(site.folder.glob(".etl-assets/**/*.db"))


@pytest.mark.usefixtures("small")
def test_runs_and_logs_find_past_work(cli):
    first, second = cli("run"), cli("run", "hello")
    assert [run["run_id"] for run in cli("runs")] == [second["run_id"], first["run_id"]]
    assert second["run_id"][:8] in cli.text("runs", "--limit", 1)
    log = cli.text("logs", first["run_id"][:6], "t")
    assert "published 2 rows by rename" in log
    assert "good morning" not in log
    assert "good morning" in cli.text("logs", first["run_id"])
    assert "no run" in cli("status", "zz", code=2)["error"]


def test_the_password_of_a_connection_that_no_step_opens_is_hidden_too(cli, site):
    site.write(".env", "ERP=postgresql://me:unopened-pass@erp/db\n")
    site.define({"erp": "${ERP}"}, tasks={"a": sh("echo $ERP; false")})
    assert "postgresql://me:***@erp/db" in cli("run", code=1)["steps"]["a"]["error"]


@pytest.mark.on("postgres")
def test_a_password_is_hidden_also_as_programs_get_it(cli, site, db):
    url = db.url.replace("@", ":pun!ctu$ation@")
    site.define({"warehouse": url}, tasks={"a": sh("echo $ETL_DATABASE_URL; false")})
    assert "postgres:***@" in cli("run", code=1)["steps"]["a"]["error"]


def test_a_password_reaches_neither_output_nor_history(cli, site):
    url = f"postgresql://me:s3cr%40tword@127.0.0.1:{free_port()}/db"
    site.write(".env", f"URL={url}\n")
    site.write(
        "leak.py", f"def go(context):\n    context.log({url!r})\n    raise OSError({url!r})\n"
    )
    tasks = {"leak": {"python": "leak:go", "after": []}, "env": sh("echo $URL; false")}
    site.define({"erp": "${URL}"}, tables={"t": pair_table(connection="erp")}, tasks=tasks)
    output = cli.text("run", code=1) + cli.text("logs", cli("status", code=1)["run_id"])
    assert "cannot connect to erp" in output.lower()
    stored = b"".join(
        f.read_bytes() for f in (site.folder / ".etl-assets").rglob("*") if f.is_file()
    )
    assert "tword" not in output
    assert b"tword" not in stored
