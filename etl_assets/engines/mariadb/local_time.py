"""Has users' SQL see each instant in the project's zone, and still compare it with instants.

Many servers have no time zone tables, and in a named zone two instants may be sent as one time.
So the session gets the zone's present offset. Where SQL computes with a TIMESTAMP, which may be
from before the clocks changed, or with a column in UTC, that is moved to the offset of its own day.
Only what cannot be edited so, such as a routine, needs the zone by name.
"""

import datetime as dt
import re
from functools import cache, partial

import sqlglot
from sqlglot import exp

from etl_assets.engines.mariadb import types, zones
from etl_assets.engines.mariadb.information_schema import ask
from etl_assets.engines.mariadb.instants import (
    COMPARISONS,
    IN_UTC,
    InstantUses,
    Time,
    is_assignment,
    is_constant,
    is_no_time,
    is_now,
    is_unix_timestamp,
    passed_on,
    refusal,
    require_known_zone,
)
from etl_assets.engines.session import Binds, Session
from etl_assets.engines.sql_edits import SqlEdits
from etl_assets.engines.sql_tracing import Outputs
from etl_assets.project.sql import statements
from etl_assets.project.types import ColumnType, Name

_READS_ROWS = re.compile(r"[\s(]*(select|with|insert|update|delete|replace|do|call|begin)\b", re.I)
_TIMES = {"timestamp": Time.TIMESTAMP, "datetime": Time.DATETIME}


