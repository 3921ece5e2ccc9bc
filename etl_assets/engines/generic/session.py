"""A connection through whichever driver SQLAlchemy has for the URL."""

import datetime as dt
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from etl_assets.engines import placeholders, poolers
from etl_assets.engines.capabilities import Capabilities
from etl_assets.engines.conditions import ONLY_COLUMNS
from etl_assets.engines.folded_names import as_matched
from etl_assets.engines.generic import reading, tsql_values
from etl_assets.engines.mariadb import server_settings
from etl_assets.engines.mariadb.users_sql import UsersSql
from etl_assets.engines.session import Batches, Binds, Result, Session
from etl_assets.errors import DatabaseError, EtlError, ignoring
from etl_assets.project.sql import statements
from etl_assets.project.types import Name

MOMENT_MS = 500
"""The longest that one attempt at a lock makes others queue behind us."""

# Drivers agree on no code for a server that does not answer.
_UNREACHABLE = re.compile(
    "connection refused|timed out|timeout expired|is unavailable|starting up", re.I
)
_SEVERAL_RESULTS = re.compile(r"\b(exec|execute|declare|begin|if|while)\b|;\s*\S", re.IGNORECASE)
# T-SQL drops this pair from a constant. Wrapped around a second pair, it leaves one.
_CONTINUATION = re.compile(r"\\(\r?\n)")
_ON_POSTGRES = Capabilities(
    error_ends_transaction=True, tells_text_types=False, collates_only_text=True, joins_by_hash=True
)


