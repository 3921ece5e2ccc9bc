"""Schema drift: how a source table differs from what its last published load found."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from etl_assets.errors import EtlError, value_free
from etl_assets.project.model.steps import Table
from etl_assets.project.types import ColumnType
from etl_assets.publish.schema_changes import widens
from etl_assets.sources.request import DRIFT_MARK
from etl_assets.sources.table_reading import TableReading

Notes = Mapping[str, Any]


@dataclass(frozen=True)
class Change:
    """One difference in a source table's definition."""

    text: str
    loses: bool = False
    """Rows that are published already may lose values by it."""
    refills: bool = False
    """Rows that are published already are out of date by it, whatever their cursor."""

    def warning(self, source: str) -> str:
        return value_free(f"{DRIFT_MARK} in {source}, {self.text}.")


def notes_of(reading: TableReading) -> dict[str, Any]:
    """Describe a source table as the ledger keeps it with each load."""
    return {
        "columns": {
            name: {"native": c.native, "type": c.type and str(c.type), "required": c.required}
            for name, c in reading.columns.items()
        },
        "key": reading.key,
        "comment": reading.found.comment,
        "comments": {
            name: text
            for name, column in reading.columns.items()
            if (text := reading.found.comments.get(column.name))
        },
    }


def changes(table: Table, before: Notes, now: Notes) -> Iterator[Change]:
    if "columns" not in before:
        return
    old, new = before["columns"], now["columns"]
    for name in old:
        if name not in new:
            yield Change(f"column {name} is gone", loses=True)
    for name, column in new.items():
        if name not in old:
            yield Change(f"column {name} is new, as {column['native'] or 'any type'}", refills=True)
            continue
        if _declared(column) != _declared(old[name]):
            yield _retyped(name, old[name], column, name in (table.columns or table.types))
        if column["required"] != old[name]["required"]:
            yield Change(
                f"column {name} is {'now' if column['required'] else 'no longer'} not null"
            )
    if table.takes_source_key and before["key"] != now["key"]:
        was, key = (f"({', '.join(n['key'])})" if n["key"] else "none" for n in (before, now))
        yield Change(f"its key was {was}, and is {key}", loses=True, refills=True)


def _declared(column: Notes) -> str:
    """Give a column's type, which for our decimals on SQLite is the same as floats or text."""
    return re.sub("^DECIMAL_(REAL|TEXT)", "DECIMAL", column["native"])


def _retyped(name: str, before: Notes, now: Notes, is_declared: bool) -> Change:
    """Compare two types. A declared one stays, as does one of ours that stands for both."""
    text = f"column {name} was {before['native']}, and is {now['native']}"
    old, new = (ColumnType.parse(notes["type"] or "text") for notes in (before, now))
    if widens(old, new):
        return Change(text)
    return Change(text, loses=old != new and not is_declared, refills=True)


def require_allowed(table: Table, source: str, found: list[Change]) -> None:
    """Stop at changes that need --alter. A table that is replaced whole needs none."""
    if table.drift == "stop" and found:
        why = "It says drift: stop"
    elif not table.is_whole and any(change.loses for change in found):
        why = "The rows that it holds already may lose values or their key"
    else:
        return
    raise EtlError.value_free(
        f"{source} has changed: {'; '.join(change.text for change in found)}. {why}. "
        f"Allow the change once with --alter {table.name}."
    )
