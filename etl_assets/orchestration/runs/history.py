"""Finds a project's runs, their logs, and what they left undone."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from etl_assets.errors import EtlError, ProjectError, suggestion
from etl_assets.orchestration import internals, names
from etl_assets.orchestration.internals import tables
from etl_assets.orchestration.runs.report import RunTracker
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.run import Run
from etl_assets.secrets import redact
from etl_assets.service.results import LogLine, RunResult
from etl_assets.tasks import runner

Kind, Status = dg.DagsterEventType, dg.DagsterRunStatus
FINISHED = [Status.SUCCESS, Status.FAILURE, Status.CANCELED]
UNFINISHED = [status for status in Status if status not in FINISHED]
_SHOWN = {Kind.STEP_START, Kind.STEP_SUCCESS, Kind.STEP_UP_FOR_RETRY, Kind.RUN_START,
          Kind.RUN_SUCCESS, Kind.RUN_FAILURE, Kind.RUN_CANCELING, Kind.RUN_CANCELED}  # fmt: skip


def runs_of(
    instance: dg.DagsterInstance,
    project: ProjectSpec,
    limit: int | None = None,
    tags: Mapping[str, str] | None = None,
    **filters: Any,
) -> Sequence[dg.RunRecord]:
    """List the project's runs, newest first."""
    wanted = dg.RunsFilter(tags={**names.project_tag(project), **(tags or {})}, **filters)
    rare = names.TICK if names.TICK in wanted.tags else names.DATE
    return tables.runs(instance, wanted, limit, rare)


def find_run(instance: dg.DagsterInstance, project: ProjectSpec, start: str | None) -> str:
    """Find the run whose id begins with `start` or, with None, the latest."""
    if not start:
        if latest := runs_of(instance, project, 1):
            return latest[0].dagster_run.run_id
        raise ProjectError("There are no runs yet. Start one: etl-assets run")
    if instance.get_run_by_id(start):
        return start
    ids = internals.run_ids(instance, dg.RunsFilter(tags=names.project_tag(project)))
    matches = [each for each in ids if each.startswith(start)]
    if len(matches) != 1:
        problem = "Several runs begin with" if matches else "There is no run"
        raise ProjectError(f'{problem} "{start}". See them all: etl-assets runs')
    return matches[0]


def log_of(
    instance: dg.DagsterInstance, project: ProjectSpec, run_id: str, step: str | None
) -> Iterator[LogLine]:
    """Yield what the steps said, and when each op began and ended."""
    tracker = RunTracker(instance, project, run_id)
    steps = tracker.refresh().steps
    if step and step not in steps:
        raise ProjectError(f'This run has no step "{step}". {suggestion(step, steps)}')
    ops = tracker.ops_of(step) if step else None
    for entry in internals.events_after(instance, run_id, None, None)[0]:
        event = entry.dagster_event
        is_ours = not event or event.event_type in _SHOWN or internals.facts_of(event)
        if is_ours and (ops is None or entry.step_key in ops):
            at = dt.datetime.fromtimestamp(entry.timestamp, dt.UTC)
            message = event.message if event else None
            yield LogLine(at, entry.step_key, redact(message or entry.user_message))


@dataclass(frozen=True)
class UndoneSteps:
    """What a run left for `--failed`."""

    steps: list[str]
    in_doubt: list[str]
    """The tasks among `steps` that may have had their effect, and must not have it twice."""


def undone(project: ProjectSpec, report: RunResult) -> UndoneSteps:
    """List what a run left undone. The ledger decides on a task, which may have committed."""
    run = Run(project, report.run_id, report.date or project.today())
    left = UndoneSteps([], [])
    for name, step in report.steps.items():
        if step.status == "success" or name not in project.steps:
            continue
        task = project.tasks.get(name)
        if task and step.withheld:
            left.in_doubt.append(name)
        elif task and step.started_at and task.kind != "virtual":
            try:
                attempt = runner.last_attempt(run, task)
            except EtlError as error:
                raise EtlError(f"Cannot tell how {name} ended: {error}") from None
            if attempt and attempt.state == "done":
                continue
            if attempt and runner.is_in_doubt(task, attempt):
                left.in_doubt.append(name)
        left.steps.append(name)
    return left
