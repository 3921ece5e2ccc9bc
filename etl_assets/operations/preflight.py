"""What a later run would trip over, for `doctor`."""

import os
import re
from collections.abc import Iterator

from etl_assets.engines import Engine
from etl_assets.engines.catalog import name_to_read
from etl_assets.engines.names import ledger_name
from etl_assets.errors import DatabaseError
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Step, Table
from etl_assets.project.model.table_source import TableSource
from etl_assets.project.model.tasks import ExcelTask, ExportTask, SqlTask, Task
from etl_assets.project.order.plan import Plan
from etl_assets.project.sql import statements
from etl_assets.project.types import Name

_WRITES = re.compile(r"(?<!for )(?<!on )\b(insert|update|delete|truncate)\b(?!\s*\()")
_CREATES = re.compile(r"\s*create\b")


def unordered_references(plan: Plan, engine: Engine, parent: Table) -> Iterator[tuple[str, str]]:
    """Yield the tables whose foreign keys point at this one, and that do not wait for it."""
    project = plan.project
    target = engine.catalog.resolve(parent.relation)
    referrers = (
        {r.table for r in engine.catalog.referrers(target)}
        if engine.catalog.is_taken(target)
        else ()
    )
    for name in plan.order if referrers else ():
        child = project.tables.get(name)
        if (
            child
            and project.connection_of(child) == engine.session.settings.name
            and engine.catalog.resolve(child.relation) in referrers
            and parent.name not in {*project.partners(name), *plan.ancestors(name)}
        ):
            warning = (
                f"{name} has a foreign key to {parent.name}, but does not wait for it, so new rows "
                f"may come too early. List both under `together`, or add {parent.name} to `after`."
            )
            yield name, warning


def unreadable(plan: Plan, engine: Engine, step: Step) -> Iterator[str]:
    """Yield the grants that a step lacks to read. A table that is missing may yet be made."""
    access = plan.dependencies[step.name]
    source = getattr(step, "source", None)
    own = source.name.table.lower() if isinstance(source, TableSource) else None
    # Its own source is tried apart, with just the columns that it reads.
    for read in sorted(r for r in access.reads | access.check_reads if r.name != own):
        if read.connection == engine.session.settings.name:
            name = name_to_read(engine.catalog, Name(read.schema or None, read.name))
            try:
                engine.session.execute(f"select 1 from {engine.session.table(name)} where 1 = 0")
            except DatabaseError as error:
                if error.kind == "denied":
                    yield f"select on {name}, in {read.connection}"


def unwritable(project: ProjectSpec, engine: Engine, task: Task) -> Iterator[str]:
    """Yield the grants that a task lacks to write the ledger and the tables in its SQL."""
    from etl_assets.project.sql.lineage import trace  # sqlglot is slow to import

    catalog, dialect = engine.catalog, engine.session.dialect
    yield from engine.publisher.missing_rights(ledger_name(catalog.session, "tasks"))
    scripts = map(project.sql_text, task.sql if isinstance(task, SqlTask) else ())
    for sql in (piece for script in scripts for piece in statements.split(script, dialect)):
        words = statements.code(sql, dialect).lower()
        written = trace(sql, dialect, engine.session.settings.database).writes
        own = (name for name in written if "." not in (name.schema or ""))  # to this database
        for name in map(catalog.resolve, sorted(own, key=str)):
            if not _CREATES.match(words):
                yield from catalog.lacking_rights(name, list(dict.fromkeys(_WRITES.findall(words))))
            elif not catalog.is_taken(name):
                yield from engine.publisher.missing_rights(name)


def unwritable_file(project: ProjectSpec, task: Task) -> Iterator[str]:
    """Say why a task could not replace its file, for which it must write the folder."""
    stated = task.export.to if isinstance(task, ExportTask) else None
    if stated := task.excel.path if isinstance(task, ExcelTask) else stated:
        path = project.folder / project.dated(stated, project.today())
        folder = next(parent for parent in path.parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
            yield f"it cannot write {path}, since {folder} is not a folder that it may write."
