"""Loads, swaps and rollbacks while the database server is killed, or its disk is full.

    python -m benchmarks.crash_soak [postgres] [mariadb] [mysql] [--faults 200] [--seed 0]

Each server has its default durability, and holds the source of a change capture too. After each
fault the tables, the ledger, the error's words, the next run and the kept versions are checked.
It exits 1 at the first that is wrong. It needs Linux, and root to mount a disk that it may fill.
"""

import argparse
import gc
import itertools
import random
import re
import signal
import sys
import tempfile
import traceback
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from benchmarks import soak
from benchmarks.crash_faults import FULL, KILL, RESTART, Fault, small_disk
from etl_assets import Project
from etl_assets.engines.names import work_name
from etl_assets.errors import EtlError
from etl_assets.kinds.versions import kept_versions, stage_version
from etl_assets.operations.history import history_of
from etl_assets.pipeline import messages
from etl_assets.pipeline.audit import evaluate_checks
from etl_assets.pipeline.finish import analyze
from etl_assets.pipeline.prepare import truncate
from etl_assets.pipeline.publish import is_in_doubt, swap
from etl_assets.pipeline.stage import load
from etl_assets.pipeline.target import targets
from tests import servers
from tests.capture.scenes import LOGGING, Mirror, create_shop, slots_of
from tests.simulation.runs import Runner, failed_checks
from tests.site import Site

VERSIONS = 2
UNITS = {
    "t": ["t", "u"],
    "whole": list(soak.MODES),
    "own_view": ["own_view"],
    "orders": ["orders", "items"],
}
"""The tables that are published in one step, under the name of the first."""
WORK = {
    ("t", "run"): 12,
    ("t", "rollback"): 4,
    ("t", "rollback --to"): 3,
    ("whole", "run"): 1,
    ("whole", "rebuild"): 1,
    ("whole", "rollback"): 0.5,
    ("whole", "rollback --to"): 0.5,
    ("own_view", "run"): 5,
    ("orders", "run"): 4,
    ("orders", "rebuild"): 2,
    ("orders", "rollback"): 1,
}
"""How often each command is chosen. Those of the five tables of every mode take the longest."""
AIMS = {"load": 4, "swap": 4, "commit": 2, "rename": 4, "record": 7, "cleanup": 3, "analyze": 1}
"""How often a fault is aimed at each moment, of those that the command has."""

# Only sizes differ from the defaults, so that a restart is quick and the log has to grow.
_INNODB = ["innodb-buffer-pool-size=32M", "innodb-buffer-pool-load-at-startup=0"]
SERVERS = {
    "postgres": partial(
        servers.postgres,
        *["wal_level=logical", "shared_buffers=16MB", "min_wal_size=2MB", "max_wal_size=8MB"],
        "recovery_init_sync_method=syncfs",
        initdb=["--wal-segsize=1"],
    ),
    "mariadb": partial(servers.mariadb, *_INNODB, *LOGGING, "innodb-log-file-size=8M"),
    "mysql": partial(
        servers.mysql,
        *[*_INNODB, "innodb-redo-log-capacity=8M", "performance-schema=0", "tls-version="],
    ),
}


class Wrong(Exception):
    """What the soak has found."""


def require(is_true, otherwise):
    if not is_true:
        raise Wrong(otherwise)


class Outcome(NamedTuple):
    """What a command has said."""

    published: bool | None
    """None if it has said that it does not know."""
    error: str = ""


def outcome_of(error):
    if "Readers see either the old rows or the new" in error:
        require("still see" not in error, "the error contradicts itself")
        return Outcome(None, error)
    if "Readers see the new data" in error:
        return Outcome(True, error)
    require("Readers still see" in error, f"this error does not say what readers see: {error}")
    return Outcome(False, error)


