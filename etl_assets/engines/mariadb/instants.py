"""Works out which expressions of a statement are instants, and where it takes them for local."""

from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property

from sqlglot import exp

from etl_assets.engines.sql_edits import SqlEdits
from etl_assets.engines.sql_tracing import Tracer, choices, parent_of
from etl_assets.errors import EtlError

IN_UTC = (exp.UtcTimestamp, exp.UtcDate, exp.UtcTime)
COMPARISONS = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_MOVING = (exp.Add, exp.Sub, exp.DateAdd, exp.DateSub)
_KEEPING_INSTANTS = (exp.Tuple, exp.Ordered, exp.Group, exp.Window, exp.Is, exp.Count, exp.From)
_EXPRESSIONS = (exp.Func, exp.Binary, exp.Unary, exp.Predicate, exp.Interval)


class Time(Enum):
    """What an expression gives."""

    TIMESTAMP = auto()
    """An instant that the server shows in the session's zone."""
    UTC = auto()
    """An instant in a DATETIME, as our `timestamptz` columns hold it."""
    DATETIME = auto()
    """Any other DATETIME column, of which nothing tells the zone."""
    LOCAL = auto()
    """Whatever is worked out from instants or `now()` in the project's zone."""
    NULL = auto()
    OTHER = auto()

    @property
    def is_instant(self) -> bool:
        return self in (Time.TIMESTAMP, Time.UTC)


class Times(Tracer[Time]):
    """Tells the `Time` of each expression. An instant that is mixed with others is one no more."""

    unknown = Time.OTHER

    def _infer(self, node: exp.Expr) -> Time:
        if isinstance(node, exp.Null):
            return Time.NULL
        if isinstance(node, exp.UtcTimestamp):
            return Time.UTC
        if is_now(node):
            return Time.LOCAL
        operands = passed_on(node)
        if not operands:
            return self._of_computed(node)
        variable = [self.of(each) for each in operands if not is_constant(each) or _is_zero(each)]
        if self._either(variable) is Time.UTC:  # Its constants can be put in UTC too.
            return Time.UTC
        found = self._either([self.of(each) for each in operands])
        loses_type = isinstance(node, (*_MOVING, exp.Greatest, exp.Least)) or (
            isinstance(node, exp.Nullif) and not node.expression.is_string  # but for a zero date
        )
        if found is Time.TIMESTAMP and loses_type:  # A server makes a DATETIME or text of it.
            return Time.LOCAL
        return found

    def _of_computed(self, node: exp.Expr) -> Time:
        if isinstance(node, exp.ConvertTimezone) or node.find(*IN_UTC):
            return Time.OTHER
        return _mixed({self.of(each) for each in node.iter_expressions()})

    def _either(self, found: Sequence[Time]) -> Time:
        kinds = set(found) - {Time.NULL}
        return kinds.pop() if len(kinds) == 1 else _mixed(kinds)


def _mixed(kinds: set[Time]) -> Time:
    return Time.LOCAL if kinds & {Time.TIMESTAMP, Time.UTC, Time.LOCAL} else Time.OTHER


def passed_on(node: exp.Expr) -> list[exp.Expr]:
    """List the operands of which an expression gives one, perhaps moved by an interval."""
    if isinstance(node, exp.DateAdd | exp.DateSub):
        return [node.this]
    if isinstance(node, _MOVING) and isinstance(node.expression, exp.Interval):
        return [node.this]
    if isinstance(node, exp.Nullif) and not is_no_time(node.expression):
        return [node.this, node.expression]  # Both must be in one zone.
    return choices(node)


def is_constant(node: exp.Expr) -> bool:
    """Tell an expression that reads no row, and that can be edited or needs no edit."""
    is_bound = all(column.name.startswith("$") for column in node.find_all(exp.Column))
    can_edit = SqlEdits.can_find(node) or is_now(node) or is_no_time(node)
    return is_bound and can_edit and not node.find(exp.Query)


def is_now(node: exp.Expr) -> bool:
    is_call = isinstance(node, exp.Anonymous) and node.name.lower() in ("now", "sysdate")
    return is_call or isinstance(node, exp.CurrentTimestamp)


