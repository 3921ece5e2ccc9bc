"""What each step reads and writes: what its SQL shows, plus what it declares."""

import os
import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from urllib.parse import unquote

from etl_assets.errors import EtlError
from etl_assets.project.model.checks import FunctionCheck, Procedure
from etl_assets.project.model.sources import FileSource, PythonSource, SqlSource
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Step, Table
from etl_assets.project.model.table_source import TableSource
from etl_assets.project.model.tasks import ExportTask, PythonTask, SqlTask, Task
from etl_assets.project.order.binds import texts_of
from etl_assets.project.sql import statements
from etl_assets.project.types import Name
from etl_assets.project.values import Place

DATE_BINDS = [":run_date", ":run_hour", ":period_start", ":period_end"]
DATE_BINDS += [":period_start_utc", ":period_end_utc"]
_MORE_THAN_ADDING = re.compile(
    r"(^|;)\s*(?!insert\b)\w|\b(update|delete|replace|ignore|conflict)\b", re.IGNORECASE
)


@dataclass(frozen=True, order=True)
class Relation:
    """A table or view, in lower case. The connection's own schema is the empty one."""

    connection: str
    schema: str
    name: str

    def __str__(self) -> str:
        return f"{self.connection}:{Name(self.schema, self.name)}"


@dataclass
class TableAccess:
    """What one step reads and writes."""

    reads: set[Relation] = field(default_factory=set)
    check_reads: set[Relation] = field(default_factory=set)
    """What only a table's checks read."""
    writes: set[Relation] = field(default_factory=set)
    ignores: set[Relation] = field(default_factory=set)
    doubts: set[str] = field(default_factory=set)
    """Why it may touch more than this, where it does not say. Each follows the step's name."""
    varies: str | None = None
    """What in its SQL may give other rows although no table has changed."""
    checks_vary: str | None = None
    calls_in: set[str] = field(default_factory=set)
    """The connections in which it calls a function that may be the database's users' own."""
    only_adds: bool = False
    """Whether it only inserts rows, whatever those tables hold."""

    def add(self, other: "TableAccess") -> None:
        """Take on the reads and calls of one of the step's queries."""
        self.reads |= other.reads
        self.calls_in |= other.calls_in


