import importlib
import json
import sys

import dagster as dg
import pytest

import etl_assets
from etl_assets.orchestration import instance, names
from etl_assets.orchestration.runs.report import report_of
from tests.runs.steps import SMALL, select, sh, states
from tests.site import pair_table, pairs_csv


@pytest.fixture
def materialize(site, history):
    def run(*keys, defs=None, **options):
        defs = defs or etl_assets.load_definitions(site.folder)
        assets = [dg.AssetKey.from_user_string(key) for key in keys] or None
        job = defs.resolve_implicit_global_asset_job_def()
        return job.execute_in_process(
            instance=history(), asset_selection=assets, raise_on_error=False, **options
        )

    return run


def upstream(defs):
    return {
        spec.key.to_user_string(): sorted(dep.asset_key.to_user_string() for dep in spec.deps)
        for spec in defs.resolve_all_asset_specs()
    }


def test_loading_needs_no_secret_and_shows_files_edges_groups_and_checks(site):
    site.define(
        connections={"warehouse": "${NOT_SET_ANYWHERE}"},
        tables={
            "t": pair_table("in/t.csv", group="raw data", checks=SMALL),
            "u": select("select * from t join theirs using (id)"),
        },
        tasks={"prune": {"sql": ["delete from old"], "destructive": True, "after": ["u"]}},
    )
    defs = etl_assets.load_definitions(site.folder)
    dg.Definitions.validate_loadable(defs)
    edges = upstream(defs)
    assert edges["staging/t"] == ["test_files/in/t.csv"]
    assert (edges["t"], edges["staging/u"], edges["prune"]) == (
        ["staging/t"],
        ["t", "theirs"],
        ["u"],
    )
    specs = {spec.key.to_user_string(): spec for spec in defs.resolve_all_asset_specs()}
    assert specs["t"].group_name.startswith("raw_data")
    assert "destructive" in specs["prune"].kinds
    assert "join theirs" in specs["u"].description
    checks = defs.resolve_assets_def(["staging", "t"]).check_specs
    assert [(c.name, c.blocking) for c in checks] == [
        ("rejects", True), ("not_empty", True), ("key", True), ("cut_short", True),
        ("shrink", True), ("small", True),
    ]  # fmt: skip


def test_a_table_is_four_ops_whose_materializations_carry_counts_and_columns(site, materialize):
    site.define(tables={"t": pair_table()})
    site.write("t.csv", pairs_csv(3))
    result = materialize()
    ops = [event.step_key.split(".")[1] for event in result.get_step_success_events()]
    assert ops == ["truncate", "load", "swap", "analyze"]
    staging, table = (event.materialization for event in result.get_asset_materialization_events())
    for found in (staging.metadata, table.metadata):
        assert found["dagster/row_count"].value == 3
        assert [c.name for c in found["dagster/column_schema"].schema.columns] == ["id", "n"]
    assert staging.metadata["seconds"].value > 0
    for evaluation in result.get_asset_check_evaluations():
        assert evaluation.target_materialization_data.run_id == result.run_id


def test_production_alone_publishes_only_a_load_that_passed(site, db, materialize):
    site.define(tables={"t": pair_table(checks=SMALL)})
    site.write("t.csv", pairs_csv(1, 9))
    refused = materialize("staging/t")
    (check,) = (each for each in refused.get_asset_check_evaluations() if not each.passed)
    assert (check.metadata["value"].value, check.severity.value) == (1.0, "ERROR")
    assert [record.data for record in check.metadata["sample"].records] == [{"id": 1, "n": 9}]
    assert not materialize("t").success
    assert "t" not in db.tables()
    site.write("t.csv", pairs_csv(1, 2))
    assert materialize("staging/t").success
    assert materialize("t").success
    assert db.column("select n from t") == [2]


def test_a_run_from_the_ui_has_a_report_and_takes_its_date_from_the_config(
    site, history, materialize
):
    site.define(tables={"t": pair_table("%Y-%m-%d.csv"), "other": pair_table()})
    site.write("2026-03-01.csv", pairs_csv(1))
    config = {"resources": {"etl_assets": {"config": {"date": "2026-03-01"}}}}
    result = materialize("staging/t", "t", run_config=config)
    report = report_of(history(), site.project, result.run_id)
    assert (str(report.date), states(report)) == ("2026-03-01", {"t": "success"})


