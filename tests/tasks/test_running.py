"""SQL, shell and Python tasks: once, alone, on record, and stoppable."""

import datetime as dt
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import psutil
import pytest

from etl_assets.errors import EtlError
from etl_assets.ledger import Ledger
from etl_assets.stopping import Stop, Stopped
from etl_assets.tasks import runner
from tests.servers import eventually
from tests.site import DAY, everywhere

ENDLESS = {
    "sqlite": "with recursive c(n) as (select 1 union all select n from c) select max(n) from c",
    "duckdb": "select sum(range % 7) from range(1e15::bigint)",
    "postgresql": "select pg_sleep(600)",
    "mysql": "select sleep(600)",
}


def program(code, *arguments, **keys):
    return {"shell": [sys.executable, "-c", f"import os, sys, time; {code}", *arguments], **keys}


def perform(site, task, **options):
    site.define(tasks={"t": task})
    return site.perform("t", **options)


def stop_when(ready, work):
    """Start `work(stop)`, and stop it once `ready()`."""
    stop = Stop()
    with ThreadPoolExecutor() as pool:
        future = pool.submit(work, stop)
        try:
            eventually(lambda: ready() or future.done())
        finally:
            while not wait([future], 0.1).done:
                stop.fire()
    assert isinstance(future.exception(), Stopped)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@everywhere
def test_statements_commit_together_and_count_the_rows_they_change(site):
    site.db.execute("create table log (n integer, note varchar(40))")
    site.write("a.sql", "insert into log values (1, '5%; :run_date'), (2, :run_date);\n-- done\n")
    sql = [
        "a.sql",
        "select * from log",
        "update log set n = n + 10",
        "insert into later values (1)",
    ]
    with pytest.raises(EtlError, match=r"statement 4 of 4 failed.*later") as raised:
        perform(site, {"sql": sql})
    assert (raised.value.transient, site.db.rows("select * from log")) == (False, [])
    site.db.execute("create table later (n integer)")
    assert perform(site, {"sql": sql}) == 5
    assert site.db.rows("select * from log order by n") == [
        (11, "5%; :run_date"),
        (12, "2026-03-01"),
    ]


@everywhere
def test_a_table_is_truncated_and_filled_again(site):
    site.db.execute("create table log (n integer)", "insert into log values (1), (2)")
    statements = ["-- first\nTRUNCATE TABLE log;", "insert into log values (3)"]
    perform(site, {"sql": statements, "destructive": True})
    assert site.db.column("select n from log") == [3]


@pytest.mark.on("postgres", "mariadb", "mysql")
def test_what_a_procedure_did_is_undone_with_the_rest(site):
    insert = "insert into log values (d)"
    body = {"postgresql": f"language sql as '{insert}'", "mysql": insert}[site.db.kind]
    site.db.execute("create table log (day date)", f"create procedure note(d date) {body}")
    with pytest.raises(EtlError, match="statement 2 of 2"):
        perform(site, {"sql": ["call note(:run_date)", "select * from nowhere"], "reads": []})
    perform(site, {"sql": ["call note(:run_date)"], "reads": []})
    assert site.db.column("select day from log") == [DAY]


@pytest.mark.on("postgres")
def test_a_refresh_is_warned_of_the_table_that_its_view_hides(site):
    site.db.execute(
        "create table a (n integer)",
        "create materialized view total as select sum(n) from a",
        "insert into a values (2)",
    )
    task = {"sql": "refresh materialized view total"}
    site.define(tables=(tables := {"a": {"source": {"sql": "select 1 as n"}}}), tasks={"t": task})
    with pytest.raises(EtlError, match="hides the table a"):
        site.perform("t")
    site.define(tables=tables, tasks={"t": task | {"reads": ["a"]}})
    site.perform("t")
    assert site.db.value("table total") == 2


@pytest.mark.on("sqlite", "postgres", "duckdb")
def test_rows_are_counted_with_returning_and_under_a_cte(site):
    site.db.execute("create table log (n integer)")
    sql = [
        "insert into log values (1), (2) returning n",
        "with x as (select 3 as n) insert into log select n from x",
        "with x as (select replace('a', 'a', 'b')) select * from x",
    ]
    assert perform(site, {"sql": sql}) == 3


@everywhere
def test_a_retry_in_the_same_run_does_not_repeat_what_committed(site):
    site.db.execute("create table log (n integer)")
    site.define(tasks={"t": {"sql": "insert into log values (1)"}})
    run = site.run()
    assert [runner.perform(run, run.project.tasks["t"]) for _ in range(2)] == [1, 1]
    assert site.db.value("select count(*) from log") == 1


@pytest.mark.on("postgres")
def test_a_lock_timeout_is_transient(site):
    site.db.execute("create table log (n integer)")
    with site.db.engine.begin() as holder:
        holder.exec_driver_sql("lock table log")
        with pytest.raises(EtlError) as raised:
            perform(site, {"sql": ["set local lock_timeout = 10", "insert into log values (1)"]})
    assert raised.value.transient


@everywhere
def test_a_stop_ends_the_statement_and_rolls_back(site, monkeypatch):
    site.db.execute("create table log (n integer)")
    task = {"sql": ["insert into log values (1)", ENDLESS[site.db.kind]]}
    site.define(tasks={"t": task})
    from etl_assets.tasks import sql

    inserted, affected = threading.Event(), sql._affected
    monkeypatch.setattr(sql, "_affected", lambda *given: inserted.set() or affected(*given))
    stop_when(inserted.is_set, lambda stop: site.perform("t", stop=stop))
    assert site.db.rows("select * from log") == []
    assert perform(site, {"sql": "insert into log values (2)"}) == 1