class Dependencies:
    """Each step's table access, traced on demand so that one step parses no other's SQL."""

    def __init__(self, project: ProjectSpec) -> None:
        for copy in project.origin.undiscovered:
            message = "etl.lock does not have its tables yet. Find them: etl-assets discover"
            raise project.mistake(message, "copies", copy)
        self._project = project
        self._dialects = {name: project.dialect_of(name) for name in project.connections}
        self._schemas = {name: self._own_schema(name).lower() for name in project.connections}
        self._known: dict[str, TableAccess] = {}

    def __getitem__(self, name: str) -> TableAccess:
        if name not in self._known:
            self._known[name] = self._trace(self._project.steps[name])
        return self._known[name]

    @cached_property
    def tables(self) -> dict[Relation, Table]:
        """The tables that the project loads."""
        tables = self._project.tables.values()
        return {self.object(self._project.connection_of(t), t.relation): t for t in tables}

    def object(self, connection: str, name: Name) -> Relation:
        schema = (name.schema or "").lower()
        schema = "" if schema == self._schemas[connection] else schema
        if not schema and not self._dialects[connection].has_schemas:
            name = Name.parse(name.table)  # It has no schemas: the table is "sales.orders".
            schema = (name.schema or "").lower()
        return Relation(connection, schema, name.table.lower())

    def aliases(self, table: Relation) -> list[Relation]:
        """Name this table as the other connections that lead to its database do."""
        address = self._addresses[table.connection]
        name = Name(table.schema or self._schemas[table.connection] or None, table.name)
        others = (each for each, its in self._addresses.items() if address and its == address)
        return [self.object(other, name) for other in others if other != table.connection]

    @cached_property
    def _addresses(self) -> dict[str, str | None]:
        """Where each connection leads, whoever logs in. None if its variable is not set."""
        found: dict[str, str | None] = {}
        for name, connection in self._project.connections.items():
            place = self._resolved(connection.url).partition("://")[2].rpartition("@")[2]
            server, _, database = place.partition("?")[0].partition("/")
            if not server and self._dialects[name].is_file:
                database = os.path.normpath(self._project.folder / database)
            elif self._dialects[name].default_schema is None:  # Its databases are its schemas.
                database = ""
            address = f"{self._dialects[name].name} {server.lower()}/{database}"
            found[name] = address if place and "${" not in place else None
        return found

    def _own_schema(self, connection: str) -> str:
        spec, dialect = self._project.connections[connection], self._dialects[connection]
        schema, url = (self._resolved(text) for text in (spec.schema_ or "", spec.url))
        if schema or dialect.default_schema is not None:
            return schema or dialect.default_schema or ""
        return unquote(url.rpartition("@")[2].partition("?")[0].rpartition("/")[2])

    def _database(self, connection: str) -> str | None:
        """Return the database that its URL names, if that can be told."""
        url = self._resolved(self._project.connections[connection].url)
        database = url.partition("://")[2].rpartition("@")[2].partition("?")[0].partition("/")[2]
        if "${" in database:
            return None
        return self._dialects[connection].database_name(unquote(database))

    def _resolved(self, text: str) -> str:
        """Fill in a text's variables if they are set, which planning does not need."""
        try:
            return self._project.resolve(text)
        except EtlError:
            return text

    def _written(self, text: str, connection: str) -> Relation:
        stated, name = self._project.split(text)
        return self.object(stated or connection, Name.parse(name))

    def _trace(self, step: Step) -> TableAccess:
        home, at = self._project.connection_of(step), self._project.place_of(step)
        found = TableAccess(
            reads={self._written(text, home) for text in step.reads},
            ignores={self._written(text, home) for text in step.ignore},
        )
        if isinstance(getattr(step, "source", step), PythonSource | PythonTask):
            find = self._project.find_table  # as `context.read` does
            found.reads = {self.object(*find(text, step, anywhere=True)) for text in step.reads}
        if isinstance(step, Table):
            found.writes.add(self.object(home, step.relation))
            source = step.source
            if isinstance(source, SqlSource | TableSource):
                inferred = self._source(step, source, source.connection or home)
                found.add(inferred)
                found.varies = inferred.varies
                if step.view and found.reads & found.writes:
                    raise self._project.mistake("a view cannot read itself.", *at, "source")
            if source.defines_table:
                found.varies = "what dbt compiles"
            if when := step.deletes and step.deletes.when:
                binds = {*DATE_BINDS, ":cursor", *(f":{name}" for name in self._project.vars)}
                if used := binds & statements.marks(when, self._dialects[home]):
                    message = f"`when` sees only a row's columns, so it cannot use {min(used)}."
                    raise self._project.mistake(message, *at, "deletes")
                if step.skip_unchanged:
                    found.varies = found.varies or self._varying(when, home)
            for name, check in step.checks.items():
                for sql in check.queries():
                    inferred = self._infer(step, sql, home, (*at, "checks", name))
                    found.check_reads |= inferred.reads
                    found.checks_vary = found.checks_vary or inferred.varies
                    found.doubts |= inferred.doubts
                    found.calls_in |= inferred.calls_in
                if isinstance(check, FunctionCheck | Procedure):
                    found.calls_in.add(home)
                named = (self._project.find_table(text, step)[1] for text in check.tables())
                found.check_reads |= {self.object(home, each) for each in named}
        if isinstance(step, Task):
            found.writes |= {self._written(text, home) for text in step.writes}
        if isinstance(step, SqlTask):
            for index, sql in enumerate(step.sql):
                inferred = self._infer(step, sql, home, (*at, "sql", index))
                found.add(inferred)
                found.writes |= inferred.writes
                found.doubts |= inferred.doubts
            script = "\n;".join(map(self._project.sql_text, step.sql))
            does_more = _MORE_THAN_ADDING.search(statements.code(script, self._dialects[home]))
            found.only_adds = not (does_more or step.writes or found.reads & found.writes)
        if isinstance(step, ExportTask):
            if step.export.table:
                found.reads.add(self.object(*self._project.find_table(step.export.table, step)))
            if step.export.sql:
                found.add(self._infer(step, step.export.sql, home, (*at, "export")))
        return found

    def _source(
        self, table: Table, source: SqlSource | TableSource, connection: str
    ) -> TableAccess:
        at = (*self._project.place_of(table), "source")
        if isinstance(source, SqlSource):
            return self._infer(table, source.sql, connection, at)
        read = self.object(connection, source.name)
        if read == self._written(table.name, self._project.connection_of(table)):
            raise self._project.mistake("a table cannot be its own source.", *at)
        if not source.where:
            return TableAccess({read})
        query = f"select 1 from _etl_source where (\n{source.where}\n)"
        found = self._infer(table, query, connection, (*at, "where"))
        found.reads = {read, *(each for each in found.reads if each.name != "_etl_source")}
        return found

    def _varying(self, condition: str, connection: str) -> str | None:
        """Say what makes a condition on staged rows depend on more than those."""
        from etl_assets.project.sql.lineage import trace  # sqlglot is slow to import

        lineage = trace(f"select 1 where (\n{condition}\n)", self._dialects[connection])
        return "a subquery of `deletes`" if lineage.reads or lineage.hidden else lineage.varies

    def _infer(self, step: Step, sql: str, connection: str, at: Place) -> TableAccess:
        from etl_assets.project.sql.lineage import trace  # sqlglot is slow to import

        try:
            text = self._project.sql_text(sql)
            marks = statements.marks(text, self._dialects[connection])
            _require_bound(self._project, step, marks, at)
            lineage = trace(text, self._dialects[connection], self._database(connection))
        except EtlError as error:
            raise self._project.mistake(str(error), *at) from None
        declared, doubts = step.model_fields_set & {"reads", "writes"}, set()
        if lineage.calls and isinstance(step, SqlTask):
            doubts.add(
                f"calls {lineage.calls}(), whose tables cannot be seen. "
                "Give it reads or writes, even if []."
            )
        if lineage.hidden and at[2] == "checks":
            # A check that is not SQL at all fails when it runs, in the database's own words.
            doubts.add(
                f"may not wait for what its check {at[3]} reads, because {lineage.hidden}. "
                "Give it reads, even if []."
            )
        elif lineage.hidden and not declared:
            keys = "reads or writes" if isinstance(step, Task) else "reads"
            message = f"the order is unknown, because {lineage.hidden}. Give {keys}, even if []."
            if not self._dialects[connection].name and "parsed" in lineage.hidden:
                message += f" If it is not PostgreSQL's SQL, give {connection} a dialect."
            raise self._project.mistake(message, *at)
        if lineage.controls:
            message = f"remove {lineage.controls}: the step runs in a transaction of its own."
            raise self._project.mistake(message, *at)
        if not isinstance(step, SqlTask) and (lineage.writes or lineage.destroys):
            raise self._project.mistake("this SQL may only read. Write in a task.", *at)
        if lineage.destroys and isinstance(step, SqlTask) and not step.destructive:
            message = f"{lineage.destroys} removes data, so the task must say destructive: true."
            raise self._project.mistake(message, *at)
        return TableAccess(
            reads={self.object(connection, name) for name in lineage.reads},
            writes={self.object(connection, name) for name in lineage.writes},
            doubts=set() if declared else doubts,
            varies="a part that cannot be parsed" if lineage.hidden else lineage.varies,
            calls_in={connection} if lineage.hidden or lineage.varies else set(),
        )


