"""What a run writes down about itself, beside Dagster's own events, for its report."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import dagster as dg

from etl_assets.errors import EtlError
from etl_assets.ledger.facts import Signature
from etl_assets.orchestration import internals, names
from etl_assets.orchestration.internals.tables import note_placement, state_of
from etl_assets.orchestration.runs import gates
from etl_assets.orchestration.runs.options import BuildOptions
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order.run_dates import date_at
from etl_assets.project.order.selection import job_plan
from etl_assets.project.periods import parse_date, run_date
from etl_assets.secrets import redact

_PARTITION = "dagster/partition"
_PARTITION_RANGE = ("dagster/asset_partition_range_start", "dagster/asset_partition_range_end")


def job_of(project: ProjectSpec, run: dg.DagsterRun) -> str | None:
    """Name a run's job, also if the Materialize button on its page has left the tag out."""
    if names.JOB in run.tags or "dagster/from_ui" not in run.tags:
        return run.tags.get(names.JOB)
    return next((job for job in project.jobs if names.job_name(project, job) == run.job_name), None)


def begin(
    instance: dg.DagsterInstance, run: dg.DagsterRun, build: BuildOptions, stated: str = ""
) -> dt.date:
    """Fix the run's date and store its plan. Whoever comes first calls it."""
    project, steps = build.project, _outline(build, internals.ops_to_run(instance, run))
    chosen = [step["name"] for step in steps]
    date, job = _stated_date(build, run, chosen, stated), job_of(project, run)
    if not date:
        (record,) = instance.get_run_records(dg.RunsFilter(run_ids=[run.run_id]))
        date = date_at(project, record.create_timestamp, job, chosen)
    tags = {names.DATE: date.isoformat(), **names.project_tag(project)}
    if job and names.JOB not in run.tags and set(chosen) >= set(job_plan(build.whole, job).order):
        tags[names.JOB] = job
    tags |= {names.VERIFY: "true"} if build.verify else {}
    if not tags.items() <= run.tags.items():
        internals.add_tags(instance, run.run_id, tags)
    message = f"{project.name} for {date}. The plan is in this event's metadata."
    facts = {"project": project.scoped_name}
    internals.tell(instance, run, message, facts | {"plan": steps})
    if mistake := project.origin.mistake:
        warning = redact(
            f"Warning: this is the last valid project. The files have a mistake: {mistake}"
        )
        internals.tell(instance, run, warning, facts)
    if approval := build.approval:
        said = gates.signed("Approved", Signature(approval.by, approval.reason))
        internals.tell(instance, run, redact(said), facts)
    note_placement(instance, project)
    state_of(instance, project).put_text(f"{run.run_id}/date", date.isoformat())
    return date


def _stated_date(
    build: BuildOptions, run: dg.DagsterRun, steps: list[str], stated: str
) -> dt.date | None:
    """Read a run's date from its config, partition or tag, and refuse one outside the partition."""
    project, partition = build.project, run.tags.get(_PARTITION, "")
    if len(ends := {run.tags.get(tag, "") for tag in _PARTITION_RANGE}) > 1:
        raise EtlError("A run loads one period. For a range, launch a backfill.")
    tables = (project.tables[name] for name in steps if name in project.tables)
    periods = {table.name: table.period for table in tables if table.period and table.period.start}
    partition = (partition or ends.pop()) if periods else ""
    if periods and build.partitioned and not partition:
        raise EtlError(f"{next(iter(periods))} is a partitioned asset. Choose a partition.")
    if not (text := stated or partition or run.tags.get(names.DATE, "")):
        return None
    try:
        date = run_date(parse_date(text), project.zone)
    except ValueError as error:
        raise EtlError(str(error)) from None
    for name, period in periods.items():
        if build.partitioned and str(period.bounds(date)[0]) != partition:
            raise EtlError(f"{date} is not in the partition {partition} of {name}.")
    return date


def _outline(build: BuildOptions, selected: frozenset[str]) -> list[Mapping[str, Any]]:
    plan, project = build.plan, build.project
    ops = {name: build.op_keys(name) for name in plan.order}
    if build.verify:
        ops = {name: [names.verifying_op(project, name)] for name in plan.order}
    chosen = {name: mine for name in ops if (mine := [op for op in ops[name] if op in selected])}
    return [
        {
            "name": name,
            "kind": project.steps[name].role,
            "optional": name in project.tables and project.tables[name].optional,
            "ops": chosen[name],
            "waits": {e.before: e.why for e in plan.waits[name].values() if e.before in chosen},
            "partners": [p for p in project.partners(name) if p != name and p in chosen],
        }
        for name in chosen
    ]
