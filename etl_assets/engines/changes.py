"""How a publication changes a table's definition, and which of those changes are ours to make."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from etl_assets.engines.catalog import StoredColumn, StoredTable


@dataclass(frozen=True)
class Owned:
    """The parts of a table that we made. The rest is someone else's, and is kept."""

    columns: dict[str, str] = field(default_factory=dict)
    """Name to native type. A column that someone has retyped since is theirs."""
    required: Sequence[str] = ()
    key: Sequence[str] = ()
    indexes: dict[str, Sequence[str]] = field(default_factory=dict)

    def has(self, column: StoredColumn) -> bool:
        return self.columns.get(column.name) == column.native

    def within(self, earlier: "Owned") -> "Owned":
        """Keep what was ours then too. Others' columns that a rollback brings back stay theirs."""
        columns = dict(self.columns.items() & earlier.columns.items())
        required = [name for name in self.required if name in earlier.required]
        return Owned(columns, required, self.key, self.indexes)

    def with_all_of(self, table: StoredTable | None) -> "Owned":
        """Take a table's columns and its key as ours, whoever has made them."""
        columns = table.loadable if table else []
        natives = {column.name: column.native for column in columns}
        required = [column.name for column in columns if column.required]
        return Owned(natives, required, table.key if table else (), self.indexes)

    def existing_primary_key(self, table: StoredTable | None) -> tuple[str, ...]:
        """Give the table's primary key, unless we made it."""
        return table.key if table and table.key != tuple(self.key) else ()

    def existing_not_null(self, table: StoredTable | None) -> set[str]:
        """Name the columns that someone else made NOT NULL."""
        columns = table.loadable if table else []
        return {c.name for c in columns if c.required and c.name not in self.required}


@dataclass
class Changes:
    """What it takes for a table to hold the staged rows, with the wanted key and indexes."""

    added: list[StoredColumn] = field(default_factory=list)
    dropped: list[StoredColumn] = field(default_factory=list)
    kept: list[StoredColumn] = field(default_factory=list)
    """Columns that are not loaded. Rows that stay keep their values, and new ones get defaults."""
    retyped: list[StoredColumn] = field(default_factory=list)
    """The columns that change their type, with the new one."""
    converted: list[StoredColumn] = field(default_factory=list)
    """Columns that keep a type of their own, to which the loaded values are converted."""
    required: set[str] = field(default_factory=set)
    """The columns that are NOT NULL afterwards."""
    key: tuple[str, ...] = ()
    """The primary key afterwards."""
    new_indexes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    old_indexes: list[str] = field(default_factory=list)
    owned: Owned = field(default_factory=Owned)
    """What is ours afterwards."""

    @property
    def alters_columns(self) -> bool:
        return bool(self.added or self.dropped or self.retyped)

    def losses(self, current: StoredTable) -> dict[str, str]:
        """Say what happens to each column that is dropped or retyped."""
        return {c.name: f"{c.name} would be dropped" for c in self.dropped} | {
            c.name: f"{c.name} would change from {current.columns[c.name].native} to {c.native}"
            for c in self.retyped
        }
