"""A checked merge against a hand-written one, and a history against one of fewer versions."""

import datetime as dt
import statistics
import subprocess
import time
from functools import partial

from benchmarks import lineitem
from benchmarks.lineitem import COLUMNS, DEFINITIONS, KEY
from benchmarks.loads import psql
from tests import servers
from tests.site import Site

CHANGED = 60_000
VERSIONS = 16_000


def merge(track):
    """Start-up is left out, so ours is timed in this process, from its first op to its last."""
    file, feed = lineitem.generated("csv", track.scale), track.folder / "feed.csv"
    db = track.postgres.database()
    site = Site(track.folder, db)
    table = lineitem.table({"csv": feed}, mode="merge")
    site.define(tables={"ours": table, "tenth": table})
    run = partial(subprocess.run, check=True, capture_output=True)
    run(psql(db.url, f"create table bare ({DEFINITIONS})", f"\\copy bare from '{file}' csv header"))
    top = db.value("select max(l_orderkey) from bare") // 10
    db.execute(
        "create table ours as table bare",
        f"create table tenth as select * from bare where l_orderkey <= {top}",
        *(f"alter table {name} add {KEY}" for name in ("bare", "ours", "tenth")),
    )
    run(["psql", "-X", db.url, "-c", "vacuum (freeze, analyze)"])
    sets = ", ".join(f"{name} = excluded.{name}" for name in COLUMNS)
    by_hand = psql(
        db.url,
        "create temp table feed (like bare)",
        f"\\copy feed from '{feed}' csv header",
        f"insert into bare table feed on conflict (l_orderkey, l_linenumber) do update set {sets}",
    )
    contenders = {
        "\\copy and insert … on conflict": lambda: run(by_hand),
        "etl-assets": lambda: site.publish("ours"),
        "etl-assets, a tenth of the table": lambda: site.publish("tenth"),
        "etl-assets, nothing changed": lambda: site.publish("ours"),
    }
    seconds = {name: [] for name in contenders}
    for turn in range(1, track.rounds + 2):
        run(psql(db.url, f"\\copy ({_feed(turn, top)}) to '{feed}' csv header"))
        for name, contender in contenders.items():
            db.execute("checkpoint")
            start = time.monotonic()
            contender()
            seconds[name] += [time.monotonic() - start] * (turn > 1)  # The first warms up.
    print(f"\nA merge of {CHANGED:,} rows, a sixth of them new")
    baseline = next(iter(seconds.values()))
    for name, own in seconds.items():
        ratio = statistics.median(a / b for a, b in zip(own, baseline, strict=True))
        print(f"  {name:<34}{ratio:>6.2f} x   {' '.join(f'{each:.2f}' for each in own)} s")


def _feed(turn, top):
    """Rows from all over the first tenth of the keys, which both tables have."""
    is_new = "row_number() over () % 6 = 0"
    changed = {
        "l_linenumber": f"l_linenumber + case when {is_new} then {turn}00 else 0 end",
        "l_comment": f"'turn {turn}'",
    }
    columns = ", ".join(f"{changed.get(name, name)} as {name}" for name in COLUMNS)
    sample = (
        f"select * from bare where l_orderkey <= {top} and l_linenumber < 10 "
        f"order by md5(l_orderkey || '-{turn}-' || l_linenumber) limit {CHANGED}"
    )
    return f"select {columns} from ({sample}) s"


def long_history(track):
    """A cost that is linear in one key's versions gives a ratio of at most 4, and a square 16."""
    databases = {
        "sqlite": lambda count: servers.Database(f"sqlite:///{track.folder}/{count}.db"),
        "postgres": lambda _: track.postgres.database(),
        "mariadb": lambda _: track.stack.enter_context(servers.mariadb()).database(),
        "mysql": lambda _: track.stack.enter_context(servers.mysql()).database(),
    }
    few = int(VERSIONS * track.scale)
    print(f"\nA history of one key with {4 * few:,} versions, against one with {few:,}")
    for engine, database in databases.items():
        short, long = (_history_loads(track, database(count), count) for count in (few, 4 * few))
        for name in short:
            ratio, times = long[name] / short[name], f"{short[name]:.2f} {long[name]:.2f} s"
            print(f"  {engine:<10}{name:<24}{ratio:>6.2f} x   {times}", flush=True)


def _history_loads(track, db, count):
    """Time each kind of load into a history whose key has this many versions."""
    site, seconds = Site(track.folder, db), {}
    columns = {"id": "integer", "n": "integer", "at": "timestamp"}
    table = {"source": {"csv": "t.csv"}, "columns": columns, "key": "id", "latest": "at"}
    site.define(tables={"t": table | {"mode": "history", "deletes": {"when": "n < 0"}}})
    loads = {
        "the first load": (range(count), {}),
        "one new version": ([count], {}),
        "all again": (range(count + 1), {}),
        "all again, --full": (range(count + 1), {"full": True}),
        "as many new versions": (range(count + 1, 2 * count), {}),
    }
    for name, (numbers, options) in loads.items():
        lines = (
            f"1,{-1 if n % 50 == 49 else n},{dt.datetime(2020, 1, 1) + dt.timedelta(minutes=n)}\n"
            for n in numbers
        )
        site.write("t.csv", "".join(["id,n,at\n", *lines]))
        start = time.monotonic()
        assert site.publish(**options).publication
        seconds[name] = time.monotonic() - start
    return seconds
