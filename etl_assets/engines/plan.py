"""A request to put staged rows into production, and how it is to be carried out."""

import datetime as dt
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from etl_assets.engines.catalog import StoredColumn, StoredTable
from etl_assets.engines.changes import Changes, Owned
from etl_assets.engines.scope import Scope
from etl_assets.errors import EtlError
from etl_assets.project.types import Name

Method = Literal["rename", "in_place", "view"]


class Refusal(EtlError):
    """The error that one table of a publication cannot be published."""

    def __init__(self, table: Name, message: str, *, transient: bool = False) -> None:
        super().__init__(message, transient=transient)
        self.table = table


@dataclass(frozen=True)
class PublishRequest:
    """One table's staged rows, and all that the project says about publishing them."""

    staged: Name
    target: Name
    previous: Name
    """The table that keeps the undo: the replaced rows, or the change set."""
    scope: Scope
    key: Sequence[str] = ()
    indexes: Sequence[Sequence[str]] = ()
    keep: Sequence[str] = ()
    """Columns that stay in the table though the staged rows lack them."""
    owned: Owned = field(default_factory=Owned)
    declared: bool = True
    """Whether the user stated the staged types. If not, the table keeps those that it has."""
    typed: Collection[str] = ()
    """The columns whose types the user stated all the same."""
    streamed: bool = True
    """Whether one stream filled the staged table, and not several, or the database itself."""
    streams: int = 1
    """How many may have filled it."""
    method: Method | Literal["auto"] = "auto"
    alter: bool = False
    lock_wait: dt.timedelta = dt.timedelta(minutes=5)
    rows: int = 0
    """How many were staged."""
    label: str = ""
    """The table's name in the project."""
    restores: Owned | None = None
    """The parts that were ours when the rows of a whole table's rollback were last published."""
    rebuilds: bool = False
    """The rows take the place of all of an incremental table's, whose columns are still guarded."""
    drops_columns: bool = False
    """Such a rebuild may drop columns all the same."""
    as_staged: bool = False
    """The table gets the staged one's indexes and constraints, in place of those that it has."""
    moves_views: bool = False
    """The views that need one of its columns will be out of the way."""
    compared_by: Sequence[str] = ()
    """Columns that are unique on both sides, by which a diff pairs rows that have no key."""
    undoes: bool = False
    """The staged rows are the undo of a partial publication, which leaves the definition alone."""
    cursor: str | None = None
    refill: str = ""
    """How older rows get values in a column that is added."""
    stamps: Collection[str] = ()
    """The columns that tell of the load. Rows that differ only in them are equal."""
    derived: Collection[str] = ()
    """The columns that the mode fills, and not the source."""
    text_types: Mapping[str, str] = field(default_factory=dict)
    """The types of the columns that the database may know only as text, as for `with_types`."""
    view: str = ""
    """The SELECT to publish as a view. The staged table then only tells its columns."""


@dataclass
class PublishPlan:
    """A request, held against the database as it is now."""

    request: PublishRequest
    staged: StoredTable
    current: StoredTable | None
    changes: Changes
    obstacles: list[str]
    """The reasons against a rename, each a clause such as "it has row security"."""
    previous_columns: Sequence[StoredColumn] = ()
    """The columns of the table that is kept for a rollback, if one is."""
    widened: Collection[str] = ()
    """The retyped columns that hold all of their old values."""

    @property
    def method(self) -> Method:
        if self.request.view:
            return "view"
        return "in_place" if self.obstacles else "rename"

    @property
    def reason(self) -> str:
        if self.request.view:
            return "it says view: true"
        usual = "a rename loses nothing" if self.current else "the table is new"
        return "; ".join(self.obstacles) or usual

    @property
    def loosened(self) -> list[str]:
        """The columns that stay, and are NOT NULL no longer."""
        columns = self.current.loadable if self.current else []
        kept = (c.name for c in columns if c.required and c.name in self.staged.columns)
        return [name for name in kept if name not in self.changes.required]

    @property
    def tightened(self) -> list[str]:
        """The columns that become NOT NULL. None do where old rows stay, which may hold NULLs."""
        columns = self.current.loadable if self.current else []
        wanted = self.changes.required - {c.name for c in columns if c.required}
        return [
            name for name in self.staged.columns if name in wanted and self.request.scope.is_whole
        ]

    @property
    def changes_key(self) -> bool:
        return self.current is not None and self.current.key != self.changes.key