def run_ops(run, tables, retries):
    """Run the four ops, with the retry and the wording that a run gives them."""

    def op(wording, table, work):
        is_unknown, may_retry = False, retries
        while True:
            try:
                return work(run)
            except EtlError as error:
                is_unknown = is_in_doubt(error, was_in_doubt=is_unknown)
                if not (may_retry and error.transient):
                    wording = messages.in_doubt if is_unknown else wording
                    raise EtlError(wording(run, table, messages.cause_of(error))) from None
                may_retry = False

    for table in tables:
        op(messages.not_published, table, partial(truncate, table=table))
        op(messages.not_published, table, partial(load, table=table))
    results = op(messages.not_published, tables[0], partial(evaluate_checks, tables=tables))
    require(not failed_checks(results), f"it has failed {failed_checks(results)}")
    op(messages.not_published, tables[0], partial(swap, tables=tables))
    for table in tables:
        op(messages.not_analyzed, table, partial(analyze, table=table))


class Warehouse:
    """The projects of both soaks in one database, and a model of what they have published."""

    def __init__(self, server, folder, chance):
        self.db, self.erp, self.chance = server.database(), server.database(), chance
        self.site = Site(folder / "files", self.db)
        self.mirror = Mirror(Site(folder / "copy", self.db), self.erp)
        self.states = defaultdict(list)
        """Each table's publications, oldest first: the load, and the rows that it left."""
        self.read_whole, self._n, self._order = Counter(), 1, ["id", "n"]
        self.site.write("pages.py", soak.PAGES)
        create_shop(self.erp)
        self.mirror.define({"versions": VERSIONS})
        soak.define(self.site)
        soak.load(self.site, "t", 1)
        self.db.execute(*soak.ADDITIONS, *soak.DECORATIONS[self.db.kind])
        for unit in [*UNITS] * (VERSIONS + 1):
            self.change_source(unit)
            self.require_good_run(unit)
        self.objects = soak.objects(self.db)

    def change_source(self, unit):
        chance = self.chance
        if unit == "orders":
            id = chance.randrange(10**6, 10**9)
            self.erp.execute(
                f"update orders set v = v + 1 where mod(id, 5) = {chance.randrange(5)}",
                f"delete from orders where id = {chance.choice(self.erp.column(_ORDERS))}",
                f"insert into orders values ({id}, 1, 'new')",
                f"update items set order_id = {id} where id = {chance.randint(1, 3)}",
            )
            return
        if unit == "own_view":
            self._order.reverse()
        else:
            self._n = chance.randrange(10**9)
            soak.write_sources(self.site, unit, self._n)
        forced = "rename" if self.db.kind == "mysql" else "auto"
        self.method = chance.choice([forced, forced, forced, "in_place"])
        second = chance.choice(list(soak.SECOND))
        soak.define(self.site, self.method, second, ", ".join(self._order), versions=VERSIONS)
        self._runner = Runner(self.site.folder)

    def runner(self, unit):
        return self.mirror.runner if unit == "orders" else self._runner

    def command(self, unit, command):
        """Carry out a command, and return what it says and the rows that it should bring back."""
        states, runner = self.states[unit], self.runner(unit)
        back = VERSIONS if command == "rollback --to" else 1
        try:
            if command.startswith("rollback"):
                folder = (self.mirror.site if unit == "orders" else self.site).folder
                to = states[-1 - back][0] if back > 1 else None
                with mock.patch("etl_assets.api.running.tell_of_rollback"):  # which is Dagster's
                    Project.load(folder).rollback(unit, to=to)
            else:
                self._run(runner, unit, rebuilds=command == "rebuild")
            outcome = Outcome(True)
        except EtlError as error:
            outcome = outcome_of(str(error))
        return outcome, back if command.startswith("rollback") else None

    def _run(self, runner, unit, rebuilds):
        rebuilt = [name for name in UNITS[unit] if rebuilds and name not in ("whole", "daily")]
        tables, retries = runner.tables(UNITS[unit]), self.chance.random() < 0.4
        if unit != "orders":
            run_ops(runner.run(rebuild=rebuilt), tables, retries)
            return
        with self.mirror.running(rebuild=rebuilt) as (run, report):
            run_ops(run, tables, retries)
        self.read_whole.update(set(report.read_whole.values()) or ["followed the log"])

    def rows(self, unit):
        """Read what readers see. A view differs only in the order of its columns."""
        with self.db.engine.connect() as connection:
            found = {n: connection.exec_driver_sql(f"select * from {n}") for n in UNITS[unit]}
            if unit == "own_view":
                return {unit: list(found[unit].keys())}
            return {name: sorted(map(tuple, rows), key=repr) for name, rows in found.items()}

    def is_as_source(self, unit, rows):
        if unit == "orders":
            return all(
                rows[n] == sorted(self.erp.rows(f"select * from {n}"), key=repr) for n in rows
            )
        if unit == "own_view":
            return rows[unit] == self._order
        summary = self.db.rows(soak.LISTS[unit])
        return soak.is_whole(summary) and summary[0][1] == self._n

    def last_loads(self, unit):
        """Ask the ledger as it is stored, which may lack a record that the journal still owes."""
        rows = self.db.rows("select table_name, max(load_id) from _etl_publications group by 1")
        loads = {name.rpartition(".")[2]: load for name, load in rows}
        return {name: loads.get(name) for name in UNITS[unit]}

    def ask_history(self, unit):
        runner = self.runner(unit)
        return history_of(runner.run(), runner.project.tables[unit])[0].load

    def judge(self, unit, outcome, back):
        """Hold the tables against the model and the command's words. Returns if they are new."""
        rows = self.rows(unit)
        old = {name: self.states[name][-1][1] for name in rows if self.states[name]}
        if back:
            is_new = rows == {name: self.states[name][-1 - back][1] for name in rows}
        else:
            is_new = self.is_as_source(unit, rows)
        require(is_new or rows == old, f"the rows are neither the old nor the new: {rows}")
        if rows != old or not is_new:  # Otherwise the two cannot be told apart.
            require(outcome.published in (None, is_new), f"the rows are {_age(is_new)}")
        if (count := re.search(r"still see the (\d+) rows", outcome.error)) and unit != "orders":
            require(int(count[1]) == len(rows[unit]), f"readers see {len(rows[unit])} rows")
        return rows, rows != old

    def require_true_ledger(self, unit, rows, has_changed, may_repeat):
        """Require a publication for all tables or none, as their rows have changed or not."""
        loads = self.last_loads(unit)
        moved = {name for name in loads if loads[name] not in dict(self.states[name])}
        is_right = moved == (set(loads) if has_changed else set())
        require(
            is_right or (may_repeat and not has_changed and moved == set(loads)),
            f"the rows are {_age(has_changed)}, and the ledger has news of {moved or 'none'}",
        )
        for name in moved:
            self.states[name].append((loads[name], rows[name]))

    def require_good_run(self, unit):
        outcome, _ = self.command(unit, "run")
        require(not outcome.error, f"the next run has failed: {outcome.error}")
        rows, has_changed = self.judge(unit, outcome, None)
        self.require_true_ledger(unit, rows, has_changed, may_repeat=True)

    def require_kept_versions(self, unit):
        """Require just the newest states to be kept, and put one of each table's together."""
        runner = self.runner(unit)
        with targets(runner.run(), runner.tables(UNITS[unit])) as listed:
            for target in listed:
                name, kept = target.table.name, kept_versions(target)
                states = dict(self.states[name][-1 - VERSIONS :])
                require(kept.keys() == states.keys(), f"{name} keeps {[*kept]}, not {[*states]}")
                if unit != "own_view":
                    load, copy = self.chance.choice([*states][:-1]), "_etl_soak"
                    staged = work_name(target.engine.session, "soak", target.name)
                    stage_version(target, kept[load], staged)
                    rows = self.db.rows(f"select * from {self.db.work_table(copy)}")
                    target.engine.staging.drop(staged)
                    require(
                        sorted(rows, key=repr) == states[load],
                        f"{name} has other rows for the state after load {load}",
                    )

    def require_nothing_left(self):
        tables = [name for unit in UNITS.values() for name in unit if name != "own_view"]
        kept = {
            f"_etl_{load}_prev_{name}"
            for name in tables
            for load, _ in self.states[name][-VERSIONS:]
        }
        require(not (left := set(self.db.work_tables()) - kept), f"the next run has left {left}")
        require(soak.objects(self.db) == self.objects, f"the objects are {soak.objects(self.db)}")
        staged = self.db.column("select id from _etl_loads where staging_table is not null")
        require(not staged, f"the ledger has staged rows of the loads {staged}")
        if self.db.kind == "postgresql":
            require(len(slots := slots_of(self.erp)) == 1, f"the slots are {slots}")
            return
        require(not self.db.rows("select * from _etl_pending"), "the journal has notes")
        views = self.db.column(_OUR_VIEWS)
        require(not views, f"the next run has left the views {views}")

    def stray_files(self):
        """List the files in the warehouse's folders that belong to none of its tables."""
        db = self.db
        if db.kind == "postgresql":
            db.execute("checkpoint")  # It removes those of dropped tables.
            return db.column(_STRAY_FILES)
        data, found = Path(db.value("select @@datadir")), []
        for name in (db.value("select database()"), db.private):
            known = {"db", *db.column(f"show tables from {name}")}
            found += [file.name for file in (data / name).iterdir() if file.stem not in known]
        return found


