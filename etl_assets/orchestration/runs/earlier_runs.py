"""What earlier runs decide of a new one: whether a job may start, and what `--failed` repeats."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import dagster as dg

from etl_assets.errors import ProjectError
from etl_assets.orchestration import names
from etl_assets.orchestration.runs.dead_runs import end_dead_runs
from etl_assets.orchestration.runs.finalize import last_good_run
from etl_assets.orchestration.runs.history import runs_of, undone
from etl_assets.orchestration.runs.options import carried_on
from etl_assets.orchestration.runs.report import date_of, report_of
from etl_assets.orchestration.runs.run_requests import LaunchRequest, aimed_at, of_steps
from etl_assets.pipeline.messages import outcome_unknown
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order.plan import Plan
from etl_assets.project.order.selection import select

_LOOKED_BACK = 20


def require_awaited_jobs(
    instance: dg.DagsterInstance, project: ProjectSpec, order: LaunchRequest
) -> None:
    """Refuse a job's run until those that it comes `after` have ended well for its date."""
    job, date = order.job, order.date
    if not job or order.trial or project.environment:
        return
    for before in project.jobs[job].after:
        if not last_good_run(instance, project, before, date.isoformat()):
            raise ProjectError(
                f"Job {job} comes after {before}, which has not ended well for {date}.\n"
                f"Run that first: etl-assets run --job {before} --date {date}\n"
                "Or name the steps, to run them outside the job."
            )


def resumption(
    instance: dg.DagsterInstance,
    whole: Plan,
    named: Sequence[str],
    date: dt.date | None,
    skip: Sequence[str],
    **options: Any,
) -> LaunchRequest:
    """Request what the last runs left undone, and the named steps, even those in doubt."""
    project = whole.project
    end_dead_runs(instance, project)
    dated = {names.DATE: date.isoformat()} if date else {}
    records = runs_of(instance, project, 200, dated)
    every = (each.dagster_run for each in records)
    runs = [each for each in every if each.tags.keys().isdisjoint((names.TRIAL, names.VERIFY))]
    if not (last := next(iter(runs), None)):
        raise ProjectError(
            f"There is no earlier run{f' for {date}' if date else ''} to go on from."
        )
    if not last.is_finished:
        raise ProjectError(f"The last run is still going. See it: etl-assets status {last.run_id}")
    left = _outstanding(instance, project, runs)
    asked = select(whole, named).order if named else []
    answered = {*asked, *(select(whole, skip).order if skip else ())}
    if unknown := [name for name in left.in_doubt if name not in answered]:
        raise ProjectError(outcome_unknown(unknown))
    chosen = select(whole, [*left.steps, *asked]).order if left.steps or asked else []
    job = left.job if left.job in project.jobs else None
    options = aimed_at(chosen, options)
    for run in left.runs or [last]:
        options = carried_on(project, run, options)
    return of_steps(whole, chosen, left.date, skip, job=job, resumes=True, **options)


@dataclass
class _Outstanding:
    """The steps that `--failed` takes up, and the date and job that they belong to."""

    date: dt.date | None
    job: str | None
    steps: list[str] = field(default_factory=list)
    in_doubt: list[str] = field(default_factory=list)
    runs: list[dg.DagsterRun] = field(default_factory=list)
    """The runs that left them, newest first."""


def _outstanding(
    instance: dg.DagsterInstance, project: ProjectSpec, runs: Sequence[dg.DagsterRun]
) -> _Outstanding:
    """Collect what `runs`, newest first, left undone. The latest run of each step decides."""
    left = _Outstanding(date_of(runs[0]), runs[0].tags.get(names.JOB))
    answered: set[str] = set()
    for run in runs[:_LOOKED_BACK]:
        job = run.tags.get(names.JOB)
        is_alike = date_of(run) == left.date and (not job or left.job in (None, job))
        if not (run is runs[0] or is_alike):
            continue
        if not run.is_finished:
            break
        report = report_of(instance, project, run.run_id)
        steps = {name: step for name, step in report.steps.items() if name not in answered}
        more = undone(project, replace(report, steps=steps))
        left.steps += more.steps
        left.in_doubt += more.in_doubt
        left.runs += [run] if more.steps else []
        left.job = left.job or (job if more.steps else None)
        for name, step in steps.items():  # A table that was only staged is not done.
            is_staged = step.kind == "table" and not (step.published or step.unchanged)
            if not (step.status == "success" and is_staged):
                answered.add(name)
        if names.FAILED in run.tags:
            break
    return left
