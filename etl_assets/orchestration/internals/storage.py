"""Dagster's SQLite storage, in its own format, with connections that are kept.

Dagster builds a new SQLAlchemy engine for each event, and closing its connection checkpoints and
syncs the file. That is most of the time of a small run.
"""

import json
import os
import shutil
import sqlite3
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dagster
import sqlalchemy as sa
from dagster._core.events import ASSET_CHECK_EVENTS, ASSET_EVENTS, EVENT_TYPE_TO_PIPELINE_RUN_STATUS
from dagster._core.storage.event_log.schema import (
    SqlEventLogStorageMetadata,
    SqlEventLogStorageTable,
)
from dagster._core.storage.event_log.sqlite.sqlite_event_log import SqliteEventLogStorage
from dagster._core.storage.runs.sqlite.sqlite_run_storage import SqliteRunStorage
from dagster._core.storage.schedules.sqlite.sqlite_schedule_storage import SqliteScheduleStorage
from dagster._core.storage.sqlite_storage import DagsterSqliteStorage

from etl_assets.errors import ignoring

_KEPT_SHARDS = 4
_RUN_PAGE_SIZE = 512
"""A run's file has a dozen empty tables and indexes, each of which takes a page."""
_INDEX_PAGE_SIZE = 1024
"""Events are about this long, and would leave a fifth of the usual 4 KB page empty."""
_RUN_INDEXES = ("idx_event_type", "idx_step_key")
"""The indexes that a run's file keeps. The others serve searches across runs, in index.db."""
_ALSO_IN_INDEX = {*ASSET_EVENTS, *ASSET_CHECK_EVENTS, *EVENT_TYPE_TO_PIPELINE_RUN_STATUS}
_INSERT_EVENT = SqlEventLogStorageTable.insert()


def _engine(url: str) -> sa.Engine:
    engine = sa.create_engine(url, pool_size=2, max_overflow=-1, connect_args={"timeout": 60})
    # In WAL mode this can lose the last events in a power cut, and never the file.
    sa.event.listen(engine, "connect", lambda raw, _: raw.execute("pragma synchronous = normal"))
    return engine


class _EventLogStorage(SqliteEventLogStorage):
    """The event log: one file for each run, and one index."""

    def __init__(self, base_dir: str) -> None:
        self._engines: OrderedDict[str, sa.Engine] = OrderedDict()
        self._opening = threading.Lock()
        self._found: set[tuple[str, str]] = set()
        super().__init__(base_dir)

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sa.Connection]:
        with self._opening:
            if shard not in self._engines:
                self._begin_file(shard)
                engine = _engine(self.conn_string_for_shard(shard))
                if not _is_stamped(engine):
                    self._initdb(engine)
                self._engines[shard] = engine
                if len(self._engines) > _KEPT_SHARDS:
                    self._engines.popitem(last=False)[1].dispose()
            self._engines.move_to_end(shard)
            engine = self._engines[shard]
        with engine.begin() as connection:
            yield connection

    def _begin_file(self, shard: str) -> None:
        """Create a run's file as a copy of an empty one, which Dagster sets up only once."""
        file = Path(self.path_for_shard(shard))
        empty = file.with_name(f"empty-{dagster.__version__}.template")
        if file.exists():
            return
        with TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder, "draft")
            if not empty.exists():
                self._initdb(sa.create_engine(f"sqlite:///{draft}", poolclass=sa.NullPool))
                _drop_unused_indexes(draft)
                draft.replace(empty)
            shutil.copyfile(empty, draft)
            with ignoring(OSError, during="linking a run's file"):
                # Another process was first, or there are no links here.
                file.hardlink_to(draft)

    def _initdb(self, engine: sa.Engine, for_index_shard: bool = False) -> None:
        """Set a file up with small pages. One that has tables already keeps its own."""
        size = _INDEX_PAGE_SIZE if for_index_shard else _RUN_PAGE_SIZE
        sa.event.listen(engine, "connect", lambda raw, _: raw.execute(f"pragma page_size = {size}"))
        super()._initdb(engine, for_index_shard)

    def _event_to_row(self, event: Any) -> dict[str, Any]:
        """Leave the spaces out of the event's JSON."""
        row = super()._event_to_row(event)
        return row | {"event": json.dumps(json.loads(row["event"]), separators=(",", ":"))}

    def has_table(self, table_name: str) -> bool:
        return self._has("table", table_name, super().has_table)

    def has_secondary_index(self, name: str) -> bool:
        return self._has("index", name, super().has_secondary_index)

    def has_asset_key_col(self, column_name: str) -> bool:
        return self._has("column", column_name, super().has_asset_key_col)

    def _has_asset_key_col_on_connection(self, conn: sa.Connection, column_name: str) -> bool:
        look = partial(super()._has_asset_key_col_on_connection, conn)
        return self._has("column", column_name, look)

    def _has(self, kind: str, name: str, look: Callable[[str], bool]) -> bool:
        """Remember the parts of the schema that exist, since Dagster asks at each asset's event."""
        if (kind, name) not in self._found and look(name):
            self._found.add((kind, name))
        return (kind, name) in self._found

    def store_event(self, event: Any) -> None:
        if event.dagster_event_type in _ALSO_IN_INDEX:
            super().store_event(event)
        else:  # Dagster would build a new statement for each event.
            with self.run_connection(event.run_id) as connection:
                connection.execute(_INSERT_EVENT, self._event_to_row(event))
        # The UI follows a run by watching this file, and the write has only reached its WAL.
        os.utime(self.path_for_shard(event.run_id))

    def dispose(self) -> None:
        super().dispose()
        while self._engines:
            self._engines.popitem()[1].dispose()


class _RunStorage(SqliteRunStorage):
    """The file of runs, tags and small values."""

    @cached_property
    def engine(self) -> sa.Engine:
        return _engine(self._conn_string)

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        with self.engine.begin() as connection:
            yield connection

    def dispose(self) -> None:
        self.engine.dispose()


def _drop_unused_indexes(file: Path) -> None:
    with closing(sqlite3.connect(file)) as connection:
        for table in SqlEventLogStorageMetadata.tables.values():
            for index in table.indexes:
                if index.name not in _RUN_INDEXES:
                    connection.execute(f'drop index "{index.name}"')
        connection.execute("vacuum")


def _is_stamped(engine: sa.Engine) -> bool:
    """Tell whether Dagster has finished setting the file up. Asking Alembic would take long."""
    try:
        with engine.connect() as connection:
            return bool(connection.scalar(sa.text("select count(*) from alembic_version")))
    except sa.exc.OperationalError:
        return False


class KeptSqliteStorage(DagsterSqliteStorage):
    """The storage of an instance whose dagster.yaml names none."""

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Any:
        return cls(config_value["base_dir"], inst_data)

    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        history = Path(base_dir, "history")
        runs = _RunStorage(f"sqlite:///{history / 'runs.db'}")
        is_ready = (history / "runs.db").exists() and _is_stamped(runs.engine)
        self.base_dir, self._inst_data = base_dir, inst_data
        self._run_storage = runs if is_ready else _RunStorage.from_local(str(history))
        self._event_log_storage = _EventLogStorage(str(history / "runs"))
        self._schedule_storage = SqliteScheduleStorage.from_local(str(Path(base_dir, "schedules")))
        super(DagsterSqliteStorage, self).__init__()
        self._run_storage.has_run("")  # A damaged file fails here, and not in a run.
