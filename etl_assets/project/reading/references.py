"""Mistakes between the parts of a project, such as a name that leads nowhere."""

import graphlib
import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from etl_assets.errors import EtlError, suggestion
from etl_assets.project.dbt import steps as dbt_steps
from etl_assets.project.environment import has_variables
from etl_assets.project.model.environments import flattened
from etl_assets.project.model.sources import SqlSource
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.table_source import TableSource
from etl_assets.project.model.tasks import ExportTask
from etl_assets.project.reading import feeds
from etl_assets.project.values import Mistake, Place


def _unknown(noun: str, name: str, known: Collection[str], *at: str | int) -> Iterator[Mistake]:
    if name not in known:
        yield Mistake(f'no {noun} "{name}". {suggestion(name, known)}', *at)


def mistakes_between(project: ProjectSpec) -> Iterator[Mistake]:
    connections = project.connections
    if project.target:
        yield from _unknown("connection", project.target, connections, "target")
    for label, copy in project.copies.items():
        if copy.from_ not in connections:  # Each of its tables would say the same.
            yield from _unknown("connection", copy.from_, connections, "copies", label, "from")
            return
    yield from _missing_logs(project)
    if project.origin.undiscovered:  # Steps may name its tables. No plan is made without them.
        return
    seen: dict[str, str] = {}
    for step in (*project.tables.values(), *project.tasks.values()):
        name, at = step.name, project.place_of(step)
        if name.lower() in seen:
            yield Mistake(f'"{seen[name.lower()]}" has this name already, case aside.', *at)
        seen[name.lower()] = name
        if not re.fullmatch(r"(?!_etl_)[^.+:/\0]+(\.(?!_etl_)[^.+:/\0]+)?", name):
            yield Mistake("a name holds none of + : / and one dot at most, nor starts _etl_.", *at)
        source = getattr(step, "source", None)
        reads_from = source.connection if isinstance(source, SqlSource | TableSource) else None
        for connection, key in ((step.connection, "connection"), (reads_from, "source")):
            if connection:
                yield from _unknown("connection", connection, connections, *at, key)
        for index, before in enumerate(step.after):
            yield from _unknown("step", before, project.steps, *at, "after", index)
        for label, check in getattr(step, "checks", {}).items():
            if {project.split(t)[0] for t in check.tables()} - {"", project.connection_of(step)}:
                yield Mistake("a check reads its own table's database only.", *at, "checks", label)
        for key in ("reads", "writes", "ignore"):
            for written in getattr(step, key, ()):
                if stated := project.split(written)[0]:
                    yield from _unknown("connection", stated, connections, *at, key)
        if isinstance(step, ExportTask) and (stated := project.split(step.export.table or "")[0]):
            yield from _unknown("connection", stated, connections, *at, "export")
    yield from _variables_in_names(project)
    yield from _broken_lists(project)
    yield from _broken_jobs(project)
    yield from feeds.mistakes(project)
    yield from _broken_views(project)
    yield from _partial_groups(project)
    yield from _broken_environments(project)
    yield from _broken_tests(project)
    yield from dbt_steps.mistakes(project)


def _variables_in_names(project: ProjectSpec) -> Iterator[Mistake]:
    names: list[tuple[str, Place]] = [(project.name, ("name",))]
    for key in ("connections", "stores", "tables", "copies", "tasks", "jobs"):
        names += [(name, (key, name)) for name in getattr(project, key)]
    for step in project.steps.values():
        at = project.place_of(step)
        names.append((step.group, (*at, "group")))
        for key in ("columns", "types", "checks", "key", "keep", "reads", "writes", "ignore"):
            names += [(name, (*at, key, name)) for name in getattr(step, key, ())]
        for label, check in getattr(step, "checks", {}).items():
            names += [(name, (*at, "checks", label)) for name in check.tables()]
        if isinstance(source := getattr(step, "source", None), TableSource):
            names += [(name, (*at, "source")) for name in (source.table, *source.without)]
        if isinstance(step, ExportTask):
            names.append((step.export.table or "", (*at, "export", "table")))
    for name, at in names:
        if has_variables(name):
            advice = "Variables work in URLs, paths, schemas and vars."
            yield Mistake(f'"{name}" is a name, which would be taken literally. {advice}', *at)


def _broken_lists(project: ProjectSpec) -> Iterator[Mistake]:
    listed: set[str] = set()
    for index, names in enumerate(project.together):
        for name in names:
            yield from _unknown("table", name, project.tables, "together", index)
            if name in listed:
                yield Mistake(f'"{name}" is listed twice. Join its lists.', "together", index)
            listed.add(name)
        tables = [project.tables[name] for name in names if name in project.tables]
        if len({project.connection_of(table) for table in tables}) > 1:
            yield Mistake("tables published together share one connection.", "together", index)


def _broken_jobs(project: ProjectSpec) -> Iterator[Mistake]:
    for name, job in project.jobs.items():
        if not re.fullmatch(r"[\w.-]+", name):
            yield Mistake("a job's name is made of letters, digits and _ . -", "jobs", name)
        for before in job.after:
            yield from _unknown("job", before, project.jobs, "jobs", name, "after")
    try:
        graphlib.TopologicalSorter({n: job.after for n, job in project.jobs.items()}).prepare()
    except graphlib.CycleError as error:
        loop = error.args[1]
        yield Mistake(f"these jobs wait for each other: {' → '.join(loop)}", "jobs", loop[0])


