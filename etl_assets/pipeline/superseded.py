"""Keeps the one that wins among the staged rows that have the same key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from etl_assets.engines import Engine, arrow
from etl_assets.engines.catalog import StoredTable
from etl_assets.engines.conditions import in_order
from etl_assets.pipeline.deliveries import DELIVERY, ROW, Deliveries, drop_losers
from etl_assets.project.model.steps import Table
from etl_assets.project.types import Column, ColumnType, Name
from etl_assets.sources.request import Chunk

_FILE = "_etl_file"
_NUMBER = ColumnType("bigint")


@dataclass
class ReadingOrder:
    """Numbers the rows as they are read, in columns that the staging table has only at first."""

    table: Table
    groups: Name
    """The name for the table of the load's groups, if it needs one."""
    leaves_rows_out: bool = False
    """Whether some rows may be left out as erased, which still deliver their groups."""
    _rows: int = 0
    _files: dict[tuple[str, str | None], int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        table = self.table
        self._deliveries = Deliveries(table)
        self._lists_groups = bool(table.within) and (table.source.has_files or self.leaves_rows_out)

    @property
    def columns(self) -> Sequence[str]:
        table = self.table
        names = [DELIVERY] if self._lists_groups else []
        if (
            not table.latest_column
            and "latest" in table.write_mode.takes
            and table.source.has_files
        ):
            names.append(_FILE)
        return [ROW, *names] if names or table.latest_column else []

    def number(self, batch: pa.RecordBatch, chunk: Chunk) -> pa.RecordBatch:
        """Add those columns to the rows of this chunk."""
        files = {
            _FILE: self._files.setdefault((chunk.origin, chunk.sheet), len(self._files)),
            DELIVERY: self._deliveries.see(chunk),
        }
        rows = np.arange(self._rows, self._rows + batch.num_rows)
        self._rows += batch.num_rows
        for name in self.columns:
            values = rows if name == ROW else np.full(batch.num_rows, files[name])
            batch = batch.add_column(
                0, arrow.field_of(Column(name, _NUMBER, True)), pa.array(values)
            )
        return batch

    def drop_superseded(
        self,
        engine: Engine,
        staging: Name,
        columns: Sequence[Column],
        key: Sequence[str],
        text_types: Mapping[str, str],
    ) -> None:
        """Keep the winning row of each key.

        With no `latest`, a key that one file has twice stays, for the check `key` to find.
        """
        if not self.columns:
            return

        def described() -> StoredTable:
            staged = engine.catalog.describe(staging)
            assert staged, "it has just been written"
            return staged.with_types(text_types)

        if self._lists_groups:
            self._deliveries.settle(engine, described(), columns, self.groups)
        can_decide = self.table.latest_column or (_FILE in self.columns and len(self._files) > 1)
        repeats = bool(key and can_decide) and not engine.staging.index_key(staging, key)
        if repeats:
            drop_losers(engine, staging, self._judged(engine, described(), key))
        engine.staging.drop_columns(staging, self.columns)
        if repeats:  # The mode looks the staged keys up, before the check `key` would index them.
            engine.staging.index_key(staging, key)

    def _judged(self, engine: Engine, staged: StoredTable, key: Sequence[str]) -> str:
        """Give SQL that tells of each row whether another with its key wins."""
        session, latest = engine.session, self.table.latest_column
        row = session.quote(ROW)
        # Keys that only a collation takes as equal both stay, for the check `key` to find.
        texts = [c for c in staged.loadable if c.type and c.type.is_text]
        exact = session.dialect.sql.exact_text.format
        parts = [exact(value=session.quote(c.name)) for c in texts if c.name in key]
        alike = f"partition by {', '.join([session.quote(*key), *parts])}"
        if latest:
            value = in_order(session, staged.columns[latest], session.quote(latest))
            order = f"case when {value} is null then 0 else 1 end desc, {value} desc, {row} desc"
            loses = f"row_number() over ({alike} order by {order}) > 1"
        else:
            file = session.quote(_FILE)
            loses = f"{file} < max({file}) over ({alike}) and count(*) over ({alike}, {file}) = 1"
        table = session.table(staged.name)
        return f"select {row}, case when {loses} then 1 else 0 end as etl_loses from {table}"
