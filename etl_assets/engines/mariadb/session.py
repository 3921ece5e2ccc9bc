"""A connection to MariaDB or MySQL."""

import datetime as dt
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, ClassVar

import sqlalchemy as sa

from etl_assets.engines.capabilities import Capabilities
from etl_assets.engines.conditions import ONLY_COLUMNS
from etl_assets.engines.folded_names import as_matched
from etl_assets.engines.mariadb import reading, server_settings, url_options, wire
from etl_assets.engines.mariadb.information_schema import columns_of
from etl_assets.engines.mariadb.users_sql import UsersSql
from etl_assets.engines.session import Batches, Binds, Result, Session
from etl_assets.errors import DatabaseError, EtlError, ignoring
from etl_assets.project.types import Name

DUPLICATE = "1062"
NO_SUCH_TABLE = "1146"
LOCK_TIMEOUT = "1205"
INTERRUPTED = "1317"
STATEMENT_TIMEOUT = "1969"

_LOST = {"0", "1053", *map(str, range(1158, 1162)), "1927", "2002", "2003", "2006", "2013", "4031"}
# Also too many connections, and a snapshot that is older than a row or a table.
_TRANSIENT = {*_LOST, "1040", "1020", "1412"}
# Only their text tells that the cause is a full disk, mostly by the system's or InnoDB's number.
_FILE_ERRORS = {"1", "3", "1004", "1005", "1006", "1025", "1026", "1030", "1180", "3675"}
_NO_ROOM = re.compile(r"\b(errno|errcode|error):? (28|135)\b|disk is full", re.IGNORECASE)
_DAY = 86_400
_SESSIONS_OF_A_RUN = 64