_STRAY_FILES = """
select file from pg_database, pg_ls_dir('base/' || oid) file
where datname = current_database() and file ~ '^[0-9]+$'
except select pg_relation_filenode(oid)::text from pg_class
"""
_ORDERS = "select id from orders"
_OUR_VIEWS = (
    "select table_name from information_schema.views "
    "where table_schema = database() and left(table_name, 5) = '_etl_'"
)


def _age(is_new):
    return "new" if is_new else "old"


class CrashSoak:
    """Strikes at commands, and counts what has come of it."""

    def __init__(self, server, disk, folder, seed):
        self.chance = random.Random(seed)
        self.warehouse = Warehouse(server, folder, self.chance)
        self.fault = partial(Fault, server, disk, self.chance)
        self.kinds = [KILL, KILL, KILL, KILL, RESTART, RESTART] + [FULL, FULL] * bool(disk)
        self.statements = defaultdict(Counter)
        """How many each moment of each command had, when it last ran to its end."""
        self.counts, self.doing = defaultdict(Counter), ""

    def _aimed(self, work):
        if not (known := self.statements[work]):
            return self.fault()
        (moment,) = self.chance.choices([*known], [AIMS[each] for each in known])
        return self.fault(self.kind, moment, self.chance.randrange(known[moment]))

    def strike(self):
        """Carry out commands until a fault has met one."""
        self.kind = self.chance.choice(self.kinds)
        while not self._attempt(*self.chance.choices([*WORK], [*WORK.values()])[0]):
            pass

    def _attempt(self, unit, command):
        self.warehouse.change_source(unit)
        work = (unit, command, unit == "t" and self.warehouse.method)
        warehouse, fault, told = self.warehouse, self._aimed(work), None
        self.doing = f"{command} {unit}, {fault.kind} in its {fault.moment}"
        try:
            with fault.armed():
                outcome, back = warehouse.command(unit, command)
                if fault.kind == FULL and outcome.error:
                    with suppress(EtlError):
                        told = warehouse.ask_history(unit)
        finally:
            was_down = fault.has_struck and fault.mend()
        self.doing += f", which said: {outcome.error or 'nothing'}"
        require(fault.has_struck or not outcome.error, "it has failed with no fault")
        if not fault.has_struck:
            self.statements[work] = +fault.counts
        rows, has_changed = warehouse.judge(unit, outcome, back)
        is_owed = has_changed and warehouse.last_loads(unit)[unit] == warehouse.states[unit][-1][0]
        latest = warehouse.ask_history(unit)
        require(told in (None, latest), "on the full disk, history has told an earlier state")
        warehouse.require_true_ledger(unit, rows, has_changed, outcome.published is not False)
        if not (fault.has_struck and (fault.kind != FULL or outcome.error or was_down)):
            if fault.has_struck:
                self.counts["not counted"]["the room was enough"] += 1
                try:
                    warehouse.require_nothing_left()
                except Wrong:  # Its cleanup has failed, which the next run makes up for.
                    self._recover(unit)
            return False
        self._recover(unit)
        kind = fault.kind + ", and down" * (
            fault.kind == FULL and was_down and not fault.has_waited
        )
        self.counts["faults"][kind + ", and killed as it waited" * fault.has_waited] += 1
        self.counts["moments"][fault.moment] += 1
        self.counts["commands"][f"{command} {unit}"] += 1
        said = {True: "published", False: "not published", None: f"unknown ({_age(has_changed)})"}
        self.counts["it said"][said[outcome.published]] += 1
        self.counts["recovered"]["renamed with no record"] += is_owed
        return True

    def _recover(self, unit):
        warehouse = self.warehouse
        if unit in ("whole", "own_view") or self.chance.random() < 0.5:
            warehouse.change_source(unit)
        warehouse.require_good_run(unit)
        warehouse.require_kept_versions(unit)
        warehouse.require_nothing_left()
        for other in UNITS:
            rows = warehouse.rows(other)
            is_same = all(rows[name] == warehouse.states[name][-1][1] for name in rows)
            require(is_same, f"{other} has changed, which no command was about")


