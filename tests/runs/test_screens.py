"""The asset graph tells what happened, and each way to mend a failure works."""

import getpass
import threading

import dagster as dg
import pytest

from etl_assets import EtlError
from etl_assets.orchestration import names
from etl_assets.orchestration.definitions import ops
from etl_assets.orchestration.runs.asset_status import review_offers
from etl_assets.orchestration.runs.history import runs_of
from etl_assets.orchestration.runs.options import run_config
from tests.feeds.drops import drop_table
from tests.runs.buttons import QUIET, Buttons, key
from tests.runs.steps import SMALL, select, sh, states
from tests.servers import eventually
from tests.site import THOROUGH, pair_table, pairs_csv

EVERY_STEP = {"customers": "success", "orders": "success", "revenue": "success", "mail": "success"}


@pytest.fixture
def shop(site, history):
    """A list whose second table has a bad file, with a table and a task that follow it."""
    tables = {
        "customers": pair_table("customers.csv", owners=["ann@example.com", "team:crm", "Bo"]),
        "orders": pair_table("orders.csv", checks=SMALL),
        "revenue": select("select sum(n) as n from orders"),
    }
    site.define(
        timezone="Asia/Tokyo",
        approve_in_ui=True,
        tables=tables,
        together=[["customers", "orders"]],
        tasks={"mail": sh("echo >> mailed", reads=["revenue"], owners="team:finance")},
    )
    site.write("customers.csv", pairs_csv(2))
    site.write("orders.csv", pairs_csv(2, 9))
    return Buttons(site, history())


def mend(site, n=2):
    site.write("orders.csv", pairs_csv(2, n))


def test_a_table_shows_its_key_its_owners_and_the_way_to_each_check(shop):
    staging, table = (shop.graph.get(key(name)) for name in ("staging/customers", "customers"))
    assert ("staging" in staging.kinds, "published" in table.kinds) == (True, True)
    assert (table.metadata["key"], "Key: id." in table.description) == ("id", True)
    assert table.owners == staging.owners == ["ann@example.com", "team:crm", "team:Bo"]
    assert shop.graph.get(key("mail")).owners == ["team:finance"]
    gate = shop.graph.get_check_spec(dg.AssetCheckKey(key("orders"), "gate"))
    assert "[small](/assets/staging/orders?view=checks&checkDetail=small)" in gate.description


@pytest.mark.parametrize("way", ["ui", "command line"])
def test_the_failure_is_on_its_table_and_the_rest_says_why_it_was_skipped(shop, site, cli, way):
    run = shop.materialize if way == "ui" else lambda: cli("run", code=None)
    mend(site), run()
    assert shop.checks("orders")["gate"].passed and shop.unsynced() == []
    mend(site, 9), run()
    assert shop.red() == ["orders", "staging/orders"]

    headline, offer, error = shop.checks("orders")["gate"].description.split("\n\n")
    assert headline.startswith("Not published: it failed [small](/assets/staging/orders?")
    assert offer.startswith("**[Approve load 5](/guess/test_approve/")
    assert " JST." in error and "  \nTo publish them: etl-assets approve orders" in error
    for name in "customers", "revenue":
        gate = shop.checks(name)["gate"]
        assert (gate.severity.name, gate.description) == (
            "WARN",
            "Skipped, because orders failed small.",
        )
    assert [check.passed for check in shop.checks("staging/revenue").values()] == [True] * 3
    (told,) = shop.instance.fetch_observations(key("mail"), 5).records
    assert told.asset_observation.description == "Skipped, because orders failed small."


@pytest.mark.on("sqlite", "postgres", "mariadb", *["duckdb"] * THOROUGH)
def test_what_is_clicked_after_a_failure_publishes_nothing_and_blames_the_right_table(
    shop, site, db, cli
):
    mend(site), shop.materialize(), mend(site, 9)
    failed = shop.materialize()
    after_swap = [f"publish__customers.analyze_{name}" for name in ("customers", "orders")]
    report = shop.from_selected(failed, *after_swap, "stage__revenue.truncate", "task__mail")
    assert "No swap has succeeded" in report.steps["orders"].error
    assert (report.steps["revenue"].status, shop.red()) == ("skipped", ["orders", "staging/orders"])
    assert "it failed [small]" in shop.checks("orders")["gate"].description

    for report in shop.from_failure(failed), shop.materialize("customers", "orders"):
        assert (states(report)["customers"], states(report)["orders"]) == ("skipped", "failed")
        assert "small" in report.steps["orders"].error.splitlines()[0]
        assert [n for n, c in shop.checks("staging/orders").items() if not c.passed] == ["small"]
    assert db.value("select sum(n) from orders") == 4

    mend(site, 3)
    assert states(cli("run", "--failed")) == EVERY_STEP
    assert (db.value("select n from revenue"), cli("run", "--failed")["steps"]) == (6, {})


