"""Proposes checks that a table's published rows pass, for a person to review."""

import datetime as dt
from collections.abc import Iterator
from typing import Any

from etl_assets.checks.audits import moment_of
from etl_assets.checks.verdict import plain
from etl_assets.engines.catalog import StoredColumn
from etl_assets.engines.conditions import in_order
from etl_assets.engines.session import Session
from etl_assets.errors import EtlError
from etl_assets.project.model.steps import Table
from etl_assets.project.types import Name
from etl_assets.run import Run

Checks = dict[str, dict[str, Any]]

_FEW_VALUES, _ROWS_FOR_EACH, _ENOUGH_ROWS = 12, 10, 20


def suggest(run: Run, table: Table) -> Checks:
    """Propose checks that the published rows pass, less those that the table has already."""
    with run.connect(table, read_only=True) as engine:
        name, session = engine.catalog.resolve(table.relation), engine.session
        current = engine.catalog.describe_relation(name)
        if not current or not (rows := session.count(name)):
            raise EtlError(f"{table.name} has no published rows to learn from. Run it first.")
        found: Checks = {"normal": {"usual": "all"}}
        if table.write_mode.deletes or table.deletes or table.within:
            found["steady"] = {"max_shrink": "20%"}
        for column in current.loadable:
            if column.name not in (*table.keep, *table.added_columns):
                is_key = column.name in current.key
                for label, check in _of_column(run, session, name, column, rows, is_key):
                    found[f"{column.name}_{label}"] = check
    have = {(check.kind, *check.columns()[:1]) for check in table.checks.values()}
    have |= {
        (c.kind, n) for c in table.checks.values() if c.kind == "not_null" for n in c.columns()
    }
    return {
        label: check
        for label, check in found.items()
        for kind, subject in [next(iter(check.items()))]
        if label not in table.checks and not have & {(kind,), (kind, subject)}
    }


def _of_column(
    run: Run, session: Session, table: Name, column: StoredColumn, rows: int, is_key: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    name, type, quoted = column.name, column.type, session.quote(column.name)

    def ask(figure: str) -> Any:
        return session.value(f"select {figure} from {session.table(table)}")

    if not (known := session.count(table, f"{quoted} is not null")):
        return
    if known == rows and not column.required:
        yield "given", {"not_null": name}
    if not type or is_key:
        return
    if type.is_number and float(ask(f"min({in_order(session, column, quoted)})")) >= 0:
        yield "not_negative", {"range": name, "min": 0}
    if type.name in ("date", "timestamp", "timestamptz"):
        age = dt.datetime.now(dt.UTC) - moment_of(ask(f"max({quoted})"), type, run.project.zone)
        if -dt.timedelta(days=1) < age < dt.timedelta(hours=26):
            yield "fresh", {"fresh": name, "within": "2d"}
    if (type.is_text or type.is_integer) and known >= _ENOUGH_ROWS:
        distinct = ask(f"count(distinct {quoted})")
        if distinct == known:
            yield "unique", {"unique": name}
        elif type.is_text and distinct <= min(_FEW_VALUES, known / _ROWS_FOR_EACH):
            sql = f"select distinct {quoted} from {session.table(table)} where {quoted} is not null"
            yield (
                "known",
                {"allowed": name, "values": sorted(plain(v) for (v,) in session.rows(sql))},
            )
