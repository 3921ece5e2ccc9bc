"""An engine's fourth part: its protocol for an atomic swap."""

import datetime as dt
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from etl_assets.engines.catalog import Catalog, StoredColumn, StoredTable
from etl_assets.engines.plan import PublishPlan, PublishRequest, Refusal
from etl_assets.engines.session import Session
from etl_assets.engines.staging import Staging
from etl_assets.engines.waiting import retry_on_lock
from etl_assets.errors import DatabaseError, EtlError, ignoring, value_free
from etl_assets.project.types import Name
from etl_assets.project.values import spell_duration

Plans = Sequence[PublishPlan]
Requests = Sequence[PublishRequest]
Replay = Callable[[dict[str, Any]], None]
"""Enters in the ledger again one of the rows that `Swap.record` returned."""


class SubscriberNotice(NamedTuple):
    """What the subscribers of some publications must run before we go on, or they would halt."""

    publications: Sequence[str]
    statements: Sequence[str]

    def __str__(self) -> str:
        lines = "".join(f"\n  {' '.join(statement.split())};" for statement in self.statements)
        return (
            f"the subscribers of the publication {', '.join(self.publications)} would halt at what "
            f"they lack. On each, run:{lines}\nAfterwards, each takes in new tables by: "
            "alter subscription NAME refresh publication."
        )


class Swap(Protocol):
    """One atomic publication: the steps that all engines share, which each puts in its order."""

    @property
    def requests(self) -> Requests: ...

    def plan(self) -> list[PublishPlan]:
        """Hold the requests against the database as it is now. Raises a Refusal."""

    def objections(self, plan: PublishPlan) -> list[str]: ...

    def refuse_orphans(self, plan: PublishPlan, plans: Plans) -> None: ...

    def copy_previous(self, plan: PublishPlan) -> None:
        """Fill the table `previous`, which the publisher has created, unless `write_rows` will."""

    def write_rows(self, plans: Plans) -> None:
        """Change the rows in place, within a transaction that has locked out other writers."""

    def record(self, plans: Plans) -> list[dict[str, Any]]:
        """Enter the publications in the ledger, and return a row for each."""

    def replay(self, row: dict[str, Any]) -> None: ...


