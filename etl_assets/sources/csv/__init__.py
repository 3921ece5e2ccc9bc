"""CSV files: bytes, blocks of rows, columns of text, typed values."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import cast

import numpy as np
import pyarrow as pa

from etl_assets.engines import arrow
from etl_assets.engines.ledger.findings import Reject
from etl_assets.project.sources import CsvSource
from etl_assets.sources import files, header
from etl_assets.sources.csv import content, fields, layout
from etl_assets.sources.request import Chunk, Request
from etl_assets.sources.text import Converter, Spelling, buffers, converters


def read(request: Request) -> Iterator[Chunk]:
    schema, is_empty = arrow.schema_of(request.columns), True
    for file in files.find(request):
        with files.reading(file):
            for chunk in _read_file(request, file, schema):
                is_empty = False
                yield chunk
    if is_empty:
        yield Chunk(pa.record_batch([pa.nulls(0, field.type) for field in schema], schema=schema))


def _read_file(request: Request, file: files.SourceFile, schema: pa.Schema) -> Iterator[Chunk]:
    source = cast(CsvSource, request.table.source)
    with closing(content.pieces(file, source.encoding)) as pieces:
        top = layout.Top(pieces, file.name, source.delimiter)
        found = _layout(top, request, source)
        columns = converters(request, Spelling.of(source, found.delimiter == ","))
        for block in layout.body(top, found, source.skip_footer):
            request.stop.check()
            split = fields.split(block, found.width, found.positions)
            yield _typed(split, columns, found.positions, schema, file.name)
    for column in columns:
        column.finish()


def _layout(top: layout.Top, request: Request, source: CsvSource) -> layout.Layout:
    wanted = header.wanted(request.table)
    found = layout.by_header(top, wanted) if source.header else layout.by_position(top, len(wanted))
    type = request.columns[0].type
    if found.width == 1 and not source.delimiter and type.is_number and not type.is_integer:
        return replace(found, delimiter=";")  # One column shows no delimiter: 12,50 is a number.
    return found


def _typed(
    split: fields.Fields,
    columns: Sequence[Converter],
    positions: Sequence[int],
    schema: pa.Schema,
    name: str,
) -> Chunk:
    block, arrays = split.block, []
    faults: dict[int, tuple[str, str]] = {}
    for column, texts in zip(columns, split.columns, strict=True):
        values, reasons = column.convert(texts, lambda row: f"{name}:{block.lines[row]}")
        arrays.append(values)
        for row, reason in reasons.items():
            faults.setdefault(row, (column.column.name, reason))
    rows = pa.record_batch(arrays, schema=schema)
    if faults:
        good = np.ones(len(rows), bool)
        good[list(faults)] = False
        rows = rows.filter(buffers.mask_of(good))
    declared: dict[int | None, str] = dict(zip(positions, schema.names, strict=True))
    rejects = [
        *(
            Reject(name, int(block.lines[row]), *why, block.text(row))
            for row, why in faults.items()
        ),
        *(Reject(name, r.line, declared.get(r.field), r.reason, r.text) for r in split.misshapen),
    ]
    return Chunk(rows, sorted(rejects, key=lambda reject: reject.line))
