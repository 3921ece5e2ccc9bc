"""What only dbt-duckdb has: files as sources, its own merges and hooks, and what is refused."""

import json

import pytest
import yaml

from etl_assets import Project
from etl_assets.api.scaffold import write_for_dbt
from etl_assets.errors import ProjectError
from etl_assets.project.dbt import duckdb_profile
from tests import servers
from tests.dbt.scenes import QUIET, build, contents, statuses, thorough
from tests.site import Site

POND = {
    "dbt_project.yml": """
name: pond
profile: pond
models: {+materialized: table}
seeds: {+fast: false}
""",
    "seeds/kinds.csv": "id,name,since,price\n1,it's ?,2026-03-01,-1.5\n2,,,\n",
    "models/fish.sql": """
{{ config(indexes=[{'columns': ['id'], 'unique': true}], alias='Fish', post_hook=[
     'delete from "FISH" where weight < 0',
     "copy {{ this }} to '{{ target.name }}.csv'"]) }}
select *, {'kinds': [kind]} as more, timestamptz '2026-03-01 20:00Z'::date as day
from {{ source('files', 'catch') }}
""",
    "models/sorted.sql": """
{{ config(post_hook="create or replace table {{ this }} as from {{ this }} where id < 3") }}
from {{ ref('fish') }}
""",
    "models/present.sql": """
{{ config(materialized='incremental', incremental_strategy='merge', unique_key='ID',
          merge_clauses={'when_not_matched': [{'action': 'insert', 'mode': 'by_name'},
                                              {'by': 'source', 'action': 'delete'}]}) }}
select id as "ID", weight from {{ ref('fish') }}
""",
    "models/seen.sql": """
{{ config(materialized='incremental', unique_key='id, kind', persist_docs={'relation': true}) }}
select id, kind, weight, more from {{ ref('fish') }}
""",
    "models/schema.yml": """
sources: [{name: files, tables: [{name: catch, config: {meta: {external_location: catch.csv}}}]}]
models:
  - {name: fish, columns: [{name: weight, data_tests: [not_null]}]}
  - name: seen
    description: Each fish that was ever caught.
    columns: [{name: id, data_tests: [unique]}]
""",
}
CATCHES = ["1,1,2.5\n2,,3\n3,1,4\n9,1,-1\n", "1,1,2.75\n2,,5\n4,2,1\n"]


def write_pond(folder, **keys):
    for name, text in POND.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    usual = {"type": "duckdb", "settings": {"TimeZone": "Asia/Tokyo", "threads": 1}}
    outputs = {name: usual | {"path": f"{name}.duckdb"} | keys for name in ("ours", "theirs")}
    outputs["ours"]["extensions"] = ["json"]  # dbt itself would download it.
    (folder / "profiles.yml").write_text(
        yaml.safe_dump({"pond": {"target": "ours", "outputs": outputs}})
    )


@pytest.fixture
def pond(python, tmp_path, monkeypatch):
    """A project that `init` has made for the dbt project beside it."""
    for name, value in (QUIET | {"DBT_PYTHON": python, "PATH": "/usr/bin:/bin"}).items():
        monkeypatch.setenv(name, value)
    write_pond(tmp_path / "pond")
    write_for_dbt(tmp_path / "warehouse", tmp_path / "pond")
    with Site(
        tmp_path / "warehouse", servers.file_database("duckdb", tmp_path / "pond", "ours")
    ) as site:
        yield site


def catch(pond, rows):
    pond.write("../pond/catch.csv", f"id,kind,weight\n{rows}")


def test_each_day_gives_what_dbt_gives_and_a_failing_test_holds_the_table(pond, oracle):
    folder = pond.folder.parent / "pond"
    theirs = servers.file_database("duckdb", folder, "theirs")
    for rows in CATCHES:
        catch(pond, rows)
        ours, nodes = build(pond), oracle.run(folder, "build", "--target", "theirs")
        assert (ours.errors, ours.held) == ({}, [])
        assert [node for node in nodes.values() if node[1] == "error"] == []
        assert statuses(ours.verdicts) == {n: e[1:3] for n, e in nodes.items() if e[0] == "test"}
        assert contents(pond.db) == contents(theirs)
        assert (folder / "ours.csv").read_text() == (folder / "theirs.csv").read_text()
    assert pond.db.column("select id from present order by id") == [1, 2, 4]

    catch(pond, "1,1,1\n5,1,\n")
    assert build(pond).held == ["fish"]
    assert contents(pond.db) == contents(theirs)
    assert (folder / "ours.csv").read_text() == (folder / "theirs.csv").read_text()