@dataclass
class Publisher(ABC):
    """The protocol that puts staged rows into production. Each engine adds what differs."""

    session: Session
    catalog: Catalog
    staging: Staging

    @abstractmethod
    def publish(self, swap: Swap) -> None:
        """Publish all of its tables and record that in one atomic step, or do neither."""

    @abstractmethod
    def obstacles(self, current: StoredTable) -> list[str]:
        """List what a rename of this table would lose, or cannot do."""

    @abstractmethod
    def alter(self, plan: PublishPlan) -> None:
        """Change a table's columns in place. A whole table's rows need not survive it."""

    def publish_view(self, swap: Swap) -> None:
        """Publish one request that has a `view`, as `publish` does a table."""
        session, (plan,) = self.session, swap.plan()
        request, current = plan.request, plan.current
        name, is_anew = session.table(request.target), not current or request.alter
        session.ensure_schema(request.target.schema)

        def attempt() -> None:
            with session.transaction():
                if current and is_anew:
                    session.execute(f"drop {'view' if current.is_view else 'table'} {name}")
                verb = "create view" if is_anew else session.dialect.sql.replace_view
                session.execute(f"{verb} {name} as\n{request.view}\n")
                swap.record([plan])

        try:
            self.retry_on_lock([request], attempt)
        except DatabaseError as error:
            if is_anew or error.transient:
                raise
            advice = f"To drop it with its grants, and make it anew: --alter {request.label}"
            raise Refusal(request.target, f"{error} {advice}") from None

    def _view_parts(self, name: Name) -> tuple[str, Sequence[str]]:
        """Give the words that would make this view as it is, and the statements to follow."""
        return "create view", ()

    def drop_view(self, name: Name) -> Callable[[str], None]:
        """Drop a view, and return a function that makes it again from a SELECT."""
        session, view = self.session, self.session.table(name)
        verb, attachments = self._view_parts(name)

        def restore(select: str) -> None:
            with session.transaction(), session.users_sql():
                session.execute(f"{verb} {view} as\n{select}\n")
                for statement in attachments:
                    session.execute(statement)
                session.execute(f"select * from {view} where 1 = 0")  # SQLite takes any text.

        with session.transaction():
            session.execute(f"drop view {view}")
        return restore

    @contextmanager
    def replacing_view(self, request: PublishRequest, select: str) -> Iterator[None]:
        """Surround the `publish` of a table that takes the name of the view with this SELECT."""
        restore = self.drop_view(request.target)
        try:
            yield
        except Exception:
            with ignoring(EtlError, during="putting a view back"):
                restore(select)
            raise

    def comment(self, table: StoredTable, text: str | None, columns: Mapping[str, str]) -> None:  # noqa: B027
        """Set these comments, where the database has any. Others stay as they are."""

    def _list_obstacles(self, plans: Plans) -> list[str]:
        """List what speaks against renaming these tables at once, though each could be renamed."""
        return []

    def objections(self, plan: PublishPlan) -> list[str]:
        """Say why this database cannot carry out the plan, as far as its definition tells."""
        return []

    def diagnose(self, plan: PublishPlan) -> Iterator[tuple[bool, str]]:
        """Tell `doctor` what in the server's set-up would stop a run (True), or may harm."""
        yield from ()

    def notice(self, plan: PublishPlan) -> SubscriberNotice | None:
        """Say what subscribers must run first. That stops the table, unless --alter is given."""
        return None

    def publications_taking(self, schema: str | None) -> list[str]:
        """Name the publications that would replicate a new table of this schema."""
        return []

    def missing_rights(self, target: Name) -> list[str]:
        """List the grants that publishing this table needs and our user lacks."""
        return []

    def recover(self, target: Name | None, replay: Replay) -> None:  # noqa: B027
        """Put right what a crash left half recorded, where a swap is not one transaction.

        Name a target only under its lock. With none, publications under way are left alone.
        """

    def share_obstacles(self, plans: Plans) -> None:
        """Have all existing tables of a list published in place, if one of them is."""
        if first := next((plan for plan in plans if plan.obstacles), None):
            for plan in plans:
                if plan.current and not plan.obstacles:
                    plan.obstacles.append(f"{first.request.target.table} is published in place")
        elif len(plans) > 1:
            shared = self._list_obstacles(plans)
            for plan in plans:
                plan.obstacles += shared

    def _keep_previous(self, swap: Swap, plans: Plans) -> None:
        """Make and fill the previous copies, where DDL is part of the transaction."""
        for plan in plans:
            if plan.previous_columns:
                self.staging.create(plan.request.previous, plan.previous_columns)
                swap.copy_previous(plan)

    def retry_on_lock(
        self, requests: Requests, attempt: Callable[[], object], *, readers_block: bool = True
    ) -> None:
        """Repeat an attempt. Between two, our locks are free for those who queued."""
        if not retry_on_lock(self.session.stop, attempt, lock_wait(requests), 0.4):
            raise self._lock_refusal(requests, readers_block)

    def _lock_refusal(self, requests: Requests, readers_block: bool = True) -> Refusal:
        wait = lock_wait(requests)
        held = ((r.target, self._lock_holders(r.target, wait, readers_block)) for r in requests)
        target, who = next((pair for pair in held if pair[1]), (requests[0].target, ""))
        cause = (
            f"it could not be locked within {spell_duration(wait)}, being held by "
            f"{who or 'another session'}. End that transaction, or raise lock_wait."
        )
        return Refusal(target, value_free(cause), transient=True)

    def _lock_holders(self, name: Name, waited: dt.timedelta, readers_block: bool) -> str:
        """Say who is in the way, if the database tells. Their queries may hold secrets."""
        return ""

    def converted(self, value: str, column: StoredColumn) -> str:
        """Write an expression as the type of someone else's column."""
        cast = self.session.dialect.sql.cast
        return cast.format(value=value, type=column.native) if column.native else value

    def changed_by_conversion(self, staged: StoredColumn, current: StoredColumn) -> str | None:
        """Write a condition for the staged rows whose value the current column would change."""
        value = self.session.quote(staged.name)
        return f"{self.converted(self.converted(value, current), staged)} <> {value}"

    def insert_into(self, target: Name, columns: Iterable[str], select: str) -> str:
        """Write an INSERT that may give values to identity columns."""
        table, names = self.session.table(target), self.session.quote(*columns)
        return f"insert into {table} ({names}) {self.session.capabilities.identity_clause} {select}"

    def update_from(self, target: Name, staged: Name, values: Mapping[str, str], match: str) -> str:
        """Write an UPDATE of the target, called t, from the staged rows, called s."""
        session = self.session
        sets = [f"{session.quote(column)} = {value}" for column, value in values.items()]
        return session.dialect.sql.update.format(
            target=session.table(target),
            staged=session.table(staged),
            match=match,
            sets=", ".join(sets),
            qualified_sets=", ".join(f"t.{each}" for each in sets),
        )


def lock_wait(requests: Requests) -> dt.timedelta:
    return min(request.lock_wait for request in requests)
