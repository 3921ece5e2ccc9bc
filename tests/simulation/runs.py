"""Runs a project's tables below Dagster, as far as a history lets them get."""

import itertools
import threading
import uuid
from contextlib import contextmanager

import sqlalchemy as sa

from etl_assets.engines.pools import keeping_files_open
from etl_assets.operations.review import approval_of, discard_held, held_loads
from etl_assets.pipeline.audit import evaluate_checks
from etl_assets.pipeline.finish import analyze
from etl_assets.pipeline.prepare import truncate
from etl_assets.pipeline.publish import swap
from etl_assets.pipeline.stage import load
from etl_assets.project.order.plan import Plan
from etl_assets.project.reading.reader import read_project
from etl_assets.run import Run
from tests.site import DAY
from tests.swap.test_faults import cut


class Runner:
    """The project as it is defined now."""

    def __init__(self, folder, environment=None):
        self.project = read_project(folder, environment=environment)
        self.plan = Plan(self.project)

    def run(self, date=DAY, **options):
        return Run(self.project, str(uuid.uuid4()), date, known_plan=self.plan, **options)

    def tables(self, unit):
        return [self.project.tables[name] for name in self.plan.in_order(unit)]

    def stage(self, run, unit):
        """Load and check these partners. Returns the results."""
        with keeping_files_open(run.id):
            for table in self.tables(unit):
                truncate(run, table)
                load(run, table)
            return evaluate_checks(run, self.tables(unit))

    def publish(self, run, unit, *, finishes=True):
        with keeping_files_open(run.id):
            swap(run, self.tables(unit))
            for table in self.tables(unit) if finishes else ():
                analyze(run, table)

    def approve(self, unit, load=None):
        held, approval, _ = approval_of(self.run(), self.tables(unit), load, "a person", "it is so")
        self.publish(self.run(held.date, approval=approval), unit)

    def held(self, unit):
        """Name the checks that hold these tables."""
        return {
            name for each in held_loads(self.run()) if each.table in unit for name in each.failed
        }

    def discard(self, unit):
        discard_held(self.run(), self.tables(unit)[0], None)


def records(db, table):
    """Read a table's rows as mappings, or give None if it does not exist."""
    try:
        with db.engine.connect() as connection:
            return connection.exec_driver_sql(f"select * from {table}").mappings().all()
    except (sa.exc.OperationalError, sa.exc.ProgrammingError):
        return None


def failed_checks(results):
    return {verdict.name for each in results for verdict in each.verdicts if verdict.blocks}


@contextmanager
def cut_at(position):
    """Cut the connection before this thread's statement of that number, as a kill would."""

    def before_statement(connection, *_):
        if threading.current_thread() is thread and next(count) == position:
            cut(connection.connection.driver_connection)

    thread, count = threading.current_thread(), itertools.count()
    sa.event.listen(sa.Engine, "before_cursor_execute", before_statement)
    try:
        yield
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", before_statement)
