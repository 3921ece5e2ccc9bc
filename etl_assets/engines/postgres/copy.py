"""Arrow batches into a table by COPY, which is binary wherever the values allow."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pgpq import ArrowToPostgresBinaryEncoder
from pyarrow import csv

from etl_assets.engines import arrays, arrow
from etl_assets.engines.session import Session
from etl_assets.engines.staging import EncodedRows
from etl_assets.engines.streams import side_by_side
from etl_assets.project.types import Column, Name

# What a binary COPY begins and ends with.
HEADER, TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"


def copy_in(session: Session, name: Name, pieces: Iterable[EncodedRows], *, freeze: bool) -> None:
    """Copy rows into a table. To `freeze` them, the table must be new in this transaction.

    That makes them visible to every snapshot. Without it, a reader whose snapshot is older than the
    load would find the table empty once it is renamed into place.
    """
    for form, run in groupby(pieces, lambda piece: piece.form):
        sql = f"copy {session.table(name)} from stdin (format {form}, freeze {freeze})"
        with (
            session.batch(False),
            session.translating(),
            session.raw.cursor() as cursor,
            cursor.copy(sql) as copy,
        ):
            copy.write(HEADER if form == "binary" else b"")
            for piece in run:
                copy.write(piece.data)
                del piece  # The source makes its next batch meanwhile, which may be large too.
            copy.write(TRAILER if form == "binary" else b"")


def copy_in_streams(
    session: Session, name: Name, pieces: Iterator[EncodedRows], streams: int
) -> None:
    """Copy through several connections. Each commits alone, so a snapshot may see a part."""
    side_by_side(session, pieces, streams, lambda own, some: copy_in(own, name, some, freeze=False))


def encoded(columns: Sequence[Column], rows: pa.RecordBatch | EncodedRows) -> EncodedRows:
    if isinstance(rows, EncodedRows):
        return rows
    if _is_spelled(columns, rows):
        return EncodedRows("csv", _as_csv(columns, rows), len(rows))
    return EncodedRows("binary", _as_binary(columns, rows), len(rows))


def _is_spelled(columns: Sequence[Column], batch: pa.RecordBatch) -> bool:
    """Whether a batch has text for the server to read: an interval, or a date of infinity."""
    return any(
        column.type.is_spelled or held != arrow.arrow_type(column.type)
        for column, held in zip(columns, batch.schema.types, strict=True)
    )


def _as_binary(columns: Sequence[Column], batch: pa.RecordBatch) -> memoryview:
    for index, column in enumerate(columns):
        if column.type.name == "uuid":
            batch = batch.set_column(index, column.name, _packed(batch[index]))
        elif column.type.is_jsonb:  # Its binary form is a version number, and the text.
            versioned = pc.binary_replace_slice(batch[index], 0, 0, "\x01")
            batch = batch.set_column(index, column.name, versioned)
    encoder = ArrowToPostgresBinaryEncoder(batch.schema)
    # The encoder keeps a small batch until its end.
    header, rows, rest = encoder.write_header(), encoder.write_batch(batch), encoder.finish()
    return memoryview(rows + rest[: -len(TRAILER)])[len(HEADER) - len(header) :]


def _as_csv(columns: Sequence[Column], batch: pa.RecordBatch) -> memoryview:
    """Write CSV, in which all text is quoted and NULL is nothing, as COPY tells them apart."""
    fields = list(map(_writable, columns, batch.columns))
    lines = pa.BufferOutputStream()
    rows = pa.RecordBatch.from_arrays(fields, batch.schema.names)
    csv.write_csv(rows, lines, csv.WriteOptions(include_header=False))
    return memoryview(lines.getvalue()).cast("B")


def _writable(column: Column, values: pa.Array) -> pa.Array:
    def literal(text: str) -> str:
        if arrays.is_literal(text):
            return text
        return arrays.as_literal(arrays.parse(text, column.type.element))

    if column.type.is_array:
        return pa.array([text and literal(text) for text in values.to_pylist()], pa.string())
    if column.type.name == "bytes":
        hexed = [v if v is None else f"\\x{v.hex()}" for v in values.to_pylist()]
        return pa.array(hexed, pa.string())
    return values


def _packed(uuids: pa.Array) -> pa.Array:
    """Give UUIDs as their 16 bytes."""
    digits = pc.replace_substring(uuids.fill_null("0" * 32), "-", "")
    text = digits.buffers()[2].to_pybytes()[: 32 * len(digits)].decode() if len(digits) else ""
    offsets = np.arange(0, 16 * len(digits) + 1, 16, dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(bytes.fromhex(text))]
    return pc.if_else(
        uuids.is_valid(), pa.Array.from_buffers(pa.binary(), len(digits), buffers), None
    )
