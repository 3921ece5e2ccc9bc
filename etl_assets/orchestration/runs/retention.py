"""Deletes the runs that are older than `retention.runs`, and leaves the asset graph as it is.

Dagster's own `delete_run` takes a run's materializations with it, so that its periods turn
missing. It leaves the run's file, and its check results with their sample rows.
"""

import datetime as dt
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import dagster as dg
import sqlalchemy as sa

from etl_assets.dialects import MOST_BINDS
from etl_assets.errors import ignoring
from etl_assets.orchestration import internals, names
from etl_assets.orchestration.run_storage import VALUES, state_of
from etl_assets.orchestration.runs.history import FINISHED
from etl_assets.project.model.sources import FileSource
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.service import heartbeats

_BATCH = 200
_EVERY = 3600.0
_JOBS_NEED = dt.timedelta(days=2)
"""How long a job's runs are kept, beyond the longest `wait`, so that no tick runs twice."""


_EVENTS = sa.table(
    "event_logs", *map(sa.column, ("id", "run_id", "dagster_event_type", "asset_key", "partition"))
)
_EVENT_TAGS = sa.table("asset_event_tags", sa.column("event_id"))
_CHECKS = sa.table(
    "asset_check_executions", *map(sa.column, ("id", "run_id", "asset_key", "check_name"))
)
_RUN_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def prune_runs(instance: dg.DagsterInstance, project: ProjectSpec) -> int:
    """Delete every run that is past retention, and return how many."""
    keep = project.retention.runs
    return 0 if keep is None else sum(_batches(instance, project, keep))


def prune_some_runs(instance: dg.DagsterInstance, project: ProjectSpec) -> None:
    """Delete one batch of old runs. Once none is left, do nothing for an hour."""
    state = state_of(instance, project)
    if (keep := project.retention.runs) is None:
        return
    if state.get("pruned").get("at", 0) > time.time() - _EVERY:
        return
    # Whoever has just ended a run may still be reading it.
    batches = _batches(instance, project, max(keep, dt.timedelta(seconds=_EVERY)))
    deleted = 0
    with ignoring(sa.exc.DBAPIError, OSError, during="deleting old runs"):
        deleted = next(filter(None, batches), 0)
    if deleted < _BATCH:
        state.put("pruned", {"at": time.time()})


def _batches(
    instance: dg.DagsterInstance, project: ProjectSpec, keep: dt.timedelta
) -> Iterator[int]:
    state = state_of(instance, project)
    now, tables = dt.datetime.now(dt.UTC), project.tables.values()
    waits = (t.source.wait for t in tables if isinstance(t.source, FileSource) and t.source.wait)
    for_jobs = _JOBS_NEED + max(waits, default=dt.timedelta(0))
    for_review = max(map(project.hold_of, tables), default=dt.timedelta(0))

    def is_needed(record: dg.RunRecord) -> bool:
        """Tell whether a job's triggers, an approval or another project still need the run."""
        run, age = record.dagster_run, now - record.update_timestamp
        if sum(key.startswith("etl_assets.project/") for key in run.tags) > 1:
            return True
        if names.JOB in run.tags and age < for_jobs:
            return True
        return age < for_review and bool(state.get(f"{run.run_id}/outcome").get("held"))

    old = dg.RunsFilter(
        tags=names.project_tag(project), statuses=FINISHED, updated_before=now - keep
    )
    cursor = None
    while records := instance.get_run_records(old, _BATCH, ascending=True, cursor=cursor):
        kept = [record.dagster_run.run_id for record in records if is_needed(record)]
        gone = [r.dagster_run.run_id for r in records if r.dagster_run.run_id not in kept]
        if gone:
            _delete_runs(instance, gone, state.key(""))
        cursor = kept[-1] if kept else cursor
        yield len(gone)


def _delete_runs(instance: dg.DagsterInstance, ids: Sequence[str], prefix: str) -> None:
    """Delete runs, their heartbeats, and the values about them whose keys begin with `prefix`.

    The run itself goes last, so that the next call finishes what a crash has left.
    """
    events, runs = internals.sql_events(instance), internals.sql_runs(instance)
    with events.index_connection() as connection:
        _delete_events(connection, ids)
    with runs.connect() as connection:
        _delete_values(connection, set(ids), prefix)
    for id in ids:
        if hasattr(events, "path_for_shard"):  # SQLite has a file for each run.
            for ending in ("", "-wal", "-shm"):
                Path(events.path_for_shard(id) + ending).unlink(missing_ok=True)
        instance.compute_log_manager.delete_logs(prefix=[id])
        runs.delete_run(id)


def _delete_events(connection: sa.Connection, ids: Sequence[str]) -> None:
    """Delete the runs' events, but for the latest of each asset, partition and check."""
    event, later = _EVENTS.c, _EVENTS.alias("later").c
    is_outdated = sa.exists().where(
        later.asset_key == event.asset_key,
        later.dagster_event_type == event.dagster_event_type,
        later.id > event.id,
    )
    outcomes = ("ASSET_MATERIALIZATION", "ASSET_FAILED_TO_MATERIALIZE", "ASSET_OBSERVATION")
    is_useless = sa.or_(
        sa.func.coalesce(event.dagster_event_type, "").not_in(outcomes),
        sa.and_(event.partition.is_(None), is_outdated),
    )
    gone = sa.select(event.id).where(event.run_id.in_(ids), is_useless)
    connection.execute(_EVENT_TAGS.delete().where(_EVENT_TAGS.c.event_id.in_(gone)))
    connection.execute(_EVENTS.delete().where(event.id.in_(gone)))
    check = _CHECKS.c
    latest = sa.select(sa.func.max(check.id)).group_by(check.asset_key, check.check_name)
    connection.execute(_CHECKS.delete().where(check.run_id.in_(ids), check.id.not_in(latest)))


def _delete_values(connection: sa.Connection, ids: set[str], prefix: str) -> None:
    key = VALUES.c.key
    ours = (key.startswith(each, autoescape=True) for each in (prefix, heartbeats.PREFIX))
    every = connection.scalars(sa.select(key).where(sa.or_(*ours)))
    keys = [each for each in every if ids.intersection(_RUN_ID.findall(each))]
    for start in range(0, len(keys), MOST_BINDS):
        connection.execute(VALUES.delete().where(key.in_(keys[start : start + MOST_BINDS])))
