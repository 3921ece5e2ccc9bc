"""Reads the binary log's events between two points, and makes sure that it is the same log."""

import hashlib
import io
import struct
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from etl_assets.engines.mariadb import wire
from etl_assets.engines.mariadb.session import MariadbSession
from etl_assets.errors import DatabaseError
from etl_assets.features.capture.mysql.rows import packed

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_HEADER = struct.Struct("<IBIIIH")
_STOP, _ROTATE, _FORMAT, _PAYLOAD = 3, 4, 15, 40
_HEARTBEATS = (27, 41)
_ARTIFICIAL = 0x20
_CANNOT_READ = "1236"
_FIRST_OFFSET = 4
_AS_WE_READ = (
    "set @master_binlog_checksum = @@global.binlog_checksum, "
    "@source_binlog_checksum = @@global.binlog_checksum, @mariadb_slave_capability = 4"
)
UNREADABLE = (
    "its source's log cannot be read on from its last position, as after a purge, a reset, a crash "
    "or a failover"
)


class Point(NamedTuple):
    """A place between two events. Points compare in the order of the log."""

    number: int
    offset: int
    file: str

    @classmethod
    def of(cls, file: str, offset: int | str) -> "Point":
        return cls(int(file.rpartition(".")[2]), int(offset), file)


class Bookmark(msgspec.Struct, frozen=True):
    """The last event that is behind us. Another log with the same names and lengths lacks it."""

    start: Point
    digest: str


class LogIsLost(Exception):
    """The signal that the log does not hold all that has happened since a bookmark."""


@dataclass
class Events:
    """The events after a bookmark, up to `end`. With none, from the start of the file of `safe`."""

    session: MariadbSession
    since: Bookmark | None
    safe: Point
    end: Point
    _last_safe: tuple[Point, bytes] | None = None

    @property
    def bookmark(self) -> Bookmark | None:
        """That of the last event before `safe`, once all have been read."""
        return (
            Bookmark(self._last_safe[0], _digest(self._last_safe[1])) if self._last_safe else None
        )

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        """Yield each event's type and body. The session cannot be used afterwards."""
        start = self.since.start if self.since else self.safe._replace(offset=_FIRST_OFFSET)
        if start.offset >= 2**32:
            raise LogIsLost(UNREADABLE)
        self.session.execute(_AS_WE_READ)
        try:
            with self.session.translating():
                yield from self._read(start)
        except DatabaseError as error:
            if error.code != _CANNOT_READ:
                raise
            raise LogIsLost(UNREADABLE) from None
        finally:
            self.session.connection.invalidate()

    def _read(self, start: Point) -> Iterator[tuple[int, bytes]]:
        number, offset, file = start
        expected, last_type, checksum = self.since and self.since.digest, _ROTATE, 0
        for event in wire.binary_log(self.session.raw, file, offset):
            self.session.stop.check()
            _, type, _, size, ends_at, flags = _HEADER.unpack_from(event)
            if type == _FORMAT:
                checksum = 4 if event[-5] else 0
            if not ends_at or flags & _ARTIFICIAL or type in _HEARTBEATS:
                if type == _ROTATE and (named := _next_file(event)) != file:
                    if last_type not in (_ROTATE, _STOP):
                        raise LogIsLost("its source has crashed, which may cut its log short")
                    number, offset, file = Point.of(named, _FIRST_OFFSET)
                continue
            offset += (ends_at - offset) % 2**32  # A file may be longer than its offsets can say.
            last_type = type
            if (number, offset) <= self.safe[:2]:
                self._last_safe = Point(number, offset - size, file), event
            if expected:
                if _digest(event) != expected:
                    raise LogIsLost(UNREADABLE)
                expected = None
            elif type == _PAYLOAD:
                yield from _unpacked(event[_HEADER.size : len(event) - checksum])
            else:
                yield type, event[_HEADER.size : len(event) - checksum]
            if (number, offset) >= self.end[:2]:
                break
        if expected or (number, offset) < self.safe[:2]:
            raise LogIsLost(UNREADABLE)


def _digest(event: bytes) -> str:
    return hashlib.sha256(event).hexdigest()[:16]


def _next_file(event: bytes) -> str:
    """Read the name in a Rotate event, which may come before the word on checksums."""
    has_checksum = zlib.crc32(event[:-4]) == int.from_bytes(event[-4:], "little")
    return event[_HEADER.size + 8 : -4 if has_checksum else None].decode()


def _unpacked(body: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the events of a transaction that MySQL has compressed."""
    compression_field, zstandard = 2, 0
    field, at = packed(body, 0)
    is_compressed = False
    while field:
        length, at = packed(body, at)
        is_compressed |= field == compression_field and packed(body, at)[0] == zstandard
        field, at = packed(body, at + length)
    payload = io.BytesIO(body[at:])
    with zstd.ZstdFile(payload) if is_compressed else payload as stream:
        while header := stream.read(_HEADER.size):
            _, type, _, size, _, _ = _HEADER.unpack(header)
            yield type, stream.read(size - _HEADER.size)
