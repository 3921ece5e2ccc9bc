"""An erased person does not come back with a table that moves to another database."""

import json
import shutil

import pytest

from etl_assets import Project
from etl_assets.operations.erase import erase
from tests.servers import free_port
from tests.swap.scenes import stops
from tests.versions.scenes import ANN, BO, api, people, publish_people

NEW = {"new": "sqlite:///new.db"}


@pytest.fixture
def erased(site):
    """A table of two people with a held load, a backup of it, and then one of them erased."""
    move(site)
    publish_people(site, f"1,{ANN},0", f"2,{BO},0"), publish_people(site, f"1,{ANN},1", f"2,{BO},1")
    move(site, {"t": people(connection="old", review="always")})
    site.stage()
    shutil.copy(site.folder / "old.db", site.folder / "backup.db")
    api(site).erase("t", "email", ANN, reason="asked")


def step(site, name="t"):
    return api(site).run(name).steps[name]


def move(site, tables=None, old="sqlite:///old.db", **keys):
    tables = tables or {"t": people(connection="old")}
    site.define(NEW | {"old": old}, tables=tables, environments={"dev": {"schema": "dev"}}, **keys)


def test_a_move_waits_until_the_old_database_can_be_asked(site, erased):
    site.write("moved.csv", (site.folder / "t.csv").read_text())
    tables = {"t": people(connection="new", source={"csv": "moved.csv"})}
    tables["raw"] = people(connection="new")
    tables["other"] = people(connection="new", source={"csv": "moved.csv"})
    move(site, tables, f"postgresql://etl@127.0.0.1:{free_port()}/down")
    steps = api(site).run().steps
    assert all("1 value erased from t" in steps[name].error for name in ("t", "raw"))
    assert steps["other"].published
    move(site, tables)
    assert [site.publish(name).load.written for name in ("t", "raw")] == [1, 1]
    left = api(site).erase("t", "id", 2, reason="asked", dry_run=True).not_reached
    assert "the table of that name in the connection old" in left
    assert "other, which has the same source: erase from it too" in left


def test_a_backup_stops_what_could_bring_the_rows_back_until_the_erasure_is_repeated(site, erased):
    move(site, {"t": people(connection="old", review="always")}, "sqlite:///backup.db")
    assert "Repeat each erase" in api(site).approve("t", reason="fine").steps["t"].error
    with stops("Repeat each erase"):
        api(site).rollback("t")
    with stops("Repeat each erase"):
        api(site).settle_erasures("t", "t", inherit=True, reason="restored")
    below = {"source": {"sql": "select * from t", "connection": "old"}, "connection": "new"}
    move(site, {"t": people(connection="old"), "m": below}, "sqlite:///backup.db")
    api(site).erase("t", "email", "another@example.com", reason="a new request")
    assert all("1 value erased from t" in step(site, name).error for name in "tm")
    api(site).erase("t", "email", ANN, reason="again")
    assert [each.written for each in api(site).run().steps.values()] == [1, 1]


@pytest.mark.parametrize(
    ("inherit", "rows", "lost"),
    [(True, 1, "history"), (False, 2, "history"), (True, 1, "ledger"), (False, 2, "nothing")],
)
def test_a_person_decides_for_a_successor_in_another_database(site, erased, inherit, rows, lost):
    site.write("u.csv", (site.folder / "t.csv").read_text())
    tables = {"u": people(connection="new", source={"csv": "u.csv"})}
    tables["v"] = {"source": {"sql": "select 1 as n", "connection": "old"}, "connection": "new"}
    move(site, tables, "sqlite:///" + ("other.db" if lost == "ledger" else "old.db"))
    if lost == "history":
        shutil.rmtree(site.folder / ".etl-assets")
    assert "erase u --inherit t --reason" in step(site, "u").error
    in_dev = Project.load(site.folder, env="dev")
    assert "erased from t" in in_dev.run("u").steps["u"].error
    assert api(site).settle_erasures("u", "t", inherit=inherit, reason="decided") == 1
    assert in_dev.run("u").steps["u"].written == site.publish("u").load.written == rows
    assert lost == "ledger" or step(site, "v").published


