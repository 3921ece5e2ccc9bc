"""One reading of the binary log: which rows of which tables its events name."""

import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa

from etl_assets.features.capture.keys import SEPARATOR, KeyBudget, Keys
from etl_assets.features.capture.log import REDEFINED
from etl_assets.features.capture.mysql import rows
from etl_assets.features.capture.mysql.rows import ROW_EVENTS, Layout, Row
from etl_assets.features.capture.mysql.tables import Definitions, LoggedTable
from etl_assets.project.types import Name

_QUERY, _COMPRESSED_QUERY, _TABLE_MAP = 2, 165, 19
_CHANGING_NO_ROW = {3, 4, 5, 13, 14, 15, 16, 28, 29, *range(33, 39), 42, *range(160, 165)}
"""The events that rotate the log, begin and end transactions, or only explain others."""
_COMMENTS = re.compile(r"(\s+|/\*M?!\d*|\*/|/\*.*?\*/|(#|--\s)[^\n]*)*", re.DOTALL)
_SETTINGS = re.compile(r"^set\s+statement\s+(\w+\s*=\s*[\w.]+\s*,\s*)*\w+\s*=\s*[\w.]+\s+for\s+")
"""What MariaDB allows before any statement. Our own swap's rename has it."""
_HARMLESS = re.compile(
    r"$|(begin|commit|rollback|savepoint|release|xa|flush|grant|revoke|optimize|"
    r"analyze\s+(\w+\s+)?tables?|set\s+(password|default\s+role))\b"
)
_DDL = re.compile(r"(create|alter|drop|rename|truncate|repair)\b")
_XA = re.compile(r"xa (end|commit) (\S+)")
_UNREADABLE = "its source's log has a row whose key we cannot read"


@dataclass
class _Watched:
    """What the log has said of one table so far."""

    table: LoggedTable
    keys: Keys | None
    """None if it only matters for the changes that it cascades."""
    referenced: set[int] = field(default_factory=set)
    """The places of the columns whose updates cascade."""
    updated: set[int] = field(default_factory=set)
    has_deletes: bool = False
    unknown: str | None = None
    """Why any of its rows may have changed in any way."""

    def see(self, body: bytes, event: rows.RowEvent, layout: Layout) -> None:
        self.has_deletes |= event.change is rows.Change.DELETE
        key = self.table.key if self.keys and not self.keys.why_all else ()
        compared = self.referenced - self.updated if event.change is rows.Change.UPDATE else set()
        if not (key or compared):
            return
        wanted = compared | {column.place for column in key}
        for before, after in rows.changed_rows(body, event, layout, wanted):
            for place in compared:
                if place in after and (place not in before or before[place] != after[place]):
                    self.updated.add(place)
            if key and event.change is not rows.Change.INSERT:
                self._add(before)
            if key and event.change is not rows.Change.DELETE:
                after = before | after
                if after != before or not before:
                    self._add(after)

    def _add(self, row: Row) -> None:
        assert self.keys
        parts = []
        for column in self.table.key:
            if (value := row.get(column.place)) is None:
                raise ValueError("a row without its key")
            parts.append(column.spell(value).encode())
        self.keys.add(SEPARATOR.join(parts))


