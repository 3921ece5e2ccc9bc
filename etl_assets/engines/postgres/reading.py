"""A query's rows into Arrow, by COPY TO and Arrow's CSV parser, with no Python for each value."""

import re
import selectors
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from etl_assets.engines import arrow
from etl_assets.engines.catalog import StoredColumn
from etl_assets.engines.postgres.copy import HEADER, TRAILER
from etl_assets.engines.postgres.types import is_padded, type_of
from etl_assets.engines.session import Binds, Session
from etl_assets.engines.staging import EncodedRows
from etl_assets.errors import EtlError
from etl_assets.project.types import Column, ColumnType

BLOCK_BYTES = 2 << 20
# One thread relays. The sockets' buffers hold several such blocks, so both servers keep working.
_RELAY_BYTES = 256 << 10
# Only a long row makes a block this large.
_LARGE_BYTES = 16 << 20

# An array's element may be a domain, and that one's base type another.
_TYPES = """
with recursive sent(place, oid, size, is_array) as (
  select k.place, coalesce(e.oid, k.oid), k.size, e.oid is not null
  from unnest(cast(:oids as oid[]), cast(:sizes as int[])) with ordinality k(oid, size, place)
  left join pg_type e on e.typarray = k.oid and e.typdelim = ','
  union all
  select place, typbasetype, typtypmod, is_array from sent join pg_type using (oid)
  where typtype = 'd'
)
select format_type(oid, nullif(size, -1)), is_array from sent join pg_type using (oid)
where typtype <> 'd' order by place
"""
# These change how values are written, and nothing about what the author's query means.
_SPELLINGS = (
    "select set_config('datestyle', 'ISO', true), set_config('extra_float_digits', '3', true), "
    "set_config('bytea_output', 'hex', true)"
)
_SENT_AS = {"timestamptz": "{} at time zone 'UTC'", "bytes": "encode({}, 'hex')"}
_PARSED_AS = {"timestamptz": pa.timestamp("us"), "bytes": pa.string()}


@dataclass(frozen=True)
class _Output:
    """One column of the query: how the server sends it, and how Arrow parses it."""

    name: str
    type: ColumnType
    is_padded: bool = False
    """Whether it is a char(n), or an array of them, whose padding counts for nothing there."""

    def sent(self, alias: str) -> str:
        if self.is_padded:
            return f"cast({alias} as text{'[]' if self.type.is_array else ''})"
        return _SENT_AS.get(self.type.name, "{}").format(alias)

    @property
    def parsed_as(self) -> pa.DataType:
        return _PARSED_AS.get(self.type.name, arrow.arrow_type(self.type))

    def finished(self, values: pa.Array) -> tuple[pa.Field, pa.Array]:
        field = arrow.field_of(Column(self.name, self.type))
        if values.type != self.parsed_as:
            if self.type.name == "timestamptz":
                values = pc.replace_substring_regex(values, r"(\d)( BC)?$", r"\1Z\2")
            return field.with_type(values.type), values
        return field, _unhexed(values) if self.type.name == "bytes" else values.cast(field.type)


def extract(session: Session, sql: str, binds: Binds) -> Generator[pa.RecordBatch, None, None]:
    """Read a query's rows by COPY. The session is busy until the last batch is taken."""
    with session.batch(False), session.transaction():
        outputs = _outputs(session, sql, binds)
        session.execute(_SPELLINGS)
        aliases = [f"c{place}" for place in range(len(outputs))]
        sent = ", ".join(map(_Output.sent, outputs, aliases))
        query = f"select {sent} from (\n{sql}\n) q({', '.join(aliases)})"
        # After an empty line, or Arrow would drop a U+FEFF that starts the first value.
        with closing(_copied(session, query, binds, "csv", b"\n", BLOCK_BYTES)) as blocks:
            for block, _ in blocks:
                arrays = _parsed(block, [output.parsed_as for output in outputs])
                del block  # It may be one long row, which is in memory often enough.
                fields, arrays = zip(*map(_Output.finished, outputs, arrays), strict=True)
                yield pa.RecordBatch.from_arrays(list(arrays), schema=pa.schema(fields))
                del arrays


def unread(
    session: Session, sql: str, binds: Binds, columns: Sequence[StoredColumn] = ()
) -> Generator[EncodedRows, None, None]:
    """Yield a query's rows in COPY's binary form. A very long row comes alone.

    The server sends the header with the first row, and the trailer as if it were one, so the last
    block is known only when no other follows.
    """
    if any(is_padded(column.native) for column in columns):
        values = (
            f"cast({session.quote(c.name)} as text)"
            if is_padded(c.native)
            else session.quote(c.name)
            for c in columns
        )
        sql = f"select {', '.join(values)} from ({sql}) q"
    with closing(_copied(session, sql, binds, "binary", b"", _RELAY_BYTES)) as blocks:
        block, rows = next(blocks)
        data = memoryview(block)[len(HEADER) :]
        for block, more in blocks:
            if more:
                yield from _pieces(data, rows)
                data, rows = memoryview(block), more
        yield from _pieces(data[: -len(TRAILER)], rows - 1)