def test_their_assets_depend_on_our_tables_and_ours_on_theirs(site, db, materialize):
    @dg.asset
    def feed():
        db.execute("create table feed (n integer)", "insert into feed values (7)")

    @dg.asset(deps=["t"])
    def total():
        db.execute("create table total as select sum(n) as n from t")

    site.define(tables={"t": select("select n from feed")})
    defs = dg.Definitions.merge(
        dg.Definitions([feed, total]), etl_assets.load_definitions(site.folder)
    )
    assert materialize(defs=defs).success
    assert db.value("select n from total") == 7


def test_a_report_names_a_cause_that_lies_outside_its_steps(site, history, materialize):
    @dg.asset
    def feed():
        raise ValueError("The feed is empty.")

    def cause(*keys, **options):
        return report_of(history(), site.project, materialize(*keys, **options).run_id).cause

    site.define(tables={"t": select("select n from feed")}, tasks={"first": sh("true")})
    defs = dg.Definitions.merge(dg.Definitions([feed]), etl_assets.load_definitions(site.folder))
    assert cause(defs=defs) == "feed failed: ValueError: The feed is empty."
    config = {"resources": {"etl_assets": {"config": {"date": "today"}}}}
    assert '"today" is not a date' in cause("first", run_config=config)
    assert cause("staging/t", "t") is None  # The table fails, and says why itself.


def test_two_projects_merge(site):
    for name in "ab":
        text = f"name: {name}\nconnections: {{w: 'sqlite:///w.db'}}\ntasks: {{{name}: }}\n"
        site.write(f"{name}/etl.yaml", text)
    defs = dg.Definitions.merge(*(etl_assets.load_definitions(site.folder / name) for name in "ab"))
    dg.Definitions.validate_loadable(defs)
    assert upstream(defs) == {"a": [], "b": []}


def test_projects_with_the_same_names_merge_by_their_prefixes_and_commands_follow(
    site, monkeypatch
):
    monkeypatch.setenv("DAGSTER_HOME", str(site.folder / "home"))
    for name in "ab":
        tables = {"t": select(f"select '{name}' as side"), "u": select("select * from t")}
        keys = {"name": "shop", "connections": {"w": "sqlite:///w.db"}, "approve_in_ui": True}
        keys |= {"tables": tables, "jobs": {"night": {"schedule": "@daily"}}}
        site.write(f"{name}/etl.yaml", json.dumps(keys))
    parts = [etl_assets.load_definitions(site.folder / n, key_prefix=f"eu/{n}") for n in "ab"]
    own = dg.define_asset_job("own", etl_assets.selection("t+", key_prefix=["eu", "b"]))
    defs = dg.Definitions.merge(*parts, dg.Definitions(jobs=[own]))
    dg.Definitions.validate_loadable(defs)
    assert upstream(defs)["eu/a/staging/u"] == ["eu/a/t"]
    assert defs.resolve_schedule_def("eu__a__night_schedule")
    a, b = (etl_assets.Project.load(site.folder / name) for name in "ab")
    with instance.opened(b.spec) as history:
        run_id = defs.resolve_job_def("own").execute_in_process(instance=history).run_id
        assert (a.runs(), b.status().run_id) == ([], run_id)
        assert states(b.status()) == {"t": "success", "u": "success"}
        run_id = b.run("u").run_id
        key = dg.AssetKey(["eu", "b", "u"])
        assert history.get_latest_materialization_event(key).run_id == run_id
    with pytest.raises(etl_assets.ProjectError, match="several projects"):
        etl_assets.selection("t").resolve(defs.resolve_asset_graph())
    with pytest.raises(etl_assets.ProjectError, match="key_prefix"):
        etl_assets.load_definitions(site.folder / "a", key_prefix="a b")


def test_a_selection_takes_tables_with_their_staging_and_partners_and_nothing_of_theirs(site):
    @dg.asset(deps=["u"])
    def theirs():
        pass

    def selected(selection):
        return sorted(key.to_user_string() for key in selection.resolve(graph))

    tables = {"t": pair_table(), "p": pair_table(), "u": select("select * from t", group="g")}
    site.define(tables=tables, together=[["t", "p"]], tasks={"mail": {"after": ["u"]}})
    defs = dg.Definitions.merge(dg.Definitions([theirs]), etl_assets.load_definitions(site.folder))
    graph, selection = defs.resolve_asset_graph(), etl_assets.selection
    assert selected(selection("u+")) == ["mail", "staging/u", "u"]
    assert selected(selection("+u") - selection("group:g")) == ["p", "staging/p", "staging/t", "t"]
    assert selected(selection("mail") | dg.AssetSelection.assets(theirs)) == ["mail", "theirs"]
    with pytest.raises(etl_assets.ProjectError, match='Did you mean "mail"'):
        selected(selection("mial"))


