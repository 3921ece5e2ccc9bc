"""`meta` columns, whose values come from outside the row."""

import datetime as dt
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from etl_assets.engines import arrow
from etl_assets.errors import SourceError
from etl_assets.project.model.columns import ColumnSpec
from etl_assets.project.types import Column
from etl_assets.sources.request import Chunk, Request
from etl_assets.sources.text import Converter, Spelling, buffers


def without_meta(request: Request) -> Request:
    """Return the request that the reader gets, which has no `meta` columns."""
    table = request.table
    read = {
        section: {name: spec for name, spec in getattr(table, section).items() if not spec.meta}
        for section in ("columns", "types")
    }
    return replace(request, table=table.model_copy(update=read))


class MetaColumns:
    """Adds the `meta` columns to each chunk, converted as a file's own text is."""

    def __init__(self, request: Request) -> None:
        self._request, self._specs = request, request.table.meta_columns
        self._spelling = Spelling(timezone=request.project.timezone)

    def added_to(self, chunk: Chunk) -> Chunk:
        rows = chunk.rows
        for name, spec in self._specs.items():
            if name in rows.schema.names:
                raise SourceError.value_free(
                    f"{name} is a `meta` column, and the source has one too."
                )
            column = Column(name, spec.column_type, spec.not_null or name in self._request.required)
            field = arrow.field_of(column)
            values = self._values(column, spec, chunk) if len(rows) else pa.nulls(0, field.type)
            rows = rows.append_column(field, values)
        rows = rows.select(list(self._request.table.columns) or rows.schema.names)
        emptied = chunk.emptied and self.added_to(replace(chunk.emptied, file=chunk.file))
        return replace(chunk, rows=rows, emptied=emptied)

    def _values(self, column: Column, spec: ColumnSpec, chunk: Chunk) -> pa.Array:
        if spec.meta == "line":
            return self._typed(column, spec, pa.array(chunk.lines).cast(pa.string()), chunk)
        text = self._text(spec, chunk)
        if text is not None and spec.regex:
            match = re.search(spec.regex, text)
            if not (match or spec.missing_ok):
                raise SourceError(
                    f'column {column.name}: its regex {spec.regex} does not match "{text}". '
                    "For NULL instead, say missing_ok: true."
                )
            text = match[1] if match else None
        value = self._typed(column, spec, buffers.repeated(text, 1), chunk)
        return value.take(np.zeros(len(chunk.rows), np.int32))

    def _text(self, spec: ColumnSpec, chunk: Chunk) -> str | None:
        request, type = self._request, spec.column_type.name
        if spec.meta == "run_date":
            first = request.run_dates.get(chunk.file.name) if chunk.file else None
            return (first or request.context.binds["run_date"]).isoformat()
        if spec.meta == "sheet":
            return chunk.sheet
        if spec.meta == "loaded_at":
            moment = request.started_at
        elif not chunk.file:
            return None
        elif spec.meta == "file":
            return chunk.file.name
        else:
            moment = dt.datetime.fromtimestamp(chunk.file.modified, dt.UTC)
        local = moment.astimezone(request.project.zone)
        parts: dict[str, dt.date | dt.time] = {
            "date": local.date(),
            "time": local.time(),
            "timestamp": local.replace(tzinfo=None),
        }
        return (local if spec.regex else parts.get(type, local)).isoformat()

    def _typed(self, column: Column, spec: ColumnSpec, texts: pa.Array, chunk: Chunk) -> pa.Array:
        converter = Converter(column, self._spelling, spec.format, spec.round)
        values, faults = converter.convert(texts, lambda row: chunk.origin)
        converter.finish()
        fault = next(iter(faults.values()), None)
        if fault or (column.required and values.null_count):
            cause = fault or "it is empty, but must not be null"
            raise SourceError(f"{chunk.origin}: column {column.name} (meta: {spec.meta}): {cause}.")
        return values
