"""Change capture from PostgreSQL to PostgreSQL: a few changes, a million, and none."""

import statistics
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil

from benchmarks.lineitem import COLUMNS, DEFINITIONS, KEY
from tests import servers
from tests.capture.scenes import Mirror
from tests.site import Site

ROWS, CHANGED, MANY, TABLES = 6_000_000, 60_000, 1_000_000, 50
_SETTINGS = ["max_wal_size=8GB", "shared_buffers=1GB", "autovacuum=off"]
_LINES = """
select n / 4, n % 200000, n % 10000, n % 4, n % 50, n % 90000, 0.04, 0.02, 'N', 'O',
  date '1995-01-01' + n % 2000, date '1995-02-01' + n % 2000, date '1995-03-01' + n % 2000,
  'DELIVER IN PERSON', 'TRUCK', md5(n::text) from generate_series(0, {} - 1) n
"""
# A child's peak memory starts from its parent's, so a small process stands between.
_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=-3); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
)


class Clock:
    """Takes the wall time, and the CPU time of this process with all that it has started."""

    def __init__(self):
        self.taken = {}

    @staticmethod
    def _cpu():
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        times = (
            each.as_dict(["cpu_times"])["cpu_times"] for each in processes if each.is_running()
        )
        return sum(sum(each[:4]) for each in times if each)

    @contextmanager
    def taking(self, name):
        wall, cpu = time.monotonic(), self._cpu()
        yield
        self.taken.setdefault(name, []).append((time.monotonic() - wall, self._cpu() - cpu))

    def show(self, title):
        print(f"\n{title}, at a load average of {psutil.getloadavg()[0]:.1f}")
        medians = {
            n: list(map(statistics.median, zip(*t, strict=True))) for n, t in self.taken.items()
        }
        first = next(iter(medians.values()))
        for name, (wall, cpu) in medians.items():
            times = (
                f"{wall:6.2f} s {wall / first[0]:6.3f} x, CPU {cpu:6.2f} s {cpu / first[1]:6.3f} x"
            )
            print(f"  {name:<40}{times}", flush=True)


def _servers(track):
    source = servers.postgres(*_SETTINGS, "wal_level=logical")
    return map(track.stack.enter_context, (source, servers.postgres(*_SETTINGS)))


def _mirror(track, name, erp, target):
    (folder := track.folder / name).mkdir()
    return Mirror(Site(folder, target.database()), erp).define()


def _lines(source, rows):
    erp = source.database()
    erp.execute(
        f"create table lineitem ({DEFINITIONS})",
        f"insert into lineitem {_LINES.format(rows)}",
        f"alter table lineitem add {KEY}",
    )
    with erp.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("vacuum (freeze, analyze) lineitem")
    return erp


def _change(erp, rows, count, turn):
    """Change rows from all over the table: a tenth of them go, and as many are new."""
    step = rows // count
    orders = f"select generate_series({turn}, {rows // 4 - 1}, {step})"
    chosen = f"l_orderkey in ({orders} limit {count // 4})"
    new = ", ".join(f"{n} + {turn}00" if n == "l_linenumber" else n for n in COLUMNS)
    is_tenth = f"(l_orderkey / {step}) % 10"
    erp.execute(
        f"insert into lineitem select {new} from lineitem where {chosen} and {is_tenth} = 0",
        f"delete from lineitem where {chosen} and {is_tenth} = 1",
        f"update lineitem set l_comment = 'turn {turn}' where {chosen} and {is_tenth} > 1",
    )


def _require_equal(mirror):
    total = "select count(*), sum(hashtext(l_comment || l_orderkey || l_linenumber)) from lineitem"
    assert mirror.db.rows(total) == mirror.erp.rows(total)


def capture(track):
    """Start-up is left out, so ours is timed in this process, from its first op to its last."""
    (source, target), clock = _servers(track), Clock()
    rows, changed = int(ROWS * track.scale), int(CHANGED * track.scale)
    sizes = {"all": rows, "a tenth": rows // 10}
    mirrors = {name: _mirror(track, name, _lines(source, n), target) for name, n in sizes.items()}
    with clock.taking(f"a whole copy of {rows:,} rows"):
        mirrors["all"].run()
    mirrors["a tenth"].run()
    subscriber = _subscribed(mirrors["a tenth"].erp, target)
    for turn in range(1, track.rounds + 1):
        for name, mirror in mirrors.items():
            mirror.run()  # The log of the other's changes is no part of this one's cost.
            _change(mirror.erp, sizes[name], changed, turn)
            with clock.taking(f"{changed:,} changes among {sizes[name]:,}"):
                assert not mirror.run().read_whole
        with clock.taking(f"PostgreSQL's subscriber, among {rows // 10:,}"):
            _catch_up(mirrors["a tenth"].erp, subscriber)
    clock.show("Change capture")
    mirror, many = mirrors["all"], int(MANY * track.scale)
    _change(mirror.erp, rows, many, 9)
    start, command = time.monotonic(), [sys.executable, "-m", "etl_assets", "run"]
    peak = subprocess.check_output([sys.executable, "-c", _PEAK, *command], cwd=mirror.site.folder)
    seconds, fetched = time.monotonic() - start, mirror.site.history("lineitem")[0].row_count
    print(f"  {many:,} changes: {fetched:,} rows fetched, {seconds:.0f} s, {float(peak):.0f} MB")
    for mirror in mirrors.values():
        _require_equal(mirror)


def _subscribed(erp, target):
    db = target.database()
    erp.execute("create publication native for table lineitem")
    db.execute(f"create table lineitem ({DEFINITIONS}, {KEY})")
    with db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql(
            f"create subscription native connection '{erp.url}' publication native"
        )
    servers.eventually(lambda: db.value("select srsubstate = 'r' from pg_subscription_rel"), 600)
    db.execute("alter subscription native disable")
    target.administer("alter system set wal_retrieve_retry_interval = '10ms'")
    db.execute("select pg_reload_conf()")
    return db


def _catch_up(erp, subscriber):
    end = erp.value("select pg_current_wal_lsn()")
    subscriber.execute("alter subscription native enable")
    is_there = (
        f"select coalesce(bool_or(latest_end_lsn >= '{end}'), false) from pg_stat_subscription"
    )
    with subscriber.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        servers.eventually(lambda: connection.exec_driver_sql(is_there).scalar(), 600)
    subscriber.execute("alter subscription native disable")


def quiet_capture(track):
    """A run that finds no change in many tables, against one that copies one small table."""
    (source, target), clock, mirrors = _servers(track), Clock(), {}
    for count, keys in ((1, {"changes": None}), (TABLES, {})):
        erp = source.database()
        for number in range(count):
            erp.execute(
                f"create table t{number} (id integer primary key, note text)",
                f"insert into t{number} select n, 'a' from generate_series(1, 100) n",
            )
        mirrors[count] = _mirror(track, str(count), erp, target).define(**keys)
        mirrors[count].run()
    names = {1: "one small table, copied whole", TABLES: f"{TABLES} tables, with no change"}
    for _ in range(track.rounds):
        for count, mirror in mirrors.items():
            with clock.taking(names[count]):
                mirror.run()
    clock.show("No change, below Dagster")
    clock = Clock()
    for mirror in mirrors.values():
        mirror.site.cli("status", code=None)  # The first command makes the run history.
    for _ in range(track.rounds):
        for count, mirror in mirrors.items():
            with clock.taking(names[count]):
                mirror.site.cli("run")
    clock.show("No change, as a whole command")
