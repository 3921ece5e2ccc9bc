"""What follows the end of a run, whoever notices it first: the command line or the sensor."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
from filelock import FileLock

from etl_assets import alerts
from etl_assets.engines import connect
from etl_assets.errors import EtlError
from etl_assets.orchestration import heartbeats, internals, journal, messages, names
from etl_assets.orchestration.history import runs_of
from etl_assets.orchestration.report import Report, Tracker, report_of
from etl_assets.project.model import Project
from etl_assets.steps.run import Run
from etl_assets.steps.tidying import end_trial

Status = dg.DagsterRunStatus
WELL = ("success", "partial")


def conclude(instance: dg.DagsterInstance, project: Project, run_id: str) -> Report:
    """Record how a finished run ended, and send its one alert. Only the first call does."""
    report = report_of(instance, project, run_id)
    with _alone(instance):
        if report["status"] == "running" or outcomes(instance, project, [run_id]):
            return report
        outcome = {"status": report["status"], "died": bool(report["died"])}
        internals.remember(instance, journal.key(project, run_id, "outcome"), json.dumps(outcome))
        recovered = [] if report["no_publish"] else _follow_troubles(instance, project, report)
    if report["no_publish"]:
        run = Run(project, run_id, project.today(), trial=True)
        end_trial(run, [name for name in report["steps"] if name in project.tables])
    if project.alerts and (message := messages.about_run(project, report, recovered)):
        for failure in alerts.send(project, *message):
            report.setdefault("alert_failures", []).append(failure)
            if stored := instance.get_run_by_id(run_id):
                internals.tell(instance, stored, failure, {"project": project.name})
    return report


def outcomes(
    instance: dg.DagsterInstance, project: Project, run_ids: Iterable[str]
) -> dict[str, dict[str, object]]:
    """Of the runs that are concluded."""
    keys = {journal.key(project, run_id, "outcome"): run_id for run_id in run_ids}
    return {keys[key]: json.loads(value) for key, value in internals.recall(instance, keys).items()}


def last_good_run(
    instance: dg.DagsterInstance, project: Project, job: str, date: str
) -> dg.RunRecord | None:
    """The job's latest run for the date, if that has ended as a success or partial."""
    records = runs_of(instance, project, 20, {names.JOB: job, names.DATE: date})
    latest = next((each for each in records if names.TRIAL not in each.dagster_run.tags), None)
    if not latest or not latest.dagster_run.is_finished:
        return None
    run_id = latest.dagster_run.run_id
    outcome = outcomes(instance, project, [run_id]).get(run_id)
    return latest if (outcome or report_of(instance, project, run_id))["status"] in WELL else None


def note_trouble(instance: dg.DagsterInstance, project: Project, job: str) -> None:
    """So that the job's next good run is told as a recovery."""
    with _alone(instance):
        _update_troubles(instance, project, {f"job {job}"}, set())


def _follow_troubles(instance: dg.DagsterInstance, project: Project, report: Report) -> list[str]:
    """Remember what has failed. Returns what had failed before, and is now well."""
    steps = report["steps"].items()
    broken = ("failed", "cancelled") if report["died"] else ("failed",)
    well = {name for name, step in steps if step["status"] == "success"}
    well |= {f"job {report['job']}"} if report["job"] and report["status"] in WELL else set()
    failed = {name for name, step in steps if step["status"] in broken}
    return sorted(well & _update_troubles(instance, project, failed, well))


def _update_troubles(
    instance: dg.DagsterInstance, project: Project, add: set[str], remove: set[str]
) -> set[str]:
    key = journal.key(project, "troubles")
    before = set(json.loads(internals.recall(instance, [key]).get(key, "[]")))
    if (after := (before - remove) | add) != before:
        internals.remember(instance, key, json.dumps(sorted(after)))
    return before


@contextmanager
def _alone(instance: dg.DagsterInstance) -> Iterator[None]:
    folder = Path(internals.folder_of(instance))
    with FileLock(folder / "concluding.lock"):
        yield


def reap(instance: dg.DagsterInstance, project: Project) -> None:
    """Mark the project's dead runs as failed, and end what they left running."""
    under_way = [Status.NOT_STARTED, Status.STARTED, Status.CANCELING]
    for record in runs_of(instance, project, statuses=under_way):
        tracker = Tracker(instance, project, record.dagster_run.run_id)
        tracker.refresh()
        if not (cause := heartbeats.cause_of_death(instance, tracker.run_id, tracker.active_ops)):
            continue
        with _alone(instance):
            run = instance.get_run_by_id(tracker.run_id)
            if not run or run.is_finished:
                continue
            if run.status == Status.CANCELING:
                internals.mark_cancelled(instance, run)
            else:
                facts = {"project": project.name, "run": {"died": cause}}
                internals.tell(instance, run, f"The run has died: {cause}.", facts)
                internals.mark_failed(instance, run, f"The run has died: {cause}.")
        for connection in project.connections:
            with suppress(EtlError), connect(project, connection, read_only=True) as engine:
                engine.end_sessions(run.run_id)
        conclude(instance, project, run.run_id)


def cancel(instance: dg.DagsterInstance, project: Project, run_id: str, wait: float) -> Report:
    """Ask a run to stop, as the UI's Terminate does, and wait for its rollback."""
    run = instance.get_run_by_id(run_id)
    if run and run.status == Status.QUEUED:
        internals.mark_cancelled(instance, run)
    internals.mark_cancelling(instance, run_id)
    tracker, deadline = Tracker(instance, project, run_id), time.monotonic() + wait
    while (report := tracker.refresh())["status"] == "running" and time.monotonic() < deadline:
        time.sleep(0.3)
        reap(instance, project)
    return report
