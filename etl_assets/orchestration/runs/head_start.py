"""Begins a run's first load while Dagster is being imported, so that the server does not wait.

The load only fills its staging table. The table's op takes it over and checks it, so the gate is
as ever. If no op does, it is dropped.
"""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from etl_assets.errors import EtlError
from etl_assets.ledger.state import State
from etl_assets.orchestration.runs.run_requests import LaunchRequest
from etl_assets.pipeline import erasure_notes
from etl_assets.pipeline.prepare import truncate
from etl_assets.pipeline.stage import abandon, load
from etl_assets.pipeline.target import targets
from etl_assets.project.masking import masks_of
from etl_assets.project.model.sources import FileSource
from etl_assets.project.model.steps import Table
from etl_assets.project.order.plan import Plan
from etl_assets.run import Run, SharedList
from etl_assets.sources import files

SMALLEST = 8 << 20
"""Bytes of files. Fewer are loaded in less time than a head start saves."""
_PATIENCE = 3.0
"""Seconds for which a load may keep the run from beginning, or from ending."""


class HeadStart:
    """A table's `truncate` and `load`, on a thread that begins before their run exists."""

    def __init__(self, whole: Plan, order: LaunchRequest, table: Table) -> None:
        self.table, self.run_id = table, str(uuid.uuid4())
        self._began = time.monotonic()
        self.is_taken = False
        self._op_run: Run | None = None
        self._reports: list[tuple[str, Any]] = []
        self._reporting, self._answered = threading.Lock(), threading.Event()
        self._is_streaming = False
        self._error: BaseException | None = None
        hooks: dict[str, Any] = {
            hook: partial(self._report, hook) for hook in ("log", "warn", "progress", "forget")
        }
        self._run = Run(
            whole.project,
            self.run_id,
            order.date,
            trial=order.trial,
            accept=tuple(order.accept),
            known_plan=whole,
            **order.step_options() | hooks,
        )
        self._thread = threading.Thread(target=self._work, name="etl-assets load", daemon=True)

    @property
    def seconds(self) -> float:
        """How long ago the load began."""
        return time.monotonic() - self._began

    def begin(self) -> bool:
        """Start the load, and tell whether its rows have soon begun to flow.

        By then it has imported what it needs. Two threads must not import one package at once.
        """
        self._thread.start()
        self._answered.wait(_PATIENCE)
        return self._is_streaming

    def has_missed(self, notes: SharedList) -> bool:
        """Tell whether the run history has erasures that may concern it. It began without them."""
        noted = erasure_notes.read(replace(self._run, erasure_notes=notes))
        return any(each.may_concern(self._run.project, self.table) for each in noted)

    def take_over(self, op_run: Run) -> None:
        """Wait for the load as the op's own: it reports there, stops with it, and fails it."""
        with op_run.stop.interrupting(self._run.stop.fire):
            self.is_taken = True
            with self._reporting:
                self._op_run = op_run
            try:
                self._pass_on()
            finally:
                self._thread.join()
        if self._error:
            raise self._error

    def end(self) -> None:
        """Stop and drop the load, unless an op has it. What stays, the next run drops."""
        if self.is_taken:
            return
        deadline = time.monotonic() + _PATIENCE
        while self._thread.is_alive() and time.monotonic() < deadline:
            self._run.stop.fire()
            self._thread.join(0.1)
        if not (self._thread.is_alive() or self._error):  # A load that fails drops itself.
            abandon(self._run.unstopped(), self.table)

    def _work(self) -> None:
        try:
            if not self._would_void_a_held_load():
                truncate(self._run, self.table)
                load(self._run, self.table)
        except BaseException as error:
            self._error = error
        finally:
            self._answered.set()

    def _would_void_a_held_load(self) -> bool:
        """Tell whether a load waits for review. Only a run that is on record may replace it."""
        with targets(self._run, [self.table]) as (target,):
            return any(e.state is State.HELD for e in target.ledger.loads.with_staging(target.name))

    def _report(self, hook: str, value: Any) -> None:
        """Keep what the load tells its run, until there is an op to hear it."""
        if hook == "progress":
            self._is_streaming = True
            self._answered.set()
        self._reports.append((hook, value))
        self._pass_on()

    def _pass_on(self) -> None:
        with self._reporting:
            while self._op_run and self._reports:
                hook, value = self._reports.pop(0)
                getattr(self._op_run, hook)(value)


@contextmanager
def given(whole: Plan, order: LaunchRequest) -> Iterator[HeadStart | None]:
    """Give the run's first table a head start, if it suits one and its rows flow at once.

    Otherwise its ops begin anew, under another run id, and meet any error themselves.
    """
    if not (table := _suited(whole, order)):
        yield None
        return
    whole.project.protect_secrets()
    start = HeadStart(whole, order, table)
    try:
        if start.begin():
            yield start
            return
    finally:
        start.end()
    yield None


def _suited(whole: Plan, order: LaunchRequest) -> Table | None:
    """Return the first step, if it takes large local files to a server and needs no op for that."""
    project = whole.project
    table = project.tables.get(order.steps[0]) if order.steps else None
    job = project.jobs[order.job] if order.job else None
    if not table or (job and (job.after or job.verify)) or not order.stays_in_process(project):
        return None
    if table.timeout or table.runs_others_code or len(project.partners(table.name)) > 1:
        return None
    if masks_of(project, table):  # Its truncate may mask published rows, which a run must record.
        return None
    source = table.source
    if not (isinstance(source, FileSource) and source.is_read_at_once) or table.skip_unchanged:
        return None
    if project.dialect_of(project.connection_of(table)).is_file:
        return None
    with suppress(EtlError), files.place_of(project, source, order.date) as place:
        if sum(file.size for file in place.listed()) >= SMALLEST:
            return table
    return None