class MariadbSession(Session):
    """A PyMySQL connection in strict mode, UTC and READ COMMITTED."""

    # One core of the server takes rows in at half the pace that we read them.
    capabilities = Capabilities(usual_streams=2, analyzes_before_rename=True)
    driver = "mysql+pymysql"
    connect_args: ClassVar = {"connect_timeout": 15, "charset": "utf8mb4", **wire.CONNECT_ARGS}
    connection_class = wire.Connection

    def _url(self) -> sa.URL:
        return super()._url().set(query={})

    def _driver_options(self) -> Mapping[str, Any]:
        return {**self.connect_args, **url_options.arguments(self.settings)}

    def matched(self, name: Name) -> Name:
        """Give the name in a form that compares as `lower_case_table_names` has it."""
        return as_matched(name, self.server.folds_names)

    def _configure(self) -> None:
        wire.teach_types(self.raw)
        self.server: server_settings.ServerSettings = self.raw.server
        schema = self.settings.schema
        if schema and not (self.settings.read_only and self._lacks(schema)):
            self.ensure_schema(schema)
            self.execute(f"use {self.quote(schema)}")
        ((version, database, modes),) = self.rows("select version(), database(), @@sql_mode")
        self.default_schema = schema or database
        if not self.default_schema:
            raise EtlError.value_free(
                f"the URL of connection {self.settings.name} names no database, "
                "as in mysql://user:password@host/database."
            )
        self.is_mariadb = "mariadb" in version.lower()
        self.collation = "utf8mb4_nopad_bin" if self.is_mariadb else "utf8mb4_0900_bin"
        """The collation that tells apart whatever differs, be it in case or in trailing spaces."""
        self._users_sql = UsersSql(self, self.collation)
        self._modes = list(filter(None, modes.split(",")))
        self._assign(
            sql_mode=",".join([*self._modes, "STRICT_ALL_TABLES"]),
            collation_connection=self.collation,
            time_zone="+00:00",
            sql_quote_show_create=1,
            net_write_timeout=_DAY,  # Whoever takes a query's rows may be slow.
        )
        self.execute("set session transaction isolation level read committed")
        if self.settings.run_id:
            any(self._take(badge) for badge in _badges(self.settings.run_id))

    def ensure_schema(self, schema: str | None) -> None:
        """Look first, since IF NOT EXISTS needs the right to create one, and commits."""
        if schema and self._lacks(schema):
            self.execute(f"create database if not exists {self.quote(schema)} charset utf8mb4")

    def _lacks(self, schema: str) -> bool:
        exists = "select 1 from information_schema.schemata where schema_name = :name"
        return schema != self.settings.url.database and not self.value(exists, name=schema)

    def _assign(self, **values: Any) -> None:
        self.execute(f"set session {', '.join(f'{name} = :{name}' for name in values)}", values)

    @contextmanager
    def variables(self, **values: Any) -> Iterator[None]:
        """Set session variables, for a while."""
        before = self.rows(f"select {', '.join(f'@@session.{name}' for name in values)}")[0]
        self._assign(**values)
        try:
            yield
        finally:
            if not self.stop.fired:
                with ignoring(DatabaseError, during="restoring a session variable"):
                    self._assign(**dict(zip(values, before, strict=True)))

    def plain(self) -> AbstractContextManager[None]:
        """Set the SQL mode in which our own statements mean the same on every server."""
        modes = ["STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO", "NO_ENGINE_SUBSTITUTION"]
        quoting = [mode for mode in self._modes if mode == "ANSI_QUOTES"]  # SQLAlchemy follows it.
        return self.variables(sql_mode=",".join(modes + quoting), sql_safe_updates=0)

    def unguarded(self) -> AbstractContextManager[None]:
        """Lift sql_safe_updates for a statement of ours. It goes on guarding users' SQL."""
        guarded = self.server.is_on("sql_safe_updates")
        return self.variables(sql_safe_updates=0) if guarded else nullcontext()

    def execute(self, sql: str | sa.Executable, binds: Binds | Sequence[Binds] = ()) -> Result:
        with self.unguarded() if isinstance(sql, sa.Update | sa.Delete) else nullcontext():
            return super().execute(sql, binds)

    def _send(self, sql: str, binds: Binds, **options: Any) -> sa.CursorResult[Any]:
        try:
            return super()._send(sql, binds, **options)
        except RuntimeError as error:
            if not wire.is_file_request(error):
                raise
            self.connection.invalidate()
            raise EtlError.value_free(
                "the server asked for a local file, and none is ever sent. "
                "Load the file as a table with a csv source."
            ) from None

    @contextmanager
    def cursor(self, sql: str, binds: Binds) -> Iterator[sa.CursorResult[Any]]:
        with super().cursor(sql, binds) as result:
            try:
                yield result
            finally:
                with ignoring(Exception, during="abandoning a query"):
                    wire.abandon_rows(self.raw, self.cancel)

    def users_sql(self, sql: str = "", binds: Binds | None = None) -> AbstractContextManager[str]:
        return self._users_sql.running(self.exact_sql(sql), binds or {})

    def passed_on_types(self, sql: str, binds: Binds) -> list[tuple[str, str]]:
        from etl_assets.engines.text_types import result_types  # sqlglot is slow to import

        return self._users_sql.with_instants(result_types(self, sql, self._types_of), sql, binds)

    def embedded_sql(self, sql: str) -> str:
        return self._users_sql.embedded(self.exact_sql(sql))

    def exact_sql(self, sql: str, binds: Binds | None = None) -> str:
        if not sql or ONLY_COLUMNS.fullmatch(sql):
            return sql
        from etl_assets.engines.text_types import with_numbers  # sqlglot is slow to import

        return with_numbers(self, sql, self._types_of)

    def _types_of(self, table: Name) -> dict[str, str]:
        columns = columns_of(self, table).values()
        types = {column.name: column.type.name if column.type else "" for column in columns}
        if "text" in types.values():  # A column that a model computes has no comment to tell more.
            types |= {name: type for name, type in self.recorded_types(table).items() if type}
        return types

    def extract(self, sql: str, binds: Binds) -> Batches:
        return reading.extract(self, sql, binds)

    def cancel(self) -> None:
        with self.connection.engine.connect() as other:
            other.exec_driver_sql(f"kill query {self.raw.thread_id():d}")

    def _classify(self, error: BaseException) -> tuple[str, bool]:
        code = str(error.args[0]) if error.args and isinstance(error.args[0], int) else ""
        if code in _FILE_ERRORS and _NO_ROOM.search(str(error.args[-1])):
            code = server_settings.DISK_FULL
        return code, code in _TRANSIENT

    def _explain(self, error: BaseException) -> str:
        words = str(error.args[-1]) if error.args else ""
        if advice := server_settings.advice(self._classify(error)[0]):
            return advice
        return f"{' '.join(words.split()).rstrip('.') or 'the connection was lost'}."

    def try_lock(self, name: str) -> bool:
        return self._take(self._lock_name(name))

    def unlock(self, name: str) -> None:
        self.value("select release_lock(:name)", name=self._lock_name(name))

    def _take(self, lock: str) -> bool:
        return bool(self.value("select get_lock(:name, 0)", name=lock))

    def _lock_name(self, name: str) -> str:
        return _digest(f"{self.settings.work_schema or self.default_schema}\0{name}")

    def end_sessions(self, run_id: str) -> None:
        """Kill a run's sessions. The server notices a dead client only after a statement."""
        badges = {f"b{number}": badge for number, badge in enumerate(_badges(run_id))}
        (holders,) = self.rows(
            f"select {', '.join(f'is_used_lock(:{b})' for b in badges)}", **badges
        )
        for holder in set(holders) - {None, self.raw.thread_id()}:
            with ignoring(DatabaseError, during="ending a session that may be gone"):
                self.execute(f"kill connection {holder:d}")

    def waiting(self, wait: dt.timedelta) -> AbstractContextManager[None]:
        """Set for how long a statement waits for a table or a row, to the second."""
        seconds = max(1, round(wait.total_seconds()))
        return self.variables(lock_wait_timeout=seconds, innodb_lock_wait_timeout=seconds)


def _badges(run_id: str) -> Iterator[str]:
    """Name the locks that mark a run's sessions, which have no name that others can read."""
    return (_digest(f"run {run_id} {number}") for number in range(_SESSIONS_OF_A_RUN))


def _digest(name: str) -> str:
    """Name a lock. Such names are the whole server's, and at most 64 characters long."""
    return f"etl-assets {hashlib.sha256(name.encode()).hexdigest()[:48]}"
