"""Matches and converts the columns of one origin's parts, and numbers its rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from etl_assets.engines import arrow
from etl_assets.errors import SourceError
from etl_assets.project.types import Column, ColumnType
from etl_assets.sources import header, limits, split_rejects
from etl_assets.sources.request import Chunk, Request
from etl_assets.sources.text.converter import Converted
from etl_assets.sources.typed import as_text, schema_inference
from etl_assets.sources.typed.conversion import Conversion, Origin
from etl_assets.sources.typed.schema_inference import Part


class Conformer:
    """Turns each part of one origin into a chunk of the table's columns."""

    def __init__(self, request: Request, columns: Sequence[Column], origin: Origin) -> None:
        project, table = request.project, request.table
        self.origin, self._table, self._columns = origin, table, columns
        specs = [(table.columns or table.types).get(column.name) for column in columns]
        self._wanted = [
            spec.from_ if spec and spec.from_ else column.name
            for column, spec in zip(columns, specs, strict=True)
        ]
        self._needed = [
            name
            for name, spec in zip(self._wanted, specs, strict=True)
            if not (spec and spec.missing_ok)
        ]
        self._inferred = [index for index, spec in enumerate(specs) if not spec]
        self._seen: dict[str, None] = {}
        self._is_confirmed = False
        """Whether a part has had every column. Otherwise the sparse ones together must."""
        self._matched: tuple[list[str], Sequence[int | None]] = ([], [])
        self._line = 1
        keeps_nan = project.dialect_of(project.connection_of(table)).stores_nan
        self._conversions = [
            Conversion(column, origin, spec, keeps_nan, table.source.trims)
            for column, spec in zip(columns, specs, strict=True)
        ]

    def conform(self, part: Part) -> Chunk:
        rows, lines = part.rows, np.arange(len(part.rows)) + self._line
        self._require_small(rows)
        self._line += len(rows)
        if part.is_sparse or rows.schema.names != self._matched[0]:
            positions = self._positions(part)
            self._matched = ([] if part.is_sparse else rows.schema.names, positions)
        converted = [self._converted(part, index) for index in range(len(self._columns))]
        if self._inferred:
            self._require_fitting(part, converted)

        def originals(bad: list[int]) -> Iterable[str]:
            shown = (as_text.shown(values, bad) for values in rows.columns)
            return split_rejects.as_lines(zip(*shown, strict=True))

        # A column with PostgreSQL's special values is text, under the name of its own type.
        pairs = list(zip(self._columns, (each.values.type for each in converted), strict=True))
        held = [
            replace(column, type=ColumnType("text")) if pa.types.is_string(kind) else column
            for column, kind in pairs
        ]
        chunk = split_rejects.split(held, converted, self.origin.name, lines, originals)
        schema = pa.schema(arrow.field_of(column).with_type(kind) for column, kind in pairs)
        return replace(chunk, rows=pa.record_batch(chunk.rows.columns, schema=schema))

    def finish(self) -> None:
        if not self._seen or self._is_confirmed:
            return
        if self._table.columns:
            needed = [header.WantedColumn(name) for name in self._needed]
            header.positions(list(self._seen), needed, self.origin.name)
        else:
            schema_inference.require_named(self._table, self._seen, self.origin.name)

    def _require_small(self, rows: pa.RecordBatch) -> None:
        """Stop at a row beyond the limit. Such a row always comes in a batch alone."""
        if len(rows) != 1 or rows.nbytes <= limits.MAX_ROW_BYTES:
            return
        size = sum(as_text.plain(column).nbytes for column in rows.columns)
        limits.check_row(size, self.origin.name, self._line)

    def _positions(self, part: Part) -> Sequence[int | None]:
        names, place = part.rows.schema.names, self.origin.name
        limits.check_columns(len(names), place)
        self._seen |= dict.fromkeys(names)
        self._is_confirmed |= not part.is_sparse
        if self._table.columns:
            return self._declared_positions(part)
        part.require_distinct_names()
        if not part.is_sparse:
            schema_inference.require_named(self._table, names, place)
        positions = {name: position for position, name in enumerate(names)}
        odd = positions.keys() - self._wanted
        if not part.is_sparse:
            odd |= set(self._needed) - positions.keys()
        if odd:
            raise SourceError(
                f"{place}: column {schema_inference.listed(sorted(odd))} is in some of the "
                "source's rows and not in others. Give all the same columns, or declare the "
                "table's `columns`."
            )
        return [positions.get(name) for name in self._wanted]

    def _declared_positions(self, part: Part) -> Sequence[int | None]:
        names, place = part.rows.schema.names, self.origin.name
        spare = [None if name in self._wanted else name for name in names]
        present = [
            name
            for name in self._wanted
            if name in names
            or (name in self._needed and not part.is_sparse)
            or header.locate([spare], [header.WantedColumn(name)], place, has_positions=False)
        ]
        positions = header.positions(names, [header.WantedColumn(name) for name in present], place)
        found = dict(zip(present, positions, strict=True))
        return [found.get(name) for name in self._wanted]

    def _converted(self, part: Part, index: int) -> Converted:
        column, position = self._columns[index], self._matched[1][index]
        if position is None:
            return Converted(pa.nulls(len(part.rows), arrow.arrow_type(column.type)), {})
        return self._conversions[index].convert(part.rows.field(position), part.rows[position])

    def _require_fitting(self, part: Part, converted: Sequence[Converted]) -> None:
        """Stop if a type inferred from earlier rows is too narrow: no row is at fault."""
        part.require_types(schema_inference.source_names(self._table).values())
        known, new, faults = {}, {}, {}
        for index in self._inferred:
            column, position = self._columns[index], self._matched[1][index]
            if position is None or column.type == arrow.former_type(part.rows.field(position)):
                continue
            if type := part.type_of(position):
                known[column.name], new[column.name] = column.type, type
                faults[column.name] = converted[index].faults
        narrow = [
            f'the first rows made column "{name}" {known[name]}, '
            f"but {next(iter(faults[name].values())).partition(': ')[0]}"
            for name, needed in schema_inference.widest_of(known, new, part).items()
            if faults[name] and needed != known[name]
        ]
        if narrow:
            raise SourceError(
                f"{self.origin.name}: {'; '.join(narrow)}. "
                "Declare its type under `types` or `columns`."
            )
