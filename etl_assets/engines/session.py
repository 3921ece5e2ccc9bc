"""An engine's first part: one connection, with its statements and transactions."""

import datetime as dt
from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import pyarrow as pa
import sqlalchemy as sa

from etl_assets.engines import arrow, placeholders, pools
from etl_assets.engines.capabilities import Capabilities
from etl_assets.engines.named_locks import NamedLocks
from etl_assets.engines.presentation import presented
from etl_assets.engines.replies import Reply
from etl_assets.engines.settings import Settings, missing_driver
from etl_assets.errors import DatabaseError, EtlError, ignoring, quoting, value_free
from etl_assets.project.types import Name
from etl_assets.secrets import redact
from etl_assets.stopping import Stop, Stopped

Binds = Mapping[str, Any]
Batches = Generator[pa.RecordBatch, None, None]


@dataclass(frozen=True)
class Result:
    """What one statement returned."""

    rows: Sequence[Any]
    count: int
    """The rows that the statement changed, or -1."""
    inserted_id: int = 0


class Session(NamedLocks):
    """One connection. Once lost it is not replaced, since its locks have gone with it."""

    capabilities = Capabilities()
    driver: ClassVar[str | None] = None
    """SQLAlchemy's name for the driver that this class is written for."""
    connect_args: ClassVar[Mapping[str, Any]] = {}
    """Defaults, which the URL's own options override."""
    reset: str | None = None
    """A statement that makes a connection as good as new. With one, connections are used again,
    and `_configure` must reckon with one that has been lost meanwhile."""
    connection_class: ClassVar[type | None] = None
    """The class that takes the place of the driver's own connection."""

    def __init__(self, settings: Settings, stop: Stop) -> None:
        super().__init__(settings, stop)
        self.dialect = settings.dialect
        self.recorded_types: Callable[[Name], Mapping[str, str]] = lambda table: {}
        """Gives the names of our types for a table's columns, where the catalog cannot."""

    @abstractmethod
    def cancel(self) -> None:
        """End the statement that is running. It is called from another thread."""

    @abstractmethod
    def _classify(self, error: BaseException) -> tuple[str, bool]:
        """Give the code of a driver's error, and whether trying again may help."""

    def _url(self) -> sa.URL:
        url = self.settings.url
        return url.set(drivername=self.driver) if self.driver else url

    def _driver_options(self) -> Mapping[str, Any]:
        return self.connect_args

    def _configure(self) -> None:
        """Set up a new session."""

    def _begin(self) -> None:
        """Start a transaction, where the driver does not."""

    def ensure_schema(self, schema: str | None) -> None:
        """Create the schema if it is missing."""

    def obstacles_to_writing(self) -> list[str]:
        """Tell `doctor` why a run could write nothing through this connection."""
        return []

    def _searched_schemas(self) -> list[str]:
        """List where a name without a schema is looked for, be there such a schema or not."""
        return [self.default_schema or ""]

    def batch(self, is_on: bool = True) -> AbstractContextManager[None]:
        """Let statements wait, and travel together when a result is looked at or the block ends.

        An error may then come later too, though not beyond its savepoint or transaction. Each text
        must be one statement.
        """
        return nullcontext()

    def provisional(self) -> AbstractContextManager[None]:
        """Let commits not wait for the disk, for what a power cut may as well undo.

        Any later commit outside it makes these last too. Enter it outside a transaction.
        """
        return nullcontext()

    def _reuse(self) -> bool | str:
        """Whether the connection serves later sessions, as `pools.of` takes that."""
        return bool(self.reset)

    def end_sessions(self, run_id: str) -> None:
        """End the sessions that a dead run left behind, where the database does not notice."""

    @contextmanager
    def lock_timeout(self, wait: dt.timedelta) -> Iterator[None]:
        """Set for how long `transaction` waits, where starting one takes a lock."""
        yield

    def stand_aside(self) -> None:
        """Close a file that takes one process at a time, since users' code is about to run."""

    def adapt(self, value: Any) -> Any:
        """Give a value as it must be bound to compare with stored ones."""
        return value

    def exact_sql(self, sql: str, binds: Binds | None = None) -> str:
        """Give a user's statement as it must be written for its values to be exact here."""
        return sql

    def passed_on_types(self, sql: str, binds: Binds) -> list[tuple[str, str]]:
        """List a query's columns, each with our type if the catalog may not show it, or else ""."""
        return []

    def embedded_sql(self, sql: str) -> str:
        """Give a user's query as it must be written to run within a statement of ours."""
        return self.exact_sql(sql)

    def users_sql(self, sql: str = "", binds: Binds | None = None) -> AbstractContextManager[str]:
        """Yield a user's statement as it is to be run within, under the settings that it expects.

        Leaving raises if the database has cut a result short. `extract` and `Staging.build` do
        this themselves. Around a script, give no `sql`: its statements then share the settings.
        """
        return nullcontext(sql and self.exact_sql(sql, binds))

    def _explain(self, error: BaseException) -> str:
        return " ".join(str(error).split())

    def _connect(self) -> None:
        try:
            url = self._url()
            defaults = tuple(
                item for item in self._driver_options().items() if item[0] not in url.query
            )
            self.connection = pools.of(
                url, defaults, self.connection_class, self._reuse()
            ).connect()
        except ImportError as error:
            raise missing_driver(self.settings, error) from None
        except sa.exc.NoSuchModuleError:
            raise EtlError.value_free(
                f"SQLAlchemy knows no database called {self.settings.url.drivername}. Correct "
                f"the URL of connection {self.settings.name}, or install that database's "
                "dialect."
            ) from None
        except sa.exc.DBAPIError as error:
            failure = self._translated(error.orig or error)
            failure.args = (value_free(f"cannot connect to {self.settings.name}: {failure}"),)
            failure.kind = "connect"
            raise failure from None
        self.raw: Any = self.connection.connection.driver_connection

    @contextmanager
    def opened(self) -> Iterator[Self]:
        self._connect()
        try:
            with self._locks_to_end:
                with self.stop.interrupting(self.cancel):
                    self._configure()
                    self._require_apart()
                    yield self
                self._release()
        except BaseException:
            with ignoring(Exception, during="dropping a connection"):
                self.connection.invalidate()
            raise
        finally:
            with ignoring(Exception, during="closing a connection"):
                self.connection.close()
            for name in list(self._lock_files):
                self.unlock(name)

    def _require_apart(self) -> None:
        if (own := self.settings.environment) and own.lower() in (
            schema.lower() for schema in self._searched_schemas()
        ):
            raise EtlError.value_free(
                f"connection {self.settings.name} looks for production's tables in {own}, so "
                "the environment cannot have that schema. Choose another."
            )

    def _release(self) -> None:
        """Leave no lock, setting or temporary table to the connection's next user."""
        if self.reset:
            try:
                self.execute(self.reset)
                self._locks_to_end.pop_all()  # They have gone with the rest.
            except (DatabaseError, Stopped):
                self.connection.invalidate()

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Turn the driver's errors into ours, which hold no statement, values or password."""
        self.stop.check()
        try:
            yield
        except sa.exc.PendingRollbackError:
            raise DatabaseError.value_free("the connection was lost.", transient=True) from None
        except (sa.exc.DBAPIError, self.connection.dialect.loaded_dbapi.Error) as error:
            self.stop.check()
            raise self._translated(getattr(error, "orig", error)) from None

    def _translated(self, error: BaseException) -> DatabaseError:
        code, transient = self._classify(error)
        kind = next((kind for kind, codes in self.dialect.errors.items() if code in codes), "")
        message, transient = redact(self._explain(error)), transient or kind == "lock"
        if kind in ("denied", "lock"):
            message = value_free(message)
        else:  # A database quotes the values that it refuses.
            known_as = f"{type(error).__name__} {code}".strip()
            message = quoting(message, in_alert=f"the database answered with {known_as}.")
        return DatabaseError(message, code=code, kind=kind, transient=transient)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit at the end, or roll back. Within another transaction it is part of that one."""
        if self.connection.in_transaction():
            yield
            return
        with self._unit():
            self._begin()
            yield

    @contextmanager
    def snapshot(self, shared: str | None = None) -> Iterator[None]:
        """Run a transaction that only reads, all from one moment if the dialect has a way to.

        `shared` is what another session's `share_snapshot` gave.
        """
        with self._unit():
            for statement in self.dialect.sql.snapshot:
                self.execute(statement)
            yield

    def share_snapshot(self) -> str | None:
        """Give a name by which other sessions can read this one's snapshot while it lasts."""
        return None

    @contextmanager
    def _unit(self) -> Iterator[None]:
        if self.connection.in_transaction():
            yield
            return
        if self.connection.invalidated:
            # SQLAlchemy would reconnect, and we would go on without our locks.
            raise DatabaseError.value_free("the connection was lost.", transient=True)
        with self.translating():
            transaction = self.connection.begin()
        try:
            yield
            with self.translating():
                transaction.commit()
        except BaseException:
            with ignoring(Exception, during="a rollback"):
                self.connection.rollback()
            raise

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Undo just this part of the transaction on an error, and give up its locks."""
        if not self.capabilities.has_savepoints:
            yield
            return
        self.execute("savepoint etl_assets")
        try:
            yield
        except Exception:
            with ignoring(DatabaseError, during="a rollback to a savepoint"):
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

    def ask(self, sql: str | sa.Executable, /, **binds: Any) -> Reply[Sequence[Any]]:
        """Ask for a query's rows, to read them later. Within a batch it travels with others."""
        if not self.capabilities.batches_statements:
            return Reply(lambda: self.execute(sql, binds).rows)
        rows = self.execute(sql, binds).rows  # In a batch, they are fetched at the first look.
        return Reply(lambda: rows)

    def value(self, sql: str | sa.Executable, /, **binds: Any) -> Any:
        rows = self.rows(sql, **binds)
        return rows[0][0] if rows else None

    @contextmanager
    def cursor(self, sql: str, binds: Binds) -> Iterator[sa.CursorResult[Any]]:
        """Run a query whose rows stay on the server until they are fetched."""
        with self._unit(), self.translating():
            result = self._send(sql, binds, stream_results=True)
            try:
                yield result
            finally:
                with ignoring(Exception, during="closing a cursor"):
                    result.close()

    def _send(self, sql: str, binds: Binds, **options: Any) -> sa.CursorResult[Any]:
        text, values = self.bind(sql, binds)
        options["no_parameters"] = not values
        return self.connection.exec_driver_sql(text, values or None, execution_options=options)

    def bind(self, sql: str, binds: Binds) -> tuple[str, Any]:
        """Give the statement and its values, in the driver's style."""
        style = self.connection.dialect.paramstyle
        return placeholders.bind(sql, binds, self.dialect, style, self.adapt)

    def extract(self, sql: str, binds: Binds) -> Batches:
        """Read a query's rows in at least one batch. The session does nothing else meanwhile.

        A source can reject rows, so values that fit no type of ours may come as text.
        """
        with self.cursor(sql, binds) as result:
            yield from arrow.batches_of(result, [None] * len(result.keys()), self.stop)

    def read(self, sql: str, binds: Binds | None = None) -> Batches:
        """Read a query's rows as `extract` does, spelled alike whichever database they are from."""
        return presented(self.extract(sql, binds or {}))

    def count(self, name: Name, where: str = "1 = 1", binds: Binds | None = None) -> int:
        sql = f"select count(*) from {self.table(name)} t where {where}"
        return int(self.execute(sql, binds or {}).rows[0][0])

    def has_rows(self, name: Name) -> bool:
        table = sa.Table(
            name.table, sa.MetaData(), schema=name.schema, quote=True, quote_schema=True
        )
        return bool(self.rows(sa.select(sa.literal_column("1")).select_from(table).limit(1)))

    def quote(self, *names: str) -> str:
        """Quote identifiers, and join them by commas."""
        preparer = self.connection.dialect.identifier_preparer
        start, end = preparer.initial_quote, preparer.final_quote
        return ", ".join(f"{start}{name.replace(end, end * 2)}{end}" for name in names)

    def table(self, name: Name) -> str:
        """Write a table's name as SQL."""
        return ".".join(self.quote(part) for part in (name.schema, name.table) if part)


class _Undo(Exception):
    """The signal to roll a transaction back."""


@contextmanager
def rolled_back(session: Session) -> Iterator[None]:
    """Run a transaction, and roll it back even if all goes well."""
    with suppress(_Undo), session.transaction():
        yield
        raise _Undo
