"""Which field of which source a table's column reads, also through the project's other tables."""

from functools import cache
from typing import TYPE_CHECKING

from etl_assets.project.fingerprint import source_digest
from etl_assets.project.model.columns import ColumnSpec
from etl_assets.project.model.sources import SqlSource
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.project.model.table_source import TableSource
from etl_assets.project.order.dependencies import Dependencies
from etl_assets.project.term import EVERY_COLUMN, Term
from etl_assets.project.types import Name

if TYPE_CHECKING:
    from etl_assets.project.sql.column_terms import QueryTerms

_LONGEST = 100


class Fields:
    """Traces columns by the project's files alone. Column names are in lower case."""

    def __init__(self, project: ProjectSpec, dependencies: Dependencies | None = None) -> None:
        self._project, self._dependencies = project, dependencies or Dependencies(project)
        self._query, self._specs = cache(self._parse), cache(self._lowered_specs)
        self._source = cache(lambda name: source_digest(project, project.tables[name]))
        self._path: list[str] = []

    def columns(self, table: Table) -> list[str]:
        """List those of a table's columns that the project's files name."""
        is_selected = isinstance(table.source, SqlSource) and not table.columns
        selected = self._query(table.name, self._sql(table)).names if is_selected else []
        return list(dict.fromkeys([*(table.columns or table.types), *selected]))

    def of(self, table: Table, column: str) -> Term:
        """Give the term of a column that the table has, as its next load would fill it."""
        term = self._traced(table, column.lower())
        return term or Term.computed(column.lower() + self._source(table.name))

    def _in_table(self, table: Table, column: str) -> Term | None:
        """Give the term that a reader of this table gets, or None if it has no such column."""
        if column == EVERY_COLUMN:
            terms = [self.of(table, each).text for each in self.columns(table)]
            return Term.computed(repr([terms, self._source(table.name)]))
        return self._traced(table, column)

    def _traced(self, table: Table, column: str) -> Term | None:
        spec, source = self._specs(table.name).get(column), table.source
        if table.columns and not spec:
            return None
        field = _field(table, column, spec)
        term: Term | None = Term(f"{field} in {table.name}")
        if isinstance(source, SqlSource) and not (spec and spec.meta):
            term = self._selected(table, self._sql(table), field)
        elif isinstance(source, TableSource):
            self._path.append(table.name)
            term = self._in_relation(table, source.name, field)
            self._path.pop()
        if term and (reading := _reading(table, spec)):
            term, field = Term(reading + term.text), reading + field
        return term and term._replace(aliases=term.aliases | {(field, self._source(table.name))})

    def _selected(self, table: Table, sql: str, column: str) -> Term | None:
        self._path.append(table.name)
        term = self._query(table.name, sql).of(column)
        self._path.pop()
        return term

    def _lowered_specs(self, name: str) -> dict[str, ColumnSpec]:
        table = self._project.tables[name]
        return {name.lower(): spec for name, spec in (table.columns or table.types).items()}

    def _sql(self, table: Table) -> str:
        return self._project.sql_text(getattr(table.source, SqlSource.kind))

    def _parse(self, name: str, sql: str) -> "QueryTerms":
        from etl_assets.project.sql.column_terms import QueryTerms  # sqlglot is slow to import

        table = self._project.tables[name]
        return QueryTerms(
            sql,
            self._project.dialect_of(self._database(table)),
            lambda relation, column: self._in_relation(table, relation, column),
            lambda: self._all_read(table),
        )

    def _all_read(self, reader: Table) -> Term:
        parents = map(self._dependencies.tables.get, self._dependencies[reader.name].reads)
        above = (each for each in parents if each and each.name not in (reader.name, *self._path))
        terms = (self._in_table(each, EVERY_COLUMN) for each in above)
        return Term.computed(repr(sorted(each.text for each in terms if each)))

    def _in_relation(self, reader: Table, relation: Name, column: str) -> Term | None:
        read = self._dependencies.object(self._database(reader), relation)
        parent = self._dependencies.tables.get(read)
        if parent and parent.name not in self._path:
            return self._in_table(parent, column)
        return Term(f"{column} in {relation.table.lower()}")

    def _database(self, table: Table) -> str:
        return getattr(table.source, "connection", None) or self._project.connection_of(table)


def as_own(table: Table, text: str) -> str:
    """Spell a term for the table's erasures: short, and the same once the table is renamed."""
    text = text.removesuffix(f" in {table.name}")
    return text if len(text) <= _LONGEST else Term.computed(text).text


def _field(table: Table, column: str, spec: ColumnSpec | None) -> str:
    if spec and spec.meta:
        return f"meta {spec.meta} {spec.regex or ''}".strip()
    if spec and (place := spec.at or spec.position or table.positions.get(column)):
        return f"place {place}"
    return ((spec and spec.from_) or column).lower()


def _reading(table: Table, spec: ColumnSpec | None) -> str:
    """Spell the options by which one field may give other values."""
    source = table.source
    options = {key: getattr(source, key, None) for key in ("records", "explode")}
    options["trim"] = source.trims and (not spec or spec.column_type.is_text)
    options["format"] = spec and spec.format
    return "".join(f"{key} {value}: " for key, value in options.items() if value)
