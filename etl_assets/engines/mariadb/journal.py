"""Keeps the ledger true although DDL commits.

Before a publication runs DDL, it notes here what a crash would leave undone. It holds a lock for
as long as it lives, so whoever finds its notes and gets that lock can finish them.
"""

import datetime as dt
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from etl_assets.engines.mariadb.session import NO_SUCH_TABLE
from etl_assets.engines.names import ledger_name
from etl_assets.engines.plan import PublishRequest
from etl_assets.engines.publisher import Plans, Replay, Swap
from etl_assets.engines.session import rolled_back
from etl_assets.engines.staging import Staging
from etl_assets.errors import DatabaseError, EtlError, ignoring
from etl_assets.project.types import Name

_ENDING = dt.timedelta(seconds=10)


@dataclass(frozen=True)
class Entry:
    """One publication's notes. Each is a kind, a table and a detail."""

    staging: Staging
    replay: Replay
    id: str

    @classmethod
    @contextmanager
    def opened(cls, staging: Staging, replay: Replay) -> Iterator[Self]:
        session = staging.session
        if not staging.catalog.is_taken(name := ledger_name(staging.session, "pending")):
            session.ensure_schema(name.schema)
            session.execute(
                f"create table if not exists {session.table(name)} ("
                "number bigint auto_increment primary key, entry char(32) not null, "
                "kind varchar(16) not null, target varchar(255) not null, detail longtext not null"
                ") engine InnoDB default charset utf8mb4 collate utf8mb4_bin"
            )
        entry = cls(staging, replay, uuid.uuid4().hex)
        with session.lock(entry.lock):
            try:
                yield entry
            except Exception:
                with ignoring(EtlError, during="finishing a failed swap"):
                    entry.finish()
                raise
            try:
                entry.finish(dt.datetime.now(dt.UTC).replace(tzinfo=None))
            except DatabaseError as error:  # With its code, it might pass for a refusal.
                raise DatabaseError(error.args[0], kind=error.kind, transient=True) from None

    @property
    def lock(self) -> str:
        return f"pending {self.id}"

    @property
    def _table(self) -> str:
        return self.staging.session.table(ledger_name(self.staging.session, "pending"))

    def record_once_renamed(self, swap: Swap, plans: Plans) -> None:
        """Note what the swap would record, for the ledger once the tables have moved."""
        with rolled_back(self.staging.session):
            rows = swap.record(plans)
        with self.staging.session.transaction():
            for plan, row in zip(plans, rows, strict=True):
                self.note("record", plan.request, row=row)

    def forget(self) -> None:
        self.staging.session.execute(
            f"delete from {self._table} where entry = :id", {"id": self.id}
        )

    def note(self, kind: str, request: PublishRequest, **detail: Any) -> None:
        """Note what is owed: to `drop` the previous copy, to `rename`, or to `record`."""
        names = {"staged": request.staged, "target": request.target, "previous": request.previous}
        detail |= {role: [name.schema, name.table] for role, name in names.items()}
        self.staging.session.execute(
            f"insert into {self._table} (entry, kind, target, detail) "
            "values (:id, :kind, :target, :detail)",
            {
                "id": self.id,
                "kind": kind,
                "target": str(request.target),
                "detail": json.dumps(detail, default=str),
            },
        )

    def finish(self, at: dt.datetime | None = None) -> None:
        """Carry out the notes, which may be repeated. `at` is when the tables moved, if known."""
        session, staging = self.staging.session, self.staging
        notes: dict[str, list[dict[str, Any]]] = {"record": [], "drop": [], "rename": []}
        sql = f"select kind, detail from {self._table} where entry = :id order by number"
        for kind, detail in (found := session.rows(sql, id=self.id)):
            notes[kind].append(json.loads(detail))
        if not found:
            return
        for note in notes["drop"]:
            staging.drop(Name(*note["previous"]))
        owed = [note for note in notes["rename"] if staging.catalog.is_taken(Name(*note["staged"]))]
        if owed:
            pairs = ((session.table(Name(*n[role])) for role in ("staged", "target")) for n in owed)
            session.execute(f"rename table {', '.join(map(' to '.join, pairs))}")
        with session.transaction():
            if all(map(self._has_moved, notes["record"])):
                for row in filter(None, (note["row"] for note in notes["record"])):
                    noted = dt.datetime.fromisoformat(row["published_at"])
                    self.replay(row | {"published_at": max(noted, at or noted)})
            self.forget()

    def _has_moved(self, note: dict[str, Any]) -> bool:
        """Whether the staged table has gone and its successor is there, as only a swap does."""
        kept = note["row"] and note["row"]["previous_table"]
        left = Name(*note["previous" if kept else "target"])
        is_taken = self.staging.catalog.is_taken
        return not is_taken(Name(*note["staged"])) and is_taken(left)


def recover(staging: Staging, target: Name | None, replay: Replay) -> None:
    """Finish what dead publications left. One of `target` is dead, but may still be ending."""
    session = staging.session
    notes = session.table(ledger_name(session, "pending"))
    try:
        rows = session.rows(f"select entry, target from {notes}")
    except DatabaseError as error:
        if error.code != NO_SUCH_TABLE:
            raise
        return
    for id in dict.fromkeys(id for id, name in rows if target is None or name == str(target)):
        entry = Entry(staging, replay, id)
        with session.lock(entry.lock, _ENDING if target else dt.timedelta(0)) as unattended:
            if unattended:
                entry.finish()
            elif target:
                raise EtlError.value_free(
                    f"an earlier publication of {target} has not ended.", transient=True
                )
