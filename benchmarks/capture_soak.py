"""A copy follows pgbench's tables through the log, while runs are killed, held and rolled back.

    python -m benchmarks.capture_soak [postgres] [mariadb] [mysql] [--publications 1000]

Every transaction keeps four sums alike, so each published state must too. It runs below Dagster,
into SQLite, and exits 1 at a state that is torn or that differs from its source.
"""

import argparse
import gc
import multiprocessing
import os
import random
import signal
import subprocess
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from etl_assets.errors import EtlError
from tests import servers
from tests.capture.scenes import Mirror, logging_mariadb, slots_of
from tests.site import Site

PROCESSES = multiprocessing.get_context("fork")
ACCOUNTS, CLIENTS, PER_SECOND = 2000, 3, 45
SERVERS = {"postgres": servers.postgres, "mariadb": logging_mariadb, "mysql": servers.mysql}
SUMS = (
    "select (select sum(abalance) from accounts), (select sum(tbalance) from tellers), "
    "(select sum(bbalance) from branches), (select sum(delta) from history), "
    "(select count(*) from accounts)"
)
# pgbench's own transaction, which here also rekeys an account and folds two rows of history.
# The pause keeps it open across snapshots. The row of the branch comes last, so they overlap.
TRANSACTION = [
    "update accounts set abalance = abalance + :delta, aid = aid * :sign "
    "where aid in (:aid, 0 - :aid)",
    "update tellers set tbalance = tbalance + :delta where tid = :tid",
    "insert into history (tid, delta) "
    "select :tid, :delta + sum(delta) from history where tid = :tid",
    "delete from history where tid = :tid and hid < (select m from "
    "(select max(hid) as m from history where tid = :tid) h)",
    "update branches set bbalance = bbalance + :delta where bid = :bid",
]
_BEFORE_PAUSE = ";\n".join(TRANSACTION[:-1])
PGBENCH = f"""
\\set aid random(1, {ACCOUNTS})
\\set tid random(1, 30)
\\set bid random(1, 5)
\\set delta random(-5000, 5000)
\\set sign case when random(1, 10) = 1 then -1 else 1 end
\\set pause case when random(1, 20) = 1 then 300 else 0 end
begin;
select set_config('synchronous_commit', case when :aid % 2 = 0 then 'off' else 'on' end, true);
select pg_advisory_xact_lock(:aid);
{_BEFORE_PAUSE};
\\sleep :pause ms
{TRANSACTION[-1]};
commit;
"""


def create_bank(erp):
    serial = "serial" if erp.kind == "postgresql" else "integer auto_increment"

    def zeros(count):
        return ", ".join(f"({id}, 0)" for id in range(1, count + 1))

    erp.execute(
        "create table accounts (aid integer primary key, abalance bigint)",
        "create table tellers (tid integer primary key, tbalance bigint)",
        "create table branches (bid integer primary key, bbalance bigint, alarm integer default 0)",
        f"create table history (hid {serial} primary key, tid integer, delta bigint)",
        "create index history_tid on history (tid)",
        f"insert into accounts values {zeros(ACCOUNTS)}",
        f"insert into tellers values {zeros(30)}",
        f"insert into branches (bid, bbalance) values {zeros(5)}",
        f"insert into history (tid, delta) values {zeros(30)}",
    )


def write_like_pgbench(url):
    """For MariaDB and MySQL. A transaction that deadlocks is rolled back, as any might be."""

    def client():
        with servers.Database(url).engine.connect() as connection:
            connection = connection.execution_options(isolation_level="READ COMMITTED")
            while True:
                time.sleep(random.expovariate(PER_SECOND / CLIENTS))
                with suppress(sa.exc.OperationalError), connection.begin() as transaction:
                    if not _transact(connection):
                        transaction.rollback()

    for _ in range(CLIENTS):
        threading.Thread(target=client).start()
    signal.pause()


def _transact(connection):
    values = {"aid": random.randint(1, ACCOUNTS), "delta": random.randint(-5000, 5000)}
    values |= {"tid": random.randint(1, 30), "bid": random.randint(1, 5)}
    values["sign"] = -1 if random.random() < 0.1 else 1
    for statement in TRANSACTION:
        if statement is TRANSACTION[-1] and random.random() < 0.05:
            time.sleep(0.3)
        if not connection.execute(sa.text(statement), values).rowcount:
            return False  # Another has just rekeyed its account.
    return True