def test_a_program_gets_its_arguments_as_typed_and_its_output_is_logged(site):
    site.write(".env", "ETL_T_GREETING=hello")
    code = "print(*sys.argv[1:], *map(os.getenv, ['ETL_RUN_DATE', 'ETL_T_GREETING']), os.getcwd())"
    perform(site, program(code, "$(id); *", "007"), log=(said := []).append)
    assert said == [f"$(id); * 007 2026-03-01 hello {site.folder}"]


@pytest.mark.parametrize("code, transient", [(75, True), (1, False)])
def test_only_exit_75_is_transient(site, code, transient):
    with pytest.raises(EtlError, match=f"exited with {code}:\n  why") as raised:
        perform(site, program(f"print('why', file=sys.stderr); sys.exit({code})"))
    assert raised.value.transient == transient


def test_a_stop_ends_a_program_and_its_children(site):
    site.define(tasks={"t": {"shell": ["sh", "-c", "sleep 600 & echo $$ $! > p; mv p pids; wait"]}})
    stop_when((site.folder / "pids").exists, lambda stop: site.perform("t", stop=stop))
    pids = list(map(int, (site.folder / "pids").read_text().split()))
    assert eventually(lambda: all(map(is_gone, pids)), 10)


def test_a_stop_during_an_audit_leaves_no_staging_table(site):
    checks = {"c": {"shell": ["sh", "-c", "touch began; sleep 600"]}}
    site.define(tables={"t": {"source": {"sql": "select 1 as n"}, "checks": checks}})
    stop_when((site.folder / "began").exists, lambda stop: site.publish(stop=stop))
    assert site.db.work_tables() == []


JOBS = """\
import time
def count(context):
    return sum(map(len, context.read("log"))) + context.run_date.day
def fails(context):
    raise KeyError("gone")
def lazy(context):
    yield
def spins(context):
    (context.folder / "began").touch()
    try:
        while True:
            time.sleep(0.01)
    finally:
        (context.folder / "unwound").touch()
def spinning_rule(rows):
    open(__file__ + ".began", "w").close()
    while True:
        time.sleep(0.01)
"""


def test_a_function_gets_the_context_and_its_faults_point_into_it(site):
    site.write("jobs.py", JOBS)
    site.db.execute("create table log (n integer)", "insert into log values (1), (2)")
    assert perform(site, {"python": "jobs:count"}) == 3
    for name, words in (
        ("fails", r"KeyError at jobs\.py:5"),
        ("lazy", "did not run"),
        ("cont", "count"),
    ):
        with pytest.raises(EtlError, match=words):
            perform(site, {"python": f"jobs:{name}"})


def test_a_stop_unwinds_python_code(site):
    site.write("jobs.py", JOBS)
    table = {"source": {"sql": "select 1 as n"}, "checks": {"c": {"python": "jobs:spinning_rule"}}}
    site.define(tasks={"job": {"python": "jobs:spins"}}, tables={"t": table})
    stop_when((site.folder / "began").exists, lambda stop: site.perform("job", stop=stop))
    assert (site.folder / "unwound").exists()
    stop_when((site.folder / "jobs.py.began").exists, lambda stop: site.publish(stop=stop))


@everywhere
def test_runs_of_one_task_take_turns_and_a_failure_is_not_taken_for_a_crash(site):
    script = "echo in >> trace; sleep 0.3; echo out >> trace; exit 1"
    site.define(tasks={"t": {"shell": ["sh", "-c", script]}})
    said = []
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(site.perform, "t", warn=said.append) for _ in range(3)]
    assert all("exited with 1" in str(run.exception()) for run in runs)
    assert ((site.folder / "trace").read_text().split(), said) == (["in", "out"] * 3, [])


@everywhere
def test_a_rate_limit_holds_across_runs(site):
    site.define(tasks={"t": {"sql": "select 1", "retry_safe": True, "rate_limit": "2/hour"}})
    said = []
    for _ in range(2):
        site.perform("t", log=said.append)
    assert said == []
    stop_when(lambda: said, lambda stop: site.perform("t", log=said.append, stop=stop))
    assert "rate_limit" in said[0]
    site.db.execute(f"update _etl_tasks set started_at = '{dt.datetime(2020, 1, 1)}' where id = 1")
    assert site.perform("t") == 0


@pytest.mark.parametrize("task, in_doubt", [
    ({"shell": ["true"]}, True),
    ({"shell": ["true"], "retry_safe": True}, False),
    ({"sql": "select 1"}, False),
])  # fmt: skip
def test_a_crash_leaves_in_doubt_only_what_may_have_had_effect(site, task, in_doubt):
    site.define(tasks={"t": task})
    crashed = site.run()
    spec = crashed.project.tasks["t"]
    with crashed.connect(spec) as engine:
        Ledger.open(engine, site.project).tasks.start("test/t", crashed.id, crashed.date)
    assert runner.is_in_doubt(spec, runner.last_attempt(crashed, spec)) == in_doubt
    site.perform("t", warn=(said := []).append)
    assert bool(said) == in_doubt
