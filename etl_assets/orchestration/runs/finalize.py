"""What follows the end of a run, whoever notices it first: the command line or the sensor."""

import json
from collections.abc import Iterable
from functools import partial

import dagster as dg

from etl_assets.engines import connect
from etl_assets.errors import EtlError, ignoring
from etl_assets.orchestration import internals, names
from etl_assets.orchestration.internals.tables import state_of
from etl_assets.orchestration.runs import alert_text, asset_status
from etl_assets.orchestration.runs.history import runs_of
from etl_assets.orchestration.runs.report import report_of
from etl_assets.orchestration.runs.retention import prune_some_runs
from etl_assets.pipeline.cleanup import end_trial
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.run import Run
from etl_assets.service import durations, heartbeats, incidents
from etl_assets.service.incidents import ENDED_WELL
from etl_assets.service.migration import migrate
from etl_assets.service.outbox import Outbox
from etl_assets.service.results import RunResult

_PATIENCE = 45.0
"""Seconds for which a command waits for receivers. What is left then is sent later."""


def finalize(instance: dg.DagsterInstance, project: ProjectSpec, run_id: str) -> RunResult:
    """Conclude a run, send the alerts that are waiting, and prune some old runs."""
    report = conclude(instance, project, run_id)
    report.alert_failures += Outbox(state_of(instance, project)).flush(_PATIENCE)
    prune_some_runs(instance, project)
    return report


def conclude(instance: dg.DagsterInstance, project: ProjectSpec, run_id: str) -> RunResult:
    """Record how a finished run ended, and post its one alert. Only the first call does."""
    report = report_of(instance, project, run_id)
    if report.status == "running" or not (stored := instance.get_run_by_id(run_id)):
        return report
    if death := _unnoted_death(instance, project, stored, report):
        note_death(instance, project, stored, death)
        report = report_of(instance, project, run_id)

    is_held = any(step.held for step in report.steps.values())

    def claim(outcome: dict[str, object]) -> bool:
        if is_first := not outcome:
            outcome |= {"status": report.status, "died": bool(report.died), "held": is_held}
        return is_first

    state = state_of(instance, project)
    if not state.amend(f"{run_id}/outcome", claim):
        return report
    migrate(state)
    asset_status.after_run(instance, project, report)
    change = incidents.after_run(state, report)
    outbox = Outbox(state)
    outbox.post(partial(alert_text.about_run, report, change), run_id=run_id)
    durations.learn(state, report)
    if death:
        end_sessions(project, run_id)
    job = project.jobs.get(report.job or "")
    if report.no_publish:
        run = Run(project, run_id, project.today(), trial=True)
        end_trial(run, [name for name in report.steps if name in project.tables])
    elif report.job and job and job.ping and report.status in ENDED_WELL:
        outbox.post_ping(report.job, run_id)
    return report


def outcomes(
    instance: dg.DagsterInstance, project: ProjectSpec, run_ids: Iterable[str]
) -> dict[str, dict[str, object]]:
    """Return the outcome of each of these runs that is concluded."""
    stored = state_of(instance, project).texts(f"{run_id}/outcome" for run_id in run_ids)
    return {name.partition("/")[0]: json.loads(text) for name, text in stored.items()}


def last_good_run(
    instance: dg.DagsterInstance, project: ProjectSpec, job: str, date: str
) -> dg.RunRecord | None:
    """Return the job's latest run for the date, if that has ended as a success or partial."""
    tags = {names.JOB: job, names.DATE: date}
    records = runs_of(instance, project, 1, tags)
    if records and names.TRIAL in records[0].dagster_run.tags:
        records = runs_of(instance, project, 20, tags)
    latest = next((each for each in records if names.TRIAL not in each.dagster_run.tags), None)
    if not latest or not latest.dagster_run.is_finished:
        return None
    run_id = latest.dagster_run.run_id
    outcome = outcomes(instance, project, [run_id]).get(run_id)
    status = outcome["status"] if outcome else report_of(instance, project, run_id).status
    return latest if status in ENDED_WELL else None


def note_death(
    instance: dg.DagsterInstance, project: ProjectSpec, run: dg.DagsterRun, cause: str
) -> str:
    """Record the cause of a run's death for its report, and return the line that was logged."""
    line = f"The run has died: {cause}."
    internals.tell(instance, run, line, {"project": project.scoped_name, "run": {"died": cause}})
    return line


def _unnoted_death(
    instance: dg.DagsterInstance, project: ProjectSpec, run: dg.DagsterRun, report: RunResult
) -> str | None:
    """Say why a run died, if Dagster has ended it and nobody asked for that."""
    is_from_outside = report.cause and internals.was_failed_from_outside(instance, run.run_id)
    if is_from_outside and heartbeats.has_vanished(state_of(instance, project), run.run_id):
        return "its process is gone, or could not start"
    is_of_service = names.TICK in run.tags or run.remote_job_origin
    if report.status == "cancelled" and is_of_service and not report.died:
        kinds = [dg.DagsterEventType.RUN_CANCELING]
        asked, _ = internals.events_after(instance, run.run_id, None, kinds)
        if asked and asked[0].get_dagster_event().message == internals.SIGNALLED:
            return "it was stopped with the service"
    return None


def end_sessions(project: ProjectSpec, run_id: str) -> None:
    for connection in project.connections:
        with (
            ignoring(EtlError, during="ending a dead run's sessions"),
            connect(project, connection, read_only=True) as engine,
        ):
            engine.session.end_sessions(run_id)
