"""An engine's second part: names, types, and what the database says about its tables."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from etl_assets.engines.names import require_short, shorten
from etl_assets.engines.replies import Reply
from etl_assets.engines.session import Session
from etl_assets.errors import DatabaseError, EtlError, ignoring, value_free
from etl_assets.project.model.environments import flattened
from etl_assets.project.types import Column, ColumnType, Name


class NotATable(EtlError):
    """The error that something else has the name of a table."""

    def __init__(self, name: Name, kind: str) -> None:
        super().__init__(value_free(f"{name} exists already, and is not a table but a {kind}."))
        self.kind = kind


@dataclass(frozen=True)
class StoredColumn:
    """A column as the database has it."""

    name: str
    native: str
    """The type in the database's own spelling."""
    type: ColumnType | None
    """Our type of the same family, if there is one."""
    required: bool = False
    generated: bool = False


@dataclass(frozen=True)
class StoredTable:
    """A table as the database has it."""

    name: Name
    columns: dict[str, StoredColumn]
    key: tuple[str, ...] = ()
    indexes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The columns of each index that covers whole columns of all rows."""
    is_view: bool = False
    may_hide_rows: bool = True
    """Whether it may have row security, which `require_visible` must then ask about."""

    @property
    def loadable(self) -> list[StoredColumn]:
        return [column for column in self.columns.values() if not column.generated]

    def with_types(self, types: Mapping[str, str]) -> "StoredTable":
        """Give these columns the types of these names, where the catalog can tell only text."""
        columns = dict(self.columns)
        for name, column in columns.items():
            if types.get(name) in ("json", "numeric") and column.type and column.type.is_text:
                columns[name] = replace(column, type=ColumnType(types[name]))
        return replace(self, columns=columns)


@dataclass(frozen=True)
class SourceTable:
    """A table or view that a copy reads, with its columns in their order."""

    columns: Mapping[str, StoredColumn]
    key: Sequence[str] = ()
    comment: str = ""
    comments: Mapping[str, str] = field(default_factory=dict)
    """The comment of each column that has one."""
    hides_rows: bool = False
    """Whether row security may keep some of its rows from our user."""
    is_in_snapshot: bool = True


@dataclass(frozen=True)
class ForeignKey:
    """A foreign key of `table` that points at `parent_columns` of another."""

    table: Name
    columns: tuple[str, ...]
    parent_columns: tuple[str, ...]


@dataclass
class Catalog(ABC):
    """What a database says about its tables. Asking changes nothing."""

    session: Session

    @abstractmethod
    def describe(self, name: Name) -> StoredTable | None:
        """Describe a table, if there is one. A view of that name raises NotATable."""

    def describe_relation(self, name: Name) -> StoredTable | None:
        """Describe a table or a view. A view whose query no longer runs has no columns."""
        return self.ask_relation(name).value

    def ask_table(self, name: Name) -> Reply[StoredTable | None]:
        """Ask for what `describe` gives, to read it later."""
        return Reply(lambda: self.describe(name))

    def ask_relation(self, name: Name) -> Reply[StoredTable | None]:
        """Ask for what `describe_relation` gives, to read it later."""
        return Reply(partial(self._table_or_view, name, self.ask_table(name)))

    def _table_or_view(self, name: Name, table: Reply[StoredTable | None]) -> StoredTable | None:
        try:
            return table.value
        except NotATable as error:
            if error.kind != "view":
                raise
        found = None
        with ignoring(DatabaseError, during="describing a broken view"):
            found = self.describe_source(name)
        return StoredTable(name, dict(found.columns) if found else {}, is_view=True)

    @abstractmethod
    def is_taken(self, name: Name) -> bool:
        """Whether a table, or anything else that shares the names of indexes, has this name."""

    @abstractmethod
    def referrers(self, name: Name) -> list[ForeignKey]: ...

    @abstractmethod
    def view_definitions(self) -> dict[Name, str]:
        """Read the SELECT of each view that our user can see, or "" where that is hidden."""

    def views_needing(self, name: Name, columns: Sequence[str]) -> list[tuple[str, str]]:
        """List each view that reads one of these columns of a table, with that column."""
        from etl_assets.engines.view_columns import columns_used  # sqlglot is slow to import

        return [
            (str(view), column)
            for view, sql in self.view_definitions().items()
            for column in columns_used(sql, self.session.dialect.sqlglot, name, columns)
        ]

    def source_names(self) -> dict[Name, bool]:
        """List each table and view that can be copied, and whether a wildcard takes it in."""
        raise EtlError.value_free(
            f"the engine of connection {self.session.settings.name} lists no tables."
        )

    def describe_source(self, name: Name) -> SourceTable | None:
        """Describe a table or a view for copying, if there is one."""
        found = self.describe(name)
        return SourceTable(found.columns, found.key) if found else None

    def require_in_snapshot(self, name: Name) -> None:  # noqa: B027
        """Stop if the session's snapshot would show this table wrongly, and without an error."""

    def native(self, type: ColumnType) -> str:
        """Spell one of our types as this database does."""
        types = self.session.dialect.types
        name = type.name.replace("json", "jsonb") if type.is_jsonb else type.name
        template = types.get(name) or types.get(type.name) or (type.is_array and types.get("array"))
        if not template:  # A plug-in's dialect need not know the types that are kept as text.
            template = types["text" if type.is_spelled else type.name]
        return template.format(size=type.size, scale=type.scale, element=str(type.element).upper())

    def natives(self, type: ColumnType) -> list[str]:
        """List the native types in which we may keep this one, depending on a column's values."""
        return [self.native(type)]

    def stored(self, column: Column) -> StoredColumn:
        return StoredColumn(column.name, self.native(column.type), column.type, column.required)

    def nullable(self, column: StoredColumn) -> StoredColumn:
        """Give a column that holds the same values, and NULL."""
        return replace(column, required=False)

    def lacking_rights(self, name: Name, rights: Sequence[str]) -> list[str]:
        """List the grants that our user lacks for these rights, as far as the database tells."""
        return []

    def holds(self, current: StoredColumn, staged: StoredColumn) -> bool:
        """Whether someone else's column is of the declared type, in a spelling of its own.

        An unsized decimal, an interval or an array takes whatever converts to it unchanged.
        """
        return not current.type or current.type.is_spelled or current.type == staged.type

    def require_visible(self, name: Name) -> None:  # noqa: B027
        """Stop if the database hides rows of this table from our user."""

    def resolve(self, name: Name) -> Name:
        """Name the table that is written. In an environment, it is always in that schema."""
        own, usual = self.session.settings.environment, self.session.default_schema
        if own and name.schema != own:
            is_usual = (name.schema or "").lower() == (usual or "").lower()
            name = Name(own, name.table if is_usual else flattened(name))
        return self.qualified(name)

    def qualified(self, name: Name) -> Name:
        """Give a table's name with its schema."""
        require_short(self.session, name.schema or "", name.table)
        return Name(name.schema or self.session.default_schema, name.table)

    def in_production(self, name: Name) -> Name:
        return self.qualified(name)

    def built_here(self, name: Name) -> Name | None:
        own = self._own_tables.get(str(self.qualified(name)).lower())
        return found if own and self.is_taken(found := self.resolve(own)) else None

    @cached_property
    def _own_tables(self) -> dict[str, Name]:
        names = map(Name.parse, self.session.settings.tables)
        return {str(self.qualified(name)).lower(): name for name in names}

    def is_index_name(self, table: Name, name: str) -> bool:
        """Whether a new index of this table would clash with something of this name."""
        return self.is_taken(Name(table.schema, name))


def name_to_read(catalog: Catalog, name: Name) -> Name:
    """Name an environment's own table if it has built that, and otherwise production's."""
    return catalog.built_here(name) or catalog.qualified(name)


def free_index_name(catalog: Catalog, table: Name, suffix: str) -> str:
    """Find a name that a new index of this table can have."""
    stem = f"{table.table}_{suffix}"
    names = (shorten(catalog.session, f"{stem}{number or ''}") for number in itertools.count())
    return next(name for name in names if not catalog.is_index_name(table, name))
