"""Periods as Dagster's partitions. The ledger is the truth, and the partition view follows it."""

import datetime as dt
import json
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

import dagster as dg

from etl_assets.errors import EtlError
from etl_assets.ledger.periods import PeriodStatus
from etl_assets.operations.period_status import periods_of
from etl_assets.orchestration import internals, names
from etl_assets.orchestration.internals.tables import state_of
from etl_assets.orchestration.runs import gates
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.project.periods import HOUR_FORMAT, Every, Hour, first_hour
from etl_assets.run import Run
from etl_assets.secrets import redact
from etl_assets.service.state import State
from etl_assets.stopping import Stopped

_CRON = {"hour": "0 * * * *", "day": "0 0 * * *", "week": "0 0 * * 1", "month": "0 0 1 * *",
         "year": "0 0 1 1 *"}  # fmt: skip
_SHOWN_AS = {"MATERIALIZED": "published", "FAILED": "failed", "IN_PROGRESS": "running"}
_COMPARED_EVERY = 600.0
_MOST_LISTED = 10
_PATIENCE = 10.0
"""Seconds for each round. A sensor has a minute for all of its work."""


def definition_of(project: ProjectSpec, table: Table) -> dg.PartitionsDefinition | None:
    if not (table.period and table.period.first_day):
        return None
    return _definition(table.period.every, table.period.first_day, project.timezone)


def of_job(project: ProjectSpec, steps: Iterable[str]) -> dg.PartitionsDefinition | None:
    """Return the partitions that a job's page offers. Its assets have none of their own."""
    periods = [t.period for name in steps if (t := project.tables.get(name)) and t.period]
    starts = {(period.every, first) for period in periods if (first := period.first_day)}
    if not (lengths := {every for every, _ in starts}):
        return None
    finest: Every = "hour" if "hour" in lengths else "day"
    every = lengths.pop() if len(lengths) == 1 else finest
    return _definition(every, min(first for _, first in starts), project.timezone)


@cache
def _definition(every: Every, first: dt.date, zone: str) -> dg.PartitionsDefinition:
    """Define the partitions up to the present period, which a run loads by default."""
    is_hourly = every == "hour"
    return dg.TimeWindowPartitionsDefinition(
        start=str(first_hour(first, ZoneInfo(zone)) if is_hourly else first),
        fmt=HOUR_FORMAT if is_hourly else "%Y-%m-%d",
        cron_schedule=_CRON[every],
        timezone=zone,
        end_offset=1,
    )


def key_of(table: Table, date: dt.date) -> str | None:
    """Return the date's partition, or None for a table that is no partitioned asset."""
    return str(table.period.bounds(date)[0]) if table.period and table.period.start else None


def materialization(
    asset: dg.AssetKey,
    partition: str | None,
    metadata: Mapping[str, Any],
    description: str | None = None,
    version: str | None = None,
) -> dg.AssetMaterialization:
    """Make a materialization with a new data version, so that what follows shows as unsynced."""
    tags = {"dagster/data_version": version or uuid.uuid4().hex}
    return dg.AssetMaterialization(asset, description, metadata, partition, tags)


def compare_soon(state: State, table: Table) -> None:
    state.put(f"partitions/{table.name}", {})


def reconcile_due(
    instance: dg.DagsterInstance, project: ProjectSpec, log: Callable[[str], None]
) -> None:
    """Reconcile each table after a failure or a change of `period`, and every ten minutes."""
    state = state_of(instance, project)
    partitioned = (t for t in project.tables.values() if t.period and t.period.start)
    tables = {f"partitions/{table.name}": table for table in partitioned}
    stored = state.texts(tables) if tables else {}
    last = {key: json.loads(stored.get(key, "{}")) for key in tables}
    run = Run(project, "", project.today())
    timer = threading.Timer(_PATIENCE, run.stop.fire)
    timer.start()
    try:
        for key in sorted(tables, key=lambda key: last[key].get("at", 0)):
            table, now = tables[key], time.time()
            spec = f"{table.period} {project.timezone}"
            if last[key].get("of") == spec and now - last[key]["at"] < _COMPARED_EVERY:
                continue
            state.put(key, {"of": spec, "at": now})
            try:
                reconcile(instance, run, table)
            except EtlError as error:
                log(redact(f"The periods of {table.name} cannot be read now: {error}"))
            except Stopped:  # It goes on in the next round, after the others.
                state.put(key, {"at": now})
                return
    finally:
        timer.cancel()


def shown(instance: dg.DagsterInstance, project: ProjectSpec, table: Table) -> dict[str, str]:
    """Read each partition's status from the view, which Dagster thereby brings up to date."""
    if not (table.period and table.period.start and (definition := definition_of(project, table))):
        return {}
    present = Hour.of(dt.datetime.now(dt.UTC), project.zone)
    keys = [str(each) for each in table.period.between(table.period.start, present, project.zone)]
    asset = names.asset_key(project, table.name)
    found = instance.get_status_by_partition(asset, keys, definition) or {}
    return {key: _SHOWN_AS[s.name] if (s := found.get(key)) else "missing" for key in keys}


def reconcile(instance: dg.DagsterInstance, run: Run, table: Table) -> None:
    """Mend the partitions that differ from the ledger, but for those that a run is loading.

    No event makes a partition missing again, or failed without a failed run. The gate names those.
    """
    asset, wrong = names.asset_key(run.project, table.name), {}
    # Dagster is read first, so that nothing which it shows is newer than what the ledger says.
    view = shown(instance, run.project, table)
    for period in periods_of(run, table):
        key, status = str(period.period), period.status
        if view.get(key, "running") in ("running", period.status):
            continue
        run.stop.check()
        failed = instance.get_run_by_id(period.run_id or "") if status == "failed" else None
        if period.status == "published":
            _report_published(instance, run.project, table, period)
        elif failed and failed.status == dg.DagsterRunStatus.FAILURE:
            internals.plan_partition(instance, failed, asset, key)
        elif view[key] == "published" and (not failed or failed.is_finished):
            wrong[key] = status
    _warn_of(instance, run.project, table, wrong)


def _warn_of(
    instance: dg.DagsterInstance, project: ProjectSpec, table: Table, wrong: Mapping[str, str]
) -> None:
    """Have the gate name the partitions that wrongly show as there, unless it has worse news."""
    if not wrong:
        return
    listed = ", ".join(f"{key} is {status}" for key, status in list(wrong.items())[:_MOST_LISTED])
    more = f", and so are {len(wrong) - _MOST_LISTED} more" if len(wrong) > _MOST_LISTED else ""
    said = f"Although the Partitions tab shows it as materialized, {listed}{more}. {gates.REFILL}"
    check = gates.key(project, table.name)
    latest = internals.latest_result(instance, check, past_plans=True)
    if not latest or (latest.passed and internals.latest_result(instance, check)):
        internals.report(instance, None, gates.warning(check, said))


def _report_published(
    instance: dg.DagsterInstance, project: ProjectSpec, table: Table, period: PeriodStatus
) -> None:
    facts = {"rows_loaded": period.rows, "run": period.run_id}
    said = "The ledger has this period as published."
    for asset in names.assets_of(project, table.name):
        instance.report_runless_asset_event(materialization(asset, str(period.period), facts, said))
