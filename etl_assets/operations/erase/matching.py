"""The rows that an erasure is after, as SQL for any table that has their columns."""

import datetime as dt
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from etl_assets.engines.catalog import StoredColumn, StoredTable
from etl_assets.engines.session import Session
from etl_assets.project.types import ColumnType

Condition = tuple[str, dict[str, Any]]
_AT_ONCE = 100


@dataclass(frozen=True)
class Rows:
    """The rows that have one of these combinations of values in these columns."""

    columns: tuple[str, ...]
    values: Sequence[tuple[Any, ...]]

    def can_be_in(self, table: StoredTable) -> bool:
        return table.columns.keys() >= set(self.columns)

    def conditions(self, session: Session, table: StoredTable) -> Iterator[Condition]:
        """Yield conditions with their binds, each for some of the rows. They need no alias."""
        for start in range(0, len(self.values) if self.can_be_in(table) else 0, _AT_ONCE):
            binds: dict[str, Any] = {}
            matches = []
            for values in self.values[start : start + _AT_ONCE]:
                pairs = zip(self.columns, values, strict=True)
                equal = [
                    _equal(session, table.columns[name], value, binds) for name, value in pairs
                ]
                matches.append(f"({' and '.join(equal)})")
            yield f"({' or '.join(matches)})", binds

    def count(self, session: Session, table: StoredTable) -> int:
        return sum(session.count(table.name, *each) for each in self.conditions(session, table))


def _equal(session: Session, column: StoredColumn, value: Any, binds: dict[str, Any]) -> str:
    name, bind = session.quote(column.name), f"etl_value{len(binds)}"
    if not column.type:  # On SQLite such a column may hold texts and numbers.
        binds[bind] = str(value)
        is_loose = not session.capabilities.enforces_types
        return f"cast({name} as text) = :{bind}" if is_loose else f"{name} = :{bind}"
    try:
        is_foreign = isinstance(value, str) or column.type.is_text
        binds[bind] = typed(str(value), column.type) if is_foreign else value
    except ValueError:
        return "1 = 0"
    if not column.type.is_text:
        return f"{name} = :{bind}"
    exact = session.dialect.sql.exact_text.format
    return f"{name} = :{bind} and {exact(value=name)} = {exact(value=f':{bind}')}"


def identifies(type: ColumnType | None) -> bool:
    """Whether each value of this type has one spelling, by which later loads can know it."""
    if not type or type.is_text or type.is_integer:
        return True
    return type.name in ("uuid", "date") or (type.name == "decimal" and not type.scale)


def typed(text: str, type: ColumnType | None) -> Any:
    """Read a text as a value of this type, or raise a ValueError."""
    if type and type.is_integer:
        if abs(number := int(text)) > 2**63:
            raise ValueError("it is too large")
        return number
    if type and type.name == "decimal" and not type.scale:
        return Decimal(int(text))
    if type and type.name == "uuid":
        return str(uuid.UUID(text))
    return dt.date.fromisoformat(text) if type and type.name == "date" else text
