"""Arrow batches into a table by LOAD DATA LOCAL or, where that is switched off, by INSERT."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etl_assets.engines import arrow
from etl_assets.engines.catalog import StoredColumn
from etl_assets.engines.mariadb import row_id, types, wire
from etl_assets.engines.mariadb.session import DUPLICATE, MariadbSession
from etl_assets.engines.streams import side_by_side
from etl_assets.errors import DatabaseError, EtlError
from etl_assets.project.types import Name
from etl_assets.stopping import ahead

_SWITCHED_OFF = ("1148", "3948", "4166")
_BATCH_BYTES = 16 << 20
"""A piece is kept small, since it is copied several times on its way."""
_ALONE = 4
"""The number of batches that is not worth a further connection."""
_ESCAPES = {b"\\": b"\\\\", b"\t": b"\\t", b"\n": b"\\n"}
# pa.scalar would import pandas, which takes longer than a small load.
_NOTHING, _TAB, _LINE_END = pa.Array.from_buffers(
    pa.binary(), 3, [None, pa.py_buffer(np.array([0, 0, 1, 2], np.int32)), pa.py_buffer(b"\t\n")]
)

_Piece = tuple[pa.RecordBatch, memoryview | None]


class Loader:
    """The sender of batches, each a statement and a transaction of its own.

    So the server never waits for a slow source, a cancel has little to undo, and a batch can be
    sent again.
    """

    def __init__(
        self, session: MariadbSession, name: Name, columns: Sequence[StoredColumn]
    ) -> None:
        self._session, self._table, self._columns = session, session.table(name), columns
        self._bulk = session.value("select @@local_infile")
        self._has_key = True

    def load(self, batches: Iterable[pa.RecordBatch], streams: int = 1) -> None:
        session = self._session
        with session.plain(), ahead(self._prepared(batches), session.stop, depth=1) as pieces:
            self._send_all(islice(pieces, _ALONE))
            if streams > 1 and self._has_key and (first := next(pieces, None)):
                self._send_all(self._send_side_by_side(chain([first], pieces), streams))
            self._send_all(pieces)

    def _send_all(self, pieces: Iterable[_Piece]) -> None:
        for piece in pieces:
            try:
                self._send(self._session, *piece)
            except DatabaseError as error:
                if error.code == DUPLICATE:  # The key check is to find and show these rows.
                    self._drop_key()
                elif error.code in _SWITCHED_OFF:
                    self._bulk = False
                else:
                    raise
                self._send(self._session, *piece)

    def _send_side_by_side(self, pieces: Iterator[_Piece], streams: int) -> list[_Piece]:
        """Send through several streams until a piece is left for one alone. Return those."""
        undone = []

        def write(own: MariadbSession, some: Iterator[_Piece]) -> None:
            with own.plain():
                for piece in some:
                    try:
                        self._send(own, *piece)
                    except DatabaseError as error:
                        if error.kind != "lock" and error.code not in (DUPLICATE, *_SWITCHED_OFF):
                            raise
                        undone.append(piece)
                        return

        side_by_side(self._session, pieces, streams, write)
        return undone

    def _drop_key(self) -> None:
        instead = f", add {row_id.COLUMN} first" if self._session.server.key_policy else ""
        self._session.execute(f"alter table {self._table} drop primary key{instead}")
        self._has_key = False

    def _prepared(self, batches: Iterable[pa.RecordBatch]) -> Generator[_Piece, None, None]:
        """Prepare a batch for sending, while the server takes in the one before."""
        for whole in batches:
            for batch in arrow.pieces(whole, _BATCH_BYTES, whole.num_rows):
                arrays = list(map(_storable, batch.columns, self._columns))
                lines = as_lines(arrays) if self._bulk else None
                yield pa.RecordBatch.from_arrays(arrays, batch.schema.names), lines

    def _send(
        self, session: MariadbSession, batch: pa.RecordBatch, lines: memoryview | None
    ) -> None:
        with session.transaction(), session.translating():
            if self._bulk and lines:
                self._load_data(session, lines, batch.num_rows)
                return
            marks = ", ".join(["%s"] * batch.num_columns)
            rows = list(zip(*(array.to_pylist() for array in batch.columns), strict=True))
            with session.raw.cursor() as cursor:
                table = self._table.replace("%", "%%")
                cursor.executemany(f"insert into {table} values ({marks})", rows)

    def _load_data(self, session: MariadbSession, lines: memoryview, expected: int) -> None:
        """Load a piece and check its warnings, since LOCAL skips or bends a bad row."""
        sql = f"load data local infile 'rows' into table {self._table} character set binary"
        loaded, warnings = wire.load(session.raw, sql, lines, session.server.packet_limit)
        if warnings and (found := session.rows("show warnings limit 1")):
            raise DatabaseError(f"{found[0][2]}.", code=str(found[0][1]))
        if warnings or loaded != expected:
            raise DatabaseError.value_free(
                f"the server took {loaded:,} of {expected:,} rows, or changed some."
            )


def _storable(values: pa.Array, column: StoredColumn) -> pa.Array:
    kind = values.type
    if pa.types.is_floating(kind) and pc.is_finite(values).false_count:
        raise EtlError.value_free(
            f"column {column.name} holds NaN or an infinity, which MariaDB and MySQL cannot "
            "store. Make those values NULL in the source."
        )
    word, sizes = types.parts(column.native)
    if word in ("varchar", "varbinary") and _longest(pc.binary_length(values)) > sizes[0]:
        longest = _longest((pc.utf8_length if word == "varchar" else pc.binary_length)(values))
        if longest > sizes[0]:
            raise EtlError(
                f"column {column.name} holds a value of length {longest:,}, and in this key "
                f"MariaDB and MySQL allow it {sizes[0]:,}. Choose a shorter key."
            )
    if pa.types.is_boolean(kind):
        return values.cast(pa.int8())
    return values.cast(pa.timestamp("us")) if pa.types.is_timestamp(kind) else values


def _longest(lengths: pa.Array) -> int:
    return pc.max(lengths).as_py() or 0


def as_lines(arrays: Sequence[pa.Array]) -> memoryview:
    """Write LOAD DATA's default format: tabs between values, backslash escapes, \\N for NULL."""
    *fields, last = map(_field, arrays)
    nulls = pc.JoinOptions("replace", "\\N")
    last = pc.binary_join_element_wise(last, _NOTHING, _LINE_END, options=nulls)
    return _content(pc.binary_join_element_wise(*fields, last, _TAB, options=nulls))


def _field(values: pa.Array) -> pa.Array:
    if not (pa.types.is_string(values.type) or pa.types.is_binary(values.type)):
        return values.cast(pa.string()).view(pa.binary())
    values = values.view(pa.binary())
    content = bytes(_content(values))
    for special, escaped in _ESCAPES.items():
        if special in content:
            values = pc.replace_substring(values, special, escaped)
    return values


def _content(values: pa.Array) -> memoryview:
    """Give the bytes of all values, end to end."""
    _, offsets, data = values.buffers()
    ends = np.frombuffer(offsets, np.int32, len(values) + 1, values.offset * 4)
    return memoryview(data or b"")[ends[0] : ends[-1]]
