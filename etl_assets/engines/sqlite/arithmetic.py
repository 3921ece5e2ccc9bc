"""Decimal arithmetic as SQL functions, for what cannot be worked out in whole cents.

Each takes a float for the shortest decimal that gives it, so 0.3 / 0.1 is 3.
"""

import math
import sqlite3
from decimal import ROUND_HALF_UP, Context, Decimal

_WIDE = Context(prec=57, traps=[])
_SHORT = Context(prec=15, traps=[])
"""Gives only the digits that a float holds, so three thirds are 1."""
_OPERATIONS = {
    "+": Context.add, "-": Context.subtract, "*": Context.multiply, "/": Context.divide,
    "%": Context.remainder,
}  # fmt: skip


def _operate(operator: str, left: float | None, right: float | None) -> float | None:
    if left is None or right is None or (operator in "/%" and not right):
        return None
    operands = Decimal(repr(left)), Decimal(repr(right))
    if operator != "/" and isinstance(left, int) and isinstance(right, int):
        return int(_OPERATIONS[operator](_WIDE, *operands))
    context = _SHORT if operator in "+-*" else _WIDE
    return float(_OPERATIONS[operator](context, *operands))


def _round(value: float | None, places: int | None) -> float | None:
    if value is None or places is None:
        return None
    places = max(0, int(places))
    units = Decimal(repr(value)).scaleb(places).to_integral_value(ROUND_HALF_UP)
    return float(units.scaleb(-places)) + 0.0  # The sum is never -0.0.


def _floor(value: float | None) -> int | None:
    """Take the place of SQLAlchemy's `floor`, which raises at NULL."""
    return None if value is None else math.floor(value)


class _Sum:
    """An aggregate and window function, with the methods that `sqlite3` asks for."""

    def __init__(self) -> None:
        self.total, self.count = Decimal(0), 0
        self.has_floats = False

    def step(self, value: float | None, sign: int = 1) -> None:
        if value is not None:
            self.total = _WIDE.add(self.total, Decimal(repr(sign * value)))
            self.count += sign
            self.has_floats |= isinstance(value, float)

    def inverse(self, value: float | None) -> None:
        self.step(value, -1)

    def value(self) -> float | None:
        if not self.count:
            return None
        return float(_SHORT.plus(self.total)) if self.has_floats else int(self.total)

    def finalize(self) -> float | None:
        return self.value()


class _Average(_Sum):
    """An aggregate and window function that divides the exact sum by the count."""

    def value(self) -> float | None:
        return float(_WIDE.divide(self.total, self.count)) if self.count else None


def register(connection: sqlite3.Connection) -> None:
    connection.create_function("etl_decimal", 3, _operate, deterministic=True)
    connection.create_function("etl_decimal_round", 2, _round, deterministic=True)
    connection.create_function("floor", 1, _floor, deterministic=True)
    connection.create_window_function("etl_decimal_sum", 1, _Sum)
    connection.create_window_function("etl_decimal_avg", 1, _Average)
