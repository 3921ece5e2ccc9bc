"""What publishing a load would do to the table's rows. The database works it out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from etl_assets.checks.verdict import plain
from etl_assets.engines import Engine
from etl_assets.engines.catalog import StoredTable
from etl_assets.engines.changes import Changes
from etl_assets.engines.conditions import by_value, differ, digest
from etl_assets.engines.plan import PublishPlan, PublishRequest

SAMPLE_ROWS = 5
Row = dict[str, Any]


@dataclass
class Diff:
    """How staged rows differ. `removed`, `changed` and `unchanged` add up to the published ones."""

    added: int = 0
    removed: int = 0
    changed: int = 0
    unchanged: int = 0
    columns: dict[str, int] = field(default_factory=dict)
    """The number of changed rows, for each column that changes."""
    samples: dict[str, list[Row]] = field(default_factory=dict)
    """A few rows `added` and `removed`, and for those `changed` their `key`, `old` and `new`."""
    schema: list[str] = field(default_factory=list)
    """The columns that come, go or change their type. Those that stay are compared."""
    load: int | None = None

    def __str__(self) -> str:
        kinds = ("added", "removed", "changed", "unchanged")
        return ", ".join(f"{getattr(self, kind):,} {kind}" for kind in kinds)


def diff(
    engine: Engine, plan: PublishPlan, *, only: Sequence[str] = (), sampled: bool = True
) -> Diff:
    """Compare staged rows with published ones. `only` names the columns whose change counts."""
    sides = _Sides(engine, plan, only)
    found = Diff(added=sides.count(sides.new))
    if current := plan.current:
        found.schema = [f"{column.name} would be added" for column in plan.changes.added]
        losses = plan.changes.losses(current)
        for column in () if engine.capabilities.enforces_types else plan.changes.retyped:
            if column.type and column.type == current.columns[column.name].type:
                del losses[column.name]  # It is only stored otherwise, as a long decimal is.
        found.schema += losses.values()
        if sides.key:
            sides.count_by_key(found)
        else:
            sides.count_as_multisets(found)
    if sampled:
        for kind in ("added", "removed", "changed"):
            found.samples[kind] = sides.sample(kind) if getattr(found, kind) else []
    return found


def plan_between(request: PublishRequest, new: StoredTable, old: StoredTable | None) -> PublishPlan:
    """Plan, only for `diff`, that one whole table takes the place of another."""
    before = old.columns if old else {}
    changes = Changes(
        added=[column for column in new.loadable if column.name not in before],
        dropped=[c for c in before.values() if c.name not in (*new.columns, *request.keep)],
        retyped=[c for c in new.loadable if before.get(c.name, c).native != c.native],
    )
    return PublishPlan(request, new, old, changes, [])


class _Sides:
    """The arriving rows, called s, and the published ones that they replace, called t."""

    def __init__(self, engine: Engine, plan: PublishPlan, only: Sequence[str]) -> None:
        self.engine, self.session, self.plan = engine, engine.session, plan
        request, session = plan.request, engine.session
        self.scope, before = request.scope, plan.current.columns if plan.current else {}
        self.new = f"{self.scope.arriving(session, request.staged)} s"
        self.target = f"{session.table(request.target)} t"
        self.replaced = self.scope.replaced(session, request.staged)
        common = [name for name in plan.staged.columns if name in before]
        key = self.scope.merge_key or request.key or plan.changes.key or request.compared_by
        self.key = list(key) if set(key) <= set(common) else []
        ignored = {*self.key, *request.stamps} - {*only}
        self.compared = [n for n in common if n in (only or common) and n not in ignored]
        self.pairs = {name: self._pair(name) for name in common}
        if self.key:
            engine.staging.collate_like(request.staged, request.target, self.key)
        self.match = " and ".join(f"{self.pairs[n][1]} = {self.pairs[n][2]}" for n in self.key)
        if not self.scope.merge_key:
            self.match += f" and {self.replaced}"

    def _pair(self, name: str) -> Any:
        """Give a column, with its old and its new value in forms that can be compared."""
        plan, column = self.plan, self.plan.staged.columns[name]
        old, new = (f"{alias}.{self.session.quote(name)}" for alias in "ts")
        if theirs := next((c for c in plan.changes.converted if c.name == name), None):
            return theirs, old, self.engine.publisher.converted(new, theirs)
        if column in plan.changes.retyped and name not in plan.widened:
            spell = self.session.dialect.sql.digest_part.format
            return type(column)(name, "", None), spell(value=old), spell(value=new)
        if column in plan.changes.retyped:
            old = self.engine.publisher.converted(old, column)
        return column, old, new

    def _differs(self, names: Sequence[str]) -> str:
        return differ(self.session, (self.pairs[name] for name in names))

    def _numbers(self, sql: str) -> list[int]:
        return [int(n or 0) for n in self.session.execute(sql, self.scope.binds).rows[0]]

    def count(self, source: str) -> int:
        return self._numbers(f"select count(*) from {source}")[0]

    def _published(self) -> tuple[int, int]:
        """Count the rows that the load stands for, and those of them that give way."""
        replaced = self.count(f"{self.target} where {self.replaced}")
        return (replaced if self.scope.keeps_copy else self.count(self.target)), replaced

    def count_by_key(self, found: Diff) -> None:
        published, replaced = self._published()
        # Equal rows are the most, and only the others are looked at column by column.
        old = f"t.{self.session.quote(self.key[0])}"
        counts = ["count(*)", f"count({old})"] + [
            f"sum(case when {old} is not null and {self._differs([name])} then 1 else 0 end)"
            for name in self.compared
        ]
        unequal, found.changed, *each = self._numbers(
            f"select {', '.join(counts)} from {self.new} left join {self.target} on {self.match} "
            f"where {old} is null or {self._differs(self.compared)}"
        )
        matched = found.added - (unequal - found.changed)
        found.added, found.removed = found.added - matched, replaced - matched
        found.unchanged = published - found.changed - found.removed
        ranked = sorted(zip(self.compared, each, strict=True), key=lambda pair: -pair[1])
        found.columns = {name: count for name, count in ranked if count}

    def _both(self) -> tuple[str, str]:
        """Give SQL for both sides' rows, called u, weighing 1 (new) or -1, and their digest."""
        old, new = (
            "".join(f"{self.pairs[n][side]} as c{i}, " for i, n in enumerate(self.compared))
            for side in (1, 2)
        )
        rows = (
            f"(select {new}1 as weight from {self.new} union all "
            f"select {old}-1 from {self.target} where {self.replaced}) u"
        )
        columns = (self.pairs[name][0] for name in self.compared)
        values = [by_value(self.session, c, f"u.c{i}") for i, c in enumerate(columns)]
        return rows, digest(self.session, values)

    def count_as_multisets(self, found: Diff) -> None:
        rows, row = self._both()
        found.added, found.removed = self._numbers(
            "select sum(case when n > 0 then n end), sum(case when n < 0 then -n end) from "
            f"(select sum(weight) as n from (select {row} as d, weight from {rows}) v group by d) g"
        )
        found.unchanged = self._published()[0] - found.removed

    def sample(self, kind: str) -> list[Row]:
        names, quote = list(self.plan.staged.columns), self.session.quote
        if not self.plan.current:
            return self._rows(names, f"select {quote(*names)} from {self.new}")
        if not self.key:
            rows, row = self._both()
            values = ", ".join(f"c{i}" for i in range(len(self.compared))) or "n"
            return self._rows(
                self.compared,
                f"select {values} from (select u.*, sum(weight) over (partition by {row}) as n, "
                f"row_number() over (partition by {row} order by weight) as place from {rows}) w "
                f"where place = 1 and n {'>' if kind == 'added' else '<'} 0",
            )
        if kind == "added":
            absent = f"not exists (select 1 from {self.target} where {self.match})"
            return self._rows(names, f"select {quote(*names)} from {self.new} where {absent}")
        if kind == "removed":
            names = [column.name for column in self.plan.current.loadable]
            absent = f"{self.replaced} and not exists (select 1 from {self.new} where {self.match})"
            return self._rows(names, f"select {quote(*names)} from {self.target} where {absent}")
        return self._changed()

    def _changed(self) -> list[Row]:
        quote = self.session.quote
        values = {("key", name): f"t.{quote(name)}" for name in self.key}
        for name in self.compared:
            values["differs", name] = f"case when {self._differs([name])} then 1 else 0 end"
            values |= {("old", name): f"t.{quote(name)}", ("new", name): f"s.{quote(name)}"}
        listed = ", ".join(f"{value} as c{i}" for i, value in enumerate(values.values()))
        joined = f"{self.new} join {self.target} on {self.match}"
        rows = self._rows(
            list(values), f"select {listed} from {joined} where {self._differs(self.compared)}"
        )
        return [
            {"key": {name: row["key", name] for name in self.key}}
            | {
                side: {name: row[side, name] for name in self.compared if row["differs", name]}
                for side in ("old", "new")
            }
            for row in rows
        ]

    def _rows(self, names: Sequence[Any], sql: str) -> list[dict[Any, Any]]:
        with self.session.cursor(sql, self.scope.binds) as result:
            rows = result.fetchmany(SAMPLE_ROWS)
        return [dict(zip(names, map(plain, row), strict=False)) for row in rows]
