"""Which field a column reads, by the rows that are published and not by the project's files.

The two differ after an edit that has not run, a rollback, or a run from another branch.
"""

from collections.abc import Iterable
from functools import cache

from etl_assets.ledger.provenance import Provenance
from etl_assets.pipeline.inputs import Inputs
from etl_assets.pipeline.target import Target
from etl_assets.project.fields import Fields
from etl_assets.project.fingerprint import fingerprint
from etl_assets.project.model.steps import Table
from etl_assets.project.row_definition import row_digests
from etl_assets.project.term import EVERY_COLUMN, Term


class PublishedFields(Fields):
    """Traces a table's columns into the records of the tables that it reads."""

    def __init__(self, target: Target, inputs: Inputs) -> None:
        super().__init__(target.run.project, target.run.whole.dependencies)
        self._target, self._inputs, self._record = target, inputs, cache(inputs.record)
        self._digests = cache(self._defined_digests)

    def columns(self, table: Table) -> list[str]:
        """List the columns that a table may have, also those that a star passes on."""
        records = () if table.columns else map(self._record, self._inputs.row_inputs)
        passed_on = (name for each in records if each for name in each.fields or ())
        return list(dict.fromkeys([*super().columns(table), *passed_on]))

    def to_record(self, columns: Iterable[str], adds: bool) -> dict[str, list[str]]:
        """Give the `fields` of a load that has these columns, and perhaps `adds` to other rows."""
        table, standing = self._target.table, self._target.record
        before = (adds and standing and standing.fields) or {}
        taken, found = {terms[0] for terms in before.values()}, dict(before)
        for name in map(str.lower, columns):
            text = self.of(table, name).text
            # Earlier rows may have this field in another column, and nothing in this one.
            earlier = before.get(name, [""] if text in taken else [])
            found[name] = list(dict.fromkeys([text, *earlier]))[:2]
        return found

    def in_record(self, table: Table, record: Provenance, column: str) -> list[str]:
        """List the terms that a column has in a record's rows, the newest first."""
        if record.fields is not None:
            return record.fields.get(column.lower(), [])
        if self._is_as_defined(table, record):
            return [self.of(table, column).text]
        return [Term.computed(f"{column.lower()} of {record.definition}").text]

    def _in_table(self, table: Table, column: str) -> Term | None:
        if table.source.defines_table or not (record := self._record(table.name)):
            return super()._in_table(table, column)
        if record.view:  # It shows what the tables behind it hold now.
            return self._selected(table, record.view, column)
        if record.fields is None and self._is_as_defined(table, record):
            return super()._in_table(table, column)
        if record.fields and column == EVERY_COLUMN:
            return Term.computed(repr(list(record.fields.values())))
        if len(terms := self.in_record(table, record, column)) > 1:
            return Term.computed(repr(terms))
        return Term(terms[0]) if terms else None

    def _is_as_defined(self, table: Table, record: Provenance) -> bool:
        then, (keys, rows) = record.definition, self._digests(table.name)
        return not then or then.keys == keys or then.rows == rows

    def _defined_digests(self, name: str) -> tuple[str, dict[str, str]]:
        table = self._project.tables[name]
        return fingerprint(self._project, table), row_digests(self._project, table)
