"""Stops a step that reads a table without waiting for it, where its SQL does not show the read.

That happens behind a view, a function or a trigger of the database, through a second connection to
the same database, and in Python.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from etl_assets.engines import Engine, connect
from etl_assets.engines.session import Session
from etl_assets.errors import EtlError
from etl_assets.project.model.checks import FunctionCheck, Procedure, is_query
from etl_assets.project.model.steps import Step, Table
from etl_assets.project.model.tasks import Task
from etl_assets.project.order.binds import texts_of
from etl_assets.project.order.dependencies import Relation
from etl_assets.project.order.plan import Plan
from etl_assets.project.types import Name
from etl_assets.stopping import Stop

_PART = r"""(?:\w+|"[^"]+"|`[^`]+`|\[[^\]]+\])"""
_NAME = rf"(?:only\s+)?(?:({_PART})\.)?({_PART})"
_READ = re.compile(rf"\b(?:from|join|using)[\s(]+{_NAME}", re.IGNORECASE)
_FROM_LIST = re.compile(
    r"\bfrom\b.*?(?=\b(?:where|group|order|select|into|loop)\b|;|$)", re.IGNORECASE | re.DOTALL
)
_WRITE = re.compile(
    rf"\b(?:into|update|delete\s+from|truncate(?:\s+table)?)\s+{_NAME}", re.IGNORECASE
)
_CALL = re.compile(rf"({_PART})\s*\(|\b(?:exec|call)\s+(?:{_PART}\.)?({_PART})", re.IGNORECASE)
_DYNAMIC = re.compile(r"\b(execute|sp_executesql)\b|\bexec\s*[(@]|\A\s*\Z", re.IGNORECASE)
"""A body that builds SQL as it runs, or that our user may not see."""
_TAKING_SQL = {"crosstab", "connectby", "dblink", "query_to_xml", "table_to_xml", "ts_stat"}

_triggers_in: dict[str, tuple[str, Sequence[Any]]] = {}
"""By connection, the last run that has asked for its triggers, and the answer."""


def require_awaited(plan: Plan, step: Step, stop: Stop, run_id: str) -> set[Relation]:
    """Stop if a view or a function hides a table from the step. `plan` is the whole project's.

    It connects only if the step reads something that is not the project's, or calls a function.
    Returns the hidden tables that a table's rows come from.
    """
    found = set()
    for connection in connections_to_ask(plan, step):
        with connect(plan.project, connection, stop, read_only=True, run_id=run_id) as engine:
            _raise_any((hidden := HiddenReads(plan, engine)).problems(step))
            found |= hidden.behind_source(step) if isinstance(step, Table) else set()
    return found


def require_triggers_awaited(plan: Plan, step: Step, engine: Engine) -> None:
    """Stop if a trigger on what the step writes reads a table that the step does not wait for."""
    if plan.order[1:]:
        _raise_any(HiddenReads(plan, engine).trigger_problems(step))


def require_stated(plan: Plan, step: Step, engine: Engine, name: Name) -> set[Relation]:
    """Stop if the step's Python reads this table or view without waiting for what writes it.

    Returns what it reads by that, unless the project states it.
    """
    read = plan.dependencies.object(engine.session.settings.name, name)
    access = plan.dependencies[step.name]
    if read in access.reads | access.ignores:
        return set()
    _raise_any((hidden := HiddenReads(plan, engine)).problems_in_python(step, read))
    return hidden.behind(read)


def _raise_any(problems: Iterable[str]) -> None:
    if found := list(problems):
        raise EtlError.value_free("\n".join(found))


def connections_to_ask(plan: Plan, step: Step) -> list[str]:
    """List the connections in which a view or a function may hide something from the step."""
    reads = _foreign_reads(plan, step)
    found = {each.connection for read in reads for each in (read, *plan.dependencies.aliases(read))}
    found |= plan.dependencies[step.name].calls_in
    return sorted(found & plan.written_connections)


