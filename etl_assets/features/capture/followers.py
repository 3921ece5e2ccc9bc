"""Which tables follow a log together, and the name by which their source knows them."""

import hashlib
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from etl_assets.engines import Engine, connect, url_of
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.project.model.table_source import TableSource, size_in_bytes
from etl_assets.project.order.dependencies import uses_run_date
from etl_assets.project.sql import statements
from etl_assets.run import Run

_USUAL_MAX_LAG = "5GB"


@dataclass(frozen=True)
class Follower:
    """The tables of one copy, or the single tables of one connection, that say `changes: log`."""

    label: str
    """The name of the copy, or else of the connection."""
    is_copy: bool
    connection: str
    tables: list[Table]

    def name(self, project: ProjectSpec) -> str:
        """Name it in at most 52 characters, unlike any other follower of any project."""
        words = (_word(project.name)[:20], _word(self.label)[:14])
        home = min(map(project.connection_of, self.tables))
        own = digest([self.label, self.is_copy])[:4]
        return f"etl_{'_'.join(words)}_{owner_mark(project, home)}{own}"

    @property
    def max_lag(self) -> str:
        stated = filter(None, (source_of(table).max_lag for table in self.tables))
        return min(stated, key=size_in_bytes, default=_USUAL_MAX_LAG)

    def connect(self, run: Run) -> AbstractContextManager[Engine]:
        return connect(run.project, self.connection, run.stop, read_only=True, run_id=run.id)


def source_of(table: Table) -> TableSource:
    return cast(TableSource, table.source)


def followers_of(project: ProjectSpec) -> list[Follower]:
    found: dict[tuple[str, bool, str], list[Table]] = {}
    for table in project.tables.values():
        if table.follows_log:
            connection = source_of(table).connection or project.connection_of(table)
            copy = project.origin.copied.get(table.name)
            found.setdefault((copy or connection, bool(copy), connection), []).append(table)
    return [Follower(*key, tables) for key, tables in found.items()]


def owner_mark(project: ProjectSpec, home: str) -> str:
    """Tell this project from another of the same name, which writes to another place."""
    url, spec = url_of(project, home), project.connections[home]
    schemas = [project.resolve(text or "") for text in (spec.schema_, spec.work_schema)]
    database = url.database or ""
    if Path(database).is_absolute():  # A file has many paths.
        database = str(Path(database).resolve())
    return digest([project.name, url.host, url.port, database, schemas])[:8]


def obstacle_in_project(run: Run, table: Table) -> str | None:
    """Say why a table's rows may change with no trace in the log, by its definition alone."""
    project, source, dependencies = run.project, source_of(table), run.whole.dependencies
    access = dependencies[table.name]
    if any(each in dependencies.tables for each in access.reads):
        return "it reads a table of the project"
    if not source.where:
        return None
    dialect = project.dialect_of(source.connection or project.connection_of(table))
    if re.search(r"\b(select|table)\b", statements.code(source.where, dialect), re.IGNORECASE):
        return "its `where` reads other rows"
    if access.varies or uses_run_date(project, table):
        return f"its `where` depends on {access.varies or 'the date'}"
    return None


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _word(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", text.lower())
