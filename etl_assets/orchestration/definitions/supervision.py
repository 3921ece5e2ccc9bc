"""Runs an op's work on a thread of its own, and stops it on a cancel, a timeout or fail-fast."""

import datetime as dt
import errno
import os
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import cached_property
from typing import Any, NoReturn, TypeVar

import dagster as dg

from etl_assets.engines.pools import keeping_files_open
from etl_assets.errors import (
    EtlError,
    SwapInDoubt,
    TableError,
    counted,
    for_alert,
    ignoring,
    quoting,
    reworded,
    value_free,
)
from etl_assets.masked_output import masked_output
from etl_assets.orchestration import internals, names
from etl_assets.orchestration.definitions.op_log import OpLog
from etl_assets.orchestration.definitions.snapshots import snapshots_of
from etl_assets.orchestration.instance import close_history
from etl_assets.orchestration.internals.forgetting import forget_rows
from etl_assets.orchestration.internals.tables import erasure_notes_of, state_of
from etl_assets.orchestration.runs import history, journal, options
from etl_assets.pipeline.messages import cause_of, in_doubt
from etl_assets.pipeline.publish import is_in_doubt
from etl_assets.project.model.steps import Step, Table
from etl_assets.project.periods import read_date
from etl_assets.project.values import spell_duration
from etl_assets.run import Run, own_login
from etl_assets.secrets import redact
from etl_assets.service import heartbeats
from etl_assets.stopping import Stopped

T = TypeVar("T")
Wording = Callable[[Run, Any, str], str]

Status = dg.DagsterRunStatus

_POLL = 0.4
_BEAT = 1.0
_ROLLBACK_WAIT = 600.0


def _login_of(run: dg.DagsterRun) -> str:
    """Name who started the run. In the UI anyone can type a tag, or copy an earlier run's."""
    is_ours = not (run.parent_run_id or "dagster/from_ui" in run.tags)
    return (is_ours and run.tags.get(names.LOGIN)) or own_login()


