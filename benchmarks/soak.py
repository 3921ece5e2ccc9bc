"""Publications by the thousand, in every mode, under readers and kills.

    python -m benchmarks.soak [sqlite] [duckdb] [postgres] [standby] [mariadb] [mysql] [generic]

It runs the four ops below Dagster, and exits 1 after a bad read, a lost object or a false ledger.
"""

import argparse
import itertools
import multiprocessing
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import sqlalchemy as sa

from etl_assets.errors import EtlError
from etl_assets.operations.rollback import rollback
from etl_assets.pipeline.publish import lock_all
from etl_assets.pipeline.target import targets
from tests import servers
from tests.site import DAY, Site, pair_table, pairs_csv
from tests.swap.scenes import approve

PROCESSES = multiprocessing.get_context("fork")
STOPPED = threading.Event()
"""By SIGTERM. The trial under way then reports what it has seen."""
FAILING = -1
"""A value that the check refuses."""
DOUBTFUL = 10**9
"""From here on the check refuses values too, but those loads are then approved."""
MOST_ROUNDS = 14
STALE_SNAPSHOT = 1412
"""The error of MariaDB and MySQL for a snapshot older than the table. It asks for a retry."""

# Each gives the count, and the least and greatest n, of tables that must agree.
SUMMARY = "select count(*), min(n), max(n) from {}"
_MODES = ("whole", "merged", "daily", "versions where valid_to is null")
LISTS = {
    "t": " union ".join(map(SUMMARY.format, ("u", "outer_view"))),
    "whole": " union ".join(map(SUMMARY.format, _MODES))
    + " union select id, n, n from appended where batch = (select max(batch) from appended)",
}
"""The first table of each `together` list, with a query of the whole list."""
READS = [*map(SUMMARY.format, ("t", "outer_view", "own_view")), *LISTS.values()]
_PAIR, _LISTED = {"id": "integer", "n": "integer"}, {"missing": True}
_CHECKS = {"positive": {"range": "n", "min": 0, "max": DOUBTFUL - 1}}
MODES = {
    "whole": pair_table("whole.csv", checks=_CHECKS),
    "merged": pair_table("whole.csv", mode="merge", deletes=_LISTED),
    "versions": pair_table("whole.csv", mode="history", deletes=_LISTED),
    "daily": pair_table(
        "dated.csv", columns=_PAIR | {"day": "date"}, period={"column": "day", "every": "day"}
    ),
    "appended": pair_table(
        "last.csv", columns=_PAIR | {"batch": "bigint"}, mode="append", cursor="batch", key=[]
    ),
}
SECOND = {
    "file": {},
    "sql": {"source": {"sql": "select id, n from t"}, "columns": {}},
    "streams": {"source": {"python": "pages:rows"}, "streams": 3},
}
"""The ways in which u gets the rows of t."""
PAGES = """
from pyarrow import csv

def rows(context):
    yield from csv.read_csv(context.folder / "t.csv").to_batches(15)
"""
ADDITIONS = [
    "create view inner_view as select id, n from t",
    "create view outer_view as select n from inner_view",
    "create index by_hand on t (n, id)",
]
DECORATIONS = {
    "sqlite": ["create trigger noted after update on t begin select 1; end"],
    "duckdb": ["comment on table t is 'kept'"],
    "postgresql": ["comment on table t is 'kept'", "grant select on t to public"],
    "mysql": ["alter table t comment 'kept'"],
}
OBJECTS = {
    "sqlite": "select name from sqlite_master where type = 'trigger' and tbl_name = 't'",
    "duckdb": "select comment from duckdb_tables() where table_name = 't'",
    "postgresql": "select obj_description('t'::regclass), "
    "has_table_privilege('public', 't', 'select')",
    "mysql": "select table_comment from information_schema.tables "
    "where table_schema = database() and table_name = 't'",
}


def size_of(n):
    """The rows of state n, so that a part of a state or a mix of two shows."""
    return 100 + n % 100


def is_whole(rows):
    count, least, greatest = rows[0]
    return (
        len(rows) == 1
        and least == greatest
        and least not in (None, FAILING)
        and count == size_of(least)
    )


