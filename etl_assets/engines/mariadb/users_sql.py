"""Runs users' SQL as the database's own client would in the project's zone, but never cut short.

Our own statements keep UTC and a binary collation.
"""

import datetime as dt
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pyarrow as pa

from etl_assets.engines.mariadb import server_warnings, zones
from etl_assets.engines.session import Binds, Session
from etl_assets.errors import DatabaseError, EtlError, ignoring
from etl_assets.project.sql import statements

_UNKNOWN_ZONE = "1298"
_SETS_ZONE = re.compile(r"(^|;)\s*set\b.*\btime_zone\b", re.IGNORECASE | re.DOTALL)
_STOPPING_AT_ZERO = ("ERROR_FOR_DIVISION_BY_ZERO", "TRADITIONAL")
"""These modes make a division by zero an error in a statement that writes."""
_NOW = re.compile(
    r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`"""
    r"|\b(?P<call>(?:now|sysdate|curdate|curtime)\s*\(\d?\)|"
    r"(?:current_(?:timestamp|date|time)|localtime(?:stamp)?)\b(?:\s*\(\d?\))?)",
    re.IGNORECASE,
)
_OFFSET = re.compile(r"([+-])(\d\d?):(\d\d)")


@dataclass
class UsersSql:
    """Switches a session's settings to the users' and back. `collation` is that of our own SQL."""

    session: Session
    collation: str
    _is_open: bool = field(default=False, init=False)
    _modes: str | None = field(default=None, init=False)
    _sets_own_zone: bool = field(default=False, init=False)

    @contextmanager
    def running(self, sql: str, binds: Binds) -> Iterator[str]:
        """Yield the text to run. Within another, the settings stay, as a script's may have to."""
        session, raw, is_outermost = self.session, self.session.raw, not self._is_open
        try:
            if is_outermost:
                self._is_open = True
                self._set("collation_connection", raw.server.values["collation_connection"])
                self._allow_division_by_zero()
            if not self._sets_own_zone and sql:
                sql = self._in_zone(sql, binds)
            self._sets_own_zone |= bool(_SETS_ZONE.match(statements.code(sql, session.dialect)))
            with raw.keeping_warnings() as warnings:
                yield sql
                with session.translating():
                    raw.fetch_warnings()
            server_warnings.require_harmless(warnings if sql else ())
        finally:
            if is_outermost:
                self._is_open = self._sets_own_zone = False
                raw.zone, raw.local_columns, raw.instant_columns = dt.UTC, {}, ()
                self._restore()

    def embedded(self, sql: str) -> str:
        """Edit a user's query to see local times within a statement of ours, which runs in UTC."""
        zone = self._zone()
        if not (zones.offset_at(zone, 0) or zones.clock_changes(zone)):
            return sql
        from etl_assets.engines.mariadb.local_time import LocalTime  # sqlglot is slow to import

        sql = statements.uncommented(sql, self.session.dialect)
        sql = _NOW.sub(partial(_as_literal, dt.datetime.now(zone).replace(tzinfo=None)), sql)
        statement = LocalTime(self.session, sql, {}, zone, dt.UTC)
        if statement.needs_name:
            raise EtlError.value_free(
                "its `deletes: when` converts a time in a way that cannot follow the project's "
                "timezone. Work that out as a column of the source, and name the column."
            )
        return statement.sql

    def with_instants(
        self, outputs: list[tuple[str, str]], sql: str, binds: Binds
    ) -> list[tuple[str, str]]:
        """Add the instants to a query's `passed_on_types`. In UTC they are like any other time."""
        zone = self._zone()
        offset = zones.offset_at(zone, time.time())
        if not (offset or zones.clock_changes(zone)):
            return outputs
        from etl_assets.engines.mariadb.local_time import LocalTime  # sqlglot is slow to import

        fixed = dt.timezone(dt.timedelta(seconds=offset))
        instants = LocalTime(self.session, sql, binds, zone, fixed).instants
        if len(outputs) != len(instants):  # A * stands for columns that have no record.
            outputs = [(name, dict(outputs).get(name, "")) for name, _ in instants]
        return [
            (name, "timestamptz" if is_instant else type)
            for (name, type), (_, is_instant) in zip(outputs, instants, strict=True)
        ]

    def _set(self, name: str, value: str) -> None:
        self.session.execute(f"set session {name} = :value", {"value": value})

    def _allow_division_by_zero(self) -> None:
        self._modes = modes = str(self.session.value("select @@session.sql_mode"))
        self._set("sql_mode", ",".join(m for m in modes.split(",") if m not in _STOPPING_AT_ZERO))

    def _restore(self) -> None:
        """Restore our own settings by the driver, since a stopped session runs nothing."""
        session, is_restored = self.session, False
        with ignoring(Exception, during="restoring a session"), session.raw.cursor() as cursor:
            cursor.execute(
                "set session collation_connection = %s, time_zone = '+00:00', "
                "sql_mode = coalesce(%s, @@session.sql_mode)",
                [self.collation, self._modes],
            )
            is_restored = True
        if not is_restored:  # Our own statements must not run under the user's settings.
            session.connection.invalidate()

    def _in_zone(self, sql: str, binds: Binds) -> str:
        zone = self._zone()
        offset = zones.offset_at(zone, time.time())
        if not (offset or zones.clock_changes(zone)):
            return sql
        from etl_assets.engines.mariadb.local_time import LocalTime  # sqlglot is slow to import

        fixed = dt.timezone(dt.timedelta(seconds=offset))
        statement = LocalTime(self.session, sql, binds, zone, fixed)
        zone_name = pa.timestamp("us", zone).tz
        self.session.raw.local_columns = dict.fromkeys(statement.local_columns, zone_name)
        self.session.raw.instant_columns = [
            place for place, (_, is_instant) in enumerate(statement.instants) if is_instant
        ]
        if not statement.needs_name:
            hours, minutes = divmod(abs(offset) // 60, 60)
            self._set("time_zone", f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}")
            self.session.raw.zone = fixed
            return statement.sql
        self._set_by_name(zone)
        return LocalTime(self.session, sql, binds, zone, zone).sql

    def _set_by_name(self, zone: dt.tzinfo) -> None:
        try:
            self._set("time_zone", str(zone))
        except DatabaseError as error:
            if error.code != _UNKNOWN_ZONE:
                raise
            raise EtlError.value_free(
                f"its SQL may convert a TIMESTAMP or a Unix time where we cannot see it, as in "
                f"a view or a routine, and the server does not know when the clocks of {zone} "
                "change. Load its time zone tables with mysql_tzinfo_to_sql, or have the "
                "connection's SQL run in UTC: ?init_command=set+time_zone='%2B00:00'"
            ) from None
        self.session.raw.zone = zone

    def _zone(self) -> dt.tzinfo:
        """Give the project's zone, unless the connection's URL sets another."""
        settings = self.session.settings
        if _SETS_ZONE.search(str(settings.url.query.get("init_command", ""))):
            stated = self.session.raw.server.values["time_zone"]
            if parts := _OFFSET.fullmatch(stated):
                offset = dt.timedelta(hours=int(parts[2]), minutes=int(parts[3]))
                return dt.timezone(-offset if parts[1] == "-" else offset)
            with suppress(ZoneInfoNotFoundError):
                return ZoneInfo(stated)
        return ZoneInfo(settings.timezone)


def _as_literal(now: dt.datetime, found: re.Match[str]) -> str:
    """Give the literal for a call such as `now()`. Quoted text stays as it is."""
    if not found["call"]:
        return found[0]
    name = re.split(r"\W", found["call"].lower())[0]
    if name in ("curdate", "current_date"):
        return f"date '{now.date()}'"
    if name in ("curtime", "current_time"):
        return f"time '{now.time()}'"
    return f"timestamp '{now}'"
