"""The scratch tables that stand in for what a tested query reads."""

import datetime as dt
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, count, takewhile
from typing import Any, cast

import pyarrow as pa

from etl_assets import sources
from etl_assets.engines import Engine, arrow
from etl_assets.engines.catalog import StoredColumn, name_to_read
from etl_assets.engines.guarding import build_guarded
from etl_assets.engines.names import work_name
from etl_assets.engines.partners import Partners
from etl_assets.errors import EtlError, suggestion
from etl_assets.pipeline.target import added_columns
from etl_assets.project.model import variables
from etl_assets.project.model.checks import literal
from etl_assets.project.model.sources import SqlSource
from etl_assets.project.model.steps import Table
from etl_assets.project.sql import statements
from etl_assets.project.sql.column_lineage import columns_named
from etl_assets.project.sql.lineage import trace
from etl_assets.project.types import Column, ColumnType, Name
from etl_assets.publish.modes.replace import WholeTable
from etl_assets.run import Run
from etl_assets.sources.context import Context
from etl_assets.sources.request import Request

Rows = Sequence[Mapping[str, Any]]


class Fixtures:
    """The scratch tables of one test. Only one session at a time may have any.

    A table that is not given is built by its SQL from the others, or else is empty.
    """

    def __init__(self, run: Run, engine: Engine, given: Mapping[str, Rows]) -> None:
        self._run, self._engine, self._project = run, engine, run.project
        self._given = {self._key(Name.parse(name)): (name, rows) for name, rows in given.items()}
        home = self._project.homes[engine.session.settings.name]
        self._tables = {self._key(table.relation): table for table in home}
        self._made: dict[str, tuple[Name, Name]] = {}
        self._begun: set[str] = set()
        self._count = 0

    def drop_all(self) -> None:
        """Drop the scratch tables, also a killed test's.

        The last goes first, so no gap hides any.
        """
        names = takewhile(self._engine.catalog.is_taken, map(self._numbered, count(1)))
        for name in reversed(list(names)):
            self._engine.staging.drop(name)

    def result_of(self, table: Table) -> list[pa.RecordBatch]:
        self._begun.add(self._key(table.relation))
        partners = self._inputs(table)
        for key, (name, _) in self._given.items():
            if key not in self._made:
                read = (str(each) for each, _ in self._made.values())
                raise EtlError(f'it does not read "{name}". {suggestion(name, read)}')
        return list(self._batches(table, partners))

    def _key(self, name: Name) -> str:
        return str(self._engine.catalog.qualified(name)).lower()

    def _numbered(self, number: int) -> Name:
        return work_name(self._engine.session, f"test_{number}")

    def _sql(self, table: Table) -> str:
        text = self._project.sql_text(cast(SqlSource, table.source).sql)
        return statements.one(text, self._engine.session.dialect)

    def _binds(self, table: Table) -> dict[str, Any]:
        return {"cursor": None, **self._run.binds(table)}

    def _inputs(self, table: Table) -> Partners:
        session, catalog = self._engine.session, self._engine.catalog
        found = trace(self._sql(table), session.dialect, session.settings.database)
        if found.hidden:
            raise EtlError(f"the SQL of {table.name} cannot be given rows, as {found.hidden}.")
        for name in sorted(found.reads, key=str):
            if (key := self._key(name)) not in self._made:
                self._made[key] = (name, self._stand_in(name))
        return Partners(
            {catalog.resolve(n): (made, WholeTable()) for n, made in self._made.values()}
        )

    def _batches(self, table: Table, partners: Partners) -> Iterator[pa.RecordBatch]:
        """Read the table's rows as its load would, held to its declared types."""
        run = self._run
        context = Context(self._project, table, self._binds(table), run.stop, partners=partners)
        for chunk in sources.read(Request(self._project, table, context, run.stop)):
            for reject in chunk.rejects:
                raise EtlError(f"{table.name} rejects a row. {reject.column}: {reject.reason}")
            yield chunk.rows

    def _stand_in(self, name: Name) -> Name:
        key, engine = self._key(name), self._engine
        table, rows = self._tables.get(key), self._given.get(key, ("", None))[1]
        is_computed = table and self._project.selects_at_home(table) and key not in self._begun
        if table and is_computed and rows is None:
            return self._built(table)
        if table and table.columns:
            declared = [Column(label, spec.column_type) for label, spec in table.columns.items()]
            columns = engine.staging.columns([*declared, *added_columns(table, declared)], ())
        else:
            columns = (self._computed(table) if table and is_computed else []) or self._found(name)
        columns = [engine.catalog.nullable(c) for c in columns] or self._guessed(name, rows or ())
        engine.staging.create(made := self._next(), columns)
        self._fill(made, str(name), {c.name.lower(): c for c in columns}, rows or ())
        return made

    def _next(self) -> Name:
        self._count += 1
        return self._numbered(self._count)

    def _built(self, table: Table) -> Name:
        self._begun.add(self._key(table.relation))
        engine, partners = self._engine, self._inputs(table)
        if self._project.builds_inside(table):
            sql = partners.redirect(engine, self._sql(table))
            build_guarded(engine.staging, made := self._next(), sql, self._binds(table), ())
            return made
        first, *rest = self._batches(table, partners)
        made, columns = self._next(), arrow.columns_of(first.schema)
        engine.staging.write(made, columns, (), chain([first], rest))
        for column in map(engine.catalog.stored, added_columns(table, columns)):
            adding = engine.session.dialect.sql.add_column.format(
                column=engine.session.quote(column.name), type=column.native
            )
            engine.session.execute(f"alter table {engine.session.table(made)} {adding}")
        return made

    def _computed(self, table: Table) -> list[StoredColumn]:
        """Find the columns that the table's SQL gives now, which may not be the published ones."""
        inner = Fixtures(self._run, self._engine, {})
        inner._count = self._count
        try:
            built = self._engine.catalog.describe(inner._built(table))
        except EtlError as error:  # What it reads may be unknown here.
            if error.transient:
                raise
            built = None
        taken = takewhile(
            self._engine.catalog.is_taken, map(self._numbered, count(self._count + 1))
        )
        self._count += len(list(taken))
        return built.loadable if built else []

    def _found(self, name: Name) -> list[StoredColumn]:
        found = self._engine.catalog.describe_source(name_to_read(self._engine.catalog, name))
        return list(found.columns.values()) if found else []

    def _guessed(self, name: Name, rows: Rows) -> list[StoredColumn]:
        """Guess the columns of a table that nothing describes, by its rows and by the SQL."""
        values: dict[str, list[Any]] = {}
        for column, value in (cell for row in rows for cell in row.items()):
            values.setdefault(column, []).extend([] if value is None else [value])
        for table in (self._tables[key] for key in sorted(self._begun)):
            for column in columns_named(self._sql(table), self._engine.session.dialect, name):
                values |= {} if column in map(str.lower, values) else {column: []}
        columns = [Column(column, _type_for(seen)) for column, seen in values.items()]
        return self._engine.staging.columns(columns or [Column("_etl", ColumnType("text"))], ())

    def _fill(self, made: Name, name: str, columns: Mapping[str, StoredColumn], rows: Rows) -> None:
        session = self._engine.session
        for row in rows:
            binds: dict[str, Any] = {}
            for label, stated in (row or dict.fromkeys(list(columns)[:1])).items():
                if not (column := columns.get(label.lower())):
                    raise EtlError(f'{name} has no column "{label}". {suggestion(label, columns)}')
                try:
                    value = cell(stated, column.type, self._project.zone)
                except ValueError:
                    raise EtlError(f'"{stated}" is no {column.type}, for {name}.{label}.') from None
                if isinstance(value, dt.datetime) and value.tzinfo:
                    is_kept = session.dialect.has_zoned_type or not session.dialect.has_schemas
                    value = value if is_kept else value.astimezone(dt.UTC).replace(tzinfo=None)
                binds[column.name] = value
            marks = {f"etl_{number}": value for number, value in enumerate(binds.values())}
            with session.transaction():
                session.execute(
                    f"insert into {session.table(made)} ({session.quote(*binds)}) "
                    f"values ({', '.join(f':{mark}' for mark in marks)})",
                    marks,
                )


