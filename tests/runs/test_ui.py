"""Dagster's UI, as `etl-assets ui` starts it, in a real browser."""

import datetime as dt
import time
from contextlib import contextmanager

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.runs.steps import SMALL, select, states
from tests.runs.ui_api import LOCATION, answers, ask, ending_of, launch
from tests.servers import eventually, free_port, program
from tests.site import pair_table, pairs_csv

GRAPH = "/asset-groups?expanded=global@global:sales,global@global:reports"


@pytest.fixture
def page():
    chromium = program("chromium", "chromium")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page(viewport={"width": 2400, "height": 1000})
        page.set_default_timeout(90_000)
        expect.set_options(timeout=90_000)
        yield page


def titles(webhook, count):
    eventually(lambda: len(webhook) >= count, 180)
    return [alert["title"] for alert in webhook]


def test_the_example_runs_despite_a_typo_and_a_failed_check_leads_to_its_approval(
    page, cli, site, db, webhook
):
    cli("init", site.folder)
    with (site.folder / "etl.yaml").open("a") as file:
        file.write(f"alerts: ['{webhook.url}']\n")
    address = f"http://127.0.0.1:{(port := free_port())}"
    ui = site.start("ui", "--port", port)
    cli("run", "products"), cli("run", "orders+")
    eventually(lambda: answers(address), 120)

    page.goto(address + GRAPH)
    for words in ("orders.csv", "revenue_workbook", "9 / 9 Passed", "staging", "published"):
        expect(page.get_by_text(words).first).to_be_visible()
    expect(page.get_by_text("Unsynced")).to_have_count(0)

    project, orders = site.folder / "etl.yaml", site.folder / "data/orders.csv"
    project.write_text((valid := project.read_text()).replace("group:", "grop:", 1))
    assert titles(webhook, 1) == ["shop: the project has a mistake"]
    page.reload()
    expect(page.get_by_text("THE_PROJECT_HAS_A_MISTAKE").first).to_be_visible()
    orders.write_text(orders.read_text().replace(",124.50,", ",-4711.25,", 1))
    page.get_by_role("button", name="Materialize all").click()
    assert titles(webhook, 2)[1:] == ["shop: orders failed and is held for approval"]
    expect(page.get_by_text("Failed", exact=True)).to_have_count(1)
    project.write_text(valid)
    page.get_by_role("button", name="Reload definitions").click()
    assert titles(webhook, 3)[2:] == ["shop: the project is valid again"]
    found = states(cli("status", code=1))
    assert (found["products"], found["orders"], found["revenue"]) == (
        "success",
        "failed",
        "skipped",
    )
    assert db.value("select count(*) from orders where amount > 0") == 120

    page.set_viewport_size({"width": 1366, "height": 768})
    page.goto(f"{address}/assets/orders?view=checks")
    expect(page.get_by_text("Not published: it failed amounts.").first).to_be_visible()
    page.get_by_role("link", name="amounts", exact=True).last.click()
    for words in ("Ask sales whether this is a refund.", "1 of 120 rows", "-4711.25"):
        expect(page.get_by_text(words).first).to_be_visible()

    expect(page.get_by_text("0 added, 0 removed, 1 changed, 119 unchanged").first).to_be_visible()
    expect(page.get_by_text("amount=-4711.25", exact=True)).to_be_in_viewport(ratio=1)
    page.get_by_role("link", name="Approve load").click()
    for blank, words in (("by: ''", "finance"), ("reason: ''", "a refund")):
        page.locator(".CodeMirror-line", has_text=blank).click()
        for key in ("End", "ArrowLeft"):
            page.keyboard.press(key)
        page.keyboard.insert_text(words)
    page.get_by_role("button", name="Launch Run").click()
    assert titles(webhook, 4)[3:] == ["shop: orders recovered, with a failed check accepted"]
    assert states(cli("status"))["revenue"] == "success"
    assert cli("history", "orders")[0]["approved_by"] == "finance"
    page.goto(f"{address}/assets/orders")
    for words in ("finance", "a refund", "Roll back"):
        expect(page.get_by_text(words, exact=True)).to_be_visible()

    children = psutil.Process(ui.process.pid).children()
    ui.process.terminate()
    ui.wait()
    assert len(webhook) == 4
    assert (len(children), [child for child in children if child.is_running()]) == (3, [])


@pytest.mark.on("postgres")
@pytest.mark.xdist_group("mariadb")
def test_what_people_do_in_the_ui_works_on_two_servers_with_two_workers(
    page, cli, site, db, mariadb, webhook
):
    """A service takes long to start, so one serves a scene for each kind of click."""
    today = dt.datetime.now(dt.UTC).date()
    weeks = [today - dt.timedelta(today.weekday() + 7 * ago) for ago in (2, 1, 0)]
    visits = {"source": {"csv": "%G-%V.csv"}, "columns": {"day": "date"}, "owners": "team:web"}
    visits["period"] = {"column": "day", "every": "week", "start": str(weeks[0])}
    other = mariadb.database()
    tables = {"t": pair_table(), "u": pair_table("u.csv", checks=SMALL), "visits": visits}
    tables["m"] = pair_table("u.csv", checks=SMALL, connection="other")
    tables["slow"] = select("select 1 as n from pg_sleep(300)")
    tables["slow_m"] = select("select sleep(300) as n", connection="other")
    tables["late"] = pair_table(source={"csv": "late.csv", "wait": "1h", "settle": "0s"})
    jobs = {"pair": {"select": ["t", "m"]}, "slow": {"select": ["slow", "slow_m"]}}
    jobs["often"] = {"select": ["late"], "schedule": "* * * * *"}
    site.define(
        {"other": other.url},
        tables=tables,
        together=[["t", "u"]],
        jobs=jobs,
        alerts=[webhook.url],
        approve_in_ui=True,
    )
    site.write("t.csv", pairs_csv(1)), site.write("u.csv", pairs_csv(1, 9))
    address = f"http://127.0.0.1:{(port := free_port())}"
    ui = site.start("ui", "--port", port, "--workers", 2)
    site.write(f"{weeks[2]:%G-%V}.csv", f"day\n{weeks[2]}\n")
    cli("run", "visits", "--date", weeks[2]), cli("run", "visits", "--date", weeks[1], code=1)
    eventually(lambda: answers(address), 120)

    mend_a_failure(page, address, cli, site, webhook)
    assert (db.value("select n from u"), other.value("select n from m")) == (2, 2)
    with backfilling_the_missing_weeks(page, address, cli, site, weeks):
        approve_and_roll_back(address, cli, site, {"u": db, "m": other})
        terminate_two_loads(address, cli, db, other)
        switch_a_waiting_schedule_off(page, address, cli, site)
    ui.process.terminate()
    ui.wait()
    mariadb.drop(other)


