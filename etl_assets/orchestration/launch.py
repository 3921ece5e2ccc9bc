"""Starts a run from the command line: a real Dagster run, of just the selected steps."""

import datetime as dt
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import dagster as dg

from etl_assets.orchestration import heartbeats, internals, journal, names, options
from etl_assets.orchestration.ending import conclude
from etl_assets.orchestration.executor import broker_of, executor_for
from etl_assets.orchestration.graphs import assets_of
from etl_assets.orchestration.options import Blueprint
from etl_assets.orchestration.reaping import reap
from etl_assets.orchestration.report import Report, Tracker
from etl_assets.orchestration.specs import Specs
from etl_assets.project.model import Project
from etl_assets.project.plan import Plan
from etl_assets.project.reader import read_project

Watcher = Callable[[Tracker], AbstractContextManager[object]]


@dataclass(frozen=True)
class Launch:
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
    fail_fast: bool = False
    workers: int | None = None


def launch(
    instance: dg.DagsterInstance,
    whole: Plan,
    order: Launch,
    watcher: Watcher = lambda tracker: nullcontext(),
) -> Report:
    project = whole.project
    plan = Plan(project, [*order.steps, *order.done], order.done, whole.footprints)
    blueprint = Blueprint(whole, plan, order.trial, tuple(order.accept))
    job = _job(blueprint, order.job)
    config = options.run_config(
        date=order.date.isoformat(),
        fail_fast=order.fail_fast,
        full=order.full,
        rewind=order.rewind,
        alter=list(order.alter),
    )
    config["loggers"] = {"console": {"config": {"log_level": "CRITICAL"}}}
    config["execution"] = {"config": {"workers": order.workers} if order.workers else {}}
    tags = {names.DATE: order.date.isoformat(), **names.project_tag(project)}
    tags |= {names.JOB: order.job} if order.job else {}
    tags |= {names.TRIAL: "true"} if order.trial else {}
    executable = job if _stays_in_process(project, order) else _rebuildable(project, order)
    reap(instance, project)
    with internals.capture_interrupts():
        run = internals.create_run(instance, job, config, tags)
        heartbeats.beat(instance, run.run_id, heartbeats.DRIVER, runs_ops=True)
        journal.begin(instance, run, blueprint)
        with watcher(Tracker(instance, project, run.run_id)):
            internals.execute(instance, run, executable)
        return conclude(instance, project, run.run_id)


def _stays_in_process(project: Project, order: Launch) -> bool:
    return order.workers == 1 or not (order.workers or broker_of(project))


def _job(blueprint: Blueprint, name: str | None) -> dg.JobDefinition:
    allow_depth(blueprint.plan)
    name = names.job_name(name or "command_line")
    if not blueprint.plan.order:  # It is a run all the same, and the next --failed sees it.
        return dg.GraphDefinition(name).to_job(
            resource_defs=options.RESOURCES, executor_def=executor_for(blueprint.project)
        )
    return dg.Definitions(
        assets=assets_of(blueprint, Specs(blueprint)),
        jobs=[dg.define_asset_job(name, executor_def=executor_for(blueprint.project))],
        resources=options.RESOURCES,
    ).resolve_job_def(name)


def allow_depth(plan: Plan) -> None:
    """Dagster walks the graph recursively, and a chain of tables is two assets a table."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000 + 20 * len(plan.order)))


def _rebuildable(project: Project, order: Launch) -> dg.JobDefinition:
    """Another process builds the job again from these arguments."""
    chosen = (list(order.steps), list(order.done), order.job, order.trial, list(order.accept))
    arguments: Any = (str(project.file), *chosen)
    return dg.build_reconstructable_job(  # type: ignore[return-value]
        __name__, rebuild.__name__, arguments, None, str(project.folder)
    )


def rebuild(
    file: str, steps: list[str], done: list[str], job: str | None, trial: bool, accept: list[str]
) -> dg.JobDefinition:
    whole = Plan(read_project(file))
    plan = Plan(whole.project, [*steps, *done], done, whole.footprints)
    return _job(Blueprint(whole, plan, trial, tuple(accept)), job)
