"""What running dbt's SQL takes on DuckDB."""

import datetime as dt
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, cast

from etl_assets.dialects import POSTGRES_QUOTING
from etl_assets.engines import Engine
from etl_assets.engines.duckdb.catalog import DuckdbCatalog
from etl_assets.engines.duckdb.definitions import Definitions, mentions, on_table
from etl_assets.engines.duckdb.paths import anchored, require_unshadowed
from etl_assets.engines.duckdb.session import DuckdbSession
from etl_assets.engines.duckdb.spelling import literal
from etl_assets.engines.plan import PublishRequest
from etl_assets.errors import DatabaseError, EtlError
from etl_assets.features.dbt.backend import Action, Answer, Backend
from etl_assets.features.dbt.notes import Notes
from etl_assets.project.dbt.process import Link
from etl_assets.project.dbt_manifest import Manifest
from etl_assets.project.sql import statements
from etl_assets.project.types import Name

_FOR_ALL_CONNECTIONS = re.compile(
    r"(?:^|;)\s*(attach|(?:re)?set\b(?!\s+(?:session|variable)\b)|pragma(?=\s+\w+\s*=)"
    r"|create\s+(?:or\s+replace\s+)?(?:temporary\s+)?secret)\b",
    re.IGNORECASE,
)
"""Finds the statements whose effect may last for as long as the file is open."""
_EXPORT = re.compile(
    r"""\s*(?:export\s+database|copy\b(?:'[^']*'|"[^"]*"|[^'"])*\bto)\s*'""", re.IGNORECASE
)
_PLACEHOLDER = re.compile("|".join([*POSTGRES_QUOTING, r"\?"]), re.DOTALL)


