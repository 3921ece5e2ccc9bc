"""Every call outside Dagster's public interface, each with the reason for it.

They read, or add events and tags. `tables` has the SQL on its tables, `storage` a faster storage
for SQLite, and `lean_events` shorter events. Only `forgetting` changes a stored event, to take
personal data out of it.
"""

import datetime as dt
import logging
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, redirect_stderr
from pathlib import Path
from typing import Any, NamedTuple, TextIO, cast

import dagster as dg
import sqlalchemy as sa
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)
from dagster._core.definitions.job_base import IJob, InMemoryJob
from dagster._core.errors import DagsterUserCodeUnreachableError
from dagster._core.events import (
    AssetMaterializationPlannedData,
    AssetObservationData,
    EngineEventData,
    StepMaterializationData,
)
from dagster._core.execution.api import execute_run_iterator
from dagster._core.execution.retries import RetryMode
from dagster._core.executor.in_process import InProcessExecutor
from dagster._core.executor.multiprocess import MultiprocessExecutor
from dagster._core.instance.ref import InstanceRef
from dagster._core.instance.utils import RUNLESS_JOB_NAME, RUNLESS_RUN_ID
from dagster._core.log_manager import LOG_RECORD_EVENT_ATTR
from dagster._core.storage.asset_check_execution_record import (
    COMPLETED_ASSET_CHECK_EXECUTION_RECORD_STATUSES,
)
from dagster._core.storage.event_log.sql_event_log import SqlEventLogStorage
from dagster._core.storage.runs.sql_run_storage import SqlRunStorage
from dagster._utils.interrupts import capture_interrupts, check_captured_interrupt
from dagster._utils.schedules import cron_string_iterator
from dagster_shared.record import replace

from etl_assets.errors import EtlError, reworded, value_free
from etl_assets.secrets import redact

__all__ = ["capture_interrupts", "check_captured_interrupt"]

SIGNALLED = "The run was told to stop by a signal."

Kind = dg.DagsterEventType
AssetEvent = dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation

_FACTS = "etl_assets"
_READ_STATUS = sa.text("select status from runs where run_id = :run_id")
_last_plan: dict[str, frozenset[str]] = {}
_BROKER_TIMEOUTS = {"socket_connect_timeout": 2, "socket_timeout": 2}


def instance_in(home: str, overrides: Mapping[str, Any]) -> dg.DagsterInstance:
    """Open an instance with our defaults. The public way takes only its dagster.yaml."""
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
    """Keep a full disk from being told once for each event, which Dagster prints and not logs."""
    return redirect_stderr(cast(TextIO, _FilteredStream(sys.stderr)))


def reference_to(instance: dg.DagsterInstance) -> str:
    """Serialize the instance for the --instance-ref of the webserver and the daemon."""
    return dg.serialize_value(instance.get_ref())


def folder_of(instance: dg.DagsterInstance) -> str:
    """Return the instance's home, which no public call tells."""
    return instance.root_directory


def create_run(
    instance: dg.DagsterInstance,
    job: dg.JobDefinition,
    config: Mapping[str, Any],
    tags: Mapping[str, str],
    run_id: str | None,
) -> dg.DagsterRun:
    """Store a run before it starts, so that it can be followed. The public calls do both."""
    tags = {**job.run_tags, **tags}
    return instance.create_run_for_job(job, run_id=run_id, run_config=config, tags=tags)


def execute(instance: dg.DagsterInstance, run: dg.DagsterRun, job: dg.JobDefinition | IJob) -> None:
    """Execute a stored run with its own executor, which `execute_in_process` would replace."""
    executable = InMemoryJob(job) if isinstance(job, dg.JobDefinition) else job
    for _ in execute_run_iterator(executable, run, instance):
        pass


def in_process_executor() -> dg.Executor:
    """Make an executor for ours to wrap. Only the definitions of Dagster's are public."""
    return InProcessExecutor(RetryMode.ENABLED)


def process_executor(workers: int, preload: Sequence[str]) -> dg.Executor:
    """Make the executor of `--workers`, for ours to wrap."""
    return MultiprocessExecutor(
        RetryMode.ENABLED, workers, start_method="forkserver", explicit_forkserver_preload=preload
    )


