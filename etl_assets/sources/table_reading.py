"""A source table as one load finds it: its session, its definition, and the queries for it."""

import datetime as dt
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

from etl_assets.dialects import MOST_BINDS
from etl_assets.engines import Engine
from etl_assets.engines.catalog import SourceTable, StoredColumn
from etl_assets.engines.conditions import in_order, is_decimal_text
from etl_assets.errors import SourceError, suggestion
from etl_assets.project import periods
from etl_assets.project.model.steps import Table
from etl_assets.project.model.table_source import TableSource

Query = tuple[str, dict[str, Any]]
IS_PASSED = "_etl_passed"
"""The column of `keys` that is 1 for a row below the cursor."""


@dataclass
class TableReading:
    """An open source table. All that is read through it is of one moment."""

    table: Table
    engine: Engine
    found: SourceTable
    relation: str
    """The table in SQL, with its alias if it needs one."""
    binds: Mapping[str, Any]
    zone: dt.tzinfo
    nullable: Collection[str] = ()
    """Columns that take NULL here, whatever the source says."""
    notes: dict[str, Any] = field(default_factory=dict)
    where: str = ""
    """The source's condition as it is run, in parentheses."""
    lacking: Sequence[tuple[Any, ...]] = ()
    """The keys of rows below the cursor that are read all the same."""
    only: Query | None = None
    """A further condition on the rows, with its binds."""

    @property
    def source(self) -> TableSource:
        return cast(TableSource, self.table.source)

    @cached_property
    def columns(self) -> dict[str, StoredColumn]:
        """The source's columns that are read, by their names here."""
        source, specs = self.source, self.table.columns or self.table.types
        for name in source.without:
            if name not in self.found.columns:  # It may be a secret, under another name by now.
                raise SourceError.value_free(
                    f'`without` names "{name}", which {source.table} does not have. '
                    f"{suggestion(name, self.found.columns)}"
                )
        offered = {n: c for n, c in self.found.columns.items() if n not in source.without}
        folded = {name.lower(): column for name, column in offered.items()}
        declared = {}
        for name, spec in specs.items():
            theirs = spec.from_ or name
            if theirs in offered:
                declared[name] = offered[theirs]
            elif self.table.columns and theirs.lower() in folded:
                declared[name] = folded[theirs.lower()]
            elif self.table.columns and not spec.missing_ok:
                lack = f'{source.table} has no column "{theirs}".'
                raise SourceError.value_free(f"{lack} {suggestion(theirs, offered)}")
        if self.table.columns:
            return declared
        taken = set(declared.values())
        return {name: column for name, column in offered.items() if column not in taken} | declared

    @property
    def key(self) -> list[str]:
        """The declared key, or else the source's, if all of that is read."""
        if not self.table.takes_source_key:
            return self.table.key
        ours = {column.name: name for name, column in self.columns.items()}
        return [ours[n] for n in self.found.key] if ours.keys() >= set(self.found.key) else []

    @property
    def required(self) -> set[str]:
        declared = self.table.columns or self.table.types
        found = {n for n, column in self.columns.items() if column.required and n not in declared}
        return found.difference(self.nullable)

    def rows(self, cursor: Any, order: Sequence[str] = ()) -> Query:
        """Give the query for the rows to read, including those whose cursor is equal or NULL.

        The columns come in the source's order, unless another is given.
        """
        conditions, binds = [], {"cursor": cursor} if self.table.cursor else {}
        if self.table.cursor and cursor is not None:
            conditions.append(self._is_new())
        if period := self.table.period:
            type = self._column(period.column, "period").type
            for name, operator in (("start", ">="), ("end", "<")):
                binds[f"etl_{name}"] = periods.bound(self.binds[f"period_{name}"], type, self.zone)
                value, bound = self._compared(period.column, f":etl_{name}")
                conditions.append(f"{value} {operator} {bound}")
        if self.only:
            conditions.append(self.only[0])
            binds |= self.only[1]
        return self._select(self._names(order), conditions, binds)

    def lacking_rows(self, cursor: Any) -> Iterator[Query]:
        """Yield the queries for the rows that are `lacking`."""
        at_once = max(1, MOST_BINDS // 2 // len(self.key or [""]))
        for start in range(0, len(self.lacking), at_once):
            binds, matches = {"cursor": cursor}, []
            for key in self.lacking[start : start + at_once]:
                equal = []
                for name, value in zip(self.key, key, strict=True):
                    binds[bind := f"etl_key_{len(binds)}"] = value
                    equal.append(" = ".join(self._compared(name, f":{bind}")))
                matches.append(" and ".join(equal))
            conditions = [f"not {self._is_new()}", f"({' or '.join(matches)})"]
            yield self._select(self._names(), conditions, binds)

    def keys(self, cursor: Any) -> Query:
        names = self._names([self._column(name, "key").name for name in self.key])
        is_passed = f"case when {self._is_new()} then 0 else 1 end"
        return self._select(
            f"{names}, {is_passed} as {self.engine.session.quote(IS_PASSED)}",
            [],
            {"cursor": cursor},
        )

    def _is_new(self) -> str:
        value, bound = self._compared(self.table.cursor or "", ":cursor")
        return f"({value} >= {bound} or {value} is null)"

    def _names(self, order: Sequence[str] = ()) -> str:
        read = {column.name for column in self.columns.values()}
        if not (names := order or [name for name in self.found.columns if name in read]):
            raise SourceError.value_free(f"{self.source.table} has no column to read.")
        return self.engine.session.quote(*names)

    def _column(self, name: str, role: str) -> StoredColumn:
        if name not in self.columns:
            raise SourceError.value_free(
                f'its {role} names "{name}", which {self.source.table} does not have. '
                f"{suggestion(name, self.columns)}"
            )
        return self.columns[name]

    def _compared(self, name: str, bind: str) -> tuple[str, str]:
        session, column = self.engine.session, self._column(name, "cursor")
        spec = (self.table.columns or self.table.types).get(name)
        types = (column.type, spec.column_type if spec else None)
        value = session.quote(column.name)
        if is_decimal_text(column):
            return in_order(session, column, value), in_order(session, column, bind)
        is_instant = any(type and type.is_temporal for type in types)
        template = session.dialect.sql.instant if is_instant else "{value}"
        return template.format(value=value), template.format(value=bind)

    def _select(self, names: str, conditions: list[str], binds: dict[str, Any]) -> Query:
        conditions = [self.where, *conditions] if self.where else conditions
        where = f" where {' and '.join(conditions)}" if conditions else ""
        sql = f"select {names} from {self.relation}{where}"
        return sql, {**self.binds, **binds}
