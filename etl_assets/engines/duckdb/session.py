"""A session with a DuckDB file, which it has open only while it needs it."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Self

import duckdb
import sqlalchemy as sa

from etl_assets.engines import pools, waiting
from etl_assets.engines.capabilities import Capabilities
from etl_assets.engines.conditions import ONLY_COLUMNS
from etl_assets.engines.duckdb import paths, values
from etl_assets.engines.duckdb.driver import Link
from etl_assets.engines.duckdb.spelling import literal
from etl_assets.engines.duckdb.turns import Connection, turn_at
from etl_assets.engines.named_locks import LocksBesideFile
from etl_assets.engines.session import Batches, Binds, Session
from etl_assets.errors import EtlError
from etl_assets.project.types import Name

MEMORY_LIMIT = "1GiB"

_CODES = {
    "Referenced": r"Constraint Error: .* is still referenced|Catalog Error: Could not drop",
    "Exists": r"Catalog Error: .* already exists",
    "Constraint": r"Constraint Error",
    "ReadOnly": r"TransactionContext Error: .* read-only mode",
    "Conflict": r"TransactionContext Error: .*(onflict|another transaction)",
}
"""Names for the errors that we tell apart. DuckDB has no codes."""


class DuckdbSession(LocksBesideFile, Session):
    """A session that borrows a connection for each transaction, and keeps nothing in it."""

    capabilities = Capabilities(
        error_ends_transaction=True,
        has_savepoints=False,
        tells_text_types=False,
        collates_only_text=True,
        joins_by_hash=True,
        alters_keys=False,
        analyzes_before_rename=True,
        replaces_views_atomically=True,
    )
    driver = "duckdb+etl_assets"
    connection_class = Link
    must_reopen = False
    """Whether a user's SQL has set something for all connections, which is not to last."""

    @cached_property
    def file(self) -> Path:
        return Path(str(self.settings.url.database)).resolve()

    @contextmanager
    def opened(self) -> Iterator[Self]:
        """Open the session, but not yet the file: its first statement waits for that."""
        settings = self.settings
        self.default_schema, self._wait = settings.schema or "main", settings.lock_wait
        if not settings.read_only:
            self._require_folder()
        elif not (self.file in settings.written_files or self.file.exists()):
            raise EtlError.value_free(
                f"cannot connect to {settings.name}: there is no {self.file}."
            )
        self.turn = turn_at(self.file, settings.written_files)
        self.turn.sessions.add(self)
        try:
            with super().opened():
                vars(self.connection.dialect)["catalog"] = (settings.database or "").lower()
                yield self
        finally:
            self.turn.leave(self, keeps_open=pools.keeps_files_open(settings.run_id))

    def _url(self) -> sa.URL:
        return super()._url().set(query={})

    @contextmanager
    def _unit(self) -> Iterator[None]:
        with self._borrowing(), super()._unit():
            yield

    @contextmanager
    def _borrowing(self) -> Iterator[None]:
        if self.raw.borrowed:
            yield
            return
        with ExitStack() as self._after_use, ExitStack() as stack:
            with self.translating():
                self.raw.borrowed = stack.enter_context(self._borrowed())
            stack.callback(setattr, self.raw, "borrowed", None)
            yield

    @contextmanager
    def keeping_state(self) -> Iterator[None]:
        """Keep one connection across transactions. Its settings and temporary tables then go."""
        with self._borrowing():
            self._after_use.callback(self._forget_state)
            yield

    def _forget_state(self) -> None:
        self.turn.disconnect(self)
        if self.must_reopen:
            self.must_reopen = not self.turn.close()

    @contextmanager
    def connected(self) -> Iterator[Connection]:
        """Keep the file open, and yield our connection to it. This begins no transaction."""
        with self._unit(), self.translating():
            yield self.raw.borrowed

    @contextmanager
    def _borrowed(self) -> Iterator[Connection]:
        settings = self.settings
        if settings.read_only and not self.file.exists():  # Opening would create it.
            with duckdb.connect(config={"autoinstall_known_extensions": False}) as empty:
                yield empty
            return
        if str(settings.url.query.get("access_mode")).lower() == "read_only":
            modes = [True]
        elif self.file not in settings.written_files:
            modes = [True, False] if settings.read_only else [False]
        else:  # A run that held it read-only would stand in its own way.
            modes = [False, True] if settings.read_only and not settings.run_id else [False]
        wait = waiting.at_most(self._wait)
        with self.turn.using(
            self, self.file, modes, settings.run_id, wait, self.stop, self._set_up
        ) as connection:
            yield connection

    def _set_up(self, connection: Connection, spill: str | None) -> None:
        """Set up a file that has just been opened, or else this session's connection to it."""
        if spill:
            stated = dict(self.settings.url.query)
            stated.pop("access_mode", None)
            is_ours = connection.execute("from duckdb_connection_count()").fetchall() == [(1,)]
            usual = {"memory_limit": MEMORY_LIMIT, "temp_directory": spill} if is_ours else {}
            options = usual | stated
            options["autoinstall_known_extensions"] = "false"
            # Or a query that is only tried, such as that of a broken view, would undo a swap.
            options["default_transaction_invalidation_policy"] = (
                "SYNTACTIC_ERRORS_DO_NOT_INVALIDATE"
            )
            for name, value in options.items():
                connection.execute(f"set {self.quote(name)} = {literal(str(value))}")
            return
        connection.execute(
            f"set session timezone = {literal(self.settings.timezone)}; "
            f"set session file_search_path = {literal(str(self.settings.folder))}; "
            "set python_enable_replacements = false; set enable_progress_bar = false"
        )
        self._use_schema(connection)

    def _use_schema(self, connection: Connection) -> None:
        if self.settings.schema:
            path = map(self.quote, (self.settings.database or "", self.settings.schema))
            with suppress(duckdb.CatalogException):  # It is not made yet.
                connection.execute(f"set search_path = {literal('.'.join(path))}")

    def ensure_schema(self, schema: str | None) -> None:
        if schema and schema != "main":
            with self.connected() as connection:
                database = self.quote(self.settings.database or "")
                self.execute(f"create schema if not exists {database}.{self.quote(schema)}")
                self._use_schema(connection)

    def table(self, name: Name) -> str:
        if not name.schema:
            return self.quote(name.table)
        schema = self.connection.dialect.identifier_preparer.quote_schema(name.schema)
        return f"{schema}.{self.quote(name.table)}"

    def _begin(self) -> None:
        self.execute("begin")

    def stand_aside(self) -> None:
        self.turn.close()

    def obstacles_to_writing(self) -> list[str]:
        try:
            self._require_folder()
        except EtlError as error:
            return [str(error)]
        return []

    def cancel(self) -> None:
        if connection := self.raw.borrowed:
            connection.interrupt()

    def _classify(self, error: BaseException) -> tuple[str, bool]:
        found = (code for code, words in _CODES.items() if re.match(words, str(error)))
        return next(found, ""), False

    def _explain(self, error: BaseException) -> str:
        """Leave out the statement, and the advice to change settings that are ours."""
        text = " ".join(re.split(r"\n+LINE \d+:|\n+Possible solutions", str(error))[0].split())
        if isinstance(error, duckdb.OutOfMemoryException):
            return f"{text}. To allow more, end the connection's URL with ?memory_limit=8GB."
        return text

    def exact_sql(self, sql: str, binds: Binds | None = None) -> str:
        if not sql or ONLY_COLUMNS.fullmatch(sql):
            return sql
        sql = paths.anchored(sql, self.settings.folder)
        paths.require_unshadowed(sql, self.settings.folder)
        from etl_assets.engines.text_types import with_numbers  # sqlglot is slow to import

        return with_numbers(self, sql, self.recorded_types)

    def passed_on_types(self, sql: str, binds: Binds) -> list[tuple[str, str]]:
        from etl_assets.engines.text_types import result_types  # sqlglot is slow to import

        return result_types(self, sql, self.recorded_types)

    def extract(self, sql: str, binds: Binds) -> Batches:
        with self.connected() as connection:
            statement, bound = self.bind(self.exact_sql(sql, binds), binds)
            passed_on = [type for _, type in self.passed_on_types(sql, binds)]
            for batch in values.batches_of(connection, statement, bound, passed_on):
                self.stop.check()
                yield batch