def celery_executor(broker: str) -> dg.Executor:
    """Make Celery's executor, for ours to wrap."""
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
    """Name an op as its events do. The public name lacks that of the op's graph."""
    return str(context.op_handle)


def tell(
    instance: dg.DagsterInstance,
    run: dg.DagsterRun,
    message: str,
    facts: Mapping[str, Any] | None = None,
    op: str | None = None,
) -> None:
    """Add a line to the run's log, with facts that `facts_of` reads back.

    An op's own log takes no facts, and there is none outside an op.
    """
    data = EngineEventData({_FACTS: dg.MetadataValue.json(dict(facts))} if facts else None)
    instance.report_engine_event(message, run, data, step_key=op)


def facts_of(event: dg.DagsterEvent) -> dict[str, Any]:
    """Read back what `tell` has stored. An event's data is not public."""
    stored: Any = event.engine_event_data.metadata.get(_FACTS) if event.is_engine_event else None
    return stored.data if stored else {}


def failure_of(event: dg.DagsterEvent) -> str:
    """Word an op's failure, from the error that its event holds."""
    error = event.step_failure_data.error
    if error and error.cls_name == "ChildProcessCrashException":
        return value_free("its process died, perhaps for lack of memory.")
    return (error.cause or error).message.strip() if error else "it failed."


def failure_of_run(event: dg.DagsterEvent) -> str:
    """Word a run's failure, from the error that its event holds."""
    data = event.job_failure_data
    if data and (first := data.first_step_failure_event):
        return reworded(failure_of(first), lambda cause: f"{first.step_key} failed: {cause}")
    if data and (error := data.error):
        # It arose outside every op, and only ops see rows.
        return value_free(" ".join((error.cause or error).message.split()))
    return value_free(event.message or "Dagster marked it as failed.")


def was_failed_from_outside(instance: dg.DagsterInstance, run_id: str) -> bool:
    """Tell whether a run was failed by another process, as one that is gone or could not start is.

    Only then has the failure no data, without a request to stop before it.
    """
    entries, _ = events_after(instance, run_id, None, [Kind.RUN_CANCELING, Kind.RUN_FAILURE])
    first = entries[0].get_dagster_event() if entries else None
    return bool(first and first.event_type == Kind.RUN_FAILURE and not first.event_specific_data)


def run_ids(instance: dg.DagsterInstance, wanted: dg.RunsFilter) -> Sequence[str]:
    """List the ids of runs. The public call would parse every run."""
    return instance.get_run_ids(wanted)


def start_timeout(instance: dg.DagsterInstance) -> int:
    """Return the seconds in which dagster.yaml expects a run to start."""
    return instance.run_monitoring_start_timeout_seconds


def events_after(
    instance: dg.DagsterInstance, run_id: str, cursor: str | None, kinds: Iterable[Any] | None
) -> tuple[list[dg.EventLogEntry], str]:
    """Read a run's events, with the cursor to go on from. No public call lists them."""
    found = instance.get_records_for_run(run_id, cursor, set(kinds) if kinds else None)
    return [record.event_log_entry for record in found.records], found.cursor


def add_tags(instance: dg.DagsterInstance, run_id: str, tags: Mapping[str, str]) -> None:
    """Tag a run that exists. One from the asset graph begins without the project's tag."""
    instance.add_run_tags(run_id, tags)


def mark_cancelling(instance: dg.DagsterInstance, run_id: str, why: str = SIGNALLED) -> None:
    """Ask a run to stop. The public way needs a webserver."""
    run = instance.get_run_by_id(run_id)
    if run and not run.is_finished and run.status != dg.DagsterRunStatus.CANCELING:
        instance.report_run_canceling(run, why)


