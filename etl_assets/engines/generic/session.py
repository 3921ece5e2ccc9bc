"""A connection through whichever driver SQLAlchemy has for the URL."""

import hashlib
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from filelock import BaseFileLock, FileLock, Timeout

from etl_assets.engines.generic.backends import BACKENDS, Backend
from etl_assets.engines.session import Session, Settings
from etl_assets.errors import DatabaseError, EtlError
from etl_assets.stopping import Stop

MOMENT_MS = 500
"""The longest that one attempt at a lock makes others queue behind us."""

# Drivers agree on no code for a server that does not answer.
_UNREACHABLE = re.compile(
    "connection refused|timed out|timeout expired|is unavailable|starting up", re.I
)


class GenericSession(Session):
    def __init__(self, settings: Settings, stop: Stop) -> None:
        super().__init__(settings, stop)
        name = settings.url.get_backend_name()
        if name == "sqlite":
            raise EtlError(f"connection {settings.name} is SQLite, which needs engine: auto.")
        self._backend_name = "postgresql" if name == "postgres" else name
        self.backend = BACKENDS.get(self._backend_name, Backend())
        self._files: dict[str, BaseFileLock] = {}

    @property
    def _driver(self) -> str | None:
        return self.settings.url.drivername.partition("+")[2] or self.backend.driver

    def url(self) -> sa.URL:
        name = "+".join(filter(None, (self._backend_name, self._driver)))
        return self.settings.url.set(drivername=name)

    def driver_options(self) -> Mapping[str, Any]:
        return self.backend.connect_args.get(self._driver or "", {})

    @contextmanager
    def opened(self) -> Iterator[Self]:
        try:
            with super().opened():
                yield self
        finally:
            for name in list(self._files):
                self.unlock(name)

    def configure(self) -> None:
        backend, schema = self.backend, self.settings.schema
        for statement in backend.setup:
            self.execute(statement)
        if schema and backend.use_schema and not (self.settings.read_only and self._lacks(schema)):
            self.ensure_schema(schema)
            self.execute(backend.use_schema.format(schema=self.quote(schema)))
        self.default_schema = schema or self.connection.dialect.default_schema_name
        self._id = int(self.value(backend.session_id)) if backend.session_id else None

    @contextmanager
    def inspecting(self) -> Iterator[sa.Inspector]:
        """A new inspector each time, since one remembers what it has seen."""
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
                other.exec_driver_sql(self.backend.kill.format(id=self._id))
        else:
            getattr(self.raw, "_conn", self.raw).cancel()  # pymssql wraps its connection.

    def classify(self, error: BaseException) -> tuple[str, bool]:
        first = error.args[0] if error.args else ""
        first = first[0] if isinstance(first, tuple) else first
        numbered = isinstance(first, int) or re.fullmatch(r"\w{5}", str(first))
        code = str(first) if numbered else getattr(error, "sqlstate", None) or ""
        if not hasattr(self, "connection"):
            return code, bool(_UNREACHABLE.search(str(error)))
        return code, self.connection.invalidated or code in self.backend.busy

    def try_lock(self, name: str) -> bool:
        binds = self._lock_binds(name)
        if self.backend.try_lock:
            return bool(self.value(self.backend.try_lock, **binds))
        lock = FileLock(Path(tempfile.gettempdir(), f"{binds['name']}.lock"), thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return False
        self._files[name] = lock
        return True

    def unlock(self, name: str) -> None:
        if self.backend.try_lock:
            self.execute(self.backend.unlock, self._lock_binds(name))
        else:
            self._files.pop(name).release()

    def _lock_binds(self, name: str) -> dict[str, Any]:
        ledger = self.settings.work_schema or self.default_schema
        digest = hashlib.sha256(f"{self.settings.url.database}\0{ledger}\0{name}".encode()).digest()
        return {"name": f"etl-assets-{digest.hex()[:48]}", "number": int.from_bytes(digest[:7])}

    @contextmanager
    def impatient(self) -> Iterator[None]:
        """Statements fail rather than wait for a lock for more than a moment."""
        if not self.backend.lock_timeout:
            yield
            return
        self.execute(self.backend.lock_timeout.format(milliseconds=MOMENT_MS))
        try:
            yield
        finally:
            if not self.stop.fired:
                with suppress(DatabaseError):
                    self.execute(self.backend.no_lock_timeout)