@pytest.mark.on("sqlite", "postgres", "mariadb", *["duckdb"] * THOROUGH)
@pytest.mark.parametrize("button", ["from_failure", "from_asset_failure", "materialize_unsynced"])
def test_a_mended_list_loads_and_publishes(shop, site, db, button):
    if button == "materialize_unsynced":  # What has never been loaded is unsynced anyway.
        mend(site, 1), shop.materialize(), mend(site, 9)
    failed = shop.materialize()
    mend(site)
    report = getattr(shop, button)(failed)
    assert report.status == "success"
    assert [db.value(f"select sum(n) from {name}") for name in ("customers", "orders")] == [2, 4]
    assert (shop.checks("orders")["gate"].passed, shop.shows_as_failed("orders")) == (True, False)


@pytest.mark.on("sqlite", *(["postgres", "mariadb", "duckdb"] if THOROUGH else []))
@pytest.mark.parametrize("button", ["from_failure", "from_asset_failure"])
def test_a_load_that_broke_is_made_again_with_the_partner_that_it_reads(site, db, history, button):
    tables = {"t": pair_table(), "u": select("select t.n from t join later using (id)")}
    site.define(tables=tables, together=[["t", "u"]])
    site.write("t.csv", pairs_csv(1, 7))
    ui = Buttons(site, history())
    failed = ui.materialize()
    assert states(failed) == {"t": "skipped", "u": "failed"}
    assert (ui.red(), ui.checks("t")["gate"].description) == (
        ["staging/u", "u"],
        "Skipped, because u failed.",
    )
    db.execute("create table later (id integer)", "insert into later values (1)")
    assert getattr(ui, button)(failed).status == "success"
    assert db.column("select n from u") == [7]


@pytest.mark.parametrize("bad", [pairs_csv(1, 9), "other\n1\n"], ids=["check", "file"])
def test_a_good_load_is_not_published_once_a_later_one_has_failed(site, db, history, bad):
    site.define(tables={"t": pair_table(checks=SMALL)})
    ui = Buttons(site, history())
    for text in pairs_csv(1), bad:
        site.write("t.csv", text)
        ui.materialize("staging/t")
    assert ui.materialize("t").status == "failed"
    assert "t" not in db.tables()


def test_analyze_alone_goes_on_from_a_swap_that_had_succeeded(site, history):
    site.define(tables={"t": pair_table()})
    site.write("t.csv", pairs_csv(1))
    ui = Buttons(site, history())
    again = ui.from_selected(ui.materialize(), "publish__t.analyze")
    assert ui.from_selected(again, "publish__t.analyze").status == "success"


@pytest.mark.on("sqlite", "postgres", *["duckdb"] * THOROUGH)
def test_materialize_on_published_tables_loads_them_in_order_unless_a_load_waits(shop, site, db):
    mend(site, 1), shop.materialize(), mend(site, 2)
    assert shop.materialize("revenue", "customers", "orders").status == "success"
    assert (db.value("select n from revenue"), shop.red(), shop.unsynced()) == (4, [], ["mail"])
    mend(site, 3), shop.materialize("staging/customers", "staging/orders"), mend(site, 4)
    shop.materialize("customers", "orders")
    assert db.value("select max(n) from orders") == 3


def test_materialize_looks_for_new_files_although_the_last_run_found_none(site, db, history):
    site.define(tables={"t": drop_table()})
    site.write("s_1.csv", "v\n1\n")
    site.publish(), site.publish(), site.write("s_2.csv", "v\n2\n")
    assert Buttons(site, history()).materialize("t").ok
    assert db.value("select count(*) from t") == 2


def test_a_table_is_not_red_when_only_its_analyze_has_failed(site, history, monkeypatch):
    def refuse(*_):
        raise EtlError("the server has gone away.")

    site.define(tables={"t": pair_table()})
    site.write("t.csv", pairs_csv(1))
    monkeypatch.setattr(ops, "analyze", refuse)
    ui = Buttons(site, history())
    assert (ui.materialize().status, ui.red(), ui.metadata("t")) == (
        "failed",
        [],
        {"rows_loaded": 1},
    )
    assert "published, but analyze failed" in ui.checks("t")["gate"].description


def test_a_table_says_who_approved_it_and_so_does_the_run(shop, cli):
    shop.materialize()
    offer = shop.checks("orders")["gate"].description.split("\n\n")[1]
    assert shop.submit(offer, by="Ann", reason="a *refund*").success
    run = shop.instance.get_run_by_id(cli("history", "orders")[0]["run_id"])
    assert (run.job_name, run.tags["etl_assets/approved_by"]) == ("approval", "Ann")
    assert "Approved by Ann: a *refund*." in cli.text("logs", run.run_id)
    for name in "orders", "customers":
        assert {"approved_by": "Ann", "reason": "a *refund*"}.items() <= shop.metadata(name).items()
        assert shop.checks(name)["gate"].description.endswith(r"Approved by Ann: a \*refund\*.")
    assert (shop.red(), "approve" in str(shop.checks("staging/orders"))) == ([], False)


