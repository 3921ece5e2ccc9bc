"""Tells where a statement takes an instant for a local time, and where it keeps it an instant."""

from collections.abc import Sequence
from functools import cached_property

from sqlglot import exp

from etl_assets.engines.mariadb.instants import IN_UTC, Time, Times, is_constant, is_now, passed_on
from etl_assets.engines.sql_tracing import parent_of
from etl_assets.errors import EtlError

COMPARISONS = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_KEEPING_INSTANTS = (exp.Tuple, exp.Ordered, exp.Group, exp.Window, exp.Is, exp.Count, exp.From)
_EXPRESSIONS = (exp.Func, exp.Binary, exp.Unary, exp.Predicate, exp.Interval)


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
