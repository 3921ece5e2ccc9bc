"""An approval publishes what its approver has seen and named, and no more."""

import sys

import pytest

from etl_assets import Project
from etl_assets.operations.changed import changed_tables
from tests.runs.conftest import Cli
from tests.site import everywhere, pair_table, pairs_csv
from tests.swap.scenes import approve, stops, swap_staged

FILES = {
    "sane.sql": "select * from @staged where n < 0",
    "source.py": "from parts import values\n\ndef rows(context):\n    return values.ROWS\n",
    "parts/values.py": "from . import base\nROWS = [{'id': 1, 'n': base.N}]\n",
    "parts/base.py": "N = 1\n",
    "rule.py": "def bad(rows):\n    return rows[:0]\n",
    "probe.py": "print(1)\n",
}


def define_with_files(site, **keys):
    for name, text in FILES.items():
        site.write(name, text)
    checks = {
        "sane": {"bad_rows": "sane.sql"},
        "rule": {"python": "rule:bad"},
        "probe": {"shell": [sys.executable, "probe.py", "data.csv"]},
    }
    site.write("data.csv", "1")
    site.define(tables={"t": {"source": {"python": "source:rows"}, "checks": checks, **keys}})


def edit(site, name):
    site.write(name, f"{FILES[name]}\n\n")


@pytest.mark.parametrize("name", FILES)
def test_an_edit_of_a_file_that_the_definition_names_is_a_change(site, name):
    define_with_files(site, review="always")
    site.publish(), approve(site), site.publish()
    site.write("data.csv", "2"), site.write("unrelated.py", "")
    assert changed_tables(site.run()) == set() and len(Project.load(site.folder).review()) == 1
    edit(site, name)
    assert changed_tables(site.run()) == {"t"}
    with stops("its definition has changed"):
        approve(site)


@pytest.mark.parametrize("name", ["sane.sql", "parts/base.py"])
def test_an_edit_voids_a_load_that_was_held_with_no_digest_of_its_files(site, db, name):
    define_with_files(site, review="always")
    site.publish()
    db.execute("update _etl_provenance set record = json_remove(record, '$.definition.files')")
    assert len(Project.load(site.folder).review()) == 1
    edit(site, name)
    with stops("its definition has changed"):
        approve(site)


def test_a_load_that_passed_other_checks_is_not_published(site):
    define_with_files(site)
    site.stage()
    edit(site, "sane.sql")
    with stops("its definition has changed"):
        swap_staged(site.run())


def test_a_process_that_has_run_a_function_runs_it_as_edited(site, db):
    define_with_files(site)
    site.publish()
    site.write("parts/base.py", "N = 200\n")
    site.publish()
    assert db.column("select n from t") == [200]


def hold_three(site):
    """Of three partners, a has failed a check, b has lost a row, and c has passed."""
    tables = {name: pair_table(f"{name}.csv") for name in "abc"}
    tables["a"]["checks"] = {"small": {"range": "n", "max": 5}}
    site.define(tables=tables | {"d": pair_table("c.csv")}, together=[list("abc")])
    for name, text in zip("abc", (pairs_csv(1, 9), "id,n\n1,1\n2,x\n", pairs_csv(1)), strict=True):
        site.write(f"{name}.csv", text)


@everywhere
def test_each_partner_whose_own_checks_failed_must_be_named(site, db):
    hold_three(site)
    site.publish("a")
    for name, partners in (("a", ()), ("c", ["a"])):
        with stops(r"together with .*b \(rejects\)"):
            approve(site, name, partners=partners)
    with stops("d is not published together with a"):
        approve(site, "a", partners=["b", "d"])
    assert "b" not in db.tables()
    approve(site, "a", partners=["b"])
    assert [site.history(name)[0].accepted for name in "abc"] == [["small"], ["rejects"], []]


def test_every_command_that_offers_an_approval_names_those_partners(site):
    hold_three(site)
    cli, offer = Cli(site.folder), "etl-assets approve a b --load"
    assert offer in cli("run", "a", code=1)["steps"]["a"]["error"]
    for words in (["review"], ["diff", "a"], ["approve", "a", "--reason", "x"]):
        text = " ".join(cli.text(*words, code=None).split())
        assert offer in text and "b (rejects)" in text
    assert cli("approve", "a", "b", "--reason", "x")["status"] != "failed"
