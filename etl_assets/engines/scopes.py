"""SQL conditions that tell the published rows that a load replaces from those that stay."""

from collections.abc import Sequence

from etl_assets.engines.base import Engine
from etl_assets.engines.moves import Period, Scope
from etl_assets.project.types import Name


def same(
    engine: Engine, left: str, right: str, columns: Sequence[str], others: Sequence[str] = ()
) -> str:
    """Rows called `left` and `right` agree in these columns, which `right` may call `others`."""
    pairs = zip(columns, others or columns, strict=True)
    return " and ".join(f"{left}.{engine.quote(a)} = {right}.{engine.quote(b)}" for a, b in pairs)


def within(engine: Engine, period: Period) -> str:
    """The row called t lies in the period. Needs the period's binds."""
    column = f"t.{engine.quote(period.column)}"
    return f"({column} >= :etl_start and {column} < :etl_end)"


def outside(engine: Engine, period: Period) -> str:
    return f"(t.{engine.quote(period.column)} is null or not {within(engine, period)})"


def replaced(engine: Engine, scope: Scope, staged: Name) -> str:
    """The published row called t gives way to this load."""
    if scope.merge_key:
        match = same(engine, "k", "t", scope.merge_key)
        return f"exists (select 1 from {engine.table(staged)} k where {match})"
    return within(engine, scope.period) if scope.period else "1 = 1"


def staying(engine: Engine, scope: Scope, staged: Name) -> str:
    """The published row called t is left as it is."""
    if scope.period:
        return outside(engine, scope.period)
    return f"not ({replaced(engine, scope, staged)})"
