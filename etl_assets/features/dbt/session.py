"""Joins dbt's process to a session of ours, in which all of dbt's statements run."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

from etl_assets.engines import Engine
from etl_assets.engines.names import PREFIX
from etl_assets.engines.partners import Partners
from etl_assets.errors import DatabaseError, EtlError, quoting, reworded
from etl_assets.features.dbt.backend import Answer, Backend
from etl_assets.features.dbt.postgres import PostgresBackend
from etl_assets.project.dbt import process
from etl_assets.project.dbt.parsing import invocation_for
from etl_assets.project.dbt.process import DbtError, Link
from etl_assets.project.dbt_manifest import Manifest, Place
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.sql import statements
from etl_assets.project.types import Name

Route = Callable[[str], Answer]

_CONTROL = re.compile(r"\s*(begin|start|commit|end|rollback)(\s+(transaction|work))?\s*;?\s*", re.I)
_READS_CATALOG = re.compile(
    r"information_schema|\b(pg_(tables|class|views)|duckdb_(tables|columns)"
    r"|show\s+(all\s+)?tables)\b",
    re.IGNORECASE,
)
_compared: set[tuple[str, str]] = set()
"""Each run, with the state of a dbt project whose profile it has found to lead to our database."""


class DbtSession:
    """A conversation with dbt, and the session that serves it."""

    def __init__(self, backend: Backend, link: Link, file: str) -> None:
        self.backend, self.manifest = backend, backend.manifest
        self.engine, self.session = backend.engine, backend.session
        self._link, self._file = link, file
        self._route: Route = self.run_unless_control
        self._aims: dict[str, Place] = {}
        self._views: set[str] = set()
        self.rewrite: Callable[[str], str] | None = None
        """Edits each statement, except those by which dbt itself looks up tables and columns."""
        link.execute = self._execute

    def ask(self, request: str, *arguments: Any, route: Route | None = None) -> Any:
        """Make a request of dbt's `Job`. `route` gets the statements that dbt sends meanwhile."""
        self._route = route or self.run_unless_control
        try:
            return self._link.ask(request, *arguments)
        except DbtError as error:
            error.args = (quoting(str(error), in_alert=f"dbt has failed on {self._file}."),)
            raise

    def open(self, id: str, settings: Mapping[str, Any] | None = None) -> None:
        """Turn dbt to a node, whose `ref` and `source` lead where they have been aimed."""
        self.ask("open", id, self.session.settings.run_id, self._aims, dict(settings or {}))

    def aim(self, id: str, table: Name) -> None:
        self._aims[id] = place_of(table)

    def unpublished(self, parents: Mapping[str, Place], partners: Partners) -> dict[str, Name]:
        """Find the rows of each parent that is staged, or built in this environment."""
        engine, found = self.engine, {}
        for id, place in parents.items():
            name = Name(*place)
            if staged := partners.staged.get(engine.catalog.resolve(name)):
                rows, table = partners.relation(engine, name), staged[1].source or staged[0]
                is_table = rows == self.session.table(table)
                found[id] = table if is_table else self._view(name.table, rows, partners)
            elif built := engine.catalog.built_here(name):
                found[id] = built
        return found

    def _view(self, name: str, rows: str, partners: Partners) -> Name:
        """Make a view that only this session sees, so that no published row is copied."""
        spare = f"{PREFIX}{len(self._views)}"
        label = spare if name in self._views else name
        self._views.add(label)
        select, values = self.session.bind(f"select * from {rows} r", partners.binds)
        if values:
            select = self.backend.with_values(select, values)
        return self.backend.create_temporary_view(label, spare, select)

    def _execute(self, sql: str, values: Any, is_lookup: bool) -> tuple[Any, ...]:
        sql = sql if values is None else self.backend.with_values(sql, values)
        if self.rewrite and not is_lookup:
            sql = self.rewritten(sql)
        return tuple(self._without_work_tables(sql, self._route(sql)))

    def rewritten(self, sql: str) -> str:
        """Give users' SQL as `rewrite` has it, or else just as it is."""
        pieces = self.statements(sql)
        changed = list(map(self.rewrite or str, pieces))
        return sql if changed == pieces else ";\n".join(changed)

    def _without_work_tables(self, sql: str, answer: Answer) -> Answer:
        """Hide our own tables from a macro that searches the catalog, as for tables to union."""
        if not answer.rows or PREFIX in sql or not _READS_CATALOG.search(sql):
            return answer
        aimed = {name for _, name in self._aims.values()}

        def is_ours(value: Any) -> bool:
            return isinstance(value, str) and value.startswith(PREFIX) and value not in aimed

        return answer._replace(rows=[row for row in answer.rows if not any(map(is_ours, row))])

    def run(self, sql: str) -> Answer:
        return self.backend.run(sql)

    def run_unless_control(self, sql: str) -> Answer:
        """Run dbt's SQL, unless it would begin or end a transaction, which is ours to do."""
        return Answer() if _CONTROL.fullmatch(sql) else self.run(sql)

    def statements(self, sql: str) -> list[str]:
        """Split users' SQL into statements, less comments and the ends of transactions."""
        dialect = self.session.dialect
        pieces = (statements.uncommented(each, dialect) for each in statements.split(sql, dialect))
        return [each.strip() for each in pieces if not _CONTROL.fullmatch(each)]

    def run_reading(self, sql: str) -> Answer:
        """Run users' SQL that is not to change production, if this is an environment."""
        answer, is_guarded = Answer(), self.session.settings.guards_production
        try:
            for statement in self.statements(sql):
                with self.backend.reading_only() if is_guarded else nullcontext():
                    answer = self.run(statement)
        except DatabaseError as error:
            if is_guarded and error.kind == "read_only":
                advice = "An environment may only read production."
                error.args = (reworded(error, lambda cause: f"{cause} {advice}"),)
            raise
        return answer


