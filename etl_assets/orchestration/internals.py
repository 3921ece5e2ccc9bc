"""Every call outside Dagster's public API, but for those of the storage classes."""

import datetime as dt
import logging
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, redirect_stderr
from typing import Any, TextIO, cast

import dagster as dg
from dagster._core.definitions.job_base import IJob, InMemoryJob
from dagster._core.events import (
    AssetMaterializationPlannedData,
    AssetObservationData,
    EngineEventData,
)
from dagster._core.execution.api import execute_run_iterator
from dagster._core.execution.retries import RetryMode
from dagster._core.executor.in_process import InProcessExecutor
from dagster._core.executor.multiprocess import MultiprocessExecutor
from dagster._core.instance.ref import InstanceRef
from dagster._core.log_manager import LOG_RECORD_EVENT_ATTR
from dagster._core.storage.event_log.schema import (
    AssetCheckExecutionsTable,
    SqlEventLogStorageTable,
)
from dagster._core.storage.event_log.sql_event_log import SqlEventLogStorage
from dagster._core.storage.runs.sql_run_storage import SqlRunStorage
from dagster._utils.interrupts import capture_interrupts, check_captured_interrupt
from dagster._utils.schedules import cron_string_iterator

from etl_assets.errors import EtlError, reworded, value_free
from etl_assets.secrets import redact

__all__ = ["capture_interrupts", "check_captured_interrupt"]

SIGNALLED = "The run was told to stop by a signal."

AssetEvent = dg.AssetObservation | dg.AssetCheckEvaluation

_FACTS = "etl_assets"
_last_plan: dict[str, frozenset[str]] = {}
_BROKER_TIMEOUTS = {"socket_connect_timeout": 2, "socket_timeout": 2}


def instance_in(home: str, overrides: Mapping[str, Any]) -> dg.DagsterInstance:
    return dg.DagsterInstance.from_ref(InstanceRef.from_dir(home, overrides=dict(overrides)))


class _FilteredStream:
    """A stream that drops the lines which Dagster writes before it raises the same error."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        is_noise = text.startswith("Exception while writing logger call to event log")
        return len(text) if is_noise else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def quiet_about_lost_events() -> AbstractContextManager[object]:
    return redirect_stderr(cast(TextIO, _FilteredStream(sys.stderr)))


def reference_to(instance: dg.DagsterInstance) -> str:
    """Serialize the instance for the --instance-ref of the webserver and the daemon."""
    return dg.serialize_value(instance.get_ref())


def folder_of(instance: dg.DagsterInstance) -> str:
    return instance.root_directory


def create_run(
    instance: dg.DagsterInstance,
    job: dg.JobDefinition,
    config: Mapping[str, Any],
    tags: Mapping[str, str],
) -> dg.DagsterRun:
    return instance.create_run_for_job(job, run_config=config, tags={**job.run_tags, **tags})


def execute(instance: dg.DagsterInstance, run: dg.DagsterRun, job: dg.JobDefinition | IJob) -> None:
    executable = InMemoryJob(job) if isinstance(job, dg.JobDefinition) else job
    for _ in execute_run_iterator(executable, run, instance):
        pass


def in_process_executor() -> dg.Executor:
    return InProcessExecutor(RetryMode.ENABLED)


def process_executor(workers: int, preload: Sequence[str]) -> dg.Executor:
    return MultiprocessExecutor(
        RetryMode.ENABLED, workers, start_method="forkserver", explicit_forkserver_preload=preload
    )


def celery_executor(broker: str) -> dg.Executor:
    from dagster_celery.executor import CeleryExecutor

    return CeleryExecutor(RetryMode.ENABLED, broker=broker, backend=broker)


def require_broker(executor: dg.Executor) -> None:
    """Fail at once if the executor's broker is down. Celery would keep trying for minutes."""
    if not (broker := getattr(executor, "broker", None)):
        return
    from kombu import Connection

    try:
        with Connection(broker, connect_timeout=3, transport_options=_BROKER_TIMEOUTS) as link:
            link.ensure_connection(max_retries=1, interval_start=1)
    except Exception as error:  # Each transport has its own kinds.
        cause = redact(str(error)).rstrip(".")
        raise EtlError(f"cannot reach the broker in ETL_ASSETS_BROKER_URL: {cause}.") from None