def _broken_views(project: ProjectSpec) -> Iterator[Mistake]:
    for name, table in project.tables.items():
        if not table.view:
            continue
        at = ("tables", name)
        source = table.source
        if not (isinstance(source, SqlSource) or source.defines_table):
            yield Mistake("a view needs a sql source.", *at, "view")
        elif not project.is_made_at_home(table):
            yield Mistake("a view reads its own database only.", *at, "source", "connection")
        for key in ("columns", "types", "indexes", "keep", "period", "cursor"):
            if getattr(table, key):
                yield Mistake(f"a view stores no rows, so it takes no {key}.", *at, key)
        if source.trims:
            yield Mistake("a view stores no rows, so trim them in its SQL.", *at, "source", "trim")
        if table.mode != "replace":
            yield Mistake("a view stores no rows, so it takes no mode.", *at, "mode")
        if table.max_rejects and table.key:
            yield Mistake("a view would still show the rejected rows.", *at, "max_rejects")
        if len(project.partners(name)) > 1:
            advice = "It follows its tables at once, so list those."
            yield Mistake(f"a view cannot be published together. {advice}", *at, "view")


def _partial_groups(project: ProjectSpec) -> Iterator[Mistake]:
    """Refuse `within` where a cursor picks single rows, as in a query of one table."""
    for table in project.tables.values():
        source, within = table.source, table.within
        if not (within and table.cursor) or table.cursor in within:
            continue
        is_row_wise = isinstance(source, TableSource)
        if isinstance(source, SqlSource):
            with suppress(EtlError):  # The run says that its file cannot be read.
                sql = re.sub(r"--.*|/\*[\s\S]*?\*/|'[^']*'", "", project.sql_text(source.sql))
                words = re.findall(r":cursor|\b(?:select|join|group\s+by)\b", sql.lower())
                is_row_wise = set(words) == {"select", ":cursor"} and words.count("select") == 1
        if is_row_wise:
            names = ", ".join(within)
            yield Mistake(
                "the cursor would give only some rows of a group, and the others would be deleted. "
                f"Read whole groups by a sql source: `where ({names}) in (select {names} from … "
                f"where :cursor is null or {table.cursor} >= :cursor)`.",
                *project.place_of(table),
                "deletes",
                "within",
            )


def _missing_logs(project: ProjectSpec) -> Iterator[Mistake]:
    """Refuse `changes: log` where the source has no log that we can read."""
    copies = project.copies.items()
    places: dict[Place, str] = {("copies", n, "changes"): c.from_ for n, c in copies if c.changes}
    for table in project.tables.values():
        if not (isinstance(table.source, TableSource) and table.source.changes):
            continue
        label = project.origin.copied.get(table.name, "")
        at: Place = (*project.place_of(table), "source", "changes")
        if label and project.copies[label].changes:
            continue
        if label and not project.copies[label].snapshot:
            yield Mistake("changes: log publishes one moment, so needs the snapshot.", *at)
        places[at] = table.source.connection or project.connection_of(table)
    for at, connection in places.items():
        if connection not in project.connections:
            continue
        spec = project.connections[connection]
        if not spec.dialect and has_variables(spec.url.partition(":")[0]):
            continue  # The run will tell.
        if (
            project.dialect_of(connection).name not in ("postgres", "mysql")
            or spec.engine == "generic"
        ):
            message = (
                "only PostgreSQL, MariaDB and MySQL have a log to follow, and not with "
                f"engine: generic. So {connection} has none."
            )
            yield Mistake(message, *at)


def _broken_tests(project: ProjectSpec) -> Iterator[Mistake]:
    for name, test in project.tests.items():
        yield from _unknown("table", test.table, project.tables, "tests", name, "table")
        for var in test.vars:
            yield from _unknown("var", var, project.vars, "tests", name, "vars", var)
        table = project.tables.get(test.table)
        if table and not project.selects_at_home(table):
            message = "only a table whose SQL runs in its own database can be tested."
            if table.source.defines_table:
                message = "give a dbt model one of dbt's own unit tests."
            yield Mistake(message, "tests", name, "table")


def _broken_environments(project: ProjectSpec) -> Iterator[Mistake]:
    for name, environment in project.environments.items():
        at = ("environments", name)
        if not re.fullmatch(r"\w[\w-]*", name):
            yield Mistake("an environment's name is made of letters, digits, _ and -", *at)
        is_known = project.homes.keys() <= project.connections.keys()
        if is_known and environment.schema_.lower() in project.production_schemas:
            yield Mistake("production has this schema. Choose another.", *at, "schema")
        for var in environment.vars:
            yield from _unknown("var", var, project.vars, *at, "vars", var)
    if not project.environments:
        return
    taken: dict[str, str] = {}
    for name, table in project.tables.items():
        if (first := taken.setdefault(flattened(table.relation).lower(), name)) != name:
            yield Mistake(f"in an environment it would have the name of {first}.", "tables", name)