@thorough
def test_workers_take_turns_at_the_file_and_a_changed_source_file_is_read_again(pond):
    for rows in CATCHES:
        catch(pond, rows)
        pond.cli("run", "--workers", 3)
    assert pond.db.column("select id from seen order by id") == [1, 2, 3, 4]
    assert not any(each.problems for each in Project.load(pond.folder).doctor())


@thorough
def test_a_setting_lasts_no_longer_than_its_model_and_on_run_start_may_make_none(pond):
    hook = "set global integer_division = true"
    pond.write("../pond/models/a.sql", f"{{{{ config(pre_hook='{hook}') }}}} select 7 / 2 as n")
    half = {"source": {"sql": "select n, 7 / 2 as half from a"}}
    written = yaml.safe_load((pond.folder / "etl.yaml").read_text())
    pond.write("etl.yaml", yaml.safe_dump(written | {"tables": {"b": half}}))
    pond.cli("run", "+b")
    assert pond.db.rows("from b") == [(3, 3.5)]
    pond.write("../pond/dbt_project.yml", f"{POND['dbt_project.yml']}on-run-start: {hook}\n")
    assert "SET in on-run-start would not last" in build(pond, "a").errors["on-run-start"]


@thorough
def test_what_needs_dbts_own_connection_is_refused_by_name(pond):
    write_pond(pond.folder.parent / "pond", attach=[{"path": "other.duckdb"}])
    pond.write("../pond/models/sheet.sql", "from {{ source('office', 'book') }}")
    sources = [
        {"name": "office", "config": {"meta": {"plugin": "excel"}}, "tables": [{"name": "book"}]}
    ]
    pond.write("../pond/models/office.yml", json.dumps({"sources": sources}))
    with pytest.raises(ProjectError, match=r"(?s)`attach` in.*plugin, in sheet"):
        Project.load(pond.folder)


SNAKE = """
def model(dbt, session):
    dbt.config(materialized="incremental")
    return dbt.ref("fish").filter("id = 1" if dbt.is_incremental else "true").select("id")
"""


@thorough
def test_dbt_itself_runs_a_python_model_that_is_listed_as_unchecked(pond):
    catch(pond, CATCHES[0])
    pond.write("../pond/models/snake.py", SNAKE)
    pond.write("../pond/models/tail.sql", "from {{ ref('snake') }}")
    with pytest.raises(ProjectError, match=r"(?s)is a Python model.*unchecked: \[snake\]"):
        Project.load(pond.folder)
    written = yaml.safe_load((pond.folder / "etl.yaml").read_text())
    written["dbt"]["unchecked"] = ["snake"]
    pond.write("etl.yaml", yaml.safe_dump(written))
    assert build(pond, "+tail").errors == {}
    pond.cli("run", "--workers", 3)
    assert pond.db.column("select id from tail order by id") == [1, 1, 2, 3]
    assert build(pond, "snake", rebuild=["snake"]).errors == {}
    assert pond.db.column("select id from snake order by id") == [1, 2, 3]
    pond.write("../pond/models/snake.py", SNAKE.replace('"id"', '"fin"'))
    assert "fin" in build(pond, "snake").errors["snake"]
    assert pond.db.column("select id from snake order by id") == [1, 2, 3]


def test_a_secret_among_the_profiles_settings_is_refused_and_not_kept():
    target = {"path": "md:pond", "settings": {"s3_secret_access_key": "hush", "threads": 1}}
    assert duckdb_profile.settings_of(target) == {"threads": "1"}
    assert list(
        duckdb_profile.unsupported({"target": target, "profile_keys": ["secrets"]}, [])
    ) == [
        "a `path` in its profile that is no local file",
        "`secrets` in its profile",
        "the secret setting s3_secret_access_key in its profile",
    ]
