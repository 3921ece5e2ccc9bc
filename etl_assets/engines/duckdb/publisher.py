"""DuckDB's swap, which is one transaction. Views find a table by its name, and so follow."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from etl_assets.engines.catalog import StoredTable
from etl_assets.engines.duckdb.catalog import DuckdbCatalog
from etl_assets.engines.duckdb.definitions import Definitions
from etl_assets.engines.duckdb.session import DuckdbSession
from etl_assets.engines.duckdb.spelling import literal
from etl_assets.engines.duckdb.staging import DuckdbStaging
from etl_assets.engines.plan import PublishPlan, PublishRequest
from etl_assets.engines.publisher import Publisher, Swap
from etl_assets.errors import DatabaseError
from etl_assets.project.types import Name


class DuckdbPublisher(Publisher):
    """A swap that renames a plain table, and keeps any other in place."""

    session: DuckdbSession
    catalog: DuckdbCatalog
    staging: DuckdbStaging

    @property
    def _definitions(self) -> Definitions:
        return Definitions(self.session, self.catalog)

    def publish(self, swap: Swap) -> None:
        """Publish. A row that is referenced as a transaction begins can neither go nor change in an
        indexed column, so if that is in the way, a second attempt lifts the foreign keys."""
        is_nested = self.session.connection.in_transaction()
        try:
            self._publish(swap, lifts_references=False)
        except DatabaseError as error:
            if error.code != "Referenced" or is_nested:
                raise
            self._publish(swap, lifts_references=True)

    def _publish(self, swap: Swap, *, lifts_references: bool) -> None:
        with self.session.transaction():
            plans = swap.plan()
            staying = [plan for plan in plans if plan.method == "in_place"]
            lifted = staying if lifts_references else []
            for plan in lifted:
                swap.refuse_orphans(plan, plans)
            swap.record(plans)
            for plan in plans:
                if plan.method == "rename":
                    self._rename(plan)
            self._keep_previous(swap, staying)
            with self._definitions.unreferenced([plan.request.target for plan in lifted]):
                for plan in staying:
                    self._loosen(plan)
                swap.write_rows(staying)
                for plan in staying:
                    self._tighten(plan)

    def publish_view(self, swap: Swap) -> None:
        with self.session.transaction():
            (plan,) = swap.plan()
            name, view = plan.request.target, self.session.table(plan.request.target)
            self.session.ensure_schema(name.schema)
            comments = self._definitions.comments(name, "view")
            if plan.current and not plan.current.is_view:
                self.session.execute(f"drop table {view}")
            self.session.execute(f"create or replace view {view} as\n{plan.request.view}\n")
            self._definitions.attach(comments, [c.name for c in plan.changes.dropped])
            swap.record([plan])

    def _view_parts(self, name: Name) -> tuple[str, Sequence[str]]:
        return "create view", [sql for _, sql in self._definitions.comments(name, "view")]

    @contextmanager
    def replacing_view(self, request: PublishRequest, select: str) -> Iterator[None]:
        with self.session.transaction():
            self.drop_view(request.target)
            yield

    def obstacles(self, current: StoredTable) -> list[str]:
        name, catalog = current.name, self.catalog
        kinds = {each.constraint_type.lower() for each in self._definitions.constraints(name)}
        found = [f"it has a {kind} constraint" for kind in kinds]
        if any(default for (default,) in catalog.about(name, "columns", "column_default")):
            found.append("it has a default or a generated column")
        if " COLLATE " in catalog.about(name, "tables", "sql")[0].sql:
            found.append("it has a collation")
        found += [f"{key.table} references it" for key in catalog.referrers(name)]
        triggers = self._definitions.triggers(name)
        return sorted(found + [f"the trigger {each.trigger_name} uses it" for each in triggers])

    def comment(self, table: StoredTable, text: str | None, columns: Mapping[str, str]) -> None:
        session, name = self.session, self.session.table(table.name)
        with session.transaction():
            if text:
                kind = "view" if table.is_view else "table"
                session.execute(f"comment on {kind} {name} is {literal(text)}")
            for column in columns.keys() & table.columns.keys():
                words = literal(columns[column])
                session.execute(f"comment on column {name}.{session.quote(column)} is {words}")

    def diagnose(self, plan: PublishPlan) -> Iterator[tuple[bool, str]]:
        if plan.current and self._key_for(plan, plan.current) != plan.changes.key:
            advice = (
                "it has no primary key, since DuckDB can index no interval or array, and nothing "
                "beyond its memory_limit. The check `key` still proves each load."
            )
            yield False, advice

    def _key_for(self, plan: PublishPlan, table: StoredTable) -> tuple[str, ...]:
        """Give the primary key that a table is to have. Ours is left out if it cannot be made."""
        key, is_ours = plan.changes.key, bool(plan.changes.owned.key)
        if is_ours and table.key != key and not self.staging.can_index(table.name, key):
            return ()
        return key

    def _rename(self, plan: PublishPlan) -> None:
        session, request, changes = self.session, plan.request, plan.changes
        columns = [replace(c, required=c.name in changes.required) for c in plan.staged.loadable]
        key = self._key_for(plan, plan.staged)
        if plan.staged.key not in ((), key):
            self._definitions.redefine(request.staged, columns, key)
        else:
            start = f"alter table {session.table(request.staged)}"
            for old, new in zip(plan.staged.loadable, columns, strict=True):
                if old != new:
                    verb = "set" if new.required else "drop"
                    session.execute(f"{start} alter {session.quote(new.name)} {verb} not null")
            if plan.staged.key != key:
                session.execute(f"{start} add primary key ({session.quote(*key)})")
        self._drop_old_indexes(plan)
        with self._definitions.detached(request.target, [c.name for c in changes.dropped]):
            if plan.current:
                self._move(request.target, request.previous)
            self._move(request.staged, request.target)
        self._add_indexes(plan)

    def _move(self, old: Name, new: Name) -> None:
        """Rename a table. Into another schema DuckDB can only copy it."""
        session = self.session
        if (old.schema or "").lower() == (new.schema or "").lower():
            session.execute(
                f"alter table {session.table(old)} rename to {session.quote(new.table)}"
            )
        elif table := self.catalog.describe(old):
            self.staging.create(new, table.loadable, table.key)
            session.execute(f"insert into {session.table(new)} from {session.table(old)}")
            self.staging.drop(old)

    def _loosen(self, plan: PublishPlan) -> None:
        """Lift what the new rows could break. No index can be made once rows are updated."""
        if not (current := plan.current):
            return
        self._drop_old_indexes(plan)
        if plan.loosened or (current.key and plan.changes_key):
            columns = [
                replace(c, required=False) if c.name in plan.loosened else c
                for c in current.columns.values()
            ]
            self._definitions.redefine(
                current.name, columns, () if plan.changes_key else current.key
            )
        if not plan.changes.alters_columns:
            self._add_indexes(plan)

    def alter(self, plan: PublishPlan) -> None:
        session, changes, name = self.session, plan.changes, plan.request.target
        for column in changes.added:
            added = f"{session.quote(column.name)} {column.native}"
            session.execute(f"alter table {session.table(name)} add column {added}")
        if (changes.dropped or changes.retyped) and (table := self.catalog.describe(name)):
            columns = dict(table.columns)
            for column in changes.retyped:
                columns[column.name] = replace(column, required=columns[column.name].required)
            for column in changes.dropped:
                del columns[column.name]
            self._definitions.redefine(name, list(columns.values()), table.key)
        self._add_indexes(plan)

    def _tighten(self, plan: PublishPlan) -> None:
        """Add what the old rows could break."""
        name, tightened = plan.request.target, plan.tightened
        if not (tightened or plan.changes_key):
            return
        if table := self.catalog.describe(name):
            columns = [
                replace(c, required=c.required or c.name in tightened)
                for c in table.columns.values()
            ]
            key = self._key_for(plan, table)
            if (columns, key) != (list(table.columns.values()), table.key):
                self._definitions.redefine(name, columns, key)

    def _drop_old_indexes(self, plan: PublishPlan) -> None:
        for index in plan.changes.old_indexes:
            name = self.session.table(Name(plan.request.target.schema, index))
            self.session.execute(f"drop index {name}")

    def _add_indexes(self, plan: PublishPlan) -> None:
        quote, target = self.session.quote, self.session.table(plan.request.target)
        for name, columns in plan.changes.new_indexes.items():
            if self.staging.can_index(plan.request.target, columns):
                self.session.execute(f"create index {quote(name)} on {target} ({quote(*columns)})")
