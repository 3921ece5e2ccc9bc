"""MariaDB's swap: one RENAME TABLE or one transaction, with all other DDL before or after it."""

import datetime as dt
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from etl_assets.engines.catalog import StoredColumn, StoredTable
from etl_assets.engines.mariadb import (
    comments,
    diagnosis,
    in_place,
    journal,
    locks,
    rights,
    snapshots,
    types,
)
from etl_assets.engines.mariadb.catalog import MariadbCatalog
from etl_assets.engines.mariadb.clone_definition import clone_definition, is_faithful
from etl_assets.engines.mariadb.definition import Definition, definition_of
from etl_assets.engines.mariadb.information_schema import ask
from etl_assets.engines.mariadb.server_settings import is_limit
from etl_assets.engines.mariadb.session import LOCK_TIMEOUT, MariadbSession
from etl_assets.engines.mariadb.staging import MariadbStaging
from etl_assets.engines.names import ledger_name, work_name
from etl_assets.engines.plan import PublishPlan, Refusal
from etl_assets.engines.publisher import Plans, Publisher, Replay, Swap, lock_wait
from etl_assets.errors import DatabaseError, EtlError, ignoring, value_free
from etl_assets.project.types import Name

_POLITE = 10.0
_NOT_UNDERSTOOD = ("1064", "1235", "1478", "1845", "1846")
"""The server does not take back, in an ALTER TABLE, something that it printed."""


