"""A project as Dagster's Definitions: its assets, jobs, schedules and sensor."""

import datetime as dt
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import dagster as dg

from etl_assets.orchestration import decisions, names, selection
from etl_assets.orchestration.definitions.executor import executor_for
from etl_assets.orchestration.definitions.graphs import allow_depth, assets_of
from etl_assets.orchestration.definitions.specs import AssetSpecs, notice_of_mistake
from etl_assets.orchestration.definitions.verifying import verifying_job
from etl_assets.orchestration.monitoring import calendar, sensor
from etl_assets.orchestration.monitoring.triggers import Trigger
from etl_assets.orchestration.runs import options, partitions
from etl_assets.orchestration.runs.options import BuildOptions
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order.plan import Plan
from etl_assets.project.order.selection import job_plan
from etl_assets.project.reading.reader import read_project


class EtlAssetsComponent(dg.Component, dg.Model, dg.Resolvable):
    """The tables, tasks and jobs of an etl-assets project."""

    project: str = "."
    """The project's etl.yaml or its folder, relative to the folder of this defs.yaml."""
    key_prefix: str | list[str] | None = None
    """What the keys of its assets, and the names of its jobs, begin with."""
    env: str | None = None
    """The one of its environments in which it works, instead of production."""

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        path = context.path / self.project
        return load_definitions(path, key_prefix=self.key_prefix, env=self.env)


def load_definitions(
    path: str | Path, *, key_prefix: str | Sequence[str] | None = None, env: str | None = None
) -> dg.Definitions:
    """Load the assets, checks, jobs, schedules and sensor of the project in this file or folder.

    It opens no connection, needs no secret, and sets no default executor, so the result merges
    with any other Definitions. `key_prefix` goes before the keys of its assets and the names of
    its jobs. With `env`, it works in that one of its environments.
    """
    return embedded(read_project(path, environment=env or None), key_prefix)


def embedded(project: ProjectSpec, key_prefix: str | Sequence[str] | None) -> dg.Definitions:
    """Make the Definitions for a team's own Dagster, whose run history others may share."""
    prefix, environment = names.key_prefix(key_prefix), project.origin.environment
    project.place_in_dagster(prefix, "/".join(prefix) + (f":{environment}" if environment else ""))
    return definitions_of(project)


def definitions_of(
    project: ProjectSpec,
    *,
    standalone: bool = False,
    waits: Mapping[str, Sequence[str]] | None = None,
) -> dg.Definitions:
    """Make a project's Definitions. `waits` has what to say of each job that is waiting now."""
    whole = Plan(project)
    allow_depth(whole)
    selection.register(whole)
    triggers = {name: Trigger(name, job_plan(whole, name)) for name in project.jobs}
    freshness = {
        step: policy
        for name, trigger in reversed(triggers.items())
        if not project.verifies(name) and (policy := calendar.freshness(project, name))
        for step in trigger.plan.order
    }
    build, executor = BuildOptions(whole, whole), executor_for(project)
    specs = AssetSpecs(build, freshness)
    jobs = {
        name: _job(whole, trigger, executor, _described(trigger, (waits or {}).get(name, ())))
        for name, trigger in triggers.items()
    }
    scheduled = [name for name, job in project.jobs.items() if job.schedule]
    return dg.Definitions(
        assets=[*assets_of(build, specs), *specs.files(), *specs.mistake()],
        jobs=[*jobs.values(), *(decisions.jobs(project) if project.approve_in_ui else ())],
        schedules=[_schedule(triggers[name], jobs[name]) for name in scheduled],
        sensors=[_sensor(project, triggers, list(jobs.values()))],
        resources=options.RESOURCES,
        executor=executor if standalone else None,
    )


def _described(trigger: Trigger, waits: Sequence[str]) -> str | None:
    """Word a job's description, which is the only text of ours on its page."""
    paragraphs = [notice_of_mistake(trigger.project)]
    paragraphs += [f"**{names.plain(wait)}**" for wait in waits]
    paragraphs.append(trigger.project.jobs[trigger.name].description or "")
    if needed := trigger.prerequisites():
        paragraphs.append(
            names.plain(f"The daemon starts it once these are ready: {', '.join(needed)}.")
        )
    return "\n\n".join(filter(None, paragraphs)) or None


def _job(
    whole: Plan, trigger: Trigger, executor: dg.ExecutorDefinition, description: str | None
) -> Any:
    project, plan = whole.project, trigger.plan
    name = names.job_name(project, trigger.name)
    if project.verifies(trigger.name):
        return verifying_job(BuildOptions(whole, plan), trigger.name, executor, description)
    keys = [key for step in plan.order for key in names.assets_of(project, step)]
    offered = partitions.of_job(project, plan.order)
    config = None
    if offered:
        config = dg.PartitionedConfig(offered, run_config_for_partition_key_fn=lambda _: {})
    job = dg.define_asset_job(
        name,
        dg.AssetSelection.assets(*keys),
        config=config,
        description=description,
        run_tags={names.JOB: trigger.name, **names.project_tag(project)},
        executor_def=executor,
    )
    # A step whose own group's writer is not in this job waits for another group's instead.
    if not offered and all(edge.before in whole.waits[edge.step] for edge in plan.edges):
        return job
    build = BuildOptions(whole, plan, variant=f"__{name}", partitioned=False)
    assets = assets_of(build, AssetSpecs(build))
    return dg.Definitions(assets, jobs=[job], resources=options.RESOURCES).resolve_job_def(name)


def _schedule(trigger: Trigger, job: Any) -> dg.ScheduleDefinition:
    def tick(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        return trigger.at_tick(context.instance, context.scheduled_execution_time)

    statuses = dg.DefaultScheduleStatus
    return dg.ScheduleDefinition(
        name=trigger.schedule_name,
        job=job,
        cron_schedule=trigger.project.jobs[trigger.name].schedule,
        execution_timezone=trigger.project.timezone,
        execution_fn=tick,
        default_status=statuses.STOPPED if trigger.project.environment else statuses.RUNNING,
    )


def _sensor(
    project: ProjectSpec, triggers: Mapping[str, Trigger], jobs: Any
) -> dg.SensorDefinition:
    def watch(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        last = dt.datetime.fromisoformat(context.cursor) if context.cursor else None
        now = dt.datetime.now(dt.UTC)
        round = sensor.SensorTick(
            context.instance, project, triggers, last, now, context.log.warning
        )
        # Dagster tells a preview of no earlier tick. The daemon's very first is taken for one too.
        if context.last_tick_completion_time is None:
            return dg.SensorResult(skip_reason=f"This tick only looked. {round.news()}")
        return round.result()

    return dg.SensorDefinition(
        name=names.own_name(project, "watch"),
        description="Sends alerts, ends dead runs, and starts jobs that wait for files or jobs.",
        evaluation_fn=watch,
        jobs=jobs or None,
        minimum_interval_seconds=sensor.EVERY,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
