"""A table or view of a database, with the types, `not null` and key of its catalog."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from etl_assets.project.model.columns import ColumnSpec
from etl_assets.project.model.steps import Table
from etl_assets.sources import sql
from etl_assets.sources.request import Chunk, Request
from etl_assets.sources.table_reading import TableReading


def read(request: Request) -> Iterator[Chunk]:
    reading = cast(TableReading, request.context.reading)
    request.notes.update(reading.notes)
    required = {*request.required, *reading.required}
    typed = replace(request, table=_typed(reading, request.table), required=required)
    cursor = request.context.cursor
    yield from sql.chunks(
        typed, reading.engine, reading.rows(cursor), *reading.lacking_rows(cursor)
    )


def _typed(reading: TableReading, table: Table) -> Table:
    """Give the table its catalog's types, where the generic engine's query may tell none."""
    if reading.engine.capabilities.tells_result_types or table.columns:
        return table
    found = {
        n: ColumnSpec.model_validate({"type": str(c.type)})
        for n, c in reading.columns.items()
        if c.type
    }
    return table.model_copy(update={"types": found | table.types})
