"""PostgreSQL behind the engine interface."""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from etl_assets.engines.base import Engine, Record
from etl_assets.engines.catalog import Referrer, Stored, StoredColumn
from etl_assets.engines.changes import Changes
from etl_assets.engines.moves import Assessment, Move, Refusal
from etl_assets.engines.postgres import catalog, copy, locks, obstacles, publishing, rename
from etl_assets.engines.postgres.session import UNIQUE_VIOLATION, PostgresSession
from etl_assets.engines.postgres.types import TYPES, type_of
from etl_assets.errors import DatabaseError
from etl_assets.project.types import Column, ColumnType, Name


class Postgres(PostgresSession, Engine):
    kind = "postgres"
    types = TYPES
    insert_clause = "overriding system value"

    def describe(self, name: Name) -> Stored | None:
        return catalog.describe(self, name)

    def is_taken(self, name: Name) -> bool:
        return catalog.find(self, name) is not None

    def referrers(self, name: Name) -> list[Referrer]:
        return catalog.referrers(self, name)

    def view_definitions(self) -> dict[Name, str]:
        rows = self.rows(
            "select schemaname, viewname, definition from pg_views "
            "where schemaname not in ('pg_catalog', 'information_schema')"
        )
        return {Name(schema, name): sql for schema, name, sql in rows if sql}

    def missing_rights(self, target: Name) -> list[str]:
        exists = self.is_taken(target)
        schemas = {self.work_name("", target).schema, self.work_name("").schema}
        missing = []
        for schema in sorted(filter(None, schemas | (set() if exists else {target.schema}))):
            sql = (
                "select has_schema_privilege(oid, 'create') from pg_namespace where nspname = :name"
            )
            if (allowed := self.value(sql, name=schema)) is False:
                missing.append(f"create on schema {schema}")
            elif not (
                allowed or self.value("select has_database_privilege(current_database(), 'create')")
            ):
                missing.append(f"create on the database, to make schema {schema}")
        if not exists:
            return missing
        if not self.value("select has_schema_privilege(:name, 'usage')", name=target.schema):
            return [*missing, f"usage on schema {target.schema}"]
        for right in ("select", "insert", "update", "delete"):
            if not catalog.ask(self, target, "select has_table_privilege(@table, :r)", r=right)[0][
                0
            ]:
                missing.append(f"{right} on {target}")
        sequences = catalog.sequences(self, target)
        return missing + [
            f"usage, update on sequence {s.name}" for s in sequences if not s.settable
        ]

    def require_visible(self, name: Name) -> None:
        if catalog.hides_rows(self, name):
            raise Refusal(
                name,
                f"row security may hide rows of {name} from our user. Give it BYPASSRLS, "
                "or a policy for all commands with using (true).",
            )

    def ensure_schema(self, schema: str | None) -> None:
        """IF NOT EXISTS alone needs the right to create one, and fails when two do it at once."""
        exists = "select 1 from pg_namespace where nspname = :name"
        if schema and not self.value(exists, name=schema):
            self.execute("select pg_advisory_xact_lock(hashtext(:name))", {"name": schema})
            if not self.value(exists, name=schema):
                self.execute(f"create schema {self.quote(schema)}")

    def close_to_readers(self, name: Name) -> None:
        self.run_all(rename.revoking(self.table(name), catalog.grants(self, name)))

    def write(
        self,
        name: Name,
        columns: Sequence[Column],
        key: Sequence[str],
        batches: Iterable[pa.RecordBatch],
    ) -> None:
        with self.transaction():
            self.ensure_schema(name.schema)  # on its own, or other loads would wait for this one
        with self.transaction():
            self.create(name, map(self.stored, columns))
            copy.copy_in(self, name, columns, batches)

    def index_key(self, name: Name, key: Sequence[str]) -> bool:
        index = self.quote(self.shorten(f"{name.table}_key"))
        try:
            self.execute(f"create unique index {index} on {self.table(name)} ({self.quote(*key)})")
        except DatabaseError as error:
            if error.code != UNIQUE_VIOLATION:
                raise
            return False
        return True

    def drop(self, name: Name) -> None:
        with self.transaction():
            locks.take(self, [f"drop table if exists {self.table(name)}"], 2.5)

    def result_types(self, result: sa.CursorResult[Any]) -> list[ColumnType | None]:
        described = [(c.type_code, c.type_display) for c in result.cursor.description]
        sql = (
            "select format_type(coalesce(nullif(t.typbasetype, 0), t.oid), null) "
            "from unnest(cast(:oids as oid[])) with ordinality k(oid, place) "
            "join pg_type t using (oid) order by k.place"
        )
        natives = self.rows(sql, oids=[oid for oid, _ in described])
        sizes = [
            shown[shown.find("(") :].partition(")")[0] if "(" in shown else ""
            for _, shown in described
        ]
        return [
            type_of(f"{native}{size}{')' * bool(size)}")
            for (native,), size in zip(natives, sizes, strict=True)
        ]

    def publish(self, moves: Sequence[Move], record: Record) -> None:
        publishing.publish(self, moves, record)

    def obstacles(self, current: Stored, changes: Changes) -> list[str]:
        return obstacles.obstacles(self, current.name)

    def changed_by_conversion(self, staged: StoredColumn, current: StoredColumn) -> str | None:
        if staged.native == "json":
            return None  # It has no equality, and jsonb changes only its spelling.
        return super().changed_by_conversion(staged, current)

    def _owns(self, name: Name) -> bool:
        found = catalog.find(self, name)
        return bool(found and found.owned)

    def _constraints(self, assessment: Assessment) -> list[str]:
        """The ALTER TABLE actions that `constrain` needs. Someone else's table is left as it is."""
        changes, current, target = assessment.changes, assessment.current, assessment.move.target
        if not current or not self._owns(target):
            return []
        actions = []
        if current.key != changes.key:
            old = [index.name for index in catalog.indexes(self, target) if index.kind == "p"]
            actions += [f"drop constraint {self.quote(name)}" for name in old]
            actions += [f"add primary key ({self.quote(*changes.key)})"] if changes.key else []
        for name in assessment.staged.columns:
            was = name in current.columns and current.columns[name].required
            # Rows that stay have no value for a new column.
            possible = assessment.move.scope.is_whole
            if was != (name in changes.required) and (was or possible):
                actions.append(f"alter {self.quote(name)} {'drop' if was else 'set'} not null")
        return actions

    def redefines(self, assessment: Assessment) -> bool:
        """Whether publishing in place needs the lock that keeps readers out too."""
        changes = assessment.changes
        return bool(changes.alters_columns or changes.old_indexes or self._constraints(assessment))

    def alter(self, assessment: Assessment) -> None:
        changes, quote = assessment.changes, self.quote
        actions = [f"add {quote(c.name)} {c.native}" for c in changes.added]
        actions += [f"drop {quote(c.name)}" for c in changes.dropped]
        actions += [
            f"alter {quote(c.name)} type {c.native} using cast({quote(c.name)} as text)::{c.native}"
            for c in changes.retyped
        ]
        self.execute(f"alter table {self.table(assessment.move.target)} {', '.join(actions)}")

    def constrain(self, assessment: Assessment) -> None:
        target, changes = assessment.move.target, assessment.changes
        table = self.table(target)
        if actions := self._constraints(assessment):
            self.execute("set constraints all immediate")  # ALTER refuses while any are pending.
            self.execute(f"alter table {table} {', '.join(actions)}")
        if self._owns(target):
            for name in changes.old_indexes:
                self.execute(f"drop index if exists {self.table(Name(target.schema, name))}")
            for name, columns in changes.new_indexes.items():
                self.execute(f"create index {self.quote(name)} on {table} ({self.quote(*columns)})")

    def analyze(self, name: Name, *, renamed: bool, whole: bool) -> str | None:
        if renamed:
            return None  # It was analyzed before it took the name.
        if not self._owns(name):
            return f"our user may not analyze {name}, so its statistics are left to autovacuum."
        self.execute(f"analyze {self.table(name)}")
        return None

    def end_sessions(self, run_id: str) -> None:
        self.execute(
            "select pg_terminate_backend(pid) from pg_stat_activity "
            "where application_name = :label and usename = current_user "
            "and pid <> pg_backend_pid()",
            {"label": self.label(run_id)},
        )