@contextmanager
def writing(erp, folder):
    if erp.kind == "postgresql":
        (script := folder / "bank.sql").write_text(PGBENCH)
        options = ["-n", f"-c{CLIENTS}", f"-R{PER_SECOND}", "-T86400", f"-f{script}"]
        writer = subprocess.Popen(
            [servers.postgres_program("pgbench"), *options, erp.url], stdout=subprocess.DEVNULL
        )
        is_alive, wait = lambda: writer.poll() is None, writer.wait
    else:
        (writer := PROCESSES.Process(target=write_like_pgbench, args=[erp.url])).start()
        is_alive, wait = writer.is_alive, writer.join
    try:
        yield
        assert is_alive(), "the writer has died"
    finally:
        writer.kill()
        wait()
        erp.end_other_sessions()


class Soak:
    """The steps of a soak. Each leaves the tables in some published state."""

    STEPS = (*["run"] * 40, *["kill"] * 4, "hold", "hold", "roll_back", "overlap", "rotate")

    def __init__(self, mirror):
        self.mirror, self.erp, self.runner = mirror, mirror.erp, mirror.runner
        self.unit, self.counts, self.seconds = self.runner.plan.units[0], Counter(), 0.5

    def require_one_moment(self):
        ((*sums, accounts),) = self.mirror.db.rows(SUMS)
        assert len(set(sums)) == 1 and accounts == ACCOUNTS, (sums, accounts, self.counts)

    @property
    def publications(self):
        sql = "select count(distinct together_id) from _etl_publications where action = 'publish'"
        return self.mirror.db.value(sql)

    def run(self):
        start, report = time.monotonic(), self.mirror.run()
        assert not (report.failed or report.warnings), report
        self.seconds = time.monotonic() - start
        self.counts.update(f"read whole: {why}" for why in set(report.read_whole.values()))

    def kill(self):
        (child := PROCESSES.Process(target=self.mirror.run)).start()
        child.join(random.uniform(0, 1.3 * self.seconds))
        self.counts["killed in time"] += child.is_alive()
        child.kill()
        child.join()

    def hold(self):
        self.erp.execute("update branches set alarm = 1 where bid = 1")
        assert self.mirror.run().failed == {"calm"}
        self.erp.execute("update branches set alarm = 0 where bid = 1")
        random.choice([self.mirror.approve, self.mirror.discard, lambda _: None])("branches")

    def roll_back(self):
        self.run()
        with suppress(EtlError):  # That run may have found no change in it.
            self.mirror.roll_back("tellers")
        self.require_one_moment()
        assert not self.mirror.run().failed  # It may warn of a partner that the slot has passed.

    def overlap(self):
        """Stage two runs, and publish them in any order. The earlier may then be refused."""
        with self.mirror.running() as first, self.mirror.running() as second:
            runs = [
                run for run, report in (first, second) if self.mirror.stage(run, report, self.unit)
            ]
            for run in random.sample(runs, len(runs)):
                with suppress(EtlError):
                    self.runner.publish(run, self.unit)
                self.require_one_moment()

    def rotate(self):
        self.erp.execute(
            "select pg_switch_wal()" if self.erp.kind == "postgresql" else "flush logs"
        )


def soak(name, publications):
    with SERVERS[name]() as server, tempfile.TemporaryDirectory() as text:
        folder, erp = Path(text), server.database()
        create_bank(erp)
        mirror = Mirror(Site(folder, servers.Database(f"sqlite:///{folder}/warehouse.db")), erp)
        mirror.define(tables={"branches": {"checks": {"calm": {"range": "alarm", "max": 0}}}})
        steps, made = Soak(mirror), 0
        while made < publications:
            with writing(erp, folder):
                for step in ["run", *random.choices(Soak.STEPS, k=min(100, publications))]:
                    getattr(steps, step)()
                    steps.require_one_moment()
                    steps.counts[step] += 1
            steps.run()
            mirror.require_equal()
            mirror.require_verified()
            assert erp.kind != "postgresql" or len(slots_of(erp)) == 1
            made = steps.publications
            print(
                f"{name}: {made:,} publications, in {os.times().user:.0f} CPU seconds", flush=True
            )
        print(f"{name}: no difference. {dict(steps.counts.most_common())}", flush=True)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.capture_soak", description=__doc__)
    parser.add_argument("sources", nargs="*", default=list(SERVERS), help="by default, all")
    parser.add_argument("--publications", type=int, default=1000)
    options = parser.parse_args()
    gc.set_threshold(100_000)  # as the command does
    for name in options.sources:
        soak(name, options.publications)


if __name__ == "__main__":
    main()
