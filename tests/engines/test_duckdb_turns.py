"""A DuckDB file takes one process at a time."""

import datetime as dt
import os
import subprocess
import sys
import threading
from contextlib import contextmanager

import duckdb
import pytest

from etl_assets import Project
from etl_assets.engines import connect, waiting
from etl_assets.engines.pools import keeping_files_open
from etl_assets.errors import DatabaseError, EtlError
from etl_assets.features.feeds.arrivals import has_arrived
from tests.engines.sessions import session
from tests.servers import eventually, file_database
from tests.site import DAY, THOROUGH, pair_table, pairs_csv

pytestmark = pytest.mark.on("duckdb")

SHORT = dt.timedelta(seconds=0.3)
OURS = """
import pathlib, sys
from etl_assets.engines import connect
from etl_assets.project.reading.reader import read_project
with connect(read_project(pathlib.Path.cwd()), "warehouse", run_id="run-1") as engine:
    session = engine.session
"""
COUNT = "import duckdb; print(duckdb.connect('warehouse.duckdb').sql('from t').shape[0])"


@contextmanager
def other_process(site, code):
    """Run code that prints a line once it is ready. Its input ends with the block."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", code], cwd=site.folder, **pipes) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.kill()


def notebook(site, read_only=False):
    code = f"import duckdb; c = duckdb.connect('warehouse.duckdb', {read_only}); print(); input()"
    return other_process(site, code)


def publish(site, count=2, **keys):
    site.define(tables={"t": pair_table()}, **keys)
    site.write("t.csv", pairs_csv(count))
    return site.publish()


def test_whoever_keeps_the_file_is_named_and_waited_for(site, db):
    publish(site)
    with notebook(site) as holder, session(site) as engine:
        with (
            engine.session.lock_timeout(SHORT),
            pytest.raises(DatabaseError, match=f"process {holder.pid} .*lock_wait") as raised,
        ):
            engine.session.value("select 1")
        assert raised.value.transient
        threading.Timer(0.5, holder.kill).start()
        assert publish(site, 3).publication
    assert db.value("select count(*) from t") == 3


def test_commands_that_only_look_share_the_file_with_a_reader(site):
    publish(site)
    with notebook(site, read_only=True):
        assert len(Project.load(site.folder).history("t")) == 1


def test_the_sensor_does_not_wait_long(site, monkeypatch):
    site.define(tables={"t": pair_table(source={"csv": "t.csv", "only_new": True}, mode="merge")})
    os.utime(site.write("t.csv", pairs_csv(2)), (0, 0))
    monkeypatch.setattr(waiting, "_BRIEF_WAIT", SHORT)
    with notebook(site):
        assert not has_arrived(site.project, site.project.tables["t"], DAY)
    assert eventually(lambda: has_arrived(site.project, site.project.tables["t"], DAY))


def test_a_busy_process_of_ours_gives_way_between_two_transactions(site):
    publish(site)
    busy = "    print(session.count)\n    while True: session.execute('update t set n = n + 1')"
    with other_process(site, OURS + busy), connect(site.project, "warehouse") as engine:
        seen = set()
        eventually(lambda: seen.add(engine.session.value("select max(n) from t")) or len(seen) > 2)


def test_a_worker_outwaits_lock_wait_only_for_its_own_run_and_a_kill_commits_nothing(site):
    publish(site)
    held = "    with session.transaction(): print(session.execute('delete from t')); input()"
    with other_process(site, OURS + held) as holder:
        with (
            connect(site.project, "warehouse", run_id="run-2") as engine,
            engine.session.lock_timeout(SHORT),
            pytest.raises(DatabaseError, match=rf"{holder.pid} \(etl-assets, run run-1\)"),
        ):
            engine.session.value("select 1")
        threading.Timer(1, holder.kill).start()
        with (
            connect(site.project, "warehouse", run_id="run-1") as engine,
            engine.session.lock_timeout(SHORT),
        ):
            assert engine.session.value("select count(*) from t") == 2


def test_two_processes_never_each_hold_one_of_a_projects_files(site):
    other = file_database("duckdb", site.folder, "other")
    tables = {"t": pair_table(), "u": pair_table(connection="other")}
    site.define({"other": other.url}, tables=tables)
    held = "    with session.snapshot(): print(); input()"
    with (
        other_process(site, OURS + held),
        connect(site.project, "other") as engine,
        engine.session.lock_timeout(SHORT),
        pytest.raises(DatabaseError, match="etl-assets"),
    ):
        engine.session.value("select 1")


def test_an_idle_session_lets_the_file_go(site):
    publish(site)
    with connect(site.project, "warehouse") as engine:
        assert engine.session.value("select count(*) from t") == 2
        command = [sys.executable, "-c", COUNT]
        eventually(lambda: subprocess.run(command, cwd=site.folder, capture_output=True).stdout)
        assert engine.session.value("select count(*) from t") == 2


def test_a_run_leaves_the_file_closed(site):
    publish(site)
    with keeping_files_open("run"), connect(site.project, "warehouse", run_id="run") as engine:
        engine.session.value("select 1")
    duckdb.connect(site.folder / "warehouse.duckdb", read_only=True).close()


def test_users_programs_and_functions_find_the_file_free(site, db):
    publish(site)
    site.write(
        "own.py",
        "import subprocess, sys\n"
        f"def count(context): return int(subprocess.check_output([sys.executable, '-c', {COUNT!r}],"
        " cwd=context.folder))\n"
        "def rows(context): yield {'n': count(context)}\n",
    )
    tasks = {"a": {"shell": [sys.executable, "-c", COUNT]}, "b": {"python": "own:count"}}
    site.define(tables={"u": {"source": {"python": "own:rows"}}}, tasks=tasks)
    assert (site.perform("a"), site.perform("b")) == (None, 2)
    assert site.publish("u").publication and db.column("from u") == [2]


def test_a_notebook_that_calls_us_keeps_its_connection_and_its_settings(site):
    with duckdb.connect(site.folder / "warehouse.duckdb") as own:
        limit = own.sql("select current_setting('memory_limit')").fetchall()
        publish(site)
        assert own.sql("select count(*) from t").fetchall() == [(2,)]
        assert own.sql("select current_setting('memory_limit')").fetchall() == limit
        with pytest.raises(EtlError, match="other code in this process"):
            Project.load(site.folder).erase("t", "id", 1, reason="asked")


if THOROUGH:

    def test_workers_copy_within_a_file_and_between_two(site, db):
        other = file_database("duckdb", site.folder, "other")
        for each in (db, other):
            each.execute("create table s as select range as id from range(200000)")
        copies = {
            f"{a}_to_{b}": {
                "from": a,
                "each": {"connection": b},
                "include": ["s"],
                "into": a + "_{table}",
            }
            for a, b in (("other", "warehouse"), ("warehouse", "other"))
        }
        site.define({"other": other.url}, copies=copies)
        site.cli("discover")
        site.cli("run", "--workers", 2)
        assert db.value("select count(*) from other_s") == 200_000
        assert other.value("select count(*) from warehouse_s") == 200_000
