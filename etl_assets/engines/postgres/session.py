"""A connection to PostgreSQL."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

import psycopg
import sqlalchemy as sa
from psycopg.types.string import TextLoader

from etl_assets.engines.session import Binds, Session
from etl_assets.errors import DatabaseError

LOCK_NOT_AVAILABLE = "55P03"
DEADLOCK = "40P01"
UNIQUE_VIOLATION = "23505"
INSUFFICIENT_PRIVILEGE = "42501"

# A lost connection, a rolled-back transaction, a lock timeout, a server that stops or starts.
_TRANSIENT = ("08", "40001", DEADLOCK, LOCK_NOT_AVAILABLE, "57P01", "57P02", "57P03", "53300")
_PERMANENT_AT_CONNECT = ("authentication failed", "does not exist", "no password", "pg_hba.conf")

# It warns that it cannot tidy a lost connection, which we report ourselves.
logging.getLogger("psycopg").addHandler(logging.NullHandler())


class PostgresSession(Session):
    driver = "postgresql+psycopg"
    connect_args: ClassVar = {
        "connect_timeout": 15,
        "client_encoding": "utf8",
        "keepalives_idle": 30,
        "keepalives_interval": 10,
        "keepalives_count": 3,
        "prepare_threshold": None,
        "autocommit": True,  # A lone statement is then one round trip, not three.
    }
    # A new server process must fill its catalog caches, which costs more than a small load.
    reset = "discard all"

    def configure(self) -> None:
        for name in ("json", "jsonb"):
            self.raw.adapters.register_loader(name, TextLoader)
        current = self.value(
            "select current_schema(), set_config('application_name', :label, false), "
            "set_config('standard_conforming_strings', 'on', false), "
            "set_config('default_transaction_isolation', 'read committed', false)",
            label=self.label(self.settings.run_id),
        )
        if schema := self.settings.schema:
            path = (
                "concat_ws(', ', quote_ident(:schema), nullif(current_setting('search_path'), ''))"
            )
            self.execute(f"select set_config('search_path', {path}, false)", {"schema": schema})
        self.default_schema = schema or current or "public"
        # So that the server ends the statement of a client that died. Not every version can.
        with suppress(DatabaseError):
            self.execute("set client_connection_check_interval = '2s'")

    def begin(self) -> None:
        self.execute("begin")

    @contextmanager
    def cursor(self, sql: str, binds: Binds) -> Iterator[sa.CursorResult[Any]]:
        with self.transaction(), super().cursor(sql, binds) as result:
            yield result

    @staticmethod
    def label(run_id: str) -> str:
        return f"etl-assets {run_id}".strip()

    def cancel(self) -> None:
        self.raw.cancel_safe(timeout=5)

    def classify(self, error: BaseException) -> tuple[str, bool]:
        if code := getattr(error, "sqlstate", None):
            return code, code.startswith(_TRANSIENT)
        # libpq gives no code for a connection that fails or breaks.
        refused = any(words in str(error) for words in _PERMANENT_AT_CONNECT)
        return "", isinstance(error, psycopg.OperationalError) and not refused

    def explain(self, error: BaseException) -> str:
        if isinstance(error, psycopg.Error) and error.diag.message_primary:
            parts = (error.diag.message_primary, error.diag.message_detail)
            return ". ".join(part.rstrip(".") for part in parts if part) + "."
        return super().explain(error).removeprefix("connection failed: ")

    def try_lock(self, name: str) -> bool:
        return bool(self.value("select pg_try_advisory_lock(:key)", key=_key(name)))

    def unlock(self, name: str) -> None:
        self.value("select pg_advisory_unlock(:key)", key=_key(name))

    def literal(self, text: str) -> str:
        """For COMMENT and the like, which take no binds."""
        return str(psycopg.sql.Literal(text).as_string(self.raw))

    def run_all(self, statements: list[str]) -> None:
        """In one round trip."""
        if statements:
            self.execute(";\n".join(statements))


def _key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"etl-assets {name}".encode()).digest()[:8], signed=True)
