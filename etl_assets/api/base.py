"""What the commands of `Project` share."""

import datetime as dt
import getpass
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from etl_assets.api.results import Validation
from etl_assets.errors import ProjectError
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order import selection
from etl_assets.project.order.plan import Plan
from etl_assets.project.periods import run_date
from etl_assets.project.types import Name

if TYPE_CHECKING:
    from etl_assets.ledger import Ledger
    from etl_assets.orchestration.launch import Watcher
    from etl_assets.run import Run, SharedList

T = TypeVar("T")


class RunOptions(TypedDict, total=False):
    """The flags of `run` and `backfill`."""

    skip: Sequence[str]
    fail_fast: bool
    no_publish: bool
    accept: Sequence[str]
    alter: Sequence[str]
    rewind: bool
    full: bool
    rebuild: bool
    forward_only: bool
    by: str | None
    reason: str | None
    diff: bool
    force: bool
    vars: Mapping[str, Any]
    workers: int | None
    watcher: "Watcher"
    """Given a tracker, whose `refresh()` is the report so far. Its context spans the run."""


class ProjectBase:
    """A project, its order, and ways to reach its ledgers."""

    spec: ProjectSpec

    @cached_property
    def _whole(self) -> Plan:
        return Plan(self.spec)

    def validate(self) -> Validation:
        """Check the SQL, the order and the jobs, without connecting to anything."""
        spec = self.spec
        for job in spec.jobs:
            self.plan(job=job)
        warnings = list(self._whole.warnings())
        return Validation(True, len(spec.tables), len(spec.tasks), len(spec.jobs), warnings)

    def plan(self, *select: str, job: str | None = None) -> Plan:
        """Return the order of the steps, and why."""
        if job and select:
            raise ProjectError("--job selects its own steps. Give it no SELECT.")
        if job:
            return selection.job_plan(self._whole, job)
        return selection.select(self._whole, select) if select else self._whole

    def _run_date(self, date: Any) -> dt.date:
        """Check a caller's date. A datetime names an hour, if the project has hourly tables."""
        if isinstance(date, dt.datetime) and selection.loads_hours(self.spec, self.spec.tables):
            return run_date(date, self.spec.zone)
        # A datetime is a date to Python, but would be stored and compared with its time.
        if isinstance(date, dt.datetime) or not isinstance(date, dt.date):
            raise ProjectError(f"{date!r} is not a date, such as datetime.date(2026, 3, 1).")
        return date

    def _ask(self, table: str, question: Callable[["Ledger", Name], list[T]]) -> list[T]:
        own = self.spec.table(table)
        connection = self.spec.connection_of(own)
        from etl_assets.engines import connect
        from etl_assets.ledger import Ledger

        with connect(self.spec, connection, read_only=True) as engine:
            ledger = Ledger.recovered(engine, self.spec)
            return question(ledger, engine.catalog.resolve(own.relation)) if ledger else []

    def _require_production(self, what: str) -> None:
        if name := self.spec.origin.environment:
            raise ProjectError(f"{what} are production's, and not for the environment {name}.")

    def _require_environment(self, advice: str) -> None:
        if not self.spec.environment:
            raise ProjectError(f"{advice}. Choose one with --env NAME.")

    def _ad_hoc_run(self, **options: Any) -> "Run":
        """Make a Run for work on tables that is no Dagster run."""
        from etl_assets.run import Run

        return Run(self.spec, str(uuid.uuid4()), self.spec.today(), **options)

    def _reading_run(self) -> "Run":
        """Make a Run that only reads. With no id, it shares a DuckDB file with other readers."""
        return replace(self._ad_hoc_run(), id="")

    def _signed_run(self, by: str | None, reason: str | None, **options: Any) -> "Run":
        """Make a Run for a person's decision. By default, that is the login's."""
        return self._ad_hoc_run(by=by or getpass.getuser(), reason=reason or "", **options)

    def _erasure_notes(self) -> "SharedList":
        """Give the notes in the run history. A change also goes to each environment's history."""
        from etl_assets.operations.erase import environments
        from etl_assets.orchestration import instance
        from etl_assets.orchestration.internals.tables import erasure_notes_of
        from etl_assets.run import SharedList

        def read() -> list[Any]:
            with instance.opened(self.spec) as history:
                return erasure_notes_of(history, self.spec).read()

        def amend(change: Callable[[list[Any]], None]) -> None:
            for project in (self.spec, *environments(self.spec, [])):
                with instance.opened(project) as history:
                    erasure_notes_of(history, project).amend(change)

        return SharedList(read, amend)
