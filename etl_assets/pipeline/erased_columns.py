"""Finds the column that holds what an erasure was made by, after a table has been edited."""

from collections.abc import Sequence

from etl_assets.errors import EtlError
from etl_assets.ledger.erasures import Erased
from etl_assets.pipeline.target import Target
from etl_assets.project.fields import Fields
from etl_assets.project.row_definition import COLUMN_OPTIONS, row_digests

_UNKNOWN = "=unknown"


class ErasedColumns:
    """Compares the field that each erasure has noted with those which a table reads now."""

    def __init__(self, target: Target) -> None:
        self._target, self._table = target, target.table.stated
        self._fields = Fields(target.run.project)

    def field(self, column: str) -> str:
        return self._fields.of(self._table, column).text

    def published_field(self, column: str) -> str:
        """Name a published column's field. After an edit that has not run, a person must tell."""
        record = self._target.record
        if then := record and record.definition and record.definition.rows:
            now = row_digests(self._target.run.project, self._table)
            if any(then.get(part) != now.get(part) for part in (COLUMN_OPTIONS, "SQL")):
                return _UNKNOWN
        return self.field(column)

    def followed(self, erased: Erased) -> Erased:
        """Move an erasure to the column that now reads its field, if its own column does not."""
        if self._holds(erased.column, erased):
            return erased
        readers = (each for each in self._fields.columns(self._table) if self._holds(each, erased))
        return erased._replace(column=next(readers, erased.column))

    def require_same(self, erased: Sequence[Erased]) -> None:
        """Stop if a column has kept its name and may hold other values."""
        name, declared = self._table.name, self._table.columns
        for each in erased:
            is_read = not declared or each.column in declared  # If not, reading the source stops.
            if is_read and not self._holds(each.column, each):
                raise EtlError.value_free(
                    f"rows were erased from it by {each.column}, which may no longer be read from "
                    "the same field, so they could come back. If it has the same values as before: "
                    f"etl-assets erase {name} --confirm {each.column} --reason TEXT. If not, read "
                    f"the earlier field too, under any name. Or let them: --lift {each.column}"
                )

    def _holds(self, column: str, erased: Erased) -> bool:
        if not erased.fields:
            return True
        term = self._fields.of(self._table, column)
        return any(
            each == term.text or (each, erased.source) in term.aliases for each in erased.fields
        )
