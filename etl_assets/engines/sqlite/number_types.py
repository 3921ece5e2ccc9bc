"""Works out which expressions of a SQLite statement are decimals, and with how many places."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from sqlglot import exp

from etl_assets.engines.sql_tracing import Tracer, choices
from etl_assets.engines.sqlite import decimals


@dataclass(frozen=True)
class Number:
    """What is known of an expression's values. By default, nothing."""

    scale: int | None = None
    """The most places that a value has. None for a quotient, a float, or what is no number."""
    is_decimal: bool = False
    """Whether it comes from a decimal column."""
    is_measured: bool = False
    """Whether its scale is not a declared one, so that it gives no stored column its type."""
    long_column: str = ""
    """The column that it is, if that holds text since a float would change one of its values."""
    needs_cast: bool = False
    """Whether it is text, though floats would do, in the table that the statement changes."""


_INTEGER = Number(0)
_COUNTS = (exp.Count, exp.RowNumber, exp.Rank, exp.DenseRank, exp.Length, exp.Predicate)


class NumberTypes(Tracer[Number]):
    """Tells the `Number` of each expression."""

    unknown = Number()

    def _of_bind(self, value: Any) -> Number:
        return replace(_constant(value), is_measured=not isinstance(value, int))

    def _infer(self, node: exp.Expr) -> Number:
        if isinstance(node, exp.Literal):
            return Number() if node.is_string else _constant(node.name)
        if isinstance(node, (exp.Null, exp.Boolean, *_COUNTS)):
            return _INTEGER
        if isinstance(node, exp.Neg | exp.Abs):
            return self.of(node.this)
        if operand := summand(node):
            number = self.of(operand)
            return replace(number, scale=None) if isinstance(node, exp.Avg) else number
        if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Mod):
            return _arithmetic(node, self.of(node.left), self.of(node.right))
        if isinstance(node, exp.Floor | exp.Ceil):
            return Number(0, self.of(node.this).is_decimal, is_measured=True)
        if isinstance(node, exp.Round):
            places = node.args.get("decimals") or exp.Literal.number(0)
            scale = max(0, int(places.to_py())) if places.is_int else None
            return Number(scale, self.of(node.this).is_decimal)
        if isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.INTEGER_TYPES):
            return _INTEGER
        if isinstance(node, exp.Cast) and node.to.is_type("decimal"):
            sizes = [int(size.name) for size in node.to.expressions]
            return Number([*sizes, 0][1] if sizes else None, is_decimal=True)
        return self._either([self.of(choice) for choice in choices(node)])

    def _either(self, found: Sequence[Number]) -> Number:
        if len(set(found)) <= 1:
            return found[0] if found else Number()
        scales = [each.scale for each in found if each.scale is not None]
        either = Number(
            max(scales) if len(scales) == len(found) else None,
            any(each.is_decimal for each in found),
            any(each.is_measured for each in found),
        )
        long_columns = [each.long_column for each in found if each.long_column]
        if not long_columns:
            return either
        is_spelled_alike = len(long_columns) == len(found) and len(set(scales)) == 1
        scale = either.scale if is_spelled_alike else None
        return replace(either, long_column=long_columns[0], scale=scale)


def summand(node: exp.Expr) -> exp.Expr | None:
    """Give what a call of `sum`, `total` or `avg` adds up."""
    if isinstance(node, exp.Sum | exp.Avg):
        operand = node.this
    elif isinstance(node, exp.Anonymous) and node.name.lower() == "total" and node.expressions:
        operand = node.expressions[0]
    else:
        return None
    return operand.expressions[0] if isinstance(operand, exp.Distinct) else operand


def _constant(value: Any) -> Number:
    if isinstance(value, str | int | float | Decimal) and decimals.number_of(value) is not None:
        return Number(decimals.scale_of(value))
    return Number()


def _arithmetic(node: exp.Expr, left: Number, right: Number) -> Number:
    scale = None
    if left.scale is not None and right.scale is not None and not isinstance(node, exp.Div):
        is_product = isinstance(node, exp.Mul)
        scale = left.scale + right.scale if is_product else max(left.scale, right.scale)
    is_measured = left.is_measured or right.is_measured or isinstance(node, exp.Mod)
    return Number(scale, left.is_decimal or right.is_decimal, is_measured)