def ops_to_run(instance: dg.DagsterInstance, run: dg.DagsterRun) -> frozenset[str]:
    """Return the keys of the run's ops. Each swap asks, so the last answer is kept."""
    id = run.execution_plan_snapshot_id or ""
    if (ops := _last_plan.get(id)) is None:
        ops = frozenset(instance.get_execution_plan_snapshot(id).step_keys_to_execute)
        _last_plan.clear()
        _last_plan[id] = ops
    return ops


def op_key(context: dg.OpExecutionContext) -> str:
    return str(context.op_handle)


def tell(
    instance: dg.DagsterInstance,
    run: dg.DagsterRun,
    message: str,
    facts: Mapping[str, Any] | None = None,
    op: str | None = None,
) -> None:
    """Add a line to the run's log, with facts that `facts_of` reads back."""
    data = EngineEventData({_FACTS: dg.MetadataValue.json(dict(facts))} if facts else None)
    instance.report_engine_event(message, run, data, step_key=op)


def facts_of(event: dg.DagsterEvent) -> dict[str, Any]:
    stored: Any = event.engine_event_data.metadata.get(_FACTS) if event.is_engine_event else None
    return stored.data if stored else {}


def failure_of(event: dg.DagsterEvent) -> str:
    error = event.step_failure_data.error
    if error and error.cls_name == "ChildProcessCrashException":
        return value_free("its process died, perhaps for lack of memory.")
    return (error.cause or error).message.strip() if error else "it failed."


def failure_of_run(event: dg.DagsterEvent) -> str:
    data = event.job_failure_data
    if data and (first := data.first_step_failure_event):
        return reworded(failure_of(first), lambda cause: f"{first.step_key} failed: {cause}")
    if data and (error := data.error):
        # It arose outside every op, and only ops see rows.
        return value_free(" ".join((error.cause or error).message.split()))
    return value_free(event.message or "Dagster marked it as failed.")


def events_after(
    instance: dg.DagsterInstance, run_id: str, cursor: str | None, kinds: Iterable[Any] | None
) -> tuple[list[dg.EventLogEntry], str]:
    found = instance.get_records_for_run(run_id, cursor, set(kinds) if kinds else None)
    return [record.event_log_entry for record in found.records], found.cursor


def add_tags(instance: dg.DagsterInstance, run_id: str, tags: Mapping[str, str]) -> None:
    instance.add_run_tags(run_id, tags)


def mark_cancelling(instance: dg.DagsterInstance, run_id: str, why: str = SIGNALLED) -> None:
    run = instance.get_run_by_id(run_id)
    if run and not run.is_finished and run.status != dg.DagsterRunStatus.CANCELING:
        instance.report_run_canceling(run, why)


