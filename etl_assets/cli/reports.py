"""Shows a run's report: live on a terminal, and as a short table at the end."""

import datetime as dt
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from etl_assets.cli import diffs
from etl_assets.cli.context import Invocation, grid
from etl_assets.errors import counted, ignoring

if TYPE_CHECKING:
    from etl_assets.orchestration.runs.report import RunTracker
    from etl_assets.service.results import RunResult, StepResult

COLOURS = {"success": "green", "partial": "yellow", "failed": "red", "cancelled": "red",
           "skipped": "yellow", "running": "cyan", "waiting": "white"}  # fmt: skip


def show(call: Invocation, report: "RunResult") -> None:
    steps = report.steps
    if steps:
        rows = [_row(name, step) for name, step in steps.items()]
        call.table(["step", "status", "rows", "rejected", "checks", "time", ""], rows)
    for name, step in steps.items():
        named = (w if w.startswith(f"{name} ") else f"{name}: {w}" for w in step.warnings)
        for warning in (*_soft_failures(name, step), *named):
            call.say(f"\n{warning}", "yellow")
        if step.diff:
            call.say()
            diffs.show(call, name, step.diff)
        if step.error:
            call.say(f"\n{step.error}", "red")
    for failure in report.alert_failures:
        call.say(f"\n{failure}", "yellow")
    if report.died:
        call.say(f"\nThe run died: {report.died}. To go on: etl-assets run --failed", "red")
    if report.cause:
        call.say(f"\nThe run could not go on: {report.cause}", "red")
        call.say("Readers see the last data that passed. To go on: etl-assets run --failed", "red")
    call.say(f"\n{summary(report)}", COLOURS[report.status])


def summary(report: "RunResult") -> str:
    done, total = _progress(report)
    trial = ", nothing published" if report.no_publish else ""
    state = f"running, {done} of {total} steps done" if report.status == "running" else ""
    return (
        f"Run {report.run_id[:8]} for {report.date}: "
        f"{state or report.status}{trial} ({duration(report) or '0s'})"
    )


def duration(timed: "RunResult | StepResult") -> str:
    if not timed.started_at:
        return ""
    span = (timed.finished_at or dt.datetime.now(dt.UTC)) - timed.started_at
    minutes, seconds = divmod(span.total_seconds(), 60)
    return f"{minutes:.0f}m {seconds:02.0f}s" if minutes else f"{seconds:.1f}s"


def _progress(report: "RunResult") -> tuple[int, int]:
    total = len(report.steps)
    return total - len(report.names("waiting", "running")), total


def _row(name: str, step: "StepResult") -> list[Any]:
    checks = step.checks.values()
    passed = sum(check.passed for check in checks)
    notes = [f"because of {step.because}"] if step.because else []
    notes += [f"for {before} ({why})" for before, why in step.waiting_for.items()]
    notes += ["unchanged"] if step.unchanged and not step.set_aside else []
    notes += [f"{counted(len(step.set_aside), 'file')} set aside"] if step.set_aside else []
    notes += [f"rebuilt, as {step.rebuilt}"] if step.rebuilt else []
    notes += ["held"] if step.held else []
    notes += [f"retried {counted(step.retries, 'time')}"] if step.retries else []
    return [
        name,
        (step.status, COLOURS[step.status]),
        step.written if step.kind == "table" else step.rows_affected,
        step.rejected or None,
        (f"{passed}/{len(checks)}" if checks else "", "" if passed == len(checks) else "yellow"),
        duration(step),
        "; ".join(notes),
    ]


def _soft_failures(name: str, step: "StepResult") -> Iterator[str]:
    """Describe the failed checks and rejects that did not stop the table."""
    for check, verdict in step.checks.items():
        if not verdict.passed and (verdict.level == "warn" or verdict.accepted):
            own = f" {verdict.message}" if verdict.message != verdict.finding else ""
            label = "accepted" if verdict.accepted else "a warning"
            yield f"{name}: check {check} failed ({label}): {verdict.finding}{own}"
    if step.rejected and not step.error:
        yield f"{name}: {counted(step.rejected, 'row')} left out. See: etl-assets rejects {name}"


@contextmanager
def live(tracker: "RunTracker") -> Iterator[None]:
    """Show a progress bar and the running steps, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.live import Live

    def frame() -> Any:
        with ignoring(Exception, during="drawing the progress"):
            return _frame(tracker)
        return ""

    # Its own descriptor stays the terminal while a step's output is masked.
    with os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding) as terminal:
        console = Console(file=terminal, highlight=False)
        with Live(console=console, get_renderable=frame, refresh_per_second=4, transient=True):
            yield


def _frame(tracker: "RunTracker") -> Any:
    from rich.console import Group
    from rich.progress_bar import ProgressBar

    report = tracker.refresh()
    done, total = _progress(report)
    rows = []
    for name in report.names("running"):
        doing, read = tracker.activity(name)
        rows.append([name, (doing, "cyan"), read or None, duration(report.steps[name])])
    return Group(
        ProgressBar(total or 1, done, width=50),
        f"\n{done} of {total} steps done",
        grid(["step", "op", "rows read", "time"], rows) if rows else "",
    )
