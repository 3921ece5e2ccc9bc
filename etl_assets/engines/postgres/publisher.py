"""PostgreSQL's swap: one transaction, in which readers wait for milliseconds or not at all."""

import datetime as dt
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress

from etl_assets.engines.catalog import StoredColumn, StoredTable
from etl_assets.engines.names import work_name
from etl_assets.engines.plan import PublishPlan, PublishRequest, Refusal
from etl_assets.engines.postgres import (
    alter_table,
    locks,
    obstacles,
    rename,
    replication,
    rights,
    views,
)
from etl_assets.engines.postgres.catalog import PostgresCatalog, Records
from etl_assets.engines.postgres.clone_definition import TableClone
from etl_assets.engines.postgres.session import PostgresSession
from etl_assets.engines.publisher import Plans, Publisher, SubscriberNotice, Swap, lock_wait
from etl_assets.errors import DatabaseError, value_free
from etl_assets.project.types import Name

SNAPSHOT_WAIT = dt.timedelta(seconds=2)
_UNLOGGED = "its staging table is unlogged, to stay out of a publication"
_IS_UNLOGGED = "select relpersistence = 'u' as is_unlogged from pg_class where oid = @table"


class _Respelled(Exception):
    """The signal to undo the preparation of a rename."""


class PostgresPublisher(Publisher):
    """A swap that does all its slow work before any lock that readers wait for."""

    session: PostgresSession
    catalog: PostgresCatalog

    def publish(self, swap: Swap) -> None:
        try:
            with self.session.batch(), self.session.transaction():
                self._publish(swap)
        except DatabaseError as error:
            if error.kind != "denied":
                raise
            for request in swap.requests:
                if lacked := self.missing_rights(request.target):
                    raise Refusal(request.target, f"{error} Grant {'; '.join(lacked)}.") from None
            raise

    def publish_view(self, swap: Swap) -> None:
        session = self.session
        session.ensure_schema(swap.requests[0].target.schema)
        with session.transaction():
            (plan,), moment = swap.plan(), locks.moment(session)
            swap.record([plan])
            self._retry(swap, lambda: views.publish(self.catalog, plan, moment), readers_block=True)

    def drop_view(self, name: Name) -> Callable[[str], None]:
        views.family_of(self.catalog, name)
        saved = views.SavedRelation(self.catalog, name)

        def restore(select: str) -> None:
            with self.session.transaction():
                self.session.execute(saved.creating(select))
                saved.restore()

        with self.session.transaction():
            locks.take(self.session, [f"drop view {self.session.table(name)}"], 2.5)
        return restore

    @contextmanager
    def replacing_view(self, request: PublishRequest, select: str) -> Iterator[None]:
        session, catalog = self.session, self.catalog
        if not (
            request.streamed or locks.outwait_snapshots(catalog, request.staged, request.lock_wait)
        ):
            raise _snapshot_refusal(request)
        with session.transaction(), ExitStack() as stack:
            moment = locks.moment(session)

            @session.savepoint()
            def attempt() -> None:
                stack.enter_context(views.dropped(catalog, request.target, moment))

            self.retry_on_lock([request], attempt)
            yield

    def comment(self, table: StoredTable, text: str | None, columns: Mapping[str, str]) -> None:
        with self.session.transaction():
            self.session.execute("set local lock_timeout = '2500ms'")
            views.comment(self.catalog, table, text, columns)

    def obstacles(self, current: StoredTable) -> list[str]:
        work = work_name(self.session, "", current.name).schema
        if found := obstacles.obstacles(self.catalog, current.name):
            return found
        return [_UNLOGGED] if self.publications_taking(work) else []

    def alter(self, plan: PublishPlan) -> None:
        self.session.run_all(alter_table.columns(self.catalog, plan))

    def objections(self, plan: PublishPlan) -> list[str]:
        return list(replication.objections(self.catalog, plan))

    def notice(self, plan: PublishPlan) -> SubscriberNotice | None:
        return replication.notice(self.catalog, self.staging, plan)

    def publications_taking(self, schema: str | None) -> list[str]:
        return self.session.publications_taking(schema)

    def diagnose(self, plan: PublishPlan) -> Iterator[tuple[bool, str]]:
        session = self.session
        yield from ((False, f"{limit}.") for _, limit in session.time_limits())
        if plan.method == "rename" and replication.has_standbys(session):
            warning = (
                "on a standby, a rename's lock waits for the table's queries, for up "
                "to max_standby_streaming_delay (30s by default), and then cancels them. New "
                "readers wait meanwhile. To spare them that, say publish: in_place."
            )
            yield False, warning

    def missing_rights(self, target: Name) -> list[str]:
        homes = {work_name(self.session, "", beside).schema for beside in (target, None)}
        return rights.missing(self.catalog, target, homes)

    def _lock_holders(self, name: Name, waited: dt.timedelta, readers_block: bool) -> str:
        return locks.holders(self.catalog, name, readers_block)

    def changed_by_conversion(self, staged: StoredColumn, current: StoredColumn) -> str | None:
        if staged.native == "json":
            return None  # It has no equality, and jsonb changes only its spelling.
        return super().changed_by_conversion(staged, current)

    def _retry(self, swap: Swap, attempt: Callable[[], object], readers_block: bool) -> None:
        """Repeat an attempt in a savepoint, which alone gives locks back within a transaction."""
        in_savepoint = self.session.savepoint()(attempt)
        self.retry_on_lock(swap.requests, in_savepoint, readers_block=readers_block)

    def _publish(self, swap: Swap) -> None:
        session, catalog = self.session, self.catalog
        # This lock blocks no reader or writer, but holds the definition still. Waiting for it
        # beyond deadlock_timeout is what evicts an autovacuum.
        tables = [catalog.ask_table(request.target) for request in swap.requests]
        existing = [session.table(table.value.name) for table in tables if table.value]
        steady = [f"lock {table} in share update exclusive mode" for table in existing]
        self._retry(swap, lambda: locks.take(session, steady, 2.5), readers_block=False)
        session.execute("set local lock_timeout to default")
        plans = swap.plan()
        # These queries travel together, and the lock keeps their answers true.
        storages = [catalog.ask(plan.request.staged, _IS_UNLOGGED) for plan in plans]
        sequences = [catalog.sequences(p.request.target) if p.current else [] for p in plans]
        clones = [
            TableClone(catalog, plan, its_sequences)
            for plan, its_sequences in zip(plans, sequences, strict=True)
            if plan.method == "rename"
        ]
        for plan, (storage,) in zip(plans, storages, strict=True):
            self._mind_publications(plan, storage.is_unlogged)
        self._mind_old_snapshots(plans)
        for plan, its_sequences in zip(plans, sequences, strict=True):
            if plan.current:
                self._advance_sequences(plan, its_sequences)
            else:
                session.ensure_schema(plan.request.target.schema)
        clones = self._prepare(clones, plans)
        for plan in plans:
            for reason in swap.objections(plan):  # It may have come to be published in place.
                raise Refusal(plan.request.target, reason, transient=True)
            # ALTER ... TYPE writes the table anew, and older snapshots see none of its rows.
            request = plan.request
            rewrites = plan.method == "in_place" and replication.rewrites(plan)
            if rewrites and not locks.outwait_snapshots(catalog, request.staged, request.lock_wait):
                raise _snapshot_refusal(request)
        replaced = [clone.plan.request.target for clone in clones if clone.plan.current]
        its_views = [catalog.views(name) for name in replaced]  # They travel with the record.
        swap.record(plans)
        moment = locks.moment(session)
        if staying := [plan for plan in plans if plan.method == "in_place"]:
            with session.batch(False):  # It words the errors of some statements.
                self._in_place(swap, staying, moment)
        if clones:
            locks.outwait_log(session)
            self._rename(swap, clones, replaced, its_views)

    def _mind_publications(self, plan: PublishPlan, is_unlogged: bool) -> None:
        session, request = self.session, plan.request
        staged = session.table(request.staged)
        if is_unlogged:
            if request.rows and not session.value(f"select exists (select from {staged})"):
                why = "a crash of the server has emptied its staged rows. Load it again."
                raise Refusal(request.target, why)
            if not plan.current:
                session.execute(f"alter table {staged} set logged")
            elif not plan.obstacles:
                plan.obstacles.append(_UNLOGGED)
        is_new_and_keyless = not (plan.current or plan.changes.key)
        if is_new_and_keyless and self.publications_taking(request.target.schema):
            session.execute(f"alter table {staged} replica identity full")

    def _mind_old_snapshots(self, plans: Plans) -> None:
        """Wait for snapshots that would see a table empty, or else give up its rename.

        Only COPY FREEZE shows its rows to older snapshots.

        Those of a standby cannot be seen from here, so they cannot be waited for.
        """
        for plan in plans:
            request = plan.request
            if plan.method != "rename" or request.streamed:
                continue
            if not plan.current:
                # They may see a new table empty, but not with the rows of only some streams.
                if request.streams > 1 and (
                    replication.has_standbys(self.session)
                    or not locks.outwait_snapshots(self.catalog, request.staged, SNAPSHOT_WAIT)
                ):
                    replication.freeze(self.session, request.staged)
                continue
            must = request.method == "rename" or plan.changes.retyped
            wait = request.lock_wait if must else min(request.lock_wait, SNAPSHOT_WAIT)
            if replication.has_standbys(self.session):
                if must:
                    replication.freeze(self.session, request.staged)
                else:
                    plan.obstacles.append("a reader on a standby could see a new table empty")
            elif not locks.outwait_snapshots(self.catalog, request.staged, wait):
                if must:
                    raise _snapshot_refusal(request)
                plan.obstacles.append("a reader's older snapshot would see a new table empty")
            self.share_obstacles(plans)
        self.share_obstacles(plans)

    def _prepare(self, clones: list[TableClone], plans: Plans) -> list[TableClone]:
        """Prepare the clones whose tables can still be renamed, and return those."""
        clones = [clone for clone in clones if clone.plan.method == "rename"]
        with suppress(_Respelled), self.session.savepoint():
            for clone in clones:
                clone.prepare()
                if clone.plan.request.method != "rename" and (name := clone.respelled()):
                    clone.plan.obstacles.append(
                        f"the server would spell {name} differently on a new table"
                    )
                    raise _Respelled
            return clones
        self.share_obstacles(plans)
        return self._prepare(clones, plans)

    def _advance_sequences(self, plan: PublishPlan, sequences: Records) -> None:
        """Move sequences past the loaded rows, whose numbers no later row may take."""
        request = plan.request
        for sequence in sequences:
            column = plan.staged.columns.get(sequence.column)
            if not (sequence.rising and column and column.type and column.type.is_integer):
                continue
            if not sequence.settable:
                cause = (
                    "its sequence must move past the loaded rows. Grant our user usage and "
                    f"update on sequence {sequence.name}."
                )
                raise Refusal(request.target, value_free(cause))
            self.session.execute(
                "select setval(cast(:name as regclass), top) "
                f"from (select max({self.session.quote(column.name)}) "
                f"as top from {self.session.table(request.staged)}) loaded "
                "where top > coalesce(pg_sequence_last_value(cast(:name as regclass)), :start - 1)",
                {"name": sequence.name, "start": sequence.start},
            )

    def _in_place(self, swap: Swap, plans: Plans, moment: float) -> None:
        """Change the rows under EXCLUSIVE locks, which keep out writers and no reader.

        Only a change of definition keeps readers out, so that lock is taken as late as can be.
        """
        session, catalog = self.session, self.catalog

        def lock(these: Plans, mode: str) -> None:
            tables = [session.table(plan.request.target) for plan in these]
            locks.take(session, [f"lock {table} in {mode} mode" for table in tables], moment)

        self._retry(swap, lambda: lock(plans, "exclusive"), readers_block=False)
        if not all(plan.request.scope.is_whole for plan in plans):
            # By default the planner would read a large table whole rather than look up a
            # hundredth of its keys, and would compile the comparison of every column.
            session.execute("set local random_page_cost = 1.1; set local jit = off")
        if any(plan.request.scope.merge_key for plan in plans):
            # The changed keys are then sorted, and rows are updated a third faster in their order.
            session.execute("set local enable_hashagg = off")
        self._keep_previous(swap, plans)
        loosening = [alter_table.loosening(catalog, plan) for plan in plans]
        pairs = zip(plans, loosening, strict=True)
        early = [plan for plan, statements in pairs if statements or plan.changes.alters_columns]

        def write_rows() -> None:
            lock(early, "access exclusive")
            # Triggers and foreign keys may wait for other tables' rows, unless readers wait for us.
            wait = moment if early else lock_wait(swap.requests).total_seconds()
            session.execute(f"set local lock_timeout = {max(1, round(wait * 1000))}")
            session.run_all([statement for statements in loosening for statement in statements])
            swap.write_rows(plans)

        self._retry(swap, write_rows, readers_block=bool(early))
        indexing = [sql for plan in plans for sql in alter_table.indexing(catalog, plan)]
        late = [plan for plan in plans if alter_table.tightening(catalog, plan)]
        if indexing or late:
            # A table takes no DDL while deferred checks of it are pending.
            session.run_all(["set constraints all immediate", *indexing])

        def constrain() -> None:
            lock(late, "access exclusive")
            session.run_all([sql for plan in late for sql in alter_table.tightening(catalog, plan)])

        if late:
            self._retry(swap, constrain, readers_block=True)

    def _rename(
        self,
        swap: Swap,
        clones: Sequence[TableClone],
        replaced: list[Name],
        its_views: list[Records],
    ) -> None:
        """Lock the replaced tables and exchange them. A further attempt reads their views anew."""
        session, catalog = self.session, self.catalog

        def attempt() -> None:
            current = [*its_views] or [catalog.views(name) for name in replaced]
            its_views.clear()
            statements = rename.lock_statements(catalog, replaced, current)
            locks.take(session, statements, locks.moment(session))
            rename.exchange(catalog, clones)

        self._retry(swap, attempt, readers_block=True)


def _snapshot_refusal(request: PublishRequest) -> Refusal:
    cause = (
        "a transaction with an older snapshot would see it empty, and did not end within "
        "lock_wait. End that transaction, or raise lock_wait."
    )
    return Refusal(request.target, value_free(cause), transient=True)
