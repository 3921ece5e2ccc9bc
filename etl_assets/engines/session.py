"""One connection to a database: statements, binds, transactions, errors and named locks."""

import datetime as dt
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import sqlalchemy as sa

from etl_assets.engines import pools
from etl_assets.errors import DatabaseError, EtlError
from etl_assets.project import statements
from etl_assets.project.model import DIALECTS
from etl_assets.project.types import Name
from etl_assets.secrets import redact
from etl_assets.stopping import Stop, Stopped

Binds = Mapping[str, Any]

_PLACEHOLDERS = {"qmark": "?", "format": "%s", "pyformat": "%({})s", "named": ":{}"}
_EXTRAS = {"pymysql": "mariadb", "pymssql": "mssql"}


@dataclass(frozen=True)
class Settings:
    name: str
    url: sa.URL
    schema: str | None = None
    work_schema: str | None = None
    read_only: bool = False
    run_id: str = ""


@dataclass(frozen=True)
class Result:
    rows: Sequence[Any]
    count: int
    """The rows that the statement changed, or -1."""
    inserted_id: int = 0


class Session(ABC):
    driver: ClassVar[str | None] = None
    """SQLAlchemy's name for the driver that this class is written for."""
    connect_args: ClassVar[Mapping[str, Any]] = {}
    """Defaults, which the URL's own options override."""
    reset: ClassVar[str | None] = None
    """A statement that makes a connection as good as new. With one, connections are used again."""
    connection_class: ClassVar[type | None] = None
    """Takes the place of the driver's own."""

    connection: sa.Connection

    def __init__(self, settings: Settings, stop: Stop) -> None:
        self.settings, self.stop = settings, stop
        self.dialect = DIALECTS.get(settings.url.get_backend_name())
        self.default_schema = settings.schema

    @abstractmethod
    def cancel(self) -> None:
        """From another thread, end the statement that is running."""

    @abstractmethod
    def classify(self, error: BaseException) -> tuple[str, bool]:
        """A driver's error as its code, and whether trying again may help."""

    @abstractmethod
    def try_lock(self, name: str) -> bool:
        """Take a lock that no other session can, and that ends with this one at the latest."""

    @abstractmethod
    def unlock(self, name: str) -> None: ...

    def url(self) -> sa.URL:
        url = self.settings.url
        return url.set(drivername=self.driver) if self.driver else url

    def driver_options(self) -> Mapping[str, Any]:
        return self.connect_args

    def configure(self) -> None:  # noqa: B027
        """Set up a new session."""

    def begin(self) -> None:  # noqa: B027
        """Start a transaction, where the driver does not."""

    def adapt(self, value: Any) -> Any:
        """A value as it must be bound to compare with stored ones."""
        return value

    def explain(self, error: BaseException) -> str:
        return " ".join(str(error).split())

    @contextmanager
    def opened(self) -> Iterator[Self]:
        try:
            url = self.url()
            defaults = tuple(
                item for item in self.driver_options().items() if item[0] not in url.query
            )
            self.connection = pools.of(
                url, defaults, self.connection_class, bool(self.reset)
            ).connect()
        except ImportError as error:
            raise missing_driver(self.settings.name, error.name or "") from None
        except sa.exc.NoSuchModuleError:
            raise EtlError(
                f"SQLAlchemy knows no database called {self.settings.url.drivername}. Correct the "
                f"URL of connection {self.settings.name}, or install that database's dialect."
            ) from None
        except sa.exc.DBAPIError as error:
            failure = self._translated(error.orig or error)
            failure.args = (f"cannot connect to {self.settings.name}: {failure}",)
            raise failure from None
        self.raw: Any = self.connection.connection.driver_connection
        try:
            with self.stop.interrupting(self.cancel):
                self.configure()
                yield self
            self._release()
        except BaseException:
            with suppress(Exception):
                self.connection.invalidate()
            raise
        finally:
            with suppress(Exception):
                self.connection.close()

    def _release(self) -> None:
        """Leave no lock, setting or temporary table to the connection's next user."""
        if self.reset:
            try:
                self.execute(self.reset)
            except (DatabaseError, Stopped):
                self.connection.invalidate()

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Turn the driver's errors into ours, which hold no statement, values or password."""
        self.stop.check()
        try:
            yield
        except sa.exc.PendingRollbackError:
            raise DatabaseError("the connection was lost.", transient=True) from None
        except (sa.exc.DBAPIError, self.connection.dialect.loaded_dbapi.Error) as error:
            self.stop.check()
            raise self._translated(getattr(error, "orig", error)) from None

    def _translated(self, error: BaseException) -> DatabaseError:
        code, transient = self.classify(error)
        return DatabaseError(redact(self.explain(error)), code=code, transient=transient)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit at the end, or roll back. Within another transaction it is part of that one."""
        if self.connection.in_transaction():
            yield
            return
        with self._unit():
            self.begin()
            yield

    @contextmanager
    def _unit(self) -> Iterator[None]:
        if self.connection.in_transaction():
            yield
            return
        if self.connection.invalidated:
            # SQLAlchemy would reconnect, and we would go on without our locks.
            raise DatabaseError("the connection was lost.", transient=True)
        with self.translating():
            transaction = self.connection.begin()
        try:
            yield
            with self.translating():
                transaction.commit()
        except BaseException:
            with suppress(Exception):
                self.connection.rollback()
            raise

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """On an error, undo just this part of the transaction, and give up its locks."""
        self.execute("savepoint etl_assets")
        try:
            yield
        except Exception:
            with suppress(DatabaseError):
                self.execute("rollback to savepoint etl_assets")
                self.execute("release savepoint etl_assets")
            raise

    def execute(self, sql: str | sa.Executable, binds: Binds | Sequence[Binds] = ()) -> Result:
        """Run one statement. In text, `:name` is bound if `binds` has that name."""
        with self._unit(), self.translating():
            if isinstance(sql, str):
                result = self._send(sql, binds if isinstance(binds, Mapping) else {})
            else:
                result = self.connection.execute(sql, binds or None)
            one_row = result.is_insert and (isinstance(binds, Mapping) or not binds)
            keys = result.inserted_primary_key if one_row else None
            rows = result.all() if result.returns_rows else []
            return Result(rows, result.rowcount, keys[0] if keys else 0)

    def rows(self, sql: str | sa.Executable, /, **binds: Any) -> Sequence[Any]:
        return self.execute(sql, binds).rows

    def value(self, sql: str | sa.Executable, /, **binds: Any) -> Any:
        rows = self.rows(sql, **binds)
        return rows[0][0] if rows else None

    @contextmanager
    def cursor(self, sql: str, binds: Binds) -> Iterator[sa.CursorResult[Any]]:
        """A query whose rows stay on the server until they are fetched."""
        with self._unit(), self.translating():
            result = self._send(sql, binds, stream_results=True)
            try:
                yield result
            finally:
                with suppress(Exception):
                    result.close()

    def _send(self, sql: str, binds: Binds, **options: Any) -> sa.CursorResult[Any]:
        text, values = self.bind(sql, binds)
        options["no_parameters"] = not values
        return self.connection.exec_driver_sql(text, values or None, execution_options=options)

    def bind(self, sql: str, binds: Binds) -> tuple[str, Any]:
        """The statement and its values, in the driver's style."""
        style = self.connection.dialect.paramstyle
        used: list[str] = []

        def placeholder(mark: str) -> str | None:
            if mark[0] != ":" or mark[1:] not in binds:
                return None
            if binds[mark[1:]] is None:
                return "NULL"  # A bound NULL has no type, which PostgreSQL often cannot infer.
            used.append(mark[1:])
            return _PLACEHOLDERS[style].format(mark[1:]).replace("%", "\0")

        if binds and self.dialect == "postgres":
            sql = statements.typed_for_postgres(sql, binds)
        text = statements.substitute(sql, self.dialect, placeholder) if binds else sql
        if used and "format" in style:
            text = text.replace("%", "%%").replace("\0", "%")
        if style in ("qmark", "format"):
            return text, tuple(self.adapt(binds[name]) for name in used)
        return text, {name: self.adapt(binds[name]) for name in used}

    def quote(self, *names: str) -> str:
        """Identifiers, quoted and joined by commas."""
        preparer = self.connection.dialect.identifier_preparer
        start, end = preparer.initial_quote, preparer.final_quote
        return ", ".join(f"{start}{name.replace(end, end * 2)}{end}" for name in names)

    def table(self, name: Name) -> str:
        """A table's name as it is written in SQL."""
        return ".".join(self.quote(part) for part in (name.schema, name.table) if part)

    def attempts(self, wait: dt.timedelta | None, pause: float = 0.1) -> Iterator[None]:
        """Yields until `wait` is over, with a random pause so that waiters fall out of step."""
        deadline = time.monotonic() + (float("inf") if wait is None else wait.total_seconds())
        yield
        while time.monotonic() < deadline:
            self.stop.sleep(pause * random.uniform(0.5, 1.5))
            yield

    @contextmanager
    def lock(self, name: str, wait: dt.timedelta | None = None) -> Iterator[bool]:
        """Hold a named lock. Yields False if `wait` ran out first; with None it never does."""
        held = any(self.try_lock(name) for _ in self.attempts(wait))
        try:
            yield held
        finally:
            if held and not self.stop.fired:
                with suppress(DatabaseError):
                    self.unlock(name)


def missing_driver(connection: str, module: str) -> EtlError:
    module = module.partition(".")[0]
    package = f"'etl-assets[{_EXTRAS[module]}]'" if module in _EXTRAS else module
    return EtlError(
        f"connection {connection} needs the driver {module}. Install it: pip install {package}"
    )
