"""Keeps the snapshots of a run's copies in the run's own process, and lends them to its workers.

A worker asks through a value in the run history, which is all that the two have in common.
"""

import json
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import dagster as dg

from etl_assets.engines.snapshots import (
    Marking,
    SnapshotHolder,
    Snapshots,
    SnapshotSession,
    can_share,
    copies_among,
    own_moment,
)
from etl_assets.engines.transactions import OpenTransactions
from etl_assets.errors import EtlError, ignoring
from etl_assets.orchestration import internals, names
from etl_assets.orchestration.internals.tables import state_of
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.secrets import redact
from etl_assets.service.state import State
from etl_assets.stopping import Stop

_POLL = 0.1
_PATIENCE = 120.0
_holders: dict[tuple[str, str], SnapshotHolder] = {}


def snapshots_of(instance: dg.DagsterInstance, project: ProjectSpec, run_id: str) -> Snapshots:
    """Return the run's snapshots: those kept in this process, or else borrowed ones."""
    return _holders.get((project.scoped_name, run_id)) or _BorrowedSnapshots(
        state_of(instance, project), run_id
    )


class RunSnapshots:
    """The snapshots that the executor keeps. `ops` are the keys of the run's ops."""

    def __init__(
        self, instance: dg.DagsterInstance, project: ProjectSpec, run_id: str, ops: Iterable[str]
    ) -> None:
        self._instance, self._project, self._run_id = instance, project, run_id
        self._state = state_of(instance, project)
        self._tables: dict[str, str] = {}
        executed = set(ops)
        # A job may have its own variant of each graph, whose name then has a suffix.
        variants = ("", *(f"__{names.job_name(project, job)}" for job in project.jobs))
        for variant, partitioned in (("", True), *((each, False) for each in variants)):
            for name in project.origin.copied:
                truncate, load, *check, swap, _ = names.op_keys(project, name, variant, partitioned)
                # The last two load what a run has left out.
                if executed.intersection([load, *check, swap]):
                    self._tables |= {truncate: name, load: name}
        self._copies = copies_among(project, list(dict.fromkeys(self._tables.values())))
        self._pending = {copy: set(tables) for copy, tables in self._copies.items()}
        self._holder = SnapshotHolder(self._copies)

    def unshared(self) -> list[str]:
        """List the copies whose snapshot only one process can read."""
        project = self._project
        return [
            name
            for name, tables in self._copies.items()
            if len(tables) > 1
            and (copy := project.copies[name]).snapshot
            and project.dialect_of(copy.from_).sql.snapshot
            and not can_share(project, copy.from_)
        ]

    def tell_of_no_workers(self, run: dg.DagsterRun, copies: Sequence[str]) -> None:
        message = (
            "the run uses no workers, since only one session can read the snapshot of "
            f"{', '.join(copies)}. To have them, say snapshot: false."
        )
        warned = {self._copies[copies[0]][0]: {"warnings": [message]}}
        facts = {"project": self._project.scoped_name, "steps": warned}
        internals.tell(self._instance, run, f"Warning: {message}", facts)

    def see(self, event: dg.DagsterEvent) -> None:
        """Release a copy's snapshot after its last load, since it holds back vacuum."""
        op = event.step_key or ""
        is_loaded = event.is_step_success and op.rpartition(".")[2].startswith("load")
        if (name := self._tables.get(op)) and (is_loaded or event.is_step_failure):
            copy = self._project.origin.copied[name]
            self._pending[copy].discard(name)
            if not self._pending[copy]:
                self._holder.release(copy)

    @contextmanager
    def kept(self, *, for_workers: bool) -> Iterator[None]:
        key, over = (self._project.scoped_name, self._run_id), threading.Event()
        lender = threading.Thread(target=self._lend, args=(over,), daemon=True)
        if for_workers and self._copies:
            self._state.put(_name(self._run_id, "tables"), self._copies)
            lender.start()
        _holders[key] = self._holder
        try:
            yield
        finally:
            del _holders[key]
            over.set()
            if lender.is_alive():
                lender.join()
            self._holder.release()

    def _lend(self, over: threading.Event) -> None:
        copies = {_name(self._run_id, "asked", copy): copy for copy in self._copies}
        answered: dict[str, str] = {}
        while not over.wait(_POLL):
            with ignoring(Exception, during="lending a snapshot"):  # Run history may be down.
                for key, question in self._state.texts(copies).items():
                    if answered.get(key) != question:
                        asked = json.loads(question)
                        answer = {"to": asked["id"], **self._answer(copies[key], asked["marks"])}
                        self._state.put(_name(self._run_id, "lent", copies[key]), answer)
                        answered[key] = question

    def _answer(self, copy: str, marks: dict[str, Any]) -> dict[str, object]:
        try:
            moment = self._holder.held(self._project, copy, self._run_id, lambda: marks)
        except EtlError as error:
            return {"error": redact(str(error)), "transient": error.transient}
        return {key: value for key, value in vars(moment).items() if key != "engine"}


class _BorrowedSnapshots(Snapshots):
    """The snapshots that a worker borrows. Under an executor that is not ours, nobody lends."""

    def __init__(self, state: State, run_id: str) -> None:
        self._state, self._run_id = state, run_id

    @cached_property
    def _copies(self) -> dict[str, list[str]]:
        return dict(self._state.get(_name(self._run_id, "tables")))

    def tables(self, project: ProjectSpec, copy: str) -> Sequence[str]:
        return self._copies.get(copy) or super().tables(project, copy)

    @contextmanager
    def moment(
        self, project: ProjectSpec, copy: str, run_id: str, stop: Stop, mark: Marking = dict
    ) -> Iterator[SnapshotSession]:
        if copy not in self._copies:
            with super().moment(project, copy, run_id, stop, mark) as own:
                yield own
            return
        connection = project.copies[copy].from_
        if project.dialect_of(connection).is_file:  # A lender might keep us from opening it.
            with own_moment(project, connection, run_id, stop, mark=mark) as own:
                yield own
            return
        lent = self._ask(copy, stop, mark())
        with own_moment(project, connection, run_id, stop, lent["id"]) as own:
            found = lent["open"] and OpenTransactions(*lent["open"])
            yield SnapshotSession(
                own.engine, lent["id"], lent["caveat"], lent["taken_at"], found, lent["marks"]
            )

    def _ask(self, copy: str, stop: Stop, marks: dict[str, Any]) -> dict[str, Any]:
        """Ask for the copy's snapshot. Any later answer will do, even one to another worker."""
        lent = _name(self._run_id, "lent", copy)
        earlier = self._state.get(lent)
        deadline = time.monotonic() + _PATIENCE
        question = json.dumps({"id": uuid.uuid4().hex, "marks": marks})
        self._state.put_text(_name(self._run_id, "asked", copy), question)
        while (answer := self._state.get(lent)) == earlier:
            if time.monotonic() > deadline:
                message = f"the run's own process, which keeps the snapshot of {copy}, is silent."
                raise EtlError(message, transient=True)
            stop.sleep(_POLL)
        if "error" in answer:
            raise EtlError(answer["error"], transient=answer["transient"])
        return dict(answer)


def _name(run_id: str, *parts: str) -> str:
    return "/".join((run_id, "snapshots", *parts))
