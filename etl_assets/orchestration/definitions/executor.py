"""Dagster's own executors, with a heartbeat for the run and a prompt end when it is cancelled."""

import os
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import dagster as dg

from etl_assets.engines.pools import keeping_files_open
from etl_assets.errors import EtlError, ignoring
from etl_assets.orchestration import internals
from etl_assets.orchestration.broker import broker_of
from etl_assets.orchestration.definitions.snapshots import RunSnapshots
from etl_assets.orchestration.internals.tables import state_of
from etl_assets.orchestration.runs import asset_status
from etl_assets.orchestration.runs.finalize import note_death
from etl_assets.orchestration.runs.report import RunTracker, report_of
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.service import heartbeats

WORKERS = "ETL_ASSETS_WORKERS"
PRELOADED = ["etl_assets.orchestration.launch", "etl_assets.orchestration.internals.storage"]
"""Imported once by the process that workers are forked from, so that none imports them again."""

_POLL = 0.5


def executor_for(project: ProjectSpec) -> dg.ExecutorDefinition:
    def create(context: dg.InitExecutorContext) -> dg.Executor:
        config: Mapping[str, Any] = context.executor_config
        workers = config.get("workers")
        if workers is None and (broker := broker_of(project)):
            return _MonitoredExecutor(project, internals.celery_executor(broker), runs_ops=False)
        if (workers := workers or int(os.environ.get(WORKERS) or 1)) > 1:
            inner = internals.process_executor(workers, PRELOADED)
            return _MonitoredExecutor(project, inner, runs_ops=False)
        return _MonitoredExecutor(project, internals.in_process_executor(), runs_ops=True)

    help = "How many ops run side by side. With 1, they run in the run's own process."
    schema = {"workers": dg.Field(int, is_required=False, description=help)}
    return dg.ExecutorDefinition("etl_assets", schema, executor_creation_fn=create)


class _MonitoredExecutor(dg.Executor):
    """Wraps an executor. `runs_ops` says that ops run in the run's own process."""

    def __init__(self, project: ProjectSpec, inner: dg.Executor, *, runs_ops: bool) -> None:
        self._project, self._inner, self._runs_ops = project, inner, runs_ops
        self._ending: BaseException | None = None

    @property
    def retries(self) -> Any:
        return self._inner.retries

    def __getattr__(self, name: str) -> Any:
        """Pass on the settings that Celery's loop asks the run's executor for."""
        return getattr(self._inner, name)

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        instance, run = plan_context.instance, plan_context.dagster_run
        ops = execution_plan.step_keys_to_execute
        snapshots = RunSnapshots(instance, self._project, run.run_id, ops)
        if not self._runs_ops and (copies := snapshots.unshared()):
            self._inner, self._runs_ops = internals.in_process_executor(), True
            snapshots.tell_of_no_workers(run, copies)
        internals.require_broker(self._inner)
        has_failed = False
        try:
            with (
                self._pulsing(instance, run),
                snapshots.kept(for_workers=not self._runs_ops),
                keeping_files_open(run.run_id, self._runs_ops),
            ):
                for event in self._inner.execute(plan_context, execution_plan):
                    snapshots.see(event)
                    has_failed |= event.is_step_failure
                    yield event
        except (KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
            # Dagster calls an interrupted run cancelled only if it was marked so beforehand.
            if not self._is_halted(instance, run):
                internals.mark_cancelling(instance, run.run_id)
                raise
        if has_failed:  # Before the run ends, so that what was skipped never shows as failed.
            report = report_of(instance, self._project, run.run_id)
            asset_status.after_run(instance, self._project, report)

    def _is_halted(self, instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
        """Tell whether a failure has halted a run that fails fast."""
        return bool(state_of(instance, self._project).text(f"{run.run_id}/halted"))

    def _beat(self, instance: dg.DagsterInstance, run: dg.DagsterRun, **more: bool) -> None:
        state = state_of(instance, self._project)
        heartbeats.beat(state, run.run_id, heartbeats.DRIVER, runs_ops=self._runs_ops, **more)

    @contextmanager
    def _pulsing(self, instance: dg.DagsterInstance, run: dg.DagsterRun) -> Iterator[None]:
        over = threading.Event()
        is_main = threading.current_thread() is threading.main_thread()

        def end(*_: object) -> None:
            if self._ending and not over.is_set():
                raise self._ending

        usual = signal.signal(signal.SIGUSR1, end) if is_main else None
        self._beat(instance, run)
        pulse = threading.Thread(
            target=self._pulse, args=(instance, run, over, is_main), daemon=True
        )
        pulse.start()
        try:
            yield
        finally:
            over.set()
            pulse.join()
            self._beat(instance, run, is_last=True)
            if is_main:
                signal.signal(signal.SIGUSR1, usual)

    def _pulse(
        self, instance: dg.DagsterInstance, run: dg.DagsterRun, over: threading.Event, is_main: bool
    ) -> None:
        """Write heartbeats, and end a stopped run that still waits for a retry or a worker."""
        state = state_of(instance, self._project)
        tracker = RunTracker(instance, self._project, run.run_id)
        beaten, idle = time.monotonic(), 0
        while not over.wait(_POLL):
            with ignoring(Exception, during="watching the run"):
                # Run history may be down for a moment.
                if is_due := time.monotonic() - beaten >= heartbeats.EVERY:
                    self._beat(instance, run)
                    beaten = time.monotonic()
                if internals.check_captured_interrupt():
                    internals.mark_cancelling(instance, run.run_id)
                is_going = internals.has_status(instance, run.run_id, [dg.DagsterRunStatus.STARTED])
                is_ending = not is_going or self._is_halted(instance, run)
                if self._ending or not (is_ending or (is_due and not self._runs_ops)):
                    continue
                tracker.refresh()
                idle = idle + 1 if is_ending and not tracker.active_ops else 0
                if idle > 2:
                    self._ending = dg.DagsterExecutionInterruptedError("the run was cancelled")
                elif cause := heartbeats.cause_of_death(state, run.run_id, tracker.active_ops):
                    self._ending = EtlError(note_death(instance, self._project, run, cause))
                if self._ending and is_main:
                    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
