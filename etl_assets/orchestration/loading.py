"""A project as Dagster's Definitions."""

import datetime as dt
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import dagster as dg

from etl_assets.orchestration import calendar, names, options, watching
from etl_assets.orchestration.executor import executor_for
from etl_assets.orchestration.graphs import assets_of
from etl_assets.orchestration.launch import allow_depth
from etl_assets.orchestration.options import Blueprint
from etl_assets.orchestration.specs import Specs
from etl_assets.orchestration.starting import Starter
from etl_assets.project.model import Project
from etl_assets.project.plan import Plan
from etl_assets.project.reader import read_project
from etl_assets.project.selection import job_plan


def load_definitions(path: str | Path) -> dg.Definitions:
    """The assets, checks, jobs, schedules and sensor of the project in this file or folder.

    It opens no connection, needs no secret, and sets no default executor, so the result merges
    with any other Definitions.
    """
    return definitions_of(read_project(path))


def definitions_of(project: Project, *, standalone: bool = False) -> dg.Definitions:
    whole = Plan(project)
    allow_depth(whole)
    starters = {name: Starter(name, job_plan(whole, name)) for name in project.jobs}
    freshness = {
        step: policy
        for name, starter in reversed(starters.items())
        if (policy := calendar.freshness(project, name))
        for step in starter.plan.order
    }
    blueprint, executor = Blueprint(whole, whole), executor_for(project)
    specs = Specs(blueprint, freshness)
    jobs = {name: _job(whole, starter, executor) for name, starter in starters.items()}
    scheduled = [name for name, job in project.jobs.items() if job.schedule]
    return dg.Definitions(
        assets=[*assets_of(blueprint, specs), *specs.files()],
        jobs=list(jobs.values()),
        schedules=[_schedule(starters[name], jobs[name]) for name in scheduled],
        sensors=[_sensor(project, starters, list(jobs.values()))],
        resources=options.RESOURCES,
        executor=executor if standalone else None,
    )


def _job(whole: Plan, starter: Starter, executor: dg.ExecutorDefinition) -> Any:
    project, plan, name = whole.project, starter.plan, names.job_name(starter.name)
    keys = [key for step in plan.order for key in names.assets_of(project, step)]
    job = dg.define_asset_job(
        name,
        dg.AssetSelection.assets(*keys),
        description=project.jobs[starter.name].description,
        run_tags={names.JOB: starter.name, **names.project_tag(project)},
        executor_def=executor,
    )
    if all(edge.before in whole.waits[edge.step] for edge in plan.edges):
        return job
    # A step whose own group's writer is not in this job waits for another group's instead.
    blueprint = Blueprint(whole, plan, variant=f"__{name}")
    assets = assets_of(blueprint, Specs(blueprint))
    return dg.Definitions(assets, jobs=[job], resources=options.RESOURCES).resolve_job_def(name)


def _schedule(starter: Starter, job: Any) -> dg.ScheduleDefinition:
    def tick(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        return starter.at_tick(context.instance, context.scheduled_execution_time)

    return dg.ScheduleDefinition(
        name=f"{job.name}_schedule",
        job=job,
        cron_schedule=starter.project.jobs[starter.name].schedule,
        execution_timezone=starter.project.timezone,
        execution_fn=tick,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )


def _sensor(project: Project, starters: Mapping[str, Starter], jobs: Any) -> dg.SensorDefinition:
    def watch(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        last = dt.datetime.fromisoformat(context.cursor) if context.cursor else None
        now = dt.datetime.now(dt.UTC)
        round = watching.Round(context.instance, project, starters, last, now, context.log.warning)
        return dg.SensorResult(round.go(), cursor=now.isoformat())

    return dg.SensorDefinition(
        name=f"{names.identifier(project.name)}_watch",
        description="Sends alerts, ends dead runs, and starts jobs that wait for files or jobs.",
        evaluation_fn=watch,
        jobs=jobs or None,
        minimum_interval_seconds=watching.EVERY,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
