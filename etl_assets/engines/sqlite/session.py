"""A connection to a SQLite file, which has one writer at a time and no locks by name."""

import datetime as dt
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import sqlalchemy as sa

from etl_assets.engines import pools
from etl_assets.engines.capabilities import Capabilities
from etl_assets.engines.named_locks import LocksBesideFile
from etl_assets.engines.session import Batches, Binds, Session
from etl_assets.engines.sqlite import decimals, queries
from etl_assets.engines.sqlite.values import json_form, stored_value
from etl_assets.engines.waiting import retry_on_lock
from etl_assets.errors import DatabaseError, ignoring, value_free
from etl_assets.project.model.environments import second_file
from etl_assets.project.values import spell_duration

PRODUCTION = "production"
"""The name under which an environment attaches production's file, to be read only."""

_ABOUT_THE_FILE = tuple(
    f"SQLITE_{name}" for name in ("FULL", "IOERR", "CANTOPEN", "READONLY", "CORRUPT", "NOTADB")
)


class SqliteSession(LocksBesideFile, Session):
    """A connection whose transactions begin with the write lock, so none fails for it."""

    capabilities = Capabilities(
        enforces_types=False, alters_keys=False, replaces_views_atomically=True
    )
    driver = "sqlite"
    # We begin transactions ourselves, and wait in short slices, so that a stop is noticed.
    connect_args: ClassVar = {"isolation_level": None, "timeout": 1, "check_same_thread": False}

    _wait = dt.timedelta(minutes=30)
    _complaint = ""
    """Why one of our SQL functions last raised."""

    @property
    def file(self) -> Path:
        own = self.settings.environment
        return second_file(self._production, own) if own else self._production

    @property
    def _production(self) -> Path:
        return Path(str(self.settings.url.database))

    def _driver_options(self) -> Mapping[str, Any]:
        return {**self.connect_args, **({"uri": True} if self.settings.environment else {})}

    def _url(self) -> sa.URL:
        if self.settings.read_only and not self.file.exists():
            return sa.make_url("sqlite://")  # Connecting would create it.
        return super()._url().set(database=str(self.file))

    @contextmanager
    def opened(self) -> Iterator[Self]:
        self.default_schema = None
        if not self.settings.read_only:
            self._require_folder()
        with super().opened():
            yield self
            if self._reuse() and self.raw.execute("select 1 from temp.sqlite_master").fetchall():
                self.connection.invalidate()

    def _reuse(self) -> bool | str:
        settings = self.settings
        is_plain = not (settings.read_only or settings.environment)
        return is_plain and pools.keeps_files_open(settings.run_id) and settings.run_id

    def provisional(self) -> AbstractContextManager[None]:
        return self.pragmas(synchronous="normal")

    def _configure(self) -> None:
        decimals.register(self.raw, partial(setattr, self, "_complaint"))
        self.raw.create_function("etl_json_form", 1, json_form, deterministic=True)
        if not self.settings.read_only:
            self.when_free("pragma journal_mode = wal")
            self.execute("pragma foreign_keys = on")
        if self.settings.environment:
            file = f"{self._production.as_uri()}?mode=ro" if self._production.exists() else ""
            self.execute(f"attach :file as {PRODUCTION}", {"file": file})

    def _begin(self) -> None:
        self.when_free("begin immediate")

    def when_free(self, sql: str) -> None:
        if not retry_on_lock(self.stop, lambda: self.execute(sql), self._wait, pause=0.02):
            raise DatabaseError(
                value_free(
                    f"another connection held the write lock of {self.file.name} for "
                    f"{spell_duration(self._wait)}. End its transaction, or raise lock_wait."
                ),
                code="SQLITE_BUSY",
                kind="lock",
                transient=True,
            )

    def exact_sql(self, sql: str, binds: Binds | None = None) -> str:
        return queries.exactly(self, sql, binds or {}, queries.decimal_relations(self, sql))[0]

    def extract(self, sql: str, binds: Binds) -> Batches:
        return queries.extract(self, sql, binds)

    @contextmanager
    def pragmas(self, **values: object) -> Iterator[None]:
        usual = {name: self.value(f"pragma {name}") for name in values}
        for name, value in values.items():
            self.execute(f"pragma {name} = {value}")
        try:
            yield
        finally:
            for name, value in usual.items():
                with ignoring(Exception, during="restoring a pragma"):
                    self.raw.execute(f"pragma {name} = {value}")

    def cancel(self) -> None:
        self.raw.interrupt()

    def _classify(self, error: BaseException) -> tuple[str, bool]:
        return getattr(error, "sqlite_errorname", ""), False

    def _explain(self, error: BaseException) -> str:
        if self._complaint and "user-defined function" in str(error):
            return self._complaint
        if self._classify(error)[0].startswith(_ABOUT_THE_FILE):
            return f"{super()._explain(error)}: {self.file}"
        return super()._explain(error)

    def adapt(self, value: Any) -> Any:
        return stored_value(value)
