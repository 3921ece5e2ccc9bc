"""The doctor tells beforehand what a run would meet."""

import json
from dataclasses import asdict

import pytest

from etl_assets.operations.doctor import examine
from etl_assets.project.order.plan import Plan
from tests.servers import free_port
from tests.site import everywhere, pair_table
from tests.swap.scenes import act_as, define, native, postgres_only, publish_rows, role


def findings(site):
    project = site.project
    return {finding.step: finding for finding in examine(project, Plan(project))}


def test_it_creates_no_sqlite_file(site):
    define(site)
    assert json.loads(json.dumps(asdict(findings(site)["t"]))) == {
        "step": "t",
        "method": "rename",
        "reason": "the table is new",
        "differences": [],
        "missing_rights": [],
        "warnings": [],
        "problems": [],
        "decision": "rebuild",
        "because": "the table does not exist yet",
        "versions": 0,
        "versions_bytes": None,
    }
    assert [path.name for path in site.folder.iterdir()] == ["etl.yaml"]


@everywhere
def test_it_names_the_differences_and_makes_no_ledger(site, db):
    db.execute("create table t (id integer primary key, note varchar(9))")
    define(site)
    finding = findings(site)["t"]
    assert [line.split(",")[0] for line in finding.differences] == [
        "n would be added",
        "note would be dropped",
    ]
    assert "--alter t" in finding.problems[0] and db.tables() == ["t"]


@everywhere
def test_it_foretells_the_method_and_its_reason(site, db):
    tables = {"t": pair_table(), "u": pair_table(mode="merge")}
    for together in ([], [["t", "u"]]):
        site.define(tables=tables, together=together)
        publish_rows(site, count=1, n=1), site.publish("u")
        told, done = findings(site)["t"], publish_rows(site, count=1, n=1)
        assert (told.method, told.reason) == (done.method, done.reason)
        assert told.differences == told.problems == told.missing_rights == []


@native
def test_it_names_a_view_that_would_stop_the_table(site, db):
    define(site)
    publish_rows(site, count=1, n=1)
    db.execute("create view needy as select n from t")
    define(site, columns={"id": "integer"})
    assert "needy" in findings(site)["t"].problems[0]


@postgres_only
def test_it_lists_missing_grants_and_hidden_rows(site, db):
    db.execute(
        "create table t (id serial primary key, n integer)",
        "alter table t enable row level security",
    )
    act_as(site, role(db, "select on t"), work_schema="work")
    define(site)
    finding = findings(site)["t"]
    assert finding.missing_rights == [
        "create on the database, to make schema work",
        "insert, update, delete on public.t",
        "usage, update on sequence t_id_seq",
    ]
    assert finding.method == "in_place" and "row security" in finding.problems[0]


def test_a_database_that_cannot_be_reached_is_a_problem_of_its_steps_alone(site):
    site.define(
        connections={"down": f"postgresql://user:hunter2@127.0.0.1:{free_port()}/db"},
        tables={
            "t": pair_table(),
            "there": pair_table(connection="down"),
            "copy": {"source": {"sql": "select 1 as n", "connection": "down"}},
        },
    )
    found = findings(site)
    assert (found["t"].problems, found["there"].method) == ([], None)
    for name in ("there", "copy"):
        assert "cannot connect to down" in found[name].problems[0]
    assert "hunter2" not in repr(found)


@everywhere
def test_tables_behind_nested_views_are_named_until_the_step_states_them(site, db):
    define(site)
    publish_rows(site, count=1, n=1)
    db.execute("create view a as select n from t", "create view b as select n from a")
    reading = {"source": {"sql": "select n from b"}}
    site.define(
        tables={"t": pair_table(), "blind": reading, "told": reading | {"reads": ["t"]}},
        tasks={"report": {"export": {"table": "b", "to": "b.csv"}}},
    )
    found = findings(site)
    assert {name for name in found if found[name].problems} == {"blind", "report"}
    assert "view b, which hides the table t" in found["blind"].problems[0]


@pytest.mark.on("mariadb", "mysql")
def test_it_foretells_what_only_this_engine_refuses_and_no_more(site):
    define(site, columns={"id": "text", "n": "integer"}, publish="in_place")
    publish_rows(site, count=1, n=1)
    define(site, columns={"id": "text", "n": "integer", "w": "date"}, publish="in_place")
    finding = findings(site)["t"]
    assert finding.differences == ["w would be added, as date"]
    assert "cannot change columns" in finding.problems[0]