def _is_zero(node: exp.Expr) -> bool:
    """Tell a zero date or an empty text, which makes text of the instants beside it."""
    return isinstance(node, exp.Literal) and not node.name.strip("0-:. ")


def is_no_time(node: exp.Expr) -> bool:
    """Tell NULL, DEFAULT, the spellings of a zero date, and the year that stands for never."""
    if isinstance(node, exp.Literal):
        return _is_zero(node) or node.name.startswith("9999-")
    return isinstance(node, exp.Null | exp.Var)


class InstantUses(Times):
    """The times of one statement, and what it does with each."""

    @cached_property
    def made_local(self) -> set[int]:
        """The selected values that go where no instant can."""
        return set()

    def is_computed_with(self, column: exp.Column) -> bool:
        """Tell whether a column of instants is taken for a local time."""
        time, node = self.of(column), self._last_unchanged(column)
        parent = parent_of(node)
        if id(node) in self.made_local:
            return True
        if isinstance(parent, exp.Select):
            return isinstance(parent.parent, exp.All | exp.Any)
        if not parent or isinstance(parent, _KEEPING_INSTANTS) or is_assignment(parent):
            return False
        if isinstance(parent, exp.Predicate) and isinstance(parent.this, exp.Tuple):
            return False
        operands = passed_on(parent) or list(parent.iter_expressions())
        if isinstance(parent, (*COMPARISONS, exp.In)) and self.are_comparable(operands):
            return False
        if time is Time.TIMESTAMP:
            return not is_unix_timestamp(parent)
        if isinstance(parent, exp.ConvertTimezone) or self._is_worked_in_utc(node):
            return False
        require_known_zone([self.of(each) for each in operands])
        return True

    def _last_unchanged(self, node: exp.Expr) -> exp.Expr:
        """Find the outermost expression that gives this instant as an instant."""
        time = self.of(node)
        while (outer := parent_of(node)) and id(node) not in self.made_local:
            if isinstance(outer, exp.Select) and node.arg_key == "expressions":
                if not _is_value(outer.parent):
                    break
                outer = outer.parent or outer
            elif not any(node is each for each in passed_on(outer)):
                break
            if self.of(outer) is not time:
                break
            node = outer
        return node

    def _is_worked_in_utc(self, node: exp.Expr) -> bool:
        """Tell whether the value or condition around a node has `utc_timestamp()` or its like."""
        while isinstance(node.parent, _EXPRESSIONS) and not isinstance(node, exp.Predicate):
            node = node.parent
        parts = list(node.walk(prune=lambda n: n is not node and isinstance(n, exp.Predicate)))
        if not any(isinstance(part, IN_UTC) for part in parts):
            return False
        if any(is_now(part) or self.of(part) is Time.TIMESTAMP for part in parts):
            raise refusal("its SQL mixes utc_timestamp() with local times. Write now() for it")
        return True

    def are_comparable(self, sides: Sequence[exp.Expr]) -> bool:
        """Tell whether each is an instant, or a constant, which can be made one."""
        return all(self.of(side).is_instant or is_constant(side) for side in sides)


def require_known_zone(times: Sequence[Time]) -> None:
    if Time.UTC in times and Time.DATETIME in times:
        raise refusal(
            "its SQL mixes a timestamptz with a datetime, whose zone nothing tells. If that holds "
            "UTC, declare it a timestamptz. If local times, put the other in cast(… as datetime(6))"
        )


def refusal(advice: str) -> EtlError:
    in_utc = "?init_command=set+time_zone='%2B00:00'"
    return EtlError.value_free(f"{advice}, or have the connection's SQL run in UTC: {in_utc}")


def _is_value(node: exp.Expr | None) -> bool:
    """Tell a subquery that stands for a value from one that stands for a table."""
    tables = (exp.From, exp.Join, exp.SetOperation, exp.Insert, exp.Create)
    return isinstance(node, exp.Subquery) and not isinstance(node.parent, tables)


def is_assignment(node: exp.Expr) -> bool:
    return node.arg_key == "expressions" and isinstance(node.parent, exp.Update | exp.OnConflict)


def is_unix_timestamp(node: exp.Expr | None) -> bool:
    return isinstance(node, exp.Anonymous) and node.name.lower() == "unix_timestamp"
