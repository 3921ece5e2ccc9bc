"""A load's outcome: the rows that it writes and deletes, where those are not the staged rows."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from etl_assets.engines import Engine
from etl_assets.engines.conditions import by_value, differ, digest, in_order
from etl_assets.engines.plan import PublishPlan
from etl_assets.engines.scope import OPERATION, Scope
from etl_assets.engines.session import Session
from etl_assets.errors import DatabaseError, EtlError
from etl_assets.project.types import Name
from etl_assets.publish.mode_context import ModeContext


class Derived(Scope):
    """The scope of a mode that works out its `source` from the staged and the published rows."""

    basis: ModeContext

    @abstractmethod
    def derive(self, outcome: "Outcome") -> None:
        """Fill the outcome. It is made anew if another publication comes before the swap."""


def derive(engine: Engine, scope: Derived, plan: PublishPlan) -> None:
    """Make and fill a load's outcome. For a new table that is the table, ready to be renamed."""
    outcome, staging = Outcome(engine, plan, scope.basis), engine.staging
    if plan.current:
        deletes = scope.basis.table.deletes
        when = (deletes.when or "").lower() if deletes else ""
        tested = [name for name in plan.staged.columns if _is_word_of(name.lower(), when)]
        compared = [*plan.request.key, *scope.basis.table.within, *tested]
        staging.collate_like(plan.staged.name, plan.current.name, compared)
        staging.analyze(plan.staged.name, columns=outcome.key or None)
    outcome.create(scope.basis.outcome, with_operation=bool(plan.current))
    scope.derive(outcome)
    if outcome.has_scratch:
        staging.drop(scope.basis.scratch)
    if plan.request.key:
        staging.index_key(scope.basis.outcome, plan.request.key)
    if plan.current:
        staging.collate_like(scope.basis.outcome, plan.current.name, plan.request.key)
        staging.analyze(scope.basis.outcome, columns=[*plan.request.key, OPERATION.name])


def _is_word_of(word: str, text: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))


@dataclass
class Outcome:
    """Writes the SQL that fills it. Staged rows are called s, and published ones t.

    Its columns have the types that the table will have, so values from both sides fit.
    """

    engine: Engine
    plan: PublishPlan
    basis: ModeContext
    has_scratch: bool = False

    def __post_init__(self) -> None:
        plan, session = self.plan, self.engine.session
        self.session, self.key = session, self.basis.table.key
        self.columns = plan.staged.columns | {c.name: c for c in plan.changes.converted}
        self.before = plan.current.columns if plan.current else {}
        self.staged, self.target = map(session.table, (plan.staged.name, plan.request.target))
        matched = [*plan.request.key, *self.basis.table.within]
        if plan.current and (new := [name for name in matched if name not in self.before]):
            raise EtlError.value_free(
                f"the table has no column {new[0]}, by which {self.basis.table.mode} matches "
                "rows. Add and fill it, or load a table of another name."
            )

    def create(self, name: Name, *, with_operation: bool = True) -> None:
        engine, columns = self.engine, list(self.columns.values())
        if with_operation:
            columns = [*map(engine.catalog.nullable, columns), OPERATION]
        engine.staging.drop(name)
        self.session.ensure_schema(name.schema)
        with self.session.transaction():
            engine.staging.create(name, columns)

    def open_scratch(self) -> Name:
        """Create a second such table, in which values of both sides are stored alike."""
        scratch, self.has_scratch = self.basis.scratch, True
        self.create(scratch)
        if self.plan.current:
            self.engine.staging.collate_like(scratch, self.plan.current.name, self.key)
        return scratch

    def loaded(self, name: str, alias: str = "s") -> str:
        value, column = f"{alias}.{self.session.quote(name)}", self.columns[name]
        is_converted = column.native != self.plan.staged.columns[name].native
        return self.engine.publisher.converted(value, column) if is_converted else value

    def stored(self, name: str, alias: str = "t") -> str:
        value, column = f"{alias}.{self.session.quote(name)}", self.columns[name]
        is_retyped = column.native != self.before.get(name, column).native
        return self.engine.publisher.converted(value, column) if is_retyped else value

    @property
    def loaded_row(self) -> dict[str, str]:
        return {name: self.loaded(name) for name in self.columns}

    @property
    def stored_row(self) -> dict[str, str]:
        """Give the published row's values, without the columns that the table is yet to get."""
        return {name: self.stored(name) for name in self.columns if name in self.before}

    def match(self, alias: str = "t", staged: str = "s") -> str:
        return " and ".join(f"{self.stored(k, alias)} = {self.loaded(k, staged)}" for k in self.key)

    def differs(self, names: Iterable[str]) -> str:
        """Write that the staged row may differ from the published one in these columns."""
        names = [name for name in names if name not in (*self.key, *self.plan.request.stamps)]
        if any(name not in self.before for name in names):
            return "1 = 1"
        pairs = ((self.columns[name], self.stored(name), self.loaded(name)) for name in names)
        return differ(self.session, pairs)

    def digest(self, alias: str, names: Iterable[str]) -> str:
        """Write one value that is equal for rows whose values are equal in these columns."""
        session = self.session
        values = [by_value(session, self.columns[n], f"{alias}.{session.quote(n)}") for n in names]
        return digest(session, values)

    def ordered(self, name: str, value: str) -> str:
        return in_order(self.session, self.columns[name], value)

    def split(self) -> tuple[str, str | None]:
        """Give the staged rows that are to be written, and those that `deletes.when` flags."""
        deletes = self.basis.table.deletes
        if not (deletes and deletes.when):
            return self.staged, None
        flagged = flagged_rows(self.session, self.staged, deletes.when, 1)
        try:
            self.session.execute(f"select count(*) from {flagged} s where 1 = 0")
        except DatabaseError as error:
            if error.transient:
                raise
            raise EtlError(f"its `deletes: when` is not a condition on its rows: {error}") from None
        return flagged_rows(self.session, self.staged, deletes.when, 0), flagged

    def add(
        self,
        values: Mapping[str, str],
        source: str,
        operation: str = "W",
        into: Name | None = None,
        **binds: Any,
    ) -> None:
        """Insert these values of each row of `source`, which is all that follows FROM."""
        if into or self.plan.current:
            values = {**values, OPERATION.name: f"'{operation}'"}
        session = self.session
        session.execute(
            f"insert into {session.table(into or self.basis.outcome)} ({session.quote(*values)}) "
            f"select {', '.join(values.values())} from {source}",
            binds,
        )

    def bound(self, name: str, column: str) -> str:
        """Write a bind as a value of this column."""
        return self.engine.publisher.converted(f":{name}", self.columns[column])

    def only(self, row: Mapping[str, str], names: Sequence[str]) -> dict[str, str]:
        return {name: row[name] for name in names}


def flagged_rows(session: Session, table: str, condition: str, flag: int) -> str:
    """Give SQL for the rows that meet a user's condition (1) or not (0). It needs an alias."""
    meets = f"case when (\n{condition}\n) then 1 else 0 end = {flag}"
    return f"({session.embedded_sql(f'select * from {table} f where {meets}')})"