class DuckdbBackend(Backend):
    """A session that keeps the file while dbt works on one node."""

    exists_already, not_read_only, temporary_schema = ("Exists",), ("ReadOnly",), "temp.main"
    placeholder, case_matters = "?", False
    session: DuckdbSession

    def __init__(self, engine: Engine, manifest: Manifest) -> None:
        super().__init__(engine, manifest)
        self._catalog = cast(DuckdbCatalog, engine.catalog)
        self._definitions = Definitions(self.session, self._catalog)
        self._is_reading = False

    def other_database(self, link: Link) -> str | None:
        link.ask("wait_until_started")  # Meanwhile, others may have the file.
        target, session = self.manifest.target, self.session
        file = Path(self.manifest.folder, Path(str(target["path"])).expanduser())
        is_same = (file.resolve(), target["database"]) == (session.file, session.settings.database)
        return None if is_same else str(file)

    def conversation(self) -> AbstractContextManager[None]:
        return self.session.keeping_state()

    def run(self, sql: str) -> Answer:
        session, code = self.session, statements.code(sql, self.session.dialect)
        session.must_reopen |= bool(_FOR_ALL_CONNECTIONS.search(code))
        if re.search(r"\b(copy|export|import|attach)\b", code, re.IGNORECASE):
            pieces = statements.split(statements.uncommented(sql, session.dialect), session.dialect)
            sql = ";".join(map(self._with_dbts_paths, pieces))
        require_unshadowed(sql, Path(self.manifest.folder))
        with session.translating():
            result = session.raw.borrowed.execute(sql)
            if not (result and result.description):
                return Answer()
            columns = [(name, str(type)) for name, type, *_ in result.description]
            count = result.rowcount
            return Answer(columns, result.fetchall(), count)

    def _with_dbts_paths(self, statement: str) -> str:
        """Have the path of a file that a statement writes or attaches start from dbt's folder."""
        if self._is_reading and _EXPORT.match(statement):  # DuckDB would allow it.
            error = DatabaseError.value_free("it writes a file.")
            error.code, error.kind = "ReadOnly", "read_only"
            raise error
        return anchored(statement, Path(self.manifest.folder))

    def run_at_start(self, sql: str) -> Answer:
        if found := _FOR_ALL_CONNECTIONS.search(statements.code(sql, self.session.dialect)):
            raise EtlError.value_free(
                f"{found[1].upper()} in on-run-start would not last, since the file is closed "
                "between steps. Use the profile's `settings`, or a pre-hook."
            )
        return self.run(sql)

    def with_values(self, sql: str, values: Any) -> str:
        written = map(_written, values)
        return _PLACEHOLDER.sub(lambda found: next(written) if found[0] == "?" else found[0], sql)

    def use_dbt_settings(self, *, is_local: bool) -> None:
        manifest, quote = self.manifest, self.session.quote
        wanted = ["reset session timezone", "reset session search_path"]
        wanted.append(f"set session file_search_path = {literal(manifest.folder)}")
        wanted += [f"load {quote(name)}" for name in manifest.extensions]
        self.run(";".join(wanted))
        for name, value in manifest.settings.items():
            try:
                self.run(f"set session {quote(name)} = {literal(value)}")
            except DatabaseError:  # Some can be set only for all connections.
                self.run(f"set {quote(name)} = {literal(value)}")

    def spellings(self, table: Name) -> Sequence[str]:
        schema, database = table.schema or "", self.session.settings.database or ""
        return [schema, database] if schema.lower() == "main" else [schema]

    def building(self, *, is_rehearsal: bool) -> AbstractContextManager[None]:
        """Begin no transaction for a rehearsal, since no part of one can be made read-only."""
        return nullcontext() if is_rehearsal else self.session.transaction()

    def testing(self) -> AbstractContextManager[None]:
        return self.reading_only() if self.session.settings.guards_production else super().testing()

    @contextmanager
    def reading_only(self) -> Iterator[None]:
        if self._is_reading:
            yield
            return
        with self.session.snapshot():
            self._is_reading = True
            try:
                yield
            finally:
                self._is_reading = False

    def create_temporary_view(self, name: str, spare_name: str, select: str) -> Name:
        self.run(f"create temporary view {self.session.quote(spare_name)} as {select}")
        return Name(None, spare_name)

    def create_like(self, name: Name, model: Name, *, is_unlogged: bool) -> None:
        described = self._catalog.describe(model)
        assert described
        columns = self._definitions.columns(model, described.columns.values())
        self.session.execute(f"create table {self.session.table(name)} ({', '.join(columns)})")

    def fingerprint(self, table: Name) -> str:
        """Hash all the rows, since DuckDB does not tell when one was written."""
        hashed = f"select sum(hash(*columns(*))) from {self.session.table(table)}"
        return str(self.session.value(hashed))

    def has_changed(self, table: Name, staging: Name, fingerprint: str) -> bool:
        return self.fingerprint(table) != fingerprint

    def detach(self, staging: Name, target: Name, notes: Notes) -> None:
        """Take off the indexes, which forbid a rename, and foreign keys, which one would spoil."""
        session, is_fresh = self.session, notes.extent == "fresh"
        for index in self._catalog.about(staging, "indexes"):
            session.execute(f"drop index {session.table(Name(staging.schema, index.index_name))}")
            if is_fresh:
                notes.after.insert(0, on_table(session.table(target), index.sql))
        constraints = self._definitions.constraints(staging) if is_fresh else []
        notes.constraints = [each.constraint_text for each in constraints]
        if any(each.referenced_table for each in constraints):
            own = [each.constraint_text for each in constraints if not each.referenced_table]
            self._definitions.constrain(staging, own)

    def clearing(self, request: PublishRequest, own: Collection[Name]) -> list[Action]:
        session, definitions, target = self.session, self._definitions, request.target
        drops = [
            f"drop index {session.table(Name(target.schema, name))}"
            for (name,) in self._catalog.about(target, "indexes", "index_name")
            if name not in request.owned.indexes
        ]
        drops += [f"comment on {what} is null" for _, what, _ in definitions.commented(target)]
        actions: list[Action] = [partial(session.execute, statement) for statement in drops]
        names = {str(name).lower() for name in own}
        for child in {key.table for key in self._catalog.referrers(target)} - {target}:
            if str(child).lower() in names:
                actions.append(partial(self._cut_loose, child, target))
        if definitions.constraints(target):
            actions.append(partial(self._constrain, target, []))
        return actions

    def _cut_loose(self, child: Name, parent: Name) -> None:
        kept = [
            each.constraint_text
            for each in self._definitions.constraints(child)
            if (each.referenced_table or "").lower() != parent.table.lower()
        ]
        self._constrain(child, kept)

    def _constrain(self, name: Name, constraints: Sequence[str]) -> None:
        with self._definitions.unreferenced([name]):
            self._definitions.constrain(name, constraints)

    def may_break_views(self, table: Name, columns: Sequence[str]) -> bool:
        return bool(self._views_over(table))

    def _views_over(self, table: Name) -> list[Name]:
        """List the views that name a table, or name such a view."""
        others, reached = self._catalog.view_definitions(), [table]
        others.pop(table, None)
        for name in reached:
            found = [view for view, sql in others.items() if mentions(sql, name.table)]
            reached += found
            others = {view: sql for view, sql in others.items() if view not in found}
        return reached[1:]

    @contextmanager
    def minding_views(
        self,
        request: PublishRequest,
        other_select: Callable[[Name], str | None],
        give_up: Callable[[Name, DatabaseError], None],
    ) -> Iterator[None]:
        """Try the views before and after. They find their tables by name, and so can stay."""
        working = [view for view in self._views_over(request.target) if not self._fault_of(view)]
        yield
        for view in working:
            if fault := self._fault_of(view):
                give_up(view, fault)

    def _fault_of(self, view: Name) -> DatabaseError | None:
        try:
            self.session.execute(f"select * from {self.session.table(view)} limit 0")
        except DatabaseError as error:
            return error
        return None

    def before_post_hooks(self, target: Name, notes: Notes) -> None:
        present = {each.constraint_text for each in self._definitions.constraints(target)}
        if notes.constraints and present != set(notes.constraints):
            self._constrain(target, notes.constraints)


def _written(value: Any) -> str:
    """Write a value as a literal of the type that it would be bound as."""
    if value is None or isinstance(value, int):
        return "null" if value is None else f"({value})"
    if isinstance(value, Decimal) and value.is_finite():
        return f"({value:f})"
    if isinstance(value, dt.timedelta):
        return f"to_microseconds({value // dt.timedelta(microseconds=1)})"
    text = literal(str(value))
    if isinstance(value, dt.datetime):
        return f"{text}::{'timestamptz' if value.tzinfo else 'timestamp'}"
    if isinstance(value, dt.date):
        return f"{text}::date"
    return f"{text}::double" if isinstance(value, float | Decimal) else text
