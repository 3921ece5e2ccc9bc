"""What a year of hourly runs costs `run`, `status` and a tick of the sensor.

The year is made of copies of one real run's rows, in the run history and in the ledger.
"""

import datetime as dt
import os
import resource
import statistics
import sys
import time
import uuid
from dataclasses import replace

import dagster as dg
import sqlalchemy as sa

from etl_assets import Project
from etl_assets.orchestration import instance

RUNS, TABLES, TICKS = 10_000, 3, 30
JOBS = {
    "hourly": {"schedule": "0 * * * *", "due": "06:00"},
    "follower": {"select": "t0", "after": "hourly"},
    "watcher": {"select": "t1", "on_files": True},
}


def year(track):
    for title, on_server in (("SQLite", False), ("PostgreSQL", True)):
        young, old = (_site(track, title, on_server, runs) for runs in (10, RUNS))
        print(f"\n{RUNS:,} runs against 10, with the history and the ledger in {title}")
        for name, measure in (("a sensor tick", _tick), ("status", _status), ("run", _run)):
            turns = [(measure(young), measure(old)) for _ in range(track.rounds)]
            shown = ""
            for index, clock in enumerate(("CPU", "elapsed")):
                ratio = statistics.median(b[index] / a[index] for a, b in turns)
                before, after = (statistics.median(t[n][index] for t in turns) for n in (0, 1))
                shown += f"{ratio:>6.2f} x {clock} ({before:.3f} s, {after:.3f} s)"
            print(f"  {name:<16}{shown}", flush=True)


def _site(track, title, on_server, runs):
    (site := replace(track, folder=track.folder / f"{title}-{runs}")).folder.mkdir()
    (site.folder / "t.csv").write_text("id\n1\n2\n")
    os.utime(site.folder / "t.csv", (1e9, 1e9))
    home = site.folder / ".etl-assets/history"
    files = [site.folder / "bench.db", home / "runs.db", home / "runs/index.db"]
    urls = [f"sqlite:///{file}" for file in files]
    if on_server:
        urls = [track.postgres.database().url for _ in range(2)]
        (site.folder / ".env").write_text(f"DAGSTER_PG_URL={urls[1]}\n")
    table = {"source": {"csv": "t.csv", "wait": "1h"}, "columns": {"id": "integer"}, "key": "id"}
    site.define({"db": urls[0]}, {f"t{n}": dict(table) for n in range(TABLES)}, jobs=JOBS)
    first = site.time(sys.executable, "-P", __file__, "first").output.strip()
    if runs > 10:
        ids = [str(uuid.uuid4()) for _ in range(runs - 10)]
        for url in urls:
            _copy_rows(url.replace("postgresql:", "postgresql+psycopg:"), first, ids)
        for id in () if on_server else ids:
            (home / f"runs/{id}.db").hardlink_to(home / f"runs/{first}.db")
    site.time(sys.executable, "-P", __file__, "nine")
    return site


def _copy_rows(url, run_id, ids):
    """Each copy is an hour older than the next, with a run, loads and a date of its own."""
    engine, now = sa.create_engine(url), dt.datetime.now(dt.UTC).replace(tzinfo=None)
    (known := sa.MetaData()).reflect(engine)
    columns = {"n": sa.Integer, "id": sa.Text, "at": sa.DateTime, "day": sa.Date}
    copies = sa.Table("copies", sa.MetaData(), *(sa.Column(*each) for each in columns.items()))
    moments = [now - dt.timedelta(hours=len(ids) - n + 10) for n in range(len(ids))]
    with engine.begin() as connection:
        copies.create(connection)
        rows = zip(
            range(1, len(ids) + 1), ids, moments, map(dt.datetime.date, moments), strict=True
        )
        connection.execute(copies.insert(), [dict(zip(columns, row, strict=True)) for row in rows])
        for table in known.sorted_tables:
            if (own := _rows_of(table, run_id)) is not None:
                values = {c.name: _copied(c, copies.c, run_id, now.date()) for c in table.c}
                values = {name: value for name, value in values.items() if value is not None}
                query = sa.select(*values.values()).select_from(table.join(copies, sa.true()))
                query = query.where(own)
                if "verdicts" in table.name:  # One for each date.
                    days = sa.select(sa.func.max(copies.c.n)).where(copies.c.day < now.date())
                    query = query.where(copies.c.n.in_(days.group_by(copies.c.day).correlate(None)))
                connection.execute(table.insert().from_select(values, query.order_by(copies.c.n)))
        copies.drop(connection)
        if engine.name == "postgresql":
            if "_etl_loads" in known.tables:
                last = "select setval(pg_get_serial_sequence('_etl_loads', 'id'), max(id))"
                connection.execute(sa.text(f"{last} from _etl_loads"))
            connection.execute(sa.text("analyze"))  # as autovacuum would have
    engine.dispose()


def _rows_of(table, run_id):
    if table.name == "kvs":
        return table.c.key.contains(run_id)
    if "run_id" in table.c:
        return table.c.run_id == run_id
    return sa.true() if "load_id" in table.c else None


def _copied(column, copy, run_id, today):
    """None for an id that the database gives."""
    if (
        column.name in ("load_id", "together_id", "origin", "previous")
        or str(column) == "_etl_loads.id"
    ):
        return column + copy.n * TABLES
    if column.name == "id":
        return None
    if column.name == "previous_table":
        return sa.null()
    if isinstance(column.type, sa.DateTime | sa.Date):
        return copy.at if isinstance(column.type, sa.DateTime) else copy.day
    if isinstance(column.type, sa.String):
        renamed = sa.func.replace(column, run_id, copy.id)
        return sa.func.replace(renamed, str(today), sa.cast(copy.day, sa.Text))
    return column


def _command(site, *arguments):
    def cpu():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before, cost = cpu(), site.etl(*arguments)
    return cpu() - before, cost.seconds


def _run(site):
    return _command(site, "run", "--job", "hourly")


def _status(site):
    return _command(site, "status")


def _tick(site):
    output = site.time(sys.executable, "-P", __file__, "ticks").output
    return [float(word) for word in output.split()[-2:]]


def _within_the_site(what):
    project = Project.load(".")
    today = project.spec.today()
    if what == "first":
        print(project.run(job="hourly").run_id)
        return
    if what == "nine":  # Then no job is due, as in most ticks.
        for date, hours in ((today - dt.timedelta(days=1), 3), (today, 4)):
            for job in ["hourly"] * hours + ["follower"]:
                project.run(job=job, date=date)
        return
    sensor, costs = project.definitions().resolve_sensor_def("bench_watch"), []
    with instance.opened(project.spec) as history:
        cursor = dt.datetime.now(dt.UTC).isoformat()
        since = {"cursor": cursor, "last_tick_completion_time": time.time()}  # or it only looks
        with dg.SensorEvaluationContext(None, instance=history, **since) as context:
            for _ in range(TICKS):
                began = time.process_time(), time.monotonic()
                sensor.evaluate_tick(context)
                costs.append((time.process_time() - began[0], time.monotonic() - began[1]))
    print(*map(statistics.median, zip(*costs, strict=True)))


if __name__ == "__main__":
    _within_the_site(sys.argv[1])