class MariadbPublisher(Publisher):
    """A swap whose journal keeps the ledger true across a crash, since DDL commits."""

    session: MariadbSession
    catalog: MariadbCatalog
    staging: MariadbStaging

    def publish(self, swap: Swap) -> None:
        try:
            with self.session.plain(), self.session.waiting(lock_wait(swap.requests)):
                self._publish(swap)
        except DatabaseError as error:
            if error.code != LOCK_TIMEOUT:
                raise
            raise self._lock_refusal(swap.requests) from None

    def publish_view(self, swap: Swap) -> None:
        """Swap a view in by a rename, so that the journal can tell whether that has happened.

        Both spare names are in its database, which it cannot leave.
        """
        session, (plan,) = self.session, swap.plan()
        target = plan.request.target
        new, old = (
            Name(target.schema, work_name(session, f"view_{role}_{target.table}").table)
            for role in ("new", "old")
        )
        creating, _ = self._view_parts(target)
        pairs = [(target, old), (new, target)] if plan.current else [(new, target)]

        def attempt() -> None:
            if self.catalog.is_taken(new):  # A timeout may strike a statement that goes through.
                locks.rename(session, pairs, when_free=False)

        session.ensure_schema(target.schema)
        self._drop_spares(new, old)
        try:
            if session.exact_sql(plan.request.view) != plan.request.view:
                raise EtlError.value_free(
                    "it takes a decimal with no size, which this database keeps as text, for a "
                    "number. Cast that to a size, as in cast(amount as decimal(20,2))."
                )
            with session.users_sql():  # A view keeps the collation under which it was made.
                session.execute(f"{creating} {session.table(new)} as\n{plan.request.view}\n")
            renamed = replace(plan, request=replace(plan.request, staged=new))
            with session.plain(), journal.Entry.opened(self.staging, swap.replay) as entry:
                entry.record_once_renamed(swap, [renamed])
                self.retry_on_lock([plan.request], attempt)
        finally:
            with ignoring(EtlError, during="dropping a spare view"):
                # To notes that are left, a spare that has gone would look like a swap.
                self.recover(target, swap.replay)
                self._drop_spares(new, old)

    def _drop_spares(self, *names: Name) -> None:
        for name in names:
            if ask(self.session, name, "1", "views"):
                self.session.execute(f"drop view {self.session.table(name)}")
            elif self.catalog.is_taken(name):
                self.staging.drop(name)

    def _view_parts(self, name: Name) -> tuple[str, Sequence[str]]:
        security = ask(self.session, name, "security_type", "views")
        is_invokers = security and security[0][0] == "INVOKER"
        return "create sql security invoker view" if is_invokers else "create view", ()

    def comment(self, table: StoredTable, text: str | None, columns: Mapping[str, str]) -> None:
        """Set a table's comments. A view has none."""
        session = self.session
        if table.is_view:
            return
        with session.plain(), session.waiting(locks.SECOND):
            if listed := ", ".join(comments.actions(session, table, text, columns)):
                session.execute(f"alter table {session.table(table.name)} {listed}, lock = none")

    def recover(self, target: Name | None, replay: Replay) -> None:
        if not target and self.session.server.is_on("read_only"):
            return  # A replica's notes are for its primary to finish.
        with self.session.unguarded():
            journal.recover(self.staging, target, replay)

    def obstacles(self, current: StoredTable) -> list[str]:
        name, catalog = current.name, self.catalog
        if lacked := rights.lacking(self.session, name, rights.RENAME):
            return [f"our user lacks {', '.join(lacked)} on it"]
        found = [f"it has the trigger {each}" for each in catalog.triggers(name)]
        found += [f"{each.table} references it" for each in catalog.referrers(name)]
        found += [f"it references {parent}" for parent, _ in catalog.parents(name)]
        with self.session.plain():
            definition = definition_of(self.session, name)
        features = [part for part in definition.others if " FOREIGN KEY " not in part]
        features += [f"a {option}" for option in definition.options if "DIRECTORY" in option]
        if definition.checks and not self.session.is_mariadb:
            features.append("a check constraint, whose name MySQL gives to one table only")
        return found + [f"it has {feature}" for feature in features]

    def share_obstacles(self, plans: Plans) -> None:
        policy = self.session.server.key_policy
        for plan in plans:
            if not plan.changes.alters_columns and diagnosis.keyless_by_exception(
                self.catalog, plan
            ):
                reason = f"it has no primary key, which {policy} demands of a new table"
                plan.obstacles.append(reason)
        super().share_obstacles(plans)

    def diagnose(self, plan: PublishPlan) -> Iterator[tuple[bool, str]]:
        return diagnosis.diagnose(self.catalog, plan)

    def _list_obstacles(self, plans: Plans) -> list[str]:
        """Keep MySQL from renaming several tables at once, which may deadlock a reader.

        That risk is taken only where asked for, or where nothing but a rename is atomic.
        """
        if self.session.is_mariadb or any(
            a.request.method == "rename" or not a.current or in_place.objections(self.staging, a)
            for a in plans
        ):
            return []
        return ["renaming several tables at once can deadlock their readers on MySQL"]

    def objections(self, plan: PublishPlan) -> list[str]:
        return in_place.objections(self.staging, plan) if plan.obstacles else []

    def alter(self, plan: PublishPlan) -> None:
        """Do nothing, since what `objections` lets through is done before the transaction."""

    def missing_rights(self, target: Name) -> list[str]:
        schemas = {work_name(self.session, "", target).schema, ledger_name(self.session, "").schema}
        needs: dict[Name, Sequence[str]] = {
            Name(schema, ""): rights.WORK for schema in sorted(filter(None, schemas))
        }
        if target.schema not in schemas:
            needs[target] = (
                rights.ROWS if self.catalog.is_taken(target) else (*rights.ROWS, "create")
            )
        return [
            f"{', '.join(lacked)} on {name.schema}.{name.table or '*'}"
            for name, needed in needs.items()
            if (lacked := rights.lacking(self.session, name, needed))
        ]

    def changed_by_conversion(self, staged: StoredColumn, current: StoredColumn) -> str | None:
        return types.changed_by(self.session.quote(staged.name), staged.native, current.native)

    def _lock_holders(self, name: Name, waited: dt.timedelta, readers_block: bool) -> str:
        """Say whose transactions are open, since the server does not say who holds a table."""
        return " or ".join(self.catalog.old_transactions(waited.total_seconds()))

    def _publish(self, swap: Swap) -> None:
        plans = swap.plan()
        definitions = self._clone([plan for plan in plans if plan.method == "rename"])
        if any(plan.obstacles for plan in plans if plan.request.target in definitions):
            super().share_obstacles(plans)
            for plan in plans:
                if reason := next(iter(swap.objections(plan)), None):
                    raise Refusal(plan.request.target, reason)
        staying = [plan for plan in plans if plan.method == "in_place"]
        self._prepare([plan for plan in plans if plan.method == "rename"])
        with journal.Entry.opened(self.staging, swap.replay) as entry:
            if staying:
                self._in_place(swap, entry, plans)
            else:
                entry.record_once_renamed(swap, plans)
                self._rename(plans, definitions)
        for plan in staying:
            with ignoring(EtlError, during="adding constraints, which the next swap tries again"):
                for actions in in_place.tightening(self.staging, plan):
                    self._redefine(plan, actions)

    def _clone(self, plans: Plans) -> dict[Name, Definition]:
        """Copy the tables' definitions, and return them. One that changes is an obstacle."""
        definitions = {}
        for plan in plans:
            target, old = plan.request.target, None
            self.session.ensure_schema(target.schema)
            if plan.current:
                old = definitions[target] = definition_of(self.session, target)
            try:
                clone_definition(self.session, plan, old)
                faithful = not old or is_faithful(self.session, plan, old)
            except DatabaseError as error:
                if error.transient or is_limit(error.code):
                    raise
                if not (old and error.code in _NOT_UNDERSTOOD):
                    raise Refusal(target, f"its rows do not fit the table: {error}") from None
                faithful = False
            if not faithful:
                plan.obstacles.append("it has a definition that a copy would change")
        return definitions

    def _prepare(self, plans: Plans) -> None:
        """Do, after `_clone`, the rest of what takes longer for a larger table."""
        if plans:
            snapshots.shut_out(self.session, [plan.request.staged for plan in plans])
        for plan in plans:
            self.staging.analyze(plan.request.staged)

    def _rename(self, plans: Plans, definitions: dict[Name, Definition]) -> None:
        """Rename all tables in one statement. Views and grants go by name, so they follow.

        To wait for one table while holding another could deadlock a transaction that reads both. So
        several tables are taken only when all are free, unless no such moment comes.
        """
        session, catalog, pairs = self.session, self.catalog, []
        for request in (requests := [plan.request for plan in plans]):
            pairs += [(request.target, request.previous)] if request.target in definitions else []
            pairs.append((request.staged, request.target))
        polite = min(_POLITE, lock_wait(requests).total_seconds() / 2) if len(plans) > 1 else 0
        polite_until = time.monotonic() + polite

        def attempt() -> None:
            if not catalog.is_taken(requests[0].staged):
                return  # A timeout may strike a statement that goes through all the same.
            for name, before in definitions.items():  # No lock of ours has held them still.
                attached = catalog.triggers(name) or catalog.referrers(name)
                if attached or definition_of(session, name) != before:
                    raise Refusal(
                        name, value_free("its definition was changed just now."), transient=True
                    )
            locks.rename(session, pairs, when_free=time.monotonic() < polite_until)

        self.retry_on_lock(requests, attempt)

    def _in_place(self, swap: Swap, entry: journal.Entry, plans: Plans) -> None:
        """Change the rows in one transaction. A new table takes its name right after."""
        staying = [plan for plan in plans if plan.method == "in_place"]
        for plan in staying:
            if plan.previous_columns:
                entry.note("drop", plan.request)
            self._redefine(plan, in_place.widening(self.staging, plan))
            in_place.prepare(self.staging, plan)
            self._redefine(plan, in_place.requiring(self.staging, plan, plan.loosened, False))
        with self.session.transaction():
            in_place.write_rows(self.staging, swap, staying)
            swap.record(plans)
            entry.forget()
            for plan in plans:
                if plan.method == "rename":
                    entry.note("rename", plan.request)

    def _redefine(self, plan: PublishPlan, actions: Sequence[str]) -> None:
        """Alter a table, unless our user may not."""
        session, target = self.session, plan.request.target
        if actions and not rights.lacking(session, target, ["alter"]):
            sql = f"alter table {session.table(target)} {', '.join(actions)}"
            with session.waiting(locks.SECOND):
                self.retry_on_lock([plan.request], lambda: session.execute(sql))