def cell(stated: Any, type: ColumnType | None, zone: dt.tzinfo) -> Any:
    """Convert a test's value to this type or, with none, to the type that it looks like."""
    if not isinstance(stated, str):
        return stated if stated is None else json.dumps(_typed(stated), default=float)
    if not type:
        return variables.value_of(stated, variables.type_of(stated))
    if type.is_spelled and type.name != "numeric":
        return str(stated)
    if type.is_integer and stated.lower() in ("true", "false"):  # as some databases keep them
        return int(stated.lower() == "true")
    value = literal(str(stated), type, zone)
    return int(value) if type.is_integer and value % 1 == 0 else value


def _typed(stated: Any) -> Any:
    """Convert the values within JSON to the types that they look like."""
    if isinstance(stated, dict):
        return {key: _typed(value) for key, value in stated.items()}
    if isinstance(stated, list):
        return list(map(_typed, stated))
    is_plain = stated is not None and variables.type_of(stated) in ("number", "boolean")
    return variables.value_of(stated, variables.type_of(stated)) if is_plain else stated


def _type_for(values: Sequence[Any]) -> ColumnType:
    kinds = {variables.type_of(value) if isinstance(value, str) else "json" for value in values}
    if kinds == {"number"}:
        scale = max(len(value.partition(".")[2]) for value in values)
        return ColumnType("decimal", max(15, scale + 9), scale) if scale else ColumnType("bigint")
    return ColumnType(kinds.pop() if len(kinds) == 1 else "text")
