"""How a publication is undone: by publishing what it kept, within a scope that says where."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from etl_assets.engines import Engine
from etl_assets.engines.catalog import StoredTable
from etl_assets.engines.conditions import columns_of, delete_from, digest
from etl_assets.engines.plan import PublishPlan
from etl_assets.engines.scope import OPERATION, Scope, operation
from etl_assets.engines.session import Session
from etl_assets.errors import EtlError, counted
from etl_assets.project.types import Name
from etl_assets.publish.groups import WholeGroups
from etl_assets.publish.modes.merge import KeyedRows
from etl_assets.publish.modes.period import Period
from etl_assets.publish.modes.replace import WholeTable


def describe(plan: PublishPlan) -> dict[str, Any] | None:
    """Give what a rollback needs to know, as the ledger keeps it. A whole table needs nothing."""
    if plan.request.scope.is_whole:
        return None
    described, changes = _rows_of(plan), plan.changes
    if changes.added:
        described["added"] = [column.name for column in changes.added]
    if changes.dropped or changes.retyped:
        described["loses_columns"] = True
    return described


def _rows_of(plan: PublishPlan) -> dict[str, Any]:
    request, scope = plan.request, plan.request.scope
    if isinstance(scope, Period):
        return {"period": [scope.column, scope.start.isoformat(), scope.end.isoformat()]}
    if isinstance(scope, UnkeyedRows):
        return {"columns": list(scope.columns), "near": scope.near}
    columns = list(scope.updates or plan.staged.columns)
    if scope.merge_key:
        return {"columns": columns, "key": list(scope.merge_key)}
    if isinstance(scope, WholeGroups):
        return {"columns": columns, "near": scope.within[0]}
    return {"columns": columns, "near": next(iter(request.key), request.cursor)}


def scope_of(
    engine: Engine, undo: dict[str, Any] | None, kept: Name, current: StoredTable | None
) -> Scope:
    """Ready the kept rows for publishing, under the table's lock, and give their scope."""
    if not undo:
        return WholeTable()
    if not current:
        raise EtlError.value_free("the table is gone, and only its last changes were kept.")
    if "period" in undo:
        column, *bounds = undo["period"]
        return Period(column, *map(_moment, bounds))
    columns = [name for name in undo["columns"] if name in current.columns]
    if not (key := undo.get("key")):
        scope = UnkeyedRows(columns, undo["near"] if undo["near"] in columns else None)
        scope.set_twins_aside(engine, kept, current)
        return scope
    if not engine.staging.index_key(kept, key):
        raise EtlError.value_free(
            f"several of its rows had the same {', '.join(key)}, so none can be restored."
        )
    engine.staging.analyze(kept, columns=[*key, OPERATION.name])
    return KeyedRows(key, removal="I", updates=columns)


def _moment(text: str) -> dt.date:
    return (dt.datetime if "T" in text else dt.date).fromisoformat(text)


@dataclass
class UnkeyedRows(Scope):
    """The rows that equal one which a change set inserted."""

    columns: Sequence[str] = field(default_factory=list)
    near: str | None = None
    """An indexed column, which keeps the search away from the rest of the table."""
    removal = "I"

    def _digest(self, session: Session, alias: str) -> str:
        return digest(session, columns_of(session, alias, self.columns))

    def replaced(self, session: Session, staged: Name) -> str:
        inserted = f"from {session.table(staged)} k where {operation(session, 'k')} = 'I'"
        equal = f"{self._digest(session, 't')} in (select {self._digest(session, 'k')} {inserted})"
        if not self.near:
            return equal
        near = session.quote(self.near)
        least, most = (f"(select {end}(k.{near}) {inserted})" for end in ("min", "max"))
        return f"(t.{near} between {least} and {most} or t.{near} is null) and {equal}"

    def set_twins_aside(self, engine: Engine, kept: Name, current: StoredTable) -> None:
        """Keep older rows that equal an inserted one, since a DELETE takes them all."""
        session, described = engine.session, engine.catalog.describe(kept)
        names = [
            name for name in (described.columns if described else ()) if name in current.columns
        ]
        kind, row = operation(session, "t"), self._digest(session, "t")
        session.execute(delete_from(engine.session, kept, f"{kind} = 'K'"))
        where = self.replaced(session, kept)
        inserted, found = session.count(kept, f"{kind} = 'I'"), session.count(current.name, where)
        order = ", ".join(f"{c} desc" for c in columns_of(session, "t", current.key)) or row
        numbered = (
            f"select t.*, {row} as etl_row, row_number() over (partition by {row} order by "
            f"{order}) as etl_n from {session.table(current.name)} t where {where}"
        )
        added = (
            f"select {row} as etl_row, count(*) as etl_n from {session.table(kept)} t "
            f"where {kind} = 'I' group by {row}"
        )
        found -= session.execute(
            f"insert into {session.table(kept)} ({session.quote(*names, OPERATION.name)}) "
            f"select {', '.join(columns_of(session, 'p', names))}, 'K' from ({numbered}) p "
            f"join ({added}) a on a.etl_row = p.etl_row where p.etl_n > a.etl_n"
        ).count
        if found < inserted:
            raise EtlError.value_free(
                f"{counted(inserted - found, 'row')} of its last publication can no longer be "
                "found as published, so that cannot be undone exactly."
            )