def _foreign_reads(plan: Plan, step: Step) -> list[Relation]:
    """List what may be a view that is not the project's, among the step's reads."""
    access = plan.dependencies[step.name]
    reads = (access.reads | access.check_reads) - access.ignores
    return sorted(read for read in reads if read not in plan.dependencies.tables)


class HiddenReads:
    """What the views, functions and triggers of one connection read."""

    def __init__(self, plan: Plan, engine: Engine) -> None:
        self._plan, self._engine = plan, engine
        self._connection = engine.session.settings.name
        self._taking_sql = _TAKING_SQL.union(engine.session.dialect.functions_taking_sql)

    def problems(self, step: Step) -> Iterator[str]:
        """Yield a sentence for each table that the step may read before it is loaded."""
        for read in _foreign_reads(self._plan, step):
            if read.connection == self._connection and read in self._views:
                yield from self._behind_view(step, read)
            for table in self._fillers.get(read, ()):
                yield from self._problem(step, table, f"reads {read.name}, which changes with")
            for alias in self._plan.dependencies.aliases(read):
                if alias.connection != self._connection:
                    continue
                if alias in self._views and alias not in self._plan.dependencies.tables:
                    yield from self._behind_view(step, alias)
                else:
                    yield from self._problem(step, alias, f"reads, through {read.connection},")
        access = self._plan.dependencies[step.name]
        if self._connection not in access.calls_in:
            return
        called = self._called_by(step)
        for routine in sorted(called & self._routines.keys()):
            how = f"calls {routine}(), which"
            yield from self._behind_text(step, f"{routine}()", how, "reads")
            if isinstance(step, Task):
                yield from self._hidden_writes(step, routine)
        for routine in sorted(called & self._taking_sql):
            yield from self._unseen(step, f"calls {routine}(), which")
        if isinstance(step, Table) and access.doubts:
            for query in (query for check in step.checks.values() for query in check.queries()):
                text = self._plan.project.sql_text(query)
                yield from self._behind_text(step, text, "has a check that", "reads")

    def behind_source(self, table: Table) -> set[Relation]:
        """Collect the tables that a source reads through this connection, without naming them."""
        plan, access = self._plan, self._plan.dependencies[table.name]
        reads = access.reads.intersection(_foreign_reads(plan, table))
        found = {each for read in reads for each in self.behind(read)}
        if self._connection in access.calls_in:
            called = self._called_by(table.model_copy(update={"checks": {}}))
            for routine in called & self._routines.keys():
                found.update(self._behind(self._routines[routine], set()))
        return found

    def behind(self, read: Relation) -> set[Relation]:
        """Collect what is read along with a table or view: by other names, views and triggers."""
        found = {read, *self._plan.dependencies.aliases(read)}
        for each in () if read in self._plan.dependencies.tables else list(found):
            found.update(self._fillers.get(each, ()))
            if definition := self._views.get(each):
                found.update(self._behind(definition, set()))
        return found

    def trigger_problems(self, step: Step) -> Iterator[str]:
        if self._plan.project.environment:  # Its tables have none.
            return
        for table in sorted(self._plan.dependencies[step.name].writes & self._triggers.keys()):
            for read in self._behind(self._triggers[table], set()):
                yield from self._problem(step, read, f"writes {table.name}, whose trigger reads")

    def problems_in_python(self, step: Step, read: Relation) -> Iterator[str]:
        if self._plan.writers(read):
            if not self._is_awaited(step, read):
                yield self._advice(step, read, "reads")
        elif read in self._views:
            yield from self._behind_view(step, read)

    def _hidden_writes(self, task: Task, routine: str) -> Iterator[str]:
        """Yield a sentence for each table that the routine writes, and whose reader cannot know."""
        plan, own = self._plan, self._plan.dependencies[task.name]
        written = self._written_by(self._routines[routine])
        for table in sorted(written - own.writes - own.ignores):
            for name in plan.order:
                access = plan.dependencies[name]
                is_reader = table in (access.reads | access.check_reads) - access.ignores
                if is_reader and not self._are_ordered(name, task.name):
                    spelled = self._spelled(task, table)
                    yield (
                        f"{task.name} calls {routine}(), which writes the table {spelled}, so "
                        f"{name} does not wait for it. Add {spelled} to its `writes`."
                    )
                    break

    def _are_ordered(self, one: str, other: str) -> bool:
        plan = self._plan
        return other in plan.reach([one], plan.waits) or one in plan.reach([other], plan.waits)

    def _behind_view(self, step: Step, view: Relation) -> Iterator[str]:
        name = Name(view.schema or None, view.name)
        if definition := self._views[view]:
            yield from self._behind_text(step, definition, f"reads the view {name}, which", "hides")
        elif "reads" not in step.model_fields_set and not self._plan.writers(view):
            yield (
                f"{step.name} reads the view {name}, whose definition our user may not see. "
                "List the project's tables behind it under `reads`, even as []."
            )

    def _behind_text(self, step: Step, text: str, how: str, verb: str) -> Iterator[str]:
        seen: set[Relation | str] = set()
        for table in self._behind(text, seen):
            yield from self._problem(step, table, f"{how} {verb}")
        bodies = [self._routines[each] for each in seen if isinstance(each, str)]
        views = [self._views.get(each, "") for each in seen if isinstance(each, Relation)]
        called = called_in("\n".join([text, *bodies, *views]))
        if any(map(_DYNAMIC.search, bodies)) or called & self._taking_sql:
            yield from self._unseen(step, how)

    def _unseen(self, step: Step, how: str) -> Iterator[str]:
        """Ask for `reads`, if there is any table that the step might read too early."""
        if step.model_fields_set & {"reads", "writes"}:
            return
        plan = self._plan
        later = set(plan.order) - plan.reach([step.name], plan.waits)
        written = (table for name in later for table in plan.dependencies[name].writes)
        if any(table.connection == self._connection for table in written):
            yield (
                f"{step.name} {how} runs SQL that cannot be seen beforehand. "
                "List the project's tables behind it under `reads`, even as []."
            )

    def _problem(self, step: Step, table: Relation, how: str) -> Iterator[str]:
        access, own = self._plan.dependencies[step.name], self._plan.dependencies.tables.get(table)
        if table in access.ignores | access.writes:
            return
        why = None
        if own and own.name in self._plan.project.partners(step.name):
            why = "which is published together with it, and would get its old rows"
        elif own and self._engine.catalog.built_here(own.relation):
            why = "and would get production's rows instead of this environment's"
        if why:
            yield (
                f"{step.name} {how} the table {self._spelled(step, table)}, {why}. "
                "Name the table in its SQL, or add it to `ignore`."
            )
        elif not self._is_awaited(step, table):
            yield self._advice(step, table, how)

    def _is_awaited(self, step: Step, table: Relation) -> bool:
        plan, access = self._plan, self._plan.dependencies[step.name]
        if table in access.reads | access.check_reads | access.writes:
            return True
        # A partner's load comes first only where the step itself waits for it.
        partners = set(plan.project.partners(step.name))
        awaited = (plan.reach([step.name], plan.waits) - partners) | plan.ancestors(step.name)
        writers = plan.writers(table)
        return not writers or not awaited.isdisjoint(writers)

    def _advice(self, step: Step, table: Relation, how: str) -> str:
        name = self._spelled(step, table)
        return (
            f"{step.name} {how} the table {name}, and does not wait for it. "
            f"Add {name} to its `reads`, or to `ignore`."
        )

    def _spelled(self, step: Step, table: Relation) -> str:
        is_at_home = self._plan.project.connection_of(step) == self._connection
        return str(Name(table.schema or None, table.name) if is_at_home else table)

    def _behind(self, definition: str, seen: set[Relation | str]) -> list[Relation]:
        """List the tables that steps write, and that a definition reads however indirectly."""
        pending = [definition]
        while pending:
            text = pending.pop()
            for read in self._read_by(text) - seen:
                seen.add(read)
                seen.update(self._fillers.get(read, ()))
                pending.append(self._views.get(read, ""))
            for routine in (called_in(text) - seen) & self._routines.keys():
                seen.add(routine)
                pending.append(self._routines[routine])
        tables = (each for each in seen if isinstance(each, Relation))
        return sorted(
            table
            for table in tables
            if table in self._plan.dependencies.tables
            or (self._plan.writers(table) and table not in self._views)
        )

    def _written_by(self, body: str) -> set[Relation]:
        """Collect what a body writes, also by the routines and triggers that it sets off."""
        pending, written, called = [body], set[Relation](), set[str]()
        while pending:
            text = pending.pop()
            tables = set(map(self._relation, _names(_WRITE, text))) - written
            routines = (called_in(text) - called) & self._routines.keys()
            pending += [self._triggers.get(table, "") for table in tables]
            pending += [self._routines[routine] for routine in routines]
            written, called = written | tables, called | routines
        return written

    def _read_by(self, text: str) -> set[Relation]:
        """Parse a definition. Of one that is not plain SQL, take what follows FROM and JOIN."""
        from etl_assets.project.sql.lineage import trace  # sqlglot is slow to import

        session = self._engine.session
        lineage = trace(text, session.dialect, session.settings.database)
        names = set(lineage.reads)
        if lineage.hidden or not is_query(text):
            names |= _names(_READ, _FROM_LIST.sub(lambda m: m[0].replace(",", " join "), text))
        return set(map(self._relation, names))

    def _called_by(self, step: Step) -> set[str]:
        called = called_in("\n".join(texts_of(self._plan.project, step)))
        if isinstance(step, Table):
            for check in step.checks.values():
                if isinstance(check, FunctionCheck | Procedure):
                    called.add(getattr(check, check.kind).rpartition(".")[2].lower())
        return called

    def _relation(self, name: Name) -> Relation:
        if (name.schema or "").lower() == (self._engine.session.default_schema or "").lower():
            name = Name(None, name.table)
        return self._plan.dependencies.object(self._connection, name)

    @cached_property
    def _views(self) -> dict[Relation, str]:
        definitions = self._engine.catalog.view_definitions()
        return {self._relation(name): sql or "" for name, sql in definitions.items()}

    @cached_property
    def _triggers(self) -> dict[Relation, str]:
        """What writing to each table sets off. The database is asked once in a run."""
        session, found = self._engine.session, dict[Relation, str]()
        run, rows = _triggers_in.get(self._connection, ("", ()))
        if not run or run != session.settings.run_id:
            rows = session.rows(sql) if (sql := session.dialect.sql.triggers) else ()
            _triggers_in[self._connection] = session.settings.run_id, rows
        for schema, name, body in rows:
            table = self._relation(Name(schema, name))
            found[table] = f"{found.get(table, '')}\n{body or ''};"
        return found

    @cached_property
    def _fillers(self) -> dict[Relation, list[Relation]]:
        """For each table that triggers write, the steps' tables that set those off."""
        found: dict[Relation, list[Relation]] = {}
        for table in filter(self._plan.writers, sorted(self._triggers)):
            for written in self._written_by(self._triggers[table]) - {table}:
                found.setdefault(written, []).append(table)
        return found

    @cached_property
    def _routines(self) -> dict[str, str]:
        return routines_of(self._engine.session)


def routines_of(session: Session) -> dict[str, str]:
    """Read the body of each function and procedure, by its name in lower case."""
    found: dict[str, str] = {}
    if sql := session.dialect.sql.routines:
        for name, body in session.rows(sql):
            found[name.lower()] = f"{found.get(name.lower(), '')}\n{body or ''}"
    return found


def _names(pattern: re.Pattern[str], text: str) -> set[Name]:
    return {Name(_bare(schema) or None, _bare(name)) for schema, name in pattern.findall(text)}


def called_in(text: str) -> set[str]:
    return {_bare("".join(names)).lower() for names in _CALL.findall(text)}


def _bare(part: str) -> str:
    return part.strip('"`[]')