def define(site, method="auto", second="file", columns="id, n", **keys):
    table = pair_table(publish=method, checks=_CHECKS)
    view = {"source": {"sql": f"select {columns} from t"}, "view": True}
    tables = {"t": table, "u": table | SECOND[second], "own_view": view, **MODES}
    site.define(tables=tables, together=[["t", "u"], list(MODES)], **keys)


def write_sources(site, name, n):
    site.write(f"{name}.csv", pairs_csv(size_of(n), n))
    rows = (f"{id},{n},{DAY}\n" for id in range(1, size_of(n) + 1))
    site.write("dated.csv", "id,n,day\n" + "".join(rows))
    site.write("last.csv", f"id,n,batch\n{size_of(n)},{n},{time.time_ns()}\n")


def load(site, name, n):
    write_sources(site, name, n)
    return site.publish(name)


def load_all(site, n):
    for name in LISTS:
        load(site, name, n)
    site.publish("own_view")


def publish_until_killed(site, seed, begun):
    """Mostly loads that pass, by either method, with holds, approvals and rollbacks between."""
    chance = random.Random(seed)
    forced = "rename" if site.db.kind == "mysql" else "auto"  # MySQL renames a list only if told.
    is_generic = "engine" in site.connection  # It has no streams, and reorders no view's columns.
    orders = ["id, n"] if is_generic else ["id, n", "n, id"]
    has_streams = site.db.kind not in servers.FILES and not is_generic
    seconds = ["file", "file", "sql", "streams" if has_streams else "file"]
    while True:
        begun.send(None)
        method, name = chance.choice(["auto", forced, "in_place"]), chance.choice([*LISTS])
        define(site, method, chance.choice(seconds), chance.choice(orders))
        draw = chance.random()
        try:
            if draw < 0.1:
                rollback(run := site.run(), run.project.tables[name])
            elif 0.15 <= draw < 0.25:
                load(site, name, DOUBTFUL + chance.randrange(10**9))
                approve(site, name, partners=["u"] if name == "t" else [])
            elif draw > 0.9:
                site.publish("own_view")
            else:
                load(site, name, FAILING if draw < 0.15 else chance.randrange(10**9))
        except EtlError as error:
            if not error.transient:
                raise


def publish_and_kill(site, seed, chance):
    """After some rounds and a part of the next, so that a busy machine gives the same mix."""
    rounds, begun = PROCESSES.Pipe(duplex=False)
    publisher = PROCESSES.Process(
        target=publish_until_killed, args=(site, seed, begun), daemon=True
    )
    publisher.start()
    begun.close()
    start, count = time.monotonic(), chance.randrange(1, MOST_ROUNDS)
    with rounds, suppress(EOFError):
        for _ in range(count + 1):
            rounds.recv()
        publisher.join(chance.random() * 2 * (time.monotonic() - start) / count)
        has_failed = not publisher.is_alive()
        publisher.kill()
        publisher.join()
        if not has_failed:
            return []
    return ["a publisher ended with an error"]


def read(connection, query):
    """On PostgreSQL, now and then from a snapshot that is a few swaps old."""
    if connection.dialect.name != "postgresql" or random.random() > 0.02:
        return connection.exec_driver_sql(query).all()
    connection.exec_driver_sql("begin isolation level repeatable read; select pg_sleep(0.3)")
    try:
        return connection.exec_driver_sql(query).all()
    finally:
        connection.exec_driver_sql("rollback")


def connections(db, ended):
    """Yield a connection for each read. A DuckDB file is opened each time, and left to others."""
    while db.kind == "duckdb" and not ended.wait(0.3):
        with db.engine.connect() as connection:
            yield connection
    if db.kind != "duckdb":
        with db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            while not ended.wait(0.03):
                yield connection


def read_until(ended, db, queries, results):
    found = Counter()
    for connection, query in zip(connections(db, ended), itertools.cycle(queries)):
        try:
            rows = read(connection, query)
            found["whole" if is_whole(rows) else f"bad: {query} gave {rows}"] += 1
        except sa.exc.DBAPIError as error:
            stale = error.orig.args[:1] == (STALE_SNAPSHOT,)
            found["told to retry" if stale else f"bad: {query} raised {error.orig}"] += 1
    results.put(found)