class Scan:
    """The changes of some source tables, and of those whose changes cascade into them."""

    def __init__(self, definitions: Definitions, followed: Iterable[Name]) -> None:
        self._definitions, self._watched = definitions, dict[Name, _Watched]()
        budget, followed = KeyBudget(), set(followed)
        for name, table in definitions.known.items():
            if table:
                names = [column.name for column in table.key]
                keys = budget.keys(names, table.estimate) if name in followed and names else None
                self._watched[name] = _Watched(table, keys)
        for each in self._watched.values():
            for cascade in each.table.cascades:
                if cascade.on_update and (parent := self._watched.get(cascade.parent)):
                    parent.referenced |= _places(parent.table, cascade.columns)
        self._mapped: dict[bytes, tuple[_Watched, Layout]] = {}
        self._prepared: set[str] = set()
        self.hidden: str | None = None
        """Why the log does not name all the rows that have changed, whatever their table."""

    def read(self, events: Iterable[tuple[int, bytes]]) -> None:
        for type, body in events:
            if event := ROW_EVENTS.get(type):
                if mapped := self._mapped.get(body[:6]):
                    try:
                        mapped[0].see(body, event, mapped[1])
                    except (ValueError, IndexError, zlib.error):
                        mapped[0].unknown = _UNREADABLE
            elif type == _TABLE_MAP:
                self._map(body)
            elif type in (_QUERY, _COMPRESSED_QUERY):
                self._statement(body, is_compressed=type == _COMPRESSED_QUERY)
            elif type not in _CHANGING_NO_ROW:
                self.hidden = f"its source's log has an event of type {type}, which names no rows"

    def _map(self, body: bytes) -> None:
        """Note which table the next row events mean by a number."""
        table_at = 10 + body[8]
        end = table_at + 1 + body[table_at]
        schema, table = body[9 : table_at - 1], body[table_at + 1 : end]
        name = Name(schema.decode(errors="replace"), table.decode(errors="replace"))
        self._mapped.pop(body[:6], None)
        watched = self._watched.get(self._definitions.session.matched(name))
        if not watched or watched.unknown:
            return
        try:
            layout = rows.layout_of(body, end + 1)
        except ValueError:
            watched.unknown = "its source has a column that we cannot read from the log"
            return
        if len(layout.sizes) < len(watched.table.columns):  # Hidden columns may follow.
            watched.unknown = REDEFINED
        else:
            self._mapped[body[:6]] = watched, layout

    def _statement(self, body: bytes, *, is_compressed: bool) -> None:
        start = 13 + int.from_bytes(body[11:13], "little")
        end = start + body[8]
        text = rows.inflated(body[end + 1 :]) if is_compressed else body[end + 1 :]
        if text == b"BEGIN":
            return
        sql = text.decode(errors="replace").lower()
        comments = _COMMENTS.match(sql)
        words = _SETTINGS.sub("", sql[comments.end() :] if comments else sql)
        if xa := _XA.match(words):
            if xa[1] == "end":
                self._prepared.add(xa[2])
            elif xa[2] not in self._prepared:
                self.hidden = "a transaction has committed that was prepared before its last load"
        elif _DDL.match(words):
            schema = body[start:end].decode(errors="replace").lower()
            for name, watched in self._watched.items():
                own = (name.schema or "").lower()
                if _may_name(sql, name.table) and (schema == own or _may_name(sql, own)):
                    watched.unknown = REDEFINED
        elif not _HARMLESS.match(words):
            self.hidden = (
                "a session has logged a statement in place of its rows. Have all writers keep "
                "binlog_format = ROW"
            )

    def keys_of(self, name: Name) -> pa.Table | str:
        """Give the keys of a table's changed rows, or why all its rows must be read."""
        own = self._watched[name]
        for each in map(self._watched.__getitem__, self._definitions.lineage(name)):
            if each.unknown:
                return (
                    each.unknown if each is own else f"{each.table.name} may have cascaded into it"
                )
            for cascade in each.table.cascades:
                parent = self._watched[cascade.parent]
                is_updated = parent.updated & _places(parent.table, cascade.columns)
                if (cascade.on_delete and parent.has_deletes) or (cascade.on_update and is_updated):
                    return f"a change of {cascade.parent} may have cascaded, which is not logged"
        assert own.keys
        found = own.keys.table()
        return own.keys.why_all or found


def _places(table: LoggedTable, names: Iterable[str]) -> set[int]:
    wanted = {name.lower() for name in names}
    return {place for place, name in enumerate(table.columns) if name.lower() in wanted}


def _may_name(sql: str, name: str) -> bool:
    """Whether a statement may have this name. It is in its client's encoding and quoting."""
    if not name.isascii() or {"`", '"'} & set(name):
        return True
    return bool(re.search(rf"(?<![a-z_$]){re.escape(name.lower())}(?![a-z0-9_$])", sql))