class GenericSession(Session):
    """A session that runs the statements of its dialect."""

    capabilities = Capabilities(tells_result_types=False, tells_text_types=False)

    @property
    def _driver(self) -> str | None:
        return self.settings.url.drivername.partition("+")[2] or self.dialect.driver

    def _url(self) -> sa.URL:
        scheme = self.settings.url.get_backend_name()
        backend = self.dialect.schemes.get(scheme, scheme)
        if self.dialect.is_file and self.dialect.engine != "generic":
            raise EtlError.value_free(
                f"connection {self.settings.name} is a file, which needs engine: auto."
            )
        url = self.settings.url.set(drivername="+".join(filter(None, (backend, self._driver))))
        return url.set(query={}) if self._driver == "pymysql" else url

    def _driver_options(self) -> Mapping[str, Any]:
        defaults = self.dialect.connect_args.get(self._driver or "", {})
        if self._driver != "pymysql":
            return defaults
        from etl_assets.engines.mariadb import url_options  # The driver is an extra.

        return {**defaults, **url_options.arguments(self.settings)}

    @property
    def connection_class(self) -> type | None:  # type: ignore[override]
        if self._driver != "pymysql":
            return None
        from etl_assets.engines.mariadb import wire

        return wire.Connection

    @cached_property
    def folds_names(self) -> bool:
        if self._driver == "pymysql":
            return bool(self.raw.server.folds_names)
        return bool(self.dialect.sql.folds_names and self.value(self.dialect.sql.folds_names))

    @property
    def needs_primary_keys(self) -> bool:
        """Whether the server makes no table without one."""
        return self._driver == "pymysql" and bool(self.raw.server.key_policy)

    def matched(self, name: Name) -> Name:
        """Give the name in a form that compares as the server compares it."""
        return as_matched(name, self.folds_names)

    def _configure(self) -> None:
        sql, schema = self.dialect.sql, self.settings.schema
        if self.dialect.engine == "postgres":
            self.capabilities = _ON_POSTGRES
        if self._driver == "psycopg":
            self._configure_postgres()
        for statement in sql.setup:
            self.execute(statement)
        if schema and sql.use_schema and not (self.settings.read_only and self._lacks(schema)):
            self.ensure_schema(schema)
            self.execute(sql.use_schema.format(schema=self.quote(schema)))
        self.default_schema = schema or self.connection.dialect.default_schema_name
        self._id = int(self.value(sql.session_id)) if sql.session_id else None

    def _configure_postgres(self) -> None:
        """Set up PostgreSQL. A server that only speaks its protocol may lack some of this."""
        is_pooled = False
        with ignoring(DatabaseError, during="looking for a pooler"):
            is_pooled = poolers.shares_sessions(self, self.value("select pg_backend_pid()"))
        if is_pooled:
            raise EtlError(poolers.refusal(self))
        self.value("select set_config('timezone', :zone, false)", zone=self.settings.timezone)
        with ignoring(DatabaseError, during="lifting idle timeouts"):
            self.rows(
                "select set_config(name, '0', false) from unnest(array["
                "'idle_in_transaction_session_timeout', 'idle_session_timeout']) name"
            )

    @contextmanager
    def inspecting(self) -> Iterator[sa.Inspector]:
        """Yield a new inspector, since an old one remembers what it has seen."""
        with self.transaction(), self.translating():
            yield sa.inspect(self.connection)

    def ensure_schema(self, schema: str | None) -> None:
        if schema and self._lacks(schema):
            self.execute(sa.schema.CreateSchema(schema))

    def _lacks(self, schema: str) -> bool:
        with self.inspecting() as inspector:
            return schema != inspector.default_schema_name and not inspector.has_schema(schema)

    def cancel(self) -> None:
        if self._id:
            with self.connection.engine.connect() as other:
                other.exec_driver_sql(self.dialect.sql.kill.format(id=self._id))
        else:
            getattr(self.raw, "_conn", self.raw).cancel()  # pymssql wraps its connection.

    def _classify(self, error: BaseException) -> tuple[str, bool]:
        first = error.args[0] if error.args else ""
        first = first[0] if isinstance(first, tuple) else first
        numbered = isinstance(first, int) or re.fullmatch(r"\w{5}", str(first))
        code = str(first) if numbered else getattr(error, "sqlstate", None) or ""
        # ODBC gives a general SQLSTATE, and the server's own number in brackets.
        in_brackets = re.findall(r"\((\d+)\) \(SQL", str(error))
        if not {code, *in_brackets}.isdisjoint(self.dialect.transient_errors):
            return code, True
        if not hasattr(self, "connection"):
            return code, bool(_UNREACHABLE.search(str(error)))
        return code, self.connection.invalidated

    def _explain(self, error: BaseException) -> str:
        is_mysql = self._driver == "pymysql"
        advice = server_settings.advice(self._classify(error)[0]) if is_mysql else None
        return advice or super()._explain(error)

    def try_lock(self, name: str) -> bool:
        if not self.dialect.sql.try_lock:
            return super().try_lock(name)
        return bool(self.value(self.dialect.sql.try_lock, **self._lock_binds(name)))

    def unlock(self, name: str) -> None:
        if self.dialect.sql.try_lock:
            self.execute(self.dialect.sql.unlock, self._lock_binds(name))
        else:
            super().unlock(name)

    def _lock_binds(self, name: str) -> dict[str, Any]:
        digest = self._lock_digest(name)
        return {"name": f"etl-assets-{digest.hex()[:48]}", "number": int.from_bytes(digest[:7])}

    def execute(self, sql: str | sa.Executable, binds: Binds | Sequence[Binds] = ()) -> Result:
        """Read a T-SQL batch to its end, as drivers would discard an error after a result."""
        if not (self.dialect.runs_batches and isinstance(sql, str) and self._is_compound(sql)):
            return super().execute(sql, binds)
        text, values = self.bind(sql, binds if isinstance(binds, Mapping) else {})
        with self.transaction(), self.translating():
            cursor = self.raw.cursor()
            try:
                cursor.execute(*([text, values] if values else [text]))
                return _drained(cursor)
            except self.connection.dialect.loaded_dbapi.Error as error:
                if self.connection.dialect.is_disconnect(error, self.raw, cursor):
                    self.connection.invalidate()
                raise

    def _is_compound(self, sql: str) -> bool:
        return bool(_SEVERAL_RESULTS.search(statements.code(sql, self.dialect)))

    def bind(self, sql: str, binds: Binds) -> tuple[str, Any]:
        if self.inlines_values:
            sql = tsql_values.with_times(sql, binds, self.dialect)
        style, doubles = self.connection.dialect.paramstyle, self._doubles_percent
        return placeholders.bind(
            sql, binds, self.dialect, style, self.adapt, doubles_percent=doubles
        )

    @cached_property
    def _doubles_percent(self) -> bool:
        """Whether the driver reads `%%` as `%`, which pymssql does not."""
        return str(sa.text("%").compile(dialect=self.connection.dialect)) == "%%"

    @property
    def inlines_values(self) -> bool:
        """Whether the driver writes values into the statement, in ways that `adapt` must mend."""
        return self._driver == "pymssql"

    def adapt(self, value: Any) -> Any:
        """Mend what drivers get wrong: zones and, in pymssql, bytes, NaN and backslashes."""
        if self.inlines_values:
            if isinstance(value, bytes):
                return bytearray(value)
            if isinstance(value, float) and not math.isfinite(value):
                raise EtlError(f"{value} cannot be sent to this database. Use NULL instead.")
            if isinstance(value, str) and self.dialect.continues_lines:
                return _CONTINUATION.sub(r"\\\g<0>\1", value)
        zoned = isinstance(value, dt.datetime) and value.tzinfo
        return value.astimezone(dt.UTC) if zoned else value

    def users_sql(self, sql: str = "", binds: Binds | None = None) -> AbstractContextManager[str]:
        if self._driver != "pymysql":
            return super().users_sql(sql, binds)
        return self._users_sql.running(self.exact_sql(sql), binds or {})

    def passed_on_types(self, sql: str, binds: Binds) -> list[tuple[str, str]]:
        from etl_assets.engines.text_types import result_types  # sqlglot is slow to import

        texts = result_types(self, sql, self.recorded_types)
        if self._driver != "pymysql":
            return texts
        return self._users_sql.with_instants(texts, sql, binds)

    def embedded_sql(self, sql: str) -> str:
        sql = self.exact_sql(sql)
        return self._users_sql.embedded(sql) if self._driver == "pymysql" else sql

    def exact_sql(self, sql: str, binds: Binds | None = None) -> str:
        if sql and not ONLY_COLUMNS.fullmatch(sql):
            from etl_assets.engines.text_types import require_text_use  # sqlglot is slow to import

            require_text_use(self, sql, self.recorded_types)
        return sql

    @cached_property
    def _users_sql(self) -> UsersSql:
        return UsersSql(self, self.raw.server.values["collation_connection"])

    def extract(self, sql: str, binds: Binds) -> Batches:
        return reading.extract(self, sql, binds)

    @contextmanager
    def impatient(self) -> Iterator[None]:
        """Have statements fail rather than wait for a lock for more than a moment."""
        if not self.dialect.sql.lock_timeout:
            yield
            return
        self.execute(self.dialect.sql.lock_timeout.format(milliseconds=MOMENT_MS))
        try:
            yield
        finally:
            if not self.stop.fired:
                with ignoring(DatabaseError, during="restoring the lock timeout"):
                    self.execute(self.dialect.sql.no_lock_timeout)


def _drained(cursor: Any) -> Result:
    """Read all results of a batch, and return the first rows with the first count."""
    result = Result(cursor.fetchall() if cursor.description else [], cursor.rowcount)
    while cursor.nextset():
        if cursor.description and not result.rows:
            result = Result(cursor.fetchall(), result.count)
    return result
