"""Digests of what decides a table's rows. Layout, comments, descriptions and checks do not."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from etl_assets.project.model.sources import PythonSource, SqlSource
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.project.model.table_source import TableSource
from etl_assets.project.model.tasks import PythonTask, ShellTask, SqlTask, Task
from etl_assets.project.named_files import script_digests
from etl_assets.project.python_code import code_of
from etl_assets.project.sql.statements import marks, tokens

COLUMN_OPTIONS = "column options"
"""The part of `columns` that says how values are read, beside their names and types."""
_FINDING_FILES = {"max_age", "wait", "settle", "min_files", "store", "only_new", "bad_files"}
"""With the path and `archive`, these say which files are read and when, not what they mean."""


def row_digests(project: ProjectSpec, table: Table) -> dict[str, str]:
    """Hash each part that decides the rows, under the words by which a message names it.

    Only what the user set counts, so an upgrade changes none.
    """
    if (given := table.source.own_digests()) is not None:
        return given
    table = table.stated
    source, stated = table.source, table.model_dump(mode="json", exclude_defaults=True)
    home = project.connection_of(table)
    reads_from = getattr(source, "connection", None) or home
    unread = {*_FINDING_FILES, "archive", "where", "sql", "python", "changes", "max_lag"}
    if source.has_files:
        unread.add(source.kind)
    deletes = stated.get("deletes", {})
    deletes.pop("missing", None)  # The next load deletes those keys by itself.
    if "when" in deletes:
        deletes["when"] = tokens(deletes["when"], project.dialect_of(home))
    specs = (table.columns or table.types).items()
    options = {
        name: spec.model_dump(exclude_defaults=True, exclude={"type"}) for name, spec in specs
    }
    parts: dict[str, Any] = {
        "source": {key: value for key, value in stated["source"].items() if key not in unread},
        "columns": [stated.get("columns"), stated.get("types")],
        COLUMN_OPTIONS: {name: own for name, own in options.items() if own},
        "key": table.key,
        "mode": table.mode,
        "period": table.period and [table.period.column, table.period.every],
        "`latest`": table.latest,
        "`track`": table.track,
        "`deletes`": deletes,
        "time zone": project.timezone,
    }
    if table.positions:
        parts["columns"].append(table.positions)
        parts[COLUMN_OPTIONS] = [parts[COLUMN_OPTIONS], table.positions]
    if table.write_mode.keeps_versions:
        parts["`latest`"] = table.latest_column
    if isinstance(source, SqlSource):
        parts["SQL"] = tokens(project.sql_text(source.sql), project.dialect_of(reads_from))
    elif isinstance(source, TableSource):
        parts["`where`"] = tokens(source.where or "", project.dialect_of(reads_from))
    elif isinstance(source, PythonSource):
        parts["Python"] = code_of(project, source.python)
    return {part: _digest(value) for part, value in parts.items() if value}


def task_digest(project: ProjectSpec, task: Task) -> str:
    """Hash a task's code."""
    code: Any = None
    if isinstance(task, SqlTask):
        dialect = project.dialect_of(project.connection_of(task))
        code = [word for each in task.sql for word in tokens(project.sql_text(each), dialect)]
    elif isinstance(task, PythonTask):
        code = code_of(project, task.python)
    elif isinstance(task, ShellTask):
        code = [task.shell, script_digests(project.folder, task.shell)]
    return _digest(code)


def task_marks(project: ProjectSpec, task: SqlTask) -> set[str]:
    """Collect the binds of a task's SQL, each with its colon."""
    dialect = project.dialect_of(project.connection_of(task))
    return {mark for each in task.sql for mark in marks(project.sql_text(each), dialect)}


def task_vars(project: ProjectSpec, task: Task) -> set[str]:
    """Name the vars that a task's SQL binds. A function's show only as it runs."""
    bound = task_marks(project, task) if project.vars and isinstance(task, SqlTask) else ()
    return {name for name in project.vars if f":{name}" in bound}


def order_digest(table: Table) -> str:
    return _digest(list(table.columns))


def key_types_digest(table: Table) -> str:
    """Hash what spells the values that match and rank rows. A type that is only wider does not."""
    specs, found = table.columns or table.types, {}
    for name in (*table.stated.key, *table.within, table.latest_column):
        if name and name in specs:
            type = specs[name].column_type
            is_exact = type.is_integer or type.name == "decimal"
            found[name] = "text" if type.is_text else (type.scale or 0) if is_exact else str(type)
    return _digest(found)


def source_vars(project: ProjectSpec, table: Table) -> set[str]:
    """Name the vars that the SQL of a table's source binds. A function's show only as it runs."""
    source = table.source
    text = project.sql_text(source.sql) if isinstance(source, SqlSource) else ""
    text = (source.where or "") if isinstance(source, TableSource) else text
    if not (text and project.vars):
        return set()
    connection = getattr(source, "connection", None) or project.connection_of(table)
    bound = marks(text, project.dialect_of(connection))
    return {name for name in project.vars if f":{name}" in bound}


def var_digests(values: Mapping[str, Any], names: Iterable[str]) -> dict[str, str]:
    """Hash the value of each of these vars, which may be a secret."""
    return {name: _digest(values[name]) if name in values else "" for name in sorted(names)}


def stated_vars_digest(project: ProjectSpec, names: Collection[str]) -> str | None:
    """Hash what the project's files say of these vars. No `--var` or variable changes that."""
    own = project.environment.vars if project.environment else {}
    known = sorted(project.vars.keys() & set(names))
    stated = {n: [own.get(n, project.vars[n].value), project.vars[n].type] for n in known}
    return _digest(stated) if names else None


def _digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
