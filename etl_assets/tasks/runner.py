"""Runs a task: alone, within its rate, and on record."""

import datetime as dt

from etl_assets.errors import EtlError, ignoring
from etl_assets.ledger import Ledger
from etl_assets.ledger.tasks import Attempt
from etl_assets.project.model.tasks import Task
from etl_assets.registry import registry
from etl_assets.run import Run
from etl_assets.sources.hidden_reads import require_awaited, require_triggers_awaited
from etl_assets.stopping import Stopped
from etl_assets.tasks.execution import Execution
from etl_assets.tasks.records import draft_record, label_of


def perform(run: Run, task: Task) -> int | None:
    if task.kind == "virtual":
        return None
    if name := run.project.origin.environment:
        raise EtlError.value_free(f"no task runs in the environment {name}.")
    require_awaited(run.whole, task, run.stop, run.id)
    performer = registry().tasks[task.kind].work
    label, attempt = label_of(run, task), None
    try:
        with run.connect(task) as engine, engine.session.lock(f"task {label}"):
            require_triggers_awaited(run.whole, task, engine)
            ledger = Ledger.open(engine, run.project, alter=bool(run.alter))
            attempts = ledger.tasks
            for earlier in attempts.recent(label, 1, run.id):
                if earlier.state == "done":  # A retry, after a commit whose reply was lost.
                    return earlier.rows_affected
            recent = attempts.recent(label, task.rate_limit.starts if task.rate_limit else 1)
            if recent and is_in_doubt(task, recent[0]):
                run.warn(
                    f"run {recent[0].run_id[:8]} died in this task, which may have had effect."
                )
            _keep_rate(run, task, recent)
            draft = draft_record(run, task, ledger)
            record = draft.if_unfinished() if draft else None
            attempt = attempts.start(label, run.id, run.date, record)
            execution = Execution(run, task, engine, attempts, attempt, draft)
            if not task.is_transactional:
                engine.session.stand_aside()
            try:
                rows = performer(execution)
            except (EtlError, Stopped):
                # While we hold the lock, or the next in line would take this for a crash.
                if not task.is_transactional:
                    _fail(run.unstopped(), task, attempt)
                    attempt = None
                raise
            _finish(execution, rows)
            return rows
    except (EtlError, Stopped):
        if attempt and (done := _fail(run.unstopped(), task, attempt)):
            return done.rows_affected
        raise


def _keep_rate(run: Run, task: Task, recent: list[Attempt]) -> None:
    if task.rate_limit and len(recent) >= task.rate_limit.starts:
        waited = (dt.datetime.now(dt.UTC) - recent[-1].started_at).total_seconds()
        if (pause := task.rate_limit.per - waited) > 0:
            run.log(f"Waiting {pause:.0f}s for its rate_limit.")
            run.stop.sleep(pause)


def _finish(execution: Execution, rows: int | None) -> None:
    """Record a task as done, in a new session if its own was lost meanwhile."""
    try:
        execution.finish(rows)
    except (EtlError, Stopped):
        with (
            ignoring(EtlError, during="recording a task's end"),
            execution.run.unstopped().connect(execution.task) as engine,
        ):
            execution.finish(rows, Ledger.open(engine, execution.run.project).tasks)


def _fail(run: Run, task: Task, attempt: int) -> Attempt | None:
    """Record the failure. Returns the attempt if it turns out to have committed."""
    with ignoring(EtlError, during="recording a task's failure"), run.connect(task) as engine:
        attempts = Ledger.open(engine, run.project).tasks
        attempts.finish(attempt, "failed")
        recent = attempts.recent(label_of(run, task), 1, run.id)
        return next((each for each in recent if each.state == "done"), None)
    return None


def last_attempt(run: Run, task: Task) -> Attempt | None:
    """Look up in the ledger how the task ended in this run."""
    with run.connect(task, read_only=True) as engine:
        ledger = Ledger.find(engine, run.project)
        attempts = ledger.tasks.recent(label_of(run, task), 1, run.id) if ledger else []
        return attempts[0] if attempts else None


def may_be_repeated(task: Task) -> bool:
    """Tell whether a task may run again after being cut off. Uncommitted SQL did nothing."""
    return task.retry_safe or task.is_transactional or task.kind == "virtual"


def is_in_doubt(task: Task, attempt: Attempt) -> bool:
    return attempt.state == "started" and not may_be_repeated(task)