def mark_cancelled(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    """End a cancelled run that has no process to do it."""
    instance.report_run_canceled(run)


def mark_failed(instance: dg.DagsterInstance, run: dg.DagsterRun, message: str) -> None:
    """End a dead run. Dagster's own monitoring does not see those of the command line."""
    instance.report_run_failed(run, message)


def ticks_after(cron: str, zone: str, start: dt.datetime) -> Iterator[dt.datetime]:
    """Yield the moments at which Dagster's scheduler fires, by its own reading of cron."""
    ticks = cron_string_iterator(start.timestamp(), cron, zone)
    return (tick for tick in ticks if tick.timestamp() > start.timestamp())


class Schedule(NamedTuple):
    """What Dagster stores of a schedule."""

    is_on: bool
    is_switched: bool
    """Whether a person has switched it on or off."""
    since: dt.datetime | None
    """When it was switched on, or else first seen by the daemon."""


def schedules(instance: dg.DagsterInstance, sensor: str) -> dict[str, Schedule]:
    """Describe the schedules that stand beside this sensor. Only GraphQL tells it in public."""
    found = {}
    for name, state in _states_beside(instance, sensor).items():
        start = getattr(state.instigator_data, "start_timestamp", None)
        since = dt.datetime.fromtimestamp(start, dt.UTC) if start else None
        found[name] = Schedule(state.is_running, state.status.name != "DECLARED_IN_CODE", since)
    return found


def is_real_tick(
    instance: dg.DagsterInstance, sensor: str, schedule: str, moment: dt.datetime
) -> bool:
    """Tell a tick of the daemon, which stores it first, from a preview. The contexts are alike."""
    if not (state := _states_beside(instance, sensor).get(schedule)):
        return False
    latest = instance.get_ticks(state.instigator_origin_id, state.selector_id, limit=1)
    unanswered = (tick for tick in latest if tick.status.name in ("STARTED", "FAILURE"))
    return any(abs(tick.timestamp - moment.timestamp()) < 1 for tick in unanswered)


def _states_beside(instance: dg.DagsterInstance, sensor: str) -> dict[str, Any]:
    """Find the states in the sensor's code location, since another may have the same names."""
    states = instance.all_instigator_state()
    homes = {each.repository_selector_id for each in states if each.instigator_name == sensor}
    return {s.instigator_name: s for s in states if not homes or s.repository_selector_id in homes}


def code_server_answers(socket: str) -> bool:
    """Tell whether `dagster code-server` has loaded the code. Its client is not public."""
    from dagster._grpc.client import DagsterGrpcClient

    try:
        return bool(DagsterGrpcClient(socket=socket).get_server_id())
    except DagsterUserCodeUnreachableError:
        return False


def reload_code_server(instance: dg.DagsterInstance, socket: str) -> None:
    """Do what the UI's Reload does. The public way needs a webserver."""
    from dagster._grpc.client import DagsterGrpcClient

    DagsterGrpcClient(socket=socket).reload_code(instance.code_server_reload_timeout)


def report(instance: dg.DagsterInstance, run: dg.DagsterRun | None, event: AssetEvent) -> None:
    """Store an asset's event from outside any op, as part of this run if there is one.

    The public call knows no run, and so could not answer a check that the run has planned.
    """
    data: Any
    if isinstance(event, dg.AssetCheckEvaluation):
        kind, data = Kind.ASSET_CHECK_EVALUATION, _of_latest_materialization(instance, event)
        event = data
    elif isinstance(event, dg.AssetObservation):
        kind, data = Kind.ASSET_OBSERVATION, AssetObservationData(event)
    else:
        kind, data = Kind.ASSET_MATERIALIZATION, StepMaterializationData(event)
    if run:
        said = (event.description or "").partition("\n")[0]
        stored = dg.DagsterEvent(kind.value, run.job_name, event_specific_data=data, message=said)
        instance.report_dagster_event(stored, run.run_id)
    else:
        instance.report_runless_asset_event(event)


def _of_latest_materialization(
    instance: dg.DagsterInstance, result: dg.AssetCheckEvaluation
) -> dg.AssetCheckEvaluation:
    """Name what a result is about. Dagster would guess that from times in whole seconds."""
    target = None
    for record in instance.get_asset_records([result.asset_key]):
        if latest := record.asset_entry.last_materialization_record:
            target = AssetCheckEvaluationTargetMaterializationData(
                storage_id=latest.storage_id, run_id=latest.run_id, timestamp=latest.timestamp
            )
    return replace(result, target_materialization_data=target)


def latest_result(
    instance: dg.DagsterInstance, check: dg.AssetCheckKey, *, past_plans: bool = False
) -> dg.AssetCheckEvaluation | None:
    """Read a check's latest result, which only GraphQL does in public.

    There is none if a run has planned the check since, unless it is to look `past_plans`.
    """
    done = COMPLETED_ASSET_CHECK_EXECUTION_RECORD_STATUSES
    history = instance.event_log_storage.get_asset_check_execution_history
    found = history(check, 1, status=done if past_plans else None)
    return found[0].evaluation if found and found[0].status in done else None


class Planned(NamedTuple):
    """What a run set out to do with assets."""

    assets: list[tuple[dg.AssetKey, str | None]]
    """Each with its partition."""
    checks: dict[dg.AssetCheckKey, dg.AssetCheckEvaluation | None]
    """Each with its result, if it gave one."""


def planned_by(instance: dg.DagsterInstance, run_id: str) -> Planned:
    """Read what a run has planned. The data of those events is not public."""
    kinds = [Kind.ASSET_MATERIALIZATION_PLANNED, Kind.ASSET_CHECK_EVALUATION_PLANNED]
    found = Planned([], {})
    for entry in events_after(instance, run_id, None, [*kinds, Kind.ASSET_CHECK_EVALUATION])[0]:
        data: Any = entry.get_dagster_event().event_specific_data
        if entry.dagster_event_type == Kind.ASSET_MATERIALIZATION_PLANNED:
            found.assets.append((data.asset_key, data.partition))
        else:
            result = data if isinstance(data, dg.AssetCheckEvaluation) else None
            found.checks[dg.AssetCheckKey(data.asset_key, data.check_name)] = result
    return found


def plan_partition(
    instance: dg.DagsterInstance, run: dg.DagsterRun, asset: dg.AssetKey, partition: str
) -> None:
    """Record that a run was for a partition, which then shows as failed if the run did.

    A job with two kinds of periods cannot declare its partitions.
    """
    _plan(instance, run.job_name, run.run_id, asset, partition)


def end_plan(
    instance: dg.DagsterInstance, run_id: str, asset: dg.AssetKey, partition: str | None = None
) -> None:
    """Record that no run plans an asset now, if this one was the last that did.

    Dagster shows all that a failed run had planned as failed. The one public event that ends
    this is a materialization, which would make old rows count as fresh.
    """
    latest = instance.get_latest_planned_materialization_info(asset, partition)
    if latest and latest.run_id == run_id:
        _plan(instance, RUNLESS_JOB_NAME, RUNLESS_RUN_ID, asset, partition)


def _plan(
    instance: dg.DagsterInstance, job: str, run_id: str, asset: dg.AssetKey, partition: str | None
) -> None:
    data = AssetMaterializationPlannedData(asset, partition)
    event = dg.DagsterEvent(Kind.ASSET_MATERIALIZATION_PLANNED.value, job, event_specific_data=data)
    instance.report_dagster_event(event, run_id, logging.DEBUG)


def event_folder(instance: dg.DagsterInstance) -> str | None:
    """Return the folder of the instance's event log, if that is kept in SQLite, to close it."""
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
    """Return the instance's event log, whose check results `delete_run` would leave."""
    return cast(SqlEventLogStorage, instance.event_log_storage)


def delete_files(instance: dg.DagsterInstance, run_id: str) -> None:
    """Delete what a run printed and, on SQLite, its file. `delete_run` leaves both."""
    instance.compute_log_manager.delete_logs(prefix=[run_id])
    if folder := event_folder(instance):
        for ending in ("", "-wal", "-shm"):
            Path(folder, f"{run_id}.db{ending}").unlink(missing_ok=True)


def without_traceback(log: logging.Logger) -> None:
    """Drop the traceback from the op's coming failure, whose message says all. No option does."""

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
    kinds = [Kind.STEP_SUCCESS]
    successes = events_after(instance, run.run_id, None, kinds)[0] if run else []
    return any(entry.step_key == op for entry in successes)


def has_status(
    instance: dg.DagsterInstance, run_id: str, statuses: Iterable[dg.DagsterRunStatus]
) -> bool:
    """Test a run's status without parsing its record, which lists all of its ops."""
    with sql_runs(instance).connect() as connection:
        stored = connection.scalar(_READ_STATUS, {"run_id": run_id})
    return any(status.value == stored for status in statuses)