def _require_bound(project: ProjectSpec, step: Step, marks: set[str], at: Place) -> None:
    """Refuse a misplaced or misspelled bind. Other colons may be SQL's own, as in `a[:n]`."""
    if ":cursor" in marks and not (isinstance(step, Table) and step.cursor and at[2] == "source"):
        raise EtlError(":cursor is bound only in the source of a table that names a `cursor`.")
    known = [*DATE_BINDS, ":cursor", *(f":{name}" for name in project.vars)]
    if getattr(step, "view", False) and at[2] == "source" and (bound := marks.intersection(known)):
        raise EtlError(f"a view outlives its run, so it cannot use {min(bound)}. Make it a table.")
    for mark in sorted(marks.difference(known)):
        if mark[0] == ":" and (near := get_close_matches(mark.lower(), known, n=1, cutoff=0.8)):
            raise EtlError(f'nothing is bound to {mark}. Did you mean "{near[0]}"?')


def uses_run_date(project: ProjectSpec, table: Table, *, checks: bool = False) -> bool:
    """Tell whether the table's path or SQL, or with `checks` theirs, names the run date."""
    source = table.source
    if checks and any(date in text for text in texts_of(project, table) for date in DATE_BINDS):
        return True
    if isinstance(source, SqlSource | TableSource):
        dialect = project.dialect_of(source.connection or project.connection_of(table))
        sql = project.sql_text(source.sql) if isinstance(source, SqlSource) else source.where
        return not statements.marks(sql or "", dialect).isdisjoint(DATE_BINDS)
    return isinstance(source, FileSource) and source.is_dated
