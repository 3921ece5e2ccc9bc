"""A project that follows the log of the database `erp`, run as an executor would run it."""

import uuid
import zlib
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest

from etl_assets.api.project import Project
from etl_assets.engines.snapshots import SnapshotHolder, copies_among
from etl_assets.operations.doctor import examine
from etl_assets.operations.review import approval_of, discard_held
from etl_assets.operations.rollback import rollback
from etl_assets.operations.verify import verify
from tests import servers
from tests.simulation.runs import Runner, failed_checks
from tests.site import THOROUGH

LOGGING = ["log-bin=binlog", "binlog-format=ROW", "server-id=7"]
SOURCES = ["postgres", "logging_mariadb"]
POSTGRES = ["postgres", "postgres14", "postgres18"]
MYSQLS = ["logging_mariadb", "mysql"]
ALL_SOURCES = [*POSTGRES, *MYSQLS]


def logging_mariadb(*settings):
    return servers.mariadb(*servers._UNSYNCED, *LOGGING, *settings)


def from_each(*origins, thorough=()):
    """Run a test from these servers, and in a thorough run from some more."""

    def case(origin):
        group = origin.removeprefix("logging_")
        marks = [] if origin == "postgres" else [pytest.mark.xdist_group(group)]
        return pytest.param(origin, marks=marks)

    chosen = dict.fromkeys([*origins, *(thorough if THOROUGH else ())])
    return pytest.mark.parametrize("origin", list(map(case, chosen)))


def from_either(test):
    """To keep CI short, a test meets one kind of server, by its name."""
    return from_each(SOURCES[zlib.crc32(test.__name__.encode()) % 2], thorough=ALL_SOURCES)(test)


slow = pytest.mark.skipif(not THOROUGH, reason="it is slow, and left to make test-all")
from_both = from_each(*SOURCES, thorough=ALL_SOURCES)
from_all = from_each(*ALL_SOURCES)
from_postgres = from_each("postgres", thorough=POSTGRES)
from_mariadb = from_each("logging_mariadb", thorough=MYSQLS)


@dataclass
class Report:
    """What one run has done."""

    extracted: dict = field(default_factory=dict)
    skipped: set = field(default_factory=set)
    failed: set = field(default_factory=set)
    """The checks that stopped it."""
    warnings: list = field(default_factory=list)
    log: list = field(default_factory=list)

    @property
    def read_whole(self):
        """Each table that could not follow the log, with the reason."""
        told = (text.removeprefix("all rows of ") for text in [*self.log, *self.warnings])
        parts = (text.partition(" are read, because ") for text in told)
        return {name: why for name, _, why in parts if why}


class Mirror:
    """The copy `erp` in a site."""

    def __init__(self, site, erp):
        self.site, self.db, self.erp = site, site.db, erp

    def define(self, project=None, url=None, **keys):
        copy = {"from": "erp", "together": True, "changes": "log"} | keys
        self.site.define({"erp": url or self.erp.url}, copies={"erp": copy}, **project or {})
        Project.load(self.site.folder, use_lock=False).discover()
        self.runner = Runner(self.site.folder)
        return self

    def define_tables(self, project=None, **tables):
        for name, table in tables.items():
            source = {"table": name, "connection": "erp", "changes": "log"}
            tables[name] = table | {"source": source | table.get("source", {})}
        self.site.define({"erp": self.erp.url}, tables=tables, **project or {})
        self.runner = Runner(self.site.folder)
        return self

    @contextmanager
    def running(self, *names, **options):
        """Yield a run of these tables, or of all, with its report."""
        project, report = self.runner.project, Report()
        keeper = SnapshotHolder(copies_among(project, names or list(project.tables)))
        told = {"warn": report.warnings.append, "log": report.log.append, "snapshots": keeper}
        try:
            yield self.runner.run(**told | options), report
        finally:
            keeper.release()

    def stage(self, run, report, unit):
        results = self.runner.stage(run, unit)
        report.extracted |= {each.table.name: each.load.extracted for each in results}
        report.skipped |= {each.table.name for each in results if each.load.is_unchanged}
        report.failed |= (failed := failed_checks(results))
        return not failed

    def run(self, *names, **options):
        with self.running(*names, **options) as (run, report):
            units = [unit for unit in self.runner.plan.units if not names or {*unit} & {*names}]
            for unit in units:
                if self.stage(run, report, unit) and not run.trial:
                    self.runner.publish(run, unit)
        return report

    def follow(self, *statements, **options):
        """Change the source, run, and require that the copy equals it."""
        self.erp.execute(*statements)
        report = self.run(**options)
        assert not report.failed
        self.require_equal()
        return report

    def require_equal(self, *names):
        for name in names or self.runner.project.tables:
            ours, theirs = (sorted(map(repr, db.rows(f"select * from {name}"))) for db in self.both)
            assert ours == theirs, name

    def require_verified(self):
        """For values that each database spells in its own way."""
        for table in self.runner.project.tables.values():
            found = verify(self.runner.run(), table)
            assert not found.differs, (table.name, found)
            assert not found.kept or table.added_columns

    @property
    def both(self):
        return self.db, self.erp

    def approve(self, name):
        runner = self.runner
        held, approval, _ = approval_of(
            runner.run(), [runner.project.tables[name]], None, "a person", "so"
        )
        runner.publish(runner.run(held.date, approval=approval), runner.project.partners(name))

    def discard(self, name):
        discard_held(self.runner.run(), self.runner.project.tables[name], None)

    def roll_back(self, name):
        return rollback(self.runner.run(), self.runner.project.tables[name])

    def doctor(self):
        findings = examine(self.runner.project, self.runner.plan)
        return "\n".join(text for each in findings for text in [*each.problems, *each.warnings])


def create_shop(erp, orders=50):
    erp.execute(
        "create table orders (id integer primary key, v integer, note text)",
        "create table items (id integer primary key, order_id integer)",
        "insert into orders values " + ", ".join(f"({n}, 1, 'n')" for n in range(1, orders + 1)),
        "insert into items values (1, 1), (2, 2), (3, 3)",
    )


def slots_of(erp):
    return erp.column(
        "select slot_name from pg_replication_slots where database = current_database()"
    )


def publications_of(erp):
    return erp.column("select pubname from pg_publication")


@contextmanager
def open_transaction(erp, *statements):
    """Run these, and commit when the block ends."""
    with erp.engine.begin() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)
        yield connection


def new_user():
    return f"capture_{uuid.uuid4().hex[:8]}"