def mend_a_failure(page, address, cli, site, webhook):
    page.goto(f"{address}/locations/{LOCATION}/jobs/pair")
    page.get_by_role("button", name="Materialize all").click()
    eventually(lambda: webhook[1:], 180)
    failed = cli("status", code=1)
    assert failed["job"] == "pair" and states(failed) == {
        "t": "skipped",
        "u": "failed",
        "m": "failed",
    }
    site.write("u.csv", pairs_csv(1, 2))
    page.goto(f"{address}/runs/{failed['run_id']}")
    page.get_by_role("button", name="Re-execute").locator("xpath=following::button[1]").click()
    page.get_by_text("From asset failure").click()
    assert "recovered" in eventually(lambda: webhook[2:], 180)[0]["title"]


@contextmanager
def backfilling_the_missing_weeks(page, address, cli, site, weeks):
    """The daemon takes half a minute to notice a backfill, which other scenes can use."""

    def shows(published, failed, missing):
        page.goto(f"{address}/assets/visits?view=partitions")
        for words in (f"Materialized ({published})", f"Failed ({failed})", f"Missing ({missing})"):
            expect(page.get_by_text(words)).to_be_visible()

    page.goto(f"{address}/assets/visits")
    expect(page.get_by_text("web", exact=True).first).to_be_visible()
    shows(1, 1, 1)
    for week in weeks[:2]:
        site.write(f"{week:%G-%V}.csv", f"day\n{week}\n")
    page.get_by_role("button", name="Materialize").first.click()
    page.get_by_text("Failed and missing", exact=True).click()
    expect(page.get_by_text("2 partitions", exact=True)).to_be_visible()
    expect(page.get_by_text("Warnings")).to_have_count(0)
    page.get_by_role("button", name="Launch backfill").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    yield
    eventually(lambda: time.sleep(1) or site.db.value("select count(*) from visits") == 3, 180)
    shows(3, 0, 0)
    assert {each["status"] for each in cli("periods", "visits")} == {"published"}


def approve_and_roll_back(address, cli, site, databases):
    site.write("u.csv", pairs_csv(1, 9))
    cli("run", "u", "m", code=1)
    loads = {held["table"]: held["load"] for held in cli("review")}
    for action, n in ("approve", 9), ("rollback", 2):
        runs = []
        for table in databases:
            form = {"table": table, "load": loads[table], "by": "Ann", "reason": action}
            runs.append(launch(address, f"test_{action}", {"ops": {action: {"config": form}}}))
        assert [ending_of(address, run) for run in runs] == ["SUCCESS"] * 2
        for table, db in databases.items():
            entry = cli("history", table)[0]
            assert db.value(f"select n from {table}") == n
            assert (entry["by"], entry["reason"]) == ("Ann", action)


def terminate_two_loads(address, cli, postgres, mariadb):
    def sleeping():
        time.sleep(0.3)
        on_postgres = (
            "pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()"
        )
        on_mariadb = "information_schema.processlist where state = 'User sleep' and db = database()"
        places = ((postgres, on_postgres), (mariadb, on_mariadb))
        return [db.value(f"select count(*) from {place}") for db, place in places]

    run = launch(address, "slow")
    eventually(lambda: sleeping() == [1, 1], 180)
    ask(address, "mutation($id: String!) {terminateRun(runId: $id) {__typename}}", id=run)
    assert (ending_of(address, run), sleeping()) == ("CANCELED", [0, 0])
    assert set(states(cli("status", run, code=None)).values()) == {"cancelled"}
    assert "slow" not in postgres.tables() and "slow_m" not in mariadb.tables()


def switch_a_waiting_schedule_off(page, address, cli, site):
    def is_described():
        time.sleep(1)
        query = "{repositoriesOrError {... on RepositoryConnection {nodes {jobs {description}}}}}"
        return "waits for late.csv" in str(ask(address, query))

    eventually(is_described, 180)
    page.goto(f"{address}/guess/often")  # An alert's link.
    expect(page.get_by_text("waits for late.csv until").first).to_be_visible()
    page.goto(f"{address}/locations/{LOCATION}/schedules/often_schedule")
    page.locator("label:has(input[type=checkbox])").first.click()
    eventually(lambda: time.sleep(1) or not cli("runs", "--waiting"))
    for name in "Preview tick result", "Continue":
        page.get_by_role("button", name=name).click()
    expect(page.get_by_role("dialog").get_by_text("waits for late.csv")).to_be_visible()
    site.write("late.csv", pairs_csv(1))
    assert (cli("runs", "--waiting"), cli("runs", "--job", "often")) == ([], [])
