"""What earlier releases stored opens whole. `record.py` made a folder here for each format."""

import datetime as dt
import itertools
import json
import lzma
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from etl_assets import Project
from etl_assets.operations.changed import changed_tables
from etl_assets.operations.rollback import rollback
from etl_assets.orchestration import instance
from etl_assets.orchestration.monitoring.sensor import SensorTick
from tests.formats.record import UNPUBLISHED, database_of, define
from tests.formats.test_migrations import is_migrated_despite_a_cut
from tests.runs.buttons import Buttons
from tests.runs.conftest import Cli
from tests.safety.test_privacy import reader_of, showing
from tests.site import ENGINES, Site, pair_table, pairs_csv
from tests.swap.scenes import roll_back, swap_staged

HERE = Path(__file__).parent
FORMATS = sorted(folder.name for folder in HERE.iterdir() if folder.name.isdigit())
stored_engines = pytest.mark.on(*(name for name in ENGINES if any(HERE.glob(f"*/{name}.sql"))))


def run_script(file, script):
    file.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(script)


@pytest.fixture(params=FORMATS)
def stored(request, engine, tmp_path):
    """A site with the stored warehouse and run history. `answers` is what the release printed."""
    host = None if engine == "sqlite" else request.getfixturevalue("host")
    db, folder = database_of(engine, host, tmp_path), HERE / request.param
    script = (folder / f"{engine}.sql").read_text()
    if engine == "sqlite":
        run_script(tmp_path / "warehouse.db", script)
    else:
        db.execute(*filter(str.strip, script.split(";\n")))
    kept = json.loads(lzma.decompress((folder / f"{engine}.json.xz").read_bytes()))
    for name, dump in kept["history"].items():
        run_script(tmp_path / ".etl-assets" / name, dump)
    with Site(tmp_path, db, generic=engine.startswith("generic")) as site:
        site.format = int(request.param)
        define(site, site.format)
        for file in (*tmp_path.rglob("*.sql"), *tmp_path.rglob("*.py")):
            os.utime(file, (1e9, 1e9))  # They are older than the held load.
        if kept.get("lock"):
            site.write("etl.lock", kept["lock"])
        site.answers = kept["answers"]
        yield site
    if host:
        host.drop(db)


