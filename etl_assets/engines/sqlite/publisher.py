"""SQLite's swap. In WAL mode readers go on, and see nothing of it, until it commits."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from etl_assets.engines.catalog import StoredColumn, StoredTable
from etl_assets.engines.conditions import same
from etl_assets.engines.plan import PublishPlan, PublishRequest, Refusal
from etl_assets.engines.publisher import Publisher, Requests, Swap, lock_wait
from etl_assets.engines.sqlite import alter_table, decimals
from etl_assets.engines.sqlite.session import SqliteSession
from etl_assets.engines.sqlite.staging import SqliteStaging
from etl_assets.engines.sqlite.values import has_text_affinity
from etl_assets.errors import value_free
from etl_assets.project.types import ColumnType, Name


class SqlitePublisher(Publisher):
    """A swap that renames a table of our definition, and keeps anyone else's in place."""

    session: SqliteSession
    staging: SqliteStaging

    @contextmanager
    def _swapping(self, requests: Requests) -> Iterator[None]:
        # Without these, views and foreign keys would follow the old table to its new name.
        with (
            self.session.pragmas(foreign_keys="off", legacy_alter_table="on"),
            self.session.lock_timeout(lock_wait(requests)),
            self.session.transaction(),
        ):
            yield

    def publish_view(self, swap: Swap) -> None:
        with self._swapping(swap.requests):
            (plan,) = swap.plan()
            name = self.session.table(plan.request.target)
            if plan.current and not plan.current.is_view:
                self.session.execute(f"drop table {name}")
            with alter_table.detached(self.staging, plan):
                self.session.execute(f"drop view if exists {name}")
                self.session.execute(f"create view {name} as\n{plan.request.view}\n")
            swap.record([plan])

    def _view_parts(self, name: Name) -> tuple[str, Sequence[str]]:
        sql = "select sql from sqlite_master where type = 'trigger' and tbl_name = :name"
        return "create view", [text for (text,) in self.session.rows(sql, name=name.table)]

    @contextmanager
    def replacing_view(self, request: PublishRequest, select: str) -> Iterator[None]:
        with self._swapping([request]):
            self.drop_view(request.target)
            yield

    def publish(self, swap: Swap) -> None:
        with self._swapping(swap.requests):
            plans = swap.plan()
            renamed = [plan for plan in plans if plan.method == "rename"]
            staying = [plan for plan in plans if plan.method == "in_place"]
            for plan in renamed:
                if plan.current:
                    swap.refuse_orphans(plan, plans)
            swap.record(plans)
            for plan in renamed:
                self._rename(plan)
            for plan in staying:
                alter_table.loosen(self.staging, plan)
            self._keep_previous(swap, staying)
            swap.write_rows(staying)
            for plan in staying:
                alter_table.tighten(self.staging, plan)
                self._require_parents(plan)

    def obstacles(self, current: StoredTable) -> list[str]:
        if self.staging.is_ours(current):
            return []
        return ["its definition was written or changed by someone else"]

    def alter(self, plan: PublishPlan) -> None:
        alter_table.alter(self.staging, plan)

    def converted(self, value: str, column: StoredColumn) -> str:
        """Convert only decimals, since a column's affinity converts the rest."""
        return decimals.converted(value, column)

    def changed_by_conversion(self, staged: StoredColumn, current: StoredColumn) -> str | None:
        value = self.session.quote(staged.name)
        if decimals.holds_floats(current.native):
            tests = [decimals.is_long(value)]
            if current.type and current.type.size:
                tests.append(decimals.has_more_places(f"({value} + 0.0)", current.type.scale))
            return " or ".join(tests)
        if has_text_affinity(current.native) or not current.native:
            return None
        # Comparing with a CAST gives the other side its affinity, as storing would.
        number = f"cast({value} as {'real' if current.type == ColumnType('double') else 'numeric'})"
        becomes_number = f"{value} = cast({value} as numeric)"
        if has_text_affinity(staged.native):
            return f"{becomes_number} and cast({number} as text) <> {value}"
        return f"typeof({value}) = 'integer' and {number} <> {value}"

    def _rename(self, plan: PublishPlan) -> None:
        request, changes, staged = plan.request, plan.changes, plan.staged
        columns = [replace(c, required=c.name in changes.required) for c in staged.loadable]
        if (columns, changes.key) != (staged.loadable, staged.key):
            self.staging.recreate(request.staged, columns, changes.key)
        target, previous = self.session.table(request.target), self.session.table(request.previous)
        with alter_table.detached(self.staging, plan):
            if plan.current:
                self.session.execute(f"alter table {target} rename to {previous}")
            source = self.session.table(request.staged)
            self.session.execute(f"alter table {source} rename to {target}")
        alter_table.add_indexes(self.staging, plan)

    def _require_parents(self, plan: PublishPlan) -> None:
        """Hold the rows to the table's foreign keys, which are off during the swap."""
        session, request = self.session, plan.request
        sql = 'select distinct "table" from pragma_foreign_key_list(:name)'
        parents = [Name(None, row[0]) for row in session.rows(sql, name=request.target.table)]
        for parent in filter(self.catalog.is_taken, parents):
            for key in self.catalog.referrers(parent):
                is_own = key.table.table.lower() == request.target.table.lower()
                if not (is_own and set(key.columns) <= set(plan.staged.columns)):
                    continue
                known = " and ".join(f"t.{session.quote(c)} is not null" for c in key.columns)
                match = same(session, "p", "t", key.parent_columns, key.columns)
                found = f"exists (select 1 from {session.table(parent)} p where {match})"
                where = f"{request.scope.arrives(session, 't')} and {known} and not {found}"
                if session.count(request.scope.source or request.staged, where):
                    cause = f"it references rows that {parent} does not have."
                    raise Refusal(request.target, value_free(cause))
