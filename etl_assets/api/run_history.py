"""The commands on past and current runs."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from etl_assets.api.base import ProjectBase
from etl_assets.service.results import LogLine, RunResult
from etl_assets.service.waits import Wait

if TYPE_CHECKING:
    from etl_assets.features.capture.orphans import OrphanedSlot
    from etl_assets.operations.prune import Orphan


@dataclass(frozen=True)
class SlowStep:
    """A step that took, or is taking, far longer than the median of its last good runs."""

    seconds: float
    usual: float
    phase: str | None
    """The one that lost the most time."""


@dataclass(frozen=True)
class Pruned:
    """How much `prune` removed, and the tables that have left the project."""

    runs: int
    rejects: int
    verdicts: int
    work_tables: int
    """Staged loads, and copies kept for a rollback."""
    orphans: list["Orphan"]
    slots: list["OrphanedSlot"]
    """What change capture has made in a source for tables that no longer follow its log."""


class HistoryCommands(ProjectBase):
    """The methods of `Project` for past and current runs."""

    _open_history: Any = None

    @contextmanager
    def keeping_history_open(self) -> Iterator[None]:
        """Open the run history once for all the calls in the block."""
        with self._run_history() as self._open_history:
            try:
                yield
            finally:
                self._open_history = None

    @contextmanager
    def _run_history(self, *, ends_dead_runs: bool = True) -> Iterator[Any]:
        from etl_assets.orchestration import instance
        from etl_assets.orchestration.runs.dead_runs import end_dead_runs

        if self._open_history:
            yield self._open_history
            return
        with instance.opened(self.spec) as opened:
            if ends_dead_runs:
                end_dead_runs(opened, self.spec)
            yield opened

    def status(self, run: str | None = None) -> RunResult:
        """Return the report of a run, by default the latest. The start of its id is enough."""
        from etl_assets.orchestration.runs import history, report

        with self._run_history() as opened:
            return report.report_of(opened, self.spec, history.find_run(opened, self.spec, run))

    def slow_steps(self, run: RunResult) -> dict[str, SlowStep]:
        """List the steps of a run that took far longer than usual."""
        from etl_assets.orchestration.internals.tables import state_of
        from etl_assets.service import durations

        with self._run_history(ends_dead_runs=False) as opened:
            found = durations.slow_steps(state_of(opened, self.spec), run)
        return {name: SlowStep(**step) for name, step in found.items()}

    def waiting(self, job: str | None = None) -> list[Wait]:
        """List the jobs that should have started, and what they were last seen waiting for."""
        if job:
            self.spec.job(job)
        may_wait = [n for n, each in self.spec.jobs.items() if each.schedule or each.after]
        if not (jobs := [name for name in may_wait if job in (None, name)]):
            return []
        from etl_assets.orchestration.monitoring.triggers import Trigger

        now, triggers = dt.datetime.now(dt.UTC), [Trigger(n, self.plan(job=n)) for n in jobs]
        with self._run_history(ends_dead_runs=False) as opened:
            return [wait for trigger in triggers for wait in trigger.waits(opened, now)]

    def prune(self, *, orphans: bool = False) -> Pruned:
        """Apply `retention` now. With `orphans`, drop what is kept for tables that have left."""
        from etl_assets.features.capture.orphans import orphaned_slots
        from etl_assets.operations.prune import prune
        from etl_assets.orchestration.runs.retention import prune_runs

        removed, found = prune(self._ad_hoc_run(), drop_orphans=orphans)
        with self._run_history() as opened:
            runs = prune_runs(opened, self.spec)
        rejects, verdicts = removed["rejects"], removed["verdicts"]
        slots = orphaned_slots(self.spec, drop=orphans)
        return Pruned(runs, rejects, verdicts, removed["work_tables"], found, slots)

    def cancel(self, run: str, wait: dt.timedelta = dt.timedelta(minutes=2)) -> RunResult:
        """Stop a run, and wait for its rollback."""
        from etl_assets.orchestration.runs import dead_runs, history

        with self._run_history(ends_dead_runs=False) as opened:
            run_id = history.find_run(opened, self.spec, run)
            return dead_runs.cancel(opened, self.spec, run_id, wait.total_seconds())

    def runs(self, limit: int = 20, job: str | None = None) -> list[RunResult]:
        """List past and current runs, newest first."""
        if job:
            self.spec.job(job)
        from etl_assets.orchestration import names
        from etl_assets.orchestration.runs import history, report

        with self._run_history() as opened:
            records = history.runs_of(opened, self.spec, limit, {names.JOB: job} if job else {})
            return [report.report_of(opened, self.spec, r.dagster_run.run_id) for r in records]

    def logs(self, run: str, step: str | None = None) -> list[LogLine]:
        """Return the log of a run, or of one of its steps."""
        from etl_assets.orchestration.runs import history

        with self._run_history(ends_dead_runs=False) as opened:
            run_id = history.find_run(opened, self.spec, run)
            return list(history.log_of(opened, self.spec, run_id, step))
