"""Loads: each attempt to stage a table, from its token to its end."""

import datetime as dt
import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from etl_assets.engines.replies import Reply
from etl_assets.errors import EtlError
from etl_assets.ledger.queries import LedgerPart, dates_of, first, now, overlap
from etl_assets.ledger.state import READ_TO_THE_END, TRANSITIONS, State
from etl_assets.project.periods import Hour, day_of
from etl_assets.project.types import Name


@dataclass(frozen=True)
class Load:
    """One attempt to stage a table. Its id is its token: a later load has a greater one."""

    id: int
    table_name: str
    period: dt.date | None
    run_id: str
    run_date: dt.date
    fingerprint: str
    trial: bool
    state: State
    staging: Name | None
    streamed: bool
    dated: bool
    started_at: dt.datetime
    extracted: int
    written: int
    rejected: int
    accepted: list[str]

    @property
    def is_unchanged(self) -> bool:
        """Whether it found nothing new, and so has staged nothing."""
        return self.state in (State.LOADED, State.READY, State.HELD) and not self.staging

    @property
    def suppressed(self) -> int:
        """How many of its source's rows it has left out, since they were erased."""
        return max(0, self.extracted - self.written - self.rejected)

    @property
    def lock(self) -> str:
        """The name of the lock that its loader holds. If that is free while LOADING, it is dead."""
        return f"load {self.id} {self.table_name}"


class Loads(LedgerPart):
    """Opens loads, finds them, and moves them from state to state."""

    def open(
        self,
        target: Name,
        *,
        period: dt.date | None,
        run_id: str,
        run_date: dt.date,
        fingerprint: str,
        every: str | None = None,
        trial: bool = False,
        along: Callable[[int], None] = lambda _: None,
    ) -> Load:
        """Add a load. `along` is called with its id, to write more in the same transaction."""
        row = {
            "table_name": str(target),
            "period": period and day_of(period),
            "run_id": run_id,
            "run_date": day_of(run_date),
            "fingerprint": fingerprint,
            "trial": trial,
            "state": State.OPEN.value,
            "started_at": now(),
        }
        with self.session.batch(), self.session.transaction():
            id = self.session.execute(self.tables.loads.insert(), row).inserted_id
            hour = str(run_date) if isinstance(run_date, Hour) else None
            if period or hour:
                every = "hour" if isinstance(period, Hour) else every
                more = {"load_id": id, "every": every, "run_hour": hour}
                self.session.execute(self.tables.periods.insert(), more)
            along(id)
            rows = self._rows(id=id)
        return _load(rows[0])

    def get(self, id: int) -> Load:
        return self.ask(id=id).value[0]

    def latest(self, target: Name, **equal: Any) -> Load | None:
        """Find the table's newest load among those with these values."""
        return self.ask_latest(target, **equal).value

    def ask_latest(self, target: Name, **equal: Any) -> Reply[Load | None]:
        return self.ask(table_name=str(target), limit=1, **equal).then(first)

    def last_read(self, target: Name) -> Load | None:
        """Find the newest load that got as far as reading rows."""
        return self.latest(target, having="rejected")

    def with_staging(self, target: Name) -> list[Load]:
        return self.ask_with_staging(target).value

    def ask_with_staging(self, target: Name) -> Reply[list[Load]]:
        return self.ask(table_name=str(target), having="staging_table")

    def held(self) -> list[Load]:
        return self.ask(state=State.HELD.value).value

    def superseding(self, load: Load) -> Load | None:
        """Find a later load of the same table and period that has been read to its end."""
        return self.later(load, READ_TO_THE_END)

    def later(self, load: Load, states: Collection[State]) -> Load | None:
        """Find the newest later load of the same table and period in one of these states."""
        table = self.dated(self.tables.loads)
        later = [table.c.table_name == load.table_name, table.c.id > load.id]
        later += [table.c.trial == sa.false(), table.c.state.in_([each.value for each in states])]
        later += [table.c.period == day_of(load.period)] if load.period else []
        found = map(
            _load, self.session.rows(table.select().where(*later).order_by(table.c.id.desc()))
        )
        return next((each for each in found if overlap(each.period, load.period)), None)

    def of_period(self, target: Name, period: dt.date) -> list[Load]:
        """List a period's loads, newest first and without trials."""
        found = self.ask(table_name=str(target), period=day_of(period), trial=False).value
        return [load for load in found if overlap(load.period, period)]

    def staged_by(self, run_id: str) -> list[Load]:
        return self.ask(run_id=run_id, having="staging_table").value

    def advance(self, load: Load, state: State, **values: Any) -> Load:
        """Move a load on from the state that it was read in. This fences off a stale writer."""
        if state not in TRANSITIONS[load.state]:
            raise ValueError(f"a load that is {load.state} cannot become {state}")
        if staging := values.pop("staging", None):
            values |= {"staging_schema": staging.schema, "staging_table": staging.table}
        if "accepted" in values:
            values["accepted"] = json.dumps(values["accepted"])
        values |= {"period": day_of(values["period"])} if values.get("period") else {}
        values["state"] = state.value
        with self.session.batch(), self.session.transaction():
            changed = self.change(self.tables.loads, values, id=load.id, state=load.state.value)
            rows = self._rows(id=load.id)
        if changed.count != 1:
            raise EtlError.value_free("another run has overtaken this load, or found it dead.")
        return _load(rows[0])

    def count(self, load: Load, extracted: int, written: int, rejected: int) -> None:
        counts = {"extracted": extracted, "written": written, "rejected": rejected}
        self.change(self.tables.loads, counts, id=load.id, state=load.state.value)

    def forget_staging(self, load: Load) -> None:
        self.change(self.tables.loads, {"staging_table": None}, id=load.id)

    def ask(self, **terms: Any) -> Reply[list[Load]]:
        """Ask for the loads that `ask_newest` finds by these terms, newest first."""
        reply = self.ask_newest(self.dated(self.tables.loads), ("id",), **terms)
        return reply.then(lambda rows: list(map(_load, rows)))

    def _rows(self, **terms: Any) -> Sequence[Any]:
        return self.newest(self.dated(self.tables.loads), ("id",), **terms)


def _load(row: sa.Row[Any]) -> Load:
    return Load(
        id=row.id,
        table_name=row.table_name,
        **dates_of(row._asdict()),
        run_id=row.run_id,
        fingerprint=row.fingerprint,
        trial=row.trial,
        state=State(row.state),
        staging=Name(row.staging_schema, row.staging_table) if row.staging_table else None,
        streamed=bool(row.streamed),
        dated=bool(row.dated),
        started_at=row.started_at.replace(tzinfo=dt.UTC),
        extracted=row.extracted or 0,
        written=row.written or 0,
        rejected=row.rejected or 0,
        accepted=json.loads(row.accepted or "[]"),
    )
