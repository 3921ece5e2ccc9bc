"""What each op does, also where a run has only some of them. The work is in `pipeline`."""

import time
from collections.abc import Sequence

import dagster as dg

from etl_assets.errors import counted
from etl_assets.ledger.loads import Load
from etl_assets.ledger.state import State
from etl_assets.operations.review import approved_results
from etl_assets.orchestration import internals, names
from etl_assets.orchestration.definitions import asset_events, metadata
from etl_assets.orchestration.definitions.asset_events import Events
from etl_assets.orchestration.definitions.supervision import Supervisor
from etl_assets.orchestration.runs.options import BuildOptions
from etl_assets.orchestration.runs.report import report_of
from etl_assets.pipeline import gate, messages
from etl_assets.pipeline.audit import CheckResults, evaluate_checks
from etl_assets.pipeline.finish import analyze
from etl_assets.pipeline.prepare import truncate
from etl_assets.pipeline.publish import swap
from etl_assets.pipeline.stage import load
from etl_assets.pipeline.target import targets
from etl_assets.project.model.steps import Table
from etl_assets.project.model.tasks import Task
from etl_assets.run import Run
from etl_assets.tasks import runner

Context = dg.OpExecutionContext


def truncate_op(context: Context, build: BuildOptions, table: Table) -> Events:
    _require_selected(context, names.staging_key(build.project, table.name))
    op = Supervisor(context, build, [table], messages.not_published)
    if head_start := build.begun(table.name):
        said = f"The load began {head_start.seconds:.1f} s ago, while Dagster was starting."
        op.record(said, {table.name: {"began_at": time.time() - head_start.seconds}})
    elif not op.run.approves(table):
        op.do(lambda run: truncate(run, table))
    yield dg.Output(None)


def load_op(context: Context, build: BuildOptions, table: Table) -> Events:
    """Load a table, and check it too unless it has partners, whose loads must come first."""
    op, began = Supervisor(context, build, [table], messages.not_published), time.monotonic()
    if len(build.project.partners(table.name)) > 1:
        if context.run.parent_run_id:
            read = _partners_read(build, table)
            op.do(lambda run: _load_missing(run, read))
        loaded = op.do(lambda run: _load(run, table))
        rows = counted(loaded.written, "row")
        op.record(f"Staged {rows}.", {table.name: metadata.counts(loaded)})
        yield dg.Output(None)
        return

    if head_start := build.begun(table.name):
        began -= head_start.seconds

    def load_and_check(run: Run) -> tuple[float, list[CheckResults]]:
        if head_start:
            head_start.take_over(run)
        else:
            _load(run, table)
        return time.monotonic(), _check(run, [table])

    loaded_at, results = op.do(load_and_check)
    seconds, checking = {table.name: time.monotonic() - began}, time.monotonic() - loaded_at
    yield from asset_events.staged(op, results, seconds, check_seconds=checking)


def _load(run: Run, table: Table) -> Load:
    """Load a table, or take the held load that the run approves."""
    return approved_results(run, table).load if run.approves(table) else load(run, table)


def _check(run: Run, tables: Sequence[Table]) -> list[CheckResults]:
    if run.approves(tables[0]):
        return [approved_results(run, table) for table in tables]
    return evaluate_checks(run, tables)


def check_op(context: Context, build: BuildOptions, tables: Sequence[Table]) -> Events:
    op, began = Supervisor(context, build, tables, messages.not_published), time.monotonic()
    in_order = _in_load_order(build, tables)
    if context.run.parent_run_id:
        op.do(lambda run: _load_missing(run, in_order))
    loading = time.monotonic() - began
    results = {each.table.name: each for each in op.do(lambda run: _check(run, tables))}
    steps = report_of(context.instance, build.project, op.run.id).steps
    seconds = {name: steps[name].seconds.get("load", loading) for name in results}
    yield from asset_events.staged(op, [results[table.name] for table in in_order], seconds)


def _stage_for_swap(op: Supervisor, tables: Sequence[Table]) -> Events:
    """Load and check the tables for a swap that runs without their staging, if no load waits."""
    if not op.do(lambda run: _is_waiting(run, tables, bool(op.options["date"]))):
        in_order, began = _in_load_order(op.build, tables), time.monotonic()
        op.do(lambda run: _load_missing(run, in_order))
        results = op.do(lambda run: _check(run, in_order))
        seconds = dict.fromkeys((table.name for table in tables), time.monotonic() - began)
        yield from asset_events.staged(op, results, seconds, are_outputs=False)