def objects(db):
    inspector = sa.inspect(db.engine)
    return (
        sorted(name for name in inspector.get_view_names() if not name.startswith("_etl_")),
        sorted((index["name"], index["column_names"]) for index in inspector.get_indexes("t")),
        inspector.get_pk_constraint("t")["constrained_columns"],
        db.rows(OBJECTS[db.kind]),
    )


def audit(site, expected):
    """How many publications there are, and what is wrong. The lock outwaits a dead swap."""
    run, faults = site.run(), []
    with targets(run, list(run.project.tables.values())) as unit:
        lock_all(unit)
        for target in (each for each in unit if each.table.name in LISTS):
            rows, recorded = site.db.rows(LISTS[target.table.name]), target.latest.row_count
            if not is_whole(rows) or rows[0][0] != recorded:
                faults.append(f"{target.name} and its list hold {rows}, not {recorded} rows")
        if (present := objects(site.db)) != expected:
            faults.append(f"the objects are {present}, and were {expected}")
    return site.db.value("select count(*) from _etl_publications"), faults


def soak(site, publications, standby=None):
    db, chance = site.db, random.Random(0)
    site.write("pages.py", PAGES)
    define(site)
    load_all(site, 1), load_all(site, 2)
    db.execute(*ADDITIONS, *DECORATIONS[db.kind])
    expected, usual = objects(db), len(db.tables())
    read_from = [db, db.on(standby) if standby else db]
    servers.eventually(
        lambda: objects(read_from[1])[0] == expected[0] if "t" in read_from[1].tables() else False
    )
    ended, results = PROCESSES.Event(), PROCESSES.Queue()
    readers = [
        PROCESSES.Process(target=read_until, args=(ended, each, READS, results), daemon=True)
        for each in read_from
    ]
    for reader in readers:
        reader.start()
    count, faults, kills = 0, [], 0
    while count < publications and not (faults or STOPPED.is_set()):
        faults += publish_and_kill(site, kills, chance)
        kills += 1
        define(site)  # The kill may have cut the file short.
        count, wrong = audit(site, expected)
        faults += wrong
    ended.set()
    reads = sum((results.get() for _ in readers), Counter())
    faults += [f"{times} times {what}" for what, times in reads.items() if what.startswith("bad")]
    load_all(site, 3)
    if len(db.tables()) != usual or sorted(sa.inspect(db.engine).get_view_names()) != expected[0]:
        faults.append(f"the next run left {db.work_tables()}, and the views {objects(db)[0]}")
    history = [each for name in site.project.tables for each in site.history(name)]
    kinds = Counter(kind for each in history for kind in (each.method, each.action))
    return (
        f"{len(history):,} publications in {len({each.together_id for each in history}):,} swaps "
        f"({kinds['rename']:,} by rename, {kinds['rollback']:,} rolled back, "
        f"{sum(bool(each.accepted) for each in history):,} approved), {kills:,} kills, "
        f"{reads['whole']:,} whole reads, {reads['told to retry']:,} told to retry"
    ), faults


SERVERS = {
    "sqlite": None,
    "duckdb": None,
    "postgres": servers.postgres,
    "standby": servers.postgres,
    "mariadb": servers.mariadb,
    "mysql": servers.mysql,
    "generic": servers.postgres,
}


def trial(name, publications):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if start := SERVERS[name]:
            db = (server := stack.enter_context(start())).database()
        else:
            db = servers.file_database(name, folder)
        site = Site(folder, db, generic=name == "generic")
        standby = name == "standby" and stack.enter_context(servers.postgres(standby_of=server))
        return soak(site, publications, standby)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", help=f"of {', '.join(SERVERS)}; by default all")
    parser.add_argument("--publications", type=int, help="for each; by default the manual's")
    options = parser.parse_args(arguments)
    if unknown := set(options.trials) - SERVERS.keys():
        parser.error(f"there is no trial {min(unknown)}")
    failed = False
    signal.signal(signal.SIGTERM, lambda *_: STOPPED.set())
    for name in itertools.takewhile(lambda _: not STOPPED.is_set(), options.trials or SERVERS):
        usual = 10_000 if name in ("sqlite", "postgres") else 2_000
        summary, faults = trial(name, options.publications or usual)
        print(f"{name}: {summary}", *faults, sep="\n  ", flush=True)
        failed |= bool(faults)
    if failed:
        sys.exit(1)


if __name__ == "__main__":
    main()
