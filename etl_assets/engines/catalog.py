"""What a database says about one of its tables."""

from dataclasses import dataclass, field

from etl_assets.project.types import ColumnType, Name


@dataclass(frozen=True)
class StoredColumn:
    name: str
    native: str
    """The type in the database's own spelling."""
    type: ColumnType | None
    """Our type of the same family, if there is one."""
    required: bool = False
    generated: bool = False


@dataclass(frozen=True)
class Stored:
    name: Name
    columns: dict[str, StoredColumn]
    key: tuple[str, ...] = ()
    indexes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The columns of each index that covers whole columns of all rows."""

    @property
    def loadable(self) -> list[StoredColumn]:
        return [column for column in self.columns.values() if not column.generated]


@dataclass(frozen=True)
class Referrer:
    """A foreign key of `table` that points at `parent_columns` of another."""

    table: Name
    columns: tuple[str, ...]
    parent_columns: tuple[str, ...]
