"""From a selection or a job to what is launched. It needs no Dagster."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from etl_assets.errors import ProjectError, suggestion
from etl_assets.operations.changed import changed_tables
from etl_assets.orchestration.broker import broker_of
from etl_assets.pipeline.audit import UNACCEPTABLE
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order.plan import Plan
from etl_assets.project.order.run_dates import date_at
from etl_assets.project.order.selection import job_plan, loads_hours, select, steps_named
from etl_assets.project.periods import Hour
from etl_assets.run import Approval, Run
from etl_assets.secrets import redact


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

    def step_options(self) -> dict[str, Any]:
        """Give the options that the run config passes on to each step's `Run`, by their names."""
        return {
            "full": self.full,
            "rebuild": list(self.rebuild),
            "forward_only": list(self.forward_only),
            "by": redact(self.by),
            "reason": redact(self.reason),
            "diff": self.diff,
            "force": self.force,
            "vars": dict(self.vars),
            "rewind": self.rewind,
            "alter": list(self.alter),
        }

    def stays_in_process(self, project: ProjectSpec) -> bool:
        return self.workers == 1 or not (self.workers or broker_of(project))


def of_selection(
    whole: Plan, terms: Sequence[str], date: dt.date | None, skip: Sequence[str], **options: Any
) -> LaunchRequest:
    chosen = select(whole, terms).order
    # A partner that only comes along is not rebuilt.
    named = terms if terms and set(terms) <= whole.project.steps.keys() else chosen
    return of_steps(whole, chosen, date, skip, **aimed_at(named, options))


def aimed_at(names: Sequence[str], options: dict[str, Any]) -> dict[str, Any]:
    """Turn the flags that concern the selected tables into lists of those."""
    return options | {f: list(names) if options.get(f) else [] for f in ("rebuild", "forward_only")}


def of_job(
    whole: Plan,
    job: str,
    date: dt.date | None,
    skip: Sequence[str],
    **options: Any,
) -> LaunchRequest:
    project, chosen = whole.project, job_plan(whole, job).order
    date = date or date_at(project, dt.datetime.now(dt.UTC), job)
    if project.jobs[job].verify and (options["trial"] or options.get("rebuild")):
        raise ProjectError(f"Job {job} only verifies. Name the tables, to load them.")
    return of_steps(whole, chosen, date, skip, job=job, **aimed_at(chosen, options))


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


def of_steps(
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
    date = date or date_at(project, dt.datetime.now(dt.UTC), None, steps)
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