def covers(now, then):
    """A later release may add keys to a document, and nothing else."""
    if isinstance(then, dict):
        return all(key in now and covers(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(covers, now, then))
    return now == then


@stored_engines
def test_every_command_answers_as_the_release_did(stored):
    cli = Cli(stored.folder)
    assert len(stored.answers) > 15
    for words, then in stored.answers:
        now = cli(*words, code=None)
        assert covers(now, then), (words, now, then)


def test_the_graph_shows_a_stored_run_history_and_the_sensor_only_adds_to_it(stored):
    def events():
        with closing(sqlite3.connect(stored.folder / ".etl-assets/history/runs/index.db")) as index:
            return index.execute("select * from event_logs order by id").fetchall()

    before = events()
    with instance.opened(stored.project) as history:
        ui, runs = Buttons(stored, history), history.get_runs()
        long_ago, now = dt.datetime(2020, 1, 1, tzinfo=dt.UTC), dt.datetime.now(dt.UTC)
        SensorTick(history, ui.project, {}, long_ago, now, print).go()
        assert ui.metadata("orders")["dagster/row_count"] and ui.checks("staging/orders")
        assert [run.run_id for run in history.get_runs()] == [run.run_id for run in runs]
    assert before and events()[: len(before)] == before


@stored_engines
def test_stored_tables_are_rolled_back_and_added_to(stored):
    assert [each.row_count for each in stored.history("crashed")] == [2, 3, 1]
    roll_back(stored, "orders")
    assert stored.db.rows("select id, note from orders") == [(1, "a")]
    stored.write("orders.csv", "id,amount,é\n4,1,d\n")
    stored.write("daily_04.csv", "day,n\n2026-03-04,4\n")
    project = Project.load(stored.folder)
    assert (
        project.run(failed=True, forward_only=True).status == "success"
    )  # what the release left undone
    assert project.run("daily", date=dt.date(2026, 3, 4)).ok
    assert stored.db.column("select id from stock order by id") == [1, 2, 4]
    assert stored.db.column("select n from daily order by n") == [1, 2, 3, 4]
    assert [each.rows for each in project.history("orders")] == [1, 1, 2, 1]
    assert len(project.runs()) == {1: 5, 2: 8}[stored.format]


@stored_engines
def test_a_load_that_the_release_left_ready_is_published(stored):
    assert changed_tables(stored.run()) == set()
    now = dt.datetime.now(dt.UTC).strftime("%Y-%m-%d %H:%M:%S")
    stored.db.execute(f"update _etl_loads set started_at = '{now}' where state = 'ready'")
    swap_staged(stored.run(), "orders")
    assert stored.db.rows("select id, note from orders") == [(7, "waiting")]


second_format = pytest.mark.parametrize("stored", ["2"], indirect=True)


@stored_engines
@second_format
def test_an_upgrade_keeps_held_loads_files_and_versions_and_changes_no_definition(stored):
    db, project = stored.db, Project.load(stored.folder)
    assert changed_tables(stored.run()) == set()
    assert project.diff("held").added == 1
    assert project.approve("held", reason="it is right").status != "failed"
    assert db.column("select mail from held order by id") == ["a", UNPUBLISHED]
    for number in (2, 3):
        stored.write(f"in/{number}.csv", f"id,n\n{number},1\n")
    assert stored.publish("feed").publication.row_count == 1
    assert db.column("select id from fed order by id") == [1, 2, 3]
    stored.write("price", "120.00")
    assert stored.publish("prices").publication.counts == {
        "inserted": 0,
        "updated": 0,
        "deleted": 0,
    }
    roll_back(stored, "raw_parts")
    assert {str(verdict.date) for verdict in stored.verdicts("hourly")} == {"2026-02-01T10:00+0000"}


@pytest.mark.on("postgres", "mariadb", "mysql", "generic-postgres")
@second_format
def test_an_upgrade_that_is_cut_off_anywhere_still_closes_all_unpublished_rows(stored):
    db, steps = stored.db, itertools.count()
    assert len(showing(reader_of(db), UNPUBLISHED)) >= 4
    before = {table: db.rows(f"select count(*) from {table}") for table in db.work_tables()}
    while not is_migrated_despite_a_cut(stored, position := next(steps)):
        pass
    assert position > 5 and showing(reader_of(db), UNPUBLISHED) == []
    assert {t: db.rows(f"select count(*) from {db.work_table(t)}") for t in before} == before
    assert Project.load(stored.folder).diff("held").added == 1
    assert len(stored.rejects("held")) == 1


def test_a_stored_ledger_is_read_rolled_back_and_added_to(site, db):
    with closing(sqlite3.connect(site.folder / "warehouse.db")) as file:
        file.executescript((HERE / "ledger-1.sql").read_text())
    site.define(tables={"t": pair_table()}, tasks={"note": {"sql": ["select 1"]}})
    assert [(reject.line, reject.text) for reject in site.rejects()] == [(4, "3,x")]
    verdicts = site.verdicts()
    assert [each.rows for each in verdicts if not each.passed] == [[{"id": 2, "n": 9}]]

    run = site.run()
    rollback(run, run.project.tables["t"])
    assert db.rows("select * from t") == [(1, 1)]
    site.write("t.csv", pairs_csv(3))
    site.publish(), site.perform("note")
    assert [each.row_count for each in site.history()] == [3, 1, 2, 1]


@pytest.mark.on("sqlite")
@second_format
def test_an_upgrade_remembers_that_a_tables_files_end_in_a_line_break(stored):
    stored.write("orders.csv", "id,amount,é\n4,1,d\n5,1,e")
    said = Cli(stored.folder)("run", "orders", code=None)
    assert "has no final line break" in str(said)