def swap_op(context: Context, build: BuildOptions, tables: Sequence[Table]) -> Events:
    _require_selected(context, names.asset_key(build.project, tables[0].name))
    op = Supervisor(context, build, tables, messages.not_published)
    if not _stages(context, build, tables[0]):
        yield from _stage_for_swap(op, tables)
    lines, facts = [], {}
    for table, done in zip(tables, op.do(lambda run: swap(run, tables)), strict=True):
        lines.append(messages.published(table.name, done))
        if done:
            facts[table.name] = {"published": True, "written": done.row_count, **done.counts}
        else:
            facts[table.name] = {"unchanged": True}
    op.record("\n".join(lines), facts)
    yield dg.Output(None)


def analyze_op(context: Context, build: BuildOptions, table: Table) -> Events:
    op = Supervisor(context, build, [table], messages.not_analyzed)
    if cause := _lacks_swap(context, build, table):
        op.fail({table.name: messages.not_published(op.run, table, cause)})
    yield from asset_events.published(op, table, op.do(lambda run: analyze(run, table)))


def task_op(context: Context, build: BuildOptions, task: Task) -> Events:
    op, began = Supervisor(context, build, [task], messages.task_failed), time.monotonic()
    if task.name in op.options["withhold"]:
        op.fail({task.name: messages.outcome_unknown([task.name])}, withheld=True)
    if build.project.environment:
        yield dg.Output(None, metadata={"not_run": "In an environment, a task counts as done."})
        return
    rows = op.do(lambda run: runner.perform(run, task))
    if rows is not None:
        op.record(f"Affected {counted(rows, 'row')}.", {task.name: {"rows_affected": rows}})
    yield dg.Output(None, metadata=metadata.of_task(rows, time.monotonic() - began))


def _in_load_order(build: BuildOptions, tables: Sequence[Table]) -> list[Table]:
    if len(tables) == 1:
        return list(tables)
    by_name = {table.name: table for table in tables}
    return [by_name[name] for name in build.plan.order if name in by_name]


def _partners_read(build: BuildOptions, table: Table) -> list[Table]:
    project = build.project
    read = build.plan.ancestors(table.name, of_rows=True) & set(project.partners(table.name))
    return _in_load_order(build, [project.tables[name] for name in read - {table.name}])


def _load_missing(run: Run, tables: Sequence[Table]) -> None:
    """Load the tables that this run has not, since a list is published from one run's loads."""
    for table in tables:
        with targets(run, [table]) as (target,), target.engine.session.lock(f"load again {run.id}"):
            if not (own := target.own_load()) or own.state is State.DISCARDED:
                run.attend(table.name)
                truncate(run, table)
                load(run, table)


def _require_selected(context: Context, asset: dg.AssetKey) -> None:
    """Refuse to run for a check without its asset, which the UI offers for a partitioned table."""
    if asset not in context.selected_asset_keys:
        internals.without_traceback(context.log)
        said = f"The checks of {asset.to_user_string()} run only with it. Materialize it."
        raise dg.Failure(said, allow_retries=False)


def _stages(context: dg.OpExecutionContext, build: BuildOptions, table: Table) -> bool:
    """Tell whether this run has the op that checks the table."""
    *_, checking, _, _ = build.op_keys(table.name)
    return checking in internals.ops_to_run(context.instance, context.run)


def _is_waiting(run: Run, tables: Sequence[Table], is_date_stated: bool) -> bool:
    with targets(run, tables) as unit:
        return gate.is_waiting(unit, is_date_stated=is_date_stated)


def _lacks_swap(context: dg.OpExecutionContext, build: BuildOptions, table: Table) -> str | None:
    """Say why analyze must not run, if no swap has succeeded: it would turn the asset green."""
    if not context.run.parent_run_id:
        return None
    *_, swap, _ = build.op_keys(table.name)
    if internals.has_succeeded(context.instance, context.run, swap):
        return None
    return "no swap has succeeded, so there is nothing to analyze. Re-execute from the failure."
