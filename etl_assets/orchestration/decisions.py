"""A person's decisions on a table: to approve or discard a held load, or to roll back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import dagster as dg

from etl_assets.errors import EtlError, ProjectError
from etl_assets.operations import review
from etl_assets.operations.rollback import rollback
from etl_assets.orchestration import names
from etl_assets.orchestration.definitions import forms
from etl_assets.orchestration.launch import Watcher, launch
from etl_assets.orchestration.runs import asset_status
from etl_assets.orchestration.runs.history import runs_of
from etl_assets.orchestration.runs.options import carried_on
from etl_assets.orchestration.runs.report import report_of
from etl_assets.orchestration.runs.run_requests import LaunchRequest
from etl_assets.pipeline.hold import HeldLoad
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order.plan import Plan
from etl_assets.run import Approval, Run
from etl_assets.service.results import RunResult


def approve(
    instance: dg.DagsterInstance,
    run: Run,
    table: str,
    load: int | None,
    by: str,
    reason: str,
    partners: Sequence[str] = (),
    alter: bool = False,
    workers: int | None = None,
    watcher: Watcher | None = None,
) -> RunResult:
    if not (by.strip() and reason.strip()):
        raise ProjectError("An approval needs a name and a reason, for the table's history.")
    whole = Plan(run.project)
    named = [run.project.table(name) for name in (table, *partners)]
    held, approval, altered = review.approval_of(run, named, load, by, reason)
    order = _request(instance, whole, held, approval, list(approval.loads) if alter else altered)
    return launch(instance, whole, replace(order, workers=workers), watcher)


def _request(
    instance: dg.DagsterInstance, whole: Plan, held: HeldLoad, approval: Approval, alter: list[str]
) -> LaunchRequest:
    """Request the approval's run. It counts as the job's if nothing else is left undone."""
    project, chosen = whole.project, set(approval.loads)
    job = None
    options: dict[str, Any] = {"alter": alter}
    if found := instance.get_run_records(dg.RunsFilter(run_ids=[held.run_id])):
        report = report_of(instance, project, held.run_id)
        options = carried_on(project, found[0].dagster_run, options)
        undone = {name for name in report.names("failed", "cancelled") if name in project.steps}
        skipped = {name for name in report.names("skipped") if name in project.steps}
        since = {"created_after": found[0].create_timestamp}
        for record in runs_of(instance, project, 50, {names.DATE: str(held.date)}, **since):
            later = report_of(instance, project, record.dagster_run.run_id)
            if not later.no_publish and later.run_id != held.run_id:
                undone -= set(later.names("success"))
        others = undone - chosen
        freed = whole.reach(chosen, whole.followers) - whole.reach(others, whole.followers)
        chosen |= skipped & freed
        job = report.job if report.job in project.jobs and not others else None
    steps = [name for name in whole.order if name in chosen]
    return LaunchRequest(steps, held.date, job=job, approval=approval, **options)


def jobs(project: ProjectSpec) -> list[dg.JobDefinition]:
    """Build the jobs that serve as the UI's forms."""
    return [
        forms.job(project, "approve", "Publishes a held load, and runs what it held up.", _approve),
        forms.job(project, "discard", "Drops a held load.", _discard),
        forms.job(project, "rollback", "Undoes a table's last publication.", _roll_back),
    ]


def _approve(instance: dg.DagsterInstance, run: Run, form: dict[str, Any]) -> str:
    report = approve(instance, run, **form, workers=1)
    outcome = f"Run {report.run_id} of {', '.join(report.steps)}: {report.status}."
    if not report.ok:
        raise EtlError("\n".join([outcome, *(s.error for s in report.steps.values() if s.error)]))
    return outcome


def _discard(instance: dg.DagsterInstance, run: Run, form: dict[str, Any]) -> str:
    dropped = review.discard_held(run, run.project.table(form["table"]), form["load"])
    asset_status.after_discard(instance, run, dropped)
    return f"Discarded the held load of {', '.join(each.table for each in dropped)}."


def _roll_back(instance: dg.DagsterInstance, run: Run, form: dict[str, Any]) -> str:
    restored = rollback(run, run.project.table(form["table"]), form["load"])
    asset_status.after_rollback(instance, run, Plan(run.project), restored)
    return f"Rolled back {', '.join(restored)}. What is built from them is not rebuilt."