def _pieces(data: memoryview, rows: int) -> Iterator[EncodedRows]:
    """Cut a large block into pieces that are small or have one row. Others are not looked into."""
    start = end = taken = 0
    while len(data) - start > _LARGE_BYTES and rows > 1:
        following = _end_of_row(data, end)
        if taken and following - start > _LARGE_BYTES:
            yield EncodedRows("binary", data[start:end], taken)
            start, rows, taken = end, rows - taken, 0
        end, taken = following, taken + 1
    yield EncodedRows("binary", data[start:], rows)


def _end_of_row(data: memoryview, start: int) -> int:
    """Skip a row: its count of fields, and each field's length and bytes. NULL's length is -1."""
    at = start + 2
    for _ in range(int.from_bytes(data[start:at], "big")):
        at += 4 + max(0, int.from_bytes(data[at : at + 4], "big", signed=True))
    return at


def _outputs(session: Session, sql: str, binds: Binds) -> list[_Output]:
    """Describe a query's columns. The server reports a domain as its base type."""
    statement, values = session.bind(f"select * from (\n{sql}\n) q limit 0", binds)
    with session.translating(), session.raw.cursor() as cursor:
        result = cursor.execute(statement, values or None).pgresult
        names = [column.name for column in cursor.description]
        oids = [result.ftype(place) for place in range(len(names))]
        sizes = [result.fmod(place) for place in range(len(names))]
    found = session.rows(_TYPES, oids=oids, sizes=sizes)
    return [
        _Output(name, _our_type(native, is_array), is_padded(native))
        for name, (native, is_array) in zip(names, found, strict=True)
    ]


def _our_type(native: str, is_array: bool) -> ColumnType:
    """Give our type for a native one, or text if we have none."""
    type = type_of(native)
    type = type if type and not type.is_array else ColumnType("text")
    return type.array if is_array else type


def _copied(
    session: Session, sql: str, binds: Binds, form: str, start: bytes, size: int
) -> Generator[tuple[bytearray, int], None, None]:
    """Yield at least one block of whole rows, each after `start`, with their number.

    This asks libpq for the rows, because psycopg's own loop costs more than the server's work.
    """
    # COPY takes no parameters, so psycopg quotes the values, each as its type.
    statement, values = session.bind(f"copy ({sql}) to stdout (format {form})", binds)
    link = session.raw.pgconn
    take, block, rows = link.get_copy_data, bytearray(start), 0
    with (
        session.translating(),
        session.raw.cursor() as cursor,
        cursor.copy(statement, values or None),
        selectors.DefaultSelector() as socket,
    ):
        socket.register(link.socket, selectors.EVENT_READ)
        while True:
            length, row = take(1)
            if length > 0:
                block += row
                rows += 1
                continue
            if length < 0:
                break
            if len(block) >= size:
                full, block, rows = [(block, rows)], bytearray(start), 0
                yield full.pop()
            session.stop.check()
            socket.select(0.1)
            link.consume_input()
        for result in list(iter(link.get_result, None)):
            if result.status != psycopg.pq.ExecStatus.COMMAND_OK:
                raise psycopg.errors.error_from_result(result)
        yield block, rows


def _parsed(block: bytearray, types: Sequence[pa.DataType]) -> Sequence[pa.Array]:
    """Parse a block. A column stays text if a value, such as infinity, is beyond its type."""
    try:
        return _columns(block, types)
    except pa.ArrowInvalid as error:
        found = re.match(r"In CSV column #(\d+)", str(error))
        if not found or types[place := int(found[1])] == pa.string():
            raise EtlError(f"its rows cannot be read: {error}") from None
    return _parsed(block, [*types[:place], pa.string(), *types[place + 1 :]])


def _columns(block: bytearray, types: Sequence[pa.DataType]) -> list[pa.Array]:
    if len(block) == 1:
        return [pa.array([], type) for type in types]
    names = [str(place) for place in range(len(types))]
    table = csv.read_csv(
        pa.py_buffer(block),
        csv.ReadOptions(
            column_names=names, skip_rows=1, use_threads=False, block_size=len(block) + 1
        ),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        # PostgreSQL quotes empty text, and writes nothing for NULL.
        csv.ConvertOptions(
            column_types=dict(zip(names, types, strict=True)),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
            true_values=["t"],
            false_values=["f"],
        ),
    )
    return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]


def _unhexed(texts: pa.Array) -> pa.Array:
    """Decode hex. The array must own its buffers from their start, as a fresh one does."""
    valid, ends, digits = texts.buffers()
    offsets = np.frombuffer(ends, np.int32, len(texts) + 1)
    data = bytes.fromhex(digits.slice(0, offsets[-1]).to_pybytes().decode())
    buffers = [valid, pa.py_buffer(offsets // 2), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(texts), buffers)
