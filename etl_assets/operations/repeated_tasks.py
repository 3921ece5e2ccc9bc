"""Keeps a backfill from running a task a second time for a date, where that may double rows."""

import datetime as dt
from collections.abc import Collection, Sequence

from etl_assets.errors import ProjectError
from etl_assets.ledger import Ledger
from etl_assets.project.model.tasks import Task
from etl_assets.project.order.upstream import relations_of
from etl_assets.project.periods import day_of
from etl_assets.run import Run
from etl_assets.tasks.records import label_of


def require_safe_repeats(
    run: Run,
    runs: Sequence[tuple[dt.date, list[str]]],
    named: Collection[str],
    *,
    is_selected: bool,
) -> None:
    """Refuse that, unless the task is `retry_safe` or `named`."""
    project = run.project
    chosen = {name for _, steps in runs for name in steps}.difference(named)
    for task in (task for name, task in project.tasks.items() if name in chosen):
        writes = run.whole.dependencies[task.name].writes
        # One that writes no known table is run if a selection, and not the default, includes it.
        if task.retry_safe or task.kind in ("virtual", "export") or (is_selected and not writes):
            continue
        done = _days_done(run, task)
        for date, steps in runs:
            if task.name in steps and day_of(date) in done and not _is_undone(run, task, steps):
                raise ProjectError(
                    f"The task {task.name} has run for {day_of(date)} before, and may write its "
                    "rows twice if this backfill runs it again. If it does not, give it "
                    "retry_safe: true, or select it by name with no --missing. "
                    f"Or add --skip {task.name}."
                )


def _is_undone(run: Run, task: Task, steps: Sequence[str]) -> bool:
    """Whether these steps replace all that the task has written for their date."""
    tables = (run.project.tables[name] for name in steps if name in run.project.tables)
    replaced = [t.name for t in tables if t.period or t.is_whole]
    writes = run.whole.dependencies[task.name].writes
    return bool(writes) and writes <= relations_of(run.whole, replaced)


def _days_done(run: Run, task: Task) -> set[dt.date]:
    with run.connect(task, read_only=True) as engine:
        ledger = Ledger.find(engine, run.project)
        attempts = ledger.tasks.done(label_of(run, task)) if ledger else []
        return {each.run_date for each in attempts}
