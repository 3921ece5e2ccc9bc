"""From a selection, a job or the last run to what is launched."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import dagster as dg

from etl_assets.errors import ProjectError, suggestion
from etl_assets.operations.changed import changed_tables
from etl_assets.orchestration import names
from etl_assets.orchestration.runs import journal
from etl_assets.orchestration.runs.dead_runs import end_dead_runs
from etl_assets.orchestration.runs.finalize import last_good_run
from etl_assets.orchestration.runs.history import runs_of, undone
from etl_assets.orchestration.runs.options import carried_on
from etl_assets.orchestration.runs.report import date_of, report_of
from etl_assets.pipeline.audit import UNACCEPTABLE
from etl_assets.pipeline.messages import outcome_unknown
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order.plan import Plan
from etl_assets.project.order.selection import job_plan, loads_hours, select, steps_named
from etl_assets.project.periods import Hour
from etl_assets.run import Approval, Run

_LOOKED_BACK = 20


@dataclass(frozen=True)
class LaunchRequest:
    """The steps, date and options of one run."""

    steps: Sequence[str]
    date: dt.date
    done: Sequence[str] = ()
    """Steps that do not run, and whose order still holds."""
    job: str | None = None
    trial: bool = False
    accept: Sequence[str] = ()
    alter: Sequence[str] = ()
    rewind: bool = False
    full: bool = False
    rebuild: Sequence[str] = ()
    forward_only: Sequence[str] = ()
    by: str = ""
    reason: str = ""
    fail_fast: bool = False
    workers: int | None = None
    diff: bool = False
    approval: Approval | None = None
    resumes: bool = False
    force: bool = False
    vars: Mapping[str, str] = field(default_factory=dict)


def of_selection(
    whole: Plan, terms: Sequence[str], date: dt.date | None, skip: Sequence[str], **options: Any
) -> LaunchRequest:
    chosen = select(whole, terms).order
    # A partner that only comes along is not rebuilt.
    named = terms if terms and set(terms) <= whole.project.steps.keys() else chosen
    return _launch(whole, chosen, date, skip, **_aimed_at(named, options))


def _aimed_at(names: Sequence[str], options: dict[str, Any]) -> dict[str, Any]:
    """Turn the flags that concern the selected tables into lists of those."""
    return options | {f: list(names) if options.get(f) else [] for f in ("rebuild", "forward_only")}


def of_job(
    instance: dg.DagsterInstance,
    whole: Plan,
    job: str,
    date: dt.date | None,
    skip: Sequence[str],
    **options: Any,
) -> LaunchRequest:
    project, chosen = whole.project, job_plan(whole, job).order
    date = date or journal.date_at(project, dt.datetime.now(dt.UTC), job)
    must_wait = not (options["trial"] or project.environment)
    for before in project.jobs[job].after:
        if must_wait and not last_good_run(instance, project, before, date.isoformat()):
            raise ProjectError(
                f"Job {job} comes after {before}, which has not ended well for {date}.\n"
                f"Run that first: etl-assets run --job {before} --date {date}\n"
                "Or name the steps, to run them outside the job."
            )
    if project.jobs[job].verify and (options["trial"] or options.get("rebuild")):
        raise ProjectError(f"Job {job} only verifies. Name the tables, to load them.")
    return _launch(whole, chosen, date, skip, job=job, **_aimed_at(chosen, options))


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
    options = _aimed_at(chosen, options)
    for run in left.runs or [last]:
        options = carried_on(project, run, options)
    return _launch(whole, chosen, left.date, skip, job=job, resumes=True, **options)


def only_changed(whole: Plan, order: LaunchRequest) -> LaunchRequest:
    """Narrow a request to the tables whose definition has changed, and all that follow them."""
    run = Run(whole.project, "", order.date, vars=order.vars)
    wanted = whole.reach(changed_tables(run), whole.followers)
    wanted |= whole.project.companions(wanted)
    return replace(
        order,
        steps=[name for name in order.steps if name in wanted],
        done=[name for name in order.done if name in wanted],
        job=None,  # Its other steps are left out, so the job has not run.
    )


def _launch(
    whole: Plan, chosen: Sequence[str], date: dt.date | None, skip: Sequence[str], **options: Any
) -> LaunchRequest:
    """Request these steps, less those to `skip`. Refuse options that name nothing."""
    project = whole.project
    for name in options["alter"]:
        if name not in project.tasks:  # A task may be the first to need the ledger.
            project.table(name)
    for text in options["accept"]:
        _require_acceptable(whole, text)
    done = steps_named(whole, skip)
    done |= set(project.tasks) if options["trial"] else set()
    steps = [name for name in chosen if name not in done]
    date = date or journal.date_at(project, dt.datetime.now(dt.UTC), None, steps)
    if not isinstance(date, Hour) and (hourly := [n for n in steps if loads_hours(project, [n])]):
        raise ProjectError(
            f"{hourly[0]} is loaded by the hour. Name one, as in --date {date}T14, or load them "
            f"all: etl-assets backfill {date} {date}"
        )
    return LaunchRequest(steps, date, [name for name in chosen if name in done], **options)


def _require_acceptable(whole: Plan, text: str) -> None:
    """Refuse an --accept that names no check, or a check that cannot be accepted."""
    known = {
        f"{table.name}.{check}": check
        for table in whole.project.tables.values()
        for check in (*table.built_in_checks(), *table.checks)
    }
    if text not in known:
        raise ProjectError(f'--accept takes TABLE.CHECK, not "{text}". {suggestion(text, known)}')
    if known[text] == "review" and whole.project.table(text.rpartition(".")[0]).review == "always":
        raise ProjectError(f"{text} cannot be accepted unseen. Run it, then: etl-assets approve")
    if known[text] in UNACCEPTABLE:
        raise ProjectError(f"{text} cannot be accepted: the table could not hold such rows.")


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
