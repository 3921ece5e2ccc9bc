"""Takes transactions and keys from the messages of `pgoutput`, in version 1 of its protocol."""

import struct
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

from etl_assets.engines.postgres import reading
from etl_assets.engines.session import Session
from etl_assets.features.capture.keys import SEPARATOR, Keys
from etl_assets.features.capture.log import REDEFINED
from etl_assets.features.capture.postgres.slots import spelled

_PEEK = (
    "select data from pg_logical_slot_peek_binary_changes(:slot, cast(:until as pg_lsn), null, "
    "'proto_version', '1', 'publication_names', :publication)"
)
# The log's values are written by this session's settings, and must read back in any other.
_SPELLINGS = (
    "select set_config('datestyle', 'ISO', true), set_config('extra_float_digits', '3', true), "
    "set_config('intervalstyle', 'iso_8601', true)"
)
_BEGIN, _RELATION, _INSERT, _UPDATE, _DELETE, _TRUNCATE = b"BRIUDT"
_NEW, _TEXT, _UNCHANGED = b"Ntu"
_int16, _uint32 = struct.Struct(">H").unpack_from, struct.Struct(">I").unpack_from
_UNNAMED = "its source's log lacks a row's key"


class Transaction(NamedTuple):
    """A transaction that has committed."""

    lsn: int
    """Where its commit stands in the log."""
    time: int
    xid: int
    """The lower 32 bits of its id."""


def messages(
    session: Session, slot: str, publication: str, until: int
) -> Generator[bytes, None, None]:
    """Yield what a slot has, and leave it there."""
    binds = {"slot": slot, "publication": publication, "until": spelled(until)}
    with session.transaction():
        session.execute(_SPELLINGS)
        with closing(reading.unread(session, _PEEK, binds)) as blocks:
            for block in blocks:
                data, at = bytes(block.data), 0
                while at < len(data):  # Each row of COPY is a count of fields, a length and bytes.
                    start = at + 6
                    at = start + _uint32(data, at + 2)[0]
                    yield data[start:at]


def gather(
    messages: Iterator[bytes],
    watched: Mapping[int, Sequence[Keys]],
    counts: Callable[[Transaction], bool],
) -> None:
    """Add the keys of each transaction that `counts` to those of its tables, by their oids."""
    places: dict[int, list[tuple[Keys, list[int] | None]]] = {}
    is_counted = False
    for message in messages:
        kind = message[0]
        if kind in (_UPDATE, _INSERT, _DELETE):
            for keys, wanted in places.get(_uint32(message, 1)[0], ()) if is_counted else ():
                if wanted is None:
                    keys.give_up(REDEFINED)
                elif not keys.why_all:
                    _add_row(message, keys, wanted)
        elif kind == _BEGIN:
            is_counted = counts(Transaction(*struct.unpack_from(">QqI", message, 1)))
        elif kind == _RELATION and (oid := _uint32(message, 1)[0]) in watched:
            identity = _identity(message)
            places[oid] = [(keys, _places(identity, keys.columns)) for keys in watched[oid]]
        elif kind == _TRUNCATE and is_counted:
            for oid in struct.unpack_from(f">{_uint32(message, 1)[0]}I", message, 6):
                for keys in watched.get(oid, ()):
                    keys.give_up(REDEFINED)


def _identity(message: bytes) -> dict[str, int]:
    """Read from a Relation message the place of each column whose old values are logged."""
    at = message.index(0, message.index(0, 5) + 1) + 2  # past the schema, name and identity
    found, (count,) = {}, _int16(message, at)
    at += 2
    for place in range(count):
        end = message.index(0, at + 1)
        if message[at] & 1:
            found[message[at + 1 : end].decode()] = place
        at = end + 9  # past its type
    return found


def _places(identity: Mapping[str, int], columns: Sequence[str]) -> list[int] | None:
    return [identity[name] for name in columns] if identity.keys() >= set(columns) else None


def _add_row(message: bytes, keys: Keys, wanted: list[int]) -> None:
    """Add the old key, which is there if it has changed or gone, and the new one."""
    at, old = 5, None
    if message[at] != _NEW:
        old, at = _values(message, at + 1, _int16(message, at + 1)[0], None)
        _add_key(keys, old, wanted)
    if at < len(message):
        _add_key(keys, _values(message, at + 1, max(wanted) + 1, old)[0], wanted)


def _values(
    message: bytes, at: int, count: int, old: list[bytes | None] | None
) -> tuple[list[bytes | None], int]:
    """Read the first values of a row, and say where they end. A large one may be left as it was."""
    values: list[bytes | None] = []
    at += 2
    for place in range(count):
        kind = message[at]
        if kind == _TEXT:
            start = at + 5
            at = start + _uint32(message, at + 1)[0]
            values.append(message[start:at])
        else:
            values.append(old[place] if old and kind == _UNCHANGED else None)
            at += 1
    return values, at


def _add_key(keys: Keys, values: list[bytes | None], wanted: list[int]) -> None:
    parts = [value for place in wanted if (value := values[place]) is not None]
    if len(parts) == len(wanted):
        keys.add(SEPARATOR.join(parts))
    else:
        keys.give_up(_UNNAMED)
