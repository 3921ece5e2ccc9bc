"""What each op does. The work itself is in `steps`."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from etl_assets.errors import counted
from etl_assets.orchestration import metadata, names
from etl_assets.orchestration.options import Blueprint
from etl_assets.orchestration.supervision import Supervisor
from etl_assets.project.steps import Step, Table
from etl_assets.project.tasks import Task
from etl_assets.steps import explaining, tasks
from etl_assets.steps.analyze import analyze
from etl_assets.steps.hidden import hidden_reads
from etl_assets.steps.judge import Judgement, at_fault, judge
from etl_assets.steps.load import load
from etl_assets.steps.run import Run
from etl_assets.steps.swap import swap
from etl_assets.steps.truncate import truncate

Context = dg.OpExecutionContext
Events = Iterator[Any]


def truncate_op(context: Context, blueprint: Blueprint, table: Table) -> Events:
    op = Supervisor(context, blueprint, [table], explaining.not_published)
    op.do(lambda run: truncate(_warned(run, table), table))
    yield dg.Output(None)


def _warned(run: Run, step: Step) -> Run:
    for warning in hidden_reads(run, step):
        run.warn(warning)
    return run


def load_op(context: Context, blueprint: Blueprint, table: Table) -> Events:
    """A table that is published alone is judged at once. Partners wait for each other's loads."""
    op, began = Supervisor(context, blueprint, [table], explaining.not_published), time.monotonic()
    if len(blueprint.project.partners(table.name)) > 1:
        loaded = op.do(lambda run: load(run, table))
        op.record(
            f"Staged {counted(loaded.written, 'row')}.", {table.name: metadata.counts(loaded)}
        )
        yield dg.Output(None, metadata=metadata.of_staging(loaded, [], time.monotonic() - began))
        return

    def load_and_judge(run: Run) -> list[Judgement]:
        load(run, table)
        return judge(run, [table])

    (judged,) = op.do(load_and_judge)
    seconds = time.monotonic() - began
    # First the asset, or its checks would attach to the materialization before this one.
    yield dg.Output(None, metadata=metadata.of_staging(judged.load, judged.columns, seconds))
    yield from _verdicts(op, [judged])


def check_op(context: Context, blueprint: Blueprint, tables: Sequence[Table]) -> Events:
    op = Supervisor(context, blueprint, tables, explaining.not_published)
    yield from _verdicts(op, op.do(lambda run: judge(run, tables)))


def _verdicts(op: Supervisor, judgements: Sequence[Judgement]) -> Events:
    lines = [line for each in judgements for line in explaining.findings(each)]
    op.record("\n".join(lines), {each.table.name: metadata.facts(each) for each in judgements})
    for each in judgements:
        for verdict in each.verdicts:
            yield metadata.check_result(names.staging_key(each.table.name), verdict)
    if refused := at_fault(op.run, judgements):
        op.fail({each.table.name: explaining.refusal(op.run, each) for each in refused})


def swap_op(context: Context, blueprint: Blueprint, tables: Sequence[Table]) -> Events:
    op = Supervisor(context, blueprint, tables, explaining.not_published)
    done = dict(zip((t.name for t in tables), op.do(lambda run: swap(run, tables)), strict=True))
    op.record(
        "\n".join(explaining.published(name, publication) for name, publication in done.items()),
        {name: {"published": True, "written": each.row_count} for name, each in done.items()},
    )
    yield dg.Output(None)


def analyze_op(context: Context, blueprint: Blueprint, table: Table) -> Events:
    op = Supervisor(context, blueprint, [table], explaining.not_analyzed)
    yield dg.Output(None, metadata=metadata.of_table(table, op.do(lambda run: analyze(run, table))))


def task_op(context: Context, blueprint: Blueprint, task: Task) -> Events:
    op, began = Supervisor(context, blueprint, [task], explaining.task_failed), time.monotonic()
    if task.name in op.options["withhold"]:
        op.fail({task.name: explaining.outcome_unknown([task.name])}, withheld=True)
    rows = op.do(lambda run: tasks.perform(_warned(run, task), task))
    if rows is not None:
        op.record(f"Affected {counted(rows, 'row')}.", {task.name: {"rows_affected": rows}})
    yield dg.Output(None, metadata=metadata.of_task(rows, time.monotonic() - began))