def trial(name, faults, seed, fills):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        disk = stack.enter_context(small_disk()) if fills else None
        server = stack.enter_context(SERVERS[name](within=disk and disk.folder))
        stack.callback(server.kill)  # It may be waiting for room.
        crashes, found = CrashSoak(server, disk, folder, seed), False
        try:
            for number in itertools.takewhile(lambda _: not soak.STOPPED.is_set(), range(faults)):
                crashes.strike()
                if number % 25 == 24:
                    print(f"{name}: {number + 1} faults", file=sys.stderr, flush=True)
            strays = crashes.warehouse.stray_files()
            print(f"{name}: the server has left {len(strays)} files of no table", *strays[:5])
        except Exception as error:
            found = True
            what = error if isinstance(error, Wrong) else traceback.format_exc()
            print(f"{name}: WRONG after {crashes.doing}\n  {what}")
        print(f"{name}: {crashes.counts['faults'].total()} faults passed")
        for title, counts in (crashes.counts | {"capture": crashes.warehouse.read_whole}).items():
            listed = "; ".join(f"{count} {what}" for what, count in counts.most_common())
            print(f"  {title}: {listed}", flush=True)
        return found


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.crash_soak", description=__doc__)
    parser.add_argument("servers", nargs="*", help=f"of {', '.join(SERVERS)}; by default all")
    parser.add_argument("--faults", type=int, default=200, help="for each")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only-kills", action="store_true", help="mount no disk, and fill none")
    options = parser.parse_args()
    if unknown := set(options.servers) - SERVERS.keys():
        parser.error(f"there is no server {min(unknown)}")
    gc.set_threshold(100_000)  # as the command does
    signal.signal(signal.SIGTERM, lambda *_: soak.STOPPED.set())
    trying = partial(trial, faults=options.faults, seed=options.seed, fills=not options.only_kills)
    sys.exit(any(list(map(trying, options.servers or SERVERS))))


if __name__ == "__main__":
    main()
