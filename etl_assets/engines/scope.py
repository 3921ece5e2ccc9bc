"""What a load does to the published rows. Each write mode has its own answer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from etl_assets.engines.catalog import StoredColumn
from etl_assets.engines.session import Session
from etl_assets.project.types import ColumnType, Name

OPERATION = StoredColumn("_etl_op", "char(1)", ColumnType("varchar", 1))
"""The column for a row's fate: I, U or D in a change set, and W (write) or D in an outcome."""


def operation(session: Session, alias: str) -> str:
    return f"{alias}.{session.quote(OPERATION.name)}"


class Scope(ABC):
    """The published rows that a load replaces, as SQL about a row called t.

    The names of its binds start with `etl_`.
    """

    is_whole = False
    keeps_copy = False
    """Whether its undo is a copy of the replaced rows, and not a change set."""
    merge_key: Sequence[str] = ()
    """The key, if any, by which an arriving row updates the row that it replaces."""
    updates: Sequence[str] | None = None
    """The columns that such an update sets, if not all that arrive."""
    source: Name | None = None
    """The table whose rows are written, if that is not the staged one."""
    removal: str | None = None
    """The OPERATION of that table's rows which do not arrive, but name a row that goes."""
    ended_by: Sequence[str] = ()
    """A row with a value in one of these columns is kept only for the record."""

    @abstractmethod
    def replaced(self, session: Session, staged: Name) -> str:
        """Write the condition that the row gives way to this load."""

    def staying(self, session: Session, staged: Name) -> str:
        """Write the condition that the row is left as it is."""
        return f"not ({self.replaced(session, staged)})"

    @property
    def may_remove(self) -> bool:
        """Whether the table may have fewer live rows afterwards."""
        return bool(self.removal or not self.merge_key)

    @property
    def binds(self) -> dict[str, Any]:
        return {}

    def arrives(self, session: Session, alias: str) -> str:
        """Write the condition that this row of `source` is written."""
        return f"{operation(session, alias)} <> '{self.removal}'" if self.removal else "1 = 1"

    def arriving(self, session: Session, staged: Name) -> str:
        """Give SQL for the rows that are written. It needs an alias."""
        table = session.table(self.source or staged)
        if not self.removal:
            return table
        return f"(select * from {table} a where {self.arrives(session, 'a')})"

    def offered(self, session: Session, staged: Name) -> str:
        """Give SQL for the staged rows that do not only ask for a delete. It needs an alias."""
        return session.table(staged)

    def live(self, session: Session, alias: str, columns: Sequence[str]) -> str:
        """Write that a row, which has these columns, is neither marked nor an old version."""
        ends = (name for name in self.ended_by if name in columns)
        return " and ".join(f"{alias}.{session.quote(name)} is null" for name in ends) or "1 = 1"
