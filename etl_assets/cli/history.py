"""status, cancel, runs, logs and prune."""

import datetime as dt
from typing import Any

import click

from etl_assets.cli import diffs, reports
from etl_assets.cli.context import Invocation, command, fields_of, step_names
from etl_assets.errors import EtlError, ProjectError, counted, ignoring


@command
@click.argument("run", required=False)
def status(call: Invocation, run: str | None) -> int:
    """Show the report of a run, by default the latest. The start of its id is enough."""
    with call.project.keeping_history_open():
        waits = [] if run else _waiting(call)
        if waits and not call.project.runs(1):
            call.answer({"waiting": waits}, lambda: _show_waits(call, waits))
            return 0
        report = call.project.status(run)
        slow = call.project.slow_steps(report)

    def show() -> None:
        reports.show(call, report)
        for name, step in slow.items():
            verb = "has taken" if report.steps[name].status == "running" else "took"
            where = f", mostly in its {step.phase}" if step.phase else ""
            took, usual = (_spelled(seconds) for seconds in (step.seconds, step.usual))
            call.say(f"{name} {verb} {took}{where}: far longer than its usual {usual}.", "yellow")
        _show_waits(call, waits)
        with ignoring(EtlError, during="listing held loads"):
            if any(step.held for step in report.steps.values()) and (held := call.project.review()):
                call.say()
                diffs.show_held(call, held)

    more = {key: value for key, value in (("slow", slow), ("waiting", waits)) if value}
    call.answer(fields_of(report) | more, show)
    return int(not report.ok)


def _spelled(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 120 else f"{seconds / 60:.0f}m"


def _waiting(call: Invocation, job: str | None = None) -> list[Any]:
    """List the waiting jobs, or none if a job has a mistake, which must not hide the runs."""
    with ignoring(ProjectError, during="listing waiting jobs"):
        return call.project.waiting(job)
    return []


def _show_waits(call: Invocation, waits: list[Any]) -> None:
    for wait in waits:
        is_past = wait.waits_for and wait.until < dt.datetime.now(dt.UTC) - dt.timedelta(minutes=2)
        hint = " That is past. Is `etl-assets ui` running?" if is_past else ""
        call.say(f"{wait.describe(call.project.spec.zone)}{hint}", "cyan")


@command
@click.argument("run")
def cancel(call: Invocation, run: str) -> int:
    """Stop a run, and wait for its rollback."""
    report = call.project.cancel(run)
    note = {"cancelled": "", "running": " It has been asked to stop, and is still rolling back."}
    text = f"{reports.summary(report)}.{note.get(report.status, ' It had ended already.')}"
    call.answer(report, lambda: call.say(text))
    return int(report.status == "running")


@command
@click.option("--limit", type=click.IntRange(1), default=20, help="How many. By default, 20.")
@click.option("--job", metavar="NAME", help="Only this job's.")
@click.option("--waiting", is_flag=True, help="Only the jobs that are waiting to start.")
def runs(call: Invocation, limit: int, job: str | None, waiting: bool) -> None:
    """List past and current runs, newest first, and the jobs that are waiting to start."""
    if waiting:
        waits = call.project.waiting(job)
        call.answer(waits, lambda: _show_waits(call, waits) if waits else call.say("None waits."))
        return
    found = call.project.runs(limit, job)
    brief = [
        fields_of(each)
        | {"steps": {name: {"status": step.status} for name, step in each.steps.items()}}
        | {"failed": each.names("failed")}
        for each in found
    ]
    rows = [
        [
            each.run_id[:8],
            (each.status, reports.COLOURS[each.status]),
            each.date,
            each.job or ("--no-publish" if each.no_publish else None),
            call.clock(each.started_at),
            reports.duration(each),
            len(each.steps),
            ", ".join(each.names("failed")),
        ]
        for each in found
    ]
    header = ["run", "status", "date", "job", "started", "time", "steps", "failed"]

    def show() -> None:
        _show_waits(call, _waiting(call, job))
        call.table(header, rows) if rows else call.say("No runs yet.")

    call.answer(brief, show)


@command
@click.argument("run")
@click.argument("step", required=False, shell_complete=step_names)
def logs(call: Invocation, run: str, step: str | None) -> None:
    """Show the log of a run, or of one of its steps."""
    lines = call.project.logs(run, step)

    def show() -> None:
        for line in lines:
            where = f"{line.op}  " if line.op else ""
            call.say(f"{call.clock(line.at)}  {where}{line.message}")

    call.answer(lines, show)


@command
@click.option("--orphans", is_flag=True, help="Also drop what is kept for tables that have left.")
@click.option("--drop", is_flag=True, help="Remove the environment that --env names.")
def prune(call: Invocation, orphans: bool, drop: bool) -> None:
    """Apply retention now, and list the tables that have left the project."""
    if drop:
        _drop_environment(call)
        return
    done = call.project.prune(orphans=orphans)

    def show() -> None:
        counts = {"run": done.runs, "reject": done.rejects, "verdict": done.verdicts}
        counts["work table"] = done.work_tables
        call.say(f"Removed {', '.join(counted(n, noun) for noun, n in counts.items())}.")
        for each in done.orphans:
            gone = " What was kept for it is dropped." if each.dropped else ""
            stays = " The table itself stays, until you drop it." if each.is_published else ""
            call.say(f"{each.table} in {each.connection} has left the project.{gone}{stays}")
        if done.orphans and not orphans:
            call.say("To drop their staged rows, copies and findings: etl-assets prune --orphans")
        for slot in done.slots:
            call.say(str(slot))

    call.answer(done, show)


def _drop_environment(call: Invocation) -> None:
    done = call.project.drop_environment()
    lines = [f"Removed the environment {call.env}, with {counted(len(done.dropped), 'table')}."]
    if done.left:
        lines.append(f"Its schema stays, for what it has not built: {', '.join(done.left)}.")
    call.answer(done, lambda: call.say("\n".join(lines)))
