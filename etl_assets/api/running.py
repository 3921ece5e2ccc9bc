"""`run` and `backfill`. What needs Dagster is imported late, after a first load has begun."""

import datetime as dt
import getpass
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from etl_assets import alerts
from etl_assets.api.base import RunOptions
from etl_assets.errors import EtlError, ProjectError, ignoring
from etl_assets.operations.repeated_tasks import require_safe_repeats
from etl_assets.operations.stale_periods import dates_to_repeat, periods_to_build
from etl_assets.orchestration.runs import head_start, run_requests
from etl_assets.pipeline.hold import HeldLoad
from etl_assets.pipeline.publish import Swapped
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.order.backfill import default_steps, runs_between
from etl_assets.project.order.backfill_order import arranged
from etl_assets.project.order.plan import Plan
from etl_assets.project.periods import first_hour, in_order, last_hour
from etl_assets.project.reading.from_python import as_text
from etl_assets.run import Run
from etl_assets.service.results import RunResult


def run(
    whole: Plan,
    select: Sequence[str],
    job: str | None,
    date: dt.date | None,
    failed: bool,
    changed: bool = False,
    **given: Any,
) -> RunResult:
    watcher, skip, options = _split(**given)
    if failed:
        with run_history(whole.project) as history:
            from etl_assets.orchestration.launch import launch
            from etl_assets.orchestration.runs.earlier_runs import resumption

            order = resumption(history, whole, select, date, skip, **options)
            return launch(history, whole, order, watcher)
    if job:
        asked = run_requests.of_job(whole, job, date, skip, **options)
    else:
        asked = run_requests.of_selection(whole, select, date, skip, **options)
    order = run_requests.only_changed(whole, asked) if changed else asked
    with head_start.given(whole, order) as begun, run_history(whole.project) as history:
        from etl_assets.orchestration.launch import launch
        from etl_assets.orchestration.runs.earlier_runs import require_awaited_jobs

        require_awaited_jobs(history, whole.project, asked)
        return launch(history, whole, order, watcher, begun)


def backfill(
    whole: Plan,
    select: Sequence[str],
    span: tuple[dt.date, dt.date] | None,
    missing: bool,
    on_result: Callable[[RunResult], object],
    **given: Any,
) -> list[RunResult]:
    from etl_assets.orchestration.launch import launch

    project = whole.project
    watcher, skip, options = _split(**given)
    terms = select or default_steps(whole)
    order, results = run_requests.of_selection(whole, terms, None, skip, **options), []
    today = Run(project, "", project.today(), vars=order.vars, known_plan=whole)
    gaps = periods_to_build(today, order.steps, span) if missing else None
    known = [period for periods in (gaps or {}).values() for period in periods]
    if not (span or known):
        return []
    first, last = span or (min(known, key=in_order), dt.datetime.now(project.zone).date())
    if first_hour(first, project.zone) > last_hour(last, project.zone):
        raise ProjectError(f"TO, {last}, is before FROM, {first}.")
    runs = list(runs_between(project, order.steps, first, last, gaps))
    repeats = dates_to_repeat(today, gaps or {})
    # Naming a task agrees to repeat it only for dates that the person has chosen too.
    named = [] if missing else [term.strip("+") for term in select]
    runs = arranged(whole, order.steps, runs, repeats, named)
    require_safe_repeats(today, runs, named, is_selected=bool(select))
    with run_history(project) as history:
        for date, steps in runs:
            resting = [name for name in order.steps if name not in steps]
            each = replace(order, date=date, steps=steps, done=[*order.done, *resting])
            result = launch(history, whole, each, watcher)
            results.append(result)
            on_result(result)
            if result.status == "cancelled" or (order.fail_fast and not result.ok):
                break
    return results


def tell_of_rollback(run: Run, whole: Plan, restored: Mapping[str, Swapped]) -> None:
    """Show a rollback in the UI. The rollback stands even if that fails."""
    from etl_assets.orchestration import instance
    from etl_assets.orchestration.runs import asset_status

    with (
        ignoring(EtlError, during="telling of a rollback"),
        instance.opened(run.project) as history,
    ):
        asset_status.after_rollback(history, run, whole, restored)


def tell_of_discard(run: Run, dropped: Sequence[HeldLoad]) -> None:
    """Show a discard in the UI. The loads stay dropped even if that fails."""
    from etl_assets.orchestration import instance
    from etl_assets.orchestration.runs import asset_status

    with ignoring(EtlError, during="telling of a discard"), instance.opened(run.project) as history:
        asset_status.after_discard(history, run, dropped)


@contextmanager
def run_history(project: ProjectSpec) -> Iterator[Any]:
    """Open the run history. If it fails, alert directly, since the outbox is kept in it."""
    from etl_assets.orchestration import instance

    try:
        with instance.opened(project) as opened:
            yield opened
    except instance.RunHistoryError as error:
        body = f"{error}\nReaders see the last data that passed its checks, whole."
        failures = alerts.send(project, f"{project.name}: the run history has failed", body)
        raise EtlError(" ".join([str(error), *failures])) from None


def _split(
    watcher: Any = None, no_publish: bool = False, **options: Any
) -> tuple[Any, Sequence[str], dict[str, Any]]:
    """Split a run's options into the watcher, the steps to skip, and a LaunchRequest's fields."""
    if unknown := options.keys() - RunOptions.__annotations__.keys():
        raise TypeError(f"a run has no option {min(unknown)}")
    for key in ("skip", "accept", "alter"):
        names = options.get(key, ())
        options[key] = [names] if isinstance(names, str) else list(names)
    options["vars"] = {name: as_text(value) for name, value in options.get("vars", {}).items()}
    if options.get("rebuild") and options.get("forward_only"):
        raise ProjectError("--rebuild and --forward-only exclude each other. Give one of them.")
    options["by"] = options.get("by") or (getpass.getuser() if options.get("forward_only") else "")
    options["reason"] = options.get("reason") or ""
    return watcher, options.pop("skip"), options | {"trial": no_publish}
