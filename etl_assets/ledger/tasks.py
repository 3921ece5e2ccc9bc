"""Each start of a task, and how it ended."""

import datetime as dt
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from etl_assets.ledger.provenance import Provenance, first_record, text_of
from etl_assets.ledger.queries import LedgerPart, now
from etl_assets.project.periods import day_of

TaskState = Literal["started", "done", "failed"]


@dataclass(frozen=True)
class Attempt:
    """One start of a task."""

    id: int
    task_name: str
    run_id: str
    run_date: dt.date
    state: TaskState
    """An attempt that is still `started` when nobody holds the task's lock has crashed."""
    started_at: dt.datetime
    rows_affected: int | None
    record: str | None

    @property
    def provenance(self) -> Provenance | None:
        return first_record([self] if self.record else [])


class Tasks(LedgerPart):
    """The attempts of each task."""

    def start(
        self, name: str, run_id: str, run_date: dt.date, record: Provenance | None = None
    ) -> int:
        insert = self.tables.tasks.insert().values(
            task_name=name,
            run_id=run_id,
            run_date=day_of(run_date),
            state="started",
            started_at=now(),
            record=record and text_of(record),
        )
        with self.session.transaction():
            return self.session.execute(insert).inserted_id

    def finish(
        self,
        id: int,
        state: TaskState,
        rows_affected: int | None = None,
        record: Provenance | None = None,
    ) -> None:
        """Record how an attempt ended. The first ending counts, as a commit's reply may be lost."""
        ending: dict[str, Any] = {"state": state, "rows_affected": rows_affected}
        ending |= {"record": text_of(record)} if record else {}
        self.change(self.tables.tasks, ending, id=id, state="started")

    def standing(self, name: str) -> Provenance | None:
        """Read what the task's output may be made from. An attempt that failed counts too."""
        tasks = self.tables.tasks
        counts = sa.or_(tasks.c.state == "done", tasks.c.record.is_not(None))
        query = sa.select(tasks.c.record).where(tasks.c.task_name == name, counts)
        rows = self.session.rows(query.order_by(tasks.c.id.desc()).limit(1))
        return first_record([row for row in rows if row.record])

    def done(self, name: str, limit: int | None = None) -> list[Attempt]:
        """List the attempts that are done, newest first."""
        rows = self.newest(self.tables.tasks, ("id",), limit, task_name=name, state="done")
        return list(map(_attempt_of, rows))

    def recent(self, name: str, limit: int, run_id: str | None = None) -> list[Attempt]:
        """List the task's latest attempts, newest first."""
        tasks = self.tables.tasks
        query = tasks.select().where(tasks.c.task_name == name)
        query = query.where(tasks.c.run_id == run_id) if run_id else query
        rows = self.session.rows(query.order_by(tasks.c.id.desc()).limit(limit))
        return list(map(_attempt_of, rows))


def _attempt_of(row: Any) -> Attempt:
    return Attempt(**row._asdict() | {"started_at": row.started_at.replace(tzinfo=dt.UTC)})