def test_a_table_that_has_moved_can_do_without_them_before_its_first_load(site, erased):
    move(site, {"t": people(connection="new")})
    assert api(site).settle_erasures("t", "t", inherit=False, reason="test data") == 1
    assert site.publish().load.written == 2


def test_a_rollback_stops_while_the_run_history_cannot_be_asked(site, erased, monkeypatch):
    move(site, old="sqlite:///backup.db")
    monkeypatch.setenv("DAGSTER_PG_URL", f"postgresql://etl@127.0.0.1:{free_port()}/down")
    monkeypatch.setattr("dagster_postgres.utils.time.sleep", lambda seconds: None)
    with stops("not rolled back. Cannot open the run history"):
        api(site).rollback("t")
    monkeypatch.setenv("DAGSTER_PG_URL", "")
    monkeypatch.setenv("DAGSTER_HOME", str(site.folder / "empty"))
    assert list(api(site).rollback("t").tables) == ["t"]


def test_one_database_can_do_without_them_and_a_renamed_project_still_stops(site, erased):
    move(site, old="sqlite:///test.db")
    api(site).settle_erasures("t", "t", inherit=False, reason="test data")
    assert step(site).written == 2
    move(site, old="sqlite:///third.db", name="renamed")
    assert "1 value erased from t" in step(site).error


def test_a_backup_from_before_a_rename_stops_under_its_old_name(site, erased):
    move(site, {"u": people(connection="old")})
    assert step(site, "u").written == 1
    move(site, old="sqlite:///backup.db")
    assert "1 value erased from u" in step(site).error
    api(site).erase("t", "email", ANN, reason="again")
    assert step(site).written == 1


def test_a_view_cannot_take_the_place_of_a_table_with_erasures(site):
    model = {"source": {"sql": "select * from t"}}
    site.define(tables={"t": people(), "m": model})
    publish_people(site, f"1,{ANN},1", f"2,{BO},1"), site.publish("m")
    erase(site.run(), site.project.tables["m"], "id", "1", dry_run=False)
    site.define(tables={"t": people(), "m": model | {"view": True}})
    with stops("a view cannot leave out"):
        site.publish("m", alter=["m"])


def test_another_part_of_the_same_file_keeps_its_rows(site):
    def part(records, field="id"):
        columns = {"id": {"type": "integer", "from": field}}
        return {"source": {"json": "d.json", "records": records}, "columns": columns}

    records = {"people": [{"id": 1, "n": 2}, {"id": 2, "n": 1}], "orders": [{"id": 1}]}
    site.write("d.json", json.dumps(records))
    site.define(tables={"t": part("people"), "orders": part("orders"), "n": part("people", "n")})
    site.publish(), api(site).erase("t", "id", 1, reason="asked")
    assert step(site, "orders").written == 1 and "--lift id" in step(site, "n").error
    api(site).lift_erasures("n", "id", reason="other numbers")
    assert step(site, "n").written == 2


def test_retiring_one_table_keeps_the_erasures_of_another(site):
    site.define(tables={"t": people(), "gone": people(source={"csv": "./t.csv"}, key="email")})
    publish_people(site, f"1,{ANN},1", f"2,{BO},1", "3,cy@example.com,1"), site.publish("gone")
    api(site).erase("t", "id", 1, reason="asked"), api(site).erase("gone", "id", 2, reason="asked")
    site.define(tables={"t": people(), "u": people(mode="merge")})
    api(site).settle_erasures("u", "gone", inherit=False, reason="another table")
    assert site.publish("u").load.written == 2


def test_a_lift_after_a_move_lasts_through_a_rename(site, erased):
    move(site, {"t": people(connection="new")})
    assert step(site).written == 1
    api(site).lift_erasures("t", "email", reason="withdrawn")
    move(site, {"u": people(connection="new")})
    assert step(site, "u").written == 2
