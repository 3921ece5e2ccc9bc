"""Which field of which source a table's column reads, also through the project's other tables."""

from functools import cache
from typing import TYPE_CHECKING

from etl_assets.project.fingerprint import source_digest
from etl_assets.project.model.sources import SqlSource
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.project.model.table_source import TableSource
from etl_assets.project.order.dependencies import Dependencies
from etl_assets.project.term import Term
from etl_assets.project.types import Name

if TYPE_CHECKING:
    from etl_assets.project.sql.column_terms import QueryTerms

_LONGEST = 100


class Fields:
    """Traces columns by the project's files alone, so no database can change the answer."""

    def __init__(self, project: ProjectSpec) -> None:
        self._project, self._dependencies = project, Dependencies(project)
        self._query = cache(self._parse)
        self._path: list[str] = []

    def columns(self, table: Table) -> list[str]:
        """List those of a table's columns that the project's files name."""
        is_selected = isinstance(table.source, SqlSource) and not table.columns
        selected = self._query(table.name).names if is_selected else []
        return list(dict.fromkeys([*(table.columns or table.types), *selected]))

    def of(self, table: Table, column: str) -> Term:
        """Give the term of a column that the table has."""
        term = self._traced(table, column.lower(), is_own=True)
        term = term or Term.computed(column.lower() + source_digest(self._project, table))
        return term if len(term.text) <= _LONGEST else Term.computed(term.text)

    def _traced(self, table: Table, column: str, *, is_own: bool = False) -> Term | None:
        specs = {name.lower(): spec for name, spec in (table.columns or table.types).items()}
        if table.columns and column not in specs:
            return None
        spec, source = specs.get(column), table.source
        field = ((spec and spec.from_) or column).lower()
        if spec and spec.meta:
            field = f"meta {spec.meta} {spec.regex or ''}".strip()
        elif spec and (place := spec.at or spec.position or table.positions.get(column)):
            field = f"place {place}"
        term: Term | None = Term(field if is_own else f"{field} in {table.name}")
        self._path.append(table.name)
        if isinstance(source, SqlSource) and not (spec and spec.meta):
            term = self._query(table.name).of(field)
        elif isinstance(source, TableSource) and self._parent(table, source.name):
            term = self._in_relation(table, source.name, field)
        self._path.pop()
        alias = (field, source_digest(self._project, table))
        return term and term._replace(aliases=term.aliases | {alias})

    def _parse(self, name: str) -> "QueryTerms":
        from etl_assets.project.sql.column_terms import QueryTerms  # sqlglot is slow to import

        table = self._project.tables[name]
        return QueryTerms(
            self._project.sql_text(getattr(table.source, SqlSource.kind)),
            self._project.dialect_of(self._database(table)),
            lambda relation, column: self._in_relation(table, relation, column),
        )

    def _in_relation(self, reader: Table, relation: Name, column: str) -> Term | None:
        if parent := self._parent(reader, relation):
            return self._traced(parent, column)
        return Term(f"{column} in {relation.table.lower()}")

    def _parent(self, reader: Table, relation: Name) -> Table | None:
        read = self._dependencies.object(self._database(reader), relation)
        parent = self._dependencies.tables.get(read)
        return parent if parent and parent.name not in self._path else None

    def _database(self, table: Table) -> str:
        return getattr(table.source, "connection", None) or self._project.connection_of(table)
