"""Reads the column and the value that an erasure is asked for."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from etl_assets.engines.catalog import StoredTable
from etl_assets.errors import EtlError, suggestion, with_article
from etl_assets.operations.erase.matching import Rows, identifies, typed
from etl_assets.operations.erase.places import held_places
from etl_assets.pipeline.erased_columns import ErasedColumns
from etl_assets.pipeline.target import Target
from etl_assets.project.masking import mask_key, masks_of
from etl_assets.sources.erased_forms import kind_of_erased
from etl_assets.sources.hashes import hash_of


@dataclass(frozen=True)
class Subject:
    """The value whose rows are erased."""

    column: str
    text: str
    """In the spelling that its type gives it."""
    stored: tuple[str, ...]
    """What a table may hold for it: that text, and its hash if the project hashes."""
    kind: str
    """Of its type, by which later loads notice another."""
    field: str
    """What the column's published rows were read from."""

    @property
    def rows(self) -> Rows:
        return Rows((self.column,), [(each,) for each in self.stored])

    def is_in_text(self, text: str) -> bool:
        """Whether a text may quote the value, as it is or as CSV or JSON would spell it."""
        spellings = {*self.stored, json.dumps(self.text)[1:-1], self.text.replace('"', '""')}
        if self.text.count("-") == 4:  # A uuid
            spellings.add(self.text.replace("-", ""))
        return any(each.lower() in text.lower() for each in spellings)

    def may_be_in_row(self, row: Mapping[str, Any]) -> bool:
        """Whether a sample may be one of the rows. If it lacks the column, nothing tells."""
        texts = (each for each in row.values() if isinstance(each, str))
        return str(row.get(self.column, self.text)) in self.stored or any(
            map(self.is_in_text, texts)
        )


def subject_of(target: Target, column: str, value: str) -> Subject:
    """Find the column, and stop if no rows could be known by this value of it."""
    project, table = target.run.project, target.table
    if table.view:
        raise EtlError(f"{table.name} is a view. Erase the rows from the tables that it reads.")
    if table.source.defines_table:
        raise EtlError(
            f"{table.name} is built by dbt, which would bring the rows back. Erase them from the "
            "tables that it reads, or take them out of its seed."
        )
    declared = {name: spec.column_type for name, spec in (table.columns or table.types).items()}
    stored = [target.current] if target.current else [each.table for each in held_places(target)]
    types = {n: c.type for each in stored for n, c in each.columns.items()} | declared
    name = column if column in types else {n.lower(): n for n in types}.get(column.lower())
    action = masks_of(project, table).action(name or column)
    noted = target.record.masks.get(name or column) if target.record else None
    if action in ("blank", "drop") and noted == action:
        raise EtlError(f"the mask of {table.name} has left no value of {column}. Name its key.")
    if not name or name in (*table.added_columns, *table.keep):
        raise EtlError(f'{table.name} loads no column "{column}". {suggestion(column, types)}')
    columns = ErasedColumns(target)
    if target.current and name not in target.current.columns:
        name = _published_name(target.current, columns, table.name, name)
    if not identifies(type := types[name]):
        raise EtlError(
            f"{name} is {with_article(str(type))}. Rows are erased by a text, a whole number, a "
            "uuid or a date."
        )
    try:
        text = str(typed(value, type))
    except ValueError:
        raise EtlError(f"that value is not {with_article(str(type))}, as {name} is.") from None
    hashes = [hash_of(text, mask_key(project))] if project.mask_key else []
    kind = kind_of_erased(text, type)
    return Subject(name, text, (text, *hashes), kind, columns.published_field(name))


def _published_name(current: StoredTable, columns: ErasedColumns, table: str, column: str) -> str:
    """Find what the published table calls a column that an edit has renamed."""
    for name in current.columns:
        if columns.published_field(name) == columns.field(column):
            return name
    raise EtlError(
        f"{table} has no column {column} until its next run, so the rows cannot be found by it. "
        "Run it first, or name a column that it has."
    )
