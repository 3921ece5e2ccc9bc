"""Ends runs from outside: those that have died, and those that someone cancels."""

import datetime as dt
import time
from collections.abc import Callable
from pathlib import Path

import dagster as dg
from filelock import FileLock

from etl_assets.orchestration import internals, names
from etl_assets.orchestration.internals.tables import state_of
from etl_assets.orchestration.runs.finalize import end_sessions, finalize, note_death
from etl_assets.orchestration.runs.report import RunTracker
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.service import heartbeats
from etl_assets.service.results import RunResult

Status = dg.DagsterRunStatus

_UNDER_WAY = [Status.NOT_STARTED, Status.STARTING, Status.STARTED, Status.CANCELING]


def end_dead_runs(
    instance: dg.DagsterInstance,
    project: ProjectSpec,
    then: Callable[[dg.DagsterInstance, ProjectSpec, str], object] = finalize,
) -> None:
    """Mark the project's dead runs as failed, and end what they left running."""
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNDER_WAY)):
        run_id = record.dagster_run.run_id
        if not _is_ours(project, record.dagster_run):
            continue
        if not (cause := _cause_of_death(instance, project, record)):
            continue
        with FileLock(Path(internals.folder_of(instance), "concluding.lock")):
            run = instance.get_run_by_id(run_id)
            if not run or run.status != record.dagster_run.status:
                continue
            internals.add_tags(instance, run_id, names.project_tag(project))
            if run.status == Status.CANCELING:
                internals.mark_cancelled(instance, run)
            else:
                internals.mark_failed(instance, run, note_death(instance, project, run, cause))
        end_sessions(project, run_id)
        then(instance, project, run_id)


def adopt_failed_runs(
    instance: dg.DagsterInstance, project: ProjectSpec, since: dt.datetime
) -> None:
    """Tag the runs from the asset graph that failed before their first op could do it."""
    tag = names.project_tag(project)
    failed = dg.RunsFilter(statuses=[Status.FAILURE], updated_after=since)
    for run in (record.dagster_run for record in instance.get_run_records(failed)):
        if not tag.keys() <= run.tags.keys() and _is_ours(project, run):
            internals.add_tags(instance, run.run_id, tag)


def _is_ours(project: ProjectSpec, run: dg.DagsterRun) -> bool:
    """Tell whether a run is the project's. One from the asset graph has no tag until it begins."""
    if names.project_tag(project).items() <= run.tags.items():
        return True
    if any(key.startswith("etl_assets.project/") for key in run.tags) or not run.asset_selection:
        return False
    ours = {key for name in project.steps for key in names.assets_of(project, name)}
    return run.asset_selection <= ours


def _cause_of_death(
    instance: dg.DagsterInstance, project: ProjectSpec, record: dg.RunRecord
) -> str | None:
    run = record.dagster_run
    tracker = RunTracker(instance, project, run.run_id)
    has_begun = bool(tracker.refresh().steps)
    state = state_of(instance, project)
    if has_begun or heartbeats.beats(state, run.run_id, [heartbeats.DRIVER]):
        return heartbeats.cause_of_death(state, run.run_id, tracker.active_ops)
    # Only our jobs have our executor, which beats. A team's own may keep the first op queued.
    if run.status == Status.STARTED and names.JOB not in run.tags:
        return None
    patience = internals.start_timeout(instance)
    is_late = 0 < patience < time.time() - record.update_timestamp.timestamp()
    return f"it did not start within {patience}s" if is_late else None


def cancel(
    instance: dg.DagsterInstance, project: ProjectSpec, run_id: str, wait: float
) -> RunResult:
    """Ask a run to stop, as the UI's Terminate does, and wait for its rollback."""
    run = instance.get_run_by_id(run_id)
    if run and run.status == Status.QUEUED:
        internals.mark_cancelled(instance, run)
    internals.mark_cancelling(instance, run_id, "Cancelled by a command.")
    tracker, deadline = RunTracker(instance, project, run_id), time.monotonic() + wait
    while (report := tracker.refresh()).status == "running" and time.monotonic() < deadline:
        time.sleep(0.3)
        end_dead_runs(instance, project)
    return report