def test_definitions_in_an_environment_change_nothing_of_production(site, db, cli, materialize):
    site.define(
        tables={"t": pair_table()},
        tasks={"mail": sh("touch mailed", after=["t"])},
        jobs={"night": {"schedule": "@daily"}},
        environments={"dev": {"schema": "dev"}},
    )
    site.write("t.csv", pairs_csv(2))
    defs = etl_assets.load_definitions(site.folder, env="dev")
    assert materialize(defs=defs).success
    assert (db.tables(), cli("runs"), (site.folder / "mailed").exists()) == ([], [], False)
    assert cli("diff", "t", "--env", "dev")["added"] == 2
    assert defs.resolve_schedule_def("night_schedule").default_status.name == "STOPPED"


def test_the_component_loads_from_a_defs_yaml(site, monkeypatch):
    site.define(tables={"t": pair_table()}, environments={"dev": {"schema": "dev"}})
    site.write("team/__init__.py", "")
    site.write("team/defs/__init__.py", "")
    text = "type: etl_assets.EtlAssetsComponent\nattributes:\n  project: ../../../etl.yaml\n"
    site.write("team/defs/warehouse/defs.yaml", text)
    site.write("team/defs/dev/defs.yaml", text + "  key_prefix: dev\n  env: dev\n")
    monkeypatch.syspath_prepend(site.folder)
    tree = dg.ComponentTree(
        defs_module=importlib.import_module("team.defs"), project_root=site.folder
    )
    edges = upstream(tree.build_defs())
    assert (edges["t"], edges["dev/t"]) == (["staging/t"], ["dev/staging/t"])


def test_the_workspace_falls_back_to_the_example(site, monkeypatch):
    def loaded():
        sys.modules.pop("etl_assets.definitions", None)
        defs = importlib.import_module("etl_assets.definitions").defs
        dg.Definitions.validate_loadable(defs)
        return upstream(defs)

    monkeypatch.chdir(site.folder)
    assert "staging/orders" in loaded()
    site.define(tasks={"here": {}})
    assert list(loaded()) == ["here"]
    site.write("b/etl.yaml", "name: b\nconnections: {w: 'sqlite:///w.db'}\ntasks: {there: }\n")
    monkeypatch.setenv("ETL_ASSETS_PROJECT", "b")
    assert list(loaded()) == ["there"]


def test_a_job_waits_for_another_groups_writer_when_its_own_is_left_out(site, history):
    tasks = {
        "near": {"group": "one", "writes": ["x"]},
        "far": sh("false", group="two", writes=["x"]),
        "a_reader": {"group": "one", "reads": ["x"]},
    }
    site.define(tasks=tasks, jobs={"part": {"select": ["far", "a_reader"]}})
    defs = etl_assets.load_definitions(site.folder)
    dg.Definitions.validate_loadable(defs)
    result = defs.resolve_job_def("part").execute_in_process(
        instance=history(), raise_on_error=False
    )
    report = report_of(history(), site.project, result.run_id)
    assert states(report) == {"far": "failed", "a_reader": "skipped"}


def test_names_that_dagster_would_refuse_still_run(cli, site):
    checks = {"größe ok?": {"not_null": "n"}, "context": {"not_null": "n"}}
    tables = {name: pair_table(checks=checks) for name in ("a b", "a_b", "sales.a", "def", "1")}
    together = [["a b", "a_b"]]
    site.define(
        tables=tables,
        tasks={"in": {"after": ["def"]}},
        together=together,
        jobs={name: {} for name in ("for", "load_def", "stage_def", "task_in")},
    )
    site.write("t.csv", pairs_csv(1))
    dg.Definitions.validate_loadable(etl_assets.load_definitions(site.folder))
    assert set(states(cli("run", "--job", "for")).values()) == {"success"}
    assert names.identifier("a b") != names.identifier("a-b")
