"""Deletes the runs that are older than `retention.runs`, and leaves the asset graph as it is."""

import datetime as dt
import time
from collections.abc import Iterator, Sequence

import dagster as dg
import sqlalchemy as sa

from etl_assets.errors import ignoring
from etl_assets.orchestration import internals, names
from etl_assets.orchestration.internals.tables import forget_runs, state_of
from etl_assets.orchestration.runs import partitions
from etl_assets.orchestration.runs.history import FINISHED
from etl_assets.project.model.sources import FileSource
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.service import heartbeats

_BATCH = 50
_EVERY = 3600.0
_JOBS_NEED = dt.timedelta(days=2)
"""How long a job's runs are kept, beyond the longest `wait`, so that no tick runs twice."""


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
            _delete_runs(instance, project, gone)
        cursor = kept[-1] if kept else cursor
        yield len(gone)


def _delete_runs(instance: dg.DagsterInstance, project: ProjectSpec, ids: Sequence[str]) -> None:
    """Delete runs, and our values about them.

    Dagster keeps each asset's last materialization, and the partitions that it has once shown.
    """
    for table in project.tables.values():
        partitions.shown(instance, project, table)
    forget_runs(instance, ids, [state_of(instance, project).key(""), heartbeats.PREFIX])
    for id in ids:
        instance.delete_run(id)
        internals.delete_files(instance, id)