class LocalTime:
    """One statement, and its edits for a session in `session_zone`."""

    def __init__(
        self, session: Session, sql: str, binds: Binds, zone: dt.tzinfo, session_zone: dt.tzinfo
    ) -> None:
        self._session, self._binds = session, binds
        self._zone, self._session_zone = zone, session_zone
        self._offset = zones.offset_at(session_zone, 0)
        self._shifts = session_zone is not zone and bool(
            zones.clock_changes(zone) or zones.offset_at(zone, 0) != self._offset
        )
        self._columns = cache(self._look_up)
        self._converted: set[int] = set()
        self._nevers: list[exp.Expr] = []
        self._moves_utc = self._is_moved = False
        self.sql = sql
        self.needs_name = False
        """Whether it is right only in a session that has the zone by name."""
        self.local_columns: list[int] = []
        """The positions in its result of the values that are worked out in local time."""
        self.instants: list[tuple[str, bool]] = []
        """The name of each column of its result, and whether that is an instant."""
        try:
            self._edits = SqlEdits(sql, session.dialect, session.quote)
        except (sqlglot.errors.SqlglotError, RecursionError):
            self._take_unread()
            return
        tree = self._edits.tree
        self._times = InstantUses(self._outputs, binds)
        if isinstance(tree, exp.Create) and tree.kind == "TABLE" and tree.expression:
            tree = tree.expression
        if not isinstance(tree, exp.Query | exp.Insert | exp.Update | exp.Delete):
            self._take_unread()
            return
        for node in tree.dfs():
            self._edit(node)
        self._is_moved = self._edits.applied() != sql
        for never in self._nevers:  # Such a text would make text of the instants beside it.
            self._edits.wrap(never, "cast(", " as datetime(6))")
        self.sql = self._edits.applied()
        for place, (name, time) in enumerate(self._times.outputs(tree)):
            self.instants.append((name, time().is_instant))
            if time() is Time.LOCAL:
                self.local_columns.append(place)

    def _take_unread(self) -> None:
        """Ask for the zone by name, if a statement that we cannot parse may meet a TIMESTAMP."""
        session = self._session
        if not (words := _READS_ROWS.match(statements.code(self.sql, session.dialect))):
            return
        if not session.value(
            "select 1 from information_schema.columns "
            "where table_schema = database() and data_type = 'timestamp' limit 1"
        ):
            return
        self.needs_name = self._shifts
        marks = statements.marks(self.sql, session.dialect)
        if words[1].lower() != "call" and any(self._instant_bound(mark[1:]) for mark in marks):
            raise refusal(
                "its SQL cannot be parsed, to see whether it compares a time in UTC with a "
                "TIMESTAMP in local time. Write it more simply"
            )

    def _edit(self, node: exp.Expr) -> None:
        if isinstance(node, exp.Column) and self._times.of(node).is_instant:
            self._edit_column(node)
        elif isinstance(node, exp.Column) and node.name.startswith("$"):
            self._edit_bind(node)
        elif isinstance(node, (*COMPARISONS, exp.In)):
            self._edit_comparison(node)
        elif isinstance(node, exp.Insert):
            self._edit_insert(node)
        elif isinstance(node, exp.SetOperation):
            self._edit_union(node)
        elif isinstance(node, exp.Join):
            self._require_alike(node)
        elif isinstance(node, exp.Table):
            self._outputs(node)
        elif passed_on(node) and self._times.of(node) is Time.UTC:
            for constant in filter(is_constant, passed_on(node)):
                self._as_utc(constant)
                if constant.is_string and constant.name.startswith("9999-"):
                    self._nevers.append(constant)
        elif self._shifts and self._converts_unseen(node):
            self.needs_name = True

    def _edit_column(self, column: exp.Column) -> None:
        """Make an instant a local time where it is computed with."""
        is_utc = self._times.of(column) is Time.UTC
        if (is_utc or self._shifts) and self._times.is_computed_with(column):
            self._moves_utc |= is_utc
            text, offset = self._edits.text_of(column), 0 if is_utc else self._offset
            self._edits.replace(column, zones.as_local(text, self._zone, offset))

    def _edit_comparison(self, node: exp.Expr) -> None:
        """Bring instants and constants to one zone. An assignment is parsed as one too."""
        sides = list(node.iter_expressions())
        times = [self._times.of(side) for side in sides if not is_constant(side)]
        if is_assignment(node) and times:
            self._edit_stored(node.expression, self._times.of(node.this))
        elif isinstance(node.this, exp.Tuple):
            for column in zip(*map(self._times_in_row, sides), strict=False):
                self._require_one_zone(set(column), "in a row of values. Compare it on its own")
        elif self._times.are_comparable(sides) and Time.UTC in times:
            for side in sides:
                self._as_utc(side)
        elif self._times.are_comparable(sides) and Time.TIMESTAMP in times:
            for side in sides:
                self._as_instant(side)

    def _times_in_row(self, row: exp.Expr) -> list[Time]:
        if isinstance(row, exp.Tuple):
            return [self._times.of(each) for each in row.expressions]
        return [time() for _, time in self._times.outputs(row)]

    def _require_one_zone(self, times: set[Time], advice: str) -> None:
        """Stop where an instant meets another kind of time, and neither can be edited."""
        if len(times) > 1 and (Time.UTC in times or (Time.TIMESTAMP in times and self._shifts)):
            raise refusal(f"its SQL matches an instant with another kind of time {advice}")

    def _edit_stored(self, value: exp.Expr, column: Time) -> None:
        """Edit a value that is written to a column of this kind."""
        given = self._times.of(value)
        if column is Time.UTC:
            self._as_utc(value)
        elif column is Time.TIMESTAMP and is_constant(value):
            self._as_instant(value)
        elif given is not column and Time.TIMESTAMP in (given, column):
            self._times.made_local.add(id(value))
            self.needs_name |= self._shifts and column is Time.TIMESTAMP

    def _edit_union(self, union: exp.SetOperation) -> None:
        """Have an instant made a local time where another query gives something else there."""
        if isinstance(union.parent, exp.SetOperation):
            return
        parts = union.walk(prune=lambda node: not isinstance(node, exp.SetOperation | exp.Subquery))
        selects = [part for part in parts if isinstance(part, exp.Select)]
        outputs = [self._times.outputs(select) for select in selects]
        for place, column in enumerate(zip(*outputs, strict=False)):
            times = [time() for _, time in column]
            require_known_zone(times)
            if self._times.outputs(union)[place][1]().is_instant:
                continue
            for select, time in zip(selects, times, strict=True):
                if not select.is_star:
                    self._times.made_local.add(id(select.selects[place].unalias()))
                elif time is Time.UTC or (time is Time.TIMESTAMP and self._shifts):
                    raise refusal("a UNION mixes instants with local times. Name its columns")

    def _require_alike(self, join: exp.Join) -> None:
        """Stop at a join by name of times in different zones, which has nothing to edit."""
        names = [name.name.lower() for name in join.args.get("using") or ()]
        if join.method == "NATURAL":
            names = [name for name, _ in self._times.outputs(join.this)]
        for name in names:
            times = {time() for time in self._times.sources_of(join.parent or join, name)}
            self._require_one_zone(times, f"by the name {name}. Join with ON")

    def _edit_bind(self, bind: exp.Column) -> None:
        """Make an instant a local time where it meets what is computed from a column of instants.

        A cursor with no zone is left alone, since it may come from that very computation.
        """
        name, condition = bind.name[1:], bind.find_ancestor(*COMPARISONS, exp.Alias)
        moment = self._instant_bound(name)
        if not (moment and condition) or (name == "cursor" and not self._binds[name].tzinfo):
            return
        if id(bind) not in self._converted and any(
            self._times.of(column).is_instant and self._times.is_computed_with(column)
            for column in condition.find_all(exp.Column)
        ):
            local = moment.astimezone(self._zone).replace(tzinfo=None)
            self._edits.replace(bind, f"timestamp '{local}'")

    def _converts_unseen(self, node: exp.Expr) -> bool:
        """Tell whether this converts between local times and instants in a way we cannot edit."""
        if isinstance(node, exp.UnixToTime):
            return True
        if not isinstance(node, exp.Anonymous):
            return False
        if is_unix_timestamp(node):
            return not all(
                self._times.of(each) is Time.TIMESTAMP or is_now(each) for each in node.expressions
            )
        routine = "select 1 from information_schema.routines where routine_name = :name"
        return bool(self._session.value(f"{routine} and routine_schema <> 'sys'", name=node.name))

    def _as_utc(self, value: exp.Expr) -> None:
        """Put a value in UTC, for a column that holds that."""
        time, edits = self._times.of(value), self._edits
        binds = [c for c in value.find_all(exp.Column) if self._instant_bound(c.name[1:])]
        if time in (Time.UTC, Time.DATETIME) or is_no_time(value):
            return
        if is_constant(value) and (binds or value.find(*IN_UTC)):
            self._converted.update(map(id, binds))
            return
        self._moves_utc = True
        if isinstance(value, exp.Subquery) and isinstance(value.parent, exp.In):
            raise refusal("IN looks for a timestamptz among TIMESTAMPs. Write it as a join")
        if time is Time.TIMESTAMP or is_now(value):
            epoch = "timestamp '1970-01-01 00:00:00'"
            edits.wrap(value, f"({epoch} + interval unix_timestamp(", ") second)")
        elif is_constant(value):
            edits.replace(value, zones.from_local(edits.text_of(value), self._zone, 0))
        elif time is Time.LOCAL:
            raise refusal(
                "its SQL writes a local time to a timestamptz, which holds UTC. Use convert_tz"
            )

    def _as_instant(self, side: exp.Expr) -> None:
        """Put a constant in the session's zone. The column stays bare, so its index serves."""
        if not is_constant(side):
            return
        bound = [(c, self._instant_bound(c.name[1:])) for c in side.find_all(exp.Column)]
        if instants := [(column, moment) for column, moment in bound if moment]:
            for column, moment in instants:
                local = moment.astimezone(self._session_zone).replace(tzinfo=None)
                zones.instant_of(local, self._session_zone)  # It raises if there are two.
                self._edits.replace(column, f"timestamp '{local}'")
                self._converted.add(id(column))
        elif self._shifts and not (is_now(side) or is_no_time(side)):
            text = self._edits.text_of(side)
            self._edits.replace(side, zones.from_local(text, self._zone, self._offset))

    def _instant_bound(self, name: str) -> dt.datetime | None:
        """Give a bind's instant. A cursor and our own bounds are in UTC even with no zone."""
        value = self._binds.get(name)
        if not isinstance(value, dt.datetime):
            return None
        if value.tzinfo:
            return value
        is_utc = name == "cursor" or name.endswith("_utc") or name.startswith("etl_")
        return value.replace(tzinfo=dt.UTC) if is_utc else None

    def _edit_insert(self, insert: exp.Insert) -> None:
        table, source = insert.this.find(exp.Table), insert.expression
        stored = {name: type() for name, type in self._outputs(table)}
        names = [name.name.lower() for name in insert.this.expressions] or list(stored)
        if isinstance(source, exp.Values):
            rows = [row.expressions for row in source.expressions]
        elif isinstance(source, exp.Select) and not source.is_star:
            rows = [[each.unalias() for each in source.selects]]
        else:
            for name, (_, given) in zip(names, self._times.outputs(source), strict=False):
                times = {given(), stored.get(name)}
                if Time.UTC in times and times & {Time.TIMESTAMP, Time.LOCAL}:
                    raise refusal("an INSERT mixes timestamptz and local times. Name its columns")
                self.needs_name |= self._shifts and Time.TIMESTAMP in times and len(times) > 1
            return
        for row in rows:
            for name, value in zip(names, row, strict=False):
                self._edit_stored(value, stored.get(name, Time.OTHER))

    def _outputs(self, table: exp.Table) -> Outputs[Time]:
        return self._columns(Name(table.db or None, table.name))

    def _look_up(self, name: Name) -> Outputs[Time]:
        session, instants = self._session, {}
        for (definition,) in ask(session, name, "view_definition", "views"):
            # A user who may only read a view does not see its definition.
            view = LocalTime(session, definition or "call v", {}, self._zone, self._session_zone)
            if view._moves_utc:
                raise refusal(
                    f"the view {name} takes a timestamptz, which holds UTC, for a local time. "
                    "Make it a table, use convert_tz in it"
                )
            instants = dict(view.instants)
            self.needs_name |= self._shifts and (view.needs_name or view._is_moved)
        what = "column_name, column_type, column_comment"
        rows = ask(session, name, what, "columns", "order by ordinal_position")
        recorded = cache(partial(session.recorded_types, name))

        def time_of(column: str, native: str, comment: str) -> Time:
            time = _TIMES.get(types.parts(native)[0], Time.OTHER)
            if time is not Time.TIMESTAMP and instants.get(column.lower()):
                return Time.UTC
            if time is Time.DATETIME and (
                types.type_of(native, comment) == ColumnType("timestamptz")
                or recorded().get(column) == "timestamptz"
            ):
                return Time.UTC
            if time is Time.DATETIME and recorded().get(column) == "unknown":
                raise refusal(
                    f"an earlier release did not note whether {name.table}.{column} holds UTC. "
                    f"Load {name.table} again, declare the column under its `types`"
                )
            return time

        return [(row[0].lower(), partial(time_of, *row)) for row in rows]