class Supervisor:
    """One execution of one op, which serves these steps. `wording` explains their failure."""

    def __init__(
        self,
        context: dg.OpExecutionContext,
        build: options.BuildOptions,
        steps: Sequence[Step],
        wording: Wording,
    ) -> None:
        self._context, self._steps, self._wording = context, steps, wording
        self._instance, self._project, self.build = context.instance, build.project, build
        self._op = internals.op_key(context)
        self._rows = 0
        self._attended = steps[0].name
        self.options = getattr(context.resources, options.KEY)
        job = self._project.jobs.get(journal.job_of(self._project, context.run) or "")
        usual = self._project.fail_fast if not job or job.fail_fast is None else job.fail_fast
        self._fail_fast = self.options["fail_fast"] or usual
        self._state = state_of(self._instance, self._project)
        retries = [step.retry for step in steps if step.retry]
        self._retry = max(retries, key=lambda retry: retry.attempts, default=None)
        self._log = OpLog(context.log.info)
        self._attempt = context.retry_number + 1
        self._project.protect_secrets()
        close_history(self._instance, context.run.run_id)
        self.run = Run(
            self._project,
            context.run.run_id,
            self._date(build),
            trial=build.trial,
            accept=build.accept,
            alter=self.options["alter"],
            rewind=self.options["rewind"],
            full=self.options["full"],
            rebuild=self.options["rebuild"],
            forward_only=self.options["forward_only"],
            by=self.options["by"],
            reason=self.options["reason"],
            login=_login_of(context.run),
            diff=self.options["diff"],
            force=self.options["force"],
            vars=self.options["vars"],
            approval=build.approval,
            may_retry=bool(self._retry and self._attempt < self._retry.attempts),
            log=lambda text: context.log.info(redact(str(text))),
            warn=self._warn,
            progress=self._progress,
            attend=self._attend,
            forget=self._forget,
            erasure_notes=erasure_notes_of(self._instance, self._project),
            snapshots=snapshots_of(self._instance, self._project, context.run.run_id),
            known_plan=build.whole,
        )
        if reason := self._reason_to_stop():
            self._note(f"Not started: {reason}.", ending="declined")
            self._cancel(reason)

    def _cancel(self, reason: str) -> NoReturn:
        """End the op as cancelled. Dagster has no such state, so the error's text says it."""
        internals.without_traceback(self._context.log)
        read = f" It had read {counted(self._rows, 'row')}." if self._rows else ""
        raise dg.DagsterExecutionInterruptedError(f"Cancelled, not failed: {reason}.{read}")

    def _date(self, build: options.BuildOptions) -> dt.date:
        run = self._context.run
        if stored := self._state.text(f"{run.run_id}/date"):
            return read_date(stored)
        try:
            return journal.begin(self._instance, run, build, self.options["date"])
        except EtlError as error:
            internals.without_traceback(self._context.log)
            raise dg.Failure(str(error), allow_retries=False) from None

    def do(self, work: Callable[[Run], T]) -> T:
        outcome: dict[str, Any] = {}
        ended = threading.Event()

        def attempt() -> None:
            try:
                outcome["result"] = work(self.run)
            except BaseException as error:
                outcome["error"] = error
            finally:
                ended.set()

        hastiest = min(self._steps, key=lambda step: step.timeout or dt.timedelta.max)
        self._timed = (hastiest, time.monotonic())
        is_foreign = any(step.runs_others_code for step in self._steps)
        # Users' code may copy a SQLite file, and their SQL may change a connection's settings.
        is_closed = is_foreign or not isinstance(self._steps[0], Table)
        with (
            masked_output(self._log.printed) if is_foreign else nullcontext(),
            keeping_files_open(self.run.id, False) if is_closed else nullcontext(),
        ):
            threading.Thread(target=attempt, name=f"etl-assets {self._op}", daemon=True).start()
            reason = self._watch(ended)
        self._log.flush()
        if "result" in outcome:
            return outcome["result"]
        error = outcome.get("error", Stopped())
        if isinstance(error, SwapInDoubt):  # Whatever has stopped it, the table may be published.
            error.transient &= not reason
        elif reason == "timeout" and (late := self._timed[0]).timeout:
            cause = f"it timed out after {spell_duration(late.timeout)}, and was stopped."
            error = TableError({late.name: value_free(cause)})
        elif reason:
            cancelled = {step.name: {"cancelled": True} for step in self._steps}
            self._note(f"Stopped: {reason}.", steps=cancelled, ending="stopped")
            self._cancel(reason)
        return self._retry_or_fail(error)

    def _watch(self, ended: threading.Event) -> str | None:
        """Wait for the work, and for its rollback. Returns why it was stopped, if it was."""
        beaten = time.monotonic()
        reason, give_up = None, float("inf")
        while time.monotonic() < give_up:
            try:
                if reason:
                    self.run.stop.fire()
                    give_up = min(give_up, time.monotonic() + _ROLLBACK_WAIT)
                if ended.wait(_POLL):
                    break
                if time.monotonic() - beaten >= _BEAT:
                    heartbeats.beat(self._state, self.run.id, self._op, rows=self._rows)
                    beaten = time.monotonic()
                with ignoring(Exception, during="logging the progress"):
                    self._log.flush(self._rows)
                step, began = self._timed
                if step.timeout and time.monotonic() - began > step.timeout.total_seconds():
                    reason = reason or "timeout"
                with ignoring(Exception, during="asking whether to stop"):
                    # Run history that is down for a moment stops no load.
                    reason = reason or self._reason_to_stop()
            except (KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
                reason = reason or "the run was cancelled"
                self.run.stop.fire()
                with suppress(KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
                    internals.mark_cancelling(self._instance, self.run.id)
        return reason

    def _reason_to_stop(self) -> str | None:
        if internals.has_status(self._instance, self.run.id, [Status.CANCELING, *history.FINISHED]):
            has_ended = internals.has_status(self._instance, self.run.id, history.FINISHED)
            return "the run has ended" if has_ended else "the run was cancelled"
        if self._fail_fast and (failed := self._state.text(f"{self.run.id}/halted")):
            return f"{failed} failed, and the run fails fast"
        return None

    def _retry_or_fail(self, error: BaseException) -> NoReturn:
        """Ask for a retry or fail the op. The error is not passed on, as it may hold a password."""
        if isinstance(error, EtlError):
            cause = cause_of(error)
        elif isinstance(error, OSError):
            # Rejects and spooled files lie in temporary files, which have no name.
            place = error.filename or (error.errno == errno.ENOSPC and tempfile.gettempdir())
            cause = f"{error.strerror or error}{f': {place}' if place else ''}"
            if error.errno:
                cause = quoting(cause, in_alert=os.strerror(error.errno))
        else:
            self._context.log.error(redact("".join(traceback.format_exception(error))))
            kind, see = type(error).__name__, "The run's log has the traceback."
            cause = quoting(f"{kind}: {error}. {see}", in_alert=f"{kind}. {see}")
        cause = reworded(cause, redact)
        retry, attempt, doubt = self._retry, self._attempt, f"{self.run.id}/doubt/{self._op}"
        is_unknown = is_in_doubt(error, was_in_doubt=attempt > 1 and bool(self._state.text(doubt)))
        if getattr(error, "transient", False) and retry and self.run.may_retry:
            if is_unknown:
                self._state.put_text(doubt, "yes")
            self._context.log.warning(f"Attempt {attempt} of {retry.attempts} failed: {cause}")
            raise dg.RetryRequested(retry.attempts, retry.delay.total_seconds())
        causes = error.causes if isinstance(error, TableError) else {}
        wording: Wording = in_doubt if is_unknown else self._wording
        self.fail(
            {
                step.name: wording(self.run, step, causes.get(step.name, cause))
                for step in self._steps
                if not causes or step.name in causes
            }
        )

    def fail(self, errors: Mapping[str, str], **facts: Any) -> NoReturn:
        errors = {name: reworded(text, redact) for name, text in errors.items()}
        steps = self._project.steps
        fatal = [name for name in errors if not getattr(steps[name], "optional", False)]
        halts = {"halted_by": fatal[0]} if fatal and self._fail_fast else {}
        if halts:
            self._state.put_text(f"{self.run.id}/halted", fatal[0])
        failed = {
            name: {"error": text, "error_in_alert": for_alert(text), **facts}
            for name, text in errors.items()
        }
        self._note("\n".join(errors.values()), steps=failed, run=halts, ending="failed")
        internals.without_traceback(self._context.log)
        raise dg.Failure("\n".join(errors.values()), allow_retries=False)

    def expects(self, result: dg.AssetCheckResult) -> bool:
        """Tell whether a check is an output in this run. Any other is reported as an event."""
        return (result.asset_key, result.check_name) in self._selected_checks

    @cached_property
    def _selected_checks(self) -> set[tuple[dg.AssetKey | None, str | None]]:
        return {(key.asset_key, key.name) for key in self._context.selected_asset_check_keys}

    def record(self, message: str, facts: Mapping[str, Mapping[str, Any]]) -> None:
        """Store each step's facts for the run's report."""
        self._note(message, steps=facts)

    def _warn(self, text: str) -> None:
        text = reworded(text, redact)
        facts = {"warnings": [text], "warnings_in_alert": [[text, text.in_alert]]}
        self._note(f"Warning: {text}", steps={self._attended: facts})

    def _attend(self, name: str) -> None:
        """Turn to another of the op's tables, and start that table's own `timeout`."""
        self._attended = name
        if len(self._steps) > 1 and not self.run.stop.fired:
            self._timed = (self._project.steps[name], time.monotonic())

    def _forget(self, table: str) -> None:
        forget_rows(self._instance, self._project, [table])

    def _progress(self, rows: int) -> None:
        self._rows = rows

    def _note(self, message: str, **facts: Any) -> None:
        facts["project"] = self._project.scoped_name
        internals.tell(self._instance, self._context.run, message, facts, self._op)