def place_of(table: Name) -> Any:
    """Give a table as dbt's process takes it."""
    return table.schema, table.table


@contextmanager
def dbt_session(
    project: ProjectSpec,
    engine: Engine,
    file: str,
    log: Callable[[str], None] | None = None,
    *,
    keeps_state: bool = True,
) -> Iterator[DbtSession]:
    """Talk to dbt about the node in this file. `keeps_state` also keeps a DuckDB file open."""
    manifest, session = manifest_in(project), engine.session
    assert project.dbt
    if manifest.unset:
        raise EtlError.value_free(
            f"{manifest.unset[0]} is not set, which dbt's profile needs. Set it in the "
            f"environment, or in {project.folder / '.env'}."
        )
    invocation = invocation_for(project.dbt, project.folder, manifest)
    backend = backend_of(engine, manifest)
    with session.batch(False):
        if (session.settings.run_id, manifest.state) not in _compared:
            with process.linked(invocation, manifest.state, session.stop) as link:
                _require_same_database(backend, link)
            _compared.add((session.settings.run_id or "?", manifest.state))
        with (
            process.linked(invocation, manifest.state, session.stop) as link,
            backend.conversation() if keeps_state else nullcontext(),
        ):
            link.log = log or link.log
            yield DbtSession(backend, link, file)


def manifest_in(project: ProjectSpec) -> Manifest:
    """Give the parsed dbt project of a project that has one."""
    assert project.origin.dbt
    return project.origin.dbt


def backend_of(engine: Engine, manifest: Manifest) -> Backend:
    if manifest.adapter == "duckdb":
        from etl_assets.features.dbt.duckdb import DuckdbBackend  # DuckDB is an extra.

        return DuckdbBackend(engine, manifest)
    return PostgresBackend(engine, manifest)


def _require_same_database(backend: Backend, link: Link) -> None:
    if other := backend.other_database(link):
        raise EtlError.value_free(
            f"dbt's profile leads to {other}, and the connection {backend.session.settings.name} "
            "to another database. They must lead to the same one: change the connection, or "
            "choose another `target` under `dbt`."
        )
