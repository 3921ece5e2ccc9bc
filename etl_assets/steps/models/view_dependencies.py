"""Finds the project's tables that a step reads through views, and so does not wait for."""

from collections.abc import Callable, Iterator
from functools import cache

from etl_assets.engines import Engine, connect
from etl_assets.errors import EtlError, ignoring
from etl_assets.project.dependencies import Dependencies, Relation
from etl_assets.project.model import ProjectSpec
from etl_assets.project.plan import Plan
from etl_assets.project.steps import Step
from etl_assets.project.types import Name
from etl_assets.run import Run


def view_warnings(run: Run, step: Step, whole: Plan | None = None) -> list[str]:
    """It connects only if the step reads something that is not a table of the project.

    A database that cannot be asked gives no warning: the step itself will say what is wrong.
    """
    whole = whole or Plan(run.project)
    warnings: list[str] = []
    for connection in foreign_reads(whole.dependencies, run.project, step):
        with (
            ignoring(EtlError, during="looking behind views"),
            connect(run.project, connection, run.stop, read_only=True, run_id=run.id) as engine,
        ):
            warnings += Views(whole, engine).warnings(step)
    return warnings


def foreign_reads(
    dependencies: Dependencies, project: ProjectSpec, step: Step
) -> dict[str, list[Relation]]:
    """What may be a view among the step's reads, for each connection that we load tables into."""
    access = dependencies[step.name]
    reads = (access.reads | access.check_reads) - access.ignores
    found: dict[str, list[Relation]] = {}
    for read in sorted(reads):
        if read.connection in project.homes and read not in dependencies.tables:
            found.setdefault(read.connection, []).append(read)
    return found


class Views:
    """The views of one connection."""

    def __init__(self, plan: Plan, engine: Engine) -> None:
        self._plan, self._engine, project = plan, engine, plan.project
        self._project, self._dependencies = project, plan.dependencies
        self._connection = engine.session.settings.name
        self._definitions = {
            self._key(n): sql for n, sql in engine.catalog.view_definitions().items()
        }
        self._tables = {
            self._key(Name.parse(name)): name
            for name, table in project.tables.items()
            if project.connection_of(table) == self._connection
        }
        self._reads_of: Callable[[str], list[str]] = cache(self._trace)

    def warnings(self, step: Step) -> Iterator[str]:
        access = self._dependencies[step.name]
        stated = access.reads | access.check_reads | access.ignores | access.writes
        waited = {*step.after, *self._plan.reach([step.name], self._plan.waits)}
        for read in foreign_reads(self._dependencies, self._project, step).get(
            self._connection, ()
        ):
            view = Name(read.schema or None, read.name)
            for table in self._tables_behind(self._key(view)):
                hidden = self._dependencies.object(self._connection, Name.parse(table))
                if hidden not in stated and table not in waited:
                    at_home = self._project.connection_of(step) == self._connection
                    yield (
                        f"{step.name} reads the view {view}, which hides the table {table}, so "
                        f"it does not wait for it. Add {table if at_home else hidden} to its "
                        "`reads`, or to `ignore`."
                    )

    def _key(self, name: Name) -> str:
        return str(self._engine.catalog.qualified(name)).lower()

    def _trace(self, view: str) -> list[str]:
        from etl_assets.project.lineage import trace  # sqlglot is slow to import

        reads = trace(self._definitions[view], self._engine.session.dialect).reads
        return [self._key(name) for name in reads]

    def _tables_behind(self, view: str) -> list[str]:
        seen, pending = set(), [view]
        while pending:
            if (name := pending.pop()) not in seen:
                seen.add(name)
                pending += self._reads_of(name) if name in self._definitions else ()
        return sorted(self._tables[name] for name in seen - {view} if name in self._tables)
