"""A run's first load begins before Dagster is imported, and ends as any other does."""

import subprocess
import sys
import threading

import pytest

from etl_assets import EtlError, Project
from etl_assets.orchestration.runs import head_start, run_requests
from etl_assets.project.order.plan import Plan
from tests.site import pair_table, pairs_csv

pytestmark = pytest.mark.on("postgres")


@pytest.fixture
def loads(site, monkeypatch):
    """The tables that a head start has loaded, of a project in which any file is large."""
    names, load = [], head_start.load
    monkeypatch.setattr(head_start, "SMALLEST", 1)
    monkeypatch.setattr(head_start, "_PATIENCE", 60)
    monkeypatch.setattr(head_start, "load", lambda run, t: (names.append(t.name), load(run, t)))
    site.write("t.csv", pairs_csv(3))
    site.define(tables={"t": pair_table(checks={"small": {"range": "n", "max": 5}})})
    return names


def run(site, **options):
    return Project.load(site.folder).run(**options)


def states(db):
    return [state for (state,) in db.rows("select state from _etl_loads order by id")]


def test_the_ops_take_the_load_over_and_the_gate_holds(site, db, loads):
    report = run(site)
    step = report.steps["t"]
    assert (report.status, step.written, report.started_at) == ("success", 3, step.started_at)
    site.write("t.csv", pairs_csv(4, n=9))
    assert run(site).steps["t"].held and db.rows("select count(*) from t") == [(3,)]
    assert run(site, accept=["t.small"]).ok and db.rows("select count(*) from t") == [(4,)]
    assert loads == ["t"] * 2, "the third would have voided a held load before there was a run"
    assert len(states(db)) == 3


def test_an_error_after_the_first_rows_fails_the_op(site, db, loads, monkeypatch):
    def fail(run, table):
        run.warn("The feed is odd.")
        run.progress(1)
        raise EtlError("the file broke off.")

    monkeypatch.setattr(head_start, "load", fail)
    step = run(site).steps["t"]
    assert "The file broke off." in step.error and step.warnings == ["The feed is odd."]


def test_a_load_whose_rows_do_not_flow_is_stopped_and_begun_anew(site, db, loads, monkeypatch):
    stopped = threading.Event()

    def stall(run, tables):
        try:
            run.stop.sleep(60)
        finally:
            stopped.set()

    monkeypatch.setattr(head_start, "targets", stall)
    monkeypatch.setattr(head_start, "_PATIENCE", 0.2)
    assert run(site).ok and stopped.is_set() and states(db) == ["published"]


def test_the_load_is_dropped_if_no_run_begins(site, db, loads):
    site.write(".etl-assets/dagster.yaml", "[")
    with pytest.raises(EtlError, match="not a YAML mapping"):
        run(site)
    assert loads == ["t"] and states(db) == ["discarded"]


@pytest.mark.parametrize(
    ("keys", "options"),
    [({"mask": {"n": "blank"}}, {}), ({"timeout": "1h"}, {}), ({}, {"workers": 2})],
)
def test_a_load_that_needs_its_op_gets_none(site, loads, keys, options):
    site.define(tables={"t": pair_table(**keys)})
    whole, usual = Plan(site.project), {"alter": [], "accept": [], "trial": False}
    order = run_requests.of_selection(whole, [], None, [], **usual, **options)
    with head_start.given(whole, order) as begun:
        assert (begun, loads) == (None, [])


def test_it_needs_no_dagster(engine):
    code = "import sys, etl_assets.api.running; sys.exit('dagster' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_table_with_erasures_begins_anew_since_its_ledger_may_lack_them(site, db, loads):
    assert run(site).ok
    Project.load(site.folder).erase("t", "id", 1, reason="asked")
    db.execute("delete from _etl_erasures")
    assert "1 value erased" in run(site).steps["t"].error
    assert db.rows("select count(*) from t") == [(2,)] and "loaded" not in states(db)
