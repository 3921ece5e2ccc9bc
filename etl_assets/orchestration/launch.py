"""Starts a real Dagster run, of just the selected steps."""

import ast
import json
import sys
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import dagster as dg

from etl_assets.errors import ProjectError
from etl_assets.orchestration import internals, names
from etl_assets.orchestration.definitions.executor import executor_for
from etl_assets.orchestration.definitions.graphs import allow_depth, assets_of
from etl_assets.orchestration.definitions.specs import AssetSpecs
from etl_assets.orchestration.definitions.verifying import verifying_job
from etl_assets.orchestration.internals.tables import erasure_notes_of, state_of
from etl_assets.orchestration.runs import journal, options
from etl_assets.orchestration.runs.dead_runs import end_dead_runs
from etl_assets.orchestration.runs.finalize import finalize
from etl_assets.orchestration.runs.head_start import HeadStart
from etl_assets.orchestration.runs.options import BuildOptions
from etl_assets.orchestration.runs.report import RunTracker
from etl_assets.orchestration.runs.run_requests import LaunchRequest
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order.binds import VarValues
from etl_assets.project.order.plan import Plan
from etl_assets.project.reading import from_python
from etl_assets.project.reading.reader import read_project
from etl_assets.run import Approval, own_login
from etl_assets.secrets import redact
from etl_assets.service import heartbeats
from etl_assets.service.results import RunResult

Watcher = Callable[[RunTracker], AbstractContextManager[object]]


def launch(
    instance: dg.DagsterInstance,
    whole: Plan,
    order: LaunchRequest,
    watcher: Watcher | None = None,
    head_start: HeadStart | None = None,
) -> RunResult:
    project = whole.project
    if project.environment:  # No task runs there.
        tables = [name for name in order.steps if name in project.tables]
        tasks = [name for name in order.steps if name in project.tasks]
        order = replace(order, steps=tables, done=[*order.done, *tasks])
    VarValues(project, order.vars)  # A wrong one is refused before there is a run.
    if head_start and head_start.has_missed(erasure_notes_of(instance, project)):
        head_start.end()
        head_start = None
    plan = Plan(project, [*order.steps, *order.done], order.done, whole.dependencies)
    build = BuildOptions(whole, plan, order.trial, tuple(order.accept), order.approval)
    build = replace(build, verify=project.verifies(order.job), head_start=head_start)
    job = _job(build, order.job)
    config = options.run_config(
        date=order.date.isoformat(), fail_fast=order.fail_fast, **order.step_options()
    )
    config["loggers"] = {"console": {"config": {"log_level": "CRITICAL"}}}
    config["execution"] = {"config": {"workers": order.workers} if order.workers else {}}
    tags = {names.DATE: order.date.isoformat(), **names.project_tag(project)}
    tags[names.LOGIN] = own_login()
    tags |= {names.JOB: order.job} if order.job else {}
    tags |= {names.TRIAL: "true"} if order.trial else {}
    tags |= {names.FAILED: "true"} if order.resumes else {}
    if approval := order.approval:
        tags |= {names.APPROVED_BY: redact(approval.by), names.REASON: redact(approval.reason)}
    executable = job if order.stays_in_process(project) else _rebuildable(project, order)
    end_dead_runs(instance, project)
    with internals.capture_interrupts(), internals.quiet_about_lost_events():
        run_id = head_start.run_id if head_start else None
        run = internals.create_run(instance, job, config, tags, run_id)
        heartbeats.beat(state_of(instance, project), run.run_id, heartbeats.DRIVER, runs_ops=True)
        journal.begin(instance, run, replace(build, partitioned=False))
        with watcher(RunTracker(instance, project, run.run_id)) if watcher else nullcontext():
            internals.execute(instance, run, executable)
        return finalize(instance, project, run.run_id)


def _job(build: BuildOptions, name: str | None) -> dg.JobDefinition:
    allow_depth(build.plan)
    build = replace(build, partitioned=False, declares_checks=False)
    if name and build.project.verifies(name):
        return verifying_job(build, name, executor_for(build.project))
    name = names.job_name(build.project, name or ("approval" if build.approval else "command_line"))
    if not build.plan.order:  # It is a run all the same, and the next --failed sees it.
        return dg.GraphDefinition(name).to_job(
            resource_defs=options.RESOURCES, executor_def=executor_for(build.project)
        )
    return dg.Definitions(
        assets=assets_of(build, AssetSpecs(build)),
        jobs=[dg.define_asset_job(name, executor_def=executor_for(build.project))],
        # Ops pass no values, and the default manager is slow to import.
        resources=options.RESOURCES | {"io_manager": dg.mem_io_manager},
    ).resolve_job_def(name)


def _rebuildable(project: ProjectSpec, order: LaunchRequest) -> dg.JobDefinition:
    """Describe the job by the arguments from which another process can build it."""
    _require_main_guard()
    through_broker = not order.workers
    stated = str(project.origin.file or from_python.packed(project, through_broker=through_broker))
    chosen = (list(order.steps), list(order.done), order.job, order.trial, list(order.accept))
    place = (project.origin.environment, list(project.origin.key_prefix), project.origin.scope)
    arguments: Any = (stated, *chosen, json.dumps(order.approval), *place)
    return dg.build_reconstructable_job(  # type: ignore[return-value]
        __name__, rebuild.__name__, arguments, None, str(project.folder)
    )


def _require_main_guard() -> None:
    """Refuse a script without a main guard: each worker imports it, and would run it again."""
    main = sys.modules["__main__"]
    tops = (frame for frame, _ in traceback.walk_stack(None) if frame.f_globals is vars(main))
    lines = [frame.f_lineno for frame in tops if frame.f_code.co_name == "<module>"]
    file = Path(getattr(main, "__file__", None) or "")
    if not (lines and file.is_file()) or file.stem == "__main__":
        return
    for node in ast.walk(ast.parse(file.read_bytes())):
        is_guard = isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)
        if is_guard and node.lineno <= lines[-1] <= node.end_lineno:  # type: ignore[attr-defined]
            return
    raise ProjectError(
        f"Workers import {file.name}, and would run it again. Start the run under "
        '`if __name__ == "__main__":`, or run with workers=1.'
    )


def rebuild(
    file: str,
    steps: list[str],
    done: list[str],
    job: str | None,
    trial: bool,
    accept: list[str],
    approved: str,
    environment: str | None,
    key_prefix: list[str],
    scope: str,
) -> dg.JobDefinition:
    """Build a run's job in a worker. `file` is a path, or a packed project built in Python."""
    read = from_python.unpacked if file.startswith("[") else read_project
    project = read(file, environment=environment)
    project.place_in_dagster(key_prefix, scope)
    whole = Plan(project)
    plan = Plan(whole.project, [*steps, *done], done, whole.dependencies)
    fields = json.loads(approved)
    approval = Approval(*fields) if fields else None
    return _job(BuildOptions(whole, plan, trial, tuple(accept), approval), job)