def mark_cancelled(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    instance.report_run_canceled(run)


def mark_failed(instance: dg.DagsterInstance, run: dg.DagsterRun, message: str) -> None:
    instance.report_run_failed(run, message)


def ticks_after(cron: str, zone: str, start: dt.datetime) -> Iterator[dt.datetime]:
    """Yield the moments at which Dagster's scheduler fires."""
    ticks = cron_string_iterator(start.timestamp(), cron, zone)
    return (tick for tick in ticks if tick.timestamp() > start.timestamp())


def report(instance: dg.DagsterInstance, run: dg.DagsterRun, event: AssetEvent) -> None:
    """Store an asset's event as part of this run, from outside its ops."""
    kind, data = dg.DagsterEventType.ASSET_CHECK_EVALUATION, cast(Any, event)
    if isinstance(event, dg.AssetObservation):
        kind, data = dg.DagsterEventType.ASSET_OBSERVATION, AssetObservationData(event)
    stored = dg.DagsterEvent(
        kind.value, run.job_name, event_specific_data=data, message=event.description
    )
    instance.report_dagster_event(stored, run.run_id)


def plan_partition(
    instance: dg.DagsterInstance, run: dg.DagsterRun, asset: dg.AssetKey, partition: str
) -> None:
    """Record that a run planned a partition, which then shows as failed if the run did."""
    data = AssetMaterializationPlannedData(asset, partition)
    kind = dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED
    event = dg.DagsterEvent(kind.value, run.job_name, event_specific_data=data)
    instance.report_dagster_event(event, run.run_id, logging.DEBUG)


def add_failed_run(instance: dg.DagsterInstance, name: str) -> dg.DagsterRun:
    return instance.add_run(dg.DagsterRun(name, status=dg.DagsterRunStatus.FAILURE))


def withdraw_plans(
    instance: dg.DagsterInstance, run_id: str, assets: Iterable[dg.AssetKey]
) -> None:
    """Unindex a run's plans for these assets, and its checks without a result.

    Dagster shows all that a failed run had planned as failed, and has no way to take it back.
    """
    events, checks = SqlEventLogStorageTable.c, AssetCheckExecutionsTable.c
    planned = events.dagster_event_type == dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED.value
    for asset in assets:
        _unindex(instance, asset, [events.run_id == run_id, planned], asset_key=None)
    unevaluated = (checks.run_id == run_id, checks.execution_status == "PLANNED")
    with sql_events(instance).index_connection() as connection:
        connection.execute(AssetCheckExecutionsTable.delete().where(*unevaluated))


def wipe_partition(instance: dg.DagsterInstance, asset: dg.AssetKey, partition: str) -> None:
    """Make a partition show as missing. Its events stay in the asset's history."""
    _unindex(instance, asset, [SqlEventLogStorageTable.c.partition == partition])


def _unindex(
    instance: dg.DagsterInstance, asset: dg.AssetKey, where: list[Any], **values: None
) -> None:
    table = SqlEventLogStorageTable
    update = table.update().where(table.c.asset_key == asset.to_string(), *where)
    with sql_events(instance).index_connection() as connection:
        connection.execute(update.values(partition=None, **values))
    instance.event_log_storage.wipe_asset_cached_status(asset)


def event_folder(instance: dg.DagsterInstance) -> str | None:
    """Return the folder of the instance's event log, if that is kept in SQLite."""
    return getattr(instance.event_log_storage, "_base_dir", None)


def sql_runs(instance: dg.DagsterInstance) -> SqlRunStorage:
    """Return the instance's run storage, and refuse run history that is not kept in SQL."""
    runs, events = instance.run_storage, instance.event_log_storage
    if not (isinstance(runs, SqlRunStorage) and isinstance(events, SqlEventLogStorage)):
        raise EtlError(
            f"Run history must be in a SQL database, and this is in {type(runs).__name__} and "
            f"{type(events).__name__}. Set `storage` in dagster.yaml to sqlite or postgres."
        )
    return runs


def sql_events(instance: dg.DagsterInstance) -> SqlEventLogStorage:
    return cast(SqlEventLogStorage, instance.event_log_storage)


def without_traceback(log: logging.Logger) -> None:
    """Drop the traceback from the op's coming failure, whose message says all."""

    def strip(record: logging.LogRecord) -> bool:
        event = getattr(record, LOG_RECORD_EVENT_ATTR, None)
        error = event.step_failure_data.error if event and event.is_step_failure else None
        while error:
            error.stack.clear()
            error = error.cause or error.context
        return True

    log.addFilter(strip)


def has_succeeded(instance: dg.DagsterInstance, run: dg.DagsterRun | None, op: str) -> bool:
    """Tell whether an op succeeded in this run, or else in the nearest parent that had it."""
    while run and op not in ops_to_run(instance, run):
        run = instance.get_run_by_id(run.parent_run_id) if run.parent_run_id else None
    kinds = [dg.DagsterEventType.STEP_SUCCESS]
    successes = events_after(instance, run.run_id, None, kinds)[0] if run else []
    return any(entry.step_key == op for entry in successes)


def has_status(
    instance: dg.DagsterInstance, run_id: str, statuses: Iterable[dg.DagsterRunStatus]
) -> bool:
    """Test a run's status without parsing its record, which lists all of its ops."""
    return bool(instance.get_runs_count(dg.RunsFilter(run_ids=[run_id], statuses=list(statuses))))
