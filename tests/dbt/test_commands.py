"""A dbt project from `init` onwards, through the command line and Dagster."""

import pytest
import yaml

from etl_assets import Project
from etl_assets.api.scaffold import write_for_dbt
from etl_assets.errors import ProjectError
from tests.dbt.scenes import QUIET, thorough, write_profile
from tests.site import Site

STALL = {
    "dbt_project.yml": "{name: stall, profile: stall, models: {+materialized: table}}",
    "models/01 raw-data/sales.sql": "select * from {{ source('till', 'receipts') }}",
    "models/takings.sql": "{{ config(tags='every day') }} "
    "select sum(net) as net from {{ ref('sales') }}",
    "models/broken.sql": "select {{ exceptions.raise_compiler_error('oh no') if execute }}",
    "models/schema.yml": """
sources: [{name: till, schema: public, tables: [{name: receipts}]}]
models:
  - name: sales
    description: What was sold.
    columns:
      - name: id
        data_tests:
          - unique: {name: "sold-only-once(per.id)"}
          - unique: {name: weighed, config: {fail_calc: "coalesce(sum(n_records), 0)"}}
unit_tests:
  - name: adds_wrongly
    model: takings
    given: [{input: ref('sales'), rows: [{net: 1}, {net: 2}]}]
    expect: {rows: [{net: 4}]}
""",
}


def test_a_project_goes_from_init_to_an_approved_load_and_stays_as_it_is(
    python, postgres, tmp_path, monkeypatch
):
    db = postgres.database()
    db.execute("create table receipts as select 1 as id, 3 as net")
    for name, value in (QUIET | {"DBT_PYTHON": python, "PATH": "/usr/bin:/bin"}).items():
        monkeypatch.setenv(name, value)
    with Site(tmp_path / "warehouse", db) as site:
        for name, text in STALL.items():
            site.write(f"../stall/{name}", text)
        write_profile(tmp_path / "stall", "stall", ours=db)
        files = sorted((tmp_path / "stall").rglob("*"))
        project = Project.init(site.folder, tmp_path / "stall/dbt_project.yml")

        steps = site.ask("run", "--workers", 2, code=1)["steps"]
        assert "oh no" in steps["broken"]["error"] and "broken.sql" in steps["broken"]["error"]
        assert db.column("select net from takings") == [3]

        db.execute("insert into receipts values (1, 4)")
        assert project.run("+tag:every day").steps["sales"].held
        assert db.column("select net from sales") == [3]
        assert "weighed: 1 of its failing rows" in site.cli("checks", "sales").stdout
        project.approve("sales", reason="it was sold twice")
        assert db.column("select net from takings") == [7]

        (unit_test,) = project.test()
        assert not unit_test.passed and unit_test.error is None
        graph = project.definitions().resolve_asset_graph()
        shown = [each.description for each in graph.asset_nodes if each.key.path[-1] == "sales"]
        assert any("What was sold." in text and "receipts" in text for text in shown)
        assert sorted((tmp_path / "stall").rglob("*")) == files


@thorough
def test_a_project_is_valid_with_no_database_and_no_password(python, tmp_path):
    login = {"host": "127.0.0.1", "port": 1, "user": "ann", "password": "{{ env_var('SECRET') }}"}
    write_stall(tmp_path, login)
    keys = {"connections": {"warehouse": "${URL}"}, "dbt": {"project": ".", "python": python}}
    (tmp_path / "etl.yaml").write_text(yaml.safe_dump({"name": "stall", **keys}))
    assert list(Project.load(tmp_path).spec.tables) == ["one"]


def write_stall(folder, login):
    output = {"type": "postgres", "dbname": "stall", "schema": "sales", **login}
    profile = {"stall": {"target": "dev", "outputs": {"dev": output}}}
    (folder / "models").mkdir()
    (folder / "models/one.sql").write_text("select 1 as n")
    (folder / "dbt_project.yml").write_text(STALL["dbt_project.yml"])
    (folder / "profiles.yml").write_text(yaml.safe_dump(profile))


def test_init_keeps_the_profiles_variables_and_puts_its_password_apart(tmp_path):
    host = "{{ env_var('HOST', '127.0.0.1') }}"
    write_stall(tmp_path, {"host": host, "port": 1, "user": "ann", "password": "p@ss"})
    write_for_dbt(tmp_path / "new", tmp_path)
    written = yaml.safe_load((tmp_path / "new/etl.yaml").read_text())
    url = "postgresql://ann:${WAREHOUSE_PASSWORD}@${HOST:-127.0.0.1}:1/stall"
    assert written["connections"]["warehouse"]["url"] == url and written["dbt"]["project"] == ".."
    assert "p%40ss" in (tmp_path / "new/.env").read_text()


def test_init_refuses_another_adapter_and_writes_nothing(tmp_path):
    write_stall(tmp_path, {"type": "bigquery"})
    with pytest.raises(ProjectError, match="dbt's bigquery adapter is not supported"):
        Project.init(tmp_path / "new", tmp_path / "dbt_project.yml")
    assert not (tmp_path / "new").exists()
