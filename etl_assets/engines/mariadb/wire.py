"""All that reaches below PyMySQL's public interface."""

import datetime as dt
import ssl
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from types import MappingProxyType
from typing import Any

from pymysql import connections, converters, cursors, err
from pymysql.constants import CLIENT, COMMAND, CR, ER, FIELD_TYPE
from pymysql.protocol import OKPacketWrapper

from etl_assets.engines.mariadb import server_settings
from etl_assets.engines.mariadb.server_settings import ServerSettings
from etl_assets.engines.mariadb.tls import Mode, Tls
from etl_assets.errors import ignoring

_PACKET_BYTES = 256 * 1024
_ROWS_WORTH_SKIPPING = 1000
_NO_ROW = 254
"""A packet that starts with this or more may be the end, or an error."""


class Connection(connections.Connection):
    """PyMySQL's connection, which holds to its TLS mode and knows the server's limits."""

    server = ServerSettings({})
    ssl: bool
    zone: dt.tzinfo = dt.UTC
    """The one in which the server now sends TIMESTAMPs."""
    local_columns: Mapping[int, str] = MappingProxyType({})
    """By its position, the zone of each column that the running query gives in local time."""
    instant_columns: Sequence[int] = ()
    """The positions of the running query's columns that are instants."""
    has_unfetched_warnings = False
    """Whether a prepared statement has warned, whose result the driver does not see."""
    _warnings: list[Any] | None = None

    def __init__(self, *, tls: Tls, password: str = "", **arguments: Any) -> None:
        self._tls = tls
        secure = {"ssl_disabled": True} if tls.mode is Mode.DISABLED else {"ssl": tls.context()}
        super().__init__(password=password.encode(), **arguments | secure)
        self._meet_server()

    def _meet_server(self) -> None:
        with self.cursor() as cursor:
            cursor.execute(server_settings.ALL_ROWS)
            cursor.execute(server_settings.QUERY)
            self.server = ServerSettings(dict(cursor.fetchall()))
            for name, value in self.server.overrides().items():
                with ignoring(err.DatabaseError, during=f"setting {name}"):  # A proxy may refuse.
                    cursor.execute(f"set session {name} = %s", [value])

    def _request_authentication(self) -> None:
        """Log in, but not in the clear where TLS is required, as some releases would."""
        if self.ssl and not self.server_capabilities & CLIENT.SSL:
            if self._tls.mode > Mode.PREFERRED:
                raise err.OperationalError(
                    CR.CR_SSL_CONNECTION_ERROR,
                    "the URL asks for TLS, and the server does not offer it",
                )
            self.ssl = False
            self.client_flag &= ~CLIENT.SSL
        try:
            super()._request_authentication()
        except ssl.SSLCertVerificationError as error:  # The driver would call it a lost connection.
            raise err.OperationalError(
                CR.CR_SSL_CONNECTION_ERROR,
                f"the server's certificate fails ssl-mode {self._tls.mode.name} "
                f"({error.verify_message}). Check the host, and name its authority in ssl_ca",
            ) from None

    def cursor(self, cursor: Any = None) -> Any:
        made = super().cursor(cursor)
        made.max_stmt_length = min(made.max_stmt_length, self.server.packet_limit // 2)
        return made

    def _execute_command(self, command: int, sql: str | bytes) -> None:
        """Send a command, unless it is so long that the server would hang up."""
        sql = sql.encode(self.encoding, "surrogateescape") if isinstance(sql, str) else sql
        if len(sql) + 1 >= (limit := self.server.packet_limit):
            raise err.DataError(
                ER.NET_PACKET_TOO_LARGE,
                f"a statement of {len(sql):,} bytes exceeds the server's max_allowed_packet, "
                f"{limit:,}. Raise that setting",
            )
        self.fetch_warnings()
        super()._execute_command(command, sql)

    @contextmanager
    def keeping_warnings(self) -> Iterator[list[Any]]:
        """Gather each statement's warnings before the next clears them. The last one's are
        gathered by `fetch_warnings`."""
        self._take_warning_count()
        outer, self._warnings = self._warnings, (kept := list[Any]())
        try:
            yield kept
        finally:
            self._warnings = outer

    def fetch_warnings(self) -> None:
        if self._warnings is not None and self._take_warning_count():
            self._warnings += self.show_warnings()

    def _take_warning_count(self) -> bool:
        """Tell, once, whether the last statement has ended with warnings."""
        result, has_some = self._result, self.has_unfetched_warnings
        self.has_unfetched_warnings = False
        if result and not (result.unbuffered_active or result.has_next) and result.warning_count:
            result.warning_count, has_some = 0, True
        return has_some


class _Cursor(cursors.Cursor):
    """A cursor that reads all results of a statement."""

    def execute(self, query: str, args: Any = None) -> int:
        """Run a statement and read on, since a procedure may raise after its rows."""
        count: int = super().execute(query, args)
        while self.connection._result.has_next:
            self.connection.next_result()
        return count


# The server learns that we can send data. The driver's `local_infile` stays off, so it opens no
# file, whichever the server names.
CONNECT_ARGS = {"client_flag": CLIENT.FOUND_ROWS | CLIENT.LOCAL_FILES, "cursorclass": _Cursor}


def is_file_request(error: RuntimeError) -> bool:
    return "LOAD_LOCAL" in str(error)


def load(connection: Any, sql: str, data: memoryview, packet_limit: int) -> tuple[int, int]:
    """Answer a LOAD DATA LOCAL with these bytes, and return its counts of rows and warnings."""
    size = min(_PACKET_BYTES, packet_limit // 2)
    connection._execute_command(COMMAND.COM_QUERY, sql)
    reply = connection._read_packet()
    if reply.is_load_local_packet():
        try:
            for start in range(0, len(data), size):
                connection.write_packet(data[start : start + size])
            connection.write_packet(b"")
        except BaseException:
            connection._force_close()  # The server would take our next statement for rows.
            raise
        reply = connection._read_packet()
    done = OKPacketWrapper(reply)
    return done.affected_rows, done.warning_count


def binary_log(connection: Any, file: str, offset: int) -> Iterator[bytes]:
    """Yield the events of the binary log from here to its end. The connection is then spent."""
    ends_at_once, no_replica = 1, 0
    request = struct.pack("<IHI", offset, ends_at_once, no_replica) + file.encode()
    connection._execute_command(COMMAND.COM_BINLOG_DUMP, request)
    while not (packet := connection._read_packet()).is_eof_packet():
        yield packet.get_all_data()[1:]


def fields(cursor: Any) -> Sequence[Any]:
    """Give a result's fields, which unlike `description` tell character set, sign and table."""
    return cursor._result.fields


class UnreadRows:
    """The rest of a cursor's rows, as the server sends them. It is false once they have ended."""

    def __init__(self, cursor: Any) -> None:
        self._connection, self._result = cursor.connection, cursor._result
        self.converters: Sequence[tuple[str | None, Any]] = getattr(self._result, "converters", ())
        """The driver's encoding and function for each column."""

    def __bool__(self) -> bool:
        return bool(self._result.unbuffered_active)

    def take(self, rows: int, size: int) -> tuple[bytearray, list[int]]:
        """Take about so many rows or bytes, and the place at which each row starts in them."""
        block, starts = bytearray(), list[int]()
        while self and len(starts) < rows and len(block) < size:
            if self._take_buffered(block, starts, rows):
                continue
            # The end, an error, or a row that has arrived only in part: the driver knows them.
            packet = self._connection._read_packet()
            if self._result._check_packet_is_eof(packet):
                self._result.unbuffered_active, self._result.connection = False, None
            else:
                starts.append(len(block))
                block += packet.get_all_data()
        return block, starts

    def _take_buffered(self, block: bytearray, starts: list[int], rows: int) -> bool:
        """Take whole packets: each is three bytes of length, a counter, and its content."""
        connection, data = self._connection, b""
        with ignoring(OSError, during="looking ahead on a connection"):  # The next read tells.
            data = connection._rfile.peek()
        at, end, base, number = 0, len(data), len(block) + 4, connection._next_seq_id
        for _ in range(rows - len(starts)):
            if at + 4 >= end or data[at + 3] != number or data[at + 4] >= _NO_ROW:
                break
            if (after := at + 4 + (data[at] | data[at + 1] << 8 | data[at + 2] << 16)) > end:
                break
            starts.append(base + at)
            at, number = after, (number + 1) & 255
        connection._next_seq_id = number
        block += connection._read_bytes(at) if at else b""
        return bool(at)


def abandon_rows(connection: Any, cancel: Callable[[], None]) -> None:
    """Stop reading a result. The server sends every row unless the query is killed."""
    result = connection._result
    for _ in range(_ROWS_WORTH_SKIPPING):
        if not (result and result.unbuffered_active):
            return
        result._read_rowdata_packet_unbuffered()
    try:
        cancel()
        result._finish_unbuffered_query()
    finally:
        result.unbuffered_active = False


def teach_types(connection: Any) -> None:
    """Keep the driver from binding dates as text, dropping zones, and misreading times."""
    connection.encoders = connection.encoders | {
        dt.date: lambda value, _: f"date '{value}'",
        dt.time: lambda value, _: f"time '{value}'",
        dt.datetime: lambda value, _: f"timestamp '{_in_utc(value)}'",
    }
    connection.decoders = connection.decoders | {FIELD_TYPE.TIME: _time}


def _in_utc(moment: dt.datetime) -> dt.datetime:
    return moment.astimezone(dt.UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _time(text: str) -> dt.time | dt.timedelta:
    """Read a TIME, which is a duration where it is no time of day."""
    with suppress(ValueError):
        if text[2] == ":":
            return dt.time.fromisoformat(text)
    return converters.convert_timedelta(text)
