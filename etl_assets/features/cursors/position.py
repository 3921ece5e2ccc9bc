"""Works out `:cursor`, from the table's greatest value and the record of its last read."""

import datetime as dt
from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec

from etl_assets.engines import Engine, arrow
from etl_assets.engines.catalog import StoredColumn
from etl_assets.engines.conditions import in_order
from etl_assets.errors import EtlError
from etl_assets.features.cursors.spelled_times import as_time, below_all_spellings, spelled_like
from etl_assets.ledger.provenance import CursorState, Provenance, Reading
from etl_assets.pipeline.target import Target
from etl_assets.planning import cursors
from etl_assets.project.model.sources import SqlSource
from etl_assets.project.model.table_source import TableSource
from etl_assets.project.types import Name
from etl_assets.project.values import parse_duration


class Cursor:
    """The cursor of one load of a table."""

    def __init__(self, target: Target, column: str) -> None:
        self._target, self._name = target, column
        self._record = target.record or Provenance()
        self._marks: list[tuple[float, Any]] = []

    @cached_property
    def _column(self) -> StoredColumn | None:
        current = self._target.current
        if current and not self._target.engine.capabilities.tells_text_types:
            current = current.with_types(self._record.text_types)
        return current.columns.get(self._name) if current else None

    @cached_property
    def greatest(self) -> Any:
        """The greatest published value."""
        return self._column and greatest(self._target.engine, self._target.name, self._column)

    @cached_property
    def value(self) -> Any:
        """What the source gets as `:cursor`. None asks for all rows."""
        target, state = self._target, self._record.cursor
        if target.rebuilds or self.greatest is None or (state and state.column != self._name):
            return None
        value = self._by_time() if as_time(self.greatest) else self._by_marks()
        if state and value is not None and (state.left_rows or self._record.overlapped):
            before = self._restored(state.resumed_from)
            value = None if before is None else min(value, before)
        return None if target.run.full else value

    def state(self, *, left_rows: bool) -> CursorState:
        """Give what the next load needs to know of this one."""
        resumed_from, marks = msgspec.to_builtins((self.value, self._marks))
        return CursorState(self._name, resumed_from, left_rows, marks)

    @cached_property
    def _reading(self) -> Reading:
        """The last read of the source. Rows that are older than the ledger were read just now."""
        if self._record.reading:
            return self._record.reading
        load = self._record.load and self._target.ledger.loads.get(self._record.load)
        began = (load.started_at if load else dt.datetime.now(dt.UTC)).timestamp()
        return Reading(began, began)

    def _by_time(self) -> Any:
        table, zone = self._target.table, self._target.run.project.zone
        if not (position := self._newest_in_the_past()):
            return None
        moment = cursors.time_to_resume(
            position,
            self._reading,
            zone,
            margin=table.lookback is None,
            is_relayed=bool(self._record.inputs),
        )
        if not moment:
            return None
        value = spelled_like(_less(moment, table.lookback), self.greatest)
        if isinstance(value, str) and isinstance(table.source, SqlSource | TableSource):
            return below_all_spellings(value)
        return value

    def _newest_in_the_past(self) -> dt.date | None:
        """Find the greatest time that the last read had reached, since a later one hides rows."""
        target, newest = self._target, as_time(self.greatest)
        assert newest and self._column
        now: dt.date = cursors.clock(self._reading.ended, newest, target.run.project.zone)
        if isinstance(now, dt.datetime) and not isinstance(newest, dt.datetime):
            now = now.date()
        if newest <= now:
            return newest
        limit = spelled_like(now, self.greatest)
        return as_time(greatest(target.engine, target.name, self._column, limit))

    def _by_marks(self) -> Any:
        stored = self._record.cursor.marks if self._record.cursor else []
        marks = [(at, self._restored(value)) for at, value in stored]
        marks.append((self._reading.ended, self.greatest))
        value, self._marks = cursors.marks_to_keep(marks, self._reading.pending_since)
        return None if value is None else _less(value, self._target.table.lookback)

    def _restored(self, stored: Any) -> Any:
        """Read a stored value as the column's, or give None if that has another type by now."""
        try:
            value = msgspec.convert(stored, type(self.greatest), strict=False)
            return min(value, self.greatest)
        except (msgspec.ValidationError, TypeError):
            return None


def greatest(engine: Engine, table: Name, column: StoredColumn, up_to: Any = None) -> Any:
    """Read a column's greatest value, as a value of its type."""
    session, name = engine.session, engine.session.quote(column.name)
    where = "" if up_to is None else f" where {name} <= :up_to"
    query = f"select max({in_order(session, column, name)}) from {session.table(table)}{where}"
    value = session.value(query, up_to=up_to)
    if value is None or not column.type:
        return value
    if column.type.name in ("decimal", "numeric"):
        return Decimal(str(value))  # SQLite gives a float or a text.
    return arrow.array_of([value], column.type)[0].as_py() if column.type.is_temporal else value


def _less(value: Any, lookback: str | None) -> Any:
    if lookback is None:
        return value
    if lookback[-1].isdigit() and isinstance(value, int | float | Decimal):
        earlier = Decimal(str(value)) - Decimal(lookback)
        return type(value)(earlier) if isinstance(value, float) or earlier % 1 == 0 else earlier
    if lookback[-1].isalpha() and isinstance(value, dt.datetime):
        return value - parse_duration(lookback)
    if lookback[-1].isalpha() and isinstance(value, dt.date):
        return (dt.datetime.combine(value, dt.time()) - parse_duration(lookback)).date()
    raise EtlError(
        f"lookback {lookback} cannot be taken off the cursor, {value}. It is a number for a "
        "numeric column, and a duration for a date or a timestamp."
    )
