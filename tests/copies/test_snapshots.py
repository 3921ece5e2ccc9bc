"""All tables of a copy are read from one moment, which does not outlive the run."""

import threading
from contextlib import contextmanager

import pytest

from etl_assets.api.project import Project
from etl_assets.errors import EtlError
from etl_assets.pipeline.audit import evaluate_checks
from etl_assets.pipeline.publish import swap
from etl_assets.pipeline.stage import load
from tests.copies.scenes import between, define_copy, from_each, kept
from tests.servers import eventually

TRANSFER = ("update a set money = money - 1", "update b set money = money + 1")
TOTAL = "select (select sum(money) from raw_a) + (select sum(money) from raw_b)"
OPEN = (
    "select count(*) from pg_stat_activity where datname = current_database() "
    "and application_name like 'etl-assets%' and xact_start is not null"
)


@pytest.fixture
def bank(erp):
    for name in "ab":
        erp.execute(
            f"create table {name} (id integer primary key, money integer)",
            f"insert into {name} values (1, 50)",
        )
    return erp


@contextmanager
def transfers(bank):
    over = threading.Event()

    def transfer():
        while not over.wait(0.02):
            bank.execute(*TRANSFER)

    (writer := threading.Thread(target=transfer)).start()
    try:
        yield
    finally:
        over.set()
        writer.join()


@from_each("sqlite", "postgres", "mariadb", "mysql", "generic-postgres", "generic-mariadb")
def test_a_transfer_between_two_loads_is_in_neither_even_after_a_failed_attempt(site, bank):
    define_copy(site, bank, together=True)
    with kept(site) as snapshots:
        run = site.run(snapshots=snapshots)
        a, b = run.project.tables.values()
        load(run, a)
        bank.execute(*TRANSFER)
        broken = b.model_copy(update={"source": b.source.model_copy(update={"where": "nope"})})
        with pytest.raises(EtlError, match="nope"):
            load(run, broken)
        load(run, b)
    evaluate_checks(run, [a, b])
    swap(run, [a, b])
    assert site.db.value(TOTAL) == 100


@from_each("postgres", "mariadb")
def test_tables_from_before_and_after_a_lost_snapshot_are_not_published_together(site, bank):
    define_copy(site, bank, together=True)
    told = []
    with kept(site) as snapshots:
        run = site.run(snapshots=snapshots, warn=told.append)
        a, b = run.project.tables.values()
        load(run, a)
        bank.end_other_sessions()
        load(run, b)
    assert "snapshot was lost" in told[0]
    with pytest.raises(EtlError, match="raw_a and raw_b were read from different snapshots"):
        evaluate_checks(run, [a, b])


@from_each("postgres", "generic-postgres", "mariadb")
def test_a_table_that_is_truncated_before_its_turn_is_not_copied_as_empty(site, bank):
    define_copy(site, bank)
    with kept(site) as snapshots:
        site.publish("raw_a", snapshots=snapshots)
        bank.execute("truncate table b", "alter table a add column unlocked integer")
        with pytest.raises(EtlError, match=r"was truncated|definition has changed"):
            site.publish("raw_b", snapshots=snapshots)


def test_an_older_snapshot_is_not_published_over_a_later_one(site, bank):
    in_step = {"mode": "merge", "cursor": "money", "deletes": {"missing": True}}
    define_copy(site, bank, each=in_step)
    with kept(site) as earlier, kept(site) as later:
        site.publish("raw_a", snapshots=earlier)
        bank.execute("insert into b values (2, 10)")
        site.publish("raw_b", snapshots=later)
        with pytest.raises(EtlError, match="from a later snapshot"):
            site.publish("raw_b", snapshots=earlier)
    assert site.db.value("select count(*) from raw_b") == 2


def test_where_nobody_keeps_a_snapshot_it_is_said_unless_none_is_wanted(site, bank):
    told = []
    define_copy(site, bank, together=True)
    with pytest.raises(EtlError, match="different snapshots"):
        site.publish("raw_a", warn=told.append)
    assert "executor keeps no snapshot" in told.pop()
    define_copy(site, bank, together=True, snapshot=False)
    assert site.publish("raw_a", warn=pytest.fail).publication


@between("postgres>sqlite", "sqlite>sqlite", "postgres>duckdb")
def test_the_published_sums_balance_with_workers_and_drift_is_alerted(site, bank, origin, webhook):
    define_copy(site, bank, {"alerts": [webhook.url]}, together=True)
    bank.execute("create table c (n integer)")
    with transfers(bank):
        report = site.ask("run", "--workers", "2")
    assert site.db.value(TOTAL) == 100
    assert site.db.value("select money from raw_a") < 50
    assert ("uses no workers" in str(report["steps"]["raw_a"]["warnings"])) == (origin == "sqlite")
    (alert,) = webhook
    assert "schema drift" in alert["title"] and "the table c is new" in alert["message"]


@from_each("postgres")
def test_a_snapshot_ends_with_its_last_load_and_with_a_killed_run(site, bank):
    waits = {"a": {"after": "group_done"}, "b": {"after": "pause"}}
    copies = {
        "done": {"from": "erp", "into": "done_{table}"},
        "begun": {"from": "erp", "tables": waits},
    }
    tasks = {
        "group_done": {"after": ["done_a", "done_b"]},
        "pause": {
            "shell": ["sh", "-c", "touch began; while kill -0 $PPID; do sleep 0.1; done"],
            "after": "a",
        },
    }
    site.define({"erp": bank.connection}, copies=copies, tasks=tasks)
    Project.load(site.folder).discover()
    command = site.start("run")
    eventually((site.folder / "began").exists)
    assert bank.value(OPEN) == 1
    command.kill()
    eventually(lambda: bank.value(OPEN) == 0)


@from_each("mariadb", "generic-mariadb")
def test_a_table_that_no_snapshot_covers_needs_that_to_be_stated(site, erp):
    erp.execute(
        "create table a as select 1 as id", "create table b engine MyISAM as select 1 as id"
    )
    define_copy(site, erp)
    with pytest.raises(EtlError, match="snapshot: false"):
        site.publish("raw_b")
    define_copy(site, erp, snapshot=False)
    assert site.publish("raw_b").publication
