"""What a user's SQL reads in place of a published table: staged rows, or an environment's."""

import re
from dataclasses import dataclass, field
from typing import Any

from etl_assets.engines import Engine
from etl_assets.engines.catalog import name_to_read
from etl_assets.engines.scope import Scope
from etl_assets.project.types import Name


@dataclass(frozen=True)
class Partners:
    """The staged tables that stand in for published ones."""

    staged: dict[Name, tuple[Name, Scope]] = field(default_factory=dict)
    """Each target's staging table, and which of its published rows that replaces."""
    emptied: Name | None = None
    """A table that is being built from nothing, and so reads as empty."""

    @property
    def binds(self) -> dict[str, Any]:
        """The binds that the SQL from `relation` and `redirect` needs."""
        return {
            f"p{number}_{name}": value
            for number, (_, scope) in enumerate(self.staged.values())
            for name, value in scope.binds.items()
        }

    def relation(self, engine: Engine, target: Name) -> str:
        """Write SQL for a table as it would be published. It needs an alias."""
        return self._as_published(engine, target) or engine.session.table(
            name_to_read(engine.catalog, target)
        )

    def staging_of(self, engine: Engine, name: Name) -> Name | None:
        found = self.staged.get(engine.catalog.resolve(name))
        return found and found[0]

    def redirect(self, engine: Engine, sql: str) -> str:
        """Rewrite a user's SQL to read each of these tables as it would be published."""
        session, words = engine.session, set(re.findall(r"\w+", sql.lower()))
        names = [*self.staged, *map(Name.parse, session.settings.tables)]
        names += [self.emptied] if self.emptied else []
        names += [Name(None, "main")] if session.settings.environment else []
        if not any(words.issuperset(re.findall(r"\w+", name.table.lower())) for name in names):
            return sql
        from etl_assets.project.sql.lineage import redirect  # sqlglot is slow to import

        return redirect(
            sql,
            session.dialect,
            lambda name: self._as_published(engine, name) or _built(engine, name),
            session.settings.database,
        )

    def _as_published(self, engine: Engine, name: Name) -> str | None:
        if not (self.staged or self.emptied):
            return None
        session, name = engine.session, engine.catalog.resolve(name)
        if self.emptied and str(self.emptied).lower() == str(name).lower():
            return f"(select * from {session.table(self.emptied)} e where 1 = 0)"
        for number, (target, (staging, scope)) in enumerate(self.staged.items()):
            if str(target).lower() != str(name).lower():
                continue
            current = None if scope.is_whole else engine.catalog.describe(target)
            arriving = scope.arriving(session, staging)
            if not current or not (staged := engine.catalog.describe(staging)):
                return arriving
            kept = (session.quote(c) if c in current.columns else "null" for c in staged.columns)
            stays = scope.staying(session, staging).replace(":etl_", f":p{number}_etl_")
            return (
                f"(select {session.quote(*staged.columns)} from {arriving} s union all "
                f"select {', '.join(kept)} from {session.table(target)} t where {stays})"
            )
        return None


def _built(engine: Engine, name: Name) -> str | None:
    """Name an environment's table. On SQLite, `main` is its file and not production's."""
    session = engine.session
    if session.settings.environment and name.schema and not session.dialect.has_schemas:
        return session.table(name_to_read(engine.catalog, name))
    return session.table(found) if (found := engine.catalog.built_here(name)) else None