@pytest.mark.parametrize("way", ["ui", "command line", "edit"])
def test_a_load_that_is_no_longer_held_is_no_longer_offered(shop, site, cli, way):
    mend(site), shop.materialize(), mend(site, 9), shop.materialize()
    review_offers(shop.instance, shop.project)
    offer = shop.checks("staging/orders")["small"].description.partition(" or ")[2]
    if way == "edit":
        (file := site.folder / "etl.yaml").write_text(file.read_text().replace("max: 5", "max: 6"))
        review_offers(shop.instance, site.project, at_once=True)
    elif way == "ui":
        assert shop.submit(offer, by="Bo", reason="a typo").success
    else:
        cli("discard", "orders", "--by", "Bo", "--reason", "a typo")
    said = "Load 5, which failed small, was discarded by Bo: a typo."
    for result in shop.checks("orders")["gate"], shop.checks("staging/orders")["small"]:
        assert ("can no longer be approved" if way == "edit" else said) in result.description
        assert "/guess/" not in str(result) and "etl-assets approve" not in str(result)
    if way != "edit":
        assert shop.red() == ["staging/orders"]
        assert site.ledger(lambda it, _: it.facts.of(5).discard, "orders").by == "Bo"


def test_a_rollback_is_signed_can_be_undone_and_outdates_what_was_built_on_it(shop, site, db, cli):
    for n in 1, 2:
        mend(site, n), shop.materialize()
    first = shop.metadata("orders")["rollback"]
    form = shop.submit(first, by="Ann", reason="too early")
    entry = cli("history", "customers")[0]
    assert (entry["run_id"], entry["by"], entry["reason"]) == (form.run_id, "Ann", "too early")
    assert shop.instance.get_latest_materialization_event(key("orders")).run_id == form.run_id
    gate = shop.checks("orders")["gate"]
    assert gate.passed and gate.description.startswith("Rolled back by Ann: too early.")
    assert (shop.unsynced(), shop.red()) == (["revenue", "staging/revenue"], [])
    gate = shop.checks("revenue")["gate"]
    assert not gate.passed and "before the rollback of customers, orders" in gate.description
    assert not shop.submit(first).success
    assert shop.submit(shop.metadata("orders")["rollback"]).success
    assert db.value("select max(n) from orders") == 2

    undone = cli("rollback", "orders", "--reason", "after all")
    shown = {"run": undone["run_id"], "rolled_back_by": getpass.getuser(), "reason": "after all"}
    assert shown.items() <= shop.metadata("orders").items() and shop.checks("orders")["gate"].passed
    cli("run", "revenue")
    assert (shop.checks("revenue")["gate"].passed, shop.unsynced()) == (True, ["mail"])


def test_a_description_shows_any_text_as_it_is_line_by_line():
    text = "# one\n\n  [x](http://a) <b>\n- two\n1. snake_case, 2.5"
    assert names.plain(text).split("  \n") == [
        r"\# one", "\xa0\xa0" + r"\[x\](http://a) \<b\>", r"\- two", r"1\. snake_case, 2.5",
    ]  # fmt: skip


ENDLESS = """
import time

def rows(context):
    print("Asking the server")
    while True:
        yield [{"id": id, "n": 1} for id in range(20_000)]
        time.sleep(0.2)
"""


def test_a_long_load_logs_its_prints_and_rows_and_ends_as_cancelled(site, history, cli):
    site.write("endless.py", ENDLESS)
    site.define(tables={"t": pair_table(source={"python": "endless:rows"}, key=[])})
    ui = Buttons(site, history())

    def has_progress():
        runs = runs_of(ui.instance, ui.project)
        entries = ui.instance.all_logs(runs[0].dagster_run.run_id) if runs else []
        return any("rows so far" in entry.user_message for entry in entries) and runs[0].dagster_run

    thread = threading.Thread(
        target=lambda: ui.instance.report_run_canceling(eventually(has_progress, 60))
    )
    thread.start()
    report = ui.materialize()
    thread.join()
    assert (report.status, states(report)) == ("cancelled", {"t": "cancelled"})
    (failure,) = ui.instance.all_logs(report.run_id, dg.DagsterEventType.STEP_FAILURE)
    error = failure.dagster_event.step_failure_data.error
    assert ("Cancelled, not failed" in error.message, error.stack) == (True, [])
    assert "Asking the server" in cli.text("logs", report.run_id)


@pytest.mark.parametrize("asked", [{"date": "2026-03-02"}, {"vars": {"n": "2"}}], ids=str)
def test_a_waiting_load_is_not_published_for_a_run_that_asks_for_another(site, db, history, asked):
    table = select("select cast(:run_date as text) as day, :n as n")
    site.define(vars={"n": 1}, tables={"t": table})
    job = Buttons(site, history()).defs.resolve_implicit_global_asset_job_def()
    for asset, more in ("staging/t", {}), ("t", asked):
        config = QUIET | run_config(**{"date": "2026-03-01"} | more)
        job.execute_in_process(config, history(), asset_selection=[key(asset)])
    assert db.rows("select * from t") == [(asked.get("date", "2026-03-01"), 1 + ("vars" in asked))]
