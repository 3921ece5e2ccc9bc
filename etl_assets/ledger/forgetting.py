"""Takes the values of rows out of the ledger, once they are masked or erased."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any

import msgspec
import sqlalchemy as sa

from etl_assets.ledger import Ledger
from etl_assets.ledger.facts import PrivateFacts
from etl_assets.ledger.provenance import CursorState
from etl_assets.project.types import Name

REMOVED = "This was removed, since it may have quoted personal data."


def forget_findings(
    ledger: Ledger,
    target: Name,
    *,
    in_text: Callable[[str], bool] = lambda text: True,
    in_row: Callable[[Mapping[str, Any]], bool] = lambda row: True,
    dry_run: bool = False,
) -> Counter[str]:
    """Remove the table's `rejects` and `samples` that may hold the values, and count them.

    The two functions say whether a text or a sample's row may. By default, all do.
    """
    session, tables, found = ledger.engine.session, ledger.tables, Counter[str]()
    loads = sa.select(tables.loads.c.id).where(tables.loads.c.table_name == str(target))
    rejects, verdicts = tables.rejects.c, tables.verdicts.c
    changes: list[sa.Executable] = []
    for (load,) in session.rows(
        sa.select(rejects.load_id).where(rejects.load_id.in_(loads)).distinct()
    ):
        own = rejects.load_id == load
        stored = session.rows(
            sa.select(rejects.position, rejects.reason, rejects.row_text).where(own)
        )
        gone = [row.position for row in stored if in_text(f"{row.reason}\n{row.row_text}")]
        found["rejects"] += len(gone)
        for start in range(0, len(gone), 500):
            some = rejects.position.in_(gone[start : start + 500])
            changes.append(tables.rejects.delete().where(own, some))
    for row in session.rows(tables.verdicts.select().where(verdicts.table_name == str(target))):
        before = {"passed": row.passed, "message": row.message, "value": json.loads(row.value)}
        before["rows"] = json.loads(row.sample)
        if (after := _without(before, in_text, in_row)) != before:
            found["samples"] += len(before["rows"]) - len(after["rows"])
            key = (column == getattr(row, column.name) for column in tables.verdicts.primary_key)
            values = {"value": json.dumps(after["value"]), "sample": json.dumps(after["rows"])}
            update = tables.verdicts.update().where(*key)
            changes.append(update.values(message=after["message"], **values))
    if dry_run:
        return found
    facts = tables.private_facts.c
    with session.transaction():
        for change in changes:
            session.execute(change)
        for (load,) in session.rows(
            sa.select(facts.load_id).where(facts.load_id.in_(loads)).distinct()
        ):
            private = ledger.private_facts.of(load)
            given = private.verdicts and [_without(v, in_text, in_row) for v in private.verdicts]
            reasons = private.set_aside and {
                path: REMOVED if in_text(why) else why for path, why in private.set_aside.items()
            }
            ledger.private_facts.store(load, PrivateFacts(given, reasons))
    return found


def _without(
    verdict: dict[str, Any],
    in_text: Callable[[str], bool],
    in_row: Callable[[Mapping[str, Any]], bool],
) -> dict[str, Any]:
    """Give a verdict without those rows, and without a value that is text, which may be theirs."""
    cleared = verdict | {"rows": [row for row in verdict["rows"] if not in_row(row)]}
    is_text = isinstance(verdict["value"], str)
    if is_text:
        cleared["value"] = None
    for key in ("message", "finding"):
        if key in verdict and (is_text or (not verdict["passed"] and in_text(verdict[key]))):
            cleared[key] = REMOVED
    return cleared


def forget_cursors(ledger: Ledger, target: Name, columns: Collection[str]) -> None:
    """Remove the values that cursors on these columns have noted. The next load reads all rows."""
    loads, records = ledger.tables.loads.c, ledger.tables.provenance.c
    own = (records.load_id == loads.id, loads.table_name == str(target))
    with_cursor = sa.select(loads.id).where(*own, records.record.contains('"cursor": {'))
    for (load,) in ledger.engine.session.rows(with_cursor):
        record = ledger.provenance.of(load)
        if record and record.cursor and record.cursor.column in columns:
            unknown = CursorState(record.cursor.column, None, True, [])
            ledger.provenance.store(load, msgspec.structs.replace(record, cursor=unknown))
