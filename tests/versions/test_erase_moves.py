"""An erased person does not come back with a table that moves to another database."""

import shutil

import pytest

from tests.servers import free_port
from tests.versions.scenes import ANN, BO, api, people, publish_people

NEW = {"new": "sqlite:///new.db"}


@pytest.fixture
def erased(site):
    """A table of two people, a backup of it, and then one of them erased."""
    site.define({"old": "sqlite:///old.db"}, tables={"t": people(connection="old")})
    publish_people(site, f"1,{ANN},1", f"2,{BO},1")
    shutil.copy(site.folder / "old.db", site.folder / "backup.db")
    api(site).erase("t", "email", ANN, reason="asked")


def step(site, name="t"):
    return api(site).run(name).steps[name]


def test_a_move_waits_until_the_old_database_can_be_asked(site, erased):
    site.write("moved.csv", (site.folder / "t.csv").read_text())
    site.write("other.csv", "id,email,n\n")
    tables = {"t": people(connection="new", source={"csv": "moved.csv"})}
    tables["raw"] = people(connection="new")
    tables["other"] = people(connection="new", source={"csv": "other.csv"}, allow_empty=True)
    site.define(NEW | {"old": f"postgresql://etl@127.0.0.1:{free_port()}/down"}, tables=tables)
    steps = api(site).run().steps
    assert all("1 value had been erased from t" in steps[name].error for name in ("t", "raw"))
    assert steps["other"].published
    site.define(NEW | {"old": "sqlite:///old.db"}, tables=tables)
    assert [each.written for each in api(site).run("t", "raw").steps.values()] == [1, 1]


def test_a_backup_stops_its_table_until_each_erasure_is_repeated(site, erased):
    api(site).erase("t", "id", 2, reason="asked")
    site.write("t.csv", f"id,email,n\n1,{ANN},1\n2,{BO},1\n3,cy@example.com,1\n")
    site.define({"old": "sqlite:///backup.db"}, tables={"t": people(connection="old")})
    api(site).erase("t", "email", ANN, reason="again")
    assert "knows of 1" in step(site).error
    api(site).erase("t", "id", 2, reason="again")
    api(site).lift_erasures("t", "email", reason="a mistake")
    assert step(site).written == 2


def test_a_person_can_let_it_load_without_them(site, erased):
    site.define(NEW, tables={"t": people(connection="new")})
    assert "erase t --retire t --reason" in step(site).error
    assert api(site).settle_erasures("t", "t", inherit=False, reason="test data") == 1
    assert [step(site).written, step(site).written] == [2, 2]
    assert [entry.reason for entry in api(site).history("t") if entry.action == "lift"] == [
        "test data"
    ]


def test_retiring_one_table_keeps_the_erasures_of_another(site):
    site.define(tables={"t": people(), "gone": people(source={"csv": "./t.csv"}, key="email")})
    publish_people(site, f"1,{ANN},1", f"2,{BO},1", "3,cy@example.com,1"), site.publish("gone")
    api(site).erase("t", "id", 1, reason="asked"), api(site).erase("gone", "id", 2, reason="asked")
    site.define(tables={"t": people(), "u": people(mode="merge")})
    api(site).settle_erasures("u", "gone", inherit=False, reason="another table")
    assert site.publish("u").load.written == 2
